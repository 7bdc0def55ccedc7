"""Many alerts in one message, grouped by the cause that they share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bot.incidents.incident import Incident, Outcome, Stage
from bot.incidents.outbox import Message
from bot.model.text import Count, Fact, Mention, Strong, joined, listing, say
from bot.views.document import Action, Actions, Context, Page, Part, RenderContext, text
from bot.views.messages.wording import (
    MAX_SHARED_CAUSES,
    SharedCause,
    by_shared_cause,
    in_cluster,
    mention_if_any,
    workload_names,
)
from bot.views.render.inline import bullet

_MAX_NAMES_PER_CAUSE = 6
_MAX_NAMES_IN_FOOTER = 3
_OUTCOME_COUNTS = {
    Outcome.STARTED: "{count} started",
    Outcome.REMOVED: "{count} removed without running",
    Outcome.IGNORED: "{count} now ignored",
    None: "{count} ended",  # in a way that only a later release knows
}


def alert_group(message: Message, incidents: Sequence[Incident], mention: str, context: RenderContext) -> Page:
    """The message of an alert group, as its incidents stand now."""
    stuck = []
    resolved = []
    left_to_team = []  # still stuck, but no longer this channel's concern
    for incident in incidents:
        if incident.stage == Stage.RESOLVED:
            resolved.append(incident)
        elif incident.concerns(message.channel):
            stuck.append(incident)
        else:
            left_to_team.append(incident)

    if stuck:
        page = _open_group(stuck, context, group_size=len(incidents), mention=mention)
    else:
        page = _resolved_group(resolved, context, group_size=len(incidents))
    if stuck and resolved:
        page.footer.append(_footer_note("No longer stuck: {names}.", resolved))
    if left_to_team:
        template = "No longer held up by failed nodes, and left to the team: {names}."
        page.footer.append(_footer_note(template, left_to_team))
    if stuck:
        page.footer += _status_and_buttons(message, stuck, context)
    return page


def _footer_note(template: str, incidents: Sequence[Incident]) -> Context:
    return Context(say(template, count=len(incidents), names=workload_names(incidents, _MAX_NAMES_IN_FOOTER)))


def _workload_count(count: int) -> Fact:
    return say("{count} workloads", count=str(count)) if count > 1 else "1 workload"


def _resolved_group(resolved: Sequence[Incident], context: RenderContext, *, group_size: int) -> Page:
    title = say("Resolved: {workloads}{where}", workloads=_workload_count(group_size), where=in_cluster(context))
    lines = []
    for cause in by_shared_cause(resolved, context)[:MAX_SHARED_CAUSES]:
        names = workload_names(cause.incidents, _MAX_NAMES_PER_CAUSE)
        lines.append(bullet(say("{cause}: {names}", cause=cause.description, names=names)))
    outcomes = Counter(incident.outcome for incident in resolved)
    outcomes_line = joined(say(_OUTCOME_COUNTS[outcome], count=count) for outcome, count in outcomes.most_common())
    return Page(title, [text(say("✅ {title}", title=Strong(title)), *lines), Context(outcomes_line)])


def _open_group(stuck: Sequence[Incident], context: RenderContext, *, group_size: int, mention: str) -> Page:
    causes = by_shared_cause(stuck, context)
    title = _open_title(causes, context, stuck_count=len(stuck), group_size=group_size)
    workloads = say("{count} stuck", count=Count(len(stuck), "workload is", "workloads are"))
    pods = Count(sum(incident.facts.replicas.stuck for incident in stuck), "pod")
    heading = joined((Strong(workloads), pods, context.cluster_label, mention_if_any(mention)))
    page = Page(joined((title, mention_if_any(mention)), " "), [text(heading)])

    for cause in causes[:MAX_SHARED_CAUSES]:
        line = say("{count}: {cause}", count=Count(len(cause.incidents), "workload"), cause=cause.description)
        page.parts.append(text(Strong(line), workload_names(cause.incidents, _MAX_NAMES_PER_CAUSE)))

    with_other_causes = []
    for cause in causes[MAX_SHARED_CAUSES:]:
        with_other_causes += cause.incidents
    if with_other_causes:
        page.footer.append(_footer_note("{count} with other causes: {names}.", with_other_causes))
    return page


def _open_title(causes: Sequence[SharedCause], context: RenderContext, *, stuck_count: int, group_size: int) -> Fact:
    workloads = _workload_count(group_size)
    if stuck_count < group_size:
        workloads = say("{count} of {workloads} still", count=str(stuck_count), workloads=workloads)
    gist = causes[0].description
    if len(causes) > 1:
        gist = say("{count} causes, most often {cause}", count=len(causes), cause=gist)
    return say("{workloads} stuck{where}: {gist}", workloads=workloads, where=in_cluster(context), gist=gist)


def _status_and_buttons(message: Message, stuck: Sequence[Incident], context: RenderContext) -> Iterator[Part]:
    muted = []
    for incident in stuck:
        if incident.channel != message.channel:
            continue  # a mute in a team's channel does not silence this one
        if incident.muted_until and incident.muted_until > context.now:
            muted.append(incident)
    if muted:
        yield _footer_note("Muted: {names}.", muted)

    buttons = [("Details", Action.ASK_DETAILS, "explain"), ("Capacity", Action.ASK_CAPACITY, "capacity")]
    if all(incident.acknowledged_by for incident in stuck):
        users = dict.fromkeys(incident.acknowledged_by for incident in stuck)
        yield Context(say("Acknowledged by {who}", who=listing(map(Mention, users))))
    else:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE_ALL, str(message.id)))
    yield Actions(buttons)
