"""What a TARGET of `what-if` names: a node, or if it holds `=`, the nodes with some labels.

Here and after `-l`, a node or a pool may go by the short name that Slack shows.
"""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from bot.commands.targets import NoSuchTarget, Target
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.errors import UsageError
from bot.model.nodes import ALL_POOL_LABELS, HOSTNAME, ZONE
from bot.model.selectors import Requirement, Selector, parse_selector
from bot.pools.short_names import short_names
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState
from bot.simulation.evacuation import Outage

_SHORT_KEYS = {"zone": (ZONE, "failure-domain.beta.kubernetes.io/zone"), "pool": ALL_POOL_LABELS}
_MOST_NEAR = 3
_LONGEST_QUOTE = 100


class NoSuchNode(NoSuchTarget):
    @property
    def complaint(self) -> str:
        typed = self.target.text[:_LONGEST_QUOTE]
        return f"No node matches {typed}." if "=" in typed else f"No node is named {typed}."


def outage_of(targets: Sequence[str], state: SchedulerState, *, is_drain: bool) -> Outage:
    """Every target must match, or a slip in one would pass for good news."""
    nodes: NodeSet = 0
    selectors = []
    unmatched = []
    for target in targets:
        if "=" in target:
            selectors.append(tuple(_in_full(rule, state) for rule in parse_selector(target)))
            matched = state.match_labels(selectors[-1])
        else:
            matched = state.named(target) or state.named(_full_name(_node_name(target), state))
        nodes |= matched
        if not matched:
            unmatched.append(target)
    if not unmatched:
        return Outage(nodes, is_drain, selectors)
    error = NoSuchNode(Target(unmatched[0]), lambda: _near_matches(unmatched[0], state))
    if nodes:  # this is the cluster that was meant, so the complaint must not be taken for "not here"
        raise UsageError(str(error))
    raise error


def selector_in_full(selector: Selector, stuck_workloads: StuckWorkloads) -> Selector:
    """For `-l`. A rule stays as it was typed unless, in full, it names a value that some node has."""
    rules = []
    for rule in selector:
        full = _in_full(rule, stuck_workloads.index)
        is_found = any(value in stuck_workloads.index.domains(full.key) for value in full.values)
        rules.append(full if is_found else rule)
    return tuple(rules)


def _node_name(target: str) -> str:
    """kubectl prints `node/w-1`."""
    kind, _, name = target.lower().rpartition("/")
    return name if kind in ("", "no", "node", "nodes") else target


def _in_full(rule: Requirement, state: SchedulerState) -> Requirement:
    """`zone` and `pool` stand for the labels that platforms use, unless nodes have just that label with the value."""
    short_key = rule.key.lower()
    keys = [key for key in (rule.key, *_SHORT_KEYS.get(short_key, ())) if state.having(key)]
    values = tuple(_full_value(value, keys, state) for value in rule.values)
    with_value = [key for key in keys if any(value in state.domains(key) for value in values)]
    return replace(rule, key=next(iter(with_value or keys), rule.key), values=values)


def _full_value(typed: str, keys: Sequence[str], state: SchedulerState) -> str:
    if any(typed in state.domains(key) for key in keys):
        return typed
    if HOSTNAME in keys:
        node = state.snapshot.node(_full_name(typed, state))
        return node.labels.get(HOSTNAME, typed) if node else typed
    return _full_name(typed, state) if any(key in ALL_POOL_LABELS for key in keys) else typed


def _full_name(typed: str, state: SchedulerState) -> str:
    meanings = short_names(state.snapshot).meanings(typed)
    if len(meanings) > 1:
        some = ", ".join(meanings[:_MOST_NEAR]) + (", …" if len(meanings) > _MOST_NEAR else "")
        raise UsageError(f"{typed} is short for {len(meanings):,} names: {some}. Give the one you mean in full.")
    return meanings[0] if meanings else typed


def _near_matches(target: str, state: SchedulerState) -> list[str]:
    if "=" in target:
        near = [match for rule in parse_selector(target) for match in _near_labels(_in_full(rule, state), state)]
        return list(dict.fromkeys(near))[:_MOST_NEAR]
    typed = _node_name(target)[:_LONGEST_QUOTE]
    spellings = {node.name: node.name for node in state.nodes}
    for short_key, keys in _SHORT_KEYS.items():
        spellings |= {value: f"{short_key}={value}" for key in keys for value in state.domains(key)}
    return [spellings[name] for name in _near(typed, list(spellings))]


def _near_labels(rule: Requirement, state: SchedulerState) -> Iterator[str]:
    if rule.operator != "In" or state.match_requirement(rule):
        return
    value = rule.values[0][:_LONGEST_QUOTE]
    keys = [key for key in state.label_keys if value in state.domains(key)]
    if keys and not state.having(rule.key):  # the slip is in the key
        yield from (f"{key}={value}" for key in _near(rule.key[:_LONGEST_QUOTE], keys) or keys)
        return
    for key in _near(rule.key[:_LONGEST_QUOTE], state.label_keys):
        values = sorted(state.domains(key))
        yield from (f"{key}={near}" for near in _near(value, values) or values[:_MOST_NEAR])


def _near(typed: str, names: Sequence[str]) -> list[str]:
    """People leave off a node's domain, and a label's prefix."""
    if typed in names:
        return [typed]
    holding = [name for name in names if typed.lower() in name.lower()] if typed else []
    return holding[:_MOST_NEAR] or get_close_matches(typed, names, n=_MOST_NEAR, cutoff=0.6)
