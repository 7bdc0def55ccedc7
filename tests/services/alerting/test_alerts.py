"""The life of an alert, as timelines on a fake clock."""

from datetime import timedelta
from itertools import pairwise

import pytest

from bot.model.kinds import Availability
from tests.support.autoscalers import condition, node_claim, node_pool
from tests.support.objects import controller, event, placed, pod, replica, stamp


def test_one_alert_from_stuck_to_resolved(timeline):
    t = timeline(cluster_name="prod")
    pods = t.stick("web", range(30))
    t.run("4m30s")
    assert t.posts() == []
    t.run("1m")
    [alert] = t.posts()
    assert alert.title == "shop/web is down in prod, 0 of 30 ready: not enough CPU"
    assert "30 Pending for 5 min" in alert.text
    t.restart()
    t.remove(pods.pop())
    pods += t.stick("web", [30, 31])
    t.run("5m")
    assert "31 Pending" in alert.text
    t.start(*pods)
    t.run("90s")
    assert "Resolved" not in alert.title
    assert ("Nothing is stuck just now" in alert.text, "Add a node" in alert.text) == (True, False)
    t.run("1m")
    assert alert.title.startswith("Resolved: shop/web")
    assert "its pods started" in alert.text
    assert t.chat.all == [alert]


def test_removed_without_running(timeline):
    t = timeline()
    pods = t.stick("web")
    t.run("6m")
    t.remove(*pods)
    t.run("3m")
    assert "removed without running" in t.posts("Resolved")[0].text


def test_the_clock_outlives_replaced_pods(timeline):
    t = timeline()
    for number in range(4):
        pods = t.stick("web", [number])
        t.run("1m")
        t.remove(*pods)
        t.run("30s")
    assert len(t.posts("shop/web")) == 1


def flow(t, minutes, first=0):
    """Something is always Pending, but each pod starts after a minute, and is gone before the next scan."""
    pods = t.stick("ci", [first])
    for number in range(first + 1, first + minutes):
        t.run("1m")
        t.start(*pods)
        t.remove(*pods)
        pods = t.stick("ci", [number])


def test_a_queue_that_moves_is_not_stuck(timeline):
    t = timeline()
    flow(t, 20)
    assert t.posts() == []


def test_a_queue_that_moves_again_resolves(timeline):
    t = timeline()
    jammed = t.stick("ci")
    t.run("6m")
    t.start(*jammed)
    flow(t, 10, first=1)
    assert [post.title[:8] for post in t.posts()] == ["Resolved"]


def test_pods_that_were_never_created(timeline):
    t = timeline()
    job = controller("Job", pod("report"))
    t.put(
        job,
        event(
            job,
            "FailedCreate",
            'pods "r" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1',
        ),
    )
    t.run("6m")
    assert "1 missing" in t.posts("over a resource quota")[0].text


def test_a_scale_up_gets_longer_and_is_then_overdue(timeline):
    t = timeline()
    t.put(event(t.stick("web")[0], "TriggeredScaleUp", "pod triggered scale-up"))
    t.run("14m")
    assert t.posts() == []
    t.run("2m")
    assert "overdue" in t.posts()[0].text


def test_a_scale_up_that_fails_does_not_wait_its_time_out(timeline):
    t = timeline()
    t.stick("web")
    t.put(node_pool(), node_claim("apps-x", 0, cpu="16"))
    t.run("6m")
    assert t.posts() == []
    t.put(node_claim("apps-x", 0, condition("Launched", "Unknown", "VCPULimitExceeded", "no"), cpu="16"))
    t.run("1m")
    assert "quota has no room" in t.posts()[0].text


def test_a_claim_becomes_overdue_though_nothing_changes(timeline):
    t = timeline()
    t.stick("web")
    t.put(node_pool(), node_claim("apps-x", 0, cpu="16"))
    t.run("11m")
    assert t.posts() == []
    t.run("3m")
    assert "do not join the cluster" in t.posts()[0].text


def test_a_first_hiccup_on_the_new_node_is_not_news(timeline):
    t = timeline()
    [waiting] = t.stick("web")
    t.put(event(waiting, "TriggeredScaleUp", "pod triggered scale-up"))
    t.run("10m")
    t.put(waiting | {"spec": {"nodeName": "w1"}}, event(waiting, "NetworkNotReady", "network is not ready", 10))
    t.run("4m")
    assert t.posts() == []
    t.run("2m")
    assert len(t.posts()) == 1


def test_pods_that_are_meant_to_wait(timeline):
    t = timeline()
    t.stick("batch", schedulingGates=[{"name": "queue"}])
    t.run("110m", every="10m")
    assert t.posts() == []
    assert "scheduling gate" in t.ask("")
    t.run("20m", every="10m")
    assert len(t.posts()) == 1


def test_sticking_again_soon_reopens_the_thread(timeline):
    t = timeline()
    for number, rest in enumerate(("10m", "2h", "10m")):
        pods = t.stick("web", [number])
        t.run("6m")
        assert "Resolved" not in t.posts()[-1].title
        t.remove(*pods)
        t.run(rest, every="2m")
    assert len(t.posts("Resolved")) == len(t.posts()) == 2
    assert [(reply.thread, reply.title) for reply in t.replies()] == [(t.posts()[0].ts, "shop/web: stuck again")]


def test_what_earns_a_reply(timeline):
    t = timeline(mention="SONCALL")
    serving = replica("web", 99, on="w1")
    t.put(serving)
    t.stick("web")
    t.run("6m")
    for cpu, memory in (("1", "99Gi"), ("9", "1Gi"), ("1", "99Gi")):  # the second time, the cause is no news
        t.stick("web", cpu=cpu, memory=memory, meta={"creationTimestamp": stamp()})
        t.run("6m", every="2m")
    t.stick("web", range(9), "1", "99Gi")
    t.run("1m")
    t.stick("web", [9], "1", "99Gi")
    t.run("1m")
    t.remove(serving)
    t.run("1m")
    assert [reply.title for reply in t.replies()] == [
        "shop/web: the cause has changed",
        "shop/web: it has grown to 10 stuck pods <!subteam^SONCALL>",
        "shop/web: no replica is ready any more <!subteam^SONCALL>",
    ]


def test_edits_are_bounded(timeline):
    t = timeline()
    t.stick("web", range(20))
    t.run("6m")
    for number in range(20, 60):
        t.stick("web", [number])
        t.run("10s", every="10s")
    t.run("1m")
    [alert] = t.posts()
    assert "60 Pending" in alert.text
    assert all(later - earlier >= timedelta(minutes=1) for earlier, later in pairwise(alert.edits))


def test_reminders_stop_when_acknowledged(timeline):
    t = timeline()
    t.stick("web")
    t.run("50h", every="1h")
    assert [reply.title[:21] for reply in t.replies()] == ["shop/web: still stuck"] * 2
    t.click(t.posts()[0].payload, "Acknowledge")
    t.run("50h", every="1h")
    assert len(t.replies()) == 2
    assert "Acknowledged by <@UCLICKER>" in t.posts()[0].text


def test_a_storm_is_grouped_and_is_kept_up_to_date(timeline):
    t = timeline()
    t.tick()
    pods = [stuck for i in range(3) for stuck in t.stick(f"early{i}")]
    t.run("30s")
    pods += [stuck for i in range(6) for stuck in t.stick(f"storm{i}")]
    pods += t.stick("late", cpu="1", memory="99Gi")
    t.run("7m")
    *singles, group = t.posts()
    assert (len(singles), group.title) == (3, "7 workloads stuck, 7 down: 2 causes, most often not enough CPU")
    t.run("50h", every="1h")
    assert len([reply for reply in t.replies() if reply.thread == group.ts]) == 2
    t.click(group.payload, "Acknowledge")
    t.remove(pods.pop())
    t.run("25h", every="1h")
    assert "No longer stuck: shop/late" in group.text
    assert len([reply for reply in t.replies() if reply.thread == group.ts]) == 2
    assert group.title.startswith("6 of 7 workloads still stuck")
    t.ask("mute storm1 1h")
    t.run("1m")
    assert "Muted: shop/storm1" in group.text
    t.start(pods.pop())
    t.remove(*pods)
    t.run("4m")
    assert group.title == "Resolved: 7 workloads"
    assert "6 × its pods were removed without running · 1 × its pods started" in group.text


def test_the_backlog_at_a_first_start_is_grouped(timeline):
    t = timeline()
    t.stick("a")
    t.stick("b")
    t.now += timedelta(hours=1)
    t.tick()
    assert [post.title for post in t.posts()] == ["2 workloads stuck, 2 down: not enough CPU"]


def test_a_stale_view_resolves_nothing_and_is_told_once(timeline):
    t = timeline()
    pods = t.stick("web")
    t.run("6m")
    t.set_availability(Availability.STALE)
    t.run("4m")
    assert len(t.posts()) == 1
    assert "last known, 4 min ago" in t.ask("")
    t.remove(*pods)
    t.run("10m")
    t.restart()
    t.set_availability(Availability.LOADING)
    t.run("10m")
    assert [post.title for post in t.posts()] == [
        "shop/web is down, 0 of 1 ready: not enough CPU",
        "Cannot see the cluster",
    ]
    t.set_availability(Availability.CURRENT)
    t.run("10m")
    assert [post.title[:20] for post in t.posts()] == [
        "Resolved: shop/web, ",
        "Cannot see the clust",
        "The cluster is in vi",
    ]


def test_a_scan_in_which_nothing_changed_writes_nothing(timeline, monkeypatch):
    t = timeline()
    t.stick("web")
    t.run("6m")
    t.stick("web", [1])
    t.bot.scanner.scan()
    writes = []
    monkeypatch.setattr(t.bot.database, "leading", lambda: writes.append(1))
    t.now += timedelta(seconds=10)
    t.bot.scanner.scan()
    assert writes == []


def test_a_replacement_tells_of_its_predecessor(timeline):
    t = timeline()
    mark = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "EvictionByEvictionAPI",
        "lastTransitionTime": stamp(),
    }
    t.remove(replica("web", 7, on="w1", status={"conditions": [mark]}))  # seen only as it went
    t.stick("web")
    t.run("6m")
    assert "It replaces shop/web-v1-7, which was evicted" in t.click(t.posts()[0].payload, "Details")[0]
    t.cluster.forget(t.now)
    assert "shop/web-v1-7" in t.ask("disruptions")
    assert "1 evicted" in t.ask("digest")


def test_history_and_the_last_diagnosis_until_they_are_pruned(timeline):
    t = timeline(retention="30d")
    pods = t.stick("web")
    t.stick("lasting")
    t.run("6m")
    t.remove(*pods)
    t.run("3m")
    assert "2 incidents" in t.ask("history shop")
    assert "1 incident on" in t.ask("history deploy/web")
    gone = t.ask("web-v1-0")
    assert "is gone" in gone
    assert "The pod asks for 9 CPUs" in gone
    t.run("31d", every="23h")
    t.bot.retention.prune()
    assert "1 incident on" in t.ask("history")
    assert "No namespace, workload or pod" in t.ask("web-v1-0")
    assert "no longer on record" not in t.click(t.posts("lasting")[0].payload, "Details")[0]


def test_a_trickle_after_a_storm_is_not_grouped(timeline):
    t = timeline(stuck_after="0s")
    t.tick()
    for i in range(9):
        t.stick(f"storm{i}")
    for i in range(3):
        t.run("50s", every="50s")
        t.stick(f"later{i}")
    t.tick()
    assert [post.title.split()[0] for post in t.posts()] == ["10", "shop/later1", "shop/later2"]


def test_pods_that_are_merely_starting_are_no_growth(timeline):
    t = timeline()
    t.stick("web")
    t.run("6m")
    t.stick("web", range(1, 20), "10m", nodeName="w1")
    t.run("2m")
    assert t.replies() == []


def test_an_old_pod_that_restarts_is_timed_from_then(timeline):
    t = timeline()
    ran = {
        "containerStatuses": [{"name": "app", "restartCount": 1}],
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": stamp()}],
    }
    t.put(placed("old", status=ran, meta={"creationTimestamp": stamp(days=-30)}))
    t.run("5m")
    assert t.posts() == []


def test_downtime_does_not_age_a_new_pod(timeline):
    t = timeline()
    pods = t.stick("web")
    t.run("1m")
    t.now += timedelta(minutes=20)
    t.remove(*pods)
    t.stick("web", [1])
    t.restart()
    t.run("4m")
    assert t.posts() == []


def test_a_bug_in_one_diagnosis_silences_no_alert(timeline, monkeypatch, contained_bugs):
    monkeypatch.setattr("bot.diagnosis.diagnose.diagnose_not_started", None)
    t = timeline()
    t.put(placed("odd"))
    t.stick("web")
    t.run("6m")
    assert sorted(post.title for post in t.posts()) == [
        "shop/odd is stuck, 0 of 1 ready: cause not known",
        "shop/web is down, 0 of 1 ready: not enough CPU",
    ]
    contained_bugs.clear()


def test_the_cause_is_remembered_past_the_start_that_ends_it(timeline):
    t = timeline()
    [waiting] = t.stick("web")
    t.run("6m")
    t.put(waiting | {"spec": {"nodeName": "w1"}})
    t.run("1m")
    assert "its pods are about to start" in t.posts()[0].text
    t.start(waiting)
    t.run("3m")
    t.remove(waiting)
    for record in (t.posts("Resolved")[0].text, t.ask("history"), t.ask("web-v1-0")):
        assert ("The pod asks for 9 CPUs" in record, "starting" in record) == (True, False)
    assert "shop/web was stuck (not enough CPU)" in t.ask("digest")


def without_addresses(number):
    made = placed(f"web-v1-{number}", owner="ReplicaSet/web-v1", labels={"pod-template-hash": "v1"})
    made["spec"]["nodeName"] = f"w{number % 2 + 1}"
    return made, event(made, "FailedCreatePodSandBox", f'sandbox "{number:064x}": failed to assign an IP address')


def of_a_cron_job(number):
    return [pod(f"web-{29_000_000 + number}-x", "9", owner=f"Job/web-{29_000_000 + number}")]


@pytest.mark.parametrize("make", [without_addresses, of_a_cron_job])
def test_one_trouble_in_many_pods_is_told_once_and_counted_whole(timeline, make):
    t = timeline()
    t.put(*make(0))
    t.run("6m")
    t.put(*(item for number in range(1, 40) for item in make(number)))
    t.run("2m")
    assert [reply.title for reply in t.replies()] == ["shop/web: it has grown to 40 stuck pods"]
    for text in (t.posts()[0].text, t.ask("web")):
        assert text.count("IP addresses") + text.count("asks for 9 CPUs") == 1
    assert ("The same holds on w2" in t.ask("web -d")) == (make is without_addresses)


def scale_up(t, waiting):
    t.put(waiting, event(waiting, "TriggeredScaleUp", "pod triggered scale-up", lastTimestamp=stamp(t.now)))


def test_a_scale_up_after_a_gate_gets_its_whole_time(timeline):
    t = timeline()
    [waiting] = t.stick("train", schedulingGates=[{"name": "queue"}])
    t.run("40m", every="5m")
    del waiting["spec"]["schedulingGates"]
    t.put(waiting)
    t.run("1m")
    scale_up(t, waiting)
    t.run("14m")
    assert t.posts() == []
    t.run("2m")
    assert "overdue" in t.posts()[0].text


def test_a_scale_up_for_an_open_alert_is_not_overdue_at_once(timeline):
    t = timeline()
    [waiting] = t.stick("web")
    t.run("20m", every="5m")
    scale_up(t, waiting)
    t.run("14m")
    assert "overdue" not in t.posts()[0].text
    t.run("3m")
    assert "overdue" in t.posts()[0].text


def test_a_scale_up_that_is_asked_for_again_and_again_is_told(timeline):
    t = timeline()
    [waiting] = t.stick("web")
    for _ in range(3):
        scale_up(t, waiting)
        t.run("7m", every="1m")
    assert len(t.posts()) == 1


def test_a_slow_queue_that_moves_resolves(timeline):
    t = timeline()
    queue = t.stick("etl")
    t.run("6m")
    t.remove(queue.pop())
    for number in range(1, 10):
        queue += t.stick("etl", [number], schedulingGates=[{"name": "queue"}])
        if len(queue) > 3:
            t.start(queue.pop(0))
        t.run("5m", every="5m")
    [alert] = t.chat.all
    assert "It was: The pod asks for 9 CPUs" in alert.text


def test_gates_that_lift_again_and_again_do_not_stop_the_clock(timeline):
    t = timeline(waiting_after="30m")
    for number in range(10):
        [waiting] = t.stick("web", [number], schedulingGates=[{"name": "queue"}])
        t.run("1m", every="1m")
        del waiting["spec"]["schedulingGates"]
        t.put(waiting)
        t.run("3m", every="1m")
        t.remove(waiting)
    assert len(t.posts()) == 1


def test_an_absurd_number_of_replicas_is_just_a_number(timeline):
    t = timeline()
    many = controller("ReplicaSet", pod("web"), replicas=2_000_000_000)
    t.put(many, event(many, "FailedCreate", "forbidden: exceeded quota"))
    t.run("6m")
    assert "2,000,000,000 missing" in t.posts()[0].text
