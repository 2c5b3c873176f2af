"""The events on a source's columns, from what its table was and is."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution import events as ev
from dbt_bcp.migrations.casts import cast_events
from dbt_bcp.migrations.database import Column, Table
from dbt_bcp.migrations.net_changes import allowed_values, renames
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, doubt, some
from dbt_bcp.migrations.retypes import kept_enum, retype, warehouse_type
from dbt_bcp.migrations.source_use import SourceUse
from dbt_bcp.migrations.value_events import new_values
from dbt_bcp.migrations.vendors import Vendor


def column_events(table: Table, source: SourceUse, vendor: Vendor) -> Iterator[Outcome]:
    was, renamed, label = table.was, renames(table), source.node.label
    old = was.columns if was else {}
    for name in old:
        column, to = source.loaded_name(name), renamed.get(name, name)
        if not source.may_have(name):
            if name in renamed or name not in table.columns:
                yield f"{label} has no column {column}: it is not loaded, or is migrated already."
        elif to not in table.columns:
            # A loader may spell a new column alike, as it does `createdAt` and `created_at`.
            returns = any(source.loaded_name(each) == column for each in table.columns)
            yield (ev.ChangeValues if returns else ev.DropColumn)(label, source.spelled(column))
        else:
            yield from _renamed(source, column, to, is_swap=to in old) if to != name else ()
            yield from _altered(table, name, to, source, vendor)
    for name, new in table.columns.items():
        if was and name not in old and name not in renamed.values() and not source.column(name):
            kind = warehouse_type(new, vendor, source.graph.dialect)
            yield ev.AddColumn(label, source.spelled(source.loaded_name(name)), kind)
    yield from _missing(table, source)


def _renamed(source: SourceUse, column: str, to: str, is_swap: bool) -> Iterator[Outcome]:
    label, new = source.node.label, source.loaded_name(to)
    if new == column:  # the loader spells both alike
        return
    if source.column(to) and not is_swap:
        yield f"{label} has {new} already, so the rename of {column} counts as a drop."
        yield ev.DropColumn(label, source.spelled(column))
    else:
        yield ev.RenameColumn(label, source.spelled(column), source.spelled(new))


def _altered(
    table: Table, name: str, to: str, source: SourceUse, vendor: Vendor
) -> Iterator[Outcome]:
    """For a column that was called `name`, and is now called `to`."""
    assert table.was is not None
    old, new, column = table.was.columns[name], table.columns[to], source.loaded_name(name)
    label, spelled = source.node.label, source.spelled(column)
    is_restated = table.is_complete and old.type is None and not new.is_retyped
    yield from retype(old, new, column, source, vendor, is_restated)
    yield from cast_events(old, new, column, source, vendor)
    yield from kept_enum(old, new, column, source, vendor)
    before, after = allowed_values(table.was, name), allowed_values(table, to)
    loses_values = bool(before and after and set(before) - set(after))
    formulas = old.type is not None and old.formula != new.formula and new.formula
    if new.is_rewritten or new.origin != name or loses_values or formulas:
        yield ev.ChangeValues(label, spelled)
    if after and (before or (old.type is None and (new.values or table.dropped))):
        yield from new_values(source, column, [v for v in after if v not in (before or ())])
    if old.values and new.type and not after:
        yield ev.DropConstraint(label, "accepted_values", (spelled,))
    elif old.type is None and new.type and new.origin and not (after or is_restated):
        yield from _maybe_unlimited(source, column, new.type)
    if new.not_null is False and old.not_null:
        yield ev.DropConstraint(label, "not_null", (spelled,))
    elif new.not_null is False and old.not_null is None and not table.is_complete:
        yield from _maybe_nullable(source, column)


def _maybe_unlimited(source: SourceUse, column: str, kind: str) -> Iterator[Outcome]:
    if tests := [test for test, columns in source.tests("accepted_values") if column in columns]:
        reason = f"{column} becomes {kind}, and {some(tests)} may rely on an enum that it was"
        yield doubt(source.node, f"{reason}; {DUMP_WOULD_TELL}")


def _maybe_nullable(source: SourceUse, column: str) -> Iterator[Outcome]:
    if tests := [test for test, columns in source.tests("not_null") if column in columns]:
        reason = f"{column} is defined anew and allows NULL, which {some(tests)} does not"
        yield doubt(source.node, f"{reason}; {DUMP_WOULD_TELL} whether it did before")


def _missing(table: Table, source: SourceUse) -> Iterator[Outcome]:
    """The columns that dbt reads and the table lacks, where no dump says what it had."""
    old = table.was.columns if table.was else dict[str, Column]()
    accounted = {source.column(name) for name in (*old, *table.columns)}
    vacated = {source.column(name) for name in table.vacated}
    is_restated = table.is_complete and not (table.was and table.was.is_complete)
    loaded_at = (source.node.loaded_at_field or "").lower()
    for column in (each for each in source.columns if each not in accounted):
        is_loaders = column.startswith("_") or column.lower() == loaded_at
        if column in vacated or (is_restated and not is_loaders and source.is_named(column)):
            yield ev.DropColumn(source.node.label, source.spelled(column))
