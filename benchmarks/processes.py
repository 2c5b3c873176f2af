"""The time and the memory that a command takes, with all the processes that it starts."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ENVIRONMENT = {**os.environ, "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}
HAS_PSS = Path("/proc/self/smaps_rollup").exists()


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # 0 unless it was asked for


def measured(command, folder, *, statuses=(0,), memory=False):
    """Ends the benchmark if the command exits with none of the `statuses`."""
    sizes, ended = [0], threading.Event()

    def watch():
        pause = 0.02
        while not ended.wait(pause):
            began = time.thread_time()
            sizes.append(_bytes_in_use(process.pid))
            pause = max(0.05, 30 * (time.thread_time() - began))  # so as not to slow the command

    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=errors
        )
        if memory:
            threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        ended.set()
        if process.returncode not in statuses:
            errors.seek(0)
            said = errors.read()[-2000:].decode(errors="replace")
            sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{said}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(sizes))


def _bytes_in_use(root):
    """A page that processes share counts once on Linux, and elsewhere once for each."""
    if HAS_PSS:
        return sum(map(_proportional_size, _family(root, dict(_parents()))))
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="])
    rows = [[*map(int, line.split())] for line in listing.splitlines()]
    family = _family(root, {pid: parent for pid, parent, _ in rows})
    return 1024 * sum(kilobytes for pid, _, kilobytes in rows if pid in family)


def _family(root, parents):
    family = {root}
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return family


def _parents():
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has ended
            after_its_name = (folder / "stat").read_bytes().rpartition(b")")[2]
            yield int(folder.name), int(after_its_name.split()[1])


def _proportional_size(pid):
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return 1024 * int(line.split()[1])
    return 0
