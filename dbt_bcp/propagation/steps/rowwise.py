"""Axioms that look at one row at a time, or only choose among rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from dbt_bcp.graph.axioms import (
    Axiom,
    Filter,
    Opaque,
    Projection,
    Relation,
    Scan,
    Sort,
    Spread,
)
from dbt_bcp.graph.coercion import untyped
from dbt_bcp.graph.lowering.context import OVER_BUDGET
from dbt_bcp.graph.terms import (
    NULL,
    ROW,
    Column,
    Term,
    conjuncts,
    substitute,
)
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.steps.step import (
    LARGEST_UNSIMPLIFIED,
    Branch,
    Goal,
    Step,
    StepContext,
    dead_end,
    exact,
    guarded,
    proof,
    sufficient,
)
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule


def mapping(axiom: Scan | Projection | Spread, rule: Rule, _: StepContext) -> Iterator[Step]:
    """Most axioms only compute or rename, so a whole run of them is crossed in one step."""
    if isinstance(axiom, Scan) and axiom.relation.kind == "external":
        words = f"it reads {axiom.relation.name}, which is neither a ref() nor a source()"
        yield dead_end(Reason("external_table", words))
    elif isinstance(axiom, Scan) and axiom.relation.kind == "stored":
        yield dead_end(Reason("keeps_history", "it reads its own rows from earlier runs"))
    else:
        yield Step((Branch(mapped(axiom, rule)),))


def mapped(start: Axiom | Relation, rule: Rule) -> Goal:
    """The rule below the scans and projections that begin at `start`."""
    values: dict[Column, Term] = {column: column for term in rule.terms for column in term.columns}
    place = start
    while below := _input_of(place, place is start):
        definition = partial(_definition, place)
        values = {column: substitute(value, definition) for column, value in values.items()}
        place = below
        computed = [value for value in values.values() if type(value) is not Column]
        # A subquery's plan reads columns of this level, which substitution cannot reach.
        if any(value.has_subquery or value.size > LARGEST_UNSIMPLIFIED for value in computed):
            break
    return Goal(place, rule.map(lambda term: substitute(term, values.get)))


def _input_of(place: Axiom | Relation, is_start: bool) -> Axiom | Relation | None:
    """What a scan or a projection reads. A run enters a dbt node only if it begins there."""
    if isinstance(place, (Projection, Spread)):
        return place.input
    if isinstance(place, Scan):
        return place.relation if place.relation.is_node else place.relation.root
    return place.root if isinstance(place, Relation) and is_start else None


def _definition(place: Axiom | Relation, column: Column) -> Term | None:
    if isinstance(place, Relation):
        return place.schema.column(column.name) if column.owner == ROW else None
    if column.owner != place.id:
        return None
    is_node = isinstance(place, Scan) and place.relation.is_node
    found = Column(ROW, column.name, column.type) if is_node else place.definition(column)
    # As a column, a bare NULL has a type: text on PostgreSQL, and an integer on DuckDB.
    return untyped(NULL) if found == NULL else found


def filter_(axiom: Filter, rule: Rule, _: StepContext) -> Iterator[Step]:
    terms = conjuncts(axiom.predicate)
    # Where any row is a violation, as in a singular test, the filter is what says why.
    yield exact(axiom.input, RowRule(terms) if rule == RowRule(()) else guarded(rule, terms))


def sort(axiom: Sort, rule: Rule, _: StepContext) -> Iterator[Step]:
    if isinstance(rule, KeyRule) and axiom.first == 1:
        yield proof("LIMIT 1 leaves one row")
    elif axiom.is_limited and not (axiom.first and rule == RowRule(())):
        loss = Reason("limit", "a limit or a sample may leave the bad rows out")
        yield sufficient(axiom.input, rule, loss)
    else:
        yield exact(axiom.input, rule)


def opaque(axiom: Opaque, _rule: Rule, _: StepContext) -> Iterator[Step]:
    code: ReasonCode = "too_complex" if axiom.reason == OVER_BUDGET else "unsupported_sql"
    yield dead_end(Reason(code, axiom.reason))
