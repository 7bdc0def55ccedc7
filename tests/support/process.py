"""The installed command, as a process of its own."""

import os
import subprocess
import sys

import urllib3

from tests.support.programs import eventually, free_port
from tests.support.slack import APP_TOKEN, BOT_TOKEN

COMMAND = [sys.executable, "-m", "bot"]


def environment(**settings):
    """Without the caller's own settings. A lower-case name stands for its WHY_PENDING_ variable."""
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("WHY_PENDING_", "SLACK_", "KUBE")) and "PROXY" not in name.upper()
    }
    return own | {
        name if name.isupper() else f"WHY_PENDING_{name.upper()}": str(value) for name, value in settings.items()
    }


class BotProcess:
    def __init__(self, folder, kubeconfig, slack, program=COMMAND, arguments=("serve",), **settings):
        self.port, self._command = free_port(), [*program, *arguments]
        self._folder, self._log = folder, folder / f"bot-{self.port}.log"
        defaults = {
            "KUBECONFIG": kubeconfig,
            "SLACK_API_URL": f"{slack.url}/api/",
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "channel": "CALERTS",
            "database_url": f"sqlite:///{folder}/bot.db",
            "listen": f"127.0.0.1:{self.port}",
            "scan_interval": "0.5s",
            "stuck_after": "2s",
            "resolve_after": "1s",
            "digest_at": "off",
        }
        self.env = environment(**defaults | settings)
        self.process = None

    def launch(self):
        with open(self._log, "ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self.env, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def start(self, seconds=90):
        self.launch()
        eventually(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200, seconds)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        try:
            response = urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=10)
        except urllib3.exceptions.HTTPError:
            return 0, ""
        return response.status, response.data.decode()

    def metric(self, name):
        return next(
            (float(line.split()[-1]) for line in self.get("/metrics")[1].splitlines() if line.startswith(name)), None
        )
