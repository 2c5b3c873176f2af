"""Expressions that do not mean what their sqlglot class suggests, told by their shape."""

from __future__ import annotations

from itertools import chain

from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.keywords import DATE_PARTS


def lookalike(node: exp.Expr, dialect: Dialect) -> str | None:
    """What to call it, if it looks like an operator that rules know but means something else."""
    args = node.args
    if isinstance(node, (exp.Collate, exp.Any, exp.All)):
        return node.key.upper()
    if isinstance(node, exp.Binary) and isinstance(node.expression, (exp.Any, exp.All)):
        return node.expression.key.upper()  # `null = any(xs)` is FALSE if there are no xs
    if isinstance(node, exp.In) and not node.expressions:
        return "IN over an array"
    if (
        isinstance(node, exp.In)
        and dialect.in_skips_nulls
        and not all(map(_is_value, node.expressions))
    ):
        return "IN over a list that may hold NULL"
    if isinstance(node, exp.Cast) and any(map(args.get, ("format", "default", "action"))):
        return "a cast with a format or a default"
    if isinstance(node, exp.Cast) and node.to.args.get("collate"):
        return "COLLATE"
    if isinstance(node, exp.Coalesce) and args.get("is_null"):
        return "ISNULL"  # it cuts its second argument to the type of its first
    if isinstance(node, exp.Bracket) and _is_slice(node.this):
        return "a subscript after a slice"  # to PostgreSQL it is a second slice
    # sqlglot makes a constant of the column in `date_trunc(grain, created_at)`.
    unit = node.this if isinstance(node, exp.Extract) else args.get("unit")
    if isinstance(unit, exp.Var) and unit.name.upper() not in DATE_PARTS:
        return f"the date part {unit.name.lower()}"
    return None


def _is_value(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Neg) else node, (exp.Literal, exp.Boolean))


def _is_slice(node: exp.Expr) -> bool:
    return isinstance(node, exp.Bracket) and any(isinstance(i, exp.Slice) for i in node.expressions)


def ends_in_a_value(node: exp.Expr) -> bool:
    return isinstance(node, exp.Coalesce) and isinstance(node.expressions[-1], exp.Literal)


def is_keyword(column: exp.Column, word: str) -> bool:
    """Whether it is this word, with no table and no quotes."""
    return column.name.lower() == word and not column.table and not column.this.args.get("quoted")


def names_an_argument(node: exp.Expr, dialect: Dialect) -> bool:
    """Whether it is the `header` of `from read_csv('a.csv', header = true)`."""
    pair = node.parent
    if not (dialect.names_arguments_with_equals and isinstance(pair, exp.EQ)):
        return False
    is_name = node is pair.this and isinstance(node, exp.Column) and not node.table
    return is_name and pair.parent is not None and isinstance(pair.parent.parent, exp.Table)


def reads_rows(function: exp.Expr, dialect: Dialect, *kinds: type[exp.Expr]) -> bool:
    """Whether a table function has a column among its arguments, or a node of these kinds."""
    parts = function.find_all(exp.Column, *kinds)
    return not all(names_an_argument(part, dialect) for part in parts)


def only_filters(condition: exp.Expr) -> bool:
    """Whether all that matters is that it is TRUE, as in WHERE or in a test's own condition."""
    parent = condition.parent
    while isinstance(parent, (exp.And, exp.Or, exp.Paren)):
        parent = parent.parent
    return parent is None or isinstance(parent, (exp.Where, exp.Having, exp.Join))


def parts_of(column: exp.Column) -> list[exp.Expr]:
    """Its names from the left. BigQuery's parser puts those after the fourth in one `Dot`."""
    nested = (part.flatten() if isinstance(part, exp.Dot) else [part] for part in column.parts)
    return [name for names in nested for name in names]


def implied_label(column: exp.Column) -> exp.Expr | None:
    """The name that it gives to a field, as in `struct(t.a)`."""
    if not isinstance(column.parent, exp.Struct):
        return None
    name = parts_of(column)[-1]
    return name if isinstance(name, exp.Identifier) else None


def field_label(read: exp.Expr) -> exp.Expr:
    """The `a` of `x.a` or `x['a']`. A JSON path has no place of its own, so there it is the `x`."""
    words = chain([read.args.get("expression")], read.expressions, read.find_all(exp.Identifier))
    return next((w for w in words if isinstance(w, exp.Expr) and "start" in w.meta), read)


def picks_a_column(node: exp.Expr) -> bool:
    """Whether it reads a column without naming it: `#1`, `$1`, `identifier('a')`."""
    is_position = isinstance(node, exp.Parameter) and node.this.is_int
    return is_position or isinstance(node, (exp.PositionalColumn, exp.DynamicIdentifier))


def is_item(node: exp.Expr, dialect: Dialect) -> bool:
    """Whether it is a whole item of its clause, rather than an operand."""
    around = (exp.Paren, exp.Collate) if dialect.collates_aliases else (exp.Paren,)
    parent = node.parent
    while parent and isinstance(parent, around):
        parent = parent.parent
    return isinstance(parent, (exp.Alias, exp.Select, exp.Ordered))


def takes_a_row(parent: exp.Expr | None) -> bool:
    """Whether a bare table alias here is likelier the whole row than a column of that name."""
    row_functions = (exp.ArrayAgg, exp.Anonymous, exp.JSONFormat, exp.FarmFingerprint)
    return isinstance(parent, (*row_functions, exp.Order, exp.Limit))


def takes_no_row(parent: exp.Expr | None) -> bool:
    """Whether it takes only numbers or text, or compares with a constant."""
    scalar = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg, exp.Like, exp.Lower, exp.Upper)
    if isinstance(parent, (exp.Predicate, exp.Coalesce)):
        return any(isinstance(operand, exp.Literal) for operand in parent.iter_expressions())
    # BigQuery's `contains_substr(t, 'a')` searches a row, and is parsed with a `lower(t)`.
    return isinstance(parent, scalar) and not isinstance(parent.parent, exp.Contains)
