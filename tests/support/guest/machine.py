"""An emulated machine. It reaches only the loopback ports that it is given, and is reached through one."""

import lzma
import os
import shlex
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from tests.support.guest import debian
from tests.support.programs import programs

# These addresses exist only inside the emulator.
NETWORK = "10.96.0.0/16"
ADDRESS = "10.96.1.15"
GATEWAY = "10.96.1.2"
# In the order in which they depend on each other.
_MODULES = ("failover", "net_failover", "virtio_net", "overlay", "llc", "stp", "bridge", "veth")
_KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rw rootwait init=/init console=ttyS0 quiet panic=-1 "
    "mitigations=off norandmaps init_on_alloc=0 audit=0"  # for speed
)
_END_OF_OUTPUT = "the command ended with "


def _emulator():
    return debian.unpacked("qemu-system-x86", "e2fsprogs")


def _system():
    return debian.unpacked("containerd", "crun", "containernetworking-plugins", "busybox-static", "mount")


def _kernel():
    return debian.unpacked("linux-image-cloud-amd64")


def busybox():
    """It is static, so it runs on the host, in the guest and in an image."""
    return _system() / "usr/bin/busybox"


class Machine:
    def __init__(self, folder, *, files, outward, inward):
        """`files` are texts by their path in the guest. `outward` gives the host's port for each `address:port` that
        the guest may call. `inward` is a port that leads from the host's loopback to the guest."""
        self._folder, self._files, self._outward, self._inward = Path(folder), files, outward, inward
        self._one_command = threading.Lock()
        self._process = None

    def start(self):
        self._make_disk()
        near_end, far_end = socket.socketpair()
        near_end.settimeout(60)
        self._shell = near_end.makefile("rw")
        with near_end, far_end, open(self._folder / "qemu.log", "wb") as log:
            self._process = subprocess.Popen(
                self._command(far_end.fileno()),
                cwd=self._folder,
                env=os.environ | {"QEMU_MODULE_DIR": str(_emulator() / "usr/lib/x86_64-linux-gnu/qemu")},
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._shell.close()
        (self._folder / "disk.img").unlink(missing_ok=True)

    def check_is_running(self):
        said = "".join(log.read_text(errors="replace")[-2000:] for log in sorted(self._folder.glob("qemu*.log")))
        assert self._process.poll() is None, f"the guest has stopped:\n{said}"

    def run(self, command):
        """A line of shell, as root in the guest. Gives what it printed."""
        with self._one_command:
            self._shell.write(f"{command}\n")
            self._shell.flush()
            output = ""
            while not (line := self._shell.readline()).startswith(_END_OF_OUTPUT):
                assert line, "the guest has stopped"
                output += line
        assert line.split()[-1] == "0", output
        return output.strip()

    def _make_disk(self):
        root = self._folder / "root"
        shutil.copytree(_system(), root, symlinks=True, ignore=shutil.ignore_patterns("doc", "man", "locale"))
        shutil.copy(programs("kubelet")["kubelet"], root / "usr/bin")
        shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
        for name in ("dev", "modules"):
            (root / name).mkdir(exist_ok=True)
        for number, name in enumerate(_MODULES):
            [module] = _kernel().glob(f"usr/lib/modules/**/{name}.ko.xz")
            (root / f"modules/{number}-{name}.ko").write_bytes(lzma.decompress(module.read_bytes()))
        for path, text in self._files.items():
            file = root / path.removeprefix("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        mke2fs = debian.command(_emulator(), "usr/sbin/mke2fs")
        subprocess.run(
            [*mke2fs, "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, self._folder / "disk.img", "8G"],
            env=os.environ | {"MKE2FS_CONFIG": str(_emulator() / "etc/mke2fs.conf")},
            check=True,
            stdout=subprocess.DEVNULL,
        )
        shutil.rmtree(root)

    def _command(self, shell_descriptor):
        [kernel] = _kernel().glob("boot/vmlinuz-*")
        return [
            *debian.command(_emulator(), "usr/bin/qemu-system-x86_64"),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-L", _emulator() / "usr/share/qemu", "-L", _emulator() / "usr/share/seabios"),
            # A processor without AVX, which is slow to emulate.
            *("-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "3G"),
            *("-kernel", kernel, "-append", _KERNEL_OPTIONS),
            *("-drive", "file=disk.img,format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "nvme,drive=disk,serial=disk"),  # the one kind of disk whose driver is in the kernel itself
            *("-netdev", self._network(), "-device", "virtio-net-pci,netdev=network,romfile="),
            *("-serial", "file:qemu-console.log"),
            *("-chardev", f"socket,id=shell,fd={shell_descriptor}", "-serial", "chardev:shell"),
        ]

    def _network(self):
        options = [
            f"user,id=network,restrict=on,ipv6=off,net={NETWORK},host={GATEWAY}",
            f"hostfwd=tcp:127.0.0.1:{self._inward}-{ADDRESS}:{self._inward}",
        ]
        for address, port in self._outward.items():
            relay = shlex.join([str(busybox()), "nc", "127.0.0.1", str(port)])  # one for each connection
            options.append(f"guestfwd=tcp:{address}-cmd:{relay.replace(',', ',,')}")
        return ",".join(options)
