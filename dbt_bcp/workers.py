"""Shares out tasks among processes, each with a state of its own that is costly to build.

The calling process works too, and helpers start only if the tasks last. A helper that fails is
dropped and its tasks are done here, so the results and the errors are those of one process.

Helpers are new interpreters on pipes. `multiprocessing` would import the user's script again in
each, and its pools deal tasks in turn, whereas neighbours here share most of their work.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import ceil
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Generic, TypeVar

from dbt_bcp.memory import collect_seldom
from dbt_bcp.stack import with_deep_stack

State = TypeVar("State")
T = TypeVar("T")

PATIENCE = 0.3  # seconds before helpers start
TASKS_PER_HELPER = 200  # with fewer, its start would take longer than its work
_LARGEST_BATCH = 24
_HELPER = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__}; {__name__}.serve()"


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
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._is_closed = False

    def results(self, tasks: Sequence[Callable[[State], T]]) -> Iterator[tuple[int, T]]:
        """Each task's index and result, in no fixed order."""
        own, left = self._shares[0], len(tasks)
        with self._changed:
            self._tasks = tasks
            own.extend(range(left))
            self._changed.notify_all()
            while len(self._shares) <= min(self._most_helpers, left // TASKS_PER_HELPER):
                self._shares.append(share := deque[int]())
                threading.Thread(target=self._employ, args=(share,), daemon=True).start()
        while left:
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
            helper.kill()
            helper.wait()

    def _take(self, share: deque[int], most: int) -> list[int]:
        """The next tasks of a share. An empty one first gets the far half of the largest."""
        if not share:
            largest = max(self._shares, key=len)
            share.extendleft([largest.pop() for _ in range(ceil(len(largest) / 2))])
        return [share.popleft() for _ in range(min(most, ceil(len(share) / 8)))]

    def _employ(self, share: deque[int]) -> None:
        """Start one helper and keep it busy. This runs on a thread that mostly waits."""
        batch: list[int] = []
        try:
            with suppress(Exception), self._started() as helper:
                assert helper.stdin is not None
                assert helper.stdout is not None
                _send(helper.stdin, self._pickled_rebuild)
                pickle.load(helper.stdout)  # it takes no task before it is ready
                while batch := self._next_batch(share):
                    _send(helper.stdin, pickle.dumps([self._tasks[index] for index in batch]))
                    results = [*zip(batch, pickle.load(helper.stdout), strict=True)]
                    with self._changed:
                        self._finished += results
                        self._changed.notify_all()
        finally:
            with self._changed:
                share.extendleft(reversed(batch))
                self._changed.notify_all()

    def _started(self) -> subprocess.Popen[bytes]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed, PATIENCE)
            self._changed.wait_for(lambda: self._is_closed or self._is_worth_a_helper())
            if self._is_closed:
                raise ChildProcessError("no helper is needed")
            command, pipe = [sys.executable, "-c", _HELPER, *sys.path], subprocess.PIPE
            helper = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            self._helpers.append(helper)
            return helper

    def _is_worth_a_helper(self) -> bool:
        return sum(map(len, self._shares)) >= TASKS_PER_HELPER * (len(self._helpers) + 1)

    def _next_batch(self, share: deque[int]) -> list[int]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or any(self._shares))
            return [] if self._is_closed else self._take(share, _LARGEST_BATCH)

    @cached_property
    def _pickled_rebuild(self) -> bytes:
        return pickle.dumps(self._rebuild)


def serve() -> None:
    """A helper's life. It ends with its input, and so with its parent, however that is stopped."""
    collect_seldom()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    requests = SimpleQueue[Any]()

    def answer() -> None:
        state = requests.get()()
        _send(answers, pickle.dumps("ready"))
        while True:
            _send(answers, pickle.dumps([task(state) for task in requests.get()]))

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        with_deep_stack(answer)
    finally:
        os._exit(1)


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()
