"""Rules through window functions. A window keeps every row, and adds a column."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.aggregates import Measure, is_same_in_partition, measure_of, sees_own_row
from dbt_bcp.graph.axioms import Window
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Term, all_of, call, number, replace_terms
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.deduplication import unrivalled
from dbt_bcp.propagation.steps.dependencies import determined
from dbt_bcp.propagation.steps.measures import Measures, counts_rows
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, exact, proof, without
from dbt_bcp.propagation.steps.thresholds import by_count, by_one_row
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_SOME_ROWS = Reason("window_function", "it keeps only some rows of each partition")
_FUNCTION = Reason("window_function", "it reads a window function")


def window(axiom: Window, rule: Rule, context: StepContext) -> Iterator[Step]:
    if not any(map(axiom.defines, rule.terms)):
        yield exact(axiom.input, rule)
        return
    measure, dialect = measure_of(axiom.function), context.dialect
    is_rank = measure is not None and measure.over_rows.gives == "rank"
    loss = _SOME_ROWS if is_rank else _FUNCTION
    rest = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    if measure is None:
        yield Step((rest,))
        return
    measures = Measures(
        axiom, {axiom.column: measure}, axiom.partition, sees_own_row(axiom), dialect
    )
    if measures.exceeds_bounds(rule):
        yield proof("a rank or a count is never NULL, and has a least value")
    elif isinstance(rule, KeyRule) and measure.op == "RowNumber":
        yield from _numbered(axiom, rule, rest, dialect)
    elif isinstance(rule, KeyRule):
        yield Step((rest,))
    elif decided := _decided(axiom, rule, rest.goal.rule, measures, context):
        yield exact(axiom.input, decided)
    else:
        yield from measures.from_bad_rows(rule, loss)
        yield Step((rest,))
        if is_rank and _keeps_first(axiom, rule) and isinstance(rest.goal.rule, RowRule):
            yield from unrivalled(axiom, rest.goal.rule, measure.op != "RowNumber", context)


def _decided(
    axiom: Window, rule: RowRule, rest: Rule, measures: Measures, context: StepContext
) -> Rule | None:
    """The rule on the input, where it does not matter which row of a partition violates it."""
    column, dialect = axiom.column, context.dialect
    measure = measures.by_column[column]
    if not all(measures.is_shared(term, column) for term in rule.terms):
        return None
    if measure.over_rows.gives == "rank" and _holds_for_first(axiom, rule, dialect):
        return rest  # every partition has a first row
    if _reaches_size(axiom, measure, dialect):
        return by_count(rule, column, axiom.partition, (), True, dialect)
    return by_one_row(rule, column, measure, context) if measures.has_rows else None


def _reaches_size(axiom: Window, measure: Measure, dialect: Dialect) -> bool:
    """Whether its largest value in a partition is the number of rows there."""
    counts_all = counts_rows(measure) and is_same_in_partition(axiom, dialect)
    return counts_all or measure.op == "RowNumber"


def _holds_for_first(axiom: Window, rule: Rule, dialect: Dialect) -> bool:
    tests = all_of(filter(axiom.defines, rule.terms))
    first = RowRule((replace_terms(tests, {axiom.column: number(1)}),))
    return simplify(first, dialect) == RowRule(())


def only_first(axiom: Window) -> list[Term]:
    """The ways to say that a rank is 1."""
    limits = ("EQ", 1), ("LTE", 1), ("LT", 2)
    return [call(op, axiom.column, number(limit)) for op, limit in limits]


def _keeps_first(axiom: Window, rule: Rule) -> bool:
    return all(term in only_first(axiom) for term in rule.terms if axiom.defines(term))


def _numbered(axiom: Window, rule: KeyRule, rest: Branch, dialect: Dialect) -> Iterator[Step]:
    """No two rows agree on their partition and on their `row_number()`."""
    known, shared = [*rule.key, *fixed_by(rule.guard)], rest.goal.rule
    assert isinstance(shared, KeyRule)
    note = "row_number() leaves one row for each key"
    is_first = any(term in rule.guard for term in only_first(axiom))
    is_numbered = is_first or determines(known, axiom.column, dialect)
    if is_numbered and all(determines(known, term, dialect) for term in axiom.partition):
        yield proof(note)
        return
    yield Step((rest,))
    if is_numbered:
        yield from determined(axiom.input, shared, axiom.partition, note, _SOME_ROWS, dialect)
