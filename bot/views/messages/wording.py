"""The wording about incidents that alerts, alert groups, the digest and history share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from bot.incidents.incident import Ending, Incident, IncidentSummary, Outcome, Stage
from bot.model.findings import Explanation, RootCause, RootKind
from bot.model.text import Fact, Mention, joined, listing, say
from bot.views.brief import Hit
from bot.views.document import RenderContext
from bot.views.failures import not_shown
from bot.views.finding import name_of
from bot.views.render.inline import plain

MAX_SHARED_CAUSES = 8  # in one message

_AnyIncident = TypeVar("_AnyIncident", Incident, IncidentSummary)

_OUTCOMES = {
    Outcome.STARTED: "its pods started",
    Outcome.REMOVED: "its pods were removed without running",
    Outcome.IGNORED: "it is now ignored, and may still be stuck",
    None: "it ended",  # a digest's event may be over while one of its incidents has no outcome yet
}
_ENDINGS = {
    Ending.ROLLED_BACK: "it was rolled back",
    Ending.TEMPLATE_CHANGED: "its template was changed",
    Ending.NODES_ADDED: "nodes were added",
    Ending.SCALED_DOWN: "it was scaled down",
    Ending.DELETED: "it was deleted",
}
_IN_THE_PAST = {
    RootKind.POOL_AT_LIMIT: "the pool {name} reached its limit",
    RootKind.POOL_FAILING: "the pool {name} could not grow",
    RootKind.POOL_FULL: "the pool {name} ran out of room",
    RootKind.NODES_NOT_READY: "nodes failed",
    RootKind.NODE_PRESSURE: "nodes ran out of {name}",
    RootKind.DRAIN: "nodes were cordoned",
}


class SharedCause(NamedTuple):
    description: Fact
    incidents: list[Incident]


def by_shared_cause(incidents: Sequence[Incident], context: RenderContext) -> list[SharedCause]:
    """The most common cause comes first. Within a cause, the worst workload does."""
    causes: dict[str, SharedCause] = {}  # by their text, since a Phrase cannot be a key
    for incident in worst_first(incidents):
        try:
            description = _cause_of(incident)
        except Exception:
            description = not_shown("The cause")
        cause = causes.setdefault(plain(description, context), SharedCause(description, []))
        cause.incidents.append(incident)
    return sorted(causes.values(), key=lambda cause: len(cause.incidents), reverse=True)


def _cause_of(incident: Incident) -> Fact:
    if incident.stage == Stage.RESOLVED:
        return past_cause(incident.facts.why)
    if incident.facts.root_cause:
        return incident.facts.root_cause.headline
    return incident.facts.to_tell.cause.gist


def workload_names(incidents: Sequence[Incident], most: int) -> Fact:
    return listing((name_of(incident.workload) for incident in incidents), most)


def describe_outcome(incident: Incident | IncidentSummary) -> str:
    ending = incident.facts.ending
    return _ENDINGS[ending] if ending and incident.outcome != Outcome.IGNORED else _OUTCOMES[incident.outcome]


def past_cause(explanation: Explanation) -> Fact:
    return past_root_cause(explanation.root_cause) if explanation.root_cause else explanation.cause.gist


def past_root_cause(root_cause: RootCause) -> Fact:
    if root_cause.kind == RootKind.POOL_FULL and not root_cause.subject:
        return "the cluster ran out of room"
    words = _IN_THE_PAST.get(root_cause.kind)
    return say(words, name=root_cause.subject) if words else root_cause.headline


def hit_of(incident: Incident | IncidentSummary) -> Hit:
    return Hit(incident.workload, incident.facts.replicas, incident.impact)


def worst_first(incidents: Iterable[_AnyIncident]) -> list[_AnyIncident]:
    return sorted(
        incidents, key=lambda incident: (-incident.impact, incident.facts.replicas.share_ready, incident.since)
    )


def mention_if_any(mention: str) -> Fact | None:
    return joined(map(Mention, mention.split()), " ") if mention else None


def channel_link(channel: str) -> Fact:
    """Slack makes a link only of an ID."""
    return channel if channel.startswith("#") else Mention(channel)


def in_cluster(context: RenderContext) -> Fact:
    """The words ` in prod`, with their leading space, or nothing for a cluster that has no name."""
    if not context.cluster_label:
        return ""
    return say(" in {cluster}", cluster=context.cluster_label)
