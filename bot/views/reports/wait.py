"""What `wait` prints: a line whenever a rollout moves, and how the wait ended."""

from collections.abc import Iterator, Sequence

from bot.diagnosis.states.not_ready import with_undo
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.causes import Cause
from bot.model.controllers import Job
from bot.model.text import Count, Fact, Strong, joined, listing, say
from bot.reports.wait.holdups import Holdup, Prognosis
from bot.reports.wait.progress import Progress
from bot.reports.wait.status import NotAwaited, RolloutStatus
from bot.views import brief
from bot.views.document import Context, Divider, Page, Part, RenderContext, text
from bot.views.finding import instructions, name_of
from bot.views.reports import explain
from bot.views.reports.problem_list import OnRecord

_MOST_TOLD = 20
_MAY_BE_SLOW = "If it is only slow, raise --timeout."


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def progress_line(status: RolloutStatus) -> Fact:
    """It holds no age, so that it changes only when the rollout does."""
    controller = status.progress.controller
    holdups = () if controller and controller.is_behind else status.holdups
    told = [each for each in holdups if status.is_held or each.is_on_its_way]
    gists = dict.fromkeys(filter(None, map(_gist, told)))
    state = joined((_counts(status.progress), *gists), "; ")
    return say("{name}: {state}", name=name_of(status.progress.subject), state=state)


def _counts(progress: Progress) -> Fact:
    wanted, ready, updated, old = progress.counts
    controller = progress.controller
    if progress.is_gone:
        return "deleted"
    if controller and controller.is_behind:
        return "its controller has yet to see the change"
    if isinstance(controller, Job):
        failures = say(", {count} failed", count=controller.status.failed) if controller.status.failed else ""
        return say("{done} of {wanted} succeeded{failures}", done=ready, wanted=wanted, failures=failures)
    figures: list[Fact] = [say("{ready} of {wanted} ready", ready=ready, wanted=wanted)]
    if updated is not None and old > 0:
        figures = [
            say("{updated} of {wanted} updated, {ready} of them ready", updated=updated, wanted=wanted, ready=ready)
        ]
    if old > 0:
        figures.append(say("{pods} left", pods=Count(old, "old pod")))
    return joined(figures, ", ")


def _gist(holdup: Holdup) -> str:
    finding = holdup.finding
    gist = finding.cause.gist
    if finding.cause == Cause.NOT_READY and any(pod.restarts for pod in holdup.pods):
        gist = "a container keeps failing"
    if holdup.prognosis == Prognosis.AFTER_OTHERS:
        return f"{gist}, which may pass once other pods have started or left"
    if holdup.is_on_its_way:
        if finding.scaling_since:
            return "a node is on its way"
        if finding.awaits_scheduler or finding.cause == Cause.NOT_READY:
            return ""
        if finding.cause == Cause.PVC:
            return "its volume is being made"
    if finding.cause == Cause.UNKNOWN and not holdup.is_in_explain:
        return "halted"
    return gist


def whole_page(statuses: Sequence[RolloutStatus], not_awaited: NotAwaited) -> Page:
    rollouts = [status.progress for status in statuses]
    if len(rollouts) > 1:
        title = say("All {count} are whole.", count=Count(len(rollouts), "workload"))
    else:
        words = "{name} is complete." if isinstance(rollouts[0].controller, Job) else "{name} is whole."
        title = say(words, name=name_of(rollouts[0].subject))
    page = Page(title, [text(Strong(title))])
    by_pods = [each.subject for each in rollouts if each.controller is None and not each.subject.is_bare_pod]
    notes = {
        "Old pods are kept by a partition: {names}.": [e.subject for e in rollouts if e.counts.old > 0],
        "No pod is wanted: {names}.": [each.subject for each in rollouts if not each.counts.wanted],
        "Judged by its pods alone, since its kind is not read: {names}.": by_pods,
        "Not waited for, and stuck: {names}.": not_awaited.stuck,
    }
    for words, workloads in notes.items():
        if workloads:
            page.footer.append(Context(say(words, names=listing(map(name_of, workloads)))))
    if not_awaited.forbidden_kinds:
        words = "Not waited for, since these credentials may not list them: {kinds}."
        page.footer.append(Context(say(words, kinds=listing(not_awaited.forbidden_kinds))))
    return page


def unfinished_page(
    statuses: Sequence[RolloutStatus],
    stuck_workloads: StuckWorkloads,
    context: RenderContext,
    *,
    seconds: float,
    details: bool,
) -> Page:
    """Where one is stuck, it tells of those in trouble. At the time-out, it tells of all that are not whole."""
    unfinished = [status for status in statuses if not status.progress.is_whole]
    stuck = [status for status in unfinished if status.is_stuck]
    told = [status for status in unfinished if status.is_in_trouble or not stuck]
    names = listing(name_of(status.progress.subject) for status in stuck or unfinished)
    words = "Gave up on {names} at {time}: nothing is on its way." if stuck else "Timed out at {time}: {names}."
    title = say(words, names=names, time=clock(seconds))
    page = Page(title, [text(Strong(title))])

    explained = [status for status in told if status.holdups and status.holdups[0].is_in_explain]
    workloads = dict.fromkeys(status.progress.workload for status in explained)
    if found := list(filter(None, map(stuck_workloads.get, workloads))):
        explanation = explain.page(found, context, details=details, on_record=OnRecord())
        page.parts += [Divider(), *explanation.parts]
        page.footer += explanation.footer
    others = [status for status in told if status not in explained]
    for status in others[:_MOST_TOLD]:
        page.parts += [Divider(), *_without_stuck_pods(status, stuck_workloads, context)]
    if untold := [*others[_MOST_TOLD:], *(status for status in unfinished if status not in told)]:
        names = listing(name_of(status.progress.subject) for status in untold)
        page.parts += [Divider(), Context(say("Not yet whole either: {names}.", names=names))]
    return page


def _without_stuck_pods(
    status: RolloutStatus, stuck_workloads: StuckWorkloads, context: RenderContext
) -> Iterator[Part]:
    progress = status.progress
    heading = say("{name}: {counts}", name=Strong(name_of(progress.subject)), counts=_counts(progress))
    if not status.holdups:
        yield text(heading, "None of its pods is stuck or failing.", _MAY_BE_SLOW)
        return
    worst = status.holdups[0]
    finding = worst.finding
    if finding.cause == Cause.NOT_READY and not worst.is_on_its_way:
        finding = with_undo(finding, progress.workload, worst.pods, stuck_workloads.workload_pods)
    may_be_slow = _MAY_BE_SLOW if worst.is_on_its_way else None
    yield text(heading, joined((finding.change, finding.summary, may_be_slow), " "))
    tried, in_words = ([fix for fix in finding.fixes if fix.is_tried is is_tried] for is_tried in (True, False))
    for fix in (*tried[:1], *in_words[:1]):
        yield text(*brief.fix_lines(fix.advice))
        yield from instructions(fix.advice, context)
