"""The `why-pending` command. It exits with 0 if nothing is stuck, 1 if something is, and 2 on any failure."""

import gc
import os
import sys
from typing import Annotated, Any, NoReturn

import typer

from bot.cli import check, completion, fit, mcp, reports, running, wait
from bot.cli.output import print_note, reason_for
from bot.commands import grammar, notes
from bot.commands.parser import GrammarCommand, given_options
from bot.model.errors import ExpectedError, UsageError

_FAILURE = 2
_SLACK_COMMAND_NAMES = [define.__name__ for define in grammar.SLACK_ONLY]
# As a first word, each of these is for Click to act on or to refuse.
_BEFORE_ANY_COMMAND = (*grammar.HELP_OPTIONS, "--version", "--install-completion", "--show-completion", "")


class _CommandWithoutPage(GrammarCommand):
    """Its output has no footer, so notes about its options go to standard error."""

    takes_paths = True

    def invoke(self, ctx: Any) -> Any:
        for note in notes.on_repeats(given_options(ctx)):
            print_note(note)
        return super().invoke(ctx)


app = typer.Typer(
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": list(grammar.HELP_OPTIONS)},
)
for report in grammar.REPORTS:
    app.command(cls=reports.ReportCommand, rich_help_panel="Ask")(report)
app.command(cls=fit.FitCommand, rich_help_panel="Ask")(fit.fit)
for question in (wait.wait, check.check):
    app.command(cls=_CommandWithoutPage, rich_help_panel="Ask")(question)
for runner in (running.serve, running.demo, running.doctor, mcp.mcp):
    app.command(cls=_CommandWithoutPage, rich_help_panel="Run")(runner)
_COMMAND_NAMES = [grammar.command_name(each.callback) for each in app.registered_commands if each.callback]


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Which Kubernetes pods are stuck Pending, why, and the smallest change that will unstick them."""
    if version:
        from importlib.metadata import version as installed_version

        print(installed_version("why-pending"))
        if context.invoked_subcommand:
            print_note(f"{context.invoked_subcommand} does not apply together with --version, and was not run.")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise ExpectedError("no command given; try why-pending explain, why-pending demo or why-pending --help")


def run(arguments: list[str]) -> int:
    try:
        _dispatch(arguments)
    except typer.Exit as done:
        return done.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return _fail("interrupted")
    except BrokenPipeError:  # as with `| head`; Python must not write to the closed pipe again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILURE
    except Exception as error:  # Python's own exit code for a crash would read as "something is stuck"
        return _fail(reason_for(error))
    return 0


def _dispatch(arguments: list[str]) -> None:
    """Reads the first word as Slack does: in any case, and as a target of `explain` if it is no command."""
    if not arguments or arguments[0] in _BEFORE_ANY_COMMAND:
        _invoke(arguments)
        return
    if any(word.partition("=")[0] == grammar.CLUSTER_OPTION for word in arguments):
        raise UsageError(f"{grammar.CLUSTER_OPTION} works only in Slack. Here, choose a cluster with --context")
    name = arguments[0].lower()
    rest = arguments[1:]
    if name == "--":
        _dispatch(rest)
    elif name in _COMMAND_NAMES:
        _invoke([name, *rest])
    elif name in grammar.HELP_COMMANDS:
        for note in notes.on_help(rest):
            print_note(note)
        _invoke(["--help"])
    elif name in _SLACK_COMMAND_NAMES:
        raise UsageError(
            f"{name} works only in Slack, because it needs the running bot. "
            f"For a namespace or workload of that name, run: why-pending explain {name}"
        )
    else:
        _explain_by_default(arguments)


def _explain_by_default(arguments: list[str]) -> None:
    """If that fails, the first word may have been a mistyped command, so the message says how it was read."""
    try:
        _invoke([grammar.DEFAULT_COMMAND, *arguments])
    except ExpectedError as problem:
        suggestion = grammar.suggest_command(arguments, _COMMAND_NAMES)
        hint = f"The first word is not a command, so {grammar.DEFAULT_COMMAND} was run. {suggestion}"
        raise ExpectedError(f"{problem} ({hint.strip()})") from problem


def _invoke(arguments: list[str]) -> None:
    with typer.main.get_command(app).make_context("why-pending", arguments) as context:
        context.command.invoke(context)


def _fail(reason: str) -> int:
    print("ERR", reason, file=sys.stderr)
    return _FAILURE


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):  # a narrow locale must not turn a bar or a bullet into a crash
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    if instruction := os.environ.get(completion.VARIABLE):
        sys.exit(completion.for_shell(app, instruction))
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would search the whole cluster for garbage on its way out
    sys.exit(status)


def complete_for_kubectl() -> None:
    completion.for_kubectl(app, sys.argv[1:])
