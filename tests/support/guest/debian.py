"""Folders of Debian's packages with all that they depend on, unpacked into the cache. Nothing is installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import CACHE, Missing

SUITE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpacked(*packages):
    """The root of a file system that holds these. It is fetched once."""
    root = CACHE / f"{SUITE}-{packages[0]}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{SUITE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                _fetch(packages, Path(folder)).rename(root)
    return root


def command(root, program):
    """Runs a program of such a folder on the host, with the folder's own libraries."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, root / program]


def _fetch(packages, folder):
    if not shutil.which("apt-get") or os.uname().machine != "x86_64":
        raise Missing("needs apt-get on x86-64, to fetch Debian's packages")
    for name in ("lists/partial", "archives/partial", "parts", "root"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} {SUITE} main\n")
    options = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "parts",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Debug::NoLocking": "true",
        "APT::Sandbox::User": "root",  # apt's own user cannot reach a folder in a home
        "Acquire::Retries": 3,
    }
    # Without the host's hooks, which would run on its own lists and cache.
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    (folder / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in hooks))
    apt = ["apt-get", "-qq", "-c", folder / "apt.conf", *(f"-o{name}={value}" for name, value in options.items())]
    subprocess.run([*apt, "--error-on=any", "update"], check=True)
    subprocess.run([*apt, "--download-only", "--no-install-recommends", "install", *packages], check=True)
    root = folder / "root"
    for package in sorted(folder.glob("archives/*.deb")):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    return root


def _mirror():
    """The one that the host's own apt uses."""
    if named := os.environ.get("DEBIAN_MIRROR"):
        return named
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for address in subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split():
        if address.endswith("/debian/"):
            return address
    raise Missing(f"needs a Debian mirror: set DEBIAN_MIRROR to its address. Its keys are read from {_KEYRING}")
