import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.signals.scheduler_message import counts_of, headline, parse_message

CLAUSES = {
    "Insufficient cpu": "cpu",
    "Insufficient memory": "memory",
    "Insufficient pods": "pod-limit",
    "Too many pods": "pod-limit",
    "Insufficient ephemeral-storage": "ephemeral-storage",
    "Insufficient example.com/taint-reader": "extended-resource",
    "node(s) were unschedulable": "cordoned",
    "node(s) had untolerated taint(s)": "taint",
    "node(s) had taint {gang: 3}, that the pod didn't tolerate": "taint",
    "node(s) had untolerated taint {node.kubernetes.io/unreachable: }": "node-not-ready",
    "node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }": "node-pressure",
    "node(s) didn't match node selector": "node-affinity",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]": "node-affinity",
    "node is filtered out by the prefilter result": "node-affinity",
    "node(s) didn't have free ports for the requested pod ports": "host-port",
    "node(s) didn't match pod affinity rules": "pod-affinity",
    "node(s) didn't satisfy existing pods anti-affinity rules": "pod-anti-affinity",
    "node(s) didn't match pod topology spread constraints (missing required label)": "topology-spread",
    "node(s) didn't match PersistentVolume's node affinity": "volume-zone",
    "node(s) had no available volume zone": "volume-zone",
    "node(s) exceed max volume count": "volume-limit",
    "node(s) didn't find available persistent volumes to bind": "pvc",
    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode": "pvc",
    "cannot allocate all claims": "device-claim",
    "node(s) failed a test of our own": "unknown",
}
TAILS = [
    "",
    ".",
    ". preemption: 0/9 nodes are available: 9 Insufficient cpu..",
    ". no new claims to deallocate, preemption: not eligible.",
]


@given(st.lists(st.tuples(st.integers(1, 5000), st.sampled_from(list(CLAUSES))), min_size=1), st.sampled_from(TAILS))
def test_every_clause_is_counted_and_the_tail_is_not(clauses, tail):
    expected = {}
    for count, text in clauses:
        expected[CLAUSES[text]] = expected.get(CLAUSES[text], 0) + count
    message = "0/9 nodes are available: " + ", ".join(f"{count} {text}" for count, text in clauses) + tail
    assert counts_of(parse_message(message)) == expected


@given(st.text() | st.text("0123/ ,.()").map(lambda text: "0/1 nodes are available: " + text))
def test_any_text_has_a_headline(message):
    assert headline(parse_message(message)) in parse_message(message)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("no nodes available to schedule pods", "no-nodes"),
        ('persistentvolumeclaim "gang-taint" not found', "pvc"),
        ('running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded', "pvc"),
        ('running Bind plugin "DefaultBinder": etcdserver: request timed out', "scheduler-error"),
        (
            "No nodes are available that match all of the following predicates:: Insufficient cpu (3), "
            "MatchNodeSelector (1).",
            "cpu",
        ),
        ("0/5 nodes are available: 3 node(s) had untolerated taint(s), 2 Insufficient memory.", "memory"),
        (
            "0/4 nodes are available: 3 node(s) had taint {node-role.kubernetes.io/master: }, "
            "that the pod didn't tolerate, 1 node(s) didn't match node selector.",
            "node-affinity",
        ),
    ],
)
def test_headline(message, cause):
    assert headline(parse_message(message)).cause == cause
