"""What nodes do have, where a pod asks for a label that they lack."""

from difflib import get_close_matches
from itertools import islice

from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState

_MOST_COMPARED = 50  # values searched for a near match; a host name label has thousands


def describe_label(state: SchedulerState, key: str) -> Phrase:
    if values := state.domains(key):
        return say("Nodes have {values}.", values=listing((Code(f"{key}={value}") for value in sorted(values)), 4))
    if near := get_close_matches(key, state.label_keys, n=1, cutoff=0.8):
        return say("No node has the label {key}; some have {near}.", key=Code(key), near=Code(near[0]))
    return say("No node has the label {key} at all.", key=Code(key))


def similar_value(state: SchedulerState, key: str, value: str) -> str | None:
    """The value that this one is most likely a typo for, if no node has it."""
    values = state.domains(key)
    if value in values:
        return None
    by_lower_case = {existing.lower(): existing for existing in islice(values, _MOST_COMPARED)}
    near = get_close_matches(value.lower(), by_lower_case, n=1, cutoff=0.6)
    return by_lower_case[near[0]] if near else None


def nodes_with_near_value(state: SchedulerState, key: str, value: str) -> NodeSet:
    near = similar_value(state, key, value)
    return 0 if near is None else state.domains(key)[near]
