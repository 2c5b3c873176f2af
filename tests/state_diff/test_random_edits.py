"""Random edits to random pipelines, run on DuckDB: every model that differs there was reported.

`EDITS=5000` makes a long run, and `FIRST_EDIT` says which seed it starts from.
"""

import os
import random
from contextlib import suppress
from dataclasses import replace
from threading import Timer
from typing import NamedTuple

import duckdb
import pytest
from sqlglot.errors import SqlglotError

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.propagation.pipelines import SOURCES, random_pipeline, random_rows
from tests.state_diff.mutations import OF_THE_ROWS, mutated, refactored, restyled

FIRST = int(os.environ.get("FIRST_EDIT", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("EDITS", 100)))


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect(config={"threads": 1, "memory_limit": "500MB"}) as connection:
        connection.execute("create schema raw")
        yield connection


def edited(pipeline, name, edit):
    """The pipeline with `edit` applied to one model's SQL, in which `@t` is written `ref_t`."""
    sql = edit(pipeline.models[name].replace("@", "ref_")).replace("ref_", "@")
    return replace(pipeline, models={**pipeline.models, name: sql})


def pipeline_of(rng):
    """Without tests, and with a model that sqlglot has printed, so that only edits differ."""
    pipeline = replace(random_pipeline(rng), tests=[])
    name = rng.choice([*pipeline.models])
    return edited(pipeline, name, restyled), name


def load(connection, rng, pipeline, datasets=3):
    columns = ", ".join(f"{name} {kind}" for name, kind in pipeline.columns.items())
    datasets = [random_rows(rng, pipeline.kinds) for _ in range(datasets)]
    for table in SOURCES:
        connection.execute(f"create or replace table raw.{table} ({columns})")
        rows = [row for dataset in datasets for row in dataset[table]]
        cells = [", ".join("null" if v is None else f"'{v}'" for v in row) for row in rows]
        if rows:
            connection.execute(f"insert into raw.{table} values ({'), ('.join(cells)})")


def built(connection, project):
    """Each model's rows, or its error. A model below one that fails is left out."""
    results = {}
    for node in (node for node in project.nodes.values() if not node.is_raw):
        parents = (project.nodes[uid] for uid in node.depends_on)
        if all(p.is_raw or isinstance(results.get(p.name), list) for p in parents):
            try:
                connection.execute(f"create or replace table {node.name} as {node.compiled_code}")
                found = connection.execute(f"select columns(*)::text from {node.name}")
            except duckdb.Error as error:
                results[node.name] = error
                continue
            names = [column[0] for column in found.description]
            rows = (sorted(zip(names, map(repr, row), strict=True)) for row in found.fetchall())
            results[node.name] = [sorted(names), *sorted(rows)]
    return results


def built_in_time(connection, project):
    (watchdog := Timer(5, connection.interrupt)).start()  # an edited recursion may never end
    results = built(connection, project)
    watchdog.cancel()
    return results


class Trial(NamedTuple):
    """One edit of a random pipeline, built in both states."""

    states: tuple
    before: dict
    after: dict
    words: str

    @property
    def differing(self):
        return [
            model
            for model in self.before
            if self.after.get(model) not in (None, self.before[model])
        ]

    def reviewed(self):
        return review(*map(Graph, self.states))


def trial(connection, seed, edit):
    """None if the base does not build, or the edit is no SQL."""
    rng = random.Random(seed)
    base, name = pipeline_of(rng)
    try:
        head = edit(rng, base, name)
    except SqlglotError:
        return None
    load(connection, rng, base)
    states = base.project(), head.project()
    before = built(connection, states[0])
    if not all(isinstance(rows, list) for rows in before.values()):
        return None
    after = built_in_time(connection, states[1])
    edits = [f"{m} becomes: {sql}" for m, sql in head.models.items() if base.models.get(m) != sql]
    return Trial(states, before, after, "\n".join([f"seed {seed}: {base}", *edits]))


def mutate(rng, pipeline, name, among=None):
    for _ in range(rng.choice([1, 1, 2])):
        pipeline = edited(pipeline, name, lambda sql: mutated(rng, sql, among))
    return pipeline


def refactor(rng, pipeline, name):
    models = {key: sql.replace("@", "ref_") for key, sql in pipeline.models.items()}
    moved = refactored(rng, models, name)
    head = replace(pipeline, models={k: sql.replace("ref_", "@") for k, sql in moved.items()})
    return mutate(rng, head, rng.choice([*moved])) if rng.random() < 0.25 else head


def missed(tried, found):
    """The models that differ and were not reported."""
    differing, impacts = tried.differing, found.simulation.impacts
    changed = {change.name for change in found.changes}
    reported = changed | {impact.name for impact in impacts}
    if any(impact.code == "duplicate_column" for impact in impacts):
        differing = differing[:1]  # only DuckDB builds it, and so reaches the models below
    may_fail = changed | {impact.name for impact in impacts if impact.effect != "changes"}
    return [
        f"{model} ({tried.after[model]})\n{tried.words}"
        for model in differing
        if model
        not in (may_fail if isinstance(tried.after[model], duckdb.BinderException) else reported)
    ]


def test_every_model_that_differs_is_reported(connection):
    trials = (trial(connection, seed, mutate) for seed in SEEDS)
    results = [missed(tried, tried.reviewed()) for tried in trials if tried and tried.differing]
    assert [miss for found in results for miss in found] == []
    assert len(results) > len(SEEDS) / 3


def test_no_model_that_is_called_equivalent_differs(connection):
    misses, equivalent = [], 0
    for tried in filter(None, (trial(connection, seed, refactor) for seed in SEEDS[::2])):
        found = tried.reviewed()
        misses += missed(tried, found)
        equivalent += bool(found.equivalent)
    assert misses == []
    assert equivalent > len(SEEDS) / 10


def has_repeats(rows):
    values = [value for row in rows[1:] for name, value in row if name == "a" and value != "None"]
    return len(set(values)) < len(values)


def repeating_mutants(connection, seed):
    """Of a model in which `a` is unique, with enough rows to show that this is not by chance."""
    rng = random.Random(seed)
    pipeline = random_pipeline(rng)
    base = edited(replace(pipeline, tests=[], models={"m0": pipeline.models["m0"]}), "m0", restyled)
    load(connection, rng, base, datasets=7)
    for index, table in enumerate(SOURCES):
        connection.execute(f"update raw.{table} set a = 3 * rowid + {index}")
    before = built(connection, base.project())["m0"]
    for _ in range(8 if isinstance(before, list) and len(before) > 8 else 0):
        if has_repeats(before):
            return
        with suppress(SqlglotError):
            head = mutate(rng, base, "m0", OF_THE_ROWS)
            after = built_in_time(connection, head.project())["m0"]
            if isinstance(after, list) and has_repeats(after):
                found = review(Graph(base.project()), Graph(head.project()))
                if "a" not in {change.column for change in found.changes}:
                    yield found, f"seed {seed}: {base}\nm0 becomes: {head.models['m0']}"


def test_every_mutant_whose_rows_repeat_is_called_a_fan_out_or_possible(connection):
    mutants = [each for seed in SEEDS[::2] for each in repeating_mutants(connection, seed)]
    for found, words in mutants:
        kinds = {change.kind for change in found.grain} - {"row_loss"}
        assert kinds or found.possible_repeats or found.unanalysed, words
    assert len(mutants) > len(SEEDS) / 25


def test_layout_comments_and_table_aliases_are_no_change():
    for seed in SEEDS[::2]:
        base, name = pipeline_of(random.Random(seed))
        found = review(Graph(base.project()), Graph(edited(base, name, restyled).project()))
        assert (found.changes, found.simulation.impacts) == ((), ()), f"seed {seed}: {base}"
