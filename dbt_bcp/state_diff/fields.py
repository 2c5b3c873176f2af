"""How the fields of a struct changed: by its types, its expressions, or its YAML entries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlglot import exp

from dbt_bcp.evolution.events import AddColumn, ChangeValues, DropColumn, Event, RetypeColumn
from dbt_bcp.graph.fields import Path, members
from dbt_bcp.graph.terms import Term
from dbt_bcp.graph.types import SqlType, fields_of, type_tree
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.changes import ChangeAction, Evidence, NodeChanges, reordered


class FieldChange(NamedTuple):
    """A change at a path of a column. At the empty path, it is one of the whole column."""

    action: ChangeAction
    path: Path
    before: str | None = None  # its type
    after: str | None = None


def record(changes: NodeChanges, column: str, found: list[FieldChange], evidence: Evidence) -> bool:
    """Whether they say what changed, so that nothing need be said of the whole column."""
    if not found or not all(change.path for change in found):
        return False
    uid = changes.node.unique_id
    for action, path, before, after in found:
        name = ".".join(map(changes.spelled, (column, *map(changes.dialect.normalize, path))))
        events: Mapping[str, Event] = {
            "add": AddColumn(uid, name, after),
            "drop": DropColumn(uid, name),
            "retype": RetypeColumn(uid, name, after or "", before),
            "change": ChangeValues(uid, name),
        }
        sides = (before, after) if action == "retype" else (None, None)
        changes.field(action, events[action], name, *sides, evidence)
    return True


def by_types(before: str, after: str, dialect: str) -> list[FieldChange]:
    """
    >>> by_types("STRUCT<lat INT64, lon INT64>", "STRUCT<lon INT64>", "bigquery")
    [FieldChange(action='drop', path=('lat',), before=None, after=None)]
    """
    old, new = type_tree(before, dialect), type_tree(after, dialect)
    return [*_between_types(old, new, (), dialect)] if old and new else []


def _between_types(old: exp.Expr, new: exp.Expr, path: Path, dialect: str) -> Iterator[FieldChange]:
    was, now = old, new
    while was.this == now.this == exp.DType.ARRAY and was.expressions and now.expressions:
        was, now = was.expressions[0], now.expressions[0]
    before, after = ({k.lower(): v for k, v in fields_of(each).items()} for each in (was, now))
    if before and after and not reordered(before, after, {}):
        yield from _come_and_gone(before, after, path)
        for name in (name for name in before if name in after):
            yield from _between_types(before[name], after[name], (*path, name), dialect)
    elif old != new:
        yield FieldChange("retype", path, old.sql(dialect), new.sql(dialect))


def by_expressions(old: Term, new: Term, path: Path = ()) -> Iterator[FieldChange]:
    """Of two canonical terms, which may build structs."""
    before, after = ({k.lower(): v for k, v in members(each).items()} for each in (old, new))
    if before and after and not reordered(before, after, {}):
        yield from _come_and_gone(before, after, path)
        for name in (name for name in before if name in after):
            yield from by_expressions(before[name], after[name], (*path, name))
    elif old != new:
        yield FieldChange("change", path)


def lost(old: SqlType | None, new: SqlType | None) -> list[FieldChange]:
    """The fields that a struct no longer has, wherever its SQL builds it."""
    before, after = (kind.innermost.field_names if kind else () for kind in (old, new))
    return [FieldChange("drop", (name,)) for name in before if after and name not in after]


def _come_and_gone(
    before: Mapping[str, object], after: Mapping[str, object], path: Path
) -> Iterator[FieldChange]:
    yield from (FieldChange("drop", (*path, name)) for name in before if name not in after)
    yield from (FieldChange("add", (*path, name)) for name in after if name not in before)


def by_entries(old: Node, new: Node) -> Iterator[tuple[str, FieldChange]]:
    """By column, what entries such as `geo.lat` show. A new entry only documents a field."""
    before, after = (
        {tuple(c.name.lower().split(".")): c.data_type for c in node.columns if c.is_field}
        for node in (old, new)
    )
    columns = {column.name.lower().partition(".")[0] for column in new.columns}
    for (column, *rest), was in before.items():
        path, now = tuple(rest), after.get((column, *rest))
        if column in columns and not any(key[: len(rest) + 1] == (column, *rest) for key in after):
            yield column, FieldChange("drop", path)
        elif was and now and was.lower() != now.lower():
            yield column, FieldChange("retype", path, was, now)
