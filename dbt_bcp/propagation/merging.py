"""Rules of one table that a person would write as one test, and that one scan can check."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from dbt_bcp.project.project import Project
from dbt_bcp.propagation.minimising import merged
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.propagation.writable import length_of, why_not_writable
from dbt_bcp.rules.alternatives import as_range, under_either_guard
from dbt_bcp.rules.render.english import SHORT
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import RowRule


def with_alternatives_merged(rules: Iterable[DerivedRule], project: Project) -> list[DerivedRule]:
    """The halves of a BETWEEN become one rule, and then so do rules that differ in their guards."""

    def range_(one: DerivedRule, other: DerivedRule) -> DerivedRule | None:
        if {*one.origins}.isdisjoint(other.origins):
            return None
        return _both(one, other, as_range, project.config.propagate.max_length, project)

    def guards(one: DerivedRule, other: DerivedRule) -> DerivedRule | None:
        dialect = dialect_of(project)
        return _both(one, other, lambda a, b: under_either_guard(a, b, dialect), SHORT, project)

    return _folded(_folded(rules, range_), guards)


def _folded(
    rules: Iterable[DerivedRule], both: Callable[[DerivedRule, DerivedRule], DerivedRule | None]
) -> list[DerivedRule]:
    kept: list[DerivedRule] = []
    for new in rules:
        for index, old in enumerate(kept):
            if found := both(old, new):
                kept[index] = found
                break
        else:
            kept.append(new)
    return kept


def _both(
    one: DerivedRule,
    other: DerivedRule,
    combine: Callable[[RowRule, RowRule], RowRule | None],
    longest: int,
    project: Project,
) -> DerivedRule | None:
    if not isinstance(one.rule, RowRule) or not isinstance(other.rule, RowRule):
        return None
    if _kind(one) != _kind(other) or not (rule := combine(one.rule, other.rule)):
        return None
    if length_of(rule, project) > longest or why_not_writable(one.node, rule, project, one.window):
        return None
    is_shared = one.is_shared or other.is_shared or one.origins != other.origins
    return replace(merged(one, other), rule=rule, is_shared=is_shared)


def _kind(derived: DerivedRule) -> object:
    return derived.node, derived.severity, derived.strength in ("exact", "necessary")
