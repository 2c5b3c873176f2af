"""The columns that have no alias, and so whatever name the warehouse makes of their SQL.

Lowering calls `cast(created_at as date)` `created_at`, as only some warehouses do.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlglot import exp

from dbt_bcp.graph.axioms import Projection, Relation, SetOperation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.schema import is_unnamed
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.graph.terms import Call, Column, Term
from dbt_bcp.graph.uses import Use
from dbt_bcp.state_diff.building.origins import Origins
from dbt_bcp.state_diff.unfolding import Query


def bare_casts(relation: Relation, dialect: Dialect) -> set[tuple[str, str]]:
    """The owner and the name of each column that lowering names, and the warehouse does not."""
    return {
        (select.project, item.name)
        for select in relation.positions.selects
        for item in select.items
        if isinstance(item.term, Call) and item.term.op in ("Cast", "TryCast")
        if not (item.is_aliased or item.is_modifier or is_unnamed(item.name))
        if not dialect.names_casts_after_operands
        if any(column.name == item.name for column in item.term.columns)
    }


def reads(relation: Relation, casts: Collection[tuple[str, str]]) -> Iterator[Use]:
    """The uses of a name that one of the `casts` does not have."""
    origins, names = Origins(relation), {name for _, name in casts}
    for use in relation.uses:
        if use.binding == "column" and use.name in names:
            yield from (use for column in use.columns if _item(column, origins) in casts)


def made_up_names(query: Query) -> set[str]:
    """In a report's words, what the warehouse makes the names of a model's columns from."""
    relation, dialect = query.relation, query.graph.dialect
    origins, casts = Origins(relation), bare_casts(relation, dialect)
    fields = relation.schema.fields
    found = {f"the cast of {f.name}" for f in fields if casts and _item(f.term, origins) in casts}
    if relation.schema.unnamed_columns:
        with quiet_sqlglot():
            texts = (node.compiled_code or "" for node in (query.node, *query.unfolded))
            found.update(*(_unnamed_items(parse(sql, dialect)[0], dialect) for sql in texts))
    return found


def _item(term: Term, origins: Origins) -> tuple[str, str] | None:
    """The item of a select list that gives a column its name."""
    for axiom, step in origins.trail(term):
        if isinstance(step, Column) and isinstance(axiom, Projection):
            return step.owner, step.name
        if isinstance(step, Column) and isinstance(axiom, SetOperation):
            return _item(axiom.column(0, step), origins)
    return None


def _unnamed_items(tree: exp.Expr, dialect: Dialect) -> set[str]:
    """The SQL of each item that has no name, in the select lists that name columns."""
    tables = (part.this for part in tree.find_all(exp.CTE, exp.From, exp.Join))
    queries = (query for query in (tree, *tables) if isinstance(query, exp.Query))
    items = (item for query in queries for item in query.selects)
    return {
        f"`{item.sql(dialect.sqlglot, comments=False)}`" for item in items if not _is_named(item)
    }


def _is_named(item: exp.Expr) -> bool:
    while isinstance(item, (exp.Paren, exp.Cast)):
        item = item.this
    return isinstance(item, (exp.Alias, exp.Aliases, exp.Column, exp.Dot, exp.Star))
