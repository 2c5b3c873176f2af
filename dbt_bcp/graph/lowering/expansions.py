"""What makes columns and rows out of other columns in FROM: unnest, table functions and pivots."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from dbt_bcp.graph.axioms import Expand
from dbt_bcp.graph.lowering.context import Lowered
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.graph.types import USER_DEFINED

_NEVER_IN_A_SOURCE = (exp.Column, exp.Query, exp.GenerateSeries, exp.Explode, exp.Inline)


def expands(node: exp.Expr) -> bool:
    if isinstance(node, exp.Lateral):
        return not isinstance(node.this, exp.Query)
    if isinstance(node, exp.Table):
        # A function of constants, such as read_csv('a.csv'), may be how a source is named.
        return isinstance(node.this, exp.Func) and bool(
            node.args.get("ordinality") or node.this.find(*_NEVER_IN_A_SOURCE)
        )
    return isinstance(node, (exp.Unnest, exp.TableFromRows))


def lower_expansion(term: Expressions, left: Lowered, node: exp.Expr, is_outer: bool) -> Lowered:
    """Each row of `left` with each that `node` makes of it. Its schema is the new columns."""
    function = node.this if isinstance(node, _WRAPPERS) else node
    if isinstance(node, exp.Table) and isinstance(function, (exp.Identifier, exp.Dot)):
        table, column, *fields = (part.copy() for part in node.parts)
        function = exp.Column(this=column, table=table)
        function = exp.Dot.build([function, *fields]) if fields else function
    is_outer |= bool(node.args.get("outer")) or node.args.get("cross_apply") is False
    is_outer |= any(
        flag.name.lower() == "outer" and flag.expression == exp.true()
        for flag in function.iter_expressions()
        if isinstance(flag, exp.Kwarg)
    )
    owner, listed = term.context.new_id(), _listed_columns(node)
    typed = [column for column in listed if isinstance(column, exp.ColumnDef)]
    arguments = tuple(map(term, (function, *typed)))
    name = _name(node, function)
    axiom = Expand(owner, left.axiom, name, arguments, "some" if is_outer else "any")
    return Lowered(term.context.add(axiom), _made_columns(term, node, listed, owner))


_WRAPPERS = (exp.Table, exp.Lateral, exp.TableFromRows, exp.Alias)


def _name(node: exp.Expr, function: exp.Expr) -> str:
    name = function.name if isinstance(function, exp.Anonymous) else "unnest"
    if isinstance(node, exp.Table) and function is node.this:
        name = ".".join(filter(None, (node.catalog, node.db, name)))
    is_numbered = node.args.get("ordinality") or node.args.get("offset") is True
    return f"{name} with ordinality".lower() if is_numbered else name.lower()


def _listed_columns(node: exp.Expr) -> list[exp.Expr]:
    alias = node.args.get("alias")
    if isinstance(node, (exp.Column, exp.Alias)):  # of ARRAY JOIN
        return [alias or node.this]
    return [*alias.columns] if isinstance(alias, exp.TableAlias) else []


def _made_columns(term: Expressions, node: exp.Expr, listed: list[exp.Expr], owner: str) -> Schema:
    offset = node.args.get("offset")
    columns = [*listed, offset] if isinstance(offset, exp.Expr) else listed
    fields = []
    for position, column in enumerate(columns):
        identifier = column.this if isinstance(column, exp.ColumnDef) else column
        name = term.context.dialect.name_of(identifier)
        # A name that the query chose means what stands in its position.
        key = f"{name}:{position}" if "start" in identifier.meta else name
        is_variant = key == "VALUE" and "start" not in identifier.meta  # of Snowflake's FLATTEN
        fields.append(Field(name, Column(owner, key, USER_DEFINED if is_variant else None)))
    # An element may be a struct, whose fields are columns too.
    return Schema((*fields, UnknownColumns(owner, owner, is_fallback=bool(listed))))


def lower_pivot(term: Expressions, plan: Lowered, pivot: exp.Expr) -> Lowered:
    """PIVOT groups by every column that it does not name; UNPIVOT passes those through."""
    context, owner, term = term.context, term.context.new_id(), replace(term, clause="group by")
    is_unpivot, group = bool(pivot.args.get("unpivot")), pivot.args.get("group")
    read: list[tuple[exp.Expr, Term]] = []

    def special(node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Column) and not (is_unpivot and is_made_by_unpivot(node)):
            read.append((node, term(node)))
            return read[-1][1]
        return term(node) if isinstance(node, (exp.Query, exp.Literal)) else None

    written = pivot.copy()
    written.args = {key: written.args[key] for key in _PIVOT_CLAUSES if written.args.get(key)}
    arguments = (to_term(written, special), *(value for _, value in read))
    if not is_unpivot and not group:
        arguments += term.star(pivot, plan.schema)
    name = "unpivot" if is_unpivot else "pivot"
    axiom = Expand(owner, plan.axiom, name, arguments, "any" if is_unpivot else "merged")
    passed = plan.schema.without([context.dialect.name_of(column.this) for column, _ in read])
    if group:
        keys = (pair for pair in read if isinstance(pair[0].parent, exp.Group))
        passed = Schema(tuple(Field(context.dialect.name_of(c.this), key) for c, key in keys))
    return Lowered(context.add(axiom), Schema((*passed.entries, UnknownColumns(owner, owner))))


_PIVOT_CLAUSES = (
    *("unpivot", "include_nulls", "expressions", "fields"),
    *("using", "group", "into", "default_on_null"),
)


def is_made_by_unpivot(column: exp.Expr) -> bool:
    """Whether this is the value or the name in `unpivot (value for name in (a, b))`."""
    holder = column.find_ancestor(exp.In, exp.UnpivotColumns, exp.Pivot)
    if isinstance(holder, exp.Pivot):
        return bool(holder.args.get("fields"))
    return isinstance(holder, exp.UnpivotColumns) or column is (holder and holder.this)
