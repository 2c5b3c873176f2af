"""The whole pass: every origin gets its status, and the rules of all are minimised together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.looked_up import looked_up
from dbt_bcp.project.nodes import CatalogEntry
from dbt_bcp.project.project import Project
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.cache.keys import CacheKeys
from dbt_bcp.propagation.cache.results import ResultCache, key_of
from dbt_bcp.propagation.contradictions import Clashes, clashes
from dbt_bcp.propagation.merging import with_alternatives_merged
from dbt_bcp.propagation.minimising import minimised
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import (
    DerivedRule,
    KeyVerdict,
    Options,
    OriginResult,
    Outcome,
    Progress,
    Propagation,
)
from dbt_bcp.propagation.twins import same_table
from dbt_bcp.propagation.unique_keys import unique_keys
from dbt_bcp.rules.lookups import as_lookup_rule
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import RowRule
from dbt_bcp.rules.schema_rules import SchemaRule


def propagate(
    graph: Graph,
    options: Options,
    cache: ResultCache | None = None,
    progress: Progress = lambda done, total: None,
    *,
    surveys: bool = True,
    judges_keys: bool = False,
) -> Propagation:
    """Push each selected origin to its earliest points.

    Unless it `surveys` the project for `opaque` and `doubts`, it lowers only what the origins read.
    If it `judges_keys`, it says what guarantees each selected `unique_key`.
    """
    run = _Run(graph, options, cache or ResultCache())
    keys = [origin for origin in run.propagator.keys if _is_selected(origin, options)]
    chosen = [origin for origin in run.propagator.origins if _is_selected(origin, options)]
    chosen += keys if options.unique_keys else []
    keyed = {origin.subjects for origin in keys if judges_keys}
    judged = [origin for origin in run.propagator.keys if origin.subjects in keyed]
    results, verdicts = [], {}
    for origin in chosen:
        results.append(run.result(origin))
        progress(len(results), len(chosen) + len(judged))
    for origin in judged:
        verdicts[origin.unique_id] = run.verdict(origin)
        progress(len(chosen) + len(verdicts), len(chosen) + len(judged))
    results = [*run.with_clashes(results)]
    found = {result.outcome.unique_id: result.outcome for result in results}
    by_node = _by_node(results)
    surveyed = graph.project.nodes.items() if surveys else ()
    models = {uid: run.summary(uid) for uid, node in surveyed if not node.is_raw}
    crossed = [run.summary(uid) for uid in {uid for result in results for uid in result.crossed}]
    return Propagation(
        outcomes=tuple(found.values()),
        rules=run.fewest(rule for node in sorted(by_node) for rule in by_node[node]),
        opaque=tuple(sorted((uid, model.opaque) for uid, model in models.items() if model.opaque)),
        clashes={r.outcome.unique_id: r.clash_at for r in results if r.clash_at},
        unique_keys=tuple(unique_keys(verdicts, found, run.propagator.by_id, graph.project)),
        doubts=(
            *_doubts(models.values(), crossed),
            *_with_todays_columns(graph.project, found.values()),
            *_ceilings_without_size(graph.project, by_node),
        ),
    )


def outcomes(graph: Graph, is_wanted: Callable[[Origin], bool]) -> tuple[Outcome, ...]:
    """The wanted origins' outcomes. Unlike a whole pass, this lowers only what they read."""
    run = _Run(graph, Options(), ResultCache())
    results = [run.result(origin) for origin in run.propagator.origins if is_wanted(origin)]
    return tuple(result.outcome for result in run.with_clashes(results))


def _is_selected(origin: Origin, options: Options) -> bool:
    if options.selected is None or origin.unique_id in options.selected:
        return True
    return origin.kind != "test" and not options.selected.isdisjoint(origin.subjects)


class _Summary(NamedTuple):
    name: str
    opaque: str | None
    placeholders: tuple[str, ...]
    variables: tuple[str, ...]


class _Run:
    """The parts of a pass, each of which an earlier run may have done."""

    def __init__(self, graph: Graph, options: Options, cache: ResultCache) -> None:
        self.propagator = Propagator(graph, options)
        self._graph, self._cached = self.propagator.graph, cache.get_or_compute
        self._keys = CacheKeys(self._graph, options, self.propagator.origins, cache)

    def result(self, origin: Origin) -> OriginResult:
        scanned = sorted(self.propagator.pushdown.sites.huge_tables.scanned_for(origin.name))
        return self._cached(
            lambda: (self._keys.of_origin(origin), scanned), lambda: self.propagator.result(origin)
        )

    def verdict(self, key: Origin) -> KeyVerdict:
        return self._cached(
            lambda: ("verdict", self._keys.of_origin(key)), lambda: self.propagator.verdict(key)
        )

    def summary(self, uid: str) -> _Summary:
        def compute() -> _Summary:
            found = self._graph.relation(uid)
            return _Summary(found.name, found.opaque, found.placeholders, found.variables)

        return _Summary(*self._cached(lambda: ("summary", self._keys.of_query(uid)), compute))

    def fewest(self, rules: Iterable[DerivedRule]) -> tuple[DerivedRule, ...]:
        """The rules to test, by node. A seed and a source that are one table share theirs."""
        project = self._graph.project
        tables: dict[object, list[DerivedRule]] = {}
        for rule in rules:
            tables.setdefault((same_table(rule.node, project), rule.window), []).append(rule)
        kept = (
            with_alternatives_merged(self._minimised((*on,)), project) for on in tables.values()
        )
        placed = (_on_its_lookup(rule) for on in kept for rule in on)
        return tuple(sorted(placed, key=lambda rule: rule.node))

    def _minimised(self, rules: tuple[DerivedRule, ...]) -> tuple[DerivedRule, ...]:
        if len(rules) < 2:
            return rules
        dialect = self._graph.dialect
        return self._cached(
            lambda: ("minimised", repr(dialect), key_of(rules)), lambda: minimised(rules, dialect)
        )

    def with_clashes(self, results: Sequence[OriginResult]) -> Iterator[OriginResult]:
        """Tests can clash where they stand, or where their rules meet upstream."""
        subjects = dict.fromkeys(node for result in results for node in result.outcome.nodes)
        places = [(node, self._clashes_among(rules)) for node, rules in _by_node(results).items()]
        places += [(node, self._clashes_at(node)) for node in subjects]
        found = {test: (node, others) for node, each in places for test, others in each}
        for result in results:
            outcome = result.outcome
            if outcome.unique_id in found and outcome.status in ("moved", "partial", "kept"):
                node, others = found[outcome.unique_id]
                outcome = replace(
                    outcome,
                    status="contradiction",
                    reason=reasons.clash(node, others, self._graph.project, self.propagator.names),
                    code="conflicting_tests",
                    cites=others,
                    stops=(),
                    is_sufficient=False,
                    is_redundant=False,
                    rests_on=(),
                )
                result = OriginResult(outcome, clash_at=node)
            yield result

    def _clashes_at(self, node: str) -> Clashes:
        def compute() -> Clashes:
            rules = self.propagator.origin_goals.rules_at(node)
            return clashes([(o.unique_id, rule) for o, rule in rules], self._graph.dialect)

        return self._cached(lambda: ("clashes", self._keys.of_tested_node(node)), compute)

    def _clashes_among(self, derived: tuple[DerivedRule, ...]) -> Clashes:
        dialect = self._graph.dialect
        rules = tuple(
            (r.origins[0], r.rule)
            for r in derived
            if r.strength in ("exact", "necessary") and not isinstance(r.rule, SchemaRule)
        )
        if len(rules) < 2:
            return ()
        return self._cached(lambda: (repr(dialect), key_of(rules)), lambda: clashes(rules, dialect))


def _by_node(results: Iterable[OriginResult]) -> dict[str, tuple[DerivedRule, ...]]:
    rules: dict[str, list[DerivedRule]] = {}
    for result in results:
        for rule in result.rules:
            rules.setdefault(rule.node, []).append(rule)
    return {node: tuple(found) for node, found in rules.items()}


def _on_its_lookup(derived: DerivedRule) -> DerivedRule:
    if derived.window or not isinstance(derived.rule, RowRule):
        return derived
    rule = as_lookup_rule(derived.node, derived.rule)
    return replace(derived, node=rule.wanted.node, rule=rule) if rule else derived


def _doubts(models: Iterable[_Summary], crossed: Iterable[_Summary]) -> Iterator[str]:
    if filled := [model for model in models if model.placeholders]:
        count = sum(len(model.placeholders) for model in filled)
        columns = "1 column" if count == 1 else f"{count} columns"
        yield (
            f"Macros that look at the warehouse filled {columns} with NULL "
            f"in {reasons.abridged(model.name for model in filled)}. No rule passes through "
            "those. If the columns exist, compile against a schema that has them."
        )
    if with_vars := [model for model in crossed if model.variables]:
        names = reasons.abridged(name for model in with_vars for name in model.variables)
        through = reasons.abridged(model.name for model in with_vars)
        yield (
            f"Results that pass through {through} hold for "
            f"this compile's value of the var {names}. Run propagate again when that changes."
        )


def _with_todays_columns(project: Project, found: Iterable[Outcome]) -> Iterator[str]:
    tested = {uid for o in found if o.status not in ("kept", "unsupported") for uid in o.nodes}
    above = (project.nodes[uid] for uid in tested.union(*map(project.ancestors, tested)))
    lookups = ((node, looked_up(node, project)) for node in above)
    passed = (node.label for node, each in lookups if each.is_any and not each.decides_rows)
    if through := reasons.abridged(passed):
        yield (
            f"Results that pass through {through} hold while the tables that macros look up there "
            "keep their columns. When those change, build, compile and run propagate again."
        )


def _ceilings_without_size(project: Project, tested: Iterable[str]) -> Iterator[str]:
    def lacks_size(uid: str) -> bool:
        settings, entry = project.settings(uid), project.nodes[uid].catalog or CatalogEntry(())
        sizes = (settings.max_rows, entry.rows), (settings.max_bytes, entry.bytes)
        known = [size is not None for most, size in sizes if most is not None]
        return bool(known) and not any(known)

    if unsized := reasons.abridged(project.label(uid) for uid in tested if lacks_size(uid)):
        yield f"No catalog gives the size of {unsized}, so no size ceiling applies."
