"""A `ref()` or a `source()` that prints another name than the manifest has for its node."""

import pytest

from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Literal
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.wrapped_inputs import is_compiled_empty, wrappers
from tests.projects import make_project, plain_macros

MART = "model.shop.mart"
SOURCES = {"orders": None, "people": None}


def project_of(raw, compiled, dialect="duckdb", **macros):
    defined = plain_macros(macros, "r")
    models = {"stg": "select 1 as id", "mart": (raw, compiled)}
    overrides = {"mart": {"macros": tuple(defined)}, "orders": {"config": {"event_time": "at"}}}
    return make_project(models, SOURCES, dialect=dialect, macros=defined, overrides=overrides)


def scanned(project):
    axioms = Graph(project).relation(MART).axioms
    return [a.relation.name for a in axioms if isinstance(a, Scan) and not a.relation.is_inline]


@pytest.mark.parametrize(
    ("raw", "compiled", "tables"),
    [
        ("from @stg", "from prod.stg", ["stg"]),
        ("from @stg", 'from "db"."prod"."anything"', ["stg"]),
        ("from @stg", "from main.stg_v2", ["stg"]),
        ("from @stg, @orders", "from prod.a, lake.b", ["stg", "raw.orders"]),
        ("from @stg", "from raw.people", ["stg"]),
        ("from @orders", "from (select * from lake.t where x)", ["raw.orders"]),
        ("from @stg, old.stg", "from prod.stg, old.stg", ["stg", "old.stg"]),
        ("from @stg, old.stg", "from @stg, old.stg", ["stg", "old.stg"]),
        ("-- @stg\nfrom old.stg", "-- prod.stg\nfrom old.stg", ["old.stg"]),
    ],
)
def test_what_a_reference_printed_is_its_node(raw, compiled, tables):
    assert scanned(project_of(f"select 1 {raw}", f"select 1 {compiled}")) == tables


@pytest.mark.parametrize(
    ("compiled", "macros", "tables"),
    [
        ("prod.stg", {}, ["stg"]),
        ("prod.stg where a = 'PROD.STG'", {}, ["stg"]),
        ("prod.old_stg", {}, ["prod.old_stg"]),
        ("prod.old_stg", {"ref": ""}, ["stg"]),
        ("a.stg, b.stg", {}, ["a.stg", "b.stg"]),
        ("lake.main_2.stg, b.stg", {}, ["stg", "b.stg"]),
        ("main.stg, b.stg", {}, ["stg", "b.stg"]),
        ("archive.stg", {"rows": "select 1 from {{ var('schema') }}.stg"}, ["archive.stg"]),
    ],
)
def test_in_a_macros_output_the_name_decides(compiled, macros, tables):
    project = project_of("{{ rows(ref('stg')) }}{# @stg #}", f"select 1 from {compiled}", **macros)
    assert scanned(project) == tables


@pytest.mark.parametrize(
    ("dialect", "literal", "is_fixed"),
    [
        ("duckdb", "'raw.orders'", False),
        ("duckdb", '\'from "RAW"."ORDERS"\'', False),
        ("duckdb", "'raw'", False),
        ("duckdb", "'raw__orders'", False),
        ("bigquery", "'''`raw`.`orders`'''", False),
        ("bigquery", '"raw.orders"', False),
        ("bigquery", "r'raw.orders'", False),
        ("snowflake", "$$raw.orders$$", False),
        ("postgres", "$$raw.orders$$", False),
        ("postgres", "E'raw.orders'", False),
        ("sqlserver", "N'[raw].[orders]'", False),
        ("duckdb", "'orders'", True),
        ("duckdb", "'see orders.csv'", True),
    ],
)
def test_a_printed_name_is_no_constant(dialect, literal, is_fixed):
    raw = "select {{ label() }} as v from @orders"
    project = project_of(
        raw, f"select {literal} as v from @orders", dialect, label="see orders.csv"
    )
    (value,) = Graph(project).relation(MART).root.mappings.values()
    assert isinstance(value, Literal) if is_fixed else value.unknown


@pytest.mark.parametrize(
    ("clauses", "is_empty"),
    [
        ("where false limit 0", True),
        ("where 1=0", True),
        ("where 1 = 0 and rownum < 1", True),
        ("sample 0", True),
        ("limit 100", False),
        ("where at >= '2020-01-01'", False),
        ("where cast(at as timestamp) >= timestamp '2020-01-01' and at < f('2021', 'Y')", False),
    ],
)
@pytest.mark.parametrize(
    "template", ["select 1 from {}", "select 1 from (select * from {} where n > 1)"]
)
def test_a_subquery_that_the_template_lacks(template, clauses, is_empty):
    compiled = template.format(f"(select * from @orders {clauses}) _dbt_subq")
    project = project_of(template.format("@orders"), compiled)
    mart = project.nodes[MART]
    assert is_compiled_empty(mart, project) == is_empty
    spans = provenance(mart, project).spans
    assert [mart.compiled_code[span.start : span.end] for span in spans] == [
        clauses.removeprefix("where ")
    ]


def test_a_subquery_that_a_person_wrote():
    sql = "select 1 from (select * from @orders where false limit 0)"
    body = "select 1 from (select * from {{ r }} where false limit 0)"
    for project in project_of(sql, sql), project_of("{{ rows() }}", sql, rows=body):
        assert not [*wrappers(project.nodes[MART], project)]


def test_a_window_inside_a_macros_own_subquery():
    compiled = "select 1 from (select * from (select * from @orders where at > '2020') where n)"
    project = project_of(
        "{{ rows() }}", compiled, rows="select 1 from (select * from {{ r }} where n)"
    )
    assert [
        project.nodes[MART].compiled_code[a:b] for a, b in wrappers(project.nodes[MART], project)
    ] == ["at > '2020'"]


def test_an_overridden_reference_that_filters_on_some_targets():
    body = (
        "{% if target.name == 'dev' %}(select id from {{ r }} limit 9){% else %}{{ r }}{% endif %}"
    )
    for printed in "@stg", "(select id from @stg limit 9)":
        project = project_of("select 1 from @stg", f"select 1 from {printed}", ref=body)
        assert {span.kind for span in provenance(project.nodes[MART], project).spans} == {
            "environment"
        }
