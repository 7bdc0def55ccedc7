"""Whoever can act is pinged: the platform for its own fixes, and nobody for work that can wait."""

from datetime import timedelta

import pytest

from bot.model import kinds
from bot.model.kinds import Availability
from tests.services.alerting.test_team_settings import annotated, pings
from tests.support.objects import (
    claim,
    container,
    controller,
    deployment,
    down,
    event,
    mounting,
    node,
    pod,
    stamp,
    storage_class,
    thing,
)
from tests.support.slack import buttons_of

REFUSAL = "pods is forbidden: exceeded quota: q, requested: pods=1, used: pods={0}, limited: pods={0}"


@pytest.fixture
def t(sqlite_timeline):
    routes = [{"channel": "CSHOP", "namespaces": ["shop*"], "mention": "SSHOP"}]
    made = sqlite_timeline(routes=routes, mention="SPLATFORM", stuck_after="1m")
    made.tick()
    return made


def quota(pods, namespace="shop"):
    hard = {"pods": str(pods)}
    return thing("ResourceQuota", "q", namespace, spec={"hard": hard}, status={"hard": hard, "used": hard})


def over_quota(t, name="web", namespace="shop", *, cpu="100m", replicas=2):
    """A new Deployment in a namespace whose quota another's pod has used up."""
    items = deployment(pod(name, cpu, namespace=namespace), replicas=replicas, pending=0)
    items[0]["spec"]["replicas"] = replicas
    refusal = event(items[0], "FailedCreate", REFUSAL.format(1), lastTimestamp=stamp(t.now))
    t.put(quota(1, namespace), pod("other", on="w1", namespace=namespace, owner="ReplicaSet/other"), *items, refusal)
    return items


def requests(t):
    return t.posts(channel="CALERTS")


def test_the_platform_hears_once_of_a_quota_that_it_must_raise(timeline):
    t = timeline(routes=[{"channel": "CSHOP", "namespaces": ["shop"], "mention": "SSHOP"}], mention="SPLATFORM")
    items = over_quota(t)
    t.run("6m", every="3m")
    t.restart()
    t.run("2h", every="40m")
    [alert], [request] = t.posts(channel="CSHOP"), requests(t)
    assert request.title == "Platform's help is needed with shop/web <!subteam^SPLATFORM>"
    assert "kubectl -n shop patch" in request.text
    assert f"/CSHOP/p{alert.ts}|" in request.text
    assert "Sent to platform" in alert.text
    assert sorted(pings(t)) == [("CALERTS", "SPLATFORM"), ("CSHOP", "SSHOP")]

    t.click(request.payload, "Acknowledge", user="UHELPER")
    t.run("1m")
    assert "Acknowledged by <@UHELPER> for platform" in alert.text
    assert "Acknowledge" not in buttons_of(request.payload)
    t.remove(*items)
    t.run("3m")
    assert request.title == "Resolved: shop/web"


def test_a_fix_that_is_found_after_the_alert_still_reaches_the_platform(t, monkeypatch):
    with monkeypatch.context() as storm:
        storm.setattr("bot.services.alerting.agenda.Agenda._advise", lambda *_: {})
        storm.setattr("bot.services.alerting.agenda.Agenda.has_backlog", lambda *_: False)
        over_quota(t)
        t.run("2m")
    assert (len(t.posts(channel="CSHOP")), requests(t)) == (1, [])
    t.run("2m")
    assert len(requests(t)) == 1


def test_a_team_s_own_request_goes_in_that_thread_without_a_second_ping(t):
    over_quota(t)
    t.run("2m")
    t.click(t.posts(channel="CSHOP")[0].payload, "Ask platform", "CSHOP")
    t.run("1m")
    [request], [reply] = requests(t), t.replies()
    assert (reply.thread, reply.title) == (request.ts, "<@UCLICKER> asks for help with shop/web")


def test_many_teams_do_not_flood_the_platform(t):
    for number in range(8):
        over_quota(t, namespace=f"shop-{number}")
        t.run("1m")
    over_quota(t, "cart", "shop-0")
    t.run("2m")
    assert len(requests(t)) == 3
    assert "shop-0/cart" in requests(t)[0].text
    assert "shop-7/web" in requests(t)[2].text
    assert pings(t).count(("CALERTS", "SPLATFORM")) == 3


def test_the_platform_is_pinged_when_it_reaches_its_threshold(sqlite_timeline):
    t = sqlite_timeline(routes=[{"channel": "CSHOP", "namespaces": ["shop"]}], mention="SPLATFORM", mention_when="down")
    *_, web = over_quota(t, replicas=3)
    t.put(web | {"status": {"readyReplicas": 1}})
    t.run("6m", every="3m")
    assert (len(requests(t)), pings(t)) == (1, [])
    t.put(web)
    t.run("3m")
    assert pings(t) == [("CALERTS", "SPLATFORM")]


def test_a_jump_in_replicas_stays_the_team_s(t):
    t.put(*deployment(pod("web"), replicas=1, on=["w1"], pending=0), quota(1))
    t.tick()
    items = deployment(pod("web"), replicas=8, on=["w1"], pending=0)
    items[0]["spec"]["replicas"] = 8
    t.put(*items, event(items[0], "FailedCreate", REFUSAL.format(1)))
    t.run("3m")
    assert "scaled from 1 to 8" in t.posts(channel="CSHOP")[0].text
    assert requests(t) == []


@pytest.mark.parametrize("reason", ["too large for any node", "too large, behind a quota", "muted"])
def test_the_platform_is_not_told(t, reason):
    if reason == "too large for any node":
        t.stick("web", cpu="900")
    else:
        over_quota(t, cpu="100m" if reason == "muted" else "900")
    if reason == "muted":
        t.ask("mute all 1h", "CSHOP")
    t.run("3m")
    assert "shop/web" in t.ask("history")
    assert requests(t) == []


def test_the_platform_hears_of_storage_that_only_it_can_provide(t):
    t.put(storage_class(provisioner="kubernetes.io/no-provisioner"), claim("data"))
    t.cluster.set_availability(kinds.VOLUME, Availability.CURRENT)
    t.stick("db", cpu="1", volumes=mounting("data"))
    t.run("3m")
    assert "PersistentVolume" in requests(t)[0].text


def test_the_request_says_so_once_the_fix_is_no_longer_the_platform_s(t):
    items = over_quota(t)
    t.run("2m")
    items[0]["status"] = {"replicas": 2}
    t.put(items[0], quota(1) | {"spec": {"hard": {"pods": "9"}}})
    t.stick("web", range(2), cpu="900")
    t.run("3m")
    assert [request.title for request in requests(t)] == [
        "Now stuck for another reason, and told of elsewhere: shop/web"
    ]


@pytest.mark.parametrize("workloads", [1, 9])
def test_a_team_sees_who_has_taken_on_its_request(t, workloads):
    for number in range(workloads):
        t.stick(f"app{number}")
    t.run("2m")
    [alert] = t.posts()
    t.click(alert.payload, "Acknowledge", "CSHOP", user="UTEAM")
    t.click(alert.payload, "Ask platform", "CSHOP")
    t.run("1m")
    t.click(requests(t)[0].payload, "Acknowledge", user="UHELPER")
    t.run("1m")
    assert "Acknowledged by <@UHELPER> for platform" in alert.text
    assert "Acknowledged by <@UTEAM>" in alert.text
    assert "Acknowledged by <@UHELPER>" in requests(t)[0].text


def test_a_team_in_the_default_channel_gets_one_alert_that_pings_both(t):
    t.put(annotated("maps", mention="SMAPS"))
    over_quota(t, namespace="maps")
    t.run("3m")
    assert pings(t) == [("CALERTS", "SPLATFORM", "SMAPS")]


BARE_PODS = {
    "kubectl run": ({"labels": {"run": "x"}, "containers": [container("x", "9")]}, False),
    "kubectl run --labels": ({"labels": {"owner": "me"}, "containers": [container("x", "9")]}, False),
    "kubectl debug": ({"labels": {}, "containers": [container(cpu="9"), container("debugger-8xzrl")]}, False),
    "a manifest's": ({"labels": {"app": "x"}, "containers": [container("x", "9")]}, True),
    "Airflow's": ({"labels": {"run": "x", "dag_id": "etl"}, "containers": [container("x", "9")]}, True),
    "an operator's": ({"labels": {"run": "x"}, "containers": [container("x", "9")], "owner": "Db.a.io/x"}, True),
}


@pytest.mark.parametrize(("options", "is_pinged"), BARE_PODS.values(), ids=BARE_PODS)
def test_a_scratch_pod_pings_nobody(t, options, is_pinged):
    t.put(annotated("shop", mention_when="always"), pod("x", **options))
    t.run("2m")
    assert (len(t.posts()), bool(pings(t))) == (1, is_pinged)


def test_a_scratch_pod_is_not_the_digest_s_main_event(t):
    t.put(pod("x", **BARE_PODS["kubectl run"][0]))
    t.run("20h", every="10h")
    pods = t.stick("web")
    t.run("3m")
    t.start(*pods)
    t.run("3m")
    assert "shop/web" in t.ask("digest").partition("Main event")[2].splitlines()[0]


def jobs_in_line(t, holder="Job/first", cpu="3"):
    running = [pod(f"first-{name}", "3", on=name, owner=holder) for name in ("w1", "w2")]
    waiting = pod("next-x", cpu, owner="Job/next", meta={"creationTimestamp": stamp(t.now)})
    t.put(*running, controller("Job", pod("next", cpu)), waiting)
    return running, waiting


@pytest.mark.parametrize(
    ("holder", "cpu", "is_pinged"), [("Job/first", "3", False), ("ReplicaSet/web", "3", True), ("Job/first", "9", True)]
)
def test_a_job_pings_nobody_if_running_jobs_will_make_room(t, holder, cpu, is_pinged):
    jobs_in_line(t, holder, cpu)
    t.run("3m")
    assert ("is waiting" not in t.posts("shop/next")[0].title, bool(pings(t))) == (is_pinged, is_pinged)
    assert ("running Jobs hold what it needs" in t.posts("shop/next")[0].text) == (not is_pinged)


def test_a_job_pings_nobody_as_its_turn_comes(t):
    running, waiting = jobs_in_line(t)
    t.run("3m")
    t.remove(*running)
    t.run("30s")
    t.start(waiting)
    t.run("3m")
    assert (len(t.posts("Resolved: shop/next")), pings(t)) == (1, [])


def test_a_job_whose_turn_never_comes_is_overdue(t):
    jobs_in_line(t)
    t.run("119m", every="1h")
    assert pings(t) == []
    t.run("5m")
    assert pings(t) == [("CALERTS", "SPLATFORM")]


@pytest.mark.parametrize(("holder", "is_pinged"), [("Job/first", False), ("ReplicaSet/web", True)])
def test_a_job_pings_nobody_if_running_jobs_will_free_its_quota(t, holder, is_pinged):
    job = controller("Job", pod("next"))
    t.put(quota(1), pod("first-x", on="w1", owner=holder), job, event(job, "FailedCreate", REFUSAL.format(1)))
    t.run("3m")
    assert (len(t.posts(channel="CSHOP")), bool(pings(t)), bool(requests(t))) == (1, is_pinged, is_pinged)


@pytest.mark.parametrize("namespace", ["shop", "ops"])
def test_a_muted_root_cause_holds_back_what_it_hits_later_and_nothing_else(timeline, namespace):
    routes = [{"channel": "CSHOP", "namespaces": ["shop"], "mention": "SSHOP"}]
    t = timeline(routes=routes, mention="SPLATFORM", stuck_after="1m")
    t.put(down("w1"), down("w2"))
    first = t.stick("web", cpu="1", namespace=namespace)
    t.run("2m")
    [message] = requests(t)
    assert "every team's alerts for it" in t.click(message.payload, "Mute 1 h")[0]
    before = len(t.chat.all)
    t.restart()
    t.stick("later", cpu="1")
    t.remove(*first)
    t.run("5m")
    assert len(t.chat.all) == before
    assert "shop/later" in message.text
    assert "Muted for another" in message.text

    t.stick("own", cpu="1", nodeSelector={"no": "such"})
    t.run("2m")
    assert len(t.posts("shop/own")) == 1
    t.now += timedelta(hours=1)
    t.run("2m")
    assert len(t.posts("shop/later", "CSHOP")) == 1
    assert "shop/later" in next(reply.title for reply in t.replies() if "SPLATFORM" in reply.title)


@pytest.fixture
def muted(t):
    t.put(*(down(name, labels={"pool": "spot"}) for name in ("w1", "w2")), node("tiny", "100m"))
    t.stick("web", cpu="1")
    t.run("2m")
    return t.press(requests(t)[0].payload, "Mute 1 h")


def test_a_root_cause_s_mute_is_listed_and_ended_by_the_platform_alone(t, muted):
    t.click(muted, "Mute 1 day")
    assert t.answer("mute")["text"] == "1 mute"
    assert "a root cause (" in t.ask("mute", "CSHOP")
    assert "Unmute" not in buttons_of(t.answer("mute", "CSHOP"))
    assert "No mute" in t.click(t.answer("mute"), "Unmute", "CSHOP")[0]
    assert "only from the default channel" in t.click(muted, "Mute 1 day", "CSHOP")[0]
    assert "Unmuted a root cause" in t.click(t.answer("mute"), "Unmute")[0]


def test_a_root_cause_s_mute_is_apart_from_mute_all(t, muted):
    assert "every team's alerts, in their own channels too" in t.ask("mute all 1h")
    assert "Still muted" in t.ask("unmute all")
    assert "Nothing is muted" in t.ask("unmute spot")


def test_a_team_s_mute_all_names_its_namespaces(t):
    t.put(annotated("shop"), annotated("shop-2"), annotated("vault"))
    assert "the alerts for shop and shop-2. Platform still hears" in t.ask("mute all 1h", "CSHOP")


def test_a_root_cause_s_mute_is_not_shown_to_a_team_that_it_does_not_hit(t, muted):
    t.put(annotated("maps", channel="CMAPS"))
    assert "spot" not in t.ask("mute", "CMAPS") + t.ask("digest", "CMAPS")


def test_a_root_cause_s_mute_is_ended_by_the_short_name_that_is_shown(t):
    t.put(
        *(down(name, labels={"pool": "spot-20261103141522817400000011"}) for name in ("w1", "w2")), node("tiny", "100m")
    )
    t.stick("web", cpu="1")
    t.run("2m")
    t.press(requests(t)[0].payload, "Mute 1 h")
    assert "Unmuted" in t.ask("unmute spot")
