"""How a process of dbt-bcp's own uses Python's garbage collector."""

from __future__ import annotations

import gc


def collect_seldom() -> None:
    """A run builds many small objects and frees few."""
    gc.set_threshold(200_000, 50, 50)
