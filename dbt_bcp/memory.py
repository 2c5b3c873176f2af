"""How a process of dbt-bcp's own uses Python's garbage collector."""

from __future__ import annotations

import gc

_SELDOM = 200_000, 50, 50
_WORTH_A_LOOK = 2_000  # new objects


def collect_seldom() -> None:
    """A run builds many small objects and frees few."""
    gc.set_threshold(*_SELDOM)


def collect_newest() -> None:
    """Free the syntax trees of a finished job, and never look again at what it leaves.

    Just after a job they are still in the processor's cache, and none is in use.
    """
    if gc.get_threshold() == _SELDOM and gc.get_count()[0] > _WORTH_A_LOOK:
        gc.collect(1)
        gc.freeze()


def look_again() -> None:
    """Let the collector see what `collect_newest` has set aside."""
    if gc.get_threshold() == _SELDOM:
        gc.unfreeze()
