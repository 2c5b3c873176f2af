"""What follows from EXISTS, stated without it.

A true `Exists` has a witness: a row of its node, with columns of its own, that satisfies its body.
That row is no witness of a false one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

from msgspec.structs import replace

from dbt_bcp.graph.terms import (
    TRUE,
    Bound,
    Exists,
    Term,
    Unknown,
    all_of,
    any_of,
    call,
    opened,
    rewrite,
)


def is_true(term: Term) -> Term:
    return call("NullSafeEQ", term, TRUE)


def implication(premise: Term, conclusion: Term) -> Term:
    """TRUE unless the premise is and the conclusion is not."""
    return any_of([call("Not", is_true(premise)), conclusion])


def laws(tests: Sequence[Exists], prefix: str) -> Iterator[Term]:
    """Conditions that some choice of witnesses makes TRUE. Their owners start with `prefix`."""
    for index, test in enumerate(tests):
        if test.at_least > 0:
            yield implication(test, _body(test, f"{prefix}{index}"))
    for (i, held), (j, other) in permutations(enumerate(tests), 2):
        if held.node != other.node or held.at_least < max(other.at_least, 1):
            continue
        # If more rows satisfy one body than the other, some row satisfies only the first.
        owner = f"{prefix}{i}" if other.at_least == 1 else f"{prefix}{i}-{j}"
        only_first = all_of([_body(held, owner), call("Not", is_true(_body(other, owner)))])
        yield implication(all_of([held, call("Not", other)]), only_first)


def _body(test: Exists, owner: str) -> Term:
    def per_row(part: Term) -> Term | None:
        if isinstance(part, Unknown):  # random() differs from row to row
            return replace(part, site=f"{part.site} {owner}")
        if isinstance(part, Bound):  # of a query around all that we see
            return Unknown("construct", part.name, f"{part.depth} {owner}")
        return part if isinstance(part, Exists) else None

    return rewrite(opened(test, owner), per_row)
