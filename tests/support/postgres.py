"""A real PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from itertools import count

import psycopg

from tests.support.programs import eventually, free_port, programs


class Postgres:
    def __init__(self):
        self._programs, self.port, self._names = programs("postgresql"), free_port(), count()
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it will not run as root

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="why-pending-postgres-")
        if self._user:
            shutil.chown(self._folder, "nobody")
        subprocess.run(
            [self._programs["initdb"], "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync"],
            cwd=self._folder,
            check=True,
            capture_output=True,
            **self._user,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [
            self._programs["postgres"],
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-c",
            "fsync=off",
        ]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL, **self._user)
        eventually(lambda: self._run("SELECT 1"))

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def _url(self, name):
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _run(self, statement):
        try:
            with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
                return connection.execute(statement)
        except psycopg.OperationalError:
            return None

    def new_database(self):
        name = f"test_{next(self._names)}"
        assert self._run(f"CREATE DATABASE {name}")
        return self._url(name)
