"""Reads Karpenter's NodePools, with their claims, node classes and events, into pools."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from bot.components.health import of_pods
from bot.model import kinds
from bot.model.events import Event
from bot.model.findings import PoolReason
from bot.model.hardware import INSTANCE_TYPE
from bot.model.karpenter import NodeClaim, NodeClass, NodePool
from bot.model.kinds import Kind
from bot.model.meta import Condition, condition
from bot.model.nodes import NODE_POOL, OS, ZONE
from bot.model.quantity import EPHEMERAL, GI, Amounts, add_to, parse, parse_all
from bot.model.redaction import quote
from bot.model.requirements import LabelValues, Requirements, intersected
from bot.model.selectors import equalities
from bot.model.text import Amount, Code, Count, Fact, Phrase, Since, joined, listing, say
from bot.pools.autoscalers import KARPENTER, find_autoscaler
from bot.pools.pool import (
    JOINS_WITHIN,
    NODES,
    Autoscaler,
    Ceiling,
    Launch,
    LaunchStage,
    MachineType,
    Pool,
    PoolLimit,
    Trouble,
    pool_title,
)
from bot.pools.troubles import never_register, refused
from bot.scheduling.node_sets import NodeSet, first
from bot.scheduling.state import SchedulerState

# Labels that the cloud gives a node, so that a pool need not name them.
_WELL_KNOWN = re.compile(
    r"karpenter\.sh/(capacity-type|registered|initialized)"
    r"|topology\.kubernetes\.io/(zone|region)|topology\.k8s\.aws/zone-id"
    r"|kubernetes\.io/(arch|os|hostname)|node\.kubernetes\.io/(instance-type|windows-build)"
    r"|(karpenter\.k8s\.aws|eks\.amazonaws\.com)/(instance-|capacity-reservation-|placement-group-).+"
    r"|karpenter\.azure\.com/sku-.+|kubernetes\.azure\.com/(mode|cluster|priority|scalesetpriority|os-sku|sku-.+)"
)
_ALIASES = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "karpenter.azure.com/sku-name": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "topology.ebs.csi.aws.com/zone": ZONE,
    "topology.ebs.csi.eks.amazonaws.com/zone": ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}
_AUTO_MODE_LABELS = {"eks.amazonaws.com/compute-type": "auto"}
_AUTO_MODE_POOLS = ("general-purpose", "system")
_DEFAULT_ROOT_VOLUME = 20 * GI
_EVENTS_HOLD = timedelta(minutes=10)  # Karpenter tries again, and repeats itself, well within this
_NO_FAILURE = ("", "AwaitingReconciliation", "DependenciesNotReady")  # the last only echoes another condition
# By the condition of a node class that fails. The first in this order is the cause of any other.
_CLASS_ADVICE = {
    "SubnetsReady": "correct the subnet selector of {node_class}, or put the tag back on the subnets",
    "SecurityGroupsReady": "correct the security group selector of {node_class}, or put the tag back on the groups",
    "AMIsReady": "correct the AMI selector of {node_class}",
    "InstanceProfileReady": "correct the role or instance profile of {node_class}",
}


def karpenter_pools(state: SchedulerState, now: datetime) -> list[Pool]:
    """In the order in which Karpenter tries them."""
    snapshot = state.snapshot
    node_pools = sorted(snapshot.list(kinds.NODE_POOL), key=lambda pool: (pool.spec.weight, pool.name), reverse=True)
    if not node_pools:
        return []
    autoscaler = find_autoscaler(KARPENTER, snapshot)
    in_flight = [claim for claim in snapshot.list(kinds.NODE_CLAIM) if not claim.is_initialized]
    machine_types = _machine_types(state, in_flight)
    pools = []
    for node_pool in node_pools:
        reader = _PoolReader(node_pool, state, now)
        claims = [claim for claim in in_flight if claim.pool_name == node_pool.name]
        launches = {claim.name: reader.launch(claim) for claim in claims if not claim.metadata.deletion_timestamp}
        pools.append(
            Pool(
                id=node_pool.name,
                name=node_pool.name,
                nodes=reader.nodes,
                noun=kinds.NODE_POOL.name,
                autoscaler=Autoscaler(KARPENTER) if reader.is_auto_mode else autoscaler,  # AWS runs that one itself
                node_pool=node_pool,
                is_fixed_by_vendor=reader.is_auto_mode and node_pool.name in _AUTO_MODE_POOLS,
                requirements=reader.requirements,
                may_have_label=_is_well_known,
                aliases=_ALIASES,
                taints=tuple(taint for taint in node_pool.spec.template.spec.taints if taint.repels),
                min_values=reader.min_values(),
                node_class=reader.class_title,
                subnet_zones=reader.subnet_zones(),
                machine_types=machine_types,
                disk=reader.disk(),
                limits=tuple(reader.limits(claims)),
                trouble=reader.unreadiness(),
                failures=tuple(reader.failures()),
                launches=tuple(launches.values()),
                arriving=_capacity(
                    [claim for claim in claims if claim.name in launches and not launches[claim.name].trouble]
                ),
            )
        )
    return pools


def _capacity(claims: Sequence[NodeClaim]) -> Amounts:
    total = {NODES: len(claims)}
    for claim in claims:
        add_to(total, parse_all(claim.status.capacity))
    return total if claims else {}


def _is_well_known(key: str) -> bool:
    return bool(_WELL_KNOWN.fullmatch(key))


def _machine_types(state: SchedulerState, claims: Sequence[NodeClaim]) -> dict[str, MachineType]:
    """A claim holds only an estimate, so a node of the same type takes its place."""
    seen = {}
    for claim in claims:
        if claim.instance_type and claim.status.allocatable:
            sizes = parse_all(claim.status.capacity), parse_all(claim.status.allocatable)
            seen[claim.instance_type] = MachineType(claim.instance_type, *sizes)
    for name, nodes in state.domains(INSTANCE_TYPE).items():
        node = state.nodes[first(nodes & state.having(NODE_POOL) or nodes)]
        seen[name] = MachineType(name, node.capacity, node.allocatable)
    return seen


class _PoolReader:
    def __init__(self, node_pool: NodePool, state: SchedulerState, now: datetime) -> None:
        self._pool = node_pool
        self._state = state
        self._now = now
        self._title = pool_title(kinds.NODE_POOL.name, node_pool.name)
        self.nodes: NodeSet = state.domains(NODE_POOL).get(node_pool.name, 0)

        reference = node_pool.spec.template.spec.node_class_ref
        self._class_kind = self._kind_of_class(reference.kind, reference.name)
        self._class: NodeClass | None = state.snapshot.get(self._class_kind, reference.name)
        self.class_title = say("the {kind} {name}", kind=reference.kind or self._class_kind.name, name=reference.name)
        self.is_auto_mode = self._class_kind is kinds.AUTO_MODE_NODE_CLASS
        self.requirements = self._requirements()

    def _kind_of_class(self, kind_name: str, name: str) -> Kind[NodeClass]:
        """v1beta1 may leave the kind out. That of another cloud is not read, so no class will be found for it."""
        for kind in kinds.NODE_CLASSES:
            if kind.name == kind_name or (not kind_name and self._state.snapshot.get(kind, name)):
                return kind
        return Kind("", kind_name or "node class", "", NodeClass)

    def _requirements(self) -> Requirements:
        template, kind = self._pool.spec.template, self._class_kind
        labels = {**template.metadata.labels, NODE_POOL: self._pool.name}
        labels[f"{kind.group}/{kind.name.lower()}"] = template.spec.node_class_ref.name
        if self.is_auto_mode:
            labels |= _AUTO_MODE_LABELS
        return intersected((*template.spec.requirements, *equalities(labels)), _ALIASES)

    def min_values(self) -> dict[str, int]:
        rules = self._pool.spec.template.spec.requirements
        return {_ALIASES.get(rule.key, rule.key): rule.min_values for rule in rules if rule.min_values}

    def subnet_zones(self) -> frozenset[str] | None:
        zones = frozenset(subnet.zone for subnet in self._class.status.subnets) if self._class else None
        return zones if zones and "" not in zones else None

    def disk(self) -> Ceiling | None:
        """The root volume is the same whatever the machine."""
        if self._class is None or self.is_auto_mode or self._class.spec.instance_store_policy:
            return None
        spec = self._class.spec
        devices = [device for device in spec.block_device_mappings if device.root_volume] or spec.block_device_mappings
        if self._class_kind is kinds.AKS_NODE_CLASS:
            size, field = spec.os_disk_size_gb * GI, "osDiskSizeGB"
        else:
            size, field = max((device.size for device in devices), default=0), "blockDeviceMappings"
        model = self._state.nodes[first(self.nodes)] if self.nodes else None
        seen = model.capacity.get(EPHEMERAL, 0) if model else 0
        if not size and self._class_kind is kinds.EC2_NODE_CLASS and "windows" not in self._listed(OS):
            size = max(seen, _DEFAULT_ROOT_VOLUME)
        if not size:
            return None
        is_like_model = model and size * 0.9 <= seen <= size
        return Ceiling(
            model.allocatable.get(EPHEMERAL, size) if model and is_like_model else size,
            say("{it} gives every node a disk of {size}", it=self.class_title, size=Amount(EPHEMERAL, size)),
            say("enlarge the disk in {field} of {it}", field=Code(field), it=self.class_title),
            is_allocatable=bool(is_like_model),
        )

    def limits(self, in_flight: Sequence[NodeClaim]) -> Iterator[PoolLimit]:
        used = parse_all(self._pool.status.resources)
        unregistered = [claim for claim in in_flight if not claim.status.node_name]
        used.setdefault(NODES, self.nodes.bit_count() + len(unregistered))
        if self._pool.spec.replicas is not None:
            yield PoolLimit(NODES, max(used[NODES], self._pool.spec.replicas), self._pool.spec.replicas)
            return
        for resource, most in self._pool.spec.limits.items():
            yield PoolLimit(resource, used.get(resource, 0), parse(resource, most))

    def unreadiness(self) -> Trouble | None:
        """The pool's own conditions only say that its class is not ready. The class says why."""
        conditions = self._pool.status.conditions
        if self._pool.metadata.deletion_timestamp:
            what = say("{pool} is being deleted", pool=self._title)
            return Trouble(PoolReason.NOT_READY, what, say("make a NodePool to take its place"))
        if self._class and (failing := _first_failing(self._class.status.conditions)):
            return self._class_trouble(failing)
        class_ready = condition(conditions, "NodeClassReady")
        is_reported_missing = class_ready and class_ready.reason == "NodeClassNotFound"
        name = self._pool.spec.template.spec.node_class_ref.name
        if is_reported_missing or (not conditions and self._state.snapshot.lacks(self._class_kind, name)):
            what = say("{pool} names {it}, which does not exist", pool=self._title, it=self.class_title)
            advice = say("create {it}, or correct {field}", it=self.class_title, field=Code("nodeClassRef"))
            return Trouble(PoolReason.NOT_READY, what, advice)
        if failing := _first_failing([each for each in conditions if each.type != "NodeRegistrationHealthy"]):
            what = say("{pool} is not ready: {why}", pool=self._title, why=quote(failing.message or failing.reason))
            at_fault = self.class_title if failing.type == "NodeClassReady" else self._title
            return Trouble(PoolReason.NOT_READY, what, say("mend what the status of {it} reports", it=at_fault))
        return None

    def _class_trouble(self, failing: Condition) -> Trouble:
        words = _CLASS_ADVICE.get(failing.type, "mend what the status of {node_class} reports")
        if "AuthCheckFailed" in failing.reason:
            words = "let Karpenter's IAM role make that call"
        what = say(
            "{pool} is not ready, because {node_class} says {why}",
            pool=self._title,
            node_class=self.class_title,
            why=quote(failing.message or failing.reason),
        )
        since = failing.last_transition_time
        evidence = (say("It has been so for {time}.", time=Since(since)),) if since else ()
        return Trouble(PoolReason.NOT_READY, what, say(words, node_class=self.class_title), evidence)

    def failures(self) -> Iterator[Trouble]:
        events = self._state.snapshot.events_of((kinds.NODE_POOL, "", self._pool.name))
        refusals = [event for event in events if event.reason == "InsufficientCapacityError"]
        if refusals and self._is_recent(refusals[0]):
            yield self._refusal(refusals)
        health = condition(self._pool.status.conditions, "NodeRegistrationHealthy")
        if health and health.status == "False":  # the only lasting trace of claims that were deleted
            if health.reason == "RegistrationFailed":
                said = say(
                    "Karpenter has given up on its last ones, and reports {it}.", it=Code(f"{health.type}=False")
                )
                yield never_register(self._title, said)
            else:
                yield refused(self._title, health.reason, health.message, choice=self._choice())
        for event in events:
            if event.reason == "NoCompatibleInstanceTypes" and self._is_recent(event):
                what = say("no machine type on offer meets the requirements of {pool}", pool=self._title)
                advice = say("widen the requirements of {pool}", pool=self._title)
                yield Trouble(PoolReason.INCOMPATIBLE, what, advice, at=event.last)

    def _is_recent(self, event: Event) -> bool:
        return self._now - event.last < _EVENTS_HOLD

    def _refusal(self, events: Sequence[Event]) -> Trouble:
        message = re.sub(r"^NodeClaim \S+ event: ", "", events[0].message)
        trouble = refused(self._title, "", message, choice=self._choice(), at=events[0].last)
        count = say(
            "It has refused {count} in the last {time}.",
            count=Count(len(events), "launch", "launches"),
            time=Since(events[-1].first),
        )
        claims = frozenset(name for event in events for name in re.findall(r"^NodeClaim (\S+)", event.message))
        return trouble._replace(
            evidence=(*trouble.evidence, count) if len(events) > 1 else trouble.evidence, claims=claims
        )

    def _listed(self, key: str) -> list[str]:
        values = self.requirements.get(key)
        return sorted(values.only or ()) if values else []

    def _choice(self) -> Fact:
        types, zones = self._listed(INSTANCE_TYPE), self._listed(ZONE)
        parts: list[Fact] = [listing(types)] if types else []
        if zones:
            parts.append(listing(zones))
        return say(", which allows only {choice}", choice=joined(parts, " in ")) if parts else ""

    def launch(self, claim: NodeClaim) -> Launch:
        since = claim.metadata.creation_timestamp or self._now
        stage = LaunchStage.REQUESTED
        if claim.has("Launched"):
            stage = LaunchStage.REGISTERED if claim.has("Registered") else LaunchStage.LAUNCHED
        labels = intersected(claim.spec.requirements, _ALIASES)
        labels |= {key: LabelValues.one_of([value]) for key, value in claim.labels.items()}
        room = parse_all(claim.status.allocatable or claim.spec.resources.requests)
        for resource, amount in self._state.snapshot.requested(claim.status.node_name).items():
            room[resource] = room.get(resource, 0) - amount
        return Launch(claim.name, since, stage, self._claim_trouble(claim, stage, since), labels=labels, room=room)

    def _claim_trouble(self, claim: NodeClaim, stage: LaunchStage, since: datetime) -> Trouble | None:
        """A claim's conditions fail as Unknown, so it is their reasons that tell."""
        launched = condition(claim.status.conditions, "Launched")
        if stage == LaunchStage.REQUESTED and launched and launched.reason not in _NO_FAILURE:
            return refused(self._title, launched.reason, launched.message, choice=self._choice())
        if self._now - since < JOINS_WITHIN:
            return None
        if stage != LaunchStage.REGISTERED:
            age = say("The NodeClaim {name} was made {time} ago, and has no node.", name=claim.name, time=Since(since))
            return never_register(self._title, age)
        return _never_usable(self._title, claim, since, self._state)


def _first_failing(conditions: Sequence[Condition]) -> Condition | None:
    """`Ready` only sums up the others, so it comes last."""
    order = [*_CLASS_ADVICE]
    failing = []
    for each in conditions:
        if (each.status == "False" and each.reason not in _NO_FAILURE) or each.reason == "NodeClassReadinessUnknown":
            failing.append(each)
    failing.sort(key=lambda each: (each.type == "Ready", order.index(each.type) if each.type in order else len(order)))
    return failing[0] if failing else None


def _never_usable(pool: Phrase, claim: NodeClaim, since: datetime, state: SchedulerState) -> Trouble:
    """Karpenter never gives up on a node that has registered, and makes no other in its place."""
    reported = condition(claim.status.conditions, "Initialized") or Condition()
    named = re.search(r'"([^"]+)"', reported.message)
    subject, node = Code(named[1] if named else reported.reason), claim.status.node_name or claim.name
    if reported.reason == "ResourceNotRegistered":
        lack = say("does not advertise {resource}", resource=subject)
        advice = say("run the device plugin for {resource} on {node}", resource=subject, node=node)
    elif reported.reason in ("StartupTaintsExist", "KnownEphemeralTaintsExist"):
        lack = say("still has the taint {taint}", taint=subject)
        advice = say("run what should lift {taint} on {node}", taint=subject, node=node)
    else:
        lack = say("is not ready")
        advice = say("check the kubelet and the network plugin on {node}", node=node)
    words = "{pool} launched {node} {time} ago, and it {lack}"
    evidence = say("Karpenter counts on that node (the NodeClaim {name}), and will launch no other.", name=claim.name)
    what = say(words, pool=pool, node=node, time=Since(since), lack=lack)
    trouble = Trouble(PoolReason.NOT_JOINING, what, advice, (evidence,))
    crashing = [
        pod for pod in state.snapshot.by_node.get(node, ()) if pod.tied_to_node and pod.is_unready and pod.restarts
    ]
    health = of_pods(crashing) if crashing else None
    if health and health.fault and health.remedy:
        words = "start with the daemon{which} that {fault} there: {remedy}"
        advice = say(words, which=health.aside, fault=health.fault, remedy=health.remedy.text)
        return trouble._replace(advice=advice, commands=health.remedy.commands)
    return trouble
