"""One side of a diagnosis, for someone who has read the alert and asks the next question."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model.findings import ROLLOUT_CHANGE
from bot.model.text import Count, Fact, Mention, Since, Strong, capitalised, joined, say
from bot.model.workloads import Workload
from bot.reports.changes import last_rollout, last_scaling
from bot.views import brief
from bot.views.document import Context, Divider, Page, Part, RenderContext, Status, one_line, text
from bot.views.finding import advice_parts, explanation_parts, name_of, not_checked
from bot.views.render.inline import bullet
from bot.views.reports.explain import nearest_nodes, node_details
from bot.views.reports.problem_list import OnRecord, as_hit

Topic = Literal["why", "changes", "fixes", "nodes", "status"]

_MOST_IN_CHAT = 4  # workloads, and causes of each
_MOST_CHANGES = 10


def page(topic: Topic, found: Sequence[StuckWorkload], context: RenderContext, on_record: OnRecord) -> Page:
    parts_of = {"why": _why, "fixes": _fixes, "nodes": _nodes, "status": _status}[topic]
    by_workload = {stuck.workload: stuck for stuck in found}
    return _about_each(
        topic.title(), list(by_workload), lambda each: parts_of(by_workload[each], context, on_record), context
    )


def changes_page(
    found: Sequence[StuckWorkload], named: Sequence[Workload], workload_pods: WorkloadPods, context: RenderContext
) -> Page:
    by_workload = {stuck.workload: stuck for stuck in found}
    workloads = list(dict.fromkeys([*by_workload, *named]))
    if not workloads:
        return one_line("Nothing is stuck there. Name a workload, and I will tell what last changed in it.")
    result = _about_each(
        "What changed", workloads, lambda each: _changes(each, by_workload.get(each), workload_pods, context), context
    )
    result.footer.append(Context("I cannot see who made a change, nor what changed within a ConfigMap or a Secret."))
    return result


def _about_each(
    title: str, workloads: Sequence[Workload], parts_of: Callable[[Workload], Iterator[Part]], context: RenderContext
) -> Page:
    shown = workloads[:_MOST_IN_CHAT] if context.in_chat else workloads
    subject = name_of(shown[0]) if len(workloads) == 1 else Count(len(workloads), "workload")
    result = Page(say("{title}: {subject}", title=title, subject=subject))
    for workload in shown:
        result.parts += [*([Divider()] if result.parts else ()), *parts_of(workload)]
    if left_out := len(workloads) - len(shown):
        result.footer.append(
            Context(say("{count} left out. Ask about one by name.", count=Count(left_out, "more is", "more are")))
        )
    return result


def _heading(words: str, workload: Workload, context: RenderContext) -> Fact:
    return joined((say(words, name=Strong(name_of(workload))), context.cluster_label))


def _why(stuck: StuckWorkload, context: RenderContext, _: OnRecord) -> Iterator[Part]:
    yield text(_heading("What holds {name} up", stuck.workload, context))
    for diagnosis in stuck.quick.distinct[:_MOST_IN_CHAT]:
        finding = diagnosis.finding
        reasons = replace(finding.explanation(diagnosis.size), advice=())
        yield from explanation_parts(
            reasons, context, with_instructions=0, with_pod_count=len(stuck.quick.distinct) > 1
        )
        yield from nearest_nodes(diagnosis, stuck.workload_pods.snapshot, context, max_nodes=3)
        if finding.unchecked:
            yield not_checked(finding.unchecked)


def _fixes(stuck: StuckWorkload, context: RenderContext, on_record: OnRecord) -> Iterator[Part]:
    yield text(_heading("Every fix that I see for {name}, best first", stuck.workload, context))
    if note := on_record.note_for_team(stuck, context):
        yield text(say("{note} The fixes below are for this workload alone.", note=note))
    for explanation in stuck.explanations[:_MOST_IN_CHAT]:
        if len(stuck.explanations) > 1 or not explanation.advice:
            yield text(say("{pods}: {summary}", pods=Count(explanation.pods, "pod"), summary=explanation.summary))
        yield from advice_parts(explanation.advice, context, with_instructions=len(explanation.advice))
        if len(explanation.advice) < 2:
            yield Context("I see no other." if explanation.advice else "I see no fix for that.")


def _nodes(stuck: StuckWorkload, context: RenderContext, _: OnRecord) -> Iterator[Part]:
    yield text(_heading("What keeps {name} off each node", stuck.workload, context))
    for diagnosis in stuck.quick.distinct[:_MOST_IN_CHAT]:
        if diagnosis.finding.groups:
            yield from node_details(diagnosis, context)
        else:
            yield text(say("No node is being sought for it. {summary}", summary=diagnosis.finding.summary))


def _status(stuck: StuckWorkload, context: RenderContext, on_record: OnRecord) -> Iterator[Part]:
    lead = stuck.explanations[0]
    alert = on_record.alerts.get(stuck.workload)
    since = alert.since if alert else stuck.since  # an alert's clock outlives the pods that are replaced
    age = say("for {time}", time=Since(since)) if since else None
    cause = lead.root_cause.headline if lead.root_cause else lead.cause.gist
    lines: list[Fact] = [
        joined((brief.status_line(as_hit(stuck)), age, context.cluster_label)),
        say("{state}: {cause}.", state="Still waiting" if lead.is_expected_wait else "Still stuck", cause=cause),
    ]
    if lead.is_passing:
        lines.append("A node is on its way." if lead.scaling_since else "Its pods are on their way.")
    elif not lead.is_expected_wait:
        actor = "platform" if lead.root_cause else stuck.lead.actor
        words = "I see nothing on its way that would end this. The next step is for {actor}."
        lines.append(say(words, actor="the workload's own team" if actor == "team" else actor))
    if alert:
        who = alert.acknowledged_by
        on_it = say("{who} is on it.", who=Mention(who)) if who else "Nobody has acknowledged its alert."
        lines.append(joined((on_it, on_record.note_for_team(stuck, context)), " "))
    yield Status(stuck.impact, lines)


def _changes(
    workload: Workload, stuck: StuckWorkload | None, workload_pods: WorkloadPods, context: RenderContext
) -> Iterator[Part]:
    lines: list[Fact] = []
    lead = stuck.quick.lead if stuck else None
    rollout, scaling = last_rollout(workload, workload_pods), last_scaling(workload, workload_pods)
    if lead and lead.root_cause:
        lines.append(say("{event}. That is what holds it up.", event=brief.root_cause_line(lead.root_cause)))
    if lead and lead.change and not (lead.change.template == ROLLOUT_CHANGE and rollout and rollout.changes):
        lines.append(lead.change)
    if scaling and not (lead and lead.change and lead.change.template != ROLLOUT_CHANGE):
        words = "It was scaled from {before} to {after}, {time} ago."
        lines.append(say(words, before=scaling.before, after=scaling.after, time=Since(scaling.at)))
    if rollout:
        age = say(", {time} old,", time=Since(rollout.at)) if rollout.at else ""
        words = "Revision {number}{age} is the only one that the cluster keeps, so I have none to compare it with."
        if rollout.changes:
            words = "Revision {number}{age} against revision {before}:"
        elif rollout.before:
            words = "Revision {number}{age} differs from revision {before} only in fields that I do not compare."
        lines.append(say(words, number=str(rollout.revision), age=age, before=str(rollout.before)))
        lines += [bullet(capitalised(change)) for change in rollout.changes[:_MOST_CHANGES]]
        if more := rollout.changes[_MOST_CHANGES:]:
            lines.append(bullet(Count(len(more), "more change")))
    if not lines:
        lines.append("I see no change. It has no earlier revision in view to compare with.")
    if stuck and stuck.since:
        lines.append(say("Its present pods have waited for {time}.", time=Since(stuck.since)))
    yield text(_heading("What changed for {name}", workload, context), *lines)
