"""`explain`, `fit` and `what-if` grow the same pool."""

import re
from random import Random

import pytest

from tests.support.autoscalers import condition, full, node_claim, node_class, node_pool, only, pool_node, refused_claim
from tests.support.objects import ZONE, controller, deployment, event, node, pod, thing
from tests.support.what_if import Foretold, serving

JOINED = node_claim("joined-1", -100, condition("Initialized", "True"))
STATES = ("well", "well", "well", "empty", "at its limit", "tainted", "in another zone", "out of stock", "not ready")


def pool(name, weight, state):
    """With one full node, unless it is empty."""
    options = {"weight": weight, "used": {"cpu": "4"}}
    zone = "b" if state == "in another zone" else "a"
    taints = ["batch"] if state == "tainted" else []
    if state == "at its limit":
        options["limits"] = {"cpu": "4"}
    if state == "not ready":
        options["conditions"] = [condition("Ready", "False", "Broken")]
    items = [node_pool(name, only(ZONE, zone), taints=taints, **options)]
    if state != "empty":
        items += [pool_node(f"{name}-1", name, zone=zone, taints=taints), full(f"{name}-1")]
    if state == "out of stock":
        items.append(refused_claim(f"{name}-x", "InsufficientInstanceCapacity", 5))
    return items


def drawn(seed):
    """A cluster, and the heaviest of its pools that can give a node in the zone a."""
    random = Random(seed)
    names = ["red", "green", "blue", "gold"]
    states = dict(zip(names, ["well", *random.choices(STATES, k=3)], strict=True))
    weights = dict(zip(names, random.sample(range(1, 100), 4), strict=True))
    items = [node_class(), JOINED]
    for name in names:
        items += pool(name, weights[name], states[name])
    return items, max((name for name in names if states[name] in ("well", "empty")), key=weights.get)


def pools_named(text):
    return re.findall(r"NodePool (\w+)", text)


def over_quota(template):
    """No autoscaler has been asked for its pod, so `explain` has to foresee which would answer."""
    items = deployment(template, replicas=1, pending=0)
    [replica_set] = [item for item in items if item["kind"] == "ReplicaSet"]
    replica_set["spec"]["replicas"] = 1
    message = "forbidden: exceeded quota: budget, requested: cpu=3, used: cpu=0, limited: cpu=1"
    quota = thing("ResourceQuota", "budget", spec={"hard": {"cpu": "1"}}, status={"used": {"cpu": "0"}})
    return [*items, quota, event(replica_set, "FailedCreate", message)]


@pytest.mark.parametrize("seed", range(25))
def test_the_commands_agree_on_which_pool_grows(cli, seed):
    cluster, expected = drawn(seed)
    in_a = {"nodeSelector": {ZONE: "a"}}
    template = pod("web", "3", **in_a)
    [refused] = cli("explain", "-f", [*cluster, *over_quota(template)], "-o", "json").json["uncreated"]
    manifest = [controller("Deployment", template, replicas=1)]
    fit = cli("fit", manifest, "-f", cluster, "--allow-scale-up", "-o", "json").json
    foretold = Foretold("lose own", [*cluster, pool_node("own", "red"), *serving("web", "3", ["own"], **in_a)])
    grown = {
        "explain": pools_named(refused["fixes"][0]["text"]),
        "fit": [each["pool"] for each in fit["new_nodes"]],
        "what-if": pools_named(foretold.fix["text"]),
    }
    assert grown == {command: [expected] for command in grown}


def test_the_limit_to_raise_is_that_of_the_workload_s_own_pool():
    cluster = [node_class(), *pool("own", 1, "at its limit"), *pool("heavy", 50, "at its limit")]
    fix = Foretold("drain w1", [*cluster, pool_node("w1", "own"), *serving("web", "3", ["w1"])]).fix
    assert fix["text"] == "Raise the limit of the NodePool own to 8 CPUs"


def test_a_pool_that_can_grow_comes_before_nodes_that_people_add():
    cluster = [node_class(), *pool("apps", 1, "well"), node("w1"), node("w2"), full("w2")]
    fix = Foretold("lose w1", [*cluster, *serving("web", "3", ["w1"])]).fix
    assert fix["text"] == "Let the NodePool apps grow by about a node"
