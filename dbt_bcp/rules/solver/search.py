"""A short backtracking search for a row on which some conditions are all TRUE."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Column, Term, columns_in_order
from dbt_bcp.rules.solver.evaluation import OPEN, Value, evaluate
from dbt_bcp.rules.solver.values import Number, simplest

Assignment = dict[Column, Value]
Candidates = Callable[[Column, Sequence[Term], Assignment], Iterable[Value]]
"""The values to try for a column, given the conditions that read it and the row so far."""

_MOST_COLUMNS = 200  # each takes a stack frame


def search(
    conditions: Sequence[Term],
    candidates: Candidates,
    given: Mapping[Column, Value],
    effort: int,
    dialect: Dialect,
) -> Assignment | None:
    """None shows nothing: the search gives up after `effort` values that do not work."""
    row = dict(given)
    readers: dict[Column, list[Term]] = {}
    for condition in conditions:
        for column in columns_in_order(condition):
            if column not in given:
                readers.setdefault(column, []).append(condition)
    order = list(readers)

    def may_hold(condition: Term) -> bool:
        value = evaluate(condition, row, dialect)
        return not condition.columns <= row.keys() if value is OPEN else bool(value)

    def extend(index: int) -> bool:
        nonlocal effort
        if index == len(order):
            return True
        column = order[index]
        for value in list(candidates(column, readers[column], row)):
            row[column] = value
            if all(map(may_hold, readers[column])) and extend(index + 1):
                return True
            if (effort := effort - 1) < 0:
                break
        row.pop(column, None)
        return False

    settled = (condition for condition in conditions if condition.columns <= given.keys())
    found = len(order) <= _MOST_COLUMNS and all(map(may_hold, settled)) and extend(0)
    return row if found else None


def numbers_around(landmarks: Iterable[Number]) -> Iterator[Number]:
    """A number in each of the ranges that the landmarks cut the line into, and the landmarks."""
    points = list(dict.fromkeys(landmarks))
    for point in points:
        yield from (point, point + 1, point - 1) if point.denominator == 1 else (point // 1,)
    for point in points:
        if point.denominator != 1:
            yield from (point // 1 + 1, point)
    for low, high in pairwise(sorted(points)):
        if high - low <= 1:
            yield simplest(Fraction(low + high, 2))
