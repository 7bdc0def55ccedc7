import pytest

from bot.model.nodes import EKS_GROUP, GKE_POOL, HOSTNAME
from bot.pools.short_names import short_names
from tests.support.objects import node, pod

EC2 = "ip-10-42-11-87.eu-west-1.compute.internal"
GROUP, NEXT_GROUP = "general-20260114093012345600000011", "general-2026020110153456780000001a"


@pytest.fixture
def t(sqlite_timeline):
    return sqlite_timeline()


def shown(t, *names):
    table = short_names(t.cluster.publish()).of
    return [table.get(name, name) for name in names]


@pytest.mark.parametrize(
    ("name", "labels", "short"),
    [
        (EC2, {}, "ip-10-42-11-87"),
        ("ip-10-0-1-5.ec2.internal", {}, "ip-10-0-1-5"),
        ("i-0a1b2c3d4e5f67890.eu-west-1.compute.internal", {}, "i-0a1b2c3d4e5f67890"),
        ("gke-production-europ-highmem-wor-1a2b3c4d-x7k2", {GKE_POOL: "highmem-workers"}, "highmem-workers-x7k2"),
        ("aks-general-31415926-vmss00000a", {}, "general-vmss00000a"),
        ("10.0.1.5", {}, "10.0.1.5"),
        ("rack1.node2", {}, "rack1.node2"),
    ],
)
def test_a_node(t, name, labels, short):
    t.put(node(name, labels=labels))
    assert shown(t, name) == [short]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (GROUP, "general"),
        ("spot-m6i2026020110153456780000001a", "spot-m6i"),
        ("eksctl-prod-eu-nodegroup-ng-spot-NodeGroup-1A2B3C4D5E6F", "ng-spot"),
        ("workers-5ec6f3a1-7b2d-4c8e-9f10-a1b2c3d4e5f6", "workers"),
        ("terraform-20260114093012345600000011", "terraform-20260114093012345600000011"),
        ("general-2026", "general-2026"),
    ],
)
def test_a_pool(t, name, short):
    t.put(node("n1", labels={EKS_GROUP: name}))
    assert shown(t, name) == [short]


def test_no_two_names_come_to_look_alike(t):
    nodes = ["db.dc1.example.com", "db.dc2.example.com", "w1.dc1.example.com", "gpu.dc1.example.com"]
    t.put(*(node(name, labels={"pool": "gpu"}) for name in nodes))
    assert shown(t, *nodes) == nodes


def test_a_pool_is_not_taken_for_the_one_that_it_replaced(t):
    old = node("n1", labels={EKS_GROUP: GROUP})
    t.put(old)
    assert shown(t, GROUP) == ["general"]
    t.remove(old)
    t.put(node("n2", labels={EKS_GROUP: NEXT_GROUP}))
    assert shown(t, GROUP, NEXT_GROUP) == [GROUP, NEXT_GROUP]


def test_prose_has_the_short_name_and_a_command_the_full_one(t):
    t.put(node(EC2, labels={EKS_GROUP: GROUP}, unschedulable=True))
    t.stick("web", cpu="1", nodeSelector={EKS_GROUP: GROUP})
    t.run("6m")
    [post] = t.posts()
    assert "the pool general has 1 node cordoned" in post.title
    assert "Uncordon ip-10-42-11-87*" in post.text
    assert f"kubectl uncordon {EC2}" in post.text


@pytest.mark.parametrize(
    ("typed", "in_full"),
    [
        ("what-if lose ip-10-42-11-87", f"what-if lose {EC2}"),
        ("what-if drain node/ip-10-42-11-87", f"what-if drain {EC2}"),
        ("what-if lose pool=general", f"what-if lose pool={GROUP}"),
        ("capacity -l pool=general", f"capacity -l {EKS_GROUP}={GROUP}"),
        (f"nodes -l {EKS_GROUP}!=general", f"nodes -l {EKS_GROUP}!={GROUP}"),
        (f"nodes -l {HOSTNAME}=ip-10-42-11-87", f"nodes -l {HOSTNAME}={EC2}"),
    ],
)
def test_a_short_name_may_be_typed(t, typed, in_full):
    t.put(node(EC2, labels={EKS_GROUP: GROUP}), pod("api", on=EC2))
    assert t.ask(typed) == t.ask(in_full).replace(f"pool={GROUP}", "pool=general")


@pytest.mark.parametrize("typed", ["what-if lose pool=general", "capacity -l pool=general", "nodes -l pool=general"])
def test_one_that_stands_for_two_is_refused(t, typed):
    t.put(node("n1", labels={EKS_GROUP: GROUP}), node("n2", labels={EKS_GROUP: NEXT_GROUP}))
    assert f"general is short for 2 names: {GROUP}, {NEXT_GROUP}." in t.ask(typed)


def test_a_full_name_means_only_itself(t):
    t.put(node("n1", labels={EKS_GROUP: GROUP}), node("n2", labels={"pool": "general"}))
    answer = t.ask("capacity -l pool=general")
    assert ("n1" in answer, "n2" in answer) == (False, True)
