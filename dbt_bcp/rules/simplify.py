"""Rules in normal form: each conjunct is simplified in the light of the others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from dbt_bcp.graph.dialects import Dialect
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
    conjuncts,
    disjuncts,
    is_not_null,
    rewrite,
)
from dbt_bcp.rules.keys import fixed_by, injective_core, is_constant
from dbt_bcp.rules.logic import false, not_true, true, value
from dbt_bcp.rules.nulls import COMPARISONS, non_null_when_true
from dbt_bcp.rules.raising import can_raise
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

_MOST_CASES = 4


@lru_cache(maxsize=1 << 16)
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
    cores = (injective_core(value(term, dialect), non_null) for term in rule.key)
    fixed = fixed_by(guard)
    key = (term for term in cores if not is_constant(term) and term not in fixed)
    return KeyRule(tuple(dict.fromkeys(key)), guard)


def split(rule: RowRule, dialect: Dialect) -> list[RowRule]:
    """One rule for each way to violate a simplified rule, unless there are too many."""
    cases: list[tuple[Term, ...]] = [()]
    for conjunct in rule.violation:
        options = _options(conjunct, dialect)
        if len(cases) > 1 and len(cases) * len(options) > _MOST_CASES * 2:
            options = [conjunct]
        extended = (RowRule((*case, option), rule.guard) for case in cases for option in options)
        rules = [r for new in extended if isinstance(r := simplify(new, dialect), RowRule)]
        cases = _without_subsumed([r.violation for r in rules])
    widest = max((len(disjuncts(conjunct)) for conjunct in rule.violation), default=1)
    if cases == [rule.violation] or len(cases) > max(_MOST_CASES, widest):
        return [rule]
    rules = [
        r for c in cases if isinstance(r := simplify(RowRule(c, rule.guard), dialect), RowRule)
    ]
    return rules if len(rules) == 1 else [part for r in rules for part in split(r, dialect)]


def _options(conjunct: Term, dialect: Dialect) -> list[Term]:
    """An option that can raise is tried only where the earlier ones did not settle it."""
    options = disjuncts(conjunct)
    return [
        all_of([not_true(any_of(options[:index]), dialect), option])
        if index and can_raise(option) and not any(map(can_raise, options[:index]))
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
    current = [conjuncts(all_of(true(term, dialect) for term in group)) for group in groups]
    while True:
        terms = [term for group in current for term in group]
        if FALSE in terms or (context := _Context.of(terms, dialect)) is None:
            return None
        reduced = [conjuncts(all_of(map(context.reduced, group))) for group in current]
        if reduced == current:
            return current
        current = reduced


class _Context:
    """What the conjuncts say of a row: the atoms that are TRUE on it, and those that are not."""

    def __init__(self, verdicts: dict[Term, Term], nulls: set[Term], dialect: Dialect) -> None:
        self.verdicts, self.nulls, self.dialect = verdicts, nulls, dialect

    @classmethod
    def of(cls, terms: list[Term], dialect: Dialect) -> _Context | None:
        atoms = [term for term in terms if not _is(term, "Or")]
        known = [*atoms, *(is_not_null(t) for a in atoms for t in non_null_when_true(a, dialect))]
        refuted = [term.parts[0] if _is(term, "Not") else false(term, dialect) for term in known]
        verdicts = dict.fromkeys(known, TRUE)
        if any(term in verdicts for term in refuted):
            return None
        nulls = {term.parts[0] for term in atoms if _is(term, "IsNull")}
        return cls(verdicts | dict.fromkeys(refuted, FALSE), nulls, dialect)

    def reduced(self, conjunct: Term) -> Term:
        if _is(conjunct, "Or"):
            conjunct = any_of(map(self._nested, conjunct.parts))
        elif _is_null_test_of_column(conjunct):
            return conjunct
        return true(self._inside(conjunct), self.dialect)

    def _nested(self, term: Term) -> Term:
        if _is(term, "And") or _is(term, "Or"):
            return (all_of if _is(term, "And") else any_of)(map(self._nested, term.parts))
        return self.verdicts.get(term, term)

    def _inside(self, conjunct: Term) -> Term:
        """Apply what is known of free columns, also under EXISTS, and simplify there in turn."""

        def replacement(term: Term) -> Term | None:
            if isinstance(term, Exists):
                body = _conjunction([[rewrite(term.predicate, replacement)]], self.dialect)
                return FALSE if body is None else term.with_parts((all_of(body[0]),))
            if _is_null_test_of_column(term):
                return self.verdicts.get(term, term)
            if _compares_a_null(term, self.nulls):
                return NULL
            return None

        return rewrite(conjunct, replacement)


def _is(term: Term, op: str) -> bool:
    return isinstance(term, Call) and term.op == op


def _is_null_test_of_column(term: Term) -> bool:
    test = term.parts[0] if _is(term, "Not") else term
    return _is(test, "IsNull") and isinstance(test.parts[0], Column)


def _compares_a_null(term: Term, nulls: set[Term]) -> bool:
    """Only a comparison is replaced: elsewhere a bare NULL would lose the column's type."""
    if not nulls or not isinstance(term, Call):
        return False
    operands = term.args[:1] if term.op == "In" else term.args if term.op in COMPARISONS else ()
    return any(isinstance(operand, Column) and operand in nulls for operand in operands)
