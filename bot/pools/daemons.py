"""What a pool's daemon pods take of a new node, before any other pod comes."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from bot.model import kinds
from bot.model.nodes import OS
from bot.model.quantity import CPU, PODS, Amounts, add_to
from bot.model.requests import pod_requests
from bot.model.requirements import LabelValues
from bot.model.selectors import Requirement, equalities
from bot.model.spec import PodSpec
from bot.model.taints import tolerated
from bot.pools.pool import Pool
from bot.scheduling.node_sets import positions
from bot.scheduling.state import SchedulerState

_MOST_SAMPLED = 5


def daemon_requests(pool: Pool, state: SchedulerState) -> Amounts:
    """The least that they would, so that a pod is never called too large on a guess."""
    if pool.nodes:
        on_nodes = [_on_node(state, at) for at in islice(positions(pool.nodes), _MOST_SAMPLED)]
        return min(on_nodes, key=lambda requests: requests.get(CPU, 0))
    total: dict[str, int] = {}
    for spec in _daemon_specs(state):
        if _runs_on_every_node(spec, pool):
            add_to(total, pod_requests(spec, None))
    total.pop(PODS, None)
    return total


def _daemon_specs(state: SchedulerState) -> Iterable[PodSpec]:
    """With those that only a simulation has started, less their pin to a node."""
    specs = {}
    for daemon_set in state.snapshot.list(kinds.DAEMON_SET):
        if daemon_set.template:
            specs[daemon_set.namespace, daemon_set.name] = daemon_set.template.spec
    for at in islice(positions(state.all_nodes & ~state.control_plane), _MOST_SAMPLED):
        for pod in state.pods_on(at):
            if pod.tied_to_node and pod.shape.owner and not pod.node:
                specs[pod.namespace, pod.shape.owner.name] = replace(pod.spec, affinity=None)
    return specs.values()


def _on_node(state: SchedulerState, at: int) -> Amounts:
    total: dict[str, int] = {}
    one_of_each = {(pod.namespace, pod.shape.owner): pod for pod in state.pods_on(at) if pod.tied_to_node}
    for pod in one_of_each.values():
        add_to(total, pod.requests)
    total.pop(PODS, None)
    return total


def _runs_on_every_node(spec: PodSpec, pool: Pool) -> bool:
    if not all(tolerated(taint, spec.tolerations) for taint in pool.taints):
        return False
    terms = [term.match_expressions for term in spec.node_affinity.node_selector_terms] if spec.node_affinity else [()]
    selector = equalities(spec.node_selector)
    return any(all(_holds_on_every_node(rule, pool) for rule in (*selector, *term)) for term in terms)


def _holds_on_every_node(rule: Requirement, pool: Pool) -> bool:
    key = pool.aliases.get(rule.key, rule.key)
    values = LabelValues.one_of(["linux"]) if key == OS and key not in pool.requirements else pool.values_of(key)
    if values.only is None or (values.may_be_absent and not rule.accepts(None)):
        return False
    return all(rule.accepts(value) for value in values.only)
