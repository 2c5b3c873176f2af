"""Every claim, checked by execution on random pipelines over several runs.

`PIPELINES=20000` makes a long run, and `FIRST_PIPELINE` says which seed it starts from.
"""

import os
import random
from collections import Counter

import pytest

from tests.history.claims import VARIANTS, Claims
from tests.history.histories import random_history
from tests.history.random_pipelines import random_pipeline
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

HISTORIES = 2


def trial(seed, dialect):
    """A pipeline, how it is propagated, and its histories. Each seed tries one of the variants."""
    rng = random.Random(seed)
    pipeline = random_pipeline(rng, dialect)
    how = {"is_built": rng.random() < 0.5, "variants": [rng.choice(VARIANTS)]}
    return pipeline, how, [random_history(rng, pipeline) for _ in range(HISTORIES)]


def check_pipelines(engine):
    """A pipeline counts only if it builds in some run."""
    wanted = int(os.environ.get("PIPELINES", 60))
    first = seed = int(os.environ.get("FIRST_PIPELINE", 0))
    built, tally = 0, Counter()
    while built < wanted:
        pipeline, how, histories = trial(seed, engine.dialect)
        claims = Claims(pipeline, **how)
        claim = next(claims.refuted(histories, engine), None)
        assert claim is None, f"seed {seed}: {claim}"
        built, seed, tally = built + bool(claims.tally["runs"]), seed + 1, tally + claims.tally
        assert seed - first < 2 * built + 20, "most pipelines do not build"
    assert min(tally["batch alarms"], tally["inductions"]) >= wanted // 10, tally


def test_on_duckdb():
    with duckdb_engine() as engine:
        check_pipelines(engine)


@pytest.mark.postgres
def test_on_postgres():
    with postgres_server() as port, postgres_engine(port) as engine:
        check_pipelines(engine)
