import pytest

from tests.support.autoscalers import (
    POOL,
    TYPE,
    condition,
    eks,
    eks_node,
    full,
    group,
    node_claim,
    node_class,
    node_pool,
    only,
    pool_node,
    refused_claim,
    status_map,
)
from tests.support.objects import GPU, ZONE, away_from, bound, controller, mounting, node, pod, rule, spread, thing

JOINED = node_claim("apps-1", -100, condition("Initialized", "True"), node_name="k1")
KARPENTER = [pool_node("k1"), pool_node("k2", zone="b"), full("k1"), full("k2"), node_class(), JOINED]
GROUP_NODES = [eks_node("e1"), eks_node("e2"), full("e1"), full("e2")]
WANTS_GPU = {"more": {GPU: "1"}, "tolerations": [{"key": GPU, "operator": "Exists"}]}


def web(replicas, cpu="2", name="web", kind="Deployment", **spec):
    return controller(kind, pod(name, cpu, **spec), replicas=replicas)


def apps(*rules, cpus=None, **options):
    return [*KARPENTER, node_pool("apps", *rules, used={"cpu": "8"}, limits=cpus and {"cpu": cpus}, **options)]


def groups(*more, most=5, **options):
    return [*GROUP_NODES, status_map(group(eks("web"), 2, most, **options), *more)]


def scaled_up(cli, manifest, cluster):
    return cli("fit", manifest, "-f", cluster, "--allow-scale-up", "-o", "json")


PASSES = {
    "no node is needed": ([web(2, "1")], apps(), {}),
    "one machine for all": ([web(5)], apps(), {"apps": 1}),
    "the only type": ([web(5)], apps(only(TYPE, "m.4")), {"apps": 3}),
    "types that are known by name": ([web(5, "1800m")], apps(only(TYPE, "m6i.large", "m6i.xlarge")), {"apps": 3}),
    "just within the limit": ([web(4)], apps(cpus="16"), {"apps": 1}),
    "a limit that only packing keeps": ([web(3, "2500m")], apps(cpus="16"), {"apps": 1}),
    "a limit that only packing several workloads keeps": (
        [web(1, "2500m", name) for name in "abc"],
        apps(cpus="16"),
        {"apps": 1},
    ),
    "a small node for each, where the present ones are large": (
        [web(6, "1200m", affinity=away_from("web"))],
        apps(cpus="20"),
        {"apps": 6},
    ),
    "a limit that no one machine fills": ([web(5)], apps(cpus="18"), {"apps": 2}),
    "a limit that leaves only machines with much memory": ([web(1, "1", memory="28Gi")], apps(cpus="12"), {"apps": 1}),
    "a smaller machine, where the limit leaves no other": ([web(1, "1500m")], apps(cpus="10"), {"apps": 1}),
    "a larger machine": ([web(2, "12")], apps(), {"apps": 1}),
    "workloads share new nodes": ([web(1), web(1, name="b")], apps(), {"apps": 1}),
    "a node for each": ([web(4, "100m", affinity=away_from("web"))], apps(), {"apps": 2}),
    "a spread over the zones": ([web(4, "3", topologySpreadConstraints=spread("web"))], apps(), {"apps": 2}),
    "the zone of a volume": ([web(1, volumes=mounting("d"))], [*apps(), *bound("d", (ZONE, "c"))], {"apps": 1}),
    "a label that the pool allows": ([web(1, nodeSelector={"kubernetes.io/arch": "arm64"})], apps(), {"apps": 1}),
    "a pool by name": ([web(1, nodeSelector={POOL: "empty"})], [*apps(), node_pool("empty")], {"empty": 1}),
    "a pool at zero": ([web(2, **WANTS_GPU)], [*apps(cpus="8"), node_pool("gpu", taints=[GPU])], {"gpu": 2}),
    "the next pool, once one is full": (
        [web(3, "3")],
        [*apps(cpus="16", weight=10), node_pool("spare")],
        {"apps": 1, "spare": 1},
    ),
    "the manifest's daemon takes its share": (
        [web(4), web(None, "1", "agent", "DaemonSet")],
        apps(only(TYPE, "m.4")),
        {"apps": 4},
    ),
    "a limit that the manifest raises": ([web(4), node_pool(limits={"cpu": "16"})], apps(cpus="8"), {"apps": 1}),
    "a node group": ([web(6)], groups(), {eks("web"): 3}),
}


@pytest.mark.parametrize(("manifest", "cluster", "nodes"), PASSES.values(), ids=PASSES)
def test_what_a_pool_can_grow_to_hold_passes(cli, manifest, cluster, nodes):
    ran = scaled_up(cli, manifest, cluster)
    assert (ran.code, {each["pool"]: each["count"] for each in ran.json["new_nodes"]}) == (0, nodes)
    assert cli("fit", manifest, "-f", cluster).code == bool(nodes)


QUOTA = thing("ResourceQuota", "team", spec={"hard": {"pods": "1"}})
SMALL = rule("karpenter.k8s.aws/instance-cpu", "Lt", "9")
FAILS = {
    "past the limit": ([web(5)], apps(cpus="16"), "would use 16 of the 16 CPUs"),
    "workloads share the limit": ([web(2), web(3, name="b")], apps(cpus="16"), "would use 16 of the 16 CPUs"),
    "a manifest's NodePool keeps its use": (
        [web(5), node_pool(limits={"cpu": "16"})],
        apps(),
        "would use 16 of the 16",
    ),
    "past the maximum": ([web(7)], groups(), "at its maximum size, 5"),
    "larger than the group's nodes": ([web(1, "6")], groups(), "no node of the node group web has more than 4"),
    "larger than the pool allows": ([web(1, "12")], apps(SMALL), "it allows only"),
    "larger than the only type": ([web(1, "12")], apps(only(TYPE, "m.4")), "it makes only m.4"),
    "larger than types that are known by name": (
        [web(1, "6")],
        apps(only(TYPE, "m6i.large", "m6i.xlarge")),
        "it makes only m6i.large and m6i.xlarge",
    ),
    "more memory than such types have": (
        [web(1, "1", memory="20Gi")],
        apps(only(TYPE, "c6i.2xlarge", "Standard_D4s_v5")),
        "it makes only",
    ),
    "larger than the sizes that it allows": (
        [web(1, "6")],
        apps(only("karpenter.k8s.aws/instance-size", "large", "xlarge")),
        "its largest machine has 4 CPUs",
    ),
    "a daemon of the manifest leaves too little of the limit": (
        [web(4), web(None, "1", "agent", "DaemonSet")],
        apps(cpus="16"),
        "would use 16 of the 16 CPUs",
    ),
    "the same in a pool that is empty": (
        [web(4, nodeSelector={POOL: "empty"}), web(None, "1", "agent", "DaemonSet")],
        [*apps(), node_pool("empty", limits={"cpu": "8"})],
        "would use 8 of the 8 CPUs",
    ),
    "larger than any machine": ([web(1, "500")], apps(), "no machine that the NodePool apps is known to offer"),
    "a resource that no node has had": ([web(1, more={"example.com/fpga": "1"})], apps(), "no machine that"),
    "a label that no pool gives": ([web(1, nodeSelector={"team": "x"})], apps(), "does not give its nodes that label"),
    "a taint": ([web(1)], apps(taints=["batch"]), "which the pod does not tolerate"),
    "an empty node group": ([web(1, "6")], groups(group(eks("big"), 0, 5)), "only the cloud knows"),
    "a group in back-off": (
        [web(1)],
        groups(scale_up="Backoff", error=("InsufficientInstanceCapacity", "")),
        "no stock",
    ),
    "a recent stock-out": (
        [web(1)],
        [*apps(), refused_claim("apps-x", "InsufficientInstanceCapacity", -1)],
        "no stock",
    ),
    "a priority that is not worth a node": ([web(1, priority=-20)], groups(), "adds none for a pod with a priority"),
    "no autoscaler": ([web(1)], [node("w1"), full("w1")], "no autoscaler's pool is in view"),
    "pools that are not in the dump": ([web(1)], KARPENTER, "the dump lacks nodepools"),
    "claims that are not in the dump": ([web(1)], [each for each in apps() if each != JOINED], "lacks nodeclaims"),
    "a quota": ([web(2)], [*apps(), QUOTA], "The quota `team` has no room"),
    "a daemon needs its own node": ([web(None, kind="DaemonSet")], apps(), "2 CPUs"),
}


@pytest.mark.parametrize(("manifest", "cluster", "words"), FAILS.values(), ids=FAILS)
def test_the_rest_does_not(cli, manifest, cluster, words):
    ran = scaled_up(cli, manifest, cluster)
    assert ran.code == 1
    assert (
        words in ran.json["workloads"][0 if manifest[-1]["kind"] in ("NodePool", "DaemonSet") else -1]["why"]["summary"]
    )


def test_an_empty_node_group_that_the_pod_selects_passes_with_what_is_unknown(cli):
    manifest = [web(2, "6", nodeSelector={"eks.amazonaws.com/nodegroup": "big"})]
    ran = scaled_up(cli, manifest, groups(group(eks("big"), 0, 5)))
    assert (ran.code, ran.json["new_nodes"]) == (0, [{"pool": eks("big"), "count": 2}])
    assert "the size and taints of a node of the node group big" in ran.json["workloads"][0]["unchecked"][0]


def test_the_raised_limit_that_it_suggests_passes(cli):
    [verdict] = scaled_up(cli, [web(9)], apps(cpus="16")).json["workloads"]
    assert verdict["why"]["fixes"][0]["text"] == "Raise the limit of the NodePool apps to 28 CPUs"
    assert [scaled_up(cli, [web(9)], apps(cpus=cpus)).code for cpus in ("25", "28")] == [1, 0]


def test_an_autoscaler_s_maximum_may_take_further_nodes(cli):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 6}
    out = cli("fit", [web(1), thing("HorizontalPodAutoscaler", "web", spec=spec)], "-f", apps(), "--allow-scale-up").out
    assert "fits after a scale-up: 1 of 1" in out
    assert (
        "maximum of 6 would fit, with about 1 further node with 16 CPUs and 32Gi of memory in the NodePool apps" in out
    )
    assert "The whole manifest takes about 1 new node in the NodePool apps" in out


def test_a_daemon_of_the_manifest_counts_for_the_request_that_would_fit_a_new_node(cli):
    manifest = [web(3, "3200m"), web(None, "900m", "agent", "DaemonSet")]
    why = scaled_up(cli, manifest, apps(only(TYPE, "m.4"))).json["workloads"][0]["why"]
    assert "no node of the NodePool apps has more than 3.1 beside 900m of daemons" in why["summary"]
