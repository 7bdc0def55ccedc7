"""One bot for several clusters."""

from itertools import pairwise

import pytest
from prometheus_client import generate_latest

from bot.model.kinds import Availability
from bot.services.fleet import unlisted_clusters
from tests.support.objects import deployment, pod, thing
from tests.support.slack import text_of

CLUSTERS = [{"name": "eu"}, {"name": "us", "context": "arn", "kubectl_context": "prod us"}]
ROUTES = [{"channel": "CSHOP", "namespaces": ["shop"], "clusters": ["u*"]}]


@pytest.fixture
def t(sqlite_timeline):
    return sqlite_timeline(clusters=CLUSTERS, digest_at="12:00")


def stick_in_both(t):
    return [t.of[name].stick("web", cpu="6") for name in ("eu", "us")]


def test_workloads_of_one_name_are_kept_apart(timeline):
    t = timeline(clusters=CLUSTERS)
    in_eu, _ = stick_in_both(t)
    t.run("6m", every="3m")
    [eu], [us] = t.posts(" in eu"), t.posts(" in us")
    assert "```kubectl -n shop set resources" in eu.text
    assert "```kubectl --context 'prod us' -n shop set resources" in us.text
    assert "Muted shop/web in us" in t.click(us.payload, "Mute 1 h")[0]
    assert "Nothing is muted" in t.ask("mute --cluster eu")
    t.start(*in_eu)
    t.run("6m", every="3m")
    assert (eu.title.startswith("Resolved"), us.title.startswith("Resolved")) == (True, False)


def test_a_name_is_looked_for_in_each_and_cluster_narrows(t):
    stick_in_both(t)
    t.of["us"].stick("etl", namespace="data")
    assert "*3 workloads are stuck (3 pods)* · eu and us" in t.ask("")
    assert "*2 workloads are stuck (2 pods)* · eu and us" in t.ask("web")
    assert "*data/etl*: down, 0 of 1 ready · us" in t.ask("etl")
    assert "No namespace, workload or pod is named etl" in t.ask("etl --cluster eu")
    assert "Did you mean data/etl" in t.ask("etll")
    assert "Every node, nearest first" in t.click(t.answer("etl"), "Details")[0]
    assert t.answer("nodes")["text"] == "eu: 2 of 2 nodes ready · us: 2 of 2 nodes ready"
    assert "· eu" not in t.click(t.answer("--cluster us"), "Share to channel")[0]


def test_a_route_for_one_cluster_does_not_show_that_another_exists(sqlite_timeline):
    t = sqlite_timeline(clusters=CLUSTERS, routes=ROUTES)
    for cluster in t.of.values():
        cluster.put(thing("Namespace", "shop"))
    stick_in_both(t)
    t.run("6m", every="3m")
    assert {post.channel: " in us" in post.title for post in t.posts()} == {"CALERTS": False, "CSHOP": True}
    for question in ("", "web", "capacity", "nodes", "digest", "history", "help"):
        assert "eu" not in t.ask(question, "CSHOP")
    assert t.ask("--cluster eu", "CSHOP") == t.ask("--cluster ap", "CSHOP").replace("ap", "eu")
    assert "belongs to another channel" in t.click(t.posts(channel="CALERTS")[0].payload, "Details", "CSHOP")[0]


def test_a_cluster_that_is_away_holds_up_no_other_and_resolves_nothing(t):
    [pod] = t.stick("web")
    t.run("6m", every="3m")
    t.set_availability(Availability.STALE)
    t.remove(pod)
    t.of["us"].stick("etl", namespace="data")
    t.run("12m", every="3m")
    assert (len(t.posts("data/etl")), t.posts("Resolved")) == (1, [])
    answer = t.ask("")
    assert "Nothing was stuck in eu when last seen." in answer
    assert "eu: The cluster cannot be reached" in answer


def test_one_that_has_never_been_seen_becomes_a_note(t):
    t.set_availability(Availability.LOADING)
    t.of["us"].stick("etl", namespace="data")
    t.run("3h", every="20m")
    for text in (t.ask(""), t.posts("digest")[0].text):
        assert "data/etl" in text
        assert "Nothing is stuck" not in text
    assert "eu: I have no full view of the cluster yet" in t.ask("")


def test_while_one_s_routes_are_unknown_answer_anywhere_opens_no_other(sqlite_timeline):
    t = sqlite_timeline(clusters=CLUSTERS, answer_anywhere=True)
    t.directory.members = {"UPLATFORM": ["CALERTS"]}
    t.stick("secret", namespace="vault")
    t.of["us"].set_availability(Availability.LOADING)  # an annotation there may route a namespace to CTEAM
    for text in (*t.mention("", "CTEAM"), t.ask("mute all 1h", "CTEAM"), text_of(t.home("UASKER"))):
        assert ("secret" in text, "Muted" in text, "You are in no channel" in text) == (False, False, False)
    assert "vault/secret" in t.ask("", "CTEAM", user="UPLATFORM")


def test_a_newcomer_is_told_how_to_start_while_one_is_away(t):
    t.of["us"].set_availability(Availability.LOADING)
    home = text_of(t.home("UNEW"))
    assert "A cluster is not in view" in home
    assert "Join your team's alert channel" in home


def test_an_alert_s_thread_is_never_answered_from_another_cluster(sqlite_timeline):
    t = sqlite_timeline(clusters=CLUSTERS, routes=[{"channel": "CSHOP", "namespaces": ["shop"]}])
    t.start(*t.stick("web"))
    t.of["us"].stick("web")
    t.run("6m", every="3m")
    t.of["us"].set_availability(Availability.LOADING)
    for question in ("why?", "mute web 1h"):
        assert "This alert's cluster is not in view" in t.mention(question, "CSHOP", thread=t.posts()[0].ts)[1]
    for question in ("web --cluster us", "mute web 1h in us"):
        assert "The namespaces of us are not in view" in t.ask(question, "CSHOP")
    assert t.sql("SELECT * FROM mutes") == []


def test_a_channel_gets_one_digest_for_all(t):
    stick_in_both(t)
    t.run("3h", every="30m")
    t.restart()
    t.run("1h", every="30m")
    [digest] = t.posts("digest")
    assert all(f"*{name}* · 1 problem now" in digest.text for name in ("eu", "us"))


def test_together_they_keep_to_slack_s_pace(t):
    stick_in_both(t)
    t.stick("cart", cpu="7")
    t.run("6m", every="3m")
    assert len(t.posts()) == 3
    assert min((later.at - earlier.at).total_seconds() for earlier, later in pairwise(t.posts())) >= 1


def test_records_and_buttons_from_the_time_of_one_cluster_carry_over(sqlite_timeline):
    before = sqlite_timeline()
    before.stick("web")
    before.run("6m", every="3m")
    posted = before.posts()[0].payload
    before.close()

    t = sqlite_timeline(clusters=[CLUSTERS[1], {"name": "default"}], start=before.now)
    t.chat.all += before.chat.all
    t.of["default"].stick("web")
    t.run("10m", every="2m")
    assert len(t.posts()) == 1
    details, _ = t.click(posted, "Details")
    assert "shop/web*: down, 0 of 1 ready · default" in details
    assert unlisted_clusters(t.settings, t.bot.database) == []

    renamed = sqlite_timeline(clusters=CLUSTERS)
    assert unlisted_clusters(renamed.settings, renamed.bot.database) == ["default"]


def test_metrics_name_their_cluster(t):
    t.of["us"].stick("web")
    t.tick()
    metrics = generate_latest(t.services.metrics.registry).decode()
    assert 'why_pending_stuck_pods{cause="cpu",cluster="us"} 1.0' in metrics
    assert 'why_pending_view_age_seconds{cluster="eu"} 0.0' in metrics


def pinged_in(t):
    return [" in us" in post.notification for post in t.chat.all if "STEAM" in post.notification]


def test_the_same_fault_in_two_clusters_pings_once(timeline):
    t = timeline(clusters=CLUSTERS, mention="STEAM")
    stick_in_both(t)
    t.run("6m", every="3m")
    t.restart()
    t.run("2h", every="40m")
    assert (len(t.posts()), pinged_in(t)) == (2, [False])


@pytest.mark.parametrize("difference", ["cause", "impact", "hour"])
def test_another_cluster_pings_again_for_a_difference(sqlite_timeline, difference):
    t = sqlite_timeline(clusters=CLUSTERS, mention="STEAM")
    t.put(*deployment(pod("web", "1"), pod("web", "6"), replicas=2, on=["w1"] if difference == "impact" else []))
    t.run("66m" if difference == "hour" else "6m", every="6m")
    t.of["us"].stick("web", **({"cpu": "1", "memory": "99Gi"} if difference == "cause" else {"cpu": "6"}))
    t.run("6m", every="3m")
    assert pinged_in(t) == [False, True]
