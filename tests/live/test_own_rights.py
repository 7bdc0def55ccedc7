"""The commands with a team's own rights, against real RBAC."""

import json
from pathlib import Path

import pytest

from tests.support.objects import controller, node, pod, thing
from tests.support.programs import eventually

NARROW = "pods,deployments,replicasets,resourcequotas,limitranges,events"


def web(cpu="1", replicas=1, **spec):
    return controller("Deployment", pod("web", cpu, **spec), replicas=replicas)


@pytest.fixture
def team(cluster, request):
    """Makes a kubeconfig that may list these resources in the namespace shop, or that has a `role` there."""

    def make(resources=NARROW, *, role="", with_nodes=False):
        user = "".join(filter(str.isalnum, request.node.name)).lower()
        cluster.kubectl("-n", "shop", "create", "role", user, "--verb=get,list", f"--resource={resources}")
        cluster.kubectl("-n", "shop", "create", "rolebinding", user, role or f"--role={user}", f"--user={user}")
        if with_nodes:
            cluster.kubectl("create", "clusterrole", user, "--verb=list", "--resource=nodes")
            cluster.kubectl("create", "clusterrolebinding", user, f"--clusterrole={user}", f"--user={user}")
        config = json.loads(cluster.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = user
        config["contexts"][0]["context"]["namespace"] = "shop"
        path = cluster.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return "--kubeconfig", path

    return make


def test_quota_is_judged_with_the_surge_and_nodes_are_not(cluster, cli, team):
    rights = team()
    quota = cluster.create(node("w1"), thing("ResourceQuota", "house", spec={"hard": {"requests.cpu": "2"}}))
    eventually(lambda: cluster.get(quota)["status"].get("used"))
    cluster.create(web(replicas=2))
    eventually(lambda: sum(bool(each["spec"].get("nodeName")) for each in cluster.list("Pod", "web")) == 2)
    cluster.run_pods()

    ran = cli("fit", [web("900m", 2)], *rights)
    assert (ran.code, "The quota `house` has no room" in ran.out, "would stall" in ran.out) == (1, True, True)
    in_place = web("900m", 2)
    in_place["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    ran = cli("fit", [in_place], *rights)
    assert (ran.code, "nodes were not judged" in ran.out, "fit" in ran.out) == (0, True, False)
    assert cli("fit", [in_place], *rights, "--strict").code == 2


def test_nodes_alone_show_a_wrong_selector_but_no_room(cluster, cli, team):
    rights = team(with_nodes=True)
    cluster.create(node("w1"), pod("hog", "4", on="w1", namespace="ops"))
    [verdict] = cli("fit", [web()], *rights, "-o", "json").json["workloads"]
    assert (verdict["fits"], verdict["placed"]) == (None, None)
    assert cli("fit", [web(nodeSelector={"pool": "gone"})], *rights).code == 1
    assert cli("fit", [web(nodeSelector={"pool": "empty"})], *rights, "--allow-scale-up").code == 0
    assert cli("capacity", *rights).err.endswith("may not list pods across the cluster.\n")


def test_a_role_may_show_its_own_namespace_s_pod_security(cluster, cli, team):
    rights = team(f"{NARROW},namespaces")
    level = "pod-security.kubernetes.io/enforce"
    cluster.patch(thing("Namespace", "shop"), {"metadata": {"labels": {level: "restricted"}}})
    try:
        ran = cli("fit", [web()], *rights)
    finally:
        cluster.patch(thing("Namespace", "shop"), {"metadata": {"labels": {level: None}}})
    assert (ran.code, "Pod Security level is restricted" in ran.out) == (1, True)


def test_nothing_is_stuck_only_in_the_namespace_that_was_read(cluster, cli, team):
    rights = team()
    cluster.create(pod("stuck", namespace="ops"))
    ran = cli("explain", *rights)
    assert (ran.code, "Nothing is stuck in shop" in ran.out) == (0, True)
    assert cli("ops/stuck", *rights).code == 2


# No controller here gathers `view` from its parts.
@pytest.mark.parametrize("role", ["--role=why-pending-fit", "--clusterrole=system:aggregate-to-view"])
def test_the_documented_roles_leave_only_nodes_unchecked(cluster, cli, team, role):
    page = (Path(__file__).parents[2] / "docs" / "fit.md").read_text()
    cluster.kubectl("apply", "-f", "-", stdin=page.partition("```yaml\n")[2].partition("```")[0])
    ran = cli("fit", [web()], *team(role=role))
    assert (ran.code, "nodes were not judged" in ran.out, "Not checked" in ran.out) == (0, True, False)
