"""The scheduler's filter plugins, a module for each, listed in the order in which the scheduler runs them."""

from bot.scheduling.blocker import Filter
from bot.scheduling.filters import (
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_claims,
    volume_restrictions,
)
from bot.scheduling.filters.dynamic_resources import allocation as device_allocation
from bot.scheduling.filters.dynamic_resources import faults as device_faults
from bot.scheduling.filters.node_resources import fit as node_resources_fit

FILTERS: tuple[Filter, ...] = (
    volume_claims.check,
    device_faults.check,
    node_affinity.check_pin,
    node_unschedulable.check,
    taint_toleration.check,
    node_affinity.check,
    node_ports.check,
    node_resources_fit.check,
    volume_restrictions.check,
    node_volume_limits.check,
    volume_binding.check,
    pod_topology_spread.check,
    inter_pod_affinity.check,
    device_allocation.check,
)
