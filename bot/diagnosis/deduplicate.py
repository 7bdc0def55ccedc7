"""Joins findings that would read alike, such as the same failure on fifty nodes, so that people read it once."""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from bot.diagnosis.diagnose import Diagnosed
from bot.model.text import Fact, Phrase, Since, listing, say


def merged(diagnoses: Sequence[Diagnosed]) -> list[Diagnosed]:
    if len(diagnoses) == 1:
        return list(diagnoses)
    alike: dict[Hashable, list[Diagnosed]] = {}
    for each in diagnoses:
        node = each.pods[0].node if each.pods else ""
        alike.setdefault(_outline(each.finding.summary, node), []).append(each)
    return [_as_one(group) for group in alike.values()]


def _outline(fact: Fact, node: str) -> Hashable:
    """A sentence, without its times and the name of the pod's node."""
    if isinstance(fact, Phrase):
        return fact.template, *(_outline(each, node) for each in fact.facts.values())
    return None if isinstance(fact, Since) or fact == node else repr(fact)


def _as_one(group: list[Diagnosed]) -> Diagnosed:
    finding = group[0].finding
    _, *elsewhere = dict.fromkeys(each.pods[0].node if each.pods else "" for each in group)
    if elsewhere := list(filter(None, elsewhere)):
        also = say("The same holds on {nodes}.", nodes=listing(elsewhere))
        finding = replace(finding, evidence=(also, *finding.evidence))
    return Diagnosed(finding, [pod for each in group for pod in each.pods], sum(each.size for each in group))
