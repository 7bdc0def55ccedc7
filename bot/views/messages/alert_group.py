"""Many workloads in one message: all that a root cause holds up, or a storm of alerts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.incidents.incident import Incident, Stage
from bot.incidents.outbox import Message
from bot.model.findings import RootCause, RootKind
from bot.model.impact import Impact
from bot.model.text import Count, Fact, Listing, Mention, Phrase, Strong, joined, listing, say
from bot.views import brief
from bot.views.document import Action, Actions, Button, Context, Page, Part, RenderContext, Status, text
from bot.views.finding import name_of, runbook
from bot.views.messages.alert import Addressee, muted_note, platform_notes
from bot.views.messages.wording import (
    MAX_SHARED_CAUSES,
    by_shared_cause,
    describe_outcome,
    hit_of,
    in_cluster,
    mention_if_any,
    workload_names,
    worst_first,
)
from bot.views.render.inline import bullet

_MAX_NAMES_PER_ROOT_CAUSE = 12  # for each impact
_MAX_NAMES_PER_CAUSE = 6
_MAX_NAMES_IN_FOOTER = 3


def alert_group(
    message: Message, incidents: Sequence[Incident], to: Addressee, context: RenderContext, *, size: int
) -> Page:
    """The message of an alert group, as its incidents stand now. `size` also counts resolved ones that are left out."""
    stuck = []
    resolved = []
    left = []  # still stuck, but no longer this message's concern
    for incident in worst_first(incidents):
        if incident.stage == Stage.RESOLVED:
            resolved.append(incident)
        elif message.concerns(incident):
            stuck.append(incident)
        else:
            left.append(incident)

    if stuck:
        title = joined((_open_title(stuck, context, group_size=size), mention_if_any(to.mention)), " ")
        show = _root_cause_parts if message.subject.root_cause else _storm_parts
        page = Page(title, list(show(stuck, joined((context.cluster_label, mention_if_any(to.mention))), context)))
    else:
        page = _resolved_group(resolved, context, group_size=size)
    if stuck and resolved:
        names = (name_of(incident.workload) for incident in resolved)
        over = listing(names, _MAX_NAMES_IN_FOOTER, total=size - len(stuck) - len(left))
        page.footer.append(Context(say("No longer stuck: {names}.", names=over)))
    if left:
        page.footer.append(_footer_note("Now stuck for another reason, and told of elsewhere: {names}.", left))
    if stuck:
        page.footer += [*_status(message, stuck, to, context), _buttons(message, stuck, to)]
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
    outcomes = Counter(describe_outcome(incident) for incident in resolved)
    endings = joined(
        say("{count} × {outcome}", count=count, outcome=outcome) for outcome, count in outcomes.most_common()
    )
    return Page(title, [text(say("✅ {title}", title=Strong(title)), *lines), Context(endings)])


def _open_title(stuck: Sequence[Incident], context: RenderContext, *, group_size: int) -> Fact:
    workloads = _workload_count(group_size)
    if len(stuck) < group_size:
        workloads = say("{count} of {workloads} still", count=str(len(stuck)), workloads=workloads)
    causes = by_shared_cause(stuck, context)
    gist = causes[0].description
    if len(causes) > 1:
        gist = say("{count} causes, most often {cause}", count=len(causes), cause=gist)
    down = [incident for incident in stuck if incident.impact == Impact.DOWN]
    return say(
        "{workloads} stuck{where}, {down} down: {gist}",
        workloads=workloads,
        where=in_cluster(context),
        down=len(down) or "none",
        gist=gist,
    )


def _root_cause_parts(stuck: Sequence[Incident], to_whom: Listing, context: RenderContext) -> Iterator[Part]:
    root_cause = _latest_root_cause(stuck)
    if all(incident.facts.is_being_mended or incident.clear_since for incident in stuck):
        root_cause = replace(root_cause, need=(), advice=None, detail=say("That is being mended."))
    elif len(stuck) == 1:
        root_cause = replace(root_cause, detail=root_cause.detail or _own_summary(stuck[0]))
    heading = joined((brief.root_cause_line(root_cause), *to_whom.items))
    hits = [hit_of(incident) for incident in stuck]
    yield from brief.root_cause_parts(root_cause, hits, context, heading=heading, most=_MAX_NAMES_PER_ROOT_CAUSE)
    if link := runbook(stuck[0].facts.to_tell.cause, stuck[0].workload, context):
        yield Context(link)


def _latest_root_cause(stuck: Sequence[Incident]) -> RootCause:
    """Every incident that it still holds up has the same. One that is on the mend has an older one."""
    still_held = [each for each in stuck if each.is_stuck and each.facts.explanations[0].root_cause]
    facts = (still_held or stuck)[0].facts
    assert facts.root_cause is not None
    own_advice = next(iter(facts.to_tell.advice), None)
    return replace(facts.root_cause, advice=facts.root_cause.advice or own_advice)


def _own_summary(incident: Incident) -> Phrase | None:
    """That of a pool that is lost would only repeat the headline."""
    explanation = incident.facts.to_tell
    is_loss = explanation.root_cause is not None and explanation.root_cause.kind == RootKind.POOL_LOST
    return None if is_loss else explanation.summary


def _storm_parts(stuck: Sequence[Incident], to_whom: Listing, context: RenderContext) -> Iterator[Part]:
    workloads = say("{count} stuck", count=Count(len(stuck), "workload is", "workloads are"))
    pods = Count(sum(incident.facts.replicas.stuck for incident in stuck), "pod")
    yield text(joined((Strong(workloads), pods, *to_whom.items)))
    yield from parts_by_cause(stuck, context)


def parts_by_cause(stuck: Sequence[Incident], context: RenderContext) -> Iterator[Part]:
    causes = sorted(by_shared_cause(stuck, context), key=lambda cause: cause.incidents[0].impact, reverse=True)
    for cause in causes[:MAX_SHARED_CAUSES]:
        worst = cause.incidents[0]
        line = say("{count}: {cause}", count=Count(len(cause.incidents), "workload"), cause=cause.description)
        heading = joined((Strong(line), "for platform" if worst.facts.root_cause else None))
        yield Status(worst.impact, [heading, *brief.hit_lines(map(hit_of, cause.incidents), _MAX_NAMES_PER_CAUSE)])

    with_other_causes = []
    for cause in causes[MAX_SHARED_CAUSES:]:
        with_other_causes += cause.incidents
    if with_other_causes:
        yield _footer_note("{count} with other causes: {names}.", with_other_causes)


def _status(message: Message, stuck: Sequence[Incident], to: Addressee, context: RenderContext) -> Iterator[Part]:
    muted = []
    for incident in stuck:
        if incident.channel != message.channel:
            continue  # a mute in a team's channel does not silence this one
        if incident.muted_until and incident.muted_until > context.now:
            muted.append(incident)
    if to.root_cause_muted_until:
        yield Context(muted_note(to.root_cause_muted_until, context))
    elif muted:
        yield _footer_note("Muted: {names}.", muted)
    if to.is_team and (notes := platform_notes(stuck)):
        yield Context(joined(notes))
    users = _acknowledgers(message, stuck)
    noted = {incident.told.platform_acknowledged_by for incident in stuck if to.is_team}
    if all(users) and (others := [user for user in users if user not in noted]):
        yield Context(say("Acknowledged by {who}", who=listing(map(Mention, others))))


def _acknowledgers(message: Message, stuck: Sequence[Incident]) -> list[str]:
    """With an empty name if any has none."""
    return list(dict.fromkeys(incident.acknowledger(of_platform=message.root_cause is not None) for incident in stuck))


def _buttons(message: Message, stuck: Sequence[Incident], to: Addressee) -> Actions:
    buttons: list[Button] = [("Details", Action.ASK_DETAILS, "explain")]
    capacity: Button = ("Capacity", Action.ASK_CAPACITY, "capacity")
    if message.root_cause:  # the worst workload stands for all
        buttons = [("Details", Action.DETAILS, str(stuck[0].id))]
        capacity = ("Capacity", Action.CAPACITY, str(stuck[0].id))
    if to.is_team:
        buttons.append(("Ask platform", Action.ASK_PLATFORM_ALL, str(message.id)))
    if not all(_acknowledgers(message, stuck)):
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE_ALL, str(message.id)))
    if message.root_cause:
        buttons.append(("Mute 1 h", Action.MUTE_ROOT_CAUSE_HOUR, str(stuck[0].id)))
    return Actions([*buttons, capacity])
