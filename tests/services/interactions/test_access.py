"""What is shown depends on who asks, where, and who else reads the answer."""

import pytest

from bot.services.interactions.commands import Origin
from tests.support.slack import buttons_of, text_of

ALL = {"checkout", "etl", "secret"}


def named_in(text):
    return {name for name in ALL if name in text}


@pytest.mark.parametrize(
    ("user", "channel", "seen"),
    [
        ("USHOP", "DSHOP", {"checkout"}),
        ("USHOP", "CINCIDENT", {"checkout"}),
        ("UBOTH", "CINCIDENT", {"checkout", "etl"}),
        ("UPLATFORM", "DPLATFORM", ALL),
        ("UPLATFORM", "CSHOP", {"checkout"}),
        ("UNEW", "CDATA", {"etl"}),
        ("UNEW", "DNEW", set()),
    ],
)
def test_a_private_answer_shows_the_routed_channel_s_view_or_else_the_asker_s(teams, user, channel, seen):
    t = teams()
    for question in ("", "history", "digest"):
        assert named_in(t.ask(question, channel, user=user)) == seen


def test_a_name_that_may_not_be_seen_is_like_one_that_does_not_exist(teams):
    t = teams()
    for sentence in ("why is {} pending?", "{}", "mute {} 1h"):
        hidden, absent = (t.ask(sentence.format(name), "DSHOP", user="USHOP") for name in ("secret", "nosuch"))
        assert hidden == absent.replace("nosuch", "secret")


def test_when_membership_cannot_be_read_nothing_is_shown(teams):
    t = teams()
    t.directory.error = "missing_scope"
    answer = t.ask("", "DSHOP", user="UPLATFORM")
    assert (named_in(answer), "`missing_scope`" in answer) == (set(), True)
    assert named_in(t.ask("", "CSHOP")) == {"checkout"}


def test_a_mention_shows_everyone_what_the_channel_may_see(teams):
    t = teams()
    public, private = t.mention("what is stuck?", "CSHOP", user="UPLATFORM")
    assert (named_in(public), private) == ({"checkout"}, "")
    public, private = t.mention("what is stuck?", "CINCIDENT", user="UBOTH")
    assert (named_in(public), named_in(private)) == (set(), {"checkout", "etl"})
    assert "only the person who asked" in public


def test_share_shows_no_more_than_the_channel_may_see(teams):
    t = teams()
    assert "Share to channel" not in buttons_of(t.answer("", "CINCIDENT", user="UPLATFORM"))
    of_everything = t.answer("")
    text, is_public = t.click(of_everything, "Share to channel", "CSHOP", user="UPLATFORM")
    assert (named_in(text), is_public) == ({"checkout"}, True)
    text, is_public = t.click(of_everything, "Share to channel", "CINCIDENT", user="UPLATFORM")
    assert (named_in(text), is_public) == (set(), False)


def test_answer_anywhere_shows_nothing_where_outsiders_may_read(teams):
    t = teams(answer_anywhere=True)
    t.directory.shared = {"CVENDOR"}
    assert named_in(t.mention("", "CINCIDENT")[0]) == ALL
    assert [named_in(text) for text in t.mention("", "CVENDOR")] == [set(), ALL]
    text, is_public = t.click(t.answer("", "CVENDOR"), "Share to channel", "CVENDOR")
    assert ("another organisation" in text, is_public) == (True, False)


@pytest.mark.parametrize("answer_anywhere", [False, True])
def test_an_outsider_gets_nothing_and_changes_nothing(teams, answer_anywhere):
    t = teams(answer_anywhere=answer_anywhere)
    [alert] = t.posts(channel="CSHOP")
    before = len(t.chat.all), t.sql("SELECT * FROM incidents")
    assert len(buttons_of(alert.payload)) >= 5
    for label in buttons_of(alert.payload):
        text, is_public = t.click(alert.payload, label, "CSHOP", team="TOTHER")
        assert (set(text.splitlines()), is_public) == (
            {"I answer only members of the organisation that runs me."},
            False,
        )
    assert not t.services.interactions.takes_event("Ev1", Origin("UOUT", "CSHOP", team="TOTHER"))
    assert named_in(text_of(t.home("UPLATFORM", team="TOTHER"))) == set()
    assert (len(t.chat.all), t.sql("SELECT * FROM incidents")) == before
    assert t.sql("SELECT * FROM mutes") == []


def test_a_mute_from_a_direct_message_holds_only_in_the_channel_that_it_concerns(teams):
    t = teams()
    assert "in <#CSHOP>" in t.ask("mute checkout 2h", "DBOTH", user="UBOTH")
    assert "shop/checkout" in t.ask("mute", "CSHOP")
    assert "Nothing is muted" in t.ask("mute", "CDATA")
    assert "Muted all alerts of 2 channels" in t.ask("mute all 2h", "DBOTH", user="UBOTH")
    t.ask("unmute all", "DBOTH", user="UBOTH")
    t.ask("unmute checkout", "DSHOP", user="USHOP")
    assert "Nothing is muted" in t.ask("mute")
