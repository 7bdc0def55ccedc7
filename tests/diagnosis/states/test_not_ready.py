"""Pods that run and are not ready: a line in an answer, and in an alert that was open, but no alert of their own."""

import pytest

from tests.support.objects import container, controller, node, pod, stamp
from tests.support.starting import (
    ended,
    made,
    of_container,
    of_deployment,
    refused,
    running_since,
    unready,
    waiting_for,
)

OWN = of_deployment("cart")
SMALL = [container(limits={"memory": "256Mi"})]
CART = controller("Deployment", pod("cart"), {"replicas": 1}, replicas=1)
BEAT = node("w1") | {
    "status": node("w1")["status"]
    | {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": stamp(minutes=10)}]}
}


def killed(name="cart-v1-0", **options):
    return unready(name, last=ended(137, "OOMKilled"), restarts=14, containers=SMALL, **OWN, **options)


def probed(message, **options):
    running = unready("cart-v1-0", **OWN, **options)
    return [running, of_container(running, "app", "Unhealthy", message, 9)]


ROWS = {
    "out of memory": ([killed()], "`app` runs out of memory (OOMKilled) at its limit of 256Mi (14 restarts)."),
    "it ends at once": (
        [unready("cart-v1-0", last=ended(0, "Completed"), restarts=3, **OWN)],
        "`app` keeps failing with exit code 0: it ends with no error, though it is meant to keep running (3 restarts).",
    ),
    "its readiness probe, without its output": (
        probed("Readiness probe failed: password hunter2 is wrong", state=running_since(0)),
        "`app` runs, but its readiness probe fails.",
    ),
    "its liveness probe": (
        probed("Liveness probe failed: HTTP probe failed with statuscode: 500", last=ended(137), restarts=5),
        "`app` is restarted, since its liveness probe fails (statuscode: 500) (5 restarts).",
    ),
    "a crash after which it served is history": (
        probed(
            "Readiness probe failed: timed out", state=running_since(-500), last=ended(137, "OOMKilled"), restarts=2
        ),
        "`app` runs, but its readiness probe fails (timed out) (2 restarts).",
    ),
    "it warms up": ([unready("cart-v1-0", running_since(9), since=9, **OWN)], "`app` is not ready yet."),
}


@pytest.mark.parametrize(("items", "summary"), ROWS.values(), ids=ROWS)
def test_the_reason(cli, items, summary):
    ran = cli("explain", "-f", [BEAT, CART, *items], "-o", "json")
    entry = {"namespace": "shop", "workload": "Deployment/cart", "ready": 0, "wanted": 1, "summary": summary}
    assert (ran.code, ran.json["not_ready"]) == (0, [entry])


@pytest.mark.parametrize("target", [(), ("shop",), ("shop/cart",), ("cart-v1-0",)])
def test_no_answer_is_an_all_clear(cli, target):
    ran = cli("explain", *target, "-f", [BEAT, CART, killed()])
    assert "shop/cart runs, but 0 of 1 is ready" in ran.out
    assert "kubectl -n shop logs cart-v1-0 -c app" in ran.out
    assert (ran.code, "stuck" in ran.out) == (0, False)


def test_a_rollout_s_extra_pod_and_a_job_s_finished_container_are_no_news(cli):
    serving = controller("Deployment", pod("cart"), {"replicas": 2, "readyReplicas": 1}, replicas=1)
    items = [
        BEAT,
        serving,
        unready("cart-v1-0", running_since(9), since=9, **OWN),
        unready("report-x", ended(0, "Completed"), owner="Job/report"),
    ]
    assert cli("explain", "-f", items).out.startswith("Nothing is stuck: none of 2 pods is Pending.\n")
    assert cli("explain", "-f", items, "-o", "json").json["not_ready"] == []


def test_a_bare_pod_that_its_node_refused_gets_a_line_too(cli):
    ran = cli("explain", "-f", [BEAT, refused("notebook", "UnexpectedAdmissionError", "no healthy devices")])
    assert (ran.code, "stuck" in ran.out) == (0, False)
    assert "The kubelet on w1 refused it, and nothing makes it again: `no healthy devices`" in ran.out


@pytest.fixture
def timeline(sqlite_timeline):
    timeline = sqlite_timeline()
    timeline.put(node("w1"), CART)
    return timeline


def test_it_opens_no_alert_but_slack_gives_no_tick(timeline):
    timeline.directory.members["UASKER"] = ["CALERTS"]
    timeline.put(killed())
    timeline.run("3h", every="10m")
    assert timeline.posts() == []
    assert "OOMKilled" in timeline.ask("")
    home = str(timeline.home("UASKER"))
    assert ("shop/cart" in home, "✅" in home) == (True, False)


def test_an_open_alert_stays_open_until_its_pods_are_ready(timeline):
    [waiting] = timeline.stick("cart")
    timeline.run("6m")
    [alert] = timeline.posts()
    timeline.put(killed(since=6))
    timeline.run("1h", every="2m")
    assert ("OOMKilled" in alert.text, "logs cart-v1-0 -c app" in alert.text, "✅" in alert.text) == (True, True, False)
    assert timeline.replies() == []
    timeline.start(waiting)
    timeline.run("10m")
    assert ("✅" in alert.text, "CPU" in alert.text, len(timeline.posts())) == (True, True, 1)


def test_a_pod_that_was_not_ready_before_holds_no_alert_open(timeline):
    timeline.put(killed("cart-v1-old", meta=made(-500)))
    [waiting] = timeline.stick("cart")
    timeline.run("6m")
    timeline.start(waiting)
    timeline.run("10m")
    assert "✅" in timeline.posts()[0].text


def test_a_start_that_is_overdue_alerts_within_minutes(timeline):
    timeline.put(waiting_for("cart-v1-0", "nc -z db 5432", minutes=0, **OWN))
    timeline.run("14m")
    assert timeline.posts() == []
    timeline.run("7m")
    assert "`wait` has been running" in timeline.posts()[0].text
