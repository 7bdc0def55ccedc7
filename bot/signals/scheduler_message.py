"""Reads what schedulers say, in the wording of every release, into causes and counts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from bot.model.causes import Cause, cause_of_resource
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
            r"pod ?group|pgName|minMember|minAvailable|sibling pods|\bgang\b|rejection in PostFilter|coscheduling",
            Cause.GANG,
        ),
        (r"no nodes available to schedule|no nodes? (?:registered|found)", Cause.NO_NODES),
        (r"volume node affinity|PersistentVolume's node affinity|volume ?zone|VolumeNodeAffinity", Cause.VOLUME_ZONE),
        (r"max ?volume ?count|NodeVolumeLimits", Cause.VOLUME_LIMIT),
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
_COUNTED = re.compile(r"(\d{1,9}) (.*)|(.*) \((\d{1,9})\)", re.S)
# Before 1.19, each inter-pod reason came with this one as well.
_UMBRELLA = "didn't match pod affinity/anti-affinity"


@lru_cache(maxsize=2048)
def parse_message(message: str) -> tuple[Reason, ...]:
    """Every clause but the preemption tail. Wording that is not known becomes `unknown`, and is kept."""
    head = _HEAD.search(message)
    lead, body = (message[: head.start()], message[head.end() :]) if head else ("", message)
    body = _TAIL.split(body, 1)[0].removesuffix(" ...").removesuffix(". not found").strip(". \n")
    if head is None or not body:
        none = message.startswith("0/0 ")
        return (Reason(Cause.NO_NODES if none else cause_of(body), None, body),)
    reasons = [Reason(Cause.GANG, None, lead)] if cause_of(lead) == Cause.GANG else []
    for part in _NEXT.split(body):
        counted = _COUNTED.fullmatch(part)
        number, text = (int(counted[1] or counted[4]), counted[2] or counted[3] or "") if counted else (None, part)
        reasons.append(Reason(cause_of(text), number, text))
    if any(
        each.cause in (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY) and _UMBRELLA not in each.text for each in reasons
    ):
        reasons = [each for each in reasons if _UMBRELLA not in each.text]
    return tuple(reasons)


def cause_of(text: str) -> Cause:
    if taint := _TAINT.search(text):
        return Taint(taint[1]).cause
    if shortage := _SHORTAGE.search(text):
        resource = shortage[1] or shortage[2]
        return cause_of_resource({"cpu-cores": "cpu"}.get(resource.lower(), resource.lower()))
    own_words = re.sub(r'"[^"]*"', lambda quoted: quoted[0] if quoted[0][1:2].isupper() else '""', text)  # not names
    return next((cause for pattern, cause in _WORDINGS if pattern.search(own_words)), Cause.UNKNOWN)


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
    """The clause most likely to be about the nodes that the pod was meant for."""

    def rank(reason: Reason) -> tuple[int, int]:
        if reason.nodes is None:
            return -1, reason.cause == Cause.UNKNOWN
        if any(key in reason.text for key in CONTROL_PLANE):
            return len(_NEAREST_FIRST) + 1, 0
        if reason.cause in (Cause.CPU, Cause.MEMORY):
            return _NEAREST_FIRST.index(Cause.CPU), -reason.nodes
        if reason.cause in _NEAREST_FIRST:
            return _NEAREST_FIRST.index(reason.cause), -reason.nodes
        return len(_NEAREST_FIRST), -2 * reason.nodes - (reason.cause == Cause.NODE_AFFINITY)

    return min(reasons, key=rank)
