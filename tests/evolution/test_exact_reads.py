"""MATCH_RECOGNIZE, `* ilike`, pipes and pivots read some columns, and leave the others alone."""

import pytest

from tests.evolution.trial import TABLES, Trial
from tests.graph.test_lineage import links

MATCH = """select {} from @orders match_recognize (
    partition by customer_id order by id measures max(up.amount) as peak
    {} per match pattern (up+) define up as amount > lag(amount)
)"""
ONE_ROW, ALL_ROWS = MATCH.format("customer_id, peak", "one row"), MATCH.format("*", "all rows")
IDS = "select * ilike '%_id' from @orders"


def on_snowflake(models, event):
    orders = {name.upper(): kind for name, kind in TABLES["orders"].items()}
    return Trial(models, event, dialect="snowflake", sources={"orders": orders})


def effects(sql, event):
    return on_snowflake({"m": sql}, event).effects


@pytest.mark.parametrize(
    ("sql", "column", "expected"),
    [
        (ONE_ROW, "status", {}),
        (ONE_ROW, "amount", {"m": "breaks"}),
        (ONE_ROW, "id", {"m": "breaks"}),
        (ALL_ROWS, "status", {"m": "changes"}),
        (IDS, "status", {}),
        (IDS, "customer_id", {"m": "changes"}),
    ],
)
def test_only_a_column_that_is_read_is_missed(sql, column, expected):
    assert effects(sql, {"drop": f"raw.orders.{column}"}) == expected


def test_a_rename_reaches_into_a_pattern():
    trial = on_snowflake({"m": ONE_ROW}, {"rename": "raw.orders.amount", "to": "n"})
    assert trial.sql("m") == ONE_ROW.replace("amount", "n")


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"add": "raw.orders.shop_id"}, {"m": "changes"}),
        ({"add": "raw.orders.note"}, {}),
        ({"rename": "raw.orders.status", "to": "state"}, {}),
        ({"rename": "raw.orders.status", "to": "status_id"}, {"m": "possible"}),
    ],
)
def test_a_star_with_ilike_picks_among_the_new_names(event, expected):
    assert effects(IDS, event) == expected


def test_a_column_that_is_renamed_out_of_an_ilike_is_left_to_a_person():
    models = {"m": IDS, "below": "select customer_id from @m"}
    trial = on_snowflake(models, {"rename": "raw.orders.customer_id", "to": "who"})
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    "sql",
    [
        "from @orders |> order by id |> limit 2 |> where amount > 0 |> select id",
        "select id, sum(amount) as n from @orders group by id |> where n > 0",
        "with c as (select id, amount from @orders) from c |> limit 1 |> join c d using (amount)",
    ],
)
def test_pipe_operators_in_any_order_read_what_they_name(sql):
    dropping = ({"drop": f"raw.orders.{name}"} for name in ("status", "amount"))
    found = [Trial({"m": sql}, event, dialect="bigquery").effects for event in dropping]
    assert found == [{}, {"m": "breaks"}]


def test_a_late_pipe_where_reads_the_step_before_it():
    sql = "select id, coalesce(amount, 0) as amount from @orders |> where amount = 0"
    trial = Trial({"m": sql}, {"rename": "raw.orders.amount", "to": "n"}, dialect="bigquery")
    assert trial.sql("m") == sql.replace("(amount", "(n")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select v, k from @a unpivot (v for k in (x, y))", {"a.x value m.v", "a.y value m.v"}),
        (
            "select p from @a pivot (sum(x) for y in (1 as p))",
            {"a.x value m.p", "a.y value m.p"},
        ),
    ],
)
def test_a_pivoted_column_comes_from_its_own_inputs(sql, expected):
    assert {link for link in links({"m": sql}) if " value " in link} == expected


@pytest.mark.parametrize("read", ["sku from @o, unnest(lines)", "l.sku from @o, unnest(lines) l"])
def test_an_unnest_keeps_the_fields_of_its_elements_apart(read):
    sources = {"o": {"id": "INT64", "lines": "ARRAY<STRUCT<sku STRING, qty INT64>>"}}

    def tried(**event):
        return Trial({"m": f"select id, {read}"}, event, sources=sources, dialect="bigquery")

    assert tried(drop="raw.o.lines.qty").effects == {}
    assert tried(drop="raw.o.lines.sku").effects == {"m": "breaks"}
    assert tried(drop="raw.o.lines").effects == {"m": "breaks"}
    renamed = tried(rename="raw.o.lines.sku", to="code").sql("m")
    assert renamed == f"select id, {read.replace('sku', 'code')}"


def test_a_star_over_unknown_elements_may_carry_any_field():
    models = {"m": "select * except (lines) from @o, unnest(lines)"}
    trial = Trial(models, {"drop": "raw.o.lines.qty"}, sources={"o": None}, dialect="bigquery")
    assert trial.effects == {"m": "changes"}


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("select id, amount |> where id > 0", "select id |> where id > 0"),
        ("select id, amount |> select id", "select id |> select id"),
        ("select id, amount |> order by id, amount |> limit 1", None),
        ("select amount, id |> extend amount + 1 as more", None),
    ],
)
def test_a_dropped_item_takes_no_pipe_operator_with_it(pipe, expected):
    trial = Trial(
        {"m": f"from @orders |> {pipe}"}, {"drop": "raw.orders.amount"}, dialect="bigquery"
    )
    assert trial.result.is_complete == bool(expected)
    assert trial.sql("m") == f"from @orders |> {expected or pipe}"


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("set x = coalesce(y, 0) |> select x", {"a.y value m.x"}),
        ("set x = y, id = 1 |> select x, id", {"a.y value m.x"}),
        ("rename x as k, y j |> select k, j", {"a.x value m.k", "a.y value m.j"}),
        ("select x, y, id |> limit 1 |> drop x, id", {"a.y value m.y"}),
    ],
)
def test_set_drop_and_rename_in_a_pipe(pipe, expected):
    assert links({"m": f"from @a |> {pipe}"}, dialect="bigquery") == expected


def test_a_subquery_that_is_not_understood_has_the_lineage_of_its_outer_columns():
    found = links({"m": "select (select as struct x) as s from @a"})
    assert [link for link in found if link.startswith("a.x") and link.endswith("m.s")]
