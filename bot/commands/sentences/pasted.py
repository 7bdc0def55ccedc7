"""Finds the workloads that pasted output is about, such as a table of `kubectl get pods`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.commands.vocabulary import NotFollowed, Vocabulary
from bot.model.workloads import Workload

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.S)
_OF_KUBECTL = re.compile(
    r"\bNAME\s+(?:READY|STATUS|DESIRED)\b|^\s*(?:Name|Namespace|Status|apiVersion):\s|\d+/\d+\s+[A-Z][a-z]+\w*\s+\d"
    r"|\bWarning\s+[A-Z]\w+|nodes are available|Waiting for \S+ \S+ rollout|progress deadline|Error from server"
    r"|UPGRADE FAILED|\bkubectl\s.*\b(?:get|describe|rollout)\s",
    re.M,
)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?")
_IN_HEADING = re.compile(r"^\s*Name:\s+(\S+)", re.M)
_POD_SUFFIX = re.compile(r"(?:-[a-z0-9]{6,10})?-(?:[a-z0-9]{5}|\d+)")


class Pasted(NamedTuple):
    workloads: Sequence[Workload]  # the stuck ones, if any is
    prose: str  # what was written beside it


def pasted_in(text: str, vocabulary: Vocabulary) -> Pasted | None:
    if not _OF_KUBECTL.search(text):
        return None
    if re.search(r"^\W*apiVersion:", text, re.M) and not re.search(r"^\s*uid:", text, re.M):
        raise NotFollowed("To learn whether a manifest would run, give it to this in a terminal: why-pending fit FILE")
    # The rest of a description names volumes, images and labels, any of which may be called as a workload is.
    words = set(_IN_HEADING.findall(text)[:1] or _NAME.findall(text))
    names = vocabulary.names_among(words | set(_NAME.findall(text)))
    named = [workload for word in sorted(words) for workload in names.workloads.get(word, ())]
    for workload in names.stuck:  # the pod may have been replaced since
        suffixes = [word.removeprefix(workload.name) for word in words if word.startswith(workload.name)]
        if any(map(_POD_SUFFIX.fullmatch, suffixes)) and not any(map(names.knows, _of(workload, suffixes))):
            named.append(workload)
    named = [each for each in named if each.namespace in names.namespaces] or named
    workloads = [each for each in named if each in names.stuck] or named
    if not workloads and not vocabulary.thread:
        raise NotFollowed("That names no workload or pod that is there now, among those that you may see.")
    outside = _FENCED.sub(" ", text)
    return Pasted(list(dict.fromkeys(workloads)), "" if _OF_KUBECTL.search(outside) else outside)


def _of(workload: Workload, suffixes: Sequence[str]) -> list[str]:
    return [workload.name + suffix for suffix in suffixes]
