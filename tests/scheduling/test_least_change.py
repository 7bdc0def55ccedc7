"""The part of a request or a rule that is at fault is mended, and the rest is kept."""

import pytest

from tests.support.objects import (
    ZONE,
    commands_of,
    complete,
    container,
    costs_of,
    deployment,
    first_finding,
    node,
    pod,
    spread,
    thing,
)

ZONES = [node("w1"), node("w2", zone="b")]
APP = container("app", "2", "10Gi")


def with_default(resource, amount, *, replicas=2, least=None, **spec):
    """The container `helper` names no resources, and its pods show what admission gave it."""
    items = deployment(pod("web", **spec), replicas=replicas, pending=replicas)
    given = container("helper", more={resource: amount}, limits={resource: amount})
    for item in items:
        if item["kind"] == "Pod":
            for field in spec:
                item["spec"][field] = [each | given if each["name"] == "helper" else each for each in spec[field]]
            note = f"LimitRanger plugin set: {resource} request for container helper"
            item["metadata"]["annotations"] = {"kubernetes.io/limit-ranger": note}
    limit = {"type": "Container", "default": {resource: amount}, "min": {resource: least} if least else {}}
    return first_finding([*ZONES, thing("LimitRange", "rules", spec={"limits": [limit]}), *items])


@pytest.mark.parametrize(("resource", "default", "fits"), [("memory", "8Gi", "6Gi"), ("cpu", "3", "2")])
@pytest.mark.parametrize("order", [1, -1])
def test_the_helper_is_sized_and_the_program_is_not(resource, default, fits, order):
    [fix, *_] = with_default(resource, default, containers=[APP, container("helper")][::order]).fixes
    assert commands_of(fix) == [f"kubectl -n shop set resources deployment/web -c helper --requests={resource}={fits}"]
    assert fix.advice.complete
    assert "guess" in costs_of(fix)


@pytest.mark.parametrize(("fields", "fits"), [({}, "10Gi"), ({"restartPolicy": "Always"}, "6Gi")])
def test_an_init_container_or_a_sidecar(fields, fits):
    finding = with_default("memory", "64Gi", containers=[APP], initContainers=[container("helper", **fields)])
    assert complete(finding)[0] == f"request {fits} of memory for `helper`"


def test_it_is_made_small_enough_for_every_replica():
    finding = with_default("memory", "16Gi", replicas=4, containers=[container("app", "1", "6Gi"), container("helper")])
    assert complete(finding)[0] == "request 1.5Gi of memory for `helper`"


def test_not_below_the_minimum():
    finding = with_default("memory", "8Gi", least="7Gi", containers=[APP, container("helper")])
    assert "request 6Gi of memory for `helper`" not in complete(finding)


def test_min_domains_comes_before_the_whole_spread():
    web = pod("web", topologySpreadConstraints=spread("web", minDomains=3))
    assert complete(first_finding([*ZONES, *deployment(web, replicas=4, on=["w1", "w2"], pending=2)])) == [
        f"lower `minDomains` to 2 in the spread over `{ZONE}`",
        f"make the spread over `{ZONE}` a preference (ScheduleAnyway)",
    ]


def test_and_before_an_undo_if_the_rollout_brought_it():
    web = pod("web", topologySpreadConstraints=spread("web", minDomains=3))
    finding = first_finding([*ZONES, *deployment(pod("web"), web, replicas=2, on=["w1", "w2"])])
    assert complete(finding)[0].startswith("lower `minDomains` to 2")


@pytest.mark.parametrize("key", ["failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zoen"])
def test_a_spread_s_key_is_corrected(key):
    finding = first_finding([*ZONES, *deployment(pod("web", topologySpreadConstraints=spread("web", key)), replicas=1)])
    assert complete(finding)[0] == f"spread over `{ZONE}` instead of `{key}`"
