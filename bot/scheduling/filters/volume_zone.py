"""VolumeZone: an old volume states its zone and region as labels, not as a node affinity.

`volume_binding` asks this, since both decide which nodes reach a volume, and both give the same cause.
"""

from bot.model.nodes import REGION, ZONE
from bot.model.selectors import Requirement, Selector
from bot.model.storage import PersistentVolume
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.state import SchedulerState

# Each label, and the one that has replaced it on nodes.
_SUCCESSORS = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


def requirements_of(volume: PersistentVolume) -> Selector:
    """A regional disk lists its zones with two underscores between them."""
    return tuple(
        Requirement(key, "In", tuple(volume.labels[key].split("__"))) for key in _SUCCESSORS if key in volume.labels
    )


def nodes_in_zone(volume: PersistentVolume, state: SchedulerState) -> NodeSet:
    nodes = state.all_nodes
    for requirement in requirements_of(volume):
        by_label = state.match_requirement(requirement)
        successor = Requirement(_SUCCESSORS[requirement.key], "In", requirement.values)
        by_successor = state.match_requirement(successor) & ~state.having(requirement.key)
        without_any_zone = ~union(map(state.having, _SUCCESSORS))
        nodes &= by_label | by_successor | without_any_zone
    return nodes
