"""Home, mentions, direct messages and two clusters, in a process of the bot, through a socket and over HTTP."""

import json

import pytest

from tests.support.objects import node, pod
from tests.support.programs import eventually, free_port
from tests.support.slack import SIGNING_SECRET, text_of

IN_CONNECT_CHANNEL = {"is_ext_shared_channel": True}


def settings_file(folder, cluster):
    """One API server stands for two clusters, each of which reads one namespace. A third cluster is away."""
    away = json.loads(cluster.kubeconfig.read_text())
    away["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    (folder / "away").write_text(json.dumps(away))
    settings = {
        "clusters": [
            {"name": "away", "kubeconfig": str(folder / "away")},
            {"name": "eu", "kubeconfig": str(cluster.kubeconfig), "kubectl_context": "prod-eu"},
            {"name": "us", "kubeconfig": str(cluster.kubeconfig), "namespaces": ["ops"]},
        ],
        "routes": [{"channel": "CSHOP", "namespaces": ["shop"], "clusters": ["eu"]}],
    }
    (folder / "settings.yaml").write_text(json.dumps(settings))
    return folder / "settings.yaml"


@pytest.mark.parametrize("mode", ["socket", "http"])
def test_each_surface_answers_within_the_asker_s_view(cluster, slack, bots, tmp_path, mode):
    cluster.create(node("w1"), pod("web", "6"), pod("secret", "9", namespace="ops"))
    slack.members = {"USHOP": ["CSHOP"], "UPLATFORM": ["CALERTS"]}
    over_http = {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": SIGNING_SECRET} if mode == "http" else {}
    bot = bots(config=settings_file(tmp_path, cluster), **over_http).start()
    if mode == "http":
        slack.request_url = f"http://127.0.0.1:{bot.port}/slack/events"
    [alert] = eventually(lambda: slack.posts("shop/web", "CSHOP"))
    eventually(lambda: slack.posts(" in us", "CALERTS") and slack.posts(" in eu", "CALERTS"))

    home = slack.open_home("USHOP")
    assert ("shop/web" in text_of(home), "secret" in text_of(home)) == (True, False)
    assert "away: I have no full view" in text_of(slack.open_home("UPLATFORM"))
    assert "Join your team's alert channel" in text_of(slack.open_home("UNEW"))
    slack.press(home, "Details", user="USHOP", view=home)
    eventually(lambda: "Every node, nearest first" in text_of(list(slack.modals.values())))

    # None of these is to be answered. That is checked last, when they have had their time.
    unanswered = [
        slack.says("what is stuck?", "CSHOP", bot_id="B2"),
        slack.says("what is stuck?", "CSHOP", edited={"user": "UASKER"}),
        slack.says("mute all 1h", "CSHOP", user_team="TOTHER", envelope=IN_CONNECT_CHANNEL),
        slack.says("mute all 1h", "CSHOP", team="", envelope=IN_CONNECT_CHANNEL),
    ]
    slack.says("what is stuck?", "DOTHER", user="UBOT")
    assert "only members" in text_of(slack.click(alert, "Mute 1 h", "CSHOP", team="TOTHER"))

    for _ in range(2):
        slack.says("why?", "CSHOP", thread_ts=alert["ts"], event_id="EvTwice")
    assert "Why: shop/web" in text_of(eventually(lambda: slack.replies(alert["ts"])))
    slack.says("is anything stuck?", "DSHOP", user="USHOP")
    [direct] = eventually(lambda: slack.posts(channel="DSHOP"))
    assert ("shop/web" in text_of(direct), "secret" in text_of(direct)) == (True, False)
    asked = slack.says("why is web pending?", "CINCIDENT", user="USHOP")
    [private] = eventually(lambda: slack.ephemeral)
    assert (private["user"], private["thread_ts"], "shop/web" in text_of(private)) == ("USHOP", asked, True)
    assert "web" not in text_of(slack.replies(asked))
    assert "Nothing is muted" in slack.ask("mute")

    slack.press(home, "Mute 1 h", user="USHOP", view=home)
    eventually(lambda: "→ Muted shop/web in eu for 1 h" in text_of(slack.homes["USHOP"]))
    assert bot.metric('why_pending_view_age_seconds{cluster="away"}') > 0
    assert bot.get("/healthz")[0] == 200
    bot.process.terminate()
    assert bot.process.wait(30) == 0
    assert len([reply for reply in slack.replies(alert["ts"]) if "Why:" in reply["text"]]) == 1
    assert [slack.replies(ts) for ts in unanswered] == [[]] * 4
    assert slack.posts(channel="DOTHER") == []


def test_doctor_checks_each_cluster_and_says_what_an_earlier_app_lacks(cluster, slack, bots, tmp_path):
    doctor = bots(arguments=("doctor",), config=settings_file(tmp_path, cluster)).launch()
    assert doctor.process.wait(60) == 2
    for expected in (
        "FAIL  away: cluster: ",
        "ok    eu: rights: all ",
        "ok    us: rights: all ",
        "warn  us: kubectl_context: not set",
        "warn  Slack mentions: off; add app_mentions:read, subscribe to app_mention",
        "warn  Slack direct messages: off; add im:history",
        "warn  Slack Home: probably off",
    ):
        assert expected in doctor.log
