"""On a large cluster, a command borrows the last scan's diagnosis while only other pods have changed."""

import gc
import weakref
from datetime import timedelta

import pytest

from tests.support.devices import claim_template, device, device_class, resource_slice, wanting
from tests.support.objects import T0, event, node, pod, thing

AS_SCANNED, AS_IT_IS = "the most is 2,", "the most is 1,"
AGE = "Diagnosed 10 s ago"


@pytest.fixture
def story(timeline, monkeypatch):
    """Ten seconds ago 2 CPUs were free. Now 1 is."""
    monkeypatch.setattr("bot.diagnosis.recent.FEWEST_NODES", 2)
    made = timeline(stuck_after="0s")
    made.put(pod("api", "3"), pod("hog", "2", on="w1"), pod("whole", "4", on="w2"))
    made.tick()
    made.now = T0 + timedelta(seconds=10)
    made.put(pod("late", "1", on="w1"))
    return made


def test_the_answer_tells_how_old_it_is(story):
    said = story.ask("api")
    assert (AS_SCANNED in said, AGE in said) == (True, True)
    assert AGE not in story.ask("capacity")


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(node("w3", "500m"), id="a node"),
        pytest.param(pod("api", "3", said="0/2 nodes are available: 2 Insufficient cpu."), id="the pod"),
        pytest.param(event(pod("api"), "NotTriggerScaleUp", "no"), id="its events"),
        pytest.param(thing("ResourceQuota", "limits"), id="a quota"),
    ],
)
def test_what_bears_on_the_workload_ends_the_loan(story, change):
    story.put(change)
    said = story.ask("api")
    assert (AS_IT_IS in said, "Diagnosed" in said) == (True, False)


def test_so_do_a_minute_and_a_scan(story):
    story.tick()
    assert AS_IT_IS in story.ask("api")
    story.remove(pod("late", "1", on="w1"))
    story.now += timedelta(minutes=1)
    assert AS_SCANNED in (said := story.ask("api")) and "Diagnosed" not in said


def test_a_small_cluster_is_always_diagnosed_afresh(story, monkeypatch):
    monkeypatch.setattr("bot.diagnosis.recent.FEWEST_NODES", 3)
    assert AS_IT_IS in story.ask("api")


@pytest.mark.parametrize("text", ["api", "", "nosuch", "capacity", "digest"])
def test_nothing_keeps_an_old_snapshot_alive(story, text):
    """Not even a cycle, since the running bot seldom looks for those."""
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one"}]
    story.put(
        device_class(),
        resource_slice("w1", device()),
        claim_template("one", wanting()),
        pod("trainer", "3", resourceClaims=claims),
    )
    gc.disable()
    try:
        story.tick()
        story.ask(text)
        old = weakref.ref(story.cluster.publish())
        story.put(pod("more", "0", on="w1"))
        story.ask(text)
        assert old() is None
    finally:
        gc.enable()
