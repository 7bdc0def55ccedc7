"""Each row: the states of a placed pod's containers, its cause, and what the answer says and does not say."""

import pytest

from tests.support.objects import container, event, finding_of, node, placed, told

RUNNING = {"running": {}}
INITIALISING = {"waiting": {"reason": "PodInitializing"}}
CRASH_LOOP = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s"}}
COMPLETED = {"terminated": {"exitCode": 0, "reason": "Completed"}}
FAILED = {"terminated": {"exitCode": 3, "reason": "Error", "message": "hunter2"}}
LOST = {"terminated": {"exitCode": 255, "reason": "Unknown"}}
STILL_RUNNING = ("starting", "`migrate` has been running", "CrashLoopBackOff")
KEEPS_FAILING = "The init container `migrate` keeps failing"
PROXY_FAILS = ("container-config", "The sidecar `proxy` keeps failing", "been running")
NO_ERROR = ("starting", "no error so far", "failing")
NO_SANDBOX = [{"type": "PodReadyToStartContainers", "status": "False"}]


def status(name, state, last=None, restarts=0):
    return {"name": name, "state": state, "restartCount": restarts, **({"lastState": last} if last else {})}


def api(init, main, conditions=()):
    specs = {"migrate": container("migrate"), "proxy": container("proxy", restartPolicy="Always")}
    init_containers = [specs[each["name"]] for each in init]
    statuses = {"initContainerStatuses": init, "containerStatuses": [main], "conditions": list(conditions)}
    return placed("api", initContainers=init_containers, status=statuses)


ROWS = {
    "after a reboot, the main container shows how it ended": (
        api([status("migrate", RUNNING, COMPLETED)], status("app", LOST)),
        *STILL_RUNNING,
    ),
    "after a reboot, it shows an error of its own": (
        api([status("migrate", RUNNING, COMPLETED)], status("app", FAILED)),
        *STILL_RUNNING,
    ),
    "after a reboot, it still shows its crash loop": (
        api([status("migrate", RUNNING, COMPLETED)], status("app", CRASH_LOOP, FAILED)),
        *STILL_RUNNING,
    ),
    "after a reboot, a sidecar shows how it ended": (
        api([status("migrate", RUNNING, COMPLETED), status("proxy", FAILED)], status("app", LOST)),
        *STILL_RUNNING,
    ),
    "a reboot in the middle of an init container": (
        api([status("migrate", RUNNING, LOST)], status("app", INITIALISING)),
        *STILL_RUNNING,
    ),
    "after a reboot, before anything runs again": (
        api([status("migrate", COMPLETED)], status("app", LOST)),
        "starting",
        "no error so far",
        "failing",
    ),
    "an init container in its back-off": (
        api([status("migrate", CRASH_LOOP, FAILED)], status("app", LOST)),
        "container-config",
        "CrashLoopBackOff: exit code 3, Error",
        "hunter2",
    ),
    "the same, between two back-offs": (
        api([status("migrate", RUNNING, FAILED)], status("app", INITIALISING)),
        "container-config",
        KEEPS_FAILING,
        "CrashLoopBackOff",
    ),
    "the same, just after it ended": (
        api([status("migrate", FAILED)], status("app", INITIALISING)),
        "container-config",
        KEEPS_FAILING,
        "CrashLoopBackOff",
    ),
    "a back-off with no last state": (
        api([status("migrate", CRASH_LOOP)], status("app", INITIALISING)),
        "container-config",
        "back-off 5m0s",
        "exit code",
    ),
    "a main container is not called an init container": (
        api([status("migrate", COMPLETED)], status("app", CRASH_LOOP, FAILED)),
        "container-config",
        "The container `app` keeps failing",
        "init container",
    ),
    "a main container between two back-offs": (
        api([], status("app", FAILED, FAILED, restarts=5)),
        "container-config",
        "The container `app` keeps failing",
        "CrashLoopBackOff",
    ),
    "a sidecar crashes while the init container after it waits for it": (
        api([status("proxy", CRASH_LOOP, FAILED, 9), status("migrate", RUNNING)], status("app", INITIALISING)),
        *PROXY_FAILS,
    ),
    "the same sidecar, between two back-offs": (
        api([status("proxy", RUNNING, FAILED, 9), status("migrate", RUNNING)], status("app", INITIALISING)),
        *PROXY_FAILS,
    ),
    "after a reboot, a sidecar runs again": (
        api([status("proxy", RUNNING, FAILED, 1), status("migrate", COMPLETED)], status("app", FAILED)),
        *NO_ERROR,
    ),
    "after a reboot, containers that have often restarted wait for a sandbox": (
        api([status("proxy", FAILED, FAILED, 4)], status("app", FAILED, FAILED, 4), NO_SANDBOX),
        *NO_ERROR,
    ),
    "after a reboot, a sidecar's old crash loop waits its turn": (
        api([status("migrate", RUNNING, COMPLETED), status("proxy", CRASH_LOOP, FAILED, 9)], status("app", LOST)),
        *STILL_RUNNING,
    ),
}


@pytest.mark.parametrize(("pod", "cause", "said", "never"), ROWS.values(), ids=ROWS)
def test_container_states(pod, cause, said, never):
    finding = finding_of([node("w1"), pod])
    text = told(finding)
    assert (finding.cause, said in text, never in text) == (cause, True, False), text


def test_the_container_that_cannot_start_is_the_cause_beside_one_that_crashes():
    statuses = [status("app", CRASH_LOOP, FAILED), status("logs", {"waiting": {"reason": "ImagePullBackOff"}})]
    pod = placed("api", containers=[container(), container("logs")], status={"containerStatuses": statuses})
    assert "The image `registry.example/logs:1` cannot be pulled" in told(finding_of([node("w1"), pod]))


@pytest.mark.parametrize(("has_sandbox", "cause"), [("False", "sandbox"), ("True", "starting")])
def test_containers_that_ran_before_a_reboot_do_not_prove_a_sandbox(has_sandbox, cause):
    conditions = [{"type": "PodReadyToStartContainers", "status": has_sandbox}]
    pod = api([status("migrate", COMPLETED)], status("app", LOST), conditions)
    assert (
        finding_of([node("w1"), pod, event(pod, "FailedCreatePodSandBox", "cni plugin not initialized")]).cause == cause
    )
