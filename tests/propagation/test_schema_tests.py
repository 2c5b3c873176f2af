"""Tests that a column exists or has a type. DuckDB's own list of columns is the oracle."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import duckdb
import jinja2
import pytest
import yaml

from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from tests.projects import generic, make_project

CASES = yaml.safe_load(Path(__file__).with_name("schema_tests.yml").read_text())
# The macro behind each short name, and its first argument.
TESTS = {
    "exists": ("expect_column_to_exist", "column_name"),
    "contains": ("expect_table_columns_to_contain_set", "column_list"),
    "lacks": ("expect_table_columns_to_not_contain_set", "column_list"),
    "set": ("expect_table_columns_to_match_set", "column_list"),
    "list": ("expect_table_columns_to_match_ordered_list", "column_list"),
    "count": ("expect_table_column_count_to_equal", "value"),
    "between": ("expect_table_column_count_to_be_between", "min_value"),
    "as_many_as": ("expect_table_column_count_to_equal_other_table", "compare_model"),
    "type": ("expect_column_values_to_be_of_type", "column_name"),
    "types": ("expect_column_values_to_be_in_type_list", "column_name"),
}
# What the sources `t` and `u` may hold when the tests run.
SHAPES = [
    ("a int, b int", "a int"),
    ("B int, A int", "a bigint, c int"),
    ("a bigint, b text, c int", "a int, b int"),
    ("a int", "a double"),
]
STALE = {"t": {"b": "DATE", "a": "DATE", "gone": "DATE"}, "u": {"a": "DATE"}}
EXISTS = {"exists": "a"}


def schema_test(spec, on="m", **options):
    (short, value), *others = spec.items()
    macro, first = TESTS[short]
    arguments = {first: value, **dict(others)}
    column = arguments.pop("column_name", None)
    return generic(f"dbt_expectations.{macro}", on, column, arguments=arguments, **options)


def run(models, tests, options=None, sources=None, **settings):
    project = make_project(models, sources or {"t": None, "u": None}, tests, **settings)
    found = propagate(Graph(project), options or Options())
    return project, {o.name: o for o in found.outcomes}, generated_tests(project, found)


def outcome_of(models, spec=EXISTS, **settings):
    _, outcomes, _ = run(models, [schema_test(spec, name="it")], **settings)
    return outcomes["it"]


def models_of(case):
    return {"stg": case.get("stg", "select 1 as one"), "m": case["m"]}


@pytest.mark.parametrize("sources", [None, STALE], ids=["no catalog", "stale catalog"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["title"])
def test_status(case, sources):
    tests, how = [schema_test(case["test"], name="it")], case.get("materialized")
    _, outcomes, generated = run(models_of(case), tests, sources=sources, materialized=how)
    status = case.get("status", "moved" if "rules" in case else "kept")
    assert outcomes["it"].status == status, outcomes["it"].reason
    assert outcomes["it"].code == case.get("code", outcomes["it"].code)
    assert [f"{test.node.name}: {test.words}" for test in generated] == case.get("rules", [])


def passes(spec, columns):
    """What the package's test gives. `columns(name)` lists a table's, as (name, type)."""
    (short, value), *_ = spec.items()
    names = [name.upper() for name, _ in columns("m")]
    listed = [name.upper() for name in value] if isinstance(value, list) else []
    match short:
        case "exists" if index := spec.get("column_index"):
            return value.upper() in names and names.index(value.upper()) == index - 1
        case "exists":
            return value.upper() in names
        case "contains":
            return all(name in names for name in listed)
        case "lacks":
            return not any(name in names for name in listed)
        case "set":
            return set(names) == set(listed)
        case "list":
            return names == listed
        case "count":
            return len(names) == value
        case "between":
            return value <= len(names) <= (spec["max_value"] or len(names))
        case "as_many_as":
            return len(names) == len(columns(value[1:]))
    types = [kind.upper() for kind in spec.get("column_type_list") or [spec["column_type"]]]
    return all(kind in types for name, kind in columns("m") if name.upper() == value.upper())


template = cache(jinja2.Environment(extensions=["jinja2.ext.do"]).from_string)


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("create schema raw")
        yield connection


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["title"])
def test_every_claim_about_the_model_holds(case, database):
    """The tests of all the cases are put on this case's model."""
    specs = {f"test_{n}": each["test"] for n, each in enumerate(CASES)}
    tests = [schema_test(spec, name=name) for name, spec in specs.items()]
    project, outcomes, generated = run(
        models_of(case), tests, materialized=case.get("materialized")
    )

    def fails(test):
        listed = [SimpleNamespace(name=n, dtype=kind) for n, kind in columns(test.node.name)]
        sql = template(test.sql).render(
            source=lambda source, table: f"{source}.{table}",
            adapter=SimpleNamespace(get_columns_in_relation=lambda _: listed),
            flags=SimpleNamespace(WHICH="test"),
            execute=True,
        )
        return bool(database.execute(sql).fetchall())

    built = 0
    for shape in SHAPES:
        try:
            columns = build(database, project, shape)
        except duckdb.BinderException:
            continue
        built += 1
        failing = {name for test in generated if fails(test) for name in test.stamp.origins}
        for name, outcome in outcomes.items():
            claims = {"proven": True, "contradiction": False, "moved": name not in failing}
            if outcome.status != "kept":
                assert passes(specs[name], columns) == claims[outcome.status], (specs[name], shape)
    assert built


def build(database, project, shape):
    for name, columns in zip("tu", shape, strict=True):
        database.execute(f"create or replace table raw.{name} ({columns})")
    tables = {node.name: node.relation_name for node in project.nodes.values()}
    for node in project.nodes.values():
        if node.compiled_code:
            tables[node.name] = node.name
            database.execute(f"create or replace table {node.name} as {node.compiled_code}")
    return cache(
        lambda name: [r[:2] for r in database.execute(f"describe {tables[name]}").fetchall()]
    )


@pytest.mark.parametrize(
    ("stated", "options", "asked", "status"),
    [
        ({"contains": ["A", "b"]}, {}, EXISTS, "covered"),
        ({"list": ["a", "b"]}, {}, {"set": ["a", "b", "one"]}, "covered"),
        ({"set": ["a", "b"]}, {}, {"count": 3}, "covered"),
        ({"set": ["a", "b"]}, {}, {"list": ["a", "b", "one"]}, "moved"),
        ({"count": 2}, {}, {"between": 2, "max_value": 3}, "covered"),
        ({"between": 2, "max_value": 0}, {}, {"count": 3}, "moved"),
        ({"type": "a", "column_type": "date"}, {}, {"type": "A", "column_type": "DATE"}, "covered"),
        ({"type": "a", "column_type": "date"}, {}, EXISTS, "moved"),
        (EXISTS, {"severity": "warn"}, EXISTS, "moved"),
        (EXISTS, {"has_threshold": True}, EXISTS, "moved"),
    ],
)
def test_a_test_of_the_source_covers_what_it_implies(stated, options, asked, status):
    tests = [schema_test(stated, "t", name="early", **options), schema_test(asked, name="it")]
    _, outcomes, _ = run({"m": "select *, 1 as one from @t"}, tests)
    assert outcomes["it"].status == status
    assert outcomes["it"].cites == (("test.shop.early",) if status == "covered" else ())


def jinja(block, printed="", sql="select a, b {} from @t"):
    return sql.format(block), sql.format(printed)


FILTER = "{% if is_incremental() %} where a > (select max(a) from {{ this }}) {% endif %}"
EXTRA = "{% if target.name == 'prod' %}, 1 as c {% endif %}"
ALIAS = "{% if target.name == 'prod' %} as c {% endif %}"
STAR = (
    "{% for c in adapter.get_columns_in_relation(source('raw', 't')) %}, {{ c.name }}{% endfor %}"
)
AFTER = "select a, b from @t {}"


@pytest.mark.parametrize(
    ("sql", "spec", "is_proven"),
    [
        (jinja(FILTER, sql=AFTER), {"set": ["a", "b"]}, True),
        (jinja("where a = '{{ target.name }}'", "where a = 'dev'", AFTER), {"count": 2}, True),
        (
            jinja("{% if target.name == 'dev' %}limit 9{% endif %}", "limit 9", AFTER),
            {"count": 2},
            True,
        ),
        (jinja(EXTRA), EXISTS, True),
        (jinja(EXTRA), {"lacks": ["c"]}, False),
        (jinja(EXTRA, ", 1 as c "), {"exists": "c"}, False),
        (jinja(ALIAS), {"exists": "b"}, False),
        (jinja(STAR, ", c"), EXISTS, True),
        (jinja(STAR, ", c"), {"exists": "c"}, False),
        (jinja(STAR, ", c", "with f as (select a, b {} from @t) select * from f"), EXISTS, True),
        (
            jinja(
                "{% if target.name == 'ci' %} cross join @u {% endif %}", "", "select * from @t {}"
            ),
            {"lacks": ["c"]},
            False,
        ),
        (
            jinja(
                "{% if target.name == 'ci' %} where true union all select 0.5 {% endif %}",
                sql="select cast(a as int) as a from @t {}",
            ),
            {"type": "a", "column_type": "integer"},
            False,
        ),
    ],
)
def test_jinja_that_may_change_the_columns(sql, spec, is_proven):
    expected = ("proven", "cannot_fail") if is_proven else ("kept", "varies_by_run")
    for models in ({"m": sql}, {"stg": sql, "m": "select * from @stg"}):
        found = outcome_of(models, spec)
        assert (found.status, found.code) == expected, found.reason


@pytest.mark.parametrize(
    ("sql", "spec", "config", "status"),
    [
        ("select a from @t", EXISTS, {}, "proven"),
        ("select a from @t", {"count": 1}, {}, "proven"),
        ("select a from @t", {"count": 1}, {"on_schema_change": "append_new_columns"}, "kept"),
        ("select b from @t", EXISTS, {}, "kept"),  # the table may have it from an earlier run
        ("select * from @t", EXISTS, {}, "kept"),
        ("select a from @t", {"type": "a", "column_type": "date"}, {}, "kept"),
    ],
)
def test_an_incremental_model_keeps_its_columns(sql, spec, config, status):
    settings = {"materialized": {"stg": "incremental"}, "overrides": {"stg": {"config": config}}}
    found = outcome_of({"stg": sql, "m": "select * from @stg"}, spec, **settings)
    assert found.status == status
    assert found.rests_on == (("model.shop.stg",) if status == "proven" else ())
    assert found.code == ("cannot_fail" if status == "proven" else "keeps_history")
    assert not found.is_redundant


def test_an_item_rests_on_no_earlier_run():
    models = {"stg": "select a from @t", "m": "select a from @stg"}
    found = outcome_of(models, materialized={"stg": "incremental"})
    assert (found.status, found.rests_on) == ("proven", ())


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"materialized": {"m": "ephemeral"}}, "table_config"),
        ({"materialized": {"m": "materialized_view"}}, "table_config"),
        ({"materialized": {"m": "ours"}}, "table_config"),
        (
            {"overrides": {"m": {"config": {"post-hook": ["alter table {{ this }} drop a"]}}}},
            "hook",
        ),
        ({"overrides": {"t": {"relation_name": "read_csv('t.csv')"}}}, "external_table"),
        ({"dialect": "clickhouse"}, "unresolved_column"),
        ({"options": Options(stop_at="staging")}, "stop_at"),
        ({"options": Options(only_new=True)}, "only_new"),
    ],
)
def test_what_keeps_a_test(settings, code):
    found = outcome_of({"m": "select * from @t"}, **settings)
    assert (found.status, found.code) == ("kept", code)


@pytest.mark.parametrize(
    ("how", "spec", "status"),
    [
        ("table", {"list": ["b", "a"]}, "proven"),
        ("table", {"type": "a", "column_type": "DECIMAL(9,2)"}, "proven"),
        ("view", {"set": ["a", "b"]}, "proven"),
        ("view", {"list": ["b", "a"]}, "kept"),
        ("view", {"type": "a", "column_type": "DECIMAL(9,2)"}, "moved"),
    ],
)
def test_a_contract_decides_what_it_creates(how, spec, status):
    columns = (DeclaredColumn("b", "int"), DeclaredColumn("a", "numeric(9, 2)"))
    overrides = {"m": {"contract_enforced": True, "columns": columns}}
    models = {"m": "select * from @t"}
    assert outcome_of(models, spec, materialized={"m": how}, overrides=overrides).status == status


@pytest.mark.parametrize(
    ("dialect", "written", "reported", "status"),
    [
        ("snowflake", "string", "varchar", "proven"),
        ("snowflake", "string", "string", "contradiction"),
        ("snowflake", "int", "number", "proven"),
        ("snowflake", "double", "float", "proven"),
        ("snowflake", "timestamp_ntz", "timestamp_ntz", "proven"),
        ("snowflake", "timestamp_tz", "timestamp_tz", "proven"),
        ("snowflake", "timestamp", "timestamp_ntz", "kept"),
        ("bigquery", "integer", "int64", "proven"),
        ("bigquery", "bool", "boolean", "proven"),
        ("bigquery", "datetime", "datetime", "proven"),
        ("bigquery", "timestamp", "timestamp", "proven"),
        ("bigquery", "bignumeric", "bignumeric", "proven"),
        ("bigquery", "array<int64>", "int64", "kept"),
        ("redshift", "text", "text", "kept"),
    ],
)
def test_types_in_the_cloud(dialect, written, reported, status):
    models = {"m": f"select cast(a as {written}) as a from @t"}
    assert (
        outcome_of(models, {"type": "a", "column_type": reported}, dialect=dialect).status == status
    )


def test_equal_rules_merge_and_come_back_from_the_cache():
    tests = [schema_test(EXISTS, severity="warn"), schema_test({"contains": ["A"]})]
    project = make_project(
        {"m": "select * from @t"}, {"t": None}, [*tests, generic("not_null", "m", "a")]
    )
    first = propagate(Graph(project), Options(), Means(cache := ResultCache({})))
    assert propagate(Graph(project), Options(), Means(ResultCache(cache.used))) == first
    rule, _ = generated_tests(project, first)
    assert (rule.name, rule.stamp.severity) == ("bcp_raw_t_a_columns_d9ff77", "error")
    assert len(rule.stamp.origins) == 2
