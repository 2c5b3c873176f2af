"""The served project, reloaded when its files change. A failed compile keeps the last good one."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.browse import input_files
from dbt_bcp.api.last_run import run_results_files
from dbt_bcp.api.reloading import Reloader
from dbt_bcp.errors import BcpError

T = TypeVar("T")


class _FileStat(NamedTuple):
    path: Path
    inode: int
    size: int
    modified: int
    changed: int


class Snapshot:
    """One analysis, and the answers that are too costly to work out for each request."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.loaded_at = datetime.now(timezone.utc)
        self._answers: dict[object, tuple[object, Any]] = {}
        self._locks: dict[object, threading.Lock] = {}

    def once(self, job: Callable[[Analysis], T]) -> T:
        return self._answer(job, None, lambda: job(self.analysis))

    def once_from(self, job: Callable[[Snapshot], T]) -> T:
        """For a job that builds on other answers."""
        return self._answer(job, None, lambda: job(self))

    def once_per_run(self, job: Callable[[Snapshot], T]) -> T:
        """For a job that reads `run_results.json`, which dbt writes after the manifest."""
        version = tuple(_stats(run_results_files(self.analysis)))
        return self._answer(job, version, lambda: job(self))

    def _answer(self, job: object, version: object, work: Callable[[], T]) -> T:
        with self._locks.setdefault(job, threading.Lock()):
            if job not in self._answers or self._answers[job][0] != version:
                self._answers[job] = version, work()
            return cast(T, self._answers[job][1])


class LiveProject:
    """Gives the current `Snapshot`. Requests check the files for changes; nothing polls."""

    def __init__(self, load: Callable[[], Analysis]) -> None:
        self._load = Reloader(load)
        started = time.time_ns()
        self._snapshot = Snapshot(self._load())
        # Only now is it known which files count. One that was written meanwhile is read again.
        self._seen = tuple(file for file in self._stats() if file.changed < started)
        self._loading = threading.Lock()
        self.problem: str | None = None  # why the files as they are now cannot be read

    def current(self, *, wait: bool = False) -> Snapshot:
        """While one request reads new files, the others get the last state, unless they `wait`."""
        if self._loading.acquire(blocking=wait):
            try:
                self._refresh()
            finally:
                self._loading.release()
        return self._snapshot

    def _refresh(self) -> None:
        # Taken before reading, so that a write during it leads to one more reading.
        stats = tuple(self._stats())
        if stats == self._seen:
            return
        self._seen = stats
        try:
            self._snapshot, self.problem = Snapshot(self._load()), None
        except (BcpError, OSError) as error:  # `dbt clean` may take a file away midway
            self.problem = str(error)
        else:
            gc.collect()  # the last analysis is large, and full of cycles

    def _stats(self) -> Iterator[_FileStat]:
        return _stats(input_files(self._snapshot.analysis))


def _stats(paths: Iterable[Path]) -> Iterator[_FileStat]:
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        yield _FileStat(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
