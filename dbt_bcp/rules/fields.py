"""A field of a struct that the SQL itself builds, pads or chooses, as the expression behind it.

    struct(a as x).x                        a
    (case when p then s else t end).x       case when p then s.x else t.x end

A field of a stored column, or of a cast, stays as it is written.
"""

from __future__ import annotations

from collections.abc import Iterable

from dbt_bcp.graph.coercion import null_of, untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import field_name, members, read_of
from dbt_bcp.graph.terms import NULL, Call, Term, call, is_not_null
from dbt_bcp.graph.type_inference import results_of, type_of
from dbt_bcp.rules.untyped import is_null_constant


def folded(term: Call, dialect: Dialect) -> Term | None:
    """What a read of a field comes to, or None if it cannot be said more plainly."""
    if not reads_field(term, dialect) or not (read := read_of(term)):
        return None
    whole, (name,) = read
    if is_null_constant(whole):
        return null_of(type_of(term))
    for member, value in members(whole).items():
        if member.lower() == name:
            return untyped(NULL) if value == NULL else value
    is_choice = isinstance(whole, Call) and whole.op in ("Case", "Coalesce")
    if not is_choice or not any(map(members, results := results_of(whole))):
        return None
    if not line_up(results):
        return None
    *taken, otherwise = (NULL if x == NULL else of_another(term, x) for x in results)
    is_case = isinstance(whole, Call) and whole.op == "Case"
    conditions = whole.parts[:-1:2] if is_case else map(is_not_null, whole.parts[:-1])
    arms = (part for arm in zip(conditions, taken, strict=True) for part in arm)
    return call("Case", *arms, otherwise)


def reads_field(term: Term, dialect: Dialect) -> bool:
    """Whether it is `s.x`, or `s['x']` of what is known to be a struct."""
    read = read_of(term) if dialect.has_structs else None
    if read is None or not read.path or not isinstance(term, Call):
        return False
    kind = type_of(read.whole)
    is_struct = bool(kind and kind.fields) and term.op in ("Bracket", "StructExtract")
    return is_struct or field_name(term) is not None


def of_another(read: Term, whole: Term) -> Term:
    """The same field of another struct."""
    return read.with_parts((whole, *read.parts[1:]))


def line_up(structs: Iterable[Term]) -> bool:
    """Whether they are known to have the same names in the same order.

    Only then does it not matter that BigQuery matches fields by position, and DuckDB by name.
    """
    kinds = (type_of(struct) for struct in structs if struct != NULL)
    names = {kind.field_names if kind else () for kind in kinds}
    return len(names) == 1 and () not in names
