"""Reads what schedulers say, in the wording of every release, into causes and counts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from bot.model.causes import Cause, cause_of_resource
from bot.model.quantity import CPU
from bot.model.taints import CONTROL_PLANE, Taint


class Reason(NamedTuple):
    cause: Cause
    nodes: int | None  # None where the message gives no count
    text: str


# The first pattern that matches decides, so the more particular come first.
_WORDINGS = tuple(
    (re.compile(pattern, re.I), cause)
    for pattern, cause in (
        (r"scheduling gates?|SchedulingGated", Cause.GATED),
        (
            r"pod ?group|pgName|minMember|minAvailable|minCount|sibling pods|"
            r"\bgang\b|rejection in PostFilter|coscheduling",
            Cause.GANG,
        ),
        (r"no nodes available to schedule|no nodes? (?:registered|found)", Cause.NO_NODES),
        (r"volume node affinity|PersistentVolume's node affinity|volume ?zone|VolumeNodeAffinity", Cause.VOLUME_ZONE),
        (r"max ?volume ?count|CSI driver is not installed|NodeVolumeLimits", Cause.VOLUME_LIMIT),
        (r"resource ?claim|allocate all claims|DynamicResources|device ?class|resource driver", Cause.DEVICE_CLAIM),
        (
            r"persistent ?volume|\bpvcs?\b|VolumeBinding|VolumeRestrictions|ReadWriteOncePod|free storage|"
            r"available disk|DiskConflict|storage ?class|binding volumes",
            Cause.PVC,
        ),
        (r"topology ?spread", Cause.TOPOLOGY_SPREAD),
        (r"anti-?affinity", Cause.POD_ANTI_AFFINITY),
        (r"pod affinity|PodAffinity", Cause.POD_AFFINITY),
        (
            r"node ?affinity|node ?selector|requested (?:node |host)name|prefilter result|HostName|"
            r"affinity terms conflict|required features",
            Cause.NODE_AFFINITY,
        ),
        (r"free ports|HostPorts|NodePorts", Cause.HOST_PORT),
        (r"too many pods|pod number exceeded|max(?:imum)? (?:number of )?pods", Cause.POD_LIMIT),
        (r"were unschedulable|NodeUnschedulable", Cause.CORDONED),
        (
            r"were not ready|NodeNotReady|unavailable network|NetworkUnavailable|unknown conditions",
            Cause.NODE_NOT_READY,
        ),
        (r"(?:memory|disk|pid) ?pressure|out ?of ?disk", Cause.NODE_PRESSURE),
        (r"taint", Cause.TAINT),
        (
            r"\bqueue\b.*(?:quota|capacity|overused|insufficient|limit)|(?:quota|overused).*\bqueue\b|is queued|"
            r"over ?quota",
            Cause.GANG,
        ),
        (
            r"running \S+ plugin|plugin \S+ failed|AssumePod|binding rejected|internal error|"
            r"Operation cannot be fulfilled|^error\b|extender",
            Cause.SCHEDULER_ERROR,
        ),
    )
)
_TAINT = re.compile(r"taint \{([^:}\s]+)")
_SHORTAGE = re.compile(r"(?<!quota )\b[Ii]nsufficient ([\w./-]*\w)|enough resources: ([\w./-]*\w)")
_HEAD = re.compile(
    r"\d+/\d+ nodes are (?:un)?available[:,]? ?|following predicates:+ ?|nodes are unavailable: |were found: "
)
_TAIL = re.compile(
    r"[.,]?\s*(?:(?:no new claims to deallocate|still not schedulable|deallocation of ResourceClaim completed),?|"
    r"preemption: )"
)
_NEXT = re.compile(r"[,.]\s+(?=\d{1,9} )|(?<=\d\)), ")
_COUNT_FIRST = re.compile(r"(?P<nodes>\d{1,9}) (?P<text>.*)", re.S)
_COUNT_LAST = re.compile(r"(?P<text>.*) \((?P<nodes>\d{1,9})\)", re.S)
_QUOTED = re.compile(r'"[^"]*"')
# Before 1.19, each inter-pod reason came with this one as well.
_UMBRELLA = "didn't match pod affinity/anti-affinity"


@lru_cache(maxsize=2048)
def parse_message(message: str) -> tuple[Reason, ...]:
    """Every reason but the preemption tail. Wording that is not known becomes `unknown`, and is kept."""
    head = _HEAD.search(message)
    body = message[head.end() :] if head else message
    body = _TAIL.split(body, maxsplit=1)[0].removesuffix(" ...").removesuffix(". not found").strip(". \n")
    if head is None or not body:
        cause = Cause.NO_NODES if message.startswith("0/0 ") else cause_of(body)
        return (Reason(cause, None, body),)

    reasons = [_reason(part) for part in _NEXT.split(body)]
    lead = message[: head.start()]  # where a batch scheduler says why the pod's group as a whole must wait
    lead_cause = cause_of(lead)
    if lead_cause.info.only_scheduler_knows:
        reasons.insert(0, Reason(lead_cause, None, lead))
    particular = [reason for reason in reasons if _UMBRELLA not in reason.text]
    if any(reason.cause in (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY) for reason in particular):
        return tuple(particular)
    return tuple(reasons)


def _reason(part: str) -> Reason:
    if counted := _COUNT_FIRST.fullmatch(part) or _COUNT_LAST.fullmatch(part):
        return Reason(cause_of(counted["text"]), int(counted["nodes"]), counted["text"])
    return Reason(cause_of(part), None, part)


def cause_of(text: str) -> Cause:
    if taint := _TAINT.search(text):
        return Taint(taint[1]).cause
    if resource := resource_lacking(text):
        return cause_of_resource(resource.lower())
    without_names = _QUOTED.sub(_blank_if_name, text)
    for pattern, cause in _WORDINGS:
        if pattern.search(without_names):
            return cause
    return Cause.UNKNOWN


def resource_lacking(text: str) -> str | None:
    shortage = _SHORTAGE.search(text)
    if shortage is None:
        return None
    resource = shortage[1] or shortage[2]
    return CPU if resource.lower() == "cpu-cores" else resource


def _blank_if_name(quoted: re.Match[str]) -> str:
    """An object's name may hold any word. A plugin's name, which starts with a capital, does tell the cause."""
    return quoted[0] if quoted[0][1].isupper() else '""'


def counts_of(reasons: tuple[Reason, ...]) -> dict[Cause, int]:
    counts: Counter[Cause] = Counter()
    for reason in reasons:
        if reason.nodes is not None:
            counts[reason.cause] += reason.nodes
    return dict(counts)


# The scheduler stops at a node's first failing filter. So the later the filter, the more the node had passed.
_NEAREST_FIRST = (
    Cause.GANG, Cause.PVC, Cause.DEVICE_CLAIM, Cause.VOLUME_LIMIT, Cause.EXTENDED_RESOURCE, Cause.CPU, Cause.MEMORY,
    Cause.EPHEMERAL_STORAGE, Cause.POD_LIMIT, Cause.POD_ANTI_AFFINITY, Cause.POD_AFFINITY, Cause.TOPOLOGY_SPREAD,
    Cause.HOST_PORT, Cause.VOLUME_ZONE, Cause.UNKNOWN, Cause.NODE_NOT_READY, Cause.NODE_PRESSURE, Cause.CORDONED,
)  # fmt: skip


def headline(reasons: Sequence[Reason]) -> Reason:
    """The reason most likely to be about the nodes that the pod was meant for."""
    about_whole_pod = [reason for reason in reasons if reason.nodes is None]
    if about_whole_pod:
        known = [reason for reason in about_whole_pod if reason.cause != Cause.UNKNOWN]
        return (known or about_whole_pod)[0]
    return min(reasons, key=_rank)


def _rank(reason: Reason) -> tuple[int, int, int]:
    """By its filter, then by how many nodes it is about."""
    last = len(_NEAREST_FIRST)
    most_nodes_first = -(reason.nodes or 0)
    if any(key in reason.text for key in CONTROL_PLANE):
        return last + 1, 0, 0
    cause = Cause.CPU if reason.cause == Cause.MEMORY else reason.cause  # one filter reports both
    if cause in _NEAREST_FIRST:
        return _NEAREST_FIRST.index(cause), most_nodes_first, 0
    # Taints and selectors come first in the scheduler, and so say least. On a tie, the selector was checked later.
    return last, most_nodes_first, 0 if cause == Cause.NODE_AFFINITY else 1
