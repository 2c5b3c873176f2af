"""Edits after which rows can repeat or be lost, and those after which they cannot."""

import json

import pytest

from tests.projects import generic
from tests.state_diff.shop import CATALOG, OPEN, built, reviewed

both = pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
KEYS = [generic("unique", table, "id") for table in CATALOG]
PAYMENTS = "left join @payments p on p.order_id = o.id"
CUSTOMERS = "join @customers c on c.id = o.customer_id"
FANNED = f"select o.id, o.total«|, p.amount, p.method»\nfrom @orders o\n«|{PAYMENTS}»"
FIRST = "qualify row_number() over (partition by o.id order by p.id) = 1"
GROUPED = "(select order_id«|{0}», sum(amount) paid from @payments group by order_id«|{0}»)"


def kinds(sql, sources=CATALOG, tests=KEYS):
    return [change.kind for change in reviewed({"m": sql}, sources, *tests).grain]


@both
@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (FANNED, "at most one row of raw.payments"),
        ("select o.id from @orders o«|, @customers c»", "at most one row of raw.customers"),
        (f"select o.id from @orders o «|{PAYMENTS} group by o.id, p.method»", "raw.payments"),
        (f"select distinct o.id«|, p.method» from @orders o «|{PAYMENTS}»", "id, method"),
        ("select o.id from @orders o left join @payments p on «p.id|p.order_id» = o.id", "at most"),
        (
            f"select o.id from @orders o left join {GROUPED.format(', method')} p"
            " on p.order_id = o.id",
            "at most one row of raw.payments",
        ),
        (
            "select o.id from @orders o «|left join @orders q on q.customer_id = o.customer_id»",
            "at most one row of raw.orders",
        ),
        (
            "select distinct o.id, row_number() over (partition by o.id) as n from @orders o"
            f" «|{PAYMENTS}»",
            "at most one row of raw.payments",
        ),
        ("select «distinct |»order_id from @payments", "no longer keeps one row for each order_id"),
        (
            f"select o.id from @orders o {PAYMENTS} «{FIRST}|»",
            "no longer keeps one row for each id",
        ),
        ("select order_id from @payments group by order_id«|, method»", "each order_id, method"),
        ("select id from @orders union«| all» select id from @payments", "no longer keeps one"),
        ("select id from @orders«|, unnest([1, 2]) as t(n)»", "a row for each element"),
    ],
)
def test_rows_that_can_repeat(sql, reason, sources):
    before, after = ([row[0] for row in rows] for rows in built({"m": sql}, "m"))
    assert len(set(before)) == len(before) and len(set(after)) < len(after)
    (change,) = reviewed({"m": sql}, sources, *KEYS).grain
    assert (change.kind, change.has_repeats) == ("fan_out", True)
    assert reason in change.reason


@both
@pytest.mark.parametrize(
    "sql",
    [
        f"select o.id«|, c.name» from @orders o «|left {CUSTOMERS}»",
        "select o.id from @orders o «|left join (select distinct order_id from @payments) p"
        " on p.order_id = o.id»",
        "select o.id from @orders o«|, (select max(id) as last from @payments) p»",
        f"select o.id from @orders o «|{PAYMENTS} {FIRST}»",
        f"select «|distinct »o.id, o.total from @orders o «|{PAYMENTS}»",
        f"select o.id«|, sum(p.amount) paid» from @orders o «|{PAYMENTS} group by o.id»",
        f"select o.id«|, c.name» from @orders o «|left {CUSTOMERS} {PAYMENTS} group by all»",
        f"select o.id, max(o.total) as total from @orders o «|{PAYMENTS}» group by 1",
        "select o.id from @orders o «|left join (select *, row_number() over (partition by order_id"
        " order by id) n from @payments) p on p.order_id = o.id and p.n = 1»",
        "select o.id from @orders o «|asof left join @payments p on p.id <= o.id»",
        "select id«|, total» from @orders group by id«|, total»",
        f"select p.id from @orders o {PAYMENTS} «|where o.total > 0»",
        f"select p.id from @orders o {PAYMENTS} where p.method = «'card'|'cash'»",
        "select o.id from «@orders o join @payments p|@payments p join @orders o»"
        " on p.order_id = o.id «|where o.id > 1»",
        "select id from @orders «|union all select -id from @payments»",
        "select id from «@orders|@customers»",
        "select «|distinct »id, total from @orders«|, unnest([id, total]) as t(n)»",
        f"select p.id from @orders o {PAYMENTS} and p.amount > «0|1»",
        f"select o.id, sum(p.amount) from @orders o {PAYMENTS} and p.amount > «1|0» group by 1",
        "select «id|id // 2» as k, count(*) as n from @orders group by 1",
    ],
)
def test_rows_that_cannot_repeat_raise_nothing(sql, sources):
    assert kinds(sql, sources) == []


def test_a_join_is_to_one_only_if_a_test_says_so():
    sql = f"select o.id from @orders o «|left {CUSTOMERS}»"
    assert (kinds(sql), kinds(sql, tests=[])) == ([], ["fan_out"])


@pytest.mark.parametrize(
    "sql",
    [
        f"select o.id from @orders o {PAYMENTS} «and p.method = 'cash'|»",
        "select o.id from @orders o left join (select * from @payments «where amount = 4|») p"
        " on p.order_id = o.id",
        "select id from @orders «|union all select id from @orders where is_live»",
        "select o.id from @orders o join @orders q on o.id = «q|o».id",
        f"select o.id from @orders o {PAYMENTS} «and o.total < 0|»",
        f"select o.id from @orders o {PAYMENTS} and p.method = «'cash'|'card'»",
        f"select o.id from @orders o {PAYMENTS} «{FIRST.replace('row_number', 'rank')}|»",
        "select p.order_id from @orders o «left|full» join @payments p on p.id = o.id",
        "select id, 1 as n from @orders union select id, «1|2» from @orders",
        "select id from @orders, unnest([1, 2]) as t(n) «where n > 1|»",
        "select id from @orders «except all|union all» select order_id from @payments",
        "select id from @orders «except|intersect» select id from @orders"
        " union all select id from @orders",
    ],
)
def test_what_only_the_data_kept_from_repeating_is_possible(sql):
    assert kinds(sql, tests=[]) == ["possible"]


DOWNSTREAM = {
    "passed": "select * from @m",
    "sums": "select sum(total) as total, count(*) as n, max(total) as most from @passed",
    "of_sums": "select sum(total) * 2 as twice, sum(most) as most from @sums",
    "running": "select id, sum(total) over (order by id) as so_far from @m",
    "counted": "select count(distinct id) as n from @m",
    "merged": "select sum(total) as total from (select distinct id, total from @m) t",
    "searched": "select count(*) as n from @orders where id in (select id from @m)",
    "joined": "select sum(p.amount) as paid from @payments p join @m m on m.id = p.order_id",
}


@both
def test_the_sums_and_counts_downstream_are_those_that_differ(sources):
    edit = {"m": FANNED, **DOWNSTREAM}
    (change,) = reviewed(edit, sources, *KEYS).grain
    assert {f"{each.name}.{each.column}" for each in change.inflated} == {
        *("sums.total", "sums.n", "of_sums.twice", "running.so_far", "joined.paid")
    }
    differing = {name for name in DOWNSTREAM if len({*map(str, built(edit, name))}) > 1}
    assert differing == {"passed", *(each.name for each in change.inflated)}


def test_a_sum_of_the_joined_tables_own_column_is_not_inflated():
    (change,) = reviewed({"m": FANNED, "paid": "«|select sum(amount) as v from @m»"}).grain
    assert change.inflated == ()


def test_a_finer_grouping_inflates_counts_but_not_sums_of_its_sums():
    edit = {
        "m": f"select * from {GROUPED.format(', method')} t",
        "r": "select sum(paid) as paid, count(*) as n from @m",
    }
    (change,) = reviewed(edit).grain
    assert ([each.column for each in change.inflated], change.key) == (["n"], ("order_id",))


def test_a_sum_is_inflated_though_the_grouping_removes_the_repeats():
    sql = f"select o.id, sum(o.total) v«|, sum(p.amount) w» from @orders o «|{PAYMENTS}» group by 1"
    (change,) = reviewed({"m": sql, "r": "select count(*) n, sum(v) v from @m"}).grain
    assert (change.has_repeats, change.key) == (False, ())
    assert [(each.name, each.column) for each in change.inflated] == [("m", "v"), ("r", "v")]


def test_the_report_begins_with_the_fan_out():
    found = reviewed({"m": FANNED, "r": "select sum(total) as v from @m"}, CATALOG, *KEYS)
    text = " ".join(found.report().split())
    assert text.startswith(
        "Rows can repeat in m, which inflates r.v; 1 model is affected. "
        "Fan-out in m (models/m.sql:3): left join raw.payments on p.order_id = "
        "o.id: nothing shows that it matches at most one row of raw.payments. "
        "id is no longer known to be unique in it. That inflates 1 measure: r.v (SUM(total)). "
        "Aggregate raw.payments to one row for each order_id before the join. "
        "Or, if it has only one, add a unique test on raw.payments.order_id, "
        "with severity error."
    )
    assert found.report("markdown").split("\n\n")[1].startswith("- **Fan-out** in `m`")
    assert (found.fails("break"), found.fails("grain")) == (False, True)


def test_a_fan_out_in_a_model_that_nothing_reads_is_not_safe():
    assert json.loads(reviewed({"m": FANNED}).report("json"))["verdict"] == "changes"


def test_the_line_is_in_the_model_that_has_the_join():
    edit = {
        "wide": f"«|select o.id, o.total\nfrom @orders o {PAYMENTS}»",
        "m": "select id, total from «@orders|@wide»",
    }
    (change,) = reviewed(edit).grain
    assert (change.name, change.file, change.line) == ("m", "models/wide.sql", 2)


@both
@pytest.mark.parametrize(
    "sql",
    [
        f"select o.id from @orders o «|{CUSTOMERS}»",
        f"select o.id from @orders o «left |»{CUSTOMERS}",
        f"select o.id from @orders o «left|right» {CUSTOMERS}",
        f"select o.id from @orders o left {CUSTOMERS} «|where c.id > 0»",
        "select o.id from @orders o«|, @customers c where c.id = o.customer_id»",
    ],
)
def test_rows_that_can_be_lost(sql, sources):
    before, after = built({"m": sql}, "m")
    assert set(before) - set(after)
    assert kinds(sql, sources) == ["row_loss"]


def test_no_row_is_lost_where_tests_show_a_match_or_a_filter_says_so():
    known = generic("relationships", "orders", "customer_id", to="@customers", field="id")
    tests = [*KEYS, known, generic("not_null", "orders", "customer_id")]
    joined = f"select o.id from @orders o «|{CUSTOMERS}»"
    assert (kinds(joined, tests=tests), kinds(joined, tests=tests[:-1])) == ([], ["row_loss"])
    assert kinds("select id from @orders «|where total > 0»") == []
    assert kinds(f"select o.id from @orders o left {CUSTOMERS} «|where c.id is null»") == []
