"""`what-if` in a terminal."""

import re
from pathlib import Path

import pytest

from tests.support.autoscalers import POOL
from tests.support.objects import budget, node, pod
from tests.support.what_if import serving

CLUSTER = [
    node("worker-1", zone="eu-1a", labels={"pool": "general"}),
    node("worker-2", zone="eu-1b", labels={"pool": "general"}),
    *serving("web", "3", ["worker-1", "worker-2"]),
    *serving("mail", "100m", ["worker-1"]),
    budget("mail", minAvailable=1),
]


MANUAL = (Path(__file__).parents[2] / "docs/what-if.md").read_text()
EXAMPLES = re.findall(r"\n\n    why-pending (what-if .*)\n\n(?:\w.*\n\n)?```text\n((?s:.*?))```", MANUAL)


def test_the_manual_s_answers_are_real(cli):
    assert len(EXAMPLES) == MANUAL.count("```text")
    for command, answer in EXAMPLES:
        done = cli(*command.split(), "-f", CLUSTER)
        assert (done.code, done.out[: len(answer)]) == (0 if answer.startswith("Yes") else 1, answer)


@pytest.mark.parametrize(
    ("words", "row"),
    [
        ("scale web 3", "shop,Deployment/web,false,3,2,cpu,No: only 2 of 3 replicas would run.,2"),
        ("resize mail cpu=2", ",app,cpu,2,1"),
        ("drain worker-2 --one-by-one", "waits,shop,Deployment/web,1,cpu,"),
    ],
)
def test_csv_of_the_other_questions(cli, words, row):
    assert row in cli("what-if", *words.split(), "-f", CLUSTER, "-o", "csv").out


def test_json_and_csv(cli):
    cluster = [*CLUSTER, pod("debug", on="worker-1")]
    answer = cli("what-if", "drain", "worker-1", "-f", cluster, "-o", "json").json
    [stuck], [blocking] = answer["stuck"], answer["blocked_by"]
    assert [stuck[field] for field in ("namespace", "workload", "count", "cause")] == [
        "shop",
        "Deployment/web",
        1,
        "cpu",
    ]
    assert (blocking["namespace"], blocking["name"]) == ("shop", "mail")
    assert (answer["schema"], answer["lost"]) == (1, [{"namespace": "shop", "name": "debug"}])
    rows = cli("what-if", "drain", "worker-1", "-f", cluster, "-o", "csv").out.splitlines()
    assert [row.split(",")[:3] for row in rows[1:]] == [
        ["stuck", "shop", "Deployment/web"],
        ["blocked_by", "shop", "PodDisruptionBudget/mail"],
        ["lost", "shop", "Pod/debug"],
        ["needs_flag", "shop", "Pod/debug"],
    ]


def test_a_lost_pod_alone_is_no_failure(cli):
    assert cli("what-if", "lose", "w1", "-f", [node("w1"), pod("debug", on="w1")]).code == 0


@pytest.mark.parametrize(
    ("targets", "nodes"),
    [
        (["node/Worker-1"], ["worker-1"]),
        (["worker-1,worker-2"], ["worker-1", "worker-2"]),
        (["zone=eu-1b"], ["worker-2"]),
        (["pool=apps", "worker-1"], ["k1", "worker-1"]),
        (["pool=general,zone!=eu-1a"], ["worker-2"]),
    ],
)
def test_targets(cli, targets, nodes):
    cluster = [*CLUSTER, node("k1", labels={POOL: "apps"})]
    assert cli("what-if", "LOSE", *targets, "-f", cluster, "-o", "json").json["nodes"] == nodes


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("lose wroker-1", "No node is named wroker-1. Did you mean worker-1 or worker-2?"),
        ("lose worker-1 nothing", "No node is named nothing."),
        ("lose eu-1a", "Did you mean zone=eu-1a?"),
        ("lose pool=generl", "No node matches pool=generl. Did you mean pool=general?"),
        ("lose pol=general", "Did you mean pool=general?"),
        ("lose =a", "is not a label selector"),
        ("break worker-1", "Say lose or drain"),
        ("lose ,", "Say lose or drain"),
        ("lose", "Say lose or drain"),
        ("lose " + ",".join(["w"] * 5001), "more than 5,000 targets"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(cli, words, error):
    done = cli("what-if", *words.split(), "-f", CLUSTER)
    assert (done.code, done.out) == (2, "")
    assert error in done.err


def test_it_needs_nodes_and_every_pod(cli):
    assert "needs nodes" in cli("what-if", "lose", "w1", "-f", [pod("web", on="w1")]).err
    done = cli("what-if", "lose", "w1", "-f", [node("w1"), pod("web", "much", on="w1")])
    assert (done.code, "malformed" in done.err) == (2, True)
