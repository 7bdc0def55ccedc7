"""Fills the slots of an intent's command from a sentence. Where a slot could be filled in two ways, it asks."""

import re
from collections.abc import Callable, Sequence

from bot.commands.sentences.intents import EVERYTHING, POINTING
from bot.commands.sentences.sentence import DETERMINERS, Mark, Sentence, Word, looks_like_a_name
from bot.commands.targets import Target
from bot.commands.vocabulary import NotFollowed, Offer, Rephrased
from bot.model.nodes import HOSTNAME, OS
from bot.model.workloads import Workload
from bot.views.finding import name_of, target_of

MOST_OFFERS = 5
_BEFORE_A_TARGET = ("is", "are", "was", "has", "in", "with", "of", "for", "about", "explain", "history")
_BEFORE_A_KNOWN_NAME = (
    *_BEFORE_A_TARGET,
    "",
    "and",
    "ack",
    "scale",
    "resize",
    "would",
    "does",
    "did",
    "on",
    "at",
    "to",
)
_BEFORE_WHAT_IS_OLD = ("from", "of", "than", "not", "currently", "now")  # as in "12Gi instead of 20Gi"
_EXCEPTIONS = frozenset(("except", "but", "excluding", "without", "besides"))


class _Several(Exception):
    def __init__(self, question: str, workloads: Sequence[Workload]) -> None:
        super().__init__(question)
        self.workloads = workloads


def fill(command: str, sentence: Sentence, pasted: Sequence[Workload] = ()) -> Rephrased:
    """`pasted` is what came with the sentence, and stands for a name that it lacks."""
    try:
        return _Slots(sentence, pasted).fill(command)
    except _Several as several:
        offers = []
        for workload in several.workloads[:MOST_OFFERS]:
            reading = _Slots(sentence, pasted, chosen=workload).fill(command)
            offers.append(Offer(name_of(workload), reading.text))
        raise NotFollowed(str(several), offers) from None


class _Slots:
    def __init__(self, sentence: Sentence, pasted: Sequence[Workload], chosen: Workload | None = None) -> None:
        self._sentence = sentence
        self._names = sentence.names
        self._thread = sentence.vocabulary.thread
        self._pasted = pasted
        self._chosen = chosen
        self._remarks: list[str] = []

    def fill(self, command: str) -> Rephrased:
        is_of_quota = self._sentence.has_any(frozenset(["quota"]))
        slots: dict[str, Callable[[], list[str]]] = {
            "{target}": self._target,
            "{workload}": self._workload,
            "{namespace}": lambda: self._option("-n", self._namespace(or_of_workload=is_of_quota)),
            "{own_namespace}": lambda: self._option("-n", self._namespace(or_of_workload=True)),
            "{selector}": lambda: self._option("-l", self._selector()),
            "{since}": lambda: self._option("--since", "".join(self._values(Mark.PAST))),
            "{users}": lambda: [
                "pod" if self._namespace(or_of_workload=is_of_quota) or self._selector() else "namespace"
            ],
            "{nodes}": lambda: self._nodes(may_be_all="--one-by-one" in command),
            "{sizes}": self._sizes,
            "{count}": self._count,
        }
        words = []
        for piece in command.split():
            words += slots[piece]() if piece in slots else [piece]
        sentence, clusters = self._sentence, self._values(Mark.CLUSTER)
        is_about_others = sentence.has_any(frozenset(("else", "other", "others"))) and words[0] == "explain"
        is_about_all = (sentence.has_any(EVERYTHING) and not sentence.has_any(POINTING)) or is_about_others
        return Rephrased(
            words,
            cluster=clusters[0] if len(clusters) == 1 else "",
            was_prose=True,
            remarks=self._remarks,
            means_everything=is_about_all and "--show" not in words and words[0] in ("explain", "history"),
        )

    def _values(self, mark: Mark) -> list[str]:
        return list(dict.fromkeys(word.value for word in self._sentence.marked(mark)))

    def _option(self, flag: str, value: str) -> list[str]:
        return [flag, value] if value else []

    def _named(self) -> list[Word]:
        """In a thread, a plain word is more often English than the name of something else."""
        named = self._sentence.marked(Mark.NAME, Mark.STUCK)
        if not self._thread:
            return named
        return [word for word in named if self._is_where_a_name_goes(word) or looks_like_a_name(word.value)]

    def _is_where_a_name_goes(self, word: Word) -> bool:
        return self._sentence.before(word, skipping=DETERMINERS) in _BEFORE_A_KNOWN_NAME

    def _unknown_name(self) -> str:
        """It may be misspelt, and the answer must not be about something else."""
        for word in self._sentence.words:
            if not (word.mark or word.value) and self._sentence.is_said_to_be_stuck(word):
                return word.text
            if not word.is_unknown:
                continue
            if looks_like_a_name(word.text):
                is_name = self._sentence.before(word, skipping=DETERMINERS) in (*_BEFORE_A_TARGET, "", "why")
            else:
                is_like_english = word.text.endswith(("ing", "ed", "ly")) and self._sentence.before(word) != "in"
                is_name = self._sentence.before(word) in _BEFORE_A_TARGET and not (self._thread or is_like_english)
            if is_name:
                return word.text
        return ""

    def _namespace(self, *, or_of_workload: bool = False) -> str:
        """In "checkout in shop", shop is the namespace, even if another is called checkout."""
        named = [word for word in self._named() if word.value in self._names.namespaces]
        named.sort(key=lambda word: (self._sentence.before(word, skipping=("the",)) != "in", bool(word.workloads)))
        if named:
            return named[0].value
        for word in self._sentence.words:
            is_unplaced = word.is_unknown or (word.mark == Mark.NAME and not word.workloads and "/" not in word.value)
            if is_unplaced and self._sentence.before(word) in ("in", "namespace") and not self._thread:
                return word.text
        if not or_of_workload:
            return ""
        workloads = [workload for word in self._named() for workload in word.workloads] or self._thread
        namespaces = {workload.namespace for workload in workloads}
        return namespaces.pop() if len(namespaces) == 1 else ""

    def _target(self) -> list[str]:
        if self._chosen:
            return [target_of(self._chosen)]
        namespace = self._namespace()
        named = [word for word in self._named() if word.workloads or "/" in word.value]
        if len(named) > 1 or not self._names.workloads.get(namespace):
            named = [word for word in named if word.value != namespace]
        if not named:
            unknown = self._unknown_name()
            if self._pasted and not (namespace or unknown):
                return self._of_pasted()
            return [*filter(None, ["/".join(filter(None, dict.fromkeys([namespace, unknown])))])]

        def likelihood(word: Word) -> tuple[bool, ...]:
            is_whole = word.value in self._names.workloads
            return (
                "/" in word.value,
                self._sentence.is_said_to_be_stuck(word),
                is_whole and word.mark == Mark.STUCK,
                is_whole,
            )

        first, *others = sorted(named, key=likelihood, reverse=True)
        if first.value.rpartition("/")[2] not in self._names.workloads and first.workloads:
            return [self._completed(first, others, namespace)]
        if passed_over := [word.value for word in others if word.value in self._names.workloads]:
            self._pass_over([name for name in dict.fromkeys(passed_over) if name != first.value])
        if "/" in first.value or namespace in ("", first.value):
            return [first.value]
        return [f"{namespace}/{first.value}"]

    def _completed(self, part: Word, others: Sequence[Word], namespace: str) -> str:
        """The stuck workload of whose name this is a part. The thread, and the other words, narrow it down."""
        qualifiers = part.value.rpartition("/")[0]
        found = [each for each in part.workloads if Target(f"{qualifiers}/{each.name}", namespace).names(*each)]
        for narrower in (self._thread, *(word.workloads for word in others)):
            found = [each for each in found if each in narrower] or found
        if len(found) > 1:
            raise _Several(f"{len(found)} workloads have {part.value} in their names. Which one?", found)
        return _short_target(found[0], self._names.stuck) if found else "/".join(filter(None, [namespace, part.value]))

    def _of_pasted(self) -> list[str]:
        first, *others = self._pasted
        if others and all(each.namespace == first.namespace for each in others):
            return [first.namespace]
        return [] if others else [_short_target(first, self._names.stuck)]

    def _pass_over(self, names: Sequence[str]) -> None:
        if names:
            self._remarks.append(f"I take one at a time, so ask again about {', '.join(names)[:100]}.")

    def _workload(self) -> list[str]:
        """The one that is named, or else the only one that it could be."""
        target = self._target()
        namespace = target[0] if target and target[0] in self._names.namespaces else ""
        if target and (not namespace or namespace in self._names.workloads):
            return target
        in_view = self._pasted or self._thread or self._names.stuck
        likely = [each for each in in_view if namespace in ("", each.namespace)]
        if len(likely) != 1:
            raise _Several("Which workload? Name it, as in: would web fit with 12Gi? Can I scale web to 20?", likely)
        return [target_of(likely[0])]

    def _selector(self) -> str:
        places = self._sentence.marked(Mark.PLACE)
        self._pass_over([word.text for word in places[1:]])
        if not places:
            return ""
        return places[0].value if "=" in places[0].value else f"{HOSTNAME}={places[0].value}"

    def _nodes(self, *, may_be_all: bool) -> list[str]:
        """A word that may be a misspelt node stays, so that the answer is never about fewer than were meant."""
        sentence = self._sentence
        if sentence.has_any(_EXCEPTIONS):
            raise NotFollowed("I cannot leave nodes out. Name those that would go, or their pool or zone.")
        targets = []
        for word in sentence.words:
            before, after = sentence.before(word), sentence.after(word)
            is_foreign = word.is_unknown or word.mark in (Mark.NAME, Mark.STUCK)
            if word.mark == Mark.PLACE:
                targets.append(word.value)
            elif before in ("zone", "pool") and (is_foreign or (len(word.text) == 1 and not after)):
                targets.append(f"{before}={word.text}")
            elif after in ("zone", "pool", "nodes") and (is_foreign or word.text in ("spot", "gpu")):
                targets.append(f"{'zone' if after == 'zone' else 'pool'}={word.text}")
            elif is_foreign and (looks_like_a_name(word.text) or re.match("drain|los|node|and$", before)):
                targets.append(word.text)
        if not targets and may_be_all:
            self._remarks.append("That is every Linux node.")
            return [f"{OS}=linux"]
        is_of_some = re.search(
            r"\b(a|one|any|two|single|NUMBER) (\S+ )?nodes?\b", " ".join(each.shape for each in sentence.words)
        )
        if not targets or (is_of_some and not may_be_all and any("=" in target for target in targets)):
            raise NotFollowed("Which nodes? Name them, or a whole pool or zone, like: what-if lose zone=eu-1a")
        return list(dict.fromkeys(targets))

    def _new_figures(self, mark: Mark) -> list[Word]:
        """Those that are asked about, and not those that they would replace."""
        figures = self._sentence.marked(mark)
        return [word for word in figures if self._sentence.before(word) not in _BEFORE_WHAT_IS_OLD] or figures

    def _sizes(self) -> list[str]:
        if re.search(r"\b(limits?|more|extra|by)\b", " ".join(self._sentence.typed).lower()) and self._values(
            Mark.SIZE
        ):
            raise NotFollowed("I try the whole of a request, and not a limit or a step. Ask like: would 12Gi fit?")
        sizes: dict[str, str] = {}
        for word in self._new_figures(Mark.SIZE):
            if sizes.setdefault(word.value.partition("=")[0], word.value) != word.value:
                self._pass_over([word.value])
        counts = [
            word
            for word in self._sentence.marked(Mark.NUMBER)
            if self._sentence.after(word).startswith(("replica", "pod"))
        ]
        if counts and sizes:
            [workload] = self._workload()
            offers = [
                Offer(f"{counts[0].value} replicas", f"what-if scale {workload} {counts[0].value}"),
                Offer(" ".join(sizes.values()), " ".join(["what-if resize", workload, *sizes.values()])),
            ]
            raise NotFollowed("I try another count or another size, but not both at once.", offers)
        return list(sizes.values()) or [word.text for word in self._sentence.words if word.text in ("memory", "cpu")]

    def _count(self) -> list[str]:
        sentence = self._sentence
        numbers = self._new_figures(Mark.NUMBER)
        if not numbers:
            return [word.value for word in sentence.words if word.value and not (word.mark or word.could_be)][
                :1
            ]  # such as "double"
        word = next((word for word in numbers if sentence.before(word) == "to"), numbers[0])
        is_step = sentence.before(word) in ("by", "add", "another") or sentence.after(word) in ("more", "extra")
        if is_step and sentence.has_any(frozenset(("down", "fewer", "less"))):
            raise NotFollowed("Say how many replicas it would have, as in: scale it to 3")
        return [f"+{word.value}" if is_step and word.value.isdigit() else word.value]


def _short_target(workload: Workload, others: Sequence[Workload]) -> str:
    """With its kind only where that is needed."""
    has_namesake = any(each != workload and name_of(each) == name_of(workload) for each in others)
    return target_of(workload) if has_namesake else name_of(workload)
