"""A sentence, with the names, sizes, counts and times among its words marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bot.commands.sentences.intents import BEFORE_A_NAME, ENGLISH, FILLER, NOUNS, SPELLINGS, STUCK_WORDS
from bot.commands.sentences.times import time_past
from bot.commands.targets import is_kind
from bot.commands.vocabulary import Vocabulary
from bot.model.workloads import Workload

PUNCTUATION = "?!.,:;()\"'"
_CONTRACTIONS = {"n't": " not", "'re": " are", "'ve": " have", "'ll": " will", "'m": " am", "'d": " would"}
_WITH_IS = ("what", "why", "who", "how", "where", "it", "that", "there", "everything", "something", "nothing")
_COUNTS = {"double": "2x", "doubled": "2x", "doubling": "2x", "twice": "2x", "triple": "3x"}
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_FIGURE = r"\d{1,12}(?:\.\d{1,3})?"
_BYTES = r"[kmgt]i?b|[kmgt]i|g|gigs?|gigabytes?|megs?"
DETERMINERS = ("the", "my", "our", "deployment", "deploy", "pod", "job", "namespace", "service", "app")
_DIRECTIONS = ("down", "back", "further", "higher", "beyond", "past")
_BEFORE_A_PLACE = ("drain", "drained", "draining", "lose", "lost", "losing", "upgrade", "upgrading")
_KINDS_OF_PLACE = ("pool", "zone", "node", "nodes")
_SHORTEST_START = 4  # letters of a name that stand for it


class Mark(StrEnum):
    NAME = "NAME"
    STUCK = "STUCK"
    CLUSTER = "CLUSTER"
    PLACE = "PLACE"
    SIZE = "SIZE"
    NUMBER = "NUMBER"
    PAST = "PAST"


@dataclass
class Word:
    text: str
    position: int  # among the words as they were typed
    clause: int
    mark: Mark | None = None
    value: str = ""  # as a command takes it
    workloads: Sequence[Workload] = ()  # that it names, or of whose names it is a part
    could_be: Mark | None = None  # for an English word that is a name too

    @property
    def shape(self) -> str:
        return self.mark or self.text

    @property
    def is_unknown(self) -> bool:
        return not (self.mark or self.text in ENGLISH or is_kind(self.text) or self.text[0].isdigit())


def bare(word: str) -> str:
    return word.lower().strip(PUNCTUATION).removesuffix("'s")


def looks_like_a_name(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9]*([-./][a-z0-9]+)+|[a-z]+\d+", word))


def is_part(part: str, name: str) -> bool:
    """`checkout` and `check` are parts of `eu-checkout-api`, and `out` is none."""
    wanted = f"-{part}" if len(part) >= _SHORTEST_START else f"-{part}-"
    return wanted.replace(".", "-") in f"-{name}-".lower().replace(".", "-")


def with_part(part: str, workloads: Iterable[Workload]) -> list[Workload]:
    return sorted({workload for workload in workloads if is_part(part, workload.name)})


def _split(typed: Sequence[str]) -> Iterator[Word]:
    clause = 0
    for position, as_typed in enumerate(typed):
        text = as_typed.lower().strip(PUNCTUATION)
        if re.fullmatch(r"(:[\w+-]+:)+|\W+", as_typed):  # an emoji
            text = text if text in SPELLINGS else ""
            clause += 1
        if text.removesuffix("'s") in _WITH_IS:
            text = text.replace("'s", " is")
        text = SPELLINGS.get(text, text)
        for short, long in _CONTRACTIONS.items():
            text = text.replace(short, long)
        for piece in text.removesuffix("'s").split():
            if re.search(r"\w", piece):
                yield Word(piece, position, clause)
        if as_typed[-1:] in "?!.,;-" or as_typed.lower() == "but":
            clause += 1


class Sentence:
    def __init__(self, typed: Sequence[str], vocabulary: Vocabulary) -> None:
        self.typed = typed
        self.vocabulary = vocabulary
        self.words = list(_split(typed))
        spelled = {bare(word) for word in typed} | {name for _, _, name in self._hyphenated()}
        self.names = vocabulary.names_among(spelled | {part for word in spelled for part in word.split("/")})
        self._join_names()
        self._mark_period()
        self._mark_figures()
        for index, word in enumerate(self.words):
            if not word.mark:
                self._mark_name(word, index)

    def marked(self, *marks: Mark) -> list[Word]:
        return [word for word in self.words if word.mark in marks]

    def text_at(self, index: int) -> str:
        return self.words[index].text if 0 <= index < len(self.words) else ""

    def before(self, word: Word, *, skipping: Sequence[str] = ()) -> str:
        index = self.words.index(word) - 1
        while self.text_at(index) in skipping:
            index -= 1
        return self.text_at(index)

    def after(self, word: Word) -> str:
        return self.text_at(self.words.index(word) + 1)

    def is_said_to_be_stuck(self, word: Word) -> bool:
        """As in "why is billing pending" and "scale billing". Only a name stands there, whatever else it means."""
        if word.text in FILLER or word.text in NOUNS or is_kind(word.text) or word.text.endswith("ly"):
            return False
        before = self.before(word, skipping=DETERMINERS)
        following = [each.text for each in self.words[self.words.index(word) + 1 :]]
        state = next((text for text in following if text != "still" and not is_kind(text)), "")
        is_scaled = before in ("scale", "resize") and word.text not in (*_DIRECTIONS, "memory", "cpu")
        return is_scaled or (before in ("is", "are") and state in STUCK_WORDS)

    def has_any(self, words: frozenset[str]) -> bool:
        return any(word.shape in words for word in self.words)

    def _hyphenated(self) -> Iterator[tuple[int, int, str]]:
        """Each run of words as one name, longest first, with where it starts and ends."""
        for length in (3, 2):
            for start in range(len(self.words) - length + 1):
                yield start, start + length, "-".join(word.text for word in self.words[start : start + length])

    def _join_names(self) -> None:
        """With "payment api" as `payment-api`, if something is called so."""
        while run := next((run for run in self._hyphenated() if self.names.knows(run[2])), None):
            start, end, name = run
            self.words[start].text = name
            del self.words[start + 1 : end]

    def _mark_period(self) -> None:
        if period := time_past([word.text for word in self.words], self.vocabulary.now):
            first = self.words[period.start]
            first.mark, first.value = Mark.PAST, period.duration
            del self.words[period.start + 1 : period.end]

    def _mark_figures(self) -> None:
        for word in list(self.words):
            if word.mark or word not in self.words or self.names.knows(word.text):
                continue
            text, unit = word.text, self.after(word)
            if text in _NUMBERS and (self.before(word) == "to" or re.match("replica|more|cpu|gpu|gig", unit)):
                text = str(_NUMBERS.index(text))
            if re.fullmatch(_FIGURE, text) and re.fullmatch(rf"{_BYTES}|cpu|gpu|millicores", unit):
                text += unit
                del self.words[self.words.index(word) + 1]
            if size := self._size(word, text):
                word.mark, word.value = Mark.SIZE, size
            elif text in _COUNTS:
                word.value = _COUNTS[text]
            elif re.fullmatch(
                r"\+?\d{1,12}|\d{1,3}x|x\d{1,3}", text := text.replace(",", "").removeprefix("replicas=")
            ):
                word.mark, word.value = Mark.NUMBER, text

    def _size(self, word: Word, text: str) -> str:
        """Such as `memory=12Gi`."""
        if re.fullmatch(rf"(memory|mem|cpu|\S*gpu|ephemeral-storage)={_FIGURE}[a-z]*", text):
            return self.typed[word.position].strip(PUNCTUATION)
        match = re.fullmatch(rf"({_FIGURE})({_BYTES}|cpus?|cores?|gpus?|m|millicores)?", text)
        if match is None:
            return ""
        figure, unit = match[1], SPELLINGS.get(match[2], match[2] or "")
        named = self.before(word, skipping=("to", "of", "at", "request", "requests", "down", "up", "is", "was"))
        if unit in ("cpu", "gpu") or (not unit and named in ("cpu", "gpu", "memory")):
            return f"{unit or named}={figure}"
        if unit in ("m", "millicores"):
            is_of_memory = "memory" in (named, self.after(word))
            is_minutes = self.before(word) in ("for", "in", "after", "last") and self.after(word) != "cpu"
            return "" if is_minutes else f"{'memory' if is_of_memory else 'cpu'}={figure}m"
        if not unit:
            return ""
        is_decimal = unit == "g" and "G" in self.typed[word.position]  # as Kubernetes has it
        unit = "G" if is_decimal else f"{unit[0].upper()}i"
        is_of_disk = re.match("disk|storage|ephemeral", self.after(word)) or re.match("disk|storage|ephemeral", named)
        return f"{'ephemeral-storage' if is_of_disk else 'memory'}={figure}{unit}"

    def _mark_name(self, word: Word, index: int) -> None:
        text, names = bare(self.typed[word.position]), self.names
        if text in SPELLINGS and word.text in FILLER:
            return
        text = text if names.knows(text) and word.text in SPELLINGS.values() else word.text
        before, after = self.text_at(index - 1), self.text_at(index + 1)
        cluster = self.vocabulary.cluster_named(text)
        if text in FILLER and not (before == "in" and (cluster or text in names.namespaces)):
            return
        is_said_to_be_a_place = before in _KINDS_OF_PLACE or after in _KINDS_OF_PLACE or before in _BEFORE_A_PLACE
        is_foreign = text not in ENGLISH and not names.knows(text)
        if "=" in text:
            word.mark, word.value = Mark.PLACE, self.typed[word.position].rstrip("?!.,")
        elif text in names.places and (is_said_to_be_a_place or is_foreign):
            word.mark, word.value = Mark.PLACE, names.places[text]
        elif is_said_to_be_a_place and (pool := _only_one_with(text, names.pools)) and not names.knows(text):
            word.mark, word.value = Mark.PLACE, f"pool={pool}"
        elif cluster and (not names.knows(text) or "cluster" in (before, after)):
            word.mark, word.value = Mark.CLUSTER, cluster
        elif before == "in" and is_foreign and any(is_part(text, name) for name in names.namespaces):
            word.mark, word.value = Mark.NAME, _only_one_with(text, names.namespaces) or text
        else:
            self._mark_workload(word, text)

    def _mark_workload(self, word: Word, text: str) -> None:
        names = self.names
        is_placed_as_name = self.before(word) in BEFORE_A_NAME
        *qualifiers, name = text.split("/")
        named = names.workloads.get(name, ())
        is_stuck = any(workload in names.stuck for workload in named)
        if qualifiers:  # `shop/checkout` is a name, even if half of it is misspelt. `0/3` and `ci/cd` are not.
            is_name = any(is_kind(part) or names.knows(part) for part in (*qualifiers, name))
        else:
            is_name = names.knows(text)
        is_english = text in ENGLISH and not self.is_said_to_be_stuck(word)
        if not names.knows(name) and len(name) > 2 and (is_name or not is_english or word is self.words[0]):
            named = with_part(name, names.stuck)
            is_stuck = bool(named)
            if not (named or is_english) and len(self.words) > 1 and (is_placed_as_name or looks_like_a_name(name)):
                named = with_part(name, names.every_workload())
            is_name = is_name or bool(named and not qualifiers)
        if not is_name or (text in NOUNS and not (is_stuck or is_placed_as_name)):
            return
        word.could_be, word.value, word.workloads = Mark.STUCK if is_stuck else Mark.NAME, text, named
        if not is_english or is_placed_as_name:
            word.mark = word.could_be


def _only_one_with(part: str, names: Iterable[str]) -> str:
    found = [name for name in names if is_part(part, name)]
    return found[0] if len(found) == 1 else ""
