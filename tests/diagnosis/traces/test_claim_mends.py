import json
import subprocess

import pytest

from bot.views.finding import instructions
from tests.support.objects import (
    RENDER_CONTEXT,
    bound,
    claim,
    commands_of,
    controller,
    costs_of,
    deployment,
    event,
    first_finding,
    mounting,
    node,
    owned_by,
    pod,
    storage_class,
    told,
    volume,
    words,
)

FAST = [node("w1"), storage_class("fast-ssd")]
STATIC = [node("w1"), storage_class(provisioner="kubernetes.io/no-provisioner")]
DEFAULT = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
HELM = {"annotations": {"meta.helm.sh/release-name": "shop"}}
STILL_UNBOUND = "--for=jsonpath={.status.phase}=Pending --timeout=5s"


def web(*claims):
    return deployment(pod("web", volumes=mounting(*claims)), replicas=1)


def stateful(class_name, *, running=(), stuck=(0,), written=None, meta=None):
    """Three replicas are wanted. `written` is the class in the template, if that is another than in the claims."""
    template = {"metadata": {"name": "data"}, "spec": claim("data", written or class_name)["spec"]}
    policy = {"podManagementPolicy": "Parallel"}
    items = [controller("StatefulSet", pod("web"), meta=meta, replicas=3, volumeClaimTemplates=[template], **policy)]
    for ordinal in (*running, *stuck):
        name = f"data-web-{ordinal}"
        items += bound(name) if ordinal in running else [claim(name, class_name)]
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        on = "w1" if ordinal in running else None
        items.append(pod(f"web-{ordinal}", on=on, labels={"app": "web"}, owner="StatefulSet/web", volumes=volumes))
    return items


def first_fix(items):
    return first_finding(items).fixes[0]


def made(fix):
    documents = [json.loads(line[2:]) for line in fix.advice.yaml.splitlines() if line.startswith("- ")]
    return {document["metadata"]["name"]: document["spec"] for document in documents}


def refused(item, message):
    return [item, event(item, "ProvisioningFailed", message)]


MENDS = {
    "a misspelt class": (
        [*FAST, storage_class(meta=DEFAULT), claim("data", "fast-sdd")],
        "storageClassName",
        "fast-ssd",
    ),
    "an unknown class": ([*FAST, storage_class(meta=DEFAULT), claim("data", "gp2")], "storageClassName", "disk"),
    "an empty class": ([*FAST, claim("data", "")], "storageClassName", "fast-ssd"),
    "a misspelt volume": (
        [*STATIC, volume("archive"), claim("data", volumeName="archvie") | {"status": {}}],
        "volumeName",
        "archive",
    ),
    "a mode that the volume lacks": (
        [*STATIC, volume("pv"), claim("data", mode="ReadWriteMany")],
        "accessModes",
        ["ReadWriteOnce"],
    ),
    "a mode that the driver refuses": (
        [*FAST, *refused(claim("data", "fast-ssd", "ReadWriteMany"), "unsupported access mode")],
        "accessModes",
        ["ReadWriteOnce"],
    ),
    "a size above the volume's": (
        [*STATIC, volume("pv", size="8Gi"), claim("data")],
        "resources",
        {"requests": {"storage": "8Gi"}},
    ),
}


@pytest.mark.parametrize(("items", "field", "value"), MENDS.values(), ids=MENDS)
def test_an_unbound_claim_is_made_again(items, field, value):
    fix = first_fix([*items, *web("data")])
    assert made(fix)["data"][field] == value
    assert fix.advice.complete
    assert commands_of(fix) == [
        f"kubectl -n shop wait pvc/data {STILL_UNBOUND}",
        "kubectl -n shop delete pvc/data --ignore-not-found",
        "kubectl -n shop create -f -",
    ]


def test_a_claim_that_is_made_again_keeps_its_source():
    source = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "monday"}
    fix = first_fix([*FAST, claim("data", "fastssd", dataSource=source), *web("data")])
    assert made(fix)["data"]["dataSource"] == source


def test_a_class_among_several_is_the_one_in_use_and_is_called_a_guess():
    finding = first_finding([*FAST, storage_class(), *bound("other"), claim("data", None), *web("data")])
    assert commands_of(finding.fixes[0]) == ['kubectl -n shop patch pvc/data -p {"spec":{"storageClassName":"disk"}}']
    assert costs_of(finding.fixes[0]) == "That class is a guess: `fast-ssd` would do too."
    assert words(finding.fixes[1].advice.text) == "mark `disk` as the default class"


def test_a_claim_is_mended_though_a_taint_is_in_the_way_too():
    fix = first_fix([node("w1", taints=["team=a"]), storage_class("fast-ssd"), claim("data", "fastssd"), *web("data")])
    assert list(made(fix)) == ["data"]
    assert (fix.advice.verified, fix.advice.complete) == (False, False)


def test_a_shared_claim_is_not_sent_to_a_class_that_serves_none():
    assert commands_of(first_fix([*FAST, claim("data", "efs", "ReadWriteMany"), *web("data")])) == []


def test_a_claim_that_helm_manages_gets_no_command():
    fix = first_fix([*FAST, claim("data", "fastssd", meta=HELM), *web("data")])
    assert (commands_of(fix), fix.advice.yaml, fix.advice.complete) == ([], "", False)
    assert "the Helm release `shop`" in costs_of(fix)


def test_a_stateful_set_is_scaled_down_to_its_running_pods_while_its_claims_are_made():
    fix = first_fix([*FAST, *stateful("fast-sdd", running=[0], stuck=[1])])
    assert list(made(fix)) == ["data-web-1", "data-web-2"]
    assert commands_of(fix) == [
        f"kubectl -n shop wait pvc/data-web-1 {STILL_UNBOUND}",
        "kubectl -n shop scale statefulset/web --current-replicas=3 --replicas=1",
        "kubectl -n shop delete pod web-1 --ignore-not-found",
        "kubectl -n shop delete pvc/data-web-1 --ignore-not-found",
        "kubectl -n shop create -f -",
        "kubectl -n shop scale statefulset/web --replicas=3",
    ]
    assert "/spec/volumeClaimTemplates/0/spec/storageClassName" in costs_of(fix)


def test_later_replicas_get_their_claims_before_the_first_gets_its_class():
    fix = first_fix([*FAST, *stateful(None)])
    assert list(made(fix)) == ["data-web-1", "data-web-2"]
    assert [command.argv[3] for command in fix.advice.commands] == ["create", "patch"]


@pytest.mark.parametrize(
    ("options", "is_complete"),
    [({"running": [2]}, False), ({"written": "fast-ssd"}, True)],
    ids=["a later replica runs, so the template comes first", "the template is right already"],
)
def test_the_controller_makes_the_claim_again(options, is_complete):
    fix = first_fix([*FAST, *stateful("fast-sdd", **options)])
    assert [command.argv[3:5] for command in fix.advice.commands[1:]] == [
        ("delete", "pvc/data-web-0"),
        ("delete", "pod"),
    ]
    assert fix.advice.complete == is_complete
    assert ("First mend `volumeClaimTemplates`" in costs_of(fix)) != is_complete


def test_a_claim_template_is_mended_where_helm_has_it():
    assert "Change it in the Helm release `shop`" in costs_of(first_fix([*FAST, *stateful("fast-sdd", meta=HELM)]))


def test_an_operator_s_stateful_set_is_left_to_it():
    finding = first_finding([*FAST, *stateful("fast-sdd", meta=owned_by("Database.example.com/web"))])
    assert not any(fix.advice.commands for fix in finding.fixes)


def test_too_few_volumes_for_the_replicas_prove_nothing():
    fix = first_fix([*STATIC, volume("pv"), *stateful("dsik")])
    assert not fix.advice.complete
    assert "no free one for `data-web-1`" in costs_of(fix)


def test_an_ephemeral_volume_is_mended_in_the_template():
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("tmp", "fastssd")["spec"]}}}]
    fix = first_fix([*FAST, claim("web-v1-0-tmp", "fastssd"), *deployment(pod("web", volumes=volumes), replicas=1)])
    [command] = commands_of(fix)
    assert '{"name":"tmp","ephemeral":{"volumeClaimTemplate":{"spec":{"storageClassName":"fast-ssd"}}}}' in command
    assert fix.advice.complete


USER = pod("other", volumes=mounting("uploads"))
CORRECT, CREATE = "correct the claim's name to `uploads`", "give it a claim of its own, `upload`"
NEIGHBOURS = {
    "unused": (bound("uploads"), CORRECT),
    "in use by another": ([*bound("uploads"), pod("other", on="w1", volumes=mounting("uploads"))], CREATE),
    "of a workload at zero": ([*bound("uploads"), controller("Deployment", USER, replicas=0)], CREATE),
    "made to be shared": (
        [*bound("uploads", mode="ReadWriteMany"), controller("Deployment", USER, replicas=0)],
        CORRECT,
    ),
    "no slip": (bound("upload-2"), "correct its name in the pod, or create the claim"),
}


@pytest.mark.parametrize(("items", "text"), NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_a_missing_claim_beside_one_of_nearly_its_name(items, text):
    fix = first_fix([node("w1"), storage_class(), *items, *web("upload")])
    assert words(fix.advice.text) == text
    assert fix.advice.complete == (text in (CORRECT, CREATE))


def test_a_namesake_in_another_namespace_is_named_and_lends_no_volume():
    held, namesake = bound("data")
    namesake["metadata"]["namespace"] = "staging"
    finding = first_finding([node("w1"), storage_class(), held, namesake, *web("data")])
    assert "There is staging/data, but a PersistentVolumeClaim serves only its own namespace." in told(finding)
    assert "volumeName" not in made(finding.fixes[0])["data"]
    assert [command.namespace for command in finding.fixes[0].advice.commands] == ["staging"]


@pytest.mark.parametrize(("failing", "verbs"), [("", ["wait", "delete", "create"]), ("wait", ["wait"])])
def test_pasted_commands_read_the_yaml_and_stop_if_the_claim_has_been_bound(failing, verbs):
    advice = first_fix([*FAST, claim("data", "fastssd"), *web("data")]).advice
    [script] = instructions(advice, RENDER_CONTEXT)
    stand_in = f'kubectl() {{ echo "$3"; [ "$3" != create ] || cat >&2; [ "$3" != "{failing}" ]; }}\n'
    done = subprocess.run(["sh", "-c", stand_in + script.text], capture_output=True, text=True, check=False)
    assert done.stdout.split() == verbs
    assert done.stderr == ("" if failing else advice.yaml)


def test_a_policy_that_deletes_claims_is_suspended_while_it_is_scaled_down():
    database, *rest = stateful("dsik")
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete"}
    commands = commands_of(first_fix([node("w1"), storage_class(), database, *rest]))
    steps = [command for command in commands if " scale " in command or "whenScaled" in command]
    assert ["Retain" in steps[0], "--replicas=0" in steps[1], "--replicas=3" in steps[2], "Delete" in steps[3]] == [
        True
    ] * 4


def test_a_shared_claim_of_another_tenant_is_not_mounted_on_a_likeness():
    other = [*bound("data-wbe", mode="ReadWriteMany"), pod("other", on="w1", volumes=mounting("data-wbe"))]
    fix = first_fix([node("w1"), storage_class(), *other, *web("data-web")])
    assert words(fix.advice.text) == "give it a claim of its own, `data-web`"


def test_a_missing_claim_is_modelled_on_its_siblings():
    other = [*bound("invoices-dk"), pod("other", on="w1", volumes=mounting("invoices-dk"))]
    fix = first_fix([node("w1"), storage_class(), *other, *web("invoices-de")])
    assert words(fix.advice.text) == "give it a claim of its own, `invoices-de`"
