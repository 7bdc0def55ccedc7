"""Reads an ordinary sentence as a command. What is a command already is left as it is.

why is checkout pending in shop?        explain shop/checkout
would 12Gi fit?                         what-if resize shop/deployment/checkout memory=12Gi, in that alert's thread
please mute checkout for 2 hours        mute checkout 2h
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import dropwhile, groupby, pairwise, takewhile

from bot.commands import grammar
from bot.commands.sentences import slots
from bot.commands.sentences.intents import (
    ENGLISH,
    EVERYTHING,
    FILLER,
    INTENTS,
    NOUNS,
    OFTEN_MISTYPED,
    POINTING,
    POLITE,
    Intent,
)
from bot.commands.sentences.mutes import is_option, rephrase_mute
from bot.commands.sentences.sentence import PUNCTUATION, Mark, Sentence, Word, bare, looks_like_a_name
from bot.commands.targets import is_kind
from bot.commands.vocabulary import NotFollowed, Offer, Rephrased, Vocabulary
from bot.model.errors import UsageError
from bot.model.workloads import Workload
from bot.views.finding import name_of

_MOST_WORDS = 200
_COMMANDS = [grammar.command_name(define) for define in (*grammar.REPORTS, *grammar.SLACK_ONLY)]
_NEUTRAL = FILLER | NOUNS | {Mark.NAME, Mark.CLUSTER, Mark.PAST}
_CONDITIONS = frozenset(("if", "unless", "when", "once", "otherwise"))
_OPENERS = ("hey", "hi", "hello", "ok", "so", "and", "but", "thanks")
_BEFORE_A_NAME = POINTING | {"the", "a", "all", "my", "our", "up", "down", "to", "by", "with"}
_ASKING = ("you", "please")  # as in "can you ask platform?"
_NEW_QUESTION = ("what", "why", "how", "who", "would", "will", "can", "is", "are", "mute")
_MOST_OFFERS = 3


def rephrase(words: Sequence[str], vocabulary: Vocabulary, pasted: Sequence[Workload] | None = None) -> Rephrased:
    """`pasted` is what the output of kubectl that came with the words is about."""
    first = words[0].lower() if words else ""
    if first in ("mute", "unmute") and pasted is None:
        return rephrase_mute(first, words[1:], vocabulary)
    if [bare(word) for word in words] in (["what-if"], ["what", "if"]):
        raise NotFollowed(grammar.HOW_TO_ASK_WHAT_IF)
    prose = list(takewhile(lambda word: not is_option(word) and word != "--", words))
    options = [word.rstrip("?") for word in words[len(prose) :]]
    if len(prose) > _MOST_WORDS:
        raise NotFollowed(f"That is more than {_MOST_WORDS} words, and I did not follow it.")
    is_bare_command = not prose or (len(prose) == 1 and first in (*_COMMANDS, *grammar.HELP_COMMANDS))
    if pasted is None and is_bare_command:
        return Rephrased(list(words))

    sentence = Sentence(prose, vocabulary)
    if pasted is None and _is_a_command(sentence):
        reading = _as_typed(sentence)
        return reading._replace(words=[*reading.words, *options])
    return _first_of_several(sentence, options) or _read(sentence, options, pasted)


def _read(sentence: Sentence, options: Sequence[str], pasted: Sequence[Workload] | None) -> Rephrased:
    intent, rest = intent_of(sentence)
    if intent and intent.opening:
        return rephrase_mute(intent.command, [*rest, *options], sentence.vocabulary, was_prose=True)
    if intent and intent.clause and sentence.vocabulary.thread:  # a name in another clause is not what is taken on
        sentence = Sentence(rest, sentence.vocabulary)
    reading = _as_meant(intent, sentence, pasted)
    return reading._replace(words=[*reading.words, *options])


def _first_of_several(sentence: Sentence, options: Sequence[str]) -> Rephrased | None:
    """Where it asks for several things, the first is done, and the others are offered."""
    parts = _parts(sentence)
    if options or not 1 < len(parts) <= _MOST_OFFERS + 1:
        return None
    vocabulary = sentence.vocabulary
    in_first_part = [word for word in sentence.marked(Mark.STUCK, Mark.NAME) if word.position < len(parts[0])]
    named = [workload for word in in_first_part for workload in word.workloads]
    subject = named[:1] or (vocabulary.thread if vocabulary.subject else ())
    readings = {}
    for words in parts:
        part = Sentence(words, vocabulary)
        intent = intent_of(part)[0]
        if intent and not intent.reply:
            with suppress(UsageError):
                reading = _read(part, (), () if part.has_any(EVERYTHING) else subject)
                readings[reading.text] = " ".join(words).strip(" ,."), reading
    if len(readings) < 2:
        return None
    (_, first), *others = readings.values()
    also = [Offer(label, reading.text) for label, reading in others]
    return first._replace(also=also, remarks=[*first.remarks, "I do one thing at a time. The rest is on a button."])


def _parts(sentence: Sentence) -> list[list[str]]:
    """A part ends with a question mark, before "and what" and the like, and with "I'm on it"."""
    ends = {index for index, word in enumerate(sentence.typed) if word.endswith("?")}
    for word in sentence.words:
        if word.text == "and" and sentence.after(word) in _NEW_QUESTION:
            ends.add(word.position - 1)
    for clause in _clauses(sentence):
        if any(intent.is_clause([word.shape for word in clause]) for intent in INTENTS):
            ends.add(clause[-1].position)
    starts = sorted({0, len(sentence.typed), *(end + 1 for end in ends)})
    return [list(sentence.typed[start:end]) for start, end in pairwise(starts)]


def _is_a_command(sentence: Sentence) -> bool:
    """A command's name or a target, with no English among its arguments."""
    typed = [bare(word) for word in sentence.typed]
    first, *arguments = typed
    if sentence.names.is_target(typed):
        return first not in grammar.TERMINAL_COMMANDS or not arguments
    if first == "what-if":
        return _is_what_if(arguments, sentence)
    if first in (*_COMMANDS, *grammar.TERMINAL_COMMANDS, "help"):
        return _are_arguments(first, arguments, sentence)
    is_kind_and_name = len(typed) == 2 and (is_kind(first) or first in sentence.names.namespaces)
    is_name = len(typed) == 1 and (looks_like_a_name(first) or "/" in first)
    return (is_kind_and_name or is_name) and typed[-1] not in ENGLISH and not sentence.marked(Mark.PLACE, Mark.SIZE)


def _are_arguments(first: str, arguments: Sequence[str], sentence: Sentence) -> bool:
    """Of the command that comes first."""
    if first in grammar.TERMINAL_COMMANDS:
        return not any(word.mark or word.text in FILLER for word in sentence.words[1:])
    if sentence.marked(Mark.CLUSTER, Mark.PAST, Mark.PLACE):
        return False
    if first == "ack" and (sentence.vocabulary.thread or len(arguments) > 1):
        return sentence.names.is_target(arguments)
    if first == "help":
        return all(word in _COMMANDS for word in arguments)
    if first in ("capacity", "daemonsets", "disruptions") and sentence.marked(Mark.NAME):
        return False
    may_name_what_is_gone = first in ("explain", "history") and "details" not in arguments
    is_english = _has_filler(arguments) if may_name_what_is_gone else not ENGLISH.isdisjoint(arguments)
    return sentence.names.is_target(arguments) or not is_english


def _has_filler(words: Sequence[str]) -> bool:
    return any(word in FILLER and not is_kind(word) for word in words)


def _is_what_if(arguments: Sequence[str], sentence: Sentence) -> bool:
    event, *rest = arguments or [""]
    is_english = _has_filler(rest[1:]) or any(word in _BEFORE_A_NAME for word in rest[:1])
    if sentence.marked(Mark.CLUSTER) or is_english:
        return False
    if event in ("lose", "drain"):
        return not any(word in ("zone", "pool", "node", "nodes") for word in rest)
    return event in ("scale", "resize") or not rest


def _as_typed(sentence: Sentence) -> Rephrased:
    """But for a part of a stuck workload's name. `history` is also about what is gone, so it takes a name as it is."""
    words = [word.rstrip("?!.,") or word for word in sentence.typed]
    first = words[0].lower()
    named = sentence.marked(Mark.STUCK, Mark.NAME) if first == "what-if" else sentence.marked(Mark.STUCK)
    parts = [word for word in named if word.workloads and not sentence.names.knows(word.value.rpartition("/")[2])]
    if not parts or first == "history" or words[1:2] in (["lose"], ["drain"]):
        return Rephrased(words)
    start = {"what-if": 2}.get(first, 1 if first in _COMMANDS else 0)
    command = [*(words[:start] or ["explain"]), "{target}", *words[parts[-1].position + 1 :]]
    return slots.fill(" ".join(command), sentence)


def _as_meant(intent: Intent | None, sentence: Sentence, pasted: Sequence[Workload] | None) -> Rephrased:
    if pasted is not None and (intent is None or intent.reply):
        return slots.fill("explain {target}", Sentence([], sentence.vocabulary), pasted)
    if intent is None:
        if len(sentence.words) == 1 and sentence.words[0].text not in FILLER and sentence.words[0].text.isalnum():
            return Rephrased([sentence.words[0].text])  # a name that is misspelt or gone, perhaps
        raise NotFollowed(offers=_offers(sentence))
    if intent.reply:
        raise NotFollowed(intent.reply, _offers(sentence))
    command = intent.in_thread if intent.in_thread and sentence.vocabulary.thread else intent.command
    return slots.fill(command, sentence, pasted or ())


def _offers(sentence: Sentence) -> list[Offer]:
    """To explain what the sentence names. In a thread, the alert's own next questions serve better."""
    if sentence.vocabulary.thread:
        return []
    named = sentence.marked(Mark.STUCK, Mark.NAME)
    names = dict.fromkeys(name_of(word.workloads[0]) if len(word.workloads) == 1 else word.value for word in named)
    return [Offer(f"Explain {name}", f"explain {name}") for name in names][:_MOST_OFFERS]


def intent_of(sentence: Sentence) -> tuple[Intent | None, Sequence[str]]:
    """And, for one that changes something, the words that say what.

    An English word that is a name too is marked as one, unless the intent rests on it.
    """
    found = _first_intent(sentence)
    for word in sentence.words:
        if word.could_be and not word.mark:
            word.mark = word.could_be
            with_name = _first_intent(sentence)
            if found[0] in (None, with_name[0]):
                found = with_name
            else:
                word.mark = None
    return found


def _first_intent(sentence: Sentence) -> tuple[Intent | None, Sequence[str]]:
    shapes = [word.shape for word in sentence.words]
    intents = [intent for intent in INTENTS if intent.command or intent.reply or sentence.vocabulary.thread]
    for intent in intents:
        if (rest := _words_of_change(intent, sentence)) is not None:
            return intent, rest
        if _fits(intent, shapes):
            return intent, ()
    corrected = [_corrected(word) for word in sentence.words]
    return next((intent for intent in intents if _fits(intent, corrected)), None), ()


def _fits(intent: Intent, shapes: Sequence[str]) -> bool:
    question = list(dropwhile(_OPENERS.__contains__, shapes))
    if intent.is_ruled_out_by(question):
        return False
    words = {Mark.NAME if shape == Mark.STUCK else shape for shape in shapes}
    alone = set(intent.alone.split())
    stands_alone = bool(words & alone) and words <= alone | _NEUTRAL
    return stands_alone or intent.is_cued_by(question)


def _words_of_change(intent: Intent, sentence: Sentence) -> Sequence[str] | None:
    """The intent's clause, or the words after its opening. "On it?" only asks."""
    for clause in _clauses(sentence):
        shapes = [word.shape for word in clause]
        is_asked = sentence.typed[clause[-1].position].endswith("?") and sentence.before(clause[0]) not in _ASKING
        if intent.is_clause(shapes) and not is_asked:
            return sentence.typed[clause[0].position : clause[-1].position + 1]
        if length := intent.length_of_opening(shapes):
            return sentence.typed[clause[length - 1].position + 1 :]
    return None


def _clauses(sentence: Sentence) -> Iterator[list[Word]]:
    """Each with and without its polite opening, up to the first that sets a condition."""
    for _, group in groupby(sentence.words, key=lambda word: word.clause):
        words = [word for word in group if word.text != "but"]
        if words and words[0].text in _CONDITIONS:
            return
        while words:
            yield words
            if words[0].text not in POLITE:
                break
            words = words[1:]


def _corrected(word: Word) -> str:
    alike = [each for each in OFTEN_MISTYPED if word.is_unknown and each[0] == word.text[0]]
    return next(iter(get_close_matches(word.text.strip(PUNCTUATION), alike, n=1, cutoff=0.8)), word.shape)
