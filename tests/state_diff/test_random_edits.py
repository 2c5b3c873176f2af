"""Random edits to random pipelines, run on DuckDB: every model that differs there was reported.

`EDITS=5000` makes a long run, and `FIRST_EDIT` says which seed it starts from.
"""

import os
import random
from dataclasses import replace
from threading import Timer

import duckdb
import pytest
from sqlglot.errors import SqlglotError

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.propagation.pipelines import SOURCES, random_pipeline, random_rows
from tests.state_diff.mutations import mutated, restyled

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


def load(connection, rng, pipeline):
    columns = ", ".join(f"{name} {kind}" for name, kind in pipeline.columns.items())
    datasets = [random_rows(rng, pipeline.kinds) for _ in range(3)]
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


def missed(connection, seed):
    """The models that differ and were not reported; None if none differs."""
    rng = random.Random(seed)
    base, name = pipeline_of(rng)
    head = base
    try:
        for _ in range(rng.choice([1, 1, 2])):
            head = edited(head, name, lambda sql: mutated(rng, sql))
    except SqlglotError:
        return None
    load(connection, rng, base)
    states = base.project(), head.project()
    before = built(connection, states[0])
    if not all(isinstance(rows, list) for rows in before.values()):
        return None
    (watchdog := Timer(5, connection.interrupt)).start()  # an edited recursion may never end
    after = built(connection, states[1])
    watchdog.cancel()
    differing = [model for model, rows in after.items() if rows != before[model]]
    if not differing:
        return None
    found = review(*map(Graph, states))
    impacts, changed = found.simulation.impacts, {change.name for change in found.changes}
    reported = changed | {impact.name for impact in impacts}
    if any(impact.code == "duplicate_column" for impact in impacts):
        differing = differing[:1]  # only DuckDB builds it, and so reaches the models below
    may_fail = changed | {impact.name for impact in impacts if impact.effect != "changes"}
    return [
        f"seed {seed}: {model} ({after[model]})\n{base}\n{name} becomes: {head.models[name]}"
        for model in differing
        if model not in (may_fail if isinstance(after[model], duckdb.BinderException) else reported)
    ]


def test_every_model_that_differs_is_reported(connection):
    results = [found for seed in SEEDS if (found := missed(connection, seed)) is not None]
    assert [miss for found in results for miss in found] == []
    assert len(results) > len(SEEDS) / 3


def test_layout_comments_and_table_aliases_are_no_change():
    for seed in SEEDS[::2]:
        base, name = pipeline_of(random.Random(seed))
        found = review(Graph(base.project()), Graph(edited(base, name, restyled).project()))
        assert (found.changes, found.simulation.impacts) == ((), ()), f"seed {seed}: {base}"
