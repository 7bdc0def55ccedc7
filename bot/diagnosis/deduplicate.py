"""Joins findings that would read alike, such as the same failure on fifty nodes, so that people read it once."""

from collections.abc import Hashable, Sequence

from bot.diagnosis.diagnosis import Diagnosis
from bot.model.pods import Pod
from bot.model.text import Fact, Phrase, Since, listing, say


def deduplicate(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    if len(diagnoses) == 1:
        return list(diagnoses)
    alike: dict[Hashable, list[Diagnosis]] = {}
    for diagnosis in diagnoses:
        alike.setdefault(_outline(diagnosis.finding.summary, _node_of(diagnosis)), []).append(diagnosis)
    return [_join(group) for group in alike.values()]


def _node_of(diagnosis: Diagnosis) -> str:
    return diagnosis.pods[0].node if diagnosis.pods else ""


def _outline(fact: Fact, node: str) -> Hashable:
    """A sentence, without its times and the name of the pod's node."""
    if isinstance(fact, Phrase):
        return fact.template, *(_outline(inner, node) for inner in fact.facts.values())
    if isinstance(fact, Since) or fact == node:
        return None
    return repr(fact)


def _join(group: list[Diagnosis]) -> Diagnosis:
    finding = group[0].finding
    nodes = list(dict.fromkeys(map(_node_of, group)))
    other_nodes = [node for node in nodes[1:] if node]
    if other_nodes:
        finding = finding.with_evidence_first(say("The same holds on {nodes}.", nodes=listing(other_nodes)))
    pods: list[Pod] = []
    for diagnosis in group:
        pods += diagnosis.pods
    return Diagnosis(finding, pods, sum(diagnosis.size for diagnosis in group))
