import pytest

from tests.support.autoscalers import POOL, TYPE, full, node_claim, node_class, node_pool, only, pool_node, waiting
from tests.support.objects import ZONE, bound, commands_of, costs_of, deployment, first_finding, mounting, pod, words

N1 = [pool_node("n1"), full("n1")]
AT_LIMIT = {"limits": {"cpu": "4", "memory": "1Ti"}, "used": {"cpu": "4", "memory": "16Gi"}}
PATCH = "kubectl patch nodepools.karpenter.sh/apps --type"


def fixes_of(*items, workload="web", **options):
    return first_finding(list(items), workload, **options).fixes


def texts(fixes):
    return [words(fix.advice.text) for fix in fixes]


def web(cpu="2", replicas=1, **spec):
    return deployment(pod("web", cpu, **spec), replicas=replicas, pending=replicas)


def test_a_limit_is_raised_for_the_whole_workload():
    fix = fixes_of(*N1, *web(replicas=5), node_pool(**AT_LIMIT))[0]
    assert commands_of(fix) == [PATCH + ' merge -p {"spec":{"limits":{"cpu":"16"}}}']  # two to a node
    assert (fix.advice.verified, fix.advice.complete, fix.advice.actor) == (False, False, "platform")
    [change] = fix.changes[0].as_json(None)
    assert change["patch"] == [{"op": "replace", "path": "/spec/limits/cpu", "value": "16"}]


def test_a_slip_of_the_unit_is_corrected_though_the_pool_s_rules_allow_it():
    pool = node_pool()
    fixes = fixes_of(*N1, waiting(memory="50Ti"), pool, workload="api")
    assert texts(fixes) == ["request 50Gi of memory"]


def test_every_limit_that_would_be_met_is_raised():
    pool = node_pool(limits={"cpu": "4", "memory": "40Gi"}, used=AT_LIMIT["used"])
    assert texts(fixes_of(*N1, *web("3", 2), pool))[0].endswith("to 12 CPUs and 48Gi of memory")


@pytest.mark.parametrize(
    ("workload", "cpus"),
    [
        (web("6", 2), 20),
        (web("1", memory="48Gi"), 20),
        (web("1", nodeSelector={TYPE: "m5.8xlarge"}), 36),
    ],
)
def test_where_its_present_nodes_would_not_do_each_pod_gets_a_machine(workload, cpus):
    assert texts(fixes_of(*N1, *workload, node_pool(**AT_LIMIT)))[0].endswith(f"to {cpus} CPUs")


def test_a_static_pool_s_limit_is_raised_with_its_size():
    fix = fixes_of(*N1, *web(), node_pool(replicas=1, limits={"nodes": "1"}))[0]
    assert commands_of(fix) == [PATCH + ' merge -p {"spec":{"replicas":2,"limits":{"nodes":"2"}}}']


@pytest.mark.parametrize(
    ("pool", "saying"),
    [
        (
            node_pool(meta={"labels": {"argocd.argoproj.io/instance": "nodes"}}, **AT_LIMIT),
            "Argo CD application `nodes`",
        ),
        (node_pool("general-purpose", class_kind="NodeClass", **AT_LIMIT), "does not let you edit it"),
    ],
)
def test_no_command_where_it_would_be_undone_or_refused(pool, saying):
    fix = fixes_of(pool_node("n1", pool["metadata"]["name"]), full("n1"), *web(), pool)[0]
    assert (commands_of(fix), saying in costs_of(fix)) == ([], True)


def test_a_rollback_comes_first_and_the_limit_is_the_way_to_keep_the_change():
    rollout = deployment(pod("web", "500m"), pod("web", "3"), replicas=1, on=["n1"])
    first, second, *_ = fixes_of(*N1, *rollout, node_pool(**AT_LIMIT))
    assert words(first.advice.text).startswith("roll back")
    assert costs_of(first).endswith("To keep the change: raise the limit of the NodePool apps to 8 CPUs (platform).")
    assert words(second.advice.text).startswith("raise the limit")


def test_nothing_is_given_up_while_a_node_is_coming():
    assert texts(fixes_of(*N1, *web("1500m"), node_pool(), node_claim("apps-x", 9))) == ["wait for the new node"]


@pytest.mark.parametrize(
    ("subnets", "text", "has_command"),
    [
        ("abc", "allow the zone c in the NodePool apps", True),
        ("ab", "give the EC2NodeClass default a subnet in c, and allow that zone in the NodePool apps", False),
    ],
)
def test_a_zone_is_allowed_only_where_there_is_a_subnet(subnets, text, has_command):
    pool = node_pool("apps", only(TYPE, "m.4"), only(ZONE, "a", "b"))
    api = waiting(volumes=mounting("data"))
    [fix] = fixes_of(pool_node("n1"), api, *bound("data", (ZONE, "c")), pool, node_class(zones=subnets), workload="api")
    command = PATCH + ' json -p [{"op":"add","path":"/spec/template/spec/requirements/1/values/-","value":"c"}]'
    assert (words(fix.advice.text), commands_of(fix)) == (text, [command] * has_command)


BATCH = node_pool("batch", labels={"team": "billing"}, taints=["batch=yes"])


def test_the_toleration_for_a_pool_at_zero():
    items = [pool_node("n1"), *web(nodeSelector={"team": "billing"}), node_pool(), BATCH]
    [fix] = fixes_of(*items)
    assert (words(fix.advice.text), fix.advice.verified) == ("tolerate `batch=yes:NoSchedule`", False)
    assert commands_of(fix)[0].startswith("kubectl -n shop patch deployment/web")
    assert "tolerate" not in " ".join(texts(fixes_of(*items, never_tolerate=["batch"])))


def test_an_edit_after_which_the_pool_would_grow():
    nodes = [pool_node("n1", "batch", taints=["batch=yes"])]
    fix = fixes_of(*nodes, *web("3", 3, nodeSelector={POOL: "batch"}), BATCH)[0]
    assert words(fix.advice.text) == "tolerate `batch=yes:NoSchedule` and let the NodePool batch grow by about 2 nodes"
    assert (fix.advice.verified, fix.advice.complete, fix.advice.actor) == (False, False, "team")


@pytest.mark.parametrize(
    ("written", "text"),
    [("biling", "correct the selector to `team=billing`"), ("search", "add a NodePool whose nodes have `team=search`")],
)
def test_a_misspelt_value(written, text):
    pool = node_pool(labels={"team": "billing"})
    assert texts(fixes_of(pool_node("n1", "other"), *web(nodeSelector={"team": written}), pool)) == [text]


def test_a_lost_unit_is_corrected_before_any_pool_is_changed():
    pool = node_pool("apps", only(TYPE, "m.4"))
    assert texts(fixes_of(pool_node("n1"), full("n1", "4"), *web("500"), pool))[0].startswith("request 500m")


def test_a_cut_need_only_fit_a_new_node():
    fixes = fixes_of(pool_node("n1"), full("n1", "1"), *web("5"), node_pool("apps", only(TYPE, "m.4")))
    assert texts(fixes)[1:] == ["request 4 CPUs"]
