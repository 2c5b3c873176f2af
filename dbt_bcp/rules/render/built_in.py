"""Recognising the rules that one of dbt's four built-in tests states exactly."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import NULL, Bound, Call, Column, Exists, Term, is_not_null
from dbt_bcp.rules.evaluation_order import can_raise, is_constant
from dbt_bcp.rules.rule import KeyRule, Rule


class BuiltIn(Struct, frozen=True, kw_only=True):
    """One of dbt's built-in tests, with its arguments as terms."""

    kind: str  # not_null, unique, accepted_values or relationships
    column: Column
    where: tuple[Term, ...] = ()
    values: tuple[Term, ...] = ()
    to: str = ""  # the parent's unique_id
    field: str = ""


def built_in(rule: Rule, dialect: Dialect) -> BuiltIn | None:
    """The built-in test that, under its `where`, fails on just the same data."""
    if isinstance(rule, KeyRule):
        match rule.key:
            case (Column() as column,) if _rejects_null(rule.guard, column):
                where = _without_null_check(rule.guard, column, dialect)
                return BuiltIn(kind="unique", column=column, where=where)
        return None
    for index in reversed(range(len(rule.guard), len(rule.terms))):
        subject, others = rule.terms[index], rule.terms[:index] + rule.terms[index + 1 :]
        # A test's own predicate and its `where` are evaluated in any order.
        if others and can_raise(subject, dialect):
            return None
        if found := next(_row_tests(subject, others, dialect), None):
            return found
    return None


def _row_tests(subject: Term, others: tuple[Term, ...], dialect: Dialect) -> Iterator[BuiltIn]:
    match subject:
        case Call(op="IsNull", args=(Column() as column,)):
            yield BuiltIn(kind="not_null", column=column, where=others)
        case Call(op="Not", args=(Call(op="In", args=(Column() as column, *values), form=()),)):
            yield from _accepted_values(column, tuple(values), others, dialect)
        case Call(op="NEQ", args=(Column() as column, value) | (value, Column() as column)):
            yield from _accepted_values(column, (value,), others, dialect)
        case Call(op="Not", args=(Exists(at_least=1, predicate=Call(op="EQ") as on) as parent,)):
            match on.args:
                case (Bound() as field, Column() as column) | (
                    Column() as column,
                    Bound() as field,
                ) if _rejects_null(others, column) and not parent.reads_a_run:
                    yield BuiltIn(
                        kind="relationships",
                        column=column,
                        where=_without_null_check(others, column, dialect),
                        to=parent.node,
                        field=field.name,
                    )


def _accepted_values(
    column: Column, values: tuple[Term, ...], others: tuple[Term, ...], dialect: Dialect
) -> Iterator[BuiltIn]:
    if NULL not in values and all(is_constant(x) and not x.reads_a_run for x in values):
        where = _without_null_check(others, column, dialect)
        yield BuiltIn(kind="accepted_values", column=column, where=where, values=values)


def _rejects_null(terms: tuple[Term, ...], column: Column) -> bool:
    """Whether no row on which `column` is NULL passes all the terms."""
    return is_not_null(column) in terms or any(_compares(term, column) for term in terms)


def _compares(term: Term, column: Column) -> bool:
    match term:
        case Call(op="In", args=args) | Call(op="Not", args=(Call(op="In", args=args),)):
            return args[0] == column
        case Call(op=op, args=args) if op in COMPARISONS:
            return column in args
    return False


def _without_null_check(
    terms: tuple[Term, ...], column: Column, dialect: Dialect
) -> tuple[Term, ...]:
    """Drop `column is not null`, which the test adds itself, unless another term can raise."""
    if any(can_raise(term, dialect) for term in terms):
        return terms
    return tuple(term for term in terms if term != is_not_null(column))
