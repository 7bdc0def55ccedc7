"""Prints an answer as text, JSON or CSV, and turns it into an exit code."""

import re
import sys
from enum import StrEnum
from typing import Annotated, NoReturn

import msgspec
import typer

from bot.commands.questions import Answer
from bot.model.errors import InputError
from bot.model.snapshot import Snapshot
from bot.views.document import Context, Page, RenderContext
from bot.views.finding import caveats
from bot.views.render import csv
from bot.views.render.inline import plain

SCHEMA = 1
_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # JSON escapes the other controls by itself


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


Output = Annotated[Format, typer.Option("-o", "--output", help="The form of the answer.")]


def print_page(page: Page, context: RenderContext) -> None:
    from rich.console import Console

    from bot.views.render import terminal

    console = Console(highlight=False, soft_wrap=True)
    rendered = terminal.render(page, context, console)
    if console.is_terminal:
        console.print(rendered)
    else:
        print(rendered.plain, flush=True)


def note_caveats(snapshot: Snapshot, context: RenderContext) -> None:
    for each in caveats(snapshot, context):
        if isinstance(each, Context):
            print("NOTE", plain(each.line, context), file=sys.stderr)


def refuse_false_calm(snapshot: Snapshot) -> None:
    """A pod that could not be read may be the one that is stuck."""
    if bad := next((each for each in snapshot.skipped if each.kind == "Pod"), None):
        raise InputError(
            f"cannot tell that nothing is stuck: the pod {bad.namespace}/{bad.name} is malformed ({bad.reason})"
        )


def finish(answer: Answer, form: Format, snapshot: Snapshot, context: RenderContext) -> NoReturn:
    if form == Format.TEXT:
        page = answer.page()
        page.footer += caveats(snapshot, context)
        print_page(page, context)
    elif form == Format.JSON:
        document = {
            "schema": SCHEMA,
            "cluster": context.cluster,
            **answer.data(),
            "skipped": [each._asdict() for each in snapshot.skipped],
        }
        text = msgspec.json.format(msgspec.json.encode(document)).decode()
        print(_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
    else:
        print(csv.render(answer.sheet()), end="")
    if form != Format.TEXT:
        note_caveats(snapshot, context)
    sys.stdout.flush()
    raise typer.Exit(int(answer.stuck))
