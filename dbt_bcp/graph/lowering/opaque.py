"""The stand-in for a query that is not understood: its tables, and every name that it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.axioms import Opaque
from dbt_bcp.graph.lowering.context import Lowered, LoweringContext, place_of
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.scope import Resolution
from dbt_bcp.graph.lowering.shapes import parts_of
from dbt_bcp.graph.schema import Schema, UnknownColumns, own_fields
from dbt_bcp.graph.sql_positions import TableUse
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.cuts import injected_bodies


def lower_opaque(
    term: Expressions, query: exp.Expr, body: Sequence[exp.Expr], reason: str
) -> Lowered:
    """Every name in `body` is a use of whichever table in or around it may have that column."""
    context, dialect, owner = term.context, term.context.dialect, term.scope.query
    nodes = [node for part in body for node in part.walk()]
    inputs = list(_scans(term, nodes))
    schemas = [plan.schema for plan in inputs]
    outer: list[Term] = []
    for identifier, may_be_outer in _names(term, nodes):
        name = dialect.name_of(identifier)
        candidates = [column for schema in schemas for column in schema.candidates(name)]
        for scope in term.scope.enclosing() if may_be_outer else ():
            candidates += scope.star.candidates(name)
            outer += scope.star.candidates(name)
            scope.was_read = True
        term.record(identifier, name, Resolution("opaque", tuple(candidates)))
    ports = tuple(plan.axiom for plan in inputs)
    axiom = context.add(Opaque(owner, ports, reason, outer=tuple(dict.fromkeys(outer))))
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
            *path, last = parts_of(node)
            is_own = bool(path) and path[0].name.lower() in own
            for part in (*path[is_own:], last):
                if isinstance(part, exp.Identifier):
                    yield part, not is_own
        elif isinstance(node, exp.Identifier) and node.arg_key == "using":
            yield node, False
        elif isinstance(node, exp.Table) and len(node.parts) > 1:  # `from orders.lines`
            table, column, *_ = node.parts
            is_outer = term.scope.table(term.context.dialect.name_of(table)) is not None
            if is_outer and isinstance(column, exp.Identifier):
                yield column, True


def record_words(context: LoweringContext, inputs: Sequence[Lowered], owner: str) -> None:
    """In SQL that does not parse, a word that can be a column is a use of the inputs with it."""
    dialect = context.dialect
    try:
        tokens = dialect.sqlglot.tokenize(context.sql)
    except SqlglotError:
        return
    names = dialect.sqlglot.parser_class.ID_VAR_TOKENS
    injected = injected_bodies(context.sql).values()
    kinds = [None, *(token.token_type for token in tokens), None]
    is_table = False
    for before, token, after in zip(kinds, tokens, kinds[2:], strict=False):
        is_table = before in (TokenType.FROM, TokenType.JOIN) or (
            is_table and TokenType.DOT in (before, token.token_type)
        )
        is_quoted = token.token_type == TokenType.IDENTIFIER
        if (
            (is_quoted or token.token_type in names)
            and not (is_table or before == TokenType.ALIAS)
            and after not in (TokenType.DOT, TokenType.L_PAREN)
            and not any(start <= token.start < end for start, end in injected)
        ):
            name = dialect.normalize(token.text, is_quoted)
            found = [t for plan in inputs for t in plan.schema.known(name)]
            found = found or [t for plan in inputs for t in plan.schema.possible(name)]
            if columns := tuple(term for term in found if isinstance(term, Column)):
                place = token.start, token.end + 1
                context.uses.append(Use(name, "opaque", columns, "select", *place, owner))
