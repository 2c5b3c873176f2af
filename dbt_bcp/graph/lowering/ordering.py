"""ORDER BY, LIMIT and samples: the order of a query's rows, and which of them stay."""

from __future__ import annotations

from sqlglot import exp

from dbt_bcp.graph.axioms import Axiom, Sort, ordered
from dbt_bcp.graph.lowering.context import LoweringContext, place_of
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.sql_positions import Ordinal
from dbt_bcp.graph.terms import Literal, Term, Unknown, number, unknowns


def key_of(term: Expressions, node: exp.Expr, items: Schema) -> Term:
    """An item of GROUP BY or ORDER BY, which may be an ordinal."""
    if not (isinstance(node, exp.Literal) and node.is_int):
        return term(node)
    position = int(node.name)
    term.context.positions.ordinals.append(Ordinal(position, *place_of(node), term.clause, items))
    if 0 < position <= len(items.leading):
        key = items.leading[position - 1].term
        if term.clause == "group by" and unknowns(key, "aggregate"):
            term.context.faults.append(f"GROUP BY {position} is an aggregate")
        return key
    if not items.is_open:
        term.context.faults.append(f"{term.clause.upper()} {position} is not in the select list")
    return Unknown("ambiguous", f"column {position}", term.context.new_id())


def sort_order(term: Expressions, query: exp.Expr, items: Schema) -> list[Term]:
    """The query's ORDER BY, and Spark's ways to lay out its rows, as `ordered` terms."""
    clauses = filter(None, map(query.args.get, ("order", "cluster", "distribute", "sort")))
    order: list[Term] = []
    for node in (node for clause in clauses for node in clause.expressions):
        key = node.this if isinstance(node, exp.Ordered) else node
        keys = items.every_column() if _is_all(key) else [key_of(term, key, items)]
        direction = bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
        order += (ordered(each, *direction) for each in keys)
    return order


def _is_all(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Var) and node.name.upper() == "ALL"


def limit_keys(term: Expressions, query: exp.Expr, items: Schema) -> list[Term]:
    """The k of `limit 1 by k`."""
    bounds = filter(None, map(query.args.get, ("limit", "offset")))
    return [key_of(term, node, items) for bound in bounds for node in bound.expressions]


def sorted_rows(
    term: Expressions, axiom: Axiom, query: exp.Expr, order: list[Term], by: list[Term]
) -> Axiom:
    """Add the query's ORDER BY, LIMIT and OFFSET."""
    context, limit, offset = term.context, query.args.get("limit"), query.args.get("offset")
    if limit and _is_all(limit.expression):
        limit = None
    if not (order or limit or offset):
        return axiom
    written = limit and (limit.args.get("count") or limit.expression)
    count = term(written) if written else number(1) if limit else None  # FETCH FIRST ROW ONLY
    skipped = term(offset.expression) if offset else None
    options = _options(context, limit, by)
    is_plain = skipped is None and not options and not (written and context.span_at(written))
    first = _whole_number(count) if is_plain else None
    sort = Sort(context.new_id(), axiom, tuple(order), count, skipped, options, first)
    if written == exp.Literal.number(0):
        return context.barrier(context.add(sort), "it was compiled to be empty (limit 0)")
    return context.add(sort)


def _options(context: LoweringContext, limit: exp.Expr | None, by: list[Term]) -> tuple[Term, ...]:
    flags = limit.args.get("limit_options") if limit else None
    words = [w for key, w in _LIMIT_OPTIONS.items() if flags and flags.args.get(key)]
    options = [Unknown("construct", word, context.new_id()) for word in words]
    if by:
        options.append(Unknown("construct", "LIMIT BY", context.new_id(), tuple(by)))
    return tuple(options)


_LIMIT_OPTIONS = {"percent": "PERCENT", "with_ties": "WITH TIES"}


def _whole_number(term: Term | None) -> int | None:
    is_whole = isinstance(term, Literal) and term.kind == "number" and term.text.isdecimal()
    return int(term.text) if is_whole and isinstance(term, Literal) else None


def sampled(context: LoweringContext, axiom: Axiom, how: Term) -> Axiom:
    """Some of its rows, which `how` picks."""
    return context.add(Sort(context.new_id(), axiom, (), options=(how,)))
