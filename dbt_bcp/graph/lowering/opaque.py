"""The stand-in for a query that is not understood: its tables, and every name that it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from dbt_bcp.graph.axioms import Opaque
from dbt_bcp.graph.lowering.context import Lowered, place_of
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.scope import Resolution
from dbt_bcp.graph.schema import Schema, UnknownColumns, own_fields
from dbt_bcp.graph.sql_positions import TableUse


def lower_opaque(
    term: Expressions, query: exp.Expr, body: Sequence[exp.Expr], reason: str
) -> Lowered:
    """Every name in `body` is a use of whichever table in or around it may have that column."""
    context, dialect, owner = term.context, term.context.dialect, term.scope.query
    nodes = [node for part in body for node in part.walk()]
    inputs = list(_scans(term, nodes))
    schemas = [plan.schema for plan in inputs]
    for identifier, may_be_outer in _names(term, nodes):
        name = dialect.name_of(identifier)
        candidates = [column for schema in schemas for column in schema.candidates(name)]
        for scope in term.scope.enclosing() if may_be_outer else ():
            candidates += scope.star.candidates(name)
            scope.was_read = True
        term.record(identifier, name, Resolution("opaque", tuple(candidates)))
    axiom = context.add(Opaque(owner, tuple(plan.axiom for plan in inputs), reason))
    items = query.expressions if isinstance(query, exp.Select) else []
    if not items or any(i.is_star or not isinstance(i, (exp.Alias, exp.Column)) for i in items):
        return Lowered(axiom, Schema((UnknownColumns(owner, owner),)))
    names = [dialect.name_of(item.args.get("alias") or item.this) for item in items]
    others = UnknownColumns(owner, owner, is_fallback=True)  # it may not put out just its items
    return Lowered(axiom, Schema((*own_fields(owner, names), others)))


def _scans(term: Expressions, nodes: Sequence[exp.Expr]) -> Iterator[Lowered]:
    context = term.context
    inner_ctes = {node.alias.lower() for node in nodes if isinstance(node, exp.CTE)}
    for table in nodes:
        if not (isinstance(table, exp.Table) and isinstance(table.this, (exp.Identifier, exp.Dot))):
            continue
        if cte := context.find_cte(table, term.ctes):
            yield context.scan(cte)
        elif table.db or table.name.lower() not in inner_ctes:
            relation = context.find_table(table)
            context.positions.tables.append(TableUse(relation.id, *place_of(table.this)))
            yield context.scan(relation)


def _names(term: Expressions, nodes: Sequence[exp.Expr]) -> Iterator[tuple[exp.Expr, bool]]:
    """The identifiers that may name a column, and whether that may be an outer query's."""
    sources = (exp.Table, exp.Subquery, exp.Lateral, exp.Unnest)
    own = {node.alias_or_name.lower() for node in nodes if isinstance(node, sources)}
    for node in nodes:
        if isinstance(node, exp.Column):
            # In `a.b.c`, any part but a table's may be the column, and the rest its fields.
            *path, last = node.parts
            is_own = bool(path) and path[0].name.lower() in own
            for part in (*path[is_own:], last):
                if isinstance(part, exp.Identifier):
                    yield part, not is_own
        elif isinstance(node, exp.Identifier) and node.arg_key == "using":
            yield node, False
