"""A cluster with more pods than one page holds: which of them `explain` reads, and that the answer is the same."""

import pytest

from bot.cluster.lister import Lister
from bot.model import kinds
from tests.support.control_plane import ControlPlane
from tests.support.objects import controller, node, pod, replica, stamp, thing
from tests.support.programs import eventually
from tools.large_cluster import store_in_etcd

CROWD = 520


@pytest.fixture(scope="module")
def plane(tmp_path_factory, kubernetes_programs):
    with ControlPlane(tmp_path_factory.mktemp("crowded"), scheduling=False) as own:
        own.create(*(thing("Namespace", name) for name in ("shop", "crowd", "ops")), node("w1", "4"))
        crowd = [pod(f"idle-{i}", "0", "0", on="w1", namespace="crowd") for i in range(CROWD)]
        web = controller("Deployment", pod("web"), {"readyReplicas": 1}, replicas=1)
        by_label = pod("task-1", on="w1", labels={"dag_id": "nightly"})
        store_in_etcd(own, [*crowd, web, replica("web", 0, on="w1"), by_label])
        yield own


@pytest.fixture
def explain(plane, cli, monkeypatch):
    """Gives the answer, which is checked against that from a full reading, and how many pods were read for it."""
    read = []
    batches = Lister.batches

    def counting(lister, on_restart):
        for batch in batches(lister, on_restart):
            read.extend(batch if lister.kind is kinds.POD else ())
            yield batch

    monkeypatch.setattr(Lister, "batches", counting)

    def run(*arguments):
        read.clear()
        ran, count = cli("explain", *arguments, "--kubeconfig", plane.kubeconfig), len(read)
        with monkeypatch.context() as patched:
            patched.setattr("bot.cluster.api.Api.count", lambda *_: None)
            whole = cli("explain", *arguments, "--kubeconfig", plane.kubeconfig)
        assert (ran.code, ran.out, ran.err) == (whole.code, whole.out, whole.err)
        return ran, count

    return run


@pytest.fixture
def store(plane):
    """It returns once the API server's cache has the objects, and removes them after the test."""
    stored = []

    def is_cached(item):
        return plane.answers(f"{plane.path(item)}?resourceVersion=0")

    def put(*items):
        store_in_etcd(plane, items)
        stored.extend(items)
        eventually(lambda: all(map(is_cached, items)))

    def crowd_is_cached():
        return plane.answers("/api/v1/namespaces/shop/pods/task-1?resourceVersion=0")

    eventually(crowd_is_cached)
    yield put
    for item in stored:
        plane.delete(item)
    eventually(lambda: not any(map(is_cached, stored)))


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((), f"none of {CROWD + 2} pods is Pending"),
        (("shop",), "none of 2 pods is Pending"),
        (("web",), "1 of 1 ready"),
        (("idle-7",), "it is Running on w1"),
        (("shop/nightly",), "is not stuck"),
        (("nightly", "-n", "shop"), "is not stuck"),
    ],
)
def test_with_nothing_stuck_few_pods_are_read(explain, arguments, said):
    ran, count = explain(*arguments)
    assert (ran.code, said in ran.out) == (0, True)
    assert count <= 2


@pytest.mark.usefixtures("store")
def test_a_name_is_looked_for_everywhere_before_it_is_called_unknown(explain):
    assert explain("nightly")[0].code == 0
    assert "Did you mean shop/nightly" in explain("nihgtly")[0].err


def test_what_is_stuck_is_judged_against_every_pod_and_only_in_scope(explain, store):
    store(pod("api", "64", namespace="ops"))
    ran, count = explain("ops/api")
    assert (ran.code, count > CROWD) == (1, True)
    ran, count = explain("shop")
    assert (ran.code, count) == (0, 3)


def test_a_stateful_set_behind_a_terminating_pod_is_not_missed(explain, store):
    leaving = pod("db-0", on="w1", namespace="ops", owner="StatefulSet/db")
    leaving["metadata"] |= {"deletionTimestamp": stamp(), "deletionGracePeriodSeconds": 30}
    store(leaving, controller("StatefulSet", pod("db", namespace="ops"), replicas=1))
    for arguments in ((), ("db",), ("ops",)):
        assert "stuck Terminating" in explain(*arguments)[0].out
