"""What room alone does not decide: disks, dead nodes, hooks, and what is stuck already."""

import pytest

from tests.support.objects import (
    HOST,
    bound,
    claim,
    container,
    controller,
    deployment,
    down,
    event,
    mounting,
    node,
    pod,
    storage_class,
    thing,
)
from tests.support.what_if import database, serving

NODES = [node("w1"), node("w2"), pod("idle", None, None, on="w1")]
DISK = {"volumes": mounting("d")}
RECREATE = {"type": "Recreate"}
STAGED = {"rollingUpdate": {"partition": 2}}


@pytest.fixture
def fit(cli):
    def run(manifest, cluster):
        ran = cli("fit", manifest, "-f", [*NODES, *cluster], "-o", "json")
        assert ran.code == any(not each["fits"] for each in ran.json["workloads"])
        return ran.json["workloads"][0]

    return run


def web(cpu="200m", replicas=1, meta=None, strategy=None, **spec):
    more = {"strategy": strategy} if strategy else {}
    return controller("Deployment", pod("web", cpu, **spec), meta=meta, replicas=replicas, **more)


def test_an_update_that_needs_luck_to_land_beside_its_disk_sticks(fit):
    cluster = [*bound("d"), *serving("web", "100m", ["w1"], **DISK)]
    found = fit([web(**DISK)], cluster)
    assert (found["fits"], found["why"]["cause"]) == (False, "volume-mount")
    assert "old pods go first" in found["why"]["fixes"][0]["text"]
    mended = fit([web(strategy=RECREATE, **DISK)], cluster)
    assert (mended["fits"], mended["more_replicas"]["count"]) == (True, 0)


def nfs():
    held, its_claim = bound("d")
    del held["spec"]["csi"]
    held["spec"]["nfs"] = {"server": "files", "path": "/d"}
    return [held, its_claim]


@pytest.mark.parametrize(
    "storage",
    [
        bound("d", (HOST, "w1")),
        bound("d", mode="ReadWriteMany"),
        nfs(),
        [*bound("d"), thing("CSIDriver", "disk.example", spec={"attachRequired": False})],
    ],
    ids=["local", "shared", "nfs", "a driver that attaches nothing"],
)
def test_a_volume_that_needs_no_luck_passes(fit, storage):
    assert fit([web(**DISK)], [*storage, *serving("web", "100m", ["w1"], **DISK)])["fits"]


@pytest.mark.parametrize(("provisioner", "fits"), [("disk.example", False), ("rancher.io/local-path", True)])
def test_replicas_that_share_a_new_claim_depend_on_its_provisioner(fit, provisioner, fits):
    assert fit([claim("d"), web(replicas=3, **DISK)], [storage_class(provisioner=provisioner)])["fits"] is fits


@pytest.mark.parametrize(
    ("new", "old", "fits"),
    [
        (controller("StatefulSet", pod("db", "1"), replicas=2), database(["w1", "w3"]), False),
        (web(strategy=RECREATE), serving("web", "100m", ["w3"]), False),
        (web(), serving("web", "100m", ["w3"]), True),
        (controller("StatefulSet", pod("db", "1"), replicas=0), database(["w1", "w3"]), True),
        (controller("StatefulSet", pod("db", "1"), replicas=2, updateStrategy=STAGED), database(["w1", "w3"]), True),
    ],
    ids=["StatefulSet", "Recreate", "RollingUpdate", "scaled to zero", "held back by a partition"],
)
def test_some_updates_wait_for_a_pod_on_an_unreachable_node(fit, new, old, fits):
    found = fit([new], [down("w3"), *old])
    assert found["fits"] is fits
    assert fits or "cannot be stopped while w3 cannot be reached" in found["why"]["summary"]


@pytest.mark.parametrize("strategy", [{"type": "OnDelete"}, STAGED])
@pytest.mark.parametrize(("cpu", "warnings"), [("1", []), ("5", ["It would stick once all its pods were replaced."])])
def test_a_template_that_no_pod_gets_yet_is_tried_too(fit, strategy, cpu, warnings):
    found = fit(
        [controller("StatefulSet", pod("db", cpu), replicas=2, updateStrategy=strategy)], database(["w1", "w2"])
    )
    assert (found["fits"], found["warnings"]) == (True, warnings)
    assert "it leaves 2 pods on the old template" in found["notes"][0]


def test_it_warns_of_a_trouble_that_it_cannot_simulate(cli):
    *made, present = deployment(pod("web", "100m"), replicas=1, pending=0)
    made[0]["spec"]["replicas"] = 1
    cluster = [*NODES, *made, present, event(made[0], "FailedCreate", 'admission webhook "policy" denied the request')]
    ran = cli("fit", [web()], "-f", cluster)
    assert (ran.code, "shop/web (Deployment) · may still stick" in ran.out) == (0, True)
    assert "It is stuck now, and this check cannot tell whether the manifest mends that." in ran.out
    assert "may still stick" in cli("fit", [web()], "-f", cluster, "-o", "csv").err


def test_a_manifest_that_mends_what_is_stuck_gets_no_warning(fit):
    assert fit([web()], deployment(pod("web", "9"), replicas=1))["warnings"] == []
    missing_claim = [*bound("other"), storage_class(), *deployment(pod("web", **DISK), replicas=1)]
    assert fit([claim("d"), web(**DISK)], missing_claim)["warnings"] == []


def test_it_warns_when_the_scheduler_is_down(cli):
    containers = [container("kube-scheduler")]
    scheduler = pod("kube-scheduler-w1", on="w1", namespace="kube-system", owner="Node/w1", containers=containers)
    scheduler["status"]["conditions"] = []
    assert "This counts on kube-scheduler, which is not ready" in cli("fit", [web()], "-f", [*NODES, scheduler]).out


HOOK = {"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}}


@pytest.mark.parametrize(("claim_meta", "warns"), [(None, True), (HOOK, False)])
def test_a_hook_cannot_use_what_is_made_after_it(fit, claim_meta, warns):
    job = controller("Job", pod("migrate", **DISK), meta=HOOK)
    found = fit([claim("d", meta=claim_meta), job], [*bound("other"), storage_class()])
    assert ("waits for good for `PersistentVolumeClaim/d`" in "".join(found["warnings"])) is warns


def test_a_hook_that_never_ends_keeps_its_room(cli):
    other = controller("Deployment", pod("api", "3"), replicas=2)
    assert cli("fit", [web("3", 2, HOOK), other], "-f", NODES).code == 1


def test_a_node_name_is_not_taken_for_an_affinity(fit):
    fixes = fit([web(nodeName="w9")], [])["why"]["fixes"]
    assert [fix["text"] for fix in fixes] == ["Remove `nodeName`, so that the scheduler may choose a node"]


def test_a_rollout_that_keeps_its_revisions_apart_is_named(cli):
    apart = {"blueGreen": {"antiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}
    rollout = controller("Deployment", pod("web"), strategy=apart) | {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Rollout",
    }
    ran = cli("fit", [rollout], "-f", NODES, "--strict")
    assert (ran.code, "its required antiAffinity" in ran.out) == (2, True)


def test_it_says_why_a_daemon_set_has_no_pods(fit):
    found = fit([controller("DaemonSet", pod("agent", nodeSelector={"no": "such"}))], [])
    assert found["notes"] == ["No node meets its selector, affinity and tolerations, so it would run nowhere."]
