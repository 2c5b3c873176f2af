"""Shares out tasks among processes, each with a state of its own that is costly to build.

The calling process works too, and helpers start only if the tasks last. A helper that fails is
dropped and its tasks are done here, so the results and the errors are those of one process.

A pool of `multiprocessing` deals tasks in turn, whereas neighbours here share most of their work.
"""

from __future__ import annotations

import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import ceil, inf
from pathlib import Path
from time import monotonic
from typing import Any, Generic, TypeVar

from dbt_bcp.helpers import Helper, can_fork, forked, spawned

State = TypeVar("State")
T = TypeVar("T")

PATIENCE = 0.1  # seconds before helpers start
# With fewer tasks left for each, a helper's start would take longer than its work.
TASKS_PER_FORK, TASKS_PER_SPAWN = 40, 200
_LARGEST_BATCH = 24


def usable_cores() -> int:
    """Those that this process may run on. A container may see more than its quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, ceil(quota / period))
    return cores


class Workers(Generic[State]):
    """Up to `processes`, this one included. `rebuild` makes an equal `state` in a helper.

    It, the tasks and their results are pickled.
    """

    def __init__(self, processes: int, state: State, rebuild: Callable[[], State]) -> None:
        self._most_helpers, self._state, self._rebuild = processes - 1, state, rebuild
        self._changed = threading.Condition()
        self._tasks: Sequence[Callable[[State], Any]] = ()
        self._shares: list[deque[int]] = [deque()]  # what each has yet to do; ours is first
        self._finished: list[tuple[int, Any]] = []  # by helpers
        self._helpers: list[Helper] = []
        self._is_closed = False

    def results(self, tasks: Sequence[Callable[[State], T]]) -> Iterator[tuple[int, T]]:
        """Each task's index and result, in no fixed order."""
        own, left, hire_at = self._shares[0], len(tasks), monotonic() + PATIENCE
        with self._changed:
            self._tasks = tasks
            own.extend(range(left))
            self._changed.notify_all()
        while left:
            if monotonic() >= hire_at:
                hire_at = inf
                self._hire(left)
            with self._changed:
                self._changed.wait_for(lambda: self._finished or any(self._shares))
                finished, self._finished = self._finished, []
                taken = [] if finished else self._take(own, 1)
            finished += ((index, tasks[index](self._state)) for index in taken)
            left -= len(finished)
            yield from finished

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for helper in self._helpers:
            helper.stop()

    def _take(self, share: deque[int], most: int) -> list[int]:
        """The next tasks of a share. An empty one first gets the far half of the largest."""
        if not share:
            largest = max(self._shares, key=len)
            share.extendleft([largest.pop() for _ in range(ceil(len(largest) / 2))])
        return [share.popleft() for _ in range(min(most, ceil(len(share) / 8)))]

    def _hire(self, left: int) -> None:
        """All are started before any thread is, since a fork must come first."""
        forks, known = can_fork(), len(self._helpers)
        wanted = min(self._most_helpers, left // (TASKS_PER_FORK if forks else TASKS_PER_SPAWN))
        with suppress(OSError):
            while len(self._helpers) < wanted:
                self._helpers.append(forked(self._state, self._helpers) if forks else spawned())
        for helper in self._helpers[known:]:
            self._shares.append(share := deque[int]())
            threading.Thread(target=self._employ, args=(helper, share, forks), daemon=True).start()

    def _employ(self, helper: Helper, share: deque[int], has_state: bool) -> None:
        """Keep one helper busy. This runs on a thread that mostly waits."""
        batch: list[int] = []
        try:
            with suppress(Exception):
                helper.ask(pickle.dumps(None) if has_state else self._pickled_rebuild)
                while batch := self._next_batch(share):
                    answers = helper.ask(pickle.dumps([self._tasks[index] for index in batch]))
                    results = [*zip(batch, answers, strict=True)]
                    with self._changed:
                        self._finished += results
                        self._changed.notify_all()
        finally:
            helper.hang_up()
            with self._changed:
                share.extendleft(reversed(batch))
                self._changed.notify_all()

    def _next_batch(self, share: deque[int]) -> list[int]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or any(self._shares))
            return [] if self._is_closed else self._take(share, _LARGEST_BATCH)

    @cached_property
    def _pickled_rebuild(self) -> bytes:
        return pickle.dumps(self._rebuild)
