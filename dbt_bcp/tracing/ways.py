"""The ways in which a row can violate a rule, since each may be the fault of other rows.

o.total + c.credit is null      is      o.total is null,  or  c.credit is null
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import (
    NULL,
    TRUE,
    Call,
    Term,
    all_of,
    any_of,
    call,
    conjuncts,
    is_not_null,
    is_null,
    replace_terms,
    walk,
)
from dbt_bcp.rules.logic import NEGATED
from dbt_bcp.rules.nulls import is_strict, passes_null, skips_nulls
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.suspects import Suspects

_MOST_WAYS = 12


class _Way(NamedTuple):
    among: tuple[Term, ...]  # picks the rows
    wrong: Term


def by_way(rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """The rows that violate in each way. Together they are all the rows."""
    if rows.fault.kind != "violation":
        yield rows
        return
    ways = list(islice(_ways(plainly(all_of(rows.fault.terms)), probe.dialect), _MOST_WAYS + 1))
    if len(ways) > _MOST_WAYS or not ways:
        yield rows
        return
    for among, wrong in ways:
        found = rows.among(*among) if len(ways) > 1 else rows
        if len(ways) == 1 or probe.any(found):
            yield found.blamed(replace(rows.fault, terms=conjuncts(wrong)))


def plainly(term: Term) -> Term:
    """The same condition, with its NOTs moved inwards."""
    match term:
        case Call("EQ", (Call() as condition, value)) if value == TRUE:
            return plainly(condition)
        case Call("And" | "Or" as op, args):
            return (all_of if op == "And" else any_of)(map(plainly, args))
        case Call("Not", (inner,)):
            match inner := plainly(inner):
                case Call("Not", (positive,)):
                    return positive
                case Call("And" | "Or" as op, args):
                    negated = (plainly(call("Not", arg)) for arg in args)
                    return (any_of if op == "And" else all_of)(negated)
                case Call(comparison, args) if comparison in NEGATED:
                    return call(NEGATED[comparison], *args)
            return call("Not", inner)
    return term


def _ways(term: Term, dialect: Dialect) -> Iterator[_Way]:
    match term:
        case Call("Or", args):
            for arg in args:
                yield from _given([arg], arg, dialect)
        case Call("And", args):
            each = (list(islice(_ways(arg, dialect), _MOST_WAYS + 1)) for arg in args)
            for ways in product(*each):
                among = tuple(condition for way in ways for condition in way.among)
                yield _Way(among, all_of(way.wrong for way in ways))
        case Call("IsNull", (Call("Coalesce", values),)) if all(each.columns for each in values):
            # Each table is to blame by itself, so that a missing match hides no NULL of another.
            for own in _by_table(values):
                yield from _ways(all_of(map(is_null, own)), dialect)
        case Call("IsNull", (value,)) if len(value.columns) > 1 and _hands_on_null(value, dialect):
            operands = [part for part in value.parts if part.columns]
            for operand in operands:
                yield from _given([is_null(operand)], is_null(operand), dialect)
            if not is_strict(value, dialect) or any(map(_is_null_constant, value.parts)):
                yield _Way(tuple(map(is_not_null, operands)), term)
        case _ if choice := next(filter(_is_choice, walk(term)), None):
            yield from _by_branch(term, choice, dialect)
        case _:
            yield _Way((), term)


def _hands_on_null(value: Term, dialect: Dialect) -> bool:
    """Whether an operand that is NULL is a reason for it to be NULL.

    `||` passes a NULL on or skips it, by the types. Either way a NULL result is that operand's.
    """
    if not isinstance(value, Call) or _is_choice(value):
        return False
    is_of_one = sum(bool(part.columns) for part in value.parts) == 1
    is_known = passes_null(value, dialect) or skips_nulls(value, dialect)
    return is_of_one or is_known or value.op in ("DPipe", "Concat")


def _by_table(values: Iterable[Term]) -> Iterable[list[Term]]:
    groups: dict[frozenset[str], list[Term]] = {}
    for value in values:
        groups.setdefault(frozenset(column.owner for column in value.columns), []).append(value)
    return groups.values()


def _by_branch(term: Term, choice: Term, dialect: Dialect) -> Iterator[_Way]:
    """The branch that was taken is to blame, or, if that is a constant, what chose it."""
    passed: list[Term] = []
    for condition, result in _branches(choice):
        among = [*map(_unless, passed), condition]
        if (wrong := replace_terms(term, {choice: result})).columns:
            yield from _given(among, wrong, dialect)
        elif condition != TRUE:
            yield _Way(tuple(among), condition)
        else:
            yield _Way(tuple(among), all_of(among) if all(map(_is_null_test, passed)) else term)
        passed.append(condition)


def _branches(choice: Term) -> Iterator[tuple[Term, Term]]:
    """Each condition with its result."""
    *first, last = choice.parts
    if isinstance(choice, Call) and choice.op == "Coalesce":
        yield from ((is_not_null(value), value) for value in first)
    else:
        yield from zip(first[::2], first[1::2], strict=True)
    yield TRUE, last


def _unless(condition: Term) -> Term:
    return plainly(call("Not", condition)) if _is_null_test(condition) else is_not_true(condition)


def _given(among: list[Term], wrong: Term, dialect: Dialect) -> Iterator[_Way]:
    return (_Way((*among, *way.among), way.wrong) for way in _ways(wrong, dialect))


def _is_choice(term: Term) -> bool:
    """A CASE, or a COALESCE that is more than a value with its default."""
    match term:
        case Call("Coalesce", values):
            return sum(bool(value.columns) for value in values) > 1
    return isinstance(term, Call) and term.op == "Case"


def _is_null_test(term: Term) -> bool:
    match term:
        case Call("IsNull") | Call("Not", (Call("IsNull"),)):
            return True
    return False


def _is_null_constant(term: Term) -> bool:
    return not term.columns and any(part == NULL for part in walk(term))
