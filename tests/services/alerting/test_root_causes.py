"""What only the platform can mend is one message for it, and the teams are told without a ping."""

from datetime import timedelta

import pytest

from bot.model import kinds
from bot.model.kinds import Availability
from tests.support.autoscalers import node_pool, pool_node
from tests.support.objects import ZONE, bound, controller, deployment, down, event, mounting, node, pod, replica, stamp

SPOT = {"pool": "spot"}


def spot_nodes(t, numbers=(1, 2, 3), **options):
    nodes = [node(f"spot-{number}", labels=SPOT, **options) for number in numbers]
    for made in nodes:
        made["metadata"]["creationTimestamp"] = stamp(t.now)
    return nodes


def stick_on_spot(t):
    options = {"cpu": "2", "memory": "4Gi", "nodeSelector": SPOT}
    return [
        *t.stick("thumbs", range(2), **options),
        *t.stick("train", range(3), namespace="research", labels={"team": "ml"}, **options),
        *t.stick("cron", namespace="ops", **options),
    ]


@pytest.fixture
def lost(t):
    """The pods of two teams, and of the default channel, whose pool has just gone."""
    nodes = spot_nodes(t)
    t.put(*nodes)
    t.run("1m")
    t.remove(*nodes)
    return stick_on_spot(t)


def pings(t):
    return [(post.channel, bool(post.thread)) for post in t.chat.all if "subteam" in post.notification]


def test_a_lost_pool_is_one_message_that_is_resolved_as_one(t, lost):
    t.run("6m")
    [message] = t.posts(channel="CALERTS")
    assert message.title == "3 workloads stuck, 3 down: the pool spot lost all 3 nodes <!subteam^SPLATFORM>"
    for expected in ("shop/thumbs 0/2", "research/train 0/3", "ops/cron 0/1", "12 CPUs and 24Gi", "Bring back the 3"):
        assert expected in message.text
    assert pings(t) == [("CALERTS", False)]

    [alert] = t.posts(channel="CSHOP")
    assert "The pool spot lost all 3 nodes" in alert.text
    assert "Platform has been told." in alert.text
    assert [word for word in ("selector", "kubectl", "research", "ops/") if word in alert.text] == []

    t.remove(lost.pop())
    t.run("3m")
    assert "No longer stuck: ops/cron" in message.text
    t.put(*(down(f"spot-{number}", labels=SPOT) for number in (4, 5, 6)))  # as every node is, when it has just joined
    t.run("1m")
    t.put(*spot_nodes(t, (4, 5, 6)))
    t.start(*lost)
    t.run("3m")
    assert message.title == "Resolved: 3 workloads"
    assert "It was: The pool spot lost all 3 nodes." in alert.text
    assert t.replies() == []
    assert "(a pool was lost)" in t.ask("digest")


def test_lost_nodes_are_listed_for_a_day_and_kept_for_a_week(t, lost):
    t.tick()
    assert len(t.sql("SELECT name FROM gone_nodes")) == 3
    assert "spot lost all 3 nodes" in t.ask("nodes")
    t.run("3d", every="1d")
    assert "spot" not in t.ask("nodes")
    assert "lost all 3 nodes" in t.posts("thumbs")[0].text
    t.run("5d", every="20h")
    t.bot.retention.prune()
    assert t.sql("SELECT name FROM gone_nodes") == []


def test_a_pod_that_the_lost_nodes_could_not_have_held_is_the_team_s(t, lost):
    t.stick("huge", cpu="64", nodeSelector=SPOT)
    t.run("6m")
    assert "SSHOP" in t.posts("shop/huge")[0].title
    assert "huge" not in t.posts(channel="CALERTS")[0].text


def test_nodes_that_were_replaced_are_no_loss(t):
    t.put(*spot_nodes(t, [1]))
    t.run("1m")
    t.remove(*spot_nodes(t, [1]))
    t.run("1m")
    t.put(*spot_nodes(t, [2]))
    assert "lost" not in t.ask("nodes")


def test_an_upgrade_that_adds_each_node_first_is_no_loss(t):
    old = spot_nodes(t)
    t.put(*old)
    for number, leaving in enumerate(old, 4):
        t.now += timedelta(minutes=5)
        t.put(*spot_nodes(t, [number]))
        t.now += timedelta(minutes=5)
        t.remove(leaving)
        assert "lost" not in t.ask("nodes")


def test_a_pool_that_went_hours_ago_is_not_blamed_for_a_lack_of_room(t):
    t.put(*spot_nodes(t))
    t.remove(*spot_nodes(t))
    t.now += timedelta(hours=9)
    t.stick("web", cpu="1")
    t.run("2m")
    assert len(t.posts("the cluster needs more nodes", "CALERTS")) == 1


def test_a_ping_that_the_hourly_limit_holds_back_comes_later(t):
    first = t.stick("web", cpu="1")
    t.run("2m")
    t.remove(*first)
    t.run("5m")
    t.stick("cart", cpu="1")
    t.run("30m", every="5m")
    assert pings(t) == [("CALERTS", False)]
    t.run("3h", every="10m")
    assert [each for each in pings(t) if each[0] == "CALERTS"] == [("CALERTS", False), ("CALERTS", True)]


def test_a_root_cause_that_takes_a_workload_down_pings_again_at_once(t):
    t.put(replica("web", 9, "0", on="w1"))
    t.stick("web", cpu="1")
    t.run("2m")
    t.stick("cart", cpu="1")
    t.run("2m")
    assert pings(t) == [("CALERTS", False), ("CALERTS", True)]


def test_outages_in_two_pools_are_two_messages(t):
    for name, pool in (("web", "spot"), ("db", "data")):
        t.put(down(f"{pool}-1", labels={"pool": pool}))
        t.stick(name, cpu="1", nodeSelector={"pool": pool})
        t.run("6m")
    assert pings(t) == [("CALERTS", False)] * 2


def test_a_zone_that_is_down_is_one_message_whatever_its_pools(t):
    for name, pool in (("web", "spot"), ("db", "data")):
        t.put(down(f"{pool}-1", zone="b", labels={"pool": pool}))
        t.stick(name, cpu="1", nodeSelector={"pool": pool})
    t.run("2m")
    [outage] = t.posts(channel="CALERTS")
    assert "2 nodes in b are not ready" in outage.title
    assert ("spot-1" in outage.text, "data-1" in outage.text) == (True, True)


def test_a_disk_in_a_zone_without_nodes_is_for_platform(t):
    t.put(node("g-1", labels={"pool": "general"}), *bound("data", (ZONE, "c")))
    for kind in (kinds.VOLUME, kinds.VOLUME_CLAIM):
        t.cluster.set_availability(kind, Availability.CURRENT)
    t.stick("db", cpu="1", volumes=mounting("data"), nodeSelector={"pool": "general"})
    t.run("2m")
    assert "the pool general has no node in c" in t.posts(channel="CALERTS")[0].title
    for text in (t.posts(channel="CSHOP")[0].text, t.ask("db", "CSHOP"), t.ask("db -d", "CSHOP")):
        assert "Platform has been told." in text


@pytest.mark.parametrize("silence", ["acknowledge", "mute"])
def test_a_team_does_not_silence_the_platform_s_reminders(t, silence):
    t.put(down("w3"))
    t.stick("web", cpu="1")
    t.run("2m")
    [outage], [alert] = t.posts(channel="CALERTS"), t.posts(channel="CSHOP")
    t.click(alert.payload, "Acknowledge", "CSHOP") if silence == "acknowledge" else t.ask("mute web 1w", "CSHOP")
    t.run("26h", every="2h")
    assert [reply.thread for reply in t.replies()] == [outage.ts]
    t.click(outage.payload, "Acknowledge")
    t.run("26h", every="2h")
    assert (len(t.replies()), "Acknowledged by" in outage.text) == (1, True)


def test_a_slip_of_the_unit_is_the_team_s_though_the_pool_is_at_its_limit(t):
    t.cluster.set_availability(kinds.NODE_POOL, Availability.CURRENT)
    t.put(
        node_pool(limits={"cpu": "100"}, used={"cpu": "4"}),
        pool_node("a1"),
        pod("big", "4", on="a1", namespace="vault"),
    )
    t.stick("web", cpu="500")
    t.run("2m")
    [alert] = t.posts()
    assert (alert.channel, "Request 500m" in alert.text) == ("CSHOP", True)


def test_a_drain_that_ends_in_a_lost_pool_stays_one_message(t):
    nodes = spot_nodes(t, unschedulable=True)
    t.put(*nodes)
    stick_on_spot(t)
    t.run("6m")
    [message] = t.posts(channel="CALERTS")
    assert "cordoned" in message.title
    t.remove(*nodes)
    t.run("7m")
    assert t.posts(channel="CALERTS") == [message]
    assert "the pool spot lost all 3 nodes" in message.title
    assert pings(t) == [("CALERTS", False)]


def test_a_full_pool_gets_one_fix_for_all_that_wait(t):
    for name in ("web", "cart", "mail"):
        t.stick(name, range(2), cpu="2")
    t.run("2m")
    [message] = t.posts(channel="CALERTS")
    assert "3 nodes" in message.text
    assert [alert for alert in t.posts(channel="CSHOP") if "Add" in alert.text] == []
    assert pings(t) == [("CALERTS", False)]


def test_a_pool_at_its_limit(t):
    t.cluster.set_availability(kinds.find("NodePool"), Availability.CURRENT)
    t.put(
        node_pool(limits={"cpu": "4"}, used={"cpu": "4"}), pool_node("a1"), pod("big", "4", on="a1", namespace="vault")
    )
    t.stick("web", cpu="2")
    t.stick("cart", cpu="2")
    t.run("2m")
    [message] = t.posts(channel="CALERTS")
    assert "the NodePool apps is at its limit" in message.title
    assert "kubectl patch nodepools" in message.text
    assert pings(t) == [("CALERTS", False)]


def test_a_broken_component(t):
    refusal = 'Internal error occurred: failed calling webhook "policy.example.com": connection refused'
    for name in ("web", "cart"):
        owner = controller("ReplicaSet", pod(name), replicas=1)
        t.put(owner, event(owner, "FailedCreate", refusal))
    t.run("2m")
    [message] = t.posts(channel="CALERTS")
    assert message.title.startswith("2 workloads stuck, 2 down")
    assert "policy.example.com" in message.title
    assert pings(t) == [("CALERTS", False)]


def test_what_a_rollout_caused_is_the_team_s_though_the_pool_is_full(t):
    t.put(node("w3"), *deployment(pod("web", "1"), pod("web", "3500m"), replicas=2, on=["w3"]))
    t.run("2m")
    [alert] = t.posts()
    assert (alert.channel, "SSHOP" in alert.title, "rollout undo" in alert.text) == ("CSHOP", True, True)


def test_failed_nodes_ping_the_platform_and_not_the_team(t):
    t.put(down("w3", zone="eu-1b"), down("w4", zone="eu-1b"))
    t.stick("web", cpu="1")
    t.stick("cart", cpu="1")
    t.run("2m")
    assert [post.title for post in t.posts(channel="CALERTS")] == [
        "2 workloads stuck, 2 down: 2 nodes in eu-1b are not ready <!subteam^SPLATFORM>"
    ]
    assert ["subteam" in post.text for post in t.posts(channel="CSHOP")] == [False, False]


def test_what_is_still_stuck_after_an_outage_is_left_to_the_team(t):
    t.put(down("w3"))
    for name in ("web", "cart", "mail"):
        t.stick(name, cpu="1")
        t.run("3m")
    [outage] = t.posts(channel="CALERTS")
    assert outage.title.startswith("3 workloads stuck, 3 down: 1 node in a is not ready")
    t.click(outage.payload, "Acknowledge")
    t.put(node("w3"))
    for name in ("web", "cart", "mail"):
        t.stick(name, cpu="64", meta={"creationTimestamp": stamp()})
    t.run("25h", every="1h")
    assert outage.title == "Resolved: 3 workloads"
    assert "Now stuck for another reason" in outage.text
    assert f"/p{outage.ts}|" not in t.ask("")
    assert pings(t) == [("CALERTS", False), *[("CSHOP", True)] * 3]
    assert len([reply for reply in t.replies() if "still stuck, after" in reply.title]) == 3


def test_an_outage_that_comes_back_reopens_its_message(t):
    t.put(down("w3"))
    pods = t.stick("web", cpu="1")
    t.run("2m")
    t.put(node("w3"))
    t.start(*pods)
    t.run("5m")
    t.put(down("w3"))
    t.stick("cart", cpu="1")
    t.run("2m")
    [outage] = t.posts(channel="CALERTS")
    assert "shop/cart" in outage.text
    assert [reply.title for reply in t.replies()] == ["shop/cart: held up, as the trouble is back"]


def test_the_default_channel_s_own_workloads_share_the_outage_s_message(t):
    t.put(down("w3"))
    for name in ("a", "b", "c"):
        t.stick(name, cpu="1", namespace="ops")
        t.run("2m")
    t.stick("other", cpu="1m", namespace="ops", nodeSelector={"no": "such"})
    t.run("6m")
    assert [post.title.split()[0] for post in t.posts()] == ["3", "ops/other"]
    assert pings(t) == [("CALERTS", False)] * 2


def test_a_slow_start_after_an_outage_is_the_team_s(t):
    t.put(down("w3"))
    [waiting] = t.stick("web", cpu="1")
    t.tick()
    t.put(node("w3"), waiting | {"spec": {"nodeName": "w3"}})
    t.run("130m", every="10m")
    assert pings(t) == [("CSHOP", False)]


def test_an_outage_s_ping_is_not_lost_while_slack_is_away(t):
    t.chat.broken.add("CALERTS")
    t.put(down("w3"))
    for i in range(10):
        t.stick(f"app{i}", cpu="1", namespace="ops")
        t.run("2m", every="2m")
    t.run("4m", every="2m")
    t.chat.broken.clear()
    t.run("12m", every="2m")
    [outage] = t.chat.all
    assert outage.title == "10 workloads stuck, 10 down: 1 node in a is not ready <!subteam^SPLATFORM>"


def test_the_slash_answer_and_the_digest_list_problems_with_their_threads(t, lost):
    t.put(*deployment(pod("web", "1"), pod("web", "9"), replicas=1, on=["w1"]))
    t.run("6m")
    [message], [thumbs], [web] = t.posts(channel="CALERTS"), t.posts("thumbs"), t.posts("shop/web")
    for question in ("", "digest"):
        answer = t.ask(question)
        assert "2 problems" in answer
        assert answer.index("spot lost all 3 nodes") < answer.index("shop/web")
        assert [f"/p{post.ts}|" in answer for post in (message, thumbs, web)] == [True, False, True]
        answer = t.ask(question, "CSHOP")
        assert [f"/p{post.ts}|" in answer for post in (message, thumbs, web)] == [False, True, True]
        assert [word for word in ("research", "ops/", "12 CPUs") if word in answer] == []
    assert "and 2 more:* let its workloads run in a second pool" in t.ask("digest")
