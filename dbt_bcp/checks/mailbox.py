"""How a request reaches a macro, which can do no more than read a whole file.

That file is a named pipe, so the macro sleeps until there is a request. Where there is no such
thing, as on Windows, it is a plain file, which the macro reads over and over.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread


class Mailbox:
    """For one run of the reader. No method waits for it, since it may be dead."""

    def __init__(self, path: Path) -> None:
        self._path = self._pipe = path
        self._writer: Thread | None = None
        path.unlink(missing_ok=True)
        with suppress(AttributeError, OSError):  # the system, or the file system, has none
            os.mkfifo(path, 0o600)
        self._is_pipe = path.exists()

    def post(self, letter: bytes) -> None:
        """It takes the place of one that has not been read."""
        if not self._is_pipe:
            _replace(self._path, letter)
            return
        self.withdraw()
        self._writer = Thread(target=_write, args=(self._pipe, letter), daemon=True)
        self._writer.start()

    def post_last(self, letter: bytes) -> None:
        """For the reader that is waiting, if any, and for all later ones."""
        if self._is_pipe:
            self.withdraw()
            self._pipe = self._path.replace(self._path.with_suffix(".old"))
            self.post(letter)
            self._is_pipe = False
        _replace(self._path, letter)

    def withdraw(self) -> None:
        """Frees the writer of a letter that nobody came for."""
        while self._writer and self._writer.is_alive():
            os.close(os.open(self._pipe, os.O_RDONLY | os.O_NONBLOCK))
            self._writer.join(0.01)


def _write(pipe: Path, letter: bytes) -> None:
    with suppress(OSError):  # the reader has gone
        pipe.write_bytes(letter)


def _replace(path: Path, letter: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(letter)
    for _ in range(1000):
        with suppress(PermissionError):  # on Windows, while it is being read
            draft.replace(path)
            return
        time.sleep(0.005)
    draft.replace(path)
