import re

from bot.model.kinds import Availability
from tests.support.objects import node, pod, replica
from tests.support.slack import buttons_of, text_of


def test_it_shows_what_is_stuck_worst_first_then_mutes_then_headroom(teams):
    t = teams()
    t.put(node("p1", labels={"pool": "general"}), pod("hog", "1", "6Gi", on="p1", namespace="vault"))
    t.put(pod("loader", "0", "0", on="p1", namespace="data"))
    t.start(replica("cart", 9))
    t.stick("cart")
    t.ask("mute etl 2h planned", "CDATA")
    text = text_of(t.home("UBOTH"))
    in_order = ["As of", "data/etl*: down", "shop/checkout*: down", "shop/cart*: ", "*Muted*", "planned", "*Headroom*"]
    assert re.search(".*".join(map(re.escape, in_order)), text, re.S), text
    assert "*general* · 3 CPUs and 10Gi of memory free" in text
    assert "In no pool · 8 CPUs and 32Gi of memory free" in text
    assert "secret" not in text


def test_a_team_sees_only_the_pools_that_it_runs_in_or_waits_for(sqlite_timeline):
    t = sqlite_timeline(routes=[{"channel": "CSHOP", "namespaces": ["shop"]}])
    t.directory.members = {"USHOP": ["CSHOP"], "UPLATFORM": ["CALERTS"]}
    pools = ["general", "gpu", "builds"]
    t.put(*(node(f"n{number}", labels={"pool": name}) for number, name in enumerate(pools)))
    t.put(pod("api", on="n0"), pod("runner", on="n2", namespace="ci"))
    t.stick("web", nodeSelector={"pool": "gpu"})
    t.tick()
    for text in (text_of(t.home("USHOP")), t.ask("digest", "CSHOP")):
        assert [name for name in [*pools, "In no pool"] if name in text] == ["general", "gpu"]
    for text in (text_of(t.home("UPLATFORM")), t.ask("digest")):
        assert [name for name in pools if name in text] == pools


def test_its_buttons_work_without_a_channel(teams):
    t = teams()
    as_shop = {"channel": "", "user": "USHOP"}
    assert "Every node, nearest first" in t.click(t.home("USHOP"), "Details", **as_shop)[0]
    assert "Capacity of 2 nodes" in t.click(t.home("USHOP"), "Capacity", **as_shop)[0]
    t.click(t.home("USHOP"), "Mute 1 h", **as_shop)
    assert "Mute 1 h" not in buttons_of(t.home("USHOP"))
    t.click(t.home("USHOP"), "Unmute", **as_shop)
    assert "Nothing is muted" in t.ask("mute")


def test_someone_who_has_left_the_channel_loses_its_view_and_its_buttons(teams):
    t = teams()
    earlier = t.home("USHOP")
    t.directory.members["USHOP"] = []
    for text in (text_of(t.home("USHOP")), t.click(earlier, "Details", "", user="USHOP")[0]):
        assert "Join your team's alert channel" in text
        assert "checkout" not in text


def test_a_storm_stays_within_slack_s_limits_and_says_what_is_left_out(teams):
    t = teams()
    for number in range(60):
        t.stick(f"app-{number}", cpu=str(10 + number))
        t.put(node(f"n{number}", labels={"pool": f"pool-{number}"}))
    for number in range(12):
        t.ask(f"mute app-{number} 1h")
    text = text_of(t.home("UPLATFORM"))
    assert all(words in text for words in ("63 workloads are stuck", "48 more pools", "2 more: `/why-pending mute`"))


def test_it_claims_no_calm_that_it_cannot_see(sqlite_timeline):
    t = sqlite_timeline()
    t.directory.members = {"U1": ["CALERTS"]}
    assert "✅ *Nothing is stuck*" in text_of(t.home("U1"))
    t.set_availability(Availability.STALE)
    assert "Nothing was stuck when last seen" in text_of(t.home("U1"))
    t.set_availability(Availability.LOADING)
    assert "I cannot tell what is stuck" in text_of(t.home("U1"))
