"""One row rule in place of several: it is violated just when one of them is."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Exists, Term, all_of, any_of, conjuncts
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import RowRule, Terms


def under_any_guard(rules: Sequence[RowRule], dialect: Dialect) -> RowRule:
    """For rules with one violation: `where a and b` and `where a and c` give `a and (b or c)`."""
    common = tuple(term for term in rules[0].guard if all(term in rule.guard for rule in rules))
    either = any_of(all_of(term for term in rule.guard if term not in common) for rule in rules)
    is_always = refute([*common, not_true(either, dialect)], (), dialect) is not None
    return RowRule(rules[0].violation, common if is_always else (*common, either))


def under_either_guard(one: RowRule, other: RowRule, dialect: Dialect) -> RowRule | None:
    """The same for two rules, if they differ only in conditions that are cheap and safe under `or`.

    A subquery or an incremental filter there would keep the warehouse from joining or pruning.
    """
    if {*one.violation} != {*other.violation} or not one.violation:
        return None
    if any(term.exists_count or term.reads_a_run for term in {*one.guard} ^ {*other.guard}):
        return None
    pairs = zip(one.guard, other.guard, strict=False)
    alike = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
    if any(can_raise(term, dialect) for term in (*one.guard[alike:], *other.guard[alike:])):
        return None  # it may need the conditions before it, which would now come after it
    return under_any_guard([one, other], dialect)


def as_range(one: RowRule, other: RowRule) -> RowRule | None:
    """The two halves of a BETWEEN: `x < 0` and `x > 9` give `x < 0 or x > 9`."""
    violation = _range_in(one.violation, other.violation) if one.guard == other.guard else None
    return RowRule(violation, one.guard) if violation else None


def _range_in(one: Terms, other: Terms) -> Terms | None:
    if len(one) != len(other):
        return None
    differing = [(a, b) for a, b in zip(one, other, strict=True) if a != b]
    if len(differing) != 1 or not (both := _range(*differing[0])):
        return None
    return tuple(both if term == differing[0][0] else term for term in one)


def _range(one: Term, other: Term) -> Term | None:
    match one, other:
        case Call("LT" | "LTE", (x, _)), Call("GT" | "GTE", (y, _)) if x == y:
            return any_of([one, other])
        case Call("GT" | "GTE", (x, _)), Call("LT" | "LTE", (y, _)) if x == y:
            return any_of([other, one])
        case Exists(node, first, 1), Exists(same, second, 1) if node == same:
            body = _range_in(conjuncts(first), conjuncts(second))
            return Exists(node, all_of(body)) if body else None
    return None
