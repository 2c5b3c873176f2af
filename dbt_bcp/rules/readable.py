"""Makes a rule that has reached its earliest point read as a person would write it."""

from __future__ import annotations

from collections.abc import Mapping

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Column, Literal, Term, all_of, call, is_not_null
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.inversion import Invertible, invert
from dbt_bcp.rules.keys import plain_key
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify, without_implied_not_null


def polish(rule: Rule, dialect: Dialect, functions: Mapping[str, Invertible]) -> Rule:
    """An equivalent rule, with comparisons solved for their column and no needless null test."""
    inverted = rule.map(lambda term: invert(term, dialect, functions))
    rule = simplify(inverted, dialect) or rule
    guard = _as_lists(rule.guard)
    if isinstance(rule, KeyRule):
        non_null = {term for part in guard for term in non_null_when_true(part, dialect)}
        keys = [*dict.fromkeys(plain_key(t, dialect, non_null, is_final=True) for t in rule.key)]
        # Saying outright that a lone key is not NULL lets dbt's `unique` state the rule.
        stated = [is_not_null(key) for key in keys if key in non_null and len(keys) == 1]
        guard = without_implied_not_null(guard, guard, dialect)
        return KeyRule(tuple(keys), tuple(dict.fromkeys([*guard, *stated])))
    violation = _as_lists(rule.violation)
    everything = (*guard, *violation)
    violation = without_implied_not_null(violation, everything, dialect) or violation
    guard = without_implied_not_null(guard, everything, dialect)
    return _focused(
        RowRule(violation, tuple(term for term in guard if term not in violation)), dialect
    )


def _as_lists(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """`x <> 1 and x <> 2` is `x not in (1, 2)`. A list has one type, so '01' stays out of it."""
    excluded: dict[Term, list[Term]] = {}
    places: list[Term] = []  # `x <>` stands where the first test of x did
    for term in terms:
        match term:
            case Call("NEQ", (x, *values)) | Call("Not", (Call("In", (x, *values), ()),)) if (
                _are_alike([*excluded.get(x, ()), *values])
            ):
                places += [] if x in excluded else [call("NEQ", x)]
                excluded.setdefault(x, []).extend(values)
            case _:
                places.append(term)
    lists: dict[Term, Term] = {}
    for x, values in excluded.items():
        not_in = call("Not", call("In", x, *dict.fromkeys(values)))
        lists[call("NEQ", x)] = not_in if len(values) > 1 else call("NEQ", x, *values)
    return tuple(lists.get(place, place) for place in places)


def _are_alike(values: list[Term]) -> bool:
    """Whether they are literals of one kind."""
    kinds = {value.kind if isinstance(value, Literal) else None for value in values}
    return len(kinds) == 1 and None not in kinds


def _focused(rule: RowRule, dialect: Dialect) -> RowRule:
    """Of several conjuncts, the last that a built-in test can state is the violation."""
    if not rule.violation:
        rule = RowRule(rule.guard)
    simple = [term for term in rule.violation if _is_built_in(term)]
    if len(rule.violation) < 2 or not simple or can_raise(all_of(rule.violation), dialect):
        return rule
    others = tuple(term for term in rule.violation if term != simple[-1])
    return RowRule((simple[-1],), rule.guard + others)


def _is_built_in(term: Term) -> bool:
    match term:
        case Call("IsNull", (Column(),)) | Call("Not", (Call("In", (Column(), *_)),)):
            return True
    return False
