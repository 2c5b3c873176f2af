"""What a command says when the machine, or dbt-bcp itself, fails it; and how it is stopped."""

from __future__ import annotations

import errno
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dbt_bcp.errors import FULL_DISK, RAISE_INTERNAL_ERRORS, BcpError

_NO_MEMORY = "There is not enough memory. Allow the command more, or select fewer tests."
# What the loader, the thread library, DuckDB and z3 say in place of a `MemoryError`.
_LACK_OF_MEMORY = ("out of memory", "allocate memory", "map segment", "new thread", "bad_alloc")


class Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C's has asked the command to stop."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP clean up as Ctrl-C does, unless they are ignored, as under nohup."""

    def stop(number: int, _: object) -> None:
        raise Terminated(number)

    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        for name in ("SIGTERM", "SIGHUP") if is_main else ():
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def known_cause(error: Exception) -> str | None:
    """The message for an error that is no bug."""
    if isinstance(error, BcpError):
        return str(error)
    if _is_lack_of_memory(error):
        return _NO_MEMORY
    if isinstance(error, OSError) and error.errno:
        remedy = " Free some space, and run the command again." if error.errno in FULL_DISK else ""
        what = f"{error.filename} cannot be used" if error.filename else "Reading or writing failed"
        return f"{what}: {error.strerror}.{remedy}"
    return None


def bug_report(error: Exception) -> str:
    summary = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])[:200]
    return (
        f"This is a bug in dbt-bcp ({summary}). "
        f"Set {RAISE_INTERNAL_ERRORS}=1 to see the traceback, and please report it."
    )


def _is_lack_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if any(words in str(error).lower() for words in _LACK_OF_MEMORY):
        return True
    # A library that cannot be mapped may only say that it was not found.
    is_library = isinstance(error, (ImportError, SystemError)) or "libz3" in str(error)
    return is_library and _is_memory_limited()


def _is_memory_limited() -> bool:
    if sys.platform == "win32":
        return False
    try:
        import resource
    except (ImportError, MemoryError):
        return True
    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
