"""Reads a command, from text as Slack delivers it.

The commands here have none of the terminal's options and no `--help`, and they are parsed but never run by Click.
So no text can make the bot read a file, print or exit.
"""

import html
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from bot.commands import grammar, notes
from bot.commands.parser import GrammarCommand, build_command, given_options
from bot.commands.questions import Disruptions
from bot.commands.requests import Help, Request
from bot.commands.sentences.intents import INTENTS
from bot.commands.sentences.pasted import pasted_in
from bot.commands.sentences.reading import rephrase
from bot.commands.spelling import CommandLine, UnknownOption
from bot.commands.vocabulary import Offer, Vocabulary
from bot.model.errors import UsageError

# The bot has recorded disruptions for months, where a terminal sees only the few that the cluster still holds.
_DEFAULT_PERIOD = timedelta(hours=24)
_LIKE_A_DURATION = re.compile(r"(?:[\d.]+[wdhms])+", re.I)
_IN_CONTRACTION = re.compile(r"(?<=[A-Za-z])'(?=(?:s|t|re|ve|ll|d|m)\b)")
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


class SlashCommand(NamedTuple):
    request: Request
    notes: Sequence[str] = ()  # about how it was read, and options that do not apply
    cluster: str = ""  # to which it is narrowed
    text: str = ""  # that asks the same again, but for the cluster
    means_everything: bool = False  # even in an alert's thread
    also: Sequence[Offer] = ()


class _HelpWanted(Exception):
    """`-h` stood among other flags, as in `-dh`."""


class _SlackCommand(GrammarCommand):
    def split(self, ctx: Any, words: Sequence[str]) -> CommandLine:
        try:
            return super().split(ctx, words)
        except UnknownOption as unknown:
            if unknown.flag in grammar.HELP_OPTIONS:
                raise _HelpWanted from unknown
            if any(flag.startswith(unknown.flag) for flag in grammar.TERMINAL_OPTIONS):
                raise UsageError(f"{unknown.flag} works only in a terminal") from unknown
            raise


class _MuteCommand(_SlackCommand):
    """What follows the duration is the reason, dashes and all, so it must not be read as options."""

    def split(self, ctx: Any, words: Sequence[str]) -> CommandLine:
        if not words:
            return CommandLine()
        namespace, words = _take_option(words, "--namespace", short="-n")
        position = _position_of_duration(words, has_namespace=bool(namespace))
        line = super().split(ctx, [*namespace, *words[:position]])
        if position >= len(words):
            raise UsageError(grammar.HOW_TO_MUTE)
        line.arguments += [words[position], " ".join(words[position + 1 :])]
        return line


def _take_option(words: Sequence[str], name: str, *, short: str = "") -> tuple[list[str], list[str]]:
    """The first use of the option, however it is spelled, with its value; and the other words.

    It counts even within a mute's reason, because a mute that passed over it would silence more than was meant.
    """
    for start, word in enumerate(words):
        flag, equals, _ = word.partition("=")
        is_long = len(flag) > len("--") and name.startswith(flag)
        if not is_long and not (short and word.startswith(short)):
            continue
        holds_value = bool(equals) if is_long else word != short
        end = start + 1 if holds_value else start + 2
        if end > len(words):
            raise UsageError(f"{word} needs a value")
        return list(words[start:end]), [*words[:start], *words[end:]]
    return [], list(words)


def _position_of_duration(words: Sequence[str], *, has_namespace: bool) -> int:
    """Without a namespace, the first word is the target even if it looks like a duration."""
    first = 0 if has_namespace else 1
    for position in range(first, len(words)):
        if _LIKE_A_DURATION.fullmatch(words[position]):
            return position
    return 1  # the usual place, so that the complaint is about the word that stands there


def _build_commands() -> dict[str, GrammarCommand]:
    commands = {}
    for define in (*grammar.REPORTS, *grammar.SLACK_ONLY):
        cls = _MuteCommand if define is grammar.mute else _SlackCommand
        commands[grammar.command_name(define)] = build_command(define, cls)
    return commands


def _meaning(command: GrammarCommand) -> str:
    sentence = command.help or ""
    return sentence[:1].lower() + sentence[1:].removesuffix(".")


_COMMANDS = _build_commands()
# For each command's name: how it is used, and what it answers.
USAGE = {name: (command.synopsis, _meaning(command)) for name, command in _COMMANDS.items()}
USAGE["help"] = ("", "this list")
EXAMPLES = [intent.examples[0] for intent in reversed(INTENTS) if intent.in_help]  # the table has the rarer ones first


def parse(text: str, vocabulary: Vocabulary | None = None) -> SlashCommand:
    vocabulary = vocabulary or Vocabulary()
    pasted = pasted_in(_without_markup(text), vocabulary)
    cluster, words = _take_cluster(normalise(pasted.prose if pasted else text), vocabulary)
    reading = rephrase(words, vocabulary, pasted.workloads if pasted else None)
    command = parse_words(reading.words)
    as_text = shlex.join(reading.words)
    how_read = reading.remarks
    if reading.was_prose:
        narrowed = [grammar.CLUSTER_OPTION, reading.cluster] if reading.cluster else []
        how_read = notes.on_phrasing(shlex.join([*reading.words, *narrowed]), reading.remarks)
    return command._replace(
        notes=[*command.notes, *how_read],
        cluster=cluster or reading.cluster,
        text=as_text,
        means_everything=reading.means_everything,
        also=reading.also,
    )


def _take_cluster(words: Sequence[str], vocabulary: Vocabulary) -> tuple[str, list[str]]:
    """Any command takes `--cluster`. One that the asker may not see gets the same answer as one that does not exist."""
    option, words = _take_option(words, grammar.CLUSTER_OPTION)
    if not option:
        return "", words
    if _take_option(words, grammar.CLUSTER_OPTION)[0]:
        raise UsageError(f"Give {grammar.CLUSTER_OPTION} once. Without it, the answer covers all of your clusters.")
    typed = option[1] if len(option) > 1 else option[0].partition("=")[2]
    cluster = vocabulary.cluster_named(typed) or vocabulary.cluster_named(typed.rstrip("?!.,"))
    if not cluster:
        raise UsageError(f"No cluster is named {typed[:100]}. You can ask about: {', '.join(vocabulary.clusters)}.")
    return cluster, words


def parse_words(words: list[str]) -> SlashCommand:
    first = words[0].lower() if words else ""
    if first in grammar.HELP_COMMANDS:
        return _help(words[1:])
    is_command = first in _COMMANDS or first in grammar.TERMINAL_COMMANDS
    name = first if is_command else grammar.DEFAULT_COMMAND
    rest = words[1:] if is_command else words
    if grammar.has_help_option(rest):
        return _help(rest)
    if name in grammar.TERMINAL_COMMANDS:
        raise UsageError(f"{name} runs in a terminal. For a namespace or workload of that name, ask: explain {name}")
    try:
        return _parse_command(name, rest)
    except _HelpWanted:
        return _help(rest)


def _help(words: Sequence[str]) -> SlashCommand:
    return SlashCommand(Help(), notes.on_help([word for word in words if word not in grammar.HELP_OPTIONS]))


def _parse_command(name: str, words: list[str]) -> SlashCommand:
    command = _COMMANDS[name]
    context = command.make_context(name, words)
    request = command.request(context)
    option_notes = notes.on_options(request, given_options(context), notes.SLACK)
    if isinstance(request, Disruptions) and not request.since:
        request = replace(request, since=_DEFAULT_PERIOD)
    return SlashCommand(request, option_notes)


def _without_markup(text: str) -> str:
    text = re.sub(r"<#\w+\|([^<>]*)>", r"\1", text)  # a link to a channel
    text = re.sub(r"<(?:https?://|mailto:)(?:[^<>|]*\|)?([^<>]*)>", r"\1", text)  # a name that was taken for a URL
    return re.sub(r"&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), text)


def normalise(text: str) -> list[str]:
    """Undoes what Slack and keyboards do to a command, and splits it into words."""
    text = " ".join(_without_markup(text).translate(_TYPOGRAPHY).split())
    text = re.sub(r"–(?=[a-z]{2})", "--", text)  # an en dash before a word was two hyphens
    text = text.replace("–", "-")
    try:
        words = [word.replace("’", "'") for word in shlex.split(_IN_CONTRACTION.sub("’", text))]
    except ValueError:  # a quotation that is never closed is none
        words = text.split()
    return [re.sub(r"^([*_~])(.+)\1$", r"\2", word) for word in words]  # bold, italic or struck through
