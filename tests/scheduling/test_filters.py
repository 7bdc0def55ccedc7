"""Each row: the cluster, the pod `api`, the nodes that fit it, and the replay's counts."""

import pytest

from bot.scheduling.replay import Replay
from bot.scheduling.state import positions
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    away_from,
    beside,
    bound,
    claim,
    container,
    down,
    mounting,
    node,
    node_affinity,
    pinned,
    pod,
    rule,
    spread,
    stamp,
    storage_class,
    stuck_workloads_of,
    thing,
    volume,
)

TWO = [node("w1", labels={"size": "4"}), node("w2", zone="b", labels={"size": "16", "ssd": "yes"})]
LEAVING = {"deletionTimestamp": stamp(minutes=1)}


def api(*sizes, **options):
    return pod("api", *sizes, **options)


def twin(name, on, **options):
    return pod(name, on=on, labels={"app": "api"}, **options)


def porting(name, on=None, **port):
    return pod(name, on=on, containers=[container(ports=[{"containerPort": 80, "hostPort": 80, **port}])])


def nominee(priority, **options):
    return pod("rival", "3", priority=priority, status={"nominatedNodeName": "w1"}, **options)


def limit(name, count):
    return thing("CSINode", name, spec={"drivers": [{"name": "disk.example", "allocatable": {"count": count}}]})


ROWS = {
    "cordon": ([node("w1", unschedulable=True), api()], "", {"cordoned": 1}),
    "cordon, tolerated": ([node("w1", unschedulable=True), api(tolerations=[{"operator": "Exists"}])], "w1", {}),
    "a soft taint": ([node("w1", taints=["a:PreferNoSchedule"]), api()], "w1", {}),
    "a toleration of another value": (
        [node("w1", taints=["a=1"]), api(tolerations=[{"key": "a", "value": "2"}])],
        "",
        {"taint": 1},
    ),
    "a toleration of another effect": (
        [down("w1"), api(tolerations=[{"operator": "Exists", "effect": "NoExecute"}])],
        "",
        {"node-not-ready": 1},
    ),
    "only the first rule counts": ([node("w1", taints=["a"]), api("9")], "", {"taint": 1}),
    "every shortage counts": (
        [node("w1"), api("9", "99Gi", more={GPU: "1"})],
        "",
        {"cpu": 1, "memory": 1, "extended-resource": 1},
    ),
    "Gt compares numbers": ([*TWO, api(affinity=node_affinity([rule("size", "Gt", "5")]))], "w2", {"node-affinity": 1}),
    "NotIn passes an absent label": (
        [*TWO, api(affinity=node_affinity([rule("ssd", "NotIn", "yes")]))],
        "w1",
        {"node-affinity": 1},
    ),
    "terms are alternatives": (
        [*TWO, api(affinity=node_affinity([rule("ssd", "Exists")], [rule("size", "Lt", "5")]))],
        "w1 w2",
        {},
    ),
    "an empty term matches nothing": ([*TWO, api(affinity=node_affinity([]))], "", {"node-affinity": 2}),
    "a pin goes before taints": (
        [node("w1"), node("w2", taints=["a"]), api("9", affinity=pinned("w1"))],
        "",
        {"cpu": 1, "node-affinity": 1},
    ),
    "a host port": ([*TWO, porting("other", "w1"), porting("api")], "w2", {"host-port": 1}),
    "another protocol": ([*TWO, porting("other", "w1", protocol="UDP"), porting("api")], "w1 w2", {}),
    "another address": (
        [*TWO, porting("other", "w1", hostIP="127.0.0.2"), porting("api", hostIP="127.0.0.3")],
        "w1 w2",
        {},
    ),
    "a terminating pod holds room": ([*TWO, pod("old", "3", on="w1", meta=LEAVING), api("2")], "w2", {"cpu": 1}),
    "a finished pod holds none": (
        [*TWO, pod("old", "3", on="w1", status={"phase": "Succeeded"}), api("2")],
        "w1 w2",
        {},
    ),
    "no request, on a node that is overcommitted": ([node("w1"), pod("big", "9", on="w1"), api(None)], "w1", {}),
    "the pod limit": ([node("w1", more={"pods": "1"}), pod("one", on="w1"), api()], "", {"pod-limit": 1}),
    "a nominee of equal priority": ([*TWO, nominee(0), api("2")], "w2", {"cpu": 1}),
    "a nominee of lower priority": ([*TWO, nominee(-1), api("2")], "w1 w2", {}),
    "a nominee repels on its own node only": (
        [node("w1"), node("w2"), nominee(0), api(affinity=away_from("rival", ZONE))],
        "w2",
        {"pod-anti-affinity": 1},
    ),
    "a volume's node affinity": (
        [*TWO, *bound("d", (ZONE, "b")), api(volumes=mounting("d"))],
        "w2",
        {"volume-zone": 1},
    ),
    "a volume's old zone label": (
        [
            *TWO,
            node("w3", zone=None),
            *bound("d", meta={"labels": {"failure-domain.beta.kubernetes.io/zone": "b__c"}}),
            api(volumes=mounting("d")),
        ],
        "w2 w3",
        {"volume-zone": 1},
    ),
    "a claim that waits for its pod": ([*TWO, storage_class(), claim("d"), api(volumes=mounting("d"))], "w1 w2", {}),
    "a claim that should not wait": (
        [*TWO, storage_class(waits=False), claim("d"), api(volumes=mounting("d"))],
        "",
        {"pvc": 2},
    ),
    "a class's topologies": (
        [
            *TWO,
            storage_class(allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]),
            claim("d"),
            api(volumes=mounting("d")),
        ],
        "w2",
        {"pvc": 1},
    ),
    "two claims need two local volumes": (
        [
            *TWO,
            storage_class(provisioner="kubernetes.io/no-provisioner"),
            *(
                volume(name, (HOST, host), size)
                for name, host, size in (
                    ("a", "w1", "10Gi"),
                    ("b", "w1", "1Gi"),
                    ("c", "w2", "10Gi"),
                    ("d", "w2", "20Gi"),
                )
            ),
            claim("x"),
            claim("y"),
            api(volumes=mounting("x", "y")),
        ],
        "w2",
        {"pvc": 1},
    ),
    "ReadWriteOncePod": (
        [
            *TWO,
            *bound("d", mode="ReadWriteOncePod"),
            pod("o", on="w1", volumes=mounting("d")),
            api(volumes=mounting("d")),
        ],
        "",
        {"pvc": 2},
    ),
    "an attach limit": (
        [
            *TWO,
            limit("w1", 1),
            *bound("d"),
            *bound("e"),
            pod("o", on="w1", volumes=mounting("e")),
            api(volumes=mounting("d")),
        ],
        "w2",
        {"volume-limit": 1},
    ),
    "a volume that is attached already": (
        [*TWO, limit("w1", 1), *bound("d"), pod("o", on="w1", volumes=mounting("d")), api(volumes=mounting("d"))],
        "w1 w2",
        {},
    ),
    "spread": ([*TWO, twin("t", "w1"), api(topologySpreadConstraints=spread("api"))], "w2", {"topology-spread": 1}),
    "spread ignores terminating pods": (
        [*TWO, twin("t", "w1", meta=LEAVING), api(topologySpreadConstraints=spread("api"))],
        "w1 w2",
        {},
    ),
    "minDomains": (
        [*TWO, twin("t", "w1"), twin("u", "w2"), api(topologySpreadConstraints=spread("api", minDomains=3))],
        "",
        {"topology-spread": 2},
    ),
    "spread counts tainted zones": (
        [node("w1"), node("w2", zone="b", taints=["a"]), twin("t", "w1"), api(topologySpreadConstraints=spread("api"))],
        "",
        {"topology-spread": 1, "taint": 1},
    ),
    "unless it honours taints": (
        [
            node("w1"),
            node("w2", zone="b", taints=["a"]),
            twin("t", "w1"),
            api(topologySpreadConstraints=spread("api", nodeTaintsPolicy="Honor")),
        ],
        "w1",
        {"taint": 1},
    ),
    "matchLabelKeys": (
        [
            *TWO,
            twin("t", "w1"),
            api(labels={"app": "api", "v": "2"}, topologySpreadConstraints=spread("api", matchLabelKeys=["v"])),
        ],
        "w1 w2",
        {},
    ),
    "affinity": ([*TWO, pod("db", on="w2"), api(affinity=beside("db"))], "w2", {"pod-affinity": 1}),
    "the first of its kind": ([*TWO, api(affinity=beside("api"))], "w1 w2", {}),
    "affinity stays in its namespace": (
        [*TWO, pod("db", on="w2", namespace="ops"), api(affinity=beside("db"))],
        "",
        {"pod-affinity": 2},
    ),
    "a namespace selector": (
        [
            *TWO,
            thing("Namespace", "ops", meta={"labels": {"t": "o"}}),
            pod("db", on="w2", namespace="ops"),
            api(affinity=beside("db", namespaceSelector={"matchLabels": {"t": "o"}})),
        ],
        "w2",
        {"pod-affinity": 1},
    ),
    "a running pod's anti-affinity": (
        [*TWO, pod("shy", on="w1", affinity=away_from("api")), api()],
        "w2",
        {"pod-anti-affinity": 1},
    ),
}


@pytest.mark.parametrize(("items", "fits", "counts"), ROWS.values(), ids=ROWS)
def test_rule(items, fits, counts):
    stuck_workloads = stuck_workloads_of(items)
    replay = Replay(stuck_workloads.snapshot.pod("shop", "api"), stuck_workloads.index)
    assert ([stuck_workloads.index.nodes[at].name for at in positions(replay.fits)], replay.tally().counts) == (
        fits.split(),
        counts,
    )
