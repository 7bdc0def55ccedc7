"""Container images, written as a registry holds them."""

import hashlib
import io
import json
import tarfile
from dataclasses import dataclass

from tests.support.guest.machine import busybox

_OCI = "application/vnd.oci.image"
_COMMANDS = ("sh", "sleep", "cat", "false", "true", "test", "dd", "nc", "wget", "ls")


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass(frozen=True)
class Image:
    digest: str  # of its manifest or index
    blobs: dict[str, bytes]


def busybox_image(*, architecture="amd64", files=None):
    """It runs as root, and sleeps. `files` make a second layer."""
    blobs = {}

    def described(kind, content):
        blobs[digest_of(content)] = content
        return {"mediaType": f"{_OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    def document(kind, **fields):
        content = {"schemaVersion": 2, "mediaType": f"{_OCI}.{kind}", **fields}
        return described(kind, json.dumps(content).encode())

    archives = [_layer({"bin/busybox": busybox().read_bytes()}, links=_COMMANDS)]
    if files:
        archives.append(_layer(files))
    layers = [described("layer.v1.tar", archive) for archive in archives]
    platform = {"os": "linux", "architecture": architecture}
    config = {
        **platform,
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }
    manifest = document(
        "manifest.v1+json", config=described("config.v1+json", json.dumps(config).encode()), layers=layers
    )
    index = document("index.v1+json", manifests=[manifest | {"platform": platform}])
    return Image(index["digest"], blobs)


def read_layout(folder):
    """The one image in a folder of OCI's layout."""
    [manifest] = json.loads((folder / "index.json").read_text())["manifests"]
    return Image(manifest["digest"], {f"sha256:{blob.name}": blob.read_bytes() for blob in folder.glob("blobs/*/*")})


def _layer(files, links=()):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(entry)
    return archive.getvalue()
