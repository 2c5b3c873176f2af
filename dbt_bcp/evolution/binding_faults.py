"""What a warehouse refuses in SQL that lowering accepts.

Lowering gives a reader the first of two columns of one name, and any row's value of a column that
is not grouped by, as the most lenient warehouses do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise, product
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.evolution.results import ImpactCode
from dbt_bcp.graph.axioms import Aggregate, Axiom, Relation, Scan, SetOperation, Unary
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.sql_positions import Select
from dbt_bcp.graph.terms import Call, Column, Term, Unknown
from dbt_bcp.graph.uses import Use


class BindingFault(NamedTuple):
    """One name that the warehouse refuses, or may refuse."""

    code: ImpactCode
    use: Use
    problem: str
    is_certain: bool = True


def unbound(use: Use) -> BindingFault | None:
    """The fault of a name that matches no column, or several."""
    if use.binding == "missing":
        return BindingFault("missing_column", use, f"no input has a column {use.name}")
    if use.binding == "conflict":
        return BindingFault("ambiguous_column", use, f"several inputs have a column {use.name}")
    return None


def new_faults(before: Relation | None, after: Relation, dialect: Dialect) -> list[BindingFault]:
    """The faults of `after`, other than those that `before` has too."""
    found = list(_faults(after, dialect))
    if not found or before is None:
        return found
    old = list(_faults(before, dialect))
    known = Counter(fault.code for fault in old)
    grown = Counter(fault.code for fault in found) - known  # a renamed fault is no new one
    problems = {fault.problem for fault in old}
    return [fault for fault in found if fault.code in grown and fault.problem not in problems]


def _faults(relation: Relation, dialect: Dialect) -> Iterator[BindingFault]:
    axioms = {axiom.id: axiom for axiom in relation.axioms}
    uses: dict[str, list[Use]] = {}
    for use in relation.uses:
        uses.setdefault(use.query, []).append(use)
    yield from _namesakes(relation, axioms, dialect)
    for use in (use for use in relation.uses if use.is_contested):
        problem = f"several inputs have a column {use.name}, though only one is selected"
        yield BindingFault("ambiguous_column", use, problem, is_certain=False)
    unions = (a for a in relation.axioms if isinstance(a, SetOperation) and a.by_name)
    matched = {branch.id for union in unions for branch in union.branches}
    for select in relation.positions.selects:
        if select.root in matched:
            yield from _unmatchable(select, uses.get(select.id, []))
        yield from _doubled_keys(select, uses.get(select.id, []))
        yield from _ungrouped(select, uses.get(select.id, []), axioms, dialect)


def _namesakes(
    relation: Relation, axioms: Mapping[str, Axiom], dialect: Dialect
) -> Iterator[BindingFault]:
    """The reads of a name that a CTE or a subquery has twice."""
    repeated = {
        (scan.id, name)
        for scan in axioms.values()
        if isinstance(scan, Scan) and scan.relation.is_inline
        for name in _repeated(scan.relation.schema)
    }
    for use in relation.uses if repeated else ():
        is_read = use.binding == "column" and any(
            (column.owner, column.name) in repeated for column in use.columns
        )
        # Where the second is numbered, a name means the first, and EXCLUDE leaves the second in.
        if is_read and (use.is_listed or not dialect.numbers_namesakes):
            problem = f"it reads {use.name} from a CTE or a subquery with two columns of that name"
            yield BindingFault("ambiguous_column", use, problem, not dialect.numbers_namesakes)


def _unmatchable(select: Select, uses: Collection[Use]) -> Iterator[BindingFault]:
    """The names that a branch of a union by name has twice."""
    places = [use for use in uses if use.clause == "select"][:1]
    for name, use in product(_repeated(select.schema), places):
        problem = f"a branch of a union by name has two columns named {name}"
        yield BindingFault("duplicate_column", replace(use, name=name, item=None), problem)


def _repeated(schema: Schema) -> list[str]:
    return [name for name, count in Counter(f.name for f in schema.fields).items() if count > 1]


def key_pairs(uses: Collection[Use]) -> list[tuple[Use, Use]]:
    """Each key of a USING or a natural join, on the left and on the right."""
    keys = [use for use in uses if use.clause == "join" and use.binding != "star"]
    pairs: list[tuple[Use, Use]] = []
    for left, right in pairwise(keys):
        is_free = not pairs or pairs[-1][1] is not left
        if is_free and (left.start, left.name) == (right.start, right.name):
            pairs.append((left, right))
    return pairs


def _doubled_keys(select: Select, uses: Collection[Use]) -> Iterator[BindingFault]:
    """The keys of USING that several tables on the left have, and no earlier USING merged."""
    tables, merged = list(select.tables.values()), Counter[str]()
    for left, right in key_pairs(uses):
        end = next((n for n, table in enumerate(tables) if _is_of(table, right)), 0)
        if sum(bool(table.known(left.name)) for table in tables[:end]) > merged[left.name] + 1:
            problem = f"several tables on the left of a join have its key {left.name}"
            yield BindingFault("ambiguous_column", left, problem)
        merged[left.name] += 1


def _is_of(table: Schema, use: Use) -> bool:
    return any(term in use.columns for term in table.candidates(use.name))


def _ungrouped(
    select: Select, uses: Collection[Use], axioms: Mapping[str, Axiom], dialect: Dialect
) -> Iterator[BindingFault]:
    """The columns that are neither aggregated nor grouped by. Only a select list's are certain."""
    group = axioms.get(select.project)
    while isinstance(group, Unary) and not isinstance(group, Aggregate):
        group = group.input
    if not isinstance(group, Aggregate) or dialect.ungrouped_columns == "any":
        return
    keys = set(group.keys.values())
    if any(key.unknown for key in keys) or (keys and not select.lists_keys):
        return
    keyed = {column for key in keys for column in key.columns}
    aliases = {item.name for item in select.items if item.is_aliased}

    def may_be_grouped(column: Column, item: Term) -> bool:
        scan = axioms.get(column.owner)
        is_stored = isinstance(scan, Scan) and not scan.relation.is_inline
        is_listed = isinstance(scan, Scan) and scan.relation.schema.known(column.name)
        may_have_a_key = is_stored and any(key.owner == column.owner for key in keyed)
        return (
            (dialect.ungrouped_columns == "determined" and may_have_a_key)
            or (column in keyed and item != column)  # the key may be spelled in another way
            or any(key.name == column.name and key != column for key in keyed)  # as by USING
            or (column.name in aliases and not is_listed)
        )

    for item in select.items:
        for column in filter(group.input.reads, _outside(item.term, keys)):
            reads = (use for use in uses if use.item == item.name and column in use.columns)
            if use := next(reads, None):
                problem = f"{column.name} is neither aggregated nor grouped by"
                is_certain = not may_be_grouped(column, item.term)
                yield BindingFault("ungrouped_column", use, problem, is_certain)
    # Lowering reads such a column through an `any_value`.
    picked = (m for m in group.measures.values() if isinstance(m, Call) and m.op == "AnyValue")
    bare = {column for measure in picked for column in measure.columns}
    bare -= {column for item in select.items for column in item.term.columns}
    for use in (use for use in uses if use.clause in ("having", "order by")):
        if use.binding == "column" and use.name not in aliases and bare.intersection(use.columns):
            problem = f"{use.name} is neither aggregated nor grouped by"
            yield BindingFault("ungrouped_column", use, problem, is_certain=False)


def _outside(term: Term, keys: Collection[Term]) -> Iterator[Column]:
    """The columns outside keys and aggregates. A function that is not known may be an aggregate."""
    if term in keys:
        return
    if isinstance(term, Column):
        yield term
    elif isinstance(term, Call) or (isinstance(term, Unknown) and term.kind == "window"):
        for part in dict.fromkeys(term.parts):
            yield from _outside(part, keys)
