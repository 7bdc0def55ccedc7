"""Writes the tables at the end of docs/causes.md, docs/commands.md and docs/settings.md, from the code.

Run it as `python -m tools.doc_tables`.
"""

import ast
import inspect
from datetime import time, timedelta
from itertools import pairwise
from pathlib import Path

import typer
from pydantic import SecretStr

from bot.cli.main import app
from bot.commands import grammar
from bot.commands.parser import build_command
from bot.config import Settings, variable
from bot.config.values import Address
from bot.model.causes import Cause, PodState

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- The rest is written by `python -m tools.doc_tables`. -->\n"
SHARED_OPTIONS = ("--file", "--output", "--kubeconfig", "--context", "--prometheus-url")
# The first setting of each section.
SECTIONS = {
    "slack_bot_token": "Slack",
    "scan_interval": "Alerts",
    "prometheus_url": "Prometheus",
    "cluster_name": "Process",
}
ONLY_IN_THE_FILE = ("routes", "clusters")


def table(heading, columns, rows):
    lines = ["", f"### {heading}", "", row(columns), "|" + "---|" * len(columns)]
    return "\n".join([*lines, *map(row, rows)]) + "\n"


def row(cells):
    return "| " + " | ".join(cell.replace("|", "\\|").removesuffix(".") for cell in cells) + " |"


def causes():
    for state in PodState:
        rows = [(f"`{cause}`", cause.info.meaning) for cause in Cause if cause.info.state == state]
        yield table(state.value, ("Cause", "Meaning"), rows)


def commands():
    in_terminal = typer.main.get_command(app).commands
    in_slack = {grammar.command_name(each): build_command(each) for each in (*grammar.REPORTS, *grammar.SLACK_ONLY)}
    rows = []
    for name, command in (in_terminal | in_slack).items():
        where = "Terminal" if name not in in_slack else "Both" if name in in_terminal else "Slack"
        arguments = [each.metavar or each.name.upper() for each in command.params if not is_option(each)]
        rows.append((f"`{' '.join([name, *arguments])}`", where, command.help))
    yield table("Every command", ("Command", "Works in", "Meaning"), rows)

    shared, own = {}, []
    for name, command in in_terminal.items():
        label = f"`{name}`"
        for option in command.params:
            if is_option(option) and option.opts[-1] in SHARED_OPTIONS:
                shared[option.opts[-1]] = option_cells(option)
            elif is_option(option) and not option.hidden:
                own.append((label, *option_cells(option)))
                label = ""
    yield table("Options that choose the cluster and the form", ("Option", "Meaning"), shared.values())
    yield table("Options of each command", ("Command", "Option", "Meaning"), own)


def is_option(parameter):
    return parameter.opts[-1].startswith("--")


def option_cells(option):
    meaning = option.help
    choices = option.type_descriptor.choices or ()
    if not all(str(choice) in meaning for choice in choices):
        meaning += " One of " + ", ".join(f"`{choice}`" for choice in choices) + "."
    if option.default and not option.is_flag:
        meaning += f" Default: `{option.default}`"
    return ", ".join(f"`{name}`" for name in option.opts), meaning


def settings():
    [definition] = ast.parse(inspect.getsource(Settings)).body
    sections = {}
    for field, after in pairwise(definition.body):
        if isinstance(field, ast.AnnAssign):
            name, meaning = field.target.id, " ".join(after.value.value.split())
            if name in SECTIONS:
                rows = sections[SECTIONS[name]] = []
            label = f"`{name}`, in the file" if name in ONLY_IN_THE_FILE else f"`{variable(name)}`"
            default = as_typed(Settings.model_fields[name].default)
            rows.append((label, f"`{default}`" if default else "", meaning))
    for heading, rows in sections.items():
        yield table(heading, ("Variable", "Default", "Meaning"), rows)


def as_typed(value):
    if isinstance(value, timedelta):
        units = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}
        return next(f"{value // size}{unit}" for unit, size in units.items() if not value % size)
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Address):
        return f"{value.host}:{value.port}"
    if isinstance(value, time):
        return f"{value:%H:%M}"
    if isinstance(value, bool) or hasattr(value, "name"):
        return str(getattr(value, "name", value)).lower()
    return str(value) if value else ""


def pages():
    for name, tables in {"causes.md": causes, "commands.md": commands, "settings.md": settings}.items():
        prose, mark, _ = (DOCS / name).read_text().partition(MARK)
        yield DOCS / name, prose + mark + "".join(tables())


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
