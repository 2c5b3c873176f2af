"""Axioms that look at one row at a time, or only choose among rows."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Expand, Filter, Opaque, Project, Scan, Sort, Values
from dbt_bcp.graph.terms import ROW, Column, conjuncts
from dbt_bcp.propagation.steps.step import (
    Branch,
    Context,
    Goal,
    Step,
    dead_end,
    exact,
    guarded,
    proof,
    sufficient,
    through,
    without,
)
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify


def scan(axiom: Scan, rule: Rule, _: Context) -> Iterator[Step]:
    relation = axiom.relation
    if relation.is_node:
        at_edge = through(rule, axiom.id, lambda column: _at_edge(axiom, column))
        yield Step((Branch(Goal(relation, at_edge)),))
    elif relation.root is not None:
        yield exact(relation.root, through(rule, axiom.id, axiom.column))
    else:
        yield dead_end(f"it reads {relation.name}, which is neither a ref() nor a source()")


def _at_edge(axiom: Scan, column: Column) -> Column:
    return Column(ROW, column.name, column.type)


def values(axiom: Values, rule: Rule, context: Context) -> Iterator[Step]:
    def on(row: int) -> Rule | None:
        constants = axiom.rows[row]
        return simplify(
            through(rule, axiom.id, lambda c: constants.get(c.name, c)), context.dialect
        )

    left = [row for row in range(len(axiom.rows)) if on(row) is not None]
    if len(left) <= isinstance(rule, KeyRule):
        yield proof("its constant rows satisfy the rule")
    else:
        yield dead_end("its rows are constants, not data")


def project(axiom: Project, rule: Rule, _: Context) -> Iterator[Step]:
    yield exact(axiom.input, through(rule, axiom.id, lambda column: axiom.mappings[column.name]))


def filter_(axiom: Filter, rule: Rule, _: Context) -> Iterator[Step]:
    terms = conjuncts(axiom.predicate)
    # Where any row is a violation, as in a singular test, the filter is what says why.
    yield exact(axiom.input, RowRule(terms) if rule == RowRule(()) else guarded(rule, terms))


def sort(axiom: Sort, rule: Rule, _: Context) -> Iterator[Step]:
    if axiom.is_limited:
        yield sufficient(axiom.input, rule, "a limit or a sample may leave the bad rows out")
    else:
        yield exact(axiom.input, rule)


def expand(axiom: Expand, rule: Rule, _: Context) -> Iterator[Step]:
    loss = f"it reads what {axiom.name} makes"
    branch = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    if axiom.rows == "one" or (axiom.rows == "some" and isinstance(rule, RowRule)):
        yield Step((branch,))
    elif isinstance(rule, RowRule):
        yield Step((branch.weakened("sufficient", f"{axiom.name} may give no row for a bad one"),))
    else:
        is_necessary = axiom.rows == "some" and branch.role == "necessary"
        yield Step((branch,) * is_necessary, False, f"{axiom.name} may give several rows for one")


def opaque(axiom: Opaque, _rule: Rule, _: Context) -> Iterator[Step]:
    yield dead_end(axiom.reason)
