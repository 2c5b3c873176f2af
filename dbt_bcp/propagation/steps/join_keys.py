"""Key rules through joins.

Two joined rows that agree on a key of the left side come from two left rows, or from one left
row with two matches. The second is *fan-out*:

    orders      customers       orders.id is unique there, and not after the join
    id  cust    id  name
    1   7       7   a
                7   b
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from dbt_bcp.graph.axioms import Join
from dbt_bcp.graph.equality import is_pinned_by, keeps_equality
from dbt_bcp.graph.terms import (
    Call,
    Term,
    all_of,
    any_of,
    columns_in_order,
    conjuncts,
    is_not_null,
    replace_terms,
)
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.joins import Side, followable_sides, preserved_sides
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, guarded
from dbt_bcp.rules.rule import KeyRule, RowRule
from dbt_bcp.rules.simplify import simplify

_BOTH_SIDES = Reason("join_key", "the key reads both sides of the join")


def join_key(join: Join, rule: KeyRule, context: StepContext) -> Iterator[Step]:
    keys = _Keys(join, rule, context)
    if keys.matched is None:  # only rows without a partner count
        yield keys.unmatched_only()
        return
    drivers = keys.kept or keys.sides
    if len(keys.kept) == 2:
        yield from keys.merged_by_coalesce()
    else:
        one_sided = [side for side in drivers if keys.on_one_side(side) is not None]
        for side in one_sided:
            yield from keys.one_sided(side)
        if one_sided:
            return
        yield from map(keys.each_side_unique, drivers if not join.is_lateral else ())
    yield Step(tuple(map(keys.repeated_row, keys.sides)), _BOTH_SIDES)


class _Keys:
    def __init__(self, join: Join, rule: KeyRule, context: StepContext) -> None:
        self.join, self.rule, self.context = join, rule, context
        self.on = conjuncts(join.on)
        self.sides = followable_sides(join)
        # The sides whose rows count without a partner. If the guard rejects them, it is inner.
        self.kept = [side for side in preserved_sides(join) if self._counts_alone(side)]
        self.matched = simplify(guarded(rule, self.on), context.dialect)
        self.conditions = self.matched.guard if self.matched else ()

    def on_one_side(self, side: Side) -> tuple[Term, ...] | None:
        """The key in terms of one side alone, if the join's equalities allow that."""
        pairs = [] if self.kept else side.equalities(self.conditions)
        same = {
            other: own
            for own, other in pairs
            if type_of(own) == type_of(other) and self._stay_equal(self.rule.key, [other])
        }
        key = tuple(replace_terms(term, same) for term in self.rule.key)
        return None if any(map(side.other.reads, key)) else key

    def one_sided(self, side: Side) -> Iterator[Step]:
        own = Branch(Goal(side.own, KeyRule(self.on_one_side(side) or (), self._counting(side))))
        fan_out = self._partner_key(side.swapped(), ())
        if self._is_separable(side):
            yield Step((own, fan_out))
            return
        # Two matches need not agree on anything, so they are counted.
        counted = side.violated_by_match(RowRule((), self.conditions), self.context, at_least=2)
        yield Step((own, Branch(Goal(side.own, counted))))
        if not self.join.is_lateral:
            yield Step((own, fan_out.weakened("proof")))

    def each_side_unique(self, side: Side) -> Step:
        """If its part of the key tells this side's rows apart, the rest need only tell matches."""
        own_key = tuple(term for term in self.rule.key if not side.other.reads(term))
        own = Branch(Goal(side.own, KeyRule(own_key, self._counting(side))), "proof", _BOTH_SIDES)
        other_key = tuple(term for term in self.rule.key if side.swapped().only_own(term))
        return Step(
            (own, self._partner_key(side.swapped(), other_key).weakened("proof", _BOTH_SIDES))
        )

    def repeated_row(self, side: Side) -> Branch:
        """Two rows of one side that agree on all that the join and the key read of them."""
        key = [term for term in self.rule.key if side.only_own(term)]
        mixed = [term for term in self.rule.key if side.other.reads(term)]
        # A row without a partner arrives too, so the whole ON decides what it turns into.
        deciding = (*self.on, *self.rule.guard) if side in self.kept else self.conditions
        for term in deciding:
            if pair := side.equality(term):
                key.append(pair[0])
            elif side.other.reads(term) or (side in self.kept and term in self.on):
                mixed.append(term)
        key += filter(side.own.reads, columns_in_order(*mixed))
        branch = Branch(Goal(side.own, KeyRule(tuple(dict.fromkeys(key)), self._counting(side))))
        is_unknown = self.join.is_lateral or any(t.unknown for t in (*self.on, *self.rule.terms))
        is_same = not is_unknown and self._stay_equal(mixed, key)
        return branch if is_same else branch.weakened("proof", _BOTH_SIDES)

    def unmatched_only(self) -> Step:
        branches = []
        for side in self.kept:
            key = tuple(side.padded(term, self.context) for term in self.rule.key)
            branches.append(Branch(Goal(side.own, KeyRule(key, self._counting(side)))))
        gap = Reason("join_key", "the two sides' rows may share a key")
        return Step(
            tuple(branches), gap if len(branches) > 1 else None, "the join discards the bad rows"
        )

    def merged_by_coalesce(self) -> Iterator[Step]:
        """`coalesce(a.id, b.id)` after a full join on the ids is unique if each id is."""
        pair = self.sides[0].equality(self.on[0]) if len(self.on) == 1 else None
        if pair is None or type_of(pair[0]) != type_of(pair[1]):
            return
        if self.context.dialect.pads_with_defaults:  # COALESCE takes the padding for an id
            return
        for ids in (pair, pair[::-1]):
            merged = Call("Coalesce", ids)
            if self.rule == simplify(
                KeyRule((merged,), (is_not_null(merged),)), self.context.dialect
            ):
                rules = [KeyRule((key,), (is_not_null(key),)) for key in pair]
                goals = map(Goal, self.sides[0], rules)
                yield Step(tuple(map(Branch, goals)))

    def _partner_key(self, side: Side, key: tuple[Term, ...]) -> Branch:
        """No two of this side's rows match one partner, and agree on `key` too."""
        joined_on = [
            own for own, other in side.equalities(self.conditions) if is_pinned_by(own, other)
        ]
        guard = side.reaching(self.conditions, self.context)
        return Branch(Goal(side.own, KeyRule((*key, *joined_on), guard)))

    def _stay_equal(self, terms: Iterable[Term], parts: Collection[Term]) -> bool:
        return all(keeps_equality(term, parts, self.context.dialect) for term in terms)

    def _is_separable(self, side: Side) -> bool:
        """Whether the sides meet only in equalities, so that all matches of a row agree on them."""
        mixed = [t for t in self.conditions if side.own.reads(t) and side.other.reads(t)]
        pairs = side.equalities(mixed)
        is_plain = len(pairs) == len(mixed) and all(is_pinned_by(b, a) for a, b in pairs)
        return is_plain and not self.join.is_lateral

    def _counting(self, side: Side) -> tuple[Term, ...]:
        """When a row of this side gives a joined row that passes the guard."""
        if side not in self.kept:
            return side.reaching(self.conditions, self.context)
        protecting = side.protecting(self.rule.guard, self.context)
        shared = [term for term in self.rule.guard if side.other.reads(term) or term in protecting]
        own = tuple(term for term in self.rule.guard if term not in shared)
        if not shared:
            return own
        matches = all_of(side.reaching([*self.on, *shared], self.context))
        unmatched = side.unmatched(self.on, self.context)
        alone = all_of([unmatched, *(side.padded(term, self.context) for term in shared)])
        return (any_of([matches, alone]), *own)

    def _counts_alone(self, side: Side) -> bool:
        guard = RowRule((), self.rule.guard).map(lambda term: side.padded(term, self.context))
        return simplify(guard, self.context.dialect) is not None
