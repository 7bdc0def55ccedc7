"""What `fit` must not pass, and what it must not fail."""

import json

import pytest

from tests.support.objects import (
    as_list,
    beside,
    clones,
    container,
    controller,
    deployment,
    node,
    pod,
    replica,
    thing,
)

IDLE = pod("idle", None, None, on="w1")


def web(cpu="1", replicas=1, name="web", kind="Deployment", **spec):
    return controller(kind, pod(name, cpu, **spec), replicas=replicas)


def with_mode(mode):
    return pod("web", containers=[container(cpu="3", env=[{"name": "MODE", "value": mode}])])


@pytest.mark.parametrize(("mode", "code"), [("s3cret-old", 0), ("s3cret-new", 1)])
def test_a_new_variable_starts_a_rollout_and_is_not_shown(cli, mode, code):
    cluster = [node("w1"), *deployment(with_mode("s3cret-old"), replicas=1, on=["w1"], pending=0)]
    ran = cli("fit", [controller("Deployment", with_mode(mode), replicas=1)], "-f", cluster, "-o", "json")
    assert ran.code == code
    assert "s3cret" not in ran.out + ran.err


def selecting(selector):
    return web() | {"spec": web()["spec"] | {"selector": selector}}


MOUNTS = {"containers": [container(volumeMounts=[{"name": "data", "mountPath": "/data"}])]}
UNDEFINED = "the container app mounts the volume data, which is not in its volumes"
INVALID = {
    "no selector": (selecting(None), "it has no spec.selector"),
    "an empty selector": (selecting({"matchLabels": {}}), "it has no spec.selector"),
    "another label": (selecting({"matchLabels": {"app": "wbe"}}), "its selector asks for app=wbe"),
    "an expression": (selecting({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}), "asks for tier"),
    "a mount": (web(**MOUNTS), UNDEFINED),
    "a bare pod's mount": (pod("web", **MOUNTS), UNDEFINED),
    "a CronJob's mount": (
        thing("CronJob", "web", spec={"jobTemplate": controller("Job", pod("j", **MOUNTS))}),
        UNDEFINED,
    ),
}


@pytest.mark.parametrize(("workload", "reason"), INVALID.values(), ids=INVALID)
def test_what_the_api_server_would_refuse_is_refused(cli, workload, reason):
    ran = cli("fit", [workload], "-f", [node("w1"), IDLE])
    assert ran.code == 2
    assert reason in ran.err


def test_a_claim_template_defines_a_volume(cli):
    db = controller("StatefulSet", pod("db", **MOUNTS), volumeClaimTemplates=[{"metadata": {"name": "data"}}])
    assert cli("fit", [db], "-f", [node("w1"), IDLE]).code != 2


@pytest.fixture
def partial(tmp_path):
    """As `kubectl cluster-info dump --output-directory` writes it."""
    folder = tmp_path / "dump"
    (folder / "shop").mkdir(parents=True)
    (folder / "nodes.json").write_text(json.dumps(as_list([node("w1")])))
    (folder / "shop" / "pods.json").write_text(json.dumps(as_list([IDLE])))
    return folder


def test_room_is_not_judged_on_a_partial_dump(cli, partial):
    ran = cli("fit", [web()], "-f", partial)
    assert ran.code == 0
    assert "room was not judged" in ran.out
    assert "fit" not in ran.out
    strict = cli("fit", [web()], "-f", partial, "--strict", "-o", "json")
    [verdict] = strict.json["workloads"]
    assert (strict.code, verdict["fits"], verdict["placed"], verdict["more_replicas"]) == (2, None, None, None)


@pytest.mark.parametrize(
    ("workload", "code"),
    [(web("5"), 1), (web(affinity=beside("db")), 1), (web(affinity=beside("db", namespaces=["data"])), 2)],
    ids=["too large", "no partner in a namespace in view", "a partner may be out of view"],
)
def test_on_a_partial_dump_only_what_surely_sticks_does(cli, partial, workload, code):
    assert cli("fit", [workload], "-f", partial, "--strict").code == code


@pytest.mark.parametrize(("ready", "code"), [(0, 0), (2, 2)])
def test_a_controller_shows_that_its_namespace_s_pods_are_left_out(cli, ready, code):
    other = controller("Deployment", pod("db", namespace="data"), {"readyReplicas": ready})
    assert cli("fit", [web()], "-f", [node("w1"), IDLE, other], "--strict").code == code


def holder(priority, number=0, on="w1"):
    return replica("headroom", number, "3", on=on, priority=priority)


@pytest.mark.parametrize(
    ("priority", "spec", "fits"),
    [
        (-10, {}, True),
        (0, {"priorityClassName": "system-node-critical"}, False),
        (-10, {"priorityClassName": "polite"}, False),
    ],
    ids=["a placeholder", "an ordinary pod", "a pod that never preempts"],
)
def test_only_placeholders_give_way(cli, priority, spec, fits):
    polite = thing("PriorityClass", "polite", value=5, preemptionPolicy="Never")
    ran = cli("fit", [web("2", **spec)], "-f", [node("w1"), holder(priority), polite], "-o", "json")
    [verdict] = ran.json["workloads"]
    assert verdict["fits"] == fits
    assert any("placeholders: shop/headroom-v1-0" in note for note in verdict["notes"]) == fits


def test_placeholders_are_found_on_any_node_and_their_room_is_spare(cli):
    full = [each for at in range(120) for each in (node(f"n{at}"), pod(f"p{at}", "4", on=f"n{at}"))]
    held = [node("w1"), node("w2"), holder(-1), holder(-1, 1, "w2")]
    [verdict] = cli("fit", [web("2")], "-f", [*full, *held], "-o", "json").json["workloads"]
    assert (verdict["fits"], verdict["more_replicas"]["count"]) == (True, 3)


CHART = [web("500m", name="small"), web("3", 2, "cart"), web("3", 1, "search"), web("3", 2, "mail")]


def test_a_long_answer_opens_with_a_total_and_one_fix(cli):
    lines = cli("fit", CHART, "-f", [node("w1"), IDLE]).out.splitlines()
    assert lines[0] == "4 workloads: 3 would stick, 1 fits"
    assert lines[2].startswith("→ Add 4 nodes")
    assert lines[2].endswith("(nothing would stick then; platform)")


def test_the_one_fix_is_enough(cli):
    hook = pod("migrate", "4", meta={"annotations": {"helm.sh/hook": "post-install"}})
    [change] = cli("fit", [*CHART, hook], "-f", [node("w1"), IDLE], "-o", "json").json["shared_fix"]["changes"]
    assert cli("fit", [*CHART, hook], "-f", [node("w1"), IDLE, *clones(node("w1"), change)]).code == 0


def test_the_one_fix_names_what_it_does_not_serve(cli):
    assert (
        "(for all but shop/huge; platform)" in cli("fit", [*CHART, web("9", name="huge")], "-f", [node("w1"), IDLE]).out
    )


@pytest.mark.parametrize(("hard", "raised"), [("2", "15500m"), ("0", None)])
def test_the_one_fix_raises_a_quota_but_lifts_no_ban(cli, hard, raised):
    quota = thing(
        "ResourceQuota", "team", spec={"hard": {"requests.cpu": hard}}, status={"used": {"requests.cpu": "0"}}
    )
    shared = cli("fit", CHART, "-f", [node("w1", "32"), IDLE, quota], "-o", "json").json["shared_fix"]
    assert (shared and json.loads(shared["commands"][0][-1])["spec"]["hard"]["requests.cpu"]) == raised
