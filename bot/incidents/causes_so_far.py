"""What an incident keeps from scan to scan: the trouble that held it longest, and the root cause that it is under."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.incident import NEXT_FOUND, Facts, Incident, Stage
from bot.model.causes import Cause
from bot.model.findings import Explanation, RootCause, RootKind


def with_history(
    incident: Incident, facts: Facts, *, stuck_after: timedelta, settings: Settings, now: datetime
) -> Facts:
    """The facts of this scan, with what is worth keeping from the scans before it."""
    before = incident.facts
    lead = facts.explanations[0]
    if before.can_wait and not facts.can_wait:  # its line may be moving: one Job has ended, and the next is to start
        pressing_since = before.pressing_since or now
        if now - pressing_since < _time_to_settle(lead, stuck_after, settings):
            facts = replace(facts, can_wait=True, pressing_since=pressing_since)
    impact = facts.impact_on(incident.workload)
    facts = replace(
        facts,
        queued_until=now if lead.cause.info.is_queue else before.queued_until,
        overdue=lead.scaling_since is not None and now - lead.scaling_since >= settings.scale_up_after,
        worst=impact,
        needs_platform=before.needs_platform if lead.is_passing else facts.needs_platform,
        follows_change=facts.follows_change or before.follows_change,
    )
    if incident.stage != Stage.OPEN:  # the trouble with which it opens is credited with all the time before
        return facts

    held, state_since = before.held, before.state_since
    if _trouble(lead) != _trouble(before.explanations[0]):
        ended = _trouble(before.explanations[0])
        held = held | {ended: held.get(ended, 0) + time_in_state(incident, now).total_seconds()}
        state_since = now
    in_state = now - (state_since or incident.since)

    team_keeps = before.team_keeps
    if team_keeps == NEXT_FOUND:
        team_keeps = facts.root_key if facts.cause == before.cause else ""
    found = None if facts.root_key == team_keeps else facts.root_cause
    if before.root_cause:  # all that it held up move on in one scan, whatever their routes, and so keep one message
        stuck_after = settings.stuck_after
    has_settled = in_state >= _time_to_settle(lead, stuck_after, settings)
    has_struck = found is not None and not lead.is_passing and (found.at is not None or impact > incident.impact)
    return replace(
        facts,
        earlier=_held_longer(before.why, lead, held, in_state),
        root_cause=_root_cause(before, found, may_change=has_settled or has_struck),
        team_keeps=team_keeps,
        state_since=state_since,
        held=held,
        worst=max(impact, before.worst),
        revision=facts.revision or before.revision,
        most_desired=max(facts.most_desired, before.most_desired),
        ending=before.ending,
    )


def time_in_state(incident: Incident, now: datetime) -> timedelta:
    return now - (incident.facts.state_since or incident.since)


def _trouble(explanation: Explanation) -> str:
    """Equal for explanations that differ only in their figures."""
    root_key = explanation.root_cause.key if explanation.root_cause else ""
    return f"{explanation.cause} {root_key} {'passing' if explanation.is_passing else ''}".strip()


def _time_to_settle(lead: Explanation, stuck_after: timedelta, settings: Settings) -> timedelta:
    if not lead.is_passing:
        return stuck_after
    return max(stuck_after, settings.waiting_after if lead.is_expected_wait else settings.scale_up_after)


def _root_cause(before: Facts, found: RootCause | None, *, may_change: bool) -> RootCause | None:
    earlier = before.root_cause
    if found and earlier and found.kind == earlier.kind == RootKind.NODES_NOT_READY:
        return replace(found, subject=earlier.subject)  # an outage stays one as it spreads from a pool to a zone
    is_the_same = found is not None and found.key == before.root_key
    return found if is_the_same or may_change else before.root_cause


def _held_longer(
    so_far: Explanation, lead: Explanation, held: dict[str, float], in_state: timedelta
) -> Explanation | None:
    """`so_far`, if it says more about the incident than the present trouble does."""
    if _trouble(so_far) == _trouble(lead):
        return None
    earlier = _gravity(so_far), held.get(_trouble(so_far), 0)
    present = _gravity(lead), held.get(_trouble(lead), 0) + in_state.total_seconds()
    return so_far if earlier > present else None


def _gravity(explanation: Explanation) -> int:
    """An error says more about an incident than a wait does, and any wait says more than pods that are starting."""
    if explanation.cause == Cause.NOT_READY or explanation.awaits_scheduler:
        return 0
    if explanation.cause == Cause.STARTING and explanation.is_expected_wait:
        return 0
    if explanation.is_expected_wait or explanation.is_passing:
        return 1
    return 2
