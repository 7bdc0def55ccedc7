"""The answer to `disruptions`: pods that were preempted, evicted or collected."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from bot.model.events import Disruption, describe_disruption
from bot.model.json_fields import means
from bot.model.text import Count, Fact, Ref, Since, Span, Strong, joined, listing, say
from bot.reports.disruptions import by_reason
from bot.views.document import Context, Divider, Page, RenderContext, Table, headed, text
from bot.views.render.csv import CsvTable
from bot.views.render.inline import bullet
from bot.views.reports.shared_data import (
    NameData,
    as_cells,
)

_MAX_IN_CHAT = 10
_ONE_READING_NOTE = (
    "Disrupted pods vanish within seconds, so one reading shows few of them. The running bot records them all."
)


def page(disruptions: Sequence[Disruption], window: float | None, context: RenderContext) -> Page:
    """`window` is how many seconds back the question looked, if it set a limit."""
    title = say("{count} disrupted", count=Count(len(disruptions), "pod was", "pods were"))
    if window:
        title = say("{title} in the last {time}", title=title, time=Span(window))
    reasons = reasons_line(by_reason(disruptions)) if disruptions else None
    result = headed(title, context, reasons)

    if context.in_chat:
        result.parts.append(text(*map(_chat_line, disruptions[:_MAX_IN_CHAT])))
        left_out = len(disruptions) - _MAX_IN_CHAT
        if left_out > 0:
            result.footer.append(Context(say("Newest first; {count} more not shown.", count=left_out)))
        return result

    if disruptions:
        rows = [_table_row(disruption) for disruption in disruptions]
        result.parts += [Divider(), Table(("AGO", "POD", "REASON", "NODE", "PREEMPTOR"), rows)]
    result.footer.append(Context(_ONE_READING_NOTE))
    return result


def reasons_line(counts: Mapping[str, int]) -> Fact:
    reasons = [say("{count} {how}", count=count, how=describe_disruption(reason)) for reason, count in counts.items()]
    return listing(reasons, most=8)


def _chat_line(disruption: Disruption) -> Fact:
    pieces: list[Fact] = [Strong(f"{disruption.namespace}/{disruption.name}"), describe_disruption(disruption.reason)]
    if disruption.preemptor:
        pieces.append(say("for {pod}", pod=_preemptor(disruption)))
    if disruption.node:
        pieces.append(say("on {node}", node=disruption.node))
    pieces.append(say("{time} ago", time=Since(disruption.at)))
    return bullet(joined(pieces, " "))


def _table_row(disruption: Disruption) -> list[Fact]:
    pod = f"{disruption.namespace}/{disruption.name}"
    return [Since(disruption.at), pod, disruption.reason, disruption.node, _preemptor(disruption)]


def _preemptor(disruption: Disruption) -> Fact:
    """The preemptor may be another team's pod, so it is a Ref, which is masked for those who may not see it."""
    if disruption.preemptor is None:
        return ""
    namespace, name = disruption.preemptor
    return Ref("Pod", namespace, name)


class DisruptionData(NameData):
    """A pod that was preempted, evicted or garbage collected."""

    reason: str
    at: Annotated[str, means("A time in RFC 3339.")]
    node: str | None
    owner: Annotated[str | None, means("As `kind/name`.")]
    preemptor: Annotated[str | None, means("A pod, as `namespace/name`.")]


class DisruptionsData(TypedDict):
    counts: Annotated[dict[str, int], means("By reason.")]
    disruptions: Annotated[list[DisruptionData], means("The newest first.")]


def data(disruptions: Sequence[Disruption]) -> DisruptionsData:
    return {"counts": by_reason(disruptions), "disruptions": [_fields(disruption) for disruption in disruptions]}


def csv_table(disruptions: Sequence[Disruption]) -> CsvTable:
    rows = [as_cells(_fields(disruption)) for disruption in disruptions]
    return CsvTable(("namespace", "name", "reason", "at", "node", "owner", "preemptor"), rows)


def _fields(disruption: Disruption) -> DisruptionData:
    owner = disruption.owner
    return {
        "namespace": disruption.namespace,
        "name": disruption.name,
        "reason": disruption.reason,
        "at": disruption.at.isoformat(),
        "node": disruption.node or None,
        "owner": f"{owner.kind}/{owner.name}" if owner else None,
        "preemptor": "/".join(disruption.preemptor) if disruption.preemptor else None,
    }
