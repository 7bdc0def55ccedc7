import json

import pytest

from tests.support.objects import (
    commands_of,
    container,
    costs_of,
    deployment,
    first_finding,
    node,
    pod,
    thing,
    told,
    usage,
    words,
)

NOTE = {"vpaUpdates": "Pod resources updated by web: container 0: cpu request, memory request"}
DELETE = "kubectl -n shop delete pod web-v1-1 --ignore-not-found --wait=false"


def autoscaler(*policies, mode="Auto", least="1Gi"):
    spec = {
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "updatePolicy": {"updateMode": mode},
        "resourcePolicy": {"containerPolicies": list(policies)},
    }
    recommended = {"containerName": "app", "target": {"cpu": "1", "memory": "40Gi"}, "lowerBound": {"memory": least}}
    status = {"recommendation": {"containerRecommendations": [recommended]}}
    return thing("VerticalPodAutoscaler", "web", spec=spec, status=status)


def finding_with(*items, cpu="1", memory="40Gi"):
    """One pod runs as the template has it, and the autoscaler has made the next one larger."""
    web = deployment(pod("web", "1", "2Gi"), replicas=2, on=["w1"])
    [stuck] = [item for item in web if item["metadata"]["name"] == "web-v1-1"]
    stuck["spec"]["containers"] = [container(cpu=cpu, memory=memory)]
    stuck["metadata"]["annotations"] = NOTE
    return first_finding([node("w1"), *items, *web])


def policies_in(fix):
    return json.loads(fix.advice.commands[0].argv[-1])["spec"]["resourcePolicy"]["containerPolicies"]


def test_the_first_fix_caps_it_and_deletes_the_stuck_pod():
    [fix, *_] = finding_with(autoscaler()).fixes
    assert commands_of(fix)[0].startswith("kubectl -n shop patch verticalpodautoscaler/web --type=merge -p")
    assert commands_of(fix)[1:] == [DELETE]
    assert policies_in(fix) == [{"containerName": "app", "maxAllowed": {"memory": "14Gi"}}]
    assert fix.advice.complete
    assert "It restarts" not in costs_of(fix)


def test_other_policies_stay_and_the_default_one_is_inherited():
    proxy = {"containerName": "proxy", "mode": "Off", "newField": 1}
    default = {"containerName": "*", "controlledValues": "RequestsOnly", "minAllowed": {"memory": "20Gi"}}
    own = default | {"containerName": "app", "minAllowed": {"memory": "14Gi"}, "maxAllowed": {"memory": "14Gi"}}
    assert policies_in(finding_with(autoscaler(proxy, default)).fixes[0]) == [proxy, default, own]


def test_two_resources_make_one_patch():
    [fix, *_] = finding_with(autoscaler(), cpu="5").fixes
    assert policies_in(fix) == [{"containerName": "app", "maxAllowed": {"cpu": "3", "memory": "14Gi"}}]
    assert commands_of(fix)[1:] == [DELETE]


def test_a_lower_cap_is_not_raised():
    capped = {"containerName": "app", "maxAllowed": {"memory": "8Gi"}}
    assert policies_in(finding_with(autoscaler(capped)).fixes[0]) == [capped]


def test_never_below_use():
    assert "cap the" not in told(finding_with(autoscaler(), usage("web-v1-0", "100m", "15Gi")))


def test_below_its_lower_bound_a_node_that_would_do_comes_first():
    finding = finding_with(autoscaler(least="14500Mi"), memory="15Gi")
    assert words(finding.fixes[0].advice.text).startswith("add a node")


def test_a_managed_one_is_changed_at_its_source():
    managed = autoscaler()
    managed["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    [fix, *_] = finding_with(managed).fixes
    assert ("maxAllowed" in fix.advice.yaml, fix.advice.commands) == (True, ())


def test_one_that_is_not_in_view_gets_words_and_no_edit():
    finding = finding_with()
    assert "`maxAllowed`" in words(finding.fixes[0].advice.text)
    assert not any(fix.advice.commands for fix in finding.fixes)


@pytest.mark.parametrize(
    "idle", [autoscaler(mode="Off"), autoscaler({"containerName": "*", "controlledResources": ["cpu"]})]
)
def test_one_that_does_not_set_the_request_is_left_alone(idle):
    finding = first_finding([node("w1"), idle, *deployment(pod("web", "1", "20Gi"), replicas=1)])
    assert commands_of(finding.fixes[0]) == [
        "kubectl -n shop set resources deployment/web -c app --requests=memory=16Gi"
    ]


def test_no_undo_is_offered_that_it_would_overrule():
    web = deployment(pod("web", "1", "2Gi"), pod("web", "1", "40Gi"), replicas=1, on=["w1"])
    assert not any(idea.is_undo for fix in first_finding([node("w1"), autoscaler(), *web]).fixes for idea in fix.ideas)
