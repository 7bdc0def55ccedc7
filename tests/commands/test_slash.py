from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.commands import slash
from bot.commands.questions import Capacity, Explain, Nodes
from bot.commands.requests import AddMute, Help, ListMutes, Request
from bot.commands.targets import Target
from bot.model.errors import UsageError
from bot.model.selectors import parse_selector
from bot.reports.capacity import Options


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("", Explain()),
        ("—namespace\u00a0shop", Explain(Target("", "shop"))),
        ("–n Shop web —details", Explain(Target("web", "shop"), details=True)),
        ("`shop/web`", Explain(Target("shop/web"))),
        ("*web*", Explain(Target("web"))),
        ("<http://web.app|web.app>", Explain(Target("web.app"))),
        ("deploy web", Explain(Target("deploy/web"))),
        ("explain nodes", Explain(Target("nodes"))),
        ("Nodes -l “tier in (a, b)”", Nodes(parse_selector("tier in (a,b)"))),
        (
            "capacity -u -g <http://topology.kubernetes.io/zone|topology.kubernetes.io/zone>,node",
            Capacity(Options(("topology.kubernetes.io/zone", "node"), usage=True)),
        ),
        ("capacity --help", Help()),
        ("mute", ListMutes()),
        ("mute all 1h", AddMute(Target(), timedelta(hours=1))),
        (
            "mute web 2h it’s Q&amp;A day — all - of it",
            AddMute(Target("web"), timedelta(hours=2), "it's Q&A day -- all - of it"),
        ),
        ("mute -n shop web 2h see -x", AddMute(Target("web", "shop"), timedelta(hours=2), "see -x")),
    ],
)
def test_text_as_slack_delivers_it(text, meaning):
    assert slash.parse(text).request == meaning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mute web", "how long"),
        ("mute web soon", "how long"),
        ("unmute", "what to unmute"),
        ("nodes surplus", "Usage: nodes"),
        ("explain x y z", "more than one"),
        ("fit x", "terminal"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        slash.parse(text)


@given(
    st.lists(
        st.sampled_from([*slash.USAGE, "-n", "—", "-g", "-l", "--sort", "all", "2h", "'", "\\", "<", "%s"])
        | st.text(max_size=6),
        max_size=6,
    )
)
def test_any_text_is_understood_or_refused(words):
    try:
        assert isinstance(slash.parse(" ".join(words)).request, Request)
    except UsageError as error:
        assert str(error)
