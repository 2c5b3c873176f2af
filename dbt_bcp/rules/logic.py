"""SQL's three-valued logic, reduced to the question that a rule asks: is this TRUE?

`true(p)`, `false(p)` and `null(x)` each give a term in negation normal form that is TRUE exactly
when the answer is yes. For `amount - discount`:

    null    amount is null or discount is null
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from dbt_bcp.graph.coercion import bare, in_choice, is_untyped, untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import read_of
from dbt_bcp.graph.operators import ARITHMETIC, COMPARISONS, MIRRORED
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Exists,
    IfIncremental,
    Literal,
    Subquery,
    Term,
    all_of,
    any_of,
    call,
    is_not_null,
    is_null,
    number,
    walk,
)
from dbt_bcp.graph.type_inference import family_of, is_quoted, results_of
from dbt_bcp.rules import nulls
from dbt_bcp.rules.fields import folded
from dbt_bcp.rules.lengths import compared_length
from dbt_bcp.rules.untyped import compared, is_null_constant, settled

NEGATED = {"EQ": "NEQ", "NEQ": "EQ", "LT": "GTE", "GTE": "LT", "GT": "LTE", "LTE": "GT"}
_remembered = lru_cache(maxsize=1 << 15)
_LARGEST_EXPANSION = 5_000  # operators and operands; each level of nested CASEs can triple them


@_remembered
def true(term: Term, dialect: Dialect) -> Term:
    return _unless_too_large(_when(term, True, dialect), term)


@_remembered
def false(term: Term, dialect: Dialect) -> Term:
    return _unless_too_large(_when(term, False, dialect), call("Not", term))


def _unless_too_large(expanded: Term, plain: Term) -> Term:
    return expanded if expanded.size <= max(_LARGEST_EXPANSION, 2 * plain.size) else plain


def not_true(term: Term, dialect: Dialect) -> Term:
    match term:
        case Call("And", args):
            return any_of(not_true(arg, dialect) for arg in args)
        case Call("Or", args):
            return all_of(not_true(arg, dialect) for arg in args)
        case IfIncremental():
            return term.with_parts(tuple(not_true(part, dialect) for part in term.parts))
    return any_of([null(term, dialect), false(term, dialect)])


def null(term: Term, dialect: Dialect) -> Term:
    return _nullness(value(term, dialect), True, dialect)


def not_null(term: Term, dialect: Dialect) -> Term:
    return _nullness(value(term, dialect), False, dialect)


@_remembered
def value(term: Term, dialect: Dialect) -> Term:
    """The same value, with what NULL and constant conditions decide folded away."""
    if is_untyped(term):
        return untyped(bare(value(term.parts[0], dialect)))
    if not isinstance(term, Call):
        is_empty = dialect.empty_string_is_null and term == Literal("string", "")
        return NULL if is_empty else term
    args = tuple([value(arg, dialect) for arg in term.args])
    if field := folded(term if args == term.args else term.with_parts(args), dialect):
        return value(field, dialect)
    has_null = any(x == NULL or (is_untyped(x) and is_null_constant(x)) for x in args)
    if has_null and nulls.passes_null(term, dialect) and term.type is None:
        return untyped(NULL)
    if term.op == "Coalesce" and (present := _without_nulls(args)) != args:
        return value(call("Coalesce", *present), dialect) if len(present) > 1 else present[0]
    if term.op in ARITHMETIC and all(map(_is_small_integer, args)):
        return number(ARITHMETIC[term.op](*(int(number_of(arg) or 0) for arg in args)))
    found = settled(term if args == term.args else term.with_parts(args))
    return value(found, dialect) if is_untyped(found) else found


def _without_nulls(args: tuple[Term, ...]) -> tuple[Term, ...]:
    """COALESCE's arguments without the NULLs that add nothing to its type."""
    are_numbers = {*map(family_of, args)} <= {None, "integer", "decimal", "float"}

    def adds_nothing(term: Term) -> bool:
        is_int = isinstance(term, Call) and term.type is not None and term.type.name == "INT"
        return term == NULL or (is_int and are_numbers and is_null_constant(term))

    return tuple(arg for arg in args if not adds_nothing(arg)) or args[:1]


def _is_small_integer(term: Term) -> bool:
    digits = term.text.removeprefix("-") if isinstance(term, Literal) else ""
    return number_of(term) is not None and digits.isdecimal() and len(digits) < 5


def _when(term: Term, wanted: bool, dialect: Dialect) -> Term:
    """The condition under which the term is TRUE or, if not `wanted`, FALSE."""

    def same(part: Term) -> Term:
        return (true if wanted else false)(part, dialect)

    match term:
        case Call("And" | "Or" as op, args):
            return (all_of if (op == "And") == wanted else any_of)(map(same, args))
        case Call("Not", (arg,)):
            return (false if wanted else true)(arg, dialect)
        case Call("IsNull", (arg,)):
            return _nullness(value(arg, dialect), wanted, dialect)
        case Call(op, (left, right)) if op in COMPARISONS:
            left, right = value(left, dialect), value(right, dialect)
            return _compare(op if wanted else NEGATED[op], left, right, dialect)
        case Call("In", (subject, *values), ()):
            return _member(value(subject, dialect), values, wanted, dialect)
        case Call("NullSafeEQ", (left, right)):
            return _not_distinct(value(left, dialect), value(right, dialect), wanted, dialect)
        case Call("Case" | "Coalesce") if found := _by_typed_branch(term, same, dialect):
            return found
        case IfIncremental():
            return term.with_parts(tuple(map(same, term.parts)))
        case Exists() | Subquery():
            predicate = true(term.predicate, dialect)
            if predicate == FALSE:
                return _truth(not wanted)
            term = term.with_parts((predicate,))
    if (plain := value(term, dialect)) != term and read_of(term):
        return same(plain)
    term = plain
    if term in (TRUE, FALSE) or is_null_constant(term):
        return _truth(term == _truth(wanted))
    return term if wanted else call("Not", term)


@_remembered
def _nullness(term: Term, wanted: bool, dialect: Dialect) -> Term:
    """The condition under which the term is NULL or, if not `wanted`, is not."""
    plain = is_null(term) if wanted else is_not_null(term)
    return _unless_too_large(_nullness_by_parts(term, wanted, dialect) or plain, plain)


def _nullness_by_parts(term: Term, wanted: bool, dialect: Dialect) -> Term | None:

    def same(part: Term) -> Term:
        return _nullness(part, wanted, dialect)

    some, every = (any_of, all_of) if wanted else (all_of, any_of)
    if is_null_constant(term):
        return _truth(wanted)
    if nulls.is_never_null(term, dialect):
        return _truth(not wanted)
    if nulls.is_strict(term, dialect):
        return some(map(same, term.parts))
    if nulls.nulls_of(term, dialect) == "first":
        return same(term.parts[0])
    if nulls.skips_nulls(term, dialect):
        return every(map(same, term.parts))
    match term:
        case IfIncremental():
            return term.with_parts(tuple(map(same, term.parts)))
        case Call("Case"):
            return _by_branch(term, results_of(term), same, dialect)
        case Call("Nullif", (left, right)):
            equal = call("EQ", left, right)
            return some([same(left), (true if wanted else not_true)(equal, dialect)])
        case Call("In", (subject, *values), ()) if all(
            nulls.is_never_null(value, dialect) for value in values
        ):
            return same(subject)
        case Call(
            "And", (Call("GTE", (x, Literal() as low)), Call("LTE", (y, Literal() as high)))
        ) if x == y and NULL not in (low, high):
            return same(x)  # BETWEEN
        case Call("And" | "Or", args) if all(same(arg) == _truth(not wanted) for arg in args):
            return _truth(not wanted)
    return None


def _compare(op: str, left: Term, right: Term, dialect: Dialect) -> Term:
    if is_null_constant(left) or is_null_constant(right):
        return FALSE
    left, right = compared(op, (left, right))
    if isinstance(left, Literal) and not isinstance(right, Literal):
        op, left, right = MIRRORED[op], right, left
    if isinstance(left, Literal) and isinstance(right, Literal):
        holds = _fold(op, left, right, dialect)
        return call(op, left, right) if holds is None else _truth(holds)
    if left == right and not left.unknown:
        return not_null(left, dialect) if op in ("EQ", "LTE", "GTE") else FALSE
    if (holds := compared_length(op, left, right, dialect)) is not None:
        return not_null(left, dialect) if holds else FALSE
    truth = right.text.upper() if isinstance(right, Literal) else ""  # accepted_values quotes it
    if op in ("EQ", "NEQ") and truth in ("TRUE", "FALSE") and _is_predicate(left):
        return (true if (truth == "TRUE") == (op == "EQ") else false)(left, dialect)
    if isinstance(right, Literal) and _has_constant_branch(left):
        found = _by_typed_branch(left, lambda branch: _compare(op, branch, right, dialect), dialect)
        return found or call(op, left, right)
    return call(op, left, right)


def _member(subject: Term, values: list[Term], wanted: bool, dialect: Dialect) -> Term:
    subject, *values = compared("In", [subject, *(value(item, dialect) for item in values)])
    if dialect.in_skips_nulls and NULL in values and not wanted:
        others = [item for item in values if item != NULL]
        return all_of([not_null(subject, dialect), _member(subject, others, wanted, dialect)])
    if is_null_constant(subject) or (NULL in values and not wanted):
        return FALSE
    values = [item for item in dict.fromkeys(values) if item != NULL]
    # The list has one type: in `(0.5, '1.5')` the string is a decimal.
    is_mixed = len({*map(is_quoted, values)}) > 1
    if len(values) < 2 or _is_predicate(subject) or (isinstance(subject, Literal) and not is_mixed):
        op, connect = ("EQ", any_of) if wanted else ("NEQ", all_of)
        return connect(_compare(op, subject, item, dialect) for item in values)
    test = call("In", subject, *values)
    found = None
    if all(isinstance(item, Literal) for item in values) and _has_constant_branch(subject):
        found = _by_typed_branch(subject, lambda b: _member(b, values, wanted, dialect), dialect)
    return found or (test if wanted else call("Not", test))


def _not_distinct(left: Term, right: Term, wanted: bool, dialect: Dialect) -> Term:
    left, right = compared("NullSafeEQ", (left, right))
    if isinstance(left, Literal):
        left, right = right, left
    if right == NULL:
        return _nullness(left, wanted, dialect)
    if isinstance(right, Literal):
        test = {TRUE: left, FALSE: call("Not", left)}.get(right, call("EQ", left, right))
        return (true if wanted else not_true)(test, dialect)
    if left == right and not left.unknown:
        return _truth(wanted)
    test = call("NullSafeEQ", left, right)
    return test if wanted else call("Not", test)


def _by_typed_branch(term: Term, ask: Callable[[Term], Term], dialect: Dialect) -> Term | None:
    """As `_by_branch`, for a question about the value; None if that hangs on an unknown type."""
    written = results_of(term)
    branches = in_choice(written, dialect)
    found = _by_branch(term, branches, ask, dialect)
    added = {branch for branch in branches if branch.unknown} - {*written}
    is_stuck = added and found.unknown and (not term.unknown or not added.isdisjoint(walk(found)))
    return None if is_stuck else found


def _by_branch(
    term: Term, results: Sequence[Term], ask: Callable[[Term], Term], dialect: Dialect
) -> Term:
    """Ask a question of a CASE or COALESCE by asking it of the result that is taken."""
    is_case = isinstance(term, Call) and term.op == "Case"
    conditions = term.parts[:-1:2] if is_case else map(is_not_null, term.parts[:-1])
    answer = ask(results[-1])
    for condition, branch in reversed([*zip(conditions, results[:-1], strict=True)]):
        own = ask(branch)
        if own != answer or own not in (TRUE, FALSE):
            present = [*map(is_not_null, nulls.non_null_when_true(own, dialect))]
            taken = own if condition in present else all_of([true(condition, dialect), own])
            answer = any_of([taken, all_of([not_true(condition, dialect), answer])])
    return answer


def _has_constant_branch(term: Term) -> bool:
    """Whether comparing branch by branch may decide something."""
    if not isinstance(term, Call) or term.op not in ("Case", "Coalesce"):
        return False
    branches = results_of(term)
    literals = [branch for branch in branches if isinstance(branch, Literal)]
    if len(literals) == len(branches):
        return True
    # Beside a column, '2024-1-1' or '01' is seldom text.
    return bool(literals) and not any(x.kind == "string" and x.text[:1].isdigit() for x in literals)


def _fold(op: str, left: Literal, right: Literal, dialect: Dialect) -> bool | None:
    kinds = {left.kind, right.kind}
    if "number" in kinds:
        # accepted_values quotes its numbers.
        a, b = (
            number_of(number(x.text) if x.text.removeprefix("-").isdecimal() else x)
            for x in (left, right)
        )
        return None if a is None or b is None else COMPARISONS[op](a, b)
    if op not in ("EQ", "NEQ"):
        return None
    if "boolean" in kinds:
        texts = left.text.upper(), right.text.upper()
        return COMPARISONS[op](*texts) if set(texts) <= {"TRUE", "FALSE"} else None
    is_close = left.text.casefold().rstrip() == right.text.casefold().rstrip()
    if dialect.loose_collation and is_close and left != right:
        return None
    return COMPARISONS[op](left.text, right.text)


def _is_predicate(term: Term) -> bool:
    ops = ("And", "Or", "Not", "IsNull", "In", "NullSafeEQ", *COMPARISONS)
    return isinstance(term, (Exists, Subquery)) or (isinstance(term, Call) and term.op in ops)


def _truth(holds: bool) -> Term:
    return TRUE if holds else FALSE
