"""A helper: a process that does the tasks which it is sent, and ends with its parent.

A copy of this process is ready at once, but is safe to make only while no other thread is at work.
Otherwise it is a new interpreter. `multiprocessing` would import the user's script again in that.
"""

from __future__ import annotations

import gc
import io
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, NoReturn

from dbt_bcp.memory import Sweeper, collect_seldom
from dbt_bcp.stack import is_on_deep_stack, with_deep_stack

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__}; {__name__}.serve()"


class Helper(NamedTuple):
    """Our ends of its pipes, and how to stop it."""

    requests: IO[bytes]
    answers: IO[bytes]
    stop: Callable[[], None]

    def ask(self, pickled: bytes) -> Any:
        _send(self.requests, pickled)
        return pickle.load(self.answers)

    def hang_up(self) -> None:
        for pipe in (self.requests, self.answers):
            with suppress(OSError):
                pipe.close()


class Bystander(threading.Thread):
    """A thread that holds no lock which a task may need, and so is no obstacle to a fork."""


def can_fork() -> bool:
    """Linux lists a library's threads too. The one that waits for a deep stack holds no lock."""
    bystanders = sum(isinstance(thread, Bystander) for thread in threading.enumerate())
    with suppress(OSError):
        threads = len([*Path("/proc/self/task").iterdir()])
        return sys.platform == "linux" and threads == 1 + is_on_deep_stack() + bystanders
    return False


def forked(state: object, others: Sequence[Helper]) -> Helper:
    """It has the state as it is now."""
    (requests_in, requests_out), (answers_in, answers_out) = os.pipe(), os.pipe()

    def stop() -> None:
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)

    helper = Helper(os.fdopen(requests_out, "wb"), os.fdopen(answers_in, "rb"), stop)
    with os.fdopen(requests_in, "rb") as requests, os.fdopen(answers_out, "wb") as answers:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of the threads that wait
            child = os.fork()
        if child == 0:
            for each in (helper, *others):  # or they would outlive the parent
                each.hang_up()
            sys.stdout = sys.stderr = io.StringIO()
            logging.disable()
            gc.freeze()  # a collection would write to, and so copy, the pages that both share
            _serve(requests, answers, lambda _: state)
    return helper


def spawned() -> Helper:
    """Its first request must be the function that makes its state."""
    command, pipe = [sys.executable, "-c", _PROGRAM, *sys.path], subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert child.stdin is not None
    assert child.stdout is not None

    def stop() -> None:
        child.kill()
        child.wait()

    return Helper(child.stdin, child.stdout, stop)


def serve() -> NoReturn:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    _serve(sys.stdin.buffer, answers, lambda rebuild: rebuild())


def _serve(requests: IO[bytes], answers: IO[bytes], state_from: Callable[[Any], Any]) -> NoReturn:
    """It ends with its input, and so with its parent, however that is stopped."""
    Sweeper.is_on = True
    collect_seldom()
    received = SimpleQueue[Any]()

    def answer() -> None:
        state = state_from(received.get())
        _send(answers, pickle.dumps("ready"))
        while True:
            _send(answers, pickle.dumps([task(state) for task in received.get()]))

    def listen() -> None:
        try:
            while True:
                received.put(pickle.load(requests))
        finally:
            os._exit(0)

    try:
        threading.Thread(target=listen, daemon=True).start()
        with_deep_stack(answer)
    finally:
        os._exit(1)


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()
