"""Renders a Page as Block Kit, within Slack's limits."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from bot.model.impact import Impact
from bot.model.text import Code, Fact, say
from bot.views.document import (
    Actions,
    Button,
    Chart,
    Context,
    Divider,
    Input,
    OfCluster,
    Page,
    Part,
    Preformatted,
    RenderContext,
    Section,
    Status,
    Table,
)
from bot.views.failures import not_shown
from bot.views.render import buttons
from bot.views.render.inline import printable
from bot.views.render.mrkdwn import escape, escape_code, to_mrkdwn
from bot.views.render.text_tables import chart_as_table, table_lines

Block = dict[str, Any]

# These limits are in characters.
_MAX_SECTION = 3000
_MAX_MESSAGE_TEXT = 3900
_MAX_TITLE = 600
_MAX_TABLE_LINE = 400
_MAX_CHART_TITLE = 50
_MAX_SERIES_NAME = 20
_MAX_LABEL = 75
_MAX_INPUT = 20

_SHORTENED_NOTICE = "Shortened to fit Slack. Ask about one namespace or workload to see the rest."
_CLUSTER_SHORTENED_NOTICE = "Shortened. For the rest, add {option}."
_ROOM_FOR_NOTICE = 200
_FENCE = "```"
_TOO_LONG_TO_PASTE = "_The text to paste is too long for Slack. In a terminal, why-pending explain prints it._"
_ROOM_FOR_FENCES = 10
_MARKS = {Impact.DOWN: "🔴", Impact.DEGRADED: "🟠", Impact.SERVING: "🟡", Impact.WAITING: "⚪"}


class _Size(NamedTuple):
    blocks: int
    characters: int  # as JSON

    def less(self, blocks: list[Block]) -> "_Size":
        if not blocks:
            return self
        return _Size(self.blocks - len(blocks), self.characters - len(json.dumps(blocks, ensure_ascii=False)))

    def shared_by(self, count: int) -> "_Size":
        return _Size(self.blocks // count, self.characters // count)

    @property
    def is_exceeded(self) -> bool:
        return self.blocks < 0 or self.characters < 0


# Slack states no limit for a whole message, but has been seen to refuse one of about 11,000 characters.
_MESSAGE = _Size(50, 10_000)
_VIEW = _Size(100, 60_000)  # Slack takes 250 kB, and a character may need four bytes


class Form(IntEnum):
    """Each is what to try when Slack refuses the one before."""

    FULL = 0
    NO_CHARTS = 1
    PLAIN = 2


def forms(page: Page) -> list[Form]:
    """The forms that are worth trying for a page, richest first."""
    if any(isinstance(part, Chart) for part in page.parts):
        return [Form.FULL, Form.NO_CHARTS, Form.PLAIN]
    return [Form.FULL, Form.PLAIN]


def render(page: Page, context: RenderContext, form: Form = Form.FULL) -> dict[str, Any]:
    """The `text` and `blocks` of a message."""
    blocks = _fitted(page.parts, page.footer, context, form, _MESSAGE, _SHORTENED_NOTICE)
    title = to_mrkdwn(page.title, context, _MAX_TITLE)
    if form == Form.PLAIN:
        return {"text": _as_message_text(title, blocks), "blocks": []}
    return {"text": title, "blocks": blocks}


def view_blocks(page: Page, context: RenderContext) -> list[Block]:
    """For Home or a modal, which hold more than a message but cannot be relied on to show a chart."""
    return _fitted(page.parts, page.footer, context, Form.NO_CHARTS, _VIEW, _SHORTENED_NOTICE)


def mrkdwn(fact: Fact, context: RenderContext) -> str:
    """One line, short enough to be a section by itself."""
    return to_mrkdwn(fact, context, _MAX_SECTION)


def _fitted(
    parts: Sequence[Part], footer: Sequence[Part], context: RenderContext, form: Form, room: _Size, notice: Fact
) -> list[Block]:
    """The footer, after as many of the parts as there is room for. Clusters get equal shares of that room."""
    last = list(_blocks(footer, context, form))
    room = room.less(last)
    room = _Size(room.blocks - 1, room.characters - _ROOM_FOR_NOTICE)
    clusters_left = len([part for part in parts if isinstance(part, OfCluster)])
    body: list[Block] = []
    for part in parts:
        if isinstance(part, OfCluster):
            blocks = _cluster_blocks(part, form, room.shared_by(clusters_left))
            clusters_left -= 1
        else:
            blocks = _blocks_of_part(part, context, form)
        for block in blocks:
            room = room.less([block])
            if room.is_exceeded:
                return [*body, *_context_blocks(notice, context), *last]
            body.append(block)
    return body + last


def _cluster_blocks(cluster: OfCluster, form: Form, share: _Size) -> list[Block]:
    """Its first part names the cluster, so that is shown even if it takes more than its share."""
    context = cluster.context
    first = list(_blocks(cluster.parts[:1], context, form))
    notice = say(_CLUSTER_SHORTENED_NOTICE, option=Code(f"--cluster {shlex.quote(context.cluster)}"))
    return first + _fitted(cluster.parts[1:], cluster.footer, context, form, share.less(first), notice)


def _as_message_text(title: str, blocks: list[Block]) -> str:
    """The title, and the text of each block for which there is still room."""
    message = title
    for block in blocks:
        text = _text_of(block)
        if text and len(message) + len(text) < _MAX_MESSAGE_TEXT:
            message += f"\n{text}"
    return message


def _text_of(block: Block) -> str:
    if block["type"] == "section":
        return str(block["text"]["text"])
    if block["type"] == "context":
        return str(block["elements"][0]["text"])
    return ""


def _blocks(parts: Iterable[Part], context: RenderContext, form: Form) -> Iterator[Block]:
    for part in parts:
        yield from _blocks_of_part(part, context, form)


def _blocks_of_part(part: Part, context: RenderContext, form: Form) -> list[Block]:
    try:
        return _blocks_by_type(part, context, form)
    except Exception:
        return _context_blocks(not_shown("This part"), context)


def _blocks_by_type(part: Part, context: RenderContext, form: Form) -> list[Block]:  # noqa: C901
    match part:
        case Section():
            return _text_blocks(part.lines, part.button, context)
        case Status():
            return _status_blocks(part, context)
        case Context():
            return _context_blocks(part.line, context)
        case Preformatted():
            return _preformatted_blocks(part.text)
        case Table():
            return _table_blocks(part, context)
        case Actions():
            return _actions_blocks(part, context)
        case Input():
            return [_input_block(part)]
        case Chart():
            return _chart_blocks(part, context, form)
        case OfCluster():
            return list(_blocks([*part.parts, *part.footer], part.context, form))
        case Divider():
            return [{"type": "divider"}]


def _text_object(text: str) -> Block:
    """Without `verbatim`, Slack would turn bare URLs, channel names and `@here` into links and mentions."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _section_blocks(lines: Iterable[str], fence: str = "") -> list[Block]:
    """Packs the lines into few sections. Without `expand`, Slack may fold a long one behind "see more"."""
    room = _MAX_SECTION - 2 * len(fence)
    texts: list[str] = []
    for line in lines:
        if not line:
            continue
        if texts and len(texts[-1]) + len(line) < room:
            texts[-1] += "\n" + line
        else:
            texts.append(line)
    return [{"type": "section", "text": _text_object(fence + text + fence), "expand": True} for text in texts]


def _status_blocks(status: Status, context: RenderContext) -> list[Block]:
    first, *rest = status.lines
    lines = [say("{mark} {line}", mark=_MARKS[status.impact], line=first), *rest]
    return _text_blocks(lines, status.button, context)


def _text_blocks(lines: Iterable[Fact], button: Button | None, context: RenderContext) -> list[Block]:
    blocks = _section_blocks(mrkdwn(line, context) for line in lines)
    for element in _buttons([button] if button else [], context):
        blocks[0]["accessory"] = element
    return blocks


def _context_blocks(line: Fact, context: RenderContext) -> list[Block]:
    text = mrkdwn(line, context)
    if not text:
        return []  # Slack refuses empty text
    return [{"type": "context", "elements": [_text_object(text)]}]


def _preformatted_blocks(text: str) -> list[Block]:
    if len(escape(text)) >= _MAX_SECTION - _ROOM_FOR_FENCES:
        return _section_blocks([_TOO_LONG_TO_PASTE])  # half of a command would be worse to paste than none
    return _section_blocks([escape_code(printable(text.rstrip()))], _FENCE)


def _table_blocks(table: Table, context: RenderContext) -> list[Block]:
    lines = [escape_code(line[:_MAX_TABLE_LINE]) for line in table_lines(table, context)]
    return _section_blocks(lines, _FENCE)


def _actions_blocks(actions: Actions, context: RenderContext) -> list[Block]:
    elements = _buttons(actions.buttons, context)
    return [{"type": "actions", "elements": elements}] if elements else []


def _buttons(wanted: Iterable[Button], context: RenderContext) -> list[Block]:
    """A button whose value Slack would refuse is left out, so that the rest of the message still arrives."""
    elements = []
    for position, (label, action, value) in enumerate(wanted):
        if held := buttons.encode(action, value, context.cluster, position):
            shown = label if len(label) <= _MAX_LABEL else f"…{label[1 - _MAX_LABEL :]}"
            elements.append({"type": "button", "text": _plain_text(shown), **held})
    return elements


def _plain_text(text: str) -> Block:
    return {"type": "plain_text", "text": text}


def _input_block(field: Input) -> Block:
    element = {"type": "plain_text_input", "action_id": field.name, "max_length": _MAX_INPUT}
    return {
        "type": "input",
        "block_id": field.name,
        "label": _plain_text(field.label),
        "optional": True,
        "element": element | {"placeholder": _plain_text(field.example)},
    }


def _chart_blocks(chart: Chart, context: RenderContext, form: Form) -> list[Block]:
    if form == Form.FULL:
        return [_chart_block(chart)]
    return _context_blocks(chart.title, context) + _table_blocks(chart_as_table(chart), context)


def _chart_block(chart: Chart) -> Block:
    series = []
    for name, values in chart.series.items():
        points = [{"label": label, "value": value} for label, value in zip(chart.categories, values, strict=True)]
        series.append({"name": name[:_MAX_SERIES_NAME], "data": points})
    return {
        "type": "data_visualization",
        "title": chart.title[:_MAX_CHART_TITLE],
        "chart": {"type": "bar", "series": series, "axis_config": {"categories": list(chart.categories)}},
    }
