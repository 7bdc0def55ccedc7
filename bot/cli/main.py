"""The `why-pending` command. Exit codes: 0 nothing stuck, 1 something stuck, 2 any failure."""

import os
import sys
import traceback
from typing import Annotated, NoReturn

import typer

from bot.cli import check, reports, running
from bot.model.errors import Problem
from bot.views.render.inline import printable

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (
    reports.explain,
    reports.capacity,
    reports.nodes,
    reports.daemonsets,
    reports.disruptions,
    reports.fit,
    check.check,
):
    app.command(rich_help_panel="Ask")(command)
for runner in (running.serve, running.demo, running.doctor):
    app.command(rich_help_panel="Run")(runner)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Which Kubernetes pods are stuck Pending, why, and the smallest change that will unstick them."""
    if version:
        from importlib.metadata import version as installed

        print(installed("why-pending"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise Problem("no command given; try why-pending explain, why-pending demo or why-pending --help")


def run(arguments: list[str]) -> int:
    try:
        with typer.main.get_command(app).make_context("why-pending", arguments) as context:
            context.command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except Problem as problem:
        return _fail(str(problem))
    except typer.TyperException as error:
        return _fail(f"{error.format_message()} See why-pending --help.")
    except (KeyboardInterrupt, typer.Abort):
        return _fail("interrupted")
    except BrokenPipeError:  # `| head`: the reader has gone, and must not be written to again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except Exception as error:  # Python's own exit code for a crash would read as "something is stuck"
        where = traceback.extract_tb(error.__traceback__)[-1]
        return _fail(f"a bug in why-pending: {error!r} at {os.path.basename(where.filename)}:{where.lineno}")
    return 0


def _fail(reason: str) -> int:
    print("ERR", printable(" ".join(reason.split())), file=sys.stderr)
    return 2


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):  # a narrow locale must not turn a bar or a bullet into a crash
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    sys.exit(run(sys.argv[1:]))
