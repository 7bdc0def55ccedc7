"""Reads what follows "mute" or "unmute". Where it could be read in two ways, less is muted.

mute checkout in shop for 2 hours       mute -n shop checkout 2h
mute all 1h in staging we are on it     mute all 1h we are on it, in the cluster staging
mute until tomorrow                     mute shop/deployment/checkout 18h30m, in that alert's thread
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from bot.commands import grammar
from bot.commands.sentences.intents import AROUND_A_MUTE, POINTING
from bot.commands.sentences.sentence import PUNCTUATION, bare, with_part
from bot.commands.sentences.times import Stretch, time_ahead
from bot.commands.vocabulary import NotFollowed, Offer, Rephrased, Vocabulary
from bot.model.errors import UsageError
from bot.views.finding import name_of, target_of

_ALL = ("all", "everything")
_BEFORE_A_PLACE = ("the", "cluster", "namespace")
_LENGTHS = {"1 hour": "1h", "Until tomorrow": "until tomorrow", "1 week": "1w"}
_OF_SEVERAL = "This alert is about several workloads. Name one, or a namespace, or say all."


def is_option(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z]", word))


def rephrase_mute(command: str, words: Sequence[str], vocabulary: Vocabulary, *, was_prose: bool = False) -> Rephrased:
    """The words before the time say what is muted. Those after it are the reason, but for a place at its start."""
    time = _time_among(words, vocabulary) if command == "mute" else None
    before = list(words[: time.start] if time else words)
    if not (words or was_prose or vocabulary.subject or vocabulary.root_cause):
        return Rephrased([command])
    if any(map(is_option, before)):
        return Rephrased([command, *before, *([time.duration, *words[time.end :]] if time else ())])

    scope = _WhatToMute(words, vocabulary, is_unmute=command == "unmute")
    if command == "mute" and not time:
        scope.read(list(takewhile(lambda word: bare(word) not in ("until", "till", "while", "because"), before)))
        raise _how_long(scope)
    scope.read(before)
    reason = scope.take_from(list(words[time.end :]) if time else [])
    has_namespace_option = any(word.startswith(("-n", "--n")) for word in reason)
    target = scope.target(may_mean_alert=not has_namespace_option)
    remarks = [f"That is until {time.until:%a %-d %b, %H:%M %Z}."] if time and time.until else []
    return Rephrased([command, *target, *([time.duration] if time else ()), *reason], scope.cluster, remarks=remarks)


def _time_among(words: Sequence[str], vocabulary: Vocabulary) -> Stretch | None:
    """In `mute 2h 1h`, the first is a name."""
    spelled = [bare(word) for word in words]
    is_twice = len(words) == 2 and all(time_ahead([word], vocabulary.now) for word in spelled)
    return time_ahead(["name", spelled[1]] if is_twice and not vocabulary.thread else spelled, vocabulary.now)


def _how_long(scope: "_WhatToMute") -> UsageError:
    target = scope.target(may_mean_alert=True)
    if not scope.is_known:
        return UsageError(grammar.HOW_TO_MUTE)
    offers = []
    for label, length in _LENGTHS.items():
        offers.append(Offer(label, Rephrased(["mute", *target, *length.split()], scope.cluster).text))
    return NotFollowed("Nothing is muted yet: for how long? Say it like 2h, or until Monday.", offers)


class _WhatToMute:
    def __init__(self, words: Sequence[str], vocabulary: Vocabulary, *, is_unmute: bool) -> None:
        self._vocabulary = vocabulary
        self._names = vocabulary.names_among({part for word in words for part in bare(word).split("/")})
        self._is_unmute = is_unmute
        self._speaks_of_cluster = "cluster" in map(bare, words)
        self._words: list[str] = []  # that name what is muted
        self._namespace = ""
        self.cluster = ""

    @property
    def is_known(self) -> bool:
        if not self._words:
            return bool(self._namespace or self._vocabulary.subject or self._vocabulary.root_cause)
        return self._words == ["all"] or self._names.is_target("/".join(self._words).lower().split("/")[-2:])

    def read(self, words: Sequence[str]) -> None:
        words = [word.rstrip(PUNCTUATION) for word in words]
        lowered = [word.lower() for word in words]
        if self._names.is_target(lowered) and not (self._vocabulary.thread and POINTING.issuperset(lowered)):
            self._words = words
            return
        is_place = False
        for word in words:
            if is_place and self._take_place(word):
                is_place = False
            elif word.lower() in AROUND_A_MUTE:
                is_place = is_place or word.lower() in ("in", "on")
            elif not (self._words and self._vocabulary.cluster_named(word) and self._take_place(word)):
                self._words.append("all" if word.lower() in _ALL else word)
        if self._words[:1] == ["all"] and len(self._words) == 2 and "alerts" in lowered:
            del self._words[0]  # "all alerts for checkout"
        elif self._words == ["all"] and self._vocabulary.thread and POINTING.intersection(lowered):
            self._words = []  # "all of this"

    def take_from(self, reason: list[str]) -> list[str]:
        """Returns the rest of the reason."""
        is_unnamed = not (self._words or self._namespace)
        if is_unnamed and reason and self._names.is_target([bare(reason[0])]):
            self._words, reason = [bare(reason[0])], reason[1:]
        if reason and bare(reason[0]) == "except":
            raise UsageError("A mute takes no exceptions. Name the workload or the namespace to mute.")
        if len(reason) == 1 and self._vocabulary.cluster_named(reason[0]):
            reason = ["in", *reason]
        while reason and reason[0].lower() in ("in", "on"):
            fillers = list(takewhile(lambda word: word.lower() in _BEFORE_A_PLACE, reason[1:]))
            place, *rest = reason[1 + len(fillers) :] or [""]
            if not self._take_place(place.rstrip(PUNCTUATION)):
                break
            reason = rest
        return [] if [bare(word) for word in reason] in (["please"], ["thanks"]) else reason

    def _take_place(self, word: str) -> bool:
        """A namespace comes before a cluster of the same name, unless the sentence speaks of a cluster."""
        cluster = "" if self.cluster else self._vocabulary.cluster_named(word)
        is_namespace = not self._namespace and word.lower() in self._names.namespaces
        if is_namespace and not (cluster and self._speaks_of_cluster):
            self._namespace = word.lower()
            return True
        self.cluster = self.cluster or cluster
        return bool(cluster)

    def target(self, *, may_mean_alert: bool) -> list[str]:
        if self._namespace and self._words in ([], ["all"]):
            return [self._namespace]
        if len(self._words) == 1 and not self.is_known:
            stuck = with_part(self._words[0].lower(), self._names.stuck)
            stuck = [each for each in stuck if self._namespace in ("", each.namespace)]
            if len(stuck) == 1:
                self._words = name_of(stuck[0]).split("/")
                return [name_of(stuck[0])]
        if self._namespace:
            return ["-n", self._namespace, *self._words]
        if self._words or not (may_mean_alert and self._vocabulary.thread):
            return self._words
        return self._of_alert()

    def _of_alert(self) -> list[str]:
        root_cause = self._vocabulary.root_cause
        if root_cause and not self._is_unmute:
            return [grammar.ROOT_CAUSE_OPTION, target_of(self._vocabulary.thread[0])]
        if root_cause and root_cause.subject:
            return [root_cause.subject]
        if root_cause:
            raise NotFollowed("The list of mutes has a button to end that one.", [Offer("List the mutes", "mute")])
        if not self._vocabulary.subject:
            raise UsageError(_OF_SEVERAL)
        return [target_of(self._vocabulary.subject)]
