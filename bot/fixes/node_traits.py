"""What has to be said of a new node, since not every node of its pool would do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.fixes.node_templates import OfferedNode, zone_of
from bot.model import kinds
from bot.model.nodes import ZONE
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import Selector
from bot.model.snapshot import Snapshot
from bot.scheduling.filters.taint_toleration import tolerated_nodes
from bot.scheduling.filters.volume_binding import location_terms
from bot.scheduling.node_sets import union
from bot.scheduling.state import SchedulerState

_SAME_SIZE = 0.95  # nodes of one machine type differ a little in what they keep back
_NO_NAME = "new node"


class Traits(NamedTuple):
    zone: str  # empty if any would do
    labels: tuple[str, ...]
    is_special: bool  # in its size, its taints or its devices, or in a label that it lacks


def traits_of(asked: Sequence[OfferedNode], guests: Sequence[Pod], index: SchedulerState) -> Traits:
    """Of the nodes of one template. `guests` found room on them without asking, and may need more than who asked."""
    template, peers = asked[0].template, asked[0].peers
    pods = [*(node.pod for node in asked), *guests]
    keys = {key for node in asked for key in node.keys}
    keys.update(key for pod in pods for key in _label_keys(pod, index.snapshot))
    values, zone = template.node(_NO_NAME).labels, zone_of(template)
    zonal = {key for key in keys if key == ZONE or (zone and values.get(key) == zone)}

    labels = []
    unfit = 0
    for key in sorted(keys - zonal):
        if key not in values:
            unfit |= index.having(key)
        elif values[key] != _NO_NAME and peers & ~index.domains(key).get(values[key], 0):  # nobody orders by host name
            labels.append(f"{key}={values[key]}")
    size = template.model.allocatable
    for resource in {CPU, MEMORY}.union(*(pod.requests for pod in pods)):
        unfit |= index.smaller_than(resource, round(size.get(resource, 0) * _SAME_SIZE))
    reserved = union(nodes for taint, nodes in index.taints.items() if not taint.is_transient)
    for needs in {pod.shape.needs for pod in pods} if peers & reserved else ():
        unfit |= reserved & ~tolerated_nodes(needs.spec, index)
    is_special = bool(peers & unfit) or any(node.has_unfit_peers for node in asked)
    return Traits(zone if zonal or template.zone else "", tuple(labels), is_special)


def _label_keys(pod: Pod, snapshot: Snapshot) -> Iterator[str]:
    """Those by which the pod, or a volume of its, tells one node from another."""
    spec = pod.spec
    yield from spec.node_selector
    yield from (rule.topology_key for rule in spec.required_spread)
    yield from (term.topology_key for term in (*spec.required_affinity, *spec.required_anti_affinity))
    selectors: list[Selector] = [term.match_expressions for term in spec.node_terms]
    for claim in snapshot.claims_of(pod):
        if volume := snapshot.get(kinds.VOLUME, claim.spec.volume_name):
            selectors += location_terms(volume)
        elif storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name):
            selectors += [term.match_label_expressions for term in storage_class.allowed_topologies]
    yield from (rule.key for selector in selectors for rule in selector)
