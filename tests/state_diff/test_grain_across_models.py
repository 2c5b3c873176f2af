"""Grain where an edit meets other joins, other models, or an edit to the sum itself."""

import pytest

from tests.projects import generic
from tests.state_diff.shop import CATALOG, built, reviewed

KEYS = [generic("unique", table, "id") for table in CATALOG]
PAYMENTS = "left join @payments p on p.order_id = o.id"
CUSTOMERS = "join @customers c on c.id = o.customer_id"
FIRST = "qualify row_number() over (partition by order_id order by id) = 1"
LOOKS_UP = "select o.* from @orders o left join @d d on d.{} = o.{}"


def with_revenue(sql, **upstream):
    return {**upstream, "m": sql, "revenue": "select sum(total) as v from @m"}


def inflated(change):
    return {f"{each.name}.{each.column}" for each in change.inflated}


@pytest.mark.parametrize(
    "edit",
    [
        with_revenue(LOOKS_UP.format("order_id", "id"), d=f"select * from @payments «{FIRST}|»"),
        with_revenue(
            LOOKS_UP.format("id", "customer_id"),
            d="select id from @customers «|union all select id from @payments»",
        ),
        with_revenue(
            LOOKS_UP.format("id", "customer_id"), d="select «id|id // 2 as id» from @customers"
        ),
        with_revenue(
            f"select row_number() over (order by o.id) sk, o.total from @orders o «|{PAYMENTS}»"
        ),
        with_revenue(f"select «o|p».id, o.total from @orders o «|{PAYMENTS}»"),
        with_revenue(
            f"select o.* from @orders o left {CUSTOMERS} «|left join @customers b on b.id > c.id»"
        ),
        with_revenue(
            "select o.customer_id, sum(«o.total|case when p.amount > 0 then o.total end») as total"
            f" from @orders o «|{PAYMENTS}» group by 1"
        ),
    ],
)
def test_revenue_that_differs_is_called_inflated(edit):
    before, after = built(edit, "revenue")
    assert before != after
    grain = reviewed(edit, CATALOG, *KEYS).grain
    assert any("revenue.v" in inflated(change) for change in grain)


def test_a_where_in_the_next_cte_loses_rows():
    sql = (
        f"with j as (select o.id«|, c.name» from @orders o «|left {CUSTOMERS}»)"
        " select id from j «|where name <> 'Bo'»"
    )
    assert [change.kind for change in reviewed({"m": sql}, CATALOG, *KEYS).grain] == ["row_loss"]


@pytest.mark.parametrize(
    "edit",
    [
        {"m": "select «distinct |»customer_id, total from @orders «|group by 1, 2»"},
        {
            "m": "select o.* from @orders o «|left join (select total, count(*) n from @orders"
            " group by 1) k on k.total is not distinct from o.total»"
        },
        {
            "int_people": "select * from @customers",
            "people": "«select id, name from @int_people|»",
            "m": "select o.id, name from @orders o"
            " join «@people|@int_people» c on c.id = o.customer_id",
        },
    ],
)
def test_the_same_rows_raise_nothing_without_any_test(edit):
    before, after = built(edit, "m")
    assert before == after
    assert reviewed(edit).grain == ()


def test_a_join_that_moves_upstream_inflates_nothing_below_its_old_place():
    edit = with_revenue(
        "select a.id, total, name from @a a «join @customers c on c.id = a.customer_id|»",
        a=f"select o.*«|, c.name» from @orders o «|{CUSTOMERS}»",
    )
    assert {(c.name, c.inflated) for c in reviewed(edit).grain} == {("a", ())}


def test_a_join_in_place_of_in_loses_no_row():
    sql = (
        "select o.* from @orders o"
        " «where id in (select order_id from @payments)|join @payments p on p.order_id = o.id»"
    )
    assert [change.kind for change in reviewed({"m": sql}, CATALOG, *KEYS).grain] == ["fan_out"]


def test_only_the_join_that_loses_a_condition_is_in_doubt():
    sql = (
        f"select o.id from @orders o {PAYMENTS}"
        " left join @payments q on q.id = o.id «and q.method = 'cash'|»"
    )
    (change,) = reviewed({"m": sql}).grain
    assert change.sql.endswith("on q.id = o.id")


def test_a_new_inner_join_answers_for_the_joins_behind_it():
    edit = {
        "paid": "select o.id from @orders o join @payments p on p.id = o.id",
        "m": "select o.id from @orders o «|join @paid on paid.id = o.id»",
    }
    (change,) = reviewed(edit, CATALOG, *KEYS).grain
    assert (change.kind, change.file) == ("row_loss", "models/m.sql")


def test_no_test_is_asked_of_the_table_under_a_grouping():
    sql = (
        "with t as (select order_id, method from @payments group by 1, 2)"
        " select o.* from @orders o «|left join t on t.order_id = o.id»"
    )
    (change,) = reviewed({"m": sql}).grain
    assert change.remedies == ("Aggregate t to one row for each order_id before the join.",)


def test_the_join_and_not_the_union_is_blamed():
    sql = f"select o.id from @orders o «|{PAYMENTS}» union all select order_id from @payments"
    assert [change.clause for change in reviewed({"m": sql}, CATALOG, *KEYS).grain] == ["join"]


@pytest.mark.parametrize(
    ("sql", "noted"),
    [
        (f"select o.id from @orders o {PAYMENTS} «where o.id > 1|»", ("m",)),
        (f"select o.id from @orders o {PAYMENTS} «|where o.id > 1»", ()),
        (f"select o.id from @orders o {PAYMENTS} «where o.id > 1|» group by 1", ()),
        (f"select o.id from @orders o left {CUSTOMERS} «where o.id > 1|»", ()),
    ],
)
def test_more_rows_at_an_untested_join_are_a_note(sql, noted):
    found = reviewed({"m": sql}, CATALOG, *KEYS)
    assert (found.grain, found.possible_repeats, found.fails("grain")) == ((), noted, False)
    assert ("could already repeat" in found.report()) == bool(noted)


def test_a_cast_that_moves_to_a_model_that_is_not_unfolded_loosens_no_join():
    edit = {
        "stg": "select id, amount«|, cast(amount as bigint) as wide» from @payments",
        "m": "select o.id from @orders o"
        " left join @stg s on o.total >= «cast(s.amount as bigint)|s.wide»",
    }
    assert reviewed(edit, materialized={"stg": "incremental"}).grain == ()
