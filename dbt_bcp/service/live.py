"""The served project, reloaded when its files change. A failed compile keeps the last good one."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Concatenate, ParamSpec, TypeVar

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.browse import input_files
from dbt_bcp.api.last_run import run_results_files
from dbt_bcp.api.reloading import Reloader
from dbt_bcp.errors import BcpError
from dbt_bcp.service.answers import Answers, FileStat, file_stats

P = ParamSpec("P")
T = TypeVar("T")


_MOST_PARTS = 200


class Snapshot:
    """One analysis, and the answers that are too costly to work out for each request.

    Work on the graph takes turns. A request for an answer that is kept here takes none.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.loaded_at = datetime.now(timezone.utc)
        self._wholes, self._parts = Answers(), Answers(_MOST_PARTS)

    def once(self, job: Callable[[Analysis], T]) -> T:
        return self._wholes.get(job, lambda: job(self.analysis))

    def once_for(
        self, job: Callable[Concatenate[Analysis, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a job with arguments from a request. Only the latest answers are kept."""
        key = job, args, *kwargs.items()
        return self._parts.get(key, lambda: job(self.analysis, *args, **kwargs))

    def once_from(self, job: Callable[[Snapshot], T]) -> T:
        """For a job that builds on other answers."""
        return self._wholes.get(job, lambda: job(self))

    def once_per_run(self, job: Callable[[Snapshot], T]) -> T:
        """For a job that reads `run_results.json`, which dbt writes after the manifest."""
        files = run_results_files(self.analysis)
        return self._wholes.get(job, lambda: job(self), lambda: file_stats(files))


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
        stats = self._stats()
        if stats == self._seen:
            return
        self._seen = stats
        try:
            self._snapshot, self.problem = Snapshot(self._load()), None
        except (BcpError, OSError) as error:  # `dbt clean` may take a file away midway
            self.problem = str(error)
        else:
            gc.collect()  # the last analysis is large, and full of cycles

    def _stats(self) -> tuple[FileStat, ...]:
        return file_stats(input_files(self._snapshot.analysis))
