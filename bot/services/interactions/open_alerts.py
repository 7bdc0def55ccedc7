"""Acknowledges alerts and asks platform about them, and finds those that are meant where no button says which."""

from collections.abc import Sequence

from bot.commands.requests import Acknowledge, AlertRequest
from bot.commands.sentences.slots import MOST_OFFERS
from bot.commands.targets import Target
from bot.commands.vocabulary import NotFollowed, Offer
from bot.incidents.incident import Incident, Stage
from bot.model.errors import UsageError
from bot.model.text import Fact, Mention, say
from bot.services.alerting.asks import AskResult, ask_platform
from bot.services.interactions.cluster_answers import ClusterAnswers
from bot.views.finding import name_of, target_of
from bot.views.messages.wording import in_cluster, workload_names

_OVER = "That is over already."
_CONFIRMATIONS = {
    AskResult.SENT: "Sent to platform, with your name and a link to this alert.",
    AskResult.SENT_BEFORE: "Platform has been asked already.",
    AskResult.OVER: _OVER,
}


def alerts_meant(request: AlertRequest, clusters: Sequence[ClusterAnswers]) -> dict[ClusterAnswers, list[Incident]]:
    """Without a name or a thread, it has to be the only one."""
    found = {cluster: incidents for cluster in clusters if (incidents := _open_alerts(request, cluster))}
    workloads = list(dict.fromkeys(incident.workload for incidents in found.values() for incident in incidents))
    if not workloads:
        raise UsageError("I have no open alert about that, so nothing was done.")
    if len(workloads) > 1 and request.target == Target() and request.among is None:
        command = "ack" if isinstance(request, Acknowledge) else "ask-platform"
        offers = [Offer(name_of(each), f"{command} {target_of(each)}") for each in workloads[:MOST_OFFERS]]
        raise NotFollowed(f"{len(workloads)} alerts are open, so nothing was done yet. Which one?", offers)
    return found


def _open_alerts(request: AlertRequest, cluster: ClusterAnswers) -> list[Incident]:
    target, audience = request.target, cluster.requester.context.audience
    of_pod = cluster.names_among({target.name}).workloads.get(target.name, ()) if target.name else ()
    with cluster.database.reading() as records:
        meant = []
        for workload, identifier in records.incidents.active_ids().items():
            is_its_pod = workload in of_pod and target.names(workload.namespace, "Pod", target.name)
            is_named = target.as_namespace in ("", workload.namespace) or target.names(*workload) or is_its_pod
            if is_named and audience.owns(workload) and (request.among is None or workload in request.among):
                meant.append(identifier)
        return [incident for incident in records.incidents.with_ids(meant) if incident.stage == Stage.OPEN]


def acknowledge(incidents: Sequence[Incident], cluster: ClusterAnswers) -> Fact:
    requester = cluster.requester
    if not cluster.mutes.acknowledge(requester, incidents):
        return _OVER
    earlier = {incident.acknowledged_by for incident in incidents} - {requester.user}
    if len(incidents) == 1 and any(earlier) and not requester.is_platform:
        return say("{who} has acknowledged it already.", who=Mention(earlier.pop()))
    words = "Acknowledged. {who} is on {names}{where}, and there will be no reminders."
    names = workload_names(incidents, most=3)
    return say(words, who=Mention(requester.user), names=names, where=in_cluster(requester.context))


def ask_platform_for(incidents: Sequence[Incident], cluster: ClusterAnswers) -> Fact:
    requester, settings = cluster.requester, cluster.cluster.settings
    if all(incident.channel == settings.channel for incident in incidents):
        return "That alert is in the platform's own channel already."
    with cluster.database.writing() as records:
        identifiers = [incident.id for incident in incidents]
        return _CONFIRMATIONS[
            ask_platform(records, identifiers, settings, user=requester.user, now=requester.context.now)
        ]
