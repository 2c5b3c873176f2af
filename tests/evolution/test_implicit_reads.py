"""Columns that SQL reads by their position, or by leaving them out."""

import pytest

from tests.evolution.trial import Trial

RETYPE = {"retype": "raw.orders.amount", "to": "text"}


def test_a_pivot_groups_by_an_added_column():
    sql = "select customer_id from (select * exclude id from @orders) "
    sql += "pivot (sum(amount) for status in ('paid'))"
    tried = Trial({"m": sql}, {"add": "raw.orders.extra"})
    added = "alter table raw.orders add extra int", "update raw.orders set extra = id"
    assert tried.build() != tried.build(*added)
    assert tried.effects == {"m": "changes"}


def test_a_union_compares_the_types_of_a_column_that_nothing_reads():
    sql = "select id from (select * from @legacy union all select * from @orders)"
    assert Trial({"m": sql}, RETYPE).effects == {"m": "possible"}
    assert Trial({"m": sql}, {**RETYPE, "to": "bigint"}).effects == {}


@pytest.mark.parametrize(("table", "effect"), [("orders", "possible"), ("legacy", None)])
def test_a_column_list_renames_the_columns_of_its_own_table(table, effect):
    sql = "select b from @orders as o(a, b) join @legacy as l on l.id = 1"
    tried = Trial({"m": sql}, {"drop": f"raw.{table}.amount"}, catalog=False)
    assert tried.effects.get("m") == effect


@pytest.mark.parametrize("catalog", [True, False])
@pytest.mark.parametrize(
    ("dialect", "sql", "is_read"),
    [
        ("spark", "select `(id)?+.+` from @orders", True),
        ("databricks", "select o.`am.*` from @orders o", True),
        ("spark", "select `id` as `a|b` from @orders order by `a|b`", False),
        ("spark", "select /*+ coalesce(2), REPARTITION(3, Amount) */ id from @orders", True),
        ("spark", "select /*+ repartition(3, id) */ id from @orders", False),
        ("spark", "select /*+ broadcast(amount) */ id from @orders as amount", False),
        ("bigquery", "select id from @orders o where contains_substr(o, 'a')", True),
    ],
)
def test_a_pattern_a_hint_or_a_search_may_read_a_column(dialect, sql, is_read, catalog):
    tried = Trial({"m": sql}, {"drop": "raw.orders.amount"}, dialect=dialect, catalog=catalog)
    assert ("m" in tried.effects) == is_read


@pytest.mark.parametrize(
    ("event", "change"),
    [
        ({"add": "raw.orders.extra"}, "add extra int"),
        ({"drop": "raw.orders.amount"}, "drop amount"),
    ],
)
@pytest.mark.parametrize("test", ["(1, 1, 'paid', 10) in", "exists"])
def test_a_subquery_of_another_width_breaks_a_comparison(test, event, change):
    tried = Trial({"m": f"select 1 as a where {test} (select * from @orders)"}, event)
    fails = tried.build(f"alter table raw.orders {change}")["m"] is None
    assert (tried.effects.get("m") == "breaks") == fails == (test != "exists")


@pytest.mark.parametrize("row", ["o order by id", "o.*", "to_jsonb(o)"])
def test_an_aggregate_that_is_not_known_takes_an_added_column_with_the_row(row):
    sql = f"select status, jsonb_agg({row}) as orders from @orders o group by 1"
    trial = Trial({"m": sql}, {"add": "raw.orders.card"}, dialect="postgres")
    assert trial.effects == {"m": "changes"}
