"""Rules through GROUP BY and window functions.

A rule on the group keys holds of the input's rows too. A rule on an aggregate passes only where
single rows decide it: `min(amount) < 0` exactly if some row has `amount < 0`.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Aggregate, Values, Window
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import (
    TRUE,
    Call,
    Column,
    Term,
    all_of,
    call,
    is_not_null,
    is_null,
    number,
    replace_terms,
)
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.dependencies import determined, of_merged_rows
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Step,
    StepContext,
    dead_end,
    exact,
    guarded,
    inlined,
    proof,
    without,
)
from dbt_bcp.rules.evaluation_order import needs_protection
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.inversion import invert
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_NAMED_IN_NOTES = ("Count", "Min", "Max", "Sum", "Avg", "Median")
_LEAST_VALUE = {"rank": 1, "count": 0}


def aggregate(axiom: Aggregate, rule: Rule, context: StepContext) -> Iterator[Step]:
    if axiom.grouping_sets:
        yield _grouping_sets(axiom, rule, context)
    elif isinstance(rule, KeyRule):
        yield from _aggregate_key(axiom, rule, context.dialect)
    else:
        yield _aggregate_row(axiom, rule, context)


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


def _function_of(measure: Term) -> str:
    while isinstance(measure, Call) and measure.op in ("Filter", "IgnoreNulls", "WithinGroup"):
        measure = measure.args[0]
    op = measure.op if isinstance(measure, Call) else ""
    return f"the {op.lower()}" if op in _NAMED_IN_NOTES else "an aggregate"


def _aggregate_key(axiom: Aggregate, rule: KeyRule, dialect: Dialect) -> Iterator[Step]:
    shared = _on_input(axiom, rule).goal.rule
    assert isinstance(shared, KeyRule)
    # A volatile key is covered only by its own column.
    own = {term.name for term in rule.key if isinstance(term, Column) and term.owner == axiom.id}
    other_keys = [key for name, key in axiom.keys.items() if name not in own]
    note = "GROUP BY leaves one row for each key" if axiom.keys else "it has one row"
    loss = Reason("aggregate", "it groups by more than the key")
    yield from determined(axiom.input, shared, other_keys, note, loss, dialect)


def _aggregate_row(axiom: Aggregate, given: RowRule, context: StepContext) -> Step:
    measures = _measures(axiom, *given.terms)
    bounds = [bound for column in measures for bound in _count_bounds(axiom, column)]
    if bounds and _is_impossible(given, bounds, context):
        return proof("a count is never NULL or negative")
    if not measures and not axiom.keys:  # its one row is there even when the input is empty
        return exact(Values(f"{axiom.node}#one", ({},)), given)
    if len(measures) == 1 and (step := _by_one_row(axiom, given, measures[0], context)):
        return step
    if not axiom.keys:
        return dead_end(_reads_aggregates(axiom, given))
    read = _measures(axiom, *given.violation)
    witness = _by_witness(axiom, given, read[0]) if len(read) == 1 else None
    return Step((witness or of_merged_rows(_on_input(axiom, given), given, context.dialect),))


def _count_bounds(axiom: Aggregate, column: Column) -> list[Term]:
    function, condition = _unfiltered(axiom.measures[column.name])
    if operator_of(function).over_rows != "count":
        return []
    least = bool(axiom.keys) and not function.parts and condition == TRUE
    return [call("GTE", column, number(int(least)))]


def _is_impossible(rule: Rule, known: list[Term], context: StepContext) -> bool:
    simplified = simplify(guarded(rule, known), context.dialect)
    if simplified is None:
        return True
    terms = simplified.terms if isinstance(simplified, RowRule) else simplified.guard
    return refute(terms, (), context.dialect) is not None


def _unfiltered(measure: Term) -> tuple[Term, Term]:
    """An aggregate function, and the condition of its FILTER."""
    match measure:
        case Call("Filter", (function, Call("Where", (condition,)))):
            return function, condition
    return measure, TRUE


def _by_one_row(
    axiom: Aggregate, rule: RowRule, column: Column, context: StepContext
) -> Step | None:
    """Exact steps: one row makes a minimum too small, and two make a count exceed one."""
    tests = [t for t in rule.terms if column in t.columns and t != is_not_null(column)]
    function, condition = _unfiltered(axiom.measures[column.name])
    if len(set(tests)) != 1 or not isinstance(function, Call) or len(function.args) > 1:
        return None
    if any(isinstance(arg, Call) and arg.op == "Distinct" for arg in function.args):
        return None
    test = tests[0]
    if function.op in ("Min", "Max"):
        test = invert(test, context.dialect, context.functions)
    if function.op == "Count":
        counted = [condition, *map(is_not_null, function.args)]
        others = [term for term in rule.terms if column not in term.columns]
        kinds: dict[int, Rule] = {
            1: RowRule((), (*counted, *others)),
            2: KeyRule(tuple(axiom.keys.values()), (*counted, *others)),
        }
        least = _least_count(test, column, bool(axiom.keys) and counted == [TRUE])
        if least == 2 and _protects(test, rule, context.dialect):
            return None
        return Step((_on_input(axiom, kinds[least]),)) if least in kinds else None
    if not _one_row_decides(function.op, test, column):
        return None
    tested = rule.map(
        lambda t: replace_terms(test if t in tests else t, {column: function.args[0]})
    )
    return Step((_on_input(axiom, guarded(tested, [condition])),))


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


def _by_witness(axiom: Aggregate, rule: RowRule, column: Column) -> Branch | None:
    """Sufficient steps: a group that violates the rule has a row that does."""
    function = axiom.measures[column.name]
    if not isinstance(function, Call) or len(function.args) != 1:
        return None
    (argument,) = function.args
    if isinstance(argument, Call) and argument.op in ("Distinct", "Order"):
        return None
    loss = f"it reads {_function_of(function)} of many rows, which may hide a bad one"
    over_rows = operator_of(function).over_rows
    if over_rows == "picks":
        witness = rule.map(lambda term: replace_terms(term, {column: argument}))
    elif over_rows == "sums" and is_null(column) in rule.violation:
        witness = rule.map(lambda term: is_null(argument) if term == is_null(column) else term)
    else:
        return None
    return _on_input(axiom, witness).weakened("sufficient", Reason("aggregate", loss))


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


def window(axiom: Window, rule: Rule, context: StepContext) -> Iterator[Step]:
    column, over_rows = axiom.column, operator_of(axiom.function).over_rows
    if not any(map(axiom.defines, rule.terms)):
        yield exact(axiom.input, rule)
        return
    least = _LEAST_VALUE.get(over_rows or "")
    if least is not None and _is_impossible(rule, [call("GTE", column, number(least))], context):
        yield proof("a rank or a count is never NULL, and has a least value")
        return
    is_rank = over_rows == "rank"
    words = "it keeps only some rows of each partition" if is_rank else "it reads a window function"
    loss = Reason("window_function", words)
    branch = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    if isinstance(rule, KeyRule):
        yield _window_key(axiom, rule, context.dialect) or Step((branch,))
        return
    tests = [term for term in rule.terms if axiom.defines(term)]
    outer = [c for term in rule.terms for c in term.columns if not axiom.reads(c)]
    is_shared = all(
        determines([*axiom.partition, *outer], t, context.dialect) for t in branch.goal.rule.terms
    )
    if is_rank and is_shared and _holds_for_first(tests, column, context):
        yield exact(axiom.input, branch.goal.rule)  # every partition has a first row
    elif (
        _counts_rows(axiom)
        and is_shared
        and [_least_count(t, column, True) for t in tests] == [2]
        and not _protects(tests[0], rule, context.dialect)
    ):
        yield exact(axiom.input, KeyRule(axiom.partition, branch.goal.rule.terms))
    else:
        yield Step((branch,))


def _counts_rows(axiom: Window) -> bool:
    """Whether the window function reaches 2 exactly in the partitions that have two rows."""
    match axiom.function:
        case Call("RowNumber"):
            return True
        case Call("Count", ()):
            return not axiom.order and axiom.frame is None
    return False


def _holds_for_first(tests: list[Term], column: Column, context: StepContext) -> bool:
    first = RowRule((replace_terms(all_of(tests), {column: number(1)}),))
    return simplify(first, context.dialect) == RowRule(())


def _window_key(axiom: Window, rule: KeyRule, dialect: Dialect) -> Step | None:
    known = [*rule.key, *fixed_by(rule.guard)]
    first_only = (call("LTE", axiom.column, number(1)), call("LT", axiom.column, number(2)))
    is_numbered = axiom.column in known or any(term in first_only for term in rule.guard)
    is_row_number = isinstance(axiom.function, Call) and axiom.function.op == "RowNumber"
    if (
        is_row_number
        and is_numbered
        and all(determines(known, t, dialect) for t in axiom.partition)
    ):
        return proof("row_number() leaves one row for each key")
    return None
