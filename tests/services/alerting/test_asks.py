"""The Ask platform button."""

from tests.support.objects import down
from tests.support.slack import buttons_of


def test_the_need_is_posted_once_and_follows_the_alert(t):
    pods = t.stick("web")
    t.run("2m")
    [alert] = t.posts()
    assert "Sent to platform" in t.click(alert.payload, "Ask platform", "CSHOP")[0]
    t.restart()
    assert "asked already" in t.click(alert.payload, "Ask platform", "CSHOP")[0]
    t.run("1m")
    [ask] = t.posts(channel="CALERTS")
    assert ask.title == "<@UCLICKER> asks for help with shop/web <!subteam^SPLATFORM>"
    assert "Add a node with more than 9 CPUs" in ask.text
    assert f"/CSHOP/p{alert.ts}|" in ask.text
    assert "Sent to platform by <@UCLICKER>" in alert.text

    as_posted = alert.payload
    t.start(*pods)
    t.run("3m")
    assert ask.title == "Resolved: shop/web"
    assert "over already" in t.click(as_posted, "Ask platform", "CSHOP")[0]


def test_the_platform_does_not_ask_itself_and_no_team_asks_for_another(t):
    t.stick("own", namespace="ops")
    t.stick("web")
    t.run("6m")
    assert "Ask platform" not in buttons_of(t.posts("ops/own")[0].payload)
    t.chat.ids = {"#ml": "CML"}
    t.stick("train", namespace="research", labels={"team": "ml"})
    t.run("6m")
    assert "belongs to another channel" in t.click(t.posts("shop/web")[0].payload, "Ask platform", "CML")[0]
    t.run("1m")
    assert t.posts("asks for help") == []


def test_an_alert_group_asks_for_all_of_its_workloads_at_once(t):
    for i in range(9):
        t.stick(f"app{i}")
    t.run("2m")
    [group] = t.posts()
    t.click(group.payload, "Ask platform", "CSHOP")
    t.run("1m")
    [ask] = t.posts(channel="CALERTS")
    assert "and 6 more" in ask.title
    assert "9 workloads: not enough CPU" in ask.text
    assert "Sent to platform by <@UCLICKER>" in group.text


def test_asking_about_a_root_cause_goes_to_its_thread_without_a_second_ping(t):
    t.put(down("w3"))
    t.stick("web", cpu="1")
    t.run("2m")
    t.click(t.posts(channel="CSHOP")[0].payload, "Ask platform", "CSHOP")
    t.run("1m")
    [outage], [ask] = t.posts(channel="CALERTS"), t.replies()
    assert (ask.thread, ask.title) == (outage.ts, "<@UCLICKER> asks for help with shop/web")
