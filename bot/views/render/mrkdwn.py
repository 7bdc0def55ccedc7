"""Renders one line in Slack's mrkdwn, with nothing from outside able to ping, link or format."""

import re
from itertools import groupby

from bot.model.text import Fact
from bot.views.document import RenderContext
from bot.views.render.inline import Run, runs

_SLACK_ID = re.compile(r"[A-Z][A-Z0-9]+")
# What Slack could read as bold, strikethrough, code, italics or an emoji. An underscore within a word is harmless.
_COULD_FORMAT = re.compile(r"[*~`]|(?<!\w)_|_(?![A-Za-z0-9])|:[\w+-]+:")
# Runs are shortened to end this far before the limit. One that cannot be shortened may use half of the margin.
_MARGIN = 20


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_code(text: str) -> str:
    """For text between backticks. There is no escape for a backtick in mrkdwn, so a lookalike takes its place."""
    return escape(text).replace("`", "ˋ")


def to_mrkdwn(fact: Fact, context: RenderContext, max_length: int) -> str:
    """A long line is cut before it is marked up, so that the cut never falls inside an entity or a span."""
    kept: list[Run] = []
    room = max_length - _MARGIN
    in_bold = False
    for whole_run in runs(fact, context):
        run = _shortened(whole_run, room)
        room -= len(_markup(run))
        if run.strong and not in_bold:
            room -= len("**")
        if room < -_MARGIN // 2:
            break
        kept.append(run)
        in_bold = run.strong
    return _join(kept)


def _shortened(run: Run, room: int) -> Run:
    if run.kind in ("mention", "link", "date"):
        return run
    # Escaping lengthens text unevenly, so a quarter is taken off at a time until the rest fits.
    while len(run.text) > 1 and len(_markup(run)) > room:
        length = len(run.text) * 3 // 4
        run = run._replace(text=run.text[: length - 1] + "…")
    return run


def _join(line: list[Run]) -> str:
    """Strong runs that follow each other share one pair of asterisks."""
    pieces = []
    for strong, neighbours in groupby(line, key=lambda run: run.strong):
        text = "".join(map(_markup, neighbours))
        if strong and text:
            text = f"*{text}*"
        pieces.append(text)
    return "".join(pieces)


def _markup(run: Run) -> str:
    if run.kind == "mention":
        return _mention(run.text)
    if run.kind == "link":
        url = escape(run.url).replace("|", "%7C")
        return f"<{url}|{escape(run.text)}>"
    if run.kind == "date":
        time = "{time_secs}" if run.epoch % 60 else "{time}"
        return f"<!date^{run.epoch}^{{date_short_pretty}} at {time}|{run.text}>"
    if run.kind == "code":
        return _code_span(run.text)
    if run.kind == "untrusted" and _COULD_FORMAT.search(run.text):
        return _code_span(run.text)  # Slack formats nothing inside a code span
    return escape(run.text)


def _code_span(text: str) -> str:
    if not text.strip():
        return ""
    return f"`{escape_code(text)}`"


def _mention(identifier: str) -> str:
    if identifier in ("here", "channel"):
        return f"<!{identifier}>"
    if not _SLACK_ID.fullmatch(identifier):
        return escape(identifier)
    if identifier.startswith("S"):
        return f"<!subteam^{identifier}>"
    if identifier.startswith(("C", "G")):
        return f"<#{identifier}>"
    return f"<@{identifier}>"
