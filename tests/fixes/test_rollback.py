import pytest

from bot.model.causes import Cause
from tests.support.objects import (
    GPU,
    commands_of,
    complete,
    container,
    controller,
    costs_of,
    deployment,
    first_finding,
    node,
    owned_by,
    placed,
    pod,
    thing,
    words,
)

NODES = [node(name, labels={"pool": "general"}) for name in ("w1", "w2")]
OLD, RAISED = pod("web", "2"), pod("web", "3")
BACK = "roll back to revision 1, with the CPU request of 2"


def rollout(*templates, **options):
    return [*NODES, *deployment(*templates, replicas=2, on=["w1", "w2"], **options)]


def test_it_names_the_revision_what_changed_and_how_to_keep_that():
    finding = first_finding([*rollout(OLD, RAISED), pod("other", "1500m", on="w1")])
    fix = finding.fixes[0]
    assert (complete(finding)[0], finding.actor, fix.advice.verified) == (BACK, "team", True)
    assert commands_of(fix) == ["kubectl -n shop rollout undo deployment/web --to-revision=1"]
    assert costs_of(fix) == (
        "That undoes revision 2, which 10 min ago raised CPU from 2 to 3, "
        "and any change to what is not read, such as environment values. "
        "To keep the change: add 2 nodes to the pool general (platform)."
    )


def test_it_passes_over_a_revision_that_never_ran():
    fix = first_finding(rollout(OLD, pod("web", "8"), pod("web", "9"))).fixes[0]
    assert commands_of(fix)[0].endswith("--to-revision=1")
    assert fix.advice.verified
    assert "To keep the change: add a node with more than 9 CPUs (platform)." in costs_of(fix)


def test_a_change_that_is_not_to_blame_is_not_undone():
    """The next rollout would only stick in the same way."""
    new_image = pod("web", containers=[container(cpu="3", memory="128Mi") | {"image": "registry.example/app:2"}])
    assert not any("roll back" in fix for fix in complete(first_finding(rollout(RAISED, new_image))))


@pytest.mark.parametrize(("reason", "offered"), [("ProgressDeadlineExceeded", True), ("NewReplicaSetAvailable", False)])
def test_with_no_old_pod_left_only_an_unfinished_rollout_is_undone(reason, offered):
    status = {"conditions": [{"type": "Progressing", "status": "False", "reason": reason}]}
    items = deployment(OLD, pod("web", "9"), replicas=2, pending=2, status=status, strategy={"type": "Recreate"})
    assert (BACK in complete(first_finding([*NODES, *items]))) == offered


def test_without_replica_sets_it_says_so():
    finding = first_finding([item for item in rollout(OLD, pod("web", "9")) if item["kind"] != "ReplicaSet"])
    assert "a rollback, since ReplicaSets are not in view" in words(*finding.unchecked)


HELM = {"annotations": {"meta.helm.sh/release-name": "store", "meta.helm.sh/release-namespace": "apps"}}
MANAGED = {
    "Helm": (HELM, "In `helm -n apps history store`, find the one from about"),
    "a chart that another tool applied": (
        {"labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "store"}},
        "the Helm chart installed as `store`, so revert the change there",
    ),
    "Argo CD": ({"labels": {"argocd.argoproj.io/instance": "store"}}, "the Argo CD application `store`"),
    "Flux": (HELM | {"labels": {"helm.toolkit.fluxcd.io/name": "store"}}, "the Flux HelmRelease `store`"),
}


@pytest.mark.parametrize(("meta", "named"), MANAGED.values(), ids=MANAGED)
def test_a_managed_workload_goes_back_there(meta, named):
    fix = first_finding(rollout(OLD, pod("web", "9"), meta=meta)).fixes[0]
    assert (words(fix.advice.text), commands_of(fix), fix.advice.complete) == (BACK, [], False)
    assert named in costs_of(fix)
    assert ("helm -n" in costs_of(fix)) == (meta is HELM)


FROM_SECRET = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]
CANNOT_START = {
    "an image": ({"image": "app:typo"}, "ErrImagePull", "changed the image from `registry.example/app:1`"),
    "a Secret": ({"env": FROM_SECRET}, "CreateContainerConfigError", "began to read `token` from the Secret `api`"),
    "neither changed": ({"args": ["-v"]}, "ErrImagePull", None),
}


@pytest.mark.parametrize(("fields", "reason", "change"), CANNOT_START.values(), ids=CANNOT_START)
def test_a_pod_that_cannot_start(fields, reason, change):
    old, new = pod("web", containers=[container()]), pod("web", containers=[container() | fields])
    labels = {"app": "web", "pod-template-hash": "v2"}
    failing = placed("web-v2-0", reason, "not found", owner="ReplicaSet/web-v2", labels=labels, **new["spec"])
    finding = first_finding([*rollout(old, new, pending=0), failing])
    assert [fix.partition(",")[0] for fix in complete(finding)] == ["roll back to revision 1"] * bool(change)
    assert not change or change in costs_of(finding.fixes[0])


def test_a_stateful_set_goes_back_by_its_controller_revisions_and_loses_its_stuck_pod():
    def revision(number, template):
        data = {"spec": {"template": {"metadata": {"labels": {"app": "web"}}, "spec": template["spec"]}}}
        return thing(
            "ControllerRevision", f"web-{number}", meta=owned_by("StatefulSet/web"), revision=number, data=data
        )

    def member(ordinal, number, cpu, on=None):
        labels = {"controller-revision-hash": f"web-{number}"}
        return pod(f"web-{ordinal}", cpu, on=on, owner="StatefulSet/web", labels=labels)

    huge = pod("web", "9")
    db = controller("StatefulSet", huge, {"currentRevision": "web-1", "updateRevision": "web-2"}, replicas=2)
    items = [*NODES, db, revision(1, OLD), revision(2, huge), member(0, 1, "2", "w1"), member(1, 2, "9")]
    fix = first_finding(items).fixes[0]
    assert fix.advice.complete
    assert commands_of(fix) == [
        "kubectl -n shop rollout undo statefulset/web --to-revision=1",
        "kubectl -n shop delete pod web-1 --ignore-not-found --wait=false",
    ]


def test_the_headline_is_what_changed_and_not_a_pool_that_it_never_used():
    gpu = node("gpu", "16", taints=[GPU], more={GPU: "1"})
    assert first_finding([gpu, *rollout(OLD, pod("web", "6"))]).cause == Cause.CPU
