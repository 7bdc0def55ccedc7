"""Plays the rollout of docs/guide.md on a real control plane, and prints what the guide quotes.

Run it as `python -m tools.record_guide`. It takes about ten minutes, since the bot runs with its default delays. No
kubelet runs, so this script marks placed pods as ready.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.control_plane import ControlPlane
from tests.support.objects import node, thing
from tests.support.process import COMMAND, environment
from tests.support.programs import eventually
from tools.record_demo import deployment, settle


def stage(plane):
    """Three nodes that are mostly taken, and a rollout that raises checkout's memory from 2Gi to 4Gi."""
    plane.create(*(thing("Namespace", name) for name in ("shop", "data")))
    for number in (1, 2, 3):
        plane.create(node(f"w-{number}", labels={"pool": "general"}))
    plane.create(deployment("cache", "1", "11Gi", 3, "data"))
    settle(plane)
    plane.create(deployment("checkout", "500m", "2Gi", 3))
    settle(plane)
    plane.kubectl("-n", "shop", "set", "resources", "deployment/checkout", "--requests=memory=4Gi")
    settle(plane)


def finish_rollout(plane):
    for _ in range(8):
        settle(plane)
        for pod in plane.list("Pod", "checkout"):
            if pod["metadata"].get("deletionTimestamp"):
                plane.delete(pod)


def main():
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder) as plane:
        settings = environment(KUBECONFIG=plane.kubeconfig, cluster_name="prod-eu")
        posted = Path(folder) / "posted"

        def ask(*arguments):
            return subprocess.run([*COMMAND, *arguments], env=settings, capture_output=True, text=True).stdout

        def show(*arguments):
            print("$ why-pending", *arguments)
            print(ask(*arguments))

        stage(plane)
        with posted.open("w") as output:
            bot = subprocess.Popen([*COMMAND, "serve", "--dry-run"], env=settings, stdout=output)
        try:
            eventually(lambda: "shop/checkout" in posted.read_text(), 600, 1)
            show("explain", "shop/checkout", "--details")
            [command] = json.loads(ask("explain", "-o", "json"))["pods"][0]["fixes"][0]["commands"]
            print("$", *command)
            print(plane.kubectl(*command[1:]).stdout)
            finish_rollout(plane)
            show("explain", "shop/checkout")
            eventually(lambda: "Resolved" in posted.read_text(), 600, 1)
            time.sleep(1)
            print(posted.read_text())
        finally:
            bot.terminate()
            bot.wait()


if __name__ == "__main__":
    main()
