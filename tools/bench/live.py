"""Against a real API server. The baseline is the time that it needs just to send every pod from its cache."""

import statistics
import time
from contextlib import contextmanager

from tests.support.control_plane import ControlPlane
from tests.support.process import COMMAND
from tests.support.programs import eventually
from tools import large_cluster as large
from tools.bench.figures import run, show
from tools.bench.serving import serving


@contextmanager
def loaded_plane(folder, items):
    with ControlPlane(folder, scheduling=False) as plane:
        plane.kill("kube-apiserver")
        large.store_in_etcd(plane, items)
        plane.start_api_server()
        eventually(lambda: plane.answers("/api/v1/namespaces/default/pods?resourceVersion=0"), 600, 1)  # it is warm
        yield plane


def live(folder, nodes):
    with loaded_plane(folder, large.objects(nodes)) as plane:
        transfer = statistics.median(bare_transfer(plane) for _ in range(3))
        print(f"A real API server with {nodes:,} nodes and {nodes * (large.PODS_PER_NODE + 1):,} pods")
        for what, target in (("one stuck workload", "team-3/stuck3"), ("a healthy workload", "team-3/svc3")):
            seconds, peak = run(*COMMAND, "explain", target, "--kubeconfig", plane.kubeconfig)
            show(f"explain, {what}", seconds, "s", "the transfer", transfer)
            show(f"explain, {what}, peak memory", peak, "MiB")
        serving(folder, plane, nodes, transfer)


def bare_transfer(plane):
    start = time.monotonic()
    plane.discard("/api/v1/pods?resourceVersion=0")
    return time.monotonic() - start
