import pytest

from bot.reports.daemonsets import coverage
from tests.reports.sample_cluster import SHOP_TEAM
from tests.support.objects import (
    controller,
    node,
    pinned,
    pod,
    stamp,
    stuck_workloads_of,
)


@pytest.mark.parametrize("kind", ["DaemonSet", "ExtendedDaemonSet"])
def test_daemon_coverage(cli, kind):
    owner = "DaemonSet/agent" if kind == "DaemonSet" else "ExtendedDaemonSetReplicaSet/agent-x1"

    def agent(name, on=None, **options):
        return pod(name, on=on, owner=owner, **options)

    items = [
        controller(kind, pod("agent")),
        *(node(name) for name in ("twice", "failing", "lost")),
        node("bare", unschedulable=True, taints=["node.kubernetes.io/unschedulable"]),
        node("full", "50m"),
        node("reserved", taints=["a"]),
        node("banned", taints=["a:NoExecute"]),
        agent("waiting", affinity=pinned("full")),
        agent("oldest-unscheduled", affinity=pinned("twice"), meta={"creationTimestamp": stamp(hours=-1)}),
        agent("b", "twice"),
        agent("a", "twice", meta={"creationTimestamp": stamp(hours=1)}),
        *(agent(name, "failing", status={"phase": "Failed", "conditions": []}) for name in ("f1", "f2")),
        agent("may-stay", "reserved", status={"conditions": []}),
        agent("must-go", "banned"),
        agent("orphan", "gone"),
        agent("vague", "lost", status={"phase": "Unknown", "conditions": []}),
    ]
    ran = cli("daemonsets", "-f", items, "-o", "json")
    [found] = ran.json["daemonsets"]
    assert (ran.code, found["eligible"], found["ready"]) == (1, 5, 1)
    assert [
        (each["problem"], each["node"], each["pod"], each["cause"] or each["keeper"]) for each in found["problems"]
    ] == [
        ("missing", "bare", None, None),
        ("pending", "full", "waiting", "cpu"),
        ("not-ready", "reserved", "may-stay", None),
        ("keeps-failing", "failing", None, None),
        ("failed", "failing", "f1", None),
        ("failed", "failing", "f2", None),
        ("duplicate", "twice", "a", "b"),
        ("duplicate", "twice", "oldest-unscheduled", "b"),
        ("node-gone", "gone", "orphan", None),
        ("not-eligible", "banned", "must-go", None),
        ("unknown", "lost", "vague", None),
    ]
    assert "No pod on bare" in cli("daemonsets", "-f", items).out
    assert len(cli("daemonsets", "-f", items, "-o", "csv").out.splitlines()) == 12


def test_a_team_sees_only_its_own_daemon_sets():
    items = [controller("DaemonSet", pod("agent", namespace=namespace)) for namespace in ("shop", "vault")]
    coverages = coverage(stuck_workloads_of([node("w1"), *items]), namespace="", audience=SHOP_TEAM)
    assert [daemon_set.workload.namespace for daemon_set in coverages] == ["shop"]
