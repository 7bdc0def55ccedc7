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

PARTS = {part.__name__: part for part in (mixed, worst_hour, every_fix, dumps, shapes, rollouts, losses, live, fleet)}

parser = argparse.ArgumentParser(description="Speed and memory on a large cluster.")
parser.add_argument("--nodes", type=int, default=1000)
parser.add_argument("--only", choices=PARTS)
arguments = parser.parse_args()
if arguments.only:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[arguments.only](Path(folder), arguments.nodes)
else:
    for name in PARTS:  # each in a process of its own, since a child's peak memory starts from its parent's
        subprocess.run(
            [sys.executable, "-m", "tools.bench", f"--nodes={arguments.nodes}", f"--only={name}"], check=True
        )
