"""Expressions and conditions of the head that the solver shows to mean those of the base.

    case when a is null then b else a end     is     coalesce(a, b)
    where not (x < 1 or x > 9)                is     where x between 1 and 9

The solver reads logic, comparisons, choices and the arithmetic of integers. Anything else is an
*atom* to it, a column of its own, so that floats are never regrouped and no cast is seen through.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import has_one_spelling
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import NULL, Call, Column, Literal, Term, all_of, call, walk
from dbt_bcp.graph.type_inference import family_of, is_quoted, results_of, type_of
from dbt_bcp.graph.types import SqlType
from dbt_bcp.rules.evaluation_order import raises_itself
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.solver.quantifiers import is_true
from dbt_bcp.state_diff.canonical_terms import CanonicalTerms

_LOGIC = ("And", "Or", "Not", "IsNull", "NullSafeEQ", "In", *COMPARISONS)
_CHOICES = ("Case", "Coalesce", "Nullif")
_ARITHMETIC = ("Add", "Sub", "Neg", "Mul")
_LARGEST = 300  # operators and operands in one question
_MOST_CANDIDATES, _MOST_QUESTIONS = 8, 300  # for one term, and for one model


class Equivalents:
    """Is given the base's terms first. For one of the head, it gives the base's that is equal."""

    def __init__(self, dialect: Dialect) -> None:
        self.terms, self.dialect, self._questions = CanonicalTerms(), dialect, 0
        self._types: dict[Term, SqlType | None] = {}
        self._guarding: set[Term] = set()  # a rewrite of these may let a cast meet other rows
        self._abstracted: dict[Term, Term] = {}
        self._atoms: dict[Column, Term] = {}
        self._chosen: dict[Term, Term] = {}
        self._in_base: dict[Hashable, list[Term]] = defaultdict(list)

    def value(self, written: Term, value: Term, is_head: bool) -> Term:
        """`value` is the canonical copy of a term as the model has `written` it."""
        self._types.setdefault(value, type_of(written))
        if _guards_a_risk(written, self.dialect):
            self._guarding.add(value)
        if value not in self._chosen:
            self._chosen[value] = self._value(value, is_head)
        return self._chosen[value]

    def conditions(self, conditions: Collection[Term], is_head: bool) -> Term:
        """One term for a filter, of which only counts whether all of it is TRUE."""
        together = self.terms.make("Conditions", *self.terms.ordered(set(conditions)))
        if together not in self._chosen:

            def truth(term: Term) -> Term:
                return is_true(all_of(map(self._abstract, term.parts)))

            self._chosen[together] = self._match(together, truth, "conditions", is_head)
        return self._chosen[together]

    def follows(self, condition: Term, given: Collection[Term]) -> bool:
        """Whether a condition is TRUE wherever the `given` ones are."""
        meant, known = self._abstract(condition), [*map(self._abstract, given)]
        known = [term for term in known if isinstance(term, Call) and term.columns & meant.columns]
        return refute([*known, call("Not", is_true(meant))], [], self.dialect) is not None

    def are_comparable(self, one: Term, other: Term) -> bool:
        """Whether they have the same atoms, so that the solver sees all that differs."""
        return self._abstract(one).columns == self._abstract(other).columns

    def _value(self, value: Term, is_head: bool) -> Term:
        meant = self._abstract(value)
        if not isinstance(meant, Call):
            return value
        kinds = _result_kinds(meant, self.dialect)
        if len(meant.columns) == 1:  # `flag = true` is `flag`
            (atom,) = meant.columns
            if kinds == _result_kinds(atom, self.dialect) and self._are_equal(meant, atom):
                return self._atoms[atom]
        return self._match(value, self._abstract, kinds, is_head)

    def _match(
        self, term: Term, meaning: Callable[[Term], Term], kind: Hashable, is_head: bool
    ) -> Term:
        meant = meaning(term)
        known = self._in_base[meant.columns, kind]
        if not is_head:
            known.append(term)
            return term
        nearest = sorted(known, key=lambda other: abs(meaning(other).size - meant.size))
        equal = (t for t in nearest[:_MOST_CANDIDATES] if self._are_equal(meaning(t), meant))
        return next(equal, term)

    def _are_equal(self, one: Term, other: Term) -> bool:
        self._questions += 1
        if self._questions > _MOST_QUESTIONS or max(one.size, other.size) > _LARGEST:
            return False
        if _of_two_types(one, other) != _of_two_types(one):
            return False
        return refute([call("Not", call("NullSafeEQ", one, other))], [], self.dialect) is not None

    def _abstract(self, term: Term) -> Term:
        """The term as the solver gets it."""
        if term not in self._abstracted:
            self._abstracted[term] = self._interpreted(term) or self._atom(term)
        return self._abstracted[term]

    def _interpreted(self, term: Term) -> Term | None:
        if isinstance(term, Literal):
            return term
        if not isinstance(term, Call) or term in self._guarding:
            return None
        if term.op not in (*_LOGIC, *_CHOICES, *_ARITHMETIC):
            return None
        found = term.with_parts(tuple(map(self._abstract, term.args)))
        is_exact = term.op not in _ARITHMETIC or {*map(family_of, found.args)} == {"integer"}
        return found if is_exact and found.size <= _LARGEST else None

    def _atom(self, term: Term) -> Column:
        atom = Column("", str(len(self._atoms)), self._types.get(term))
        self._atoms[atom] = term
        return atom


def _of_two_types(*terms: Term) -> set[Term]:
    """The atoms that serve both as a truth and as a number or text, as in `n` and `n <> 0`."""
    truths, others = set[Term](), set[Term]()
    for part in (part for term in terms for part in walk(term) if isinstance(part, Call)):
        operands = results_of(part)
        kinds = {each.kind for each in operands if isinstance(each, Literal)} - {"null"}
        if part.op in ("And", "Or", "Not") or "boolean" in kinds:
            truths.update(operands)
        elif kinds:
            others.update(operands)
        if part.op == "Case":
            truths.update(part.args[:-1:2])
    return {term for term in truths & others if isinstance(term, Column)}


def _result_kinds(term: Term, dialect: Dialect) -> frozenset[Hashable]:
    """All that decides its type: `coalesce(n, 0)` equals `coalesce(n, 0.0)`, but is an integer.

    An operand whose type is unknown, or may be spelled in several ways, stands for itself.
    """
    if isinstance(term, Call) and term.op not in _LOGIC:
        operands = results_of(term)
        if term.op == "Nullif" and _takes_the_others_type(operands[1]):
            operands = operands[:1]
        return frozenset().union(*(_result_kinds(operand, dialect) for operand in operands))
    if term == NULL or is_quoted(term):
        return frozenset(() if term == NULL else ("quoted",))
    kind = type_of(term)
    return frozenset((kind if kind and has_one_spelling(kind, dialect) else term,))


def _takes_the_others_type(term: Term) -> bool:
    return is_quoted(term) or (isinstance(term, Literal) and family_of(term) == "integer")


def _guards_a_risk(term: Term, dialect: Dialect) -> bool:
    """Whether it is like `case when n <> 0 then x / n end`, which keeps rows from a call."""
    if not isinstance(term, Call) or term.op not in ("Case", "Coalesce") or term.size > _LARGEST:
        return isinstance(term, Call) and term.size > _LARGEST

    def risks(*parts: Term) -> set[Term]:
        calls = (call for part in parts for call in walk(part) if isinstance(call, Call))
        return {call for call in calls if call.columns and raises_itself(call, dialect)}

    return not risks(*term.args[1:]) <= risks(term.args[0])
