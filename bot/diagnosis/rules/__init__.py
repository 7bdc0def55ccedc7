"""The scheduler's filters, one module each, in the order in which the scheduler runs them."""

from bot.diagnosis.blocker import Rule
from bot.diagnosis.rules import (
    attach_limits,
    claims,
    cordon,
    devices,
    host_ports,
    node_affinity,
    pod_affinity,
    resources,
    spread,
    taints,
    volume_reach,
)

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
