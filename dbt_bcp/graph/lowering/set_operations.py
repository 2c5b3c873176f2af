"""UNION, EXCEPT and INTERSECT: branches line up by position, and share one type a column."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from dbt_bcp.graph.axioms import Distinct, SetKind, SetOperation
from dbt_bcp.graph.lowering.context import Ctes, Lowered, LoweringContext
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import NULL, Column, Literal, Term, Unknown
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType


def lower_set_operation(
    context: LoweringContext, query: exp.SetOperation, ctes: Ctes, outer: Scope | None
) -> Lowered:
    plans = [context.query(branch, ctes, outer) for branch in _branches(query)]
    schemas = tuple(plan.schema for plan in plans)
    by_name, is_distinct = bool(query.args.get("by_name")), bool(query.args.get("distinct"))
    owner = context.new_id()
    schema, columns = (_by_name if by_name else _by_position)(schemas, owner)
    if not by_name and len({len(s.fields) for s in schemas if not s.is_open}) > 1:
        context.faults.append(f"the branches of a {query.key.upper()} differ in width")
    mappings = tuple(
        {c.name: _coerced(terms[port], c.type, owner) for c, terms in columns.items()}
        for port in range(len(plans))
    )
    aligned = tuple(not by_name and _stars_align(schemas[0], other) for other in schemas)
    branches = tuple(plan.axiom for plan in plans)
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


def _by_position(schemas: Sequence[Schema], owner: str) -> _LinedUp:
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
        column = Column(owner, key, _common_type(terms))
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


def _by_name(schemas: Sequence[Schema], owner: str) -> _LinedUp:
    def column(schema: Schema, name: str) -> Term:
        if schema.known(name):
            return schema.column(name)
        possible = schema.possible(name)
        return Unknown("ambiguous", name, owner, possible) if possible else NULL

    names = dict.fromkeys(field.name for schema in schemas for field in schema.fields)
    given = {name: [column(schema, name) for schema in schemas] for name in names}
    columns = {Column(owner, name, _common_type(terms)): terms for name, terms in given.items()}
    is_open = any(schema.is_open for schema in schemas)
    fields = tuple(Field(c.name, c, position_unknown=is_open) for c in columns)
    return Schema((*fields, UnknownColumns(owner, owner)) if is_open else fields), columns


_WIDENING = ("boolean", "integer", "decimal", "float", "date", "timestamp", "text")


def _common_type(terms: Sequence[Term]) -> SqlType | None:
    types = [kind for term in terms if (kind := type_of(term))]
    if not types or any(kind.family not in _WIDENING for kind in types):
        return None
    if len(types) < len([term for term in terms if term != NULL]) and types[0].family == "date":
        return None  # as likely as not, the branch of unknown type has timestamps
    return max(types, key=lambda kind: (_WIDENING.index(kind.family), kind.parameters[::-1]))


def _coerced(term: Term, target: SqlType | None, owner: str) -> Term:
    """A branch's value after the implicit cast to the column's common type."""
    own = type_of(term)
    if target is None and own is not None and own.family == "date":
        return Unknown("coercion", "a union's cast of a date", owner, (term,))
    if own is None or target is None or own.family == target.family or isinstance(term, Unknown):
        return term
    families = own.family, target.family
    if target.family in ("float", "timestamp") or families == ("integer", "text"):
        return cast(term, target)
    if families == ("integer", "decimal"):
        return cast(term, SqlType("decimal", "DECIMAL", (38, *target.parameters[1:2])))
    text = f"a cast to {target.name}"
    return Unknown("coercion", text, owner, (term,), never_null=isinstance(term, Literal))
