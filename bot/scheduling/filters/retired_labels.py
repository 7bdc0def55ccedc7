"""A node selector or affinity that asks for a label which Kubernetes has replaced. `node_affinity` asks this."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from bot.model.nodes import RETIRED_LABELS
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import NodeSelector, NodeTerm
from bot.model.spec import NodeAffinity, PodSpec
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, edit
from bot.scheduling.state import SchedulerState


def retired_keys(spec: PodSpec, state: SchedulerState) -> list[str]:
    """Those that the pod asks for, and that no node has."""
    keys = list(spec.node_selector)
    for term in spec.node_terms:
        keys += [requirement.key for requirement in term.match_expressions if not requirement.accepts(None)]
    return [key for key in dict.fromkeys(keys) if key in RETIRED_LABELS and not state.having(key)]


def with_successors(spec: PodSpec, keys: list[str]) -> PodSpec:
    def successor(key: str) -> str:
        return RETIRED_LABELS[key] if key in keys else key

    spec = replace(spec, node_selector={successor(key): value for key, value in spec.node_selector.items()})
    if spec.affinity is None or spec.node_affinity is None:
        return spec
    terms = []
    for term in spec.node_terms:
        expressions = tuple(replace(rule, key=successor(rule.key)) for rule in term.match_expressions)
        terms.append(NodeTerm(expressions, term.match_fields))
    return replace(spec, affinity=replace(spec.affinity, node_affinity=NodeAffinity(NodeSelector(tuple(terms)))))


@dataclass(eq=False)
class LabelRetired(Blocker):
    """On the nodes that the pod means."""

    keys: list[str]

    weight = Weight.NOT_SELECTED
    may_be_slip = True

    @property
    def _labels(self) -> dict[str, Fact]:
        return {"old": listing(map(Code, self.keys)), "new": listing(Code(RETIRED_LABELS[key]) for key in self.keys)}

    def label(self) -> Fact:
        return say("no {old} label", **self._labels)

    def summary(self, context: BlockerContext) -> Phrase:
        return say("The pod asks for the label {old}, which Kubernetes has replaced with {new}.", **self._labels)

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        text = say("select {new} instead of {old}", **self._labels)
        yield edit(Idea.CORRECT, text, partial(with_successors, keys=self.keys))


class NotMeant(LabelRetired):
    """On the others. Dropping the label would put the pod where it does not belong."""

    weight = Weight.NOT_PINNED
    unintended_node = True

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        return iter(())
