"""`fit --dry-run=server` against real admission: a webhook on loopback, a policy, and the built-in plugins."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.objects import as_list, container, controller, node, pod, thing
from tests.support.programs import eventually
from tests.support.tls import make_certificates

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
SIDECAR = {"op": "add", "path": "/spec/containers/-", "value": container("proxy", "1")}


def web(cpu="1", kind="Deployment", replicas=1, **spec):
    count = {} if kind in ("DaemonSet", "Job") else {"replicas": replicas}
    return controller(kind, pod("web", cpu, **spec), **count)


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request, server = review.pop("request"), self.server
        server.seen.append(request)
        response = {"uid": request["uid"], "allowed": True, **server.says}
        if server.patch:
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(server.patch).encode()).decode(),
            }
        self.send_response(server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def registered(control_plane, tmp_path_factory):
    folder = make_certificates(tmp_path_factory.mktemp("webhook"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.seen, server.says, server.patch, server.status = [], {}, [], 200
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    hook = {
        "name": "mesh.example.com",
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64.b64encode((folder / "ca.crt").read_bytes()).decode(),
        },
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "objectSelector": {"matchLabels": {"app": "web"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    control_plane.request("POST", WEBHOOKS, {"metadata": {"name": "mesh"}, "webhooks": [hook]})
    labelled = {"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": pod("web")["spec"]}
    path = "/api/v1/namespaces/shop/pods?dryRun=All"
    eventually(lambda: control_plane.request("POST", path, labelled) and server.seen)
    yield server
    control_plane.request("DELETE", f"{WEBHOOKS}/mesh")
    eventually(lambda: server.seen.clear() or (control_plane.request("POST", path, labelled) and not server.seen))
    server.shutdown()
    server.server_close()


@pytest.fixture
def webhook(cluster, registered):
    registered.seen, registered.says, registered.patch, registered.status = [], {}, [], 200
    cluster.create(node("w1"))
    yield registered
    registered.says, registered.status = {}, 200


@pytest.fixture
def fit(cluster, cli):
    return lambda *arguments: cli("fit", *arguments, "--dry-run=server", "--kubeconfig", cluster.kubeconfig)


def running(cluster, workload):
    cluster.create(workload)
    eventually(lambda: any(each["spec"].get("nodeName") for each in cluster.list("Pod", "web")))
    cluster.run_pods()


def test_a_sidecar_counts_once_and_is_never_cut(cluster, webhook, fit):
    webhook.patch = [SIDECAR]
    ran = fit([web("3500m")])
    assert (ran.code, "the injected sidecar `proxy`" in ran.out, "name: proxy" in ran.out) == (1, True, False)
    assert (cluster.list("Pod"), {each["dryRun"] for each in webhook.seen}) == ([], {True})

    running(cluster, web("1"))
    ran = fit([web("900m")], "--strict")
    assert (ran.code, "Admission adds the container `proxy`" in ran.out) == (0, True)


def test_a_selector_that_admission_adds_is_not_mended_in_the_template(webhook, fit):
    webhook.patch = [{"op": "add", "path": "/spec/nodeSelector", "value": {"pool": "gone"}}]
    ran = fit([web()])
    assert (ran.code, "Not its template but a webhook" in ran.out, "nodeSelector" in ran.out) == (1, True, False)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_the_pod_is_the_one_that_the_controller_makes(cluster, webhook, fit, kind):
    workload = web(kind=kind, restartPolicy="Never" if kind == "Job" else "Always")
    if kind == "StatefulSet":
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
        workload["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/d"}]
    cluster.create(workload)
    eventually(lambda: cluster.list("Pod", "web"))
    made = next(each["object"] for each in webhook.seen if not each["dryRun"])

    assert "dry run gave no answer" not in fit([workload], "-o", "json").err
    sent = next(each["object"] for each in webhook.seen if each["dryRun"])
    assert sent["spec"] == made["spec"]
    assert sent["metadata"]["labels"].keys() == made["metadata"]["labels"].keys()
    assert sent["metadata"]["ownerReferences"][0]["name"] == made["metadata"]["ownerReferences"][0]["name"]


def test_a_denial_is_quoted_without_environment_values(webhook, fit):
    webhook.says = {"allowed": False, "status": {"message": "hunter2 is no vault path"}, "warnings": ["drop hunter2"]}
    workload = web(containers=[container(cpu="1", env=[{"name": "KEY", "value": "hunter2"}])])
    ran = fit([workload])
    assert (ran.code, "[hidden] is no vault path" in ran.out, "warns: `drop [hidden]" in ran.out) == (1, True, True)


def test_a_webhook_that_is_down_stops_the_controller_too(webhook, fit):
    webhook.status = 503
    ran = fit([web()])
    assert (ran.code, "`mesh.example.com` does not answer" in ran.out) == (1, True)


def test_a_full_quota_is_left_to_the_simulation(cluster, webhook, fit):
    quota = cluster.create(thing("ResourceQuota", "house", spec={"hard": {"requests.cpu": "1"}}))
    eventually(lambda: cluster.get(quota)["status"].get("used"))
    webhook.patch = [SIDECAR]
    assert fit([web("500m")]).code == 1  # which only the sidecar puts over the quota

    webhook.patch = []
    running(cluster, web("1"))
    update = web("900m")
    assert fit([update]).code == 1
    update["spec"]["strategy"] = {"type": "Recreate"}
    assert (fit([update]).code, fit([update], "--strict").code) == (0, 2)


BROUGHT = {
    "a namespace": [thing("Namespace", "new"), web(namespace="new")],
    "a PriorityClass": [thing("PriorityClass", "brought", value=0), web(priorityClassName="brought")],
    "a RuntimeClass": [thing("RuntimeClass", "brought", handler="runc"), web(runtimeClassName="brought")],
}


@pytest.mark.parametrize("manifest", BROUGHT.values(), ids=BROUGHT)
def test_what_the_manifest_brings_is_no_refusal(webhook, fit, manifest):
    ran = fit(manifest)
    assert (ran.code, "Not checked: what webhooks and policies do" in ran.out) == (0, True)


ADMISSION = "admissionregistration.k8s.io/v1"
POLICY = {
    "apiVersion": ADMISSION,
    "kind": "ValidatingAdmissionPolicy",
    "metadata": {"name": "images"},
    "spec": {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {
            "objectSelector": {"matchLabels": {"app": "web"}},
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        },
        "validations": [{"expression": "!(object.spec.containers[0].image in params.data)"}],
    },
}
BINDING = {
    "apiVersion": ADMISSION,
    "kind": "ValidatingAdmissionPolicyBinding",
    "metadata": {"name": "images-everywhere"},
    "spec": {
        "policyName": "images",
        "validationActions": ["Deny"],
        "paramRef": {"selector": {"matchLabels": {"policy": "images"}}, "parameterNotFoundAction": "Allow"},
    },
}


def config_map(name, *keys, policy="images"):
    metadata = {"name": name, "namespace": "shop", "labels": {"policy": policy}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": dict.fromkeys(keys, "yes")}


def with_spec(item, **spec):
    return item | {"spec": item["spec"] | spec}


def running_image(name):
    return web(containers=[container(cpu="1", image=name)])


RULES = [POLICY, BINDING, config_map("banned", "legacy", "other")]
OTHER_WEBHOOK = {
    "apiVersion": ADMISSION,
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "certificates"},
    "webhooks": [{"name": "certs.example.com", "rules": [{"resources": ["certificates"]}]}],
}
ONLY_SERVICES = {"resourceRules": [{"resources": ["services"]}]}
KYVERNO = {
    "apiVersion": "kyverno.io/v1",
    "kind": "ClusterPolicy",
    "metadata": {"name": "labels"},
    "spec": {"rules": [{"match": {"any": [{"resources": {"kinds": ["Pod"]}}]}}]},
}
# The manifest's other objects, and the one of them for which the server's refusal is set aside.
CHANGES = [
    (RULES, None),
    ([config_map("settings", "debug", policy="none"), OTHER_WEBHOOK], None),
    ([POLICY | {"metadata": {"name": "another"}}, BINDING | {"metadata": {"name": "second"}}], None),
    ([config_map("banned", "legacy", "other", policy="none")], "ConfigMap `banned`"),
    ([with_spec(POLICY, matchConstraints=ONLY_SERVICES)], "ValidatingAdmissionPolicy `images`"),
    ([config_map("banned", "other")], "ConfigMap `banned`"),
    ([with_spec(POLICY, validations=[{"expression": "true"}])], "ValidatingAdmissionPolicy `images`"),
    ([with_spec(BINDING, validationActions=["Warn"])], "ValidatingAdmissionPolicyBinding `images-everywhere`"),
    ([KYVERNO], "ClusterPolicy `labels`"),
]


def test_only_a_change_of_the_rules_sets_the_answer_aside(cluster, webhook, fit):
    rules = json.dumps(as_list(RULES))
    cluster.kubectl("apply", "-f", "-", stdin=rules)
    try:
        eventually(lambda: fit([running_image("legacy")]).code == 1)
        for brought, changed in CHANGES:
            ran = fit([*brought, running_image("legacy")])
            assert (ran.code, f"changes the {changed}" in ran.out) == ((0, True) if changed else (1, False)), ran.out
        for banned, code in ((["legacy", "other"], 0), (["legacy", "other", "new"], 2)):
            assert fit([config_map("banned", *banned), running_image("new")], "--strict").code == code
    finally:
        cluster.kubectl("delete", "-f", "-", stdin=rules)
        eventually(lambda: fit([running_image("legacy")]).code == 0)


def test_without_the_right_to_create_pods_it_says_so(cluster, cli):
    cluster.kubectl("-n", "shop", "create", "role", "reader", "--verb=list", "--resource=pods")
    cluster.kubectl("-n", "shop", "create", "rolebinding", "reader", "--role=reader", "--user=reader")
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "reader"
    (path := cluster.folder / "reader.kubeconfig").write_text(json.dumps(config))
    ran = cli("fit", [web()], "--dry-run=server", "--kubeconfig", path)
    assert (ran.code, "needs the right to create pods in shop" in ran.err) == (2, True)
