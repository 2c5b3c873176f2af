"""Rules through GROUP BY. A rule on the group keys holds of the input's rows too."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.aggregates import Measure, measure_of
from dbt_bcp.graph.axioms import Aggregate, Values
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Column, Term, is_not_null
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.dependencies import determined, of_merged_rows
from dbt_bcp.propagation.steps.measures import Measures, counts_rows
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Step,
    StepContext,
    dead_end,
    exact,
    inlined,
    proof,
    without,
)
from dbt_bcp.propagation.steps.thresholds import by_count, by_one_row
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

_NAMED_IN_NOTES = ("Count", "Min", "Max", "Sum", "Avg", "Median")


def aggregate(axiom: Aggregate, rule: Rule, context: StepContext) -> Iterator[Step]:
    if axiom.grouping_sets:
        yield _grouping_sets(axiom, rule, context)
    elif isinstance(rule, KeyRule):
        yield from _aggregate_key(axiom, rule, context.dialect)
    else:
        yield from _aggregate_row(axiom, rule, context)


def _measures(axiom: Aggregate, *terms: Term) -> list[Column]:
    columns = (c for term in terms for c in term.columns if c.owner == axiom.id)
    return sorted({c for c in columns if c.name in axiom.measures}, key=lambda c: c.name)


def _on_input(axiom: Aggregate, rule: Rule) -> Branch:
    """The rule on the input's rows, without its conditions on aggregates."""
    branch = Branch(Goal(axiom.input, rule.map(lambda term: inlined(axiom, term))))
    return without(branch, axiom.defines, _reads_aggregates(axiom, rule))


def _reads_aggregates(axiom: Aggregate, rule: Rule) -> Reason:
    functions = (_function_of(axiom.measures[c.name]) for c in _measures(axiom, *rule.terms))
    return Reason("aggregate", f"it reads {' and '.join(dict.fromkeys(functions))} of many rows")


def _function_of(function: Term) -> str:
    measure = measure_of(function)
    return (
        f"the {measure.op.lower()}" if measure and measure.op in _NAMED_IN_NOTES else "an aggregate"
    )


def _aggregate_key(axiom: Aggregate, rule: KeyRule, dialect: Dialect) -> Iterator[Step]:
    shared = _on_input(axiom, rule).goal.rule
    assert isinstance(shared, KeyRule)
    # A volatile key is covered only by its own column.
    own = {term.name for term in rule.key if isinstance(term, Column) and term.owner == axiom.id}
    other_keys = [key for name, key in axiom.keys.items() if name not in own]
    note = "GROUP BY leaves one row for each key" if axiom.keys else "it has one row"
    loss = Reason("aggregate", "it groups by more than the key")
    yield from determined(axiom.input, shared, other_keys, note, loss, dialect)


def _aggregate_row(axiom: Aggregate, rule: RowRule, context: StepContext) -> Iterator[Step]:
    read, dialect = _measures(axiom, *rule.terms), context.dialect
    known = {c: found for c in read if (found := measure_of(axiom.measures[c.name]))}
    columns = {column for term in rule.terms for column in term.columns}
    keys = [column for column in columns if column.owner == axiom.id and column not in read]
    measures = Measures(axiom, known, keys, bool(axiom.keys), dialect)
    if measures.exceeds_bounds(rule):
        yield proof("a count is never NULL or negative")
    elif not read and not axiom.keys:  # its one row is there even when the input is empty
        yield exact(Values(f"{axiom.node}#one", ({},)), rule)
    elif len(read) == len(known) == 1 and (
        decided := _decided(axiom, rule, read[0], known[read[0]], context)
    ):
        yield Step((_on_input(axiom, decided),))
    else:
        loss = _reads_aggregates(axiom, rule)
        hiding = loss._replace(words=f"{loss.words}, which may hide a bad one")
        yield from measures.from_bad_rows(rule, hiding)
        branch = of_merged_rows(_on_input(axiom, rule), rule, dialect)
        yield Step((branch,)) if axiom.keys else dead_end(loss)


def _decided(
    axiom: Aggregate, rule: RowRule, column: Column, measure: Measure, context: StepContext
) -> Rule | None:
    if measure.op != "Count" or not measure.is_plain:
        return by_one_row(rule, column, measure, context)
    counted = [measure.condition, *map(is_not_null, filter(None, [measure.value]))]
    is_positive = bool(axiom.keys) and counts_rows(measure)
    return by_count(rule, column, [*axiom.keys.values()], counted, is_positive, context.dialect)


def _grouping_sets(axiom: Aggregate, rule: Rule, context: StepContext) -> Step:
    """A subtotal's keys are NULL, but a key that is not NULL is some input row's."""
    columns = {c for term in rule.terms for c in term.columns if axiom.reads(c)}
    present = {t for term in rule.terms for t in non_null_when_true(term, context.dialect)}
    are_present_keys = columns and columns <= present and not _measures(axiom, *columns)
    if isinstance(rule, KeyRule) or not are_present_keys:
        return dead_end(Reason("aggregate", "its grouping sets add subtotal rows"))
    branch = _on_input(axiom, rule)
    loss = Reason("aggregate", "no grouping set need hold all these keys")
    return Step((branch if len(columns) == 1 else branch.weakened("sufficient", loss),))
