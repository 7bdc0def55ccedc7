"""A quick diagnosis tells what the full one does, one-off Jobs share theirs, and a bug costs only what met it."""

import pytest

from bot.diagnosis import diagnose
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.trials import Trials
from bot.scheduling.replay import Replay
from bot.views.reports import explain
from tests.support.objects import (
    RENDER_CONTEXT,
    ZONE,
    away_from,
    claim,
    controller,
    deployment,
    down,
    node,
    owned_by,
    placed,
    pod,
    replica,
    stamp,
    storage_class,
    stuck_workloads_of,
    what_is_told,
    words,
)
from tools import mixed_cluster


def all_stuck(items):
    return stuck_workloads_of(list(items)).worst_first(RENDER_CONTEXT.now)


def counting(monkeypatch, owner, method):
    calls = []
    real = getattr(owner, method)

    def counted(*arguments, **options):
        calls.append(method)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, method, counted)
    return calls


@pytest.mark.parametrize("seed", range(2))
def test_with_a_zone_down_a_quick_diagnosis_simulates_nothing_and_tells_the_same(seed, monkeypatch):
    stuck = all_stuck(mixed_cluster.objects(24, zone_is_down=True, seed=seed))
    simulations = counting(monkeypatch, Trials, "_simulate")
    quick = [what_is_told(diagnosis.finding) for each in stuck for diagnosis in each.quick.diagnoses]
    assert (len(quick) > 20, simulations) == (True, [])
    assert quick == [what_is_told(diagnosis.finding) for each in stuck for diagnosis in each.diagnoses]


def test_a_rollout_that_blocks_itself_is_the_team_s_in_a_quick_diagnosis_too():
    old, new = pod("web", "3"), pod("web", "3", labels={"app": "web"})
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    items = [node("w1"), node("w2"), *deployment(old, new, replicas=2, on=("w1", "w2"), strategy=strategy)]
    [stuck] = all_stuck(items)
    assert stuck.quick.lead.root_cause is None
    assert stuck.quick.explanations[0].advice == ()


def test_nobody_is_told_to_wait_for_a_pod_that_terminates_on_a_node_that_is_down():
    going = replica("web", 0, on="w2", meta={"deletionTimestamp": stamp()})
    [stuck] = all_stuck([node("w1"), down("w2"), going, replica("web", 1, affinity=away_from("web", ZONE))])
    assert not any("finish terminating" in words(fix.advice.text) for fix in stuck.lead.fixes)


def job(name, cpu="3", minutes=0, **spec):
    made = {"creationTimestamp": stamp(minutes=minutes)}
    labels = {"job-name": name}
    return [
        controller("Job", pod(name, cpu, labels=labels, **spec), {"active": 1}),
        pod(f"{name}-x", cpu, labels=labels, owner=f"Job/{name}", meta=made, **spec),
    ]


def job_with_disk(name, class_name="disk"):
    made = claim(f"{name}-x-scratch", class_name, meta=owned_by(f"Pod/{name}-x"))
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": made["spec"]}}}
    return [*job(name, volumes=[scratch]), made]


def backlog(count):
    items = [node("w1"), pod("hog", "2", on="w1")]
    for number in range(count):
        items += job(f"build-{number}")
    return items


def test_alike_jobs_cost_no_more_replays_than_one_does(monkeypatch):
    replays = counting(monkeypatch, Replay, "__init__")

    def cost(count):
        replays.clear()
        assert {stuck.quick.lead.root_cause.kind for stuck in all_stuck(backlog(count))} == {"pool-full"}
        return len(replays)

    assert cost(40) == cost(1)


def test_jobs_with_a_disk_each_share_the_choice_of_a_new_node(monkeypatch):
    choices = counting(monkeypatch, NodeTemplates, "choose")
    items = [*backlog(0), storage_class(), *job_with_disk("a"), *job_with_disk("b")]
    assert [stuck.quick.lead.root_cause.kind for stuck in all_stuck(items)] == ["pool-full"] * 2
    assert len(choices) == 1


@pytest.mark.parametrize("count", [3, 30])
def test_sharing_changes_no_job_s_answer(cli, monkeypatch, count):
    items = backlog(count)
    items += job("larger", "9") + job("larger-too", "9") + job("fits-new", "1") + job("fits-old", "1", minutes=-30)
    items += job("typo", nodeSelector={"kubernetes.io/hostname": "w1x"})
    items += job("typo-too", nodeSelector={"kubernetes.io/hostname": "w1x"})
    items.append(storage_class())
    for name, class_name in (("disk", "disk"), ("disk-too", "disk"), ("no-class", "none"), ("no-class-too", "none")):
        items += job_with_disk(name, class_name)
    items += [pod("bare", "3"), pod("bare-too", "3"), pod("elsewhere", "3", namespace="ops")]
    shared = cli("explain", "-f", items, "-o", "json").json, cli("explain", "-f", items, "-d").out
    monkeypatch.setattr(diagnose, "_is_lone_run", lambda pending: False)
    assert shared == (cli("explain", "-f", items, "-o", "json").json, cli("explain", "-f", items, "-d").out)


def test_a_terminal_gives_fixes_for_the_worst_and_json_for_all(cli, monkeypatch):
    monkeypatch.setattr(explain, "MOST_PROBLEMS_WITH_FIX", 2)
    items = [node("w1"), *(pod(name, "5") for name in "abcd")]
    said = cli("explain", "-f", items).out
    assert (said.count("more than any node has"), said.count("→")) == (4, 2)
    assert "why-pending explain shop/d" in said
    assert all(each["fixes"] for each in cli("explain", "-f", items, "-o", "json").json["pods"])


def test_the_platform_gets_one_repair_for_the_whole_outage(cli):
    items = list(mixed_cluster.objects(24, zone_is_down=True))
    [fix] = [line for line in cli("explain", "-f", items).out.splitlines() if "epair or replace" in line]
    assert (fix.count("epair or replace"), "and 5 more" in fix) == (1, True)


def test_the_nodes_for_a_great_many_pods_are_counted_from_a_sample(cli):
    """Each needs a node to itself."""
    items = [node("w1"), pod("hog", "2", on="w1"), *(pod(f"run-{number}", "3") for number in range(1000))]
    assert "Add at least 996 nodes" in cli("explain", "-f", items).out


def test_a_very_long_word_in_a_message_changes_no_answer():
    """A pattern that tried each of its letters as a start would not end in the time that the tests have."""
    [stuck] = all_stuck([node("w1"), placed("api", "ErrImagePull", f"{'9f3a' * 250_000}: not found")])
    assert "the registry does not have it" in words(stuck.lead.summary)


def raising(*_arguments, **_options):
    raise OverflowError


def test_a_bug_in_the_search_for_fixes_leaves_the_cause(monkeypatch, contained_bugs):
    monkeypatch.setattr(Trials, "run", raising)
    [stuck] = all_stuck([node("w1"), pod("api", "5")])
    assert stuck.lead.cause == "cpu"
    assert ["bug" in words(fix.advice.text) for fix in stuck.lead.fixes] == [True]
    assert type(contained_bugs.pop()) is OverflowError


def test_a_bug_in_one_diagnosis_leaves_the_others(cli, monkeypatch, contained_bugs):
    monkeypatch.setattr(diagnose, "diagnose_not_started", raising)
    starting = pod("odd", on="w1", status={"phase": "Pending"})
    ran = cli("explain", "-f", [node("w1"), pod("api", "5"), starting])
    assert (ran.code, "more than any node has" in ran.out, "through a bug" in ran.out) == (1, True, True)
    contained_bugs.clear()
