"""Spells options out in full, so that Click accepts the short forms that it does not know by itself.

Those are the start of a long option (`--det`), and kubectl's equals sign after a short one (`-n=shop`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from typer.core import TyperOption

from bot.model.errors import UsageError


class UnknownOption(UsageError):
    def __init__(self, flag: str) -> None:
        super().__init__(f"No such option: {flag}")
        self.flag = flag


class GivenOption(NamedTuple):
    definition: TyperOption
    value: str | None = None  # None for a flag

    @property
    def name(self) -> str:
        """The long name, such as `--namespace`."""
        return _long_name(self.definition)

    @property
    def label(self) -> str:
        """Both names, such as `-n/--namespace`, since a message must be clear to someone who typed either."""
        return "/".join(sorted(self.definition.opts, key=len))


@dataclass
class CommandLine:
    options: list[GivenOption] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)

    def spelled_out(self) -> list[str]:
        words = []
        for option in self.options:
            words.append(option.name)
            if option.value is not None:
                words.append(option.value)
        return [*words, "--", *self.arguments]


def split_options(words: Sequence[str], known: Sequence[TyperOption], *, takes_paths: bool) -> CommandLine:
    """A path may begin with a dash, so `--` ends the options before one. No target does, so there `--` is dropped."""
    line = CommandLine()
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            if takes_paths:
                line.arguments.extend(remaining)
        elif word.startswith("--"):
            line.options.append(_long_option(word, remaining, known))
        elif word.startswith("-") and word != "-" and not word[1:].isdecimal():  # as in `what-if scale web -2`
            line.options.extend(_short_options(word, remaining, known))
        else:
            line.arguments.append(word)
    return line


def _long_name(option: TyperOption) -> str:
    return max(option.opts, key=len)


def _long_option(word: str, remaining: Iterator[str], known: Sequence[TyperOption]) -> GivenOption:
    flag, equals, value = word.partition("=")
    option = _option_starting_with(flag, known)
    if option.is_flag and equals:
        raise UsageError(f"{_long_name(option)} takes no value")
    if option.is_flag:
        return GivenOption(option)
    if not equals:
        value = _next_value(_long_name(option), remaining)
    return GivenOption(option, value)


def _option_starting_with(flag: str, known: Sequence[TyperOption]) -> TyperOption:
    for option in known:
        if flag in option.opts:
            return option
    matches = [option for option in known if _long_name(option).startswith(flag)]
    if not matches:
        raise UnknownOption(flag)
    if len(matches) > 1:
        raise UsageError(f"{flag} could be {' or '.join(map(_long_name, matches))}")
    return matches[0]


def _short_options(word: str, remaining: Iterator[str], known: Sequence[TyperOption]) -> Iterator[GivenOption]:
    """One word may hold several flags, and then one option with its value, as `-uzgpool` does."""
    letters = word[1:]
    while letters:
        flag = f"-{letters[0]}"
        rest = letters[1:]
        option = next((option for option in known if flag in option.opts), None)
        if option is None:
            raise UnknownOption(flag)
        if option.is_flag and rest.startswith("="):
            raise UsageError(f"{flag} takes no value")
        if option.is_flag:
            yield GivenOption(option)
            letters = rest
            continue
        if rest:
            yield GivenOption(option, rest.removeprefix("="))
        else:
            yield GivenOption(option, _next_value(flag, remaining))
        return


def _next_value(flag: str, remaining: Iterator[str]) -> str:
    value = next(remaining, None)
    if value is None:
        raise UsageError(f"{flag} needs a value")
    return value
