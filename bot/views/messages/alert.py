"""The alert about one workload, and the replies in its thread."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.outbox import MessageSubject
from bot.model.causes import Cause, PodState
from bot.model.impact import IMPACT_LABELS, Impact
from bot.model.text import Count, Fact, Mention, Since, Span, Strong, capitalised, joined, listing, say
from bot.views import brief
from bot.views.document import Action, Actions, Context, Page, RenderContext, one_line, text
from bot.views.finding import name_of, runbook, stuck_pods_line, titled
from bot.views.messages import next_questions
from bot.views.messages.wording import (
    MAX_SHARED_CAUSES,
    by_shared_cause,
    describe_outcome,
    hit_of,
    in_cluster,
    mention_if_any,
    past_root_cause,
    workload_names,
)
from bot.views.render.inline import bullet

# What a thread reply says about each transition that gets one.
_NEWS = {
    Transition.NEW_CAUSE: "the cause has changed",
    Transition.NONE_READY: "no replica is ready any more",
    Transition.WORSENED: "it has got worse",
    Transition.TENFOLD: "it has grown to {pods}",
    Transition.REOPENED: "stuck again",
    Transition.JOINED: "held up too",
    Transition.LEFT_TO_TEAM: "still stuck, and no longer for platform to mend",
    Transition.REMINDER: "still stuck, after {time}",
}
_IS_BACK = "held up, as the trouble is back"  # for a root cause, whose workloads may be others this time
_MOST_BARE_NAMES = 30
_NEWS_WITH_FIX = (Transition.NEW_CAUSE, Transition.REOPENED, Transition.LEFT_TO_TEAM)


class Addressee(NamedTuple):
    """Who reads an alert."""

    mention: str = ""
    is_team: bool = False  # the channel is not the default one
    platform_knows: bool = False  # of the root cause
    root_cause_muted_until: datetime | None = None


def alert(incident: Incident, to: Addressee, context: RenderContext) -> Page:
    if incident.stage == Stage.RESOLVED:
        return _resolved_alert(incident, context)
    return _open_alert(incident, to, context)


def _resolved_alert(incident: Incident, context: RenderContext) -> Page:
    workload, why = incident.workload, incident.facts.why
    lasted = Span(incident.lasted(context.now))
    title = say("Resolved: {name}{where}, after {time}", name=name_of(workload), where=in_cluster(context), time=lasted)
    heading = say("✅ {resolved}: {name}", resolved=Strong("Resolved"), name=titled(workload))
    body = say("Stuck for {time}; {outcome}.", time=lasted, outcome=describe_outcome(incident))
    summary = say("{cause}.", cause=capitalised(past_root_cause(why.root_cause))) if why.root_cause else why.summary
    cause = say("It was: {summary}", summary=summary)
    return Page(title, [text(joined((heading, context.cluster_label)), body), Context(cause)])


def _open_alert(incident: Incident, to: Addressee, context: RenderContext) -> Page:
    facts, hit = incident.facts, hit_of(incident)
    mention = mention_if_any(to.mention)
    small_print = joined(
        (
            incident.workload.plain_kind,
            stuck_pods_line(facts.replicas, Since(incident.since)),
            runbook(facts.to_tell.cause, incident.workload, context),
            *_status_notes(incident, to, context),
        )
    )
    parts = brief.brief_parts(
        hit,
        [facts.to_tell] if facts.is_being_mended else facts.explanations,
        context,
        heading=joined((brief.status_line(hit), context.cluster_label, mention)),
        small_print=small_print,
        instead_of_fix=_instead_of_fix(incident, to),
    )
    return Page(
        joined((_title(incident, context), mention), " "),
        list(parts),
        [_buttons(incident, to), *_next_questions(incident)],
    )


def _title(incident: Incident, context: RenderContext) -> Fact:
    facts, workload = incident.facts, incident.workload
    state = IMPACT_LABELS[incident.impact]
    if not workload.behavior.serves and incident.impact != Impact.WAITING:
        state = "stuck"
    return say(
        "{name} is {state}{where}, {ready} of {desired} ready: {gist}",
        name=name_of(workload),
        state=state,
        where=in_cluster(context),
        ready=facts.replicas.ready,
        desired=facts.replicas.desired,
        gist=facts.root_cause.headline if facts.root_cause else facts.to_tell.cause.gist,
    )


def _instead_of_fix(incident: Incident, to: Addressee) -> Fact | None:
    """A team is offered no way round a root cause, since every team would be promised the same room."""
    facts = incident.facts
    if incident.clear_since:
        return "Nothing is stuck just now; waiting to see that it lasts."
    if facts.overdue:
        return "The new node is overdue. Platform should find out why it has not come."
    if facts.is_being_mended:
        progress = "a node is on its way" if facts.explanations[0].scaling_since else "its pods are about to start"
        if facts.cause == Cause.NOT_READY:
            progress = "its pods have started, and are not ready yet"
        return say("That is being mended: {progress}.", progress=progress)
    if facts.can_wait and not incident.workload.is_bare_pod:
        return "Wait: running Jobs hold what it needs, and free that as they end."
    if to.is_team and facts.waits_for_platform:
        return "Platform has been told." if to.platform_knows else "That is for platform to mend."
    if facts.to_tell.awaits_fixes:
        return "The fix is being worked out. Details has it now."
    return None


def _status_notes(incident: Incident, to: Addressee, context: RenderContext) -> list[Fact]:
    notes = platform_notes([incident]) if to.is_team else []
    if incident.facts.can_wait and incident.workload.is_bare_pod:
        notes.append("Made by hand, so nobody is pinged")
    is_noted = to.is_team and incident.acknowledged_by == incident.told.platform_acknowledged_by
    if incident.acknowledged_by and not is_noted:
        notes.append(say("Acknowledged by {who}", who=Mention(incident.acknowledged_by)))
    if incident.muted_until and incident.muted_until > context.now:
        notes.append(muted_note(incident.muted_until, context))
    return notes


def muted_note(until: datetime, context: RenderContext) -> Fact:
    return say("Muted for another {time}", time=Span((until - context.now).total_seconds()))


def platform_notes(incidents: Sequence[Incident]) -> list[Fact]:
    """For a team: that the platform was asked, and who of it has taken that on."""
    notes: list[Fact] = []
    told = [incident.told for incident in incidents]
    if askers := dict.fromkeys(each.asked_by for each in told if each.asked_by):
        notes.append(say("Sent to platform by {who}", who=listing(map(Mention, askers))))
    elif handed_over := [incident for incident in incidents if incident.told.handed_over]:
        which = "" if len(handed_over) == len(incidents) else say(": {names}", names=workload_names(handed_over, 3))
        notes.append(say("Sent to platform{which}", which=which))
    if helpers := dict.fromkeys(each.platform_acknowledged_by for each in told if each.platform_acknowledged_by):
        notes.append(say("Acknowledged by {who} for platform", who=listing(map(Mention, helpers))))
    return notes


def _buttons(incident: Incident, to: Addressee) -> Actions:
    buttons = [("Details", Action.DETAILS)]
    if to.is_team:
        buttons.append(("Ask platform", Action.ASK_PLATFORM))
    if not incident.acknowledged_by:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE))
    is_about_root_cause = incident.facts.root_cause is not None and not to.is_team
    buttons.append(("Mute 1 h", Action.MUTE_ROOT_CAUSE_HOUR if is_about_root_cause else Action.MUTE_HOUR))
    if incident.facts.to_tell.cause.info.state == PodState.UNSCHEDULABLE:
        buttons.append(("Capacity", Action.CAPACITY))
    return Actions([(label, action, str(incident.id)) for label, action in buttons])


def _next_questions(incident: Incident) -> list[Actions]:
    """Only those that have something to tell. A root cause leaves a team nothing to try."""
    explanation = incident.facts.to_tell
    if incident.facts.root_cause or incident.facts.is_being_mended or explanation.is_expected_wait:
        return []
    dull = {"changes": not explanation.change, "fixes": len(explanation.advice) < 2}
    buttons = next_questions.about(incident.workload, explanation.cause, but=[topic for topic in dull if dull[topic]])
    return [Actions(buttons)] if buttons else []


def reply(subject: MessageSubject, incidents: Sequence[Incident], context: RenderContext) -> Page:
    """News in the thread of an alert. In the thread of an alert group, it can be about several incidents."""
    transition = Transition(subject.change)
    news = say(
        _IS_BACK if subject.root_cause and transition == Transition.REOPENED else _NEWS[transition],
        pods=Count(sum(incident.facts.replicas.stuck for incident in incidents), "stuck pod"),
        time=Since(min(incident.since for incident in incidents)),
    )
    mention = mention_if_any(subject.mention)
    names = workload_names(incidents, most=3)

    if len(incidents) > 1:
        title = joined((say("{names}: {news}", names=names, news=news), mention), " ")
        lines = []
        for cause in by_shared_cause(incidents, context)[:MAX_SHARED_CAUSES]:
            lines.append(bullet(say("{count}: {cause}", count=len(cause.incidents), cause=cause.description)))
        return Page(title, [text(title, *lines)])

    [incident] = incidents
    hit, explanation = hit_of(incident), incident.facts.to_tell
    in_title = say("now {impact}", impact=brief.impact_words(hit)) if transition == Transition.WORSENED else news
    title = joined((say("{names}: {news}", names=names, news=in_title), mention), " ")
    heading = joined((Strong(capitalised(news)), brief.status_line(hit), mention))
    to_do: list[Fact] = []
    if transition in _NEWS_WITH_FIX and explanation.advice and not incident.facts.root_cause:
        to_do = brief.fix_lines(explanation.advice[0])
    return Page(title, [text(heading, explanation.summary, *to_do)])


def names_only(incidents: Sequence[Incident], mention: str, context: RenderContext) -> Page:
    """In place of a message that cannot be composed. It reads nothing that a diagnosis wrote."""
    stuck = [incident for incident in incidents if incident.stage != Stage.RESOLVED]
    title = say(
        "{state}{where}: {names}",
        state="Stuck" if stuck else "Resolved",
        where=in_cluster(context),
        names=workload_names(stuck or incidents, _MOST_BARE_NAMES),
    )
    return one_line(joined((title, mention_if_any(mention) if stuck else None), " "))


def moved() -> Page:
    return one_line("This alert is now routed to another channel.")
