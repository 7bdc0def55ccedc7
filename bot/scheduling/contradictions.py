"""Two rules of one pod that no node could ever meet together, so that one of them has to change."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod
from bot.model.requirements import intersected
from bot.model.selectors import Selector, equalities, show_selector
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, capitalised, say
from bot.scheduling.filters.volume_binding import alternatives, location_terms
from bot.scheduling.state import SchedulerState


class _NodeRule(NamedTuple):
    """A node must meet one of its terms."""

    title: Phrase
    terms: Sequence[Selector]


def contradiction(pod: Pod, state: SchedulerState) -> Phrase | None:
    """A sentence that names both."""
    own = list(_own_rules(pod))
    for one, other in (*combinations(own, 2), *product(own, _of_volumes(pod, state.snapshot) if own else ())):
        if not any(_can_both_hold(a, b, state) for a, b in product(one.terms, other.terms)):
            words = "{one}, but {other}. No node can be both, so one of the two has to change."
            return say(words, one=capitalised(one.title), other=other.title)
    return _attracted_and_repelled(pod)


def _own_rules(pod: Pod) -> Iterator[_NodeRule]:
    spec = pod.spec
    if spec.node_selector:
        selector = equalities(spec.node_selector)
        yield _NodeRule(say("its node selector asks for {labels}", labels=alternatives([selector])), [selector])
    terms = [term.match_expressions for term in spec.node_terms]
    if terms and all(terms) and not pod.tied_to_node:
        yield _NodeRule(say("its node affinity asks for {labels}", labels=alternatives(terms)), terms)


def _of_volumes(pod: Pod, snapshot: Snapshot) -> Iterator[_NodeRule]:
    for claim in snapshot.claims_of(pod):
        if volume := snapshot.get(kinds.VOLUME, claim.spec.volume_name):
            terms = location_terms(volume)
            words = "the volume of {name} can be reached only from {labels}"
            yield _NodeRule(say(words, name=Code(claim.name), labels=alternatives(terms)), terms)


def _can_both_hold(one: Selector, other: Selector, state: SchedulerState) -> bool:
    """A term that names its nodes is met by no new one, so there the nodes of today decide."""
    both = (*one, *other)
    zone_keys = {rule.key: ZONE for rule in both if rule.key.endswith("/zone")}
    if any(values.is_impossible for values in intersected(both, zone_keys).values()):
        return False
    names_nodes = any(rule.key == HOSTNAME and rule.operator == "In" for rule in both)
    of_one, of_other = state.match_labels(one), state.match_labels(other)
    return not (names_nodes and of_one and of_other) or bool(of_one & of_other)


def _attracted_and_repelled(pod: Pod) -> Phrase | None:
    for beside, away in product(pod.spec.required_affinity, pod.spec.required_anti_affinity):
        is_within = beside.topology_key in (away.topology_key, HOSTNAME)
        if is_within and beside.label_selector and replace(beside, topology_key=away.topology_key) == away:
            words = (
                "Its pod affinity puts it beside pods labelled {pods}, and its anti-affinity keeps it away from them. "
                "One of the two has to change."
            )
            return say(words, pods=Code(show_selector(beside.label_selector.requirements)))
    return None
