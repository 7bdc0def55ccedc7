"""Finds the real programs that some tests need: on PATH, in the cache, or by fetching them into the cache."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "why-pending-tests"
IMAGE_PYTHON = re.search(r"python:(\d+\.\d+)", (Path(__file__).parents[2] / "Dockerfile").read_text())[1]


def from_conda_forge(packages, prefix):
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages],
        check=False,
        stdout=subprocess.DEVNULL,
    )


def from_debian(packages, prefix):
    """Unpacks them and installs nothing, so that it needs no root and starts no service."""
    with tempfile.TemporaryDirectory() as folder:
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
        subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "download", *packages], check=False, cwd=folder)
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, prefix], check=False)


FETCH_WITH = {"micromamba": from_conda_forge, "apt-get": from_debian}
# For each set: the tool that fetches it, its packages, and the programs that they bring.
SETS = {
    "kubernetes": (
        "micromamba",
        ["kubernetes-server=1.34.3", "kubernetes-client", "etcd"],
        ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"],
    ),
    "helm": ("micromamba", ["kubernetes-helm"], ["helm"]),
    "actionlint": ("micromamba", ["actionlint", "shellcheck"], ["actionlint", "shellcheck"]),
    "postgresql": ("micromamba", ["postgresql"], ["initdb", "postgres"]),
    "image-python": ("micromamba", [f"python={IMAGE_PYTHON}"], [str(CACHE / "image-python/bin/python")]),
    "prometheus": (  # conda-forge's package lacks promtool
        "apt-get",
        ["prometheus", "prometheus-node-exporter"],
        ["prometheus", "promtool", "prometheus-node-exporter"],
    ),
}
# Fetched only by the tests that boot a guest.
GUEST_SETS = {
    "kubelet": ("micromamba", ["kubernetes-node=1.34.3"], ["kubelet"]),
    "buildah": ("micromamba", ["buildah", "netavark"], ["buildah", str(CACHE / "buildah/lib/podman/netavark")]),
}


class Missing(Exception):
    pass


def programs(name):
    """The paths of a set's programs, by name."""
    tool, packages, wanted = (SETS | GUEST_SETS)[name]
    prefix = CACHE / name
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    places = os.pathsep.join([str(prefix / "bin"), str(prefix / "usr/bin"), os.environ["PATH"], *debian])
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not all(shutil.which(each, path=places) for each in wanted) and shutil.which(tool):
            FETCH_WITH[tool](packages, prefix)
    found = {each: shutil.which(each, path=places) for each in wanted}
    if absent := [each for each, path in found.items() if not path]:
        raise Missing(
            f"needs {', '.join(absent)}: put them on PATH. Where there is {tool}, the tests fetch {' '.join(packages)}"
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
    for each in sys.argv[1:] or SETS:
        print(*programs(each).values())
