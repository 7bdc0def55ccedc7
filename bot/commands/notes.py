"""Says which of the options given had no effect, so that nobody takes an answer for what it is not."""

import re
from collections.abc import Iterator, Sequence

from bot.commands.questions import Capacity, Disruptions, Explain, Nodes, Question
from bot.commands.requests import AddMute, Request, ShowDigest
from bot.commands.spelling import GivenOption
from bot.commands.what_ifs import WhatIf
from bot.model.snapshot import Snapshot
from bot.reports.capacity import Options

SLACK = "slack"  # the form of an answer in Slack; in a terminal it is the value of -o
_FOR_SCRIPTS = ("json", "csv")
_LONGEST_QUOTE = 100
_LONGEST_COMMAND = 250


def on_options(request: Request, given: Sequence[GivenOption], form: str) -> list[str]:
    labels = {option.name: option.label for option in given}
    reasons = dict(_reasons_not_to_apply(request, given, form))
    notes = [f"{labels[name]} does not apply {reason}." for name, reason in reasons.items() if name in labels]
    notes += on_repeats([option for option in given if option.name not in reasons])
    if isinstance(request, Capacity) and form == SLACK and len(request.options.group_by) > 1:
        first, *others = request.options.group_by
        notes.append(
            f"-g/--group-by {_quoted(others)} does not apply in Slack, whose summary has one level: {_quoted([first])}."
        )
    if isinstance(request, AddMute):
        notes += _on_reason(request.reason)
    return notes


def on_repeats(given: Sequence[GivenOption]) -> list[str]:
    """Of an option that takes one value, the last one given counts."""
    values: dict[str, list[str]] = {}
    for option in given:
        if option.value is not None and not option.definition.multiple:
            values.setdefault(option.label, []).append(option.value)
    notes = []
    for label, (*earlier, last) in values.items():
        overridden = [value for value in earlier if value != last]
        if overridden:
            notes.append(f"{label} {_quoted(overridden)} does not apply, because only the last value given counts.")
    return notes


def on_missing_metrics(request: Request, snapshot: Snapshot, form: str) -> list[str]:
    """A page says this by itself, but JSON and CSV would only leave the figures empty."""
    if not isinstance(request, Capacity) or not request.options.usage or form not in _FOR_SCRIPTS:
        return []
    if snapshot.has_metrics:
        return []
    return ["-u/--usage does not apply, because metrics.k8s.io is absent or failing."]


def on_missing_prometheus(request: Question, snapshot: Snapshot) -> list[str]:
    if isinstance(request, Nodes) and request != Nodes(request.selector) and not snapshot.past_use.has_prometheus:
        return ["--since does not apply, because network and disk load need a prometheus_url."]
    return []


def on_phrasing(command: str, remarks: Sequence[str]) -> list[str]:
    """A sentence may have been misread, so the answer says what it is an answer to."""
    if command in ("explain", "help") or command.startswith("explain --show"):  # the answer shows that by itself
        return list(remarks)
    return [" ".join([f"Read as {_quoted([command], _LONGEST_COMMAND)}.", *remarks])]


def on_help(other_words: Sequence[str]) -> list[str]:
    if not other_words:
        return []
    return [f"{_quoted(other_words)} does not apply to the help, and nothing was run."]


def _reasons_not_to_apply(request: Request, given: Sequence[GivenOption], form: str) -> Iterator[tuple[str, str]]:
    """Each option that would have no effect on this request, with the end of the sentence that says why."""
    namespaces = [option.value for option in given if option.name == "--namespace"]
    if namespaces and namespaces[-1]:
        yield "--all-namespaces", "together with -n/--namespace, which narrows the command to one namespace"
    match request:
        case Nodes():
            for name in ("--namespace", "--all-namespaces"):
                yield name, "to nodes, which belong to no namespace"
        case WhatIf():
            yield "--namespace", "to what-if, in which the pods of all namespaces compete for the same room"
        case ShowDigest():
            for name in ("--namespace", "--all-namespaces"):
                yield name, "to the digest, which always covers all that this channel sees"
        case Explain():
            yield from _explain_reasons(request, form)
        case Disruptions() if request.since is not None and not request.since:
            yield "--since", "when it is zero, so the answer is as without it"
        case Capacity():
            yield from _capacity_reasons(request.options, form)


def _explain_reasons(request: Explain, form: str) -> Iterator[tuple[str, str]]:
    if form in _FOR_SCRIPTS:
        for name in ("--details", "--show"):
            yield name, f"to -o {form}, whose fields are always the same"
    elif request.topic:
        yield "--details", "together with --show"


def _capacity_reasons(options: Options, form: str) -> Iterator[tuple[str, str]]:
    if form == SLACK:
        yield "--show-zero", "to the rows of the summary in Slack, which hides none for being empty"
    elif form == "json":
        yield "--show-zero", "to the rows of -o json, which hides none for being empty"
    first_level = options.group_by[0]
    rows_are_pods = first_level in ("namespace", "pod") and form != "json"  # JSON always lists the nodes as well
    if options.sort == "name" and form == SLACK:
        yield "--sort", "by name in Slack, whose summary puts the fullest first"
    elif options.sort == "used" and not options.usage:
        yield "--sort", "by use unless -u/--usage adds real use"
    elif options.sort in ("allocatable", "free") and rows_are_pods:
        yield "--sort", f"here, because a {first_level} has no such figure as {options.sort}"


def _on_reason(reason: str) -> list[str]:
    like_options = [word for word in reason.split() if re.match(r"--?[A-Za-z]", word)]
    if not like_options:
        return []
    return [f"{_quoted(like_options)} does not apply as an option: after the duration, it is part of the reason."]


def _quoted(words: Sequence[str], longest: int = _LONGEST_QUOTE) -> str:
    without_passwords = [re.sub(r"(?<=://).*@", "", word) for word in words]
    return f'"{" ".join(without_passwords)[:longest]}"'
