"""Moves an incident on by one scan, and names what changed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.config import Settings
from bot.incidents.incident import Facts, Incident, Outcome, Stage, Told, Transition
from bot.model.causes import Cause
from bot.model.findings import Explanation
from bot.model.workloads import Workload

REPEAT_PING = timedelta(hours=1)  # a workload that flaps pings no more often than this
_FRESHEST, _STALEST = timedelta(minutes=5), timedelta(hours=1)


@dataclass(frozen=True)
class Observation:
    """A workload, seen stuck."""

    facts: Facts
    oldest: datetime  # when its oldest stuck pod was made
    stuck_after: timedelta
    failing: int  # pods that are not meant to wait, and have no node on its way


@dataclass(frozen=True)
class Aftermath:
    """What became of the pods that an incident last saw."""

    started: bool = False  # one of them runs, or ran
    succeeded_by_others: bool = False  # the workload runs pods that were made since it stuck
    ignored: bool = False
    unobserved: bool = False  # they all went while the cluster was out of view


def begin(workload: Workload, seen: Observation) -> Incident:
    return Incident(*workload, facts=seen.facts, since=seen.oldest, clock=seen.oldest)


def advance(
    incident: Incident, seen: Observation | None, after: Aftermath, settings: Settings, now: datetime
) -> list[Transition]:
    if seen is None:
        return _nothing_stuck(incident, after, settings, now)
    # If the queue moves, or may have while nobody looked, only the pods now in it can show that it is stuck.
    if after.started or (after.unobserved and incident.stage == Stage.WATCHING):
        incident.clock = max(incident.clock, seen.oldest)
    before, incident.facts = incident.facts, _following(incident, seen.facts, settings, now)
    if incident.stage == Stage.WATCHING:
        return _watch(incident, seen, settings, now)
    moved = incident.clock > incident.since
    if now - incident.clock < (_patience(incident, seen, settings) if moved else seen.stuck_after):
        # Pods are waiting, but none for long. Give them the time to prove stuck before calling it over.
        incident.outcome = Outcome.STARTED
        return _clear(incident, max(settings.resolve_after, seen.stuck_after), now)
    if before.is_outage and not incident.facts.is_outage:  # whoever took on the nodes did not take on this
        incident.acknowledged_by = ""
    return _still_stuck(incident, before, seen, settings, now)


def _following(incident: Incident, facts: Facts, settings: Settings, now: datetime) -> Facts:
    def gravity(why: Explanation) -> int:
        return (why.cause != Cause.STARTING) + (not why.cause.info.is_expected_wait)

    before, lead = incident.facts, facts.explanations[0]
    return replace(
        facts,
        earlier=before.why if incident.stage == Stage.OPEN and gravity(before.why) > gravity(lead) else None,
        queued_until=now if lead.cause.info.is_queue else before.queued_until,
        overdue=lead.scaling_since is not None and now - lead.scaling_since >= settings.scale_up_after,
    )


def _patience(incident: Incident, seen: Observation, settings: Settings) -> timedelta:
    queued = min(
        settings.waiting_after, max(incident.clock, incident.facts.queued_until or incident.clock) - incident.clock
    )

    def allowed(why: Explanation) -> timedelta:
        if why.cause.info.is_expected_wait:
            return settings.waiting_after
        if why.scaling_since:  # from the request, but one that is made again and again buys no more time
            return settings.scale_up_after + min(queued + seen.stuck_after, why.scaling_since - incident.clock)
        return seen.stuck_after

    return max(seen.stuck_after, min(map(allowed, seen.facts.explanations)))


def _watch(incident: Incident, seen: Observation, settings: Settings, now: datetime) -> list[Transition]:
    incident.since, incident.clear_since, incident.outcome = incident.clock, None, None
    waited, allowed = now - incident.clock, _patience(incident, seen, settings)
    if allowed > seen.stuck_after:
        incident.excused_at = now
    elif incident.excused_at and now - incident.excused_at < seen.stuck_after:
        # Its node has just come, or its gate has just lifted. A first hiccup is not yet news, unless it keeps flapping.
        allowed = max(settings.scale_up_after, settings.waiting_after) + seen.stuck_after
    if waited < allowed:
        return []
    incident.stage = Stage.OPEN
    incident.opened_at = incident.refreshed_at = incident.reminded_at = now
    incident.told = Told((seen.facts.cause,), seen.facts.replicas.stuck, seen.facts.replicas.ready > 0)
    return [Transition.OPENED]


def _still_stuck(
    incident: Incident, before: Facts, seen: Observation, settings: Settings, now: datetime
) -> list[Transition]:
    facts, changes = incident.facts, []
    if incident.clear_since or (facts.replicas, facts.cause) != (before.replicas, before.cause):
        changes.append(Transition.RECOUNTED)
    if facts.is_outage and not before.is_outage:
        changes.append(Transition.NODES_FAILED)
    incident.clear_since = incident.outcome = None
    if not (incident.muted_until and now < incident.muted_until):  # what a mute holds back is still news after it
        changes += _news(incident, seen.failing, settings, now)
    aged = now - (incident.refreshed_at or now) >= min(_STALEST, max(_FRESHEST, (now - incident.since) / 12))
    if not changes and (aged or _gist(facts) != _gist(before)):
        changes.append(Transition.REFRESHED)
    if changes:
        incident.refreshed_at = now
    return changes


def _news(incident: Incident, failing: int, settings: Settings, now: datetime) -> list[Transition]:
    facts, told, changes = incident.facts, incident.told, []
    if facts.cause not in told.causes and not facts.cause.info.is_expected_wait:
        told = replace(told, causes=(*told.causes, facts.cause))
        changes.append(Transition.NEW_CAUSE)
    rested = not told.none_ready_at or now - told.none_ready_at >= REPEAT_PING
    if told.serving and not facts.replicas.ready and incident.workload.behavior.serves and rested:
        told = replace(told, none_ready_at=now)
        changes.append(Transition.NONE_READY)
    if failing >= 10 * told.pods:
        told = replace(told, pods=failing)
        changes.append(Transition.TENFOLD)
    incident.told = replace(told, serving=facts.replicas.ready > 0)
    every, unmuted = settings.remind_every, incident.muted_until is not None  # its mute has just run out
    if every and (unmuted or now - (incident.reminded_at or now) >= every) and not incident.acknowledged_by:
        incident.reminded_at = now
        changes.append(Transition.REMINDER)
    return changes


def _gist(facts: Facts) -> object:
    return facts.overdue, [(each.summary, [advice.text for advice in each.advice]) for each in facts.explanations]


def _nothing_stuck(incident: Incident, after: Aftermath, settings: Settings, now: datetime) -> list[Transition]:
    ran = after.started or after.succeeded_by_others or incident.outcome == Outcome.STARTED
    incident.outcome = Outcome.IGNORED if after.ignored else Outcome.STARTED if ran else Outcome.REMOVED
    if incident.stage == Stage.OPEN:
        return _clear(incident, settings.resolve_after, now)
    # Pods that went without running may be about to be replaced, and then the clock runs on.
    incident.clear_since = incident.clear_since or now
    over = incident.outcome != Outcome.REMOVED or now - incident.clear_since >= settings.resolve_after
    return [Transition.FORGOTTEN] if over else []


def _clear(incident: Incident, wait: timedelta, now: datetime) -> list[Transition]:
    changes = [] if incident.clear_since else [Transition.CLEARED]
    incident.clear_since = incident.clear_since or now
    if now - incident.clear_since < wait:
        return changes
    incident.stage, incident.resolved_at = Stage.RESOLVED, now
    return [*changes, Transition.RESOLVED]
