"""Renders a Page for a terminal. Text is never read as markup, and what is to be pasted is never wrapped."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text as Styled

from bot.model.text import Fact
from bot.views.document import Actions, Chart, Context, Divider, Page, Part, Preformatted, RenderContext, Section, Table
from bot.views.render.inline import flat, printable, runs
from bot.views.render.text_tables import chart_as_table, table_lines

_WIDEST = 120


def render(page: Page, context: RenderContext, console: Console) -> Styled:
    return Styled("\n").join(line for part in (*page.parts, *page.footer) for line in _lines(part, context, console))


def _lines(part: Part, context: RenderContext, console: Console) -> Iterator[Styled]:
    match part:
        case Section():
            for line in part.lines:
                yield from _wrapped(line, context, console)
        case Context():
            yield from (Styled("  " * part.indented) + line for line in _wrapped(part.line, context, console, "dim"))
        case Preformatted():
            yield from (Styled(f"    {line}", "green") for line in printable(part.text).splitlines())
        case Table():
            for i, row in enumerate(table_lines(part, context)):
                yield Styled(row, "bold" if i == 0 and part.header else "")
        case Actions():
            yield Styled(" ".join(f"[{label}]" for label, _, _ in part.buttons), "dim")
        case Chart():
            yield Styled(part.title, "dim")
            yield from _lines(chart_as_table(part), context, console)
        case Divider():
            yield Styled()


def _wrapped(fact: Fact, context: RenderContext, console: Console, style: str = "") -> Iterator[Styled]:
    line = Styled(style=style)
    for run in runs(fact, context):
        coloured = run.kind == "code" and console.color_system is not None
        line.append(run.text if coloured else flat([run]), " ".join(["cyan"] * coloured + ["bold"] * run.strong))
    if not console.is_terminal:
        yield line
        return
    hang = " " * (line.plain.index(" ") + 1 if line.plain.startswith(("• ", "→ ")) else 0)
    for i, piece in enumerate(line.wrap(console, min(console.width, _WIDEST) - 2)):
        piece.rstrip()
        yield Styled(hang if i else "") + piece
