"""The fewest rules that catch as much: equivalent ones merge, and implied ones are omitted."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Column, all_of, nodes_searched
from dbt_bcp.propagation.placing import MOST_ALTERNATIVES, Placement
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.rules.alternatives import under_any_guard
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.implication import implies
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Strength
from dbt_bcp.rules.schema_rules import SchemaRule


def with_guards_joined(placements: Iterable[Placement], dialect: Dialect) -> list[Placement]:
    """One test's row rules that differ only in their guards, as after a diamond, become one."""
    groups: dict[object, list[Placement]] = {}
    for placement in _strongest(dict.fromkeys(placements)):
        node, rule, path, _ = placement
        is_safe = not any(can_raise(term, dialect) for term in rule.terms)
        is_plain = is_safe and not all_of(rule.guard).exists_count
        key = (node, rule.violation, path) if isinstance(rule, RowRule) and is_plain else placement
        groups.setdefault(key, []).append(placement)
    return [joined for group in groups.values() for joined in _joined(group, dialect)]


def _strongest(placements: Collection[Placement]) -> list[Placement]:
    """A rule that is necessary along one path is so, by whatever other path it arrives."""
    necessary = {(p.node, p.rule) for p in placements if p.path.is_necessary}
    return [p for p in placements if p.path.is_necessary or (p.node, p.rule) not in necessary]


def _joined(group: list[Placement], dialect: Dialect) -> list[Placement]:
    rule = group[0].rule
    if not 1 < len(group) <= MOST_ALTERNATIVES or not isinstance(rule, RowRule):
        return group
    rules = [RowRule(rule.violation, placed.rule.guard) for placed in group]
    return [group[0]._replace(rule=under_any_guard(rules, dialect))]


def minimised(rules: Iterable[DerivedRule], dialect: Dialect) -> tuple[DerivedRule, ...]:
    """The fewest of one table's rules that catch all that they do together."""
    distinct: dict[object, DerivedRule] = {}
    for derived in rules:
        key = _identity(derived.rule)
        distinct[key] = merged(distinct[key], derived) if key in distinct else derived
    return tuple(_reduced([*distinct.values()], dialect))


def _identity(rule: Rule | SchemaRule) -> object:
    if isinstance(rule, SchemaRule):
        return rule
    if isinstance(rule, KeyRule):
        return frozenset(rule.key), frozenset(rule.guard)
    return frozenset(rule.terms)


def _reduced(rules: Sequence[DerivedRule], dialect: Dialect) -> list[DerivedRule]:
    """Shorter rules come first, so of two equivalent ones the shorter stays."""
    kept: list[DerivedRule] = []
    columns = {derived.rule: all_of(derived.rule.terms).columns for derived in rules}
    for new in sorted(rules, key=lambda derived: sum(term.size for term in derived.rule.terms)):
        own = columns[new.rule]
        for old in [old for old in kept if not own or not own.isdisjoint(columns[old.rule])]:
            covers, is_covered = _implies(new, old, dialect), _implies(old, new, dialect)
            if covers and is_covered:
                new = merged(old, new)
            elif is_covered and _is_as_severe(old, new):
                new = _catching(old, new)
            elif covers and _is_as_severe(new, old):
                new = _catching(new, old)
            else:
                continue
            kept.remove(old)
        kept.append(new)
    return kept


def _implies(stronger: DerivedRule, weaker: DerivedRule, dialect: Dialect) -> bool:
    # A rule about another column is no stronger, whatever the solver would take to say so.
    one, other = stronger.rule, weaker.rule
    if isinstance(one, RowRule) and isinstance(other, RowRule):
        is_alike = all_of(one.violation).columns <= all_of(other.violation).columns
    elif isinstance(one, KeyRule) and isinstance(other, KeyRule):
        # A key on a hash implies one on its input, but that is the one people can read.
        is_alike = all(isinstance(term, Column) or term in other.key for term in one.key)
    else:
        return False
    return is_alike and _read_by(one) <= _read_by(other) and implies(one, other, dialect)


def _read_by(rule: Rule) -> set[object]:
    return {*all_of(rule.terms).columns, *nodes_searched(*rule.terms)}


def _is_as_severe(one: DerivedRule, other: DerivedRule) -> bool:
    return one.severity == "error" or other.severity == "warn"


def merged(first: DerivedRule, second: DerivedRule) -> DerivedRule:
    origins = {*first.origins, *second.origins}
    return replace(
        first,
        severity=first.severity if _is_as_severe(first, second) else second.severity,
        strength=_weakest(first.strength, second.strength),
        origins=tuple(sorted(origins)),
        catches=tuple(sorted({*first.catches, *second.catches} - origins)),
        assumes=tuple(sorted({*first.assumes, *second.assumes})),
        is_repeat=first.is_repeat and second.is_repeat,
    )


def _catching(stronger: DerivedRule, weaker: DerivedRule) -> DerivedRule:
    caught = {*stronger.catches, *weaker.origins, *weaker.catches} - {*stronger.origins}
    is_repeat = stronger.is_repeat and weaker.is_repeat
    return replace(stronger, catches=tuple(sorted(caught)), is_repeat=is_repeat)


def _weakest(first: Strength, second: Strength) -> Strength:
    if {first, second} == {"necessary", "sufficient"}:
        return "neither"
    return max(first, second, key=get_args(Strength).index)
