"""The answers to `what-if scale` and `what-if resize`. The first word is the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.model.audience import EVERYONE
from bot.model.findings import Finding, Fix
from bot.model.pods import refs
from bot.model.quantity import parse, resource_name, spell
from bot.model.text import Code, Count, Fact, Strong, joined, listing, say
from bot.reports.what_if.prospect import Prospect
from bot.reports.what_if.resize import ResizeProspect, size_in_words, sizes_in_words
from bot.reports.what_if.scale import ScaleProspect
from bot.views.brief import fix_lines
from bot.views.document import Context, Page, Part, RenderContext, text
from bot.views.finding import instructions, not_checked, target_of, titled
from bot.views.reports.fit import new_nodes_in_words
from bot.views.reports.what_if import NOTHING_CHANGED, summary_for

_MOST_FIXES = 2


def scale_page(scale: ScaleProspect, context: RenderContext) -> Page:
    prospect = scale.prospect
    now = say("{replicas} now", replicas=Count(scale.now, "replica"))
    page = _headed(scale_verdict(scale), prospect, now, context)
    lines: list[Fact | None] = list(_reasons(prospect, context))
    if scale.is_asked and prospect.would_run and prospect.replicas <= scale.now:
        lines.append(_no_growth(scale))
    if scale.beyond and not prospect.doubts:
        lines.append(_what_stops_more(scale.beyond, context, in_full=not scale.is_asked))
    page.parts += _lines(*lines, scale.owner_of_count)
    finding = prospect.obstacle or (None if scale.is_asked else scale.beyond)
    page.parts += _steps(finding.fixes[:1] if finding else (), prospect, context)
    page.footer += _small_print(prospect, (), context)
    return page


def scale_verdict(scale: ScaleProspect) -> Fact:
    prospect, most = scale.prospect, _most_replicas(scale)
    replicas = Count(prospect.replicas, "replica")
    if prospect.obstacle and scale.is_rolling and prospect.stuck_now:
        words = (
            "No: {replicas} would not run, since its rollout is stuck. Only {running} would get its present template."
        )
        return say(
            words if prospect.running else "No: {replicas} would not run, since its rollout is stuck.",
            running=prospect.running,
            replicas=replicas,
        )
    if prospect.obstacle and not prospect.running:
        return say(
            "No: {replicas} would not run{any}.",
            replicas=replicas,
            any=", not even one" if prospect.replicas > 1 else "",
        )
    if prospect.obstacle:
        today = say("Today's nodes hold {most}.", most=scale.most) if prospect.new_nodes else None
        return joined(
            (say("No: only {running} of {all} would run.", running=prospect.running, all=replicas), today), " "
        )
    if prospect.doubts:
        return say("Not sure: there is room for {replicas}, but its pods may not run.", replicas=replicas)
    if scale.is_asked and not prospect.replicas:
        return say("Yes: with 0 replicas, there is nothing to place.")
    if scale.is_asked:
        return say("Yes{condition}: {all} would run. {most}", condition=_if(prospect), all=_all(prospect), most=most)
    if prospect.new_nodes:
        words = "{most} With the nodes that an autoscaler would add, {about} {replicas} would run."
        return say(words, most=most, about="at least" if scale.is_at_least else "up to", replicas=replicas)
    about = "At least" if scale.is_at_least else "Up to"
    return say("{about} {replicas} would run today.", about=about, replicas=replicas)


def _most_replicas(scale: ScaleProspect) -> Fact:
    if not scale.most:
        return say("None fits today.")
    is_at_least = scale.is_at_least and scale.most >= scale.prospect.replicas
    return say(
        "{about} {most} today.", about="At least" if is_at_least else "Up to", most=Count(scale.most, "fits", "fit")
    )


def _no_growth(scale: ScaleProspect) -> Fact:
    if scale.prospect.replicas == scale.now:
        return say("That is what it wants now.")
    if scale.prospect.stuck_now:
        return say("It is stuck now with {count}, and that would end it.", count=scale.now)
    return say("That stops {pods}, and needs no room.", pods=Count(scale.now - scale.prospect.replicas, "pod"))


def resize_page(resize: ResizeProspect, readings: Sequence[str], context: RenderContext) -> Page:
    prospect = resize.prospect
    container = say("container {name}", name=Code(resize.container)) if resize.has_other_containers else None
    sizes = {resource: spell(resource, amount) for resource, amount in resize.now.items() if amount}
    now = say("{sizes} now", sizes=sizes_in_words(sizes)) if sizes else None
    page = _headed(resize_verdict(resize), prospect, joined((container, now)) if container or now else None, context)
    lines: list[Fact | None] = list(_reasons(prospect, context))
    if prospect.would_run and prospect.stuck_now and prospect.change:
        lines.append(say("It is stuck now, and this would end that."))
    if resize.beyond and not prospect.doubts:
        lines.append(_what_stops_more(resize.beyond, context, in_full=False))
    page.parts += _lines(*lines)
    page.parts += _steps(prospect.obstacle.fixes[:_MOST_FIXES] if prospect.obstacle else (), prospect, context)
    page.footer += _small_print(prospect, readings, context)
    return page


def resize_verdict(resize: ResizeProspect) -> Fact:
    prospect = resize.prospect
    most = _most_sizes(resize)
    if not resize.asked and prospect.obstacle:
        name = resource_name(resize.most[0].resource)
        return say("No: a rollout would not finish, whatever {name} it asks for.", name=name)
    if not resize.asked and prospect.doubts:
        return say("Not sure: there is room, but its pods may not run.")
    if not resize.asked:
        return most or say("No size fits today. A rollout would finish only{condition}.", condition=_if(prospect, " "))
    sizes = sizes_in_words(resize.asked)
    if prospect.obstacle:
        return joined((say("No: with {sizes} the rollout would not finish.", sizes=sizes), most), " ")
    if prospect.doubts:
        return say("Not sure: there is room for {sizes}, but its pods may not run.", sizes=sizes)
    yes = say(
        "Yes{condition}. With {sizes}, {all} would run.", condition=_if(prospect), sizes=sizes, all=_all(prospect)
    )
    return joined((yes, most), " ")


def _most_sizes(resize: ResizeProspect) -> Fact | None:
    """Each holds with the other requests as they are asked about, so they are alternatives."""
    sizes = []
    for resource, amount in resize.most:
        asked = resize.asked.get(resource, "0")
        if amount:
            sizes.append(
                size_in_words(resource, asked if parse(resource, asked) == amount else spell(resource, amount))
            )
    if not sizes:
        return None
    words = "Up to {sizes} fits today." if len(sizes) == 1 else "Up to {sizes}, fits today."
    return say(words, sizes=joined(sizes, ", or up to "))


def _if(prospect: Prospect, lead: str = ", ") -> Fact:
    conditions = []
    if prospect.new_nodes:
        count = Count(sum(pool.nodes for pool in prospect.new_nodes), "node")
        conditions.append(say("once an autoscaler adds {nodes}", nodes=count))
    if prospect.preempted:
        conditions.append(say("at the cost of {pods}", pods=Count(len(prospect.preempted), "preempted pod")))
    return say("{lead}{conditions}", lead=lead, conditions=listing(conditions)) if conditions else ""


def _all(prospect: Prospect) -> Fact:
    noun = "pod" if prospect.workload.behavior.one_pod_per_node else "replica"
    return say("{all} {count}", all="its" if prospect.replicas == 1 else "all", count=Count(prospect.replicas, noun))


def _headed(verdict: Fact, prospect: Prospect, about: Fact | None, context: RenderContext) -> Page:
    subject = joined((titled(prospect.workload), about, context.cluster_label))
    return Page(verdict, [text(Strong(verdict), subject)])


def _lines(*lines: Fact | None) -> list[Part]:
    section = text(*lines)
    return [section] if section.lines else []


def _reasons(prospect: Prospect, context: RenderContext) -> Iterator[Fact]:
    if prospect.new_nodes:
        words = "That counts {nodes}, if the cloud has them in stock."
        yield say(words, nodes=new_nodes_in_words(prospect.new_nodes))
    if prospect.preempted and context.audience == EVERYONE:
        yield say("The scheduler would preempt {pods}.", pods=refs(prospect.preempted))
    elif prospect.preempted:
        yield say("The scheduler would preempt pods of lower priority.")
    if prospect.obstacle:
        yield say("Where it would stop: {why}", why=summary_for(prospect.obstacle, context))
    if prospect.old_pods_stay:
        yield say("Its own old pods are in the way. {rule}", rule=prospect.old_pods_stay)
    yield from prospect.doubts


def _what_stops_more(finding: Finding, context: RenderContext, *, in_full: bool) -> Fact:
    if in_full:
        return say("What stops one more: {why}", why=summary_for(finding, context))
    return say("What stops more: {gist}.", gist=finding.cause.gist)


def _steps(fixes: Sequence[Fix], prospect: Prospect, context: RenderContext) -> Iterator[Part]:
    """A team that shares the namespace gets the commands too."""
    context = replace(context, audience=context.audience.including(prospect.workload.namespace))
    for fix in [*fixes, *filter(None, [prospect.change])]:
        yield text(*fix_lines(fix.advice))
        yield from instructions(fix.advice, context)


def _small_print(prospect: Prospect, readings: Sequence[str], context: RenderContext) -> Iterator[Part]:
    if prospect.stuck_now and not prospect.would_run:
        command = Code(f"{context.command} explain {target_of(prospect.workload)}")
        yield Context(say("It is stuck now: {command} says why.", command=command))
    yield from map(Context, readings)
    yield from map(Context, prospect.notes)
    if prospect.unchecked:
        yield not_checked(prospect.unchecked)
    yield Context(NOTHING_CHANGED)
