"""CSV that a spreadsheet opens as text and numbers, and never as formulas."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.views.render.inline import printable

Cell = str | int | float | bool | None


class Sheet(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def _cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\n")) else text


def render(sheet: Sheet) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([sheet.header, *(map(_cell, row) for row in sheet.rows)])
    return out.getvalue()
