"""How a process of dbt-bcp's own uses Python's garbage collector."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 200_000, 50, 50
_WORTH_A_LOOK = 2_000  # new objects


def collect_seldom() -> None:
    """A run builds many small objects and frees few."""
    gc.set_threshold(*_SELDOM)


@contextmanager
def setting_aside() -> Iterator[None]:
    """At its end, the collector sees again what `collect_newest` has set aside."""
    try:
        yield
    finally:
        _look_again()


def collect_newest() -> None:
    """Free the syntax trees of a finished job, and set aside what it leaves.

    Just after a job none of them is in use, and they are still in the processor's cache.
    """
    if _is_ours() and gc.get_count()[0] > _WORTH_A_LOOK:
        gc.collect(1)
        gc.freeze()


def collect_all() -> None:
    _look_again()
    gc.collect()


def _look_again() -> None:
    if _is_ours():
        gc.unfreeze()


def _is_ours() -> bool:
    """A program that imports dbt-bcp keeps its own settings."""
    return gc.get_threshold()[0] == _SELDOM[0]
