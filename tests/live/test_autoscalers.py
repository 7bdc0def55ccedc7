"""The autoscalers' kinds on a real API server. No autoscaler runs, so what one would report is written in."""

import json
import shlex
import threading
from datetime import UTC, datetime

import pytest

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.kubeconfig import find_access
from bot.cluster.watch import Reflectors
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.kinds import Availability
from tests.support.autoscalers import (
    crd,
    eks,
    eks_node,
    group,
    node_claim,
    node_class,
    node_pool,
    only,
    pool_node,
    reasons,
    refused_claim,
    status_map,
)
from tests.support.objects import T0, ZONE, finding_for, pod, thing, told
from tests.support.programs import eventually

STATUS = status_map()


def minute_now():
    return (datetime.now(UTC) - T0).total_seconds() / 60


@pytest.fixture
def install(cluster):
    """Installs CRDs, and takes them away again with all that the test left."""
    installed = []

    def apply(kind, version=None):
        installed.append(kind.resource)
        cluster.install(crd(kind, version))

    yield apply
    cluster.kubectl("-n", "kube-system", "delete", "configmap", STATUS["metadata"]["name"], "--ignore-not-found")
    if installed:
        cluster.kubectl("delete", "crd", *installed)


@pytest.fixture
def watch(cluster, monkeypatch):
    """Starts the bot's own watches, and gives their cache."""
    monkeypatch.setattr("bot.cluster.watch.DISCOVER_EVERY", 0.2)
    stop = threading.Event()

    def start(kubeconfig=None):
        cache = Cache(Api(find_access(str(kubeconfig or cluster.kubeconfig))), endless=True)
        Reflectors(cache, stop).start()
        eventually(lambda: cache.snapshot().trusted)
        return cache

    yield start
    stop.set()


def finding_in(cache):
    stuck = StuckWorkloads(cache.snapshot(), datetime.now(UTC))
    waiting = stuck.snapshot.pod("shop", "api")
    return finding_for(stuck, waiting) if waiting else None


def until(cache, expected):
    def holds():
        finding = finding_in(cache)
        return finding if finding and finding.autoscaler and reasons(finding) == expected else None

    return eventually(holds)


def run(cluster, fix):
    [command] = fix.advice.commands
    assert cluster.kubectl(*command.argv[1:]).returncode == 0, shlex.join(command.argv)


def test_karpenter_is_installed_while_the_bot_runs(cluster, install, watch):
    cluster.create(pool_node("n1"), pod("hog", "3", on="n1"), pod("api", "3", nodeSelector={ZONE: "b"}))
    cache = watch()
    eventually(lambda: cache.snapshot().availability(kinds.NODE_POOL) == Availability.NOT_INSTALLED)
    assert eventually(lambda: finding_in(cache)).autoscaler is None

    for kind in (kinds.NODE_POOL, kinds.NODE_CLAIM, kinds.EC2_NODE_CLASS):
        install(kind)
    cluster.create(
        node_class(userData="hunter2"), node_pool("apps", only(ZONE, "a"), limits={"cpu": "4"}, used={"cpu": "4"})
    )
    run(cluster, until(cache, {"apps": "incompatible"}).fixes[0])
    run(cluster, until(cache, {"apps": "limit"}).fixes[0])
    until(cache, {"apps": "idle"})

    claim = cluster.create(node_claim("apps-first", 0, zone="b"))
    until(cache, {"apps": "launching"})
    cluster.create(refused_claim("apps-first", "InsufficientInstanceCapacity: sold out", minute_now() + 0.1))
    cluster.delete(claim)
    assert "sold out" in told(until(cache, {"apps": "no-capacity"}))
    eventually(lambda: cache.snapshot().list(kinds.EC2_NODE_CLASS))
    assert "hunter2" not in repr(cache.snapshot().objects)


@pytest.mark.parametrize(("version", "availability"), [("v1beta1", "current"), ("v9", "other version")])
def test_other_api_versions(install, watch, version, availability):
    install(kinds.NODE_POOL, version)
    cache = watch()
    assert eventually(lambda: cache.snapshot().availability(kinds.NODE_POOL) == availability)


def test_the_status_is_read_by_a_role_that_names_it_and_by_no_earlier_one(cluster, install, watch, cli):
    def grant(kind, name, resource, *options):
        scope = ("-n", "kube-system") if kind == "role" else ()
        cluster.kubectl(*scope, "create", kind, name, "--verb=get,list,watch", f"--resource={resource}", *options)
        cluster.kubectl(*scope, "create", f"{kind}binding", name, f"--{kind}={name}", "--serviceaccount=ops:pools")

    install(kinds.NODE_POOL)
    cluster.create(
        eks_node("n1"), pod("hog", "3", on="n1"), pod("api", "3"), thing("ConfigMap", "other", "kube-system")
    )
    cluster.create(status_map(group(eks("web"), 1, 1), minute=minute_now()))
    cluster.kubectl("-n", "ops", "create", "serviceaccount", "pools")
    grant(
        "clusterrole", "before-pools", "pods,nodes,events,deployments,replicasets,statefulsets,daemonsets,jobs,cronjobs"
    )
    kubeconfig = cluster.kubeconfig_for(
        cluster.kubectl("-n", "ops", "create", "token", "pools").stdout.strip(), "pools"
    )

    ran = eventually(lambda: (ran := cli("explain", "-o", "json", "--kubeconfig", kubeconfig)).code == 1 and ran)
    assert "reading nodepools.karpenter.sh is forbidden" in json.dumps(ran.json["pods"][0]["unchecked"])
    doctor = cli("doctor", "--kubeconfig", kubeconfig).out
    assert "warn  list and watch configmaps/cluster-autoscaler-status in kube-system: forbidden" in doctor
    assert "warn  list and watch nodepools.karpenter.sh: forbidden" in doctor

    grant("role", "autoscaler-status", "configmaps", "--resource-name=cluster-autoscaler-status")
    cache = watch(kubeconfig)
    until(cache, {eks("web"): "limit"})
    cluster.patch(
        STATUS,
        {"data": status_map(group(eks("web"), 2, 2, "InProgress", since=minute_now()), minute=minute_now())["data"]},
    )
    until(cache, {eks("web"): "launching"})
    assert len(cache.snapshot().list(kinds.NODE_GROUPS)) == 1
