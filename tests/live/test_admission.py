"""The real API server as judge: of what admission makes of a pod, of its refusals, and of the patches that end them."""

import json
import random
from collections import Counter

import pytest

from bot.cluster.api import Api
from bot.cluster.config_maps import config_map_names
from bot.cluster.kubeconfig import find_access
from bot.fixes.compliance import ways_to_comply
from bot.model.pods import Pod
from bot.model.workloads import Workload
from bot.scheduling.changes import PatchTemplate
from bot.scheduling.index import NodeIndex
from bot.scheduling.pending_pods import PendingPods
from bot.signals.refusal import admission_error
from bot.simulation.objects import PutObject
from bot.simulation.quota import QuotaUsage
from bot.simulation.refusals import refusals_of
from bot.simulation.replicas import shape_of
from tests.support.control_plane import ControlPlane, Refused
from tests.support.objects import builder_of, controller, decoded, event, first_finding, node, pod, thing
from tests.support.programs import eventually

PODS_IN_EACH = 20
ENFORCE = "pod-security.kubernetes.io/enforce"
SIZES = {"cpu": ("50m", "200m", "1", "2"), "memory": ("64Mi", "256Mi", "1Gi", "4Gi")}
CLASSES = (
    thing("PriorityClass", "urgent", value=1000),
    thing("PriorityClass", "everyday", value=10, globalDefault=True),
    thing(
        "RuntimeClass",
        "sandbox",
        handler="runsc",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]},
    ),
)
EITHER_SETTINGS = (
    {"runAsNonRoot": True},
    {"runAsNonRoot": False},
    {"runAsUser": 0},
    {"runAsUser": 1000},
    {"seccompProfile": {"type": "Unconfined"}},
    {"seccompProfile": {"type": "Localhost", "localhostProfile": "audit.json"}},
    {"appArmorProfile": {"type": "Unconfined"}},
    {"seLinuxOptions": {"type": "container_engine_t"}},
    {"seLinuxOptions": {"user": "system_u", "level": "s0"}},
)
CONTAINER_SETTINGS = (
    {"privileged": True, "allowPrivilegeEscalation": True},
    {"capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}},
    {"capabilities": {"add": ["CHOWN"], "drop": ["NET_RAW"]}},
    {"capabilities": {"add": ["NET_ADMIN", "KILL"]}},
)
POD_SETTINGS = tuple(
    {"sysctls": [{"name": name, "value": "1"}]}
    for name in ("net.ipv4.tcp_syncookies", "net.ipv4.tcp_keepalive_time", "net.core.somaxconn")
)
POD_FIELDS = (
    {"hostPID": True},
    {"hostIPC": True},
    {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]},
    {"volumes": [{"name": "share", "nfs": {"server": "nas", "path": "/"}}]},
    {"volumes": [{"name": "scratch", "emptyDir": {}}]},
    *({"serviceAccountName": name} for name in ("checkout", "chekout", "ledger")),
    *({"priorityClassName": name} for name in ("urgent", "urgnet", "gone", "system-node-critical")),
    *({"runtimeClassName": name} for name in ("sandbox", "sandbx")),
    *({"nodeSelector": pairs} for pairs in ({"pool": "shop"}, {"pool": "batch"}, {"sandbox": "no"})),
)


@pytest.fixture(scope="module")
def server(tmp_path_factory, kubernetes_programs):
    with ControlPlane(tmp_path_factory.mktemp("admission"), scheduling=False, admits_in_full=True) as plane:
        plane.create(*CLASSES)
        yield plane


def drawn_rule(r, rule_type):
    rule = {"type": rule_type}
    for resource, sizes in SIZES.items():
        fields = ("min", "defaultRequest", "default", "max") if rule_type == "Container" else ("min", "max")
        figures = sorted(r.choices(range(len(sizes)), k=len(fields)))
        for field, at in zip(fields, figures, strict=True):
            if r.random() < 0.3:
                rule.setdefault(field, {})[resource] = sizes[at]
        if r.random() < 0.2 and not any(resource in rule.get(field, ()) for field in fields):
            rule.setdefault("maxLimitRequestRatio", {})[resource] = r.choice(("1", "2", "4"))
    return rule


def drawn_namespace(r, name):
    labels = {ENFORCE: r.choice(("privileged", "baseline", "restricted", "restricted"))} if r.random() < 0.6 else {}
    if r.random() < 0.3:
        labels[f"{ENFORCE}-version"] = r.choice(("v1.21", "v1.24", "v1.28", "v1.33"))
    annotations = {"scheduler.alpha.kubernetes.io/node-selector": "pool=shop"} if r.random() < 0.25 else {}
    items = [thing("Namespace", name, meta={"labels": labels, "annotations": annotations})]
    items += [thing("ServiceAccount", account, name) for account in ("default", "checkout")]
    if rules := [drawn_rule(r, kind) for kind, chance in (("Container", 0.7), ("Pod", 0.25)) if r.random() < chance]:
        items.append(thing("LimitRange", "house-rules", name, spec={"limits": rules}))
    if r.random() < 0.35:
        hard = {line: "1Ti" for line in ("cpu", "requests.memory", "limits.cpu", "limits.memory") if r.random() < 0.4}
        hard["requests.cpu" if r.random() < 0.3 else "pods"] = "2"
        status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
        items.append(thing("ResourceQuota", "team", name, spec={"hard": hard}, status=status))
    return items


def drawn_settings(r, careful, choices):
    settings = dict(careful) if r.random() < 0.75 else {}
    return settings | (r.choice(choices) if r.random() < 0.2 else {})


def drawn_container(r, name):
    resources = {"requests": {}, "limits": {}}
    for resource, sizes in SIZES.items():
        for side, at in zip(resources, sorted(r.choices(range(len(sizes)), k=2)), strict=True):
            if r.random() < 0.6:
                resources[side][resource] = sizes[at]
    careful = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    context = drawn_settings(r, careful, EITHER_SETTINGS + CONTAINER_SETTINGS)
    ports = [{"containerPort": 8080, "hostPort": 8080}] if name == "app" and r.random() < 0.08 else []
    return {"name": name, "image": "app:1", "resources": resources, "securityContext": context, "ports": ports}


def drawn_spec(r):
    spec = {"containers": [drawn_container(r, name) for name in ("app", "logs")[: r.randint(1, 2)]]}
    if r.random() < 0.25:
        spec["initContainers"] = [drawn_container(r, "setup") | r.choice(({}, {"restartPolicy": "Always"}))]
    careful = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    spec["securityContext"] = drawn_settings(r, careful, EITHER_SETTINGS + POD_SETTINGS)
    if r.random() < 0.05 and "sysctls" not in spec["securityContext"]:
        spec["hostNetwork"] = True
    for _ in range(r.choice((0, 0, 1, 2))):
        spec |= r.choice(POD_FIELDS)
    return spec


def offered(server, namespace, spec):
    """The pod as it would be stored, or the refusal."""
    body = {"metadata": {"name": "web"}, "spec": spec}
    try:
        stored = server.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", body)
    except Refused as refusal:
        return None, admission_error(str(refusal).replace('\\"', '"'))
    return decoded([json.loads(stored)])[0][1], None


def patched_by_server(server, deployment, patch):
    path = server.path(deployment) + "?dryRun=All"
    server.create(deployment)
    answer = server.request("PATCH", path, {"spec": {"template": {"spec": patch}}}, patch_type="strategic-merge")
    server.delete(deployment)
    return json.loads(answer)["spec"]["template"]["spec"]


def what_placing_reads(pod):
    spec = pod.spec
    return pod.requests, pod.shape.needs.limits, spec.node_selector, set(spec.tolerations), spec.priority


def test_drawn_pods_are_admitted_refused_and_mended_as_the_api_server_has_it(server, pytestconfig):
    first, count = pytestconfig.getoption("--first-seed"), pytestconfig.getoption("--clusters") * 3
    draws = {f"drawn-{seed}": random.Random(seed) for seed in range(first, first + count)}
    worlds = {name: drawn_namespace(r, name) for name, r in draws.items()}
    for item in (item for items in worlds.values() for item in items):
        server.create(item)
        if item["kind"] == "ResourceQuota":
            server.set_status(item, item["status"])
    last = thing("ResourceQuota", "none", "default", spec={"hard": {"pods": "0"}})
    server.create(thing("ServiceAccount", "default", "default"), last)
    server.set_status(last, {"hard": {"pods": "0"}, "used": {"pods": "0"}})
    eventually(lambda: "exceeded quota" in str(offered(server, "default", pod("web")["spec"])[1]))

    seen = Counter()
    for namespace, r in draws.items():
        for _ in range(PODS_IN_EACH):
            seen[judged(server, worlds[namespace], drawn_spec(r))] += 1
    assert seen["admitted"] > count
    assert seen["mended"] > count


def judged(server, world, spec):
    namespace = world[0]["metadata"]["name"]
    deployment = controller("Deployment", pod("web", namespace=namespace, **spec), replicas=0)
    snapshot = builder_of([*CLASSES, *world, deployment]).publish()
    workload = Workload(namespace, "Deployment", "web")
    source = snapshot.controller(*workload)
    ours = Pod("web", shape_of(workload, source.template, "v1", snapshot))
    refusals = [*refusals_of(ours.shape, snapshot), *filter(None, [QuotaUsage(snapshot).refusal(ours)])]
    stored, refusal = offered(server, namespace, spec)
    if stored:
        assert refusals == [], (spec, world)
        assert what_placing_reads(ours) == what_placing_reads(stored), (spec, world)
        return "admitted"
    assert refusal.reason in [each.reason for each in refusals], (refusal.message, spec, world)

    for proposal in ways_to_comply(source, PendingPods(NodeIndex(snapshot), workload, [ours])):
        patches = [change.patch for change in proposal.changes if isinstance(change, PatchTemplate)]
        if patches and not any(isinstance(change, PutObject) for change in proposal.changes):
            _, left = offered(server, namespace, patched_by_server(server, deployment, patches[0]))
            assert left is None or left.exceeded, (left.message, patches, spec, world)  # room in a quota is the trial's
            return "mended"
    return "refused"


def test_only_the_names_of_config_maps_are_asked_for(server):
    server.request(
        "POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": "settings"}, "data": {"A": "b"}}
    )
    api = Api(find_access(str(server.kubeconfig), None))
    [default, new] = config_map_names(api, ["default", "not-made-yet"])
    assert (default.name, default.names) == ("default", {"settings", "kube-root-ca.crt"})
    assert new.names == {"kube-root-ca.crt"}


def test_a_job_is_made_again_by_the_pipeline_in_its_fix(server):
    variables = [{"name": "MODE", "value": "never read"}]
    template = pod("web", namespace="default", restartPolicy="Never", priorityClassName="urgnet")
    template["spec"]["containers"][0]["env"] = variables
    job = server.create(controller("Job", template))
    failure = event(job, "FailedCreate", "no PriorityClass with name urgnet was found")
    [fix] = first_finding([node("w1"), *CLASSES, job, failure]).fixes
    pipeline = fix.advice.notes[0].facts["line"].text
    server.run(["bash", "-o", "pipefail", "-c", pipeline])
    spec = server.get(job)["spec"]["template"]["spec"]
    assert (spec["priorityClassName"], spec["containers"][0]["env"]) == ("urgent", variables)
