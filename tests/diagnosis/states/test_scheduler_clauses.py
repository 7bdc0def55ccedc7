"""The scheduler's words, explained with the pod's own spec."""

import pytest

from bot.diagnosis.states.scheduler_clauses import CLAUSES, clause_finding
from bot.signals.scheduler_message import Reason
from tests.support.objects import (
    GPU,
    bound,
    builder_of,
    claim,
    commands_of,
    first_finding,
    mounting,
    node,
    pod,
    spread,
    storage_class,
    words,
)

STORAGE = [
    storage_class(),
    storage_class("local", "kubernetes.io/no-provisioner"),
    *bound("old"),
    claim("made"),
    claim("scratch", "local"),
]
MEANINGS = {
    "node(s) didn't find available persistent volumes to bind": (
        "no free PersistentVolume there suits the claim `scratch` (10Gi, class `local`)"
    ),
    "node(s) did not have enough free storage": (
        "too little storage, or none, is reported for the claim `made` (10Gi, class `disk`, driver `disk.example`)"
    ),
    "node(s) had volume node affinity conflict": (
        "the volume of the claim `old` (10Gi, class `disk`, driver `disk.example`) is tied to another zone or node"
    ),
    f"Insufficient {GPU}": f"it asks for 2 {GPU}, and less is free there",
    "node(s) didn't match Pod's node affinity/selector": "they do not match its node selector or affinity (`pool=a`)",
    "node(s) didn't match pod topology spread constraints": "it would make its spread (`rack`) too uneven",
}


def refused(clause, **spec):
    return pod("web", said=f"0/2 nodes are available: 2 {clause}.", **spec)


def finding_for_clause(reason):
    snapshot = builder_of([pod("web")]).publish()
    return clause_finding(reason, snapshot.pod("shop", "web"), snapshot)


@pytest.mark.parametrize(("clause", "meaning"), MEANINGS.items(), ids=MEANINGS)
def test_a_clause_is_joined_to_the_part_of_the_spec_that_it_is_about(clause, meaning):
    waiting = refused(
        clause,
        volumes=mounting("old", "made", "scratch"),
        more={GPU: "2"},
        nodeSelector={"pool": "a"},
        topologySpreadConstraints=spread("web", "rack"),
    )
    assert words(first_finding([*STORAGE, waiting]).summary) == f"The scheduler rules out 2 nodes: {meaning}."


def test_what_the_replay_could_not_check_is_believed():
    waiting = refused("node(s) didn't find available persistent volumes to bind", volumes=mounting("scratch"))
    finding = first_finding([node("w1"), node("w2"), claim("scratch", "local"), waiting])
    assert words(finding.summary).endswith("suits the claim `scratch` (10Gi, class `local`).")
    assert commands_of(finding.fixes[0]) == ["kubectl get pv"]


def test_what_the_replay_contradicts_gets_no_remedy():
    finding = first_finding([node("w1"), pod("dns", on="w1", namespace="system"), refused("Insufficient cpu")])
    assert words(finding.summary).endswith("But it fits on w1 now.")
    assert words(finding.fixes[0].advice.text).startswith("if the scheduler says the same at its next try")


def test_an_unknown_clause_is_quoted_as_text():
    finding = first_finding([refused("node(s) are too {warm}")])
    assert words(finding.evidence[0]) == "The deciding words: `node(s) are too {warm}`"
    assert finding.fixes[0].advice.needs_quote


@pytest.mark.parametrize("cause", CLAUSES)
def test_each_cause_has_words_for_any_clause(cause):
    finding = finding_for_clause(Reason(cause, None, "something new"))
    assert finding.cause == cause
    assert "{" not in words(finding.summary, finding.proposals[0].text)
