"""What makes columns and rows out of other columns in FROM: unnest and table functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlglot import exp

from dbt_bcp.graph.axioms import Expand
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.arrays import array_of, element_type, made_of
from dbt_bcp.graph.lowering.context import Lowered
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.shapes import reads_rows
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.series import series_of
from dbt_bcp.graph.terms import Column
from dbt_bcp.graph.types import USER_DEFINED

_OF_FLATTEN = ["SEQ", "KEY", "PATH", "INDEX", "VALUE", "THIS"]
_DEFAULT_NAMES: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Unnest: ("unnest",),
    exp.GenerateSeries: ("generate_series", "range"),
    exp.ExplodingGenerateSeries: ("generate_series",),
    exp.Anonymous: ("value",),
}
_NEVER_IN_A_SOURCE = (exp.Query, exp.GenerateSeries, exp.Explode, exp.Inline)


def expands(node: exp.Expr, dialect: Dialect) -> bool:
    if isinstance(node, exp.Lateral):
        return not isinstance(node.this, exp.Query)
    if isinstance(node, exp.Table):
        # A function of constants, such as read_csv('a.csv'), may be how a source is named.
        return isinstance(node.this, exp.Func) and bool(
            node.args.get("ordinality") or reads_rows(node.this, dialect, *_NEVER_IN_A_SOURCE)
        )
    return isinstance(node, (exp.Unnest, exp.TableFromRows))


def lower_expansion(
    term: Expressions, left: Lowered, node: exp.Expr, is_outer: bool, is_whole: bool = True
) -> Lowered:
    """Each row of `left` with each that `node` makes of it. Its schema is the new columns.

    It is not `is_whole` if an outer join's ON may yet replace them with NULL.
    """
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
    dialect = term.context.dialect
    columns = _columns(node, function, listed, dialect)
    array = array_of(arguments[0], dialect) if columns.values is not None and not typed else None
    makes = made_of(array, columns.values or (), columns.position, dialect) if array else None
    kind = USER_DEFINED if dialect.flattens_objects else element_type(array) if array else None
    made = [
        Field(name, Column(owner, key, kind if key in (columns.values or ()) else None))
        for name, key in columns.keys.items()
    ]
    # An element may be a struct, whose fields are columns too.
    is_closed = bool(listed)
    if kind and dialect.unnests_fields:
        types = {dialect.normalize(name): each for name, each in kind.fields}
        made[:0] = (Field(n, Column(owner, n, types[n])) for n in types if n not in columns.keys)
        is_closed = is_closed or bool(types)
    elif _names_the_element(node, function, dialect):
        is_closed = _is_read_whole(node) or bool(array and series_of(array))
    others = UnknownColumns(owner, owner, is_fallback=is_closed)
    rows: Literal["some", "any"] = "some" if is_outer else "any"
    name, makes = _name(node, function), makes if is_whole else None
    axiom = Expand(owner, left.axiom, name, arguments, rows, makes=makes)
    term.context.positions.expansions[owner] = node
    return Lowered(term.context.add(axiom), Schema((*made, others)))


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
    columns = [*alias.columns] if isinstance(alias, exp.TableAlias) else []
    is_flatten = isinstance(node, exp.TableFromRows) and type(node.this) is exp.Explode
    return columns or [exp.to_identifier(name) for name in _OF_FLATTEN if is_flatten]


class _Columns(NamedTuple):
    keys: dict[str, str]  # of those that are known to be made, by name
    values: Sequence[str] | None = None  # the keys of the element; None if several columns share it
    position: str | None = None  # the key of its position


def _columns(
    node: exp.Expr, function: exp.Expr, listed: list[exp.Expr], dialect: Dialect
) -> _Columns:
    if not listed and _names_the_element(node, function, dialect):
        listed = [node.args["alias"].this]
    offset = node.args.get("offset") or function.args.get("offset")
    has_offset = isinstance(offset, exp.Expr)
    named = [*listed, offset] if isinstance(offset, exp.Expr) else listed
    keys = dict(_keyed(column, position, dialect) for position, column in enumerate(named))
    values = [*keys.values()]
    if dialect.flattens_objects:
        return _Columns(keys, ["VALUE"], "INDEX") if values == _OF_FLATTEN else _Columns(keys)
    index = None
    if isinstance(function, exp.Posexplode) and values:
        index = values.pop(0)
    elif has_offset or ((offset or node.args.get("ordinality")) and len(values) == 2):
        index = values.pop()
    if not values and dialect.functions_of in ("duckdb", "postgres"):  # the name varies by version
        alias = [dialect.name_of(node.args["alias"].this)] if node.alias else []
        return _Columns(keys, [*alias, *_DEFAULT_NAMES.get(type(function), ())], index)
    is_one = len(values) == 1 or (not values and dialect.unnests_fields)
    return _Columns(keys, values, index) if is_one else _Columns(keys)


def _keyed(column: exp.Expr, position: int, dialect: Dialect) -> tuple[str, str]:
    """A name that the query chose means what stands in its position."""
    identifier = column.this if isinstance(column, exp.ColumnDef) else column
    name = dialect.name_of(identifier)
    return name, f"{name}:{position}" if "start" in identifier.meta else name


def _names_the_element(node: exp.Expr, function: exp.Expr, dialect: Dialect) -> bool:
    """Whether the `x` of `unnest(xs) as x` is the element, beside the fields that it may have."""
    is_plain = isinstance(function, (exp.Unnest, exp.GenerateSeries))
    if not is_plain or len(function.expressions) > 1:
        return False
    if dialect.unnests_fields:
        return bool(node.alias_column_names)
    return dialect.functions_of == "postgres" and bool(node.alias) and not node.alias_column_names


def _is_read_whole(node: exp.Expr) -> bool:
    """Whether the query reads the element itself, which is then taken to have no fields."""
    name, select = (node.alias or node.alias_column_names[0]).lower(), node.parent_select
    columns = select.find_all(exp.Column) if select else ()
    return any(not column.table and column.name.lower() == name for column in columns)
