import pytest
from rich.console import Console

from bot.views.document import Page, Preformatted, text
from bot.views.render import terminal
from bot.views.render.inline import bullet
from tests.support.objects import RENDER_CONTEXT

LONG = "one two three four five six"


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        pytest.param(text("[red]a[/red]"), "[red]a[/red]", id="markup stays text"),
        pytest.param(Preformatted("a\x1b[2J"), r"    a\x1b[2J", id="an escape sequence stays text"),
        pytest.param(Preformatted(LONG), f"    {LONG}", id="a command is not wrapped"),
        pytest.param(text(bullet(LONG)), "• one two three\n  four five six", id="a bullet hangs"),
    ],
)
def test_in_a_narrow_terminal(part, expected):
    console = Console(force_terminal=True, width=20, height=20)
    assert terminal.render(Page("title", [part]), RENDER_CONTEXT, console).plain == expected
