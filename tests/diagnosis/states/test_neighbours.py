"""Whose fault it is, by where else pods stop. Every message here is unknown."""

import pytest

from bot.diagnosis.problems import by_root_cause
from tests.support.objects import (
    RENDER_CONTEXT,
    bound,
    commands_of,
    container,
    event,
    finding_of,
    mounting,
    node,
    placed,
    pod,
    stamp,
    stuck_workloads_of,
    told,
    words,
)
from tests.support.starting import CRASH_LOOP, ended, made, of_deployment, on, with_init

NODES = [node("w1"), node("w2"), node("w3")]
KNOWN = ("Pod", "Event")
JUST_PLACED = {"conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": stamp(minutes=9)}]}
STARTED_ELSEWHERE = pod("fine", on="w2", meta=made(3))


def hanging(app, where="w1", reason="FailedCreatePodSandBox", **options):
    waiting = on(where, placed(app, **of_deployment(app), **options))
    return [waiting, event(waiting, reason, "odd", 9)]


def not_attached(app, where):
    return hanging(app, where, "FailedAttachVolume")


def not_pulled(app, where="w1", image=None):
    containers = [container(image=image or f"registry.example/{app}:1")]
    return [on(where, placed(app, "ErrImagePull", "odd", containers=containers, **of_deployment(app)))]


def problems_of(items):
    return by_root_cause(stuck_workloads_of([*NODES, *items], KNOWN).worst_first(RENDER_CONTEXT.now))[0]


def test_workloads_that_hang_on_one_node_are_one_problem_for_the_platform():
    silent = placed("search", **of_deployment("search"))
    [problem] = problems_of([*hanging("api"), *hanging("cart"), silent, STARTED_ELSEWHERE])
    root_cause = problem.for_platform()
    assert words(root_cause.headline) == "pods do not start on w1, while other nodes start them"
    assert [" ".join(command.argv) for command in root_cause.advice.commands] == [
        "kubectl cordon w1",
        "kubectl delete pod -A --field-selector spec.nodeName=w1,status.phase=Pending --wait=false",
    ]


def test_a_fault_of_every_node_is_one_step():
    [problem] = problems_of([*hanging("api"), *hanging("cart", "w2"), *hanging("search", "w3")])
    assert words(problem.for_platform().advice.text) == "on any of those nodes, look at its kubelet and its runtime"


def test_a_pod_that_nothing_brings_back_is_not_deleted_with_them():
    finding = finding_of([*NODES, *hanging("api"), *hanging("cart"), placed("lone"), STARTED_ELSEWHERE], known=KNOWN)
    assert commands_of(finding.fixes[0]) == ["kubectl cordon w1", "kubectl -n shop delete pod api cart --wait=false"]


ROWS = {
    "its replicas start on other nodes": (
        [*hanging("api"), pod("api-2", on="w2", **of_deployment("api"))],
        "pods do not start on w1, while other nodes start them",
    ),
    "the node has started a pod since": (
        [*hanging("api"), *hanging("cart"), STARTED_ELSEWHERE, pod("new", on="w1", meta=made(5))],
        None,
    ),
    "a new node's first tries": (
        [*hanging("api", status=JUST_PLACED), *hanging("cart", status=JUST_PLACED), pod("fine", on="w2", meta=made(9))],
        None,
    ),
    "storage that fails on other nodes too": (
        [*not_attached("api", "w1"), *not_attached("cart", "w1"), *not_attached("search", "w3"), STARTED_ELSEWHERE],
        None,
    ),
    "one workload alone": ([*hanging("api"), STARTED_ELSEWHERE], None),
    "no other node shows that it could": ([*hanging("api"), *hanging("cart")], "pods do not start on w1"),
    "every node": ([*hanging("api"), *hanging("cart", "w2"), *hanging("search", "w3")], "the nodes do not start pods"),
    "pulls on one node": (
        [*not_pulled("api"), *not_pulled("cart"), STARTED_ELSEWHERE],
        "pods do not start on w1, while other nodes start them",
    ),
    "pulls from one registry": (
        [*not_pulled("api"), *not_pulled("cart", "w2")],
        "images cannot be pulled from `registry.example`",
    ),
    "the registry has served a pod since": ([*not_pulled("api"), *not_pulled("cart", "w3"), STARTED_ELSEWHERE], None),
    "two workloads share one bad image": (
        [*not_pulled("api", image="x:1"), *not_pulled("cart", image="x:1"), STARTED_ELSEWHERE],
        None,
    ),
    "two teams' own mounts fail on one node": (
        [*hanging("api", reason="FailedMount"), *hanging("cart", reason="FailedMount"), STARTED_ELSEWHERE],
        None,
    ),
}


@pytest.mark.parametrize(("items", "headline"), ROWS.values(), ids=ROWS)
def test_the_root_cause(items, headline):
    finding = finding_of([*NODES, *items], known=KNOWN)
    assert (finding.root_cause and words(finding.root_cause.headline)) == headline
    assert ("cordon" in words(finding.fixes[0].advice.text)) == ("while other" in (headline or ""))


def test_a_crash_is_the_node_s_only_if_another_workload_s_container_ends_alike_there():
    check = container("validate")

    def failing_here(app, code=126):
        here = with_init(app, check, CRASH_LOOP, reported={"lastState": ended(code)}, **of_deployment(app))
        return [here, pod(f"{app}-2", on="w2", initContainers=[check], **of_deployment(app))]

    [problem] = problems_of([*failing_here("api"), *failing_here("cart")])
    assert [command.argv[3:] for command in problem.for_platform().advice.commands] == [
        ("delete", "pod", "api"),
        ("delete", "pod", "cart"),
    ]
    alone = finding_of([*NODES, *failing_here("api"), *failing_here("cart", 1)])
    assert (alone.actor, "It is on w1, and its replicas on other nodes run" in told(alone)) == ("team", True)


STAGES = {
    "attach": (
        [*bound("data"), *hanging("api", reason="FailedAttachVolume", volumes=mounting("data"))],
        "platform",
        "storage",
    ),
    "mount of a claim": (
        [*bound("data"), *hanging("api", reason="FailedMount", volumes=mounting("data"))],
        "platform",
        "storage",
    ),
    "mount of its own": (hanging("api", reason="FailedMount"), "team", "volumes that it mounts"),
    "sandbox": (hanging("api"), "platform", "kubelet"),
    "devices": (hanging("api", reason="FailedPrepareDynamicResources"), "platform", "device driver"),
    "an unheard-of reason": (hanging("api", reason="Puzzled"), "platform", "kubelet"),
    "a new image": (not_pulled("api"), "team", "image's name"),
    "an image that its replicas have": (
        [
            *not_pulled("api", image="registry.example/app:1"),
            pod("api-2", on="w2", meta=made(-99), **of_deployment("api")),
        ],
        "platform",
        "its name is right",
    ),
    "a container": ([placed("api", "CreateContainerError", "odd")], "team", "its command"),
}


@pytest.mark.parametrize(("items", "actor", "said"), STAGES.values(), ids=STAGES)
def test_the_stage_alone_gives_an_owner_and_a_step(items, actor, said):
    finding = finding_of([*NODES, *items], known=KNOWN)
    first = finding.fixes[0].advice
    assert (first.actor, said in words(first.text), first.needs_quote) == (actor, True, True), told(finding)
