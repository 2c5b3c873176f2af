"""Row rules through joins. The rule follows one side; the other becomes an EXISTS in its guard."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.coercion import null_of
from dbt_bcp.graph.equality import keeps_equality
from dbt_bcp.graph.terms import (
    Call,
    Column,
    Term,
    Unknown,
    all_of,
    any_of,
    call,
    conjuncts,
    is_not_null,
    is_null,
    replace_terms,
    substitute,
)
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, exact, guarded
from dbt_bcp.rules.evaluation_order import needs_protection
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import RowRule, Rule, Terms
from dbt_bcp.rules.simplify import simplify


class Side(NamedTuple):
    """A join as seen from one of its inputs."""

    own: Axiom
    other: Axiom

    def reaching(self, terms: Iterable[Term], context: StepContext) -> tuple[Term, ...]:
        """The guard for the rows of `own` that, with some row of `other`, make all terms TRUE."""
        before, shared, after = self._around_match(tuple(terms), context)
        return (*before, context.exists(self.other, shared), *after)

    def violated_by_match(self, rule: RowRule, context: StepContext, at_least: int = 1) -> RowRule:
        """The rule on the rows of `own`, with the match in its violation."""
        before, shared, after = self._around_match(rule.terms, context)
        late = [term for term in after if needs_protection(term, context.dialect)]
        early = [term for term in (*before, *after) if term not in late]
        guard = tuple(term for term in early if term in rule.guard)
        violation = (term for term in early if term not in guard)
        return RowRule((*violation, context.exists(self.other, shared, at_least), *late), guard)

    def protecting(self, terms: Terms, context: StepContext) -> Terms:
        """The terms that come before the last one that reads `other` and can raise."""
        for index, term in reversed([*enumerate(terms)]):
            if self.other.reads(term) and needs_protection(term, context.dialect):
                return terms[:index]
        return ()

    def _around_match(self, terms: Terms, context: StepContext) -> tuple[Terms, Terms, Terms]:
        """The terms before, inside and after the EXISTS: `own.n <> 0` before `other.x / own.n`."""
        protecting = self.protecting(terms, context)
        first = tuple(takewhile(lambda term: not self.other.reads(term), protecting))
        inside = [t for t in protecting[len(first) :] if needs_protection(t, context.dialect)]
        shared = tuple(term for term in terms if self.other.reads(term) or term in inside)
        before = tuple(term for term in protecting if term not in shared)
        return before, shared, tuple(term for term in terms if term not in before + shared)

    def unmatched(self, on: Iterable[Term], context: StepContext) -> Term:
        """The guard for the rows of `own` that have no partner. An ON that is NULL gives none."""
        return not_true(all_of(self.reaching(on, context)), context.dialect)

    def padded(self, term: Term, context: StepContext) -> Term:
        """The term on a row of `own` without a partner, where the columns of `other` are NULL."""

        def padding(column: Column) -> Term | None:
            if column.owner not in self.other.owners:
                return None
            if context.dialect.pads_with_defaults:
                site = column.owner + column.name
                return Unknown("construct", "an outer join's default value", site)
            return null_of(column.type)

        return substitute(term, padding)

    def equality(self, term: Term) -> tuple[Term, Term] | None:
        """`own = other`, where each operand reads only its side."""
        if isinstance(term, Call) and term.op == "EQ" and not term.unknown:
            for a, b in (term.args, term.args[::-1]):
                if self.only_own(a) and self.swapped().only_own(b):
                    return a, b
        return None

    def equalities(self, terms: Iterable[Term]) -> list[tuple[Term, Term]]:
        return [pair for term in terms if (pair := self.equality(term))]

    def only_own(self, term: Term) -> bool:
        return self.own.reads(term) and not self.other.reads(term)

    def swapped(self) -> Side:
        return Side(self.other, self.own)


def preserved_sides(join: Join) -> list[Side]:
    """The sides whose rows arrive even without a partner."""
    left = Side(join.left, join.right)
    return {"left": [left], "full": [left, left.swapped()]}.get(join.kind, [])


def followable_sides(join: Join) -> list[Side]:
    """The sides that a rule can move to. A lateral subquery has no rows of its own."""
    left = Side(join.left, join.right)
    return [left] if join.is_lateral else [left, left.swapped()]


def filtering_join(join: Join, rule: Rule, context: StepContext) -> Iterator[Step]:
    """Semi and anti joins filter, and never fan out."""
    match = context.exists(join.right, conjuncts(join.on))
    yield exact(join.left, guarded(rule, [match if join.kind == "semi" else call("Not", match)]))


def join_row(join: Join, rule: RowRule, context: StepContext) -> Iterator[Step]:
    kept = preserved_sides(join)
    for side in kept:
        if not any(map(side.other.reads, rule.terms)):  # matched or not, its rows all arrive
            padded_rows = [_padded(join, other, rule, context) for other in kept if other != side]
            yield Step((Branch(Goal(side.own, rule)), *(b for found in padded_rows for b in found)))
            return
    padded = tuple(branch for side in kept for branch in _padded(join, side, rule, context))
    matched = simplify(guarded(rule, conjuncts(join.on)), context.dialect)
    if not isinstance(matched, RowRule):
        yield Step(padded, note="the join discards the bad rows")
        return
    for branch in _matched(join, matched, context):
        yield Step((branch, *padded))


def _matched(join: Join, rule: RowRule, context: StepContext) -> Iterator[Branch]:
    """Equivalent branches that rule out the bad pairs of rows, the most natural first."""
    sides = followable_sides(join)
    focus = rule.violation or tuple(t for t in rule.guard if t not in conjuncts(join.on))
    direct = [side for side in sides if not any(map(side.other.reads, focus))]
    for side in direct:
        yield _followed(side, rule, context)
    others = [side for side in sides if side not in direct]
    for side in others:
        # The paper's closure: an equality carries the rule over to the other side's column.
        pairs = side.equalities(rule.terms)
        carried = [replace_terms(term, {b: a for a, b in pairs}) for term in rule.violation]
        if rule.violation and not any(map(side.other.reads, carried)):
            used = [(a, b) for a, b in pairs if b.columns & all_of(rule.violation).columns]
            is_kept = keeps_equality(all_of(rule.violation), [b for _, b in used], context.dialect)
            if is_kept and all(type_of(a) == type_of(b) for a, b in used):
                equal = tuple(call("EQ", a, b) for a, b in used)
                branch = _followed(side, RowRule(tuple(carried), equal + rule.guard), context)
                is_typed = all(type_of(a) is not None for a, _ in used)
                yield branch if is_typed else branch.weakened("proof")
    if not direct:
        yield from (_followed(side, rule, context) for side in others)


def _followed(side: Side, rule: RowRule, context: StepContext) -> Branch:
    if not any(map(side.other.reads, rule.violation)):
        return Branch(Goal(side.own, RowRule(rule.violation, side.reaching(rule.guard, context))))
    return Branch(Goal(side.own, side.violated_by_match(rule, context)))


def _padded(join: Join, side: Side, rule: RowRule, context: StepContext) -> list[Branch]:
    """The rule on the rows of one side that have no partner."""
    padded = simplify(rule.map(lambda term: side.padded(term, context)), context.dialect)
    if not isinstance(padded, RowRule):
        return []
    on = conjuncts(join.on)
    unmatched = side.unmatched(on, context)
    if padded.violation:
        return [Branch(Goal(side.own, guarded(padded, [unmatched])))]
    # Any such row violates the rule, so each needs a match: not_null plus relationships.
    keys = [own for own, _ in side.equalities(on)]
    absent = RowRule((any_of(map(is_null, keys)),), padded.guard)
    orphaned = RowRule((*map(is_not_null, keys), unmatched), padded.guard)
    return [Branch(Goal(side.own, absent)), Branch(Goal(side.own, orphaned))]
