"""A column comes, or is renamed, to a name that some SQL uses already."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project

ADD = {"add": "raw.orders.country"}
DDL = "alter table raw.orders add country text default 'XX'"
JOIN = "from @orders o join @customers c on o.customer_id = c.id"
any_catalog = pytest.mark.parametrize("catalog", [True, False])


def codes(trial, effect, name="m"):
    return {impact.code for impact in trial.impacts(name) if impact.effect == effect}


@any_catalog
@pytest.mark.parametrize(
    "sql",
    [
        f"with j as (select o.*, c.country {JOIN}) select country as v from j",
        "with j as (select *, status as country from @orders) select id as v from j "
        "where country = 'paid'",
    ],
)
def test_a_cte_with_a_namesake_is_mended_by_hand_or_by_blocking(sql, catalog):
    models = {"m": sql, "top": "select v from @m"}
    trial = Trial(models, ADD, catalog=catalog)
    assert trial.build(DDL)["top"] != trial.build()["top"]
    assert trial.effects == {"m": "changes", "top": "possible"}
    assert not trial.result.is_complete
    assert trial.sql("m") == sql
    blocked = Trial(models, ADD, policy="block")
    assert blocked.result.is_complete
    assert blocked.build(DDL, rewritten=True) == blocked.build()


@pytest.mark.parametrize(("dialect", "breaks"), [("postgres", True), ("duckdb", False)])
def test_a_namesake_that_comes_second_is_ambiguous_in_most_warehouses(dialect, breaks):
    sql = f"with j as (select c.country, o.* {JOIN}) select country from j"
    trial = Trial({"m": sql}, ADD, dialect=dialect)
    assert codes(trial, "breaks") == ({"ambiguous_column"} if breaks else set())
    assert trial.result.is_complete != breaks


@any_catalog
@pytest.mark.parametrize(
    "sql",
    [
        f"select country, count(*) as n {JOIN} group by 1",
        f"select country, o.id, status {JOIN} order by 1, 2 limit 1",
        f"with j as (select country, o.id {JOIN}) select * from j order by 1, 2 limit 1",
    ],
)
def test_the_ordinal_of_a_qualified_name_stays(sql, catalog):
    trial = Trial({"m": sql}, ADD, catalog=catalog)
    assert trial.result.is_complete
    assert trial.sql("m") == sql.replace("select country", "select c.country")
    assert trial.build(DDL, rewritten=True) == trial.build()


@pytest.mark.parametrize(
    "sql",
    [
        "select name from @orders join @customers using (id) join @k using (country)",
        "select name from @customers join @orders using (id) join @k using (country)",
        "select *, 1 as country from @orders union all by name select 1 as id",
        "select id % 2 as country, count(*) as n from @orders group by country",
    ],
)
@any_catalog
def test_what_the_warehouse_refuses_is_a_break_to_mend_by_hand(sql, catalog):
    trial = Trial({"k": "select 'US' as country", "m": sql}, ADD, catalog=catalog)
    assert trial.build()["m"]
    assert trial.build(DDL)["m"] is None
    assert trial.effects["m"] == "breaks"
    assert not trial.result.is_complete
    assert trial.sql("m") == sql


def test_a_column_list_that_an_added_column_shifts_is_mended_by_hand():
    trial = Trial({"m": "select e from (select *, 0 from @orders) s(a, b, c, d, e)"}, ADD)
    assert trial.build(DDL) != trial.build()
    assert not trial.result.is_complete


def test_a_column_that_a_parent_blocks_clashes_with_nothing_below_it():
    models = {
        "stg": "select * from @orders",
        "m": "select country from @stg s join @customers c using (id) join @orders o using (id)",
    }
    trial = Trial(models, ADD, policy="block")
    assert trial.result.is_complete
    assert trial.build(DDL, rewritten=True) == trial.build()


def test_without_a_catalog_a_new_name_may_be_another_tables():
    event = {"rename": "raw.orders.status", "to": "name"}
    trial = Trial({"m": f"select name {JOIN}"}, event, catalog=False)
    assert (trial.result.verdict, trial.effects) == ("possible", {"m": "possible"})


def skipping(branch, sql=f"select o.id, c.name {JOIN}"):
    return {"m": (f"{sql}\n{{% if var('more') %}} {branch} {{% endif %}}", f"{sql}\n")}


@pytest.mark.parametrize("event", [ADD, {"rename": "raw.orders.status", "to": "country"}])
def test_a_skipped_branch_may_read_the_new_name(event):
    trial = Trial(skipping("where country = 'US'"), event)
    assert codes(trial, "possible") == {"ambiguous_column"}
    assert not trial.result.is_complete
    assert Trial(skipping("where name = 'first'"), event).result.is_complete


@pytest.mark.parametrize("branch", ["union all select 0, 'none'", "order by 2 limit 1"])
def test_a_skipped_branch_may_count_the_columns(branch):
    trial = Trial(skipping(branch), {"drop": "raw.customers.name"})
    assert "shifted_positions" in codes(trial, "possible")
    assert not trial.result.is_complete


@pytest.mark.parametrize("was", ["country = 'US'", "name = ''"])
def test_a_pull_request_is_told_of_a_skipped_name_that_two_tables_have(was):
    gained = {**TABLES, "orders": {**TABLES["orders"], "country": "text"}}
    base = Graph(make_project(skipping(f"where {was}"), TABLES))
    head = Graph(make_project(skipping("where country = 'US'"), gained))
    found = {impact.code for impact in review(base, head).simulation.impacts}
    assert "ambiguous_column" in found


def test_an_added_name_is_ambiguous_among_three_tables_without_a_catalog():
    sql = "select name from @orders o join @legacy l using (id) join @customers c using (id)"
    trial = Trial({"m": sql}, {"add": "raw.orders.name"}, catalog=False)
    assert trial.build("alter table raw.orders add name text")["m"] is None
    assert trial.effects["m"] == "breaks"


@pytest.mark.parametrize(
    ("rest", "is_complete"),
    [
        ("select orders.id from @orders join sales on sales.id = orders.id", False),
        ("select 1 from sales where exists (from @orders where orders.id = sales.id)", False),
        ("select o.id from @orders o join sales on sales.id = o.id", True),
        (", orders as (select id from @orders) select 1 from orders join sales using (id)", True),
    ],
)
def test_a_tables_new_name_may_be_that_of_a_cte(rest, is_complete):
    sql = f"with sales as (select 1 as id) {rest}"
    trial = Trial({"m": sql}, {"rename_table": "raw.orders", "to": "sales"})
    assert trial.result.is_complete == is_complete


@any_catalog
@pytest.mark.parametrize(
    "sql",
    [
        f"select c.country, count(*) as n {JOIN} group by country",
        f"select c.country, count(*) as n {JOIN} group by 1 having country = 'US'",
        f"select c.country {JOIN} order by lower(country) limit 1",
        f"select c.country, count(*) over (partition by country) as n {JOIN}",
        f"select c.country, lower(country) as small {JOIN}",
    ],
)
def test_a_name_becomes_ambiguous_though_the_select_list_qualifies_it(sql, catalog):
    trial = Trial({"m": sql}, ADD, catalog=catalog)
    assert trial.build(DDL)["m"] is None
    assert codes(trial, "breaks") == {"ambiguous_column"}
    assert trial.result.is_complete
    assert trial.build(DDL, rewritten=True) == trial.build()


@pytest.mark.parametrize("key", ["country", "(country)", "country collate nocase"])
def test_an_item_of_order_by_means_the_selected_column(key):
    trial = Trial({"m": f"select c.country {JOIN} order by {key} limit 1"}, ADD)
    assert trial.build(DDL) == trial.build()
    assert trial.effects == {}


def test_a_rename_that_makes_a_group_key_ambiguous_is_not_complete():
    sql = f"select o.status, count(*) as n {JOIN} group by status"
    trial = Trial({"m": sql}, {"rename": "raw.orders.status", "to": "country"})
    assert not trial.result.is_complete


@any_catalog
@pytest.mark.parametrize(
    "sql",
    [
        f"select c.* {JOIN} order by country limit 1",
        f"select distinct on (country) c.* {JOIN} order by country, o.id",
    ],
)
def test_a_sort_key_means_the_column_of_a_star(sql, catalog):
    trial = Trial({"m": sql}, ADD, catalog=catalog)
    assert trial.build(DDL) == trial.build()
    assert trial.effects == {}


@any_catalog
def test_a_column_that_a_star_gains_takes_over_a_sort_key(catalog):
    trial = Trial({"m": f"select o.* {JOIN} order by country limit 1"}, ADD, catalog=catalog)
    assert trial.build(DDL)["m"] is not None
    assert "different_column" in codes(trial, "changes")
    assert trial.sql("m").endswith("order by c.country limit 1")


def test_a_new_join_leaves_the_sort_key_of_a_star():
    base, head = (
        Graph(make_project({"m": f"select o.* {tables} order by id"}, TABLES))
        for tables in ("from @orders o", JOIN)
    )
    assert "breaks" not in {impact.effect for impact in review(base, head).simulation.impacts}


@pytest.mark.parametrize("dialect", ["duckdb", "redshift", "trino", "spark", "bigquery"])
@pytest.mark.parametrize("event", [ADD, {"rename": "raw.orders.status", "to": "country"}])
def test_a_key_may_be_ambiguous_though_the_select_list_qualifies_it(event, dialect):
    sql = f"select c.country, count(*) as n {JOIN} group by country"
    trial = Trial({"m": sql}, event, dialect=dialect)
    assert ("m" in trial.effects) == (dialect != "bigquery")  # where the selected one wins
    assert "m" not in trial.effects or not trial.result.is_complete or trial.sql("m") != sql
