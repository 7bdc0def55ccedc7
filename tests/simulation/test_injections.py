"""What admission did to a live pod, it does to the next."""

from bot.model.workloads import Workload
from bot.simulation.refusals import refusals_of
from bot.simulation.replicas import shape_of
from tests.support.objects import GPU, builder_of, container, controller, deployment, pod, thing

WEB = Workload("shop", "Deployment", "web")
RESTRICTED = thing("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})


def next_pod(live, new=None, written=None, *, annotations=None, beside=()):
    """`live` is the spec of a pod that was made from `written`. Returns the shape that `new` would get."""
    written = written or pod("web")
    items = deployment(written, replicas=1, on=["w1"], pending=0)
    [running] = [item for item in items if item["kind"] == "Pod"]
    running["spec"] = running["spec"] | live
    running["metadata"]["annotations"] = annotations or {}
    items[-1] = controller("Deployment", new or written)
    snapshot = builder_of([*items, *beside]).publish()
    template = snapshot.controller(*WEB).template
    return shape_of(WEB, template, "v2", snapshot, like=snapshot.pods["shop"].values()), snapshot


def test_a_sidecar_and_an_added_request_come_again():
    app = container(cpu="100m", memory="128Mi", more={"vpc.amazonaws.com/pod-eni": "1"})
    shape, _ = next_pod({"containers": [app, container("istio-proxy", cpu="500m")]}, pod("web", cpu="1"))
    assert shape.needs.requests["cpu"] == 1500
    assert shape.needs.requests["vpc.amazonaws.com/pod-eni"] == 1


def test_a_container_that_the_template_has_dropped_does_not():
    written = pod("web", containers=[container(), container("logs")])
    shape, _ = next_pod({}, pod("web"), written)
    assert [each.name for each in shape.needs.spec.containers] == ["app"]


def test_a_resize_in_place_does_not_last_but_a_vertical_autoscaler_s_figure_does():
    live = {"containers": [container(cpu="2", memory="128Mi")]}
    assert next_pod(live)[0].needs.requests["cpu"] == 100
    assert next_pod(live, annotations={"vpaUpdates": "container 0: cpu request"})[0].needs.requests["cpu"] == 2000


def test_a_default_is_that_of_the_limit_range_as_it_is_now():
    written = pod("web", containers=[container()])
    note = {"kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu request for container app"}
    rules = thing("LimitRange", "rules", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "3"}}]})
    live = {"containers": [container(cpu="1")]}
    assert next_pod(live, written=written, annotations=note, beside=[rules])[0].needs.requests["cpu"] == 3000
    assert next_pod(live, written=written, annotations=note)[0].needs.requests["cpu"] == 1000


def test_a_toleration_for_a_device_comes_only_with_a_request_for_it():
    written = pod("web", more={GPU: "1"})
    live = {"tolerations": [{"key": GPU, "operator": "Exists"}, {"key": "spot", "operator": "Exists"}]}
    with_device, without = (next_pod(live, new, written)[0].needs.spec.tolerations for new in (written, pod("web")))
    assert {GPU, "spot"} <= {toleration.key for toleration in with_device}
    assert {GPU, "spot"} & {toleration.key for toleration in without} == {"spot"}


def test_a_policy_that_secures_pods_secures_a_new_container_too():
    careful = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    live = {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(securityContext=careful)],
    }
    shape, snapshot = next_pod(live, pod("web", containers=[container(), container("logs")]), beside=[RESTRICTED])
    assert list(refusals_of(shape, snapshot)) == []


def test_an_injected_container_is_held_to_the_namespace_s_level():
    privileged = container("istio-init", securityContext={"capabilities": {"add": ["NET_ADMIN"]}})
    baseline = thing("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "baseline"}})
    shape, snapshot = next_pod({"initContainers": [privileged]}, beside=[baseline])
    assert [refusal.reason.name for refusal in refusals_of(shape, snapshot)] == ["POD_SECURITY"]
