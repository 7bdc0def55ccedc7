"""The Mirror against a real API server that restarts, freezes and pages."""

import threading

import pytest

from bot.cluster.api import Api
from bot.cluster.cache import Mirror
from bot.cluster.watch import Feed
from bot.model.kinds import KINDS
from bot.model.snapshot import State
from tests.support.control_plane import ControlPlane
from tests.support.objects import pod, thing
from tests.support.programs import eventually

POD = KINDS["Pod"]


@pytest.fixture(scope="module")
def plane(tmp_path_factory, kubernetes_programs):
    with ControlPlane(tmp_path_factory.mktemp("fragile"), scheduling=False) as own:
        own.create(thing("Namespace", "shop"))
        yield own


@pytest.fixture
def mirror(plane):
    plane.clear()
    stop, made = threading.Event(), Mirror(Api(str(plane.kubeconfig)))
    Feed(made, POD, "", stop, watch_seconds=2).start()
    eventually(lambda: made.snapshot().trusted)
    yield made
    stop.set()


def names(mirror):
    return sorted(each.name for each in mirror.snapshot().all_pods())


def test_lists_come_in_pages(plane, mirror):
    plane.create(*(pod(f"p{i}") for i in range(5)))
    assert [len(mirror.decoder.array(page.array, "Pod")) for page in mirror.api.pages(POD, size=2)] == [2, 2, 1]


def test_what_changed_during_a_restart_is_caught_up(plane, mirror, monkeypatch):
    plane.create(pod("stays"), pod("goes"))
    eventually(lambda: names(mirror) == ["goes", "stays"])
    kept, back, watch = mirror.snapshot().pod("shop", "stays"), threading.Event(), mirror.api.watch
    monkeypatch.setattr(mirror.api, "watch", lambda *arguments: back.wait() and watch(*arguments))
    plane.kill("kube-apiserver")
    plane.start_api_server()
    plane.delete(pod("goes"))
    plane.create(pod("comes"))
    plane.kill("kube-apiserver")  # its history now starts after those changes, so the watch gets a 410
    plane.start_api_server()
    back.set()
    eventually(lambda: names(mirror) == ["comes", "stays"] and mirror.snapshot().trusted)
    assert mirror.snapshot().pod("shop", "stays") is kept


def test_a_silent_watch_is_noticed_and_reopened(plane, mirror):
    plane.freeze_api_server()
    try:
        eventually(lambda: mirror.snapshot().states["Pod"] == State.STALE)
        assert mirror.snapshot().stale_since
    finally:
        plane.freeze_api_server(False)
    plane.create(pod("after"))
    eventually(lambda: names(mirror) == ["after"] and mirror.snapshot().trusted)
