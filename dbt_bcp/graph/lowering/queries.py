"""Whole queries: CTEs, recursion, brackets, and the opaque stand-in for any other statement."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.axioms import Opaque, Relation
from dbt_bcp.graph.lowering.context import Ctes, Lowered, LoweringContext, NotUnderstoodError
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.from_clause import FromClause, lower_pivot, lower_values, renamed
from dbt_bcp.graph.lowering.ordering import limit_keys, sampled, sort_order, sorted_rows
from dbt_bcp.graph.lowering.scope import Resolution, Scope
from dbt_bcp.graph.lowering.select import lower_select
from dbt_bcp.graph.lowering.set_operations import lower_set_operation
from dbt_bcp.graph.schema import Schema, UnknownColumns, own_fields
from dbt_bcp.graph.terms import Column
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.cuts import injected_bodies


def lower_query(
    context: LoweringContext, query: exp.Expr, ctes: Ctes, outer: Scope | None
) -> Lowered:
    if query.args.get("with_"):
        ctes = _with(context, query.args["with_"], ctes, outer)
    axioms, uses = len(context.axioms), len(context.uses)
    try:
        return _body(context, query, ctes, outer)
    except NotUnderstoodError as error:
        del context.axioms[axioms:], context.uses[uses:]
        return _opaque(context, query, ctes, f"{error} is not understood")


def _body(context: LoweringContext, query: exp.Expr, ctes: Ctes, outer: Scope | None) -> Lowered:
    if isinstance(query, exp.Select):
        return lower_select(context, query, ctes, outer)
    scope = Scope(context.new_id(), outer)
    term = Expressions(context, ctes, scope, "order by")
    if isinstance(query, exp.SetOperation):
        plan = lower_set_operation(context, query, ctes, outer)
    elif isinstance(query, (exp.Subquery, exp.Paren)):
        plan = context.query(query.this, ctes, outer)
    elif isinstance(query, exp.Values):
        plan = lower_values(term, query)
    elif isinstance(query, exp.Pivot):
        plan = FromClause(term).item(query.this)
        scope.star = plan.schema
        plan = lower_pivot(term, plan, query)
    else:
        raise NotUnderstoodError(query.key.upper())
    scope.star = plan.schema
    order, by = sort_order(term, query, plan.schema), limit_keys(term, query, plan.schema)
    axiom = sorted_rows(term, plan.axiom, query, order, by)
    if sample := query.args.get("sample"):
        axiom = sampled(context, axiom, term(sample))
    return Lowered(axiom, plan.schema)


def _with(context: LoweringContext, clause: exp.With, ctes: Ctes, outer: Scope | None) -> Ctes:
    visible = dict(ctes)
    for cte in clause.expressions:
        name = context.dialect.name_of(cte.args["alias"].this)
        if ephemeral := context.find_ephemeral(cte.alias):
            visible[name] = ephemeral
            continue
        if name not in visible and _is_recursive(context, cte, name):
            plan = _recursion(context, cte, name, visible, outer)
        else:
            plan = context.query(cte.this, visible, outer)
        schema = renamed(context, plan.schema, cte.args["alias"])
        visible[name] = Relation(context.new_id(), "cte", cte.alias, schema, plan.axiom)
    return visible


def _is_recursive(context: LoweringContext, cte: exp.Expr, name: str) -> bool:
    # Several dialects recurse without being told to.
    return isinstance(cte.this.unnest(), exp.SetOperation) and any(
        not table.db and context.dialect.name_of(table.this) == name
        for table in cte.this.find_all(exp.Table)
        if table.this is not None
    )


def _recursion(
    context: LoweringContext, cte: exp.Expr, name: str, ctes: Ctes, outer: Scope | None
) -> Lowered:
    """Rules stop at a recursive CTE, but its names are resolved as any other's."""
    anchor = cte.this.unnest()
    while isinstance(anchor, exp.SetOperation):
        anchor = anchor.this
    uses = len(context.uses)
    first = context.query(anchor, ctes, outer)
    del context.uses[uses:]
    reason = f"the CTE {cte.alias} is recursive"
    start = context.add(Opaque(context.new_id(), (first.axiom,), reason))
    schema = renamed(context, first.schema, cte.args["alias"])
    so_far = Relation(context.new_id(), "cte", cte.alias, schema, start)
    plan = context.query(cte.this, {**ctes, name: so_far}, outer)
    return plan._replace(axiom=context.add(Opaque(context.new_id(), (plan.axiom,), reason)))


def _opaque(context: LoweringContext, query: exp.Expr, ctes: Ctes, reason: str) -> Lowered:
    """Every name in the query is a use of whichever table in it may have that column."""
    dialect = context.dialect
    body = [child for child in query.iter_expressions() if not isinstance(child, exp.With)]
    inputs = [
        context.scan(context.find_cte(table, ctes) or context.find_table(table))
        for child in body
        for table in child.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier)
    ]
    owner = context.new_id()
    term = Expressions(context, ctes, Scope(owner), "select")
    for column in (column for child in body for column in child.find_all(exp.Column)):
        name = dialect.name_of(column.this)
        candidates = tuple(t for plan in inputs for t in plan.schema.candidates(name))
        if not column.is_star:
            term.record(column.this, name, Resolution("opaque", candidates))
    axiom = context.add(Opaque(owner, tuple(plan.axiom for plan in inputs), reason))
    items = query.expressions if isinstance(query, exp.Select) else []
    if not items or any(item.is_star or not item.output_name for item in items):
        return Lowered(axiom, Schema((UnknownColumns(owner, owner),)))
    names = [dialect.name_of(item.args.get("alias") or item.this) for item in items]
    return Lowered(axiom, Schema(own_fields(owner, names)))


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
