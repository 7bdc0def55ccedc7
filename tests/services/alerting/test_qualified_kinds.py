"""Custom resources that share their kind's name with a built-in one, which the first release did not tell apart."""

import pytest

from tests.support.objects import pod, stamp

KRUISE = "StatefulSet.apps.kruise.io/db"
VOLCANO = "Job.batch.volcano.sh/train"
BUILT_IN = "Job/train"


def stick(t, name, owner):
    stuck = pod(name, "9", owner=owner, meta={"creationTimestamp": stamp(t.now)})
    t.put(stuck)
    return stuck


def upgrade(t):
    """Leaves the rows as the first release wrote them, and starts this one."""
    for table in ("incidents", "mutes"):
        t.sql(f"UPDATE {table} SET kind = 'StatefulSet' WHERE name = 'db'")
        t.sql(f"UPDATE {table} SET kind = 'Job' WHERE name = 'train'")
    t.restart()


@pytest.mark.parametrize("replaced", [False, True], ids=["the same pod", "its pod was replaced meanwhile"])
def test_an_open_incident_carries_on_in_its_message(timeline, replaced):
    t = timeline()
    first = stick(t, "db-0", KRUISE)
    t.run("6m")
    upgrade(t)
    if replaced:
        t.remove(first)
        stick(t, "db-1", KRUISE)
    t.run("10m", every="1m")
    [alert] = t.chat.all
    assert alert.title.startswith("shop/db is down")
    assert "1 incident on" in t.ask("history")


def test_pods_that_started_during_the_upgrade_are_said_to_have_started(timeline):
    t = timeline()
    first = stick(t, "db-0", KRUISE)
    t.run("6m")
    upgrade(t)
    t.start(first)
    t.run("4m")
    [alert] = t.posts()
    assert "its pods started" in alert.text


def test_a_reopened_alert_does_not_fall_back_to_the_incident_before_it(timeline):
    t = timeline()
    first = stick(t, "db-0", KRUISE)
    t.run("6m", every="1m")
    t.remove(first)
    t.run("3m", every="1m")
    stick(t, "db-1", KRUISE)
    t.run("6m", every="1m")
    upgrade(t)
    t.run("10m", every="1m")
    [alert] = t.posts()
    assert alert.title.startswith("shop/db is down")


@pytest.mark.parametrize("has_incident", [True, False])
def test_a_mute_still_holds(timeline, has_incident):
    t = timeline()
    t.put(pod("db-0", on="w1", owner=KRUISE))
    t.ask("mute db 1h")
    if has_incident:
        stick(t, "db-1", KRUISE)
    t.run("6m", every="2m")
    upgrade(t)
    t.run("1m")
    stick(t, "db-2", KRUISE)
    t.run("45m", every="5m")
    assert t.posts() == []
    t.run("15m", every="5m")
    assert len(t.posts()) == 1


def test_the_recorded_pods_decide_where_both_kinds_exist(timeline):
    t = timeline()
    t.put(pod("built-in", on="w1", owner=BUILT_IN))
    stick(t, "volcano", VOLCANO)
    t.run("6m")
    t.click(t.posts()[0].payload, "Mute 1 h")
    upgrade(t)
    t.run("10m", every="1m")
    [alert] = t.posts()
    assert "Muted for another" in alert.text


def test_namesakes_are_two_incidents_with_their_own_mutes(timeline):
    t = timeline()
    built_in = stick(t, "built-in", BUILT_IN)
    t.run("6m", every="1m")
    t.click(t.posts()[0].payload, "Mute 1 h")
    stick(t, "volcano", VOLCANO)
    t.restart()
    t.run("6m", every="1m")
    t.remove(built_in)
    t.restart()
    t.run("6m", every="1m")
    first, second = t.posts()
    assert first.title.startswith("Resolved: shop/train")
    assert second.title.startswith("shop/train is stuck")
    assert "Muted" not in second.text


def test_a_namesake_that_replaces_a_built_in_workload_is_a_new_incident(timeline):
    t = timeline()
    built_in = stick(t, "built-in", BUILT_IN)
    t.run("6m", every="1m")
    t.remove(built_in)
    stick(t, "volcano", VOLCANO)
    t.run("6m", every="1m")
    assert [post.title.split()[0] for post in t.posts()] == ["Resolved:", "shop/train"]
