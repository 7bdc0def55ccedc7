"""Workloads that are short of ready pods without being stuck: a line for each, and the command for its log."""

from collections.abc import Iterator, Sequence

from bot.diagnosis.states.not_ready import NotReady
from bot.model.causes import Cause
from bot.model.text import Count, Fact, Strong, listing, say
from bot.views.document import Context, Part, RenderContext, text
from bot.views.finding import instructions, name_of
from bot.views.render.inline import plain
from bot.views.reports.shared_data import (
    Prose,
    WorkloadData,
    workload_data,
)

_MOST_IN_CHAT, _MOST_IN_TERMINAL = 3, 20


def failing(short: Sequence[NotReady]) -> list[NotReady]:
    return [each for each in short if not each.finding.is_expected_wait]


def parts(short: Sequence[NotReady], context: RenderContext) -> Iterator[Part]:
    shown = short[: _MOST_IN_CHAT if context.in_chat else _MOST_IN_TERMINAL]
    for each in shown:
        yield text(_line(each))
        if each.finding.fixes and not each.finding.is_expected_wait:
            yield from instructions(each.finding.fixes[0].advice, context)
    if rest := short[len(shown) :]:
        count = Count(len(rest), "more workload is", "more workloads are")
        names = listing((name_of(each.workload) for each in rest), 5)
        yield Context(say("{count} not ready: {names}.", count=count, names=names))


def _line(short: NotReady) -> Fact:
    words = "{name} runs, but {ready} of {wanted} {verb} ready: {why}"
    if short.finding.cause != Cause.NOT_READY:
        words = "{name} has {ready} of {wanted} ready. {why}"
    elif short.ready >= short.wanted:
        words = "{name} has {ready} of {wanted} ready, but a further pod is not: {why}"
    name, verb = Strong(name_of(short.workload)), "is" if 1 in (short.ready, short.wanted) else "are"
    return say(words, name=name, ready=short.ready, wanted=short.wanted, verb=verb, why=short.finding.summary)


class NotReadyData(WorkloadData):
    ready: int
    wanted: int
    summary: Prose


def data(short: Sequence[NotReady], context: RenderContext) -> list[NotReadyData]:
    return [
        {
            **workload_data(each.workload),
            "ready": each.ready,
            "wanted": each.wanted,
            "summary": plain(each.finding.summary, context),
        }
        for each in short
        if each.finding.cause == Cause.NOT_READY
    ]
