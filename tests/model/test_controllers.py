import pytest

from bot.model import kinds
from tests.support.objects import builder_of, controller, event, owned_by, pod, stuck_workloads_of

KRUISE_SET, VOLCANO_JOB = "StatefulSet.apps.kruise.io", "Job.batch.volcano.sh"


@pytest.mark.parametrize(
    ("owner", "kind", "label"),
    [
        ("StatefulSet/db", "StatefulSet", "StatefulSet/db"),
        (f"{KRUISE_SET}/db", KRUISE_SET, "StatefulSet/db"),
        (f"{VOLCANO_JOB}/train-29540160", VOLCANO_JOB, "Job/train-29540160"),
        ("CloneSet.apps.kruise.io/web", "CloneSet", "CloneSet/web"),
        ("Rollout/web", "Rollout", "Rollout/web"),
    ],
)
def test_only_a_namesake_of_a_known_kind_is_qualified(owner, kind, label):
    [workload] = stuck_workloads_of([pod("p", owner=owner)]).workloads
    assert (workload.kind, workload.label) == (kind, label)


@pytest.mark.parametrize("api_version", ["", "extensions/v1beta1", "apps/v1beta2"])
def test_an_owner_with_an_old_or_no_group_is_the_built_in_one(api_version):
    agent = pod("p", owner="DaemonSet/agent")
    agent["metadata"]["ownerReferences"][0]["apiVersion"] = api_version
    assert [workload.kind for workload in stuck_workloads_of([agent]).workloads] == ["DaemonSet"]


def test_a_namesake_shares_nothing_with_the_built_in_object():
    built_in = controller("Job", pod("train"), {"active": 1, "ready": 1}, meta=owned_by("CronJob/nightly"))
    volcano = built_in | {"apiVersion": "batch.volcano.sh/v1alpha1"}
    found = stuck_workloads_of([built_in, pod("p", owner=f"{VOLCANO_JOB}/train"), event(volcano, "FailedCreate", "no")])
    [workload] = found.workloads
    assert (workload.label, found.get(workload).replicas.ready, found.snapshot.events) == ("Job/train", 0, {})


def test_a_custom_daemon_set_s_pods_stay_on_their_nodes():
    snapshot = builder_of([pod("agent", on="w1", owner="DaemonSet.apps.kruise.io/agent")]).publish()
    assert snapshot.pod("shop", "agent").tied_to_node


DONE = {"conditions": [{"type": "Complete", "status": "True"}]}
DAEMONS = {"desiredNumberScheduled": 5, "currentNumberScheduled": 4, "numberReady": 3}
COUNTS = {
    "no replicas means one": ("Deployment", {}, {}, (1, 0, 0)),
    "replicas": ("StatefulSet", {"replicas": 3}, {"replicas": 2, "readyReplicas": 1}, (3, 2, 1)),
    "daemons": ("DaemonSet", {}, DAEMONS, (5, 4, 3)),
    "a Job near its end": ("Job", {"parallelism": 4, "completions": 6}, {"succeeded": 4, "active": 1}, (2, 1, 0)),
    "a work queue": ("Job", {"parallelism": 4}, {"active": 3, "ready": 2}, (4, 3, 2)),
    "a work queue that is draining": ("Job", {"parallelism": 4}, {"succeeded": 1}, (0, 0, 0)),
    "a suspended Job": ("Job", {"suspend": True}, {}, (0, 0, 0)),
    "a finished Job": ("Job", {}, DONE, (0, 0, 0)),
}


@pytest.mark.parametrize(("kind", "spec", "status", "counts"), COUNTS.values(), ids=COUNTS)
def test_desired_created_and_ready(kind, spec, status, counts):
    found = builder_of([controller(kind, pod("x"), status, **spec)]).publish().get(kinds.find(kind), "x", "shop")
    assert (found.desired, found.created, found.ready) == counts
