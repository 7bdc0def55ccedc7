"""For a pool whose rules allow a pod, though no node like its present ones would hold it: a node to count with.

The rules decide whether the pool can serve. A stand-in only tells about how many nodes that takes.
"""

from collections.abc import Iterator

from bot.model.hardware import INSTANCE_TYPE
from bot.model.meta import Labels, Meta
from bot.model.nodes import ARCHITECTURE_LABELS, OS, ZONE, Node, NodeSpec, NodeStatus
from bot.model.pods import Pod
from bot.model.quantity import CPU, EPHEMERAL, GI, MEMORY, PODS, Amounts, spell_all
from bot.model.requirements import LabelValues, Requirements
from bot.pools.pool import MachineType, Pool
from bot.pools.sizes import NodeSizes
from bot.scheduling.node_sets import first
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.state import SchedulerState

STAND_IN = "a new node"  # its name
# A pool's rules may allow any size, but these are about the most that every cloud sells.
_LARGEST = {CPU: 192_000, MEMORY: 1536 * GI}
_MOST_GPUS = 8
_USUAL_ROOM = {PODS: 110, EPHEMERAL: 18 * GI}
_USUAL_LABELS = {OS: "linux", ARCHITECTURE_LABELS[0]: "amd64"}
_KEPT_BACK = {CPU: 0.02, MEMORY: 0.1}  # by the kubelet and the hypervisor


def machine_for(pod: Pod, pool: Pool, sizes: NodeSizes, daemons: Amounts) -> MachineType | None:
    """Its allocatable is what the daemons leave. None where no machine that holds the pod is known to exist."""
    known = sizes.smallest_known_type()
    machine = known or _likely_machine(pod, pool, sizes, daemons)
    if machine is None:
        return None
    room = {resource: amount - daemons.get(resource, 0) for resource, amount in machine.allocatable.items()}
    return machine._replace(allocatable=room)


def _likely_machine(pod: Pod, pool: Pool, sizes: NodeSizes, daemons: Amounts) -> MachineType | None:
    if sizes.knows_all_types or any(sizes.least_capacity(name) > most for name, most in _LARGEST.items()):
        return None
    capacity = {resource: sizes.likely_capacity(resource) for resource in _LARGEST}
    allocatable = {resource: int(amount * (1 - _KEPT_BACK[resource])) for resource, amount in capacity.items()}
    allocatable |= _USUAL_ROOM
    if pool.disk:
        allocatable[EPHEMERAL] = pool.disk.amount
    for resource, asked in pod.requests.items():
        if resource not in allocatable:
            if not _is_on_offer(resource, asked, pool):
                return None
            capacity[resource] = asked
        allocatable[resource] = max(allocatable.get(resource, 0), asked + daemons.get(resource, 0))
    return MachineType("", capacity, allocatable)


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
