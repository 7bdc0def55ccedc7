import pytest

from bot.model.text import Code, Link, Mention, Strong, joined, say
from bot.views.render.mrkdwn import to_mrkdwn
from tests.support.objects import RENDER_CONTEXT


@pytest.mark.parametrize(
    ("fact", "expected"),
    [
        pytest.param("<!here> & co", "&lt;!here&gt; &amp; co", id="text"),
        pytest.param(Code("<a> `b`"), "`&lt;a&gt; ˋbˋ`", id="code"),
        pytest.param(Code(" "), "", id="blank code"),
        pytest.param("~a~", "`~a~`", id="strikethrough"),
        pytest.param("_a", "`_a`", id="start of italics"),
        pytest.param("a_", "`a_`", id="end of italics"),
        pytest.param(Mention("U1"), "<@U1>", id="user"),
        pytest.param(Mention("S1"), "<!subteam^S1>", id="user group"),
        pytest.param(Mention("C1"), "<#C1>", id="channel"),
        pytest.param(Mention("G1"), "<#G1>", id="private channel"),
        pytest.param(Mention("here"), "<!here>", id="here"),
        pytest.param(Mention("U1><!channel"), "U1&gt;&lt;!channel", id="not an ID"),
        pytest.param(Link("https://a.example/|>", "<b>"), "<https://a.example/%7C&gt;|&lt;b&gt;>", id="link"),
        pytest.param(Strong(say("a {b}", b=Code("b"))), "*a `b`*", id="one pair of asterisks"),
    ],
)
def test_markup(fact, expected):
    assert to_mrkdwn(fact, RENDER_CONTEXT, max_length=100) == expected


def test_long_text_is_cut_between_entities():
    assert to_mrkdwn(Code("&" * 500), RENDER_CONTEXT, max_length=100).replace("&amp;", "") == "`…`"


@pytest.mark.parametrize("item", [Mention("U1"), Strong("a"), Link("https://a.example", "a")])
def test_many_short_runs_stay_within_the_limit(item):
    assert 500 < len(to_mrkdwn(joined([item] * 1000, " "), RENDER_CONTEXT, max_length=600)) <= 600


def test_a_mention_is_left_out_rather_than_cut():
    assert to_mrkdwn(Mention("U" * 200), RENDER_CONTEXT, max_length=100) == ""
