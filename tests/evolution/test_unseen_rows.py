"""Changes that reach a model's readers through the warehouse, a config or a hook."""

import pytest

from tests.evolution.listing import listing, looking_up, star, union_of
from tests.evolution.trial import Trial

ADD = {"add": "raw.orders.note", "type": "integer"}
DROP = {"drop": "raw.orders.amount"}
VALUES = {"change_values": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "cents"}
WIDEN = {"retype": "raw.orders.amount", "to": "bigint"}
COUNT = "select count(*) as n from @m"
CHECK = {"unique_key": "id", "strategy": "check"}
OVERWRITE = {"incremental_strategy": "insert_overwrite"}


def trial(model, event, reader=COUNT, own=""):
    models = {"m": model, "top": reader}
    return Trial(models, event, **looking_up(models, own))


@pytest.mark.parametrize(
    ("how", "config", "event", "is_reached"),
    [
        ("incremental", {"unique_key": "amount"}, VALUES, True),
        ("incremental", {"unique_key": "amount"}, WIDEN, False),
        ("incremental", {"unique_key": "amount"}, RENAME, False),
        ("incremental", {"unique_key": "id", "cluster_by": "amount"}, VALUES, False),
        ("incremental", {"incremental_predicates": ["amount > 0"]}, VALUES, True),
        ("incremental", {**OVERWRITE, "partition_by": {"field": "amount"}}, VALUES, True),
        ("snapshot", {**CHECK, "check_cols": "all"}, ADD, True),
        ("snapshot", {**CHECK, "check_cols": ["amount"]}, VALUES, True),
        ("snapshot", {**CHECK, "check_cols": ["status"]}, ADD, False),
        ("snapshot", {"unique_key": "id", "updated_at": "amount"}, VALUES, True),
        ("table", {"post-hook": "delete from {{ this }} where amount < 0"}, VALUES, True),
        ("table", {"post-hook": "create index i on {{ this }} (amount)"}, VALUES, False),
        ("table", {"engine": "ReplacingMergeTree()", "order_by": "amount"}, VALUES, True),
        ("table", {"a_new_key": "amount"}, VALUES, True),
        ("table", {"partition_by": "amount", "unique_key": "amount"}, VALUES, False),
    ],
)
def test_a_column_that_decides_which_rows_a_table_keeps(how, config, event, is_reached):
    models = {"m": "select * from @orders", "top": COUNT}
    tried = Trial(models, event, materialized={"m": how}, overrides={"m": {"config": config}})
    assert ("top" in tried.effects) == is_reached


def test_other_values_in_the_models_own_key():
    tried = Trial(
        {"m": "select id from @orders", "top": COUNT},
        {"change_values": "m.id"},
        materialized={"m": "incremental"},
        overrides={"m": {"config": {"unique_key": "id"}}},
    )
    assert tried.effects["top"] == "possible"


@pytest.mark.parametrize("event", [DROP, RENAME])
@pytest.mark.parametrize(
    "body", ["{{ run_query('select max(amount) from ' ~ from)[0][0] }}", "amount"]
)
def test_sql_in_a_macro_that_first_looks_for_its_table(body, event):
    model = listing("select id from @orders where id < $", "{{ own('orders') }}", "3")
    own = "{% if load_relation(from) %}" + body + "{% else %}3{% endif %}"
    assert not trial(model, event, own=own).result.is_complete


@pytest.mark.parametrize("table", ["orders", "legacy"])
def test_a_new_type_passes_the_casts_of_a_macros_union(table):
    model = union_of(["orders", "legacy"], ["id"])
    event = {"retype": f"raw.{table}.id", "to": "text"}
    assert "top" in trial(model, event, "select max(id) as last from @m").effects


def test_a_wider_type_under_a_macros_union_needs_no_edit():
    model = union_of(["orders", "legacy"], ["amount"])
    assert trial(model, WIDEN, "select amount from @m").result.is_complete


@pytest.mark.parametrize(
    ("reader", "is_named"),
    [("select * from @m union all select 1, 2", True), ("select id from @m", False)],
)
def test_a_column_that_the_first_table_of_a_macros_union_loses_moves(reader, is_named):
    tried = trial(union_of(["orders", "legacy"], ["amount", "id"]), DROP, reader)
    assert any(impact.code == "shifted_positions" for impact in tried.impacts("m")) == is_named


@pytest.mark.parametrize(
    "model",
    [
        ("{{ own('orders') }}", "select id as v from @orders union all select amount from @orders"),
        "unpivot @orders on columns(* exclude (status))",
    ],
)
def test_an_added_column_gives_an_unpivot_more_rows(model):
    assert trial(model, ADD, own=star()).effects["top"] == "possible"


def test_an_added_column_gives_a_plain_list_no_more_rows():
    assert "top" not in trial(listing("select $ from @orders"), ADD).effects
