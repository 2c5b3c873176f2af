"""An event on a model's own column may change its rows, or its other columns."""

import pytest

from tests.evolution.trial import Trial

DROP, RETYPE = {"drop": "m.x"}, {"retype": "m.x", "to": "integer", "was": "double"}


@pytest.mark.parametrize(
    ("sql", "event"),
    [
        ("select status as x, sum(amount) as kept from @orders group by all", DROP),
        ("select id as x, -id as kept from @orders order by all limit 1", DROP),
        ("select id / 3 as x, count(*) as kept from @orders group by 1", RETYPE),
        ("select id / 3 as x, count(*) as kept from @orders group by x", RETYPE),
        ("select distinct id / 9 as x, status as kept from @orders", RETYPE),
        ("select id / 3 as x, x * 2 as kept from @orders", RETYPE),
        ("with a as (select id / 3 as x from @orders) select *, x as kept from a", RETYPE),
        ("with a as (select id / 3 as x, id as kept from @orders) from a where x > 1", RETYPE),
        ("select id as x, status as kept from @orders where id > 1", RETYPE),
        ("with a as (select id as x from @orders) select x, x as kept from a where x > 1", RETYPE),
        ("select status as x, sum(amount) as kept from @orders group by status", DROP),
        ("select min(id) as x, max(id) as kept from @orders", DROP),
    ],
)
def test_a_reader_of_another_column_is_listed_if_it_changes(sql, event):
    trial = Trial({"m": sql, "reader": "select kept from @m"}, event)
    assert trial.result.is_complete
    differs = trial.build()["reader"] != trial.build(rewritten=True)["reader"]
    assert ("reader" in trial.effects) == differs


def test_the_last_aggregate_is_left_to_a_person():
    trial = Trial({"m": "select 'all' as kept, sum(amount) as x from @orders"}, DROP)
    assert not trial.result.is_complete
    assert "sum(amount)" in trial.sql("m")


def test_so_is_a_cast_that_the_rest_of_the_sql_may_not_take():
    sql = "with a as (select id as x from @orders) select * from a where x > 1"
    assert not Trial({"m": sql}, {"retype": "m.x", "to": "text"}).result.is_complete


def test_a_seed_must_be_loaded_afresh():
    trial = Trial({}, {"drop": "rates.note"}, seeds={"rates": {"code": "text", "note": "text"}})
    assert "dbt seed --full-refresh --select rates" in trial.result.notes[0]
