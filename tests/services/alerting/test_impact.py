"""How loud an alert is, and how short."""

import re

import pytest

from tests.support.objects import controller, deployment, node, pod
from tests.support.slack import buttons_of, nested


def rollout(t, *, ready):
    """A Deployment of three, whose new pod fits nowhere."""
    t.put(*deployment(pod("web", "1"), pod("web", "9"), replicas=3, on=["w1"] * 3, status={"readyReplicas": ready}))


def pings(t):
    return [post.notification for post in t.chat.all if "STEAM" in post.notification]


@pytest.mark.parametrize(
    ("mention_when", "pinged_at"), [("always", [3, 2, 0]), ("degraded", [2, 0]), (None, [2, 0]), ("down", [0])]
)
@pytest.mark.parametrize("ready", [3, 2, 0])
def test_who_is_pinged_at_first(timeline, mention_when, pinged_at, ready):
    t = timeline(mention="STEAM", **({"mention_when": mention_when} if mention_when else {}))
    rollout(t, ready=ready)
    t.run("6m", every="3m")
    assert f"{ready} of 3 ready" in t.posts()[0].title
    assert bool(pings(t)) == (ready in pinged_at)


def test_a_stalled_rollout_pings_once_when_it_degrades(timeline):
    t = timeline(mention="STEAM")
    rollout(t, ready=3)
    t.run("6m")
    assert t.posts()[0].title == "shop/web is stalled, 3 of 3 ready: not enough CPU"
    for count in (2, 3, 2):
        rollout(t, ready=count)
        t.run("1m")
        t.restart()
    assert pings(t) == ["shop/web: now 2 of 3 ready <!subteam^STEAM>"]


def test_a_route_has_its_own_threshold(timeline):
    route = {"channel": "CSHOP", "namespaces": ["shop"], "mention": "STEAM", "mention_when": "down"}
    t = timeline(mention_when="always", routes=[route])
    rollout(t, ready=2)
    t.run("6m")
    assert pings(t) == []
    rollout(t, ready=0)
    t.run("1m")
    assert pings(t) == ["shop/web: no replica is ready any more <!subteam^STEAM>"]


def test_a_job_is_down_while_none_of_it_runs_unless_it_is_queued(timeline):
    t = timeline(mention="STEAM", mention_when="down", waiting_after="10m")
    t.put(controller("Job", pod("report")), pod("report-x", "9", owner="Job/report"))
    t.put(controller("Job", pod("batch")), pod("batch-x", owner="Job/batch", schedulingGates=[{"name": "queue"}]))
    t.run("12m", every="2m")
    assert [(post.title.split()[0], "STEAM" in post.title) for post in t.posts()] == [
        ("shop/report", True),
        ("shop/batch", False),
    ]


def test_an_alert_is_short_and_the_rest_is_behind_details(t):
    t.put(node("w3"), *deployment(pod("web", "1"), pod("web", "3500m"), replicas=2, on=["w3", "w3"]))
    t.run("2m")
    [alert] = t.posts()
    to_read = [each["text"] for each in nested(alert.payload["blocks"]) if each.get("type") == "mrkdwn"]
    assert len(re.sub(r"```.*?```|[*`]", "", " ".join(to_read), flags=re.DOTALL)) <= 350
    assert alert.text.count("→") == 1
    assert all(block["expand"] for block in alert.payload["blocks"] if block["type"] == "section")
    assert list(buttons_of(alert.payload)) == [
        "Details",
        "Ask platform",
        "Acknowledge",
        "Mute 1 h",
        "Capacity",
        "What changed",
        "Other fixes",
        "Try another size",
    ]
    details, _ = t.click(alert.payload, "Details", "CSHOP")
    assert details.count("→") > 1
    assert "another namespace" not in alert.text + details


def test_capacity_from_an_alert_is_that_of_the_pod_s_pool(timeline):
    t = timeline()
    t.put(node("small-1", "2", labels={"pool": "small"}), node("large-1", "8", labels={"pool": "large"}))
    t.stick("web", cpu="3", nodeSelector={"pool": "small"})
    t.run("6m")
    answer, _ = t.click(t.posts()[0].payload, "Capacity")
    assert ("small-1" in answer, "large-1" in answer) == (True, False)
    assert answer.index("Free for an ordinary pod:* 2 CPUs") < answer.index("*small-1*")


def test_a_runbook_link_names_the_workload(timeline):
    t = timeline(cluster_name="prod-eu", runbooks={"default": "https://cd.example/{cluster}/{namespace}/{workload}"})
    t.stick("web")
    t.run("6m")
    assert "<https://cd.example/prod-eu/shop/web|Runbook>" in t.posts()[0].text
