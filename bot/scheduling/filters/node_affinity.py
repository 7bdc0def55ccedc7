"""NodeAffinity: the node selector and required node affinity. A daemon pod is pinned to its node by the latter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kueue_links import has_unseen_flavors
from bot.model.nodes import ARCHITECTURE_LABELS, HOSTNAME, OS_LABELS, Node
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import NAME_FIELD, NodeSelector, NodeTerm, Requirement, equalities, show_selector
from bot.model.slips import is_slip, meant_by
from bot.model.spec import Affinity, NodeAffinity, PodSpec
from bot.model.text import Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, edit
from bot.scheduling.filters.lost_labels import lost_labels
from bot.scheduling.filters.retired_labels import LabelRetired, NotMeant, retired_keys, with_successors
from bot.scheduling.labels import describe_label, nodes_with_near_value
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

OTHER_ARCHITECTURE = say("The image must be built for that platform.")
REMOVE_NODE_NAME = say("remove {field}, so that the scheduler may choose a node", field=Code("nodeName"))


class NodeNamePin(NodeSelector):
    """It stands for a template's `nodeName`, so there is no such affinity to edit."""


def check_pin(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    """The pre-filter, which rules out all but the named nodes before any other filter sees them."""
    affinity = pod.spec.node_affinity
    if affinity and (nodes := _outside_pin(pod.spec, state)):
        yield NotPinned(nodes, Cause.NODE_AFFINITY, affinity)


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    retired = retired_keys(pod.spec, state)
    meant = matching_nodes(with_successors(pod.spec, retired), state) if retired else 0
    if meant and not matching_nodes(pod.spec, state):
        yield LabelRetired(meant, Cause.NODE_AFFINITY, retired)
        if others := state.all_nodes & ~meant:
            yield NotMeant(others, Cause.NODE_AFFINITY, retired)
        return
    for key, value in pod.spec.node_selector.items():
        if nodes := state.all_nodes & ~state.domains(key).get(value, 0):
            yield LabelMissing(nodes, Cause.NODE_AFFINITY, key=key, value=value)
    if affinity := pod.spec.node_affinity:
        unmet = state.all_nodes & ~state.match_node_selector(affinity) & ~_outside_pin(pod.spec, state)
        if unmet:
            yield TermsUnmet(unmet, Cause.NODE_AFFINITY, affinity)


def matching_nodes(spec: PodSpec, state: SchedulerState) -> NodeSet:
    return state.match_labels(equalities(spec.node_selector)) & state.match_node_selector(spec.node_affinity)


def selects_by(spec: PodSpec, key: str) -> bool:
    for term in spec.node_terms:
        if any(requirement.key == key for requirement in term.match_expressions):
            return True
    return key in spec.node_selector


def pinned_to(spec: PodSpec) -> set[str] | None:
    """The node names that the affinity allows, if every term lists some."""
    if not spec.node_terms:
        return None
    names: set[str] = set()
    for term in spec.node_terms:
        lists = [set(field.values) for field in term.match_fields if field.key == NAME_FIELD and field.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


def _outside_pin(spec: PodSpec, state: SchedulerState) -> NodeSet:
    names = pinned_to(spec)
    if names is None:
        return 0
    return state.all_nodes & ~union(map(state.named, names))


def _what_relaxing_is(
    context: BlockerContext, key: str, asked: Sequence[str], *, no_node_matches: bool
) -> tuple[Idea, Phrase]:
    """The idea and its cost. Unless it mends a typo, it undoes somebody's choice of where the pod runs."""
    if no_node_matches and _is_slip(context, key, asked):
        return Idea.CORRECT, say("Right if that was a slip, and no such node is on its way.")
    if key in ARCHITECTURE_LABELS:
        return Idea.OTHER_POOL, OTHER_ARCHITECTURE
    if no_node_matches:
        return Idea.OTHER_POOL, say("Right only if the nodes that it asks for are not on their way.")
    return Idea.OTHER_POOL, say("It would run on nodes that it was written to avoid.")


def _is_slip(context: BlockerContext, key: str, asked: Sequence[str]) -> bool:
    """Whether the node has nearly the value that is asked for, or that value under nearly the key."""
    labels = context.state.nodes[context.at].labels
    if any(lost.key == key for lost in lost_labels(context.pending)):  # the rule has been met, so it is right
        return False
    if key in labels:
        return any(is_slip(value, labels[key]) for value in asked)
    return any(_near_key(labels, key, value) for value in asked)


def _near_key(labels: Mapping[str, str], key: str, value: str) -> str | None:
    keys = [its_key for its_key, its_value in labels.items() if its_value == value]
    return meant_by(key, keys) or next(
        (other for other in keys if other.rpartition("/")[2] == key.rpartition("/")[2]), None
    )


def _existing_value(node: Node, key: str, pending: PendingPods) -> str | None:
    """The node's value for a label, unless no node has it yet, like the host name of one that a fix would add."""
    value = node.labels.get(key)
    return value if value in pending.index.domains(key) else None


@dataclass(eq=False)
class LabelMissing(Blocker):
    key: str
    value: str

    weight = Weight.NOT_SELECTED
    unintended_node = True
    may_be_slip = True

    @property
    def _pair(self) -> Code:
        return Code(f"{self.key}={self.value}")

    def label(self) -> Fact:
        return say("not {pair}", pair=self._pair)

    def summary(self, context: BlockerContext) -> Phrase:
        state = context.state
        if self.nodes == state.all_nodes:
            return say("No node has the label {pair} that the pod's node selector asks for.", pair=self._pair)
        selector = equalities(context.pending.pod.spec.node_selector)
        if not state.match_labels(selector):
            words = "No one node has all the labels that the pod asks for: {labels}."
            return say(words, labels=Code(show_selector(selector)))
        words = "The pod asks for nodes with {pair}, and none of those ({names}) meets its other needs."
        return say(words, pair=self._pair, names=state.names(state.all_nodes & ~self.nodes))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield describe_label(context.state, self.key)

    def severity(self, state: SchedulerState, at: int) -> float:
        return 1 if self.nodes == state.all_nodes else 0  # a label that no node has explains most

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        return (among & nodes_with_near_value(state, self.key, self.value)) or (among & state.having(self.key)) or among

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        can_be_ordered = self.key != HOSTNAME
        if self.nodes == context.state.all_nodes and can_be_ordered and not _is_slip(context, self.key, [self.value]):
            yield Proposal(
                say("add a node with {pair}, or bring back the pool that had it", pair=self._pair), "platform"
            )

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        pending, state = context.pending, context.state
        if self.key in OS_LABELS:  # no image runs on another operating system
            return
        runtime = pending.snapshot.get(kinds.RUNTIME_CLASS, pending.pod.spec.runtime_class_name)
        if pending.was_given_selector(self.key) or (runtime and self.key in runtime.scheduling.node_selector):
            return  # admission would put it back
        if not pending.from_manifest and has_unseen_flavors(pending.pod, pending.snapshot):
            return  # and so might Kueue
        no_node_matches = self.nodes == state.all_nodes
        instead = self._replacement(state.nodes[context.at], pending, no_node_matches=no_node_matches)
        idea, cost = _what_relaxing_is(context, self.key, [self.value], no_node_matches=no_node_matches)

        def change(spec: PodSpec, added: Mapping[str, str]) -> PodSpec:
            kept = {key: value for key, value in spec.node_selector.items() if key != self.key}
            return replace(spec, node_selector={**kept, **added})

        text = say("drop {pair} from the node selector", pair=self._pair)
        drop = edit(idea, text, partial(change, added={}), cost)
        if not instead:
            yield drop
            return
        is_long_key_twice = "/" in self.key and self.key in instead
        old = Code(self._pair.text.partition("=")[2]) if is_long_key_twice else self._pair
        text = say("select {new} instead of {old}", new=Code(show_selector(equalities(instead))), old=old)
        step = edit(idea, text, partial(change, added=instead), cost)
        # Other replicas may need other values, as when each has its disk in another zone.
        yield step if idea == Idea.CORRECT else step._replace(deeper=lambda: [drop])

    def _replacement(self, node: Node, pending: PendingPods, *, no_node_matches: bool) -> dict[str, str]:
        """What to select instead: the node's value for this key, or this value under a key that is nearly the same."""
        value = _existing_value(node, self.key, pending)
        if value is not None:
            return {self.key: value}
        near_key = _near_key(node.labels, self.key, self.value)
        return {near_key: self.value} if near_key and no_node_matches else {}


@dataclass(eq=False)
class TermsUnmet(Blocker):
    affinity: NodeSelector

    weight = Weight.NOT_SELECTED
    unintended_node = True
    may_be_slip = True

    @property
    def _terms(self) -> Fact:
        terms = self.affinity.node_selector_terms
        return joined((Code(show_selector(term.match_expressions + term.match_fields)) for term in terms), " or ")

    def label(self) -> Fact:
        return "outside its node affinity"

    def summary(self, context: BlockerContext) -> Phrase:
        if matching := context.state.match_node_selector(self.affinity):
            words = "The pod's node affinity allows only {names}, which its other needs rule out."
            return say(words, names=context.state.names(matching))
        return say("No node meets the pod's required node affinity: {terms}.", terms=self._terms)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        _, unmet = self._closest_term(context.state.nodes[context.at])
        for key in dict.fromkeys(requirement.key for requirement in unmet):
            if key != NAME_FIELD:
                yield describe_label(context.state, key)

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        """The nodes that meet most of the first term, or nearly do."""
        for term in self.affinity.node_selector_terms[:1]:
            for requirement in term.match_expressions:
                meeting = among & state.match_requirement(requirement)
                if not meeting and requirement.operator == "In" and requirement.values:
                    meeting = among & nodes_with_near_value(state, requirement.key, requirement.values[0])
                among = meeting or among
        return among

    def _closest_term(self, node: Node) -> tuple[NodeTerm, list[Requirement]]:
        """The term that this node misses by least, and the requirements that it does not meet."""
        misses = []
        for term in self.affinity.node_selector_terms:
            unmet = [rule for rule in term.match_expressions if not rule.accepts(node.labels.get(rule.key))]
            unmet += [rule for rule in term.match_fields if not rule.accepts(node.name)]
            if unmet:
                misses.append((term, unmet))
        return min(misses, key=lambda miss: len(miss[1]), default=(NodeTerm(), []))

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        pending, node = context.pending, context.state.nodes[context.at]
        term, unmet = self._closest_term(node)
        if pending.pod.tied_to_node or not unmet or any(requirement.key in OS_LABELS for requirement in unmet):
            return
        widened = {}
        for requirement in unmet:
            value = _existing_value(node, requirement.key, pending)
            if requirement.operator == "In" and value is not None:
                widened[requirement] = replace(requirement, values=(*requirement.values, value))
        step = self._relaxing(context, term, unmet, widened)
        if widened and step.idea != Idea.CORRECT:
            step = step._replace(deeper=lambda: [self._relaxing(context, term, unmet, {})])
        yield step

    def _relaxing(
        self, context: BlockerContext, term: NodeTerm, unmet: list[Requirement], widened: dict[Requirement, Requirement]
    ) -> Proposal:
        """What is not `widened` to take in the node's value is dropped."""
        no_node_matches = self.nodes == context.state.all_nodes
        parts, meanings = [], []
        for requirement in unmet:
            if requirement in widened:
                parts.append(say("allow {pair}", pair=Code(f"{requirement.key}={widened[requirement].values[-1]}")))
            else:
                parts.append(say("drop {rule}", rule=Code(str(requirement))))
            asked = requirement.values if requirement in widened else ()
            meanings.append(_what_relaxing_is(context, requirement.key, asked, no_node_matches=no_node_matches))
        idea, cost = max(meanings, key=lambda meaning: meaning[0])
        relaxed = self._with_term(term, _relax(term, unmet, widened))

        def change(spec: PodSpec) -> PodSpec:
            return replace(spec, affinity=replace(spec.affinity or Affinity(), node_affinity=NodeAffinity(relaxed)))

        return edit(idea, say("{changes} in the node affinity", changes=listing(parts, len(parts))), change, cost)

    def _with_term(self, old: NodeTerm, new: NodeTerm) -> NodeSelector | None:
        """An empty term would match no node, so the whole affinity goes instead."""
        if not new.match_expressions and not new.match_fields:
            return None
        return NodeSelector(tuple(new if term is old else term for term in self.affinity.node_selector_terms))


def _relax(term: NodeTerm, unmet: list[Requirement], widened: dict[Requirement, Requirement]) -> NodeTerm:
    expressions = []
    for requirement in term.match_expressions:
        if requirement in widened:
            expressions.append(widened[requirement])
        elif requirement not in unmet:
            expressions.append(requirement)
    return NodeTerm(tuple(expressions), tuple(field for field in term.match_fields if field not in unmet))


class NotPinned(TermsUnmet):
    weight = Weight.NOT_PINNED
    goes_without_saying = True

    def label(self) -> Fact:
        return "not its node"

    def summary(self, context: BlockerContext) -> Phrase:
        names = sorted(pinned_to(context.pending.pod.spec) or ())
        if not names:
            return say("The pod's node affinity contradicts itself: {terms}.", terms=self._terms)
        return say("The pod is tied to {names}, which the cluster does not have.", names=listing(names))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if isinstance(self.affinity, NodeNamePin):
            yield Proposal(REMOVE_NODE_NAME)

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        if not isinstance(self.affinity, NodeNamePin):
            yield from super().fix_steps(context)
