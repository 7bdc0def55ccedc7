import pytest

from bot.services.interactions.commands import Origin
from bot.views.document import Action
from tests.support.slack import text_of
from tests.support.timeline import rendered


@pytest.fixture
def t(timeline):
    t = timeline()
    t.stick("web")
    return t


def press(t, action, value):
    reply = t.services.interactions.click(action, value, Origin("UCLICKER", "CALERTS"))
    return text_of(rendered(reply.page, reply.context))


@pytest.mark.parametrize(
    ("text", "answer", "option"),
    [
        ("nodes -n shop", "2 of 2 nodes ready", "-n/--namespace"),
        ("digest -n shop", "shop", "-n/--namespace"),
        ("capacity -g zone,node", "Capacity of 2 nodes", "-g/--group-by"),
        ("mute web 1h -A", "Muted shop/web", "-A"),
        ("help nodes", "Which pods are stuck", "nodes"),
    ],
)
def test_the_answer_comes_with_a_note_on_what_does_not_apply(t, text, answer, option):
    t.run("6m")
    *above, note = (line for line in t.ask(text).splitlines() if line and "Share to channel" not in line)
    assert answer in "\n".join(above)
    assert option in note
    assert "does not apply" in note


def test_a_shared_answer_keeps_its_note(t):
    text, public = t.click(t.answer("nodes -n shop"), "Share to channel")
    assert (public, "does not apply" in text) == (True, True)


def test_help_names_every_option(t):
    assert "capacity [-g KEY] [-r TEXT] [--usage] [-l SELECTOR] [-n NAMESPACE] [--taint TAINT]" in t.ask("help")


@pytest.mark.parametrize(
    ("action", "value", "answer"),
    [
        ("v2.ask-details", '["","explain shop/deployment/web --details"]', "Every node, nearest first"),
        ("v2.ask-capacity", '["default","capacity"]', "Capacity of 2 nodes"),
        ("v2.share", '["","deploy web —det -A -n=Shop"]', "Every node, nearest first"),
        ("v2.share", '["","explain -f dump.json"]', "works only in a terminal"),
        ("v2.details", '["default","9999999999999999999"]', "no longer offered"),
        ("v2.acknowledge-all", '["default","404"]', "no longer on record"),
        ("v1.details", "1", "no longer offered"),
        ("v9.new", "1", "no longer offered"),
    ],
)
def test_buttons_as_posted_messages_hold_them(t, action, value, answer):
    assert answer in press(t, action, value)


def test_the_actions_that_posted_buttons_hold_keep_their_names():
    posted = """details capacity acknowledge mute-hour mute-day acknowledge-all ask-details ask-capacity share
        ask-platform ask-platform-all ask-mute unmute refresh"""
    assert set(posted.split()) <= set(Action)
