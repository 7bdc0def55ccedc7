"""Databases as earlier releases left them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from sqlalchemy import MetaData, create_engine, insert, select

from bot.store.engine import alembic_config, open_engine

RELEASED = Path(__file__).parents[1] / "store" / "released"


def restore(dump, url):
    """A dump is SQLite's. PostgreSQL gets the same schema from the migrations, and then a copy of each row."""
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(dump.read_text())
        return
    source, target = create_engine("sqlite://"), open_engine(url)
    with source.connect() as reader, target.begin() as writer:
        reader.connection.executescript(dump.read_text())
        revision = reader.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        command.upgrade(alembic_config(connection=writer), revision)
        schema = MetaData()
        schema.reflect(reader)
        schema.remove(schema.tables["alembic_version"])
        for table in schema.sorted_tables:
            for row in reader.execute(select(table)).mappings():
                writer.execute(insert(table).values(dict(row)))
            if "id" in table.c:
                writer.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}")
    source.dispose()
    target.dispose()


def run_sql(url, statement, *values):
    """Without opening the database as the bot does, which would migrate it."""
    engine = open_engine(url)
    try:
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement, *values)
            return [dict(row) for row in result.mappings()] if result.returns_rows else None
    finally:
        engine.dispose()
