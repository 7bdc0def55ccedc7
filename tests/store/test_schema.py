import hashlib
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from bot.model.errors import StoreError
from bot.store.database import Database
from bot.store.engine import open_engine
from bot.store.tables import metadata
from tests.support.objects import T0
from tests.support.released import RELEASED, restore
from tests.support.timeline import Timeline

MIGRATIONS = Path(__file__).parents[2] / "migrations" / "versions"


def test_the_migrations_equal_the_models(database_url):
    with closing(Database(open_engine(database_url), "x")) as database:
        database.open(T0)
        with database.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_every_table_belongs_to_a_cluster():
    assert [name for name, table in metadata.tables.items() if "cluster" not in table.c] == []


def test_a_database_from_a_newer_release_is_refused_untouched(database_url, tmp_path):
    with closing(Database(open_engine(database_url), "x")) as database:
        database.open(T0)
        with database.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = [path.read_bytes() for path in tmp_path.glob("*.db")]
    with closing(Database(open_engine(database_url), "another")) as database:
        with pytest.raises(StoreError, match="newer release"):
            database.open(T0)
        with database.engine.connect() as connection:
            assert connection.exec_driver_sql("SELECT cluster FROM clusters").all() == [("x",)]
    assert [path.read_bytes() for path in tmp_path.glob("*.db")] == before


def test_clusters_share_a_database_and_nothing_else(timeline):
    one, other = timeline(cluster_name="one"), timeline(cluster_name="o'ther; --")
    for t in (one, other):
        t.stick("web")
    one.ask("mute all 1h it's \x00; DROP TABLE mutes")
    for t in (one, other):
        t.run("6m")
    assert (len(one.posts()), len(other.posts())) == (0, 1)
    assert "DROP TABLE mutes" in one.ask("mute")
    assert "1 incident on" in other.ask("history")


def test_released_migrations_are_never_edited():
    for line in (RELEASED / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        assert hashlib.sha256((MIGRATIONS / name).read_bytes()).hexdigest() == digest


@pytest.mark.parametrize("dump", sorted(RELEASED.glob("*.sql")), ids=lambda path: path.stem)
def test_a_released_database_opens_whole(dump, database_url):
    """Each dump was written by `python -m tools.record_database` at that schema."""
    restore(dump, database_url)
    with closing(Timeline(database_url, channel="#alerts")) as t:
        t.chat.ids = {"#alerts": "CALERTS"}
        t.stick("web", cpu="6")
        t.run("1h", every="20m")
        assert "2 incidents" in t.ask("history")
        assert "The pod asks for 9 CPUs" in t.ask("gone-v1-0")
        assert "planned work" in t.ask("mute")
        assert "shop/victim" in t.ask("disruptions")
        assert "Acknowledged by <@UCLICKER>" in t.posts("shop/web")[0].text
