"""SQL in which a column's name does more than name it. DuckDB says what is right."""

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import DeclaredColumn
from tests.evolution.trial import Trial, render
from tests.projects import singular

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "total"}
NARROW = {"retype": "raw.orders.amount", "to": "smallint"}
RENAMED = "alter table raw.orders rename amount to total"
SIDES = "with o as (select id, amount from @orders), l as (select amount, status from @legacy) "
BOTH = "with o as (select id, amount from @orders), s as (select amount, status from @orders) "

WITHOUT_CATALOG = [
    "select id, customer_id as amount from @orders where amount > 10",
    "select id, row_number() over (order by id) as amount from @orders qualify amount < 15",
    "select customer_id as amount, amount + 1 as next from @orders",
    "select amount, o.id from @orders o full join @legacy l using (amount)",
    "select amount, o.id from @legacy l full join @orders o using (amount)",
    "select o.id, l.status from @orders o asof join @legacy l using (amount) order by all",
    "select * from @legacy semi join @orders using (amount)",
    "select * from @legacy l left join @orders o using (amount)",
    "select id from @orders o join @legacy l using (id, amount) join @customers c using (id)",
    SIDES + "select * from o natural left join l order by id",
    SIDES + "select * from o full join l using (amount)",
    BOTH + "select * from o full join s using (amount)",
    "select k, v from (select id, amount from @orders) unpivot (v for k in (id, amount))",
    "unpivot (select id, amount from @orders) on amount, id into name k value v",
    "select struct_pack(amount, id).amount as n from @orders",
    "select amount.abs() as a, o.amount.abs() as b, (amount + 1).abs() as c from @orders o",
    "select id from @legacy order by id limit (select count(amount) - 2 from @orders)",
    "select id, n from @orders, (select unnest([amount, 1]) as n) order by all",
    "select {{ ['id', 'amount'] | join(', ') }} from @orders",
    "select {% for c in ['id', 'amount'] %}{{ c }}, {% endfor %}1 as one from @orders",
]
WITH_CATALOG = [
    "select * replace (amount * 2 as amount) from @orders",
    "select * replace (amount as id) from @orders",
    "select o.* rename (id as key) from @orders o, @customers c",
    "select id from @orders natural join @legacy",
]


def tried(sql, event, **options):
    return Trial({"m": (sql, render(sql)), "below": "select * from @m"}, event, **options)


@pytest.mark.parametrize("policy", ["propagate", "block"])
@pytest.mark.parametrize("sql", WITHOUT_CATALOG + WITH_CATALOG)
def test_a_rename_keeps_the_rows(sql, policy):
    trial = tried(sql, RENAME, policy=policy, catalog=sql in WITH_CATALOG)
    before, after = trial.build()["m"], trial.build(RENAMED, rewritten=True)["m"]
    assert trial.result.is_complete
    assert after[1] == before[1]
    is_rebound = any(impact.code == "different_column" for impact in trial.impacts("m"))
    differs_unpatched = is_rebound and trial.build(RENAMED)["m"][1] != before[1]
    is_reached = after[0] != before[0] or (differs_unpatched and policy == "propagate")
    assert is_reached == ("below" in trial.effects)
    assert policy == "propagate" or after[0] == before[0]


@pytest.mark.parametrize(
    "sql",
    [
        "select amount, o.id from @orders o join @legacy l using (amount)",
        "select * from @orders o left join @customers c on true join @legacy l using (amount)",
        "select struct_pack(amount).amount as n from @orders",
    ],
)
def test_a_cast_back_keeps_the_rows(sql):
    trial = tried(sql, NARROW, policy="block")
    after = trial.build("alter table raw.orders alter amount type smallint", rewritten=True)
    assert (trial.result.is_complete, after["m"]) == (True, trial.build()["m"])


@pytest.mark.parametrize(
    ("sql", "effects"),
    [
        ("select (select max(amount) from @orders) as n, id from @legacy", ["breaks", "changes"]),
        (SIDES + "select id from o natural join l", ["breaks", "changes"]),
        ("pivot @orders on status in ('paid') using count(*) group by id", []),
    ],
)
def test_a_drop(sql, effects):
    trial = tried(sql, DROP)
    assert list(trial.effects.values()) == effects
    assert (trial.build("alter table raw.orders drop amount")["m"] is None) == bool(effects)


@pytest.mark.parametrize(
    ("event", "policy", "effects"),
    [
        (DROP, "propagate", {"first": "breaks", "mart": "breaks"}),
        (RENAME, "propagate", {"first": "breaks", "mart": "breaks"}),
        (RENAME, "block", {"first": "breaks"}),
    ],
)
def test_a_model_fails_with_the_ephemeral_model_that_it_inlines(event, policy, effects):
    models = {
        "first": "select id, amount from @orders",
        "second": "select id from @first",
        "mart": "select id from @second",
        "below": "select id from @mart",
    }
    inlined = dict.fromkeys(("first", "second"), "ephemeral")
    trial = Trial(models, event, policy=policy, materialized=inlined)
    assert (trial.effects, trial.result.is_complete) == (effects, True)


def test_a_name_that_may_be_an_alias_in_sql_that_is_not_understood_is_left_to_a_person():
    sql = "select id, coalesce(amount, 0) as amount from @orders |> where amount = 0 |> as t"
    assert not tried(sql, RENAME, policy="propagate").result.is_complete


@pytest.mark.parametrize(
    ("config", "is_complete"),
    [
        ({"fail_calc": "coalesce(sum(amount), 0)"}, False),
        ({"unrendered_config": {"error_if": "> max(amount)"}}, False),
        ({"fail_calc": "count(distinct id)"}, True),
    ],
)
def test_a_threshold_can_name_a_column(config, is_complete):
    test = singular("big", "select * from @m where id < 0", has_threshold=True, **config)
    assert tried("select * from @orders", RENAME, tests=[test]).result.is_complete == is_complete


@pytest.mark.parametrize(("dialect", "effect"), [("duckdb", "changes"), ("postgres", "breaks")])
def test_a_stored_table_minds_only_a_type_that_is_another(dialect, effect):
    config = {"m": {"config": {"on_schema_change": "fail"}}}
    event = {"retype": "raw.orders.status", "to": "varchar(99)"}
    options = {"materialized": {"m": "incremental"}, "overrides": config, "dialect": dialect}
    assert tried("select * from @orders", event, **options).effects["m"] == effect


def test_an_item_that_a_list_is_compared_with_is_left_to_a_person():
    sql = "select id from @customers where (id, id) in (select id, amount from @orders)"
    trial = tried(sql, DROP)
    assert (trial.effects["m"], trial.result.is_complete) == ("breaks", False)


@pytest.mark.parametrize(
    ("condition", "is_complete"), [("@> array['a']", False), ("is null", True)]
)
def test_an_array_of_varchar_is_none_of_text(condition, is_complete):
    models = {
        "m": "select array_agg(s) as all_s from @t",
        "n": f"select 1 as one from @m where all_s {condition}",
    }
    event, sources = {"retype": "raw.t.s", "to": "varchar"}, {"t": {"s": "text"}}
    assert (
        Trial(models, event, sources=sources, dialect="postgres").result.is_complete == is_complete
    )


@pytest.mark.parametrize(("name", "is_complete"), [("value", False), ("total", True)])
def test_a_new_name_that_a_json_function_gives_too(name, is_complete):
    sql = "select amount, e ->> 'sku' as sku from @orders, jsonb_array_elements(status::jsonb) e"
    trial = tried(sql, {**RENAME, "to": name}, dialect="postgres")
    assert trial.result.is_complete == is_complete


def test_sql_that_trips_the_parser_is_not_understood():
    (model,) = tried("select var_map(id) as v from @orders", DROP).result.unanalysed
    assert "does not parse" in model.reason


def test_a_shifted_ordinal_changes_the_rows_below():
    models = {"m": "select * from @orders order by 3 limit 1", "below": "select id from @m"}
    trial = Trial(models, {"drop": "raw.orders.customer_id"})
    assert trial.effects == {"m": "changes", "below": "changes"}
    assert trial.build("alter table raw.orders drop customer_id")["below"] != trial.build()["below"]


@pytest.mark.parametrize(
    ("sql", "event", "policy"),
    [
        ("pivot @orders on status in ('paid') using count(*) group by amount", RENAME, "block"),
        ("pivot @orders on status in ('paid') using count(*) group by amount", NARROW, "block"),
        ("select amount + 1 as n from (from @orders)", {"add": "raw.orders.x"}, "block"),
        ("select to_json(o) as j from @orders o", {"add": "raw.orders.x"}, "block"),
        ("select * replace ({{ 'id' }} + 1 as id) from @orders", RENAME, "block"),
        ("select id, {#- gone -#} amount from @orders", DROP, "propagate"),
        (
            "select id from @legacy union all select amount from @orders order by amount",
            RENAME,
            "propagate",
        ),
    ],
)
def test_no_patch_claims_more_than_it_does(sql, event, policy):
    trial = tried(sql, event, policy=policy)
    assert trial.result.manual or trial.result.verdict == "safe"
    assert trial.sql("m") in (sql, sql.replace("amount", "total", 1))


def test_a_new_name_must_not_become_a_key_of_a_natural_join():
    trial = tried("select id from @orders natural join @customers", {**RENAME, "to": "name"})
    assert "natural join would match on name" in trial.result.conflicts[0]


def test_a_table_in_place_of_a_column_is_named_as_such():
    with pytest.raises(BcpError, match=r"raw\.orders is a table"):
        tried("select id from @orders", {"drop": "raw.orders"})


def test_an_answer_for_no_node_is_an_error():
    answers = {"drop:raw.orders.amount@model.shop.nowhere": "block"}
    with pytest.raises(BcpError, match="is to no decision"):
        tried("select id from @orders", DROP, scenario={"answers": answers})


def test_an_open_table_suggests_the_columns_that_it_lists():
    listed = {"orders": {"columns": (DeclaredColumn(name="amount"),)}}
    event = {"drop": "raw.orders.amont"}
    trial = tried("select id from @orders", event, catalog=False, overrides=listed)
    assert "Did you mean 'amount'?" in trial.result.notes[0]
