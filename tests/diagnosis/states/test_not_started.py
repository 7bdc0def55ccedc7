"""A node's message, joined to the pod's spec."""

import pytest

from tests.support.objects import (
    commands_of,
    container,
    controller,
    deployment,
    event,
    finding_of,
    node,
    owned_by,
    placed,
    pod,
    stamp,
    told,
    words,
)
from tests.support.starting import CRASH_LOOP, ended, of_container, of_deployment, unready, with_init

W1 = node("w1")
LOGIN = {"imagePullSecrets": [{"name": "regcred"}]}


def not_mounted(*sources, waiting=None):
    waiting = waiting or placed("api")
    events = []
    for position, (source, minute) in enumerate(sources):
        message = f'MountVolume.SetUp failed for volume "v{position}" : {source} not found'
        found = event(waiting, "FailedMount", message, minute, count=3, firstTimestamp=stamp(minutes=minute - 1))
        found["metadata"]["name"] += str(position)
        events.append(found)
    return [waiting, *events]


def crashing(last, **fields):
    return [with_init("api", container("migrate", **fields), CRASH_LOOP, reported={"lastState": last})]


def not_pulled(message, image="registry.example/app:1", **options):
    return placed("api", "ErrImagePull", message, containers=[container(image=image)], **options)


def failed_hook():
    waiting = placed("api")
    started = of_container(waiting, "app", "Started", "Started", 8, type="Normal")
    return [waiting, started, of_container(waiting, "app", "FailedPostStartHook", "hook [login hunter2] failed", 7)]


ROWS = {
    "every missing source": (
        not_mounted(('secret "tls"', 9), ('configmap "site"', 9)),
        "the ConfigMap `site` and the Secret `tls` do not exist",
        "",
    ),
    "not one that has come since": (
        not_mounted(('secret "tls"', 9), ('configmap "site"', 1)),
        "`tls` does not exist",
        "site",
    ),
    "the Secret that lacks the key": (
        [placed("api", "CreateContainerConfigError", "couldn't find key token in Secret shop/login")],
        "the key `token` of the Secret `login` does not exist",
        "",
    ),
    "the limit": (crashing(ended(137, "OOMKilled"), limits={"memory": "32Mi"}), "at its limit of 32Mi", ""),
    "no limit": (crashing(ended(137, "OOMKilled")), "raise its memory request", "raise its memory limit"),
    "an exit code": (crashing(ended(127)), "exit code 127: usually, a command was not found", ""),
    "a hook, without its words": (failed_hook(), "its postStart hook fails", "hunter2"),
    "the login that was refused": (
        [not_pulled("401 Unauthorized", **LOGIN)],
        "renew the login for `registry.example` in `regcred`",
        "repository",
    ),
    "a login for another registry": (
        [not_pulled("no basic auth credentials", **LOGIN)],
        "`regcred` gave no login",
        "renew",
    ),
    "a slip in the registry's name": (
        [not_pulled("lookup regsitry.example: no such host", "regsitry.example/app:1"), pod("other", on="w1")],
        "write `registry.example` in place of `regsitry.example`",
        "",
    ),
    "a registry that others use": (
        [not_pulled("lookup: no such host"), pod("other", on="w1")],
        "cannot reach the registry",
        "",
    ),
}


@pytest.mark.parametrize(("items", "said", "never"), ROWS.values(), ids=ROWS)
def test_what_is_named(items, said, never):
    text = told(finding_of([W1, *items]))
    assert said in text
    assert not never or never not in text


@pytest.mark.parametrize(
    ("owner", "is_linked"), [("Mesh.example.io/main", True), ("Mesh.example.io/other", False), (None, False)]
)
def test_a_missing_secret_leads_to_a_crashing_workload_of_the_same_owner(owner, is_linked):
    items = [
        *not_mounted(('secret "tls"', 9), waiting=placed("api", **of_deployment("api"))),
        controller("Deployment", pod("api"), meta=owned_by(owner and "Mesh.example.io/main")),
        controller("Deployment", pod("issuer"), meta=owned_by(owner)),
        unready("issuer-1", last=ended(1), restarts=9, **of_deployment("issuer")),
    ]
    assert (commands_of(finding_of([W1, *items]).fixes[0]) == ["kubectl -n shop logs issuer-1"]) == is_linked


def test_a_stateful_set_s_pod_is_not_replaced_when_its_template_is_mended():
    labels = {"app": "db", "controller-revision-hash": "db-bad"}
    stuck = placed(
        "db-0",
        "ErrImagePull",
        "not found",
        containers=[container(image="db:typo")],
        labels=labels,
        owner="StatefulSet/db",
    )
    mended = controller(
        "StatefulSet", pod("db", containers=[container(image="db:2")]), {"replicas": 1, "updateRevision": "db-good"}
    )
    finding = finding_of([W1, stuck, mended], "db-0")
    assert words(finding.change) == "The template now has the image `db:2`, but a pod that is stuck is not replaced."
    assert commands_of(finding.fixes[0]) == ["kubectl -n shop delete pod db-0"]


def test_a_paused_deployment_whose_template_is_mended_is_resumed_and_not_rolled_back():
    def release(tag):
        return pod("web", containers=[container(image=f"web:{tag}")])

    *items, stuck, web = deployment(release("1"), release("typo"), replicas=1, on=["w1"], paused=True)
    web["spec"]["template"]["spec"] = release("2")["spec"]
    stuck = stuck | {"spec": stuck["spec"] | {"nodeName": "w1"}, "status": not_pulled("not found")["status"]}
    finding = finding_of([W1, *items, stuck, web], "web-v2-0")
    assert words(finding.change) == "The template now has the image `web:2`, but the rollout is paused."
    assert commands_of(finding.fixes[0]) == ["kubectl -n shop rollout resume deployment/web"]
    assert "roll back" not in told(finding)
