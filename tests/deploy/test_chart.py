import json
import subprocess
from pathlib import Path

import pytest
import yaml

from bot.config import Settings
from bot.model.kinds import NODE_GROUPS, NODE_METRICS, POD_METRICS, WATCHED
from bot.slack.access import HISTORY_SCOPES, NEEDED_SCOPES
from tests.support.objects import controller, node, pod, thing
from tests.support.programs import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
NEEDED = {"slack": {"existingSecret": "slack", "channel": "CALERTS"}}


@pytest.fixture
def run_helm(helm, tmp_path):
    def run(*arguments, values=NEEDED):
        (tmp_path / "values.json").write_text(json.dumps(values))
        command = [helm, *arguments, DEPLOY / "chart", "--values", tmp_path / "values.json"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def rendered(run_helm, **values):
    done = run_helm("template", "why-pending", values=NEEDED | values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


@pytest.mark.parametrize("namespaces", [[], ["shop"]])
def test_the_role_grants_just_what_is_read(run_helm, namespaces):
    rules = rendered(run_helm, namespaces=namespaces)["Role" if namespaces else "ClusterRole"]["rules"]
    read = {
        (kind.group, kind.plural)
        for kind in (*WATCHED, NODE_METRICS, POD_METRICS)
        if kind.scopes(tuple(namespaces)) and not kind.only
    }
    assert {(*rule["apiGroups"], resource) for rule in rules for resource in rule["resources"]} == read
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_the_role_grants_one_config_map_and_no_other(run_helm):
    role = rendered(run_helm)["Role"]
    [rule] = role["rules"]
    assert (rule["resources"], role["metadata"]["namespace"], *rule["resourceNames"]) == (
        ["configmaps"],
        *NODE_GROUPS.only,
    )


def test_sqlite_and_postgresql(run_helm):
    default = rendered(run_helm)
    assert (default["Deployment"]["spec"]["strategy"]["type"], "PersistentVolumeClaim" in default) == ("Recreate", True)
    shared = rendered(
        run_helm,
        replicas=2,
        database={"existingSecret": "db", "secretKey": "uri"},
        monitoring={"serviceMonitor": True, "prometheusRule": True, "labels": {"release": "p"}},
    )
    assert "PersistentVolumeClaim" not in shared
    url = {"name": "WHY_PENDING_DATABASE_URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "uri"}}}
    assert url in shared["Deployment"]["spec"]["template"]["spec"]["containers"][0]["env"]
    assert shared["PrometheusRule"]["metadata"]["labels"]["release"] == "p"
    assert shared["PrometheusRule"]["spec"]["groups"][0]["rules"][0]["alert"] == "WhyPendingDown"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "existingSecret"),
        (NEEDED | {"replicas": 2}, "needs PostgreSQL"),
        (NEEDED | {"replica": 1}, "replica"),
        (NEEDED | {"settings": {"database_url": "postgresql://"}}, "would stand in a ConfigMap"),
    ],
)
def test_wrong_values_are_refused(run_helm, values, cause):
    done = run_helm("template", values=values)
    assert (done.returncode, cause in done.stderr) == (1, True)


@pytest.mark.parametrize("namespaces", [[], ["shop"]], ids=["cluster-wide", "namespaced"])
def test_installed_and_run_as_its_service_account(run_helm, cluster, slack, bots, tmp_path, namespaces):
    home = f"bot-{len(namespaces)}"
    cluster.create(
        node("w1"), thing("Namespace", home, meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
    )
    values = NEEDED | {
        "namespaces": namespaces,
        "priorityClass": {"create": True},
        "settings": {"cluster_name": "prod", "ignore_namespaces": [home]},
    }
    done = run_helm("install", "--kubeconfig", cluster.kubeconfig, "--namespace", home, "why-pending", values=values)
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
    bot = bots(**options).start()
    cluster.create(controller("Deployment", pod("web", "9")))
    [alert] = eventually(slack.posts)
    assert alert["text"] == "shop/web is down in prod, 0 of 1 ready: not enough CPU"
    assert ("Would schedule" in slack.ask("web -d"), "are not in view" in slack.ask("")) == (
        not namespaces,
        bool(namespaces),
    )
    assert "forbidden" not in bot.log


def test_the_slack_manifest_matches_the_code():
    manifest = yaml.safe_load((DEPLOY / "slack-app-manifest.yaml").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) >= {*NEEDED_SCOPES, *HISTORY_SCOPES}
    assert manifest["features"]["slash_commands"][0]["command"] == Settings().slash_command
