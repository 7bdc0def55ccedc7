"""Renders a Page as Block Kit, within Slack's limits."""

import json
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any

from bot.model.impact import Impact
from bot.model.text import Fact, say
from bot.views.document import (
    Actions,
    Button,
    Chart,
    Context,
    Divider,
    Page,
    Part,
    Preformatted,
    RenderContext,
    Section,
    Status,
    Table,
)
from bot.views.render.inline import printable
from bot.views.render.mrkdwn import escape, escape_code, to_mrkdwn
from bot.views.render.text_tables import chart_as_table, table_lines

Block = dict[str, Any]

_MAX_BLOCKS = 50
# The other limits are in characters.
_MAX_SECTION = 3000
_MAX_MESSAGE_TEXT = 3900
_MAX_TITLE = 600
_MAX_TABLE_LINE = 400
_MAX_BUTTON_VALUE = 2000
_MAX_CHART_TITLE = 50
_MAX_SERIES_NAME = 20
# Slack states no limit for a whole message, but has been seen to refuse one of about 11,000 characters.
_MAX_SERIALIZED = 10_000

_SHORTENED_NOTICE = "Shortened to fit Slack. Ask about one namespace or workload to see the rest."
_ROOM_FOR_NOTICE = 200
_FENCE = "```"
_ROOM_FOR_FENCES = 10
_MARKS = {Impact.DOWN: "🔴", Impact.DEGRADED: "🟠", Impact.SERVING: "🟡", Impact.WAITING: "⚪"}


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
    footer = list(_blocks(page.footer, context, form))
    body: list[Block] = []
    room = _MAX_SERIALIZED - _serialized_size(footer) - _ROOM_FOR_NOTICE
    max_body_blocks = _MAX_BLOCKS - len(footer) - 1  # one block is kept for the notice
    for block in _blocks(page.parts, context, form):
        room -= _serialized_size([block])
        if room < 0 or len(body) >= max_body_blocks:
            body += _context_blocks(_SHORTENED_NOTICE, context)
            break
        body.append(block)

    title = to_mrkdwn(page.title, context, _MAX_TITLE)
    if form == Form.PLAIN:
        return {"text": _as_message_text(title, body + footer), "blocks": []}
    return {"text": title, "blocks": body + footer}


def mrkdwn(fact: Fact, context: RenderContext) -> str:
    """One line, short enough to be a section by itself."""
    return to_mrkdwn(fact, context, _MAX_SECTION)


def _serialized_size(blocks: list[Block]) -> int:
    return len(json.dumps(blocks, ensure_ascii=False))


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
    """Parts are rendered only as their blocks are asked for, since most of a very long page is never sent."""
    for part in parts:
        yield from _blocks_of_part(part, context, form)


def _blocks_of_part(part: Part, context: RenderContext, form: Form) -> list[Block]:
    match part:
        case Section():
            return _section_blocks(mrkdwn(line, context) for line in part.lines)
        case Status():
            return _status_blocks(part, context)
        case Context():
            return _context_blocks(part.line, context)
        case Preformatted():
            return _preformatted_blocks(part.text)
        case Table():
            return _table_blocks(part, context)
        case Actions():
            return _actions_blocks(part)
        case Chart() if form == Form.FULL:
            return [_chart_block(part)]
        case Chart():
            return _context_blocks(part.title, context) + _table_blocks(chart_as_table(part), context)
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
    blocks = _section_blocks(mrkdwn(line, context) for line in lines)
    for button in _buttons([status.button] if status.button else []):
        blocks[0]["accessory"] = button
    return blocks


def _context_blocks(line: Fact, context: RenderContext) -> list[Block]:
    text = mrkdwn(line, context)
    if not text:
        return []  # Slack refuses empty text
    return [{"type": "context", "elements": [_text_object(text)]}]


def _preformatted_blocks(text: str) -> list[Block]:
    if len(escape(text)) >= _MAX_SECTION - _ROOM_FOR_FENCES:
        return []  # half of a command would be worse to paste than none
    return _section_blocks([escape_code(printable(text.rstrip()))], _FENCE)


def _table_blocks(table: Table, context: RenderContext) -> list[Block]:
    lines = [escape_code(line[:_MAX_TABLE_LINE]) for line in table_lines(table, context)]
    return _section_blocks(lines, _FENCE)


def _actions_blocks(actions: Actions) -> list[Block]:
    buttons = _buttons(actions.buttons)
    return [{"type": "actions", "elements": buttons}] if buttons else []


def _buttons(buttons: Iterable[Button]) -> list[Block]:
    """A button whose value Slack would refuse is left out, so that the rest of the message still arrives."""
    elements = []
    for label, action, value in buttons:
        if 0 < len(value) <= _MAX_BUTTON_VALUE:
            text = {"type": "plain_text", "text": label}
            elements.append({"type": "button", "text": text, "action_id": action.value, "value": value})
    return elements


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
