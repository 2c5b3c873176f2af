"""Values that SQL brings to one type: the branches of a CASE, a COALESCE, a UNION or VALUES.

A branch that is taken out of its context keeps that type. In `coalesce(price, 1)` the 1 is a
decimal, and in `coalesce(shipped_on, '2024-1-1')` the string is a date. Where no cast can say so,
the branch is `untyped`. Like any `Unknown` it stops a rule, unless `rules/untyped.py` finds that
the type does not matter there.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dbt_bcp.graph.axioms import Axiom, Distinct, Projection, Sort
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import NULL, Call, Column, Literal, Term, Unknown, Variable
from dbt_bcp.graph.type_inference import common_type, is_quoted, type_of
from dbt_bcp.graph.types import TEXT, SqlType

_UNTYPED = "untyped"
_PLAIN_NAMES = ("JSON", "JSONB", "SUPER", "VARIANT", "UUID", "INTERVAL")  # which say it all


def untyped(term: Term) -> Unknown:
    """NULL or a quoted literal in any type, or a number or a time in one that may be wider."""
    return Unknown("coercion", "a value whose type is not known", _UNTYPED, (term,))


def is_untyped(term: Term) -> bool:
    return isinstance(term, Unknown) and term.site == _UNTYPED


def bare(term: Term) -> Term:
    """The inverse of `untyped`."""
    return bare(term.parts[0]) if is_untyped(term) else term


def null_of(kind: SqlType | None) -> Term:
    """NULL as a value of this type."""
    if kind is None or (kind.is_padded and not kind.parameters):
        return untyped(NULL)
    if kind.family in ("other", "variant") and kind.name not in _PLAIN_NAMES:
        return converted(cast(NULL, kind))
    return untyped(cast(NULL, kind)) if kind.lacks_scale else cast(NULL, kind)


def in_unknown_type(term: Term) -> Term:
    """The term beside a value of unknown type."""
    kind = type_of(term)
    may_widen = (kind.is_number or kind.family == "date") if kind else _is_of_unknown_type(term)
    is_open = term == NULL or is_quoted(term) or isinstance(term, Variable)
    return untyped(term) if may_widen or is_open else term


def as_written(axiom: Axiom, term: Term) -> Term:
    """The literal behind a column of a union's branch, which has no type yet; else the column."""
    while isinstance(axiom, (Distinct, Sort)):
        axiom = axiom.input
    if isinstance(axiom, Projection) and isinstance(term, Column) and term.owner == axiom.id:
        definition = axiom.definition(term)
        if isinstance(definition, (Literal, Variable)):
            return definition
    return term


def union_type(terms: Sequence[Term], dialect: Dialect) -> SqlType | None:
    """The type of a column of a UNION or of VALUES, from what each branch gives for it."""
    return _shared_type(_beside_text(terms, dialect), dialect.union_with_text == "other", dialect)


def in_union(terms: Sequence[Term], dialect: Dialect) -> list[Term]:
    """What each branch gives for one column of a UNION or of VALUES, in that column's type."""
    return _coerced(_beside_text(terms, dialect), dialect.union_with_text == "other", dialect)


def in_choice(terms: Sequence[Term], dialect: Dialect) -> list[Term]:
    """The results of a CASE or a COALESCE, each in the type of the whole."""
    return _coerced(terms, dialect.strict_types or dialect.union_with_text == "other", dialect)


def is_converted(value: Term, first: Term) -> bool:
    """Whether a value may change in a column that has the type of the `first` one stored there."""
    own, kind = type_of(value), type_of(first)
    if NULL in (value, first):
        return value != NULL
    if kind is None:
        return False  # two columns are assumed to agree
    if own is None:
        return kind.family not in ("text", "boolean")
    return not _is_same(own, kind)


def _beside_text(terms: Sequence[Term], dialect: Dialect) -> Sequence[Term]:
    """DuckDB's `select id ... union all select 'n/a'` is text, whatever the type of `id`."""
    if dialect.union_with_text != "text" or not any(map(is_quoted, terms)):
        return terms
    return [cast(term, TEXT) if _is_of_unknown_type(term) else term for term in terms]


def beside_unplaced_text(terms: Sequence[Term], dialect: Dialect) -> Sequence[Term]:
    """Nobody knows which column of `select * ... union all select 0, 'n/a'` becomes text."""
    if dialect.union_with_text != "text":
        return terms
    return [converted(term) if _is_of_unknown_type(term) else term for term in terms]


def _is_of_unknown_type(term: Term) -> bool:
    return isinstance(term, (Column, Call)) and type_of(term) is None


def converted(term: Term) -> Unknown:
    """A value of which only its being NULL is known."""
    return Unknown("coercion", "an implicit cast that cannot be written", "", (term,))


def _kinds(terms: Sequence[Term], quoted_adapts: bool) -> set[SqlType | None]:
    """The types that have a say in the common one."""
    kinds = {type_of(term) for term in terms if term != NULL and not is_quoted(term)}
    are_text = not kinds or (not quoted_adapts and None not in kinds)
    return kinds | {TEXT} if are_text and any(map(is_quoted, terms)) else kinds


def _shared_type(terms: Sequence[Term], quoted_adapts: bool, dialect: Dialect) -> SqlType | None:
    kinds = _kinds(terms, quoted_adapts)
    known = [kind for kind in kinds if kind]
    texts = [kind for kind in known if kind.family == "text"]
    if texts and dialect.union_with_text == "text":
        return common_type(texts)
    # Beside a column of unknown type, a number may become a decimal, and a date a timestamp.
    if all(kind.family in ("text", "boolean", "timestamp") for kind in known):
        return common_type(known)
    return common_type(kinds)


def _coerced(terms: Sequence[Term], quoted_adapts: bool, dialect: Dialect) -> list[Term]:
    if len(set(terms)) == 1:
        return [*terms]
    kinds, target = _kinds(terms, quoted_adapts), _shared_type(terms, quoted_adapts, dialect)
    return [_in_type(term, kinds, target) for term in terms]


def _in_type(term: Term, kinds: Collection[SqlType | None], target: SqlType | None) -> Term:
    own, known = type_of(term), [kind for kind in kinds if kind]
    if term == NULL:
        return null_of(target)
    if is_quoted(term):
        return (
            term if target and target.family == "text" and not target.is_padded else untyped(term)
        )
    if any(map(_has_fields, known)) and not (len(kinds) == 1 and _is_settled(own)):
        return converted(term)  # its fields may get other names and types
    if own is None:
        may_widen = any(kind.family in ("decimal", "float") for kind in known)
        is_open = isinstance(term, Variable) or (may_widen and not isinstance(term, Unknown))
        return untyped(term) if is_open else term
    if target and _is_same(own, target):
        return term
    if target and _is_cast(own, target) and not (isinstance(term, Literal) and target.is_number):
        return cast(term, target)
    if all(kind.is_number for kind in known) or all(kind.is_time for kind in known):
        return untyped(term)
    if all(_is_same(own, kind) for kind in known):
        return term
    return converted(term)


def _has_fields(kind: SqlType | None) -> bool:
    return kind is not None and (bool(kind.fields) or _has_fields(kind.element))


def _is_settled(kind: SqlType | None) -> bool:
    """Whether the type of each of its parts is known in full."""
    if kind is None or kind.lacks_scale:
        return False
    parts = [kind.element] if kind.name == "ARRAY" else [part for _, part in kind.fields]
    return all(map(_is_settled, parts))


def _is_same(own: SqlType, target: SqlType) -> bool:
    """Whether a value computes and prints in the common type as it does in its own."""
    if own.family != target.family or target.lacks_scale:
        return False
    if own.family in ("integer", "text", "timestamp"):
        return (own.is_padded, own.has_zone) == (target.is_padded, target.has_zone)
    return own == target


def _is_cast(own: SqlType, target: SqlType) -> bool:
    """Whether a cast to the common type, written out, does what the implicit one does."""
    pairs = (("date", "timestamp"), ("integer", "text"))
    return target.family == "float" or (own.family, target.family) in pairs
