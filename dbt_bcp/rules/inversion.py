"""Comparisons as a person would write them: `salary / 7 < 50000` as `salary < 350000`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal as OneOf

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import MIRRORED
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import (
    ROW,
    Call,
    Column,
    Literal,
    Term,
    Unknown,
    Variable,
    call,
    rewrite,
    substitute,
    walk,
)
from dbt_bcp.project.config.settings import Function
from dbt_bcp.rules.solver.evaluation import OPEN, evaluate
from dbt_bcp.rules.solver.monotonic import solve
from dbt_bcp.rules.solver.values import decimal_literal, number_in, truncates

_solve = lru_cache(maxsize=4096)(solve)


class Invertible(Struct, frozen=True):
    """A function that its user declares strictly monotonic in its first parameter."""

    inverse: Term  # reads the function's result as Column(ROW, parameter)
    parameter: str
    direction: OneOf["increasing", "decreasing"]
    others: tuple[str, ...] = ()  # the remaining parameters, which the inverse may read


def invert(term: Term, dialect: Dialect, functions: Mapping[str, Invertible]) -> Term:
    """Solve each comparison with a constant for its subject, where no row's answer changes."""

    def solved(part: Term) -> Term | None:
        if isinstance(part, Unknown):
            return part
        if not isinstance(part, Call) or part.op not in MIRRORED:
            return None
        op, (left, right) = part.op, part.args
        if _reads_no_row(left):
            op, left, right = MIRRORED[op], right, left
        if _reads_no_row(left) or not _reads_no_row(right):
            return None
        found = _undo(op, left, right, functions) or _solve(op, left, right, dialect)
        return found and rewrite(found, solved)

    return rewrite(term, solved)


def invertibles(
    config_functions: Mapping[str, Function], dialect: Dialect
) -> Mapping[str, Invertible]:
    """The declared functions that have an inverse, by lower-case name."""
    return {
        name.lower(): _invertible(name, function, function.inverse, dialect)
        for name, function in config_functions.items()
        if function.inverse is not None
    }


def _invertible(name: str, function: Function, sql: str, dialect: Dialect) -> Invertible:
    def error(cause: str) -> BcpError:
        return BcpError(f"dbt_bcp.yml: the inverse of function {name!r} {cause}")

    if not function.parameters or function.direction is None:
        raise error("needs `parameters` and a `direction` (increasing or decreasing). Add them")
    first, *others = function.parameters
    spellings = {parameter.lower(): parameter for parameter in function.parameters}
    remedy = f"Write it as one SQL expression of {first}, such as `{first} * 7`"

    def parameter(node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Query | exp.Alias | exp.Star):
            raise error(f"is not an expression. {remedy}")
        if not isinstance(node, exp.Column):
            return None
        if node.table or node.name.lower() not in spellings:
            raise error(f"reads {node.sql()}, which is not a parameter. {remedy}")
        return Column(ROW, spellings[node.name.lower()])

    try:
        trees = parse(sql, dialect)
    except SqlglotError:
        trees = []
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition):
        raise error(f"is not a valid expression: {sql!r}. {remedy}")
    inverse = to_term(trees[0], parameter)
    if Column(ROW, first) not in inverse.columns:
        raise error(f"does not read {first}. {remedy}")
    return Invertible(inverse, first, function.direction, tuple(others))


def _undo(op: str, left: Term, right: Term, functions: Mapping[str, Invertible]) -> Term | None:
    """`f(x) op c` as `x op inverse(c)`."""
    if not isinstance(left, Call) or left.op != "Anonymous" or not left.args:
        return None
    name = left.flag("this")
    function = functions.get(name.lower()) if isinstance(name, str) else None
    subject, *others = left.args
    if not function or len(others) != len(function.others) or not all(map(_reads_no_row, others)):
        return None
    arguments = dict(zip((function.parameter, *function.others), (right, *others), strict=True))
    bound = _folded(substitute(function.inverse, lambda column: arguments.get(column.name)))
    if any(map(_loses_fraction, walk(bound))):
        return None
    return call(op if function.direction == "increasing" else MIRRORED[op], subject, bound)


def _reads_no_row(term: Term) -> bool:
    if isinstance(term, Call):
        return bool(term.args) and all(map(_reads_no_row, term.args))
    return isinstance(term, Literal | Variable)


def _folded(term: Term) -> Term:
    """Arithmetic on literals as one literal, if that is exact."""
    parts = list(walk(term))
    is_arithmetic = all(
        part.op in ("Add", "Sub", "Mul", "Div", "Neg") and not _loses_fraction(part)
        if isinstance(part, Call)
        else number_in(part) is not None
        for part in parts
    )
    if not is_arithmetic or len(parts) == 1:
        return term
    value = evaluate(term, {})
    return term if value is OPEN else decimal_literal(value) or term


def _loses_fraction(term: Term) -> bool:
    """Whether `/` truncates here, which the author of an inverse would not have meant."""
    if not isinstance(term, Call) or term.op != "Div" or truncates(term) == "never":
        return False
    if any(isinstance(part, Variable) for part in walk(term)):
        return True
    dividend, divisor = (evaluate(arg, {}) for arg in term.args)
    are_whole = type(dividend) is int and type(divisor) is int
    return not (are_whole and divisor and dividend % divisor == 0)
