"""The rules on an aggregate or a window function that one or two rows decide.

`min(amount) < 0` exactly if some row has `amount < 0`, and `count(*) > 1` if two agree on the keys.
"""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.graph.aggregates import Measure
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import Call, Column, Term, call, is_not_null, replace_terms
from dbt_bcp.propagation.steps.step import StepContext, guarded
from dbt_bcp.rules.evaluation_order import needs_protection
from dbt_bcp.rules.inversion import invert
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule


def by_one_row(
    rule: RowRule, column: Column, measure: Measure, context: StepContext
) -> Rule | None:
    """The rule on the row that makes a minimum too small, or a maximum too large."""
    given = _only_test(rule, column)
    if given is None or measure.value is None or not measure.is_plain:
        return None
    is_extreme = measure.op in ("Min", "Max")
    test = invert(given, context.dialect, context.functions) if is_extreme else given
    if not _one_row_decides(measure.op, test, column):
        return None
    value: dict[Term, Term] = {column: measure.value}
    tested = rule.map(lambda term: replace_terms(test if term == given else term, value))
    return guarded(tested, [measure.condition])


def by_count(
    rule: RowRule,
    column: Column,
    keys: Sequence[Term],
    counted: Sequence[Term],
    is_positive: bool,
    dialect: Dialect,
) -> Rule | None:
    """The rule on the one or two rows, among those `counted`, that make a count too large."""
    if (test := _only_test(rule, column)) is None:
        return None
    guard = (*counted, *(term for term in rule.terms if column not in term.columns))
    least = _least_count(test, column, is_positive)
    if least == 2 and not _protects(test, rule, dialect):
        return KeyRule(tuple(keys), guard)
    return RowRule((), guard) if least == 1 else None


def _only_test(rule: RowRule, column: Column) -> Term | None:
    tests = {t for t in rule.terms if column in t.columns and t != is_not_null(column)}
    return tests.pop() if len(tests) == 1 else None


def _protects(count_test: Term, rule: RowRule, dialect: Dialect) -> bool:
    """Whether a later term can raise. As a key's guard, it would see the groups of one row too."""
    later = rule.terms[rule.terms.index(count_test) + 1 :]
    return any(needs_protection(term, dialect) for term in later)


def _one_row_decides(op: str, test: Term, column: Column) -> bool:
    match op, test:
        case ("Min", Call("LT" | "LTE", (x, bound))) | ("Max", Call("GT" | "GTE", (x, bound))):
            return x == column and column not in bound.columns
        case ("Min", Call("GT" | "GTE", (bound, x))) | ("Max", Call("LT" | "LTE", (bound, x))):
            return x == column and column not in bound.columns
    return (op, test) in (("LogicalOr", column), ("LogicalAnd", call("Not", column)))


def _least_count(test: Term, column: Column, is_positive: bool) -> int | None:
    """n, if the test says that a whole number is at least n."""
    if not isinstance(test, Call) or test.args[:1] != (column,) or len(test.args) != 2:
        return None
    bound = number_of(test.args[1])
    if bound is None or bound != int(bound):
        return None
    if test.op == "NEQ":
        return int(bound) + 1 if bound == int(is_positive) else None
    return {"GT": int(bound) + 1, "GTE": int(bound)}.get(test.op)
