"""Every claim, checked by execution on random pipelines.

`PIPELINES=50000` makes a long run, and `FIRST_PIPELINE` says which seed it starts from.
"""

import os
import random

import pytest

from tests.propagation.claims import trials
from tests.propagation.pipelines import random_pipeline, random_rows
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

DATASETS = 4


def check_pipelines(engine):
    """A pipeline counts only if it builds on some dataset."""
    wanted = int(os.environ.get("PIPELINES", 100))
    first = seed = int(os.environ.get("FIRST_PIPELINE", 0))
    built = 0
    while built < wanted:
        rng = random.Random(seed)
        pipeline = random_pipeline(rng, engine.dialect)
        datasets = [random_rows(rng, pipeline.kinds) for _ in range(DATASETS)]
        tried = [*trials(pipeline, datasets, engine)]
        assert not any(tried), f"seed {seed}: {next(filter(None, tried))[0]}"
        built, seed = built + bool(tried), seed + 1
        assert seed - first < 2 * built + 20, "most pipelines do not build"


def test_on_duckdb():
    with duckdb_engine() as engine:
        check_pipelines(engine)


@pytest.mark.postgres
def test_on_postgres():
    with postgres_server() as port, postgres_engine(port) as engine:
        check_pipelines(engine)
