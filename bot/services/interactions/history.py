"""Finds the past incidents that someone asks about, and may see."""

from collections.abc import Sequence
from datetime import datetime

from bot.commands.requests import History
from bot.commands.targets import Target
from bot.incidents.digest import seconds_stuck
from bot.model.workloads import Workload
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.fleet import FleetMember
from bot.services.requester import Requester
from bot.store.incidents import MOST_IN_HISTORY, Headline, Outline
from bot.views.messages.history import MOST_SHOWN, PastIncidents


def past_incidents(request: History, member: FleetMember, requester: Requester, links: ThreadLinks) -> PastIncidents:
    """It includes what was routed to the channel from a namespace that is gone, which no route matches now."""
    audience, now = requester.context.audience, requester.context.now
    channels = requester.channels
    target = request.target
    name = target.name or target.namespace
    with member.database.reading() as records:
        recorded_for = min(abs(now - records.state.created_at), member.cluster.settings.retention)
        start = now - request.since if request.since else None
        found = []
        headlines = records.incidents.history(name, audience.reach.namespaces, channels, start=start)
        for each in headlines:
            may_see = audience.owns(each.workload) or each.channel in channels
            is_among = request.among is None or each.workload in request.among
            if may_see and is_among and _is_named(each, target):
                found.append(each)
        shown = [each.id for each in found[:MOST_SHOWN]]
        newest = records.incidents.with_ids(shown)
        still_open = [Outline(each.id, each.workload, each.facts.root_cause) for each in newest if not each.resolved_at]
        earliest = min((each.since for each in found), default=now)
        threads = links.by_incident(records, channels, still_open, active_since=earliest, only=shown, own_only=True)
    return PastIncidents(
        newest,
        total=len(found),
        seconds=_seconds_by_workload(found, start or earliest, now),
        threads=threads,
        period=request.since,
        recorded_for=recorded_for,
        are_all=len(headlines) < MOST_IN_HISTORY,
    )


def _seconds_by_workload(incidents: Sequence[Headline], start: datetime, now: datetime) -> dict[Workload, float]:
    periods: dict[Workload, list[tuple[datetime, datetime]]] = {}
    for incident in incidents:
        periods.setdefault(incident.workload, []).append((incident.since, incident.clear_since or now))
    return {workload: seconds_stuck(its_periods, start, now) for workload, its_periods in periods.items()}


def _is_named(incident: Headline, target: Target) -> bool:
    """Whether the target names the incident's namespace, its workload, or a pod that it reported."""
    namespace = incident.workload.namespace
    if target.as_namespace in ("", namespace) or target.names(*incident.workload):
        return True
    return incident.reported_pod and target.names(namespace, "Pod", target.name)
