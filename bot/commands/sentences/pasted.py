"""Finds the workloads that pasted output is about, such as a table of `kubectl get pods`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.commands.vocabulary import NotFollowed, Vocabulary
from bot.model.workloads import Workload

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.S)
_OF_KUBECTL = re.compile(
    r"\bNAME\s+(?:READY|STATUS|DESIRED)\b|\b(?:Namespace|Status|apiVersion):\s|\b\d{1,5}/\d+\s+[A-Z][a-z]+\w*\s+\d"
    r"|\bWarning\s+[A-Z]\w+|nodes are available|Waiting for \S+ \S+ rollout|progress deadline|Error from server"
    r"|UPGRADE FAILED|\bkubectl\s.{0,100}\b(?:get|describe|rollout)\s",
    re.M,
)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?")
_IN_HEADING = re.compile(r"(?<!\w)Name:\s+(\S+)\s+Namespace:")
_POD_NAME = re.compile(r"(?P<owner>.+)-(?:[a-z0-9]{5}|\d+)")  # the owner may be a ReplicaSet or Job, with its suffix
_HASH = re.compile(r"-(?:[4-9bcdf]{8,10}|\d{8})$")


class Pasted(NamedTuple):
    workloads: Sequence[Workload]  # the stuck ones, if any is
    prose: str  # what was written beside it


def pasted_in(text: str, vocabulary: Vocabulary) -> Pasted | None:
    if not _OF_KUBECTL.search(text):
        return None
    if re.search(r"\bapiVersion:", text, re.M) and not re.search(r"\buid:", text):
        raise NotFollowed("To learn whether a manifest would run, give it to this in a terminal: why-pending fit FILE")
    # The rest of a description names volumes, images and labels, any of which may be called as a workload is.
    words = set(_IN_HEADING.findall(text) or _NAME.findall(text))
    names = vocabulary.names_among(words | set(_NAME.findall(text)))
    named = [workload for word in sorted(words) for workload in names.workloads.get(word, ())]
    gone = [_POD_NAME.fullmatch(word) for word in words if not names.knows(word)]  # a pod may have been replaced since
    owners = {name for pod in gone if pod for name in (pod["owner"], _HASH.sub("", pod["owner"]))}
    named += [workload for workload in names.stuck if workload.name in owners]
    named = [each for each in named if each.namespace in names.namespaces] or named
    workloads = [each for each in named if each in names.stuck] or named
    if not (workloads or vocabulary.thread or "nodes are available" in text):  # which names no pod
        raise NotFollowed("That names no workload or pod that is there now, among those that you may see.")
    outside = _FENCED.sub(" ", text)
    return Pasted(list(dict.fromkeys(workloads)), "" if _OF_KUBECTL.search(outside) else outside)
