import json

import pytest

from bot.cluster.manifest import ManifestDecoder
from bot.cluster.written import ComparingDecoder
from bot.model.builder import Builder
from bot.simulation.installed import looks_unchanged
from bot.simulation.manifests import apply_manifest
from tests.support.full_template import EDITS, GONE, full_workload
from tests.support.objects import builder_of, container, controller, decoded, node, pod, thing

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def manifest_of(*items):
    return ManifestDecoder("shop").array(json.dumps(items).encode())


def is_rollout(new, installed):
    manifest, builder = manifest_of(new), Builder()
    for kind, item in ComparingDecoder(manifest).array(json.dumps([installed]).encode()):
        builder.put(kind, item)
    return not looks_unchanged(manifest[0][1], builder.publish())


@pytest.mark.parametrize(("path", "value", "rolls"), EDITS.values(), ids=EDITS)
def test_any_change_of_the_template_is_a_rollout(path, value, rolls):
    assert is_rollout(full_workload("Deployment", path, value), full_workload()) == rolls


@pytest.mark.parametrize(("annotations", "rolls"), [(GONE, False), ({}, False), (None, True)])
def test_a_restart_is_no_change_unless_a_null_clears_its_annotation(annotations, rolls):
    restarted = full_workload("Deployment", "metadata.annotations", {"kubectl.kubernetes.io/restartedAt": "today"})
    new = full_workload("Deployment", "metadata.annotations", annotations)
    assert is_rollout(new, restarted) == rolls
    assert not is_rollout(new, full_workload("Deployment", "metadata.annotations", GONE))


@pytest.mark.parametrize(
    ("annotations", "rolls"),
    [
        ({LAST_APPLIED: json.dumps(full_workload())}, False),
        ({}, True),
        ({LAST_APPLIED: json.dumps(full_workload()), "meta.helm.sh/release-name": "web"}, True),
        ({LAST_APPLIED: json.dumps(full_workload("Deployment", "spec.containers.0.image", "older"))}, True),
        ({LAST_APPLIED: "{cut off"}, True),
    ],
    ids=["kubectl's record", "no record", "taken over by Helm", "a stale record", "a damaged record"],
)
def test_what_was_added_by_hand_stays_only_if_a_record_shows_that(annotations, rolls):
    installed = full_workload("Deployment", "metadata.annotations.by-hand", "yes")
    installed["metadata"]["annotations"] = annotations
    assert is_rollout(full_workload(), installed) == rolls


def test_only_the_manifest_s_workloads_get_a_digest():
    cluster = [full_workload(), controller("Deployment", pod("other")), controller("ReplicaSet", pod("web-1"))]
    compared = ComparingDecoder(manifest_of(full_workload())).array(json.dumps(cluster).encode())
    assert [item.name for _, item in compared if item.digest] == ["web"]
    assert "hunter2" not in repr(compared)
    assert not any(item.digest for _, item in decoded(cluster))


NEEDY = pod("web", containers=[container(envFrom=[{"configMapRef": {"name": "settings"}}])])
MAKERS = [
    NEEDY,
    *(controller(kind, NEEDY) for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")),
    thing("CronJob", "web", spec={"jobTemplate": controller("Job", NEEDY)}),
    controller("Deployment", NEEDY) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"},
]


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker["kind"])
def test_a_manifest_s_workload_knows_its_sources(maker):
    [workload] = apply_manifest(builder_of([node("w1")]), manifest_of(maker)).workloads
    assert [(source.kind, source.name) for source in workload.sources] == [("ConfigMap", "settings")]
