"""A fix is worded for the object that people edit."""

import json

import pytest
import yaml

from bot.model.findings import Fix
from tests.support.objects import (
    commands_of,
    container,
    controller,
    deployment,
    finding_of,
    first_finding,
    node,
    owned_by,
    pod,
    replica,
    spread,
    thing,
    words,
)

W1 = node("w1")
LOWER = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "4"}}}]}}
TOLERATION = {"key": "db", "operator": "Exists", "effect": "NoSchedule"}


def first_advice(items, name="api"):
    return finding_of(items, name).fixes[0].advice


def patch_of(advice):
    [command] = advice.commands
    assert command.argv[3] == "patch"
    return json.loads(command.argv[-1])


@pytest.mark.parametrize(
    ("owner", "where", "patch"),
    [
        (None, "Create Pod/api again with:", LOWER),
        ("Job/train", "Create Job/train again with:", {"spec": {"template": LOWER}}),
        ("Rollout/web", "Change what makes the pods of Rollout/web:", {"spec": {"template": LOWER}}),
        ("StatefulSet.apps.kruise.io/db", "Change what makes the pods of StatefulSet/db:", LOWER),
        ("Job.batch.volcano.sh/train", "Change what makes the pods of Job/train:", LOWER),
        ("SparkApplication.sparkoperator.k8s.io/etl", "Change what makes the pods of SparkApplication/etl:", LOWER),
    ],
)
def test_what_kubectl_cannot_patch_gets_yaml_and_no_command(owner, where, patch):
    advice = first_advice([W1, pod("api", "6", owner=owner)])
    assert (advice.commands, words(advice.where), yaml.safe_load(advice.yaml)) == ((), where, patch)


def test_a_custom_stateful_set_does_not_borrow_from_a_built_in_one_of_its_name():
    built_in = controller("StatefulSet", pod("db", "1"), {"updateRevision": "db-2"})
    api = pod("api", "6", owner="StatefulSet.apps.kruise.io/db", labels={"controller-revision-hash": "db-1"})
    advice = first_advice([W1, built_in, api])
    assert (words(advice.text), advice.commands) == ("request 4 CPUs", ())


def test_a_cron_job_is_patched_inside_its_job_template():
    items = [
        node("w1", taints=["db"]),
        thing("CronJob", "nightly", spec={"jobTemplate": controller("Job", pod("nightly"))}),
        controller("Job", pod("nightly-1"), meta=owned_by("CronJob/nightly")),
        pod("api", owner="Job/nightly-1"),
    ]
    advice = first_advice(items)
    patch, *rest = commands_of(Fix(advice))
    assert patch.startswith("kubectl -n shop patch cronjob/nightly -p ")
    assert json.loads(advice.commands[0].argv[-1]) == {
        "spec": {"jobTemplate": {"spec": {"template": {"spec": {"tolerations": [TOLERATION]}}}}}
    }
    assert rest == [
        "kubectl -n shop create job nightly-1-again --from=cronjob/nightly",
        "kubectl -n shop delete job nightly-1",
    ]


@pytest.mark.parametrize(
    ("strategy", "sets_partition"), [({"rollingUpdate": {"partition": 0}}, False), ({"type": "RollingUpdate"}, True)]
)
def test_a_stateful_set_does_not_replace_a_pending_pod_by_itself(strategy, sets_partition):
    db = controller("StatefulSet", pod("db", "6"), updateStrategy=strategy)
    edit, *between, delete = commands_of(
        finding_of([W1, db, pod("db-0", "6", owner="StatefulSet/db")], "db-0").fixes[0]
    )
    assert edit == "kubectl -n shop set resources statefulset/db -c app --requests=cpu=4"
    assert delete == "kubectl -n shop delete pod db-0 --ignore-not-found --wait=false"
    assert ['"partition":0' in command for command in between] == [True] * sets_partition


def test_a_paused_deployment_is_resumed_for_an_edit():
    fix = first_finding([W1, *deployment(pod("web", "6"), replicas=1, paused=True)]).fixes[0]
    assert [command.split()[3] for command in commands_of(fix)] == ["rollout", "set"]


@pytest.mark.parametrize("template_in_view", [True, False])
def test_tolerations_that_admission_added_stay_out_of_the_template(template_in_view):
    own = {"key": "spot", "operator": "Exists"}
    default = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
    items = [node("w1", taints=["db"]), replica("web", 1, tolerations=[own, default | {"tolerationSeconds": 300}])]
    if template_in_view:
        items.append(controller("Deployment", pod("web", tolerations=[own])))
    assert patch_of(first_advice(items, "web-v1-1"))["spec"]["template"]["spec"] == {"tolerations": [own, TOLERATION]}


def test_a_revision_s_hash_is_not_written_into_the_template():
    [rule] = spread("web", "rack", matchLabelKeys=["pod-template-hash"])
    rule["labelSelector"]["matchExpressions"] = [{"key": "pod-template-hash", "operator": "In", "values": ["v1"]}]
    advice = first_advice([W1, replica("web", 1, topologySpreadConstraints=[rule])], "web-v1-1")
    soft, directive = patch_of(advice)["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert (soft["whenUnsatisfiable"], soft["labelSelector"]["matchExpressions"]) == ("ScheduleAnyway", [])
    assert directive == {"$patch": "replace"}


def test_several_containers_are_patched_by_name():
    containers = [container("a", "4"), container("idle"), container("b", "4")]
    advice = first_advice([W1, replica("web", 1, containers=containers)], "web-v1-1")
    patched = patch_of(advice)["spec"]["template"]["spec"]["containers"]
    assert patched == [{"name": name, "resources": {"requests": {"cpu": "2"}}} for name in "ab"]
