import pytest

from tests.support.autoscalers import (
    POOL,
    TYPE,
    cluster_event,
    condition,
    full,
    node_claim,
    node_class,
    node_pool,
    only,
    outlook_of,
    pool_node,
    reasons,
    refused_claim,
    waiting,
    wants_gpu,
)
from tests.support.components import crashing
from tests.support.objects import (
    GPU,
    ZONE,
    bound,
    builder_of,
    commands_of,
    controller,
    event,
    mounting,
    node_affinity,
    pinned,
    pod,
    replica,
    rule,
    spread,
    stamp,
    told,
    words,
)

CPUS, CATEGORY = "karpenter.k8s.aws/instance-cpu", "karpenter.k8s.aws/instance-category"
GENERATION = "karpenter.k8s.aws/instance-generation"
N1 = [pool_node("n1"), full("n1")]
API, YOUNG = waiting(), waiting(minute=9)
UNHEALTHY = condition("NodeRegistrationHealthy", "False", "RegistrationFailed")
REGISTERED = condition("Registered", "True")
AGENT = controller("DaemonSet", pod("agent", "1500m", namespace="ops"))
NO_TYPE_WHICH = "no instance type which met the scheduling requirements"


def says(subject, message, minute=9):
    return event(subject, "FailedScheduling", f"Failed to schedule pod, {message}", minute, "karpenter")


def promised(claim, first, last):
    return event(
        API, "Nominated", f"Pod should schedule on: nodeclaim/{claim}", last, firstTimestamp=stamp(minutes=first)
    )


def karpenter(ready=False, **container):
    conditions = [{"type": "Ready", "status": str(ready)}]
    status = {"conditions": conditions, "containerStatuses": [{"name": "c", **container}]}
    return replica("karpenter", 0, namespace="kube-system", on="n1", status=status)


CASES = {
    "at its limit": ([API, node_pool(limits={"cpu": "4"}, used={"cpu": "4"})], "limit", "uses 4 of the 4 CPUs"),
    "below its limit, by less than a node": (
        [API, node_pool(limits={"cpu": "7"}, used={"cpu": "4"})],
        "limit",
        "would add at least 4",
    ),
    "room for the pod, but not for the smallest machine": (
        [API, node_pool("apps", rule(CPUS, "Gt", "15"), limits={"cpu": "12"}, used={"cpu": "4"})],
        "limit",
        "would add at least 16",
    ),
    "a limit on nodes": ([API, node_pool(limits={"nodes": "1"})], "limit", "maximum size, 1"),
    "a GPU limit that is reached bars only GPUs": (
        [API, node_pool(limits={GPU: "1"}, used={GPU: "1"})],
        "idle",
        "may grow",
    ),
    "any limit that is overshot bars all": ([API, node_pool(limits={GPU: "1"}, used={GPU: "2"})], "limit", "uses 2"),
    "a static pool": ([API, node_pool(replicas=1)], "limit", "scale the NodePool apps to 2 nodes"),
    "a node on its way counts towards the limit": (
        [YOUNG, node_pool(limits={"cpu": "8"}, used={"cpu": "8"}), node_claim("apps-x", 9)],
        "launching",
        "A node is on its way, 1 min so far",
    ),
    "a claim that is too small is not its node": (
        [API, node_pool(limits={"cpu": "6"}, used={"cpu": "6"}), node_claim("apps-x", 9, cpu="2")],
        "limit",
        "No node is coming",
    ),
    "nor is one in another zone": (
        [waiting(nodeSelector={ZONE: "b"}), node_pool(), node_claim("apps-x", 9)],
        "idle",
        "No node is coming",
    ),
    "nor one that was there when Karpenter refused the pod": (
        [API, node_pool(limits={"cpu": "8"}, used={"cpu": "8"}), node_claim("apps-x", 8), says(API, "limits", 9)],
        "limit",
        "uses 8",
    ),
    "a claim that is overdue": ([API, node_pool(), node_claim("apps-x", -4)], "not-joining", "made 14 min ago"),
    "a young claim after others failed": (
        [API, node_pool(conditions=[UNHEALTHY]), node_claim("apps-x", 9)],
        "not-joining",
        "will likely fare the same",
    ),
    "but a young pod gets its chance": (
        [YOUNG, node_pool(conditions=[UNHEALTHY]), node_claim("apps-x", 9)],
        "launching",
        "wait",
    ),
    "and a node that has registered is past that": (
        [API, node_pool(conditions=[UNHEALTHY]), node_claim("apps-x", 8, REGISTERED)],
        "launching",
        "wait",
    ),
    "claims that were replaced, with no condition to say so": (
        [API, node_pool(), node_claim("apps-y", 9), promised("apps-x", -6, 8), promised("apps-y", 9, 9)],
        "not-joining",
        "1 earlier NodeClaim",
    ),
    "a node that never becomes ready": (
        [API, node_pool(), node_claim("apps-x", -9, REGISTERED, condition("Initialized", "Unknown", "NodeNotReady"))],
        "not-joining",
        "check the kubelet",
    ),
    "a launch that is refused": (
        [YOUNG, node_pool(), node_claim("apps-x", 9, condition("Launched", "Unknown", "SpotQuotaExceeded", "no"))],
        "no-capacity",
        "quota has no room",
    ),
    "a launch that has only just been asked for": (
        [YOUNG, node_pool(), node_claim("apps-x", 9, condition("Launched", "Unknown", "AwaitingReconciliation"))],
        "launching",
        "wait",
    ),
    "a full subnet is no stock-out": (
        [API, node_pool(), refused_claim("apps-x", "InsufficientFreeAddressesInSubnet: none", 9)],
        "no-capacity",
        "no address left",
    ),
    "a stock-out that a later launch got past": (
        [API, node_pool(), refused_claim("apps-x", "UnfulfillableCapacity", 6), node_claim("apps-y", 9)],
        "launching",
        "wait",
    ),
    "a stock-out from before the pod": (
        [YOUNG, node_pool(), refused_claim("apps-x", "UnfulfillableCapacity", 6)],
        "idle",
        "No node has been asked for yet",
    ),
    "a stock-out of another pod's claim": (
        [
            API,
            node_pool(),
            refused_claim("apps-x", "UnfulfillableCapacity", 9),
            node_claim("apps-y", 9, condition("Launched", "Unknown", "AwaitingReconciliation")),
            promised("apps-y", 9, 9),
        ],
        "launching",
        "wait",
    ),
    "a stock-out of the one type that the pod asks for": (
        [waiting(nodeSelector={TYPE: "r.8"}), node_pool(), refused_claim("apps-x", "UnfulfillableCapacity", 9)],
        "no-capacity",
        f"let the pod take other zones or machine types than `{TYPE}=r.8`",
    ),
    "an old failure, and a pod that waited for the limit": (
        [
            API,
            node_pool(conditions=[UNHEALTHY]),
            node_claim("apps-x", 9),
            says(API, "limits", 7),
            promised("apps-x", 9, 9),
        ],
        "launching",
        "wait",
    ),
    "a device that no size of machine has": (
        [waiting(more={"example.com/fuse": "1"}), node_pool(), says(API, "no instance type has enough resources")],
        "too-large",
        "with a NodeOverlay",
    ),
    "a class whose readiness is not known": (
        [API, node_pool(conditions=[condition("NodeClassReady", "Unknown", "NodeClassReadinessUnknown")])],
        "not-ready",
        "the status of the EC2NodeClass default",
    ),
    "requirements that leave no type": (
        [API, node_pool(), cluster_event("NodePool", "apps", "NoCompatibleInstanceTypes", "filtered out", 9)],
        "incompatible",
        "widen the requirements",
    ),
    "a class that is not ready": (
        [
            API,
            node_pool(),
            node_class(
                condition("Ready", "False", "UnhealthyDependents"),
                condition("ValidationSucceeded", "False", "DependenciesNotReady"),
                condition("AMIsReady", "False", "AMINotFound", "no AMI matches"),
            ),
        ],
        "not-ready",
        "says `no AMI matches`",
    ),
    "a class that is missing": (
        [API, node_pool(conditions=[condition("NodeClassReady", "False", "NodeClassNotFound")])],
        "not-ready",
        "which does not exist",
    ),
    "a pool that is being deleted": ([API, node_pool(meta={"deletionTimestamp": stamp()})], "not-ready", "deleted"),
    "today's nodes do not bound its size": ([waiting("40"), node_pool()], "idle", "rules of the NodePool apps allow"),
    "a bound on CPUs does": ([waiting("8"), node_pool("apps", only(CPUS, "4", "8"))], "too-large", "allows only"),
    "and a list of types that have all been seen": (
        [waiting("5"), node_pool("apps", only(TYPE, "m.4"))],
        "too-large",
        "makes only m.4",
    ),
    "but not one with a type that has not": (
        [waiting("5"), node_pool("apps", only(TYPE, "m.4", "x"))],
        "idle",
        "allow",
    ),
    "the default root volume": (
        [waiting(more={"ephemeral-storage": "30Gi"}), node_pool(), node_class()],
        "too-large",
        "a disk of 20Gi",
    ),
    "local disks in its place": (
        [waiting(more={"ephemeral-storage": "30Gi"}), node_pool(), node_class(instanceStorePolicy="RAID0")],
        "idle",
        "allow",
    ),
    "Azure's disk": (
        [
            waiting(more={"ephemeral-storage": "70Gi"}),
            node_pool(class_kind="AKSNodeClass"),
            node_class(kind="AKSNodeClass", zones="", osDiskSizeGB=64),
        ],
        "too-large",
        "`osDiskSizeGB`",
    ),
    "another architecture, under its old key": (
        [
            waiting(nodeSelector={"beta.kubernetes.io/arch": "arm64"}),
            node_pool("apps", only("kubernetes.io/arch", "amd64")),
        ],
        "incompatible",
        "add a NodePool whose nodes have `kubernetes.io/arch=arm64`",
    ),
    "a well-known label needs no rule": ([waiting(nodeSelector={TYPE: "x"}), node_pool()], "idle", "allow"),
    "a type of a category that the pool lacks": (
        [waiting(nodeSelector={TYPE: "t3.large"}), node_pool("apps", only(CATEGORY, "c", "m"))],
        "incompatible",
        f"its choice of t3.large needs a node with `{CATEGORY}=t`",
    ),
    "or of too old a generation": (
        [waiting(nodeSelector={TYPE: "m4.xlarge"}), node_pool("apps", rule(GENERATION, "Gt", "4"))],
        "incompatible",
        f"`{GENERATION}=4`",
    ),
    "but any one of its types will do": (
        [
            waiting(affinity=node_affinity([only(TYPE, "t3.xlarge", "c7i-flex.xlarge")])),
            node_pool("apps", only(CATEGORY, "c", "m"), rule(GENERATION, "Gt", "4")),
        ],
        "idle",
        "allow",
    ),
    "a zone that the pod keeps out of": (
        [waiting(affinity=node_affinity([rule(ZONE, "NotIn", "a")])), node_pool("apps", only(ZONE, "a"))],
        "incompatible",
        "needs a node outside a, and the NodePool apps has only a",
    ),
    "a node group's label is not well known": (
        [waiting(nodeSelector={"eks.amazonaws.com/nodegroup": "old"}), node_pool()],
        "incompatible",
        "select `karpenter.sh/nodepool=apps` in place of",
    ),
    "Exists admits any value": (
        [waiting(nodeSelector={"team": "x"}), node_pool("apps", rule("team", "Exists"))],
        "idle",
        "allow",
    ),
    "any one term will do": (
        [waiting(affinity=node_affinity([only("team", "x")], [rule("team", "DoesNotExist")])), node_pool()],
        "idle",
        "allow",
    ),
    "too little choice": (
        [waiting(nodeSelector={TYPE: "a"}), node_pool("apps", only(TYPE, "a", "b") | {"minValues": 2})],
        "incompatible",
        "at least 2 values",
    ),
    "families without GPUs": (
        [wants_gpu(), node_pool("apps", only(CATEGORY, "c", "m"))],
        "incompatible",
        "no node with",
    ),
    "a family with them": ([wants_gpu(), node_pool("apps", only(CATEGORY, "c", "g"))], "idle", "allow"),
    "large enough, and not on offer": (
        [API, node_pool(), says(API, f"{NO_TYPE_WHICH} and had enough resources, had a required offering")],
        "incompatible",
        "allow more zones, capacity types or machine types",
    ),
    "on offer, and too small": (
        [API, node_pool(), says(API, f"{NO_TYPE_WHICH} and the required offering had the required resources")],
        "too-large",
        "allow larger machines",
    ),
    "Karpenter knows the catalogue": (
        [API, node_pool(), says(API, "did not tolerate taint (taint=x); no instance type has enough resources")],
        "too-large",
        "no machine type that the NodePool apps allows is large enough",
    ),
    "a pool that is nearly full reads the same": (
        [
            waiting("5"),
            node_pool(limits={"cpu": "10"}, used={"cpu": "4"}),
            says(API, "no instance type has enough resources"),
        ],
        "limit",
        "raise the limit of the NodePool apps to 12 CPUs",
    ),
    "a refusal that names another pool": (
        [API, node_pool(limits={"cpu": "99"}), says(API, "all types exceed limits for nodepool (NodePool=big)")],
        "idle",
        "The autoscaler last said",
    ),
    "a refusal from long ago": (
        [API, node_pool(), says(API, "no instance type has enough resources", -20)],
        "idle",
        "log",
    ),
    "a controller that crashes": ([API, node_pool(), karpenter(restartCount=7)], "idle", "keeps crashing (7 restarts)"),
    "one that crashed once, and runs": ([API, node_pool(), karpenter(True, restartCount=1)], "idle", "read the log"),
    "one that is scaled to zero": (
        [API, node_pool(), controller("Deployment", pod("karpenter", namespace="ops"), replicas=0)],
        "idle",
        "Karpenter is scaled to zero",
    ),
}


@pytest.mark.parametrize(("items", "reason", "saying"), CASES.values(), ids=CASES)
def test_the_pool_s_reason(items, reason, saying):
    finding = outlook_of(*N1, *items)
    assert reasons(finding) == {"apps": reason}
    assert saying in told(finding)
    assert "add a node to" not in told(finding)
    assert bool(finding.scaling_since) == (reason == "launching")


def test_daemons_count_in_a_pool_that_has_no_node_yet():
    other = [pool_node("n1", "other"), full("n1")]
    pool = node_pool("apps", only(TYPE, "m.4"))
    assert "more than 2.5 beside 1.5 of daemons" in told(outlook_of(*other, API, pool, AGENT))
    for_some = controller("DaemonSet", pod("agent", "1500m", nodeSelector={ZONE: "a"}))
    assert reasons(outlook_of(*other, API, pool, for_some)) == {"apps": "idle"}


def test_the_pool_that_the_pod_is_meant_for_leads():
    pools = [
        node_pool("gpu", taints=[GPU], weight=9),
        node_pool("apps", limits={"cpu": "4"}, used={"cpu": "4"}),
        node_pool("tiny", only(CPUS, "2")),
    ]
    finding = outlook_of(*N1, API, *pools)
    assert reasons(finding) == {"gpu": "incompatible", "tiny": "too-large", "apps": "limit"}
    assert words(finding.summary).startswith("No node is coming: the NodePool apps uses 4")
    assert words(finding.root_cause.headline) == "the NodePool apps is at its limit"
    assert "NodePool gpu" not in told(finding)


@pytest.mark.parametrize("retired", [{"limits": {"cpu": "0"}}, {"conditions": [condition("Ready", "False", "Gone")]}])
def test_a_retired_pool_does_not_lead(retired):
    finding = outlook_of(
        *N1, API, node_pool("old", weight=9, **retired), node_pool(limits={"cpu": "4"}, used={"cpu": "4"})
    )
    assert words(finding.fixes[0].advice.text).startswith("raise the limit of the NodePool apps")


def test_a_pool_at_zero_is_no_wrong_selector():
    batch = node_pool("batch", labels={"team": "etl"}, limits={"cpu": "0"})
    finding = outlook_of(pool_node("n1"), waiting(nodeSelector={"team": "etl"}), node_pool(), batch)
    assert [words(fix.advice.text) for fix in finding.fixes] == ["raise the limit of the NodePool batch to 4 CPUs"]
    assert "label" not in told(finding)


def test_a_spread_can_leave_only_a_zone_that_the_pool_lacks():
    nodes = [pool_node("n1"), pool_node("n2", "old", zone="b"), full("n2", "4")]
    peer = pod("peer", on="n1", labels={"app": "api"})
    finding = outlook_of(
        *nodes,
        peer,
        waiting(topologySpreadConstraints=spread("api")),
        node_pool("apps", only(ZONE, "a")),
        node_class(),
    )
    assert reasons(finding) == {"apps": "incompatible"}
    assert "allow the zone b in the NodePool apps" in told(finding)


def test_a_pod_that_is_held_to_one_node_is_told_of_that_node():
    finding = outlook_of(*N1, waiting(affinity=pinned("n1")), node_pool())
    assert (reasons(finding), "is coming" in told(finding)) == ({"apps": "incompatible"}, False)


def test_nor_is_one_whose_claim_is_missing():
    finding = outlook_of(*N1, *bound("other"), waiting(volumes=mounting("data")), node_pool())
    assert (finding.cause, finding.autoscaler) == ("pvc", None)


def test_nor_one_of_a_fixed_pool_where_the_others_are_kept_for_others():
    fixed = pool_node("w1", labels={"pool": "fixed"})
    del fixed["metadata"]["labels"][POOL]
    finding = outlook_of(fixed, full("w1"), API, node_pool("builds", taints=["builds"]))
    assert words(finding.summary).startswith("No node has 3 CPUs free")
    assert words(finding.fixes[0].advice.text) == "add a node to the pool fixed"
    assert "NodePool" not in told(finding)


def test_patience_runs_from_the_first_claim():
    quick = [promised("apps-x", 5, 5), promised("apps-y", 9, 9)]
    finding = outlook_of(*N1, API, node_pool(), node_claim("apps-y", 9), *quick)
    assert "A node is on its way, 5 min so far" in told(finding)


def test_without_its_objects_a_long_wait_is_no_good_news():
    finding = outlook_of(*N1, API, promised("apps-x", -30, -16), promised("apps-y", 9, 9))
    assert "first asked for a node for it 40 min ago, and none has come" in told(finding)
    assert "wait" not in told(finding)


def test_user_data_is_not_kept():
    snapshot = builder_of([node_class(userData="hunter2")]).publish()
    assert "default" in repr(snapshot.objects)
    assert "hunter2" not in repr(snapshot.objects)


def test_a_daemon_that_crashes_on_a_node_that_never_becomes_usable_is_where_to_start():
    tainted = condition("Initialized", "Unknown", "StartupTaintsExist", 'StartupTaint "cni/not-ready" still exists')
    claim = node_claim("apps-1", -40, condition("Registered", "True"), tainted, node_name="k9")
    agent = pod("cni-1", on="k9", namespace="kube-system", owner="DaemonSet/cni", status=crashing())
    finding = outlook_of(API, node_pool(), pool_node("k9", taints=["cni/not-ready"]), claim, agent)
    assert commands_of(finding.fixes[0]) == ["kubectl -n kube-system logs cni-1"]
