"""BigQuery's whole-row deduplication means what QUALIFY does, to every command."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.state_diff.compare import compare
from tests.evolution.trial import TABLES, Trial
from tests.projects import generic, make_project

FIRST = "array_agg(o order by status desc limit 1)[offset(0)]"
GROUPS = "from @orders o where id > 0 group by id"
MACRO = f"select unique.* from (select {FIRST} unique {GROUPS})"
QUALIFY = (
    "select * from @orders where id > 0 "
    "qualify row_number() over (partition by id order by status desc) = 1"
)
FORMS = [
    MACRO,
    f"select {FIRST}.* {GROUPS}",
    f"select as value {FIRST} {GROUPS}",
    f"with d as (select {FIRST} as r {GROUPS}) select d.r.* from d",
    f"select r.* from (select id, {FIRST} as r from @orders o where id > 0 group by 1)",
    f"select array_agg(o ignore nulls order by o.status desc)[safe_ordinal(1)].* {GROUPS}",
]
both = pytest.mark.parametrize("catalog", [False, True], ids=["open", "catalog"])


def graph_of(sql, catalog):
    tests = [generic("unique", "m", "id"), generic("not_null", "m", "amount")]
    sources = {"orders": TABLES["orders"] if catalog else None}
    return Graph(make_project({"m": sql}, sources, tests, dialect="bigquery"))


def results(graph):
    result = propagate(graph, Options())
    return sorted(o.status for o in result.outcomes), [(r.node, r.rule) for r in result.rules]


@both
@pytest.mark.parametrize("sql", FORMS)
def test_it_has_the_rules_and_the_lineage_of_qualify(sql, catalog):
    packed, plain = graph_of(sql, catalog), graph_of(QUALIFY, catalog)
    assert results(packed) == results(plain)
    assert results(packed)[0] == ["partial", "proven"]
    assert set(lineage(packed).links) == set(lineage(plain).links)


@both
def test_impact_compares_what_it_does(catalog):
    def changes(sql):
        return compare(graph_of(QUALIFY, catalog), graph_of(sql, catalog), ()).changes

    assert not changes(MACRO)
    assert changes(MACRO.replace("desc", "asc"))


@pytest.mark.parametrize(
    "sql",
    [
        MACRO.replace("offset(0)", "safe_offset(1)"),
        MACRO.replace("group by id", "group by rollup (id)"),
        MACRO.replace("group by id", "group by id having count(*) > 1"),
        MACRO.replace("unique.*", "unique.*, unique as whole"),
        MACRO.replace("unique.*", "*, unique.*"),
        MACRO.replace("array_agg(o", "array_agg(o.details"),
        f"with d as (select {FIRST} r {GROUPS}), e as (select r from d) select r.* from d",
    ],
)
def test_anything_else_stays_an_aggregate(sql):
    assert results(graph_of(sql, catalog=False)) == (["kept", "kept"], [])


def trial(sql, event, catalog):
    models = {"m": sql, "mart": "select id, amount from @m"}
    return Trial(models, event, catalog=catalog, dialect="bigquery")


@both
@pytest.mark.parametrize("column", ["amount", "status", "customer_id"])
def test_a_dropped_column_has_the_effects_that_it_has_on_qualify(column, catalog):
    event = {"drop": f"raw.orders.{column}"}
    assert trial(MACRO, event, catalog).effects == trial(QUALIFY, event, catalog).effects


@both
@pytest.mark.parametrize("sql", FORMS)
def test_a_rename_edits_its_keys_and_reaches_its_readers(sql, catalog):
    renamed = trial(sql, {"rename": "raw.orders.id", "to": "order_id"}, catalog)
    assert renamed.sql("m") == sql.replace(" id", " order_id")
    assert renamed.sql("mart") == "select order_id, amount from @m"


@pytest.mark.parametrize("sql", FORMS)
def test_its_row_is_not_spelled_out_as_if_it_were_a_star(sql):
    event = {"rename": "raw.orders.amount", "to": "total"}
    blocked = Trial({"m": sql}, event, policy="block", dialect="bigquery")
    assert blocked.sql("m") == sql
    assert "array_agg" in blocked.result.manual[0].instruction
