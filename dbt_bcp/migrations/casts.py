"""The conversions of a column's stored values, which may cut or round them."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.retyping import loses_values
from dbt_bcp.graph.types import SqlType, fits, is_injective, parse_type
from dbt_bcp.migrations.database import Column
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, doubt
from dbt_bcp.migrations.source_use import SourceUse
from dbt_bcp.migrations.vendors import Vendor


def without_casts(value: exp.Expr, vendor: Vendor) -> tuple[exp.Expr, tuple[str, ...]]:
    """What an expression casts, and to which types, the innermost first."""
    casts: tuple[str, ...] = ()
    while isinstance(value, (exp.Cast, exp.Paren)):
        if isinstance(value, exp.Cast):
            kind = value.to.sql(vendor.dialect.sqlglot)
            casts = (*(() if _is_text(kind, vendor) and not vendor.casts_cut else (kind,)), *casts)
        value = value.this
    return value, casts


def assigned(kind: str, vendor: Vendor) -> tuple[str, ...]:
    """The cast that a new type implies. Unlike a written one, it refuses text that is too long."""
    return () if _is_text(kind, vendor) else (kind,)


def cast_events(
    old: Column, new: Column, column: str, source: SourceUse, vendor: Vendor
) -> Iterator[Outcome]:
    stored, last = source.stored_type(column), parse_type(new.type or "", vendor.name)
    was = _type_of(old, vendor)
    kept = parse_type(stored, source.graph.dialect.name) if stored else None
    kinds = ((cast, parse_type(cast, vendor.name)) for cast in new.casts)
    # Apart from a length, the type that it ends with is an event of its own.
    risky = [
        cast
        for cast, kind in kinds
        if kind and (kind != last or _is_text(cast, vendor)) and _may_lose(was or kept, kind)
    ]
    if risky and was:
        yield ev.ChangeValues(source.node.label, source.spelled(column))
    elif risky:
        reason = f"{column} is cast to {risky[0].lower()}, which may cut or round its values"
        yield doubt(source.node, f"{reason}; {DUMP_WOULD_TELL}")


def _type_of(column: Column, vendor: Vendor) -> SqlType | None:
    if column.values:
        return SqlType("text", "VARCHAR", (max(map(len, column.values)),))
    return parse_type(column.type, vendor.name) if column.type else None


def _is_text(spelled: str, vendor: Vendor) -> bool:
    kind = parse_type(spelled, vendor.name)
    return kind is not None and kind.innermost.family == "text"


def _may_lose(old: SqlType | None, new: SqlType) -> bool:
    old, new = old and old.innermost, new.innermost
    if new.family == "text":
        return not (fits(old, new) or is_injective(old, new) or is_injective(None, new))
    return new.name != "USERDEFINED" and (old is None or loses_values(old, new))
