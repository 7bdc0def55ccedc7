"""Pods that have a node, in each state on the way to being ready."""

from tests.support.objects import container, event, placed, pod, stamp

INITIALISING = {"waiting": {"reason": "PodInitializing"}}
CRASH_LOOP = {"waiting": {"reason": "CrashLoopBackOff"}}


def made(minutes):
    return {"creationTimestamp": stamp(minutes=minutes)}


def running_since(minutes):
    return {"running": {"startedAt": stamp(minutes=minutes)}}


def ended(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason}}


def on(node, item):
    return item | {"spec": item["spec"] | {"nodeName": node}}


def with_init(name, init, state, *, reported=None, **options):
    """Held by this init container."""
    status = {
        "initContainerStatuses": [{"name": init["name"], "state": state, **(reported or {})}],
        "containerStatuses": [{"name": "app", "state": INITIALISING}],
    }
    return placed(name, initContainers=[init], status=status, **options)


def waiting_for(name, script, minutes=-20, **options):
    init = container("wait", command=["sh", "-c", script])
    return with_init(name, init, running_since(minutes), meta=made(minutes), **options)


def unready(name, state=CRASH_LOOP, last=None, restarts=0, since=0, node="w1", **options):
    """It runs. `since` is the minute from which it has not been ready."""
    reported = {"name": "app", "ready": False, "state": state, "lastState": last or {}, "restartCount": restarts}
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": stamp(minutes=since)}
    return pod(name, on=node, status={"conditions": [ready], "containerStatuses": [reported]}, **options)


def refused(name, reason, message, node="w1", **options):
    status = {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {message}", "conditions": []}
    return pod(name, on=node, status=status, **options)


def of_container(about, name, reason, message, minutes=0, **fields):
    found = event(about, reason, message, minutes, **fields)
    found["involvedObject"]["fieldPath"] = f"spec.containers{{{name}}}"
    return found


def of_deployment(app, revision="v1"):
    return {"owner": f"ReplicaSet/{app}-{revision}", "labels": {"app": app, "pod-template-hash": revision}}
