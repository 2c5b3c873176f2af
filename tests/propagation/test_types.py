"""The cases of types.yml: each gives its status, and executing it bears that out."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from tests.projects import generic, make_project
from tests.propagation.claims import trials
from tests.propagation.pipelines import Pipeline
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

CASES = yaml.safe_load(Path(__file__).with_name("types.yml").read_text())


@dataclass
class TypedPipeline(Pipeline):
    types: dict = field(default_factory=dict)

    @property
    def columns(self):
        return {"id": "integer", **self.types}


@pytest.fixture(scope="module")
def duckdb():
    with duckdb_engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def postgres():
    pytest.importorskip("psycopg2")
    with postgres_server() as port, postgres_engine(port) as engine:
        yield engine


@pytest.mark.parametrize(
    ("title", "dialect", "schema"),
    [
        pytest.param(title, dialect, schema, marks=marks)
        for dialect, marks in (("duckdb", ()), ("postgres", pytest.mark.postgres))
        for title, case in CASES.items()
        for schema in ("open", "catalog")
        if schema in case and case.get("only", dialect) == dialect
    ],
)
def test_case(title, dialect, schema, request):
    case = CASES[title]
    models = {name: case[name] for name in ("stg", "mart") if name in case}
    pipeline = TypedPipeline(
        models, has_catalog=schema == "catalog", dialect=dialect, types=case["columns"]
    )
    pipeline.add_test("origin", "mart", **case["test"])
    for table, test in case.get("given", {}).items():
        pipeline.add_test(f"given_{table}", table, **test)
    rows = {table: case.get(table, []) for table in ("t1", "t2")}
    assert [*trials(pipeline, [rows], request.getfixturevalue(dialect))] == [[]]
    outcomes = propagate(Graph(pipeline.project()), Options()).outcomes
    assert next(o.status for o in outcomes if o.name == "origin") == case[schema]


@pytest.mark.parametrize(
    ("dialect", "kind", "key", "is_stripped"),
    [
        ("tsql", "varchar(100)", "cast(x as varchar)", False),
        ("tsql", "int", "cast(x as varchar)", True),
        ("tsql", "bigint", "cast(x as varchar(10))", False),
        ("tsql", "bigint", "cast(x as varchar(max))", True),
        ("tsql", None, "cast(x as varchar)", False),
        ("redshift", "varchar(1000)", "x::text", False),
        ("redshift", "integer", "x::text", True),
        ("redshift", None, "x::varchar", False),
        ("snowflake", None, "x::varchar", True),
        ("snowflake", "timestamp_ntz", "x::varchar", False),
        ("redshift", "varchar(10)", "x || 'a'", False),
        ("spark", "bigint", "cast(x as int)", False),
        ("spark", "int", "cast(x as bigint)", True),
        ("postgres", "citext", "x::text", False),
    ],
)
def test_a_key_loses_only_a_cast_that_is_one_to_one(dialect, kind, key, is_stripped):
    project = make_project(
        {"mart": f"select {key} as v from @t"},
        {"t": kind and {"X" if dialect == "snowflake" else "x": kind}},
        [generic("unique", "mart", "v")],
        dialect=dialect,
    )
    rules = [describe(found.rule, project) for found in propagate(Graph(project), Options()).rules]
    assert (rules == ["x is unique"]) == is_stripped
