"""Work in a queue, from the alert to its end."""

import pytest

from bot.diagnosis.states.queued import FRONT_OF_LINE
from bot.model import kinds
from bot.model.kinds import Availability
from tests.support.objects import GPU, pod, stamp, thing
from tests.support.queues import admitted, cluster_queue, flavor, local_queue, workload

SHORT = f"insufficient unused quota for {GPU} in flavor a100, 2 more needed"
ROUTES = [{"channel": "CSHOP", "namespaces": ["shop"], "mention": "STEAM"}]


@pytest.fixture
def story(timeline):
    made = timeline(mention="SPLATFORM", routes=ROUTES, waiting_after="1h")
    for kind in kinds.OF_QUEUES:
        made.cluster.set_availability(kind, Availability.CURRENT)
    made.put(thing("Namespace", "shop"), thing("Namespace", "vision"), flavor(), local_queue())
    made.put(cluster_queue(used={"a100": 8}), admitted("pretrain", 8, namespace="vision"))
    made.tick()
    return made


def test_a_wait_is_told_late_pings_nobody_and_names_no_other_team(story):
    story.put(workload("sweep", 4, said=SHORT))
    story.run("55m", every="5m")
    assert story.posts() == []
    story.run("10m", every="5m")
    [post] = story.posts(channel="CSHOP")
    assert "held by a workload in another namespace (8)" in post.text
    assert [word for word in ("STEAM", "pretrain", "vision") if word in post.text] == []
    assert "vision/pretrain" in story.ask("sweep")

    story.put(
        admitted("sweep", 4), pod("sweep-x", on="w1", owner="Job/sweep", meta={"creationTimestamp": stamp(story.now)})
    )
    story.run("5m")
    assert ("Resolved" in post.title, "without running" in post.text, len(story.posts())) == (True, False, 1)


def test_what_is_blocked_alerts_like_any_other_cause(story):
    story.put(workload("sweep", 16))
    story.run("6m")
    [post] = story.posts(channel="CSHOP")
    assert ("STEAM" in post.text, "never give more than 8" in post.text) == (True, True)


def test_a_stopped_queue_is_one_message_for_the_platform(story):
    story.put(cluster_queue(stopPolicy="Hold"), *(workload(f"run-{i}", 1) for i in range(3)))
    story.run("6m")
    [post] = story.posts(channel="CALERTS")
    assert ("SPLATFORM" in post.text, '"stopPolicy":"None"' in post.text) == (True, True)
    assert not any("STEAM" in each.text for each in story.chat.all)


def test_a_long_line_is_its_front_and_the_rest(story):
    story.put(*(workload(f"run-{i}", 1, said=SHORT, minutes=-100 + i) for i in range(50)))
    story.put(workload("run-huge", 16, said="request > maximum capacity (16 > 8)"))
    story.run("6m")
    names = [name for (name,) in story.sql("select name from incidents order by id")]
    assert sorted(names) == sorted([*(f"run-{i}" for i in range(FRONT_OF_LINE)), "training-backlog", "run-huge"])
    assert "(51 pods)" in story.ask("")
    assert "40 more workloads wait in this line" in story.ask("training-backlog")
    assert "about number 41 of 51 in line" in story.ask("run-40")


def test_capacity_shows_a_team_only_its_own_queues(story):
    story.put(cluster_queue("vision-only"), cluster_queue(used={"a100": 6}, pending=3))
    said = story.ask("capacity", "CSHOP")
    assert (f"research: 6 of 8 {GPU} in a100, 3 waiting" in said, "vision" in said) == (True, False)
    assert "vision-only" in story.ask("capacity")
