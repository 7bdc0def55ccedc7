"""An answer as an agent gets it: the terminal's text, and the JSON, each cut to a size that leaves it room to think."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Annotated, Any, TypedDict

import msgspec
from rich.console import Console

from bot.cli.output import FullAnswer
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.json_fields import means
from bot.views.document import Divider, Page, Part, RenderContext, Table
from bot.views.finding import name_of
from bot.views.render import terminal
from bot.views.reports import explain_data

MOST_TEXT, MOST_DATA = 6_000, 10_000  # characters
_MOST_FOOTER = 1_500
_MOST_NOTES, _LONGEST_NOTE = 10, 400
_MOST_ENTRIES = 50  # of any list
_MOST_ROWS = (60, 20, 10, 5)  # of a table, or under one row of a tree; tried in turn
_BRANCHES = ("├", "└", "│", " ")
_NEVER_CUT = ("commands",)  # a part of a fix may do harm
_DROPPED = ("changes",)  # they repeat the commands, as patches


class ToolResult(TypedDict):
    stuck: Annotated[bool, means("Something is stuck, or would be. Always false for capacity, nodes and quota.")]
    data: Annotated[dict[str, Any] | None, means("As with `-o json`. Null if it cannot be made short enough.")]
    left_out: Annotated[dict[str, int], means("How many entries were cut, by list. Narrow the question to see them.")]
    notes: Annotated[list[str], means("What was not in view, or was not judged.")]


def as_text(full: FullAnswer) -> str:
    """Tables lose rows first. Then whole parts go, from the end, so that no command or cause is cut short."""
    page = full.page()
    footer = "\n".join(_lines(page.footer, full.context))[:_MOST_FOOTER]
    rendered = [(part, _lines([part], full.context)) for part in page.parts]
    for most in _MOST_ROWS:
        texts = ["\n".join(_fewer_rows(lines, most) if isinstance(part, Table) else lines) for part, lines in rendered]
        whole = "\n".join([*texts, footer]).rstrip()
        if len(whole) <= MOST_TEXT:
            return whole
    rest = f"… The rest is left out. Narrow the question to see it.{_by_cause(full.answer.workloads)}"
    room = MOST_TEXT - len(rest) - len(footer) - 3
    fitting = bisect_right(list(accumulate(len(text) + 1 for text in texts)), room)
    dividers = [at for at, part in enumerate(page.parts[: fitting + 1]) if isinstance(part, Divider) and at > 1]
    return "\n".join([*texts[: max(dividers, default=fitting)], "", rest, footer]).rstrip()


def _lines(parts: list[Part], context: RenderContext) -> list[str]:
    return terminal.render(Page("", parts), context, Console(width=120)).plain.split("\n")


def _fewer_rows(lines: Sequence[str], most: int) -> Iterator[str]:
    for _, run in groupby(lines, key=lambda line: line.startswith(_BRANCHES)):
        rows = list(run)
        yield from rows[:most]
        if len(rows) > most:
            yield f"… {len(rows) - most:,} more rows"


def _by_cause(workloads: Sequence[StuckWorkload]) -> str:
    groups = explain_data.by_cause(workloads).items()
    counts = [f"{cause} {len(alike)}, such as {name_of(alike[0].workload)}" for cause, alike in groups]
    return f" Stuck workloads by cause: {'; '.join(counts)}."[:_MOST_FOOTER] if counts else ""


def as_structure(full: FullAnswer, *, is_explain: bool) -> ToolResult:
    """The list that takes most room is cut by a third, again and again."""
    answer, notes = full.answer, full.notes_for_data
    cut_before = Counter(notes=len(notes[_MOST_NOTES:]))
    data: Mapping[str, object]
    if is_explain:  # a row for each pod would say one thing many times
        data, cut_before["workloads"] = explain_data.by_workload(answer.workloads, answer.not_ready, full.context)
    else:
        data = answer.data()
    whole = msgspec.to_builtins(data)
    limits: dict[str, int] = {}
    while True:
        cutting = _Cutting(limits, +cut_before)
        short = cutting.shortened(whole, "")
        if _size(short) <= MOST_DATA or not cutting.sizes:
            break
        [(path, _)] = cutting.sizes.most_common(1)
        limits[path] = cutting.lengths[path] * 2 // 3
    return {
        "stuck": answer.stuck,
        "data": short if _size(short) <= MOST_DATA else None,
        "left_out": dict(cutting.left_out),
        "notes": [note[:_LONGEST_NOTE] for note in notes[:_MOST_NOTES]],
    }


@dataclass
class _Cutting:
    """Each of these is by a list's path, such as `workloads.fixes`."""

    limits: Mapping[str, int]
    left_out: Counter[str]
    sizes: Counter[str] = field(default_factory=Counter)  # of the lists that could still be cut
    lengths: Counter[str] = field(default_factory=Counter)

    def shortened(self, value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {
                key: each if key in _NEVER_CUT else self.shortened(each, f"{path}.{key}".lstrip("."))
                for key, each in value.items()
                if key not in _DROPPED
            }
        if not isinstance(value, list | tuple):
            return value
        most = self.limits.get(path, _MOST_ENTRIES)
        if len(value) > most:
            self.left_out[path] += len(value) - most
            value = sorted(value, key=_dullness)[:most]
        kept = [self.shortened(each, path) for each in value]
        if len(kept) > 1:
            self.sizes[path] += _size(kept)
            self.lengths[path] = max(self.lengths[path], len(kept))
        return kept


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _dullness(entry: object) -> int:
    """A node that is not ready is the last to be cut, and one that has none of the resources is the first."""
    if not isinstance(entry, dict):
        return 1
    if entry.get("ready") is False:
        return 0
    figures = entry.get("resources")
    is_empty = isinstance(figures, dict) and not any(any(each.values()) for each in figures.values())
    return 2 if is_empty else 1
