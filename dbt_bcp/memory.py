"""How a process of dbt-bcp's own uses Python's garbage collector."""

from __future__ import annotations

import gc

_WORTH_A_LOOK, _FEW = 2_000, 1_000_000  # objects


def collect_seldom() -> None:
    """A run builds many small objects and frees few. A server should not pause for long."""
    gc.set_threshold(_FEW if Sweeper.is_on else _FEW // 5, 50, 50)


class Sweeper:
    """Collects between jobs, when no syntax tree is in use, and sets aside what is left.

    That may become garbage later and is not found, so only a process that ends soon turns it on.
    """

    is_on = False

    def __init__(self) -> None:
        self._seen = 0

    def after_a_job(self) -> None:
        if self.is_on and (new := gc.get_count()[0]) > _WORTH_A_LOOK:
            self._seen += new
            if self._seen > _FEW:  # a small project is done before its garbage matters
                gc.collect(1)
            gc.freeze()

    def everything(self) -> None:
        if self.is_on:
            gc.unfreeze()
        gc.collect()
