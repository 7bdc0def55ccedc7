"""A scan tells first and advises second, and in a storm it works in bounded rounds."""

from datetime import timedelta

import pytest
from sqlalchemy import event

from bot.fixes.trials import Trials
from bot.incidents.incident import Incident
from bot.services.alerting import agenda, scan
from bot.services.alerting.notify import Notifier
from tests.support.objects import down, node, placed, pod, replica, stamp, thing

TEAM = {"routes": [{"channel": "CTEAM", "namespaces": ["shop"]}]}
ITS_FIX = "Add a node with more than 9 CPUs"


@pytest.fixture
def advised(monkeypatch):
    """The names of the workloads for which a fix was simulated."""
    names = set()
    run = Trials.run

    def counting(trials, *arguments):
        names.add(trials.pending.workload.name)
        return run(trials, *arguments)

    monkeypatch.setattr(Trials, "run", counting)
    return names


@pytest.fixture
def rounds(monkeypatch):
    """For each round, the workloads that it diagnosed."""
    seen = []
    next_round = agenda.Agenda.next_round

    def recording(*arguments, **options):
        diagnosed = next_round(*arguments, **options)
        seen.append(sorted(workload.name for workload in diagnosed))
        return diagnosed

    monkeypatch.setattr(agenda.Agenda, "next_round", recording)
    return seen


def outage(t, apps):
    t.put(thing("Namespace", "shop"), node("w1", "1"), node("w2", "1"), down("far1", zone="b"), down("far2", zone="b"))
    return {app: t.stick(app, cpu="2") for app in apps}


def test_no_fix_is_sought_before_an_alert_is_due(sqlite_timeline, advised):
    t = sqlite_timeline()
    t.stick("web")
    t.run("4m")
    assert advised == set()
    t.run("1m")
    assert ITS_FIX in t.posts("shop/web")[0].text
    assert t.posts("shop/web")[0].edits == []


def test_under_a_root_cause_only_the_worst_workload_is_advised(sqlite_timeline, advised):
    t = sqlite_timeline(**TEAM)
    outage(t, ["a", "b", "c", "d"])
    t.run("6m")
    [message] = t.posts(channel="CALERTS")
    assert "Repair or replace far1 and far2" in message.text
    assert len(t.posts(channel="CTEAM")) == 4
    assert advised == {"a"}
    assert "request 1 cpu" in t.ask("shop/d -d", "CTEAM").lower()


def test_rounds_take_the_worst_first_and_follow_each_other_until_all_are_told(timeline, rounds, monkeypatch):
    monkeypatch.setattr(agenda, "MOST_WORKLOADS", 2)
    t = timeline(stuck_after="0s")
    outage(t, ["a", "b", "c", "d", "e"])
    t.put(replica("a", 1, "10m", on="w1"))
    t.tick()
    assert rounds[:2] == [["b", "c"], ["d", "e"]]
    assert len(rounds) == 3
    [message] = t.posts()
    assert "5 workloads" in message.title


def test_the_platform_is_told_what_all_need_whichever_round_came_last(sqlite_timeline, monkeypatch):
    monkeypatch.setattr(agenda, "MOST_WORKLOADS", 2)
    t = sqlite_timeline()
    outage(t, ["a", "b", "c", "d", "e"])
    t.run("8m")
    assert "need 10 CPUs" in t.posts()[0].text


def test_once_all_are_told_a_scan_is_one_round_and_each_has_its_turn(sqlite_timeline, rounds, monkeypatch):
    monkeypatch.setattr(agenda, "MOST_WORKLOADS", 2)
    t = sqlite_timeline(stuck_after="0s")
    outage(t, ["a", "b", "c", "d", "e", "f"])
    t.tick()
    rounds.clear()
    t.run("1m")
    assert rounds == [["a", "b"], ["c", "d"], ["e", "f"]]
    assert "Resolved" not in t.posts()[0].title


def test_a_new_trouble_is_told_on_time_in_the_middle_of_a_storm(sqlite_timeline, monkeypatch):
    monkeypatch.setattr(agenda, "MOST_WORKLOADS", 1)
    t = sqlite_timeline()
    outage(t, [f"svc{number}" for number in range(15)])
    t.run("6m")
    t.stick("huge", cpu="64")
    t.run("5m")
    assert len(t.posts("shop/huge")) == 1


def test_what_recovers_resolves_without_waiting_for_its_turn(sqlite_timeline, monkeypatch):
    monkeypatch.setattr(agenda, "MOST_WORKLOADS", 1)
    t = sqlite_timeline(stuck_after="0s", resolve_after="0s")
    for pods in outage(t, ["a", "b", "c"]).values():
        t.tick()
        t.start(*pods)
    t.now += timedelta(minutes=1)
    t.tick()
    assert ["Resolved" in post.title for post in t.posts()] == [True]


def test_an_alert_does_not_wait_for_the_fixes_of_others_and_gets_its_own_next(sqlite_timeline, monkeypatch):
    monkeypatch.setattr(agenda, "SECONDS_FOR_FIXES", 0)
    t = sqlite_timeline(stuck_after="0s")
    t.tick()
    for app in ("a", "b", "c"):
        t.stick(app)
    monkeypatch.setattr(scan.Scanner, "scan", scan.Scanner._run_round)
    t.tick()
    assert [ITS_FIX in post.text for post in t.posts()] == [True, False, False]
    assert "The fix is being worked out" in t.posts()[1].text
    t.run("2m")
    assert [ITS_FIX in post.text for post in t.posts()] == [True, True, True]


def test_an_alert_keeps_its_fix_while_others_have_their_turn(sqlite_timeline, monkeypatch):
    t = sqlite_timeline(stuck_after="0s")
    t.tick()
    for app in ("a", "b", "c"):
        t.stick(app)
    t.tick()
    monkeypatch.setattr(agenda, "SECONDS_FOR_FIXES", 0)
    t.run("4m")
    assert [post.edits for post in t.posts()] == [[], [], []]


def test_a_team_s_own_trouble_is_not_buried_in_the_platform_s(timeline):
    t = timeline(**TEAM)
    t.tick()
    outage(t, [f"svc{number}" for number in range(12)])
    t.stick("huge")
    t.run("6m")
    own, held = t.posts(channel="CTEAM")
    assert ("shop/huge" in own.title, ITS_FIX in own.text) == (True, True)
    assert ("12 workloads" in held.title, "huge" in held.text) == (True, False)


def test_jobs_that_pass_through_a_full_pool_make_one_message_for_their_team(timeline):
    t = timeline(stuck_after="0s", **TEAM)
    t.put(thing("Namespace", "shop"), pod("hog-1", "3", on="w1"), pod("hog-2", "3", on="w2"))
    t.tick()
    for wave in range(4):
        runs = [pod(f"run-{wave}-{each}", "2", meta={"creationTimestamp": stamp(t.now)}) for each in range(10)]
        t.put(*runs)
        t.run("3m")
        t.remove(*runs)
        t.run("3m")
    assert [post.title for post in t.posts(channel="CTEAM")] == ["Resolved: 40 workloads"]


def test_a_registry_s_outage_pings_the_platform_and_no_team(sqlite_timeline):
    t = sqlite_timeline(mention="UPLATFORM", routes=[TEAM["routes"][0] | {"mention": "UTEAM"}])
    refusal = (
        "unexpected status from HEAD request to https://harbor.example/v2/app/manifests/1: 503 Service Unavailable"
    )
    t.put(thing("Namespace", "shop"), placed("web", "ErrImagePull", refusal), placed("api", "ErrImagePull", refusal))
    t.run("6m")
    [message] = t.posts(channel="CALERTS")
    assert ("UPLATFORM" in message.title, "Check the registry" in message.text) == (True, True)
    assert not any("UTEAM" in post.text for post in t.posts(channel="CTEAM"))


def test_a_round_that_outlasts_the_lease_does_not_hand_it_over(timeline, monkeypatch):
    t = timeline(stuck_after="0s")
    other = t.replica()
    t.stick("web")
    finish = Notifier.finish

    def slowly(*arguments, **options):
        t.now += timedelta(seconds=40)
        finish(*arguments, **options)

    monkeypatch.setattr(Notifier, "finish", slowly)
    t.bot.keep_lease()
    t.bot.scanner.scan()
    assert (other.first.keep_lease(), t.bot.keep_lease()) == (False, True)


def test_history_does_not_pass_off_the_most_that_it_reads_as_all(sqlite_timeline, monkeypatch):
    for module in ("bot.store.incidents", "bot.services.interactions.history"):
        monkeypatch.setattr(f"{module}.MOST_IN_HISTORY", 2)
    t = sqlite_timeline(stuck_after="0s")
    outage(t, ["a", "b", "c"])
    t.tick()
    assert "At least 2 incidents" in t.ask("history")


def failing_for(name, real, workload_of):
    def failing(*arguments, **options):
        if workload_of(*arguments).name == name:
            raise OverflowError
        return real(*arguments, **options)

    return failing


@pytest.mark.parametrize(
    ("owner", "step", "workload_of"),
    [
        (scan, "observe", lambda stuck, *_: stuck.workload),
        (scan, "advance", lambda incident, *_: incident.workload),
        (Notifier, "note", lambda _notifier, incident, *_: incident.workload),
    ],
)
def test_a_bug_that_one_workload_meets_costs_no_other_its_alert(
    timeline, monkeypatch, contained_bugs, owner, step, workload_of
):
    monkeypatch.setattr(owner, step, failing_for("odd", getattr(owner, step), workload_of))
    t = timeline()
    t.stick("odd")
    t.stick("web")
    t.run("6m")
    assert len(t.posts("shop/web")) == 1
    assert t.bot.metrics.job_failures.labels("diagnose")._value.get() == len(contained_bugs) > 0
    contained_bugs.clear()


def test_a_scan_loads_no_more_as_jobs_pass_through_a_pool_that_stays_full(timeline):
    t = timeline(stuck_after="0s", resolve_after="0s")
    t.put(pod("hog-1", "3", on="w1"), pod("hog-2", "3", on="w2"), pod("first", "2"))
    loaded = []

    def note(incident, _context):
        loaded.append(incident.name)

    def let_jobs_pass(first, count):
        for number in range(first, first + count):
            runs = [pod(f"run-{number}-{each}", "2", meta={"creationTimestamp": stamp(t.now)}) for each in range(10)]
            t.put(*runs)
            t.run("30s")
            t.remove(*runs)
        loaded.clear()
        t.run("2m", every="2m")
        return len(loaded)

    event.listen(Incident, "load", note)
    try:
        assert let_jobs_pass(0, 4) == let_jobs_pass(4, 6)
    finally:
        event.remove(Incident, "load", note)
    [message] = t.posts()
    assert "1 of 101 workloads" in message.title
    assert "and 97 more" in message.text
