"""Moves an incident on by one scan, and names what changed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.causes_so_far import time_in_state, with_history
from bot.incidents.incident import Ending, Facts, Incident, Outcome, Stage, Told, Transition
from bot.model.causes import Cause
from bot.model.impact import Impact
from bot.model.workloads import Workload

REPEAT_PING = timedelta(hours=1)  # a workload that flaps pings no more often than this
_SHORTEST_REFRESH = timedelta(minutes=5)
_LONGEST_REFRESH = timedelta(hours=1)


@dataclass(frozen=True)
class Observation:
    """A workload, seen stuck."""

    facts: Facts
    oldest: datetime  # when its oldest stuck pod was made
    stuck_after: timedelta
    mention_when: Impact
    failing: int  # pods that are not meant to wait, and have no node on its way
    scale_up_has_failed: bool = False


@dataclass(frozen=True)
class Aftermath:
    """What became of the pods that an incident last saw."""

    started: bool = False  # one of them runs, or ran
    succeeded_by_others: bool = False  # the workload runs pods that were made since it stuck
    ignored: bool = False
    unobserved: bool = False  # they all went while the bot was down or the cluster was unreachable
    ending: Ending | None = None


def begin(workload: Workload, seen: Observation) -> Incident:
    return Incident(
        namespace=workload.namespace,
        kind=workload.kind,
        name=workload.name,
        facts=seen.facts,
        since=seen.oldest,
        clock=seen.oldest,
    )


def advance(
    incident: Incident, seen: Observation | None, after: Aftermath, *, settings: Settings, now: datetime
) -> list[Transition]:
    """Changes the incident in place. `seen` is None if nothing of its workload is stuck."""
    if seen is None:
        return _nothing_stuck(incident, after, settings=settings, now=now)

    # If the queue moves, or may have while nobody looked, only the pods now in it can show that it is stuck.
    may_have_moved = after.unobserved and incident.stage == Stage.WATCHING
    if after.started or may_have_moved:
        incident.clock = max(incident.clock, seen.oldest)
    before = incident.facts
    incident.facts = with_history(incident, seen.facts, stuck_after=seen.stuck_after, settings=settings, now=now)

    if incident.stage == Stage.WATCHING:
        return _watch(incident, seen, settings=settings, now=now)
    if seen.facts.cause != Cause.NOT_READY and _is_moving_again(incident, seen, settings=settings, now=now):
        # Pods are waiting, but none for long. Give them the time to prove stuck before calling it over.
        incident.outcome = Outcome.STARTED
        incident.facts = replace(incident.facts, root_cause=before.root_cause)
        _note_ending(incident, after)
        return _clear(incident, max(settings.resolve_after, seen.stuck_after), now)
    return _still_stuck(incident, before, seen, settings=settings, now=now)


def _is_moving_again(incident: Incident, seen: Observation, *, settings: Settings, now: datetime) -> bool:
    waited = now - incident.clock
    if incident.clock > incident.since:  # a pod has started since the incident opened
        return waited < _allowed_wait(incident, seen, settings)
    return waited < seen.stuck_after


def _allowed_wait(incident: Incident, seen: Observation, settings: Settings) -> timedelta:
    """How long after the incident's clock the workload counts as stuck. The least patient explanation decides."""
    queued = timedelta()
    if incident.facts.queued_until and incident.facts.queued_until > incident.clock:
        queued = min(incident.facts.queued_until - incident.clock, settings.waiting_after)

    waits = []
    for explanation in seen.facts.explanations:
        if explanation.is_expected_wait:
            waits.append(settings.waiting_after)
        elif explanation.scaling_since:
            # A scale-up is timed from its request, but a request that is made again and again buys no more time.
            until_request = min(explanation.scaling_since - incident.clock, queued + seen.stuck_after)
            waits.append(until_request + settings.scale_up_after)
        else:
            waits.append(seen.stuck_after)
    return max(seen.stuck_after, min(waits))


def _watch(incident: Incident, seen: Observation, *, settings: Settings, now: datetime) -> list[Transition]:
    incident.since = incident.clock
    incident.clear_since = None
    incident.outcome = None
    allowed = _allowed_wait(incident, seen, settings)
    if allowed > seen.stuck_after:
        incident.excused_at = now
    elif incident.excused_at and now - incident.excused_at < seen.stuck_after and not seen.scale_up_has_failed:
        # Its node has just come, or its gate has just lifted. A first error is not yet news, unless it keeps flapping.
        allowed = max(settings.scale_up_after, settings.waiting_after) + seen.stuck_after
    if now - incident.clock < allowed:
        return []

    incident.stage = Stage.OPEN
    incident.opened_at = now
    incident.refreshed_at = now
    incident.reminded_at = now
    replicas = seen.facts.replicas
    incident.told = Told(causes=(seen.facts.cause,), pods=replicas.stuck, serving=replicas.ready > 0)
    return [Transition.OPENED]


def _still_stuck(
    incident: Incident, before: Facts, seen: Observation, *, settings: Settings, now: datetime
) -> list[Transition]:
    facts = incident.facts
    changes = []
    if incident.clear_since or facts.replicas != before.replicas or facts.cause != before.cause:
        changes.append(Transition.RECOUNTED)
    if facts.root_key != before.root_key:
        changes.append(Transition.ROOT_CAUSE_FOUND if facts.root_cause else Transition.LEFT_TO_TEAM)
        incident.acknowledged_by = ""  # whoever took on the one trouble did not take on the other
        incident.told = replace(incident.told, platform_acknowledged_by="")
    incident.facts = replace(facts, ending=None)
    incident.clear_since = None
    incident.outcome = None

    is_muted = incident.muted_until is not None and now < incident.muted_until
    if not is_muted:  # what a mute holds back is still news after it
        changes += _news(incident, seen, now)
        if _is_reminder_due(incident, settings.remind_every, now):
            incident.reminded_at = now
            changes.append(Transition.REMINDER)

    if not changes and _is_out_of_date(incident, before, now):
        changes.append(Transition.REFRESHED)
    if changes:
        incident.refreshed_at = now
    return changes


def _news(incident: Incident, seen: Observation, now: datetime) -> list[Transition]:
    """What people have not been told yet. It is then noted in `incident.told`, so that it is news only once."""
    facts = incident.facts
    told = incident.told
    is_passing = facts.explanations[0].is_passing
    has_settled = time_in_state(incident, now) >= seen.stuck_after
    if facts.is_being_mended and not has_settled:  # a rollout may take replicas down on its way
        return []
    changes = []
    is_team_s_trouble = not (is_passing or facts.root_cause or facts.explanations[0].is_expected_wait)
    if facts.cause not in (*told.causes, Cause.NOT_READY) and has_settled and is_team_s_trouble:
        told = replace(told, causes=(*told.causes, facts.cause))
        changes.append(Transition.NEW_CAUSE)

    stopped_serving = told.serving and not facts.replicas.ready and incident.workload.behavior.serves
    told_lately = told.none_ready_at is not None and now - told.none_ready_at < REPEAT_PING
    if stopped_serving and not told_lately:
        told = replace(told, none_ready_at=now)
        changes.append(Transition.NONE_READY)

    is_worse = told.quiet_at is None or incident.impact > told.quiet_at  # and not just its threshold lower
    if told.quietly and is_worse and not facts.root_cause and incident.calls_for_ping(seen.mention_when):
        told = replace(told, quietly=False)
        changes.append(Transition.WORSENED)

    if seen.failing >= 10 * told.pods:
        told = replace(told, pods=seen.failing)
        changes.append(Transition.TENFOLD)
    incident.told = replace(told, serving=facts.replicas.ready > 0)
    return changes


def _is_reminder_due(incident: Incident, every: timedelta | None, now: datetime) -> bool:
    """For an incident that is not muted now."""
    if not every or incident.acknowledged_by:
        return False
    if incident.muted_until is not None:  # its mute has just run out
        return True
    return incident.reminded_at is not None and now - incident.reminded_at >= every


def _is_out_of_date(incident: Incident, before: Facts, now: datetime) -> bool:
    """Whether the alert's words have changed, or the age that it shows is off by more than a twelfth."""
    if _wording(incident.facts) != _wording(before):
        return True
    if incident.refreshed_at is None:
        return False
    interval = max(_SHORTEST_REFRESH, (now - incident.since) / 12)
    return now - incident.refreshed_at >= min(interval, _LONGEST_REFRESH)


def _wording(facts: Facts) -> list[object]:
    """The parts of an alert that are worth an edit. Evidence is left out, since its figures change all the time."""
    parts: list[object] = [facts.overdue, facts.root_cause, facts.can_wait, facts.is_for_platform_alone]
    for explanation in facts.explanations:
        parts.append(explanation.summary)
        parts.append([advice.text for advice in explanation.advice])
    return parts


def _nothing_stuck(incident: Incident, after: Aftermath, *, settings: Settings, now: datetime) -> list[Transition]:
    incident.outcome = _outcome(incident, after)
    if incident.stage == Stage.OPEN:
        _note_ending(incident, after)
        return _clear(incident, settings.resolve_after, now)
    if incident.clear_since is None:
        incident.clear_since = now
    # Pods that went without running may be about to be replaced, and then the clock runs on.
    if incident.outcome == Outcome.REMOVED and now - incident.clear_since < settings.resolve_after:
        return []
    return [Transition.FORGOTTEN]


def _note_ending(incident: Incident, after: Aftermath) -> None:
    """The first that is seen stands: whatever is done after it did not end the incident."""
    if incident.facts.ending is None and after.ending and not after.ignored:
        incident.facts = replace(incident.facts, ending=after.ending)


def _outcome(incident: Incident, after: Aftermath) -> Outcome:
    if after.ignored:
        return Outcome.IGNORED
    if after.started or after.succeeded_by_others or incident.outcome == Outcome.STARTED:
        return Outcome.STARTED
    return Outcome.REMOVED


def _clear(incident: Incident, wait: timedelta, now: datetime) -> list[Transition]:
    """Resolves the incident once nothing has been stuck for `wait`."""
    changes = []
    if incident.clear_since is None:
        incident.clear_since = now
        changes.append(Transition.CLEARED)
    if now - incident.clear_since >= wait:
        incident.stage = Stage.RESOLVED
        incident.resolved_at = now
        changes.append(Transition.RESOLVED)
    return changes
