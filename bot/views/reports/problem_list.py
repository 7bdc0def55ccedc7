"""What is stuck, as Slack lists it: a few lines for each problem, the worst first, from one cluster or several."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from bot.diagnosis.problems import Problem, by_root_cause
from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.stuck_workloads import StuckWorkload, least_ready_first
from bot.model.causes import Cause
from bot.model.findings import RootCause
from bot.model.impact import impact_of
from bot.model.text import Code, Count, Fact, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views import brief
from bot.views.brief import Hit
from bot.views.document import Action, Button, Context, OfCluster, Page, Part, RenderContext, Status, text
from bot.views.finding import cluster_option, name_of, target_of, thread_link

_MAX_PROBLEMS = 8
_MAX_NAMES = 5


class OpenAlert(NamedTuple):
    since: datetime
    acknowledged_by: str


@dataclass(frozen=True)
class OnRecord:
    """What the running bot knows of stuck workloads from its scans."""

    root_causes: Mapping[Workload, RootCause] = field(default_factory=dict)
    threads: Mapping[Workload, str] = field(default_factory=dict)  # their addresses
    alerts: Mapping[Workload, OpenAlert] = field(default_factory=dict)  # read only for the status of a few

    def note_for_team(self, stuck: StuckWorkload, context: RenderContext) -> str | None:
        """The platform's own fix is for all that wait, so a team is not led to one that is for it alone."""
        is_team = context.audience.namespaces is not None
        is_told = stuck.workload in self.root_causes and stuck.workload in self.threads
        return "Platform has been told." if is_team and is_told and stuck.quick.lead.root_cause else None

    def thread_of(self, workloads: Sequence[StuckWorkload]) -> Fact | None:
        return thread_link(self.threads.get(stuck.workload) for stuck in workloads)


class StuckInCluster(NamedTuple):
    workloads: Sequence[StuckWorkload]
    context: RenderContext
    on_record: OnRecord
    not_ready: Sequence[NotReady] = ()


def page(
    clusters: Sequence[StuckInCluster],
    *,
    most: int = _MAX_PROBLEMS,
    below_each: Callable[[Problem, RenderContext], Sequence[Part]] = lambda *_: (),
) -> Page:
    """Something is stuck in each of the clusters."""
    cluster_of = {stuck: cluster for cluster in clusters for stuck in cluster.workloads}
    context = clusters[0].context
    workloads = least_ready_first(cluster_of, context.now)
    problems, left_out = by_root_cause(
        workloads, lambda stuck: cluster_of[stuck].on_record.root_causes.get(stuck.workload), most=most
    )
    title = title_of(problems, workloads, left_out)
    where = listing([each.context.cluster for each in clusters]) if len(clusters) > 1 else context.cluster_label
    result = Page(title, [text(joined((Strong(title), where)))])
    for problem in problems:
        cluster = cluster_of[problem.workloads[0]]
        item = _list_item(problem, cluster, label=cluster.context.cluster if len(clusters) > 1 else None)
        beside_its_own = replace(cluster.context, audience=cluster.context.audience.reach)  # as in its alert
        result.parts.append(OfCluster(beside_its_own, [item], below_each(problem, cluster.context)))
    if left_out and len(clusters) > 1:
        result.footer.append(_left_out_by_cluster([cluster_of[stuck].context.cluster for stuck in left_out], context))
    elif left_out:
        result.footer.append(left_out_note(left_out, workloads, context))
    return result


def title_of(
    problems: Sequence[Problem], workloads: Sequence[StuckWorkload], left_out: Sequence[StuckWorkload]
) -> Fact:
    starting = {problem.workloads[0] for problem in problems if problem.workloads[0].is_starting}
    stuck = [each for each in workloads if each not in starting]
    if not stuck:
        return say("{count} starting, and none is overdue", count=Count(len(starting), "workload is", "workloads are"))
    title = count_line(stuck)
    if len(problems) < len(workloads) and not left_out:
        title = say("{problems}: {count}", problems=Count(len(problems) - len(starting), "problem"), count=title)
    return (
        say("{title}, and {count} starting", title=title, count=Count(len(starting), "is", "are"))
        if starting
        else title
    )


def count_line(workloads: Sequence[StuckWorkload]) -> Fact:
    return say(
        "{workloads} stuck ({pods})",
        workloads=Count(len(workloads), "workload is", "workloads are"),
        pods=Count(sum(stuck.replicas.stuck for stuck in workloads), "pod"),
    )


def details_button(workload: Workload) -> Button:
    return "Details", Action.ASK_DETAILS, f"explain {target_of(workload)} --details"


def as_hit(stuck: StuckWorkload) -> Hit:
    return Hit(stuck.workload, stuck.replicas, stuck.impact, stuck.is_starting)


def hits_of(problem: Problem) -> list[Hit]:
    """Without a diagnosis of each: what a root cause holds up is in no queue."""
    hits = []
    for stuck in problem.workloads:
        hits.append(Hit(stuck.workload, stuck.replicas, impact_of(stuck.workload, stuck.replicas, Cause.UNKNOWN)))
    return hits


def _list_item(problem: Problem, cluster: StuckInCluster, *, label: str | None) -> Status:
    """Its command is behind the button, with what to know before running it."""
    worst = problem.workloads[0]
    thread = cluster.on_record.thread_of(problem.workloads)
    if problem.root_cause and len(problem.workloads) > 1:
        heading = joined((brief.root_cause_line(problem.root_cause), label, "for platform", thread))
        lines = [heading, *brief.hit_lines(hits_of(problem), _MAX_NAMES)]
    else:
        note = cluster.on_record.note_for_team(worst, cluster.context)
        lead = worst.quick.lead if note else worst.lead
        lines = [joined((brief.status_line(as_hit(worst)), label, thread)), joined((lead.change, lead.summary), " ")]
        if note:
            lines.append(say("→ {note}", note=note))
        elif lead.fixes:
            lines += brief.fix_lines(lead.fixes[0].advice)
    return Status(problem.impact, lines, details_button(worst.workload))


def left_out_note(
    left_out: Sequence[StuckWorkload], workloads: Sequence[StuckWorkload], context: RenderContext
) -> Context:
    example = left_out[0].workload
    namespaces = {stuck.workload.namespace for stuck in workloads}
    narrower_target = example.namespace if len(namespaces) > 1 else name_of(example)
    names = listing((name_of(stuck.workload) for stuck in left_out), most=_MAX_NAMES)
    return _not_shown(len(left_out), names, f"{context.command} {narrower_target}")


def _left_out_by_cluster(cluster_of_each: Sequence[str], context: RenderContext) -> Context:
    counts = [say("{count} in {name}", count=count, name=name) for name, count in Counter(cluster_of_each).items()]
    command = f"{context.command} {cluster_option(cluster_of_each[0])}"
    return _not_shown(len(cluster_of_each), listing(counts, most=10), command)


def _not_shown(count: int, which: Fact, command: str) -> Context:
    words = "{count} not shown: {which}. Ask about fewer: {command}"
    return Context(say(words, count=Count(count, "more workload"), which=which, command=Code(command)))
