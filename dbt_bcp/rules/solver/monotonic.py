"""Chains of arithmetic on one subject, and comparisons of them solved for that subject.

The subject of `(price + 1) / 7 < 10` is `price`, and the solution is `price < 69`.

sympy solves over the reals. SQL also computes in integers, which truncate, and in floats, which
round. Every step is monotonic in each of these, so a solution is exact everywhere if it is exact
on the values next to its bound.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import product
from typing import Any

from msgspec import Struct

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import ARITHMETIC, COMPARISONS, MIRRORED
from dbt_bcp.graph.terms import Call, Term, call
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.rules.solver.values import (
    Number,
    cast_keeps_value,
    decimal_literal,
    number_in,
    quotient_digits,
)

_OPERATORS: Mapping[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "Div": operator.truediv,
    "IntDiv": operator.truediv,
    "Neg": operator.neg,
    "Cast": operator.pos,
}
_HAIR = Fraction(1, 10**60)  # finer than any decimal
_TINY = 1e-200  # stands for the float next to 0: underflow is ignored, like overflow


class _Arithmetic(Struct, frozen=True):
    """One of the ways in which a warehouse may compute a chain."""

    subject: str  # the family of its type
    divides_in_floats: bool
    truncates_fractions: bool  # `7.5 // 2` is 3
    float_literals: bool


def solve(op: str, expression: Term, constant: Term, dialect: Dialect) -> Term | None:
    """`expression op constant` as a comparison of the expression's subject, where that is exact."""
    steps: list[Call] = []
    subject = expression
    while isinstance(subject, Call) and (operand := _operand(subject)) is not None:
        steps.insert(0, subject)
        subject = operand
    target, kind = number_in(constant), type_of(subject)
    if not steps or target is None or (kind and not kind.is_number):
        return None
    if _rounds_quotients(steps, target, dialect):
        return None
    modes = [
        _Arithmetic(family, in_floats, truncating, dialect.has_float_literals)
        for family in ([kind.family] if kind else ["integer", "decimal", "float"])
        for in_floats, truncating in product((False, True), repeat=2)
    ]
    rises = _run_exactly(steps, 1) > _run_exactly(steps, 0)
    # NaN is greater than every number, and so is its negative.
    if kind and kind.family == "float" and (kind.name != "DOUBLE" or not rises):
        return None

    def holds(test: str, value: Any, mode: _Arithmetic) -> bool:
        """The original comparison, with `test` as it reads on the subject's side."""
        result = _run(steps, value, mode)
        return _compare(test if rises else MIRRORED[test], result, _constant(constant, mode))

    op = op if rises else MIRRORED[op]
    for new_op, bound in _proposals(op, steps, target, holds):
        # An equality is exact if what lies below it and what lies above it both are.
        pairs = [("LT", "LT"), ("GT", "GT")] if op in ("EQ", "NEQ") else [(op, new_op)]
        literal = decimal_literal(bound)
        if literal and all(
            holds(old, value, mode) == _compare(new, value, _constant(literal, mode))
            for old, new in pairs
            for mode in modes
            for value in _neighbours(bound, mode, steps)
        ):
            return call(new_op, subject, literal)
    return None


def _operand(step: Call) -> Term | None:
    """The one argument that is no constant, if the step is monotonic in it."""
    if step.op not in _OPERATORS or (step.op == "Cast" and not cast_keeps_value(step)):
        return None
    operands = [arg for arg in step.args if number_in(arg) is None]
    if len(operands) != 1:
        return None
    if step.op in ("Div", "IntDiv") and not number_in(step.args[1]):
        return None
    return None if step.op == "Mul" and 0 in map(number_in, step.args) else operands[0]


def _rounds_quotients(steps: list[Call], target: Number, dialect: Dialect) -> bool:
    """Whether a division to a fixed number of decimals may move a value across the target."""
    for step in steps:
        digits = quotient_digits(step, dialect) if step.op == "Div" else None
        if digits is not None:
            fineness = abs((number_in(step.args[1]) or 1).numerator) * target.denominator
            return step is not steps[-1] or fineness > 10**digits
    return False


def _proposals(
    op: str, steps: list[Call], target: Number, holds: Callable[[str, Any, _Arithmetic], bool]
) -> Iterator[tuple[str, Number]]:
    yield op, _real_solution(steps, target)
    if op in ("EQ", "NEQ"):
        return
    # Among integers, find the first at which the answer changes.
    mode = _Arithmetic("integer", False, False, False)
    is_lower_bound = op in ("GT", "GTE")
    low, high = -(2**63), 2**63
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(op, middle, mode) == is_lower_bound else (middle, high)
    yield "GTE" if is_lower_bound else "LT", high
    yield "GT" if is_lower_bound else "LTE", low


def _real_solution(steps: list[Call], target: Number) -> Fraction:
    import sympy
    from sympy.solvers.solveset import invert_real

    unknown = sympy.Symbol("x", real=True)
    function = _run_exactly(steps, unknown, sympy.Rational)
    _, (root,) = invert_real(function, sympy.Rational(target), unknown)
    return Fraction(int(root.p), int(root.q))


def _run_exactly(steps: list[Call], value: Any, rational: Callable[[Any], Any] = Fraction) -> Any:
    for step in steps:
        constants = map(number_in, step.args)
        value = _OPERATORS[step.op](*(value if c is None else rational(c) for c in constants))
    return value


def _run(steps: list[Call], value: Any, mode: _Arithmetic) -> Any:
    """Python's int, Fraction and float stand for SQL's integer, decimal and double."""
    for step in steps:
        args = [value if number_in(arg) is None else _constant(arg, mode) for arg in step.args]
        if step.op == "Cast":
            value = {"integer": int, "decimal": Fraction}.get(family_of(step) or "", float)(value)
        elif step.op in ("Div", "IntDiv"):
            value = _divide(step, args[0], args[1], mode)
        else:
            value = _OPERATORS[step.op](*args)
    return value


def _divide(step: Call, dividend: Any, divisor: Any, mode: _Arithmetic) -> Any:
    kinds = {type(dividend), type(divisor)}
    if kinds == {int} and (step.op == "IntDiv" or step.flag("typed")):
        return math.trunc(Fraction(dividend, divisor))
    if float in kinds or mode.divides_in_floats:
        quotient: Any = float(dividend) / float(divisor)
    else:
        quotient = Fraction(dividend, divisor)
    return math.trunc(quotient) if step.op == "IntDiv" and mode.truncates_fractions else quotient


def _constant(literal: Term, mode: _Arithmetic) -> Any:
    value, family = number_in(literal) or 0, family_of(literal)
    if family == "integer":
        return value
    return float(value) if family == "float" or mode.float_literals else Fraction(value)


def _compare(op: str, left: Any, right: Any) -> bool:
    if float in (type(left), type(right)):
        left, right = float(left), float(right)
    return COMPARISONS[op](left, right)


def _neighbours(bound: Number, mode: _Arithmetic, steps: list[Call]) -> list[Any]:
    """The subject's values on either side of the bound, and the bound if it can be one."""
    if mode.subject == "integer":
        return list(range(math.floor(bound) - 1, math.ceil(bound) + 2))
    point = float(bound)
    below = math.nextafter(point, -math.inf) if point else -_TINY
    above = math.nextafter(point, math.inf) if point else _TINY
    if mode.subject == "float":
        return [below, point, above]
    floats = mode.divides_in_floats or mode.float_literals
    if floats or any(family_of(part) == "float" for step in steps for part in (step, *step.args)):
        return [Fraction(below), Fraction(bound), Fraction(above)]
    return [bound - _HAIR, Fraction(bound), bound + _HAIR]
