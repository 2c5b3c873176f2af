"""The line on a terminal that says what a long run is doing, and is wiped when it ends.

    Following tests upstream: 412 of 1,960 (7 s)

A thread draws it, so its clock runs on through the stages that count nothing.
"""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress

from dbt_bcp.cli.terminal import takes_escapes, width_of
from dbt_bcp.helpers import Bystander

_PATIENCE, _INTERVAL = 1.0, 0.2  # seconds until it is first drawn, and then again
_WIPE = "\r\x1b[K"


class ProgressLine:
    """A context manager. It writes to standard error, and only if that is a terminal."""

    def __init__(self, activity: str, *, is_quiet: bool = False) -> None:
        self._activity = self._words = activity
        self._stream = sys.stderr
        self.is_live = takes_escapes(self._stream) and not is_quiet
        self._began, self._is_drawn = time.monotonic(), False
        self._lock, self._ended = threading.Lock(), threading.Event()

    def __enter__(self) -> ProgressLine:
        if self.is_live:
            Bystander(target=self._keep_drawing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def count(self, done: int, total: int) -> None:
        self._words = f"{self._activity}: {done:,} of {total:,}"

    def say(self, message: str) -> None:
        """Print a line that stays."""
        with self._lock:
            self._wipe()
            print(message, file=self._stream, flush=True)

    def end(self) -> None:
        with self._lock:
            self._ended.set()
            self._wipe()

    def _keep_drawing(self) -> None:
        pause = _PATIENCE
        while not self._ended.wait(pause):
            with self._lock:
                if not self._ended.is_set():
                    self._draw()
            pause = _INTERVAL

    def _draw(self) -> None:
        text = f"{self._words} ({time.monotonic() - self._began:,.0f} s)"
        room = (width_of(self._stream) or 80) - 1  # a line that wraps could not be wiped
        self._write(_WIPE + text[:room])
        self._is_drawn = True

    def _wipe(self) -> None:
        if self._is_drawn:
            self._write(_WIPE)
        self._is_drawn = False

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a terminal that has closed is no reason to fail
            print(text, end="", file=self._stream, flush=True)
