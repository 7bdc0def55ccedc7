"""What people ask once they have read an alert, in words and by its buttons."""

import pytest

from tests.support.objects import deployment, node, pod, thing
from tests.support.slack import buttons_of, text_of


def sized(memory, image="shop/api:1"):
    template = pod("checkout-api", "100m", memory)
    template["spec"]["containers"][0]["image"] = image
    return template


@pytest.fixture
def t(sqlite_timeline):
    t = sqlite_timeline(routes=[{"channel": "CSHOP", "namespaces": ["shop"]}])
    t.directory.members = {"USHOP": ["CSHOP"]}
    t.put(thing("Namespace", "shop"), node("w3"))
    t.put(*deployment(sized("2Gi"), sized("20Gi", "shop/api:2"), replicas=2, on=["w1", "w2"]))
    t.run("6m", every="3m")
    return t


def in_thread(t, text):
    """What everyone reads, and what only the asker does."""
    [alert] = t.posts("checkout-api", "CSHOP")
    return t.mention(text, "CSHOP", thread=alert.ts, user="USHOP")


@pytest.mark.parametrize(
    ("question", "said", "not_said"),
    [
        ("what changed?", "Changed the memory request from 2Gi to 20Gi", "rollout undo"),
        ("what changed?", "Changed the image from `shop/api:1` to `shop/api:2`", "Ack"),
        ("any other options?", "Request 16Gi", "more than any node"),
        ("why?", "Free on w3", "→"),
        ("which nodes did it try?", "Every node, nearest first", "→"),
        ("is it fixed?", "Still stuck: not enough memory", "→"),
        ("is anyone on it?", "Nobody has acknowledged", "→"),
        ("would 12Gi fit?", "Yes", "would not"),
        ("would 18Gi fit?", "No", "Yes"),
    ],
)
def test_a_follow_up_gets_its_own_answer_and_not_the_alert(t, question, said, not_said):
    answer, _ = in_thread(t, question)
    assert (said in answer, not_said in answer) == (True, False), answer


@pytest.mark.parametrize("text", ["could you order lunch", "lol", "what time is it?"])
def test_what_is_not_understood_gets_a_private_line_with_buttons(t, text):
    for_all, for_asker = in_thread(t, text)
    assert for_all == ""
    assert for_asker.startswith("I did not follow that")
    assert for_asker.endswith("What changed\nOther fixes\nTry another size\nHelp")


def test_being_on_it_acknowledges(t):
    assert "<@USHOP> is on shop/checkout-api" in in_thread(t, "I'm on it")[0]
    t.run("1m")
    [alert] = t.posts("checkout-api", "CSHOP")
    assert "Acknowledged by <@USHOP>" in text_of(alert.payload)
    assert "<@USHOP> is on it" in in_thread(t, "who is on this?")[0]


def test_outside_a_thread_it_asks_which_of_several_alerts(t):
    t.stick("cart")
    t.run("6m", every="3m")
    which = t.answer("on it", "DSHOP", user="USHOP")
    assert list(buttons_of(which)) == ["shop/cart", "shop/checkout-api", "Help"]
    assert t.sql("select count(*) from incidents where acknowledged_by != ''") == [(0,)]
    t.click(which, "shop/cart", "DSHOP", user="USHOP")
    assert t.sql("select name from incidents where acknowledged_by != ''") == [("cart",)]


def test_another_team_s_alert_cannot_be_acknowledged_or_told_from_none(t):
    t.stick("secret", namespace="vault")
    t.run("6m", every="3m")
    assert t.ask("ack vault/secret", "CSHOP") == t.ask("ack vault/nosuch", "CSHOP")
    assert t.sql("select count(*) from incidents where acknowledged_by != ''") == [(0,)]


def test_platform_is_asked_in_words_too(t):
    assert "Sent to platform" in in_thread(t, "please escalate this")[0]
    t.run("1m")
    assert len(t.posts("checkout-api", "CALERTS")) == 1


def test_an_answer_offers_the_next_questions(t):
    answer = t.answer("why is checkout pending?", "CSHOP")
    assert "from 2Gi to 20Gi" in t.click(answer, "What changed", "CSHOP")[0]
    assert "It wants 2 replicas" in t.click(answer, "Try another size", "CSHOP")[0]


def test_after_a_rollback_the_age_of_the_old_revision_is_not_given_as_the_rollout_s(t):
    first, second, *rest = deployment(sized("2Gi"), sized("3Gi"), replicas=0, pending=0)
    first["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "3"
    t.put(first, second, *rest)
    assert "Revision 3 against revision 2:\n• Changed the memory request from 3Gi to 2Gi" in t.ask(
        "what changed in checkout-api?"
    )


def test_the_alert_itself_offers_them(t):
    [alert] = t.posts("checkout-api", "CSHOP")
    assert "from 2Gi to 20Gi" in t.click(alert.payload, "What changed", "CSHOP")[0]


def test_a_mute_in_the_thread_of_a_root_cause_is_of_that_root_cause(sqlite_timeline):
    t = sqlite_timeline(routes=[{"channel": "CSHOP", "namespaces": ["shop"]}])
    t.put(*(node(name, labels={"agentpool": "general"}, unschedulable=True) for name in ("w1", "w2")))
    t.stick("cart", cpu="1")
    t.stick("web", cpu="1")
    t.run("6m", every="3m")
    [message] = t.posts("", "CALERTS")
    assert "Muted a root cause" in t.mention("mute until tomorrow", thread=message.ts)[0]
    t.stick("late", cpu="1")
    t.run("9m", every="3m")
    assert not t.posts("late")


def test_routes_are_asked_about_in_words(t):
    assert "CSHOP" in t.ask("where do our alerts go?", "CSHOP")


def test_a_near_match_is_on_a_button(t):
    slip = t.answer("what-if resize chekout-api memory=12Gi", "CSHOP")
    assert "With 12Gi" in t.click(slip, "shop/checkout-api", "CSHOP")[0]
