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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

_GRACE_SECONDS = 2  # for dbt to cancel its queries
_DISMISSED = b"done"


@contextmanager
def watched(start: Callable[..., subprocess.Popen[str]]) -> Iterator[subprocess.Popen[str]]:
    """Start a process and wait for it. End it if the block is left by an error.

    `start` takes further arguments for `Popen`.
    """
    if sys.platform == "win32":
        with start() as process:
            try:
                yield process
            except BaseException:
                process.terminate()
                raise
        return
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin is not None
        # The process names itself before it runs, so that it is never without its watchdog.
        announce = partial(_announce, watchdog.stdin.fileno())
        with start(start_new_session=True, preexec_fn=announce) as process:
            try:
                yield process
                process.wait()
                watchdog.stdin.write(_DISMISSED)
            finally:
                with suppress(BrokenPipeError):
                    watchdog.stdin.close()
                process.wait()


def _announce(pipe: int) -> None:
    os.write(pipe, b"%d\n" % os.getpid())


def _end(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGINT)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    leader, verdict = sys.stdin.buffer.readline(), sys.stdin.buffer.read()
    if leader and verdict != _DISMISSED:
        _end(int(leader))
