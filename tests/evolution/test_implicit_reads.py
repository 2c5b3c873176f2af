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
