"""One SELECT, clause by clause in the order in which SQL evaluates them."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from dbt_bcp.graph.axioms import Distinct, Projection, Sort
from dbt_bcp.graph.lowering.context import (
    Ctes,
    Lowered,
    LoweringContext,
    NotUnderstoodError,
    place_of,
)
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.from_clause import lower_from
from dbt_bcp.graph.lowering.items import lower_items
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.lowering.stages import Stages
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.sql_positions import Ordinal, Select
from dbt_bcp.graph.terms import TRUE, Column, Term, Unknown, all_of, call, number, unknowns
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.uses import Clause

_NOT_UNDERSTOOD = {"connect": "CONNECT BY", "match": "MATCH_RECOGNIZE", "into": "SELECT INTO"}
_SEE_ALIASES = ("group by", "having", "qualify", "order by")


def lower_select(
    context: LoweringContext, select: exp.Select, ctes: Ctes, outer: Scope | None
) -> Lowered:
    for key, construct in _NOT_UNDERSTOOD.items():
        if select.args.get(key):
            raise NotUnderstoodError(construct)
    scope = Scope(context.new_id(), outer)
    scope.may_hide_outer_names = outer is not None and outer.may_hide_outer_names
    axiom = lower_from(context, select, ctes, scope)
    windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
    written = Select(id=scope.query, width=len(select.expressions), tables=scope.tables)
    base = Expressions(context, ctes, scope, "select", windows=windows)
    axiom, items, aliases = lower_items(base, select, axiom, written)

    def reader(clause: Clause) -> Expressions:
        sees_aliases = clause in _SEE_ALIASES or clause in context.dialect.alias_clauses
        return replace(base, clause=clause, aliases=aliases if sees_aliases else {})

    def condition(clause: Clause, *keys: str) -> Term:
        return all_of(reader(clause)(select.args[k].this) for k in keys if select.args.get(k))

    stages = Stages(context, axiom)
    stages.filter(condition("where", "prewhere", "where"))
    group = select.args.get("group")
    keys = _group_keys(reader("group by"), group, items) if group else []
    having, qualify = condition("having", "having"), condition("qualify", "qualify")
    order = sort_keys(reader("order by"), select, items)
    first_row = _distinct_on(reader("order by"), select, items, order)

    terms = [*items.terms, having, qualify, first_row, *order]
    if group or having != TRUE or any(unknowns(term, "aggregate") for term in terms):
        if items.is_open:
            raise NotUnderstoodError("GROUP BY over a star whose columns are unknown")
        stages.aggregate(keys, terms, group is not None and _has_grouping_sets(group))
        items = Schema(items.fields)
    stages.filter(having)
    stages.windows(terms)
    stages.filter(qualify)
    stages.expansions(terms)
    stages.filter(first_row)

    plan = _projected(context, stages, items)
    written.project = plan.axiom.id if plan.axiom is not stages.axiom else ""
    if select.args.get("distinct") and first_row == TRUE:
        plan = plan._replace(axiom=context.add(Distinct(context.new_id(), *plan)))
    plan = sorted_plan(context, plan, select, tuple(map(stages.lifted, order)))
    written.root, written.schema = plan.axiom.id, plan.schema
    written.lists_keys = group is not None and not group.args.get("all")
    context.positions.selects.append(written)
    return plan


def sort_keys(term: Expressions, query: exp.Expr, items: Schema) -> list[Term]:
    order = query.args.get("order")
    keys = [ordered.this for ordered in order.expressions] if order else []
    bounds = filter(None, map(query.args.get, ("limit", "offset")))
    # A subquery in LIMIT decides which rows stay, as the keys do.
    counts = [term(n) for bound in bounds for n in bound.iter_expressions() if n.find(exp.Query)]
    if any(isinstance(key, exp.Var) for key in keys):  # ORDER BY ALL
        return [*items.terms, *counts]
    return [*(_key(term, key, items) for key in keys), *counts]


def sorted_plan(
    context: LoweringContext, plan: Lowered, query: exp.Expr, keys: tuple[Term, ...]
) -> Lowered:
    limit = query.args.get("limit")
    is_limited = bool(limit or query.args.get("offset") or query.args.get("sample"))
    axiom = plan.axiom
    if keys or is_limited:
        axiom = context.add(Sort(context.new_id(), axiom, keys, is_limited, _first(context, query)))
    if limit is not None and limit.expression == exp.Literal.number(0):
        axiom = context.barrier(axiom, "it was compiled to be empty (limit 0)")
    return Lowered(axiom, plan.schema)


def _first(context: LoweringContext, query: exp.Expr) -> int | None:
    """The n of a plain LIMIT n, with no offset and no Jinja in it."""
    limit = query.args.get("limit")
    if not isinstance(limit, exp.Limit) or query.args.get("offset") or query.args.get("sample"):
        return None
    count, *others = limit.iter_expressions()
    is_plain = isinstance(count, exp.Literal) and count.is_int and not others
    return int(count.name) if is_plain and context.span_at(count) is None else None


def _key(term: Expressions, node: exp.Expr, items: Schema) -> Term:
    """An item of GROUP BY or ORDER BY, which may be an ordinal."""
    if not (isinstance(node, exp.Literal) and node.is_int):
        return term(node)
    position = int(node.name)
    term.context.positions.ordinals.append(Ordinal(position, *place_of(node), term.clause, items))
    if 0 < position <= len(items.leading):
        return items.leading[position - 1].term
    if not items.is_open:
        term.context.faults.append(f"{term.clause.upper()} {position} is not in the select list")
    return Unknown("ambiguous", f"column {position}", term.context.new_id())


def _group_keys(term: Expressions, group: exp.Expr, items: Schema) -> list[Term]:
    if group.args.get("all") and not group.expressions:
        return [t for t in items.terms if t.columns and not unknowns(t, "aggregate", "window")]

    def flattened(node: exp.Expr) -> list[exp.Expr]:
        if isinstance(node, exp.Paren):
            return flattened(node.this)
        if isinstance(node, (exp.Group, exp.Tuple, *_GROUPING_SETS)):
            return [leaf for child in node.iter_expressions() for leaf in flattened(child)]
        return [node]

    return [_key(term, node, items) for node in flattened(group)]


_GROUPING_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)


def _has_grouping_sets(group: exp.Expr) -> bool:
    return bool(group.args.get("totals")) or group.find(*_GROUPING_SETS) is not None


def _distinct_on(term: Expressions, select: exp.Select, items: Schema, order: list[Term]) -> Term:
    """DISTINCT ON (k) keeps the rows for which `row_number() over (partition by k) = 1`."""
    on = select.args["distinct"].args.get("on") if select.args.get("distinct") else None
    if on is None:
        return TRUE
    nodes = on.expressions if isinstance(on, exp.Tuple) else [on]
    keys = [_key(term, exp.Ordered(this=node.copy()).this, items) for node in nodes]
    args = (call("RowNumber"), call("Tuple", *keys), call("Tuple", *order))
    return call("EQ", Unknown("window", "DISTINCT ON", term.context.new_id(), args), number(1))


def _projected(context: LoweringContext, stages: Stages, items: Schema) -> Lowered:
    """Give each item of the select list a column of its own; a star's columns pass through."""
    owner = context.new_id()
    mappings: dict[str, Term] = {}
    entries: list[Field | UnknownColumns] = []
    for entry in items.entries:
        if isinstance(entry, Field) and (entry.is_item or stages.is_grouped):
            key = entry.name if entry.name not in mappings else f"{entry.name}:{len(mappings)}"
            mappings[key] = stages.lifted(entry.term)
            entry = entry.defined_as(Column(owner, key, type_of(mappings[key])))
        entries.append(entry)
    axiom = context.add(Projection(owner, stages.axiom, mappings)) if mappings else stages.axiom
    return Lowered(axiom, Schema(tuple(entries)))
