"""One copy of each term, shared by two states.

Equal terms are then one object, so even a chain of CTEs that each read the last twice is compared
at once.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from dbt_bcp.graph.fields import IMPLIED
from dbt_bcp.graph.terms import Call, Literal, Term, Unknown

# A value that also depends on where it is computed: `count(*)`, or one side of a self-join.
IN_CONTEXT = "InContext"
_COMMUTATIVE = ("And", "Or", "EQ", "NEQ", "NullSafeEQ", "Mul")
_MIRRORED = {"GT": "LT", "GTE": "LTE"}


class CanonicalTerms:
    """Gives terms that mean the same, such as `a > b` and `b < a`, the same object."""

    def __init__(self) -> None:
        self._copies: dict[Term, Term] = {}
        self._numbers: dict[Term, int] = {}
        self._plain: dict[Term, Term] = {}

    def one(self, term: Term) -> Term:
        """The shared copy of a term. Of `a = b` and `b = a`, it is the one that came first."""
        key = term
        if isinstance(term, Call):
            op, args = term.op, term.args
            if op in _COMMUTATIVE:
                args = self.ordered(args)
            elif op == "In" and not term.form:
                args = (args[0], *self.ordered(args[1:]))
            elif op == "Count" and all(_is_never_null(arg) for arg in args):
                return self._numbered(Call(op, ()), term)  # `count(1)` is `count(*)`
            elif op in _MIRRORED:
                op, args = _MIRRORED[op], args[::-1]
            form = term.form if op != "Anonymous" else ((str(term.flag("this")).lower(), "", 0),)
            key = replace(term, op=op, args=args, form=_one_form(form))
        elif isinstance(term, Unknown):
            key = replace(term, form=_one_form(term.form))
        return self._numbered(key, term)

    def equate(self, term: Term, other: Term) -> None:
        """Gives `other` the copy of `term`, unless it has its own. Neither may have a form."""
        self._copies.setdefault(other, self.one(term))

    def _numbered(self, key: Term, term: Term) -> Term:
        copy = self._copies.setdefault(key, term)
        self._numbers.setdefault(copy, len(self._numbers))
        return copy

    def ordered(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        return tuple(sorted(terms, key=self.rank))

    def rank(self, term: Term) -> int:
        """Its place in an order that is the same for both states."""
        return self._numbers[term]

    def make(self, op: str, *parts: Term | str) -> Term:
        args = (self.one(Literal("string", p)) if isinstance(p, str) else p for p in parts)
        return self.one(Call(op, tuple(args)))

    def set_of(self, terms: Iterable[Term]) -> Term:
        return self.make("Tuple", *self.ordered(set(terms)))

    def plain(self, term: Term) -> Term:
        """The term without its `IN_CONTEXT` wrappers: the expression as a person wrote it."""
        if term not in self._plain:
            if isinstance(term, Call) and term.op == IN_CONTEXT:
                self._plain[term] = self.plain(term.args[0])
            else:
                self._plain[term] = self.one(term.with_parts(tuple(map(self.plain, term.parts))))
        return self._plain[term]


def _one_form(form: tuple[tuple[str, str, Any], ...]) -> tuple[tuple[str, str, Any], ...]:
    """Flags in any order are the same, and an unset one is absent. Slots go with the arguments."""
    flags = (entry for entry in form if entry[1] == "constant" and entry[2] is not False)
    meant = (entry for entry in flags if entry[0] != IMPLIED)  # `struct(a)` is `struct(a as a)`
    return (*(entry for entry in form if entry[1] != "constant"), *sorted(meant))


def _is_never_null(term: Term) -> bool:
    if isinstance(term, Literal):
        return term.kind != "null"
    return isinstance(term, Call) and term.op == "Star"
