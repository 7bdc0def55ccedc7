"""Says why a workload's pods run and are not ready. That is not being stuck, but it is no all-clear either."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states import containers
from bot.diagnosis.states.startup_errors import known_error
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import without_trials
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Proposal, describe_pod
from bot.model.redaction import quote
from bot.model.text import Code, Count, Fact, Phrase, say
from bot.model.workloads import Workload
from bot.signals.kubelet import StartupFailure, running_failure

_WARMING_UP = timedelta(minutes=5)
_STILL_NEW = timedelta(minutes=30)
_MOST_COMPARED = 20


class NotReady(NamedTuple):
    workload: Workload
    ready: int
    wanted: int
    finding: Finding  # on time while its pods are only warming up
    pods: Sequence[Pod] = ()


def diagnose_not_ready(workload: Workload, pods: Sequence[Pod], all_pods: WorkloadPods) -> NotReady | None:
    """None where there is nothing to tell: for a rollout's extra pod as it warms up, or work that is meant to end."""
    pods = sorted(pods, key=lambda pod: (-pod.restarts, pod.created is None, pod.created, pod.name))
    failures = [(pod, running_failure(pod, all_pods.snapshot)) for pod in pods[:_MOST_COMPARED]]
    pod, failure = next((each for each in failures if each[1].cause != Cause.NOT_READY), failures[0])
    node = all_pods.snapshot.node(pod.node)
    unready = pod.condition("Ready")
    since = (unready.last_transition_time if unready else None) or pod.created
    is_failing = failure.cause != Cause.NOT_READY
    is_warming_up = not is_failing and since is not None and all_pods.now - since < _WARMING_UP
    ready, wanted = all_pods.readiness(workload)
    if not is_failing and (not workload.behavior.serves or (is_warming_up and ready >= wanted)):
        return None

    if node and node.down:
        finding = Finding(Cause.NOT_READY, say("Its node {node} is not ready.", node=node.name), is_on_time=False)
    elif failure.container:
        finding = _in_container(pod, failure, all_pods.snapshot.controller(*workload), is_warming_up=is_warming_up)
        if ready and not is_warming_up and all(each.node == pod.node for each in pods):
            finding = replace(finding, summary=say("{why} That is on {node}.", why=finding.summary, node=pod.node))
    else:
        why: Fact = say(": {message}", message=quote(unready.message)) if unready and unready.message else "."
        step = Proposal(say("read the pod's conditions"), commands=(describe_pod(pod),))
        finding = Finding(
            Cause.NOT_READY, say("The pod is not ready{why}", why=why), proposals=(step,), is_on_time=is_warming_up
        )
    return NotReady(workload, ready, wanted, without_trials(finding, all_pods.policy), pods)


def with_undo(finding: Finding, workload: Workload, pods: Sequence[Pod], all_pods: WorkloadPods) -> Finding:
    """For a rollout that is being followed. Its pods are treated as those whose init container fails would be."""
    pending = all_pods.pending_pods(workload, pods)
    made = pending.pod.created
    if not pending.old_pods and (made is None or all_pods.now - made > _STILL_NEW):  # it may have served for months
        return finding
    container = finding.log.container if finding.log else ""
    changes = list(rollout_diff.of_not_started(pending, Cause.CONTAINER_CONFIG, container)) if container else []
    if not changes or pending.is_outdated or not workload.behavior.rolls_replicas:
        return finding
    as_not_started = replace(finding.with_evidence(*changes), cause=Cause.CONTAINER_CONFIG, open_to_trials=True)
    return replace(all_pods.fix_finder.with_fixes(as_not_started, pending), cause=finding.cause)


def _in_container(pod: Pod, failure: StartupFailure, controller: Controller | None, *, is_warming_up: bool) -> Finding:
    restarts: Fact = say(" ({count})", count=Count(pod.restarts, "restart")) if pod.restarts else ""
    summary = say(
        "{name} {how}{restarts}.",
        name=Code(failure.container),
        how=_how(pod, failure, is_warming_up=is_warming_up),
        restarts=restarts,
    )
    if failure.cause != Cause.NOT_READY and not (failure.crashes or failure.is_of_hook):  # so its log says nothing
        step = Proposal(say("read the pod's events"), commands=(describe_pod(pod),))
        return Finding(Cause.NOT_READY, summary, proposals=(step,), is_on_time=False)
    proposals = tuple(containers.what_to_try(pod, failure, controller))
    log = containers.log_of(pod, failure.container)
    return Finding(Cause.NOT_READY, summary, proposals=proposals, is_on_time=is_warming_up, log=log)


def _how(pod: Pod, failure: StartupFailure, *, is_warming_up: bool) -> Phrase:
    if is_warming_up:
        return say("is not ready yet")
    if failure.crashes or failure.probe or failure.is_of_hook:
        return containers.how_it_fails(pod, failure)
    if failure.cause == Cause.NOT_READY:
        return say("runs, but does not pass its probes")
    found = known_error(failure.cause, failure.reported)
    return say("cannot start: {why}", why=found[1] if found else quote(failure.reported))
