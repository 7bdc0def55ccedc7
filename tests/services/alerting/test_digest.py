from datetime import UTC, datetime, timedelta

import pytest

from bot.model.kinds import Availability
from tests.support.objects import node, pod
from tests.support.slack import nested


@pytest.mark.parametrize(
    ("start", "dates"),
    [
        (datetime(2026, 3, 27, 12, tzinfo=UTC), ["28 Mar", "29 Mar", "30 Mar"]),
        (datetime(2026, 10, 23, 12, tzinfo=UTC), ["24 Oct", "25 Oct", "26 Oct"]),
    ],
    ids=["02:30 is skipped", "02:30 comes twice"],
)
def test_one_for_each_local_date(timeline, start, dates):
    t = timeline(start=start, digest_at="02:30", timezone="Europe/Berlin")
    for _ in range(9):
        t.run("8h", every="20m")
        t.restart()
    assert [" ".join(post.title.split()[4:6]) for post in t.posts()] == dates


def test_a_new_database_owes_none_and_a_missed_one_goes_out_late(timeline):
    t = timeline(digest_at="09:00")  # it starts at 10:00
    t.run("24h", every="1h")
    assert len(t.posts("digest")) == 1
    t.now += timedelta(days=2, hours=5)
    t.restart()
    t.run("1h", every="10m")
    assert len(t.posts("digest")) == 2
    assert "This covers the 2 d 6 h since the last digest" in t.posts()[1].text


def test_what_it_says(timeline):
    t = timeline(digest_at="09:00", reopen_within="0s", remind_every="off")
    t.stick("old", range(2), "1", "99Gi")
    t.run("24h", every="1h")
    for number in range(3):
        pods = t.stick("flaky", [number])
        t.run("1h", every="30m")
        t.remove(*pods)
        t.run("1h", every="30m")
    t.run("18h", every="1h")
    digest = t.posts("digest")[1]
    assert digest.title == "Pending pods digest, Wed 4 Mar · 1 problem now"
    for expected in (
        "*shop/old*: down, 0 of 2 ready",
        "*To prevent a repeat for shop/old:* check manifests",
        "shop/flaky was stuck (not enough CPU) 3 times, 3 h in all",
        "1 still stuck, 3 new, 3 ended",
        "3 h (not enough CPU)",
        "The day before: 1 new",
        "shop/flaky (3 times)",
        "ordinary pod:* 8 CPUs",
    ):
        assert expected in digest.text
    assert "shop/old was stuck" not in digest.text  # it is among the present problems
    assert charts(digest.payload) == []  # with three pods at most, its axis would count halves


def charts(payload):
    return [element["chart"] for element in nested(payload) if element.get("type") == "data_visualization"]


def test_the_chart_has_whole_hours_and_causes_in_words(timeline):
    t = timeline(start=datetime(2026, 3, 2, 10, 17, tzinfo=UTC), timezone="Asia/Kolkata")
    t.stick("old", range(2), "1", "99Gi")
    t.run("20h", every="4h")
    t.stick("web", range(6))
    t.run("3h", every="1h")
    [chart] = charts(t.answer("digest"))
    assert chart["axis_config"]["categories"] == [f"{hour % 24:02}:00" for hour in range(15, 39, 3)]
    assert {series["name"]: [point["value"] for point in series["data"]] for series in chart["series"]} == {
        "not enough memory": [2] * 8,
        "not enough CPU": [0] * 6 + [6] * 2,
    }


def test_time_is_lost_from_when_each_pod_stuck(timeline):
    t = timeline(stuck_after="2h")
    t.stick("web")
    t.now += timedelta(minutes=114)
    t.stick("web", range(1, 11))
    t.now += timedelta(minutes=6)
    t.tick()
    assert "3 h (not enough CPU)" in t.ask("digest")


def test_it_owns_up_to_the_time_for_which_it_could_not_see(timeline):
    t = timeline()
    t.tick()
    t.set_availability(Availability.STALE)
    t.run("5h", every="1h")
    assert "out of view for 5 h" in t.ask("digest")
    t.set_availability(Availability.CURRENT)
    t.run("22h", every="1h")
    assert "out of view for 2 h" in t.ask("digest")


ROUTES = [{"channel": "CSHOP", "namespaces": ["shop"]}]


def test_a_team_gets_none_on_a_quiet_day_and_the_next_covers_one_day(timeline):
    t = timeline(digest_at="09:00", routes=ROUTES)
    t.run("48h", every="1h")
    assert [post.channel for post in t.posts("digest")] == ["CALERTS", "CALERTS"]
    assert "Nothing was stuck" in t.ask("digest", "CSHOP")
    t.stick("web")
    t.run("24h", every="1h")
    [digest] = t.posts("digest", "CSHOP")
    assert "since the last digest" not in digest.text


def test_a_team_is_not_left_to_take_silence_for_calm_after_hours_out_of_view(timeline):
    t = timeline(digest_at="09:00", routes=ROUTES)
    t.tick()
    t.set_availability(Availability.STALE)
    t.run("5h", every="1h")
    t.set_availability(Availability.CURRENT)
    t.run("19h", every="1h")
    [digest] = t.posts("digest", "CSHOP")
    assert "out of view for 5 h" in digest.text


CAUSES = {
    "not enough CPU": {"cpu": "9"},
    "not enough memory": {"cpu": "1", "memory": "99Gi"},
    "nodes do not match the selector": {"cpu": "1", "nodeSelector": {"disk": "ssd"}},
}


@pytest.mark.parametrize("channel", ["CSHOP", "CALERTS"])
def test_a_workload_s_incidents_keep_their_own_causes(timeline, channel):
    t = timeline(routes=ROUTES)
    for number, needs in enumerate(CAUSES.values()):
        pods = t.stick("flaky", [number], **needs)
        t.run("1h", every="30m")
        t.remove(*pods)
        t.run("1h", every="30m")
    digest = t.ask("digest", channel)
    assert [gist for gist in CAUSES if f"shop/flaky was stuck ({gist}) for 1 h" not in digest] == []


def test_pods_that_stick_together_for_different_causes_count_under_each(timeline):
    t = timeline()
    for number, needs in enumerate(CAUSES.values()):
        t.stick("web", [number], **needs)
    t.run("2h", every="30m")
    digest = t.ask("digest")
    assert [gist for gist in CAUSES if f"2 h ({gist})" not in digest] == []
    assert "2 more pods: " in digest


def test_an_incident_s_whole_time_is_not_put_down_to_its_latest_cause(timeline):
    t = timeline()
    pods = t.stick("web")
    t.run("3h", every="30m")
    t.remove(*pods)
    pods = t.stick("web", [1], "1", "99Gi")
    t.run("1h", every="30m")
    assert "For 4 h, and now: not enough memory" in t.ask("digest")
    t.remove(*pods)
    t.run("1h", every="30m")
    assert "*Main event:* shop/web was stuck (not enough CPU; not enough memory) for 4 h" in t.ask("digest")


def test_a_pool_that_was_full_and_later_lost_had_two_troubles(timeline):
    t = timeline()
    spot = node("spot-1", labels={"pool": "spot"})
    t.put(spot, pod("hog", "4", on="spot-1", namespace="vault", owner="ReplicaSet/hog"))
    for name in ("web", "api"):
        pods = t.stick(name, cpu="1", nodeSelector={"pool": "spot"})
        t.run("1h", every="30m")
        t.remove(*pods)
        t.run("1h", every="30m")
        t.remove(spot)
    digest = t.ask("digest")
    assert "the pool spot ran out of room, which held up shop/web for 1 h" in digest
    assert "which held up shop/api for 1 h" in digest
