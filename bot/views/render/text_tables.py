"""Tables, bars and text charts, for a fixed-width font."""

from rich.cells import cell_len

from bot.model.text import Fact
from bot.views.document import Chart, RenderContext, Table
from bot.views.render.inline import runs, without_markup


def bar(share: float, width: int = 10) -> str:
    filled = min(width, round(share * width))
    return "█" * filled + "░" * (width - filled)


def percent(part: int | None, whole: int | None) -> str:
    if part is None or not whole:
        return ""
    return f"{part * 100 // whole}%"


def table_lines(table: Table, context: RenderContext) -> list[str]:
    """Widths are measured in a terminal's cells, of which a Chinese character or an emoji takes two."""
    rows = list(table.rows)
    if table.header:
        rows.insert(0, table.header)
    text_rows = []
    for row in rows:
        text_rows.append([without_markup(runs(cell, context), code_quote="") for cell in row])
    widths = [max(map(cell_len, column)) for column in zip(*text_rows, strict=True)]
    return [_aligned(row, widths, table.numeric) for row in text_rows]


def _aligned(row: list[str], widths: list[int], numeric: frozenset[int]) -> str:
    cells = []
    for column, cell in enumerate(row):
        if widths[column] == 0:
            continue  # a column that is empty in every row takes no space
        padding = " " * (widths[column] - cell_len(cell))
        if column in numeric:
            cells.append(padding + cell)
        else:
            cells.append(cell + padding)
    return "  ".join(cells).rstrip()


def chart_as_table(chart: Chart) -> Table:
    """A bar for each series that a period has, as in the chart. Empty periods at the start are left out."""
    tallest = max(1, *map(max, chart.series.values()))
    rows: list[list[Fact]] = []
    for position, label in enumerate(chart.categories):
        bars = [(name, values[position]) for name, values in chart.series.items() if values[position]]
        if not bars and rows:
            bars = [("", 0)]
        for name, value in bars:
            rows.append([label, bar(value / tallest), value, name])
            label = ""
    return Table(header=(), rows=rows, numeric=frozenset({2}))
