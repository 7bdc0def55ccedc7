import pytest

from tests.support.objects import container, decoded, pod

SIDECAR = {"restartPolicy": "Always"}


def resized(held, allocated, **status):
    report = {"name": "app", "resources": {"requests": {"cpu": held}}, "allocatedResources": {"cpu": allocated}}
    return {"containerStatuses": [report], **status}


CASES = {
    "containers add up": ({"containers": [container(cpu="1"), container("b", "2")]}, 3000),
    "an init container runs alone": ({"initContainers": [container("i", "5"), container("j", "4")]}, 5000),
    "a sidecar adds to the containers": ({"initContainers": [container("s", "2", **SIDECAR)]}, 3000),
    "and to later init containers": ({"initContainers": [container("s", "2", **SIDECAR), container("i", "5")]}, 7000),
    "but not to earlier ones": ({"initContainers": [container("i", "5"), container("s", "2", **SIDECAR)]}, 5000),
    "pod-level requests replace the sum": ({"resources": {"requests": {"cpu": "4"}}}, 4000),
    "overhead comes on top": ({"resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "250m"}}, 4250),
    "a shrinking pod still holds its room": ({"status": resized("3", "2")}, 3000),
    "a growing pod claims its new size": ({"status": resized("500m", "500m")}, 1000),
    "a pod that shrinks as a whole still holds what it had": (
        {"resources": {"requests": {"cpu": "1"}}, "status": {"resources": {"requests": {"cpu": "3"}}}},
        3000,
    ),
    "unless that is infeasible": (
        {
            "status": resized(
                "500m", "500m", conditions=[{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]
            )
        },
        500,
    ),
}


@pytest.mark.parametrize(("fields", "millicores"), CASES.values(), ids=CASES)
def test_requests(fields, millicores):
    [(_, found)] = decoded([pod("p", "1", None, on="w1", **fields)])
    assert found.requests == {"cpu": millicores, "pods": 1}


def test_overhead_raises_only_limits_that_exist():
    [(_, found)] = decoded(
        [pod("p", containers=[container(limits={"cpu": "2"})], overhead={"cpu": "1", "memory": "1Gi"})]
    )
    assert found.shape.needs.limits == {"cpu": 3000}
