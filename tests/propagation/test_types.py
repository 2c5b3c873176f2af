"""The cases of types.yml: each gives its status, and executing it bears that out."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from tests.evolution.trial import Trial
from tests.projects import generic, make_project
from tests.propagation.claims import trials
from tests.propagation.pipelines import Pipeline
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

CASES = yaml.safe_load(Path(__file__).with_name("types.yml").read_text())


@dataclass
class TypedPipeline(Pipeline):
    types: dict = field(default_factory=dict)
    planned: Project | None = None  # where it is not just the SQL that runs

    @property
    def columns(self):
        return {"id": "integer", **self.types}

    def project(self):
        return self.planned or super().project()

    def enforce_contract(self, kind):
        """On mart's one column. Altering its type makes the cast that dbt's insert would."""
        contract = {"contract_enforced": True, "columns": (DeclaredColumn("v", kind),)}
        self.planned = make_project(
            self.models,
            {"t1": self.columns},
            self.tests,
            dialect=self.dialect,
            materialized={"mart": "table"},
            overrides={"mart": contract},
        )
        self.models["mart"] += f"; alter table mart alter v type {kind}"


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
    if "contract" in case:
        pipeline.enforce_contract(case["contract"])
    rows = {table: case.get(table, []) for table in ("t1", "t2")}
    assert [*trials(pipeline, [rows], request.getfixturevalue(dialect))] == [[]]
    outcomes = propagate(Graph(pipeline.project()), Options()).outcomes
    assert next(o.status for o in outcomes if o.name == "origin") == case[schema]


@pytest.mark.postgres
def test_a_document_is_read_inside_a_call(postgres):
    sql = "select jsonb_array_length(doc -> 'lines') as v from {}".format
    sources = {"t": {"id": "integer", "doc": "jsonb"}}
    trial = Trial({"m": sql("@t")}, {"drop": "raw.t.doc"}, sources=sources, dialect="postgres")
    assert trial.effects["m"] == "breaks"
    postgres.rows("create table t as select 1 as id, '{\"lines\": [7]}'::jsonb as doc")
    assert postgres.rows(sql("t")) == [(1,)]
    postgres.rows("alter table t drop doc")
    with pytest.raises(postgres.error):
        postgres.rows(sql("t"))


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


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("not (address is not null)", "kept"),
        ("not (address is null)", "kept"),
        ("case when address is null then false else true end", "kept"),
        ("address is not null", "moved"),
        ("not (doc -> 'k' is not null)", "moved"),
    ],
)
def test_a_null_test_of_a_composite_value_is_not_negated(condition, status):
    project = make_project(
        {"mart": f"select v from @t where {condition}"},
        {"t": {"v": "mood", "address": "postal_address", "doc": "jsonb"}},
        [generic("not_null", "mart", "v")],
        dialect="postgres",
    )
    assert propagate(Graph(project), Options()).outcomes[0].status == status
