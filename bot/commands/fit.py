"""Answers whether the workloads of a manifest would schedule."""

from collections.abc import Sequence

from bot.commands.questions import Answer
from bot.model.snapshot import Snapshot
from bot.reports.fit import Fit, may_autoscale
from bot.views.document import RenderContext
from bot.views.reports import fit as fit_view


def fit_answer(fits: Sequence[Fit], snapshot: Snapshot, context: RenderContext) -> Answer:
    autoscaled = may_autoscale(snapshot)
    return Answer(
        page=lambda: fit_view.page(fits, autoscaled, context),
        data=lambda: fit_view.data(fits, autoscaled, context),
        csv_table=lambda: fit_view.csv_table(fits, context),
        stuck=any(fit.finding for fit in fits),
    )
