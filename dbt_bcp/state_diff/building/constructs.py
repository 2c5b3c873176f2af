"""The forms that no single word shows: what stands where, and what a name must mean."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlglot import exp

_CLAUSES = {
    "expressions": "the select list",
    "from_": "FROM",
    "joins": "a join",
    "where": "WHERE",
    "group": "GROUP BY",
    "having": "HAVING",
    "qualify": "QUALIFY",
    "order": "ORDER BY",
    "limit": "LIMIT",
    "offset": "OFFSET",
}
_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not)
_TAKE_CONDITIONS = (exp.Where, exp.Having, exp.Qualify, exp.Connector, exp.Not)


def constructs(tree: exp.Expr) -> Iterator[str]:
    for node in tree.walk():
        yield from _placement(node)
        yield from _truth(node)
        if isinstance(node, (exp.Select, exp.SetOperation)):
            yield from _query(node)
        if isinstance(node, exp.Select):
            yield from _tables(node)
            yield from _aliases(node)
            yield from _unlisted_keys(node)


def _placement(node: exp.Expr) -> Iterator[str]:
    """Where an aggregate, a window or a subquery stands: an inlined CTE may put one anywhere."""
    if not (kind := _kind(node)):
        return
    while (parent := node.parent) and not isinstance(parent, (exp.Select, exp.SetOperation)):
        is_own = isinstance(parent, exp.Window) and kind == "an aggregate"
        if (around := _kind(parent)) and around != "a subquery" and not is_own:
            yield f"{kind} in {around}"
            return
        node = parent
    if isinstance(parent, exp.Select) and (clause := _CLAUSES.get(node.arg_key or "")):
        yield from () if (kind, clause) == ("a window", "QUALIFY") else [f"{kind} in {clause}"]


def _kind(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Window):
        return "a window"
    if isinstance(node, exp.Select):
        return "a subquery"
    return "an aggregate" if _is_aggregate(node) else None


def _is_aggregate(node: exp.Expr) -> bool:
    """Other than the function of a window."""
    if not isinstance(node, exp.AggFunc):
        return False
    wrappers = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
    while isinstance(node.parent, wrappers):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _truth(node: exp.Expr) -> Iterator[str]:
    """Some warehouses have no Boolean values."""
    if isinstance(node, (exp.Paren, exp.Escape)):
        return
    place = node
    while isinstance(place.parent, (exp.Paren, exp.Escape)) and place.arg_key == "this":
        place = place.parent
    is_tested = isinstance(place.parent, _TAKE_CONDITIONS) or (
        (type(place.parent), place.arg_key) in ((exp.Join, "on"), (exp.If, "this"))
    )
    if isinstance(node, _CONDITIONS) and not is_tested:
        yield "a condition as a value"
    elif is_tested and isinstance(node, (exp.Column, exp.Coalesce, exp.Case)):
        case = place.parent.parent if isinstance(place.parent, exp.If) else None
        if not (isinstance(case, exp.Case) and case.this):
            yield "a value as a condition"


def _query(query: exp.Select | exp.SetOperation) -> Iterator[str]:
    names = [cte.alias.lower() for cte in query.ctes]
    if len(set(names)) < len(names):
        yield "two CTEs of one name"
    if query.parent and names:
        yield "a nested WITH"
    if query.parent and query.args.get("order") and not query.args.get("limit"):
        yield "a nested ORDER BY"
    if isinstance(query.parent, exp.SetOperation):
        yield from (
            f"{_CLAUSES[key]} in a union's branch without brackets"
            for key in ("order", "limit")
            if query.args.get(key)
        )
    if isinstance(query, exp.SetOperation):
        keys = (key.this for key in _keys(query, "order"))
        if not all(key.is_int or _bare_name(key) for key in keys):
            yield "an expression in a union's ORDER BY"
        if isinstance(query.this, exp.SetOperation) and _operator(query.this) != _operator(query):
            yield "different set operations without brackets"
    elif not query.expressions:
        yield "an empty select list"
    yield from _clause_order(query)


def _operator(query: exp.SetOperation) -> tuple[str, bool]:
    return query.key, bool(query.args.get("distinct"))


def _clause_order(query: exp.Expr) -> Iterator[str]:
    """sqlglot takes the clauses in any order."""
    starts = {
        words: start
        for key, words in _CLAUSES.items()
        if (start := _start(query.args.get(key))) is not None
    }
    for (first, early), (second, late) in zip(starts.items(), [*starts.items()][1:], strict=False):
        if late < early:
            yield f"{second} before {first}"


def _start(clause: exp.Expr | list[exp.Expr] | None) -> int | None:
    last = clause[-1] if clause and isinstance(clause, list) else clause
    parts = last.walk() if isinstance(last, exp.Expr) else ()
    leaves = (part for part in parts if isinstance(part, (exp.Identifier, exp.Literal)))
    # A leaf that sqlglot made up has no place, or one in some other text.
    return max((leaf.meta["start"] for leaf in leaves if "start" in leaf.meta), default=None)


def _tables(select: exp.Select) -> Iterator[str]:
    joins = select.args.get("joins") or []
    tables = [part.this for part in (select.args.get("from_"), *joins) if part]
    names = [table.alias_or_name.lower() for table in tables if table.alias_or_name]
    if len(set(names)) < len(names):
        yield "two tables of one name"
    if any(isinstance(t, exp.Subquery) and not t.alias and _is_query(t.unnest()) for t in tables):
        yield "a subquery without an alias"
    follows_a_comma = False
    for join in joins:
        has_condition = bool(join.args.get("on") or join.args.get("using"))
        if join.kind == "CROSS" and has_condition:
            yield "a cross join with a condition"
        elif join.kind != "CROSS" and (join.kind or join.side):
            yield from () if has_condition or join.method else ["a join without a condition"]
        follows_a_comma |= is_comma(join)
        if has_condition and follows_a_comma:
            yield "a join after a comma"
        if join.side == "FULL" and (on := join.args.get("on")):
            parts = on.flatten() if isinstance(on, exp.And) else [on.unnest()]
            if not any(isinstance(part, exp.EQ) for part in parts):
                yield "a full join without an equality"


def is_comma(join: exp.Join) -> bool:
    return not any(map(join.args.get, ("on", "using", "kind", "side", "method")))


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Select, exp.SetOperation))


def _aliases(select: exp.Select) -> Iterator[str]:
    """The clauses that name an item of the select list, rather than an input's column."""
    items = {i.alias.lower(): i.this for i in select.expressions if isinstance(i, exp.Alias)}
    inputs = {c.name.lower() for item in select.expressions for c in _columns(item)}
    grouped = {c.name.lower() for key in _group_keys(select) for c in _columns(key)}
    for key in ("where", "group", "having", "order"):
        clause = select.args.get(key)
        for column in _unaggregated(clause, ()) if clause else ():
            if (item := items.get(name := _bare_name(column) or "")) is None:
                continue
            kinds = {_kind(part) for part in item.walk(prune=_is_query)}
            is_whole = isinstance(column.parent, (exp.Group, exp.Ordered))
            if key == "having" and name not in grouped:
                yield "an alias in HAVING" + " that is a column's name too" * (name in inputs)
            elif name in inputs:
                continue
            elif key in ("where", "group") and kinds & {"a window", "an aggregate"}:
                yield f"the alias of a window or an aggregate in {_CLAUSES[key]}"
            elif key == "group" and is_whole:
                yield "an alias in GROUP BY"
            elif key != "where" and not is_whole:  # lowering knows whether WHERE sees aliases
                yield f"an alias in an expression of {_CLAUSES[key]}"
    if any(key.is_int for key in _keys(select, "group")):
        yield "a position in GROUP BY"
    if any(_is_constant(key) and not key.is_int for key in _keys(select, "group")):
        yield "a constant in GROUP BY"
    if any(_is_constant(key.this) and not key.this.is_int for key in _keys(select, "order")):
        yield "a constant in ORDER BY"


def _unlisted_keys(select: exp.Select) -> Iterator[str]:
    """ORDER BY changes no table's rows, so nothing else looks at what it sorts by."""
    aliases = {item.output_name.lower() for item in select.expressions}
    items = {_plain(item.unalias()) for item in select.expressions}
    keys = [key.this for key in _keys(select, "order") if not key.this.is_int]
    if distinct := select.args.get("distinct"):
        unlisted = [k for k in keys if _bare_name(k) not in aliases and _plain(k) not in items]
        if unlisted and not distinct.args.get("on") and not select.is_star:
            yield "an ORDER BY of what DISTINCT does not select"
    aggregates = (p for item in select.expressions for p in item.walk(prune=_is_query))
    if select.args.get("group") or any(map(_is_aggregate, aggregates)):
        known = items | {*map(_plain, _group_keys(select))}
        if any(_bare_name(c) not in aliases for key in keys for c in _unaggregated(key, known)):
            yield "an ORDER BY of a column that is not grouped by"
    elif any(_is_aggregate(part) for key in keys for part in key.walk(prune=_is_query)):
        yield "an ORDER BY of an aggregate, with no grouping"


def _keys(query: exp.Expr, clause: str) -> list[exp.Expr]:
    return query.args[clause].expressions if query.args.get(clause) else []


def _group_keys(select: exp.Select) -> Iterator[exp.Expr]:
    group, items = select.args.get("group"), select.expressions
    if group and group.args.get("all"):
        yield from (item for item in items if not item.find(exp.AggFunc))
    for key in group.walk() if group else ():
        is_position = key.is_int and 0 < int(key.name or 0) <= len(items)
        if isinstance(key.parent, (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)):
            yield items[int(key.name) - 1].unalias() if is_position else key


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    return (part for part in node.walk(prune=_is_query) if isinstance(part, exp.Column))


def _unaggregated(node: exp.Expr, known: Collection[str]) -> Iterator[exp.Column]:
    """The columns outside aggregates, subqueries and the `known` expressions."""

    def is_closed(part: exp.Expr) -> bool:
        is_aggregate = _is_aggregate(part) or isinstance(part, (exp.Filter, exp.WithinGroup))
        return is_aggregate or _is_query(part) or (bool(known) and _plain(part) in known)

    parts = node.walk(prune=is_closed)
    return (part for part in parts if isinstance(part, exp.Column) and not is_closed(part))


def _plain(node: exp.Expr) -> str:
    """Its text, without the qualifiers, quotes and letter case in which two mentions may differ."""

    def bare(part: exp.Expr) -> exp.Expr:
        return exp.var(part.name or "*") if isinstance(part, exp.Column) else part

    return node.unnest().transform(bare).sql(comments=False).lower()


def _bare_name(node: exp.Expr) -> str | None:
    return node.name.lower() if isinstance(node, exp.Column) and not node.table else None


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Literal, exp.Null, exp.Boolean))
