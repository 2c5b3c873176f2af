"""Rules in normal form: each conjunct is simplified in the light of the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from dbt_bcp.graph.coercion import untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Exists,
    Term,
    all_of,
    any_of,
    call,
    conjuncts,
    disjuncts,
    flat_conjuncts,
    is_null,
    replace_terms,
    rewrite,
)
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.keys import fixed_by, has_one_value, plain_key
from dbt_bcp.rules.logic import false, not_true, true, value
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

_MOST_CASES, _MOST_RULES = 4, 64
_remembered = lru_cache(maxsize=1 << 15)


@_remembered
def simplify(rule: Rule, dialect: Dialect) -> Rule | None:
    """An equivalent rule in negation normal form, or None if no row can violate it."""
    groups = [rule.guard, rule.violation] if isinstance(rule, RowRule) else [rule.guard]
    simplified = _conjunction(groups, dialect)
    if simplified is None:
        return None
    if isinstance(rule, RowRule):
        return RowRule(simplified[1], simplified[0])
    guard = simplified[0]
    non_null = {term for part in guard for term in non_null_when_true(part, dialect)}
    cores = (plain_key(value(term, dialect), dialect, non_null) for term in rule.key)
    fixed = fixed_by(guard)
    key = (term for term in cores if not has_one_value(term) and term not in fixed)
    return KeyRule(tuple(dict.fromkeys(key)), guard)


@_remembered
def split(rule: Rule, dialect: Dialect) -> Sequence[Rule]:
    """One rule for each way to violate a simplified rule, unless there are too many."""
    if isinstance(rule, KeyRule) or not _has_alternatives(rule):
        return [rule]
    most = max(_MOST_RULES, *(2 * len(disjuncts(conjunct)) for conjunct in rule.violation))
    rules = [*islice(_split(rule, dialect), most + 1)]
    return rules if len(rules) <= most else [rule]


def _has_alternatives(rule: RowRule) -> bool:
    return any(_is(conjunct, "Or") for conjunct in rule.violation)


def _split(rule: RowRule, dialect: Dialect) -> Iterator[RowRule]:
    rules = _cases(rule, dialect) if _has_alternatives(rule) else [rule]
    if len(rules) == 1:
        return iter(rules)
    return (part for one in rules for part in _split(one, dialect))


def _cases(rule: RowRule, dialect: Dialect) -> list[RowRule]:
    cases: list[tuple[Term, ...]] = [()]
    for conjunct in rule.violation:
        options = _options(conjunct, dialect)
        if len(cases) > 1 and len(cases) * len(options) > _MOST_CASES * 2:
            options = [conjunct]
        extended = (RowRule((*case, option), rule.guard) for case in cases for option in options)
        rules = _row_rules(extended, dialect)
        cases = _without_subsumed([r.violation for r in rules])
    widest = max((len(disjuncts(conjunct)) for conjunct in rule.violation), default=1)
    if cases == [rule.violation] or len(cases) > max(_MOST_CASES, widest):
        return [rule]
    return _row_rules((RowRule(case, rule.guard) for case in cases), dialect)


def _row_rules(rules: Iterable[RowRule], dialect: Dialect) -> list[RowRule]:
    simplified = (simplify(rule, dialect) for rule in rules)
    return [rule for rule in simplified if isinstance(rule, RowRule)]


def _options(conjunct: Term, dialect: Dialect) -> list[Term]:
    """An option that can raise is tried only where the earlier ones did not settle it."""
    options = disjuncts(conjunct)
    return [
        all_of([not_true(any_of(options[:index]), dialect), option])
        if index and can_raise(option, dialect) and not can_raise(any_of(options[:index]), dialect)
        else option
        for index, option in enumerate(options)
    ]


def _without_subsumed(cases: list[tuple[Term, ...]]) -> list[tuple[Term, ...]]:
    distinct = {frozenset(case): case for case in reversed(cases)}
    kept = [case for terms, case in distinct.items() if not any(o < terms for o in distinct)]
    return sorted(kept, key=cases.index)


def _conjunction(
    groups: Sequence[Iterable[Term]], dialect: Dialect
) -> list[tuple[Term, ...]] | None:
    """Simplify the groups' conjuncts as one conjunction, and keep each in its group."""
    current = [flat_conjuncts([_alone(term, dialect) for term in group]) for group in groups]
    while True:
        terms = [term for group in current for term in group]
        if FALSE in terms:
            return None
        if len(terms) < 2:
            return current
        implied = [_implied(term, dialect) for term in terms]
        known = {atom: TRUE for atoms, _ in implied for atom in atoms}
        refuted = [atom for _, atoms in implied for atom in atoms]
        if not known.keys().isdisjoint(refuted):
            return None
        known.update(dict.fromkeys(refuted, FALSE))
        open_terms = (term for term in terms if _may_be_reduced(term, known))
        reduced = {term: _reduced(term, known, dialect) for term in open_terms}
        if all(old == new for old, new in reduced.items()):
            return current
        current = [flat_conjuncts([reduced.get(t, t) for t in group]) for group in current]


@_remembered
def _alone(term: Term, dialect: Dialect) -> Term:
    """One conjunct in normal form, and likewise the body of each EXISTS in it."""

    def replacement(part: Term) -> Term | None:
        if not isinstance(part, Exists):
            return None if part.exists_count else part
        body = _body(part.predicate, dialect)
        return FALSE if body == FALSE else part.with_parts((body,))

    return true(rewrite(term, replacement), dialect)


@_remembered
def _body(predicate: Term, dialect: Dialect) -> Term:
    body = _conjunction([conjuncts(predicate)], dialect)
    return FALSE if body is None else all_of(without_implied_not_null(body[0], body[0], dialect))


def without_implied_not_null(
    terms: Iterable[Term], everything: Iterable[Term], dialect: Dialect
) -> tuple[Term, ...]:
    """Without the `x is not null` that a comparison of x says already."""
    implied = {atom for term in everything for atom in _implied(term, dialect)[0] if atom != term}
    return tuple(term for term in terms if term not in implied)


@_remembered
def _implied(conjunct: Term, dialect: Dialect) -> tuple[list[Term], list[Term]]:
    """The atoms that are TRUE on a row that passes the conjunct, and some that are not."""
    if _is(conjunct, "Or"):
        return [], []
    present = [
        is_null(term) for term in non_null_when_true(conjunct, dialect) if term is not conjunct
    ]
    opposite = conjunct.parts[0] if _is(conjunct, "Not") else false(conjunct, dialect)
    return [conjunct, *(call("Not", test) for test in present)], [opposite, *present]


def _may_be_reduced(conjunct: Term, known: Mapping[Term, Term]) -> bool:
    """A quick look, which most conjuncts fail."""
    if _is(conjunct, "Or"):
        return True
    for part, test in _null_sensitive(conjunct):
        if (truth := known.get(test)) and (truth is TRUE or part == test):
            return not _is_null_test_of_column(conjunct)
    return False


def _reduced(conjunct: Term, known: Mapping[Term, Term], dialect: Dialect) -> Term:
    """Apply what is known to its branches, and what is known of free columns at any depth."""

    def nested(term: Term) -> Term:
        if _is(term, "And") or _is(term, "Or"):
            return (all_of if _is(term, "And") else any_of)(map(nested, term.parts))
        return known.get(term, term)

    reduced = nested(conjunct) if _is(conjunct, "Or") else conjunct
    decided = {
        part: truth if part == test else untyped(NULL)
        for part, test in _null_sensitive(reduced)
        if (truth := known.get(test)) and (part == test or truth == TRUE)
    }
    if decided:
        folded = _alone(replace_terms(reduced, decided), dialect)
        if folded.unknown == conjunct.unknown or not folded.unknown:
            return folded
    return conjunct if reduced is conjunct else _alone(reduced, dialect)


@_remembered
def _null_sensitive(term: Term) -> list[tuple[Term, Term]]:
    """Its null tests and comparisons of free columns, each with the null test that decides it.

    Only these are replaced: elsewhere a bare NULL would lose the column's type.
    """
    if not term.columns:
        return []
    found = [pair for part in term.parts if part.parts for pair in _null_sensitive(part)]
    if isinstance(term, Call) and (term.op in COMPARISONS or term.op in ("In", "IsNull")):
        operands = term.args[:1] if term.op == "In" else term.args
        found += [(term, is_null(operand)) for operand in operands if isinstance(operand, Column)]
    return found


def _is(term: Term, op: str) -> bool:
    return isinstance(term, Call) and term.op == op


def _is_null_test_of_column(term: Term) -> bool:
    test = term.parts[0] if _is(term, "Not") else term
    return _is(test, "IsNull") and isinstance(test.parts[0], Column)
