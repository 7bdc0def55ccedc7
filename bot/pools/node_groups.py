"""Reads the cluster autoscaler's status, and the events on it, into pools."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from bot.model import kinds
from bot.model.events import Event
from bot.model.findings import PoolReason
from bot.model.hardware import INSTANCE_TYPE
from bot.model.kinds import Availability
from bot.model.node_groups import ASKED, FAILURES, GAVE_UP, NodeGroup, NodeGroups
from bot.model.nodes import HOSTNAME, ZONE, Node
from bot.model.quantity import MEMORY
from bot.model.redaction import quote
from bot.model.requirements import LabelValues
from bot.model.taints import Taint
from bot.model.text import Count, Fact, Phrase, Since, say
from bot.pools.autoscalers import CLUSTER_AUTOSCALER, find_autoscaler, is_switched_off
from bot.pools.cloud_names import GroupIdentity, identify
from bot.pools.pool import (
    JOINS_WITHIN,
    NODES,
    Autoscaler,
    Launch,
    LaunchStage,
    MachineType,
    Pool,
    PoolLimit,
    Trouble,
    pool_title,
)
from bot.pools.troubles import never_register, refused
from bot.scheduling.node_sets import first, positions
from bot.scheduling.state import SchedulerState

_NOUN = "node group"
_STALE_AFTER = timedelta(minutes=5)  # it is written every ten seconds
_LEFT_OVER_AFTER = timedelta(days=2)
_LONGEST_BACKOFF = timedelta(minutes=35)
_RETRIES_WITHIN = timedelta(minutes=1)
_LOWEST_PRIORITY = -10
_MOST_SAMPLED = 20  # the nodes of a group are alike


def node_group_pools(state: SchedulerState, now: datetime) -> list[Pool]:
    pools: list[Pool] = []
    for status in state.snapshot.list(kinds.NODE_GROUPS):
        if _is_left_over(status, state, now):
            continue
        autoscaler = _autoscaler(status, state, now)
        events = state.snapshot.events_of((kinds.NODE_GROUPS, status.namespace, status.name))
        recent = [event for event in events if now - event.last < _LONGEST_BACKOFF]
        identities = identify(status.groups, state)
        names = Counter(identity.name for identity in identities)
        for group, identity in zip(status.groups, identities, strict=True):
            name = identity.name
            if names[name] > 1 and ZONE in identity.labels:
                name += f" in {identity.labels[ZONE]}"
            reader = _GroupReader(group, identity._replace(name=name), state, events=recent, now=now)
            pools.append(reader.pool(autoscaler, _cluster_trouble(status, recent, now)))
    return pools


def _is_left_over(status: NodeGroups, state: SchedulerState, now: datetime) -> bool:
    """An autoscaler that is removed, or that gives way to Karpenter, leaves its last status behind."""
    snapshot = state.snapshot
    if status.updated is None or now - status.updated < _STALE_AFTER:
        return False
    is_old = now - status.updated > _LEFT_OVER_AFTER
    if snapshot.list(kinds.NODE_POOL):
        return is_old or is_switched_off(CLUSTER_AUTOSCALER, snapshot)
    return is_old and snapshot.knows(kinds.DEPLOYMENT) and find_autoscaler(CLUSTER_AUTOSCALER, snapshot).logs is None


def _autoscaler(status: NodeGroups, state: SchedulerState, now: datetime) -> Autoscaler:
    autoscaler = find_autoscaler(CLUSTER_AUTOSCALER, state.snapshot)._replace(lowest_priority=_LOWEST_PRIORITY)
    is_watched = state.snapshot.availability(kinds.NODE_GROUPS) == Availability.CURRENT
    if not status.updated or not is_watched:
        return autoscaler
    if now - status.updated < _STALE_AFTER:  # it works, whatever its pods look like
        return autoscaler._replace(fault=None)
    silence = say("has not updated its status for {time}", time=Since(status.updated))
    if fault := autoscaler.fault:
        return autoscaler._replace(fault=fault._replace(evidence=(say("It {silence}.", silence=silence),)))
    fault = Trouble(
        PoolReason.IDLE,
        what=say("{autoscaler} {silence}", autoscaler=CLUSTER_AUTOSCALER, silence=silence),
        advice=say("find out why {autoscaler} has stopped", autoscaler=CLUSTER_AUTOSCALER),
        commands=(autoscaler.logs,) if autoscaler.logs else (),
    )
    return autoscaler._replace(fault=fault)


def _cluster_trouble(status: NodeGroups, events: Sequence[Event], now: datetime) -> Trouble | None:
    if not status.is_cluster_healthy:
        what = say("so many of the cluster's nodes are not ready that the cluster autoscaler has stopped")
        return Trouble(PoolReason.NOT_READY, what, say("repair or delete the nodes that are not ready"))
    for event in events:
        if event.reason == "MaxNodesTotalReached" and now - event.last < _STALE_AFTER * 2:
            what = say("the cluster has as many nodes as the cluster autoscaler may give it")
            return Trouble(PoolReason.LIMIT, what, say("raise its --max-nodes-total"), limited=NODES)
    return None


class _GroupReader:
    def __init__(
        self,
        group: NodeGroup,
        identity: GroupIdentity,
        state: SchedulerState,
        *,
        events: Sequence[Event],
        now: datetime,
    ) -> None:
        self._group = group
        self._identity = identity
        self._state = state
        self._now = now
        self._title = pool_title(_NOUN, identity.name)
        names_group = re.compile(rf"group {re.escape(group.id)}[: ]")
        self._events = [event for event in events if names_group.search(event.message)]
        self._removals = [event for event in events if event.reason == GAVE_UP]
        in_service = (state.nodes[at] for at in positions(identity.nodes & ~state.down))
        self._last_joined = max(filter(None, (node.metadata.creation_timestamp for node in in_service)), default=None)

    def pool(self, autoscaler: Autoscaler, cluster_trouble: Trouble | None) -> Pool:
        """The autoscaler copies a node of the group. With none, it asks the cloud, which no object here shows."""
        group, models = self._group, self._models()
        requirements = {key: LabelValues.one_of([value]) for key, value in self._identity.labels.items()}
        launches = () if autoscaler.fault else tuple(self._launches())
        return Pool(
            id=group.short_id,
            name=self._identity.name,
            nodes=self._identity.nodes,
            noun=_NOUN,
            autoscaler=autoscaler,
            requirements=_labels_of(models) | requirements,
            may_have_label=lambda key: not models or key == HOSTNAME,
            taints=_taints_of(models),
            unmatched_nodes=0 if models else group.registered,
            is_described=bool(models),
            machine_types=_machine_types(models),
            limits=(PoolLimit(NODES, group.target, group.max_size),),
            trouble=cluster_trouble or self._trouble(),
            failures=tuple(self._failures()),
            launches=launches,
            arriving={NODES: group.arriving} if any(not launch.trouble for launch in launches) else {},
            last_joined=self._last_joined,
        )

    def _models(self) -> list[Node]:
        nodes = self._identity.nodes
        nodes = nodes & ~self._state.down or nodes
        one_in_each_zone = [first(nodes & zone) for zone in self._state.domains(ZONE).values() if nodes & zone]
        sample = [at for at, _ in zip(positions(nodes), range(_MOST_SAMPLED), strict=False)]
        return [self._state.nodes[at] for at in dict.fromkeys((*sample, *one_in_each_zone))]

    def _trouble(self) -> Trouble | None:
        group = self._group
        if not group.is_healthy or group.scale_up == "Unhealthy":
            return self._unhealthy()
        if group.scale_up != "Backoff":
            is_filled_by_lost = group.long_unregistered and group.target >= group.max_size
            return self._timed_out("") if is_filled_by_lost else None
        if group.error_code == "timeout":
            return self._timed_out(group.error_message)
        if group.error_code or group.error_message:
            return refused(self._title, group.error_code, group.error_message, choice=self._choice())
        if failure := next(self._failures(), None):
            return failure._replace(at=None)
        if group.long_unregistered:
            return self._timed_out("")
        what = say(
            "{pool} failed to grow, and the cluster autoscaler is waiting before it tries again", pool=self._title
        )
        return Trouble(PoolReason.NO_CAPACITY, what, say("read the cloud's reason in the cluster autoscaler's log"))

    def _unhealthy(self) -> Trouble:
        group = self._group
        if not group.unready and group.long_unregistered:
            return self._timed_out("")
        words = "{pool} has {unready} of {total} not ready, so the cluster autoscaler will not grow it"
        what = say(words, pool=self._title, unready=group.unready, total=Count(group.registered, "node"))
        down = self._identity.nodes & self._state.down
        names: Fact = self._state.names(down) if down else "the nodes that are not ready"
        return Trouble(PoolReason.NOT_READY, what, say("repair or delete {names}", names=names))

    def _timed_out(self, message: str, at: datetime | None = None) -> Trouble:
        evidence: list[Phrase] = []
        if lost := self._group.long_unregistered:
            evidence.append(say("{count} long overdue.", count=Count(lost, "machine is", "machines are")))
        if message:
            evidence.append(say("The cluster autoscaler says: {message}", message=quote(message)))
        return never_register(self._title, *evidence, at=at)

    def _choice(self) -> Fact:
        zone = self._identity.labels.get(ZONE, "")
        return say(" in {zone}", zone=zone) if zone and zone not in self._identity.name else ""

    def _failures(self) -> Iterator[Trouble]:
        if removal := self._removal():
            yield removal
        for event in self._events:
            if event.reason == "ScaleUpTimedOut":
                yield self._timed_out(event.message, event.last)
            elif event.reason in FAILURES:
                error = re.split(r" due to |: ", event.message, maxsplit=1)[-1]
                yield refused(self._title, "", error, choice=self._choice(), at=event.last)
        if self._group.long_unregistered and self._group.scale_up == "InProgress":
            yield self._timed_out("")

    def _removal(self) -> Trouble | None:
        """Of a machine that never registered. It was this group's if the group has long been waiting for one."""
        asked = min((event.first for event in self._events if event.reason == ASKED), default=None)
        for event in self._removals:
            since = max(filter(None, (asked, self._last_joined)), default=event.last)
            has_waited = asked is not None and event.last - since >= JOINS_WITHIN
            if has_waited or (self._group.short_id.removesuffix("-grp") in event.message and since <= event.last):
                words = "The cluster autoscaler deleted one that had never registered {time} ago."
                return never_register(self._title, say(words, time=Since(event.last)), at=event.last)
        return None

    def _launches(self) -> Iterator[Launch]:
        group = self._group
        if group.scale_up != "InProgress":
            return
        stage = LaunchStage.REGISTERED if group.not_started else LaunchStage.REQUESTED
        since = group.scale_up_since or next((event.last for event in self._events if event.reason == ASKED), None)
        removal = self._removal()
        is_retry = since and removal and removal.at and since - removal.at < _RETRIES_WITHIN
        trouble = removal if is_retry and stage < LaunchStage.REGISTERED else None
        if since:
            # A busy group reads InProgress from its first scale-up to its last, so any node that has come since counts.
            births = (self._state.nodes[at].metadata.creation_timestamp for at in positions(self._identity.nodes))
            since = max([since, *filter(None, births)])
        if since and self._now - since >= JOINS_WITHIN:
            waited = say("It began to grow {time} ago, and no node has come into service.", time=Since(since))
            trouble = never_register(self._title, waited)
        yield Launch(group.short_id, since, stage, trouble)


def _labels_of(models: Sequence[Node]) -> dict[str, LabelValues]:
    """Without those that hold a node's own name."""
    values: dict[str, set[str]] = {}
    for node in models:
        own_names = (node.name, node.labels.get(HOSTNAME))
        for key, value in node.labels.items():
            if value not in own_names:
                values.setdefault(key, set()).add(value)
    return {key: LabelValues.one_of(found) for key, found in values.items()}


def _taints_of(models: Sequence[Node]) -> tuple[Taint, ...]:
    """Those that all have. One that is on a single node was put there by hand."""
    if not models:
        return ()
    lasting = (taint for taint in models[0].spec.taints if taint.repels and not taint.is_transient)
    return tuple(taint for taint in lasting if all(taint in node.spec.taints for node in models))


def _machine_types(models: Sequence[Node]) -> dict[str, MachineType]:
    types = {}
    for node in sorted(models, key=lambda node: node.allocatable.get(MEMORY, 0)):
        name = node.labels.get(INSTANCE_TYPE, "")
        types[name] = MachineType(name, node.capacity, node.allocatable)
    return types
