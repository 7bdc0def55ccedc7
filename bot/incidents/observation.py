"""Reads from the stuck workloads of one Snapshot what the lifecycle needs to know."""

import dataclasses
from collections import Counter
from datetime import datetime

from msgspec.structs import replace

from bot.diagnosis.stuck_workloads import StuckWorkload, StuckWorkloads
from bot.incidents.endings import ending_of, stuck_revision
from bot.incidents.incident import Facts, Incident, Stage
from bot.incidents.lifecycle import Aftermath, Observation
from bot.incidents.routing import Router
from bot.model.causes import Cause, PodState
from bot.model.findings import Finding, RootCause
from bot.model.proposals import Idea

_MOST_EXPLANATIONS = 3
_TRACKED_AT_EACH_END = 50
_MOST_STEPS = 12
_OF_STORAGE = (Cause.PVC, Cause.VOLUME_ZONE)
_PLATFORM_S_IDEAS = (Idea.RAISE_QUOTA, Idea.UNCORDON, Idea.MOVE)


def observe(stuck: StuckWorkload, root_cause: RootCause | None, router: Router, now: datetime) -> Observation:
    """`root_cause` is as its problem has it, with what all of the workloads need."""
    oldest_and_newest = [*stuck.pods[:_TRACKED_AT_EACH_END], *stuck.pods[-_TRACKED_AT_EACH_END:]]
    uids = dict.fromkeys(pod.uid for pod in oldest_and_newest)
    failing = 0
    scale_up_has_failed = False
    for diagnosis in stuck.diagnoses:
        finding = diagnosis.finding
        if not finding.is_expected_wait and not finding.scaling_since and not finding.awaits_scheduler:
            failing += diagnosis.size
        if finding.autoscaler and finding.autoscaler.state == "failed":
            scale_up_has_failed = True
    destination = router.destination(stuck)
    controller = stuck.workload_pods.snapshot.controller(*stuck.workload)
    facts = Facts(
        stuck.replicas,
        tuple(stuck.explanations[:_MOST_EXPLANATIONS]),
        tuple(uids),
        root_cause=root_cause or stuck.lead.root_cause,
        revision=stuck_revision(stuck, since=now - destination.stuck_after),
        most_desired=controller.desired if controller else 0,
        can_wait=stuck.can_wait,
        needs_platform=stuck.has_fixes and _needs_platform(stuck.lead),
        follows_change=stuck.lead.change is not None,
    )
    return Observation(
        facts,
        oldest=min(stuck.since or now, now),
        stuck_after=destination.stuck_after,
        mention_when=destination.mention_when,
        failing=failing,
        scale_up_has_failed=scale_up_has_failed,
    )


def _needs_platform(finding: Finding) -> bool:
    """Not for a pod that no node could hold, which is its team's, nor for a fix of which a part is the team's."""
    if finding.actor != "platform" or finding.is_expected_wait or finding.uncertain:
        return False
    fix = finding.fixes[0]
    if len(fix.ideas) > 1 and not all(idea.adds_nodes or idea in _PLATFORM_S_IDEAS for idea in fix.ideas):
        return False
    may_fit_nowhere = finding.cause.info.state == PodState.UNSCHEDULABLE and finding.cause not in _OF_STORAGE
    if fix.is_tried or may_fit_nowhere:
        return fix.advice.verified or fix.advice.replicas_running > 0
    return True


def observe_since_starting(
    incident: Incident, stuck_workloads: StuckWorkloads, router: Router, now: datetime
) -> Observation | None:
    """An alert is not over while the pods that it was about, or those that took their place, fail to become ready."""
    unready = stuck_workloads.workload_pods.unready.get(incident.workload, ()) if incident.stage == Stage.OPEN else ()
    own = [pod for pod in unready if pod.uid in incident.facts.uids or (pod.created and pod.created >= incident.since)]
    stuck = stuck_workloads.since_starting(incident.workload, own)
    if stuck is None or router.ignores(stuck):
        return None
    seen = observe(stuck, None, router, now)
    uids = tuple(pod.uid for pod in own[:_TRACKED_AT_EACH_END])
    return dataclasses.replace(seen, facts=replace(seen.facts, uids=uids), oldest=incident.clock)


def with_earlier_fixes(seen: Observation, before: Facts) -> Observation:
    """Where no fix was sought this time, an alert keeps the one that it has for the same trouble."""
    facts = seen.facts
    (lead, *others), earlier = facts.explanations, before.explanations[0]
    is_same_trouble = (lead.cause, lead.summary.template) == (earlier.cause, earlier.summary.template)
    if lead.awaits_fixes and is_same_trouble and facts.revision == before.revision:
        lead = replace(lead, advice=earlier.advice, awaits_fixes=earlier.awaits_fixes)
        facts = replace(facts, explanations=(lead, *others), needs_platform=before.needs_platform)
    found, told = facts.root_cause, before.root_cause
    if found and told and not found.advice and (found.kind, found.subject) == (told.kind, told.subject):
        facts = replace(facts, root_cause=replace(found, advice=told.advice))
    return dataclasses.replace(seen, facts=facts)


def aftermath(
    incident: Incident, seen: Observation | None, stuck_workloads: StuckWorkloads, *, ignored: bool, resumed: bool
) -> Aftermath:
    """`resumed` says that nothing was watching the cluster just before this scan."""
    no_longer_stuck = set(incident.facts.uids)
    if seen:
        no_longer_stuck -= set(seen.facts.uids)
        if not no_longer_stuck:
            return Aftermath()
    have_run = [pod for pod in stuck_workloads.workload_pods.pods_of(incident.workload) if pod.has_run]
    seen_starting = any(uid in stuck_workloads.snapshot.started for uid in no_longer_stuck)
    return Aftermath(
        started=seen_starting or any(pod.uid in no_longer_stuck for pod in have_run),
        succeeded_by_others=any(pod.created and pod.created >= incident.since for pod in have_run),
        ignored=ignored,
        unobserved=resumed and len(no_longer_stuck) == len(incident.facts.uids),
        ending=ending_of(incident, stuck_workloads.workload_pods) if incident.stage == Stage.OPEN else None,
    )


def growth(incident: Incident, stuck: StuckWorkload) -> list[tuple[datetime, int]]:
    """How many pods were stuck from when on, in a few steps.

    The first step is dated to the start of the incident, because its pods may have replaced others that were stuck.
    """
    arrivals: Counter[datetime] = Counter()
    for pod in stuck.pods:
        arrivals[_not_before(incident.since, pod.pending_since)] += 1
    for part in stuck.without_pods:
        arrivals[_not_before(incident.since, part.since)] += part.size

    steps = []
    total = 0
    for at in sorted(arrivals):
        total += arrivals[at]
        steps.append((at, total))

    _, first_total = steps[0]
    later = steps[1:]
    stride = len(later) // _MOST_STEPS + 1
    newest_first = later[::-stride]  # counted from the end, so that the present total is always kept
    return [(incident.since, first_total), *reversed(newest_first)]


def _not_before(earliest: datetime, moment: datetime | None) -> datetime:
    return max(earliest, moment) if moment else earliest
