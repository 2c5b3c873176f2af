"""Effects on the parts of a value. A struct `differs`, and its effect's `fields` say where.

So whatever takes the struct whole is reached by a change of any field, and a read of one field
only by a change of that one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, ResolvedEvent, strongest
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import Path, field_name, read_of
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.uses import Use


def holding(fields: Mapping[str, ColumnEffect]) -> ColumnEffect | None:
    """The effect on a struct, from those on its fields."""
    inner = tuple((name.lower(), replace(effect, path=())) for name, effect in fields.items())
    whole = strongest(effect.become("differs").computed() for effect in fields.values())
    return whole and replace(whole, fields=inner)


def at(path: Path, whole: ColumnEffect, change: ResolvedEvent) -> ColumnEffect | None:
    """The effect on one part of a value that differs."""
    if not path or whole.kind in UNBOUND:
        return whole
    if whole.fields:
        inner = dict(whole.fields).get(path[0])
        return inner and at(path[1:], whole.inherited_by(inner), change)
    # Something on the way took the struct whole, so nobody knows where the field is now.
    is_its_name = (change.column or "").lower() in path
    if change.within and is_its_name and change.event.kind in ("drop", "rename"):
        return whole.become("renamed" if change.new_name else "dropped").doubted()
    return whole.become("differs").doubted()


def taken_whole(effect: ColumnEffect) -> ColumnEffect:
    """For an operation that is not known to keep fields apart. It may not take other ones."""
    whole = replace(effect, fields=())
    return whole.doubted() if effect.reshapes else whole


def shared(effects: Sequence[ColumnEffect | None]) -> ColumnEffect | None:
    """The effect on one of several structs, as in a union, if their fields fare alike."""
    first = effects[0] if effects else None
    is_alike = first and first.fields and all(e and e.fields == first.fields for e in effects)
    return strongest(effects) if is_alike else None


def is_lenient(term: Term, dialect: Dialect) -> bool:
    """Whether a read gives NULL for a part that is not there, as of JSON, rather than an error."""
    if (read := read_of(term)) is None or not isinstance(term, Call):
        return False
    kind = type_of(read.whole)
    if kind and (kind.fields or kind.element):
        return False
    if is_lenient(read.whole, dialect) or (kind and kind.family == "variant"):
        return True
    if field_name(term):
        return not (dialect.has_structs or dialect.selects_from_brackets)
    return term.op not in ("StructExtract", "Bracket") or (term.op == "Bracket" and bool(read.path))


def is_editable(use: Use, dialect: Dialect) -> bool:
    """Whether a field's name stands in the SQL as a column's does, and fails as one does."""
    return bool(use.read and field_name(use.read) and not is_lenient(use.read, dialect))
