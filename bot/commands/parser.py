"""The Click command that Slack and the terminal both parse with."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from bot.commands.grammar import TooManyTargets
from bot.commands.requests import Request
from bot.commands.spelling import CommandLine, GivenOption, split_options
from bot.model.errors import UsageError

_GIVEN_OPTIONS = "why-pending.given-options"
_LONGEST_COMPLAINT = 200


class GrammarCommand(TyperCommand):
    """It keeps nothing of one parse, which all lives in Click's context, so threads can share it.

    Typer does not export the class of that context, which is why it is typed `Any` here.
    """

    takes_paths = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # a shell is completing a line that is half written
            return super().parse_args(ctx, args)
        with self._adding_usage(ctx, UsageError, typer.TyperException):
            line = self.split(ctx, args)
            ctx.meta[_GIVEN_OPTIONS] = line.options
            return super().parse_args(ctx, line.spelled_out())

    def split(self, ctx: Any, words: Sequence[str]) -> CommandLine:
        known = [param for param in self.get_params(ctx) if isinstance(param, TyperOption)]
        return split_options(words, known, takes_paths=self.takes_paths)

    def request(self, ctx: Any) -> Request:
        """Calls the function that defines the command, without the options that Slack or the terminal added to it.

        Typer's wrapper around that function keeps the arguments of every call in one dictionary, so two threads
        that went through it could swap their commands.
        """
        assert self.callback is not None
        define: Callable[..., Request] = inspect.unwrap(self.callback)
        values = {name: ctx.params[name] for name in inspect.signature(define).parameters}
        with self._adding_usage(ctx, TooManyTargets):
            return define(**values)

    @property
    def synopsis(self) -> str:
        """The arguments and options on one line, such as `[TARGET] [-n NAMESPACE] [-d]`."""
        pieces = []
        for param in self.params:
            placeholder = param.metavar or str(param.name).upper()
            if not isinstance(param, TyperOption):
                pieces.append(placeholder if param.required else f"[{placeholder}]")
            elif param.hidden:
                continue
            elif param.is_flag:
                pieces.append(f"[{param.opts[-1]}]")
            else:
                pieces.append(f"[{param.opts[0]} {placeholder}]")
        return " ".join(pieces)

    @contextmanager
    def _adding_usage(self, ctx: Any, *mistakes: type[Exception]) -> Iterator[None]:
        try:
            yield
        except mistakes as mistake:
            if isinstance(mistake, typer.TyperException):
                complaint = mistake.format_message()
            else:
                complaint = str(mistake)
            complaint = " ".join(complaint.split())[:_LONGEST_COMPLAINT].removesuffix(".")
            raise UsageError(f"{complaint}. Usage: {ctx.command_path} {self.synopsis}".rstrip()) from mistake


def given_options(ctx: Any) -> Sequence[GivenOption]:
    """The options as they were typed. Click's values cannot tell a default from a choice, or show a repeat."""
    options: Sequence[GivenOption] = ctx.meta[_GIVEN_OPTIONS]
    return options


def build_command(define: Callable[..., object], cls: type[GrammarCommand] = GrammarCommand) -> GrammarCommand:
    """The command has no `--help` of its own, because Click would print the help and exit."""
    app = typer.Typer(add_completion=False)
    app.command(cls=cls, add_help_option=False)(define)
    command = typer.main.get_command(app)
    assert isinstance(command, GrammarCommand)
    return command
