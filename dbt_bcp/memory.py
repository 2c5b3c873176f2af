"""How a process of dbt-bcp's own uses Python's garbage collector.

A run builds many small objects and frees few. Its only garbage in cycles is syntax trees.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 200_000, 50, 50
_WORTH_A_LOOK, _FEW = 2_000, 1_000_000  # objects


def collect_seldom() -> None:
    gc.set_threshold(*_SELDOM)


class Sweeper:
    """Collects between jobs, when no tree is in use, and sets aside for good what is left."""

    def __init__(self) -> None:
        self._seen = 0

    def after_a_job(self) -> None:
        if _is_ours() and (new := gc.get_count()[0]) > _WORTH_A_LOOK:
            self._seen += new
            if self._seen > _FEW:  # a small project is done before its garbage matters
                gc.collect(1)
            gc.freeze()

    def everything(self) -> None:
        _look_again()
        gc.collect()


@contextmanager
def sweeping() -> Iterator[None]:
    """At its end the collector sees again what was set aside, as a server needs."""
    try:
        yield
    finally:
        _look_again()


def _look_again() -> None:
    if _is_ours():
        gc.unfreeze()


def _is_ours() -> bool:
    """A program that imports dbt-bcp keeps its own settings."""
    return gc.get_threshold()[0] == _SELDOM[0]
