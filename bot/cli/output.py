"""Prints an answer as text, JSON or CSV, and turns it into an exit code."""

import os
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Final, NoReturn

import msgspec
import typer

from bot.commands.answer import Answer
from bot.model.errors import ExpectedError, InputError
from bot.model.gaps import DamagedFile
from bot.model.snapshot import Snapshot
from bot.views.document import Context, Page, Part, RenderContext
from bot.views.finding import caveats
from bot.views.render import csv
from bot.views.render.inline import plain, printable
from bot.views.reports.shared_data import CommonData

SCHEMA: Final = 1
_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # JSON escapes the other controls by itself


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


OutputOption = Annotated[Format, typer.Option("-o", "--output", help="The form of the answer.")]


@dataclass(frozen=True)
class FullAnswer:
    """An answer, with the reading of the cluster that it rests on."""

    answer: Answer
    snapshot: Snapshot
    context: RenderContext
    notes: Sequence[str] = ()
    only_in_page: Sequence[str] = ()  # what the page says and a reader of JSON or CSV must not miss

    @property
    def notes_for_data(self) -> list[str]:
        doubts = (plain(caveat, self.context) for caveat in caveats(self.snapshot, self.context))
        return [*self.notes, *self.only_in_page, *doubts]

    def page(self, more: Iterable[Part] = ()) -> Page:
        page = self.answer.page()
        page.parts += more
        page.footer += map(Context, [*self.notes, *caveats(self.snapshot, self.context)])
        return page


def print_page(page: Page, context: RenderContext) -> None:
    from rich.console import Console  # JSON and CSV need not pay for importing Rich

    from bot.views.render import terminal

    console = Console(highlight=False, soft_wrap=True)
    rendered = terminal.render(page, context, console)
    if console.is_terminal:
        console.print(rendered)
    else:
        print(rendered.plain, flush=True)


def print_note(note: str) -> None:
    """Notes go to standard error, so that they do not disturb a script that reads the answer."""
    print("NOTE", printable(note), file=sys.stderr)


def reason_for(error: Exception) -> str:
    """One line on why a command failed."""
    if isinstance(error, ExpectedError):
        reason = str(error)
    elif isinstance(error, typer.TyperException):
        reason = f"{error.format_message()} See why-pending --help."
    else:
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"a bug in why-pending: {error!r} at {os.path.basename(where.filename)}:{where.lineno}"
    return printable(" ".join(reason.split()))


def note_caveats(snapshot: Snapshot, context: RenderContext) -> None:
    for caveat in caveats(snapshot, context):
        print_note(plain(caveat, context))


def refuse_damage(files: Sequence[DamagedFile]) -> None:
    """What is stuck in the rest of a dump can still be told. That all is well cannot."""
    if files:
        raise InputError(f"a part of the input is missing: {files[0].name}: {files[0].reason}. Replace or remove it")


def refuse_false_calm(snapshot: Snapshot) -> None:
    """A pod that could not be read may be the one that is stuck."""
    refuse_damage(snapshot.gaps.damaged_files)
    for skipped in snapshot.skipped:
        if skipped.kind == "Pod":
            raise InputError(
                "cannot tell that nothing is stuck: "
                f"the pod {skipped.namespace}/{skipped.name} is malformed ({skipped.reason})"
            )


def exit_with(*, stuck: bool) -> NoReturn:
    sys.stdout.flush()
    raise typer.Exit(1 if stuck else 0)


def print_answer(full: FullAnswer, form: Format, more: Iterable[Part] = ()) -> None:
    """`more` is only for the text form."""
    if form == Format.TEXT:
        print_page(full.page(more), full.context)
        return

    if form == Format.JSON:
        print(_as_json(full.answer, full.snapshot, full.context))
    else:
        print(csv.render(full.answer.csv_table()), end="")
    for note in full.notes_for_data:
        print_note(note)


def _as_json(answer: Answer, snapshot: Snapshot, context: RenderContext) -> str:
    common: CommonData = {
        "schema": SCHEMA,
        "cluster": context.cluster,
        "skipped": [
            {"kind": kind, "namespace": namespace, "name": name, "reason": reason}
            for kind, namespace, name, reason in snapshot.skipped
        ],
    }
    document = {**common, **answer.data()}
    document["skipped"] = document.pop("skipped")  # last, so that the answer comes first for a person who reads it
    text = msgspec.json.format(msgspec.json.encode(document)).decode()
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
