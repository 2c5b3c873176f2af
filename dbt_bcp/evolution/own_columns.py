"""What else changes in a model when one of its own columns is dropped or retyped.

    select customer_id, status, sum(amount) from orders group by all

Without `status`, this has other rows and other sums.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.messages import ColumnEffect, ResolvedEvent, effect_on
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.evolution.rewriting.adaptation import defining
from dbt_bcp.graph.axioms import Aggregate, Axiom, Relation, Sort, Unary, compared_schemas
from dbt_bcp.graph.sql_positions import Item, Select
from dbt_bcp.graph.terms import unknowns
from dbt_bcp.graph.uses import Use


def effect_on_rows(relation: Relation, change: ResolvedEvent) -> ColumnEffect | None:
    """None only if nothing but the model's output reads the column."""
    name, is_dropped = change.stored_column or "", change.event.kind == "drop"
    is_cast = change.event.kind == "retype" and not only_widens(change.old_type, change.new_type)
    if not name or change.has_happened or not (is_dropped or is_cast):
        return None
    differs = effect_on(change.node, "differs")
    if any(schema.known(name) for axiom in relation.axioms for schema in compared_schemas(axiom)):
        return differs if is_dropped else differs.doubted()
    items = defining(relation, relation.schema.column(name)) or []
    decides = any(_decides_rows(relation, select, item) for select, item in items)
    return differs.doubted() if decides or any(reads_of(relation, name)) else None


def reads_of(relation: Relation, name: str) -> Iterator[Use]:
    """The names that mean an output column: as an alias, or through the CTE that makes it."""
    items = defining(relation, relation.schema.column(name)) or []
    for use in (use for use in relation.uses if use.name == name):
        is_beside = any(use.query == select.id for select, _ in items)
        is_alias = is_beside and use.binding in ("alias", "ambiguous")
        if is_alias or any(i in items for c in use.columns for i in defining(relation, c) or ()):
            yield use


def is_last_aggregate(relation: Relation, select: Select, item: Item) -> bool:
    """Whether the select gives one row for all of its input only thanks to this item."""
    aggregated = [each for each in select.items if unknowns(each.term, "aggregate")]
    groups = (stage for stage in _stages(relation, select) if isinstance(stage, Aggregate))
    return aggregated == [item] and any(not group.keys for group in groups)


def _decides_rows(relation: Relation, select: Select, item: Item) -> bool:
    """Whether its select groups or limits by it, as it may by an ordinal or by ALL."""
    counted = (o.schema.leading[o.position - 1 : o.position] for o in relation.positions.ordinals)
    is_counted = any(field.term == item.term for fields in counted for field in fields)
    for stage in _stages(relation, select):
        is_key = isinstance(stage, Aggregate) and item.term in stage.keys.values()
        if is_key and (is_counted or not select.lists_keys):
            return True
        if isinstance(stage, Sort) and stage.is_limited:
            return True
    return is_last_aggregate(relation, select, item)


def _stages(relation: Relation, select: Select) -> list[Axiom]:
    """The axioms of one select, down to its FROM."""
    stages = [axiom for axiom in relation.axioms if axiom.id == select.root]
    while stages and isinstance(last := stages[-1], Unary):
        stages.append(last.input)
    return stages
