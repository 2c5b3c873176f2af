"""The definitions of columns and constraints, as CREATE TABLE and ALTER TABLE share them."""

from __future__ import annotations

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations.database import Column, Constraint, Database, Table
from dbt_bcp.migrations.words import NotUnderstoodError, Words

_CONSTRAINTS = ("constraint", "primary key", "unique", "foreign key", "check")
_INDEXES = ("index", "key", "fulltext", "spatial")
_AFTER_A_TYPE = (
    *("constraint", "not", "null", "default", "primary", "unique", "check", "references", "as"),
    *("generated", "collate", "character set", "charset", "comment", "auto_increment", "on"),
    *("autoincrement", "identity", "first", "after", "storage", "compression", "using"),
    *("visible", "invisible", "zerofill"),
)
_FOLLOWS_DELETES = ("on delete cascade", "on delete set")
_SUFFIXES = {"unique": "key", "foreign_key": "fkey", "check": "check", "index": "idx"}


def is_constraint(words: Words) -> bool:
    indexes = _INDEXES if words.vendor.declares_indexes else ()
    return bool(words.at(*_CONSTRAINTS, *indexes, "exclude using", "exclude ("))


def with_column(table: Table, name: str, words: Words, database: Database) -> Table:
    """The table with a column as the words after its name define it.

    If the column is there already, it stays the same column.
    """
    old = table.columns.get(name, Column())
    kind, values = read_type(words, database)
    table = table.with_column(name, replace(old, type=kind, values=values, not_null=False))
    label = None
    while words:
        if words.take("constraint"):
            label = words.identifier()
        elif words.take("not null"):
            table = table.altering(name, not_null=True)
        elif words.at("primary key", "unique", "check", "references"):
            table, label = _with(table, _constraint(words, label, (name,))), None
        elif words.at("as (") and words.take("as"):
            table = table.altering(name, formula=words.group().sql)
        elif words.at("add", "drop", "alter", "rename"):  # a comma or a semicolon is missing
            raise NotUnderstoodError
        else:  # a default, a collation or the like, which no stored value depends on
            words.pass_over()
    return table


def with_constraint(table: Table, words: Words) -> Table:
    is_named = words.take("constraint") and not words.at(*_CONSTRAINTS)
    return _with(table, _constraint(words, words.identifier() if is_named else None))


def read_type(words: Words, database: Database) -> tuple[str, tuple[str, ...] | None]:
    """A type, and its values if it is an enum. SQLite allows a column without one."""
    spelled = words.until(*_AFTER_A_TYPE)
    sql = spelled.sql
    if spelled.holds("add", "drop", "alter", "rename"):
        raise NotUnderstoodError
    if spelled.at("enum ("):
        return "enum", spelled.strings
    name = spelled.name().name if spelled else ""
    if spelled:
        return sql, None
    return (name, database.enums.get(name)) if name else (sql, None)


def index(words: Words, name: str | None, is_unique: bool) -> Constraint:
    """An index, from its bracketed keys on."""
    keys = words.group()
    spelled, columns, is_plain = keys.sql, list[str](), True
    for key in keys.parts():
        is_call = key.bare[1:2] == ["("] and not key.bare[2].isdecimal()  # not MySQL's `name(10)`
        if key.at("(") or is_call:
            key.until("(")
            columns, is_plain = [*columns, *_columns(key.group())], False
        else:
            columns.append(key.identifier())
    words.until("where")
    return Constraint(
        kind="unique" if is_unique else "index",
        name=name,
        columns=tuple(dict.fromkeys(columns)),
        detail="" if is_plain and not words else f"{spelled} {words.sql}",
    )


def _constraint(words: Words, name: str | None, own: tuple[str, ...] = ()) -> Constraint:
    """`own` is the column in whose definition it stands."""
    if words.take("check"):
        return _check(words.group(), name)
    if words.at("foreign key", "references"):
        words.until("(", "references")
        columns = own or tuple(part.identifier() for part in words.group().parts())
        words.expect("references")
        return Constraint(
            kind="foreign_key",
            name=name,
            columns=columns,
            parent=words.name().name,
            follows_deletes=words.holds(*_FOLLOWS_DELETES),
        )
    kind = words.take("primary key", "unique", "exclude", *_INDEXES)
    if kind is None:
        raise NotUnderstoodError
    if own:
        found = Constraint(kind="unique", name=name, columns=own)
    elif kind == "exclude" or words.at("using index"):
        found = Constraint(kind="index", name=name, columns=())
    else:
        words.skip("key", "index", "nulls not distinct", "nulls distinct")
        words.skip("clustered", "nonclustered")
        name = name if words.at("(", "using") else words.identifier()
        words.until("(")
        found = index(words, name, is_unique=kind not in _INDEXES)
    return replace(found, is_primary=kind == "primary key")


def _with(table: Table, constraint: Constraint) -> Table:
    """One without a name gets that which PostgreSQL would give it."""
    columns = () if constraint.is_primary else constraint.columns
    suffix = "pkey" if constraint.is_primary else _SUFFIXES[constraint.kind]
    name = constraint.name or "_".join((table.name.name, *columns, suffix))
    return table.with_constraint(replace(constraint, name=name))


def _check(words: Words, name: str | None) -> Constraint:
    """Its `detail` has numbers for the columns, so that a rename leaves it the same."""
    tree, columns = words.tree().unnest(), _columns(words)
    values = _listed_values(tree) if len(columns) == 1 else None

    def numbered(node: exp.Expr) -> exp.Expr:
        is_column = isinstance(node, exp.Column)
        return exp.column(f"_{columns.index(words.name_of(node.this))}") if is_column else node

    detail = tree.transform(numbered).sql()
    return Constraint(kind="check", name=name, columns=columns, detail=detail, values=values)


def _columns(words: Words) -> tuple[str, ...]:
    """The columns in some expressions."""
    found = Words.of(f"({words.sql})", words.vendor).tree().find_all(exp.Column, bfs=False)
    return tuple(dict.fromkeys(words.name_of(column.this) for column in found))


def _listed_values(condition: exp.Expr) -> tuple[str, ...] | None:
    """Those of `a in ('x', 'y')`, which pg_dump spells `a = any (array['x', 'y'])`."""
    is_any = isinstance(condition, exp.EQ) and isinstance(condition.expression, exp.Any)
    if not (is_any or isinstance(condition, exp.In)):
        return None
    literals = condition.find_all(exp.Literal, bfs=False)
    return tuple(each.name for each in literals if not each.find_ancestor(exp.DataType))
