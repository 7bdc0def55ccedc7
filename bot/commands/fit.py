"""Answers whether the workloads of a manifest would schedule."""

from bot.commands.answer import Answer
from bot.reports.fit.verdicts import ManifestFit
from bot.views.document import RenderContext
from bot.views.reports import fit as fit_view
from bot.views.reports import fit_data


def fit_answer(manifest: ManifestFit, context: RenderContext) -> Answer:
    return Answer(
        page=lambda: fit_view.page(manifest, context),
        data=lambda: fit_data.data(manifest, context),
        csv_table=lambda: fit_data.csv_table(manifest, context),
        stuck=manifest.sticks,
    )
