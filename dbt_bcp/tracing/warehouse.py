"""All that the engine asks of a warehouse: the rows of one query, which only reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

Table = tuple[Sequence[str], Sequence[Sequence[Any]]]
"""The names of the columns, and the rows."""

Warehouse = Callable[[str], Table]
"""Runs a SELECT, or raises `QueryError`."""


class StuckError(Exception):
    """Its text says why some rows cannot be followed any further."""
