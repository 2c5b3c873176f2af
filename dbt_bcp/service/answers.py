"""Answers that requests share, so that each is worked out once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")


class FileStat(NamedTuple):
    path: Path
    inode: int
    size: int
    modified: int
    changed: int


class _Answer(NamedTuple):
    value: Any
    version: object  # of its inputs, taken first, so that a write meanwhile makes it stale
    begun: int


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.answer: _Answer | None = None


class Answers:
    """Keeps answers by key: all, or the `most` that were asked for last.

    A thread waits only for one that is working out the same answer.
    """

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._slots: dict[Hashable, _Slot] = {}
        self._clock = count()
        self._lock = threading.Lock()

    def get(
        self, key: Hashable, work: Callable[[], T], version: Callable[[], object] = lambda: None
    ) -> T:
        """An answer holds while `version` gives the same, and for all who asked before it began."""
        slot, asked = self._slot(key), self._now()
        with slot.lock:
            answer, current = slot.answer, version()
            if answer is None or (answer.version != current and answer.begun < asked):
                begun = self._now()
                answer = slot.answer = _Answer(work(), current, begun)
            return cast(T, answer.value)

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()

    def _slot(self, key: Hashable) -> _Slot:
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _Slot())  # now the last
            if self._most is not None and len(self._slots) > self._most:
                del self._slots[next(iter(self._slots))]
            return slot

    def _now(self) -> int:
        with self._lock:
            return next(self._clock)


def file_stats(paths: Iterable[Path]) -> tuple[FileStat, ...]:
    """The version of some files. Those that do not exist are left out."""
    stats = []
    for path in paths:
        try:
            file = path.stat()
        except OSError:
            continue
        stats.append(FileStat(path, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns))
    return tuple(stats)
