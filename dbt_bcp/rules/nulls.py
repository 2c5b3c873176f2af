"""When a term is NULL, by its entry in the table of `graph/behaviours.py`."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.behaviours import Nulls, behaviour_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Exists, Literal, Subquery, Term, Unknown, Variable


def nulls_of(term: Term, dialect: Dialect) -> Nulls:
    """The one answer that the simplifier, the solver and the evaluator share."""
    match term:
        case Unknown():
            return "any" if term.kind == "coercion" else "never" if term.never_null else "unknown"
        case Literal():
            return "unknown" if term.kind == "null" else "never"
        case Exists() | Subquery() | Variable():
            return "never"
    return behaviour_of(term, dialect).nulls


def is_never_null(term: Term, dialect: Dialect) -> bool:
    nulls = nulls_of(term, dialect)
    return is_never_null(term.parts[0], dialect) if nulls == "first" else nulls == "never"


def passes_null(term: Term, dialect: Dialect) -> bool:
    """Whether it is a call that is NULL whenever one of its arguments is."""
    return isinstance(term, Call) and nulls_of(term, dialect) in ("any", "some")


def is_strict(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when one of its arguments is."""
    return nulls_of(term, dialect) == "any"


def skips_nulls(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when all its arguments are."""
    return nulls_of(term, dialect) == "all"


def non_null_when_true(term: Term, dialect: Dialect) -> Iterator[Term]:
    """Terms that cannot be NULL on a row that makes this conjunct TRUE."""
    match term:
        case Call("Not", (Call("IsNull", (subject,)),)):
            yield from _non_null_with(subject, dialect)
        case Call("In", (subject, *_), ()) | Call("Not", (Call("In", (subject, *_), ()),)):
            yield from _non_null_with(subject, dialect)
        case _:
            yield from _non_null_with(term, dialect)


def _non_null_with(term: Term, dialect: Dialect) -> Iterator[Term]:
    yield term
    if passes_null(term, dialect):
        for part in term.parts:
            yield from _non_null_with(part, dialect)
