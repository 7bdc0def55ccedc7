"""An answer as an agent gets it: the terminal's text, and the JSON, each cut to a size that leaves it room to think."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

import msgspec
from rich.console import Console

from bot.cli.output import FullAnswer
from bot.model.json_fields import means
from bot.views.render import terminal
from bot.views.reports import explain_data

MOST_TEXT, MOST_DATA = 6_000, 10_000  # characters
_TAIL = 1_500  # of the text, where the totals and the notes are
_MOST_NOTES, _LONGEST_NOTE = 10, 400
_MOST_ENTRIES = (50, 20, 10, 5, 3, 2, 1)  # of any list, tried in turn
_MOST_DIAGNOSED = 10
_NEVER_CUT = ("commands",)  # a part of a fix may do harm
_DROPPED = ("changes",)  # they repeat the commands, as patches


class ToolResult(TypedDict):
    stuck: Annotated[bool, means("Something is stuck, or would be. Always false for capacity, nodes and quota.")]
    data: Annotated[dict[str, Any] | None, means("As with `-o json`. Null if it cannot be made short enough.")]
    left_out: Annotated[dict[str, int], means("How many entries were cut, by list. Narrow the question to see them.")]
    notes: Annotated[list[str], means("What was not in view, or was not judged.")]


def as_text(full: FullAnswer) -> str:
    text = terminal.render(full.page(), full.context, Console(width=120)).plain
    if len(text) <= MOST_TEXT:
        return text
    # Only whole lines are kept, and no indented ones beside the cut, so that no command is cut short.
    head = text[: MOST_TEXT - _TAIL].split("\n")[:-1]
    tail = text[-_TAIL + 100 :].split("\n")[1:]
    while head and head[-1].startswith(" "):
        head.pop()
    while tail and tail[0].startswith(" "):
        tail.pop(0)
    cut = text.count("\n") + 1 - len(head) - len(tail)
    return "\n".join([*head, f"… {cut:,} lines are left out. Narrow the question to see them.", *tail])


def as_structure(full: FullAnswer, *, is_explain: bool) -> ToolResult:
    answer, context = full.answer, full.context
    cut_before = Counter(notes=len(full.notes_for_data[_MOST_NOTES:]))
    data: Mapping[str, object]
    if is_explain:  # a row for each pod would say one thing many times, and finding every fix is slow
        data = explain_data.by_workload(answer.workloads[:_MOST_DIAGNOSED], answer.not_ready, context)
        cut_before["workloads"] = len(answer.workloads[_MOST_DIAGNOSED:])
    else:
        data = answer.data()
    notes = [note[:_LONGEST_NOTE] for note in full.notes_for_data[:_MOST_NOTES]]
    whole = msgspec.to_builtins(data)
    for most in _MOST_ENTRIES:
        left_out = +cut_before
        short = _shortened(whole, most, "", left_out)
        if len(msgspec.json.encode(short)) <= MOST_DATA:
            return {"stuck": answer.stuck, "data": short, "left_out": dict(left_out), "notes": notes}
    return {"stuck": answer.stuck, "data": None, "left_out": {}, "notes": notes}


def _shortened(value: Any, most: int, path: str, left_out: Counter[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: each if key in _NEVER_CUT else _shortened(each, most, f"{path}.{key}".lstrip("."), left_out)
            for key, each in value.items()
            if key not in _DROPPED
        }
    if not isinstance(value, list | tuple):
        return value
    if len(value) > most:
        left_out[path] += len(value) - most
        value = sorted(value, key=_is_no_news)[:most]
    return [_shortened(each, most, path, left_out) for each in value]


def _is_no_news(entry: object) -> bool:
    """A workload that does not fit, or a node that is not ready, is the last to be cut."""
    return not (isinstance(entry, dict) and (entry.get("fits") is False or entry.get("ready") is False))
