"""The manual names everything that is promised, and what it quotes or points to is so."""

import re
from pathlib import Path

import pytest
import typer

from bot.cli.main import app
from bot.commands.slash import USAGE
from bot.config import Settings, variable
from bot.model.causes import Cause
from bot.services.metrics import Metrics
from tools import doc_tables

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
FLAGS = {each.opts[-1] for command in COMMANDS.values() for each in command.params if each.opts[-1].startswith("--")}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "settings.md",
            [f"`{variable(name)}`" for name in Settings.model_fields if name not in ("routes", "clusters")],
        ),
        ("causes.md", [f"`{cause}`" for cause in Cause]),
        ("commands.md", [*COMMANDS, *USAGE, *sorted(FLAGS)]),
        (
            "operations.md",
            [
                each.name
                for each in Metrics(["a"], labelled=False).registry.collect()
                if each.name.startswith("why_pending")
            ],
        ),
    ],
    ids=["settings", "causes", "commands", "metrics"],
)
def test_nothing_is_left_out(page, names):
    text = (DOCS / page).read_text()
    assert [name for name in names if name not in text] == []


def test_the_generated_tables_are_up_to_date():
    for path, text in doc_tables.pages():
        assert doc_tables.MARK in text
        assert path.read_text() == text, "run python -m tools.doc_tables"


def test_the_readme_s_answer_is_the_demo_s(cli):
    [answer] = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert answer in cli("demo").out


def test_the_architecture_names_real_modules():
    paths = re.findall(r"`([a-z_/]+/(?:\w+\.py)?)`", (DOCS / "architecture.md").read_text())
    assert len(paths) > 20
    generated = {"previews/"}
    assert {path for path in paths if not (ROOT / "bot" / path).exists() and not (ROOT / path).exists()} <= generated


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_variables_have_their_full_names(page):
    short_names = [variable(name).removeprefix("WHY_PENDING_") for name in Settings.model_fields]
    assert [name for name in short_names if not name.startswith("SLACK_") and f"`{name}`" in page.read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
