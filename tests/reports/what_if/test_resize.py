"""`what-if resize`."""

import pytest

from bot.model.errors import UsageError
from tests.support.autoscalers import condition, node_claim, node_class, node_pool, pool_node
from tests.support.objects import GPU, away_from, container, controller, deployment, node, pod, thing, usage
from tests.support.what_if import Asked, failing, quota, serving

NODES = [node(name, more={GPU: "2"}) for name in ("w1", "w2", "w3")]
ONE_AT_A_TIME = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
SET = "kubectl -n shop set resources deployment/web -c app"


def web(memory="2Gi", limit=None, on=("w1", "w2"), others=(), **options):
    containers = [*others, container("app", "500m", memory, limits=limit and {"memory": limit})]
    return deployment(pod("web", containers=containers), replicas=len(on), on=on, pending=0, **options)


def resize(words, *items):
    return Asked(f"what-if resize {words}", [*NODES, *items])


STUCK = deployment(pod("web", memory="2Gi"), pod("web", memory="20Gi"), replicas=3, on=["w1", "w2"])


def test_in_the_middle_of_a_stuck_rollout():
    answer = resize("web memory=12Gi", *STUCK)
    assert answer.verdict == "Yes. With 12Gi, all 3 replicas would run. Up to 14Gi fits today."
    assert answer.commands == [f"{SET} --requests=memory=12Gi"]


def test_a_no_never_shows_the_command_for_that_size():
    answer = resize("web memory=18Gi", *STUCK)
    assert answer.verdict == "No: with 18Gi the rollout would not finish. Up to 14Gi fits today."
    assert [line.strip() for line in answer.text.splitlines() if "kubectl" in line] == [f"{SET} --requests=memory=14Gi"]


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("web memory", "Up to 16Gi fits today."),
        ("web", "Up to 16Gi, or up to 4 CPUs, fits today."),
        ("web cpu=2 gpu=1", "Yes. With 2 CPUs and 1 nvidia.com/gpu, all 2 replicas would run."),
        ("web gpu=3", "No: with 3 nvidia.com/gpu the rollout would not finish. Up to 2 nvidia.com/gpu fits today."),
        ("deploy web to 3 GB", "Yes. With 3Gi, all 2 replicas would run."),
    ],
)
def test_verdicts(words, verdict):
    assert resize(words, *web()).verdict.startswith(verdict)


def test_the_most_is_no_less_than_what_was_asked_and_fits():
    items = [*web(), *(pod(f"big-{name}", memory="1300Mi", on=name) for name in ("w1", "w2", "w3"))]
    assert "Up to 14Gi" in resize("web memory=12Gi", *items).verdict
    assert "Up to 14.5Gi" in resize("web memory=14.5Gi", *items).verdict


def test_old_pods_in_the_way():
    answer = resize("web memory=15Gi", *web(on=("w1", "w2", "w3")))
    assert "Its own old pods are in the way" in answer.text
    assert answer.data["why"]["fixes"][0]["text"].startswith("Let old pods go first")
    assert resize("web memory=15Gi", *web(on=("w1", "w2", "w3"), strategy=ONE_AT_A_TIME)).data["fits"]


def test_where_no_rollout_would_finish():
    items = serving("web", "1", ["w1", "w2", "w3"], affinity=away_from("web"))
    assert resize("web memory", *items).verdict == "No: a rollout would not finish, whatever memory it asks for."
    assert resize("web memory=1Gi", *items).verdict == "No: with 1Gi the rollout would not finish."


def test_the_size_that_it_has_starts_no_rollout():
    answer = resize("web memory=2048Mi", *web())
    assert (answer.data["fits"], answer.commands) == (True, [])
    assert not resize("web memory=20Gi", *STUCK).data["fits"]


def test_a_quota_must_hold_the_surge():
    answer = resize("web memory=5Gi", *web(), quota("compute", requests_memory=("4Gi", "11Gi")))
    assert (answer.data["why"]["cause"], answer.data["most"]) == ("quota", {"memory": int(4.5 * 2**30)})


def test_a_limit_rises_with_the_request_and_counts_against_its_quota():
    assert resize("web memory=4Gi", *web(limit="3Gi")).commands == [f"{SET} --requests=memory=4Gi --limits=memory=4Gi"]
    assert resize("web memory=1Gi", *web(limit="3Gi")).commands == [f"{SET} --requests=memory=1Gi"]
    assert resize("web memory=5Gi", *web(limit="3Gi"), quota("q", limits_memory=("6Gi", "10Gi"))).stuck


def test_a_limit_range_bounds_it_on_both_sides():
    rule = {"type": "Container", "min": {"memory": "9Gi"}, "max": {"memory": "11Gi"}, "default": {"memory": "10Gi"}}
    items = [*web("9Gi"), thing("LimitRange", "sizes", spec={"limits": [rule]})]
    assert resize("web memory=11Gi", *items).commands == [f"{SET} --requests=memory=11Gi --limits=memory=11Gi"]
    for size in ("1Gi", "12Gi"):
        data = resize(f"web memory={size}", *items).data
        assert (data["why"]["cause"], data["most"]) == ("admission", {"memory": 11 * 2**30})


def test_the_main_container_is_named():
    items = web(others=[container("proxy", "1", "128Mi")])
    assert "container `app`" in resize("web memory=3Gi", *items).text
    assert resize("web cpu=2", *items).data["container"] == "proxy"
    assert resize("web memory=3Gi -c proxy", *items).data["container"] == "proxy"


def test_what_helm_manages_is_changed_there():
    data = resize("web memory=3Gi", *web(meta={"annotations": {"meta.helm.sh/release-name": "shop"}})).data
    assert data["commands"] == []
    assert "memory: 3Gi" in data["yaml"]


def test_a_stateful_set_s_stuck_pod_is_deleted_too():
    def member(ordinal, revision, memory, on=None):
        labels = {"app": "db", "controller-revision-hash": revision}
        return pod(f"db-{ordinal}", memory=memory, on=on, labels=labels, owner="StatefulSet/db")

    db = controller("StatefulSet", pod("db", memory="20Gi"), {"updateRevision": "db-2"}, replicas=2)
    resized, deleted = resize("db memory=12Gi", db, member(0, "db-1", "2Gi", "w1"), member(1, "db-2", "20Gi")).commands
    assert ("--requests=memory=12Gi" in resized, "delete pod db-1" in deleted) == (True, True)


def test_a_daemon_set_must_fit_on_its_fullest_node():
    labels = {"app": "agent", "controller-revision-hash": "1"}
    agents = [pod(f"agent-{name}", on=name, labels=labels, owner="DaemonSet/agent") for name in ("w1", "w2", "w3")]
    items = [controller("DaemonSet", pod("agent")), *agents, pod("big", memory="12Gi", on="w2")]
    assert resize("agent memory=1Gi", *items).verdict == "Yes. With 1Gi, all 3 pods would run. Up to 4Gi fits today."


def test_an_autoscaler_would_bring_a_larger_node():
    joined = node_claim("apps-1", -100, condition("Initialized", "True"), node_name="k1")
    items = [pool_node("k1"), node_class(), joined, node_pool(), *web(on=("k1",))]
    verdict = Asked("what-if resize web memory=40Gi", items).verdict
    assert verdict == "Yes, once an autoscaler adds 1 node. With 40Gi, its 1 replica would run. Up to 14Gi fits today."


def test_what_cannot_start_gets_no_yes():
    missing = resize("web memory=3Gi", *failing(web(), "ErrImagePull", "not found"))
    assert (missing.verdict, missing.commands) == ("No: with 3Gi the rollout would not finish.", [])
    assert resize("web memory=3Gi", *failing(web(), "CrashLoopBackOff")).verdict.startswith("Not sure")


def test_less_than_it_uses_gets_no_yes():
    answer = resize("web memory=1Gi", *web(), usage("web-v1-0", "100m", "1536Mi"))
    assert (answer.data["fits"], answer.commands) == (None, [])
    assert "It has been seen to use 1.5Gi" in answer.text


def test_refusals():
    with pytest.raises(UsageError, match=r"no container named db\. It has: app"):
        resize("web memory=1Gi -c db", *web())
    recommendation = {"containerRecommendations": [{"containerName": "app", "target": {"memory": "2Gi"}}]}
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}}
    autoscaler = thing("VerticalPodAutoscaler", "web", spec=spec, status={"recommendation": recommendation})
    with pytest.raises(UsageError, match="A VerticalPodAutoscaler sets the memory"):
        resize("web memory=1Gi", *web(), autoscaler)
