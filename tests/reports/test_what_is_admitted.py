"""`fit` and `what-if` put their pods through the same admission as fixes do."""

import json

import pytest

from bot.cli.sources import ClusterSource
from bot.model import kinds
from bot.model.meta import Meta
from bot.model.policies import ConfigMapNames
from tests.support.objects import container, controller, deployment, node, placed, pod, replica, thing

NODES = [node("w1"), node("w2"), pod("dns", on="w2", namespace="kube-system")]
RESTRICTED = thing("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
ACCOUNTS = [thing("ServiceAccount", "default"), thing("ServiceAccount", "default", "default")]
SELECTING = thing(
    "Namespace", "shop", meta={"annotations": {"scheduler.alpha.kubernetes.io/node-selector": "pool=shop"}}
)
READS_SETTINGS = {"containers": [container(cpu="100m", envFrom=[{"configMapRef": {"name": "settings"}}])]}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"}}


def limit_range(rule_type="Container", **rule):
    return thing("LimitRange", "house-rules", spec={"limits": [{"type": rule_type, **rule}]})


def counted(line, most):
    return thing("ResourceQuota", "objects", spec={"hard": {line: most}}, status={"used": {line: most}})


def web(replicas=1, **spec):
    return controller("Deployment", pod("web", **spec), replicas=replicas)


@pytest.fixture
def config_maps(monkeypatch):
    """As a terminal that reads a live cluster has them."""

    def only(*names):
        read = ClusterSource.read

        def with_names(*arguments, **options):
            builder, now = read(*arguments, **options)
            builder.put(kinds.CONFIG_MAP_NAMES, ConfigMapNames(Meta("shop"), frozenset(names)))
            return builder, now

        monkeypatch.setattr(ClusterSource, "read", with_names)

    return only


STICKS = {
    "Pod Security": ({}, [RESTRICTED], "Pod Security level is restricted"),
    "an account": ({"serviceAccountName": "checkout"}, ACCOUNTS, "ServiceAccount checkout does not exist"),
    "a class": (
        {"priorityClassName": "urgent"},
        [thing("PriorityClass", "low")],
        "PriorityClass urgent does not exist",
    ),
    "the namespace's selector": ({}, [SELECTING], "pool=shop"),
    "a conflict with it": ({"nodeSelector": {"pool": "a"}}, [SELECTING], "their namespace insists on pool=shop"),
    "a ratio": ({}, [limit_range(maxLimitRequestRatio={"cpu": "2"})], "at most 2 times the request"),
    "an image that is seen to be missing": (
        {},
        [placed("other", "ErrImagePull", "manifest unknown")],
        "the image registry.example/app:1",
    ),
}


@pytest.mark.parametrize(("spec", "rules", "why"), STICKS.values(), ids=STICKS)
def test_fit_fails_what_could_not_be_made_or_started(cli, spec, rules, why):
    ran = cli("fit", [web(**spec)], "-f", [*NODES, *rules])
    assert ran.code == 1
    assert why in " ".join(ran.out.replace("`", "").split())


@pytest.mark.parametrize(("spec", "rules", "why"), STICKS.values(), ids=STICKS)
def test_what_if_names_a_workload_whose_replacement_could_not(cli, spec, rules, why):
    running = deployment(pod("web", **spec), replicas=1, on=["w1"], pending=0)
    [stuck] = cli("what-if", "drain", "w1", "-f", [*NODES, *rules, *running], "-o", "json").json["stuck"]
    assert stuck["workload"] == "Deployment/web"


def test_what_if_gives_the_command_to_run_beforehand(cli):
    running = deployment(pod("web", priorityClassName="urgent", priority=7), replicas=1, on=["w1"], pending=0)
    ran = cli("what-if", "lose", "w1", "-f", [*NODES, thing("PriorityClass", "low"), *running])
    assert "kubectl create priorityclass urgent --value=7" in ran.out


def test_a_replacement_gets_the_default_of_today(cli):
    running = deployment(pod("web", containers=[container()]), replicas=1, on=["w1"], pending=0)
    assert cli("what-if", "drain", "w1", "-f", [*NODES, *running]).code == 0
    assert cli("what-if", "drain", "w1", "-f", [*NODES, limit_range(defaultRequest={"cpu": "5"}), *running]).code == 1


def test_a_manifest_may_bring_its_account_and_a_new_namespace_has_no_other(cli):
    cluster = [*NODES, *ACCOUNTS[1:], thing("Namespace", "default")]
    manifest = [thing("Namespace", "shop"), web(serviceAccountName="checkout")]
    assert cli("fit", manifest, "-f", cluster).code == 1
    assert cli("fit", [*manifest, thing("ServiceAccount", "checkout")], "-f", cluster).code == 0


def test_a_manifest_s_namespace_keeps_the_level_that_others_gave_it(cli):
    assert cli("fit", [thing("Namespace", "shop"), web()], "-f", [*NODES, RESTRICTED]).code == 1


def test_a_new_claim_is_held_to_the_limit_range(cli):
    disk = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "10Gi"}}}}
    database = controller("StatefulSet", pod("db"), replicas=1, volumeClaimTemplates=[disk])
    ran = cli("fit", [database], "-f", [*NODES, limit_range("PersistentVolumeClaim", max={"storage": "5Gi"})])
    assert (ran.code, "allows at most 5Gi" in " ".join(ran.out.split())) == (1, True)


def test_only_a_new_template_takes_a_replica_set_and_only_a_new_workload_a_deployment(cli):
    running = [*NODES, *deployment(pod("web"), replicas=1, on=["w1"], pending=0)]
    no_sets, no_deployments = counted("count/replicasets.apps", "1"), counted("count/deployments.apps", "1")
    assert cli("fit", [web(2)], "-f", [*running, no_sets]).code == 0
    assert cli("fit", [web(cpu="200m")], "-f", [*running, no_sets]).code == 1
    assert cli("fit", [web(cpu="200m")], "-f", [*running, no_deployments]).code == 0
    assert cli("fit", [controller("Deployment", pod("api"))], "-f", [*running, no_deployments]).code == 1


def test_fit_counts_the_sidecar_of_the_present_pods(cli):
    cluster = meshed("1")
    assert cli("fit", [web(cpu="2")], "-f", cluster).code == 0
    ran = cli("fit", [web(cpu="3500m")], "-f", cluster)
    assert (ran.code, "istio-proxy" in ran.out) == (1, True)


def test_a_config_map_has_to_be_in_the_cluster_or_come_with_the_manifest(cli, config_maps):
    assert cli("fit", [web(**READS_SETTINGS)], "-f", NODES).code == 0  # nobody asked
    config_maps("setings")
    ran = cli("fit", [web(**READS_SETTINGS)], "-f", NODES)
    assert (ran.code, "setings" in ran.out) == (1, True)
    maker = controller("Job", pod("setup", containers=[container(args=["kubectl create configmap settings"])]))
    bundle = {"apiVersion": "trust.example/v1", "kind": "Bundle", "metadata": {"name": "settings"}}
    assert [cli("fit", [web(**READS_SETTINGS), each], "-f", NODES).code for each in (SETTINGS, maker, bundle)] == [
        0
    ] * 3


def test_a_running_pod_whose_config_map_was_deleted_would_not_come_back(cli, config_maps):
    cluster = [*NODES, *deployment(pod("web", **READS_SETTINGS), replicas=1, on=["w1"], pending=0)]
    config_maps()
    [stuck] = cli("what-if", "drain", "w1", "-f", cluster, "-o", "json").json["stuck"]
    assert "the ConfigMap `settings`, which does not exist" in stuck["summary"]


def test_a_config_map_that_the_manifest_puts_in_another_namespace_does_not_count(cli, config_maps):
    config_maps()
    misplaced = SETTINGS | {"metadata": {"name": "settings", "namespace": "data"}}
    assert cli("fit", [web(**READS_SETTINGS), misplaced], "-f", NODES).code == 1


def test_to_leave_an_account_out_does_not_clear_it(cli):
    running = deployment(pod("web", serviceAccountName="deleted"), replicas=1, on=["w1"], pending=0)
    ran = cli("fit", [web(cpu="200m")], "-f", [*NODES, *ACCOUNTS, *running])
    assert (ran.code, "create serviceaccount deleted" in ran.out) == (1, True)
    assert cli("fit", [web(serviceAccountName="default")], "-f", [*NODES, *ACCOUNTS, *running]).code == 0


def test_a_manifest_takes_away_the_level_that_it_applied_itself(cli):
    record = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(RESTRICTED)}
    applied = RESTRICTED | {"metadata": RESTRICTED["metadata"] | {"annotations": record}}
    assert cli("fit", [thing("Namespace", "shop"), web()], "-f", [*NODES, applied]).code == 0


def meshed(sidecar):
    with_sidecar = replica("web", 0, on="w1", containers=[container(cpu="100m"), container("istio-proxy", sidecar)])
    return [*NODES, *deployment(pod("web"), replicas=1, pending=0), with_sidecar]


@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_a_release_that_opts_out_of_the_mesh_has_no_sidecar(cli, part):
    release = web(cpu="3500m")
    metadata = release["spec"]["template"]["metadata"]
    metadata[part] = metadata.get(part, {}) | {"sidecar.istio.io/inject": "false"}
    assert cli("fit", [release], "-f", meshed("1")).code == 0


def test_what_if_says_that_it_counts_a_sidecar_unless_the_namespace_has_turned_that_off(cli):
    ran = cli("what-if", "drain", "w1", "-f", meshed("3900m"))
    assert (ran.code, "istio-proxy" in ran.out) == (1, True)
    turned_off = thing("Namespace", "shop", meta={"labels": {"istio-injection": "disabled"}})
    assert cli("what-if", "drain", "w1", "-f", [*meshed("3900m"), turned_off]).code == 0


def test_the_one_fix_for_all_does_not_claim_a_workload_that_would_not_start(cli, config_maps):
    config_maps()
    large = [controller("Deployment", pod(name, cpu="3"), replicas=3) for name in ("cart", "search")]
    pools = [node(name, labels={"pool": "general"}) for name in ("w1", "w2")]
    shared = cli("fit", [*large, web(**READS_SETTINGS)], "-f", [*pools, NODES[-1]], "-o", "json").json["shared_fix"]
    assert [each["workload"] for each in shared["serves"]] == ["Deployment/cart", "Deployment/search"]
