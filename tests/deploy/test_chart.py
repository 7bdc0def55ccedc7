from itertools import product

import pytest
import yaml

from bot.config import Settings
from bot.model.kinds import NODE_GROUPS, NODE_METRICS, POD_METRICS, WATCHED
from bot.slack.access import HISTORY_SCOPES
from bot.slack.identity import NEEDED_SCOPES
from tests.support.chart import DEPLOY, NEEDED, rendered, run_helm
from tests.support.objects import controller, node, pod, thing
from tests.support.programs import eventually


@pytest.mark.parametrize("namespaces", [[], ["shop"]])
def test_the_role_grants_just_what_is_read(helm, namespaces):
    rules = rendered(helm, namespaces=namespaces)["Role" if namespaces else "ClusterRole"]["rules"]
    read = {
        (kind.group, kind.plural)
        for kind in (*WATCHED, NODE_METRICS, POD_METRICS)
        if kind.scopes(tuple(namespaces)) and not kind.only
    }
    assert {granted for rule in rules for granted in product(rule["apiGroups"], rule["resources"])} == read
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_the_role_grants_one_config_map_and_no_other(helm):
    role = rendered(helm)["Role"]
    [rule] = role["rules"]
    assert (rule["resources"], role["metadata"]["namespace"], *rule["resourceNames"]) == (
        ["configmaps"],
        *NODE_GROUPS.only,
    )


def test_sqlite_and_postgresql(helm):
    default = rendered(helm)
    assert (default["Deployment"]["spec"]["strategy"]["type"], "PersistentVolumeClaim" in default) == ("Recreate", True)
    shared = rendered(
        helm,
        replicas=2,
        database={"existingSecret": "db", "secretKey": "uri"},
        monitoring={"serviceMonitor": True, "prometheusRule": True, "labels": {"release": "p"}},
    )
    assert "PersistentVolumeClaim" not in shared
    url = {"name": "WHY_PENDING_DATABASE_URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "uri"}}}
    assert url in shared["Deployment"]["spec"]["template"]["spec"]["containers"][0]["env"]
    assert shared["PrometheusRule"]["metadata"]["labels"]["release"] == "p"


def test_the_token_for_prometheus_comes_from_a_secret(helm):
    values = {"prometheus": {"existingSecret": "reader"}, "settings": {"prometheus_url": "https://p"}}
    spec = rendered(helm, **values)["Deployment"]["spec"]["template"]["spec"]
    [container] = spec["containers"]
    assert {"name": "WHY_PENDING_PROMETHEUS_TOKEN_FILE", "value": "/etc/prometheus-tokens/token"} in container["env"]
    [mount] = [each for each in container["volumeMounts"] if each["mountPath"] == "/etc/prometheus-tokens"]
    assert [each["secret"]["secretName"] for each in spec["volumes"] if each["name"] == mount["name"]] == ["reader"]
    assert "prometheus" not in str(rendered(helm, prometheus=None)["Deployment"]).lower()


ON_OPENSHIFT = ("--api-versions", "security.openshift.io/v1")
OWN_IDS = {"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}
PLATFORMS = {
    "Kubernetes": ((), "auto", OWN_IDS),
    "OpenShift": (ON_OPENSHIFT, "auto", {}),
    "Kubernetes, with the values of an earlier release": ((), None, OWN_IDS),
    "OpenShift, with the values of an earlier release": (ON_OPENSHIFT, None, {}),
    "said to be OpenShift": ((), True, {}),
    "said not to be": (ON_OPENSHIFT, False, OWN_IDS),
}


@pytest.mark.parametrize(("arguments", "value", "ids"), PLATFORMS.values(), ids=PLATFORMS)
def test_openshift_chooses_the_user_and_the_groups(helm, arguments, value, ids):
    spec = rendered(helm, *arguments, openShift=value)["Deployment"]["spec"]["template"]["spec"]
    assert spec["securityContext"] == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} | ids


def test_the_pod_and_the_service_take_both_ip_families(helm):
    objects = rendered(helm)
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "WHY_PENDING_LISTEN", "value": "*:8080"} in container["env"]
    assert objects["Service"]["spec"]["ipFamilyPolicy"] == "PreferDualStack"


BY_RACK = {"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "existingSecret"),
        (NEEDED | {"replicas": 2}, "needs PostgreSQL"),
        (NEEDED | {"replica": 1}, "replica"),
        (NEEDED | {"resources": {"request": {"cpu": 1}}}, "request"),
        (NEEDED | {"resources": {"limits": {"memroy": "1Gi"}}}, "memroy"),
        (NEEDED | {"topologySpreadConstraints": [BY_RACK | {"minDomain": 2}]}, "minDomain"),
        (NEEDED | {"affinity": {"nodeAfinity": {}}}, "nodeAfinity"),
        (NEEDED | {"openShift": "yes"}, "openShift"),
        (NEEDED | {"settings": {"database_url": "postgresql://"}}, "would stand in a ConfigMap"),
        (NEEDED | {"settings": {"prometheus_token": "t"}}, "prometheus.existingSecret"),
        (NEEDED | {"settings": {"clusters": [{"prometheus_url": "https://ann:pw@p"}]}}, "would stand in a ConfigMap"),
    ],
)
def test_wrong_values_are_refused(helm, values, cause):
    done = run_helm(helm, "template", values=values)
    assert (done.returncode, cause in done.stderr) == (1, True)


@pytest.mark.parametrize("namespaces", [[], ["shop"]], ids=["cluster-wide", "namespaced"])
def test_installed_and_run_as_its_service_account(helm, cluster, slack, bots, tmp_path, namespaces):
    home = f"bot-{len(namespaces)}"
    cluster.create(
        node("w1"), thing("Namespace", home, meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
    )
    values = NEEDED | {
        "namespaces": namespaces,
        "priorityClass": {"create": True},
        "settings": {"cluster_name": "prod", "ignore_namespaces": [home]},
    }
    done = run_helm(
        helm, "install", "--kubeconfig", cluster.kubeconfig, "--namespace", home, "why-pending", values=values
    )
    assert done.returncode == 0, done.stderr
    [admitted] = eventually(lambda: cluster.list("Pod"))  # so it meets the restricted level
    assert admitted["spec"]["priority"] == 1_000_000

    token = cluster.kubectl("-n", home, "create", "token", "why-pending").stdout.strip()
    (tmp_path / "settings.yaml").write_text(
        cluster.kubectl("-n", home, "get", "configmap/why-pending", "-o", r"jsonpath={.data.settings\.yaml}").stdout
    )
    options = {"kubeconfig": cluster.kubeconfig_for(token, home), "config": tmp_path / "settings.yaml", "channel": ""}
    doctor = bots(arguments=("doctor",), **options).launch()
    assert doctor.process.wait(60) == 0, doctor.log
    assert "forbidden" not in doctor.log
    assert "kinds that this cluster has can be read, with those of resource.k8s.io\n" in doctor.log
    bot = bots(**options).start()
    cluster.create(controller("Deployment", pod("web", "9")))
    [alert] = eventually(slack.posts)
    assert alert["text"] == "shop/web is down in prod, 0 of 1 ready: not enough CPU"
    assert ("Would schedule" in slack.ask("web -d"), "are not in view" in slack.ask("")) == (
        not namespaces,
        bool(namespaces),
    )
    assert "forbidden" not in bot.log


TWO_REPLICAS = {"replicas": 2, "database": {"existingSecret": "db"}}


def test_only_several_replicas_get_a_budget(helm):
    objects = rendered(helm, **TWO_REPLICAS)
    budget = objects["PodDisruptionBudget"]["spec"]
    assert (budget["maxUnavailable"], budget["selector"]) == (1, objects["Deployment"]["spec"]["selector"])
    assert "PodDisruptionBudget" not in rendered(helm)


def test_replicas_part_on_nodes_without_zones_though_one_is_emptier(helm, cluster):
    template = rendered(helm, **TWO_REPLICAS)["Deployment"]["spec"]["template"]
    rules = {name: template["spec"][name] for name in ("affinity", "topologySpreadConstraints")}
    cluster.create(node("empty"), node("busy"), pod("other", "2", "4Gi", on="busy"))
    places = set()
    for name in ("first", "second"):
        replica = pod(name, **rules)
        replica["metadata"]["labels"] = template["metadata"]["labels"]
        places.add(cluster.verdict(cluster.create(replica))[0])
    assert places == {"empty", "busy"}


def test_placement_of_one_s_own(helm):
    node_affinity = {"preferredDuringSchedulingIgnoredDuringExecution": []}
    objects = rendered(helm, affinity={"nodeAffinity": node_affinity}, topologySpreadConstraints=[BY_RACK])
    spec = objects["Deployment"]["spec"]
    placed = spec["template"]["spec"]
    assert placed["topologySpreadConstraints"] == [BY_RACK | {"labelSelector": spec["selector"]}]
    assert placed["affinity"]["nodeAffinity"] == node_affinity
    assert "podAntiAffinity" in placed["affinity"]


def test_values_of_an_earlier_release_lack_the_placement(helm):
    assert rendered(helm, affinity=None, topologySpreadConstraints=None) == rendered(helm)


EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@pytest.mark.parametrize(("own", "value"), [({}, "true"), ({EVICTABLE: "false"}, "false")])
def test_its_node_may_be_scaled_down(helm, own, value):
    template = rendered(helm, podAnnotations=own)["Deployment"]["spec"]["template"]
    assert template["metadata"]["annotations"][EVICTABLE] == value


def test_an_eviction_loses_nothing_since_the_database_is_on_a_claim(helm):
    spec = rendered(helm)["Deployment"]["spec"]["template"]["spec"]
    [bot] = spec["containers"]
    paths = {mount["name"]: mount["mountPath"] for mount in bot["volumeMounts"]}
    [url] = [each["value"] for each in bot["env"] if each["name"] == "WHY_PENDING_DATABASE_URL"]
    [claimed] = [paths[volume["name"]] for volume in spec["volumes"] if "persistentVolumeClaim" in volume]
    assert url.startswith(f"sqlite:///{claimed}/")
    assert [paths[volume["name"]] for volume in spec["volumes"] if "emptyDir" in volume] == ["/tmp"]


def test_the_slack_manifest_matches_the_code():
    manifest = yaml.safe_load((DEPLOY / "slack-app-manifest.yaml").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) >= {*NEEDED_SCOPES, *HISTORY_SCOPES}
    assert manifest["features"]["slash_commands"][0]["command"] == Settings().slash_command
