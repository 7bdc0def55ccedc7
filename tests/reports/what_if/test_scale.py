"""`what-if scale`."""

from dataclasses import replace

import pytest

from bot.model.audience import Audience
from bot.model.errors import UsageError
from bot.model.workloads import Workload
from tests.support.autoscalers import TYPE, condition, node_claim, node_class, node_pool, only, pool_node
from tests.support.objects import (
    HOST,
    away_from,
    bound,
    claim,
    container,
    controller,
    deployment,
    event,
    mounting,
    node,
    pod,
    spread,
    storage_class,
    thing,
    volume,
)
from tests.support.what_if import Asked, as_team, failing, in_namespace, quota, serving

NODES = [node("w1"), node("w2", zone="b")]
WEB = serving("web", "1", ["w1", "w2"])
PORT = [container(cpu="1", ports=[{"containerPort": 80, "hostPort": 80}])]
DISK = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}


def scale(words, *items, **options):
    return Asked(f"what-if scale {words}", [*NODES, *items], **options)


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("web 5", "Yes: all 5 replicas would run. Up to 8 fit today."),
        ("web 8", "Yes: all 8 replicas would run. Up to 8 fit today."),
        ("web 9", "No: only 8 of 9 replicas would run."),
        ("web +5", "Yes: all 7 replicas would run. Up to 8 fit today."),
        ("deploy web to 5x", "No: only 8 of 10 replicas would run."),
        ("web-v1-0 1.5x", "Yes: all 3 replicas would run. Up to 8 fit today."),
        ("web -n shop -1", "Yes: its 1 replica would run. Up to 8 fit today."),
        ("shop/web 2", "Yes: all 2 replicas would run. Up to 8 fit today."),
        ("web 0", "Yes: with 0 replicas, there is nothing to place."),
        ("web", "Up to 8 replicas would run today."),
    ],
)
def test_the_first_line_is_the_verdict(words, verdict):
    answer = scale(words, *WEB)
    assert (answer.verdict, answer.stuck) == (verdict, verdict.startswith("No"))


def test_only_a_yes_has_the_command():
    assert scale("web 8", *WEB).commands == ["kubectl -n shop scale deployment/web --replicas=8"]
    assert "kubectl" not in scale("web 9", *WEB).text


LIMITED = {
    "room": (WEB, 8, "cpu", "Add a node"),
    "quota": ([*WEB, quota("compute", requests_cpu=("2", "5"))], 5, "quota", "Raise the quota `compute` to 9"),
    "anti-affinity": (serving("web", "1", ["w1"], affinity=away_from("web")), 2, "pod-anti-affinity", "Add 7 nodes"),
    "ports": (serving("web", "1", ["w1"], containers=PORT), 2, "host-port", "Add 7 nodes"),
    "volumes that are made by hand": (
        [
            controller("StatefulSet", pod("web"), replicas=0, volumeClaimTemplates=[DISK]),
            storage_class(provisioner="kubernetes.io/no-provisioner"),
            *(volume(name, (HOST, "w1")) for name in "abc"),
        ],
        3,
        "pvc",
        "Add PersistentVolumes for 6 more replicas",
    ),
}


@pytest.mark.parametrize(("items", "most", "cause", "fix"), LIMITED.values(), ids=LIMITED)
def test_what_stops_the_rest(items, most, cause, fix):
    data = scale("web 9", *items).data
    assert (data["fits"], data["placed"], data["most"]["replicas"], data["why"]["cause"]) == (False, most, most, cause)
    assert data["why"]["fixes"][0]["text"].startswith(fix)


def test_a_spread_stops_it_while_there_is_room():
    items = [*serving("web", "1", ["w1"], topologySpreadConstraints=spread("web")), pod("big", "3", on="w2")]
    assert scale("web 4", *items).verdict == "No: only 3 of 4 replicas would run."


def test_a_disk_that_serves_one_node():
    items = [*serving("web", "1", ["w1"], volumes=mounting("data")), *bound("data"), storage_class()]
    assert scale("web 2", *items).verdict == "No: only 1 of 2 replicas would run."


def growing(limit):
    pool = node_pool("apps", only(TYPE, "m.4"), used={"cpu": "4"}, limits={"cpu": limit})
    joined = node_claim("apps-1", -100, condition("Initialized", "True"), node_name="k1")
    return [pool_node("k1"), node_class(), joined, pool, *serving("web", "1500m", ["k1"])]


@pytest.mark.parametrize(
    ("count", "verdict"),
    [
        ("2", "Yes: all 2 replicas would run. Up to 2 fit today."),
        ("6", "Yes, once an autoscaler adds 2 nodes: all 6 replicas would run. Up to 2 fit today."),
        ("7", "No: only 6 of 7 replicas would run. Today's nodes hold 2."),
        ("", "Up to 2 fit today. With the nodes that an autoscaler would add, up to 6 replicas would run."),
    ],
)
def test_an_autoscaler_counts_within_its_limit(count, verdict):
    assert Asked(f"what-if scale web {count}", growing("12")).verdict == verdict


def test_the_end_of_the_simulation_is_no_answer():
    with pytest.raises(UsageError, match="over 1,000 new nodes"):
        Asked("what-if scale web 2500", growing("100000"))


def test_a_pool_s_limit_is_raised_first():
    assert "kubectl patch nodepool" in Asked("what-if scale web 7", growing("12")).text


def test_preemption_is_counted_and_priced_without_naming_others():
    items = [
        *serving("web", "1", ["w1"], priority=10, priorityClassName="high"),
        pod("x", "4", on="w2", namespace="ml"),
    ]
    items.append(thing("PriorityClass", "high", value=10))
    answer = scale("web 6", *items, context=as_team("shop"))
    assert answer.verdict == "Yes, at the cost of 1 preempted pod: all 6 replicas would run. Up to 4 fit today."
    assert "ml/" not in answer.text


def test_an_hpa_owns_the_count():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    hpa = thing("HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 4})
    answer = scale("web 6", *WEB, hpa)
    assert "`web` owns the count and keeps it between 2 and 4" in answer.text
    assert answer.commands == []
    assert "seems to own the count" in scale("web 6", *WEB, event(hpa, "SuccessfulRescale", "New size: 2;")).text
    assert "Not checked" in scale("web 6", *WEB).text


@pytest.mark.parametrize(
    ("reason", "message", "count", "verdict"),
    [
        ("ErrImagePull", "not found", 4, "No: only 1 of 4 replicas would run."),
        ("ErrImagePull", "not found", "", "No: only 1 of 2 replicas would run."),
        ("ErrImagePull", "unauthorized", 4, "Not sure: there is room for 4 replicas, but its pods may not run."),
        ("CreateContainerError", "odd", 2, "Not sure: there is room for 2 replicas, but its pods may not run."),
        ("CrashLoopBackOff", "", 4, "Not sure: there is room for 4 replicas, but its pods may not run."),
    ],
)
def test_what_cannot_start_gets_no_yes(reason, message, count, verdict):
    answer = scale(f"web {count}", *failing(WEB, reason, message))
    assert (answer.verdict, answer.stuck, answer.commands) == (verdict, True, [])


def test_a_refusal_that_is_not_simulated_gets_no_yes():
    items = deployment(pod("web"), replicas=2, on=["w1"], pending=0)
    refused = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
    refused["message"] = 'admission webhook "policy.example" denied the request: no'
    items[0]["spec"]["replicas"] = 2
    items[0]["status"]["conditions"] = [refused]
    assert scale("web 3", *items).verdict.startswith("Not sure")


def test_behind_a_stuck_rollout_comes_its_rollback():
    answer = scale("web 3", *deployment(pod("web", "1"), pod("web", "9"), replicas=2, on=["w1", "w2"]))
    assert answer.verdict == "No: 3 replicas would not run, since its rollout is stuck."
    assert "rollout undo" in answer.text


def test_scaling_back_ends_a_wait():
    answer = scale("web 2", *deployment(pod("web", "3"), replicas=5, on=["w1", "w2"], pending=3))
    assert answer.verdict == "Yes: all 2 replicas would run. Up to 2 fit today."
    assert "It is stuck now with 5, and that would end it." in answer.text


def test_counting_stops():
    nodes = [node(f"n{number}") for number in range(10)]
    assert scale("web", *nodes, *serving("web", "1m", ["w1"], memory="1Mi")).verdict.startswith("At least 1,001")


OTHERS = [
    controller("DaemonSet", pod("agent")),
    controller("Job", pod("once")),
    pod("debug", on="w1"),
    *in_namespace("ml", serving("web", "1", ["w1"])),
]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("agent 2", "runs one pod on each node"),
        ("debug 2", "is a pod with no controller"),
        ("once 2", "does not simulate"),
        ("shop 2", "shop is a namespace"),
        ("2", "Say which workload"),
        ("web 2", "like ml/deployment/web or shop/deployment/web"),
        ("shop/wbe 2", "No namespace, workload or pod is named shop/wbe"),
        ("shop/web 1000000", "too many to simulate"),
        ("shop/web -3", "cannot have 3 fewer"),
        ("shop/web 2.5", "2.5 is not a number of replicas"),
        ("shop/web 2 -c app", "goes only with resize"),
        ("shop/web 2 --one-by-one", "goes only with drain"),
    ],
)
def test_refusals(words, error):
    with pytest.raises(UsageError) as refusal:
        scale(words, *WEB, *OTHERS)
    assert error in str(refusal.value)


def test_another_team_s_workload_is_as_one_that_does_not_exist():
    def error(*items):
        with pytest.raises(UsageError) as refusal:
            scale("ml/web 2", *WEB, *items, context=as_team("shop"))
        return str(refusal.value)

    assert error(*OTHERS) == error()
    assert scale("web 2", *WEB, *OTHERS, context=as_team("shop")).data["namespace"] == "shop"


def test_a_team_that_shares_the_namespace_gets_its_command():
    team = replace(as_team(), audience=Audience(frozenset(), frozenset({Workload("shop", "Deployment", "web")})))
    assert "kubectl -n shop scale" in scale("web 3", *WEB, context=team).text


def test_a_workload_comes_before_its_namesake_namespace():
    assert scale("shop 2", *serving("shop", "1", ["w1"])).data["workload"] == "Deployment/shop"
