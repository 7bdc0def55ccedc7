import csv
import io

import pytest

from bot.reports.nodes import hardware_class
from tests.support.objects import (
    GPU,
    container,
    control_plane,
    controller,
    decoded,
    down,
    event,
    node,
    pinned,
    pod,
    replica,
    stamp,
    usage,
)

CLUSTER = [
    node("w1", labels={"pool": "a"}),
    node("w2", zone="b", labels={"pool": "a"}),
    node("g", labels={"pool": "gpu"}, taints=["gpu=yes"], more={GPU: "2"}),
    node("c", unschedulable=True),
    down("d"),
    replica("web", 1, on="w1", containers=[container(cpu="1", memory="2Gi", limits={"cpu": "6"})]),
    pod("batch", "3", "1Gi", on="w1", namespace="ops"),
    pod("small", "1", "1Gi", on="w2", namespace="ops"),
    pod("done", "4", on="w2", status={"phase": "Succeeded"}),
    pod("train", "1", "1Gi", on="g", more={GPU: "1"}),
]
METRICS = [
    usage("w1", "1", "4Gi", kind="NodeMetrics"),
    usage("w2", "2", "4Gi", kind="NodeMetrics"),
    usage("batch", "100m", "1Gi", "ops"),
    usage("web-v1-1", "900m", "1Gi"),
]


@pytest.fixture
def capacity(cli):
    return lambda *options, more=(): cli("capacity", "-f", [*CLUSTER, *more], "-o", "json", *options).json


def cpu(document, name):
    return next(each for each in document["nodes"] if each["name"] == name)["resources"]["cpu"]


def test_figures(capacity):
    document = capacity()
    assert cpu(document, "w1") == {"allocatable": 4, "requested": 4, "limits": 6, "used": None, "free": 0}
    assert {each["name"]: each["marks"] for each in document["nodes"] if each["marks"]} == {
        "c": ["cordoned"],
        "d": ["not ready"],
        "g": ["tainted"],
    }


def test_a_namespace_never_inflates_free(capacity):
    assert cpu(capacity("-n", "shop"), "w1") == {"allocatable": 4, "requested": 1, "limits": 6, "used": None, "free": 0}


def test_headroom_is_that_of_an_ordinary_pod(capacity):
    room = capacity()["headroom"]
    assert (room["nodes"], room["free"]["cpu"], room["largest_pod"][0]["node"]) == (2, 3, "w2")
    assert room["stranded"]["memory"] == 13 * 2**30


def test_use_and_idle_workloads(capacity, cli):
    document = capacity("-u", more=METRICS)
    assert cpu(document, "w1")["used"] == 1
    assert document["idle"][0] == {
        "namespace": "ops",
        "workload": "Pod/batch",
        "resource": "cpu",
        "requested": 3,
        "used": 0.1,
    }
    assert "metrics.k8s.io is absent" in cli("capacity", "-u", "-f", CLUSTER).out


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["-l", "pool=a"], "w1 w2"),
        (["--taint", "gpu=yes"], "g"),
        (["--taint", "gpu=no"], ""),
        (["--exclude-taint", "gpu"], "c d w1 w2"),
        (["--sort", "requested", "-l", "pool"], "w1 g w2"),
    ],
)
def test_choosing_nodes(capacity, options, names):
    assert [each["name"] for each in capacity(*options)["nodes"]] == names.split()


def test_the_tree(cli):
    rows = list(
        csv.reader(io.StringIO(cli("capacity", "-f", CLUSTER, "-g", "pool,namespace", "-r", "cpu", "-o", "csv").out))
    )
    assert [(*row[1:3], row[4]) for row in rows] == [
        ("pool", "namespace", "requested"),
        ("a", "ops", "4"),
        ("a", "shop", "1"),
        ("gpu", "shop", "1"),
    ]
    text = cli("capacity", "-f", CLUSTER, "-r", "gpu", "-g", "zone", "-g", "node").out
    assert "   └─ g" in text
    assert "─ w1" not in text
    assert "─ w1" in cli("capacity", "-f", CLUSTER, "-r", "gpu", "-z").out


def test_without_pods_nothing_is_called_free(cli):
    assert cpu(cli("capacity", "-f", [node("w1")], "-o", "json").json, "w1")["free"] is None


@pytest.mark.parametrize(
    ("labels", "info", "expected"),
    [
        ({"hardware": "nuc", "jetson": "true"}, {}, "nuc"),
        ({"node.kubernetes.io/instance-type": "m6i.large"}, {}, "m6i.large"),
        ({"node.kubernetes.io/instance-type": "k3s", "jetson": "true"}, {}, "jetson"),
        ({}, {"kernelVersion": "5.10.120-tegra"}, "jetson"),
        ({}, {"kernelVersion": "6.1.0-bcm2712"}, "raspberry-pi"),
        ({}, {"osImage": "Raspberry Pi OS"}, "raspberry-pi"),
        ({}, {"architecture": "arm64"}, "arm64"),
    ],
)
def test_hardware_class(labels, info, expected):
    item = node("n", labels=labels)
    item["status"]["nodeInfo"] = info
    assert hardware_class(decoded([item])[0][1]) == expected


def test_node_summary(cli):
    elder = control_plane()
    elder["metadata"]["creationTimestamp"] = stamp(days=-6)
    elder["status"]["conditions"].append({"type": "DiskPressure", "status": "True"})
    document = cli("nodes", "-f", [*CLUSTER, *METRICS, elder], "-o", "json").json
    assert [each["name"] for each in document["nodes"]][:3] == ["d", "cp", "c"]
    assert document["summary"] == {
        "total": 6, "ready": 5, "workers": 5, "workers_ready": 4,
        "by_hardware": {"unknown": 6}, "by_architecture": {"unknown": 6}, "by_role": {"worker": 5, "control-plane": 1},
        "not_ready": ["d"], "under_pressure": ["cp"], "tainted": ["d", "cp", "g"], "cordoned": ["c"],
        "youngest": {"name": "d", "age_seconds": 0}, "oldest": {"name": "cp", "age_seconds": 518400},
        "mean_age_seconds": 86400,
        "load_by_hardware": {"unknown": {"cpu": 0.375, "memory": 0.25}},
    }  # fmt: skip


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


def test_disruptions(cli):
    def disrupted(name, reason):
        return pod(
            name,
            on="w1",
            status={
                "conditions": [
                    {"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": stamp()}
                ]
            },
        )

    old = disrupted("a", "PreemptionByKubeScheduler")
    items = [
        event(old, "Preempted", "by someone", related={"kind": "Pod", "namespace": "ml", "name": "vip"}),
        old,
        disrupted("b", "SomethingNew"),
    ]
    document = cli("disruptions", "-f", items, "-o", "json").json
    assert {each["name"]: (each["reason"], each["node"], each["preemptor"]) for each in document["disruptions"]} == {
        "a": ("PreemptionByScheduler", "w1", "ml/vip"),
        "b": ("SomethingNew", "w1", None),
    }
    assert "1 SomethingNew" in cli("disruptions", "-f", items).out
