"""The select list: its names, its stars and the aliases that it defines."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Literal

from sqlglot import exp

from dbt_bcp.graph.axioms import Axiom, Expand, Spread
from dbt_bcp.graph.lowering.context import LoweringContext, NotUnderstoodError, place_of
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.shapes import parts_of
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns, is_unnamed, own_fields, unnamed
from dbt_bcp.graph.sql_positions import Item, Pattern, Select, Star
from dbt_bcp.graph.syntax import field_of
from dbt_bcp.graph.terms import NULL, Call, Column, Term, Unknown, call, is_null, string
from dbt_bcp.graph.type_inference import type_of

_KEEP_A_NAME = (exp.Paren, exp.Cast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket)


def lower_items(
    term: Expressions, select: exp.Select, axiom: Axiom, written: Select
) -> tuple[Axiom, Schema, dict[str, Term]]:
    """The input (a struct's star expands it), the output over that input, and the aliases."""
    context = term.context
    if select.args.get("kind"):
        raise NotUnderstoodError(f"SELECT AS {select.args['kind']}")
    aliases: dict[str, Term] = {}
    if "select" in context.dialect.alias_clauses:
        term = replace(term, aliases=aliases)
    if hoisted := term.scope.hoisted:
        hoisted.is_in_from, hoisted.lower_item = False, partial(lower_item, term)
    entries: list[Field | UnknownColumns] = []
    has_star = False
    for position, item in enumerate(select.expressions):
        if (schema := _star(term, item, position, written)) is not None:
            entries += schema.entries
            has_star |= schema.is_open
        elif _is_several_columns(item):
            owner, arguments = context.new_id(), _unpacked(term, item)
            if _spreads(item, arguments[0]):
                spread = Spread(owner, axiom, "star", arguments[:1], "one", dialect=context.dialect)
                axiom = context.add(spread)
                entries += _spread_columns(term, spread, item).entries
                continue
            rows: Literal["any", "one"] = "any" if item.find(exp.Explode, exp.Inline) else "one"
            axiom = context.add(Expand(owner, axiom, "star", arguments, rows))
            aliases_given = item.expressions if isinstance(item, exp.Aliases) else ()
            named = own_fields(owner, map(context.dialect.name_of, aliases_given))
            entries += named or (UnknownColumns(owner, owner),)
        else:
            identifier = _naming(item)
            name = context.dialect.name_of(identifier) if identifier else unnamed(position)
            lower = partial(lower_item, term, name)
            if hoisted and isinstance(item, exp.Alias):
                value = hoisted.define(name, item, lower)
            else:
                value = lower(item.unalias())
            # `*, amount - 1 as amount` shows that the star has an `amount` too, which comes first.
            behind_star = Schema(tuple(entries)).possible(name) if has_star else ()
            if shown := [column for column in behind_star if column in value.columns]:
                entries.append(Field(name, shown[0], position_unknown=True))
            entries.append(Field(name, value, is_item=True))
            aliases.setdefault(name, value)
            place = place_of(identifier or item)
            written.items.append(Item(position, name, value, *place, isinstance(item, exp.Alias)))
    schema = Schema(tuple(entries))
    for column in select.args.get("exclude") or ():
        schema = term.excluding(schema, column)
    return axiom, schema, aliases


def implied_names(context: LoweringContext, select: exp.Select, written: Select) -> dict[str, Term]:
    """The items that PostgreSQL names after their function: `count(*) ... order by count`."""
    names: dict[str, Term] = {}
    for item in written.items if context.dialect.names_items_after_operands else ():
        node = select.expressions[item.index]
        while isinstance(node, _KEEP_A_NAME):
            node = node.this
        if is_unnamed(item.name) and isinstance(node, exp.Func):
            spelled = context.sql[slice(*place_of(node))] or node.sql_name()
            names.setdefault(spelled.lower(), item.term)
    return names


def _naming(item: exp.Expr) -> exp.Expr | None:
    """The identifier that gives an item its name."""
    if isinstance(item, exp.Alias):
        alias: exp.Expr = item.args["alias"]
        return alias
    # PostgreSQL names a cast after its operand; elsewhere the result's name cannot be typed.
    while isinstance(item, (exp.Paren, exp.Cast)):
        item = item.this
    if isinstance(item, exp.Dot):
        item = item.expression
    identifier = parts_of(item)[-1] if isinstance(item, exp.Column) else item
    return identifier if isinstance(identifier, exp.Identifier) else None


def lower_item(term: Expressions, name: str, node: exp.Expr) -> Term:
    operand = node.this if isinstance(node, exp.Cast) else node
    if term.context.provenance.introspects and isinstance(operand, exp.Null):
        term.context.placeholders.append(name)
        return Unknown("placeholder", name, term.context.new_id())
    return _as_next_built(term.context, name, replace(term, item=name)(node))


def _as_next_built(context: LoweringContext, name: str, value: Term) -> Term:
    """An item without what a macro took from the warehouse.

    `union_relations` casts each branch to the type of the first. So the cast does nothing as long
    as all of them have the type that it names, whichever that is.
    """
    key = name.lower()
    if key in context.distrusted.computed:
        return Unknown("looked_up", name, context.new_id(), (value,))
    if key not in context.distrusted.casts or not isinstance(value, Call) or not value.type:
        return value
    column, own = value.args[0], type_of(value.args[0])
    is_alike = own and (own == value.type or own.family == value.type.family == "text")
    if is_alike and key not in context.retyped:
        return column
    context.retyped.add(key)
    keeps_nulls = not context.dialect.lenient_casts
    unknown = Unknown("looked_up", name, context.new_id(), (column,), never_null=keeps_nulls)
    return call("Case", is_null(column), NULL, unknown)


def _is_several_columns(item: exp.Expr) -> bool:
    return item.is_star or isinstance(item, (exp.Aliases, exp.Inline)) or _has_columns(item)


def _has_columns(item: exp.Expr) -> bool:
    """DuckDB's `columns('regex')` makes one item of each column that it matches."""
    if "\\" in item.alias:  # `as "max_\0"` is a pattern for their names
        return bool(item.find(exp.Columns))
    return isinstance(item.unalias(), exp.Columns) or isinstance(item.args.get("this"), exp.Columns)


def _unpacked(term: Expressions, item: exp.Expr) -> tuple[Term, ...]:
    """What an item of several columns takes them from, and any EXCEPT or REPLACE of its star."""
    value = term(_without_star(item))
    star = next((part for part in item.iter_expressions() if isinstance(part, exp.Star)), None)
    if star is None or not item.is_star:
        return (value,)
    term.star(star, Schema())  # a struct's star reads no column but the struct
    replacements = (term(alias.this) for alias in star.args.get("replace") or ())
    return (value, string(star.sql()), *replacements) if any(star.args.values()) else (value,)


def _spreads(item: exp.Expr, whole: Term) -> bool:
    """Whether it is `geo.*`, with at most an EXCEPT, of a value that one input row decides."""
    star = item.this if isinstance(item, exp.Column) else item.args.get("expression")
    if not isinstance(star, exp.Star) or whole.unknown or whole.has_subquery:
        return False
    left_out = star.args.get("except_") or ()
    is_plain = all(isinstance(name, exp.Column) and not name.table for name in left_out)
    return is_plain and not any(value for key, value in star.args.items() if key != "except_")


def _spread_columns(term: Expressions, spread: Spread, item: exp.Expr) -> Schema:
    owner, dialect, kind = spread.id, spread.dialect, type_of(spread.arguments[0])
    types = {dialect.normalize(name, True): each for name, each in (kind.fields if kind else ())}
    fields = (Field(name, Column(owner, name, each)) for name, each in types.items())
    star = item.this if isinstance(item, exp.Column) else item.expression
    left_out = [column.this for column in star.args.get("except_") or ()]
    for name in left_out:
        term.record_field(name, field_of(spread.arguments[0], name))
    others = UnknownColumns(owner, owner, is_fallback=bool(types))
    return Schema((*fields, others)).without({*map(dialect.name_of, left_out)})


def _without_star(item: exp.Expr) -> exp.Expr:
    if isinstance(item, exp.Column):
        return exp.column(*reversed([part.copy() for part in item.parts[:-1]]))  # type: ignore[no-any-return,call-overload]
    return item.this if isinstance(item, (exp.Dot, exp.Aliases)) else item


def _star(term: Expressions, item: exp.Expr, position: int, written: Select) -> Schema | None:
    """The columns of `*` or `t.*`, after its EXCLUDE, REPLACE and RENAME."""
    dialect, table = term.context.dialect, None
    if isinstance(item, exp.Star):
        star, whole = item, term.scope.star
    elif isinstance(item, exp.Column) and isinstance(item.this, exp.Star):
        table = dialect.name_of(item.args["table"])
        if (found := term.scope.table(table)) is None:
            return None
        keys = term.scope.keys_of.get(table)
        star, whole = item.this, found.without(keys) if keys else found
    else:
        return None
    schema, pattern = whole, None
    if like := star.args.get("ilike"):
        if whole.is_open or not like.is_string or "\\" in like.name or term.context.span_at(like):
            raise NotUnderstoodError("a star with ILIKE, unless a catalog lists its columns,")
        pattern = Pattern(like.name, whole)
        schema = whole.without({f.name for f in whole.fields if not pattern.picks(f.name)})
    for column in star.args.get("except_") or ():
        schema = term.excluding(schema, column)
    for alias in star.args.get("replace") or ():
        name = dialect.name_of(alias.args["alias"])
        term.member(whole, alias.args["alias"])
        value = replace(term, item=name)(alias.this)
        schema = schema.replacing(name, name, value, is_item=True)
        place = place_of(alias.args["alias"])
        written.items.append(Item(position, name, value, *place, False, is_modifier=True))
    for alias in star.args.get("rename") or ():
        name, new_name = dialect.name_of(alias.this.this), dialect.name_of(alias.args["alias"])
        value = replace(term, item=new_name).member(whole, alias.this.this)
        schema = schema.replacing(name, new_name, value, is_item=True)
        place = place_of(alias.args["alias"])
        written.items.append(Item(position, new_name, value, *place, True, is_modifier=True))
    if not term.context.sql.startswith("*", place_of(star)[0]):
        star.meta.pop("start", None)  # `from t` implies a star, which stands nowhere
    term.star(star, schema, table)
    written.stars.append(Star(position, schema, place_of(star)[0], table, pattern))
    return schema
