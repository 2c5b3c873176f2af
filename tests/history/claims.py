"""Plays histories in a warehouse, and checks every claim of propagation after each run.

A run goes as `dbt build` does, except that nothing is skipped: the generated tests on sources,
then each model with the generated tests on it, then the users' tests.
"""

import datetime
import re
from collections import Counter
from typing import NamedTuple

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import query_sql
from tests.history.models import template
from tests.history.warehouse import Warehouse, at
from tests.propagation.claims import (
    bare,
    claims_all,
    contradicted_rows,
    crashes,
    failures,
    refuted_claims,
    rules_of,
)

# What is tried beside the defaults: the other compile, and the two ways to ask for warnings.
VARIANTS = ("recompiled", "strict", "cross_history")
_REF = re.compile(r"""\bref\(['"](\w+)""")


class _Played(NamedTuple):
    """What one run did."""

    fails: dict  # for each test, whether it found rows, or its error
    whole: set  # the models that it built from nothing
    is_broken: bool  # a model or a user's test gave an error


class Claims:
    """What propagation says of a pipeline, compiled before or after its first build.

    `tally` counts what the histories put to the proof.
    """

    def __init__(self, pipeline, *, is_built=False, variants=VARIANTS, selected=None):
        self.pipeline, self.project = pipeline, pipeline.project(is_built)
        graph, options = Graph(self.project), Options(selected=selected)
        self.result = propagate(graph, options, surveys=False)
        self.tally = Counter(outcome.status for outcome in self._on_history(self.result))

        self._results, self._recompiled = {"default": self.result}, None
        if "recompiled" in variants:
            other = Graph(pipeline.project(not is_built))
            self._recompiled = propagate(other, options, surveys=False), other.project
        if "strict" in variants:
            strict = Options(selected=selected, strict=True)
            self._results["strict"] = propagate(graph, strict, surveys=False)
        if "cross_history" in variants:
            config = {"models": {name: {"cross_history": True} for name in pipeline.models}}
            crossing = Graph(pipeline.project(is_built, config))
            self._results["cross_history"] = propagate(crossing, options, surveys=False)

        self._own = {f"test.shop.{name}": bare(sql) for name, sql in pipeline.queries.items()}
        self._generated = {}
        for result in self._results.values():
            self._own |= contradicted_rows(result, pipeline, self.project)
            self._generated |= _queries(result, self.project)
        self._queries = self._own | self._generated

    def refuted(self, histories, engine):
        """Yields a description of each false claim."""
        if self._recompiled:
            one, other = _summary(self.result, self.project), _summary(*self._recompiled)
            if one != other:
                yield f"two compiles differ:\n{one - other}\n{other - one}\n{self.pipeline}"
        for history in histories:
            warehouse, past = Warehouse(self.pipeline, engine), []
            for count, run in enumerate(history, 1):
                played = self._play(run, warehouse, engine)
                self.tally["broken runs" if played.is_broken else "runs"] += 1
                for claim in () if played.is_broken else self._refuted_by(played, past):
                    yield "\n".join(map(str, [claim, self.pipeline, *history[:count]]))
                past.append(played)

    def _play(self, run, warehouse, engine):
        def tests_after(model):
            return {
                key: at(run.tested_at, rendered(sql, warehouse, run.tested_at))
                for key, sql in self._generated.items()
                if self._runs_after(key[0], sql) == model
            }

        warehouse.start(run)
        fails, whole, is_broken = _failures_at_once(engine, tests_after(None)), set(), False
        for name in self.pipeline.models:
            is_whole = not warehouse.is_incremental(name)
            try:
                warehouse.build(name)
                whole |= {name} if is_whole else set()
            except engine.error:
                is_broken = True
            fails |= _failures_at_once(engine, tests_after(name))
        own = _failures_at_once(engine, {k: at(run.built_at, q) for k, q in self._own.items()})
        is_broken |= any(isinstance(found, Exception) for found in own.values())
        return _Played(fails | own, whole, is_broken)

    def _runs_after(self, node, sql):
        """The last model that a test depends on. One on a source must need none."""
        if self.project.nodes[node].is_raw:
            return None
        return max(_REF.findall(sql), key=[*self.pipeline.models].index)

    def _refuted_by(self, played, past):
        fails = played.fails
        if crashed := crashes(fails, self._queries):
            yield from crashed
            return
        for variant, result in self._results.items():
            excused = {
                o.unique_id for o in result.outcomes if self._excuse(o, result, played, past)
            }
            for claim in refuted_claims(
                result, fails, variant != "default", self._queries, excused
            ):
                yield f"{claim}\noptions: {variant}"
            if variant == "default":
                self._count(played, excused)

    def _excuse(self, outcome, result, played, past):
        """Whether it rests on stored rows that an earlier run gave reason to doubt."""
        runs = [*past, played]
        whole_at = (
            max(index for index, run in enumerate(runs) if _name(table) in run.whole)
            for table in outcome.rests_on
        )
        earlier = past[min(whole_at, default=len(past)) :]
        if earlier and self.pipeline.is_inductive(outcome.name):
            return bool(earlier[-1].fails[outcome.unique_id])
        generated = [(rule.node, rule.rule) for rule in rules_of(outcome, result)]
        tests = [outcome.unique_id, *outcome.cites, *generated]
        return any(run.is_broken or any(map(run.fails.get, tests)) for run in earlier)

    def _count(self, played, excused):
        """Only the claims about stored rows, in runs that added to some.

        An alarm is a generated test that failed, and a batch alarm one that looks up a table.
        An assurance is that an origin does not fail alone; an induction is one with `rests_on`.
        """
        stored = {name for name, model in self.pipeline.nodes.items() if model.keeps_history}
        for outcome in self._on_history(self.result) if stored - played.whole else ():
            rules = rules_of(outcome, self.result)
            alarms = [(r.node, r.rule) for r in rules if played.fails[r.node, r.rule]]
            self.tally["alarms"] += bool(alarms)
            self.tally["batch alarms"] += any("bcp_this" in self._generated[key] for key in alarms)
            if claims_all(outcome) and not any(map(played.fails.get, outcome.cites)):
                kind = "inductions" if outcome.rests_on else "assurances"
                self.tally[f"excused {kind}" if outcome.unique_id in excused else kind] += 1

    def _on_history(self, result):
        """The outcomes of the tests on, or downstream of, an incremental model or a snapshot."""
        reached = set()
        for name, model in self.pipeline.nodes.items():
            if model.keeps_history or reached.intersection(model.parents):
                reached.add(name)
        return [o for o in result.outcomes if self.pipeline.written[o.name]["on"] in reached]


def _queries(result, project):
    return {
        (rule.node, rule.rule): query_sql(project.nodes[rule.node], rule.rule, project)
        for rule in result.rules
    }


def _summary(result, project):
    queries = _queries(result, project)
    statuses = {(outcome.name, outcome.status) for outcome in result.outcomes}
    return statuses | {(queries[rule.node, rule.rule], rule.severity) for rule in result.rules}


def rendered(sql, warehouse, now):
    return template(sql).render(
        ref=lambda name: name,
        source=lambda _, table: table,
        run_started_at=datetime.datetime.fromisoformat(str(now)),
        modules={"datetime": datetime},
        bcp_this=_name,
        bcp_has_columns=lambda unique_id, names: warehouse.has_columns(_name(unique_id), names),
        bcp_is_incremental=lambda unique_id: warehouse.is_incremental(_name(unique_id)),
    )


def _name(unique_id):
    return unique_id.rpartition(".")[2]


def _failures_at_once(engine, queries):
    """One statement is cheaper than several. Only if it fails is each query run alone."""
    numbers = {sql: number for number, sql in enumerate(dict.fromkeys(queries.values()))}
    union = " union all ".join(f"select {n} from ({sql}\n) q" for sql, n in numbers.items())
    try:
        found = engine.rows(union) if union else []
    except engine.error:
        return failures(engine, queries)
    return {key: (numbers[sql],) in found for key, sql in queries.items()}
