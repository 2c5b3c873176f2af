"""What the readers of forms ask of a sqlglot tree."""

from __future__ import annotations

import re

from sqlglot import exp

CLAUSES = {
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
_GIVE_ROWS = (exp.Explode, exp.ExplodingGenerateSeries)
_NAMES_THAT_GIVE_ROWS = re.compile(  # PostgreSQL's
    r"jsonb?_(?:(?:array_elements|each)(?:_text)?|object_keys|path_query)"
    r"|(?:regexp_split|string)_to_table|regexp_matches|generate_subscripts"
)


def gives_rows(node: exp.Expr) -> bool:
    """Whether it is a call that makes several rows of one."""
    is_named = isinstance(node, exp.Anonymous) and _NAMES_THAT_GIVE_ROWS.fullmatch(
        node.name.lower()
    )
    return isinstance(node, _GIVE_ROWS) or bool(is_named)


def kind_of(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Window):
        return "a window"
    if isinstance(node, exp.Select):
        return "a subquery"
    return "an aggregate" if is_aggregate(node) else None


def is_aggregate(node: exp.Expr) -> bool:
    """Other than the function of a window."""
    if not isinstance(node, exp.AggFunc):
        return False
    wrappers = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
    while isinstance(node.parent, wrappers):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def is_query(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Select, exp.SetOperation))


def keys_of(query: exp.Expr, clause: str) -> list[exp.Expr]:
    return query.args[clause].expressions if query.args.get(clause) else []


def bare_name(node: exp.Expr) -> str | None:
    return node.name.lower() if isinstance(node, exp.Column) and not node.table else None
