"""Reads a Survey for what the lifecycle needs to know."""

from collections import Counter
from datetime import datetime
from itertools import accumulate

from bot.diagnosis.stuck_workloads import StuckWorkload, StuckWorkloads
from bot.incidents.incident import Facts, Incident
from bot.incidents.lifecycle import Aftermath, Observation
from bot.incidents.routing import Router

_MOST_EXPLANATIONS, _TRACKED_AT_EACH_END = 3, 50
_MOST_STEPS = 12


def observe(stuck: StuckWorkload, router: Router, now: datetime) -> Observation:
    explanations = tuple(each.finding.explanation(each.size) for each in stuck.distinct[:_MOST_EXPLANATIONS])
    tracked = dict.fromkeys(
        pod.uid for pod in (*stuck.pods[:_TRACKED_AT_EACH_END], *stuck.pods[-_TRACKED_AT_EACH_END:])
    )
    return Observation(
        Facts(stuck.replicas, explanations, tuple(tracked)),
        min(stuck.since or now, now),
        router.destination(stuck).stuck_after,
        sum(
            each.size
            for each in stuck.diagnoses
            if not each.finding.cause.info.is_expected_wait and not each.finding.scaling_since
        ),
    )


def aftermath(
    incident: Incident, seen: Observation | None, stuck_workloads: StuckWorkloads, *, ignored: bool, resumed: bool
) -> Aftermath:
    gone = set(incident.facts.uids).difference(seen.facts.uids if seen else ())
    if seen and not gone:
        return Aftermath()
    running = [pod for pod in stuck_workloads.workload_pods.pods_of(incident.workload) if pod.has_run]
    started = any(uid in stuck_workloads.snapshot.started for uid in gone) or any(pod.uid in gone for pod in running)
    return Aftermath(
        started,
        any(pod.created and pod.created >= incident.since for pod in running),
        ignored,
        resumed and len(gone) == len(incident.facts.uids),
    )


def growth(incident: Incident, stuck: StuckWorkload) -> list[tuple[datetime, int]]:
    """How many pods were stuck from when on, in a few steps. The first stands for any pods that it replaced."""
    arrivals: Counter[datetime] = Counter()
    for at, pods in (
        *((pod.pending_since, 1) for pod in stuck.pods),
        *([(stuck.missing.since, stuck.missing.size)] if stuck.missing else []),
    ):
        arrivals[max(at or incident.since, incident.since)] += pods
    times = sorted(arrivals)
    (_, first), *later = zip(times, accumulate(arrivals[at] for at in times), strict=True)
    return [(incident.since, first), *later[::-1][:: len(later) // _MOST_STEPS + 1][::-1]]
