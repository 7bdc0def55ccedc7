"""Many alerts in one message, grouped by the cause that they share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bot.incidents.incident import Incident, Outcome, Stage
from bot.incidents.outbox import Message
from bot.model.text import Count, Fact, Mention, Strong, joined, listing, say
from bot.views.document import Action, Actions, Context, Page, Part, RenderContext, text
from bot.views.messages.alert import MOST_GROUPS, by_shared_cause, names, ping, where
from bot.views.render.inline import bullet

_ENDINGS = {
    Outcome.STARTED: "{count} started",
    Outcome.REMOVED: "{count} removed without running",
    Outcome.IGNORED: "{count} now ignored",
}


def fold(message: Message, incidents: Sequence[Incident], mention: str, context: RenderContext) -> Page:
    stuck = [each for each in incidents if each.concerns(message.channel)]
    over = [each for each in incidents if each.stage == Stage.RESOLVED]
    left = [each for each in incidents if each.stage != Stage.RESOLVED and not each.concerns(message.channel)]
    total = say("{count} workloads" if len(incidents) > 1 else "1 workload", count=str(len(incidents)))
    page = _open(stuck, total, len(incidents), mention, context) if stuck else _resolved(over, total, context)
    if over and stuck:
        page.footer.append(Context(say("No longer stuck: {names}.", names=names(over, 3))))
    if left:
        words = "No longer held up by failed nodes, and left to the team: {names}."
        page.footer.append(Context(say(words, names=names(left, 3))))
    if stuck:
        page.footer += _controls(message, stuck, context)
    return page


def _resolved(over: Sequence[Incident], total: Fact, context: RenderContext) -> Page:
    title = say("Resolved: {total}{where}", total=total, where=where(context))
    lines = (
        bullet(say("{why}: {names}", why=why, names=names(members)))
        for why, members in by_shared_cause(over, context)[:MOST_GROUPS]
    )
    endings = Counter(each.outcome or Outcome.REMOVED for each in over).most_common()
    how = joined(say(_ENDINGS[outcome], count=count) for outcome, count in endings)
    return Page(title, [text(say("✅ {title}", title=Strong(title)), *lines), Context(how)])


def _open(stuck: Sequence[Incident], total: Fact, size: int, mention: str, context: RenderContext) -> Page:
    groups = by_shared_cause(stuck, context)
    gist = groups[0][0]
    if len(groups) > 1:
        gist = say("{count} causes, most often {why}", count=len(groups), why=gist)
    if len(stuck) < size:
        total = say("{count} of {total} still", count=str(len(stuck)), total=total)
    title = say("{total} stuck{where}: {gist}", total=total, where=where(context), gist=gist)
    count = Strong(say("{count} stuck", count=Count(len(stuck), "workload is", "workloads are")))
    pods = Count(sum(each.facts.replicas.stuck for each in stuck), "pod")
    page = Page(
        joined((title, ping(mention)), " "), [text(joined((count, pods, context.cluster_label, ping(mention))))]
    )
    for why, members in groups[:MOST_GROUPS]:
        page.parts.append(
            text(Strong(say("{count}: {why}", count=Count(len(members), "workload"), why=why)), names(members))
        )
    if rest := [each for _, members in groups[MOST_GROUPS:] for each in members]:
        page.footer.append(Context(say("{count} with other causes: {names}.", count=len(rest), names=names(rest, 3))))
    return page


def _controls(message: Message, stuck: Sequence[Incident], context: RenderContext) -> Iterator[Part]:
    own = (each for each in stuck if each.channel == message.channel)
    if muted := [each for each in own if each.muted_until and each.muted_until > context.now]:
        yield Context(say("Muted: {names}.", names=names(muted, 3)))
    buttons = [("Details", Action.ASK_DETAILS, "explain"), ("Capacity", Action.ASK_CAPACITY, "capacity")]
    if all(each.acknowledged_by for each in stuck):
        people = dict.fromkeys(each.acknowledged_by for each in stuck)
        yield Context(say("Acknowledged by {who}", who=listing(map(Mention, people))))
    else:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE_ALL, str(message.id)))
    yield Actions(buttons)
