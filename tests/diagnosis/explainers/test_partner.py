import pytest

from tests.support.objects import (
    beside,
    claim,
    commands_of,
    complete,
    controller,
    costs_of,
    deployment,
    first_finding,
    node,
    pod,
    thing,
    words,
)

NODES = [node("w1", labels={"pool": "general"}), node("w2", labels={"pool": "general"})]
PREFERENCE = "make the affinity to `app=cache` a preference"
STOPPED = controller("Deployment", pod("cache"), replicas=0)


def finding_beside(*items, app="cache"):
    return first_finding([*NODES, *items, *deployment(pod("web", affinity=beside(app)), replicas=2, pending=2)])


def test_a_partner_in_another_namespace():
    [fix, *_] = finding_beside(pod("cache", on="w1", namespace="data")).fixes
    [command] = fix.advice.commands
    assert fix.advice.complete
    assert '"namespaces":["data"]' in command.argv[-1]
    assert command.namespace == "data"  # so only those who may see it are shown the command


def test_yaml_does_not_name_the_other_namespace():
    helm = {"annotations": {"meta.helm.sh/release-name": "shop"}}
    web = deployment(pod("web", affinity=beside("cache")), replicas=1, meta=helm)
    [fix, *_] = first_finding([*NODES, pod("cache", on="w1", namespace="vault"), *web]).fixes
    assert "NAMESPACE_OF_THOSE_PODS" in fix.advice.yaml
    assert "vault" not in fix.advice.yaml


def test_of_two_namespaces_neither_is_chosen():
    caches = [pod("cache", on="w1", namespace=name) for name in ("prod", "staging")]
    assert complete(finding_beside(*caches)) == [PREFERENCE]


@pytest.mark.parametrize(
    ("written", "labels", "first"),
    [
        ("cahce", {"app": "cache"}, "run beside `app=cache` instead of `app=cahce`"),
        (
            "cache",
            {"app.kubernetes.io/name": "cache"},
            "run beside `app.kubernetes.io/name=cache` instead of `app=cache`",
        ),
        ("cache", {"app": "cache-2"}, PREFERENCE),
    ],
)
def test_a_label_is_corrected_only_if_it_is_a_slip(written, labels, first):
    assert complete(finding_beside(pod("cache", on="w1", labels=labels), app=written))[0] == first


def test_its_own_stopped_partner_comes_before_a_stranger():
    [fix, *_] = finding_beside(STOPPED, pod("cache", on="w1", namespace="data")).fixes
    assert commands_of(fix) == ["kubectl -n shop scale deployment/cache --replicas=1"]
    assert fix.advice.complete
    assert "guess" in costs_of(fix)


def test_an_autoscaler_gives_the_size():
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "cache"}, "minReplicas": 2}
    finding = finding_beside(STOPPED, thing("HorizontalPodAutoscaler", "cache", spec=spec))
    assert complete(finding)[0] == "scale shop/cache up to 2 replicas"


def test_claims_give_the_size():
    stopped = controller("StatefulSet", pod("cache"), replicas=0, volumeClaimTemplates=[{"metadata": {"name": "d"}}])
    finding = finding_beside(stopped, *(claim(f"d-cache-{n}", volumeName=f"pv-{n}") for n in range(3)))
    assert commands_of(finding.fixes[0]) == ["kubectl -n shop scale statefulset/cache --replicas=3"]


def test_a_partner_that_would_not_fit_is_no_promise():
    assert complete(finding_beside(controller("Deployment", pod("cache", "9"), replicas=0))) == [PREFERENCE]


def test_nor_is_one_that_may_land_out_of_reach():
    stopped = controller("Deployment", pod("cache", tolerations=[{"key": "db", "operator": "Exists"}]), replicas=0)
    assert complete(finding_beside(node("x1", taints=["db"]), stopped)) == [PREFERENCE]


def test_a_stuck_partner_gets_its_own_first_fix():
    [fix, *_] = finding_beside(*deployment(pod("cache", nodeSelector={"pool": "genreal"}), replicas=1)).fixes
    assert words(fix.advice.text).endswith("select `pool=general` instead of `pool=genreal`")
    assert commands_of(fix)[0].startswith("kubectl -n shop patch deployment/cache")
    assert fix.advice.complete


def test_a_partner_without_pods_is_named():
    finding = finding_beside(controller("Deployment", pod("cache"), replicas=1))
    assert words(finding.fixes[0].advice.text) == "get shop/cache running first"
