"""The scheduler's filters, one module each, in the order in which the scheduler runs them."""

from bot.scheduling.blocker import Rule
from bot.scheduling.filters import dynamic_resources as devices
from bot.scheduling.filters import inter_pod_affinity as pod_affinity
from bot.scheduling.filters import node_affinity
from bot.scheduling.filters import node_ports as host_ports
from bot.scheduling.filters import node_unschedulable as cordon
from bot.scheduling.filters import node_volume_limits as attach_limits
from bot.scheduling.filters import pod_topology_spread as spread
from bot.scheduling.filters import taint_toleration as taints
from bot.scheduling.filters import volume_binding as volume_reach
from bot.scheduling.filters import volume_claims as claims
from bot.scheduling.filters.node_resources import fit as resources

RULES: tuple[Rule, ...] = (
    claims.check,
    devices.check_claims,
    node_affinity.check_pin,
    cordon.check,
    taints.check,
    node_affinity.check,
    host_ports.check,
    resources.check,
    claims.check_sharing,
    attach_limits.check,
    volume_reach.check,
    spread.check,
    pod_affinity.check,
    devices.check_reach,
)
