"""Workloads that are short of pods, where no Pending pod shows why; and those that only look so."""

import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    commands_of,
    controller,
    down,
    event,
    node,
    owned_by,
    placed,
    pod,
    stamp,
    stuck_workloads_of,
    thing,
    told,
    words,
)
from tests.support.starting import ended, made, of_deployment, refused, running_since, unready

NODES = [node("w1"), node("w2")]
OWN = of_deployment("web")
OF_SET = {"owner": "StatefulSet/web"}
OF_DAEMON = {"owner": "DaemonSet/web"}
QUOTA = 'pods "web-head-x" is forbidden: exceeded quota: team, requested: pods=1, used: pods=4, limited: pods=4'
SYSCTL = "SysctlForbidden", 'forbidden sysctl: "net.core.somaxconn" not allowlisted'
DEVICES = "UnexpectedAdmissionError", "Allocate failed due to no healthy devices present"


def stored(kind, status=None, minutes=0, generation=1, name="web", meta=None, **spec):
    """As the API server has it. With a status, its controller has seen its first generation."""
    status = status if status is None or kind == "Job" else {"observedGeneration": 1} | status
    return controller(kind, pod(name), status, made(minutes) | {"generation": generation} | (meta or {}), **spec)


def replica_set(replicas, ready=0):
    counts = {"replicas": replicas, "readyReplicas": ready}
    of_set = {"name": "web-v1", **owned_by("Deployment/web")}
    return [
        stored("Deployment", counts, replicas=replicas),
        stored("ReplicaSet", counts, meta=of_set, replicas=replicas),
    ]


def daemon_set(ready=0):
    return stored("DaemonSet", {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": ready})


def failed(why, *minutes, **options):
    return [refused(f"web-{minute}", *why, meta=made(minute), **(options or OWN)) for minute in minutes]


def leaving(name, minutes, created=-60, on="w1", **options):
    return pod(name, on=on, meta=made(created) | {"deletionTimestamp": stamp(minutes=minutes)}, **options)


def ray(minutes, message=QUOTA):
    meta = {"name": "web", "namespace": "shop", "uid": "ray"}
    return event(
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": meta}, "FailedToCreateHeadPod", message, minutes
    )


def deleted_by_stateful_set():
    stateful_set = stored("StatefulSet", {})
    gone = pod("web-0", meta={"uid": "earlier"})
    again = event(
        stateful_set, "RecreatingFailedPod", "recreating failed Pod web-0", 9, count=80, firstTimestamp=stamp()
    )
    return [stateful_set, again, event(gone, *SYSCTL, 9)]


def refused_once(message, **options):
    stateful_set = stored("StatefulSet", {"replicas": 1}, replicas=3, **options)
    return [stateful_set, event(stateful_set, "FailedCreate", message, 9)]


# It is minute 10. Each has its cause, who acts first, whether it is right to wait, and some of its words.
STUCK = {
    "a Deployment that nothing has touched": (
        [stored("Deployment", replicas=3)],
        (
            "no-controller",
            "platform",
            False,
            "It wants 3 pods, and nothing has made any for 10 min: kube-controller-manager",
        ),
    ),
    "a change that nothing has followed": (
        [stored("StatefulSet", {"replicas": 1, "readyReplicas": 1}, generation=2, replicas=3)],
        ("no-controller", "platform", False, "Its StatefulSet was changed"),
    ),
    "a Job that never began": ([stored("Job")], ("no-controller", "platform", False, "It wants 1 pod")),
    "a DaemonSet that nothing has counted": (
        [stored("DaemonSet")],
        ("no-controller", "platform", False, "It wants pods"),
    ),
    "one that the controller passes over": (
        [stored("Deployment"), stored("Deployment", {"replicas": 1, "readyReplicas": 1}, 5, name="other")],
        ("no-controller", "platform", False, "has acted on other Deployments since"),
    ),
    "too few pods, and no reason in view": (
        [stored("StatefulSet", {"replicas": 1, "readyReplicas": 1}, replicas=3), pod("web-0", on="w1", **OF_SET)],
        ("unknown", "team", False, "has made 1 of 3 pods"),
    ),
    "an operator's pod that a quota refuses": ([ray(8)], ("quota", "team", False, "The quota `team` has no room")),
    "a name that is too long for the label that is made from it": (
        refused_once(
            f'Pod "web-0" is invalid: metadata.labels: Invalid value: "web-{"x" * 60}": must be no more than 63 bytes'
        ),
        ("admission", "team", False, "a name of at most 2"),
    ),
    "pods that the kubelet refuses": (
        [*replica_set(1), *failed(SYSCTL, 7, 8, 9)],
        ("node-refused", "team", False, "3 pods have failed so far"),
    ),
    "a node that has lost its devices": (
        [*replica_set(1), *failed(DEVICES, 8, 9)],
        ("node-refused", "platform", False, "cordon w1"),
    ),
    "every node has": (
        [*replica_set(1), *failed(DEVICES, 8), *failed(DEVICES, 9, node="w2", **OWN)],
        ("node-refused", "platform", False, "far. mend what the kubelet on w1 and w2 complains of"),
    ),
    "an unknown refusal, where replicas run elsewhere": (
        [*replica_set(2, 1), pod("web-a", on="w2", **OWN), *failed(("Odd", "odd"), 8, 9)],
        ("node-refused", "platform", False, "cordon w1"),
    ),
    "a daemon's one Failed pod": (
        [daemon_set(1), *failed(SYSCTL, 2, **OF_DAEMON)],
        ("node-refused", "team", False, "The kubelet on w1 refuses"),
    ),
    "a StatefulSet that deletes each as it fails": (
        deleted_by_stateful_set(),
        ("node-refused", "team", False, "somaxconn"),
    ),
    "a namesake's pod that is still stopping": (
        [stored("StatefulSet", {}, 5), leaving("web-0", 15, **OF_SET)],
        ("terminating", "team", True, "within its grace period"),
    ),
    "Recreate waits for a pod that will not go": (
        [stored("Deployment", {}, strategy={"type": "Recreate"}), leaving("web-a", 2, **OWN)],
        ("terminating", "platform", False, "stuck Terminating on w1"),
    ),
    "an old pod whose node has been deleted": (
        [stored("StatefulSet", {"replicas": 1}), leaving("web-0", 2, on="gone", **OF_SET)],
        ("terminating", "platform", False, "which has left the cluster. wait a minute"),
    ),
    "a DaemonSet waits for a pod that will not go": (
        [daemon_set(1), leaving("web-a", 2, **OF_DAEMON)],
        ("terminating", "platform", False, "web-a"),
    ),
    "a replica on a node that has just died": (
        [
            down("w3"),
            unready(
                "web-a", {}, since=9, node="w3", tolerations=[{"operator": "Exists", "tolerationSeconds": 300}], **OWN
            ),
        ],
        ("node-not-ready", "platform", True, "Another is made once it is evicted"),
    ),
    "one that tolerates that": (
        [down("w3"), unready("web-a", {}, since=9, node="w3", tolerations=[{"operator": "Exists"}], **OWN)],
        ("node-not-ready", "platform", False, "It tolerates that for ever"),
    ),
    "a StatefulSet's": (
        [down("w3"), unready("web-0", {}, since=9, node="w3", **OF_SET)],
        ("node-not-ready", "platform", False, "No other is made until that node is back"),
    ),
}


def stuck_among(items):
    return stuck_workloads_of([*NODES, *items]).worst_first(RENDER_CONTEXT.now)


@pytest.mark.parametrize(("items", "expected"), STUCK.values(), ids=STUCK)
def test_the_stage_at_which_pods_stop(items, expected):
    [stuck] = stuck_among(items)
    finding = stuck.lead
    assert (finding.cause, finding.actor, finding.is_expected_wait) == expected[:3]
    assert expected[3] in told(finding)
    assert (stuck.workload.name, stuck.replicas.stuck > 0) == ("web", True)


CALM = {
    "a Deployment made a moment ago": [stored("Deployment", minutes=9.5)],
    "a manifest, which has no status": [controller("Deployment", pod("web"), replicas=3)],
    "a dump with its statuses taken out": [stored("StatefulSet"), pod("web-0", on="w1", **OF_SET)],
    "a dump without the running pods": replica_set(3, 3),
    "one that is scaled to zero": [stored("Deployment", replicas=0)],
    "a suspended Job": [stored("Job", suspend=True)],
    "a Job of another controller": [stored("Job", managedBy="kueue.x-k8s.io/multikueue")],
    "a Job that backs off": [stored("Job", {"startTime": stamp(), "failed": 2})],
    "a StatefulSet that waits for a pod to be ready": [
        stored("StatefulSet", {"replicas": 1}, replicas=3),
        unready("web-0", running_since(9), since=9, **OF_SET),
    ],
    "one that lets each pod settle": [
        stored("StatefulSet", {"replicas": 1, "readyReplicas": 1}, replicas=3, minReadySeconds=900),
        pod("web-0", on="w1", **OF_SET),
    ],
    "a StatefulSet's rollout": [stored("StatefulSet", {"replicas": 1}, -99), leaving("web-0", 11, **OF_SET)],
    "a Recreate rollout": [stored("Deployment", {}, strategy={"type": "Recreate"}), leaving("web-a", 11, **OWN)],
    "an old pod that will not go, and is replaced": [
        *replica_set(1, 1),
        leaving("web-a", 2, **OWN),
        pod("web-b", on="w1", **OWN),
    ],
    "a daemon on a dead node": [down("w3"), daemon_set(1), unready("web-a", {}, node="w3", **OF_DAEMON)],
    "Failed pods that a later one has got past": [*failed(DEVICES, 7, 8), pod("web-z", on="w2", meta=made(9), **OWN)],
    "Failed pods of long ago": [
        *replica_set(1),
        *failed(DEVICES, -200, -199),
        unready("web-z", meta=made(-300), **OWN),
    ],
    "Failed pods of a revision that was given up": [*replica_set(0), *failed(SYSCTL, 8, 9)],
    "one refusal, in a race with the scheduler": failed(("OutOfcpu", "no room"), 9),
    "a refusal of a pod that has been made since": [
        *refused_once('pods "web-0" is forbidden: serviceaccount "default" not found'),
        unready("web-0", running_since(9), since=9, meta=made(9), **OF_SET),
    ],
    "an operator's refusal that is not repeated": [ray(-15)],
    "one after which it made the pod": [
        ray(8),
        pod("web-head-y", on="w1", owner="RayCluster.ray.io/web", meta=made(9)),
    ],
    "one whose quota has room now": [
        ray(8),
        thing("ResourceQuota", "team", spec={"hard": {"pods": "9"}}, status={"used": {"pods": "4"}}),
    ],
    "an operator's warning about something else": [ray(8, "the dashboard does not answer")],
}


@pytest.mark.parametrize("items", CALM.values(), ids=CALM)
def test_no_false_alarm(items):
    assert [words(stuck.lead.summary) for stuck in stuck_among(items)] == []


def test_a_new_pod_on_the_node_that_refuses_them_is_not_taken_to_be_starting():
    new = placed("web-new", meta=made(10), status={"containerStatuses": []}, **OWN)
    [stuck] = stuck_among([*replica_set(1), *failed(SYSCTL, 8, 9), new])
    [diagnosis] = stuck.diagnoses
    assert (diagnosis.finding.cause, [each.name for each in diagnosis.pods], diagnosis.size) == (
        "node-refused",
        ["web-new"],
        1,
    )


def test_a_controller_manager_that_crashes_is_named_with_its_log():
    static = unready("kube-controller-manager-cp", last=ended(1), restarts=8, namespace="kube-system", owner="Node/cp")
    static["spec"]["containers"][0]["name"] = "kube-controller-manager"
    first, second = stuck_among([stored("Deployment"), stored("Job", name="report"), static])
    assert first.lead.root_cause.key == second.lead.root_cause.key
    assert commands_of(first.lead.fixes[0]) == ["kubectl -n kube-system logs kube-controller-manager-cp"]


def test_a_webhook_that_refuses_the_network_plugin_that_it_needs():
    message = (
        'failed calling webhook "inject.mesh.io": Post "https://injector.mesh.svc:443/mutate": no endpoints available'
    )
    plugin = stored("DaemonSet", {"desiredNumberScheduled": 1}, name="calico-node")
    no_network = node("w1", taints=["node.kubernetes.io/not-ready"], ready="False")
    no_network["status"]["conditions"][0]["message"] = "network plugin is not ready"
    items = [
        no_network,
        plugin,
        event(plugin, "FailedCreate", message, 9),
        pod("injector-1", namespace="mesh", **of_deployment("injector")),
    ]
    both = stuck_workloads_of(items).worst_first(RENDER_CONTEXT.now)
    assert len(both) == 2
    for stuck in both:
        assert "refuses the network plugin (shop/calico-node), without which its own pods cannot run" in told(
            stuck.lead
        )
        assert "failurePolicy" in words(stuck.lead.fixes[0].advice.text)


def test_a_level_that_was_tightened_under_a_running_daemon_does_not_cost_it_its_host_path():
    logs = {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}
    shipper = controller(
        "DaemonSet", pod("web", **logs), {"desiredNumberScheduled": 2, "currentNumberScheduled": 1, "numberReady": 1}
    )
    namespace = thing("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "baseline"}})
    refusal = event(
        shipper,
        "FailedCreate",
        'pods "web-x" is forbidden: violates PodSecurity "baseline:latest": hostPath volumes',
        9,
    )
    [stuck] = stuck_among([namespace, shipper, refusal, pod("web-a", on="w1", **logs, **OF_DAEMON)])
    assert "rules have been tightened" in words(stuck.lead.change)
    assert [words(fix.advice.text) for fix in stuck.lead.fixes] == [
        "lower the namespace's Pod Security level to privileged"
    ]
