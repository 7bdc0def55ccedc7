"""Who may mute what, and what a mute holds back."""

import pytest

from tests.support.objects import down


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
    t.click(t.press(alert.payload, "Mute 1 h", "CSHOP"), "Mute 1 day", "CSHOP")
    t.run("2h", every="1h")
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
    assert [post.channel for post in t.posts()] == ["CALERTS"]
    t.ask("mute all 1h")
    t.ask("unmute all", "CSHOP")
    assert "everything for" in t.ask("mute")


def test_what_a_mute_held_back_is_told_when_it_ends(t):
    t.stick("web")
    t.run("2m")
    t.ask("mute web 10m", "CSHOP")
    t.run("1m")
    t.stick("web", range(10))
    t.run("8m")
    assert t.replies() == []
    t.run("2m")
    assert [reply.title for reply in t.replies()] == ["shop/web: it has grown to 10 stuck pods <!subteam^SSHOP>"]


def test_a_team_s_mute_does_not_hide_failed_nodes(t):
    t.ask("mute all 1d", "CSHOP")
    t.put(down("w3"))
    t.stick("web", cpu="1")
    t.run("2m")
    assert [post.channel for post in t.posts()] == ["CALERTS"]


@pytest.mark.parametrize("text", ["all 1h -n shop why", "all 1h why --namespace=shop", "all -n shop 1h why"])
def test_a_mute_keeps_to_its_namespace_wherever_that_is_written(t, text):
    t.stick("web")
    t.ask(f"mute {text}")
    assert "the namespace shop for 1 h, by <@UASKER>: `why`" in t.ask("mute")


def test_what_was_muted_by_a_pod_s_name_is_unmuted_by_it(t):
    t.stick("web")
    t.ask("mute web-v1-0 1h")
    assert "Unmuted shop/web" in t.ask("unmute web-v1-0")


def test_a_team_is_not_told_why_everything_is_muted(t):
    t.ask("mute all 1h moving vault")
    for question in ("mute", "digest"):
        answer = t.ask(question, "CSHOP")
        assert ("everything for 1 h" in answer, "vault" in answer) == (True, False)


@pytest.mark.parametrize(("every", "reminders"), [("1d", 1), ("off", 0)])
def test_a_mute_that_runs_out_reminds_if_anything_does(timeline, every, reminders):
    t = timeline(remind_every=every)
    t.stick("web")
    t.run("6m")
    t.ask("mute web 10m")
    t.run("15m")
    assert len(t.replies()) == reminders


MUTES = {
    "all": ("all", "CALERTS"),
    "shop": ("shop", "CALERTS"),
    "web": ("shop/web", "CALERTS"),
    "namesake": ("vault/shop", "CALERTS"),
    "team-all": ("all", "CSHOP"),
    "team-web": ("shop/web", "CSHOP"),
    "team-cart": ("shop/cart", "CSHOP"),
}


@pytest.mark.parametrize(
    ("channel", "steps"),
    [
        ("CALERTS", [("all", "all"), ("all", None), ("shop", "shop"), ("shop", None), ("vault", None)]),
        ("CALERTS", [("all -n shop", "shop"), ("web", "web"), ("cart", "team-cart")]),
        ("CSHOP", [("all", "team-all"), ("shop", None), ("web", "team-web"), ("web", None)]),
    ],
    ids=["nothing within it", "a team's, by its name", "by a team"],
)
def test_unmute_ends_just_what_it_names(t, channel, steps):
    t.stick("web")
    t.stick("cart")
    t.stick("shop", namespace="vault")
    for reason, (target, where) in MUTES.items():
        t.ask(f"mute {target} 1h {reason}", where)
    left = set(MUTES)
    for target, ended in steps:
        answer = t.ask(f"unmute {target}", channel)
        left.discard(ended)
        assert {reason for (reason,) in t.sql("SELECT reason FROM mutes")} == left
        assert ("Unmuted" in answer, "Still muted" in answer) == (ended is not None, True)


def test_unmute_says_whose_mutes_remain(t):
    web = t.stick("web")
    t.ask("mute web 1h", "CSHOP")
    assert "shop/web for 1 h, by <@UASKER> in <#CSHOP>" in t.ask("unmute all")
    t.remove(*web)
    assert "Nothing is muted now." in t.ask("unmute web", "CSHOP")


def test_a_team_sees_a_mute_on_a_namespace_that_it_shares_but_not_the_reason(t):
    t.stick("train", namespace="vault", labels={"team": "ml"})
    t.ask("mute vault 1h secret plans")
    answer = t.ask("unmute train", "C123", "ml")
    assert ("the namespace vault" in answer, "secret" in answer) == (True, False)
