import pytest


@pytest.fixture
def t(teams):
    return teams()


def in_thread(t, text, *, of="checkout", channel="CSHOP"):
    [alert] = t.posts(of, channel)
    return t.mention(text, channel, thread=alert.ts)[0]


def only_for_asker(t, text, *, of="checkout"):
    [alert] = t.posts(of, "CSHOP")
    for_all, for_asker = t.mention(text, "CSHOP", thread=alert.ts)
    assert not for_all
    return for_asker


def test_in_an_alert_s_thread_a_question_is_about_its_workload(t):
    t.stick("cart")
    for question in ("", "why?", "any idea what to do?", "has this happened before?"):
        answer = in_thread(t, question)
        assert ("shop/checkout" in answer, "shop/cart" in answer) == (True, False), question
    assert "shop/cart" in in_thread(t, "what else is stuck?")
    assert "shop/checkout" not in in_thread(t, "and cart?")
    assert "shop/cart" in t.mention("why?", "CSHOP", thread="of-no-alert")[0]


def test_a_mute_there_is_of_just_that_workload(t):
    assert "Muted shop/checkout for 1 h" in in_thread(t, "mute this for an hour")


def test_in_a_group_s_thread_it_is_about_the_group(t):
    for number in range(12):
        t.stick(f"app-{number}")
    t.run("6m", every="3m")
    answer = in_thread(t, "why?", of="12 workloads")
    assert ("Why: 12 workloads" in answer, "checkout" in answer) == (True, False)
    assert "12 incidents" in in_thread(t, "history", of="12 workloads")
    assert "Name one, or a namespace" in only_for_asker(t, "mute for an hour", of="12 workloads")
