"""Today's code takes over from each released commit, with the cluster and Slack as that commit left them.

`tools/record_upgrades.py` has the stories, and had the commits play them.
"""

import json
from datetime import datetime

import pytest

from bot.model.errors import StoreError
from bot.store.engine import migrate, open_engine
from bot.store.tables import metadata
from tests.support.objects import node, pod, stamp
from tests.support.released import RELEASED, restore, run_sql
from tests.support.slack import buttons_of
from tests.support.timeline import Post, Timeline

FIRST, SECOND, BOTH = "25c42c8", "445b090", "25c42c8-445b090"
OUTAGES = ["outage", "acknowledged_outage", "mixed_outage"]

every_writer = pytest.mark.parametrize("writer", [FIRST, SECOND, BOTH])


def dump_of(story, writer):
    return RELEASED / "by_commit" / f"{story}-{writer}.sql"


def _takeovers(url):
    made = []

    def take_over(story, writer):
        dump = dump_of(story, writer)
        restore(dump, url)
        held = json.loads(dump.with_suffix(".json").read_text())
        t = Timeline(url, start=datetime.fromisoformat(held["now"]), **held["settings"])
        made.append(t)
        t.objects = held["objects"]
        t.put(*t.objects)
        t.chat.all += [Post(**post, at=t.now) for post in held["posts"]]
        return t

    yield take_over
    for each in made:
        each.close()


@pytest.fixture
def take_over(tmp_path):
    yield from _takeovers(f"sqlite:///{tmp_path}/old.db")


@pytest.fixture
def take_over_each_database(database_url):
    yield from _takeovers(database_url)


def pending_pods(t):
    return [item for item in t.objects if item["kind"] == "Pod" and item["status"]["phase"] == "Pending"]


@every_writer
@pytest.mark.parametrize("story", ["teams", *OUTAGES])
def test_open_incidents_carry_on_and_resolve_in_their_messages(take_over_each_database, story, writer):
    t = take_over_each_database(story, writer)
    query = "SELECT id FROM incidents WHERE stage = 'open' AND name != 'young' ORDER BY id"
    were_open, posts = t.sql(query), list(t.chat.all)
    alerts = [post for post in t.posts() if buttons_of(post.payload)]
    t.remove(*(item for item in pending_pods(t) if item["metadata"]["name"].startswith("young")))
    t.chat.broken.add("CBROKEN")

    t.run("20m", every="2m")
    assert t.chat.all == posts
    assert t.sql(query) == were_open
    assert [alert.title for alert in alerts if "Resolved" in alert.title or not alert.edits] == []

    t.start(*pending_pods(t))
    t.run("6m", every="2m")
    assert t.chat.all == posts
    assert [alert.title for alert in alerts if not alert.title.startswith("Resolved")] == []


@pytest.mark.parametrize("writer", [FIRST, BOTH])
@pytest.mark.parametrize("story", OUTAGES)
def test_no_ping_is_owed_for_an_outage_once_the_hourly_limit_has_passed(take_over, story, writer):
    t = take_over(story, writer)
    posts = list(t.chat.all)
    t.run("3h", every="30m")
    assert t.chat.all == posts


@every_writer
def test_an_outage_keeps_its_one_message_for_the_platform(take_over, writer):
    t = take_over("outage", writer)
    t.run("2m")
    [message] = t.posts(channel="CALERTS")
    assert message.title.startswith("2 workloads stuck, 2 down: 1 node in a is not ready")
    assert "Platform has been told." in t.posts("team/api")[0].text


@every_writer
def test_a_team_is_pinged_when_the_outage_is_over_and_its_workload_still_stuck(take_over, writer):
    t = take_over("outage", writer)
    t.run("2m")
    t.put(node("spot-1", "100m", labels={"pool": "spot"}))
    t.run("10m", every="2m")
    news = "no longer for platform to mend <!subteam^STEAM>"
    assert len([reply for reply in t.replies() if news in reply.title]) == 2
    assert t.posts(channel="CALERTS")[0].title.startswith("Resolved")


@pytest.mark.parametrize("writer", [FIRST, BOTH])
def test_a_group_with_an_outage_and_another_cause_still_lists_both(take_over, writer):
    t = take_over("mixed_outage", writer)
    t.run("2m")
    [message] = t.posts(channel="CALERTS")
    assert message.title.startswith("2 workloads stuck, 2 down: 2 causes")


@every_writer
def test_the_platform_s_acknowledgement_stands(take_over, writer):
    t = take_over("acknowledged_outage", writer)
    assert t.sql("""SELECT name FROM incidents WHERE told LIKE '%"platform_acknowledged_by":"UCLICKER"%'""") == [
        ("api",),
        ("worker",),
    ]


@every_writer
def test_a_team_s_acknowledgement_stands(take_over, writer):
    t = take_over("teams", writer)
    t.run("2m")
    assert "Acknowledged by <@UCLICKER>" in t.posts("team/api", "CTEAM")[0].text


@every_writer
def test_mutes_hold(take_over, writer):
    t = take_over("teams", writer)
    t.tick()
    t.put(pod("cache-1", "9", owner="StatefulSet.apps.kruise.io/cache", meta={"creationTimestamp": stamp(t.now)}))
    t.run("20m", every="4m")
    assert t.posts("shop/cache") == []
    assert "Muted for another" in t.posts("shop/db")[0].text


@every_writer
def test_an_undelivered_alert_is_posted_once(take_over, writer):
    t = take_over("teams", writer)
    t.run("12m", every="4m")
    [alert] = t.posts(channel="CBROKEN")
    assert alert.title.startswith("lab/notebook is down")


@every_writer
def test_a_workload_that_was_only_watched_is_alerted_in_its_time(take_over, writer):
    t = take_over("teams", writer)
    t.run("2m")
    assert t.posts("shop/young") == []
    t.run("3h", every="30m")
    assert len(t.posts("shop/young")) == 1


@every_writer
@pytest.mark.parametrize(
    ("label", "answer"),
    [("Details", "Every node"), ("Acknowledge", "Acknowledged."), ("Mute 1 h", "Muted shop/web"), ("Capacity", "w1")],
)
def test_the_buttons_of_an_open_alert_work_within_a_minute(take_over, writer, label, answer):
    t = take_over("teams", writer)
    t.run("1m")
    text, _ = t.click(t.posts("shop/web")[0].payload, label)
    assert answer in text


@pytest.mark.parametrize(("writer", "answer"), [(FIRST, "no longer offered"), (SECOND, "Acknowledged.")])
def test_a_button_as_the_release_posted_it(take_over, writer, answer):
    t = take_over("teams", writer)
    text, _ = t.click(t.posts("shop/web")[0].payload, "Acknowledge")
    assert answer in text


def row_counts(url):
    tables = metadata.tables.keys() - {"gone_nodes", "seen_events"}  # schema 0001 has neither
    return {table: run_sql(url, f"SELECT count(*) AS count FROM {table}") for table in tables}


def upgrade(url):
    engine = open_engine(url)
    try:
        migrate(engine)
    finally:
        engine.dispose()


@every_writer
def test_no_row_is_lost_or_added(database_url, writer):
    restore(dump_of("teams", writer), database_url)
    before = row_counts(database_url)
    upgrade(database_url)
    assert row_counts(database_url) == before


def test_more_incidents_than_one_batch_are_all_converted(database_url):
    restore(dump_of("teams", FIRST), database_url)
    columns = "cluster, namespace, kind, name, channel, acknowledged_by, stage, facts, told, announced, since, clock"
    for _ in range(8):
        run_sql(database_url, f"INSERT INTO incidents ({columns}) SELECT {columns} FROM incidents")
    upgrade(database_url)
    facts = [json.loads(row["facts"]) for row in run_sql(database_url, "SELECT facts FROM incidents")]
    assert len(facts) == 6 * 256
    assert all("replicas" in each for each in facts)


def test_an_upgrade_that_fails_halfway_changes_nothing(database_url):
    restore(dump_of("outage", FIRST), database_url)
    run_sql(database_url, "ALTER TABLE incidents RENAME COLUMN told TO damaged")
    before = [run_sql(database_url, f"SELECT * FROM {table}") for table in ("alembic_version", "clusters", "outbox")]
    with pytest.raises(StoreError):
        upgrade(database_url)
    after = [run_sql(database_url, f"SELECT * FROM {table}") for table in ("alembic_version", "clusters", "outbox")]
    assert after == before
