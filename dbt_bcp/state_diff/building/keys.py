"""The forms in what a select groups, filters and sorts by: aliases, positions and other keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlglot import exp

from dbt_bcp.state_diff.building.trees import (
    CLAUSES,
    bare_name,
    is_aggregate,
    is_query,
    keys_of,
    kind_of,
)


def alias_uses(select: exp.Select) -> Iterator[str]:
    """The clauses that name an item of the select list, rather than an input's column."""
    items = {i.alias.lower(): i.this for i in select.expressions if isinstance(i, exp.Alias)}
    inputs = {c.name.lower() for item in select.expressions for c in _columns(item)}
    grouped = {c.name.lower() for key in _group_keys(select) for c in _columns(key)}
    for key in ("where", "group", "having", "order"):
        clause = select.args.get(key)
        for column in _unaggregated(clause, ()) if clause else ():
            if (item := items.get(name := bare_name(column) or "")) is None:
                continue
            kinds = {kind_of(part) for part in item.walk(prune=is_query)}
            is_whole = isinstance(column.parent, (exp.Group, exp.Ordered))
            if key == "having" and name not in grouped:
                yield "an alias in HAVING" + " that is a column's name too" * (name in inputs)
            elif name in inputs:
                continue
            elif key in ("where", "group") and kinds & {"a window", "an aggregate"}:
                yield f"the alias of a window or an aggregate in {CLAUSES[key]}"
            elif key == "group" and is_whole:
                yield "an alias in GROUP BY"
            elif key != "where" and not is_whole:  # lowering knows whether WHERE sees aliases
                yield f"an alias in an expression of {CLAUSES[key]}"
    if any(key.is_int for key in keys_of(select, "group")):
        yield "a position in GROUP BY"
    for constant in (k for k in keys_of(select, "group") if _is_constant(k) and not k.is_int):
        # PostgreSQL took `group by true` until version 15.
        yield f"a {'Boolean' if isinstance(constant, exp.Boolean) else 'constant'} in GROUP BY"
    if any(_is_constant(key.this) and not key.this.is_int for key in keys_of(select, "order")):
        yield "a constant in ORDER BY"


def unlisted_keys(select: exp.Select) -> Iterator[str]:
    """ORDER BY changes no table's rows, so nothing else looks at what it sorts by."""
    aliases = {item.output_name.lower() for item in select.expressions}
    items = {_plain(item.unalias()) for item in select.expressions}
    keys = [key.this for key in keys_of(select, "order") if not key.this.is_int]
    if distinct := select.args.get("distinct"):
        unlisted = [k for k in keys if bare_name(k) not in aliases and _plain(k) not in items]
        if unlisted and not distinct.args.get("on") and not select.is_star:
            yield "an ORDER BY of what DISTINCT does not select"
        on = [*map(_plain, keys_of(distinct, "on"))]
        if on and not {*map(_plain, keys[: len(on)])} <= {*on}:
            yield "an ORDER BY that does not start with the keys of DISTINCT ON"
    aggregates = (p for item in select.expressions for p in item.walk(prune=is_query))
    if select.args.get("group") or any(map(is_aggregate, aggregates)):
        known = items | {*map(_plain, _group_keys(select))}
        if any(bare_name(c) not in aliases for key in keys for c in _unaggregated(key, known)):
            yield "an ORDER BY of a column that is not grouped by"
    elif any(is_aggregate(part) for key in keys for part in key.walk(prune=is_query)):
        yield "an ORDER BY of an aggregate, with no grouping"


def _group_keys(select: exp.Select) -> Iterator[exp.Expr]:
    group, items = select.args.get("group"), select.expressions
    if group and group.args.get("all"):
        yield from (item for item in items if not item.find(exp.AggFunc))
    for key in group.walk() if group else ():
        is_position = key.is_int and 0 < int(key.name or 0) <= len(items)
        if isinstance(key.parent, (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)):
            yield items[int(key.name) - 1].unalias() if is_position else key


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    return (part for part in node.walk(prune=is_query) if isinstance(part, exp.Column))


def _unaggregated(node: exp.Expr, known: Collection[exp.Expr]) -> Iterator[exp.Column]:
    """The columns outside aggregates, subqueries and the `known` expressions."""

    def is_closed(part: exp.Expr) -> bool:
        aggregates = is_aggregate(part) or isinstance(part, (exp.Filter, exp.WithinGroup))
        return aggregates or is_query(part) or (bool(known) and _plain(part) in known)

    parts = node.walk(prune=is_closed)
    return (part for part in parts if isinstance(part, exp.Column) and not is_closed(part))


def _plain(node: exp.Expr) -> exp.Expr:
    """Without the qualifiers, quotes and letter case in which two mentions may differ."""

    def bare(part: exp.Expr) -> exp.Expr:
        is_name = isinstance(part, (exp.Column, exp.Identifier))
        return exp.var(part.name.lower() or "*") if is_name else part

    return node.unnest().transform(bare)


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Literal, exp.Null, exp.Boolean))
