"""Opens a database and brings it to this release's schema."""

import re
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from bot.model.errors import SettingError, StoreAway, StoreError

VARIABLE = "WHY_PENDING_DATABASE_URL"
# A frozen process must lose its locks before its lease runs out, or no other could take over.
_POSTGRES_LIMITS = "SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL statement_timeout = '30s'"
_MIGRATION_LOCK = 0x77687970
# libpq gives a failed connection no error code, only words.
_AWAY = re.compile(
    r"Connection refused|Connection reset|timeout expired|timed out|No route to host|Network is unreachable"
    r"|closed the conn|database system is"
    rf"|\[Errno {socket.EAI_AGAIN}\]"  # DNS gave no answer. psycopg looks the host up, and quotes Python's error
)


def open_engine(text: str) -> Engine:
    try:
        url = make_url(text)
        if url.get_backend_name() == "sqlite":
            return _sqlite_engine(url)
        return _postgres_engine(url)
    except ImportError as error:
        raise SettingError(
            f"{VARIABLE} names PostgreSQL, whose driver is not installed; install why-pending[postgres]"
        ) from error
    except (ArgumentError, ValueError):
        raise SettingError(
            f"{VARIABLE} is not a database URL; write it like postgresql://user:password@host/name"
        ) from None


def _sqlite_engine(url: URL) -> Engine:
    if url.database in (None, "", ":memory:"):
        raise SettingError(
            f"{VARIABLE} must name a file, like sqlite:///why-pending.db; to keep nothing, use serve --dry-run"
        )
    engine = create_engine(
        url, connect_args={"timeout": 10, "isolation_level": None}, hide_parameters=True, pool_size=3, max_overflow=20
    )
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _postgres_engine(url: URL) -> Engine:
    timeouts = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
    not_set_in_url = {name: value for name, value in timeouts.items() if name not in url.query}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=not_set_in_url,
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=5,
        max_overflow=20,
    )
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(_POSTGRES_LIMITS))
    return engine


def _begin_sqlite(connection: Connection) -> None:
    """A writer takes its lock at once: a reader that turns writer fails without waiting."""
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        driver_error = getattr(error, "orig", None) or error
        reason = str(driver_error).strip().splitlines()[0]
        message = f"the database cannot be used: {reason}"
        if _AWAY.search(reason):
            raise StoreAway(message) from error
        raise StoreError(message) from error


def alembic_config(**attributes: Any) -> Config:
    package = Path(__file__).resolve().parent.parent
    # A wheel carries the migrations inside the package; a checkout has them beside it.
    folder = package / "migrations"
    if not folder.is_dir():
        folder = package.parent / "migrations"
    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def pending_migrations(connection: Connection) -> bool:
    """Raises if the database was written by a newer release."""
    scripts = ScriptDirectory.from_config(alembic_config())
    current = MigrationContext.configure(connection).get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise StoreError(
            f"the database is from a newer release (schema {current}) and was left untouched; upgrade why-pending"
        )
    return current != scripts.get_current_head()


def migrate(engine: Engine) -> None:
    """All or nothing, and one process at a time."""
    with translated(), engine.connect() as connection:
        pending = pending_migrations(connection)
        connection.rollback()
        if engine.name == "sqlite":
            _migrate_sqlite(connection, pending=pending)
        elif pending:
            _migrate_postgres(connection)


def _migrate_sqlite(connection: Connection, *, pending: bool) -> None:
    driver: Any = connection.connection.driver_connection  # these pragmas do not work within a transaction
    if pending:
        driver.execute("PRAGMA foreign_keys = OFF")  # rebuilding a table would otherwise empty its children
        with connection.execution_options(writes=True).begin():
            command.upgrade(alembic_config(connection=connection), "head")
    with suppress(sqlite3.OperationalError):  # another process is making the same switch
        driver.execute("PRAGMA journal_mode = WAL")
    driver.execute("PRAGMA foreign_keys = ON")


def _migrate_postgres(connection: Connection) -> None:
    with connection.begin():
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        command.upgrade(alembic_config(connection=connection), "head")
