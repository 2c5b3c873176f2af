"""The code by which a program tells one kind of impact from another."""

from pathlib import Path
from typing import get_args

import pytest

from dbt_bcp.evolution.results import ImpactCode
from tests.evolution.trial import Trial

DROP = {"drop": "raw.orders.amount"}
ADD = {"add": "raw.orders.name"}
RETYPE = {"retype": "raw.orders.amount", "to": "text"}
ROWS = {"change_rows": "raw.orders"}
CORRELATED = "select id from @legacy l where exists (select 1 from @orders o where amount > 0)"


@pytest.mark.parametrize(
    ("sql", "event", "code"),
    [
        ("select amount from @orders", DROP, "missing_column"),
        ("select id from @orders", {"drop_table": "raw.orders"}, "missing_table"),
        ("select name from @orders, @customers", ADD, "ambiguous_column"),
        (CORRELATED, DROP, "different_column"),
        ("select *, 1 as name from @orders", ADD, "duplicate_column"),
        ("select * from @orders group by id, customer_id, status, amount", ADD, "ungrouped_column"),
        ("select 1 as one from @orders natural join @legacy", DROP, "join_key_lost"),
        ("select * from @orders union all select * from @legacy", ADD, "uneven_branches"),
        ("select * from @orders order by 4", {"drop": "raw.orders.status"}, "shifted_positions"),
        ("select sum(amount) as n from @orders", RETYPE, "type_mismatch"),
        ("select * from @orders", DROP, "column_changes"),
        ("select id from @orders", ROWS, "rows_change"),
        ("select id from @orders", {"drop": "m.id"}, "event_target"),
    ],
)
def test_code(sql, event, code):
    assert Trial({"m": sql}, event).impacts("m")[0].code == code


def test_sql_that_does_not_parse_may_pass_the_column_on_and_may_filter_by_it():
    impacts = Trial({"m": "select id from @orders where ) nonsense"}, DROP).impacts("m")
    assert [impact.code for impact in impacts] == ["column_changes", "not_analysed"]


def test_the_manual_explains_every_code():
    manual = (Path(__file__).parents[2] / "docs/reference/schema-changes.md").read_text()
    assert [code for code in get_args(ImpactCode) if f"`{code}`" not in manual] == []
