import csv
import io

import pytest

from bot.reports.capacity import CapacityReport, Options
from tests.reports.sample_cluster import CLUSTER, METRICS, SHOP_TEAM
from tests.support.objects import (
    node,
    pod,
    stuck_workloads_of,
)


@pytest.fixture
def capacity(cli):
    return lambda *options, more=(): cli("capacity", "-f", [*CLUSTER, *more], "-o", "json", *options).json


def cpu(document, name):
    return next(each for each in document["nodes"] if each["name"] == name)["resources"]["cpu"]


def test_figures(capacity):
    document = capacity()
    assert cpu(document, "w1") == {"allocatable": 4, "requested": 4, "limits": 6, "used": None, "free": 0}
    assert {each["name"]: each["marks"] for each in document["nodes"] if each["marks"]} == {
        "c": ["cordoned"],
        "d": ["not ready"],
        "g": ["tainted"],
    }


def test_a_namespace_never_inflates_free(capacity):
    assert cpu(capacity("-n", "shop"), "w1") == {"allocatable": 4, "requested": 1, "limits": 6, "used": None, "free": 0}


def test_headroom_is_that_of_an_ordinary_pod(capacity):
    room = capacity()["headroom"]
    assert (room["nodes"], room["free"]["cpu"], room["largest_pod"][0]["node"]) == (2, 3, "w2")
    assert room["stranded"]["memory"] == 13 * 2**30


def test_use_and_idle_workloads(capacity, cli):
    document = capacity("-u", more=METRICS)
    assert cpu(document, "w1")["used"] == 1
    assert document["idle"][0] == {
        "namespace": "ops",
        "workload": "Pod/batch",
        "resource": "cpu",
        "requested": 3,
        "used": 0.1,
        "peak": None,
        "days_seen": None,
    }
    assert "metrics.k8s.io is absent" in cli("capacity", "-u", "-f", CLUSTER).out


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["-l", "pool=a"], "w1 w2"),
        (["--taint", "gpu=yes"], "g"),
        (["--taint", "gpu=no"], ""),
        (["--exclude-taint", "gpu"], "c d w1 w2"),
        (["--sort", "requested", "-l", "pool"], "w1 g w2"),
    ],
)
def test_choosing_nodes(capacity, options, names):
    assert [each["name"] for each in capacity(*options)["nodes"]] == names.split()


def test_the_tree(cli):
    rows = list(
        csv.reader(io.StringIO(cli("capacity", "-f", CLUSTER, "-g", "pool,namespace", "-r", "cpu", "-o", "csv").out))
    )
    assert [(*row[1:3], row[4]) for row in rows] == [
        ("pool", "namespace", "requested"),
        ("a", "ops", "4"),
        ("a", "shop", "1"),
        ("gpu", "shop", "1"),
    ]
    text = cli("capacity", "-f", CLUSTER, "-r", "gpu", "-g", "zone", "-g", "node").out
    assert "   └─ g" in text
    assert "─ w1" not in text
    assert "─ w1" in cli("capacity", "-f", CLUSTER, "-r", "gpu", "-z").out


def test_without_pods_nothing_is_called_free(cli):
    assert cpu(cli("capacity", "-f", [node("w1")], "-o", "json").json, "w1")["free"] is None


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("namespace", ["(other namespaces)", "shop"]),
        ("pod", ["(other namespaces)", "shop/train", "shop/web-v1-1"]),
    ],
)
def test_a_team_sees_other_namespaces_only_as_a_sum(key, names):
    report = CapacityReport(stuck_workloads_of(CLUSTER).snapshot, Options(group_by=(key,)), SHOP_TEAM)
    assert [row.name for row in report.tree] == names
    assert report.tree[0].figures["cpu"].requested == 4000


def test_an_overcommitted_node_takes_nothing_from_what_is_free_elsewhere(capacity):
    document = capacity(more=[pod("extra", "2", on="w1")])
    assert document["total"]["cpu"]["free"] == capacity()["total"]["cpu"]["free"]


def test_a_pool_is_known_by_every_label_that_names_one(cli):
    dump = [node("w1", labels={"kops.k8s.io/instancegroup": "workers"}), pod("web", on="w1")]
    assert "workers" in cli("capacity", "-f", dump, "-g", "pool").out
