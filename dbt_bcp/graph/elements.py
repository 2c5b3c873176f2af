"""The term for "this array has an element on which a predicate is TRUE". It is never NULL.

To a rule it is what EXISTS is for a join, with an array in the place of the other table:

    orders, unnest(tags) as tag     a bad `tag` is an order with has_element(tags, element is null)
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeGuard

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Bound, Call, Term, walk
from dbt_bcp.graph.types import SqlType

_VARIABLE = "variable"
_NO_EXISTS = -1  # as the depth of a `Bound`, so that no EXISTS takes it for its own


def has_element(
    array: Term, predicate: Callable[[Term], Term], kind: SqlType | None, dialect: Dialect
) -> Call:
    """`predicate` is given the element, of that `kind`, under a name that no test inside it has."""
    inner = {variable_of(test) for test in element_tests(predicate(Bound(_NO_EXISTS, "")))}
    name = f"element{len(inner) + 1}" if inner else "element"
    element = Bound(_NO_EXISTS, dialect.normalize(name), kind)
    form = ("this", "one", 1), ("expression", "one", 1), (_VARIABLE, "constant", name)
    return Call("ArrayAny", (array, predicate(element)), form)


def is_element_test(term: Term) -> TypeGuard[Call]:
    return isinstance(term, Call) and term.op == "ArrayAny" and bool(term.flag(_VARIABLE))


def variable_of(test: Call) -> str:
    return str(test.flag(_VARIABLE))


def element_tests(*terms: Term) -> Iterator[Call]:
    return (part for term in terms for part in walk(term) if is_element_test(part))
