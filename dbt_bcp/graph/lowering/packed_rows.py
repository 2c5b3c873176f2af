"""BigQuery's way to keep one row of each group, restated as the QUALIFY that it stands for.

    select u.* from (
        select array_agg(t order by v limit 1)[offset(0)] u from orders t group by id)

    select u.* from (
        select t.* from orders t qualify row_number() over (partition by id order by v) = 1) u

The names are moved and not copied, so each keeps its place in the SQL.
"""

from __future__ import annotations

from typing import NamedTuple

from sqlglot import exp

from dbt_bcp.graph.syntax import counts_rows
from dbt_bcp.project.jinja.cuts import CTE_PREFIX

RESTATED = "restated"  # in the `meta` of such a SELECT


class _Packing(NamedTuple):
    """A SELECT with an item that is the first row of each group."""

    select: exp.Select
    item: exp.Expr
    row: exp.Identifier  # its table's alias
    order: list[exp.Expr]

    @property
    def keys(self) -> list[exp.Expr]:
        """Its other items, which are group keys, and so columns of that row too."""
        return [item for item in self.select.expressions if item is not self.item]


def unpack_rows(tree: exp.Expr) -> None:
    """Restate each such SELECT, unless a reader takes the row as one value."""
    for aggregate in [*tree.find_all(exp.ArrayAgg)]:
        if (packing := _packing(aggregate)) is None:
            continue
        select, item = packing.select, packing.item
        if select.args.get("kind") == "VALUE" and not packing.keys and not item.is_star:
            select.set("kind", None)
            _restate(packing, exp.Star())
        elif select.args.get("kind"):
            continue
        elif item.is_star and not packing.keys:
            _restate(packing, item.expression)
        elif isinstance(item, exp.Alias):
            sources = _sources(select, tree)
            if sources and all(_only_reads_fields(source, packing) for source in sources):
                _restate(packing, exp.Star())
                for source in sources:
                    source.set("alias", exp.TableAlias(this=item.args["alias"].copy()))


def _packing(aggregate: exp.ArrayAgg) -> _Packing | None:
    element = aggregate.parent
    element = element.parent if isinstance(element, exp.IgnoreNulls) else element
    if not isinstance(element, exp.Bracket) or not _is_first(element):
        return None
    item = element.parent
    is_wrapped = isinstance(item, exp.Alias) or (isinstance(item, exp.Dot) and item.is_star)
    item = item if item and is_wrapped else element
    row, order = aggregate.this, []
    if isinstance(row, exp.Limit) and row.expression.is_int and row.expression.to_py() > 0:
        row = row.this
    if isinstance(row, exp.Order):
        row, order = row.this, row.expressions
    select = item.parent
    if not isinstance(select, exp.Select) or item.arg_key != "expressions":
        return None
    if not isinstance(row, exp.Column) or row.table:
        return None
    packing = _Packing(select, item, row.this, order)
    return packing if _only_groups(packing) else None


def _is_first(element: exp.Bracket) -> bool:
    """Whether it is `[0]`, `[offset(0)]` or `[ordinal(1)]`."""
    return element.expressions == [exp.Literal.number(element.args.get("offset") or 0)]


def _only_groups(packing: _Packing) -> bool:
    """Whether it groups the rows of that one table by plain keys, and does no more."""
    select, table = packing.select, packing.row.name.lower()
    group, source = select.args.get("group"), select.args.get("from_")
    if not group or not source or source.this.alias_or_name.lower() != table:
        return False
    ordinals = {n for n, item in enumerate(select.expressions, 1) if item is not packing.item}
    return (
        _has_only(select, "with_", "kind", "expressions", "from_", "where", "group")
        and _has_only(group, "expressions")
        and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)
        and all(key.to_py() in ordinals for key in group.expressions if key.is_int)
        and all(_is_column_of(table, key) for key in packing.keys)
    )


def _is_column_of(table: str, node: exp.Expr) -> bool:
    is_named = isinstance(node, exp.Column) and not node.is_star
    return is_named and node.text("table").lower() in ("", table) and not node.args.get("db")


def _has_only(node: exp.Expr, *arguments: str) -> bool:
    return all(key in arguments for key, value in node.args.items() if value)


def _sources(select: exp.Select, tree: exp.Expr) -> list[exp.Expr]:
    """The places where it is read: its own brackets, or each mention of its CTE."""
    parent = select.parent
    if isinstance(parent, exp.Subquery):
        return [parent]
    if not isinstance(parent, exp.CTE) or parent.alias.startswith(CTE_PREFIX):
        return []
    name = parent.alias.lower()
    if sum(cte.alias.lower() == name for cte in tree.find_all(exp.CTE)) > 1:
        return []
    return [t for t in tree.find_all(exp.Table) if t.name.lower() == name and not t.db]


def _only_reads_fields(source: exp.Expr, packing: _Packing) -> bool:
    """Whether the SELECT from it names nothing but `u.*`, `u.field` and the group keys."""
    reader = source.parent.parent if isinstance(source.parent, exp.From) else None
    if not isinstance(reader, exp.Select) or not _has_only(source, "this", "alias"):
        return False
    if reader.args.get("joins") or reader.args.get("laterals"):
        return False
    keys = {key.name.lower() for key in packing.keys}
    row, own = packing.item.alias.lower(), source.alias_or_name.lower()

    def is_understood(node: exp.Expr) -> bool:
        if isinstance(node, exp.Star):
            return isinstance(node.parent, (exp.Column, exp.Dot)) or counts_rows(node)
        if not isinstance(node, exp.Column) or isinstance(node.parent, exp.Star):  # in EXCEPT
            return True
        *path, name = (part.name.lower() for part in node.parts)
        if path[:1] == [own]:  # a table's alias hides a column of that name
            return path[1:2] == [row] != [own]
        return path[0] == row if path else name in keys

    clauses = (part for part in reader.iter_expressions() if part.arg_key not in ("from_", "with_"))
    return all(is_understood(node) for clause in clauses for node in clause.walk())


def _restate(packing: _Packing, star: exp.Expr) -> None:
    select = packing.select
    named = [key for key in select.args["group"].expressions if not key.is_int]
    window = exp.Window(
        this=exp.RowNumber(),
        partition_by=[*packing.keys, *named],
        order=exp.Order(expressions=packing.order) if packing.order else None,
    )
    select.meta[RESTATED] = True
    select.set("group", None)
    select.set("expressions", [exp.Column(this=star, table=packing.row)])
    select.set("qualify", exp.Qualify(this=exp.EQ(this=window, expression=exp.Literal.number(1))))
