"""One SELECT, clause by clause in the order in which SQL evaluates them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from sqlglot import exp

from dbt_bcp.graph.axioms import Distinct, Projection
from dbt_bcp.graph.lowering.context import (
    Ctes,
    Lowered,
    LoweringContext,
    NotUnderstoodError,
)
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.from_clause import lower_from
from dbt_bcp.graph.lowering.grouping import Grouping, lower_group
from dbt_bcp.graph.lowering.hoisting import HoistedAliases, definitions_in
from dbt_bcp.graph.lowering.invalid_sql import misplaced_calls
from dbt_bcp.graph.lowering.items import implied_names, lower_item, lower_items
from dbt_bcp.graph.lowering.misleading import refuse_misleading
from dbt_bcp.graph.lowering.ordering import key_of, limit_keys, sampled, sort_order, sorted_rows
from dbt_bcp.graph.lowering.packed_rows import RESTATED
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.lowering.stages import Stages
from dbt_bcp.graph.lowering.windows import lower_over
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.sql_positions import Select
from dbt_bcp.graph.terms import TRUE, Column, Term, Unknown, all_of, call, number, unknowns
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.uses import Clause

_SEE_ALIASES = ("group by", "having", "qualify", "order by")


def lower_select(
    context: LoweringContext, select: exp.Select, ctes: Ctes, outer: Scope | None
) -> Lowered:
    refuse_misleading(select, context.dialect)
    scope = Scope(context.new_id(), outer)
    scope.may_hide_outer_names = outer is not None and outer.may_hide_outer_names
    windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
    base = Expressions(context, ctes, scope, "select", windows=windows)
    if "select" in context.dialect.aliases_shadow:
        definitions = definitions_in(select, context.dialect)
        scope.hoisted = HoistedAliases(context, definitions, partial(lower_item, base))
    axiom = lower_from(context, select, ctes, scope)
    written = Select(id=scope.query, width=len(select.expressions), tables=scope.tables)
    written.inputs, written.is_restated = scope.star, bool(select.meta_get(RESTATED))
    # Some warehouses sample what FROM gives, and others the result.
    sample = base(select.args["sample"]) if select.args.get("sample") else None
    axiom = sampled(context, axiom, sample) if sample else axiom
    axiom, items, aliases = lower_items(base, select, axiom, written)
    scope.output, implied = items, implied_names(context, select, written)

    def reader(clause: Clause) -> Expressions:
        sees_aliases = clause in _SEE_ALIASES or clause in context.dialect.alias_clauses
        named = implied | aliases if clause in ("group by", "order by") else aliases
        return replace(base, clause=clause, aliases=named if sees_aliases else {})

    def condition(clause: Clause, *keys: str) -> Term:
        return all_of(reader(clause)(select.args[k].this) for k in keys if select.args.get(k))

    stages = Stages(context, axiom)
    stages.filter(condition("where", "prewhere", "where"))
    context.faults += misplaced_calls(select, is_nested=outer is not None)
    group = select.args.get("group")
    grouping = lower_group(reader("group by"), group, items) if group else Grouping()
    having, qualify = condition("having", "having"), condition("qualify", "qualify")
    order = sort_order(reader("order by"), select, items)
    by = limit_keys(reader("order by"), select, items)
    first_row = _distinct_on(reader("order by"), select, items, order)

    _record_unused_windows(reader("window"), select)

    terms = [*items.terms, having, qualify, first_row, *order, *by]
    if group or select.args.get("having") or any(unknowns(term, "aggregate") for term in terms):
        if items.is_open:
            raise NotUnderstoodError("GROUP BY over a star whose columns are unknown")
        stages.aggregate(grouping, terms)
        items = Schema(items.fields)
    stages.filter(having)
    stages.windows(terms)
    stages.filter(qualify)
    stages.expansions(terms, items)
    stages.filter(first_row)

    plan = _projected(context, stages, items)
    written.project = plan.axiom.id if plan.axiom is not stages.axiom else ""
    if select.args.get("distinct") and first_row == TRUE:
        plan = plan._replace(axiom=context.add(Distinct(context.new_id(), *plan)))
    order, by = [*map(stages.lifted, order)], [*map(stages.lifted, by)]
    plan = plan._replace(axiom=sorted_rows(reader("order by"), plan.axiom, select, order, by))
    if sample:
        plan = plan._replace(axiom=sampled(context, plan.axiom, stages.lifted(sample)))
    written.root, written.schema = plan.axiom.id, plan.schema
    written.lists_keys = group is not None and not group.args.get("all")
    context.positions.selects.append(written)
    return plan


def _record_unused_windows(term: Expressions, select: exp.Select) -> None:
    """The names in a window must bind, whether or not a function is computed over it."""
    used = {window.alias.lower() for window in select.find_all(exp.Window)} if term.windows else ()
    for name, window in term.windows.items():
        if name not in used:
            lower_over(term, window, term.windows)


def _distinct_on(term: Expressions, select: exp.Select, items: Schema, order: list[Term]) -> Term:
    """DISTINCT ON (k) keeps the rows for which `row_number() over (partition by k) = 1`."""
    on = select.args["distinct"].args.get("on") if select.args.get("distinct") else None
    if on is None:
        return TRUE
    nodes = on.expressions if isinstance(on, exp.Tuple) else [on]
    keys = [key_of(term, exp.Ordered(this=node.copy()).this, items) for node in nodes]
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
