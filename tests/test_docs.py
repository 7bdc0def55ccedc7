"""The manual names everything that is promised."""

from pathlib import Path

import pytest
import typer

from bot.cli.main import app
from bot.commands.slash import USAGE
from bot.config import Settings, variable
from bot.model.causes import Cause
from bot.services.metrics import Metrics

DOCS = Path(__file__).parent.parent / "docs"
COMMANDS = typer.main.get_command(app).commands
FLAGS = {each.opts[-1] for command in COMMANDS.values() for each in command.params if each.opts[-1].startswith("--")}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings.md", [f"`{variable(name)}`" for name in Settings.model_fields if name != "routes"]),
        ("causes.md", [f"`{cause}`" for cause in Cause]),
        ("commands.md", [*COMMANDS, *USAGE, *sorted(FLAGS)]),
        ("operations.md", [each.name for each in Metrics().registry.collect() if each.name.startswith("why_pending")]),
    ],
    ids=["settings", "causes", "commands", "metrics"],
)
def test_nothing_is_left_out(page, names):
    text = (DOCS / page).read_text()
    assert [name for name in names if name not in text] == []
