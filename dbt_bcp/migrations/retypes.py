"""A new type in the application, as one in the warehouse.

A loader has fewer types than the application, so many changes never arrive: to it, every string
is text, and every integer may be a NUMBER.
"""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.types import USER_DEFINED, SqlType, fits, parse_type, sql_type, type_tree
from dbt_bcp.migrations.database import Column
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, doubt
from dbt_bcp.migrations.source_use import SourceUse
from dbt_bcp.migrations.vendors import Vendor

_ALIASES = {"smallserial": "smallint", "serial": "int", "bigserial": "bigint", "citext": "text"}
_LOADED_AS = {exp.DType.JSONB: exp.DType.JSON, exp.DType.UUID: exp.DType.TEXT}


def retype(
    old: Column, new: Column, column: str, source: SourceUse, vendor: Vendor, is_restated: bool
) -> Iterator[Outcome]:
    """`is_restated`: its table is defined anew, so a type that differs may be the loader's."""
    if not new.type or new.type == old.type:
        return
    dialect, stored = source.graph.dialect, source.stored_type(column)
    to, was = warehouse_type(new, vendor, dialect), warehouse_type(old, vendor, dialect)
    if to is None:
        if not is_restated:
            yield doubt(source.node, f"{column} becomes {new.type}, a type that is not known")
        return
    after, before, kept = (parse_type(t, dialect.name) if t else None for t in (to, was, stored))
    assert after is not None
    if old.values and new.values is None and stored and (kept is None or kept.family == "other"):
        before = kept = USER_DEFINED  # the warehouse has the enum itself
    if _stays(before or kept, after) or (kept and _has_room(kept, before, after)):
        return
    if is_restated and not (after.family == "text" and kept and (kept.is_number or kept.is_time)):
        return
    if before or kept or (new.is_retyped and new.values is None) or new.origin is None:
        yield ev.RetypeColumn(source.node.label, source.spelled(column), to, stored or was)
    elif new.values is None and source.is_named(column):
        reason = f"{column} is defined anew as {new.type}, and its old type is not known"
        yield doubt(source.node, f"{reason}; a catalog or {DUMP_WOULD_TELL}")


def kept_enum(
    old: Column, new: Column, column: str, source: SourceUse, vendor: Vendor
) -> Iterator[Outcome]:
    """Most loaders make text of an enum, but a PostgreSQL replica keeps it."""
    dialect, stored = source.graph.dialect, source.stored_type(column)
    if not (new.type and new.values and dialect.name == vendor.name == "postgres"):
        return
    kept = parse_type(stored, dialect.name) if stored else None
    if old.values and ((kept and kept.family == "text") or set(old.values) <= set(new.values)):
        return
    labels = ", ".join(exp.Literal.string(value).sql() for value in new.values)
    event = ev.RetypeColumn(source.node.label, source.spelled(column), f"enum({labels})")
    try:
        impacts = run(source.graph, Scenario(events=(event,))).simulation.impacts
    except BcpError as error:  # as with a stale catalog
        yield doubt(source.node, f"cannot {event}: {error}")
        return
    for impact in impacts:
        # A model that blocks the new type hides it from its readers, but only once it is edited.
        if impact.code == "type_mismatch" or impact.status == "absorbed":
            reason = f"it may fail on {event.target}, if the warehouse keeps the enum {new.type}"
            yield Unanalysed(impact.unique_id, impact.name, reason)


def warehouse_type(column: Column, vendor: Vendor, warehouse: Dialect) -> str | None:
    """The nearest type that the warehouse has. An enum is loaded as text."""
    spelled = "text" if column.values is not None else column.type or ""
    tree = type_tree(_ALIASES.get(spelled, spelled), vendor.name) if spelled else None
    if tree is None:
        return None
    if sql_type(tree).family == "integer":  # MySQL's `int(11)` is a width for display
        tree = exp.DataType(this=tree.this)
    if warehouse.name != vendor.name and tree.this in _LOADED_AS:
        tree = exp.DataType(this=_LOADED_AS[tree.this])
    sql = tree.sql(warehouse.sqlglot).lower()
    return sql if parse_type(sql, warehouse.name) else None


def _stays(old: SqlType | None, new: SqlType) -> bool:
    """The database refuses a string that is too long, and does not cut it."""
    if old is None or old == new:
        return old is not None
    return old.family == new.family == "text" and old.is_padded == new.is_padded


def _has_room(stored: SqlType, old: SqlType | None, new: SqlType) -> bool:
    """Whether the warehouse's column takes an integer's new width as it is."""
    is_integer = new.family == "integer" and (old is None or old.family == "integer")
    is_whole = stored.family == "integer" or stored.parameters[1:] == (0,)
    return stored == new or (is_integer and is_whole and fits(new, stored))
