"""Renders a Page for a terminal. Text is never read as markup, and what is to be pasted is never wrapped."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text as Styled

from bot.model.impact import Impact
from bot.model.text import Fact
from bot.views.document import (
    END_OF_INPUT,
    Actions,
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
from bot.views.render.inline import printable, runs, without_markup
from bot.views.render.text_tables import chart_as_table, table_lines

_MAX_WIDTH = 120
_INDENT = "  "
_BULLETS = ("• ", "→ ")
_COLOURS = {Impact.DOWN: "red", Impact.DEGRADED: "dark_orange", Impact.SERVING: "yellow", Impact.WAITING: "blue"}


def render(page: Page, context: RenderContext, console: Console) -> Styled:
    return Styled("\n").join(_lines_of_parts([*page.parts, *page.footer], context, console))


def _lines_of_parts(parts: Iterable[Part], context: RenderContext, console: Console) -> list[Styled]:
    lines = []
    for part in parts:
        try:
            lines += _lines_of_part(part, context, console)
        except Exception:
            lines += _small_print_lines(Context(not_shown("This part")), context, console)
    return lines


def _lines_of_part(part: Part, context: RenderContext, console: Console) -> list[Styled]:
    match part:
        case Section():
            return _section_lines(part, context, console)
        case Status():
            return _status_lines(part, context, console)
        case Context():
            return _small_print_lines(part, context, console)
        case Preformatted():
            lines = printable(part.text).splitlines()
            indent = "" if END_OF_INPUT in lines else "    "  # a shell would not see the end of a here-document
            return [Styled(indent + line, "green") for line in lines]
        case Table():
            return _styled_table_lines(part, context)
        case Actions():
            labels = [f"[{label}]" for label, _, _ in part.buttons]
            return [Styled(" ".join(labels), "dim")]
        case Chart():
            return [Styled(part.title, "dim"), *_styled_table_lines(chart_as_table(part), context)]
        case OfCluster():
            return _lines_of_parts([*part.parts, *part.footer], part.context, console)
        case Divider() | Input():
            return [Styled()]


def _section_lines(section: Section, context: RenderContext, console: Console) -> list[Styled]:
    lines = []
    for fact in section.lines:
        lines += _wrap(_styled(fact, context, console), console)
    return lines


def _status_lines(status: Status, context: RenderContext, console: Console) -> list[Styled]:
    first, *rest = status.lines
    lines = _wrap(_styled(first, context, console, base_style=_COLOURS[status.impact]), console)
    return lines + _section_lines(Section(rest), context, console)


def _small_print_lines(small_print: Context, context: RenderContext, console: Console) -> list[Styled]:
    line = _styled(small_print.line, context, console, base_style="dim")
    indent = _INDENT if small_print.indented else ""
    return [Styled(indent) + piece for piece in _wrap(line, console)]


def _styled_table_lines(table: Table, context: RenderContext) -> list[Styled]:
    lines = [Styled(line) for line in table_lines(table, context)]
    if table.header:
        lines[0].style = "bold"
    return lines


def _styled(fact: Fact, context: RenderContext, console: Console, *, base_style: str = "") -> Styled:
    """Code is set off by colour where there is colour, and by backticks elsewhere."""
    line = Styled(style=base_style)
    for run in runs(fact, context):
        styles = []
        if run.kind == "code" and console.color_system is not None:
            text = run.text
            styles.append("cyan")
        else:
            text = without_markup([run])
        if run.strong:
            styles.append("bold")
        line.append(text, " ".join(styles))
    return line


def _wrap(line: Styled, console: Console) -> list[Styled]:
    """Output to a pipe or a file is not wrapped, so that a search finds a whole sentence."""
    if not console.is_terminal:
        return [line]
    width = min(console.width, _MAX_WIDTH) - len(_INDENT)
    hanging_indent = _INDENT if line.plain.startswith(_BULLETS) else ""
    pieces = []
    indent = ""
    for piece in line.wrap(console, width):
        piece.rstrip()
        pieces.append(Styled(indent) + piece)
        indent = hanging_indent
    return pieces
