"""Skipping loses nothing, on random pipelines and data.

`PIPELINES=5000` makes a long run, and `FIRST_PIPELINE` says which seed it starts from.
"""

import dataclasses
import os
import random
from collections import Counter

from msgspec.structs import replace

from dbt_bcp.project.config.settings import parse_config
from dbt_bcp.project.run_results import NodeResult, RunResults
from tests.history import claims as history_claims
from tests.history import random_pipelines as history_pipelines
from tests.history.histories import random_history
from tests.history.warehouse import Warehouse, at
from tests.propagation import claims
from tests.propagation.pipelines import SOURCES, random_pipeline, random_rows
from tests.skipping.builds import decided, derived, stopped_by, tagged, tags_for, written
from tests.warehouses.engines import duckdb_engine

CONFIGS = [
    *[{}] * 5,
    {"propagate": {"severity": "warn"}},
    {"propagate": {"only_new": True}},
    {"propagate": {"stop_at": "staging"}},
    {"propagate": {"strict": True}},
    {"propagate": {"exclude": ["test0"]}},
    {"sources": {"raw.t1": {"where": "b > 1"}}},
    {"sources": {"raw.t2": {"ignore": True}}},
    {"models": {"m0": {"ignore": True}}},
]


def seeds(default):
    first = int(os.environ.get("FIRST_PIPELINE", 0))
    return range(first, first + int(os.environ.get("PIPELINES", default)))


def layered_pipeline(rng):
    """With tests that cover one another."""
    pipeline = random_pipeline(rng, kinds=("int", "text"))
    nodes = [*SOURCES, *pipeline.models]
    for name, parent in (("copy", rng.choice(nodes)), ("mart", "copy")):
        pipeline.models[name] = f"select * from @{parent} where {rng.choice(['true', 'b > 1'])}"
        nodes.append(name)
    test = rng.choice([{"not_null": "s"}, {"unique": "a"}, {"relationships": "b"}])
    to = rng.choice(nodes)
    for index, on in enumerate([*rng.sample(nodes, 2), "copy", "mart"]):
        severity = rng.choice(["error", "error", "error", "warn"])
        pipeline.add_test(f"same{index}", on, severity=severity, to=to, **test)
    if rng.random() < 0.3:  # it covers a test of `side`, and waits for another node too
        pipeline.models["side"] = "select * from @t3"
        other = rng.choice(nodes)
        sql = f"select 1 from @t3 c left join @{other} o on c.a = o.a where c.b is null"
        pipeline.add_test("two_parents", "t3", singular=sql)
        pipeline.add_test("one_parent", "side", not_null="b")
    return pipeline


def with_readers(pipeline):
    """A model below each node, for its tests to stop."""
    readers = {f"of_{name}": f"select 1 from @{name}" for name in (*SOURCES, *pipeline.models)}
    return dataclasses.replace(pipeline, models=pipeline.models | readers)


def tampered(rng):
    def change(test):
        return rng.choice([*[test] * 18, None, replace(test, severity="warn")])

    return change


def unnoticed(skipped, failed, project):
    """Whether no `failed` test that it relies on is as severe, and stops all the same models.

    Any other that fails does so by luck, and would hide a wrong decision.
    """
    test, named = project.tests[skipped.unique_id], {each.name for each in skipped.relies_on}
    return not any(
        other.severity in ("error", test.severity)
        and stopped_by(test, project) <= stopped_by(other, project)
        for other in failed
        if other.name in named
    )


def test_a_test_that_runs_fails_whenever_a_skipped_one_would():
    tally = Counter()
    with duckdb_engine() as engine:
        for seed in seeds(25):
            rng = random.Random(seed)
            pipeline, config = layered_pipeline(rng), rng.choice(CONFIGS)
            project = replace(with_readers(pipeline).project(), config=parse_config(config))
            propagation = derived(project)
            project = written(project, tampered(rng), propagation)
            decisions = decided(project, None, propagation)
            tally.update(why.code for why in decisions.must_run.values())
            queries = {
                uid: claims.without_jinja(test.compiled_code)
                if test.is_generated
                else claims.bare(pipeline.queries[test.name])
                for uid, test in project.tests.items()
            }
            engine.rows(claims.fresh_sources(pipeline))
            for rows in (random_rows(rng) for _ in range(3)):
                try:
                    engine.rows(f"{claims.load(rows)};{claims._build(pipeline)}")
                except engine.error:
                    continue
                fails = history_claims._failures_at_once(engine, queries)
                if any(isinstance(found, Exception) for found in fails.values()):
                    continue
                ran = [project.tests[uid] for uid in decisions.must_run if fails[uid]]
                for uid in filter(fails.get, decisions.skippable):
                    tally[decisions.skippable[uid].status] += 1
                    is_lost = unnoticed(decisions.skippable[uid], ran, project)
                    assert not is_lost, f"seed {seed}: {uid}\n{config}\n{pipeline}\n{rows}"
    kinds = ("moved", "covered", "stops_less", "less_severe", "not_written")
    assert all(tally[kind] for kind in kinds), tally


class Build:
    """One `dbt build`, in which a failing test stops models. An `is_bare` one runs no test."""

    def __init__(self, pipeline, project, warehouse, engine, run, is_bare):
        self.pipeline, self.project, self.engine, self.run = pipeline, project, engine, run
        self.warehouse, self.is_bare = warehouse, is_bare
        self.results, self.failed, self.missed, self.is_broken = {}, [], [], False
        self.done = {uid for uid, node in project.nodes.items() if node.is_raw}
        self.waiting = [*project.tests.values()]
        warehouse.start(run)
        self.test()
        for uid, node in project.nodes.items():
            errors = (test for test in self.failed if test.severity == "error")
            is_stopped = any(uid in stopped_by(test, project) for test in errors)
            if not node.is_raw and {*node.depends_on} <= self.done and not is_stopped:
                self.build(node)
                self.test()

    def build(self, node):
        try:
            self.warehouse.build(node.name)
        except self.engine.error:
            self.is_broken = True
            return
        self.done.add(node.unique_id)
        self.results[node.unique_id] = NodeResult(
            status="success", compiled_code=node.compiled_code
        )

    def test(self):
        ready = {test.unique_id: test for test in self.waiting if {*test.depends_on} <= self.done}
        self.waiting = [test for test in self.waiting if test.unique_id not in ready]
        queries = {uid: at(self.run.built_at, self.sql(test)) for uid, test in ready.items()}
        for uid, fails in history_claims._failures_at_once(self.engine, queries).items():
            test = ready[uid]
            self.is_broken |= isinstance(fails, Exception)
            if "dbt_bcp_skip" in test.tags or self.is_bare:
                self.missed += [test] if fails and not self.is_bare else []
                continue
            self.failed += [test] if fails else []
            status = "fail" if fails else "pass"
            self.results[uid] = NodeResult(status=status, compiled_code=test.compiled_code)

    def sql(self, test):
        if test.is_generated:
            return history_claims.rendered(test.compiled_code, self.warehouse, self.run.built_at)
        return claims.bare(self.pipeline.queries[test.name])


def test_that_holds_run_after_run():
    """The tags are written anew after each run, from its results alone."""
    tally = Counter()
    with duckdb_engine() as engine:
        for seed in seeds(25):
            rng = random.Random(seed)
            pipeline = history_pipelines.random_pipeline(rng, "duckdb")
            project = pipeline.project(is_built=True)
            tests = {
                uid: replace(test, compiled_code=test.compiled_code or "select")
                for uid, test in project.tests.items()
            }
            propagation = derived(project)
            project = written(replace(project, tests=tests), propagation=propagation)
            warehouse, last = Warehouse(pipeline, engine), None
            for number, run in enumerate(history := random_history(rng, pipeline)):
                decisions = decided(project, last, propagation)
                project = tagged(project, tags_for(decisions))
                is_bare = rng.random() < (0.2 if number else 0.4)
                build = Build(pipeline, project, warehouse, engine, run, is_bare)
                if build.is_broken:
                    break
                tally["inductions"] += sum(bool(t.pass_tag) for t in decisions.skippable.values())
                tally.update(why.code for why in decisions.must_run.values())
                for test in build.missed:
                    is_lost = unnoticed(decisions.skippable[test.unique_id], build.failed, project)
                    story = "\n".join(map(str, [pipeline, *history]))
                    assert not is_lost, f"seed {seed}: {test.name} at {run.tested_at}\n{story}"
                last = RunResults(results=build.results)
    assert all(tally[kind] for kind in ("inductions", "needs_a_pass", "keeps_history")), tally
