"""How a run changes the table of an incremental model or a snapshot.

A run is `table := apply(strategy, table, batch)`, where the batch is what the node's SELECT gives.
Keys and partitions are terms over a row of the table.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Term

BatchSize = Literal["hour", "day", "month", "year"]


class Append(Struct, frozen=True):
    """Adds the batch. So do `merge` and `delete+insert` without a `unique_key`."""


class DeleteInsert(Struct, frozen=True):
    """Deletes the rows whose key is in the batch, then adds the batch. NULL is in no batch."""

    key: tuple[Term, ...]
    is_narrowed: bool = False  # `incremental_predicates` spare some of those rows
    may_match_null: bool = False  # but on some adapters a NULL in the key may equal another


class Merge(Struct, frozen=True):
    """Updates the rows whose key is in the batch, and adds the rest. A NULL key matches nothing."""

    key: tuple[Term, ...]
    is_narrowed: bool = False  # `incremental_predicates` keep some rows from matching
    updates: frozenset[str] | None = None  # the columns that a match sets; None for all
    keeps: frozenset[str] = frozenset()  # the columns that it leaves as they are
    # Where two rows of the batch match one of the table, it takes either, rather than fail.
    picks_one: bool = False
    may_match_null: bool = False  # but on some adapters a NULL in the key may equal another

    def sets(self, column: str) -> bool:
        is_kept = column.lower() in map(str.lower, self.keeps)  # as dbt looks them up
        return not is_kept and (self.updates is None or column in self.updates)


class InsertOverwrite(Struct, frozen=True):
    """Adds the batch in the place of some partitions."""

    # The rows that agree with one of the batch on all of these, none NULL, are gone afterwards.
    # Empty if the whole table is replaced, and None if the batch does not say which rows are.
    partition: tuple[Term, ...] | None


class Microbatch(Struct, frozen=True):
    """Runs the SELECT for each recent period, over the inputs' rows of that period."""

    event_time: Term
    batch_size: BatchSize
    lookback: int
    begin: str  # an ISO date or timestamp
    # How a period's rows are stored; None if they replace that period.
    writes: Append | DeleteInsert | Merge | InsertOverwrite | None
    # Whether a row whose own `event_time` is NULL or outside the period may be left out.
    drops_strays: bool = False


class Snapshot(Struct, frozen=True, kw_only=True):
    """Adds a version for each key that is new or changed, and closes the one before."""

    key: tuple[Term, ...]
    strategy: Literal["timestamp", "check"]
    updated_at: Term | None  # None if versions are dated by the clock
    check_cols: tuple[Term, ...] | None = None  # of the `check` strategy; None for all
    hard_deletes: Literal["ignore", "invalidate", "new_record"] = "ignore"
    valid_to_current: Term | None = None  # what an open version has in the place of NULL
    # The names of its own columns, normalized.
    scd_id: str
    updated: str
    valid_from: str
    valid_to: str
    is_deleted: str | None = None
    may_match_null: bool = False  # whether a NULL in the key may equal another


Strategy = Append | DeleteInsert | Merge | InsertOverwrite | Microbatch | Snapshot

_NAMES = {DeleteInsert: "delete+insert", InsertOverwrite: "insert_overwrite"}


def name_of(strategy: Strategy) -> str:
    """As dbt's config spells it."""
    return _NAMES.get(type(strategy), type(strategy).__name__.lower())
