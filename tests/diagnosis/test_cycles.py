"""The running bot seldom looks for cycles, so a diagnosis that makes one keeps a whole old Snapshot in memory."""

import gc
import weakref

import pytest

from bot.cluster.dumps.load import Dumps
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.impact import Impact
from tests.support.objects import T0, builder_of, deployment, node, pod
from tests.support.recordings import RECORDINGS
from tools import mixed_cluster


@pytest.fixture(autouse=True)
def _without_collector():
    gc.disable()
    yield
    gc.enable()


def diagnosed(builder, now):
    """The Snapshot, weakly, after every cause and every fix has been worked out."""
    stuck_workloads = StuckWorkloads(builder.publish(), now)
    for stuck in stuck_workloads.worst_first(now):
        assert stuck.impact in Impact and stuck.quick.explanations and stuck.explanations
    stuck_workloads.not_ready(lambda _: True)
    return weakref.ref(stuck_workloads.snapshot)


@pytest.mark.parametrize(
    "items",
    [
        pytest.param([node("w1"), *deployment(pod("web", "5"), replicas=1)], id="a request to cut"),
        pytest.param([node("w1", "30", "64Gi"), *mixed_cluster.waiting_jobs(3)], id="Jobs that are alike"),
        pytest.param(list(mixed_cluster.objects(12, zone_is_down=True)), id="a zone down"),
    ],
)
def test_a_diagnosis_lets_go_of_its_snapshot(items):
    snapshot = diagnosed(builder_of(items), T0)
    assert snapshot() is None


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_so_does_that_of_each_recording(recording):
    dumps = Dumps().read([str(recording)])
    snapshot = diagnosed(dumps.builder, dumps.now)
    del dumps
    assert snapshot() is None
