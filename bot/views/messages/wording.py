"""The wording about incidents that alerts, alert groups, the digest and history share."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.incidents.incident import Incident, Outcome, Stage
from bot.model.text import Fact, Mention, listing, say
from bot.views.document import RenderContext
from bot.views.finding import name_of
from bot.views.render.inline import plain

MAX_SHARED_CAUSES = 8  # in one message

_OUTCOMES = {
    Outcome.STARTED: "its pods started",
    Outcome.REMOVED: "its pods were removed without running",
    Outcome.IGNORED: "it is now ignored, and may still be stuck",
    None: "it ended",  # in a way that only a later release knows
}


class SharedCause(NamedTuple):
    description: Fact
    incidents: list[Incident]


def by_shared_cause(incidents: Sequence[Incident], context: RenderContext) -> list[SharedCause]:
    """The most common cause comes first. Within a cause, the workload with the least share of ready replicas does."""
    worst_first = sorted(incidents, key=lambda incident: (incident.facts.replicas.share_ready, incident.since))
    causes: dict[str, SharedCause] = {}  # by their text, since a Phrase cannot be a key
    for incident in worst_first:
        if incident.stage == Stage.RESOLVED:
            explanation = incident.facts.why
        else:
            explanation = incident.facts.explanations[0]
        description = explanation.shared or explanation.cause.gist
        cause = causes.setdefault(plain(description, context), SharedCause(description, []))
        cause.incidents.append(incident)
    return sorted(causes.values(), key=lambda cause: len(cause.incidents), reverse=True)


def workload_names(incidents: Sequence[Incident], most: int) -> Fact:
    return listing((name_of(incident.workload) for incident in incidents), most)


def describe_outcome(incident: Incident) -> str:
    return _OUTCOMES[incident.outcome]


def mention_if_any(mention: str) -> Fact | None:
    return Mention(mention) if mention else None


def in_cluster(context: RenderContext) -> Fact:
    """The words ` in prod`, with their leading space, or nothing for a cluster that has no name."""
    if not context.cluster_label:
        return ""
    return say(" in {cluster}", cluster=context.cluster_label)
