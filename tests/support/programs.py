"""Finds the real programs that some tests need: on PATH, in the cache, or by installing them from conda-forge."""

import fcntl
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "why-pending-tests"
# For each set: its conda-forge packages, and the programs that they bring.
SETS = {
    "kubernetes": (
        ["kubernetes-server=1.34.3", "kubernetes-client", "etcd"],
        ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"],
    ),
    "helm": (["kubernetes-helm"], ["helm"]),
    "postgresql": (["postgresql"], ["initdb", "postgres"]),
}


class Missing(Exception):
    pass


def programs(name):
    """The paths of a set's programs, by name."""
    packages, wanted = SETS[name]
    prefix = CACHE / name
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    places = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"], *debian])
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not all(shutil.which(each, path=places) for each in wanted) and shutil.which("micromamba"):
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages],
                check=False,
                stdout=subprocess.DEVNULL,
            )
    found = {each: shutil.which(each, path=places) for each in wanted}
    if absent := [each for each, path in found.items() if not path]:
        raise Missing(
            f"needs {', '.join(absent)}: put them on PATH, or install micromamba, "
            f"and the tests will fetch {' '.join(packages)} from conda-forge"
        )
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60, pause=0.05):
    """The first truthy result. The limit only keeps a failure from hanging; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return result


if __name__ == "__main__":
    for each in SETS:
        print(each, *programs(each).values())
