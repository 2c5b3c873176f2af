"""What became of each table's name, all statements taken together. dbt reads tables by name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from dbt_bcp.migrations.database import TEMPORARY, Column, Constraint, Database, Name, Table

Fate = Literal[
    "altered",  # also if it is renamed, or rebuilt from a copy
    "replaced",  # another table has its name
    "dropped",
    "created",
    "passing",  # the name is used on the way only
]


class TableChange(NamedTuple):
    name: Name
    fate: Fate
    table: Table  # as it is now, under whatever name


def net_changes(database: Database) -> Iterator[TableChange]:
    moved = {t.was.name: t for t in database.tables.values() if t.was and not t.is_copy}
    for name in sorted({*database.tables, *database.gone}, key=str):
        now, left = database.tables.get(name), database.gone.get(name)
        was = left.was if left and left.was and left.was.name == name else None
        if name.schema == TEMPORARY:
            continue
        if name in moved and (now is None or now is moved[name]):
            if _differs(moved[name]):
                yield TableChange(name, "altered", moved[name])
        elif now and was:
            is_same_view = now.query is not None and now.query == was.query
            table = replace(following(was, now), has_other_rows=not is_same_view)
            yield TableChange(name, "replaced", table)
        elif now and now not in moved.values():
            yield TableChange(name, "created", replace(now, was=None))
        elif left and not now:
            yield TableChange(name, "dropped" if was else "passing", left)


def following(old: Table, new: Table) -> Table:
    """`new` as the same table as `old`, and each of its columns as the one of that name."""
    columns = {
        name: replace(
            column, origin=name if name in old.columns else None, is_rewritten=False, casts=()
        )
        for name, column in new.columns.items()
    }
    return replace(
        new,
        was=old,
        columns=columns,
        vacated=frozenset(),
        dropped=(),
        is_copy=False,
        has_other_rows=False,
        doubts=new.doubts[len(old.doubts) :],
    )


def _differs(table: Table) -> bool:
    was = table.was
    assert was is not None
    same = replace(following(was, was), name=table.name, constraints=table.constraints)
    is_alike = table == same and set(table.constraints) == set(was.constraints)
    return table.name != was.name or not is_alike


def renames(table: Table) -> dict[str, str]:
    """The new name of each renamed column.

    A column that takes over the name of a dropped one, or leaves its own to a new one, is not
    listed: to a reader of that name, it is the values that change.
    """
    old = table.was.columns if table.was else {}
    found = {
        column.origin: name
        for name, column in table.columns.items()
        if column.origin and column.origin != name
    }
    while True:
        kept = {
            origin: name
            for origin, name in found.items()
            if (origin not in table.columns or origin in found.values())
            and (name not in old or name in found)
        }
        if kept == found:
            return found
        found = kept


def allowed_values(table: Table, name: str) -> tuple[str, ...] | None:
    """Those that the column's enum and its checks all allow."""
    checks = (each.values for each in table.constraints if each.columns == (name,))
    lists = [*filter(None, (table.columns.get(name, Column()).values, *checks))]
    return tuple(v for v in lists[0] if all(v in each for each in lists)) if lists else None


def still_holds(lost: Constraint, table: Table) -> bool:
    """Whether the table has a constraint that implies one with today's column names."""

    if lost.values and allowed_values(table, lost.columns[0]):
        return True  # its new values are told apart

    def implies(other: Constraint) -> bool:
        if other.kind == "unique" and not other.detail:
            return bool(other.columns) and set(other.columns) <= set(lost.columns)
        if other.values and other.columns == lost.columns:
            return True  # its new values are told apart
        return (other.columns, other.detail) == (lost.columns, lost.detail)

    return any(implies(other) for other in table.constraints if other.kind == lost.kind)
