"""Loads `intents.toml`, the table of what people may mean, which also explains its notation."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

_NOTATION = {"(": "(?:", ")": ")", "[": "(?:", "]": ")?", "..": r"(?:\S+ ){0,3}", "...": r"(?:\S+ )*"}
_TOKEN = re.compile(r"\.\.\.?|<\w+>|[\w-]+\??|\S")


class Intent(Struct, frozen=True, forbid_unknown_fields=True):
    examples: tuple[str, ...]
    command: str = ""  # with `slots` in braces
    in_thread: str = ""  # the command in an alert's thread, if it is another
    reply: str = ""  # in place of a command
    in_help: bool = False  # its first example is
    cues: str = ""
    unless: str = ""
    alone: str = ""
    clause: str = ""
    then: str = ""  # what may end that clause
    opening: str = ""

    def is_cued_by(self, words: Sequence[str]) -> bool:
        return bool(_compiled(self.cues).search(_spaced(words)))

    def is_ruled_out_by(self, words: Sequence[str]) -> bool:
        return bool(_compiled(self.unless).search(_spaced(words)))

    def is_clause(self, words: Sequence[str]) -> bool:
        return bool(_compiled(self.clause, self.then).fullmatch(_spaced(words)))

    def length_of_opening(self, words: Sequence[str]) -> int:
        opening = _compiled(self.opening).match(_spaced(words))
        return opening[0].count(" ") if opening else 0


class _IntentsFile(Struct, forbid_unknown_fields=True):
    words: dict[str, str]
    spellings: dict[str, str]
    phrases: dict[str, str]
    intent: list[Intent]


_FILE = msgspec.toml.decode(files(__package__).joinpath("intents.toml").read_bytes(), type=_IntentsFile)


def _words(name: str) -> frozenset[str]:
    return frozenset(_FILE.words[name].split())


INTENTS = _FILE.intent
SPELLINGS = {spelling: word for word, spellings in _FILE.spellings.items() for spelling in spellings.split()}
POLITE = _words("polite")
FILLER = POLITE | _words("filler")
NOUNS = _words("nouns")
EVERYTHING = _words("everything")
POINTING = _words("pointing")
BEFORE_A_NAME = _words("before_a_name")
AROUND_A_MUTE = POINTING | _words("around_a_mute")
STUCK_WORDS = _words("stuck")
OFTEN_MISTYPED = _words("often_mistyped")


def _english() -> frozenset[str]:
    patterns = [*_FILE.words.values(), *_FILE.phrases.values()]
    for intent in INTENTS:
        patterns += [intent.cues, intent.alone, intent.clause, intent.then, intent.opening]
    text = " ".join(patterns)
    return frozenset([*re.findall(r"[a-z][a-z0-9-]*", text), *re.findall(r"([a-z]+)s\?", text)])


ENGLISH = _english()  # a word of the table is English before it is a name, or a part of one


def _spaced(words: Sequence[str]) -> str:
    return "".join(f"{word} " for word in words)


@cache
def _compiled(lines: str, then: str = "") -> re.Pattern[str]:
    either = "|".join(_as_regex(line) for line in lines.splitlines()) or "(?!)"
    return re.compile(rf"(?<!\S)(?:{either}){_as_regex(then)}")


def _as_regex(pattern: str) -> str:
    pieces = []
    for token in _TOKEN.findall(pattern):
        if token.startswith("<"):
            pieces.append(f"(?:{_as_regex(_FILE.phrases[token.strip('<>')])})")
        elif token == "NAME":
            pieces.append("(?:NAME |STUCK )")
        elif token[0].isalnum():
            pieces.append(f"{token} ")
        else:
            pieces.append(_NOTATION.get(token, token))
    return "".join(pieces)
