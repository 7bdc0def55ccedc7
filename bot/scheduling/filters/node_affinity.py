"""NodeAffinity: the node selector and required node affinity. A daemon pod is pinned to its node by the latter."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.nodes import Node
from bot.model.pods import Pod
from bot.model.selectors import NodeSelector, NodeTerm, Requirement, equalities, show_selector
from bot.model.spec import Affinity, NodeAffinity, PodSpec
from bot.model.text import Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Risk, Weight, edit
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState, union

_MOST_COMPARED = 50  # label values searched for a near match; a host name label has thousands
OS = "kubernetes.io/os"
_SYSTEM = (OS, "beta.kubernetes.io/os")  # no image runs on another one
PLATFORM = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
OTHER_PLATFORM = say("The image must be built for that platform.")


def matching_nodes(spec: PodSpec, state: SchedulerState) -> NodeSet:
    return state.match_labels(equalities(spec.node_selector)) & state.match_node_selector(spec.node_affinity)


def selects_by(spec: PodSpec, key: str) -> bool:
    terms = spec.node_affinity.node_selector_terms if spec.node_affinity else ()
    return key in spec.node_selector or any(each.key == key for term in terms for each in term.match_expressions)


def pinned_to(spec: PodSpec) -> set[str] | None:
    """The node names that the affinity allows, if every term lists some."""
    names: set[str] = set()
    terms = spec.node_affinity.node_selector_terms if spec.node_affinity else ()
    for term in terms:
        lists = [
            set(each.values) for each in term.match_fields if each.key == "metadata.name" and each.operator == "In"
        ]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names if terms else None


def _unpinned(spec: PodSpec, state: SchedulerState) -> NodeSet:
    names = pinned_to(spec)
    return 0 if names is None else state.all_nodes & ~union(map(state.named, names))


def check_pin(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    if pod.spec.node_affinity and (nodes := _unpinned(pod.spec, state)):
        yield NotPinned(nodes, Cause.NODE_AFFINITY, pod.spec.node_affinity)


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for key, value in pod.spec.node_selector.items():
        if nodes := state.all_nodes & ~state.domains(key).get(value, 0):
            yield LabelMissing(nodes, Cause.NODE_AFFINITY, key, value)
    affinity = pod.spec.node_affinity
    if affinity and (nodes := state.all_nodes & ~state.match_node_selector(affinity) & ~_unpinned(pod.spec, state)):
        yield TermsUnmet(nodes, Cause.NODE_AFFINITY, affinity)


def label_values(pending: PendingPods, key: str) -> Phrase:
    """What nodes do have, for a label that the pod asks about."""
    if values := pending.index.domains(key):
        return say("Nodes have {values}.", values=listing((Code(f"{key}={value}") for value in sorted(values)), 4))
    if near := get_close_matches(key, pending.index.label_keys, 1, 0.8):
        return say("No node has the label {key}; some have {near}.", key=Code(key), near=Code(near[0]))
    return say("No node has the label {key} at all.", key=Code(key))


def _near(value: str, state: SchedulerState, key: str) -> str | None:
    """The value that this one is most likely a slip for, if no node has it."""
    values = state.domains(key)
    if value in values:
        return None
    lowered = {each.lower(): each for each in islice(values, _MOST_COMPARED)}
    return next((lowered[each] for each in get_close_matches(value.lower(), lowered, 1, 0.6)), None)


def _risk(key: str, unmet_anywhere: bool) -> tuple[int, Phrase]:
    if key in PLATFORM:
        return Risk.OTHER_POOL, OTHER_PLATFORM
    if unmet_anywhere:
        return Risk.SELECTOR, say("Right only if the nodes that it asks for are not on their way.")
    return Risk.OTHER_POOL, say("It would run on nodes that it was written to avoid.")


@dataclass(eq=False)
class LabelMissing(Blocker):
    key: str
    value: str

    weight = Weight.NOT_SELECTED
    unintended_node = True

    @property
    def _pair(self) -> Code:
        return Code(f"{self.key}={self.value}")

    def label(self) -> Fact:
        return say("not {pair}", pair=self._pair)

    def summary(self, context: BlockerContext) -> Phrase:
        state = context.state
        if self.nodes == state.all_nodes:
            return say("No node has the label {pair} that the pod's node selector asks for.", pair=self._pair)
        whole = equalities(context.pending.pod.spec.node_selector)
        if not state.match_labels(whole):
            return say(
                "No one node has all the labels that the pod asks for: {labels}.", labels=Code(show_selector(whole))
            )
        return say(
            "The pod asks for nodes with {pair}, and none of those ({names}) meets its other needs.",
            pair=self._pair,
            names=state.names(state.all_nodes & ~self.nodes),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield label_values(context.pending, self.key)

    def severity(self, state: SchedulerState, at: int) -> float:
        return self.nodes == state.all_nodes

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        near = _near(self.value, state, self.key)
        return (
            (among & state.domains(self.key)[near] if near is not None else 0)
            or among & state.having(self.key)
            or among
        )

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        runtime = pending.snapshot.get(kinds.RUNTIME_CLASS, pending.pod.spec.runtime_class_name)
        if runtime and self.key in runtime.scheduling.node_selector:  # admission would put it back
            return
        if self.key in _SYSTEM:
            return
        labels, nowhere = trial.state.nodes[at].labels, self.nodes == trial.state.all_nodes
        risk, cost = _risk(self.key, nowhere)
        instead: dict[str, str] = {}
        if labels.get(self.key) in pending.index.domains(
            self.key
        ):  # not the host name of a node that is yet to be added
            instead = {self.key: labels[self.key]}
        elif nowhere:
            keys = [key for key, value in labels.items() if value == self.value]
            instead = dict.fromkeys(get_close_matches(self.key, keys, 1, 0.7), self.value)

        def change(spec: PodSpec) -> PodSpec:
            return replace(
                spec,
                node_selector={key: value for key, value in spec.node_selector.items() if key != self.key} | instead,
            )

        if instead:
            text = say("select {new} instead of {old}", new=Code(show_selector(equalities(instead))), old=self._pair)
        else:
            text = say("drop {pair} from the node selector", pair=self._pair)
        slip = (
            nowhere and risk == Risk.SELECTOR and instead.get(self.key, "") == _near(self.value, trial.state, self.key)
        )
        yield edit(
            "selector",
            text,
            change,
            risk,
            say("Right if that was a slip, and no such node is on its way.") if slip else cost,
        )


@dataclass(eq=False)
class TermsUnmet(Blocker):
    affinity: NodeSelector

    weight = Weight.NOT_SELECTED
    unintended_node = True

    @property
    def _terms(self) -> Fact:
        terms = self.affinity.node_selector_terms
        return joined((Code(show_selector(term.match_expressions + term.match_fields)) for term in terms), " or ")

    def label(self) -> Fact:
        return "outside its node affinity"

    def summary(self, context: BlockerContext) -> Phrase:
        state = context.state
        if matching := state.match_node_selector(self.affinity):
            return say(
                "The pod's node affinity allows only {names}, which its other needs rule out.",
                names=state.names(matching),
            )
        return say("No node meets the pod's required node affinity: {terms}.", terms=self._terms)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        _, failing = self._closest(context.state.nodes[context.at])
        for key in dict.fromkeys(each.key for each in failing if each.key != "metadata.name"):
            yield label_values(context.pending, key)

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        for term in self.affinity.node_selector_terms[:1]:
            for each in term.match_expressions:
                near = _near(each.values[0], state, each.key) if each.operator == "In" and each.values else None
                among = (
                    among & state.match_requirement(each)
                    or among & (0 if near is None else state.domains(each.key)[near])
                    or among
                )
        return among

    def _closest(self, node: Node) -> tuple[NodeTerm, list[Requirement]]:
        """The term that this node misses by least, and by what."""
        misses = [
            (
                term,
                [each for each in term.match_expressions if not each.accepts(node.labels.get(each.key))]
                + [each for each in term.match_fields if not each.accepts(node.name)],
            )
            for term in self.affinity.node_selector_terms
        ]
        return min((each for each in misses if each[1]), key=lambda each: len(each[1]), default=(NodeTerm(), []))

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        node = trial.state.nodes[at]
        term, failing = self._closest(node)
        if pending.pod.tied_to_node or not failing or any(each.key in _SYSTEM for each in failing):
            return
        widened = {
            each: Requirement(each.key, "In", (*each.values, node.labels[each.key]))
            for each in failing
            if each.operator == "In" and node.labels.get(each.key) in pending.index.domains(each.key)
        }
        relaxed = NodeTerm(
            tuple(widened.get(each, each) for each in term.match_expressions if each in widened or each not in failing),
            tuple(each for each in term.match_fields if each not in failing),
        )
        terms = tuple(relaxed if each is term else each for each in self.affinity.node_selector_terms)
        required = NodeSelector(terms) if relaxed.match_expressions or relaxed.match_fields else None
        parts = [
            say("allow {pair}", pair=Code(f"{each.key}={node.labels[each.key]}"))
            if each in widened
            else say("drop {rule}", rule=Code(str(each)))
            for each in failing
        ]
        risk, cost = max(
            (_risk(each.key, self.nodes == trial.state.all_nodes) for each in failing), key=lambda each: each[0]
        )
        yield edit(
            "selector",
            say("{changes} in the node affinity", changes=listing(parts, len(parts))),
            lambda spec: replace(
                spec, affinity=replace(spec.affinity or Affinity(), node_affinity=NodeAffinity(required))
            ),
            risk,
            cost,
        )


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
