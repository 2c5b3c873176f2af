"""Claims that rest on a vendor's reference, since its warehouse cannot be run here."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import CatalogEntry, DeclaredColumn
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.dbt_test import as_dbt_test
from dbt_bcp.rules.render.sql import predicate_sql
from tests.projects import generic, make_project


def on_snowflake(sql, test, columns=None, given=()):
    """The status of a test of `v`, and the conditions of its rules."""
    tests = [generic(test, "mart", "v"), *given]
    project = make_project({"mart": sql}, {"t": columns}, tests, dialect="snowflake")
    result = propagate(Graph(project), Options(selected=frozenset({tests[0].unique_id})))
    return result.outcomes[0].status, [predicate_sql(r.rule.terms, project) for r in result.rules]


def test_a_number_may_have_a_scale_that_the_catalog_hides():
    given = [generic("unique", "t", "n")]
    status, _ = on_snowflake("select n::number as v from @t", "unique", {"N": "NUMBER"}, given)
    assert status == "moved"


@pytest.mark.parametrize("part", ["doc:k", "doc['k']", "get(doc, 'k')", "parse_json(doc)[0]"])
def test_a_variant_may_hold_a_null(part):
    parts = f"select {part} as p from @t"
    sql = f"select p::string as v from ({parts}) where p is not null"
    status, (condition,) = on_snowflake(sql, "not_null")
    assert status == "moved"
    assert "as varchar) is null" in condition


def test_so_may_a_flattened_element():
    sql = "select f.value::string as v from @t, lateral flatten(doc) f where f.value is not null"
    status, (condition,) = on_snowflake(sql, "not_null")
    assert status == "partial"
    assert "cast(element as varchar) is null" in condition


def test_nothing_is_concluded_of_a_null_that_div0null_divides():
    found = on_snowflake("select div0null(a, b) as v from @t", "not_null")
    assert found == ("moved", ["div0null(a, b) is null"])


@pytest.mark.parametrize(
    ("dialect", "kind", "arguments"),
    [
        ("bigquery", "bcp_row_rule", {"fails_when": "t.tag is null", "row_alias": "t"}),
        ("snowflake", "not_null", {}),
    ],
)
def test_a_table_hides_the_column_of_its_name_on_bigquery(dialect, kind, arguments):
    models, tests = {"mart": "select x.tag as v from @tag x"}, [generic("not_null", "mart", "v")]
    project = make_project(models, {"tag": None}, tests, dialect=dialect)
    (found,) = propagate(Graph(project), Options()).rules
    test = as_dbt_test(project.nodes[found.node], found.rule, project)
    assert (test.kind, test.arguments) == (kind, arguments)
    assert ("t.tag" in test.query) == (dialect == "bigquery")


def status_of(test, models, columns=None, given=(), **options):
    project = make_project(models, {"t": columns}, [test, *given], **options)
    result = propagate(Graph(project), Options(selected=frozenset({test.unique_id})))
    return result.outcomes[0].status


@pytest.mark.parametrize(
    ("stg", "mart", "declared", "status"),
    [
        ("doc", "doc::string as v", "text", "covered"),
        ("doc", "doc::string as v", "variant", "moved"),
        ("doc as body", "body::string as v", "variant", "moved"),
        ("doc", "doc::string as v, doc:k as k", None, "moved"),
        ("doc, doc['k'] as k", "upper(doc::string) as v", None, "moved"),
        ("doc, other:k as k", "doc::string as v", None, "covered"),
        ("doc, doc:k as k", "doc as v", None, "covered"),
    ],
)
def test_the_project_shows_a_variant_without_a_catalog(stg, mart, declared, status):
    assert status == status_of(
        generic("not_null", "mart", "v"),
        {"stg": f"select {stg} from @t", "mart": f"select {mart} from @stg"},
        given=[generic("not_null", "t", "doc")],
        dialect="snowflake",
        overrides={"t": {"columns": (DeclaredColumn("doc", declared),)}},
    )


@pytest.mark.parametrize(("materialized", "status"), [("table", "kept"), ("view", "moved")])
@pytest.mark.parametrize(
    ("value", "columns", "fields"),
    [
        ("tags", {"tags": "ARRAY<STRING>"}, {}),
        ("split(tags, ',')", None, {}),
        ("if(ok, [tags], null)", None, {}),
        ("tags", None, {"columns": (DeclaredColumn("v", "array<string>"),)}),
        ("tags", None, {"catalog": CatalogEntry((("v", "ARRAY<STRING>"),))}),
    ],
)
def test_bigquery_stores_a_null_array_as_an_empty_one(value, columns, fields, materialized, status):
    assert status == status_of(
        generic("not_null", "mart", "v"),
        {"mart": f"select {value} as v from @t"},
        columns,
        dialect="bigquery",
        materialized={"mart": materialized},
        overrides={"mart": fields},
    )


@pytest.mark.parametrize(("value", "status"), [("a > 0 and b > 0", "moved"), ("true", "proven")])
def test_a_condition_is_no_array_on_bigquery(value, status):
    models, test = {"mart": f"select {value} as v from @t"}, generic("not_null", "mart", "v")
    assert status_of(test, models, dialect="bigquery", materialized={"mart": "table"}) == status


@pytest.mark.parametrize(
    ("items", "status"), [("1, -2", "moved"), ("1, null", "kept"), ("1, b", "kept")]
)
def test_a_null_in_a_list_is_not_read_as_standard_on_clickhouse(items, status):
    models = {"mart": f"select v from @t where a not in ({items})"}
    assert status_of(generic("not_null", "mart", "v"), models, dialect="clickhouse") == status
