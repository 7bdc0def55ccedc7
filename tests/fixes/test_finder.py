"""The order of fixes, and what is kept for when nothing else helps."""

import pytest

from tests.support.objects import (
    GPU,
    away_from,
    commands_of,
    complete,
    controller,
    costs_of,
    deployment,
    first_finding,
    node,
    owned_by,
    pinned,
    placed,
    pod,
    thing,
    told,
    words,
)

W1 = node("w1")


def texts(finding):
    return [words(fix.advice.text) for fix in finding.fixes]


def test_a_cut_is_deep_enough_for_every_replica_and_says_what_restarts():
    """With 3 CPUs one more would start, but then each node would hold only one."""
    web = deployment(pod("web", "4"), replicas=3, on=["w1"], pending=2, strategy={"type": "Recreate"})
    finding = first_finding([node("w1", "7"), *web])
    assert complete(finding) == ["add 2 nodes like w1", "request 2.1 CPUs"]
    assert "It restarts 1 running pod." in costs_of(finding.fixes[1])


def test_a_cut_whose_own_rollout_would_stall_is_not_offered():
    """With 1 CPU the first new pod would start, and the second would find the old ones in its way."""
    assert texts(first_finding([W1, *deployment(pod("web", "1500m"), replicas=3, on=["w1"] * 2)])) == [
        "add a node like w1"
    ]


def test_a_cut_below_half_is_not_offered_beside_new_nodes():
    finding = first_finding([W1, *deployment(pod("web", "3"), replicas=5, on=["w1"], pending=4)])
    assert texts(finding) == ["add 4 nodes like w1"]


def test_fewer_gpus_are_a_last_resort():
    gpus = node("w1", more={GPU: "8"})
    training = pod("web", more={GPU: "8"})
    assert texts(first_finding([gpus, pod("notebook", more={GPU: "1"}, on="w1"), training])) == ["add a node like w1"]
    larger, fewer = first_finding([gpus, pod("web", more={GPU: "16"})]).fixes
    assert words(larger.advice.text).startswith("add a node with more than")
    assert "may not run on fewer" in costs_of(fewer)


def test_a_pool_with_room_for_one_is_not_selected_for_many():
    names = [f"w{number}" for number in range(30)]
    nodes = [*(node(name, labels={"pool": "general"}) for name in names), node("spot", labels={"pool": "spot"})]
    template = pod("web", affinity=away_from("web"), nodeSelector={"pool": "general"})
    assert texts(first_finding([*nodes, *deployment(template, replicas=31, on=names)])) == [
        "add a node to the pool general",
        "make the anti-affinity to `app=web` a preference",
    ]


def test_an_incomplete_fix_says_what_it_leaves_undone():
    """New nodes are no help to pods that name theirs."""
    template = pod("web", "9", affinity=pinned("w1"))
    items = [W1, *deployment(template, replicas=200, pending=200)]
    finding = first_finding(items)
    assert complete(finding) == []
    assert "In the end there would be room for only" in costs_of(finding.fixes[-1])


def test_room_is_no_promise_while_other_pods_cannot_start():
    labels = {"app": "web", "pod-template-hash": "v1"}
    failing = placed("web-v1-9", "ErrImagePull", cpu="3", owner="ReplicaSet/web-v1", labels=labels)
    finding = first_finding([W1, failing, *deployment(pod("web", "3"), replicas=3, pending=2)])
    assert complete(finding) == []
    assert "does not mend what keeps shop/web-v1-9 from starting" in costs_of(finding.fixes[0])


def daemon_on_a_full_node(*more):
    agent = pod("web-w1", "1", owner="DaemonSet/web", affinity=pinned("w1"))
    daemon_set = controller("DaemonSet", pod("web", "1", affinity=pinned("w1")))
    return first_finding(
        [
            W1,
            pod("db", "2", on="w1", priority=5),
            pod("cache", "2", on="w1", owner="ReplicaSet/cache"),
            agent,
            daemon_set,
            *more,
        ]
    )


def test_a_daemon_is_given_room_or_priority_and_not_cut():
    finding = daemon_on_a_full_node(node("w2"))
    assert complete(finding) == ["move shop/cache off w1", "give it the priority class `system-node-critical`"]
    assert "The scheduler would preempt shop/cache." in costs_of(finding.fixes[1])
    patch = '{"spec":{"template":{"spec":{"priorityClassName":"system-node-critical"}}}}'
    assert commands_of(finding.fixes[1]) == [f"kubectl -n shop patch daemonset/web -p {patch}"]


def test_with_a_node_for_what_it_preempts():
    assert (
        complete(daemon_on_a_full_node())[1]
        == "give it the priority class `system-node-critical` and add a node like w1"
    )


def test_the_class_that_other_daemons_have_comes_first():
    other = pod("logs", "0", on="w1", owner="DaemonSet/logs", priorityClassName="agents", priority=1000)
    finding = daemon_on_a_full_node(node("w2"), other)
    assert complete(finding)[1] == "give it the priority class `agents`"


@pytest.mark.parametrize(("policy", "advised"), [("Allow", True), ("Forbid", False)])
def test_runs_that_pile_up(policy, advised):
    cron_job = thing("CronJob", "web", spec={"concurrencyPolicy": policy, "jobTemplate": controller("Job", pod("web"))})
    items = [W1, pod("full", "4", on="w1"), cron_job]
    for run in ("web-1", "web-2", "web-3"):
        items += [controller("Job", pod(run), meta=owned_by("CronJob/web")), pod(f"{run}-x", owner=f"Job/{run}")]
    finding = first_finding(items)
    assert ("concurrencyPolicy: Forbid" in told(finding)) == advised
    assert not advised or "The 3 runs that wait now all start when room appears" in costs_of(finding.fixes[1])
