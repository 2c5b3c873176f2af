"""A run that remembers gives what a fresh one does, whatever changed in between."""

import random

import pytest
from msgspec import structs

from dbt_bcp.api.cache import result_cache
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from tests.projects import generic, make_project
from tests.propagation.pipelines import random_pipeline


def run(project, cache=None):
    graph = Graph(project)
    return propagate(graph, Options(), Means(cache)), graph


@pytest.mark.parametrize("seed", range(25))
def test_a_changed_model_or_test(seed):
    rng = random.Random(seed)
    pipeline, first = random_pipeline(rng), ResultCache({})
    other = random_pipeline(rng, kinds=pipeline.kinds)
    run(pipeline.project(), first)
    if seed % 2:
        pipeline.models["m0"] = other.models["m0"]
    else:
        del pipeline.tests[-1]
    project = pipeline.project()
    assert run(project, ResultCache(first.used))[0] == run(project)[0]


def shop(stg="select * from @orders", mart="select * from @stg"):
    tests = [generic("not_null", "mart", "id"), generic("unique", "other", "id")]
    models = {"stg": stg, "mart": mart, "other": "select * from @orders"}
    return make_project(models, {"orders": None}, tests)


def test_only_what_a_change_reaches_is_lowered():
    first = ResultCache({})
    run(shop(), first)
    _, graph = run(shop(stg="select * from @orders where id > 0"), ResultCache(first.used))
    assert "model.shop.mart" in graph._relations
    assert "model.shop.other" not in graph._relations


def test_a_change_behind_a_hard_coded_name():
    first, mart = ResultCache({}), "select * from main.stg"
    run(shop(mart=mart), first)
    result, _ = run(shop("select * from @orders where id > 0", mart), ResultCache(first.used))
    assert result.outcomes[0].status == "proven"


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:40] + b"x" + b[41:], lambda _: b""]
)
def test_a_damaged_file_is_rebuilt(tmp_path, damage):
    project = structs.replace(shop(), root=tmp_path, target_path=tmp_path)

    def cached():
        with result_cache(project, is_enabled=True, is_whole=True) as cache:
            return run(project, cache)[0]

    expected = cached()
    (file,) = tmp_path.iterdir()
    intact = file.read_bytes()
    file.write_bytes(damage(intact))
    assert cached() == expected
    assert file.read_bytes() == intact
