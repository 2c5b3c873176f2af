"""`x.f()`, DuckDB's way to write `f(x)` and T-SQL's to read XML, unless `x` is a schema."""

from __future__ import annotations

from collections.abc import Collection

from sqlglot import exp

from dbt_bcp.graph import lambdas
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.scope import Scope

_OWN_SCHEMAS = ("main", "pg_catalog")


def receiver_of(
    node: exp.Dot, scope: Scope, names: Collection[str], dialect: Dialect
) -> exp.Expr | None:
    """The `x`, or None for a schema. `names` are the aliases and variables in sight."""
    function = node.expression.name
    if not (path := _path(node.this)):
        receiver: exp.Expr = node.this.transform(_as_column)
        return receiver
    if function.lower() in dialect.xml_methods and len(path) <= 2:
        return _as_column(node.this.copy())
    head = dialect.name_of(path[0])
    is_built_in = (
        function.upper() in dialect.sqlglot.parser_class.FUNCTIONS
        or function.lower() in dialect.scalar_functions
    )
    is_column = bool(scope.star.known(head)) or head in names
    is_column |= scope.table(head) is not None if len(path) > 1 else is_built_in
    if not dialect.method_calls or len(path) > 2 or not is_column or head in _OWN_SCHEMAS:
        return None
    return _as_column(node.this.copy())


def _path(node: exp.Expr) -> list[exp.Expr]:
    """The names of `a` or `a.b`; none for anything else."""
    parts = list(node.flatten()) if isinstance(node, exp.Dot) else [node]
    return parts if all(isinstance(part, exp.Identifier) for part in parts) else []


def _as_column(node: exp.Expr) -> exp.Expr:
    """sqlglot reads every column before `.f()` as a part of the function's name."""
    path = _path(node)
    parent = node.parent
    is_label = lambdas.is_label(node) or node.arg_key == "alias"
    is_label |= isinstance(parent, (exp.Column, exp.Table, exp.TableAlias))
    is_label |= precedes_a_call(node)
    if isinstance(parent, lambdas.BINDERS):
        is_label = any(node is variable for variable in lambdas.variables(parent))
    if len(path) not in (1, 2) or is_label:
        return node
    return exp.Column(this=path[-1].copy(), table=path[0].copy() if len(path) == 2 else None)


def precedes_a_call(node: exp.Expr) -> bool:
    """Whether it is in the `a.b` of `a.b.f()`, which may be a schema rather than a column."""
    while isinstance(node.parent, exp.Dot) and _path(node.parent):
        node = node.parent
    return isinstance(node.parent, exp.Dot) and isinstance(node.parent.expression, exp.Anonymous)
