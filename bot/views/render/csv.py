"""CSV that a spreadsheet opens as text and numbers, and never as formulas."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.views.render.inline import printable

Cell = str | int | float | bool | None


class CsvTable(NamedTuple):
    """The content of a CSV file."""

    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def render(csv_table: CsvTable) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(csv_table.header)
    for row in csv_table.rows:
        writer.writerow(map(_safe_cell, row))
    return output.getvalue()


def _safe_cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    if _could_be_formula(text):
        return f"'{text}"  # a spreadsheet reads whatever follows an apostrophe as text
    return text


def _could_be_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\n"))
