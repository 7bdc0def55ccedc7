"""Completes commands, options and their fixed values. It never asks the cluster, so a tab never hangs."""

import os
import shlex
from collections.abc import Sequence

import typer
from typer.completion import shell_complete

VARIABLE = "_WHY_PENDING_COMPLETE"  # the script of `--show-completion` sets it
_ELSE_FILES = ":0"  # Cobra's directive for the default: file names, where nothing else is offered


def for_shell(app: typer.Typer, instruction: str) -> int:
    return shell_complete(typer.main.get_command(app), {}, "why-pending", VARIABLE, instruction)


def for_kubectl(app: typer.Typer, words: Sequence[str]) -> None:
    """kubectl passes the words so far, and reads a line for each candidate, as bash does, and then a directive."""
    os.environ.update(COMP_WORDS=shlex.join(["why-pending", *words]), COMP_CWORD=str(max(1, len(words))))
    for_shell(app, "complete_bash")
    print(_ELSE_FILES)
