"""Has the released commits write the databases that `tests/store/test_takeover.py` upgrades.

Run it as `python -m tools.record_upgrades`, in a clone that has those commits. Each story is played by a commit's own
code, on its own fake clock and chat. Beside each database is a JSON file with what the cluster and Slack held.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tests.support.objects import T0, down, pod, stamp
from tests.support.slack import buttons_of
from tests.support.timeline import Post, Timeline

ROOT = Path(__file__).resolve().parent.parent
RECORDED = ROOT / "tests" / "store" / "released" / "by_commit"
# The first commit of each plays the story, and the next takes its database over for a few minutes.
WRITERS = (["25c42c8"], ["445b090"], ["25c42c8", "445b090"])
SETTINGS = {
    "mention": "SPLATFORM",
    "routes": [
        {"channel": "CTEAM", "namespaces": ["team"], "mention": "STEAM"},
        {"channel": "CBROKEN", "namespaces": ["lab"]},
    ],
}
ON_SPOT = {"cpu": "1", "nodeSelector": {"pool": "spot"}}


class RecordedTimeline(Timeline):
    def __init__(self, url, start):
        self.objects = {}
        super().__init__(url, start, **SETTINGS)
        self.chat.broken.add("CBROKEN")

    def put(self, *items):
        super().put(*items)
        self.objects |= {item["metadata"]["uid"]: item for item in items}

    def remove(self, *items):
        super().remove(*items)
        for item in items:
            del self.objects[item["metadata"]["uid"]]


def custom_pod(t, name, workload, **options):
    """Of a StatefulSet of OpenKruise."""
    made = pod(name, owner=f"StatefulSet/{workload}", meta={"creationTimestamp": stamp(t.now)}, **options)
    made["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.kruise.io/v1"
    return made


def teams(t):
    """Alerts that are resolved, acknowledged, muted and undelivered; a full pool; a workload that is only watched."""
    t.put(*(pod(f"hog-{name}", "4", on=name, owner="ReplicaSet/hog") for name in ("w1", "w2")))
    t.put(custom_pod(t, "cache-0", "cache", cpu="1m", on="w1"))
    t.tick()
    gone = t.stick("gone")
    t.stick("web")
    t.stick("api", cpu="1", namespace="team")
    t.stick("notebook", namespace="lab")
    t.put(custom_pod(t, "db-0", "db", cpu="9"))
    t.run("6m")
    t.click(t.posts("team/api", "CTEAM")[0].payload, "Acknowledge", "CTEAM")
    t.click(t.posts("shop/db")[0].payload, "Mute 1 h")
    t.ask("mute cache 2w planned work")
    t.remove(*gone)
    t.run("5m")
    t.stick("young", schedulingGates=[{"name": "example.com/wait"}])
    t.tick()


def outage(t):
    """A node has failed. The platform's group lists two workloads of a team, and one stuck after the ping."""
    t.tick()
    t.put(down("spot-1", labels={"pool": "spot"}))
    t.stick("api", namespace="team", **ON_SPOT)
    t.run("8m")
    t.stick("worker", namespace="team", **ON_SPOT)
    t.run("8m")


def acknowledged_outage(t):
    """The same, with two workloads of the default channel too. The platform has acknowledged its group."""
    outage(t)
    t.click(t.posts(channel="CALERTS")[0].payload, "Acknowledge")
    for name in ("web", "cart"):
        t.stick(name, **ON_SPOT)
        t.run("7m")


def mixed_outage(t):
    """A failed node, and at the same moment a workload that is too large. The first release puts both in one group."""
    t.tick()
    t.put(down("spot-1", labels={"pool": "spot"}))
    t.stick("api", namespace="team", **ON_SPOT)
    t.stick("web")
    t.run("8m")


STORIES = {story.__name__: story for story in (teams, outage, acknowledged_outage, mixed_outage)}


def play(story, database, surroundings):
    """Runs with a released commit's `bot` and `tests`."""
    earlier = json.loads(surroundings.read_text()) if surroundings.exists() else None
    start = datetime.fromisoformat(earlier["now"]) if earlier else T0
    with closing(RecordedTimeline(f"sqlite:///{database}", start)) as t:
        if earlier:
            t.put(*earlier["objects"])
            t.chat.all += [Post(**post, at=start) for post in earlier["posts"]]
            t.run("2m")
        else:
            STORIES[story](t)
        t.bot.database.release()  # the lease names this machine
    posts = []
    for post in t.chat.all:
        payload = {"text": post.title, "blocks": list(buttons_of(post.payload).values())}
        posts.append(
            {name: getattr(post, name) for name in ("channel", "ts", "thread", "marker")} | {"payload": payload}
        )
    held = {"now": t.now.isoformat(), "settings": SETTINGS, "objects": list(t.objects.values()), "posts": posts}
    surroundings.write_text(json.dumps(held) + "\n")


def record(story, commits, folder):
    name = "-".join([story, *commits])
    database, surroundings = folder / f"{name}.db", RECORDED / f"{name}.json"
    surroundings.unlink(missing_ok=True)
    for commit in commits:
        tree = folder / commit
        if not tree.exists():
            tree.mkdir()
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tree, check=True)
        command = [sys.executable, __file__, story, database, surroundings]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tree)}, check=True)
    with closing(sqlite3.connect(database)) as connection:
        (RECORDED / f"{name}.sql").write_text("\n".join(connection.iterdump()) + "\n")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for story in STORIES:
            for commits in WRITERS:
                record(story, commits, Path(folder))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        play(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    else:
        main()
