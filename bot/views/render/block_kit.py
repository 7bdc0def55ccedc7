"""Renders a Page as Block Kit, within Slack's limits, with nothing from outside able to ping, link or format."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import groupby
from typing import Any

from bot.model.text import Fact
from bot.views.document import Actions, Chart, Context, Divider, Page, Part, Preformatted, RenderContext, Section, Table
from bot.views.render.inline import Run, printable, runs
from bot.views.render.text_tables import chart_as_table, table_lines

Block = dict[str, Any]

MOST_BLOCKS, MOST_IN_SECTION, MOST_IN_TEXT, MOST_IN_VALUE = 50, 3000, 3900, 2000
# Slack states no limit for a whole message, but has been seen to refuse one of about 11,000 characters.
MOST_SERIALIZED = 10_000
_SHORTENED = "Shortened to fit Slack. Ask about one namespace or workload to see the rest."


class Form(IntEnum):
    """Each is what to try when Slack refuses the one before."""

    FULL = 0
    NO_CHARTS = 1
    PLAIN = 2


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _literal(text: str) -> str:
    return escape(text).replace("`", "ˋ")  # mrkdwn has no escape for a backtick


def _mention(identifier: str) -> str:
    if identifier in ("here", "channel"):
        return f"<!{identifier}>"
    if not re.fullmatch(r"[A-Z][A-Z0-9]+", identifier):
        return escape(identifier)
    return {"S": "<!subteam^{}>", "C": "<#{}>", "G": "<#{}>"}.get(identifier[0], "<@{}>").format(identifier)


def _marked(run: Run) -> str:
    if run.kind == "person":
        return _mention(run.text)
    if run.kind == "link":
        return f"<{escape(run.url).replace('|', '%7C')}|{escape(run.text)}>"
    # Outside text that could format, or turn into an emoji, goes in a code span, where it cannot.
    if run.kind == "code" or (
        run.kind == "untrusted" and re.search(r"[*~`]|(?<!\w)_|_(?![A-Za-z0-9])|:[\w+-]+:", run.text)
    ):
        return f"`{_literal(run.text)}`" if run.text.strip() else ""
    return escape(run.text)


def mrkdwn(fact: Fact, context: RenderContext, most: int = MOST_IN_SECTION) -> str:
    """Cut between characters of the source, never inside an entity or a span."""
    kept: list[Run] = []
    room = most - 20
    for run in runs(fact, context):
        while len(_marked(run)) > room and len(run.text) > 1 and run.kind not in ("person", "link"):
            run = run._replace(text=run.text[: len(run.text) * 3 // 4 - 1] + "…")
        room -= len(_marked(run)) + 2 * (run.strong and not (kept and kept[-1].strong))
        if room < -10:
            break
        kept.append(run)
    marked = ((strong, "".join(map(_marked, group))) for strong, group in groupby(kept, key=lambda run: run.strong))
    return "".join(f"*{text}*" if strong and text else text for strong, text in marked)


def _text_object(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _sections(lines: Iterable[str], fence: str = "") -> Iterator[Block]:
    chunks: list[str] = []
    for line in filter(None, lines):
        if chunks and len(chunks[-1]) + len(line) + 2 * len(fence) < MOST_IN_SECTION:
            chunks[-1] += "\n" + line
        else:
            chunks.append(line)
    return ({"type": "section", "text": _text_object(fence + chunk + fence)} for chunk in chunks)


def _blocks(part: Part, context: RenderContext, form: Form) -> Iterator[Block]:
    match part:
        case Section():
            yield from _sections(mrkdwn(line, context) for line in part.lines)
        case Context() if line := mrkdwn(part.line, context):
            yield {"type": "context", "elements": [_text_object(line)]}
        case Preformatted() if len(escape(part.text)) < MOST_IN_SECTION - 10:
            yield from _sections([_literal(printable(part.text.rstrip()))], "```")
        case Table():
            yield from _sections((_literal(line[:400]) for line in table_lines(part, context)), "```")
        case Actions() if buttons := [each for each in part.buttons if 0 < len(each[2]) <= MOST_IN_VALUE]:
            elements = [
                {
                    "type": "button",
                    "text": {"type": "plain_text", "text": label},
                    "action_id": action.value,
                    "value": value,
                }
                for label, action, value in buttons
            ]
            yield {"type": "actions", "elements": elements}
        case Chart() if form == Form.FULL:
            series = [
                {
                    "name": name[:20],
                    "data": [
                        {"label": label, "value": value} for label, value in zip(part.categories, values, strict=True)
                    ],
                }
                for name, values in part.series.items()
            ]
            chart = {"type": "bar", "series": series, "axis_config": {"categories": list(part.categories)}}
            yield {"type": "data_visualization", "title": part.title[:50], "chart": chart}
        case Chart():
            yield from _blocks(Context(part.title), context, form)
            yield from _blocks(chart_as_table(part), context, form)
        case Divider():
            yield {"type": "divider"}


def _size(blocks: list[Block]) -> int:
    return len(json.dumps(blocks, ensure_ascii=False))


def render(page: Page, context: RenderContext, form: Form = Form.FULL) -> dict[str, Any]:
    """The `text` and `blocks` of a message."""
    footer = [block for part in page.footer for block in _blocks(part, context, form)]
    blocks: list[Block] = []
    room = MOST_SERIALIZED - _size(footer) - 200
    for block in (block for part in page.parts for block in _blocks(part, context, form)):
        room -= _size([block])
        if room < 0 or len(blocks) + len(footer) + 2 > MOST_BLOCKS:
            blocks += _blocks(Context(_SHORTENED), context, form)
            break
        blocks.append(block)
    title = mrkdwn(page.title, context, 600)
    if form < Form.PLAIN:
        return {"text": title, "blocks": blocks + footer}
    for block in blocks + footer:
        more = (
            block["text"]["text"]
            if block["type"] == "section"
            else block["elements"][0]["text"]
            if block["type"] == "context"
            else ""
        )
        title += f"\n{more}" if more and len(title) + len(more) < MOST_IN_TEXT else ""
    return {"text": title, "blocks": []}


def forms(page: Page) -> list[Form]:
    return [form for form in Form if form != Form.NO_CHARTS or any(isinstance(part, Chart) for part in page.parts)]
