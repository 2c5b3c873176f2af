"""UNION, EXCEPT and INTERSECT: branches line up by position, and share one type a column."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from dbt_bcp.graph.axioms import Distinct, SetKind, SetOperation
from dbt_bcp.graph.coercion import as_written, union_type
from dbt_bcp.graph.lowering.context import Ctes, Lowered, LoweringContext
from dbt_bcp.graph.lowering.invalid_sql import UNEVEN_BRANCHES
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.terms import NULL, Column, Term, Unknown
from dbt_bcp.graph.types import SqlType


def lower_set_operation(
    context: LoweringContext, query: exp.SetOperation, ctes: Ctes, outer: Scope | None
) -> Lowered:
    plans = [context.query(branch, ctes, outer) for branch in _branches(query)]
    schemas = tuple(plan.schema for plan in plans)
    by_name, is_distinct = bool(query.args.get("by_name")), bool(query.args.get("distinct"))
    owner = context.new_id()
    branches = tuple(plan.axiom for plan in plans)

    def type_of(terms: Sequence[Term]) -> SqlType | None:
        return union_type([*map(as_written, branches, terms)], context.dialect)

    schema, columns = (_by_name if by_name else _by_position)(schemas, owner, type_of)
    if not by_name and len({len(s.fields) for s in schemas if not s.is_open}) > 1:
        context.faults.append(UNEVEN_BRANCHES[_KINDS[type(query)]])
    mappings = tuple(
        {c.name: terms[port] for c, terms in columns.items()} for port in range(len(plans))
    )
    aligned = tuple(not by_name and _stars_align(schemas[0], other) for other in schemas)
    kind = _KINDS[type(query)]
    axiom = context.add(
        SetOperation(owner, kind, branches, schemas, mappings, aligned, not is_distinct, by_name)
    )
    if is_distinct:
        return Lowered(context.add(Distinct(context.new_id(), axiom, schema)), schema)
    return Lowered(axiom, schema)


_KINDS: dict[type[exp.Expr], SetKind] = {
    exp.Union: "union",
    exp.Except: "except",
    exp.Intersect: "intersect",
}
_CHAINED = ("this", "expression", "distinct", "by_name")

# The result's schema, and what each branch gives for each of its known columns.
_LinedUp = tuple[Schema, dict[Column, list[Term]]]
_Typing = Callable[[Sequence[Term]], SqlType | None]


def _branches(query: exp.SetOperation) -> list[exp.Expr]:
    """A chain of unions of one kind is one operation, however long."""
    branches = [query.expression]
    left = query.this
    while (
        isinstance(query, exp.Union)
        and isinstance(left, exp.Union)
        and all(left.args.get(key) == query.args.get(key) for key in ("distinct", "by_name"))
        and all(key in _CHAINED for key, value in left.args.items() if value)
    ):
        branches.append(left.expression)
        left = left.this
    return [left, *reversed(branches)]


def _by_position(schemas: Sequence[Schema], owner: str, type_of: _Typing) -> _LinedUp:
    first, keys = schemas[0], set[str]()
    entries: list[Field | UnknownColumns] = []
    columns: dict[Column, list[Term]] = {}
    for index, entry in enumerate(first.positions):
        if isinstance(entry, UnknownColumns):
            entries.append(UnknownColumns(owner, entry.table, entry.hidden, entry.hints))
            continue
        key = entry.name if entry.name not in keys else f"{entry.name}:{index}"
        keys.add(key)
        unplaced = Unknown("ambiguous", entry.name, owner)
        terms = [_counterpart(first, index, schema) or unplaced for schema in schemas]
        column = Column(owner, key, type_of(terms))
        columns[column] = terms
        entries.append(entry.defined_as(column))
    return Schema(tuple(entries)), columns


def _counterpart(first: Schema, index: int, other: Schema) -> Term | None:
    """The column of `other` in the position of one of `first`, if that can be told."""
    from_right = len(first.positions) - 1 - index
    if index < min(len(first.leading), len(other.leading)):
        return other.leading[index].term
    if from_right < min(len(first.trailing), len(other.trailing)):
        return other.trailing[from_right].term
    if _stars_align(first, other) and isinstance(entry := other.positions[index], Field):
        return entry.term
    return None


def _star_pattern(schema: Schema) -> list[object]:
    return [
        (entry.table, entry.hidden)
        if isinstance(entry, UnknownColumns)
        else entry.position_unknown and entry.name
        for entry in schema.positions
    ]


def _stars_align(first: Schema, other: Schema) -> bool:
    """Stars line up only where they are the same table's: other tables may differ in order."""
    return _star_pattern(first) == _star_pattern(other)


def _by_name(schemas: Sequence[Schema], owner: str, type_of: _Typing) -> _LinedUp:
    def column(schema: Schema, name: str) -> Term:
        if schema.known(name):
            return schema.column(name)
        possible = schema.possible(name)
        return Unknown("ambiguous", name, owner, possible) if possible else NULL

    names = dict.fromkeys(field.name for schema in schemas for field in schema.fields)
    given = {name: [column(schema, name) for schema in schemas] for name in names}
    columns = {Column(owner, name, type_of(terms)): terms for name, terms in given.items()}
    is_open = any(schema.is_open for schema in schemas)
    fields = tuple(Field(c.name, c, position_unknown=is_open) for c in columns)
    return Schema((*fields, UnknownColumns(owner, owner)) if is_open else fields), columns
