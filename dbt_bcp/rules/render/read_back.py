"""Reads a rule's SQL back, to see that it says what the rule does.

`graph/spelling.py` sees to it that the rule says what the model did.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import is_element_test
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import (
    ROW,
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Term,
    Variable,
    Watermark,
    conjuncts,
    rewrite,
    walk,
)
from dbt_bcp.rules.render.formatting import plainer, spelled


def misprinted(terms: Iterable[Term], dialect: Dialect) -> str | None:
    """The SQL of the first part that would be read as something else."""
    terms = tuple(terms)
    nesting = (part for term in terms for part in walk(term) if _is_printed_apart(part))
    bodies = (body for part in nesting for body in part.parts)
    inner = [part for body in bodies for part in conjuncts(body)]
    for term in (*terms, *inner):
        if isinstance(term, Call) and (sql := _misprinted(_anonymised(term, dialect), dialect)):
            return sql
    return None


def _is_printed_apart(term: Term) -> bool:
    return isinstance(term, (Exists, IfIncremental)) or is_element_test(term)


def _anonymised(term: Term, dialect: Dialect) -> Term:
    """With numbered columns, so that rules of one form are read back once."""
    numbers: dict[Term, Term] = {}

    def plain(part: Term) -> Term | None:
        if isinstance(part, (Column, Bound, Watermark)) or _is_printed_apart(part):
            return numbers.setdefault(part, Column(ROW, f"_{len(numbers)}"))
        if printed := plainer(part, dialect):
            return rewrite(printed, plain)
        return part.value if isinstance(part, Variable) else None

    return rewrite(term, plain)


@lru_cache(maxsize=16384)
def _misprinted(term: Term, dialect: Dialect) -> str | None:
    sql = _sql(term, dialect)
    try:
        read = to_term(parse_condition(sql, dialect), _column)
    except SqlglotError:
        return sql
    return None if _meaning(read, dialect) == _meaning(term, dialect) else sql


def _sql(term: Term, dialect: Dialect) -> str:
    return spelled(term, dialect, lambda _: None)


def _column(node: exp.Expr) -> Term | None:
    if not isinstance(node, exp.Column):
        return None
    name, *fields = (part.copy() for part in node.parts)  # `s.a` is a field of a struct
    if not fields:
        return Column(ROW, name.name)
    return to_term(exp.Dot.build([exp.Column(this=name), *fields]), _column)


def _meaning(term: Term, dialect: Dialect) -> Hashable:
    """Its operators and how they nest. Each is known by how it is printed on its own."""
    if not isinstance(term, Call) or not term.columns:  # `r'x'` is read back as `'x'`
        return _sql(term, dialect)
    holes = [Column(ROW, "_") if arg.columns else arg for arg in term.args]
    alone = _sql(term.with_parts(tuple(holes)), dialect)
    return alone, tuple(_meaning(arg, dialect) for arg in term.args if arg.columns)
