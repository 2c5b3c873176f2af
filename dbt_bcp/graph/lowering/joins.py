"""What a join's words mean: its kind, when two rows match, and which tables it joins."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from dbt_bcp.graph.axioms import JoinKind
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import NotUnderstoodError
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.schema import ANY, Field, Schema
from dbt_bcp.graph.terms import Column, Term, Unknown, all_of, call

_KINDS: dict[str, JoinKind] = {
    "SEMI": "semi",
    "ANTI": "anti",
    "POSITIONAL": "full",
    "FULL": "full",
    "LEFT": "left",
    "RIGHT": "left",
}
# These keep only some of the matches, so their condition says too little.
_CHOOSING = ("ASOF", "ANY", "POSITIONAL", "PASTE")


def words_of(join: exp.Join) -> set[str]:
    """Which of its three arguments holds a word depends on the dialect, and on their order."""
    return {join.method, join.side, join.kind} - {""}


def kind_of(join: exp.Join) -> JoinKind:
    # Snowflake's ASOF JOIN and OUTER APPLY keep the left rows that have no match.
    if join.args.get("match_condition") or join.this.args.get("cross_apply") is False:
        return "left"
    words = words_of(join)
    return next((kind for word, kind in _KINDS.items() if word in words), "inner")


def pads_left_side(join: exp.Join) -> bool:
    return join.side == "RIGHT" or kind_of(join) == "full"


def is_comma(join: exp.Join) -> bool:
    """Where a comma binds as CROSS JOIN does, sqlglot makes it one."""
    is_apply = join.this.args.get("cross_apply") is not None
    return not (words_of(join) or join.args.get("on") or join.args.get("using") or is_apply)


def bound_tighter(joins: Sequence[exp.Join], dialect: Dialect) -> Sequence[exp.Join]:
    """The joins after a comma that must be made before it: `a, b right join c` is `a, (...)`.

    Where the order makes no difference, there are none.
    """
    end = next((n for n, join in enumerate(joins) if is_comma(join)), len(joins))
    group = joins[:end]
    if any(map(pads_left_side, group)):
        if not dialect.has_loose_commas:
            raise NotUnderstoodError("a right or full join after a comma")
        return group
    by_name = any(join.args.get("using") or join.method == "NATURAL" for join in group)
    return group if by_name and dialect.has_loose_commas else ()


def lower_condition(
    term: Expressions, left: Schema, right: Schema, join: exp.Join
) -> tuple[Schema, Term]:
    """The join's columns, and when two rows match."""
    context, dialect, words = term.context, term.context.dialect, words_of(join)
    shared = [column.find(exp.Identifier) or column for column in join.args.get("using") or ()]
    if "NATURAL" in words and not shared:
        shared = [dialect.identifier(f.name) for f in left.fields if right.known(f.name)]
    names = [dialect.name_of(identifier) for identifier in shared]
    unlisted = _same_unlisted(left, right)
    conditions, merged = list[Term](), list[Field]()
    for name, identifier in zip(names, shared, strict=True):
        pair = term.member(left, identifier), term.member(right, identifier)
        conditions.append(call("EQ", *pair))
        value = call("Coalesce", *pair) if "FULL" in words else pair["RIGHT" in words]
        merged.append(Field(name, value))
    for alias in term.scope.tables if names and dialect.using_takes_keys_from_stars else ():
        term.scope.keys_of.setdefault(alias, []).extend(names)
    if merged:
        right = right.without(names)
        if dialect.using_first:
            left = Schema((*merged, *left.without(names).entries))
        for field in () if dialect.using_first else merged:
            left = left.replacing(field.name, field.name, field.term)
    schema = term.scope.star = Schema(left.entries + right.entries)
    conditions += [term(join.args[key]) for key in ("on", "match_condition") if join.args.get(key)]
    if "NATURAL" in words and schema.is_open:
        reads = (*conditions, *term.star(join, schema), *unlisted)
        conditions.append(Unknown("row", "NATURAL JOIN", context.new_id(), reads))
    if word := next((word for word in _CHOOSING if word in words), None):
        choice = Unknown("construct", f"{word} JOIN", context.new_id(), tuple(conditions))
        # The last column of ASOF's USING is compared by an inequality.
        conditions = [choice] if word == "ASOF" and shared else [*conditions, choice]
    return schema, all_of(conditions)


def _same_unlisted(left: Schema, right: Schema) -> list[Term]:
    """`left.* = right.*`, if the right side has all the columns of the left that nobody lists."""
    if len(left.unknown_columns) != 1 or len(right.unknown_columns) != 1:
        return []
    (own,), (other,) = left.unknown_columns, right.unknown_columns
    # A column list, as in `t(a, b)`, puts its names before the columns that it renames.
    is_aligned = [f.name for f in left.leading] == [f.name for f in right.leading]
    if own.table == other.table and other.hidden <= own.hidden and is_aligned:
        return [call("EQ", Column(own.owner, ANY), Column(other.owner, ANY))]
    return []
