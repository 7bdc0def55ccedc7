"""The real controllers as judge of `what-if scale`, `resize` and `drain --one-by-one`: it is asked, and then done."""

import random

from tests.live.test_complete_fixes import Stage
from tests.live.test_what_if import app_of, drain, pods_on
from tests.support.objects import away_from, budget, container, node, pod
from tests.support.programs import eventually


def ask(cli, cluster, *words):
    return cli("what-if", *words, "--kubeconfig", cluster.kubeconfig, "-o", "json").json


def running(s, app):
    return len([each for each in s.tend() if app_of(each) == app and each["status"]["phase"] == "Running"])


def test_the_most_replicas_run_and_one_more_does_not(cluster, cli):
    s = Stage(cluster, random.Random(0))
    s.nodes(2)
    cluster.create(pod("cache", "2500m", on="w0"))
    web = s.serving("Deployment", pod("web", "1500m"), replicas=2)
    most = ask(cli, cluster, "scale", "web")["most"]["replicas"]
    yes, no = (ask(cli, cluster, "scale", "web", str(count)) for count in (most, most + 1))
    s.run(*yes["commands"])
    eventually(s.all_run)
    s.scale(web, most + 1)
    s.settle()
    assert (no["fits"], no["placed"]) == (False, running(s, "web"))


def test_a_stuck_rollout_finishes_with_the_most_and_not_with_more(cluster, cli):
    def sized(size):
        return [container(cpu="100m", memory=size, limits={"memory": size})]

    s = Stage(cluster, random.Random(0))
    s.nodes(3)
    web = s.serving("Deployment", pod("web", containers=sized("2Gi")), replicas=3)
    s.edit(web, containers=sized("20Gi"))
    s.settle()
    most = ask(cli, cluster, "resize", "web", "memory")["most"]["memory"] // 2**30
    assert ask(cli, cluster, "resize", "web", f"memory={most + 1}Gi")["fits"] is False
    s.edit(web, containers=sized(f"{most + 1}Gi"))
    s.settle()
    assert not s.all_run()
    s.run(*ask(cli, cluster, "resize", "web", f"memory={most}Gi")["commands"])
    eventually(s.all_run)


def test_an_upgrade_waits_and_stops_where_foretold(cluster, cli):
    s = Stage(cluster, random.Random(0))
    s.nodes(2)
    s.serving("Deployment", pod("apart", affinity=away_from("apart")), replicas=2)
    s.serving("Deployment", pod("mail", nodeSelector={"kubernetes.io/hostname": "w1"}), replicas=1)
    cluster.create(budget("apart", maxUnavailable=1), budget("mail", minAvailable=1))
    answer = ask(cli, cluster, "drain", "pool=general", "--one-by-one")
    waited, held = [], []
    for name in ("w0", "w1"):
        drain(s, [name])
        waited += [(app_of(each), name) for each in s.tend() if not each["spec"].get("nodeName")]
        held += [(app_of(each), name) for each in pods_on(s, [name])]
        cluster.patch(node(name), {"spec": {"unschedulable": False}})
        eventually(s.all_run)
    assert held == [(each["name"], each["node"]) for each in answer["blocked_by"]] == [("mail", "w1")]
    assert waited == [(each["workload"].split("/")[1], name) for each in answer["waits"] for name in each["nodes"]]
