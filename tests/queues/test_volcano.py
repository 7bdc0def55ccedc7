import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from tests.support.objects import GPU, RENDER_CONTEXT, builder_of, event, node, told, words
from tests.support.queues import volcano_group, volcano_pod, volcano_queue

NOW = RENDER_CONTEXT.now
NODES = [node(f"gpu-{i}", more={GPU: 8}) for i in range(2)]
RESNET = volcano_group("resnet", 2, gpus=4)


def stuck_in(*items):
    return StuckWorkloads(builder_of([*NODES, *items]).publish(), NOW).worst_first(NOW)


@pytest.mark.parametrize(
    ("items", "cause", "said", "fix"),
    [
        pytest.param(
            [volcano_queue(gpus=8, allocated=6), volcano_group("whisper", 2, gpus=6, phase="Running")],
            "queued",
            "where 2 of 8 is free. The rest is held by shop/whisper (6).",
            "wait",
            id="full",
        ),
        pytest.param(
            [volcano_queue(gpus=8), volcano_group("giant", 1, gpus=6, phase="Inqueue")],
            "queued",
            "though not running: shop/giant (6)",
            "wait",
            id="held by a gang that does not run",
        ),
        pytest.param(
            [volcano_queue(gpus=8, allocated=6), volcano_group("llm", 1, 6, "Running", owner="StatefulSet/llm")],
            "queue-blocked",
            "will not come free: it is held by shop/llm (6)",
            "capability to 10",
            id="held by a server",
        ),
        pytest.param([volcano_queue(gpus=3)], "queue-blocked", "`speech` is 3", "capability to 4", id="too large"),
        pytest.param(
            [volcano_queue(parent="audio"), volcano_queue("audio", gpus=3)],
            "queue-blocked",
            "`audio` is 3",
            "capability to 4",
            id="too large for its parent",
        ),
        pytest.param(
            [volcano_queue(), volcano_group("resnet", 5, gpus=20)],
            "queue-blocked",
            "all nodes together have 16",
            f"add nodes with 4 {GPU}",
            id="larger than the cluster",
        ),
        pytest.param([volcano_queue(state="Closed")], "queue-blocked", "is closed", "open the queue", id="closed"),
        pytest.param([volcano_queue("speach")], "queue-blocked", "does not exist", "to `speach`", id="no such queue"),
        pytest.param([volcano_queue()], "queued", "has not yet let it", "check that Volcano's", id="no reason known"),
    ],
)
@pytest.mark.parametrize("has_pods", [False, True])
def test_a_group_that_is_not_let_in(items, cause, said, fix, has_pods):
    pods = [volcano_pod("resnet", i) for i in range(2)] if has_pods else []
    [stuck] = stuck_in(RESNET, *items, *pods)
    assert (stuck.workload.label, stuck.lead.cause, len(stuck.diagnoses)) == ("Job/resnet", cause, 1)
    assert said in told(stuck.lead)
    assert fix in words(stuck.lead.fixes[0].advice.text)


def test_a_refusal_is_kept_beside_the_event_that_volcano_repeats():
    about = {"apiVersion": RESNET["apiVersion"], "kind": "PodGroup", "name": "resnet", "namespace": "shop"}
    events = [
        event(RESNET, "Unschedulable", message, minutes, "volcano") | {"involvedObject": about}
        for minutes, message in enumerate(("resource in cluster is overused", "0/0 tasks in gang unschedulable"))
    ]
    [stuck] = stuck_in(volcano_queue(), RESNET, *events)
    assert "Volcano says: `resource in cluster is overused`" in told(stuck.lead)


@pytest.mark.parametrize("owner", ["", "ReplicaSet/web-old"])
def test_a_group_that_nothing_waits_for_is_not_stuck(owner):
    assert stuck_in(volcano_queue(), volcano_group("left", 1, owner=owner)) == []


def test_volcano_is_not_called_absent_while_its_groups_are_not_in_view():
    [stuck] = stuck_in(volcano_pod("resnet", 0))
    assert (stuck.lead.uncertain, "probably not running" in told(stuck.lead)) == (True, False)
