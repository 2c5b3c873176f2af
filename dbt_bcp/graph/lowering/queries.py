"""Whole queries: CTEs, recursion and brackets. One that is not understood becomes opaque."""

from __future__ import annotations

from sqlglot import exp

from dbt_bcp.graph.axioms import Opaque, Relation
from dbt_bcp.graph.lowering.accounting import QUERIES, account_for, unaccounted
from dbt_bcp.graph.lowering.context import Ctes, Lowered, LoweringContext, NotUnderstoodError
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.from_clause import FromClause, lower_values, renamed
from dbt_bcp.graph.lowering.opaque import lower_opaque
from dbt_bcp.graph.lowering.ordering import limit_keys, sampled, sort_order, sorted_rows
from dbt_bcp.graph.lowering.pivots import lower_pivot
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.lowering.select import lower_select
from dbt_bcp.graph.lowering.set_operations import lower_set_operation
from dbt_bcp.graph.schema import Schema


def lower_query(
    context: LoweringContext, query: exp.Expr, ctes: Ctes, outer: Scope | None
) -> Lowered:
    clause = query.args.get("with_")
    has_own_ctes = clause is not None and unaccounted(clause) is None
    if clause is not None and has_own_ctes:
        ctes = _with(context, clause, ctes, outer)
    undo = context.checkpoint()
    try:
        account_for(query, QUERIES)
        return _body(context, query, ctes, outer)
    except NotUnderstoodError as error:
        undo()
        body = [part for part in query.iter_expressions() if not (has_own_ctes and part is clause)]
        scope = Scope(context.new_id(), outer)
        term = Expressions(context, ctes, scope, "select")
        return lower_opaque(term, query, body, f"{error} is not understood")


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
        plan = Lowered(plan.axiom, renamed(context, plan.schema, query.args.get("alias")))
    else:
        plan = FromClause(term).item(query.this)
        scope.star = plan.schema
        plan = lower_pivot(term, plan, query)
    scope.star = plan.schema
    if isinstance(query, exp.SetOperation) and context.dialect.sorts_unions_by_branches:
        _refuse_branches_keys(context, query, plan.schema)
    order, by = sort_order(term, query, plan.schema), limit_keys(term, query, plan.schema)
    axiom = sorted_rows(term, plan.axiom, query, order, by)
    if sample := query.args.get("sample"):
        axiom = sampled(context, axiom, term(sample))
    return Lowered(axiom, plan.schema)


def _refuse_branches_keys(context: LoweringContext, query: exp.Expr, schema: Schema) -> None:
    """`order by o.id` means whichever column some branch selects in those words."""
    order = query.args.get("order")
    for key in order.expressions if order else ():
        columns = key.this.find_all(exp.Column)
        if not all(schema.candidates(context.dialect.name_of(c.parts[0])) for c in columns):
            raise NotUnderstoodError("an ORDER BY in the words of a union's branch")


def _with(context: LoweringContext, clause: exp.With, ctes: Ctes, outer: Scope | None) -> Ctes:
    visible = dict(ctes)
    for cte in clause.expressions:
        name = context.dialect.name_of(cte.args["alias"].this)
        if ephemeral := context.find_ephemeral(cte.alias):
            visible[name] = ephemeral
            continue
        if (clause.recursive or name not in visible) and _is_recursive(context, cte, name):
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
