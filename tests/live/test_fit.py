"""The real control plane as judge of what `fit` says about room to grow, a manifest's quota, and its templates."""

import json

from tests.simulation.test_installed import is_rollout
from tests.support.full_template import EDITS, full_workload
from tests.support.objects import controller, node, pod, thing
from tests.support.programs import eventually


def test_as_many_more_replicas_fit_as_it_says(cluster, cli):
    web = controller("Deployment", pod("web", "1500m"), replicas=1)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    hpa = thing("HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "maxReplicas": 6})
    cluster.create(node("w1"), node("w2", "5"), hpa)
    try:
        [verdict] = cli("fit", [web], "--kubeconfig", cluster.kubeconfig, "-o", "json").json["workloads"]
    finally:
        cluster.delete(hpa)
    assert (verdict["more_replicas"]["count"], verdict["hpa"]["placed"], verdict["hpa"]["fits"]) == (4, 5, False)

    cluster.create(web | {"spec": web["spec"] | {"replicas": 6}})
    eventually(lambda: len(cluster.list("Pod", "web")) == 6)
    assert sum(bool(cluster.verdict(each)[0]) for each in cluster.list("Pod", "web")) == 5


def test_a_new_quota_is_charged_for_what_runs_already(cluster, cli):
    cluster.create(node("w1", "16"), pod("db", "2", on="w1"))
    quota = thing("ResourceQuota", "team", spec={"hard": {"requests.cpu": "4"}})
    web = controller("Deployment", pod("web", "1"), replicas=3)
    [verdict] = cli("fit", [quota, web], "--kubeconfig", cluster.kubeconfig, "-o", "json").json["workloads"]
    assert (verdict["placed"], verdict["why"]["cause"]) == (2, "quota")

    cluster.create(quota)
    eventually(lambda: cluster.get(quota)["status"].get("used"))
    cluster.create(web)
    eventually(lambda: len(cluster.list("Pod", "web")) == 2)
    assert not cluster.accepts(pod("third", "1"))


def test_a_template_counts_as_changed_exactly_when_applying_it_changes_it(cluster):
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(full_workload()))
    cluster.kubectl("-n", "shop", "rollout", "restart", "deployment/web")
    installed = cluster.get(full_workload())
    without_record = installed | {"metadata": full_workload()["metadata"]}
    for name, (path, value, rolls) in EDITS.items():
        new = full_workload("Deployment", path, value)
        applied = cluster.kubectl("apply", "-f", "-", "--dry-run=server", "-o", "json", stdin=json.dumps(new))
        assert (json.loads(applied.stdout)["spec"]["template"] != installed["spec"]["template"]) == rolls, name
        assert (is_rollout(new, installed), is_rollout(new, without_record)) == (rolls, rolls), name
