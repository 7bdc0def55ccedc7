"""Two teams share a namespace, and their work has no pod yet."""

import pytest

from bot.diagnosis.states.queued import FRONT_OF_LINE
from bot.model import kinds
from bot.model.kinds import Availability
from tests.support.objects import container, owned_by, stamp, thing
from tests.support.queues import (
    KUEUE,
    admitted,
    cluster_queue,
    condition,
    flavor,
    local_queue,
    pod_set,
    volcano_group,
    volcano_queue,
    workload,
)
from tests.support.slack import text_of

ROUTES = [{"channel": "CZIRCON", "labels": {"team": "zircon"}}, {"channel": "CMAPLE", "labels": "team!=zircon"}]
ZIRCON = {"labels": {"team": "zircon"}}
MAPLE = {"labels": {"team": "maple"}}
JOB_SET = "JobSet.jobset.x-k8s.io/train"
SHORT = "insufficient unused quota"


@pytest.fixture
def shared(sqlite_timeline):
    def make(**settings):
        made = sqlite_timeline(**{"routes": ROUTES, "waiting_after": "5m", **settings})
        for kind in (*kinds.OF_QUEUES, *kinds.CONTROLLERS):
            made.cluster.set_availability(kind, Availability.CURRENT)
        made.put(thing("Namespace", "shop"), flavor(), local_queue(), cluster_queue())
        made.directory.members = {"UZIRCON": ["CZIRCON"], "UMAPLE": ["CMAPLE"]}
        made.tick()
        return made

    return make


def controller(kind, name, spec, *, owner="", labels=None, status=None):
    metadata = {"name": name, "namespace": "shop", "creationTimestamp": stamp(), "labels": labels or {}}
    version = "batch/v1" if kind.endswith("Job") else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": metadata | owned_by(owner), "spec": spec, "status": status}


def template(meta):
    return {"template": {"metadata": meta, "spec": {"containers": [container("1")]}}}


def refused_replica_set(owner):
    failure = condition("ReplicaFailure", message='pods "x" is forbidden: no', reason="FailedCreate")
    return controller("ReplicaSet", "train-v2", template(ZIRCON), owner=owner, status={"conditions": [failure]})


def alerted(story, saying=""):
    """Without the platform's request for help, since a queue's quota is for it to raise."""
    return [post.channel for post in story.posts(saying) if "help is needed" not in post.title]


def everything_read_in(story, team):
    channel = f"C{team}"
    read = [story.ask(text, channel) for text in ("", "shop", "history", "digest")]
    return [*read, text_of(story.home(f"U{team}")), " ".join(post.text for post in story.posts(channel=channel))]


WORK = {
    "a JobSet": [workload("train", pod_set(16, meta=ZIRCON), owner=JOB_SET)],
    "only its workers have the label": [
        workload("train", pod_set(1, name="head"), pod_set(16, meta=ZIRCON), owner="RayJob.ray.io/train")
    ],
    "a CronJob's run": [workload("run", pod_set(16, meta=ZIRCON), owner="Job/train-29000000")],
    "a Job that Kueue has not seen": [
        controller("Job", "train", {"suspend": True, **template(ZIRCON)}, labels={f"{KUEUE}/queue-name": "training"})
    ],
    "a Rollout whose pods are refused": [refused_replica_set("Rollout.argoproj.io/train")],
    "a Deployment whose last revision had no label": [
        refused_replica_set("Deployment/train"),
        controller("ReplicaSet", "train-v1", {"replicas": 0, **template({})}, owner="Deployment/train"),
    ],
}


@pytest.mark.parametrize("objects", WORK.values(), ids=WORK)
def test_work_goes_by_the_labels_that_its_pods_would_have(shared, objects):
    story = shared()
    story.put(*objects)
    story.run("12m", every="3m")
    assert alerted(story) == ["CZIRCON"]
    assert [said for said in everything_read_in(story, "ZIRCON") if "shop/train" not in said] == []
    assert [said for said in everything_read_in(story, "MAPLE") if "train" in said] == []


@pytest.mark.parametrize(
    ("routes", "channel"), [(ROUTES, "CALERTS"), ([{"channel": "CMAPLE", "namespaces": ["shop"]}], "CMAPLE")]
)
def test_work_whose_labels_are_unknown_goes_only_with_its_whole_namespace(shared, routes, channel):
    story = shared(routes=routes, ignore_selectors=["team!=zircon"])
    story.put(volcano_queue(gpus=8), volcano_group("train", 2, gpus=16))
    story.run("6m", every="3m")
    assert alerted(story) == [channel]
    assert ("train" in story.ask("", "CMAPLE")) == (channel == "CMAPLE")


@pytest.mark.parametrize("meta", [{"labels": {"role": "filler"}}, {"annotations": {"why-pending/ignore": "true"}}])
def test_work_is_ignored_as_its_pods_would_be_and_hides_no_other(shared, meta):
    story = shared(ignore_selectors=["role=filler"])
    story.put(*(workload(f"filler-{i}", pod_set(16, meta=meta), owner=f"{JOB_SET}-{i}") for i in range(20)))
    story.put(workload("real", 16, minutes=1))
    story.run("9m", every="3m")
    assert story.sql("select name from incidents") == [("real",)]


def test_each_team_has_its_own_rest_of_a_line(shared):
    story = shared()
    for team, count in (("zircon", 30), ("maple", 17)):
        for i in range(count):
            meta = {"labels": {"team": team, "run": str(i)}}
            story.put(workload(f"{team}-{i}", pod_set(1, meta=meta), said=SHORT, minutes=-100 + i))
    story.run("6m", every="3m")
    counts = story.sql("select channel, count(*) from incidents group by channel order by channel")
    assert counts == [("CMAPLE", FRONT_OF_LINE + 1), ("CZIRCON", FRONT_OF_LINE + 1)]
    assert "(30 pods)" in story.ask("", "CZIRCON")
    assert "(17 pods)" in story.ask("", "CMAPLE")
    [(backlog,)] = story.sql("select name from incidents where kind = 'Queue' and channel = 'CZIRCON'")
    assert "20 more workloads wait in this line" in story.ask(backlog, "CZIRCON")
    assert "No namespace, workload or pod" in story.ask(backlog, "CMAPLE")
    assert "shop/zircon-25" in story.ask("zircon-25", "CZIRCON")
    assert "No namespace, workload or pod" in story.ask("zircon-25", "CMAPLE")
    assert [said for said in everything_read_in(story, "MAPLE") if "zircon" in said] == []
    assert [said for said in everything_read_in(story, "ZIRCON") if "maple" in said] == []


def test_a_neighbour_that_holds_quota_is_not_named(shared):
    story = shared()
    story.put(cluster_queue(used={"a100": 8}), admitted("secret", 5, meta=MAPLE), admitted("ours", 3, meta=ZIRCON))
    story.put(workload("train", pod_set(4, meta=ZIRCON), said=SHORT))
    story.run("6m", every="3m")
    [post] = story.posts()
    assert "held by another team's workload (5) and shop/ours (3)" in post.text
    assert [said for said in everything_read_in(story, "ZIRCON") if "secret" in said] == []
    assert "shop/secret (5)" in story.ask("train")


def test_a_list_of_problems_does_not_put_a_neighbour_in_another_namespace(shared):
    story = shared()
    story.put(cluster_queue(used={"a100": 8}), admitted("secret", 8, meta=MAPLE))
    story.put(*(workload(name, pod_set(4, meta=ZIRCON), said=SHORT) for name in ("train", "tune")))
    said = story.ask("", "CZIRCON")
    assert ("another team's workload" in said, "another namespace" in said, "secret" in said) == (True, False, False)


def test_a_neighbour_at_the_head_of_the_line_is_named_in_no_command(shared):
    story = shared()
    story.put(cluster_queue(queueingStrategy="StrictFIFO"), workload("secret", pod_set(16, meta=MAPLE), minutes=-9))
    story.put(workload("train", pod_set(4, meta=ZIRCON)))
    story.run("6m", every="3m")
    assert "job-secret-1" in story.ask("train --details")
    assert "secret" not in story.ask("train --details", "CZIRCON")
    assert [said for said in everything_read_in(story, "ZIRCON") if "secret" in said] == []


@pytest.mark.parametrize("selector", ["team!=zircon", "team=maple"])
@pytest.mark.parametrize("has_pods", [False, True])
def test_a_namespace_s_label_does_not_show_work_that_has_another(shared, selector, has_pods):
    story = shared(routes=[ROUTES[0], {"channel": "CMAPLE", "labels": selector}])
    story.put(thing("Namespace", "shop", meta=MAPLE), workload("unlabelled", 16))
    story.stick("web")
    if has_pods:
        story.stick("train", **ZIRCON)
    else:
        story.put(*WORK["a JobSet"])
    story.run("6m", every="3m")
    assert alerted(story, "shop/train") == ["CZIRCON"]
    read = everything_read_in(story, "MAPLE")
    assert [said for said in read if "shop/train" in said] == []
    assert [said for said in read if "shop/web" not in said or "shop/unlabelled" not in said] == []
