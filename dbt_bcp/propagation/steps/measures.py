"""Row rules on what an aggregate or a window function makes of many rows.

A bad result often shows that there is a bad row, which serves proofs: a negative sum has a negative
term, though a negative term need not make a negative sum. `thresholds.py` has the exact steps.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from dbt_bcp.graph.aggregates import Measure
from dbt_bcp.graph.axioms import Aggregate, Window
from dbt_bcp.graph.coercion import in_choice
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import MIRRORED
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import (
    TRUE,
    Call,
    Column,
    Literal,
    Term,
    Unknown,
    any_of,
    call,
    columns_in_order,
    is_not_null,
    is_null,
    number,
    replace_terms,
    walk,
)
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, guarded, inlined
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.keys import determines
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_BELOW, _ABOVE = ("LT", "LTE"), ("GT", "GTE")


class _Claim(NamedTuple):
    """What `holds` of a measure, `unless` one of its rows violates one of these rules."""

    holds: Term
    unless: tuple[RowRule, ...]


@dataclass(frozen=True)
class Measures:
    """The measures of a GROUP BY or a window that a rule reads, and what is known of their rows."""

    axiom: Aggregate | Window
    by_column: Mapping[Column, Measure]
    keys: Sequence[Term]  # all the rows of one result agree on these
    has_rows: bool  # no result is made of no rows, FILTER aside
    dialect: Dialect

    def is_shared(self, term: Term, *also: Term) -> bool:
        """Whether the term is the same on all the rows of one result."""
        outer = [column for column in term.columns if not self.axiom.reads(column)]
        return determines([*self.keys, *outer, *also], term, self.dialect)

    def exceeds_bounds(self, rule: Rule) -> bool:
        """Whether only a result such as a negative count would violate the rule."""
        bounds = self._bounds()
        return bool(bounds) and is_impossible(rule, bounds, self.dialect)

    def from_bad_rows(self, rule: RowRule, loss: Reason) -> Iterator[Step]:
        """Sufficient steps: a result that violates the rule has a row that violates a branch."""
        read = {
            column: measure
            for column in columns_in_order(*rule.violation)
            if (measure := self.by_column.get(column)) and measure.over_rows.follows_values
            # ClickHouse makes a zero of no rows.
            if self._is_total(measure) or not self.dialect.pads_with_defaults
        }
        for column, measure in read.items():
            if measure.over_rows.gives == "pick" and (rules := self._picked(rule, column)):
                yield self._step(rules, loss)
                if len(read) == 1:
                    return
        shared = [term for term in rule.terms if self.is_shared(term)]
        for claims in self._claims(rule, read):
            if needed := self._needed(rule, claims):
                rules = [guarded(bad, shared) for claim in needed for bad in claim.unless]
                yield self._step(rules, loss)

    def _step(self, rules: Iterable[Rule], loss: Reason) -> Step:
        inline = partial(inlined, self.axiom)
        goals = (Goal(self.axiom.input, rule.map(inline)) for rule in rules)
        return Step(tuple(Branch(goal, "sufficient", loss) for goal in goals))

    def _is_total(self, measure: Measure) -> bool:
        """Whether it is NULL only if one of its rows has a NULL."""
        has_rows = self.has_rows and measure.condition == TRUE
        return measure.default is not None or (has_rows and measure.over_rows.null == "with_values")

    def _bounds(self) -> list[Term]:
        bounds = []
        for column, measure in self.by_column.items():
            known = measure.over_rows
            counts_own_row = self.has_rows and counts_rows(measure)
            for op, limit in (("GTE", 1 if counts_own_row else known.least), ("LTE", known.most)):
                if limit is not None:
                    bound = call(op, column, number(limit))
                    bounds.append(
                        bound if known.null == "never" else any_of([is_null(column), bound])
                    )
        return bounds

    def _picked(self, rule: RowRule, column: Column) -> list[Rule]:
        """The rule on the row whose value is picked."""
        measure = self.by_column[column]
        violation, guard = (
            tuple(term for term in terms if self.is_shared(term, column))
            for terms in (rule.violation, rule.guard)
        )
        kept = RowRule(violation, guard)
        if column not in columns_in_order(*violation):
            return []
        rules = [
            guarded(_with_value(kept, column, value), [measure.condition])
            for value in _values(measure, self.dialect)
        ]
        is_total = self._is_total(measure)
        if (is_total and measure.by is None) or is_impossible(
            rule, [is_null(column)], self.dialect
        ):
            return rules
        if not is_total or measure.by is None:
            return []
        return [*rules, RowRule((is_null(measure.by),), tuple(filter(self.is_shared, kept.terms)))]

    def _claims(self, rule: RowRule, read: Mapping[Column, Measure]) -> Iterator[list[_Claim]]:
        """Sets of claims that may rule a violation out: the rule's own bounds, then each sign."""
        present = [
            self._present(c, measure) for c, measure in read.items() if self._is_total(measure)
        ]
        numbers = {column: measure for column, measure in read.items() if _is_numeric(measure)}
        own = tuple((column, *bound) for column in numbers for bound in _bounds_on(column, rule))
        signed = [c for c, each in numbers.items() if c.type or each.over_rows.gives != "pick"]
        signs = (tuple((column, op, number(0)) for column in signed) for op in ("LT", "GT"))
        for bounds in dict.fromkeys([own, *signs]):
            kept = [
                self._never(c, op, limit) for c, op, limit in bounds if _keeps(read[c], op, limit)
            ]
            yield [*kept, *present]

    def _present(self, column: Column, measure: Measure) -> _Claim:
        needed = (*_values(measure, self.dialect), *filter(None, [measure.by]))
        return _Claim(is_not_null(column), tuple(RowRule((is_null(term),)) for term in needed))

    def _never(self, column: Column, op: str, limit: Term) -> _Claim:
        measure = self.by_column[column]
        beyond = (call(op, value, limit) for value in _values(measure, self.dialect))
        rules = tuple(RowRule((term,), (measure.condition,)) for term in beyond)
        return _Claim(not_true(call(op, column, limit), self.dialect), rules)

    def _needed(self, rule: RowRule, claims: list[_Claim]) -> list[_Claim]:
        """Those that it takes to rule a violation out; none, if all of them do not."""

        def suffice(some: list[_Claim]) -> bool:
            known = [*self._bounds(), *(claim.holds for claim in some)]
            return bool(some) and is_impossible(rule, known, self.dialect)

        if not suffice(claims):
            return []
        for claim in claims:
            if suffice(fewer := [other for other in claims if other != claim]):
                claims = fewer
        return claims


def _with_value(rule: Rule, column: Column, value: Term) -> Rule:
    return rule.map(lambda term: replace_terms(term, {column: value}))


def _values(measure: Measure, dialect: Dialect) -> list[Term]:
    """What a row may give it. Some warehouses cut a default to the value's type, and some widen."""
    value, default = measure.value, measure.default
    assert value is not None
    if default is None:
        return [value]
    is_whole = isinstance(default, Literal) and family_of(default) == "integer"
    if default == value or (is_whole and _is_numeric(measure)):
        return in_choice([value, default], dialect)
    is_constant = isinstance(default, Literal)
    if not is_constant and type_of(default) == type_of(value):
        return [value, default]
    never_null = is_constant and not (dialect.lenient_casts or dialect.empty_string_is_null)
    converted = Unknown("window", "a default of another type", "", (), never_null)
    return [in_choice([value, default], dialect)[0], converted]


def _is_numeric(measure: Measure) -> bool:
    kind = type_of(measure.value) if measure.value else None
    return kind is None or kind.is_number


def _bounds_on(column: Column, rule: RowRule) -> Iterator[tuple[str, Term]]:
    """Each comparison with a number that reads the column, as in `round(column) > 5`."""
    for part in (part for term in rule.violation for part in walk(term)):
        if isinstance(part, Call) and part.op in (*_BELOW, *_ABOVE):
            for op, (x, limit) in ((part.op, part.args), (MIRRORED[part.op], part.args[::-1])):
                if column in x.columns and number_of(limit) is not None:
                    yield op, limit


def _keeps(measure: Measure, op: str, limit: Term) -> bool:
    """Whether it passes a limit only if a value does. Two values below 5 may add up to more."""
    bound = number_of(limit) or 0
    return measure.over_rows.gives != "sum" or (bound >= 0 if op in _BELOW else bound <= 0)


def counts_rows(measure: Measure) -> bool:
    """Whether it is `count(*)`, or `count(1)`."""
    is_constant = measure.value is None or number_of(measure.value) is not None
    is_whole = measure.is_plain and measure.condition == TRUE
    return measure.over_rows.gives == "count" and is_constant and is_whole


def is_impossible(rule: Rule, known: Iterable[Term], dialect: Dialect) -> bool:
    simplified = simplify(guarded(rule, known), dialect)
    if simplified is None:
        return True
    terms = simplified.terms if isinstance(simplified, RowRule) else simplified.guard
    return refute(terms, (), dialect) is not None
