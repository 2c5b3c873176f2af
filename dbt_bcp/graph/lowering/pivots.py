"""PIVOT groups by every column that it does not name. UNPIVOT passes those through.

pivot (sum(x) for k in ('a', 'b'))      sum(x) filter (where k = 'a') as a, ...
unpivot (x for k in (a, b))             the rows ('a', a) and ('b', b), unless x is NULL
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from sqlglot import exp

from dbt_bcp.graph.axioms import Expand, Grouped, Listed
from dbt_bcp.graph.coercion import union_type
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import Lowered
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import Column, Literal, Term, Unknown, call, string
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.graph.types import TEXT

_CLAUSES = (
    *("unpivot", "include_nulls", "expressions", "fields"),
    *("using", "group", "into", "default_on_null"),
)
# Of no rows these give NULL everywhere, whereas a count gives 0 in some warehouses only.
_PLAIN_AGGREGATES = (exp.Sum, exp.Min, exp.Max, exp.Avg)

_Terms = Mapping[int, Term]  # of the columns and literals in a pivot, by the `id` of their nodes


def lower_pivot(term: Expressions, plan: Lowered, pivot: exp.Expr) -> Lowered:
    context, owner, term = term.context, term.context.new_id(), replace(term, clause="group by")
    dialect, is_unpivot = context.dialect, bool(pivot.args.get("unpivot"))
    read: list[exp.Expr] = []
    terms: dict[int, Term] = {}

    def special(node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Column) and not (is_unpivot and is_made_by_unpivot(node)):
            read.append(node)
        elif not isinstance(node, (exp.Query, exp.Literal)):
            return None
        return terms.setdefault(id(node), term(node))

    written = pivot.copy()
    written.args = {key: written.args[key] for key in _CLAUSES if written.args.get(key)}
    arguments = (to_term(written, special), *(terms[id(column)] for column in read))
    passed = plan.schema.without([dialect.name_of(column.this) for column in read])
    is_grouped = bool(group := written.args.get("group"))
    if group:
        keys = (column for column in read if column.parent is group)
        passed = Schema(tuple(Field(dialect.name_of(key.this), terms[id(key)]) for key in keys))
    elif not is_unpivot:
        arguments += term.star(pivot, plan.schema)

    if is_unpivot:
        listed = _unpivoted(written, terms, owner, dialect)
        fields = [*_unpivot_fields(listed, pivot, owner, dialect)] if listed else []
        axiom = Expand(owner, plan.axiom, "unpivot", arguments, "any", makes=listed)
    else:
        measures = _measures(written, pivot.args.get("columns"), terms, owner, dialect)
        if any(map(passed.known, measures)):  # the warehouse renames one of the two
            measures = {}
        fields = [Field(name, Column(owner, name)) for name in measures]
        is_plain = not is_grouped or len(passed.fields) == len(written.args["group"].expressions)
        grouped = Grouped(passed.terms, passed.is_open, measures)
        makes = grouped if is_plain and not written.find(exp.Columns) else None
        axiom = Expand(owner, plan.axiom, "pivot", arguments, "merged", makes=makes)
    others = UnknownColumns(owner, owner, is_fallback=bool(fields))
    return Lowered(context.add(axiom), Schema((*passed.entries, *fields, others)))


def is_made_by_unpivot(column: exp.Expr) -> bool:
    """Whether this is the value or the name in `unpivot (value for name in (a, b))`."""
    holder = column.find_ancestor(exp.In, exp.UnpivotColumns, exp.Pivot)
    if isinstance(holder, exp.Pivot):
        return bool(holder.args.get("fields"))
    return isinstance(holder, exp.UnpivotColumns) or column is (holder and holder.this)


def _unpivoted(pivot: exp.Expr, terms: _Terms, owner: str, dialect: Dialect) -> Listed | None:
    """The rows of an UNPIVOT of single columns. With several, dialects differ in what they drop."""
    if fields := pivot.args.get("fields"):
        made, items = [*(field.this for field in fields), *pivot.expressions], fields[0].expressions
    else:  # DuckDB's statement
        into, items = pivot.args.get("into"), pivot.expressions
        made = [into.this, *into.expressions] if into else [*map(exp.column, ("name", "value"))]
    names = [node.this if isinstance(node, exp.Column) else node for node in made]
    columns = [
        item.this if isinstance(item, (exp.Alias, exp.PivotAlias)) else item for item in items
    ]
    is_plain = len(names) == 2 and all(isinstance(name, exp.Identifier) for name in names)
    if not (is_plain and items and all(isinstance(column, exp.Column) for column in columns)):
        return None
    label, value = map(dialect.name_of, names)
    rows = (
        {label: _label(item, terms, owner, dialect), value: terms[id(column)]}
        for item, column in zip(items, columns, strict=True)
    )
    spellings = {item.alias_or_name.casefold().rstrip() for item in items}
    differs = label if len(spellings) == len(items) else None
    return Listed(tuple(rows), differs, None if pivot.args.get("include_nulls") else value)


def _label(item: exp.Expr, terms: _Terms, owner: str, dialect: Dialect) -> Term:
    alias = item.args.get("alias")
    if isinstance(alias, exp.Literal):
        return terms[id(alias)]
    if alias and dialect.functions_of == "duckdb":
        return string(alias.name)
    if not alias and dialect.unpivots_normalized_names:
        return string(dialect.name_of(item.this))
    text = f"the case in which the table spells {item.alias_or_name}"
    return Unknown("construct", text, owner, never_null=True)


def _unpivot_fields(
    listed: Listed, pivot: exp.Expr, owner: str, dialect: Dialect
) -> Iterator[Field]:
    names = [*listed.rows[0]]
    for name in names[::-1] if pivot.args.get("value_columns_first") else names:
        given = [row[name] for row in listed.rows]
        is_label = name == names[0] and all(isinstance(term, Unknown) for term in given)
        yield Field(name, Column(owner, name, TEXT if is_label else union_type(given, dialect)))


def _measures(
    pivot: exp.Expr, names: Sequence[exp.Expr] | None, terms: _Terms, owner: str, dialect: Dialect
) -> dict[str, Term]:
    """What each new column holds, if they are listed. `names` are sqlglot's, for this dialect."""
    fields = pivot.args.get("fields") or pivot.expressions
    functions = pivot.expressions if pivot.args.get("fields") else pivot.args.get("using") or ()
    if len(fields) != 1 or not isinstance(fields[0], exp.In) or not functions:
        return {}
    key, values = fields[0].this, fields[0].expressions
    are_named = len(functions) == 1 or all(function.alias for function in functions)
    if not (are_named and isinstance(key, exp.Column) and all(map(_names_a_column, values))):
        return {}
    pairs = [*product(values, functions)]
    if not pivot.args.get("fields"):  # DuckDB's statement
        words = ((value.alias or value.name, function.alias) for value, function in pairs)
        names = [exp.to_identifier("_".join(filter(None, each))) for each in words]
    if not names or len({*map(dialect.name_of, names)}) != len(pairs):
        return {}
    has_default = bool(pivot.args.get("default_on_null"))
    return {
        dialect.name_of(name): _measure(function.unalias(), key, value, terms, owner, has_default)
        for name, (value, function) in zip(names, pairs, strict=True)
    }


def _names_a_column(value: exp.Expr) -> bool:
    """Dialects differ in the names that they make of numbers and of other characters."""
    is_aliased = isinstance(value, (exp.Alias, exp.PivotAlias))
    if not isinstance(value.this if is_aliased else value, exp.Literal):
        return False
    return is_aliased or (value.is_string and value.name.isascii() and value.name.isidentifier())


def _measure(
    function: exp.Expr, key: exp.Expr, value: exp.Expr, terms: _Terms, owner: str, has_default: bool
) -> Term:
    column = terms[id(key)]
    constant = terms[id(value if isinstance(value, exp.Literal) else value.this)]
    is_plain = isinstance(function, _PLAIN_AGGREGATES) and isinstance(function.this, exp.Column)
    if is_plain and not has_default and _compares_plainly(column, constant):
        measure = to_term(function, lambda node: terms.get(id(node)))
        return call("Filter", measure, call("Where", call("EQ", column, constant)))
    read = (terms[id(each)] for each in function.find_all(exp.Column) if id(each) in terms)
    return Unknown("aggregate", "an aggregate", owner, (*read, column, constant))


def _compares_plainly(column: Term, constant: Term) -> bool:
    """DuckDB compares their texts, so that 1.0 is not 1."""
    if not isinstance(constant, Literal):
        return False
    if type_of(column) is None:
        return constant.kind == "string" and constant.text.isidentifier()
    return family_of(column) == family_of(constant) != "decimal"
