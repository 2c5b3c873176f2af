"""An example that breaks a rule: a row, and what the other tables must hold for it to do so.

    salary >= 50000 where dept_id has a match in department.id

is broken by a row with `dept_id = 1, salary = 49999`, if `department has a row with id = 1`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.operators import MIRRORED
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    ROW,
    TRUE,
    Call,
    Column,
    Exists,
    Literal,
    Term,
    all_of,
    call,
    columns_in_order,
    opened,
    rewrite,
    runs_read,
    substitute,
)
from dbt_bcp.project.project import Project
from dbt_bcp.rules.example import example_row
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.logic import true
from dbt_bcp.rules.render.english import describe_term
from dbt_bcp.rules.rule import KeyRule, Rule
from dbt_bcp.rules.solver.evaluation import evaluate

_Row = Mapping[str, Literal]


class Example(NamedTuple):
    row: dict[str, str]  # SQL values by column; a key rule takes the row twice
    provided: str | None  # in words; None if the row breaks the rule whatever else there is


def example_of(rule: Rule, node: str, graph: Graph) -> Example | None:
    """`node` is the table that the rule is on. None if no example is found."""
    project, dialect = graph.project, graph.dialect
    if runs_read(*rule.terms):  # the stored table and the clock say what is in the next batch
        return None
    for row in _rows(rule, dialect):
        rest = _left_to_other_rows(rule, node, row, dialect)
        if rest == TRUE or (rest != FALSE and refute([rest], [], dialect) is None):
            values = {column: describe_term(value, project) for column, value in row.items()}
            return Example(values, None if rest == TRUE else _in_words(rest, project))
    return None


def _rows(rule: Rule, dialect: Dialect) -> Iterator[_Row]:
    """The plainest row may need a table both to have and to lack `id = 1`. The next one differs."""
    if not (row := example_row(rule, dialect)):
        return
    yield row
    pairs = combinations(columns_in_order(*rule.terms), 2)
    for a, b in pairs:
        if row[a.name] == row[b.name] != NULL:
            apart = replace(rule, guard=(*rule.guard, call("NEQ", a, b)))
            yield from filter(None, [example_row(apart, dialect)])


def _left_to_other_rows(rule: Rule, node: str, row: _Row, dialect: Dialect) -> Term:
    """The rule's conditions, less all that the row settles."""
    conditions, copies = (rule.guard, 2) if isinstance(rule, KeyRule) else (rule.terms, 1)

    def filled(term: Term) -> Term:
        return substitute(term, lambda column: row.get(column.name))

    def settled(term: Term) -> Term | None:
        if isinstance(term, Column):
            return row[term.name]
        if isinstance(term, Exists):  # the row may be its own match
            is_candidate = term.node == node and term.at_least <= copies
            is_match = is_candidate and evaluate(filled(opened(term, ROW)), {}, dialect) is True
            return TRUE if is_match else None
        value = evaluate(filled(term), {}, dialect)
        return (TRUE if value else FALSE) if isinstance(value, bool) else None

    searching = all_of(term for term in conditions if term.exists_count)
    return true(rewrite(searching, settled), dialect)


def _in_words(term: Term, project: Project, is_operand: bool = False) -> str:
    match term:
        case Call("And" | "Or" as op, args):
            words = f", {op.lower()} ".join(_in_words(arg, project, True) for arg in args)
            return f"({words})" if is_operand else words
        case Exists(at_least=count):
            return _has(term, "a row" if count == 1 else f"at least {count} rows", project)
        case Call("Not", (Exists(at_least=count) as search,)):
            return _has(search, "no row" if count == 1 else f"fewer than {count} rows", project)
    return describe_term(term, project)


def _has(search: Exists, amount: str, project: Project) -> str:
    wanted = rewrite(opened(search, ROW), _column_first)
    condition = "" if wanted == TRUE else f" with {describe_term(wanted, project)}"
    return f"{project.label(search.node)} has {amount}{condition}"


def _column_first(term: Term) -> Term | None:
    match term:
        case Call(op, (Literal() as value, other)) if op in MIRRORED:
            return call(MIRRORED[op], other, value)
    return None
