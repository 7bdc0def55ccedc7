import pytest

from tests.support.objects import controller, down, event, pod, replica, stamp, thing

ROUTES = [
    {"channel": "CSHOP", "namespaces": ["shop*"], "mention": "SSHOP", "stuck_after": "1m"},
    {"channel": "#ml", "labels": {"team": "ml"}},
]


@pytest.fixture
def t(timeline):
    made = timeline(routes=ROUTES, mention="SPLATFORM", digest_at="12:00")
    made.put(
        *(pod(f"secret-{each}", "4", on=each, namespace="vault", owner="ReplicaSet/secret") for each in ("w1", "w2"))
    )
    made.tick()
    return made


def test_routes(t):
    t.put(
        thing("Namespace", "labs", meta={"annotations": {"why-pending/channel": "Labs"}}),
        thing("Namespace", "odd", meta={"annotations": {"why-pending/channel": "<!here> x"}}),
    )
    t.stick("web")
    t.stick("train", namespace="research", labels={"team": "ml"})
    t.stick("try", namespace="labs")
    t.stick("rest", namespace="odd")
    t.run("2m")
    assert [(each.channel, each.title) for each in t.posts()] == [
        ("CSHOP", "shop/web is stuck: not enough CPU <!subteam^SSHOP>")
    ]
    t.run("5m")
    assert {each.channel: each.title.split()[0] for each in t.posts()} == {
        "CSHOP": "shop/web",
        "#ml": "research/train",
        "#labs": "labs/try",
        "CALERTS": "odd/rest",
    }
    assert "research/train" in t.ask("", "C123", "ml")
    t.run("2h", every="10m")
    digests = {each.channel: each.text for each in t.posts("digest")}
    assert digests.keys() == {"CALERTS", "CSHOP", "#ml", "#labs"}
    assert "research/train" in digests["CALERTS"]
    assert "research" not in digests["CSHOP"]


def test_a_team_sees_only_its_own(t):
    mark = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "lastTransitionTime": stamp(),
    }
    victim = replica("web", 7, on="w1", status={"conditions": [mark]})
    t.put(
        event(victim, "Preempted", "by vault/secret-w1", related={"namespace": "vault", "name": "secret-w1"}),
        controller("DaemonSet", pod("secret-agent", namespace="vault")),
    )
    t.remove(victim)
    t.cluster.set_state("DaemonSet", "current")
    t.stick("web", cpu="1")
    t.stick("secret-job", namespace="vault")
    t.run("6m")
    t.ask("mute vault 1h secret plans")
    [alert], [theirs] = t.posts(channel="CSHOP"), t.posts(channel="CALERTS")
    assert "a pod in another namespace" in alert.text
    questions = (
        "",
        "web --details",
        "vaul",
        "secret-jo",
        "capacity -g pod",
        "capacity -g namespace -u",
        "nodes",
        "daemonsets",
        "disruptions",
        "history",
        "digest",
        "mute",
        "unmute all",
    )
    seen = [
        alert.text,
        t.click(alert.payload, "Details", "CSHOP")[0],
        t.click(theirs.payload, "Details", "CSHOP")[0],
        *(t.ask(each, "CSHOP") for each in questions),
    ]
    assert [each for each in seen if "vault" in each or "secret-" in each.replace("named secret-jo.", "")] == []
    assert t.ask("vault", "CSHOP") == t.ask("vaulx", "CSHOP").replace("vaulx", "vault")
    assert "vault/secret-w1" in t.ask("web")


def test_elsewhere_it_says_where_to_ask(t, timeline):
    t.stick("web")
    t.run("2m")
    for answer in (t.ask("", "CRANDOM"), t.click(t.posts()[0].payload, "Mute 1 h", "CRANDOM")[0]):
        assert "Ask in <#CALERTS>" in answer
    assert "Nothing is muted" in t.ask("mute")
    open_to_all = timeline(answer_anywhere=True)
    open_to_all.stick("web")
    assert "shop/web" in open_to_all.ask("", "CRANDOM")


def test_failed_nodes_ping_the_platform_and_not_the_team(t):
    t.put(down("w3", zone="eu-1b"), down("w4", zone="eu-1b"))
    t.stick("web", cpu="1")
    t.stick("cart", cpu="1")
    t.run("2m")
    assert [each.title for each in t.posts(channel="CALERTS")] == [
        "2 workloads stuck: 2 nodes in eu-1b are not ready <!subteam^SPLATFORM>"
    ]
    assert ["subteam" in each.text for each in t.posts(channel="CSHOP")] == [False, False]


def test_a_mute_holds_alerts_back_until_it_expires(t):
    t.stick("web")
    assert "Muted shop/web for 1 h" in t.ask("mute web 1h waiting for nodes", "CSHOP")
    t.restart()
    t.run("55m", every="5m")
    assert t.posts() == []
    assert "waiting for nodes" in t.ask("mute")
    assert "waiting for nodes" in t.ask("digest")
    t.run("10m", every="5m")
    assert len(t.posts()) == 1
    assert "Nothing is muted" in t.ask("mute")


def test_the_mute_button_stops_replies_and_unmute_ends_it(t):
    t.stick("web")
    t.run("2m")
    [alert] = t.posts()
    t.click(alert.payload, "Mute 1 day", "CSHOP")
    t.stick("web", range(10))
    t.run("2m")
    assert ("Muted for another" in alert.text, t.replies()) == (True, [])
    assert "Unmuted shop/web" in t.ask("unmute web", "CSHOP")
    t.run("1m")
    assert "Muted" not in alert.text


def test_a_team_s_mute_all_is_its_own(t):
    t.ask("mute all 1h", "CSHOP")
    t.stick("web")
    t.stick("other", namespace="vault")
    t.run("6m")
    assert [each.channel for each in t.posts()] == ["CALERTS"]
    t.ask("mute all 1h")
    t.ask("unmute all", "CSHOP")
    assert "everything for" in t.ask("mute")


def test_ignoring(timeline):
    t = timeline(ignore_namespaces="ci-*", ignore_selectors="role=filler;preview")
    opt_out = {"annotations": {"why-pending/ignore": "true"}}
    t.put(thing("Namespace", "quiet", meta=opt_out))
    t.stick("a", namespace="ci-7")
    t.stick("b", labels={"role": "filler"})
    t.stick("c", namespace="quiet")
    t.stick("d", meta=opt_out)
    t.stick("e")
    t.run("6m")
    assert [each.title[:6] for each in t.posts()] == ["shop/e"]
    assert "5 workloads" in t.ask("")
    t.stick("e", meta=opt_out)
    t.run("3m")
    assert "now ignored" in t.posts()[0].text


def test_sharing_and_runbooks(timeline):
    t = timeline(runbooks={"cpu": "https://wiki.example/cpu?a=1&b=2", "default": "https://wiki.example/{cause}"})
    t.stick("web")
    t.stick("big", cpu="1", memory="99Gi")
    text, public = t.click(t.answer(""), "Share to channel")
    assert public
    assert all(
        each in text
        for each in ("Shared by <@UCLICKER>", "<https://wiki.example/cpu?a=1&amp;b=2|", "<https://wiki.example/memory|")
    )


def test_a_pod_s_label_does_not_open_its_namespace(t):
    job = controller("Job", pod("train", namespace="vault", labels={"team": "ml"}))
    t.put(job, event(job, "FailedCreate", "forbidden: exceeded quota"))
    t.stick("secret-job", namespace="vault")
    t.run("6m")
    for question in ("", "vault", "history", "digest", "secret-jobs", "capacity -g pod"):
        answer = t.ask(question, "C123", "ml").replace("named secret-jobs", "")
        assert ("secret" in answer, "vault/train" in answer) == (False, question in ("", "vault", "history", "digest"))


def test_an_alert_follows_its_route(t):
    t.chat.broken.add("#typo")
    t.stick("web")
    for channel in ("", "#typo", "#right"):
        t.put(thing("Namespace", "shop", meta={"annotations": {"why-pending/channel": channel}}))
        t.run("6m")
    t.run("15m", every="5m")
    assert [(each.channel, each.title[:16]) for each in t.posts()] == [
        ("CSHOP", "This alert is no"),
        ("CALERTS", "Cannot post to #"),
        ("#right", "shop/web is stuc"),
    ]
    with t.bot.database.reading() as records:
        assert records.outbox.undelivered() == []


def test_what_a_mute_held_back_is_told_when_it_ends(t):
    t.stick("web")
    t.run("2m")
    t.ask("mute web 10m", "CSHOP")
    t.run("1m")
    t.stick("web", range(10))
    t.run("8m")
    assert t.replies() == []
    t.run("2m")
    assert [each.title for each in t.replies()] == ["shop/web: it has grown to 10 stuck pods <!subteam^SSHOP>"]


def test_a_team_s_mute_does_not_hide_failed_nodes(t):
    t.ask("mute all 1d", "CSHOP")
    t.put(down("w3"))
    t.stick("web", cpu="1")
    t.run("2m")
    assert [each.channel for each in t.posts()] == ["CALERTS"]
