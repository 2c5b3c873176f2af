"""A new value of an enum, which matters where an `accepted_values` test does not list it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.listed_values import listed, unlisted
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.migrations.database import Database, EnumChange
from dbt_bcp.migrations.names import folded, names_enum
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, some
from dbt_bcp.migrations.source_use import SourceUse


def new_values(source: SourceUse, column: str, values: Sequence[str]) -> Iterator[ev.Event]:
    tests = (test for test, columns in source.tests("accepted_values") if column in columns)
    refused = {value for test in tests for value in unlisted(test, values)} if values else set()
    if refused:
        wanted = tuple(value for value in values if value in refused)
        yield ev.AddValues(source.node.label, source.spelled(column), wanted)


def enum_events(database: Database, sources: Sequence[SourceUse]) -> Iterator[Outcome]:
    """For the enum types whose columns the statements do not show."""
    for enum in dict.fromkeys(change.enum for change in database.enum_changes):
        changes = [change for change in database.enum_changes if change.enum == enum]
        yield from _of_enum(enum, changes, sources)


def _of_enum(
    enum: str, changes: Sequence[EnumChange], sources: Sequence[SourceUse]
) -> Iterator[Outcome]:
    values, place = [change.value for change in changes], changes[0].place
    typed = [(s, column) for s in sources for column in s.columns if _has_type(s, column, enum)]
    renames = any(change.replaces for change in changes)
    for source, column in typed:
        yield from new_values(source, column, values)
        if renames:
            yield ev.ChangeValues(source.node.label, source.spelled(column))
    tests = [(s, *tested) for s in sources for tested in s.tests("accepted_values")]
    own = [test for s, test, columns in tests if any((s, column) in typed for column in columns)]
    # A test of another column of this type would list the values that it is known to have had.
    old = {*(c.neighbour for c in changes if c.neighbour), *(v for t in own for v in listed(t))}
    old -= set(values)
    others = [t for _, t, _ in tests if t not in own and unlisted(t, values) and old <= listed(t)]
    unknown = f"the columns of {enum} are not known"
    if renames and not typed:
        yield Unanalysed(place, place, f"a value is renamed, and {unknown}; {DUMP_WOULD_TELL}")
    elif others and (old or not typed):
        reason = f"{unknown}, and {some(others)} does not list {values[0]!r}"
        yield Unanalysed(place, place, f"{reason}; {DUMP_WOULD_TELL}")


def _has_type(source: SourceUse, column: str, enum: str) -> bool:
    stored = (source.stored_type(column) or "").rpartition(".")[2]
    return folded(stored) == folded(enum) or names_enum(enum, source.table, column)
