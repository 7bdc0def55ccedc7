"""A node to count with, for a pool that would make one unlike its present ones. Karpenter sizes each for its pods.

The rules decide whether the pool can serve. A stand-in only tells about how many nodes that takes.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil

from bot.model.hardware import INSTANCE_TYPE
from bot.model.meta import Labels, Meta
from bot.model.nodes import ARCHITECTURE_LABELS, HOSTNAME, OS, ZONE, Node, NodeSpec, NodeStatus
from bot.model.pods import Needs, Pod
from bot.model.quantity import EPHEMERAL, GI, PODS, Amounts, add_to, spell_all
from bot.model.requirements import LabelValues, Requirements
from bot.model.spec import PodSpec
from bot.model.taints import tolerated
from bot.pools.pool import MachineType, Pool, PoolLimit
from bot.pools.sizes import NodeSizes
from bot.scheduling.node_sets import first
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.state import SchedulerState

STAND_IN = "a new node"  # its name
_MOST_GPUS = 8
_USUAL_ROOM = {PODS: 110, EPHEMERAL: 18 * GI}
_USUAL_LABELS = {OS: "linux", ARCHITECTURE_LABELS[0]: "amd64"}


def machine_for(
    pods: Sequence[Pod], pool: Pool, sizes: NodeSizes, daemons: Amounts, *, within: Sequence[PoolLimit] = ()
) -> MachineType | None:
    """As Karpenter chooses: the cheapest that holds all these pods, or else the one that holds the most of them.

    It holds the first, at least, and keeps `within` those limits if any machine does. Its allocatable is what the
    daemons leave. None where no machine that holds the first pod is known to exist.
    """
    choice = [_for_pods(machine, pods[0], pool, daemons) for machine in sizes.choice]
    counts = [(count, machine) for machine in choice if (count := _count_held(pods, machine))]
    allowed = [(count, machine) for count, machine in counts if _is_within(machine, within)]
    if not allowed:
        return counts[0][1] if counts else None
    return max(allowed, key=lambda each: each[0])[1]


def _for_pods(machine: MachineType, pod: Pod, pool: Pool, daemons: Amounts) -> MachineType:
    capacity, allocatable = dict(machine.capacity), dict(machine.allocatable)
    if machine.is_estimate:
        allocatable |= _USUAL_ROOM | ({EPHEMERAL: pool.disk.amount} if pool.disk else {})
        for resource, asked in pod.requests.items():
            if resource not in allocatable and not machine.name and _is_on_offer(resource, asked, pool):
                capacity[resource] = allocatable[resource] = asked
        disk = pod.requests.get(EPHEMERAL, 0) + daemons.get(EPHEMERAL, 0)
        allocatable[EPHEMERAL] = max(allocatable[EPHEMERAL], disk)
    room = {resource: amount - daemons.get(resource, 0) for resource, amount in allocatable.items()}
    return machine._replace(capacity=capacity, allocatable=room)


def _count_held(pods: Sequence[Pod], machine: MachineType) -> int:
    asked: dict[str, int] = {}
    for count, pod in enumerate(pods):
        add_to(asked, pod.requests)
        if any(asked[resource] > machine.allocatable.get(resource, 0) for resource in pod.requests):
            return count
    return len(pods)


def _is_within(machine: MachineType, limits: Sequence[PoolLimit]) -> bool:
    return all(machine.capacity.get(limit.resource, 0) <= limit.left for limit in limits)


def sharing_a_node(pod: Pod, waiting: Iterable[Pod], node: Node, state: SchedulerState) -> list[Pod]:
    """The pod, and those others that would go on such a node with it if it were large enough."""
    alike: dict[Needs, list[Pod]] = {pod.shape.needs: [pod]}
    for other in waiting:
        if other is not pod:
            alike.setdefault(other.shape.needs, []).append(other)
    sharing = [pod]
    for needs, pods in alike.items():
        share = pods[: _most_on_one_node(needs, len(pods), state)] if _suits(needs.spec, node) else []
        sharing += [other for other in share if other is not pod]
    return sharing


def _suits(spec: PodSpec, node: Node) -> bool:
    return spec.selects_node(node.labels) and all(tolerated(taint, spec.tolerations) for taint in node.spec.taints)


def _most_on_one_node(needs: Needs, count: int, state: SchedulerState) -> int:
    spec = needs.spec
    if spec.required_affinity or spec.resource_claims or spec.scheduling_gates:
        return 0
    keys = {rule.topology_key for rule in spec.required_spread}
    if spec.required_anti_affinity or needs.host_ports or HOSTNAME in keys:
        return 1
    domains = max((len(state.domains(key)) for key in keys), default=1)
    return ceil(count / max(1, domains))


def _is_on_offer(resource: str, amount: int, pool: Pool) -> bool:
    if resource.endswith("/gpu") and amount <= _MOST_GPUS:
        return True
    return not amount or any(machine.allocatable.get(resource, 0) >= amount for machine in pool.machine_types.values())


def stand_ins(
    machine: MachineType, pool: Pool, requirements: Requirements, state: SchedulerState
) -> Iterator[NodeTemplate]:
    """One for each zone. `requirements` are what the pool and the pod allow together."""
    like = first(pool.nodes or state.all_nodes & ~state.control_plane or state.all_nodes)  # for its storage drivers
    usual = _USUAL_LABELS | (state.nodes[like].labels if pool.nodes else {})
    labels = dict(_USUAL_LABELS)
    for key, values in requirements.items():
        labels.pop(key, None)
        if value := _some_value(values, usual.get(key, "")):
            labels[key] = value
    if machine.name:
        labels[INSTANCE_TYPE] = machine.name

    status = NodeStatus(spell_all(machine.capacity), spell_all(machine.allocatable))
    allowed = requirements.get(ZONE, LabelValues())
    zones = sorted(allowed.only or pool.subnet_zones or state.domains(ZONE))
    for zone in [zone for zone in zones if allowed.has(zone) and pool.allows_zone(zone)] if zones else [""]:
        in_zone = _with_aliases(labels | {ZONE: zone} if zone else labels, pool)
        node = Node(Meta(STAND_IN, labels=in_zone), NodeSpec(taints=pool.taints), status)
        yield NodeTemplate(node, like, daemon_pods=())


def _some_value(values: LabelValues, preferred: str) -> str | None:
    """None if the label is better left out."""
    if preferred and values.has(preferred):
        return preferred
    if values.only is not None:
        return min(values.only, default=None)
    if values.may_be_absent:
        return None
    return str(values.at_least or values.at_most or 0)


def _with_aliases(labels: Labels, pool: Pool) -> Labels:
    return {alias: labels[key] for alias, key in pool.aliases.items() if key in labels} | labels
