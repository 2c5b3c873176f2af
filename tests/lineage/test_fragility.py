"""Degrees, reach and entropy, and the columns that nothing uses."""

import json
import shutil
from collections import Counter
from math import log2

import duckdb
import pytest
from msgspec import structs

from dbt_bcp.api.analysis import Analysis, load
from dbt_bcp.api.metrics import metrics
from dbt_bcp.api.simulate import simulate
from dbt_bcp.cli import main
from dbt_bcp.evolution.scenario import parse_scenario
from dbt_bcp.lineage import fragility
from dbt_bcp.project.resources import Exposure, SemanticElement, SemanticModel
from tests.projects import generic, make_project

SOURCES = {"a": {"id": "int", "x": "int", "y": "int"}}
DIAMOND = {
    "s": "select id, x, y from @a",
    "left_": "select id, x from @s",
    "right_": "select id from @s where x > 0",
    "m": "select l.x from @left_ l join @right_ r on l.id = r.id",
    "end_": "select count(*) as n from @m",
}
STAR = {"s": "select * from @a", "m": "select id, y from @s"}


def ranking(models, **more):
    return metrics(Analysis(make_project(models, SOURCES, **more)), top=None)


def scores(models, **more):
    found = ranking(models, **more)
    return {score.column or score.label: score for score in (*found.columns, *found.models)}


def test_a_drop_reaches_what_reads_it_and_all_that_is_skipped_behind_a_break():
    found = scores(DIAMOND | {"s": "select * from @a"})
    degrees = {name: (s.degree, s.transitive_degree) for name, s in found.items()}
    assert degrees == {
        "id": (1, 5),
        "x": (1, 5),
        "y": (1, 1),
        "s": (2, 4),
        "left_": (1, 2),
        "right_": (1, 2),
        "m": (1, 1),
        "end_": (0, 0),
    }
    assert list(found)[:4] == ["id", "x", "y", "s"]
    assert scores(DIAMOND)["y"].transitive_degree == 5  # s names it, and so breaks


def assert_counts_as_simulate_does(analysis, top=None):
    found = metrics(analysis, top=top)
    for score in (*found.columns, *found.models):
        event = {"drop": f"{score.label}.{score.column}"}
        event = event if score.column else {"drop_table": score.label}
        result = simulate(analysis, parse_scenario({"events": [event]}))
        reached = {*(i.unique_id for i in result.impacts), *result.downstream} - {score.unique_id}
        kinds = Counter(uid.partition(".")[0] for uid in reached)
        assert (score.transitive_degree, score.tests, score.exposures) == (
            kinds["model"] + kinds["snapshot"],
            kinds["test"] + kinds["unit_test"],
            kinds["exposure"],
        ), event
    weights = [(s.transitive_degree, s.exposures, s.tests) for s in found.columns]
    assert weights == sorted(weights, reverse=True)
    return found


def test_each_count_is_that_of_the_simulation():
    models = {
        **DIAMOND,
        "star": "select * from @a",
        "py": "@star",
        "behind": "select 1 as one from @py",
        "unused_item": "with c as (select id, y from @star) select id from c",
        "last": "select id from @unused_item",
        "by_name": "select x from main.m",
    }
    on = {"m": "x", "end_": "n", "star": "y", "last": "id", "behind": "one"}
    tests = [generic("not_null", model, column) for model, column in on.items()]
    project = make_project(models, SOURCES, tests, exposures=on_s(Exposure))
    found = assert_counts_as_simulate_does(Analysis(project))
    assert metrics(Analysis(project), top=2).columns == found.columns[:2]


def test_so_are_those_of_the_sample(built_sample):
    assert_counts_as_simulate_does(load(built_sample.root), top=8)


def test_only_what_can_be_among_the_top_is_simulated(monkeypatch):
    dropped, real = [], fragility.drop_reach
    monkeypatch.setattr(fragility, "drop_reach", lambda *a: dropped.append(a[-1].node) or real(*a))
    project = make_project({**DIAMOND, "n": "select z from @b"}, {**SOURCES, "b": {"z": "int"}})
    metrics(Analysis(project), top=1)
    assert set(dropped) == {"source.shop.raw.a", "model.shop.s"}


def test_a_seed_that_is_read_as_a_source_is_ranked_once_and_is_not_unused():
    project = make_project({"m": "select x from @a"}, SOURCES)
    source = project.nodes["source.shop.raw.a"]
    names = {"unique_id": "seed.shop.a", "resource_type": "seed", "source_name": None}
    nodes = {**project.nodes, "seed.shop.a": structs.replace(source, **names)}
    found = metrics(Analysis(structs.replace(project, nodes=nodes)), top=None)
    assert [score.label for score in found.columns] == ["raw.a"] * 3
    assert {column.column for column in found.unnamed} == {"id", "y"}


def test_entropy_is_that_of_the_paths_to_each_model():
    paths = [1, 1, 2, 2]  # from s to left_, right_, m and end_
    found = scores(DIAMOND)
    assert found["s"].entropy == round(-sum(n / 6 * log2(n / 6) for n in paths), 2)
    assert found["y"].entropy == found["end_"].entropy == 0


def test_a_value_reaches_only_the_tests_on_it_and_rows_reach_all():
    tests = [generic("not_null", "m", "x"), generic("not_null", "end_", "n")]
    models = {"m": "select x from @a where y > 0", "end_": "select count(*) as n from @m"}
    found = scores(models, tests=tests)
    assert (found["id"].tests, found["x"].tests, found["y"].tests) == (0, 1, 2)


def test_what_lies_behind_an_opaque_model_is_possible():
    found = scores({"py": "@a", "m": "select 1 as one from @py", "n": "select x from @a"})
    assert (found["x"].transitive_degree, found["x"].possible) == (3, 2)


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ({}, (5, ())),
        ({"on_drop": "block"}, (1, ("s",))),
        ({"sources": {"raw.a": {"on_drop": "block"}}}, (1, ("s",))),
        ({"models": {"m": {"on_drop": "block"}}}, (4, ("m",))),
        ({"models": {"m": {"on_rename": "block"}}}, (5, ())),
        ({"models": {"right_": {"clauses": {"where": {"on_drop": "block"}}}}}, (5, ("right_",))),
    ],
)
def test_reach_ends_at_block_policies(policies, expected):
    found = scores(DIAMOND, config={"policies": policies})["x"]
    assert (found.reach, found.blockers, found.transitive_degree) == (*expected, 5)


def test_models_that_name_each_other_are_still_scored():
    found = scores({"p": "select x from main.q", "q": "select x from @p"})
    assert found["p"].transitive_degree == found["q"].transitive_degree == 1


def on_s(kind, **fields):
    identity = {"unique_id": "x.shop.e", "name": "e", "package": "shop"}
    return {"x.shop.e": kind(**identity, depends_on=("model.shop.s",), **fields)}


INCREMENTAL = ("select id, y from @s {% if is_incremental() %} where x > 0 {% endif %}", STAR["m"])
MEASURE = {"model": "model.shop.s", "elements": (SemanticElement("measure", "total", "x * 2"),)}


@pytest.mark.parametrize(
    ("models", "more", "expected"),
    [
        ({"m": "select id, y from @a"}, {}, ("unused", ())),
        (STAR, {}, ("unused", ("s",))),
        ({**STAR, "n": "select count(*) as n from @s"}, {}, ("unused", ("s",))),
        ({**STAR, "mart": "select * from @s"}, {}, ("exposed", ("mart",))),
        (STAR, {"materialized": {"s": "table"}}, ("exposed", ("s",))),
        (STAR, {"exposures": on_s(Exposure)}, ("exposed", ("s",))),
        (STAR, {"tests": [generic("not_null", "s", "x", name="t")]}, ("tested", ("t",))),
        ({**STAR, "py": "@s"}, {}, ("possible", ("py",))),
        ({**STAR, "m": INCREMENTAL}, {}, ("possible", ("m",))),
        ({**STAR, "n": "select 1 as one -- @s"}, {}, ("possible", ("n",))),
        ({**STAR, "n": "select x from a"}, {}, ("possible", ("n",))),
        ({**STAR, "n": "select my_hash(s) as h from @s s"}, {}, None),
        ({**STAR, "n": "select id from (select distinct * from @s) d"}, {}, None),
        ({**STAR, "n": "select id from (select * from @s union all select 1, 2, 3) u"}, {}, None),
        ({**STAR, "n": "with c as (select id, x from @s) select id from c"}, {}, None),
        (STAR, {"overrides": {"a": {"loaded_at_field": "x"}}}, None),
        (STAR, {"overrides": {"s": {"config": {"unique_key": ["X"]}}}}, None),
        (STAR, {"overrides": {"s": {"contract_enforced": True}}}, None),
        (STAR, {"semantic_models": on_s(SemanticModel, **MEASURE)}, None),
    ],
)
def test_unused_is_said_only_when_shown(models, more, expected):
    found = {c.column: (c.verdict, c.because) for c in ranking(models, **more).unnamed}
    assert found.get("x") == expected


def test_the_report_says_when_columns_may_be_missing():
    found = metrics(Analysis(make_project(STAR, {"a": None})))
    assert [score.column for score in found.columns] == ["id", "y"]
    assert "no catalog entry for 1 table (raw.a)" in found.report()


def test_the_samples_unused_columns_are_those_that_duckdb_can_do_without(built_sample, tmp_path):
    analysis = load(built_sample.root)
    project, found = analysis._project, metrics(analysis, top=None)
    (database,) = built_sample.root.glob("*.duckdb")
    resources = [*project.nodes.values(), *project.tests.values()]
    queries = [resource.compiled_code for resource in resources if resource.compiled_code]
    fields = {(uid, node.loaded_at_field) for uid, node in project.nodes.items()}
    needless = set()
    with duckdb.connect(shutil.copy(database, tmp_path)) as connection:
        for score in found.columns:
            table = project.nodes[score.unique_id].relation_name
            connection.execute(f"begin; alter table {table} drop column {score.column}")
            try:
                for query in queries:
                    connection.execute(f"describe select * from ({query}\n)")
                needless.add((score.unique_id, score.column))
            except duckdb.BinderException:
                pass
            connection.execute("rollback")
    unused = {(c.unique_id, c.column) for c in found.unnamed if c.verdict == "unused"}
    assert unused
    assert unused == needless - fields


def test_the_command(built_sample, capsys):
    common = ["metrics", "--project-dir", str(built_sample.root)]
    assert main([*common, "--select", "source:shop.orders", "--top", "2", "--format", "json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [column["label"] for column in report["columns"]] == ["shop.orders"] * 2
    assert (report["version"], report["models"]) == (1, [])
    assert main([*common, "--format", "markdown"]) == 0
    assert "| `stg_orders` | 3 | 5 |" in capsys.readouterr().out
    assert main([*common, "--top", "0"]) == 2


def test_a_broken_freshness_check_skips_no_model():
    models = {"stg": "select id from @orders", "mart": "select id from @stg"}
    sources = {"orders": {"id": "int", "synced": "timestamp"}}
    project = make_project(models, sources, overrides={"orders": {"loaded_at_field": "synced"}})
    scores = metrics(Analysis(project)).columns
    assert {score.column: score.transitive_degree for score in scores} == {"id": 2, "synced": 0}
