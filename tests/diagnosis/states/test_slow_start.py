"""A pod that has a node and no error."""

import pytest

from tests.support.objects import (
    bound,
    commands_of,
    container,
    controller,
    deployment,
    event,
    finding_of,
    mounting,
    node,
    placed,
    pod,
    stamp,
    told,
    words,
)
from tests.support.starting import (
    INITIALISING,
    ended,
    made,
    of_container,
    of_deployment,
    running_since,
    unready,
    waiting_for,
    with_init,
)

W1 = node("w1")
KNOWN = ("Pod", "Event")
OWN = of_deployment("api")
MIGRATE = container("migrate")


def sibling(seconds):
    run = {"terminated": {"exitCode": 0, "startedAt": stamp(hours=-5), "finishedAt": stamp(hours=-5, seconds=seconds)}}
    return pod("api-old", on="w1", status={"initContainerStatuses": [{"name": "migrate", "state": run}]}, **OWN)


def pulling(minutes, name="api", image="big:1"):
    waiting = placed(name, meta=made(minutes))
    return [waiting, event(waiting, "Pulling", f'Pulling image "{image}"', minutes, type="Normal")]


def sidecar(minutes):
    proxy = container("proxy", restartPolicy="Always")
    waiting = with_init("api", proxy, running_since(minutes), reported={"started": False}, meta=made(minutes))
    message = 'Startup probe failed: Get "http://10.0.0.1:9090/up": dial tcp 10.0.0.1:9090: connect: connection refused'
    return [waiting, of_container(waiting, "proxy", "Unhealthy", message, 10)]


def hook(minutes):
    waiting = placed("api", containers=[container(lifecycle={"postStart": {"exec": {}}})], meta=made(minutes))
    return [waiting, of_container(waiting, "app", "Started", "Started container app", minutes, type="Normal")]


# It is minute 10.
CLOCKS = {
    "a pull": (pulling(-100), True, "pulling `big:1` for 1 h 50 min"),
    "a pull that never ends": (pulling(-115), False, "check the way from w1 to the registry"),
    "an init container": ([with_init("api", MIGRATE, running_since(-4))], True, "running for 14 min"),
    "an init container that takes long": ([with_init("api", MIGRATE, running_since(-5))], False, "read its log"),
    "one that always does": (
        [with_init("api", MIGRATE, running_since(-45), **OWN), sibling(1200)],
        True,
        "where other pods took 20 min",
    ),
    "one that takes three times the usual": (
        [with_init("api", MIGRATE, running_since(-50), **OWN), sibling(1200)],
        False,
        "for 1 h",
    ),
    "a sidecar's first failed probes": (sidecar(9), True, "its startup probe on port 9090 fails (connection refused)"),
    "a sidecar that never passes": (sidecar(7), False, "The sidecar `proxy` has held up the pod for 3 min"),
    "a hook": (hook(6), True, "The postStart hook of the container `app`"),
    "a hook that hangs": (hook(4), False, "see what the hook waits for"),
    "a moment's silence": ([placed("api", meta=made(1))], True, "wait; it is overdue after 10 min"),
    "a long silence": ([placed("api", meta=made(-20), **OWN)], False, "delete the pod"),
    "a long silence of a pod that nothing brings back": ([placed("api", meta=made(-20))], False, "log of the kubelet"),
}


@pytest.mark.parametrize(("items", "is_on_time", "said"), CLOCKS.values(), ids=CLOCKS)
def test_a_wait_has_a_time_by_which_it_is_overdue(items, is_on_time, said):
    finding = finding_of([W1, *items], known=KNOWN)
    assert (finding.cause, finding.is_expected_wait, said in told(finding)) == ("starting", is_on_time, True), told(
        finding
    )
    assert is_on_time or not words(finding.fixes[0].advice.text).startswith("wait")


def test_without_events_in_view_a_silence_may_be_a_pull():
    assert finding_of([W1, placed("api", meta=made(-40), **OWN)]).is_expected_wait
    late = finding_of([W1, placed("api", meta=made(-60), **OWN)])
    assert (late.is_expected_wait, commands_of(late.fixes[0])) == (False, ["kubectl -n shop describe pod api"])


def test_a_pull_waits_behind_the_one_that_began_first():
    items = [W1, *pulling(5), *pulling(1, "model", "model:7")]
    assert "that of shop/model began first" in told(finding_of(items))
    assert "began first" not in told(finding_of(items, "model"))


def test_a_time_out_that_is_not_repeated_is_history():
    waiting = placed("api")
    message = 'MountVolume.SetUp failed for volume "token" : failed to sync configmap cache: '
    message += "timed out waiting for the condition"

    def last_at(minute):
        return finding_of(
            [
                W1,
                waiting,
                event(
                    waiting, "FailedMount", message, minute, count=2, firstTimestamp=stamp(minutes=minute, seconds=-15)
                ),
            ]
        )

    assert (last_at(2).cause, last_at(9).cause, last_at(9).actor) == ("starting", "volume-mount", "platform")


def test_volumes_that_the_kubelet_takes_for_one():
    first, second = bound("public"), bound("private")
    second[0]["spec"]["csi"] = first[0]["spec"]["csi"]
    waiting = placed("api", volumes=mounting("public", "private"), **OWN)
    assert "`pv-public` and `pv-private` have one volumeHandle" in told(
        finding_of([W1, *first, *second, waiting], known=KNOWN)
    )
    again = placed("api", volumes=[*mounting("public"), mounting("public")[0] | {"name": "again"}], **OWN)
    assert "name the claim in one volume" in told(finding_of([W1, *first, again], known=KNOWN))


def test_a_start_that_is_on_time_is_not_called_stuck(cli):
    starting = [W1, *pulling(0), *pulling(0, "model")]
    assert cli("explain", "-f", starting).out.startswith("2 workloads are starting, and none is overdue")
    assert cli("explain", "api", "-f", starting).out.startswith("shop/api: starting, 0 of 1 ready")
    assert cli("explain", "-f", [*starting, pod("big", "99")]).out.startswith(
        "1 workload is stuck (1 pod), and 2 are starting"
    )


def rollout(old, new):
    items = deployment(old, new, replicas=1, on=["w1"])
    status = {
        "initContainerStatuses": [{"name": "migrate", "state": running_since(-20)}],
        "containerStatuses": [{"name": "app", "state": INITIALISING}],
    }
    for item in items:
        if item["metadata"]["name"] == "web-v2-0":
            item["spec"] = item["spec"] | {"nodeName": "w1"}
            item["status"] |= status
    return finding_of([W1, *items], "web-v2-0")


def test_an_init_container_that_came_with_the_rollout_can_be_rolled_back():
    finding = rollout(pod("web"), pod("web", initContainers=[MIGRATE]))
    assert words(finding.change) == "This rollout added the init container `migrate`."
    assert commands_of(finding.fixes[0]) == ["kubectl -n shop rollout undo deployment/web --to-revision=1"]


def test_one_that_the_rollout_did_not_touch_is_no_reason_to_roll_back():
    new = pod("web", initContainers=[MIGRATE], containers=[container(image="app:2")])
    finding = rollout(pod("web", initContainers=[MIGRATE]), new)
    assert (finding.change, [words(fix.advice.text) for fix in finding.fixes]) == (None, ["read its log"])


CRASHING_DB = {"last": ended(1), "restarts": 6, "owner": "StatefulSet/db"}
CHAINS = {
    "a host": (
        [waiting_for("api", "until nc -z db 5432; do sleep 1; done")],
        "tries to reach `db`",
        "logs api -c wait",
    ),
    "a sibling that crashes": (
        [waiting_for("api", "until nc -z db 5432; do sleep 1; done"), unready("db-0", **CRASHING_DB)],
        "waiting for shop/db-0, which keeps crashing (6 restarts)",
        "logs db-0",
    ),
    "one in another namespace": (
        [
            waiting_for("api", "curl http://db.data.svc.cluster.local:80"),
            unready("db-0", namespace="data", **CRASHING_DB),
        ],
        "waiting for data/db-0",
        "-n data logs db-0",
    ),
    "a namesake in another namespace is no link": (
        [waiting_for("api", "nc -z db 5432"), unready("db-0", namespace="data", **CRASHING_DB)],
        "tries to reach `db`",
        "logs api",
    ),
    "one that is scaled to zero": (
        [waiting_for("api", "nc -z db 5432"), controller("StatefulSet", pod("db"), replicas=0)],
        "which is scaled to zero",
        "",
    ),
    "two that wait for each other": (
        [waiting_for("api", "nc -z auth 80"), waiting_for("auth", "nc -z api 80")],
        "it and shop/auth wait for each other. remove one of the two waits",
        "",
    ),
}


@pytest.mark.parametrize(("items", "said", "command"), CHAINS.values(), ids=CHAINS)
def test_what_an_init_container_waits_for(items, said, command):
    finding = finding_of([W1, *items])
    assert said in told(finding)
    assert command in " ".join(commands_of(finding.fixes[0]))
