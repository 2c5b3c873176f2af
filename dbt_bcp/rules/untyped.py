"""Where the type of an `untyped` value does not matter, so that it can be taken as written.

After a left join, `coalesce(r.amount, 0)` is 0 in the type of `amount`. Whatever that is, `0 >= 0`
holds, and `0 + 1` is 1 in that type. But `cast(0 as text)` may be '0.00', so it stays unknown.
"""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.graph.coercion import bare, in_unknown_type, is_untyped, untyped
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import NULL, Call, Literal, Term, Unknown
from dbt_bcp.graph.type_inference import family_of, is_quoted, results_of, type_of
from dbt_bcp.rules.solver.values import coercion_of, moment_in

_CHOICES = ("Case", "Coalesce", "Greatest", "Least", "Nullif")
_TAKE_ANY_NULL = ("And", "Or", "Not", "IsNull", "Cast", "TryCast", "Concat", "ConcatWs", "DPipe")
# These give the same number in every numeric type.
_EXACT = ("Add", "Sub", "Mul", "Mod", "Neg", "Abs", "Sign", "Round", "Floor", "Ceil")
_DIVISIONS = ("Div", "SafeDivide")


def is_null_constant(term: Term) -> bool:
    """Whether it is NULL, of whatever type."""
    match term:
        case Unknown("coercion", args=(inner,)) | Call("Cast" | "TryCast", (inner, *_)):
            return is_null_constant(inner)
    return term == NULL


def settled(term: Call) -> Term:
    """The call with its untyped arguments as written, wherever that gives the same value."""
    if not any(map(is_untyped, term.args)):
        return term
    if term.op in (*COMPARISONS, "NullSafeEQ", "In"):
        return term.with_parts(compared(term.op, term.args))
    if term.op in _CHOICES:
        return _choice(term)
    takes_null = term.op in _TAKE_ANY_NULL
    args = (
        bare(x) if _is_word(x) or (takes_null and is_null_constant(x)) else x for x in term.args
    )
    term = term.with_parts(tuple(args))
    loose = [bare(arg) for arg in term.args if is_untyped(arg)]
    plain = term.with_parts(tuple(map(bare, term.args)))
    if not loose or term.op == "IsNull":
        return plain
    if term.type and term.type.is_time and all(map(_is_day, loose)):
        return plain
    if not all(map(_may_be_number, loose)):
        return term
    if term.type and term.type.is_number:
        return plain
    return untyped(plain) if term.op in _EXACT or _keeps_fraction(plain) else term


def compared(op: str, operands: Sequence[Term]) -> tuple[Term, ...]:
    """The operands of a comparison or of IN, as written if that gives the same answer."""
    if not any(map(is_untyped, operands)):
        return tuple(operands)
    subject, *others = operands
    is_order = op in ("LT", "LTE", "GT", "GTE")
    is_text = any(map(_is_word, operands))
    if all(
        _compares_alike(bare(a), bare(b), is_order, is_text)
        for other in others
        for a, b in ((subject, other), (other, subject))
        if is_untyped(a)
    ):
        return tuple(map(bare, operands))
    return tuple(operands)


def _compares_alike(loose: Term, other: Term, is_order: bool, is_text: bool) -> bool:
    if is_null_constant(loose) or is_null_constant(other):
        return True
    if not is_quoted(loose):
        if family_of(other) != "text":
            return True
        # '0.5' is rounded to the scale of the number that it meets, and a date cuts off a time.
        if type_of(loose) is None:
            return not is_quoted(other) or _is_word(other) or _is_whole(other) or _is_day(other)
        return _is_whole(other) if _may_be_number(loose) else _is_day(other)
    if not is_quoted(other):  # the two sides of a comparison are assumed to agree in type
        kind = type_of(other)
        return kind is None or not kind.is_number or _is_whole(loose)
    if _is_day(loose) and _is_day(other):
        return True
    if is_order:  # an enum has an order of its own
        return False
    if not isinstance(loose, Literal) or not isinstance(other, Literal):
        return is_text
    (sort, meaning), (other_sort, other_meaning) = coercion_of(loose.text), coercion_of(other.text)
    if loose.text.rstrip() == other.text.rstrip():  # char(n) ignores trailing blanks
        return loose == other
    return is_text or (sort == other_sort and meaning != other_meaning)


def _choice(term: Call) -> Term:
    """One untyped branch leaves the type of the whole unknown."""
    args = tuple(map(bare, term.args))
    whole: Term = term.with_parts(args)
    if not any(map(is_untyped, results_of(term))):
        return whole
    if term.op == "Coalesce":
        present = [arg for arg in args if arg != NULL] or [NULL]
        whole = term.with_parts(tuple(present)) if len(present) > 1 else present[0]
        if len(present) == 1:
            return in_unknown_type(whole)
    results = [result for result in results_of(whole) if result != NULL]
    if not results or (term.op == "Nullif" and args[0] == NULL):
        return untyped(NULL)
    if term.op == "Nullif" and any(map(is_untyped, compared("EQ", term.args))):
        return term
    if any(map(is_quoted, results)) and not any(map(_is_word, results)):
        has_column = any(type_of(result) is None for result in results)
        has_text = any(family_of(x) == "text" and not is_quoted(x) for x in results)
        if not has_column and not has_text:
            return term
    return in_unknown_type(whole)


def _keeps_fraction(term: Term) -> bool:
    """Whether it is a division that does not truncate, even in the narrowest types."""
    if not isinstance(term, Call) or term.op not in _DIVISIONS:
        return False
    return not term.flag("typed") or bool({"decimal", "float"} & {*map(family_of, term.args)})


def _may_be_number(term: Term) -> bool:
    kind = type_of(term)
    return term != NULL and not isinstance(term, Unknown) and (kind is None or kind.is_number)


def _sort_of(term: Term) -> str | None:
    term = bare(term)
    return coercion_of(term.text)[0] if isinstance(term, Literal) and is_quoted(term) else None


def _is_word(term: Term) -> bool:
    return _sort_of(term) == "word"


def _is_whole(term: Term) -> bool:
    return _sort_of(term) == "integer"


def _is_day(term: Term) -> bool:
    """A date, or one in ISO's form, which has the same order as text, date or timestamp."""
    if isinstance(term, Literal):
        return is_quoted(term) and moment_in(term.text, with_time=False) is not None
    return family_of(term) == "date"
