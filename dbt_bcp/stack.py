"""Room for recursion as deep as a project is: a thousand models in a chain, or a long union."""

from __future__ import annotations

import contextvars
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_STACK_BYTES = 255 << 20  # Windows allows just under 256 MB
_FRAMES = 150_000  # low enough that the limit comes before the stack ends
_HUGE_FRAME = 1 << 19  # words


class _DeepThread(threading.Thread):
    lock = threading.Lock()
    running = 0
    usual_limit = 0


def is_on_deep_stack() -> bool:
    return isinstance(threading.current_thread(), _DeepThread)


def with_deep_stack(work: Callable[[], T]) -> T:
    """Run `work` on a thread with a large stack. Only the pages that it touches cost memory."""
    if is_on_deep_stack():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(_in_one_chunk(work))
        except BaseException as error:
            errors.append(error)
        finally:
            _leave()

    thread = _DeepThread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    try:
        _enter(thread)
    except RuntimeError as error:
        _leave()
        raise MemoryError(f"no room for a stack of {_STACK_BYTES >> 20} MB") from error
    thread.join()
    if errors:
        raise errors[0]
    return results[0]


def _in_one_chunk(work: Callable[[], T]) -> T:
    """From 3.11 on, CPython keeps frames in chunks of 16 KB, and unmaps each as it is left.

    Recursion that hovers at a chunk's edge then makes two system calls for each of its own. A huge
    frame gets a chunk of the next power of two, and all later frames fit into what it leaves.
    """
    return work()


if sys.version_info >= (3, 11):
    _in_one_chunk.__code__ = _in_one_chunk.__code__.replace(co_stacksize=_HUGE_FRAME)


def _enter(thread: _DeepThread) -> None:
    with _DeepThread.lock:
        if not _DeepThread.running:  # the limit is the whole process's, so it is put back after
            _DeepThread.usual_limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(_DeepThread.usual_limit, _FRAMES))
        _DeepThread.running += 1
        usual = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)


def _leave() -> None:
    with _DeepThread.lock:
        _DeepThread.running -= 1
        if not _DeepThread.running:
            sys.setrecursionlimit(_DeepThread.usual_limit)
