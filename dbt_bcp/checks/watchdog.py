"""Ends dbt, and all that it has started, when this process stops waiting for it, however that is.

Nothing can catch SIGKILL, but the system closes a dead process's pipes. So this file also runs as
a program, which waits on such a pipe. It imports nothing of the package, to start fast.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_GRACE_SECONDS = 2  # for dbt to cancel its queries
_DISMISSED = b"done"


@contextmanager
def watched(process: subprocess.Popen[str]) -> Iterator[None]:
    """Wait for a process that leads its own session. End it if the block is left by an error."""
    if sys.platform == "win32":
        try:
            yield
        except BaseException:
            process.terminate()
            raise
        return
    command = [sys.executable, "-I", "-S", __file__, str(process.pid)]
    try:
        watchdog = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
        )
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    with watchdog:
        assert watchdog.stdin is not None
        try:
            yield
            process.wait()
            watchdog.stdin.write(_DISMISSED)
        finally:
            with suppress(BrokenPipeError):
                watchdog.stdin.close()
            process.wait()


def _end(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGINT)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__" and sys.stdin.buffer.read() != _DISMISSED:
    _end(int(sys.argv[1]))
