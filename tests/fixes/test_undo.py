"""How little of a stuck rollout is undone, and to which revision."""

import json

import pytest

from tests.support.objects import (
    GPU,
    away_from,
    commands_of,
    complete,
    container,
    controller,
    costs_of,
    deployment,
    event,
    first_finding,
    node,
    node_affinity,
    owned_by,
    pinned,
    placed,
    pod,
    replica,
    rule,
    spread,
    stamp,
    thing,
    words,
)

NODES = [node(name, labels={"pool": "general"}) for name in ("w1", "w2")]
UNDO = "kubectl -n shop rollout undo deployment/web --to-revision="
NOT_FOUND = 'Failed to pull image "registry.example/app:gone": not found'


def web(tag="1", cpu="1", app=None, **spec):
    return pod("web", containers=[container(cpu=cpu, image=f"registry.example/app:{tag}") | (app or {})], **spec)


def reading(name):
    return {"envFrom": [{"configMapRef": {"name": name}, "prefix": "APP_"}]}


def limited(cpu):
    return {"resources": {"limits": {"cpu": cpu}}}


def rolling(*templates, on=("w1", "w2"), replicas=2, nodes=NODES, **options):
    return [*nodes, *deployment(*templates, replicas=replicas, on=on, **options)]


def recreated(*templates, down_since=None, pending=2):
    """Its revisions were made a minute apart, the last at minute 0."""
    conditions = [{"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}]
    if down_since is not None:
        conditions.append({"type": "Available", "status": "False", "lastTransitionTime": stamp(minutes=down_since)})
    return rolling(*templates, on=(), pending=pending, status={"conditions": conditions}, strategy={"type": "Recreate"})


def failing(revision, template, reason="ErrImagePull", message=NOT_FOUND, **options):
    labels = {"app": "web", "pod-template-hash": revision}
    owner = f"ReplicaSet/web-{revision}"
    return placed(f"web-{revision}-x7k2p", reason, message, owner=owner, labels=labels, **template["spec"], **options)


def failed_and_gone(revision, message=NOT_FOUND):
    return event(pod(f"web-{revision}-x7k2p"), "Failed", message)


def crashing(revision, template, reason="Error"):
    ended = {"terminated": {"exitCode": 1, "reason": reason}}
    status = {"conditions": [], "containerStatuses": [{"name": "app", "restartCount": 5, "lastState": ended}]}
    return replica("web", 9, revision=revision, on="w1", status=status, **template["spec"])


def texts(items):
    return [words(fix.advice.text) for fix in first_finding(items).fixes]


def spec_patch(spec):
    return {"spec": {"template": {"spec": spec}}}


def change_made_by(fix):
    """A patch as data, and any other command as text."""
    argv = fix.advice.commands[0].argv
    return json.loads(argv[-1]) if "patch" in argv else " ".join(argv[3:])


REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TOLERATION = {"key": "team", "operator": "Exists"}
PORT = {"containerPort": 80}
PUT_BACK = {
    "a request": (
        rolling(web(), web("2", "9")),
        "put back the CPU request of 1",
        "set resources deployment/web -c app --requests=cpu=1",
    ),
    "a limit that stands in for the request": (
        [
            *rolling(web(app=limited("1")), web("2", app=limited("9")), pending=0),
            replica("web", 0, revision="v2", containers=[container(cpu="9", limits={"cpu": "9"})]),
        ],
        "put back the CPU limit of 1",
        "set resources deployment/web -c app --limits=cpu=1",
    ),
    "a node selector, and not the request that also grew": (
        rolling(web(), web("1", "1100m", nodeSelector={"disk": "nvme"})),
        "remove the node selector `disk=nvme`",
        spec_patch({"nodeSelector": {"disk": None}}),
    ),
    "two fields that are both at fault": (
        rolling(web(), web("2", "9", nodeSelector={"disk": "nvme"})),
        "put back the CPU request of 1 and remove the node selector `disk=nvme`",
        spec_patch(
            {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}], "nodeSelector": {"disk": None}}
        ),
    ),
    "node affinity": (
        rolling(web(), web("2", affinity=node_affinity([rule("disk", "Exists")]))),
        "remove the new node affinity",
        spec_patch({"affinity": {"nodeAffinity": {REQUIRED: None}}}),
    ),
    "anti-affinity": (
        rolling(web(), web("2", affinity=away_from("web")), on=("w1", "w1", "w2"), replicas=3),
        "remove the new pod anti-affinity",
        spec_patch({"affinity": {"podAntiAffinity": {REQUIRED: None}}}),
    ),
    "a toleration": (
        rolling(web(tolerations=[TOLERATION]), web("2"), nodes=[node(name, taints=["team"]) for name in ("w1", "w2")]),
        "put back the toleration of `team`",
        spec_patch({"tolerations": [TOLERATION]}),
    ),
    "a spread rule": (
        rolling(web(), web("2", topologySpreadConstraints=spread("web", "rack"))),
        "remove the new spread rules",
        spec_patch({"topologySpreadConstraints": None}),
    ),
    "a host port": (
        [
            *rolling(web(app={"ports": [PORT]}), web("2", app={"ports": [PORT | {"hostPort": 80}]})),
            *(pod(f"proxy-{on}", on=on, containers=[container(ports=[{"hostPort": 80}])]) for on in ("w1", "w2")),
        ],
        "remove the host port `80`",
        spec_patch({"containers": [{"name": "app", "ports": [{"containerPort": 80, "hostPort": None}]}]}),
    ),
    "a request, where the release changed only its arguments": (
        rolling(web(), web("1", "9", app={"args": ["--fast"]})),
        "put back the CPU request of 1",
        "set resources deployment/web -c app --requests=cpu=1",
    ),
    "a request, where the earlier ConfigMap may be gone": (
        recreated(web(app=reading("settings-7f4")), web("1", "9", app=reading("settings-b92"))),
        "put back the CPU request of 1",
        "set resources deployment/web -c app --requests=cpu=1",
    ),
    "a request, where the revision between had no room either": (
        rolling(web(), web("2", "8"), web("2", "9")),
        "put back the CPU request of 1",
        "set resources deployment/web -c app --requests=cpu=1",
    ),
    "an image": (
        [*rolling(web(), web("gone", "500m"), pending=0), failing("v2", web("gone", "500m"))],
        "put back the image `app:1`",
        "set image deployment/web app=registry.example/app:1",
    ),
    "a reference to a ConfigMap": (
        [
            *rolling(web(app=reading("settings")), web("2", app=reading("setings")), pending=0),
            failing("v2", web("2"), "CreateContainerConfigError", 'configmap "setings" not found'),
        ],
        "put back the reference to the ConfigMap `settings`",
        spec_patch({"containers": [{"name": "app", **reading("settings")}]}),
    ),
}


@pytest.mark.parametrize(("items", "text", "change"), PUT_BACK.values(), ids=PUT_BACK)
def test_only_what_is_at_fault_is_put_back(items, text, change):
    fix = first_finding(items).fixes[0]
    assert words(fix.advice.text) == f"{text}, as in revision 1"
    assert change_made_by(fix) == change
    assert fix.advice.complete


def test_the_rollback_comes_next_and_says_all_that_it_takes_back():
    new = web("2", "9", app=reading("flags"), serviceAccountName="web")
    rollback = first_finding(rolling(web(), new)).fixes[1]
    assert words(rollback.advice.text) == "roll back to revision 1, with the CPU request of 1 and the image `app:1`"
    assert (
        "It takes back the CPU request of 9, the service account `web`, the image `app:2` "
        "and the reference to the ConfigMap `flags`."
    ) in costs_of(rollback)


def test_a_quota_is_met_by_a_command_though_no_new_pod_exists():
    items = rolling(web(), web("2", "3"), pending=0)
    refusal = "exceeded quota: team, requested: requests.cpu=3, used: requests.cpu=2, limited: requests.cpu=3"
    [new_set] = [item for item in items if item["metadata"]["name"] == "web-v2"]
    new_set["spec"]["replicas"] = 1
    new_set["status"]["conditions"] = [
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}
    ]
    hard = {"requests.cpu": "3"}
    quota = thing("ResourceQuota", "team", spec={"hard": hard}, status={"hard": hard, "used": {"requests.cpu": "2"}})
    fix = first_finding([*items, quota]).fixes[0]
    assert change_made_by(fix) == "set resources deployment/web -c app --requests=cpu=1"


GENERAL, TYPO = {"pool": "general"}, {"pool": "generl"}
ADDS_SECRET = {"envFrom": [{"secretRef": {"name": "keys"}}]}
TARGETS = {
    "nothing else differs": (rolling(web(), web("1", "9")), 1),
    "a restart lies between": (recreated(web("0"), web(), web("1", "9"), web("1", "9")), 2),
    "one that is too large too lies between": (recreated(web(), web("1", "8"), web("1", "9")), 1),
    "the one between was made during the outage": (
        recreated(web(), web("1", "2"), web("1", "9"), down_since=-1.5),
        1,
    ),
    "events show that the image between is missing": (
        [*recreated(web(), web("gone"), web("gone", "9")), failed_and_gone("v2")],
        1,
    ),
    "a slip hides a missing image": (
        [
            *rolling(
                *(web(tag, nodeSelector=pool) for tag, pool in (("1", GENERAL), ("gone", GENERAL), ("gone", TYPO)))
            ),
            failed_and_gone("v2"),
        ],
        1,
    ),
    "the image between had room, and never became ready": (rolling(web(), web("2"), web("2", "9")), 1),
    "the image between began the outage, and did not end it": (
        recreated(web(), web("2"), web("2", "9"), down_since=-1),
        1,
    ),
    "the release crashes whatever its size": (
        [*rolling(web(), web("2"), web("2", "9")), crashing("v2", web("2"))],
        1,
    ),
    "the release needs a Secret that it added": (
        [
            *rolling(web(), web("2", app=ADDS_SECRET), pending=0),
            failing("v2", web("2"), "CreateContainerConfigError", 'secret "keys" not found'),
        ],
        1,
    ),
    "a later crash, with the same image, says nothing against one that serves": (
        [*rolling(web(), web(), web("1", "9"), on=["w2"]), crashing("v2", web())],
        1,
    ),
}


@pytest.mark.parametrize(("items", "number"), TARGETS.values(), ids=TARGETS)
def test_it_rolls_back_to_the_last_revision_that_served_and_would_run(items, number):
    fix = first_finding(items).fixes[0]
    assert commands_of(fix) == [f"{UNDO}{number}"]
    assert fix.advice.complete


NO_ROLLBACK = {
    "the only earlier image is missing": [*recreated(web("gone"), web("2", "9")), failed_and_gone("v1")],
    "the only earlier ConfigMap is missing": [
        *recreated(web(app=reading("old")), web("1", "9", app=reading("new"))),
        failed_and_gone("v1", 'Error: configmap "old" not found'),
    ],
    "the same size served until a restart": recreated(web("0"), web("1", "9"), web("1", "9"), down_since=-0.1),
}


@pytest.mark.parametrize("items", NO_ROLLBACK.values(), ids=NO_ROLLBACK)
def test_no_rollback_is_offered(items):
    assert [text for text in texts(items) if "roll back" in text] == []


def test_a_request_is_not_put_back_to_a_limit_at_which_the_release_ran_out_of_memory():
    def sized(tag, memory):
        return web(tag, app={"resources": {"requests": {"memory": memory}, "limits": {"memory": memory}}})

    items = rolling(sized("1", "1Gi"), sized("2", "1Gi"), sized("2", "99Gi"))
    assert texts([*items, crashing("v2", sized("2", "1Gi"), "OOMKilled")])[0].startswith("roll back to revision 1")


def test_no_other_fix_is_complete_while_the_template_keeps_a_missing_image():
    finding = first_finding(TARGETS["a slip hides a missing image"][0])
    [correction] = [fix for fix in finding.fixes if "roll back" not in words(fix.advice.text)][:1]
    assert len(complete(finding)) == 1
    assert "would still have the image `registry.example/app:gone`, which could not be pulled" in costs_of(correction)


def test_a_failure_is_over_once_a_later_pod_with_that_image_is_ready():
    long_ago = event(pod("web-v1-x7k2p"), "Failed", NOT_FOUND, minutes=-30)
    assert complete(first_finding([*rolling(web("gone"), web("gone", "9"), on=["w1"]), long_ago]))[0].startswith("roll")


PRUNED = {
    "no pod runs": ("settings", [], True),
    "a pod vouches for a lasting name": ("settings", ["w1"], False),
    "a pod cannot vouch for a generated name": ("settings-7f4", ["w1"], True),
    "no new pod is needed": ("settings-7f4", ["w1", "w2"], False),
}


@pytest.mark.parametrize(("name", "on", "is_in_doubt"), PRUNED.values(), ids=PRUNED)
def test_a_rollback_to_a_config_map_that_is_no_longer_named(name, on, is_in_doubt):
    templates = web(app=reading(name)), web(app=reading("next"))
    items = rolling(*templates, on=on, pending=0) if on else recreated(*templates, pending=0)
    stuck = failing("v2", web(), "CreateContainerConfigError", 'configmap "next" not found')
    fix = first_finding([*items, stuck]).fixes[0]
    assert commands_of(fix) == [f"{UNDO}1"]
    assert ("may have been deleted" in costs_of(fix), fix.advice.complete) == (is_in_doubt, not is_in_doubt)


WARMING_UP = replica("web", 0, revision="v3", on="w2", status={"conditions": []}, **web("3")["spec"])


@pytest.mark.parametrize("on", [[], ["w1"]], ids=["nothing serves", "an older revision serves"])
def test_a_revision_that_mends_the_stuck_pods_is_left_to_finish(on):
    items = [*rolling(web(), web("gone"), web("3"), on=on, pending=0), failing("v2", web("gone")), WARMING_UP]
    assert texts(items) == ["let the rollout of revision 3 finish", "correct the name or tag, or push the image"]


def test_a_rollout_waits_for_a_new_pod_that_is_not_ready():
    items = [*rolling(web(), web("gone"), web("3"), pending=0), failing("v2", web("gone")), WARMING_UP]
    fix = first_finding(items).fixes[0]
    assert "A rollout waits for pods to be ready, and that has not happened to shop/web-v3-0." in costs_of(fix)
    assert not fix.advice.complete


def test_a_paused_rollout_is_resumed_first():
    fix = first_finding(rolling(web(), web("1", "9"), paused=True)).fixes[0]
    assert words(fix.advice.text).startswith("resume the rollout and roll back to revision 1")
    assert commands_of(fix) == ["kubectl -n shop rollout resume deployment/web", f"{UNDO}1"]


def test_the_earlier_revision_gets_the_toleration_that_admission_adds():
    old, new = (pod("web", cpu, more={GPU: "1"}) for cpu in ("1", "9"))
    items = rolling(old, new, on=(), replicas=1, nodes=[node("gpu", taints=[GPU], more={GPU: "1"})])
    items[-1]["status"]["conditions"] = [{"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}]
    [stuck] = [item for item in items if item["kind"] == "Pod"]
    stuck["spec"]["tolerations"] = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
    assert complete(first_finding(items))[0].startswith("roll back to revision 1")


def revisions_of(kind, *templates):
    for number, template in enumerate(templates, 1):
        data = {"spec": {"template": {"metadata": {"labels": {"app": "web"}}, "spec": template["spec"]}}}
        yield thing("ControllerRevision", f"web-r{number}", meta=owned_by(f"{kind}/web"), revision=number, data=data)


def member(kind, name, number, template, make=pod, **options):
    labels = {"app": "web", "controller-revision-hash": f"web-r{number}"}
    return make(name, owner=f"{kind}/web", labels=labels, **template["spec"], **options)


def test_a_stateful_set_whose_image_is_mended_only_loses_its_stuck_pod():
    status = {"currentRevision": "web-r1", "updateRevision": "web-r3"}
    items = [
        *NODES,
        controller("StatefulSet", web("3"), status, replicas=2),
        *revisions_of("StatefulSet", web(), web("gone"), web("3")),
        member("StatefulSet", "web-0", 1, web(), on="w2"),
        member("StatefulSet", "web-1", 2, web("gone"), placed, waiting="ErrImagePull", message=NOT_FOUND),
    ]
    assert commands_of(first_finding(items).fixes[0])[-1].startswith("kubectl -n shop delete pod web-1")


@pytest.mark.parametrize("partition", [1, 2], ids=["a canary", "the partition was raised past the stuck pod"])
def test_a_rollback_behind_a_partition_replaces_the_stuck_pod(partition):
    status = {"currentRevision": "web-r1", "updateRevision": "web-r2"}
    strategy = {"rollingUpdate": {"partition": partition}}
    items = [
        *NODES,
        controller("StatefulSet", web("gone"), status, replicas=2, updateStrategy=strategy),
        *revisions_of("StatefulSet", web(), web("gone")),
        member("StatefulSet", "web-0", 1, web(), on="w2"),
        member("StatefulSet", "web-1", 2, web("gone"), placed, waiting="ErrImagePull", message=NOT_FOUND),
    ]
    assert commands_of(first_finding(items).fixes[0]) == [
        "kubectl -n shop rollout undo statefulset/web --to-revision=1",
        "kubectl -n shop delete pod web-1 --ignore-not-found --wait=false",
    ]


def test_a_daemon_set_s_request_is_put_back():
    items = [
        *NODES,
        controller("DaemonSet", web("2", "9"), {"desiredNumberScheduled": 2, "currentNumberScheduled": 2}),
        *revisions_of("DaemonSet", web(), web("2", "9")),
        member("DaemonSet", "web-a", 1, web(), on="w1"),
        member("DaemonSet", "web-b", 2, web("2", "9"), affinity=pinned("w2")),
    ]
    fix = first_finding(items).fixes[0]
    assert (change_made_by(fix), fix.advice.complete) == ("set resources daemonset/web -c app --requests=cpu=1", True)
