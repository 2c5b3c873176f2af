"""Expressions that can raise, and how to keep them from rows that the pipeline never shows them.

SQL promises no order for AND and OR, only for CASE. Even CASE does not protect a subquery, which
an engine may turn into a join over all outer rows, so conditions are repeated inside it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from dbt_bcp.graph.behaviours import behaviour_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import is_element_test
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Bound,
    Call,
    Column,
    Exists,
    Subquery,
    Term,
    Unknown,
    all_of,
    any_of,
    call,
    conjuncts,
    exists,
    number,
    opened,
    walk,
)
from dbt_bcp.graph.type_inference import family_of, is_quoted
from dbt_bcp.rules.rule import KeyRule, Rule, Terms

_CONVERSIONS = (
    "Cast",
    "TryCast",
    "Date",
    "Datetime",
    "Timestamp",
    "TsOrDsToDate",
    "TsOrDsToDatetime",
    "DateFromParts",
)
_LEFT_FIRST = (*COMPARISONS, "Not", "IsNull", "In", "And", "Or", "Case", "Coalesce", "Cast")


def can_raise(term: Term, dialect: Dialect) -> bool:
    """Whether evaluating it may be an error on some row. What is not known to be safe, may.

    >>> from dbt_bcp.graph.dialects import STANDARD
    >>> from dbt_bcp.graph.terms import ROW
    >>> x = Column(ROW, "x")
    >>> can_raise(call("Add", x, number(7)), STANDARD), can_raise(call("Soundex", x), STANDARD)
    (False, True)
    """
    return any(raises_itself(part, dialect) for part in walk(term))


def needs_protection(term: Term, dialect: Dialect) -> bool:
    """Whether a test could hold it, and then only after the terms that the pipeline has first."""
    return not term.unknown and not term.has_subquery and can_raise(term, dialect)


def raises_itself(term: Term, dialect: Dialect) -> bool:
    """Whether the outermost operator may be an error, on arguments that are not."""
    if not isinstance(term, Call):
        return isinstance(term, (Unknown, Subquery))
    return behaviour_of(term, dialect).raises and not _is_typed_literal(term)


def _is_typed_literal(term: Call) -> bool:
    """Such as `date '2024-01-01'`. Text that is computed, even from constants, may be any text."""
    if term.op not in _CONVERSIONS or not is_constant(term):
        return False
    return not any(family_of(arg) == "text" and not is_quoted(arg) for arg in term.args)


def is_constant(term: Term) -> bool:
    """Whether it reads no table, and all of it is understood."""
    return not any(isinstance(part, (Column, Bound, Exists, Unknown)) for part in walk(term))


def in_order(terms: Iterable[Term], dialect: Dialect) -> Term:
    """A predicate that is TRUE where all the terms are, and raises only if they would in order."""
    return _Sequencer(dialect).conjunction(conjuncts(all_of(terms)), (), (), None)


def rule_in_order(rule: Rule, dialect: Dialect) -> tuple[Term, Terms]:
    """Its condition by `in_order`, and its key, which is only needed on the rows that pass that."""
    if not isinstance(rule, KeyRule):
        return in_order(rule.terms, dialect), ()
    guard = in_order(rule.guard, dialect)
    return guard, tuple(_Sequencer(dialect).value(term, conjuncts(guard)) for term in rule.key)


def is_subquery_test(term: Term) -> bool:
    """Whether it is `exists(...)` or `not exists(...)`."""
    return isinstance(term.args[0] if isinstance(term, Call) and term.op == "Not" else term, Exists)


class _Sequencer:
    """Rewrites `a and b` as `case when a then b end`, where `b` can raise.

    In each method, the term's value is used only on rows that pass the conditions in `given`,
    which are already rewritten.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._owners = (f"exists {index}" for index in count())
        self._guards: dict[Term, tuple[Term, Term]] = {}  # each CASE made: its WHEN and its THEN

    def conjunction(self, terms: Terms, given: Terms, unchecked: Terms, inner: str | None) -> Term:
        """`unchecked` were tested outside this subquery, whose own columns belong to `inner`."""
        done: list[Term] = []
        for term in terms:
            before = (*unchecked, *done)
            safe = self._predicate(term, (*given, *done))
            is_repeated_inside = is_subquery_test(term) and not any(map(has_exists, before))
            is_protected = (is_repeated_inside and not unchecked) or self._picks_tables(
                term, before
            )
            if not before or is_protected or not self._needs_case(term, done):
                done.append(safe)
            elif inner and (key := _join_key(safe, before, inner, self._dialect)):
                done.append(key)
            else:
                # Without its equalities in plain sight, a subquery is run once for each row.
                shown = [p for p in done if (inner and is_join(p, inner)) or self._may_prune(p)]
                done = [*shown, self._after(before, safe)]
        return all_of(done)

    def _needs_case(self, term: Term, beside: Iterable[Term] = ()) -> bool:
        """`cast(x as int) < 9` needs none `beside` a term that makes that cast on every row."""
        made = {part for other in beside for part in _evaluated_first(other)}

        def needs(part: Term) -> bool:
            if part in made or (isinstance(part, Exists) and self._dialect.deep_correlation):
                return False
            return raises_itself(part, self._dialect) or any(map(needs, part.parts))

        return needs(term)

    def _picks_tables(self, term: Term, before: Terms) -> bool:
        """Whether it is the first test of `_table_suffix`, which is made before any row is read."""
        if not self._dialect.needs_plain_partition_filters or not term.columns or has_exists(term):
            return False
        is_pseudo = all(is_pseudo_column(c.name, self._dialect.name) for c in term.columns)
        return is_pseudo and term.columns.isdisjoint(all_of(before).columns)

    def _may_prune(self, term: Term) -> bool:
        """Whether it may be a partition filter, which has to stay in sight."""
        if not self._dialect.needs_plain_partition_filters or has_exists(term):
            return False
        is_comparison = isinstance(term, Call) and term.op != "Case"
        return is_comparison and bool(term.columns) and not self._needs_case(term)

    def _after(self, conditions: Terms, predicate: Term) -> Term:
        """A CASE among the conditions is continued in its THEN, so the SQL reads in order."""
        for index, term in enumerate(conditions):
            if guarded := self._guards.get(term):
                first, rest = guarded[0], conjuncts(all_of([guarded[1], *conditions[index + 1 :]]))
                is_safe = not self._needs_case(predicate, rest)
                then = all_of([*rest, predicate]) if is_safe else self._after(rest, predicate)
                return self._after(conjuncts(all_of([*conditions[:index], first])), then)
        condition = all_of(conditions)
        found = self._if(condition, predicate)
        self._guards[found] = condition, predicate
        return found

    def _if(self, condition: Term, predicate: Term) -> Term:
        if not self._dialect.has_booleans:
            flag = call("Case", predicate, number(1), NULL)
            return call("EQ", call("Case", condition, flag, NULL), number(1))
        return call("Case", condition, predicate, NULL)

    def _predicate(self, term: Term, given: Terms) -> Term:
        """Rewrite a term of which it only matters whether it is TRUE, as in WHERE."""
        if not (
            isinstance(term, Call) and term.op in ("And", "Or") and can_raise(term, self._dialect)
        ):
            return self.value(term, given)
        if term.op == "And":
            return self.conjunction(term.args, given, (), None)
        whens = [self._predicate(term.args[0], given)]
        for operand in term.args[1:]:
            safe = self._predicate(operand, (*given, _is_not_true(_first_true(whens))))
            if self._needs_case(operand, [whens[0], whens[-1]]):
                whens.append(safe)
            else:
                whens[-1] = any_of((whens[-1], safe))
        return _first_true(whens)

    def value(self, term: Term, given: Terms) -> Term:
        """Rewrite a term whose FALSE and NULL must stay apart, as under NOT."""
        if not can_raise(term, self._dialect):
            return term
        match term:
            case Exists():
                return self._subquery(term, given)
            case Call(op="And" | "Or"):
                return self._connective(term, given)
            case Call(op="Case"):
                return self._case(term, given)
            case Call(args=(array, predicate)) if is_element_test(term):
                return term.with_parts(
                    (self.value(array, given), self._predicate(predicate, given))
                )
        return term.with_parts(tuple(self.value(part, given) for part in term.parts))

    def _connective(self, term: Call, given: Terms) -> Term:
        done = self.value(term.args[0], given)
        for operand in term.args[1:]:
            settled, result = (done, TRUE) if term.op == "Or" else (call("Not", done), FALSE)
            done = call(term.op, done, self.value(operand, (*given, _is_not_true(settled))))
            if self._needs_case(operand):
                done = call("Case", settled, result, done)
        return done

    def _case(self, term: Call, given: Terms) -> Term:
        parts: list[Term] = []
        for when, then in zip(term.args[:-1:2], term.args[1::2], strict=True):
            condition = self._predicate(when, given)
            parts += [condition, self.value(then, (*given, condition))]
            given = (*given, _is_not_true(condition))
        return term.with_parts((*parts, self.value(term.args[-1], given)))

    def _subquery(self, term: Exists, given: Terms) -> Term:
        owner = next(self._owners)
        terms = conjuncts(opened(term, owner))
        if self._dialect.deep_correlation:
            predicate = self.conjunction(terms, given, given, owner)
        else:
            flat = tuple(part for part in given if not has_exists(part))
            predicate = self.conjunction(terms, (), flat, owner)
        return exists(term.node, predicate, owner, term.at_least)


def has_exists(term: Term) -> bool:
    return term.exists_count > 0


def _evaluated_first(term: Term) -> Iterator[Term]:
    """The parts that are computed on every row on which the term is."""
    yield term
    if isinstance(term, Call) and term.op in _LEFT_FIRST:
        yield from _evaluated_first(term.args[0])


def _first_true(conditions: Sequence[Term]) -> Term:
    """Their `or`, in which each is evaluated only if none before it is TRUE."""
    if len(conditions) == 1:
        return conditions[0]
    one = number(1)
    return call("EQ", call("Case", *(x for when in conditions for x in (when, one)), NULL), one)


def _is_not_true(term: Term) -> Term:
    return call("EQ", call("Case", term, number(1), number(0)), number(0))


def _side(term: Term, inner: str) -> set[bool]:
    """Has True if the term reads the subquery's columns, and False if it reads outer ones."""
    return {column.owner == inner for column in term.columns}


def is_join(term: Term, inner: str) -> bool:
    """Whether it equates something of the subquery's with something from outside."""
    if not (isinstance(term, Call) and term.op in ("EQ", "NullSafeEQ")):
        return False
    return [_side(arg, inner) for arg in term.args] in ([{True}, {False}], [{False}, {True}])


def _join_key(term: Term, before: Terms, inner: str, dialect: Dialect) -> Term | None:
    """Put a CASE around each operand of a join's `=`, so that it can still be a hash join."""
    if not (isinstance(term, Call) and term.op == "EQ" and is_join(term, inner)):
        return None
    if raises_itself(term, dialect) or any(len(_side(part, inner)) > 1 for part in before):
        return None

    def protected(operand: Term) -> Term:
        own = [part for part in before if _side(part, inner) <= _side(operand, inner)]
        return (
            call("Case", all_of(own), operand, NULL)
            if own and can_raise(operand, dialect)
            else operand
        )

    return term.with_parts(tuple(map(protected, term.args)))
