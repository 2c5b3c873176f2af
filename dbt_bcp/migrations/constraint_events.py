"""The constraints that a source's table loses, some of which are known only by their names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.migrations.database import Constraint, Dropped, Table
from dbt_bcp.migrations.names import Hint, hint, is_primary_key, key_names
from dbt_bcp.migrations.net_changes import renames, still_holds
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, some
from dbt_bcp.migrations.source_use import SourceUse
from dbt_bcp.project.nodes import DataTest

_STATED_AS: dict[str | None, tuple[ev.ConstraintType, ...]] = {
    "unique": ("unique",),
    "index": ("unique",),
    "foreign_key": ("foreign_key",),
    "check": ("check", "accepted_values"),
    None: ("unique", "foreign_key", "check", "accepted_values"),
}


def constraint_events(table: Table, source: SourceUse) -> Iterator[Outcome]:
    for constraint in table.was.constraints if table.was else ():
        yield from _lost(constraint, table, source)
    for dropped in table.dropped:
        yield from by_name(dropped, table, source)


def index_events(dropped: Dropped, tables: Sequence[tuple[Table, SourceUse]]) -> Iterator[Outcome]:
    """For an index whose table the statement does not name. Its own name may."""
    hints = [(_hint(dropped, table, source), table, source) for table, source in tables]
    named = [each for each in hints if each[0].names_table]
    # Two words may well be another table and its column. One tells nothing.
    vague = [each for each in hints if len(each[0].rest) < 2 - bool(each[0].columns)]
    for _, table, source in named or vague:
        yield from by_name(dropped, table, source)


def by_name(dropped: Dropped, table: Table, source: SourceUse) -> Iterator[Outcome]:
    told = _hint(dropped, table, source)
    kind = (told.kind or dropped.kind) if dropped.kind in (None, "index") else dropped.kind
    again = table.constraint(dropped.name)
    if dropped.name.endswith("_like") or (again and again.kind == "foreign_key"):
        return  # Django's index for LIKE; a foreign key that only gets other actions
    if any(name not in table.columns and name in table.vacated for name in _now(told, table)):
        return
    keyed = told._replace(columns=told.columns or _usual_key(dropped, table, source))
    if kind and kind != "index" and told.columns and told.names_table and not told.rest:
        yield from _lost(Constraint(kind=kind, columns=told.columns), table, source)
    elif again and again.values:
        return  # its new values are told apart
    elif tests := _may_state(again.kind if again else kind, keyed, table, source):
        reason = f"it drops {dropped.name}, which {some(tests)} may rely on; {DUMP_WOULD_TELL}"
        yield Unanalysed(dropped.place, dropped.place, reason)


def _usual_key(dropped: Dropped, table: Table, source: SourceUse) -> tuple[str, ...]:
    """A primary key's name has no columns. It is taken to hold `id`, if the table had one."""
    old = table.was.columns if table.was else {}
    names = key_names(source.table) if is_primary_key(dropped.name) else ()
    had = (n for n in names if n in old or (source.column(n) and n not in table.columns))
    return tuple(had)[:1]


def _hint(dropped: Dropped, table: Table, source: SourceUse) -> Hint:
    own = (*(table.was.columns if table.was else ()), *table.columns)
    return hint(dropped.name, source.table, (*source.columns, *own))


def _now(told: Hint | Constraint, table: Table) -> tuple[str, ...]:
    renamed = renames(table)
    return tuple(renamed.get(name, name) for name in told.columns)


def _may_state(kind: str | None, told: Hint, table: Table, source: SourceUse) -> list[DataTest]:
    named = {source.column(name) for name in told.columns}
    keys = [c.columns for c in table.constraints if c.kind == "unique" and not c.detail]
    kept = [{source.column(name) for name in key} for key in keys if key]
    return [
        test
        for constraint in _STATED_AS[kind]
        for test, columns in source.tests(constraint)
        if not named or (named <= columns if constraint == "unique" else named & columns)
        if constraint != "unique" or not any(key <= columns for key in kept)
    ]


def _lost(constraint: Constraint, table: Table, source: SourceUse) -> Iterator[ev.Event]:
    """A constraint on a dropped column goes with it, and the drop says all."""
    now = _now(constraint, table)
    is_moot = any(
        name not in table.columns and (table.is_complete or name in table.vacated) for name in now
    )
    kind = constraint.kind
    if kind == "index" or is_moot or still_holds(replace(constraint, columns=now), table):
        return
    columns = [source.loaded_name(name) for name in constraint.columns]
    if not columns or not all(map(source.may_have, constraint.columns)):
        return
    if kind == "foreign_key" and not any(on >= set(columns) for _, on in source.tests(kind)):
        return
    label, spelled = source.node.label, tuple(map(source.spelled, columns))
    if kind == "check" and any((c.kind, c.columns) == (kind, now) for c in table.constraints):
        yield ev.ChangeConstraint(label, kind, spelled)
    else:
        yield ev.DropConstraint(label, "accepted_values" if constraint.values else kind, spelled)
