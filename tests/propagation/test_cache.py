"""A run that remembers gives what a fresh one does, whatever changed in between."""

import random

import pytest
from msgspec import structs

from dbt_bcp.api.cache import result_cache
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.documents import documents_in
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import CatalogEntry
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from tests.projects import generic, make_project, plain_macros
from tests.propagation.pipelines import random_pipeline

MIDDLE = {"middle": "select * from @stg"}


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


def shop(stg="select * from @orders", mart="select * from @stg", more=(), **settings):
    tests = [generic("not_null", "mart", "id"), generic("unique", "other", "id")]
    models = {"stg": stg, "mart": mart, "other": "select * from @orders"}
    return make_project(models | dict(more), {"orders": None}, tests, **settings)


def test_only_what_a_change_reaches_is_lowered():
    first = ResultCache({})
    run(shop(), first)
    _, graph = run(shop(stg="select * from @orders where id > 0"), ResultCache(first.used))
    assert "model.shop.mart" in graph._relations
    assert "model.shop.other" not in graph._relations


def lowered(graph):
    return {relation.name for relation in graph.lowered_models}


def test_a_parent_that_no_rule_enters_is_not_lowered_again():
    def project(where):
        mart = f"select stg.id from @stg left join @other on stg.id = other.id {where}"
        return shop(mart=mart, more={"other": "select * from @far", "far": "select 1 as id"})

    run(project(""), first := ResultCache({}))
    result, graph = run(project("where stg.id > 0"), ResultCache(first.used))
    assert lowered(graph) == {"mart"}
    assert result == run(project("where stg.id > 0"))[0]


def test_a_document_upstream_is_remembered():
    def project(where):
        stg = "select id, id ->> 'a' as a from @orders"
        return shop(stg, f"select cast(id as text) as id from @middle {where}", MIDDLE)

    run(project(""), first := ResultCache({}))
    result, graph = run(project("-- edited"), ResultCache(first.used))
    assert result == run(project("-- edited"))[0]
    assert "id" in documents_in(graph).found["model.shop.mart"]


def test_models_that_name_each_other_are_lowered_in_order():
    def project(where):
        more = {"other": "select * from main.stg"}
        return shop("select * from main.other", f"select * from @stg {where}", more)

    run(project(""), first := ResultCache({}))
    result, graph = run(project("where id < 0 or id is null"), ResultCache(first.used))
    assert lowered(graph) == {"mart", "stg", "other"}
    assert result == run(project("where id < 0 or id is null"))[0]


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


def lowered_again(before, after):
    """The models that a run on `after` lowers, once `before` is in the cache."""
    run(before, first := ResultCache({}))
    result, graph = run(after, ResultCache(first.used))
    assert result == run(after)[0]
    return {after.label(uid) for uid in graph._relations if not after.nodes[uid].is_raw}


def with_macros(project, **bodies):
    macros = plain_macros(bodies)
    return structs.replace(project, macros=macros)


@pytest.mark.parametrize(
    ("call", "edited", "again"),
    [
        ("outer()", "unused", set()),
        ("outer()", "outer", {"stg", "mart"}),
        ("outer()", "inner", {"stg", "mart"}),
        ("context['out' ~ 'er']()", "unused", {"stg", "mart"}),
        ("outer()", "ref", {"stg", "mart", "other"}),
        ("outer()", "get_incremental_merge_sql", {"stg", "mart", "other"}),
    ],
)
def test_a_macro_counts_only_where_it_may_be_called(call, edited, again):
    project = shop(stg=(f"select {{{{ {call} }}}} from @orders", "select * from @orders"))
    bodies = {"outer": "{{ inner() }}", "inner": "*"}
    changed = with_macros(project, **bodies | {edited: "* "})
    assert lowered_again(with_macros(project, **bodies), changed) == again


@pytest.mark.parametrize(("rows", "again"), [(20, set()), (10**10, {"stg", "mart", "other"})])
def test_a_size_counts_only_over_a_ceiling(rows, again):
    def sized(rows):
        return shop(overrides={"orders": {"catalog": CatalogEntry((("id", "int"),), rows)}})

    assert lowered_again(sized(10), sized(rows)) == again


def test_a_policy_or_a_new_model_changes_no_other_result():
    assert lowered_again(shop(), shop(config={"policies": {"on_drop": "block"}})) == set()
    assert lowered_again(shop(), shop(more={"new": "select * from @orders"})) == {"new"}


@pytest.mark.parametrize("first", ["stg", "mart"])
def test_a_name_of_a_later_model_closes_no_cycle(first):
    graph = Graph(shop(stg="select * from @orders where id not in (select id from main.mart)"))
    graph.relation(f"model.shop.{first}")
    scans = (a for a in graph.relation("model.shop.mart").axioms if isinstance(a, Scan))
    assert [scan.relation.id for scan in scans] == ["model.shop.stg"]
