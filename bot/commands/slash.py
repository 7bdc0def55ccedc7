"""The grammar of the slash command, read from text as Slack delivers it."""

import argparse
import html
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn, TypeVar, get_args

from bot.commands.questions import Capacity, DaemonSets, Disruptions, Explain, Nodes
from bot.commands.targets import Target
from bot.model.duration import parse_duration
from bot.model.errors import UsageError
from bot.model.selectors import parse_selector
from bot.reports.capacity import Options, Order

T = TypeVar("T")


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class Digest:
    pass


@dataclass(frozen=True)
class History:
    target: Target


@dataclass(frozen=True)
class ListMutes:
    pass


@dataclass(frozen=True)
class AddMute:
    target: Target  # empty for all
    duration: timedelta
    reason: str = ""


@dataclass(frozen=True)
class Unmute:
    target: Target


Request = Explain | Capacity | Nodes | DaemonSets | Disruptions | Help | Digest | History | ListMutes | AddMute | Unmute

# Each reserved word, how it is used, and what it answers.
USAGE = {
    "explain": ("[TARGET] [-n NAMESPACE] [--details]", "what is stuck, why, and what would fix it"),
    "capacity": ("[-u] [-g pool] [-r gpu] [-l SELECTOR]", "requested, allocatable and free"),
    "nodes": ("[-l SELECTOR]", "inventory and health"),
    "daemonsets": ("[-n NAMESPACE]", "nodes that lack a healthy daemon pod"),
    "disruptions": ("[-n NAMESPACE] [--since 24h]", "pods preempted, evicted or collected"),
    "history": ("[TARGET]", "past incidents"),
    "digest": ("", "the last 24 hours"),
    "mute": ("[TARGET|all 2h [REASON]]", "silence alerts; alone, list the mutes"),
    "unmute": ("TARGET|all", "end a mute"),
    "help": ("", "this list"),
}
_TERMINAL_ONLY = ("fit", "check", "serve", "demo", "doctor")
_TYPOGRAPHY = str.maketrans(
    {
        "—": "--",
        "‘": "'",
        "’": "'",
        "“": '"',
        "”": '"',
        "`": "",
        "\u200b": "",
        "\ufeff": "",
        "\u2011": "-",
        "\u2212": "-",
    }
)


def normalise(text: str) -> list[str]:
    """Undo what Slack and keyboards do to a command, and split it into words."""
    text = re.sub(r"<#\w+\|([^<>]*)>", r"\1", text)
    text = re.sub(r"<(?:https?://|mailto:)(?:[^<>|]*\|)?([^<>]*)>", r"\1", text)
    text = re.sub(r"&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), text).translate(_TYPOGRAPHY)
    text = re.sub(r"–(?=[a-z]{2})", "--", " ".join(text.split())).replace("–", "-")
    try:
        words = shlex.split(text)
    except ValueError:  # an apostrophe in a reason is no open quote
        words = text.split()
    return [re.sub(r"^([*_~])(.+)\1$", r"\2", word) for word in words]


def comma_separated(values: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(part.strip() for value in values or () for part in value.split(",") if part.strip())


def parsed(parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(str(error)) from error


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:200]}. Usage: {self.prog} {USAGE[self.prog][0]}".rstrip())


def _options(word: str, rest: list[str]) -> argparse.Namespace:
    parser = _Parser(prog=word, add_help=False)
    parser.add_argument("-n", "--namespace", default="", type=str.lower)
    parser.add_argument("-A", "--all-namespaces", action="store_true")  # kubectl habit; all is the default
    if word in ("explain", "history", "mute", "unmute"):
        parser.add_argument("words", nargs="*")
    if word == "explain":
        parser.add_argument("-d", "--details", action="store_true")
    if word in ("capacity", "nodes"):
        parser.add_argument("-l", "--selector", default="")
    if word == "capacity":
        for flags in (("-g", "--group-by"), ("-r", "--resource"), ("--taint",), ("--exclude-taint",)):
            parser.add_argument(*flags, action="append")
        parser.add_argument("-u", "--usage", action="store_true")
        parser.add_argument("-z", "--show-zero", action="store_true")
        parser.add_argument("--sort", default="name", choices=get_args(Order))
    if word == "disruptions":
        parser.add_argument("--since", default="24h")
    return parser.parse_intermixed_args(rest)


def parse(text: str) -> Request:
    words = normalise(text)
    first = words[0].lower() if words else ""
    if first in ("help", "?") or {"-h", "--help"} & set(words):
        return Help()
    if first in _TERMINAL_ONLY:
        raise UsageError(f"{first} runs in a terminal. For a namespace or workload of that name, ask: explain {first}")
    word, rest = (first, words[1:]) if first in USAGE else ("explain", words)
    if word == "mute":
        return _mute(rest)
    given = _options(word, rest)
    match word:
        case "capacity":
            resources, taints, excluded = map(comma_separated, (given.resource, given.taint, given.exclude_taint))
            groups, selector = comma_separated(given.group_by) or ("node",), parsed(parse_selector, given.selector)
            return Capacity(
                Options(
                    groups,
                    resources,
                    selector,
                    taints,
                    excluded,
                    given.namespace,
                    given.usage,
                    given.sort,
                    given.show_zero,
                )
            )
        case "nodes":
            return Nodes(parsed(parse_selector, given.selector))
        case "daemonsets":
            return DaemonSets(given.namespace)
        case "disruptions":
            return Disruptions(given.namespace, parsed(parse_duration, given.since))
        case "digest":
            return Digest()
    if len(given.words) > 2:
        raise UsageError(f"That is more than one target. Usage: {word} {USAGE[word][0]}")
    target = "/".join(given.words)  # `deploy web` and `shop web`, as with kubectl
    if word == "unmute":
        if not target and not given.namespace:
            raise UsageError("Say what to unmute: a target, or all.")
        return Unmute(_or_all(target, given.namespace))
    return (
        History(Target(target, given.namespace))
        if word == "history"
        else Explain(Target(target, given.namespace), given.details)
    )


def _or_all(text: str, namespace: str) -> Target:
    return Target("" if text.lower() == "all" else text, namespace)


def _mute(rest: list[str]) -> ListMutes | AddMute:
    if not rest:
        return ListMutes()
    # What follows the duration is the reason, dashes and all. Only a namespace is not: it must never be passed over.
    for i, word in enumerate(rest):
        if re.fullmatch(r"-n|--namespace|(?:-n|--namespace)=.+", word):
            taken = i + (1 if "=" in word else 2)
            rest = [*rest[i:taken], *rest[:i], *rest[taken:]] if taken <= len(rest) else [word]
            break
    end = next((i for i, word in enumerate(rest) if i and re.fullmatch(r"(?:[\d.]+[wdhms])+", word.lower())), 1)
    given = _options("mute", rest[:end])
    if end == len(rest) or len(given.words) > 2 or not (given.words or given.namespace):
        raise UsageError("Say what to mute and for how long, like: mute shop/checkout 2h waiting for nodes")
    duration = parsed(parse_duration, rest[end])
    if not duration:
        raise UsageError("A mute must last some time, like 30m or 2h.")
    return AddMute(_or_all("/".join(given.words), given.namespace), duration, " ".join(rest[end + 1 :])[:200])
