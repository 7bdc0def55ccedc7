"""A quota wants figures that an operator's template lacks."""

import yaml

from tests.support.objects import (
    commands_of,
    complete,
    container,
    costs_of,
    deployment,
    first_finding,
    node,
    owned_by,
    pod,
    thing,
    told,
    words,
)

OPERATED = owned_by("Function.example.com/web")
APP = container(cpu="200m", memory="512Mi", limits={"cpu": "1", "memory": "512Mi"})
CREATE = "create a LimitRange with defaults for `proxy`"


def refused(*containers, meta=OPERATED):
    items = deployment(pod("web", containers=list(containers)), replicas=2, pending=0, meta=meta)
    message = 'pods "web" is forbidden: failed quota: team: must specify limits.memory for: proxy'
    items[0]["spec"]["replicas"] = 2
    items[0]["status"]["conditions"] = [
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    ]
    return items


def finding_with(*items, memory="10Gi"):
    hard = {"limits.cpu": "20", "limits.memory": memory}
    return first_finding([node("w1"), thing("ResourceQuota", "team", spec={"hard": hard}), *items])


def created(fix):
    return yaml.safe_load(fix.advice.yaml)


def test_a_limit_range_comes_first_and_has_been_tried():
    finding = finding_with(*refused(APP, container("proxy", cpu="25m")))
    fix = finding.fixes[0]
    assert complete(finding) == [CREATE]
    assert commands_of(fix)[0] == "kubectl -n shop create -f -"
    assert created(fix)["spec"]["limits"] == [
        {
            "type": "Container",
            "defaultRequest": {"cpu": "25m", "memory": "256Mi"},
            "default": {"cpu": "100m", "memory": "256Mi"},
        }
    ]
    assert costs_of(fix).startswith("The figures are a guess. They hold for any container in the namespace")


def test_the_custom_resource_is_the_other_way():
    finding = finding_with(*refused(APP, container("proxy")))
    assert words(finding.fixes[1].advice.text).startswith("set the figures for `proxy` in the Function `web`")


def test_the_default_limit_is_not_below_any_request():
    finding = finding_with(*refused(APP, container("proxy", "2", "1Gi"), container("agent", "50m", "64Mi")))
    assert created(finding.fixes[0])["spec"]["limits"][0]["default"] == {"cpu": "2", "memory": "1Gi"}


def test_the_defaults_count_against_the_quota():
    finding = finding_with(*refused(APP, container("proxy")), memory="1Gi")
    assert words(finding.fixes[0].advice.text).startswith(f"{CREATE} and raise")


def test_a_guess_at_the_application_s_memory_is_no_proof():
    finding = finding_with(*refused(container("proxy")))
    assert complete(finding) == []
    assert "It may need much more memory." in costs_of(finding.fixes[0])


def test_a_template_that_people_write_is_edited_instead():
    finding = finding_with(*refused(APP, container("proxy"), meta=None))
    assert words(finding.fixes[0].advice.text).startswith("give `proxy` ")
    assert "LimitRange" not in told(finding)


def test_a_neighbour_that_the_default_limit_would_shut_out_is_named():
    neighbour = pod("batch", on="w1", containers=[container("cruncher", cpu="2")])
    finding = finding_with(*refused(APP, container("proxy")), neighbour)
    assert "Pods with `cruncher` would be refused" in costs_of(finding.fixes[0])
