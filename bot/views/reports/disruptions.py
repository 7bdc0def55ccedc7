"""Pods that were made to leave."""

from collections.abc import Mapping, Sequence
from typing import Any

from bot.model.events import Disruption, describe_disruption
from bot.model.text import Count, Fact, Ref, Since, Span, Strong, joined, listing, say
from bot.reports.disruptions import by_reason
from bot.views.document import Context, Divider, Page, RenderContext, Table, text
from bot.views.render.csv import Sheet
from bot.views.render.inline import bullet

_MOST_IN_CHAT = 10


def reasons_line(counts: Mapping[str, int]) -> Fact:
    return listing(
        (say("{count} {how}", count=count, how=describe_disruption(reason)) for reason, count in counts.items()), 8
    )


def _preemptor(each: Disruption) -> Fact:
    return Ref("Pod", *each.preemptor) if each.preemptor else ""


def page(found: Sequence[Disruption], window: float | None, context: RenderContext) -> Page:
    period = say(" in the last {time}", time=Span(window)) if window else ""
    title = say("{count} disrupted{period}", count=Count(len(found), "pod was", "pods were"), period=period)
    result = Page(
        title, [text(joined((Strong(title), context.cluster_label)), reasons_line(by_reason(found)) if found else None)]
    )
    if context.in_chat:
        lines = (
            joined(
                (
                    Strong(f"{each.namespace}/{each.name}"),
                    describe_disruption(each.reason),
                    each.preemptor and say("for {pod}", pod=_preemptor(each)),
                    each.node and say("on {node}", node=each.node),
                    say("{time} ago", time=Since(each.at)),
                ),
                " ",
            )
            for each in found[:_MOST_IN_CHAT]
        )
        result.parts.append(text(*map(bullet, lines)))
        if len(found) > _MOST_IN_CHAT:
            result.footer.append(
                Context(say("Newest first; {count} more not shown.", count=len(found) - _MOST_IN_CHAT))
            )
        return result
    if found:
        rows: list[list[Fact]] = [
            [Since(each.at), f"{each.namespace}/{each.name}", each.reason, each.node, _preemptor(each)]
            for each in found
        ]
        result.parts += [Divider(), Table(("AGO", "POD", "REASON", "NODE", "PREEMPTOR"), rows)]
    result.footer.append(
        Context(
            "Disrupted pods vanish within seconds, so one reading shows few of them. The running bot records them all."
        )
    )
    return result


def _fields(each: Disruption) -> dict[str, Any]:
    return {
        "namespace": each.namespace,
        "name": each.name,
        "reason": each.reason,
        "at": each.at.isoformat(),
        "node": each.node or None,
        "owner": each.owner and f"{each.owner.kind}/{each.owner.name}",
        "preemptor": each.preemptor and "/".join(each.preemptor),
    }


def data(found: Sequence[Disruption]) -> dict[str, Any]:
    return {"counts": by_reason(found), "disruptions": list(map(_fields, found))}


def sheet(found: Sequence[Disruption]) -> Sheet:
    return Sheet(
        ("namespace", "name", "reason", "at", "node", "owner", "preemptor"),
        (list(_fields(each).values()) for each in found),
    )
