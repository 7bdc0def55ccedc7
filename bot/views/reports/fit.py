"""The answer to `fit`."""

from collections.abc import Sequence
from typing import Any

from bot.model.text import Count, joined, say
from bot.reports.fit import Fit
from bot.views.document import Context, Divider, Page, RenderContext, text
from bot.views.finding import ANSWER, explanation_parts, titled
from bot.views.render.csv import Sheet
from bot.views.render.inline import plain
from bot.views.reports.explain import finding_data


def page(fits: Sequence[Fit], autoscaled: bool, context: RenderContext) -> Page:
    result = Page("fit")
    for fit in fits:
        count = say("{placed} of {wanted}", placed=fit.placed, wanted=Count(fit.wanted, "pod"))
        verdict = say(
            "would stick: {count} would schedule" if fit.finding else "fits: {count} would schedule", count=count
        )
        heading = joined((titled(fit.workload), verdict))
        if fit.finding:
            result.parts += explanation_parts(
                fit.finding.explanation(fit.wanted - fit.placed), context, ANSWER, [heading]
            )
        else:
            result.parts.append(text(heading))
        result.parts += map(Context, fit.notes)
        if fit.unchecked:
            result.parts.append(Context(say("Not checked: {items}.", items=joined(fit.unchecked, "; "))))
        result.parts.append(Divider())
    growth = (
        "This cluster seems to have an autoscaler, which may add more."
        if autoscaled
        else "An autoscaler, if there is one, may add more."
    )
    result.footer.append(
        Context(say("Judged on today's nodes, and without what admission webhooks would add. {growth}", growth=growth))
    )
    return result


def data(fits: Sequence[Fit], autoscaled: bool, context: RenderContext) -> dict[str, Any]:
    workloads = [
        {
            "namespace": fit.workload.namespace,
            "workload": fit.workload.label,
            "fits": fit.finding is None,
            "replicas": fit.wanted,
            "placed": fit.placed,
            "notes": [plain(each, context) for each in fit.notes],
            "unchecked": [plain(each, context) for each in fit.unchecked],
            "why": fit.finding and finding_data(fit.finding, fit.pod, context),
        }
        for fit in fits
    ]
    return {"autoscaler_likely": autoscaled, "workloads": workloads}


def sheet(fits: Sequence[Fit], context: RenderContext) -> Sheet:
    rows = (
        (
            fit.workload.namespace,
            fit.workload.label,
            fit.wanted,
            fit.placed,
            fit.finding.cause if fit.finding else None,
            plain(fit.finding.summary, context) if fit.finding else None,
        )
        for fit in fits
    )
    return Sheet(("namespace", "workload", "replicas", "placed", "cause", "summary"), rows)
