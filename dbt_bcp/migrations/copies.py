"""A new table that is filled with all the rows of another, and may then take its place.

SQLite can alter little, so its tools do this for most changes:

    create table new_orders (id int, remark text);
    insert into new_orders (id, remark) select id, note from orders;
    drop table orders;
    alter table new_orders rename to orders;
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations.casts import without_casts
from dbt_bcp.migrations.database import Database, Table
from dbt_bcp.migrations.words import Words


def filled(new: Table, columns: Sequence[str], query: Words, database: Database) -> Table | None:
    """`new`, with the history of the table that `query` copies. None if it is no such copy."""
    select = query.tree().unnest()
    clauses = {key for key, value in select.args.items() if value} - {"order"}
    if not isinstance(select, exp.Select) or clauses != {"expressions", "from_"}:
        return None
    if not isinstance(source := select.args["from_"].this, exp.Table):
        return None
    old, values = database.table(query.table_of(source)), select.expressions
    if select.is_star:  # by position, so the names are known only if they are the same
        if len(values) > 1 or (old.is_complete and [*old.columns] != [*columns]):
            return None
        values = [exp.column(name, quoted=True) for name in columns]
        new = new if new.is_complete else replace(new, vacated=old.vacated)
    if len(values) != len(columns):
        return None
    for name, value in zip(columns, (each.unalias() for each in values), strict=True):
        read = {query.name_of(column.this) for column in value.find_all(exp.Column)}
        inner, casts = without_casts(value, query.vendor)
        is_cast, is_plain = isinstance(value, exp.Cast), isinstance(inner, exp.Column)
        if len(read) == 1 and (is_plain or name in read):
            old, new = old.having(*read), new.having(name)
            was, stated = old.columns[read.pop()], new.columns[name]
            new = new.altering(
                name,
                **({} if stated.type else {"type": was.type, "values": was.values}),
                origin=was.origin,
                casts=(*was.casts, *casts),
                is_retyped=was.is_retyped or is_cast,
                is_rewritten=was.is_rewritten or not is_plain,
            )
    return replace(
        new,
        was=old.was,
        is_copy=old.was is not None and old.was.name != new.name,
        vacated=old.vacated.union(old.columns).difference(new.columns),
        has_other_rows=old.has_other_rows,
        doubts=old.doubts,
    )
