"""Today's code takes over a database that commit 25c42c8 wrote, on that commit's own fake clock and chat.

The dump holds every kind of message. When it was taken, at 10:36:

- shop/cart and shop/mail shared an acknowledged alert group, and shop/mail had resolved;
- shop/web had a fix with a command, and a reply; a deposed leader had doubled its alert, which was retracted;
- shop/db, a StatefulSet of OpenKruise, was muted;
- team/api was routed to a broken channel, so its alert and that channel's digest were undelivered;
- the cluster had been unreachable for six minutes, and the day's digest was out;
- the alert for shop/late had just reached Slack, but the answer had been lost.
"""

from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
from sqlalchemy import select

from bot.incidents.outbox import MessageKind
from bot.store.tables import metadata
from tests.support.objects import T0, pod, stamp
from tests.support.released import RELEASED, restore
from tests.support.timeline import Post, Timeline

DUMP = RELEASED / "by_commit" / "25c42c8.sql"
SETTINGS = {
    "channel": "#alerts",
    "mention": "SPLATFORM",
    "digest_at": "10:30",
    "routes": [{"channel": "CTEAM", "namespaces": ["team"]}],
}


@pytest.fixture
def t(database_url):
    restore(DUMP, database_url)
    with closing(Timeline(database_url, start=T0 + timedelta(minutes=38), **SETTINGS)) as timeline:
        yield timeline


def restore_slack(t):
    """Returns the posts that Slack held. Their words are not in the database, so they are blank until edited."""
    t.chat.ids = {"#alerts": "CALERTS"}
    posted = t.sql("SELECT ts, marker, parent_id FROM outbox WHERE channel = '#alerts' AND kind != 'retraction'")
    for ts, marker, parent_id in posted:
        thread = "a thread" if parent_id else ""
        t.chat.all.append(Post("CALERTS", ts or "lost", thread, marker=marker, at=T0, payload={"text": ""}))
    return list(t.chat.all)


def restore_cluster(t):
    created = {"creationTimestamp": stamp(T0)}
    no_scheduler = {"cpu": "1", "schedulerName": "absent", "meta": created}
    t.stick("cart", **no_scheduler)
    t.stick("late", **no_scheduler)
    t.stick("api", namespace="team", **no_scheduler)
    t.stick("web", range(10), cpu="6", meta=created)
    t.put(pod("db-0", owner="StatefulSet.apps.kruise.io/db", **no_scheduler))


def told_again(t, posts):
    """The first release never told the platform of team/api, whose scheduler is the platform's to install."""
    new = [post.title for post in t.chat.all if post.channel == "CALERTS" and post not in posts]
    return [title for title in new if "help is needed with team/api" not in title]


def test_every_row_is_read_without_a_loss(t):
    for table in metadata.tables.values():
        with t.bot.database.engine.connect() as connection:
            read_rows = connection.execute(select(table).order_by(*table.primary_key)).all()
        key = ", ".join(column.name for column in table.primary_key)
        columns = ", ".join(f'"{column.name}"' for column in table.columns)
        stored_rows = t.sql(f"SELECT {columns} FROM {table.name} ORDER BY {key}")
        for read_row, stored_row in zip(read_rows, stored_rows, strict=True):
            for read, stored in zip(read_row, stored_row, strict=True):
                if isinstance(read, msgspec.Struct):
                    assert msgspec.json.decode(msgspec.json.encode(read)) == msgspec.json.decode(stored)
                elif read is None or isinstance(read, str):
                    assert read == stored


def test_every_kind_of_message_is_rendered_again(t):
    posts = restore_slack(t)
    restore_cluster(t)
    kinds = {MessageKind(kind) for (kind,) in t.sql("SELECT kind FROM outbox")}
    assert len(kinds) == 8
    t.sql("UPDATE outbox SET wanted = wanted + 1 WHERE kind != 'retraction'")
    t.run("2m", every="10s")
    assert all(post.title for post in posts)
    assert "for 6 min of this period" in t.posts("digest", "CALERTS")[0].text


def test_what_it_told_a_team_is_not_posted_again_as_a_root_cause(t):
    posts = restore_slack(t)
    restore_cluster(t)
    t.put(*(pod(f"hog-{name}", "4", on=name, owner="ReplicaSet/hog") for name in ("w1", "w2")))
    t.stick("web", range(10), cpu="1", meta={"creationTimestamp": stamp(T0)})
    t.run("1h", every="10m")
    assert "Add 4 nodes" in t.posts("shop/web")[0].text
    assert told_again(t, posts) == []


def test_it_carries_on_without_doubling_a_post(t):
    posts = restore_slack(t)
    restore_cluster(t)
    t.run("1h", every="5m")

    assert told_again(t, posts) == []
    assert sorted(post.title.split()[0] for post in t.posts(channel="CTEAM")) == ["Pending", "team/api"]
    assert t.posts("Resolved") == []
    assert "Acknowledged by <@UCLICKER>" in t.posts("1 of 2 workloads still stuck")[0].text
    assert "kubectl -n shop set resources deployment/web" in t.posts("shop/web is down")[0].text
    assert "Muted for another" in t.posts("shop/db is down")[0].text
    assert [post.ts for post in t.posts("shop/late is down")] == ["lost"]
    assert "6 incidents" in t.ask("history")
    assert t.sql("SELECT id FROM outbox WHERE wanted > delivered") == []
