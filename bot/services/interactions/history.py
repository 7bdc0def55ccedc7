"""Finds the past incidents that someone asks about, and may see."""

from bot.commands.requests import History
from bot.commands.targets import Target
from bot.services.requester import Requester
from bot.store.database import Database
from bot.store.incidents import MOST_IN_HISTORY, Headline
from bot.views.messages.history import MOST_SHOWN, PastIncidents


def past_incidents(request: History, database: Database, requester: Requester) -> PastIncidents:
    """It includes what was routed to the channel from a namespace that is gone, which no route matches now."""
    audience = requester.context.audience
    channels = requester.channels
    target = request.target
    name = target.name or target.namespace
    with database.reading() as records:
        found = []
        headlines = records.incidents.history(name, audience.reach.namespaces, channels)
        for each in headlines:
            may_see = audience.owns(each.workload) or each.channel in channels
            is_among = request.among is None or each.workload in request.among
            if may_see and is_among and _is_named(each, target):
                found.append(each)
        newest = records.incidents.with_ids([each.id for each in found[:MOST_SHOWN]])
    workloads = len({each.workload for each in found})
    return PastIncidents(newest, len(found), workloads, are_all=len(headlines) < MOST_IN_HISTORY)


def _is_named(incident: Headline, target: Target) -> bool:
    """Whether the target names the incident's namespace, its workload, or a pod that it reported."""
    namespace = incident.workload.namespace
    if target.as_namespace in ("", namespace) or target.names(*incident.workload):
        return True
    return incident.reported_pod and target.names(namespace, "Pod", target.name)
