"""Holds back signals while something must not be interrupted."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def signals_deferred() -> Iterator[None]:
    """A request to stop takes effect after the block. Python allows that in the main thread."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    try:
        with ExitStack() as stack:
            for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if is_main else ():
                if (number := getattr(signal, name, None)) and signal.getsignal(number) is not None:
                    handler = signal.signal(number, lambda number, _: received.append(number))
                    stack.callback(signal.signal, number, handler)
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
