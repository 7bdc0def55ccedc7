"""Tables, bars and text charts, for a fixed-width font."""

from bot.model.text import Fact
from bot.views.document import Chart, RenderContext, Table
from bot.views.render.inline import flat, runs


def bar(share: float, width: int = 10) -> str:
    filled = min(width, round(share * width))
    return "█" * filled + "░" * (width - filled)


def percent(part: int | None, whole: int | None) -> str:
    return f"{part * 100 // whole}%" if part is not None and whole else ""


def table_lines(table: Table, context: RenderContext) -> list[str]:
    rows = [
        [flat(runs(cell, context), "") for cell in row]
        for row in ([table.header] if table.header else []) + list(table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(widths[i]) if i in table.numeric else cell.ljust(widths[i])
            for i, cell in enumerate(row)
            if widths[i]
        ).rstrip()
        for row in rows
    ]


def chart_as_table(chart: Chart) -> Table:
    """One bar for each period from the first that has any, named for the series that fills most of it."""
    periods = [dict(zip(chart.series, values, strict=True)) for values in zip(*chart.series.values(), strict=True)]
    tallest = max(1, *(sum(each.values()) for each in periods))
    rows: list[list[Fact]] = []
    for label, each in zip(chart.categories, periods, strict=True):
        total = sum(each.values())
        if total or rows:
            rows.append([label, bar(total / tallest), total, max(each, key=each.__getitem__) if total else ""])
    return Table((), rows, frozenset({2}))
