"""Times a command, and prints a figure beside its baseline."""

import os
import subprocess
import time

from tests.support.process import environment


def show(what, ours, unit, baseline="", theirs=None):
    beside = f"{ours / theirs:6.2f} × {baseline} ({theirs:,.4g} {unit})" if theirs else ""
    print(f"{what:58} {ours:8,.4g} {unit:4} {beside}", flush=True)


def run(*command, clock="wall", times=3):
    """Seconds, by the wall or of CPU, and peak MiB, for the middle one of the runs."""

    def once():
        start = time.monotonic()
        _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment()).pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1)
        seconds = used.ru_utime + used.ru_stime if clock == "cpu" else time.monotonic() - start
        return seconds, used.ru_maxrss / 1024

    return sorted(once() for _ in range(times))[times // 2]
