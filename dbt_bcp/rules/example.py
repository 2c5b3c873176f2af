"""A row that breaks a rule, to show what the rule is about."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial
from itertools import count

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS, operator_of
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Exists,
    Literal,
    Term,
    Variable,
    all_of,
    any_of,
    columns_in_order,
    is_not_null,
    is_null,
    opened,
    rewrite,
    string,
    walk,
)
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.graph.types import BOOLEAN, integer_range
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.rule import RowRule, Rule
from dbt_bcp.rules.solver import smt
from dbt_bcp.rules.solver.encoding import encode
from dbt_bcp.rules.solver.evaluation import Value, evaluate
from dbt_bcp.rules.solver.quantifiers import is_true
from dbt_bcp.rules.solver.search import Assignment, numbers_around, search
from dbt_bcp.rules.solver.values import Number, decimal_literal, moment_in

_EFFORT = 5000
_SOME_DAY = datetime(2024, 1, 1)


def example_row(rule: Rule, dialect: Dialect) -> dict[str, Literal] | None:
    """Values by column name; for a key rule, the row to insert twice.

    None if no such row is found, or if only the warehouse could tell that it is one. The rows
    that an EXISTS asks for, or rules out, are taken as given.
    """
    terms = rule.terms if isinstance(rule, RowRule) else rule.guard
    if any(term.unknown or term.has_subquery for term in rule.terms):
        return None
    if _has_doubtful_strings(terms, dialect) or refute(terms, [], dialect) is not None:
        return None
    columns = columns_in_order(*rule.terms)
    serial = count()
    conditions = [_without_exists(term, serial) for term in terms]
    # A column that only the key reads needs a value too.
    conditions += [any_of([is_not_null(column), is_null(column)]) for column in columns]
    row = search(conditions, partial(_candidates, {}), {}, _EFFORT, dialect)
    if row is None and (hints := smt.solution(encode(conditions, [], dialect))):
        row = search(conditions, partial(_candidates, hints), {}, _EFFORT, dialect)
    return None if row is None else {column.name: _literal(row[column]) for column in columns}


def _has_doubtful_strings(terms: Sequence[Term], dialect: Dialect) -> bool:
    """Whether the warehouse may compare the strings otherwise than Python does."""
    texts = {value for value in _constants(terms) if isinstance(value, str)}
    if dialect.empty_string_is_null and "" in texts:
        return True
    return dialect.loose_collation and len({text.rstrip().lower() for text in texts}) < len(texts)


def _without_exists(term: Term, serial: Iterator[int]) -> Term:
    def opening(part: Term) -> Term | None:
        if not isinstance(part, Exists):
            return None
        owner = f"\0row {next(serial)}"
        body = _without_exists(opened(part, owner), serial)
        return is_true(all_of([Column(owner, "\0present", BOOLEAN), body]))

    return rewrite(term, opening)


def _constants(terms: Sequence[Term]) -> list[Value]:
    parts = (part for term in terms for part in walk(term))
    return [evaluate(part, {}) for part in parts if isinstance(part, Literal | Variable)]


def _candidates(
    hints: Mapping[Column, Number], column: Column, readers: Sequence[Term], row: Assignment
) -> list[Value]:
    """Plain values first, then those at the edges of what the rule allows, then NULL."""
    near = [part for reader in readers for part in _contexts(reader, column)]
    seen = [*_constants(near), *(row.get(c) for part in near for c in columns_in_order(part))]
    texts = [value for value in seen if isinstance(value, str)]
    family = family_of(column) or _likely_family(column, near, seen)
    found: list[Value]
    if family == "boolean":
        found = [True, False]
    elif family == "text":
        lengths = [value for value in seen if type(value) is int and 0 <= value < 300]
        found = [*texts, "other", "another", *("x" * int(n) for n in numbers_around(lengths))]
    elif family in ("date", "timestamp"):
        moments = [moment_in(text, with_time=family == "timestamp") for text in texts]
        moments += [value for value in seen if isinstance(value, datetime)]
        known = [m for m in moments if m and datetime.min.year < m.year < datetime.max.year]
        found = [m + timedelta(days) for m in known or [_SOME_DAY] for days in (0, 1, -1)]
    elif family in ("integer", "decimal", "float"):
        numbers = [value for value in seen if type(value) in (int, Fraction)]
        hint = [hints[column]] if column in hints else []
        found = [*hint, *numbers_around([*numbers, 1]), -1, 100, -100]
    else:
        found = []
    return [*dict.fromkeys(value for value in found if _can_store(value, column)), None]


def _contexts(term: Term, column: Column) -> Iterator[Term]:
    """The smallest conditions that read the column."""
    if column not in term.columns:
        return
    if isinstance(term, Call) and (term.op in ("And", "Or", "Not") or _is_truth_test(term)):
        for part in term.args:
            yield from _contexts(part, column)
    else:
        yield term


def _is_truth_test(term: Call) -> bool:
    return term.op == "NullSafeEQ" and term.args[1] in (TRUE, FALSE)


def _likely_family(column: Column, near: Sequence[Term], seen: Sequence[Value]) -> str:
    """A guess at an unknown type, from how the column is used."""
    calls = [part for term in near for part in walk(term) if isinstance(part, Call)]
    users = [part for part in calls if column in part.args]
    conditions = [when for part in users if part.op == "Case" for when in part.args[:-1:2]]
    if column in near or column in conditions:
        return "boolean"
    if any(row.takes == "text" or row.returns == "joined" for row in map(operator_of, users)):
        return "text"
    peers = [arg for part in users if part.op in (*COMPARISONS, "In") for arg in part.args]
    for family in filter(None, map(family_of, peers)):
        if family != "text":
            return "decimal" if family == "integer" else family
    texts = [value for value in seen if isinstance(value, str)]
    if any(isinstance(value, datetime) for value in seen):
        return "date"
    if any(moment_in(text, with_time=False) for text in texts):
        return "date"
    return "text" if texts else "decimal"


def _can_store(value: Value, column: Column) -> bool:
    """Whether the column would store the value unchanged."""
    kind = column.type
    if isinstance(value, str):
        return not (kind and kind.parameters) or len(value) <= kind.parameters[0]
    if isinstance(value, datetime):
        return family_of(column) != "date" or value.time() == datetime.min.time()
    if isinstance(value, bool) or decimal_literal(value) is None:
        return isinstance(value, bool)
    if kind and kind.family == "integer":
        return value.denominator == 1 and value.numerator in (integer_range(kind) or ())
    if kind and kind.family == "decimal" and len(kind.parameters) == 2:
        scaled = value * 10 ** kind.parameters[1]
        return bool(scaled.denominator == 1 and abs(scaled) < 10 ** kind.parameters[0])
    return True


def _literal(value: Value) -> Literal:
    if value is None or isinstance(value, bool):
        return NULL if value is None else TRUE if value else FALSE
    if isinstance(value, datetime):
        return string(value.isoformat(" ").removesuffix(" 00:00:00"))
    return string(value) if isinstance(value, str) else decimal_literal(value) or NULL
