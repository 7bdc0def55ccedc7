"""Builds a Dockerfile without a container engine, on a base that is made from Debian's packages."""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

from tests.support.guest import debian
from tests.support.guest.images import read_layout
from tests.support.programs import programs

_BASE = "localhost/debian-python"
# It does what the packages' own scripts would have.
_BASE_DOCKERFILE = """
FROM scratch
COPY . /
ENV PATH=/usr/sbin:/usr/bin LANG=C.UTF-8
RUN install -d -m 1777 /tmp && echo root:x:0:0::/root:/bin/sh > /etc/passwd
RUN python3 -m compileall -q /usr/lib/python3*
"""


class Buildah:
    """Its images are stored in `folder`."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._program, netavark = programs("buildah").values()  # which it looks for, though it makes no network
        self._environment = {"TMPDIR": str(folder), "CONTAINERS_HELPER_BINARY_DIR": os.path.dirname(netavark)}
        self._policy = self._folder / "policy.json"
        self._policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))  # nothing is pulled
        (self._folder / "Dockerfile").write_text(_BASE_DOCKERFILE)
        self._build(_BASE, "--file", self._folder / "Dockerfile", debian.unpacked("python3-venv", "coreutils", "dash"))

    def image_of(self, source):
        """From the Dockerfile in that folder. pip trusts the authorities that the host does."""
        authorities = f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
        self._build("built", "--build-arg", f"BASE_IMAGE={_BASE}", "--volume", authorities, source)
        layout = self._folder / "layout"
        self._run("push", "--compression-level=1", "built", f"oci:{layout}")
        image = read_layout(layout)
        shutil.rmtree(layout)
        return image

    def _build(self, tag, *arguments):
        limits = ["--ulimit=nofile=1024", "--ulimit=nproc=4096"]  # its own are more than a container may set
        self._run("build", "--isolation=chroot", "--pull=never", *limits, "--tag", tag, *arguments)

    def _run(self, verb, *arguments):
        storage = ["--storage-driver=vfs", "--root", self._folder / "storage", "--runroot", self._folder / "run"]
        done = subprocess.run(
            [self._program, *storage, verb, "--signature-policy", self._policy, *arguments],
            env=os.environ | self._environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
