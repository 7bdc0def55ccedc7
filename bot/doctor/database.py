"""Checks that the database can be used."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bot.config.settings import Settings
from bot.doctor.result import Result
from bot.model.errors import ExpectedError
from bot.services.fleet import UNLISTED_CLUSTERS, unlisted_clusters
from bot.store.database import Database
from bot.store.engine import VARIABLE, open_engine


def check_database(settings: Settings) -> Iterator[Result]:
    try:
        database = Database(open_engine(settings.database_url.get_secret_value()), settings.cluster_name)
        if database.engine.name == "sqlite":
            path = Path(database.engine.url.database or "").resolve()
            if not _is_writable(path):
                detail = f"{path} cannot be written; make its folder writable, or change {VARIABLE}"
                yield Result("FAIL", "database", detail)
                return
            if not path.exists():
                yield Result("ok", "database", f"{path} will be created at the first start")
                return
        with closing(database):
            yield Result(
                "ok", "database", "up to date" if database.is_current() else "it will be migrated at the next start"
            )
            for name in unlisted_clusters(settings, database):
                yield Result("warn", f"records of {name}", UNLISTED_CLUSTERS)
    except ExpectedError as problem:
        yield Result("FAIL", "database", f"{problem}. Check {VARIABLE}.")


def _is_writable(path: Path) -> bool:
    """SQLite makes its journal beside the file, so the folder must be writable too."""
    if path.exists() and not os.access(path, os.W_OK):
        return False
    return os.access(path.parent, os.W_OK)
