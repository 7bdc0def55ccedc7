"""What a team sets for itself by annotations, and what it cannot take from others."""

import pytest

from bot.model.kinds import Availability
from tests.support.objects import deployment, down, pod, thing


def annotated(name, **values):
    annotations = {"why-pending/" + key.replace("_", "-"): value for key, value in values.items()}
    return thing("Namespace", name, meta={"annotations": annotations})


def pings(t):
    """Each as its channel and the groups that it pings."""
    found = []
    for post in t.chat.all:
        if groups := [part.partition(">")[0] for part in post.notification.split("<!subteam^")[1:]]:
            found.append((post.channel, *groups))
    return found


def rollout(t, *, ready):
    t.put(*deployment(pod("web", "1"), pod("web", "9"), replicas=3, on=["w1"] * 3, status={"readyReplicas": ready}))


@pytest.fixture
def t(sqlite_timeline):
    routes = [
        {"channel": "CML", "labels": {"team": "ml"}, "mention": "SML"},
        {"channel": "CSHOP", "namespaces": ["shop*"], "mention": "SSHOP"},
    ]
    made = sqlite_timeline(routes=routes, mention="SPLATFORM", stuck_after="1m", digest_at="10:30")
    made.tick()
    return made


WHO_IS_PINGED = {
    "in its own channel": ("maps", {"channel": "CMAPS", "mention": "SMAPS"}, ("CMAPS", "SMAPS")),
    "over its route's": ("shop", {"mention": "@SMAPS"}, ("CSHOP", "SMAPS")),
    "in the default channel": ("maps", {"mention": "SMAPS"}, ("CALERTS", "SMAPS")),
    "a bad one leaves the route's": ("shop", {"mention": "<!channel> S1"}, ("CSHOP", "SSHOP")),
    "a bad channel leaves the mention": ("shop", {"channel": "a b", "mention": "SMAPS"}, ("CSHOP", "SMAPS")),
    "a bad threshold leaves the route's": ("shop", {"mention_when": "never"}, ("CSHOP", "SSHOP")),
    "never all of the default channel": ("maps", {"mention": "channel"}, ("CALERTS", "SPLATFORM")),
}


@pytest.mark.parametrize(("namespace", "values", "expected"), WHO_IS_PINGED.values(), ids=WHO_IS_PINGED)
def test_who_is_pinged(t, namespace, values, expected):
    t.put(annotated(namespace, **values))
    t.stick("web", namespace=namespace)
    t.run("2m")
    assert pings(t) == [expected]
    assert "<!channel>" not in t.posts()[0].text


def test_a_workload_that_its_labels_route_elsewhere_keeps_that_route_s_mention(t):
    t.put(annotated("shop", mention="SMAPS"))
    t.stick("train", labels={"team": "ml"})
    t.run("2m")
    assert pings(t) == [("CML", "SML")]


def test_a_root_cause_pings_the_platform_whatever_a_namespace_says(t):
    t.put(annotated("maps", mention="SMAPS", mention_when="down"), down("w1"), down("w2"))
    t.stick("web", cpu="1", namespace="maps")
    t.run("2m")
    assert pings(t) == [("CALERTS", "SPLATFORM")]


def test_a_group_pings_each_team_that_shares_its_channel_once(t):
    t.put(*(annotated(name, channel="CBOTH", mention=f"S{name.upper()}") for name in ("aa", "bb", "cc")))
    for number in range(5):
        t.stick(f"app{number}", namespace="aa")
        t.stick(f"app{number}", namespace="bb")
    t.run("30s")
    t.stick("late", namespace="cc")
    t.run("3m")
    assert len(t.posts()) == 1
    assert [sorted(ping[1:]) for ping in pings(t)] == [["SAA", "SBB"], ["SCC"]]


def test_a_change_pings_nobody_by_itself_and_holds_for_the_next_news(t):
    rollout(t, ready=3)
    t.run("2m")
    t.put(annotated("shop", mention="SMAPS", mention_when="always"))
    t.run("2m")
    assert (pings(t), t.replies()) == ([], [])
    rollout(t, ready=2)
    t.run("1m")
    assert pings(t) == [("CSHOP", "SMAPS")]


def test_a_namespace_raises_its_own_threshold(t):
    t.put(annotated("shop", mention_when="down"))
    rollout(t, ready=2)
    t.run("2m")
    assert (len(t.posts()), pings(t)) == (1, [])


DIGESTS = {
    "its own channel": ([annotated("maps", channel="CMAPS", digest="off")], {"CSHOP", "CML"}),
    "its route's channel": ([annotated("shop", digest="off")], {"CML"}),
    "not a neighbour's": ([annotated("shop", digest="off"), annotated("shop-2")], {"CSHOP", "CML"}),
    "not the platform's": ([annotated("maps", digest="off")], {"CSHOP", "CML"}),
    "not by a bad value": ([annotated("shop", digest="of")], {"CSHOP", "CML"}),
    "not a guest's": ([annotated("shop", digest="off"), pod("a", on="w1", labels={"team": "ml"})], {"CML"}),
}


@pytest.mark.parametrize(("objects", "expected"), DIGESTS.values(), ids=DIGESTS)
def test_whose_digest_a_namespace_turns_off(t, objects, expected):
    t.put(*objects)
    for namespace, labels in (("shop", {}), ("maps", {}), ("lab", {"team": "ml"})):  # a quiet day gets no digest anyway
        t.stick("web", namespace=namespace, labels=labels)
    t.run("32m", every="8m")
    assert {post.channel for post in t.posts("digest")} == {"CALERTS", *expected}


@pytest.mark.parametrize(("in_us", "expected"), [("absent", False), ("present", True), ("unread", True)])
def test_a_digest_is_off_only_if_every_cluster_agrees(sqlite_timeline, in_us, expected):
    clusters = [{"name": "eu"}, {"name": "us", "context": "us"}]
    t = sqlite_timeline(clusters=clusters, routes=[{"channel": "CSHOP", "namespaces": ["shop"]}], digest_at="10:30")
    t.put(annotated("shop", digest="off"))
    if in_us == "present":
        t.of["us"].put(annotated("shop"))
    if in_us == "unread":
        t.of["us"].set_availability(Availability.LOADING)
    t.stick("cart")
    t.run("32m", every="8m")
    assert bool(t.posts("digest", "CSHOP")) == expected


@pytest.mark.parametrize("by", ["route", "annotation"])
def test_a_team_may_ask_for_one_ping_when_a_root_cause_has_it_down(sqlite_timeline, by):
    route = {"channel": "CSHOP", "namespaces": ["shop"], "mention": "SSHOP", "mention_in_outages": by == "route"}
    t = sqlite_timeline(routes=[route], mention="SPLATFORM", stuck_after="1m")
    if by == "annotation":
        t.put(annotated("shop", mention_in_outages="true"))
    t.tick()
    t.put(down("w1"), down("w2"))
    t.stick("web", cpu="1")
    t.stick("cart", cpu="1")
    t.run("2m")
    t.stick("mail", cpu="1")
    t.run("2m")
    assert len(t.posts(channel="CSHOP")) == 3
    assert sorted(pings(t)) == [("CALERTS", "SPLATFORM"), ("CSHOP", "SSHOP")]


def test_a_team_that_a_root_cause_only_degrades_is_pinged_once_it_is_down(t):
    def serve(ready):
        t.put(*deployment(pod("web", "3"), replicas=3, on=["w1", "w2"], status={"readyReplicas": ready}))

    t.put(annotated("shop", mention_in_outages="true", mention_when="always"))
    serve(2)
    t.run("2m")
    assert pings(t) == [("CALERTS", "SPLATFORM")]
    serve(0)
    t.run("2m")
    assert pings(t).count(("CSHOP", "SSHOP")) == 1


def test_an_annotation_may_be_spelled_as_in_a_route(t):
    t.put(thing("Namespace", "shop", meta={"annotations": {"why-pending/mention_when": "always"}}))
    rollout(t, ready=3)
    t.run("2m")
    assert pings(t) == [("CSHOP", "SSHOP")]
