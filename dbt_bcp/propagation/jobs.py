"""The parts of a pass. Each is a pure function of its key, so it can be cached or sent away."""

from __future__ import annotations

from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.graph.terms import nodes_searched, runs_read
from dbt_bcp.propagation.cache.keys import CacheKeys
from dbt_bcp.propagation.contradictions import Clashes, clashes
from dbt_bcp.propagation.doubts import summary_of
from dbt_bcp.propagation.merging import with_alternatives_merged
from dbt_bcp.propagation.minimising import minimised
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import DerivedRule, KeyVerdict, OriginResult, QuerySummary
from dbt_bcp.rules.lookups import as_lookup_rule
from dbt_bcp.rules.render.forms import RuleForms, forms_of
from dbt_bcp.rules.rule import RowRule, Rule

T_co = TypeVar("T_co", covariant=True)


class Job(Protocol[T_co]):
    def key(self, keys: CacheKeys) -> object:
        """All that its result depends on."""

    def run(self, propagator: Propagator) -> T_co: ...


class Propagate(Struct, frozen=True):
    origin: str

    def key(self, keys: CacheKeys) -> object:
        return keys.of_origin(self.origin)

    def run(self, propagator: Propagator) -> OriginResult:
        return propagator.result(propagator.by_id[self.origin])


class JudgeKey(Struct, frozen=True):
    origin: str

    def key(self, keys: CacheKeys) -> object:
        return keys.of_origin(self.origin)

    def run(self, propagator: Propagator) -> KeyVerdict:
        return propagator.verdict(propagator.by_id[self.origin])


class Summarise(Struct, frozen=True):
    node: str

    def key(self, keys: CacheKeys) -> object:
        return keys.of_sql(self.node)

    def run(self, propagator: Propagator) -> QuerySummary:
        return summary_of(propagator.graph, self.node)


class FindClashesAt(Struct, frozen=True):
    """Among the tests that stand on a node."""

    node: str

    def key(self, keys: CacheKeys) -> object:
        return keys.of_tested_node(self.node)

    def run(self, propagator: Propagator) -> Clashes:
        rules = propagator.origin_goals.rules_at(self.node)
        return clashes([(o.unique_id, rule) for o, rule in rules], propagator.graph.dialect)


class FindClashesAmong(Struct, frozen=True):
    """Among the rules that meet on a node upstream, each with its origin."""

    rules: tuple[tuple[str, Rule], ...]

    def key(self, keys: CacheKeys) -> object:
        return keys.of_project, self.rules

    def run(self, propagator: Propagator) -> Clashes:
        return clashes(self.rules, propagator.graph.dialect)


class Minimise(Struct, frozen=True):
    """The fewest tests for the rules on one table, and how each is written."""

    rules: tuple[DerivedRule, ...]

    def key(self, keys: CacheKeys) -> object:
        terms = [term for derived in self.rules for term in derived.rule.terms]
        nodes = {*(d.node for d in self.rules), *nodes_searched(*terms), *runs_read(*terms)}
        return self.rules, [*map(keys.of_sql, sorted(nodes))]

    def run(self, propagator: Propagator) -> tuple[tuple[DerivedRule, RuleForms], ...]:
        project, rules = propagator.project, self.rules
        rules = minimised(rules, propagator.graph.dialect) if len(rules) > 1 else rules
        kept = map(_on_its_lookup, with_alternatives_merged(rules, project))
        return tuple((d, forms_of(project.nodes[d.node], d.rule, project, d.window)) for d in kept)


def _on_its_lookup(derived: DerivedRule) -> DerivedRule:
    if derived.window or not isinstance(derived.rule, RowRule):
        return derived
    rule = as_lookup_rule(derived.node, derived.rule)
    return replace(derived, node=rule.wanted.node, rule=rule) if rule else derived
