import pytest

from bot.model import builder as builder_module
from bot.model import kinds
from tests.support.objects import (
    T0,
    builder_of,
    controller,
    decoded,
    down,
    event,
    node,
    owned_by,
    pod,
    replica,
    stamp,
    stuck_workloads_of,
)


def put(builder, *items):
    for kind, item in decoded(items):
        builder.put(kind, item)


def test_a_published_snapshot_never_changes():
    builder = builder_of([node("w1"), pod("a", "1", on="w1")])
    before = builder.publish()
    put(builder, pod("b", "2", on="w1"))
    builder.delete(*decoded([pod("a", "1", on="w1")])[0])
    after = builder.publish()
    assert (before.requested("w1")["cpu"], list(before.pods["shop"])) == (1000, ["a"])
    assert (after.requested("w1")["cpu"], list(after.pods["shop"])) == (2000, ["b"])


def test_a_heartbeat_is_no_change():
    builder = builder_of([node("w1")])
    before, again = builder.publish(), node("w1")
    again["status"]["conditions"][0]["lastHeartbeatTime"] = "2026-03-02T11:00:00Z"
    put(builder, again)
    assert builder.publish() is before


def test_replicas_share_one_shape():
    snapshot = builder_of([replica("web", i, on=f"w{i}") for i in range(50)]).publish()
    assert [len(pods) for pods in snapshot.members.values()] == [50]


def test_totals_follow_pods_that_move_grow_end_and_go():
    builder = builder_of([pod("a", "1", on="w1"), pod("b", "2", on="w1")])

    def cpu():
        return {name: totals.requests["cpu"] for name, totals in builder.publish().totals.items()}

    assert cpu() == {"w1": 3000}
    put(builder, pod("b", "2", on="w2"))
    assert cpu() == {"w1": 1000, "w2": 2000}
    put(builder, pod("a", "4", on="w1"))
    assert cpu() == {"w1": 4000, "w2": 2000}
    put(builder, pod("a", "4", on="w1") | {"status": {"phase": "Succeeded"}})
    assert cpu() == {"w2": 2000}
    builder.delete(*decoded([pod("b", "2", on="w2")])[0])
    assert cpu() == {}


def test_only_a_pod_that_stops_in_time_on_a_live_node_is_leaving():
    def stopping(name, on, seconds):
        return pod(name, on=on, meta={"deletionTimestamp": stamp(seconds=seconds)})

    builder = builder_of([node("w1"), down("w2"), pod("a", on="w1"), pod("stays", on="w1")])
    before = builder.publish()
    put(builder, stopping("a", "w1", 30), stopping("overdue", "w1", -30), stopping("lost", "w2", 30))
    snapshot = builder.publish()
    assert [each.name for each in snapshot.terminating_pods()] == ["a", "overdue", "lost"]
    assert [each.name for each in snapshot.leaving_pods(T0)] == ["a"]
    assert not before.leaving_pods(T0)
    assert not snapshot.without(snapshot.leaving_pods(T0)).leaving_pods(T0)
    builder.delete(*decoded([stopping("a", "w1", 30)])[0])
    assert not builder.publish().leaving_pods(T0)


def test_pods_read_while_loading_are_totalled_once_all_are_read():
    builder = builder_module.Builder()
    builder.set_availability(kinds.POD, kinds.Availability.LOADING)
    put(builder, pod("a", "1", on="w1"))
    builder.publish()
    builder.set_availability(kinds.POD, kinds.Availability.CURRENT)
    assert builder.publish().requested("w1")["cpu"] == 1000


def test_a_relist_leaves_nothing_of_what_is_gone():
    stuck = pod("a", labels={"app": "x"})
    builder = builder_of([stuck, event(stuck, "FailedScheduling", "no"), pod("b", on="w1")])
    builder.publish()
    builder.keep_only(kinds.POD, "", set())
    snapshot = builder.publish()
    assert not any(
        (
            snapshot.pods,
            snapshot.pending,
            snapshot.by_node,
            snapshot.totals,
            snapshot.members,
            snapshot.tagged,
            snapshot.events,
        )
    )


def test_a_flood_of_events_is_bounded_and_spares_stuck_pods(monkeypatch):
    monkeypatch.setattr(builder_module, "MOST_EVENT_SUBJECTS", 50)
    stuck = pod("stuck")
    builder = builder_module.Builder(clock=lambda: T0)
    put(builder, stuck, event(stuck, "FailedScheduling", "kept"))
    put(builder, *(event(pod(f"gone-{i}"), "Failed", "x") for i in range(500)))
    snapshot = builder.publish()
    assert len(snapshot.events) <= 52
    assert [each.message for each in snapshot.events_of_pod(snapshot.pod("shop", "stuck"))] == ["kept"]


@pytest.mark.parametrize(
    ("items", "label"),
    [
        ([replica("web", 1)], "Deployment/web"),
        (
            [pod("p", owner="ReplicaSet/r"), controller("ReplicaSet", pod("r"), meta=owned_by("Rollout/canary"))],
            "Rollout/canary",
        ),
        (
            [pod("p", owner="Job/n-1"), controller("Job", pod("n-1"), meta=owned_by("CronJob/nightly"))],
            "CronJob/nightly",
        ),
        ([pod("p", owner="Job/nightly-29540160")], "CronJob/nightly"),
        ([pod("p", owner="Job/load-20260302"), controller("Job", pod("load-20260302"))], "Job/load-20260302"),
        ([pod("p", labels={"dag_id": "etl"})], "Pods/etl"),
        ([pod("p", owner="Workflow/w-x1", labels={"workflows.argoproj.io/cron-workflow": "w"})], "Pods/w"),
        ([pod("p", meta={"generateName": "runner-"})], "Pods/runner"),
        ([pod("p")], "Pod/p"),
    ],
)
def test_workloads(items, label):
    assert [each.label for each in stuck_workloads_of(items).workloads] == [label]
