"""`wait`, a Snapshot at a time, on a clock that the test moves."""

from datetime import timedelta

import pytest

from bot.cli.output import print_page
from bot.commands.wait import Waiting
from bot.commands.wait_targets import WaitTargets, likely_namespaces, parse_targets
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.errors import UsageError
from bot.model.kinds import Availability
from bot.views.reports.wait import progress_line, unfinished_page
from tests.support.autoscalers import node_claim, node_class, node_pool
from tests.support.objects import (
    RENDER_CONTEXT,
    builder_of,
    claim,
    container,
    controller,
    deployment,
    event,
    mounting,
    node,
    owned_by,
    placed,
    pod,
    replica,
    stamp,
    storage_class,
    words,
)
from tests.support.starting import CRASH_LOOP, ended, of_deployment, running_since, unready

NOW = RENDER_CONTEXT.now
KNOWN = ("Pod", "Event", *(kind.name for kind in kinds.CONTROLLERS))
JUST_MADE = {"creationTimestamp": stamp(NOW)}


def seen(items, seconds=0):
    return StuckWorkloads(builder_of(items, KNOWN).publish(), NOW + timedelta(seconds=seconds))


def awaited(items, *targets, namespace="", home="default"):
    return WaitTargets.of(parse_targets(targets, namespace), home, seen(items))


def end_of(states, target="shop"):
    """How the wait ends, and at which second. `states` are the objects, or a function from the second to them."""
    at = states if callable(states) else lambda _: states
    waiting = Waiting(awaited(at(0), target), timedelta(seconds=30))
    for second in range(0, 121, 2):
        statuses = waiting.look(seen(at(second), second))
        if all(each.is_done for each in statuses):
            return "whole", second
        if any(each.is_stuck for each in statuses):
            return "stuck", second
    return "waiting", words(*map(progress_line, statuses))


def counted(total, updated, available, **more):
    return {
        "replicas": total,
        "updatedReplicas": updated,
        "readyReplicas": available,
        "availableReplicas": available,
    } | more


def plain(kind, status, app="web", meta=None, **spec):
    return controller(kind, pod(app), status, meta, **spec)


def rolling(*new_pods, app="web", cpu="1", old_on=("w1",), **spec):
    """A Deployment with old pods that serve, and these of its new revision."""
    status = counted(len(old_on) + len(new_pods), len(new_pods), len(old_on))
    items = deployment(pod(app, "1"), pod(app, cpu), replicas=len(old_on), on=old_on, pending=0, status=status, **spec)
    return [*items, *new_pods]


def new(item, app="web"):
    item["metadata"] |= owned_by(f"ReplicaSet/{app}-v2")
    item["metadata"]["labels"] = {"app": app, "pod-template-hash": "v2"}
    return item


def ended_as(kind, message=""):
    return {"startTime": stamp(), "conditions": [{"type": kind, "status": "True", "message": message}]}


DAEMONS = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 2, "numberAvailable": 2}


@pytest.mark.parametrize(
    ("item", "is_whole"),
    {
        "all updated": (plain("Deployment", counted(3, 3, 3), replicas=3), True),
        "an old pod is left": (plain("Deployment", counted(4, 3, 3), replicas=3), False),
        "only old pods are ready": (plain("Deployment", counted(3, 0, 3), replicas=3), False),
        "within minReadySeconds": (plain("Deployment", counted(3, 3, 2, readyReplicas=3), replicas=3), False),
        "the change is not seen yet": (
            plain("Deployment", counted(3, 3, 3, observedGeneration=1), meta={"generation": 2}, replicas=3),
            False,
        ),
        "scaling down": (plain("StatefulSet", counted(3, 3, 3), replicas=2), False),
        "up to its partition": (
            plain("StatefulSet", counted(3, 1, 3), replicas=3, updateStrategy={"rollingUpdate": {"partition": 2}}),
            True,
        ),
        "short of its partition": (
            plain("StatefulSet", counted(3, 1, 3), replicas=3, updateStrategy={"rollingUpdate": {"partition": 1}}),
            False,
        ),
        "OnDelete": (plain("StatefulSet", counted(3, 0, 3), replicas=3, updateStrategy={"type": "OnDelete"}), False),
        "daemons updated": (plain("DaemonSet", DAEMONS | {"updatedNumberScheduled": 2}), True),
        "a daemon is old": (plain("DaemonSet", DAEMONS | {"updatedNumberScheduled": 1}), False),
        "a Job that runs": (plain("Job", {"active": 1, "ready": 1}), False),
        "a Job that is complete": (plain("Job", ended_as("Complete")), True),
        "a pod that is ready": (pod("web", on="w1"), True),
    }.values(),
)
def test_what_is_whole(item, is_whole):
    items = [node("w1"), item]
    [status] = Waiting(awaited(items, "shop/web"), timedelta()).look(seen(items))
    assert status.progress.is_whole is is_whole


def test_it_gives_up_on_a_pod_that_fits_nowhere():
    assert end_of([node("w1"), *rolling(new(pod("web-a", "9")), cpu="9")]) == ("stuck", 30)


@pytest.mark.parametrize(
    "between_steps",
    {
        "the scheduler has yet to see a pod": rolling(new(pod("web-a", meta=JUST_MADE))),
        "a controller has yet to make a pod": [
            plain("StatefulSet", counted(1, 1, 1, observedGeneration=1), meta={"generation": 1}, replicas=2),
            pod("web-0", on="w1", owner="StatefulSet/web"),
        ],
    }.values(),
)
def test_a_moment_s_trouble_is_neither_told_nor_acted_on(between_steps):
    waiting = Waiting(awaited(between_steps, "shop/web"), timedelta())
    [at_first], [soon], [later] = (waiting.look(seen(between_steps, second)) for second in (0, 2, 4))
    assert at_first.is_in_trouble
    assert [(each.is_held, each.is_stuck) for each in (soon, later)] == [(False, False), (True, True)]
    assert [";" in words(progress_line(each)) for each in (soon, later)] == [False, True]


def test_a_rollout_that_keeps_moving_is_not_held():
    def at(done):
        return [plain("Deployment", counted(9, 9, done), replicas=9), replica("web", done)]

    waiting = Waiting(awaited(at(0), "shop/web"), timedelta())
    statuses = [waiting.look(seen(at(done), 2 * done))[0] for done in range(8)]
    assert all(each.is_in_trouble and not each.is_held for each in statuses)


def test_it_waits_for_a_node_that_is_coming():
    cloud = [node_pool(), node_class(), node_claim("apps-x", 9, cpu="16")]
    items = [
        node("w1"),
        *cloud,
        *rolling(new(pod("web-a", "9", meta={"creationTimestamp": stamp(minutes=9)})), cpu="9"),
    ]
    assert end_of(items) == (
        "waiting",
        "shop/web: 1 of 1 updated, 0 of them ready, 1 old pod left; a node is on its way",
    )


def test_it_waits_for_a_pull():
    pulling = new(placed("web-a", "ContainerCreating", meta=JUST_MADE))
    items = [node("w1"), *rolling(pulling), event(pulling, "Pulling", 'Pulling image "a:2"', 9, type="Normal")]
    assert end_of(items)[0] == "waiting"


@pytest.mark.parametrize(("reason", "end"), [("Provisioning", "waiting"), ("ProvisioningFailed", "stuck")])
def test_it_waits_for_a_volume_while_it_is_being_made(reason, end):
    data = claim("data")
    storage = [storage_class(waits=False), data, event(data, reason, "the volume of shop/data", 9)]
    assert end_of([node("w1"), *storage, *rolling(new(pod("web-a", volumes=mounting("data"))))])[0] == end


def test_a_bad_image_is_not_excused_by_another_rollout():
    bad = new(placed("web-a", "ErrImagePull", 'failed to resolve reference "a:typo": not found'))
    slow = new(placed("api-a", "ContainerCreating", meta=JUST_MADE), "api")
    assert end_of([node("w1"), *rolling(bad), *rolling(slow, app="api")]) == ("stuck", 30)


@pytest.mark.parametrize(("cpu", "end"), [("2", "waiting"), ("3", "stuck")])
def test_it_waits_for_room_that_another_rollout_will_free(cpu, end):
    starting = new(placed("api-a", "ContainerCreating", cpu="1", meta=JUST_MADE), "api")
    cluster = [node("w1", "5"), pod("cache", "2", on="w1", namespace="data"), *rolling(starting, app="api")]
    assert end_of([*cluster, *rolling(new(pod("web-a", cpu)), cpu=cpu)])[0] == end


def test_it_gives_the_autoscaler_time_to_notice():
    made = {"creationTimestamp": stamp(NOW, seconds=-60)}
    items = [node("w1"), node_pool(), node_class(), *rolling(new(pod("web-a", "9", meta=made)), cpu="9")]
    assert end_of(items) == ("stuck", 90)


def test_it_waits_for_any_pod_that_is_leaving_until_its_grace_is_over():
    blue = pod("blue", "3", on="w1", namespace="data", meta={"deletionTimestamp": stamp(NOW, seconds=60)})
    assert end_of([node("w1"), blue, *rolling(new(pod("web-a", "2")), cpu="2")]) == ("stuck", 90)


def test_a_registry_that_is_away_gets_longer_than_a_wrong_tag():
    away = new(placed("web-a", "ErrImagePull", "unexpected status from HEAD request: 503 Service Unavailable"))
    assert end_of([node("w1"), *rolling(away)]) == ("stuck", 90)


def test_an_operator_that_is_replacing_a_pod_is_not_done():
    def broker(number, **meta):
        return pod(f"kafka-{number}", on="w1", owner="StrimziPodSet.core.strimzi.io/kafka", meta=meta)

    leaving = broker(0, deletionTimestamp=stamp(NOW, minutes=5))
    assert end_of([node("w1"), leaving, broker(1)], "shop/kafka") == ("waiting", "shop/kafka: 1 of 2 ready")
    assert end_of([node("w1"), broker(0), broker(1)], "shop/kafka") == ("whole", 10)


def told(items, capsys):
    statuses = Waiting(awaited(items, "shop/web"), timedelta()).look(seen(items))
    print_page(unfinished_page(statuses, seen(items), RENDER_CONTEXT, seconds=0, details=False), RENDER_CONTEXT)
    return capsys.readouterr().out


def test_old_pods_under_on_delete_are_named_and_an_old_such_update_is_left_out(capsys):
    old = pod("web-0", on="w1", owner="StatefulSet/web", labels={"controller-revision-hash": "web-1"})
    status, made = counted(1, 0, 1, updateRevision="web-2"), {"creationTimestamp": stamp(days=-9)}
    items = [node("w1"), old, plain("StatefulSet", status, meta=made, replicas=1, updateStrategy={"type": "OnDelete"})]
    assert "kubectl -n shop delete pod web-0" in told(items, capsys)
    items.append(plain("Deployment", {}, "api"))
    assert [each.name for each in awaited(items, "shop").subjects(seen(items))] == ["api"]


@pytest.mark.parametrize("old_on", [["w1"], []], ids=["beside an old pod", "after the old pods have gone"])
def test_a_rollout_that_crashes_is_told_what_changed_and_how_to_go_back(capsys, old_on):
    def limited(size):
        return [container(cpu="100m", memory="128Mi", limits={"memory": size})]

    before, after = (pod("web", containers=limited(size)) for size in ("1Gi", "256Mi"))
    items = deployment(before, after, replicas=1, on=old_on, pending=0, status=counted(1 + len(old_on), 1, len(old_on)))
    killed = new(unready("web-a", CRASH_LOOP, ended(137, "OOMKilled"), restarts=3, containers=limited("256Mi")))
    said = told([node("w1"), *items, killed], capsys)
    assert "This rollout limited the memory of `app` to 256Mi" in said
    assert "kubectl -n shop rollout undo deployment/web --to-revision=1" in said
    assert "kubectl -n shop logs web-a -c app" in said


def test_a_crash_loop_is_stuck_though_it_is_ready_for_moments():
    crashing = new(unready("web-a", CRASH_LOOP, ended(1), restarts=3))
    whole = [plain("Deployment", counted(1, 1, 1), replicas=1), replica("web", 0, on="w1")]
    failing = [plain("Deployment", counted(1, 1, 0), replicas=1), crashing]
    assert end_of(lambda second: [node("w1"), *(whole if second % 20 in (4, 6) else failing)]) == ("stuck", 98)


@pytest.mark.parametrize(("made", "second"), [(JUST_MADE, 10), ({}, 0)])
def test_only_new_pods_have_to_stay_ready(made, second):
    items = [node("w1"), plain("Deployment", counted(1, 1, 1), replicas=1), replica("web", 0, on="w1", meta=made)]
    assert end_of(items) == ("whole", second)


def test_old_pods_that_crash_do_not_fail_their_cure():
    old = unready("web-old", CRASH_LOOP, ended(1), restarts=9, **of_deployment("web"))
    assert (
        end_of([node("w1"), old, *rolling(new(placed("web-a", "ContainerCreating", meta=JUST_MADE)))])[0] == "waiting"
    )


def test_a_startup_probe_says_how_long_a_start_may_take():
    loading = new(unready("web-a", running_since(-20), since=-20))
    assert end_of([node("w1"), *rolling(loading)]) == ("stuck", 90)
    loading["status"]["containerStatuses"][0]["started"] = False
    assert end_of([node("w1"), *rolling(loading)])[0] == "waiting"


def test_each_step_forward_starts_the_clock_again():
    def at(second):
        done = min(second // 20, 3)
        items = [node("w1"), plain("Deployment", counted(3, 3, done), replicas=3)]
        return items if done == 3 else [*items, replica("web", done, "9")]

    assert end_of(at) == ("whole", 60)


@pytest.mark.parametrize(
    ("item", "second"),
    [
        (plain("Job", ended_as("Failed", "Job has reached the specified backoff limit")), 0),
        (plain("Job", {}, suspend=True), 30),
        (plain("Deployment", counted(3, 0, 3), replicas=3, paused=True), 30),
    ],
)
def test_what_halts_without_a_stuck_pod(item, second):
    assert end_of([node("w1"), item], "shop/web") == ("stuck", second)


def test_a_workload_that_is_deleted_is_not_whole():
    before = [node("w1"), plain("Deployment", counted(1, 1, 0), replicas=1)]
    assert end_of(lambda second: [node("w1"), replica("web", 0, on="w1")] if second else before, "shop/web") == (
        "stuck",
        32,
    )


def test_a_namespace_is_what_serves_and_what_is_new():
    old = {"creationTimestamp": stamp(hours=-5)}
    items = [
        plain("Deployment", {}, meta=old),
        plain("Job", {}, "migrate", JUST_MADE),
        plain("Job", ended_as("Failed"), "last-week", old),
        plain("CronJob", {}, "nightly", JUST_MADE),
        plain("Job", {}, "nightly-1", JUST_MADE | owned_by("CronJob/nightly")),
        pod("forgotten", meta=old),
        pod("elsewhere", namespace="data", meta=JUST_MADE),
    ]
    assert [each.name for each in awaited(items, "shop").subjects(seen(items))] == ["web", "migrate"]
    assert [each.name for each in awaited(items, "job/nightly-1").named] == ["nightly-1"]


TWINS = [controller("Deployment", pod("web", namespace=name)) for name in ("shop", "staging")]


def test_a_name_is_that_of_the_kubeconfig_s_namespace_first():
    assert [each.namespace for each in awaited(TWINS, "deploy", "web", home="shop").named] == ["shop"]


@pytest.mark.parametrize(
    ("targets", "error"),
    [
        (["web"], "2 workloads are named web"),
        (["shop/wbe"], "No namespace, workload or pod is named shop/wbe"),
        (["data"], "The namespace data has no workload to wait for"),
        (["shop/nightly"], "is a CronJob"),
        ([], "Say what to wait for"),
        (["shop/web", ""], "Say what to wait for"),
    ],
)
def test_targets_that_would_pass_for_nothing_are_refused(targets, error):
    items = [
        *TWINS,
        plain("CronJob", {}, "nightly"),
        pod("old", namespace="data", meta={"creationTimestamp": stamp(days=-1)}),
    ]
    with pytest.raises(UsageError, match=error):
        awaited(items, *targets)


def test_pods_alone_do_not_vouch_for_a_deployment_that_is_forbidden():
    builder = builder_of([replica("web", 0, on="w1")])
    builder.set_availability(kinds.DEPLOYMENT, Availability.FORBIDDEN)
    stuck_workloads = StuckWorkloads(builder.publish(), NOW)
    with pytest.raises(UsageError, match="This needs deployments"):
        WaitTargets.of(parse_targets(["shop"], ""), "shop", stuck_workloads).subjects(stuck_workloads)


def test_where_to_look_first():
    targets = parse_targets(["shop/web", "deploy/api", "data/sts/db"], "")
    assert likely_namespaces(targets, "home") == ("shop", "home", "data")
