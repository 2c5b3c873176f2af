"""The forms that no single word shows: what stands where in a query."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.state_diff.building.keys import alias_uses, unlisted_keys
from dbt_bcp.state_diff.building.trees import (
    CLAUSES,
    bare_name,
    gives_rows,
    is_aggregate,
    is_query,
    keys_of,
    kind_of,
)

_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not)
_TAKE_CONDITIONS = (exp.Where, exp.Having, exp.Qualify, exp.Connector, exp.Not)


def constructs(tree: exp.Expr) -> Iterator[str]:
    for node in tree.walk():
        yield from _placement(node)
        yield from _expansion(node)
        yield from _truth(node)
        yield from _outer_aggregate(node)
        if isinstance(node, (exp.Select, exp.SetOperation)):
            yield from _query(node)
        if isinstance(node, exp.Select):
            yield from _tables(node)
            yield from alias_uses(node)
            yield from unlisted_keys(node)


def _placement(node: exp.Expr) -> Iterator[str]:
    """Where an aggregate, a window or a subquery stands: an inlined CTE may put one anywhere."""
    if not (kind := kind_of(node)):
        return
    while (parent := node.parent) and not isinstance(parent, (exp.Select, exp.SetOperation)):
        is_own = isinstance(parent, exp.Window) and kind == "an aggregate"
        if (around := kind_of(parent)) and around != "a subquery" and not is_own:
            yield f"{kind} in {around}"
            return
        node = parent
    if isinstance(parent, exp.Select) and (clause := CLAUSES.get(node.arg_key or "")):
        yield from () if (kind, clause) == ("a window", "QUALIFY") else [f"{kind} in {clause}"]


def _expansion(node: exp.Expr) -> Iterator[str]:
    """Where an unnest stands, if that is not simply among the calls of a select list."""
    if not gives_rows(node):
        return
    while (parent := node.parent) and not isinstance(parent, (exp.Select, exp.SetOperation)):
        if isinstance(parent, (exp.Table, exp.Lateral, exp.TableFromRows)):
            return
        if isinstance(parent, (exp.Case, exp.If, exp.Coalesce)):
            yield "an unnest in CASE or COALESCE"
        elif isinstance(parent, (exp.Connector, exp.Not, exp.Between)):
            yield "an unnest in a condition"
        elif isinstance(parent, exp.In):  # PostgreSQL takes it before a list of constants
            yield "an unnest in IN"
        elif around := kind_of(parent) or ("an unnest" if gives_rows(parent) else None):
            yield f"an unnest in {around}"
        node = parent
    if node.arg_key in CLAUSES.keys() - {"expressions", "from_"}:
        yield f"an unnest in {CLAUSES[node.arg_key]}"


def _outer_aggregate(node: exp.Expr) -> Iterator[str]:
    """The `max(o.ts)` of `where o.ts > (select max(o.ts) from t)` is the outer query's."""
    inner = node.parent_select if is_aggregate(node) else None
    if inner and isinstance(inner.find_ancestor(exp.Where, exp.Select), exp.Where):
        tables = {column.table.lower() for column in node.find_all(exp.Column)}
        outer = inner.parent_select
        if outer and tables and tables <= {*_table_names(outer)} - {*_table_names(inner)}:
            yield "an aggregate of the outer query in WHERE"


def _from_items(select: exp.Select) -> list[exp.Expr]:
    parts = (select.args.get("from_"), *(select.args.get("joins") or ()))
    return [part.this for part in parts if part]


def _table_names(select: exp.Select) -> list[str]:
    return [table.alias_or_name.lower() for table in _from_items(select) if table.alias_or_name]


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
    elif is_tested and isinstance(node, (exp.Column, exp.Coalesce, exp.Case, exp.Literal)):
        case = place.parent.parent if isinstance(place.parent, exp.If) else None
        if not (isinstance(case, exp.Case) and case.this):
            yield f"a {'literal' if isinstance(node, exp.Literal) else 'value'} as a condition"


def _query(query: exp.Select | exp.SetOperation) -> Iterator[str]:
    names = [cte.alias.lower() for cte in query.ctes]
    read = _bare_tables(query) if names else set()
    if len(set(names)) < len(names):
        yield "two CTEs of one name"
    for cte in query.ctes:
        name, is_recursive = cte.alias.lower(), query.args["with_"].recursive
        if not is_recursive and isinstance(cte.this, exp.Union) and name in _bare_tables(cte):
            yield "a CTE that reads itself without RECURSIVE"
        if name not in read and cte.find(exp.Func, exp.Binary, exp.Group):
            yield "an unused CTE that computes something"
    if query.parent and names:
        yield "a nested WITH"
    if query.parent and query.args.get("order") and not query.args.get("limit"):
        yield "a nested ORDER BY"
    if isinstance(query.parent, exp.SetOperation):
        yield from (
            f"{CLAUSES[key]} in a union's branch without brackets"
            for key in ("order", "limit")
            if query.args.get(key)
        )
    if isinstance(query, exp.SetOperation):
        keys = (key.this for key in keys_of(query, "order"))
        if not all(key.is_int or bare_name(key) for key in keys):
            yield "an expression in a union's ORDER BY"
        if isinstance(query.this, exp.SetOperation) and _operator(query.this) != _operator(query):
            yield "different set operations without brackets"
    elif not query.expressions:
        yield "an empty select list"
    yield from _clause_order(query)


def _bare_tables(query: exp.Expr) -> set[str]:
    return {table.name.lower() for table in query.find_all(exp.Table) if not table.db}


def _operator(query: exp.SetOperation) -> tuple[str, bool]:
    return query.key, bool(query.args.get("distinct"))


def _clause_order(query: exp.Expr) -> Iterator[str]:
    """sqlglot takes the clauses in any order."""
    starts = {
        words: start
        for key, words in CLAUSES.items()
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
    tables, names = _from_items(select), _table_names(select)
    if len(set(names)) < len(names):
        yield "two tables of one name"
    if any(isinstance(t, exp.Subquery) and not t.alias and is_query(t.unnest()) for t in tables):
        yield "a subquery without an alias"
    for table in (table for table in tables[1:] if isinstance(table, exp.Subquery)):
        own = {t.alias_or_name.lower() for t in table.find_all(exp.Table, exp.Subquery)}
        if {c.table.lower() for c in table.find_all(exp.Column)}.intersection(names) - own:
            yield "a subquery that reads its neighbour without LATERAL"
    yield from _joins(select.args.get("joins") or [])


def _joins(joins: list[exp.Join]) -> Iterator[str]:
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
