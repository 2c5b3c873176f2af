"""Tell numbers from dates where no catalog does: `x + n` takes any `n` only if `x` is a number."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from dbt_bcp.graph.axioms import Aggregate, Relation, Window
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.operators import COMPARISONS, operator_of
from dbt_bcp.graph.terms import Call, Column, Term, Unknown, Variable, walk
from dbt_bcp.graph.type_inference import results_of, type_of

_GIVE_NUMBERS = ("Extract", "DateDiff", "Pow", "Sqrt", "Ln", "Log", "Exp", "Sign", "SafeDivide")
_GIVE_A_VALUE = ("Case", "Coalesce", "Nullif", "Greatest", "Least", "Min", "Max", "AnyValue")
_GIVE_THE_FIRST = ("Lag", "Lead", "FirstValue", "LastValue", "Filter", "Distinct", "IgnoreNulls")


class Numbers:
    """The terms of one node that are numbers: by their type, their making, or their use."""

    def __init__(self, relation: Relation) -> None:
        self._axioms = {axiom.id: axiom for axiom in relation.axioms}
        self._made: dict[Term, bool] = {}

    def __contains__(self, term: Term) -> bool:
        return self._is_made(term) or self._meant(term) in self._used

    def _meant(self, term: Term) -> Term:
        """What a column of a CTE, a group or a window stands for."""
        if isinstance(term, Unknown) and term.kind == "coercion":
            return self._meant(term.args[0])
        if not isinstance(term, Column) or (axiom := self._axioms.get(term.owner)) is None:
            return term
        inner = axiom.function if isinstance(axiom, Window) else axiom.definition(term)
        if isinstance(axiom, Aggregate):
            inner = axiom.measures.get(term.name, inner)
        return term if inner is None else self._meant(inner)

    def _is_made(self, term: Term) -> bool:
        if term not in self._made:
            kind = type_of(term.value if isinstance(term, Variable) else term)
            self._made[term] = kind.is_number if kind else self._is_computed(term)
        return self._made[term]

    def _is_computed(self, term: Term) -> bool:
        if (meant := self._meant(term)) != term:
            return self._is_made(meant)
        if not isinstance(term, Call):
            return False
        if term.op in ("Add", "Sub"):
            return all(map(self._is_made, term.args))
        is_arithmetic = term.op in _GIVE_NUMBERS or operator_of(term).takes == "numbers"
        return is_arithmetic or any(map(self._is_made, _values(term)))

    @cached_property
    def _used(self) -> set[Term]:
        """What is summed, multiplied, or compared with a number, and so is no date."""
        terms = (term for axiom in self._axioms.values() for term in terms_of(axiom))
        calls = (part for term in terms for part in walk(term) if isinstance(part, Call))
        pending = [arg for call in calls for arg in self._demanded(call)]
        found: set[Term] = set()
        while pending:
            if (term := self._meant(pending.pop())) not in found:
                found.add(term)
                is_sum = isinstance(term, Call) and term.op == "Add"
                pending += term.parts if is_sum else _values(term)
        return found

    def _demanded(self, call: Call) -> Iterator[Term]:
        alike = call.args if call.op in (*COMPARISONS, "Between", "In") else _values(call)
        if operator_of(call).takes == "numbers":
            yield from call.args
        elif any(map(self._is_made, alike)):
            yield from alike


def _values(term: Term) -> tuple[Term, ...]:
    """The operands that have its type."""
    if isinstance(term, Call) and term.op in _GIVE_A_VALUE:
        return results_of(term)
    return term.parts[:1] if isinstance(term, Call) and term.op in _GIVE_THE_FIRST else ()
