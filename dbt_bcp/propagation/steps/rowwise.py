"""Axioms that look at one row at a time, or only choose among rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from dbt_bcp.graph.axioms import (
    Axiom,
    Expand,
    Filter,
    Opaque,
    Projection,
    Relation,
    Scan,
    Sort,
    Values,
)
from dbt_bcp.graph.terms import ROW, Column, Literal, Term, Unknown, conjuncts, substitute
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Step,
    StepContext,
    dead_end,
    exact,
    guarded,
    proof,
    sufficient,
    through,
    without,
)
from dbt_bcp.rules.nulls import number_of
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify


def mapping(axiom: Scan | Projection, rule: Rule, _: StepContext) -> Iterator[Step]:
    """Most axioms only compute or rename, so a whole run of them is crossed in one step."""
    if isinstance(axiom, Scan) and axiom.relation.kind == "external":
        yield dead_end(f"it reads {axiom.relation.name}, which is neither a ref() nor a source()")
    else:
        yield Step((Branch(mapped(axiom, rule)),))


def mapped(start: Axiom | Relation, rule: Rule) -> Goal:
    """The rule below the scans and projections that begin at `start`."""
    values: dict[Column, Term] = {column: column for term in rule.terms for column in term.columns}
    place = start
    while link := _link(place, place is start):
        owner, value_of, place = link
        own = partial(_own, owner, value_of)
        values = {column: substitute(value, own) for column, value in values.items()}
        if any(value.has_subquery for value in values.values()):
            break  # its plan reads columns of this level, which substitution cannot reach
    return Goal(place, rule.map(lambda term: substitute(term, values.get)))


def _own(owner: str, value_of: Callable[[Column], Term], column: Column) -> Term | None:
    return value_of(column) if column.owner == owner else None


def _link(
    place: Axiom | Relation, is_start: bool
) -> tuple[str, Callable[[Column], Term], Axiom | Relation] | None:
    """The owner of the columns that a place defines, their definitions, and its input."""
    if isinstance(place, Projection):
        return place.id, lambda column: place.mappings[column.name], place.input
    if isinstance(place, Scan) and place.relation.is_node:
        return place.id, lambda column: Column(ROW, column.name, column.type), place.relation
    if isinstance(place, Scan) and place.relation.root:
        return place.id, place.column, place.relation.root
    if isinstance(place, Relation) and place.root and is_start:
        return ROW, lambda column: place.schema.column(column.name), place.root
    return None


def on_each_row(axiom: Values, rule: Rule) -> list[Rule]:
    return [through(rule, axiom.id, partial(_constant, row)) for row in axiom.rows]


def _constant(row: Mapping[str, Term], column: Column) -> Term:
    return row.get(column.name) or Unknown("missing", column.name, column.owner)


def values(axiom: Values, rule: Rule, context: StepContext) -> Iterator[Step]:
    left = [row for row in on_each_row(axiom, rule) if simplify(row, context.dialect) is not None]
    if not left or (isinstance(rule, KeyRule) and _have_distinct_keys(axiom, rule)):
        yield proof("its constant rows satisfy the rule")
    else:
        yield dead_end("its rows are constants, not data")


def _have_distinct_keys(axiom: Values, rule: KeyRule) -> bool:
    def spelling(row: Mapping[str, Term], term: Term) -> object:
        value = row.get(term.name) if isinstance(term, Column) and term.owner == axiom.id else None
        if not isinstance(value, Literal):
            return None
        return number_of(value) if value.kind == "number" else value.text.casefold().rstrip()

    spelled = [[spelling(row, term) for row in axiom.rows] for term in rule.key]
    keys = {*zip(*(column for column in spelled if None not in column), strict=True)}
    return len(axiom.rows) == max(len(keys), 1)


def filter_(axiom: Filter, rule: Rule, _: StepContext) -> Iterator[Step]:
    terms = conjuncts(axiom.predicate)
    # Where any row is a violation, as in a singular test, the filter is what says why.
    yield exact(axiom.input, RowRule(terms) if rule == RowRule(()) else guarded(rule, terms))


def sort(axiom: Sort, rule: Rule, _: StepContext) -> Iterator[Step]:
    if isinstance(rule, KeyRule) and axiom.first == 1:
        yield proof("LIMIT 1 leaves one row")
    elif axiom.is_limited and not (axiom.first and rule == RowRule(())):
        yield sufficient(axiom.input, rule, "a limit or a sample may leave the bad rows out")
    else:
        yield exact(axiom.input, rule)


def expand(axiom: Expand, rule: Rule, _: StepContext) -> Iterator[Step]:
    loss = f"it reads what {axiom.name} makes"
    branch = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    remedy = "; if not, declare it under `functions` in dbt_bcp.yml" * axiom.name.endswith("()")
    if axiom.rows == "one" or (axiom.rows == "some" and isinstance(rule, RowRule)):
        yield Step((branch,))
    elif isinstance(rule, RowRule):
        yield Step(
            (branch.weakened("sufficient", f"{axiom.name} may give no row for a bad one{remedy}"),)
        )
    else:
        is_necessary = axiom.rows == "some" and branch.role == "necessary"
        yield Step(
            (branch,) * is_necessary, False, f"{axiom.name} may give several rows for one{remedy}"
        )


def opaque(axiom: Opaque, _rule: Rule, _: StepContext) -> Iterator[Step]:
    yield dead_end(axiom.reason)
