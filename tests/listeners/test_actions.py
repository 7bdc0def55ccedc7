"""Where the answer to a button in a thread goes."""

import pytest

from bot.views.document import Action, Actions, Page
from tests.support.objects import deployment, pod
from tests.support.programs import eventually
from tests.support.slack import text_of
from tests.support.timeline import rendered


@pytest.fixture
def press_in_thread(sqlite_timeline, slack, listen):
    t = sqlite_timeline()
    listen(t)

    def press(action):
        reply = rendered(Page("A reply", [Actions([("Press", action, "capacity")])]), t.bot.cluster.context(None))
        container = {"type": "message", "message_ts": "2.0", "thread_ts": "1.0"}
        return slack.press(reply, "Press", channel={"id": "CALERTS"}, container=container)

    return press


def test_a_private_answer_is_posted_in_the_thread(slack, press_in_thread):
    press_in_thread(Action.ASK_CAPACITY)
    [answer] = eventually(lambda: slack.ephemeral or list(slack.responses.values()))
    assert (answer.get("user"), answer["thread_ts"], slack.responses) == ("UCLICKER", "1.0", {})


def test_where_the_bot_cannot_post_it_comes_outside_the_thread(slack, press_in_thread):
    slack.broken["CALERTS"] = "channel_not_found"
    answer = slack.response(press_in_thread(Action.ASK_CAPACITY))
    assert (answer["response_type"], "thread_ts" in answer) == ("ephemeral", False)
    assert "w1" in text_of(answer)


def test_a_shared_answer_goes_to_the_thread_by_the_response_url(slack, press_in_thread):
    answer = slack.response(press_in_thread(Action.SHARE))
    assert (answer["response_type"], answer["thread_ts"]) == ("in_channel", "1.0")


def answers(slack):
    return [each for each in slack.ephemeral if "a while" not in each["text"]]


@pytest.fixture
def dialog(sqlite_timeline, slack, listen):
    """As it opens from an answer in a thread."""
    t = sqlite_timeline()
    t.put(*deployment(pod("web", "100m", "1Gi"), pod("web", "100m", "20Gi"), replicas=1, on=["w1"]))
    listen(t)
    container = {"type": "message", "message_ts": "2.0", "thread_ts": "1.0"}
    slack.press(t.answer("web"), "Try another size", channel={"id": "CALERTS"}, container=container)
    assert "fits today" in eventually(lambda: answers(slack))[0]["text"]
    slack.ephemeral.clear()
    return eventually(lambda: next((view for view in slack.modals.values() if "submit" in view), None))


@pytest.mark.parametrize(
    ("typed", "said"),
    [({"memory": "12 gi"}, "With 12Gi"), ({"replicas": "3"}, "3 replicas would not run"), ({}, "fits")],
)
def test_a_size_that_is_typed_in_the_dialog_is_answered_where_it_was_opened(slack, dialog, typed, said):
    slack.submit(dialog, **typed)
    answer = eventually(lambda: answers(slack))[0]
    assert (answer["user"], answer["thread_ts"], said in text_of(answer)) == ("UCLICKER", "1.0", True), text_of(answer)


@pytest.mark.parametrize(
    ("typed", "field"),
    [({"memory": "lots"}, "memory"), ({"replicas": "many"}, "replicas"), ({"cpu": "2", "replicas": "3"}, "replicas")],
)
def test_a_mistake_is_shown_at_its_field(slack, dialog, typed, field):
    assert list(slack.submit(dialog, **typed)["errors"]) == [field]
