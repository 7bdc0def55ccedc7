"""Names of queues, devices and schedulers that are slips for others."""

import pytest

from tests.support.devices import claim_template, device, device_class, from_template, resource_slice, wanting
from tests.support.objects import (
    RENDER_CONTEXT,
    commands_of,
    costs_of,
    deployment,
    first_finding,
    node,
    pod,
    stuck_workloads_of,
    told,
)
from tests.support.queues import cluster_queue, flavor, local_queue, volcano_group, volcano_pod, volcano_queue, workload

GPUS = [node("w1"), device_class(), resource_slice("w1", device())]


def queued(*items):
    [stuck] = stuck_workloads_of(items).worst_first(RENDER_CONTEXT.now, lambda each: True)
    return stuck.diagnoses[0].finding


def test_a_misspelt_device_claim_template_is_corrected():
    items = [*GPUS, claim_template("one-gpu"), *deployment(pod("web", **from_template("onegpu")), replicas=1)]
    fix = first_finding(items).fixes[0]
    assert '"resourceClaimTemplateName":"one-gpu"' in commands_of(fix)[0]
    assert fix.is_tried


def test_a_device_claim_template_in_another_namespace_is_named():
    items = [*GPUS, claim_template("gpu", namespace="ml"), pod("web", **from_template())]
    assert "There is ml/gpu" in told(first_finding(items))


def test_a_misspelt_device_class_is_replaced_in_the_template():
    items = [
        node("w1"),
        device_class("large"),
        claim_template("gpu", wanting(of="lagre")),
        pod("web", **from_template()),
    ]
    assert 's/"deviceClassName": "lagre"/"deviceClassName": "large"/' in costs_of(first_finding(items).fixes[0])


@pytest.mark.parametrize(("written", "meant"), [("default-schedular", "default-scheduler"), ("volcnao", "volcano")])
def test_a_misspelt_scheduler_is_corrected(written, meant):
    items = [node("w1"), pod("other", on="w1", schedulerName="volcano")]
    fix = first_finding([*items, *deployment(pod("web", schedulerName=written), replicas=1)]).fixes[0]
    assert f'"schedulerName":"{meant}"' in commands_of(fix)[0]


def test_the_name_of_a_cluster_queue_stands_for_the_local_queue_that_leads_to_it():
    queues = [local_queue(), local_queue("other", to="production"), local_queue("research", namespace="ml")]
    said = told(queued(workload("sweep", 1, queueName="research"), *queues))
    assert "to `training`" in said
    assert "There is ml/research" in said


def test_a_misspelt_flavor_is_patched():
    items = [workload("sweep", 1), local_queue(), cluster_queue(inactive="missing"), flavor("A-100")]
    [command] = commands_of(queued(*items).fixes[0])
    assert command.endswith('[{"op":"replace","path":"/spec/resourceGroups/0/flavors/0/name","value":"A-100"}]')


def test_a_pod_group_is_moved_to_the_queue_that_was_meant():
    items = [volcano_group("resnet", 2, owner="", queue="speach"), volcano_pod("resnet", 0), volcano_queue()]
    [command] = commands_of(queued(*items).fixes[0])
    assert command.endswith('{"spec":{"queue":"speech"}}')
