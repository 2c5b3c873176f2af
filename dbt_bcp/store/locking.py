"""Taking turns at a DuckDB file.

DuckDB's own lock keeps the file whole: one writing process, or any number of reading ones. It
never waits, and one process cannot both read and write. What is here adds the waiting.
"""

from __future__ import annotations

import os
import random
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dbt_bcp.errors import BcpError

_THREAD_LOCKS: dict[Path, threading.Lock] = {}


class Deadline:
    """How long one operation may wait for a file, in all."""

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._seconds = path, seconds
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def pause(self) -> None:
        if not self.left:
            raise self.exhausted()
        time.sleep(random.uniform(0.005, 0.04))

    def exhausted(self) -> BcpError:
        return BcpError(
            f"{self._path} has been in use for {self._seconds:g} seconds. "
            "Close the program that holds it open, such as a DuckDB shell, and try again."
        )


@contextmanager
def turn(path: Path, deadline: Deadline, *, is_writer: bool) -> Iterator[None]:
    """Keeps out this process's other threads; a writer also holds back everyone who comes later.

    Without the latter, a busy server's reads would follow each other too closely for a `check`
    ever to get in.
    """
    lock = _THREAD_LOCKS.setdefault(path, threading.Lock())
    if not lock.acquire(timeout=deadline.left):
        raise deadline.exhausted()
    try:
        with ExitStack() as gate:
            _enter_gate(gate, path.parent, deadline, is_writer)
            if not is_writer:
                gate.close()
            yield
    finally:
        lock.release()


def _enter_gate(stack: ExitStack, folder: Path, deadline: Deadline, is_writer: bool) -> None:
    """The gate is a lock on the folder, which needs no file and ends with its process."""
    if sys.platform == "win32":
        return
    import fcntl

    with suppress(OSError):  # a file system without such locks is merely less fair
        handle = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, handle)
        while True:
            try:
                fcntl.flock(handle, (fcntl.LOCK_EX if is_writer else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                deadline.pause()
