"""The commands that answer once, on dumps."""

import sys
from itertools import chain

from tests.support.process import COMMAND
from tools import large_cluster as large
from tools.bench.figures import run, show

MANIFESTS = 100


def dumps(folder, nodes):
    path = folder / "dump.json"
    explain = (*COMMAND, "explain", "-f", path, "-o", "json")
    large.write_dump(path, large.objects(nodes // 10))
    small = run(*explain)
    large.write_dump(path, large.objects(nodes))
    ours, theirs = run(*explain), run(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path)
    print(f"A dump of {nodes:,} nodes: {path.stat().st_size >> 20:,} MiB")
    for i, (what, unit) in enumerate((("time", "s"), ("peak memory", "MiB"))):
        show(f"explain -f, {what}", ours[i], unit, "json.load", theirs[i])
        show(f"explain -f, {what}", ours[i], unit, "a tenth of the cluster", small[i])

    large.write_dump(path, chain(large.objects(nodes), large.pod_metrics(nodes)))
    show("explain -f, peak memory with every pod's metrics", run(*explain)[1], "MiB", "without", ours[1])

    def with_job(size):
        large.write_dump(path, chain(large.objects(nodes), large.job_pods(size)))
        return run(*explain[:-2])[0]

    show("explain -f, with 10,000 stuck pods of one Job", with_job(10_000), "s", "with one", with_job(1))
    path.unlink()


def shapes(folder, nodes):
    """Replicas share one record, so pods that share little cost the most."""
    path, manifest = folder / "dump.json", folder / "manifest.json"
    explain = (*COMMAND, "explain", "-f", path, "-o", "json")
    large.write_dump(path, large.objects(nodes))
    usual = run(*explain)

    def compare(what, ours, baseline, theirs):
        show(f"{what}, time", ours[0], "s", baseline, theirs[0])
        show(f"{what}, peak memory", ours[1], "MiB", baseline, theirs[1])

    def fit(count):
        large.write_dump(manifest, large.updates(count))
        return run(*COMMAND, "fit", manifest, "-f", path, "-o", "json")

    print(f"Other commands and shapes, on a dump of {nodes:,} nodes")
    compare(f"fit of {MANIFESTS} rollouts", fit(MANIFESTS), "of one", fit(1))
    for name, running in (("one-off pods", large.one_off_pods), ("StatefulSets", large.stateful_sets)):
        large.write_dump(path, large.objects(nodes, running))
        compare(f"explain -f, {name}", run(*explain), "Deployments", usual)
