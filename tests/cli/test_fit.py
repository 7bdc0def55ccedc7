import pytest

from tests.support.objects import controller, node, pod

CLUSTER = [node("w1"), pod("idle", None, None, on="w1")]


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "main"}, "spec": spec}


def web(cpu="1", kind="Deployment", **spec):
    return controller(kind, pod("web", cpu), **spec)


SERVICE = custom("v1", "Service", ports=[{"port": 80}])
PROMETHEUS = custom("monitoring.coreos.com/v1", "Prometheus")
CONTAINERS = {"spec": {"containers": [{"name": "app"}]}}
MAKERS = [
    PROMETHEUS,
    custom("postgresql.cnpg.io/v1", "Cluster", instances=3),
    custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", chart={}),
    custom("serving.knative.dev/v1", "Service", template=CONTAINERS),
    custom("apps.kruise.io/v1beta1", "StatefulSet", template=CONTAINERS),
    custom("v1", "ReplicationController", template=CONTAINERS),
    custom("apps/v1", "Deploymnet", template=CONTAINERS),
    custom("example.com/v1", "Cache", shards=[{"resources": {"requests": {"memory": "500Gi"}}}]),
]
OTHERS = [
    SERVICE,
    custom("monitoring.coreos.com/v1", "ServiceMonitor", endpoints=[]),
    custom("cert-manager.io/v1", "Certificate", dnsNames=["shop.example"]),
    custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", versions=[{"properties": {"replicas": {}}}]),
    custom("kyverno.io/v1", "ClusterPolicy", rules=[{"pattern": CONTAINERS}]),
    custom("argoproj.io/v1alpha1", "WorkflowTemplate", templates=[{"container": {}}]),
    custom("example.com/v1", "Backup", claim={"resources": {"requests": {"storage": "1Gi"}}}, resources=["pods"]),
]


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker["kind"])
def test_what_probably_makes_pods_is_named(cli, maker):
    ran = cli("fit", [web(), maker], "-f", CLUSTER)
    assert ran.code == 0
    assert f"main ({maker['kind']}, {maker['apiVersion']}) · not judged" in ran.out


def test_a_manifest_with_no_workload_passes_with_a_note(cli):
    ran = cli("fit", OTHERS, "-f", CLUSTER, "--strict")
    assert (ran.code, "holds no workload" in ran.out) == (0, True)
    ran = cli("fit", OTHERS, "-f", CLUSTER, "-o", "json")
    assert (ran.json["workloads"], ran.json["not_judged"], "holds no workload" in ran.err) == ([], [], True)


def test_the_items_of_a_typed_list_have_its_api_group(cli):
    item = {key: value for key, value in web().items() if key not in ("kind", "apiVersion")}
    typed_list = {"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSetList", "items": [item]}
    assert "shop/web (StatefulSet, apps.kruise.io) · not judged" in cli("fit", [typed_list], "-f", CLUSTER).out


@pytest.mark.parametrize(("cpu", "fits"), [("1", True), ("9", False)])
def test_strict_fails_after_the_whole_answer(cli, cpu, fits):
    ran = cli("fit", [web(cpu), PROMETHEUS], "-f", CLUSTER, "--strict", "-o", "json")
    assert (ran.code, ran.json["workloads"][0]["fits"], ran.json["not_judged"][0]["kind"]) == (2, fits, "Prometheus")
    assert ran.err.splitlines()[-1] == "ERR --strict is set, and Prometheus/main could not be judged"


def test_csv_names_what_was_not_judged_on_standard_error(cli):
    assert "(Prometheus, monitoring.coreos.com/v1)" in cli("fit", [PROMETHEUS], "-f", CLUSTER, "-o", "csv").err


@pytest.mark.parametrize(
    "text", ["", "\n", "---\n# Source: chart/templates/web.yaml\n---\n", "[]", "apiVersion: v1\nkind: List\nitems: []"]
)
def test_empty_input_is_an_error(cli, tmp_path, text):
    (tmp_path / "chart.yaml").write_text(text)
    ran = cli("fit", tmp_path / "chart.yaml", "-f", CLUSTER)
    assert (ran.code, ran.out, ran.err.startswith("ERR ")) == (2, "", True)


INVALID = {
    "replicas is -1": web(replicas=-1),
    "parallelism is -2": web(kind="Job", parallelism=-2),
    "maxSurge is -1": web(strategy={"rollingUpdate": {"maxSurge": -1}}),
    "maxUnavailable is half": web(strategy={"rollingUpdate": {"maxUnavailable": "half"}}),
    "maxSurge and maxUnavailable are both 0": web(strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}}),
}


@pytest.mark.parametrize(("words", "workload"), INVALID.items(), ids=INVALID)
def test_what_the_api_server_would_refuse_is_an_error(cli, words, workload):
    ran = cli("fit", [workload], "-f", CLUSTER)
    assert (ran.code, f"web in the manifest is not valid: {words}" in ran.err) == (2, True)


def test_what_would_stick_has_its_runbook(cli, monkeypatch):
    monkeypatch.setenv("WHY_PENDING_RUNBOOKS", "https://wiki.example/{cause}")
    assert "https://wiki.example/cpu" in cli("fit", [web("8")], "-f", CLUSTER).out
