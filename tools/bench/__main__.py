import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.bench.dumps import dumps, shapes
from tools.bench.fleet import fleet
from tools.bench.live import live
from tools.bench.losses import losses
from tools.bench.mixed import every_fix, mixed, worst_hour
from tools.bench.rollouts import rollouts

ON_MIXED_CLUSTER = (mixed, worst_hour, every_fix)
PARTS = {part.__name__: part for part in (*ON_MIXED_CLUSTER, dumps, shapes, rollouts, losses, live, fleet)}

parser = argparse.ArgumentParser(description="Speed and memory on a large cluster.")
parser.add_argument("--nodes", type=int, help="by default 1,500 of the mixed cluster, and 1,000 of the uniform one")
parser.add_argument("--only", choices=PARTS)
arguments = parser.parse_args()
if arguments.only:
    part = PARTS[arguments.only]
    with tempfile.TemporaryDirectory() as folder:
        part(Path(folder), arguments.nodes or (1500 if part in ON_MIXED_CLUSTER else 1000))
else:
    for name in PARTS:  # each in a process of its own, since a child's peak memory starts from its parent's
        subprocess.run([sys.executable, "-m", "tools.bench", *sys.argv[1:], f"--only={name}"], check=True)
