"""The bot as a process, between the real control plane and the stand-in for Slack."""

import json
import re
import signal
from urllib.parse import urlencode

import pytest

from tests.support.objects import controller, node, pod, thing
from tests.support.programs import eventually
from tests.support.slack import APP_TOKEN, BOT_TOKEN, signed_request, text_of


def test_the_main_job_across_a_kill(cluster, slack, bots):
    cluster.create(node("w1"))
    bot = bots(channel="#alerts").start()
    slack.on_post = lambda _: bot.kill()  # after Slack has the post, and before the bot hears so
    cluster.create(controller("Deployment", pod("web", memory="20Gi"), replicas=5))
    [alert] = eventually(slack.posts)
    assert "more than any node has" in text_of(alert)
    slack.on_post = lambda _: None
    bot.start()
    eventually(lambda: "chat.update" in dict(slack.calls))

    def ask(text):
        return eventually(lambda: "ask in #alerts" not in (answer := slack.ask(text)) and answer, pause=1)

    assert "5 Pending" in ask("—namespace shop")
    assert "w1" in ask("capacity")
    assert "Every node, nearest first" in text_of(slack.click(alert, "Details"))
    assert all(slack.response(each)["response_type"] == "ephemeral" for each in [slack.command("") for _ in range(30)])
    assert bot.metric('why_pending_stuck_pods{cause="memory"}') == 5
    assert bot.get("/healthz") == (200, "ok\n")

    assert bot.metric("why_pending_socket_connected") == 1
    slack.frame({"type": "disconnect", "reason": "refresh_requested"})
    eventually(lambda: len(slack.sockets) == 2)
    slack.close_socket(0)
    assert "capacity" in slack.ask("help")

    cluster.create(node("big", memory="200Gi"))
    eventually(lambda: cluster.run_pods() or alert["text"].startswith("Resolved"))
    assert "nodes were added" in text_of(alert)
    assert slack.posts() == [alert]
    bot.process.terminate()
    assert bot.process.wait(30) == 0
    assert {json.loads(line)["level"] for line in bot.log.splitlines()} == {"info"}, bot.log
    assert BOT_TOKEN not in bot.log
    assert APP_TOKEN not in bot.log


def test_preemption_and_eviction_are_recorded(cluster, slack, bots):
    cluster.create(
        node("w1"),
        thing("PriorityClass", "urgent", value=1000),
        controller("Deployment", pod("web", "3")),
        pod("drained", on="w1"),
    )
    bot = bots().start()
    [victim] = eventually(lambda: cluster.list("Pod", "web"))
    cluster.verdict(victim)
    cluster.run_pods()
    cluster.create(pod("vip", "3", namespace="ops", priorityClassName="urgent"))
    eventually(lambda: cluster.get(victim)["metadata"].get("deletionTimestamp"))
    cluster.delete(victim)
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": "drained"},
        "deleteOptions": {"gracePeriodSeconds": 0},
    }
    cluster.request("POST", cluster.path(pod("drained")) + "/eviction", eviction)
    [alert] = eventually(lambda: slack.posts("shop/web"))
    details = text_of(slack.click(alert, "Details"))
    assert re.search(r"A pod of it was preempted .* ago to make room for ops/vip", details)
    bot.process.terminate()
    bot.process.wait(30)
    cluster.clear()
    bot.start()
    answer = slack.ask("disruptions")
    assert "for ops/vip" in answer
    assert "*shop/drained* evicted" in answer


def test_a_lost_pool_is_remembered_over_a_restart(cluster, slack, bots):
    spot = node("spot-1", labels={"pool": "spot"})
    cluster.create(node("w1"), spot)
    bot = bots().start()
    eventually(lambda: "spot-1" in slack.ask("nodes"))
    cluster.delete(spot)
    eventually(lambda: "spot lost its only node" in slack.ask("nodes"))
    bot.process.terminate()
    bot.process.wait(30)
    cluster.create(controller("Deployment", pod("web", nodeSelector={"pool": "spot"})))
    bot.start()
    [alert] = eventually(slack.posts)
    assert "the pool spot lost its only node" in alert["text"]


def test_http_mode_checks_signatures(slack, bots):
    bot = bots(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET="sesame", command="/why-eu").start()

    def send(secret, age=0):
        identifier, payload = slack.envelope(
            command="/why-eu", text="help", user_id="U1", team_id="T1", channel_id="CALERTS"
        )
        url = f"http://127.0.0.1:{bot.port}/slack/events"
        form = "application/x-www-form-urlencoded"
        return identifier, signed_request(url, urlencode(payload), form, secret=secret, age=age).status

    assert (send("wrong")[1], send("sesame", age=600)[1]) == (401, 401)
    identifier, status = send("sesame")
    assert status == 200
    assert "/why-eu capacity" in text_of(eventually(lambda: slack.responses.get(identifier)))
    assert (list(slack.responses), slack.sockets) == ([identifier], [])
    assert bot.metric("why_pending_socket_connected") is None


def test_a_dry_run_prints_and_keeps_nothing(cluster, slack, bots, tmp_path):
    cluster.create(node("w1"), pod("api", "9"))
    bot = bots(arguments=("serve", "--dry-run"), SLACK_BOT_TOKEN="", SLACK_APP_TOKEN="", channel="").start()
    eventually(lambda: "The pod asks for 9 CPUs" in bot.log)
    assert (slack.calls, list(tmp_path.glob("*.db"))) == ([], [])
    assert bot.metric("why_pending_socket_connected") is None


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "SLACK_BOT_TOKEN (invalid_auth)"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "SLACK_APP_TOKEN (invalid_auth)"),
        ({"channel": "CNOWHERE"}, "WHY_PENDING_CHANNEL"),
        ({"channel": "#alrets"}, "WHY_PENDING_CHANNEL"),
        ({"database_url": "sqlite:///no/such/folder.db"}, "WHY_PENDING_DATABASE_URL"),
    ],
)
def test_a_wrong_setting_stops_the_start(bots, settings, named):
    bot = bots(**settings).launch()
    assert bot.process.wait(60) == 2
    [line] = bot.log.splitlines()
    assert line.startswith("ERR ")
    assert named in line


def test_a_start_during_an_outage_of_slack_records_and_then_alerts(cluster, slack, bots):
    cluster.create(node("w1"), pod("api", "9"))
    slack.is_away = True
    bot = bots().start()
    eventually(lambda: bot.metric("why_pending_outbox_depth"))
    assert (bot.metric("why_pending_socket_connected"), bot.get("/healthz")[0]) == (0, 200)
    bot.process.terminate()
    assert bot.process.wait(30) == 0
    bot.start()
    slack.is_away = False
    eventually(lambda: slack.posts("api"))
    assert "shop/api" in slack.ask("")


def test_a_wrong_setting_stops_the_bot_once_slack_is_back(slack, bots):
    slack.is_away = True
    bot = bots(SLACK_BOT_TOKEN="xoxb-wrong").start()
    slack.is_away = False
    assert bot.process.wait(60) == 2
    assert bot.log.splitlines()[-1].startswith("ERR Slack refuses SLACK_BOT_TOKEN (invalid_auth)")


def test_on_sqlite_a_second_process_never_posts(cluster, slack, bots):
    cluster.create(node("w1"))
    slack.other_connections = 1
    first, second = bots().start(), bots().start()
    cluster.create(pod("api", "9"))
    eventually(slack.posts)
    assert (first.metric("why_pending_leader"), second.metric("why_pending_leader")) == (1, 0)
    assert "more connections than this bot has replicas" in first.log
    first.process.terminate()
    cluster.create(pod("next", "9"))
    eventually(lambda: slack.posts("next"))
    assert len(slack.posts()) == 2


def test_on_postgresql_replicas_ride_out_a_freeze_a_kill_and_an_outage(cluster, slack, bots, postgres):
    url = postgres.new_database()
    cluster.create(node("w1"))
    first, second = bots(database_url=url).start(), bots(database_url=url).start()
    eventually(lambda: len(slack.sockets) == 2)
    assert all("Nothing is stuck" in slack.ask("", connection=each) for each in (0, 1))
    assert "more connections" not in second.log

    # Frozen in mid-post. With no history to search, the new leader has to post again.
    slack.scopes.remove("channels:history")
    slack.on_post = lambda _: first.process.send_signal(signal.SIGSTOP)
    cluster.create(pod("one", "9"))
    eventually(lambda: len(slack.posts("one")) == 2)
    slack.on_post = lambda _: None
    first.process.send_signal(signal.SIGCONT)
    eventually(lambda: len(slack.posts("one")) == 1)

    second.kill()
    cluster.create(pod("two", "9"))
    eventually(lambda: slack.posts("two"))

    postgres.stop()
    try:
        cluster.create(pod("three", "9"))
        eventually(lambda: "shop/three" in slack.ask(""))
        assert "database cannot be reached" in slack.ask("mute all 1h")
        eventually(lambda: first.metric("why_pending_job_failures_total"))
        assert first.get("/healthz")[0] == 200
    finally:
        postgres.start()
    eventually(lambda: slack.posts("three"))
    assert len(slack.posts()) == 3


def test_a_start_during_an_outage_of_the_database_answers_and_then_alerts(cluster, slack, bots, postgres):
    url = postgres.new_database()
    refused = bots(database_url=url + "_misspelt").launch()
    assert (refused.process.wait(60), "WHY_PENDING_DATABASE_URL" in refused.log) == (2, True)
    cluster.create(node("w1"), pod("api", "9"))
    postgres.stop()
    try:
        bots(database_url=url).start()
        answer = slack.ask("")
    finally:
        postgres.start()
    assert "shop/api" in answer
    assert "no alert is being sent" in answer
    eventually(lambda: slack.posts("api"))
    assert "no alert is being sent" not in slack.ask("")


def test_doctor(cluster, slack, bots):
    cluster.create(thing("Namespace", "routed", meta={"annotations": {"why-pending/channel": "#missing"}}))
    slack.scopes.remove("channels:history")
    doctor = bots(arguments=("doctor",)).launch()
    assert doctor.process.wait(60) == 2
    cluster.patch(thing("Namespace", "routed"), {"metadata": {"annotations": None}})
    for expected in (
        "kinds that this cluster has can be read",
        "warn  metrics.k8s.io: absent or failing",
        "ok    Slack sample alert\nok    Slack sample digest\nok    Slack sample Home\n",
        "will be created",
        "warn  Slack scopes: add channels:history",
        "ok    Slack socket",
        "ok    channel CALERTS",
        "FAIL  channel #missing: Slack knows no channel",
    ):
        assert expected in doctor.log
    assert "list and watch" not in doctor.log
    nobody = (
        cluster.kubectl("create", "serviceaccount", "nobody") and cluster.kubectl("create", "token", "nobody").stdout
    )
    slack.socket_faults = ["too_many_websockets"]
    doctor = bots(cluster.kubeconfig_for(nobody.strip(), "nobody"), arguments=("doctor",)).launch()
    assert doctor.process.wait(60) == 2
    assert "FAIL  list and watch pods: forbidden; grant it" in doctor.log
    assert "FAIL  Slack socket: no socket can be opened (too_many_websockets)" in doctor.log
    assert slack.messages == []
