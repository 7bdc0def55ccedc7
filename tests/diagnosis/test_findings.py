"""Each row: a cluster, the headline cause for the pod `api`, and words that the answer must hold."""

import pytest

from tests.support.objects import (
    GPU,
    RENDER_CONTEXT,
    ZONE,
    bound,
    claim,
    container,
    control_plane,
    controller,
    down,
    event,
    finding_of,
    mounting,
    node,
    owned_by,
    placed,
    pod,
    proven,
    replica,
    spread,
    stamp,
    storage_class,
    stuck_workloads_of,
    thing,
    told,
    usage,
    volume,
)

CPU_MESSAGE = "0/1 nodes are available: 1 Insufficient cpu."
LEAVING = {"deletionTimestamp": stamp(minutes=1)}
W1 = node("w1")


def api(*sizes, **options):
    return pod("api", *sizes, **options)


def with_events(subject, *rows):
    return [
        W1,
        subject,
        *(event(subject, reason, message, minute, type=kind) for minute, (kind, reason, message) in enumerate(rows)),
    ]


def initialising(state, **more):
    return placed(
        "api", "PodInitializing", status={"initContainerStatuses": [{"name": "migrate", "state": state, **more}]}
    )


ROWS = {
    "larger than any node": ([W1, api("6")], "cpu", "more than any node has even when empty: the largest, w1, has 4"),
    "fragmented": (
        [
            *(each for name in "abc" for each in (node(name), pod(f"{name}1", memory="11Gi", on=name))),
            api(memory="8Gi"),
        ],
        "memory",
        "3 nodes have 15Gi in all, but at most 5Gi on one",
    ),
    "full": (
        [W1, pod("hog", "3500m", on="w1"), api("1")],
        "cpu",
        "the most is 500m, on w1. The largest on w1: shop/hog",
    ),
    "reserved but idle": (
        [W1, pod("hog", "4", on="w1"), usage("w1", "200m", "1Gi", kind="NodeMetrics"), api("1")],
        "cpu",
        "idle (w1 uses 200m of the 4",
    ),
    "each node lacks something else": (
        [W1, node("w2"), pod("c", "4", on="w1"), pod("m", None, "16Gi", on="w2"), api("1", "1Gi")],
        "cpu",
        "has 1 CPU and 1Gi of memory free at once",
    ),
    "a forgotten unit": ([W1, api("500")], "cpu", "`500m` was probably meant"),
    "thousandths of a byte": ([W1, placed("api", memory="128m")], "starting", "`128Mi` was probably meant"),
    "an injected sidecar": (
        [
            W1,
            controller("Job", api("3")),
            api(owner="Job/api", containers=[container(cpu="3"), container("mesh", "2")]),
        ],
        "cpu",
        "2 for the injected sidecar `mesh`",
    ),
    "a misspelt device": (
        [node("w1", more={GPU: "1"}), api(more={"nvidia.com/gpus": "1"})],
        "extended-resource",
        "some offer `nvidia.com/gpu`",
    ),
    "full workers, not the reserved pool": (
        [W1, pod("hog", "4", "16Gi", on="w1"), node("db", taints=["db"]), control_plane(), api("1")],
        "cpu",
        "db (taint",
    ),
    "the tainted node that has the GPU": (
        [W1, node("g", taints=["gpu"], more={GPU: "1"}), api(more={GPU: "1"})],
        "taint",
        "`gpu:NoSchedule`",
    ),
    "the full zone, not the spread rule": (
        [
            W1,
            node("w2", zone="b"),
            pod("t", on="w1", labels={"app": "api"}),
            pod("hog", "4", on="w2"),
            api(topologySpreadConstraints=spread("api")),
        ],
        "cpu",
        "on w2",
    ),
    "a failed node, though its pods still count": (
        [W1, down("w2", zone="b"), pod("hog", "4", on="w1"), pod("old", "4", on="w2", meta=LEAVING), api("1")],
        "node-not-ready",
        "1 node in b is not ready (w2)",
    ),
    "pressure": (
        [node("w1", taints=["node.kubernetes.io/disk-pressure"]), api()],
        "node-pressure",
        "running out of disk",
    ),
    "a misspelt label": (
        [node("w1", labels={"disktype": "ssd"}), api(nodeSelector={"disk-type": "ssd"})],
        "node-affinity",
        "select `disktype=ssd` instead",
    ),
    "volumes in two zones": (
        [W1, node("w2", zone="b"), *bound("x", (ZONE, "a")), *bound("y", (ZONE, "b")), api(volumes=mounting("x", "y"))],
        "volume-zone",
        "share no zone",
    ),
    "a missing claim outranks the rest": (
        [W1, claim("upload"), api("9", volumes=mounting("uploads"))],
        "pvc",
        "a claim named `upload`",
    ),
    "a missing claim, by the message alone": (
        [W1, api("9", volumes=mounting("d"), said='0/1 nodes are available: persistentvolumeclaim "d" not found.')],
        "pvc",
        "`d` does not exist",
    ),
    "no default class": ([W1, storage_class(), claim("d", None), api(volumes=mounting("d"))], "pvc", "no default one"),
    "a claim being deleted": ([W1, claim("d", meta=LEAVING), api(volumes=mounting("d"))], "pvc", "being deleted"),
    "a provisioning error, under later retries": (
        [
            W1,
            storage_class(),
            claim("d"),
            event(claim("d"), "ProvisioningFailed", "over limit"),
            event(claim("d"), "ExternalProvisioning", "waiting", 1),
            api(volumes=mounting("d")),
        ],
        "pvc",
        "over limit",
    ),
    "a claim that waits is not the fault": (
        [W1, storage_class(), claim("d"), api("9", volumes=mounting("d"))],
        "cpu",
        "9 CPUs",
    ),
    "a stale message": ([W1, api(memory="99Gi", said=CPU_MESSAGE)], "memory", "last said otherwise"),
    "room, but the scheduler refuses": (
        [W1, api(said="0/1 nodes are available: 1 node(s) lack a licence.")],
        "unknown",
        "lack a licence",
    ),
    "an event of an earlier pod of that name": (
        [api(), event(api(meta={"uid": "earlier"}), "FailedScheduling", CPU_MESSAGE)],
        "unknown",
        "said nothing",
    ),
    "gated": ([W1, api("9", schedulingGates=[{"name": "x/y"}])], "gated", "would not fit now either"),
    "an absent scheduler": ([W1, api(schedulerName="volcano")], "no-scheduler", "`volcano`"),
    "a gang": (
        [W1, api("9", schedulerName="volcano", said="pod group is not ready, 1 Pending, 2 minAvailable")],
        "gang",
        "minAvailable",
    ),
    "preempting": (
        [
            W1,
            pod("low", "4", on="w1", meta=LEAVING),
            api("1", priority=9, said=CPU_MESSAGE, status={"nominatedNodeName": "w1"}),
        ],
        "preempting",
        "shop/low",
    ),
    "a nomination alone is no preemption": (
        [W1, pod("hog", "4", on="w1"), api("1", status={"nominatedNodeName": "w1"})],
        "cpu",
        "w1",
    ),
    "scaling up": (
        with_events(api("9"), ("Normal", "TriggeredScaleUp", "pod triggered scale-up")),
        "cpu",
        "The autoscaler asked for a node for it 10 min ago",
    ),
    "Karpenter is no scheduler": (
        [W1, api("9"), event(api(), "FailedScheduling", "no instance type", source="karpenter")],
        "cpu",
        "will not add a node",
    ),
    "scheduling events are history once placed": (
        with_events(placed("api"), ("Warning", "FailedScheduling", CPU_MESSAGE)),
        "starting",
        "no progress and no error for 10 min",
    ),
    "a mount that has since worked": (
        with_events(placed("api"), ("Warning", "FailedMount", "slow"), ("Normal", "Pulling", "Pulling image")),
        "starting",
        "w1 has been pulling an image",
    ),
    "the attach behind a mount's timeout": (
        with_events(
            placed("api"),
            ("Warning", "FailedAttachVolume", "Multi-Attach error"),
            ("Warning", "FailedMount", "timed out"),
        ),
        "volume-mount",
        "still attached to another node",
    ),
    "the reason behind a back-off": (
        with_events(
            placed("api", "ImagePullBackOff"),
            ("Warning", "Failed", "Failed to pull image: 401 Unauthorized"),
            ("Warning", "Failed", "Error: ImagePullBackOff"),
        ),
        "image-pull",
        "`registry.example/app:1` cannot be pulled: the registry refuses access",
    ),
    "unknown wording is kept": (
        with_events(placed("api"), ("Warning", "Novel", "never seen before")),
        "unknown",
        "never seen before",
    ),
    "a crashing init container": (
        [W1, initialising({"waiting": {"reason": "CrashLoopBackOff"}}, lastState={"terminated": {"exitCode": 3}})],
        "container-config",
        "`migrate` keeps failing",
    ),
    "a tag is no status code": (
        [W1, placed("api", "ErrImagePull", 'failed to pull image "a/b:1.0.403": docker.io/a/b:403: not found')],
        "image-pull",
        "does not have it",
    ),
    "a full disk": (
        [W1, placed("api", "ErrImagePull", "write /var/lib: no space left on device")],
        "image-pull",
        "disk is full",
    ),
    "a sidecar is meant to run": (
        [
            W1,
            placed(
                "api",
                initContainers=[container("p", restartPolicy="Always")],
                status={"initContainerStatuses": [{"name": "p", "state": {"running": {}}}]},
            ),
        ],
        "starting",
        "no error so far",
    ),
    "a dead node's devices": ([W1, down("g", more={GPU: "0"}), api(more={GPU: "1"})], "node-not-ready", "(g)"),
    "a large request is no slip": (
        [node("w1", memory="15Gi"), api(memory="64Gi")],
        "memory",
        "add a node with more than 64Gi",
    ),
    "a provisioning error that is past": (
        [
            W1,
            storage_class(),
            claim("d"),
            event(claim("d"), "ProvisioningFailed", "x"),
            event(claim("d"), "WaitForFirstConsumer", "y", 5),
            api("9", volumes=mounting("d")),
        ],
        "cpu",
        "9 CPUs",
    ),
    "nodes that look too empty": (
        [W1, api("6", said="0/1 nodes are available: 1 Insufficient cpu, 1 Insufficient memory.")],
        "cpu",
        "pods are missing",
    ),
    "a running init container": (
        [W1, initialising({"running": {}})],
        "starting",
        "`migrate` has been running for 10 min",
    ),
    "placed on a failed node": ([down("w1"), placed("api")], "node-not-ready", "on w1, which is not ready"),
}


@pytest.mark.parametrize(("items", "cause", "expected"), ROWS.values(), ids=ROWS)
def test_finding(items, cause, expected):
    finding = finding_of(items)
    assert (finding.cause, expected in told(finding)) == (cause, True), told(finding)


def uncreated(*items):
    return [
        (stuck.workload.label, each.finding.cause, each.size, told(each.finding))
        for stuck in stuck_workloads_of(items).worst_first(RENDER_CONTEXT.now)
        for each in stuck.diagnoses
    ]


def test_a_quota_refusal_holds_only_while_pods_are_missing():
    refusal = 'pods "db-0" is forbidden: exceeded quota: budget, requested: pods=1, used: pods=4, limited: pods=4'
    db = controller("StatefulSet", pod("db"), replicas=2)
    [(label, cause, count, text)] = uncreated(db, event(db, "FailedCreate", refusal))
    assert (label, cause, count) == ("StatefulSet/db", "quota", 2)
    assert "4 of 4 `pods` is used" in text
    assert uncreated(db | {"status": {"replicas": 2}}, event(db, "FailedCreate", refusal)) == []
    assert uncreated(db, event(db, "FailedCreate", refusal), event(db, "SuccessfulCreate", "made", 1)) == []


def test_an_echoed_environment_value_is_hidden():
    job = controller("Job", pod("j"))
    [(_, cause, _, text)] = uncreated(
        job,
        event(
            job, "FailedCreate", 'Pod "j" is invalid: spec.containers[0].env[0].value: Invalid value: "hunter2": bad'
        ),
    )
    assert cause == "admission"
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("minutes", "where", "causes"), [(1, W1, ["terminating"]), (1, down("w1"), ["node-not-ready"]), (60, W1, [])]
)
def test_a_stateful_set_behind_a_terminating_pod(minutes, where, causes):
    old = pod("db-0", on="w1", owner="StatefulSet/db", meta={"deletionTimestamp": stamp(minutes=minutes)})
    found = uncreated(where, controller("StatefulSet", pod("db"), {"replicas": 1}), old)
    assert [cause for _, cause, _, _ in found] == causes
    assert all("shop/db-0, which is stuck Terminating" in text for *_, text in found)


def test_the_pods_of_an_indexed_job_are_diagnosed_once():
    pods = [
        pod(f"j-{i}", "9", owner="Job/j", labels={"batch.kubernetes.io/job-completion-index": str(i)})
        for i in range(300)
    ]
    [stuck] = stuck_workloads_of([W1, *pods]).worst_first(RENDER_CONTEXT.now)
    assert [each.size for each in stuck.diagnoses] == [300]


def test_a_malformed_object_casts_doubt():
    finding = finding_of([W1, pod("odd", "lots", on="w1"), api("6")])
    assert finding.uncertain
    assert "shop/odd could not be read" in told(finding)
    assert proven(finding) == []


def test_each_placed_pod_s_finding_names_its_own_node():
    pods = [placed(f"web-{i}", owner="ReplicaSet/web", labels={}) for i in (1, 2)]
    pods[1]["spec"]["nodeName"] = "w2"
    assert "The pod is on w2" in told(finding_of([W1, node("w2"), *pods], "web-2"))


@pytest.mark.parametrize(("cpu", "size", "slip"), [("500", "96", True), ("100", "16", True), ("128", "32", False)])
def test_a_cpu_figure_that_lost_its_m(cpu, size, slip):
    text = told(finding_of([W1, node("gpu", size, taints=["gpu"]), pod("api", cpu)]))
    assert (f"`{cpu}m` was probably meant" in text) == slip
    assert "more than any node that it can use has even when empty: the largest, w1" in text


@pytest.mark.parametrize(("taints", "state"), [([], None), (["karpenter.sh/unregistered:NoExecute"], "scaling-up")])
def test_karpenter_names_nodes_that_are_in_service_too(taints, state):
    api = pod("api", "9")
    nominated = event(api, "Nominated", "Pod should schedule on: nodeclaim/default-x7k2p, node/w1")
    autoscaler = finding_of([node("w1", taints=taints), api, nominated]).autoscaler
    assert (autoscaler and autoscaler.state) == state


def test_a_backoff_does_not_hide_why_the_scale_up_failed():
    api = pod("api", "9")
    events = (
        event(api, "FailedScaleUp", "Node scale up in zones a failed: GCE quota exceeded.", 1),
        event(api, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 in backoff after failed scale-up", 2),
    )
    finding = finding_of([W1, api, *events])
    assert (finding.autoscaler.state, "GCE quota exceeded" in told(finding)) == ("failed", True)


def test_nodes_that_the_scheduler_counted_and_the_dump_lacks():
    finding = finding_of([W1, pod("api", "9", said="0/12 nodes are available: 12 Insufficient cpu.")])
    assert "The scheduler counted more nodes" in told(finding)


def test_a_refusal_is_told_without_its_controller():
    made = controller("ReplicaSet", pod("web-5d8f7c9b64"))
    refusal = event(made, "FailedCreate", "forbidden: exceeded quota")
    [(label, cause, _, text)] = uncreated(refusal)
    assert (label, cause, "ReplicaSets are not in view" in text) == ("Deployment/web", "quota", True)
    assert uncreated(refusal, event(made, "SuccessfulCreate", "made", 1)) == []


@pytest.mark.parametrize(("name", "causes"), [("db-5", ["terminating"]), ("db-6", ["terminating"]), ("db-0", [])])
def test_a_stateful_set_whose_ordinals_start_above_zero(name, causes):
    held = {"deletionTimestamp": stamp(minutes=1), "finalizers": ["example.com/backup"]}
    db = controller("StatefulSet", pod("db"), {"replicas": 2, "readyReplicas": 1}, replicas=2, ordinals={"start": 5})
    found = uncreated(W1, db, pod(name, on="w1", owner="StatefulSet/db", meta=held))
    assert [cause for _, cause, _, _ in found] == causes
    assert all(f"shop/{name}, which is stuck Terminating, held by the finalizer" in text for *_, text in found)


def hog(used):
    return [W1, pod("hog", "4", on="w1"), usage("w1", used, "1Gi", kind="NodeMetrics")]


WITHOUT_CLASSES = [W1, claim("d", ""), api(volumes=mounting("d"))]
UNSAID = {
    "idle, where most is used": ([*hog("2500m"), api("1")], "cpu", "idle"),
    "idle, where the rest would not do": ([*hog("1500m"), api("3")], "cpu", "idle"),
    "more against the nearest node, where nothing is": ([W1, api("6")], "cpu", "more against it"),
    "other nodes, where a claim rules out all": (
        [W1, node("db", taints=["db"]), claim("other"), api(volumes=mounting("d"))],
        "pvc",
        "Also ruled out",
    ),
    "a missing class, where volumes of it are made by hand": (
        [W1, storage_class("other"), volume("pv", size="1Gi"), claim("d"), api(volumes=mounting("d"))],
        "pvc",
        "does not exist",
    ),
    "a wait for the pod, by a claim that asks for no class": (WITHOUT_CLASSES, "pvc", "fits on"),
    "an unbound claim, where it waits for the pod": (
        [claim("d"), event(claim("d"), "WaitForFirstConsumer", "waiting"), api(volumes=mounting("d"))],
        "unknown",
        "not bound",
    ),
    "a missing claim, where claims are not in view": ([W1, api("9", volumes=mounting("d"))], "cpu", "does not exist"),
    "a rollout, among pods that have no revision": (
        [W1, replica("api", 1, on="w1"), api("9", owner="Deployment/api")],
        "cpu",
        "rollout",
    ),
    "a gang, where a claim is missing": (
        [W1, claim("other"), api(volumes=mounting("d"), said="pod group is not ready")],
        "pvc",
        "its group",
    ),
}


@pytest.mark.parametrize(("items", "cause", "never"), UNSAID.values(), ids=UNSAID)
def test_what_is_not_said(items, cause, never):
    finding = finding_of(items)
    assert (finding.cause, never in told(finding)) == (cause, False), told(finding)


def test_a_class_that_does_not_exist():
    finding = finding_of([W1, storage_class("standard"), claim("d", "fsat"), api(volumes=mounting("d"))])
    assert "the StorageClass `fsat`, which does not exist. The cluster has `standard`." in told(finding)


def test_a_default_request_names_its_limit_range():
    defaults = thing("LimitRange", "defaults", spec={"limits": [{"defaultRequest": {"cpu": "6"}}]})
    note = {"kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu request for container app"}
    text = told(finding_of([W1, defaults, api("6", meta={"annotations": note})]))
    assert "`app` asks for none itself: the LimitRange `defaults` gave it 6 CPUs" in text


def test_a_controller_that_is_being_deleted_misses_no_pods():
    db = controller("StatefulSet", pod("db"), meta=LEAVING)
    old = pod("db-0", on="w1", owner="StatefulSet/db", meta=LEAVING)
    assert uncreated(W1, db, old, event(db, "FailedCreate", "forbidden")) == []


def test_a_deployment_s_refusal_is_counted_by_its_replica_set():
    failure = {"conditions": [{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "no"}]}
    deployment = controller("Deployment", pod("web"), failure | {"replicas": 8}, replicas=8)
    surge = controller("ReplicaSet", pod("web-2"), failure, meta=owned_by("Deployment/web"), replicas=2)
    assert [count for _, _, count, _ in uncreated(deployment, surge)] == [2]
    assert [count for _, _, count, _ in uncreated(deployment)] == [1]
