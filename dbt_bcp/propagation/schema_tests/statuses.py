"""Gives a test of the schema its status, and its rules at the sources."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.full_runs import full_runs
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.doubts import with_vars
from dbt_bcp.propagation.origin_goals import origins_by_node
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import DerivedRule, OriginResult, Outcome, Status, Stop, stop_of
from dbt_bcp.propagation.schema_tests.column_types import ColumnTypes, Copy
from dbt_bcp.propagation.schema_tests.demands import Asked, Broken, Verdict, of_names
from dbt_bcp.propagation.schema_tests.listings import Listings
from dbt_bcp.propagation.schema_tests.models import Models, stop
from dbt_bcp.propagation.schema_tests.reported_types import reports_copies_alike
from dbt_bcp.propagation.sites import TestSites
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.schema_rules import (
    SAME_COUNT,
    SchemaRule,
    implies,
    is_plain_name,
    read_schema_test,
)

Outcomes = Callable[[Origin, Status, Reason, Iterable[str]], Outcome]  # the last are the cites
_Decided = tuple[Verdict, frozenset[str]]  # and the models whose SQL says so

_UNREAD = "it has a `where`, a replaced macro, or an argument that is not a plain name or number"
_EVOLVES = ("append_new_columns", "sync_all_columns")


class SchemaTests:
    def __init__(
        self, graph: Graph, sites: TestSites, origins: tuple[Origin, ...], outcome: Outcomes
    ) -> None:
        self._project, self._sites, self._outcome = graph.project, sites, outcome
        self._graph, self._models = full_runs(graph), Models(graph)
        self._listings, self._types = Listings(self._models), ColumnTypes(self._models)
        self._on = origins_by_node(origins)
        self._names = {origin.unique_id: origin.name for origin in origins}

    def result(self, origin: Origin) -> OriginResult:
        node = origin.subjects[0]
        if self._project.nodes[node].materialized == "ephemeral":
            return self._kept(
                origin, stop(node, "table_config", "it is ephemeral: it has no table")
            )
        rule, crossed = self._rule(origin)
        if isinstance(rule, Stop):
            return self._kept(origin, rule)
        verdict, more = self._of_type(rule, node) if rule.types else self._of_names(rule, node)
        crossed |= more
        history = tuple(sorted(uid for uid in crossed if self._project.nodes[uid].keeps_history))
        if history and not isinstance(verdict, Stop):
            verdict = self._across(history, rule, verdict)
        if isinstance(verdict, Stop):
            return self._kept(origin, verdict)
        if isinstance(verdict, Broken):
            reason = Reason("always_violated", f"{self._project.label(node)} {verdict.words}")
            result = OriginResult(self._outcome(origin, "contradiction", reason, ()))
        else:
            result = self._answered(origin, verdict, history)
        return replace(result, with_vars=with_vars(self._graph, sorted(crossed)))

    def _rule(self, origin: Origin) -> tuple[SchemaRule | Stop, frozenset[str]]:
        test, nodes = origin.test, self._project.nodes
        unread = stop(origin.subjects[0], "not_about_rows", _UNREAD), frozenset[str]()
        if test.generic != SAME_COUNT:
            rule = read_schema_test(test)
            return (rule, frozenset()) if rule else unread
        parents = (nodes[uid] for uid in test.depends_on if uid in nodes)
        other = resolve_reference(str(test.arguments.get("compare_model")), parents)
        if not other or test.overridden or test.where or nodes[other].materialized == "ephemeral":
            return unread
        listing = self._listings[other]
        if listing.gap or listing.rests:
            words = "the SQL does not say how many columns it has"
            return listing.gap or stop(other, "unresolved_column", words), frozenset()
        count = len(listing.names)
        return SchemaRule("count", least=count, most=count), listing.crossed

    def _of_names(self, rule: SchemaRule, node: str) -> _Decided:
        listing = self._listings[node]
        return of_names(rule, listing, node), listing.crossed

    def _of_type(self, rule: SchemaRule, node: str) -> _Decided:
        """The test passes on a table without that column."""
        (name,) = rule.columns
        absence, crossed = self._of_names(SchemaRule("lacks", rule.columns), node)
        if isinstance(absence, Stop) or absence == []:
            return absence, crossed
        fields = self._models[node].relation.schema.fields
        spellings = [field.name for field in fields if field.name.lower() == name]
        if len(spellings) > 1:
            return stop(node, "unresolved_column", f"it has two columns named {name}"), crossed
        spelling = spellings[0] if spellings else self._models.graph.dialect.normalize(name)
        kind, more = self._types.of(node, spelling)
        verdict: Verdict
        if isinstance(kind, str):
            verdict = [] if kind in rule.types else Broken(f"has {name} as {kind}")
        elif isinstance(kind, Copy) and is_plain_name(kind.column):
            verdict = [Asked(kind.node, replace(rule, columns=(kind.column.lower(),)))]
        elif isinstance(kind, Copy):
            verdict = stop(kind.node, "unresolved_column", f"{kind.column} is no plain name")
        else:
            verdict = kind
        return verdict, crossed | more

    def _across(self, history: tuple[str, ...], rule: SchemaRule, verdict: Verdict) -> Verdict:
        """A table from earlier runs may pass where its SELECT would not, so only a pass carries."""
        if isinstance(verdict, Broken):
            words = f"it keeps its columns; after a full refresh the test's table {verdict.words}"
            return stop(history[0], "keeps_history", words)
        for uid in history:
            config = self._project.nodes[uid].config
            if rule.demand in ("count", "position") and config.get("on_schema_change") in _EVOLVES:
                return stop(uid, "keeps_history", "it adds new columns after those of earlier runs")
        if isinstance(verdict, list) and not all(map(self._covering, verdict)):
            return stop(history[0], "keeps_history", "it keeps the columns of earlier runs")
        return verdict

    def _answered(
        self, origin: Origin, asked: list[Asked], history: tuple[str, ...]
    ) -> OriginResult:
        if objection := next(filter(None, map(self._unlike_its_copies, asked)), None):
            return self._kept(origin, objection)
        cites = {test for each in asked for test in self._covering(each)}
        if left := [each for each in asked if not self._covering(each)]:
            return self._moved(origin, left, cites)
        words = f"the SQL of {self._project.label(origin.subjects[0])} guarantees it"
        if cites:
            words = f"guaranteed by {reasons.abridged(self._names[test] for test in cites)}"
        reason = reasons.resting_on(Reason("cannot_fail", words), history, self._project)
        outcome = self._outcome(origin, "covered" if cites else "proven", reason, cites)
        return OriginResult(replace(outcome, rests_on=history, is_redundant=not history))

    def _moved(self, origin: Origin, asked: list[Asked], cites: set[str]) -> OriginResult:
        options, is_repeat = self._sites.options, self._sites.is_staging(origin.subjects[0])
        for node, _ in asked:
            if objection := self._sites.why_not_testable(node):
                return self._kept(origin, stop_of(node, "test", objection))
            if options.only_new and is_repeat:
                objection = Reason("only_new", "a test there would only repeat this one")
                return self._kept(origin, stop_of(node, "test", objection))
        is_error = origin.severity == options.severity == "error"
        rules = tuple(
            DerivedRule(
                node=node,
                rule=rule,
                severity="error" if is_error else "warn",
                strength="exact",
                origins=(origin.unique_id,),
                is_repeat=is_repeat,
            )
            for node, rule in asked
        )
        places = reasons.abridged(self._project.label(node) for node, _ in asked)
        reason = Reason("tested_upstream", f"tested at {places}")
        outcome = self._outcome(origin, "moved", reason, cites)
        is_redundant = rules[0].severity == origin.severity
        return OriginResult(replace(outcome, is_sufficient=True, is_redundant=is_redundant), rules)

    def _unlike_its_copies(self, asked: Asked) -> Stop | None:
        """Why what the adapter lists of a source may not be what a model reads from it."""
        uid, project = asked.node, self._project
        if not reports_copies_alike(project):
            words = f"on {project.adapter}, a copy is not known to have the columns that it lists"
            return stop(uid, "unknown_type" if asked.rule.types else "unresolved_column", words)
        if any(mark in (project.nodes[uid].relation_name or "(") for mark in "('*"):
            return stop(uid, "external_table", "it is a file or a pattern, and not one table")
        if hook := stored_tables(project).written_by_others.get(uid):
            return stop(uid, "hook", hook)
        return None

    def _covering(self, asked: Asked) -> set[str]:
        """The tests of the source that together state what is asked of it, if some do."""
        origins = (origin for origin in self._on.get(asked.node, ()) if origin.gives_facts)
        stated = [(o.unique_id, rule) for o in origins if (rule := read_schema_test(o.test))]
        parts = [asked.rule]
        if asked.rule.demand in ("has", "lacks"):
            parts = [replace(asked.rule, columns=(name,)) for name in asked.rule.columns]
        tests = [next((uid for uid, rule in stated if implies(rule, p)), "") for p in parts]
        return set(tests) if all(tests) else set()

    def _kept(self, origin: Origin, why: Stop) -> OriginResult:
        reason = reasons.movement("kept", False, (), (why,), self._project)
        return OriginResult(replace(self._outcome(origin, "kept", reason, ()), stops=(why,)))
