"""What surrounds the steps: settings, many rows, obstacles, and causes that failures share."""

import pytest

from dbt_bcp.tracing.inquiry import REFUSED
from dbt_bcp.tracing.probe import MOST_VALUES
from tests.projects import singular
from tests.tracing.lab import Lab, blamed
from tests.warehouses.engines import duckdb_engine

TWINS = "insert into raw.customers values (4, 'Secret', false), (5, 'Secret', false)"
NAMES = {"m": "select lower(name) as login from @customers"}
UNIQUE = singular(
    "unique", "select login as value, count(*) from @m group by 1 having count(*) > 1"
)
JOINED = "select o.id, o.amount, c.name from @orders o join @customers c on c.id = o.customer_id"
LARGE = singular("large", "select * from @m where amount > 450")


@pytest.fixture(scope="module")
def engine():
    with duckdb_engine() as engine:
        yield engine


def inquired(engine, models, tests, add="", windows=None, **options):
    with Lab(engine, models, tests, **options) as lab:
        lab.run(add)
        assert not lab.build()
        failures, causes = lab.why(windows=windows)
        listed = [sorted(row[0] for row in engine.rows(cause.query)) for cause in causes]
    return failures, causes, listed, lab


def test_a_masked_value_is_in_no_row_and_no_query_under_any_name(engine):
    config = {"handlers": {"sources": {"raw.customers": {"mask": ["NAME"]}}}}
    failures, causes, listed, lab = inquired(engine, NAMES, [UNIQUE], TWINS, config=config)
    assert listed == [[4, 5]] and blamed(causes) == {"customers": [4, 5]}
    assert failures[0].rows[0]["value"] == causes[0].rows[0]["name"] == "***"
    assert "secret" not in f"{failures} {lab.queries}".lower()


def test_with_no_sample_only_numbers_leave_the_warehouse(engine):
    config = {"handlers": {"sources": {"raw.customers": {"sample": 0}}}}
    with Lab(engine, NAMES, [UNIQUE], config=config, materialized={"m": "table"}) as lab:
        lab.run(TWINS)
        lab.build()
        (failure,), (cause,) = lab.why()
        sent = {type(value) for sql in lab.queries for row in engine.rows(sql) for value in row}
    assert (failure.count, failure.rows, cause.count, cause.rows, sent) == (1, (), 2, (), {int})


def test_with_no_sample_the_value_of_a_window_is_followed(engine):
    models = {
        "w": "select id, lag(amount) over (order by id) as before from @orders",
        "m": "select w.before + r.refunded as amount from @w w join @refunds r on r.id = w.id",
    }
    test = singular("t", "select * from @m where amount > 200")
    _, causes, listed, _ = inquired(engine, models, [test], config={"handlers": {"sample": 0}})
    assert [(c.label, c.stopped) for c in causes] == [("raw.orders", None), ("raw.refunds", None)]
    assert listed == [[2], [3]]


def test_an_error_that_quotes_a_masked_row_is_masked(engine):
    test = singular("t", "select * from @m where cast(login as int) > 0")
    config = {"handlers": {"mask": ["name"]}}
    (failure,), (cause,), _, _ = inquired(engine, NAMES, [test], config=config)
    assert "ana" not in str(failure).lower() and failure.raised.startswith("Conversion Error")
    assert (cause.count, cause.reason) == (3, "lower(name) cannot be cast to int in the test")


def test_a_table_above_its_ceiling_is_not_read(engine):
    options = {
        "config": {"sources": {"raw.orders": {"max_rows": 5}}},
        "materialized": {"m": "table"},
    }
    _, (cause,), listed, lab = inquired(engine, {"m": JOINED}, [LARGE], **options)
    assert (cause.label, listed) == ("m", [[5, 6]])
    assert cause.stopped == "raw.orders is larger than its max_rows of 5"
    assert all("1 = 0" in sql or "LIMIT 6" in sql for sql in lab.queries if "raw.orders" in sql)


def test_a_cause_lists_the_rows_in_its_window(engine):
    windows = {"source.shop.raw.orders": "id > 5 -- recent"}
    _, (cause,), listed, _ = inquired(engine, {"m": JOINED}, [LARGE], windows=windows)
    assert (listed, cause.row_window) == ([[6]], "id > 5 -- recent")


@pytest.mark.parametrize(("column", "is_sampled"), [("name", True), ("amount", False)])
def test_many_failing_rows_are_sampled_where_their_values_are_needed(engine, column, is_sampled):
    add = """
        insert into raw.customers select i, null, false from range(10, 1010) t(i);
        insert into raw.orders select i, i, 'paid', null, '', i from range(10, 1010) t(i)
    """
    tests = [singular("t", f"select * from @m where {column} is null")]
    model = {"m": JOINED.replace("join", "left join")}
    (failure,), (cause,), _, _ = inquired(engine, model, tests, add, materialized={"m": "table"})
    assert (failure.count, len(failure.rows), len(cause.rows)) == (1000, 20, 20)
    assert (cause.count, cause.is_sampled) == (MOST_VALUES if is_sampled else 1000, is_sampled)


def test_one_failing_row_is_traced_in_full_however_large_its_group(engine):
    add = """
        insert into raw.customers select i, 'x', false from range(10, 1010) t(i);
        insert into raw.orders select i, i, 'paid', 1, '', i from range(10, 1010) t(i)
    """
    model = {"m": f"select name, sum(amount) as amount from ({JOINED}) group by 1"}
    tests = [singular("t", "select * from @m where amount = 1000")]
    _, (cause,), _, lab = inquired(engine, model, tests, add)
    assert (cause.count, cause.is_sampled) == (1000, False)
    assert max(map(len, lab.queries)) < 3000


@pytest.mark.parametrize("is_corrected", [False, True])
def test_many_stored_rows_without_a_key_are_listed_only_if_some_differ(engine, is_corrected):
    add = "insert into raw.orders select i, i, 'new', null, 'c-' || i, i from range(10, 60) t(i)"
    models = {"m": "select id, code, amount from @orders"}
    tests = [singular("t", "select * from @m where amount is null")]
    with Lab(engine, models, tests, materialized={"m": "table"}) as lab:
        lab.run(add)
        lab.build()
        lab.run("update raw.orders set code = 'x' where id = 10" if is_corrected else "")
        _, causes = lab.why()
    expected = {"m": 1, "raw.orders": 49} if is_corrected else {"raw.orders": 50}
    assert {cause.label: cause.count for cause in causes} == expected
    assert any("c-11" in sql for sql in lab.queries) == is_corrected


def test_a_python_model_is_as_far_as_it_goes(engine):
    models = {"py": "select id, amount from @orders", "m": "select amount from @py"}
    options = {"materialized": {"py": "table"}, "overrides": {"py": {"language": "python"}}}
    _, (cause,), listed, _ = inquired(engine, models, [LARGE], **options)
    assert (cause.label, cause.stopped, listed) == ("py", "it is a Python model", [[5, 6]])


def test_a_failed_query_spoils_only_its_own_answer(engine):
    models = {"m": JOINED, "r": "select * from @refunds"}
    tests = [singular("gone", "select * from @r"), singular("bad", "select no from @m"), LARGE]
    with Lab(engine, models, tests, materialized={"r": "table"}) as lab:
        lab.build()
        lab.run("drop table raw.refunds")
        (gone, bad, large), _ = lab.why()
    assert gone.causes[0].label == "r" and "refunds does not exist" in gone.causes[0].stopped
    assert (bad.count, bad.causes) == (None, ()) and "Binder Error" in bad.raised
    assert blamed(large.causes) == {"orders": [5, 6]}


def test_failures_that_share_a_cause_are_grouped(engine):
    models = {"m": JOINED, "n": "select sum(amount) as amount from @m where id = 6"}
    tests = [
        singular("unique", "select id from @m group by id having count(*) > 1"),
        singular("passes", "select * from @m where amount < 0"),
        LARGE,
        singular("total", "select * from @n where amount > 450"),
    ]
    owner = {"overrides": {"orders": {"meta": {"owner": "Sales"}}}}
    add = "insert into raw.customers values (2, 'Bob', false)"
    failures, causes, listed, _ = inquired(engine, models, tests, add, **owner)
    assert [failure.count for failure in failures] == [2, 0, 2, 1]
    assert [(c.explains, c.path, c.owners) for c in causes] == [
        (("test.shop.large", "test.shop.total"), ("m", "n"), ("Sales",)),
        (("test.shop.unique",), ("m",), ()),
    ]
    assert listed == [[5, 6], [2, 2]]


def test_a_masked_column_of_a_model_is_masked_at_its_source(engine):
    config = {"handlers": {"models": {"m": {"mask": ["login"]}}}}
    failures, causes, _, lab = inquired(engine, NAMES, [UNIQUE], TWINS, config=config)
    assert blamed(causes) == {"customers": [4, 5]}
    assert "secret" not in f"{failures} {lab.queries}".lower()


def test_a_mask_holds_whichever_tests_are_asked_about(engine):
    models = {**NAMES, "mart": "select name as email from @customers"}
    config = {"handlers": {"models": {"mart": {"mask": ["email"]}}}}
    failures, causes, _, lab = inquired(engine, models, [UNIQUE], TWINS, config=config)
    assert blamed(causes) == {"customers": [4, 5]}
    assert "secret" not in f"{failures} {lab.queries}".lower()


def test_a_masked_value_is_not_shown_as_the_name_of_a_pivots_column(engine):
    models = {"m": "select * from (pivot @customers on name using count(*))"}
    options = {"config": {"handlers": {"mask": ["name"]}}, "materialized": {"m": "table"}}
    test = singular("t", "select * from @m where id = 4")
    (failure,), _, _, _ = inquired(engine, models, [test], TWINS, **options)
    assert failure.rows == ({"id": 4, "deleted": False, "***": "***"},)
    assert "secret" not in str(failure).lower()


def test_an_error_is_shown_whole_if_it_reads_no_masked_column(engine):
    test = singular("t", "select * from @m where cast(status as int) > 0")
    config = {"handlers": {"mask": ["name"]}}
    (failure,), _, _, _ = inquired(engine, {"m": "select * from @orders"}, [test], config=config)
    assert "Could not convert string 'paid'" in failure.raised


def test_a_fan_out_is_found_with_no_value_leaving_the_warehouse(engine):
    models = {"m": f"select name, sum(amount) as amount from ({JOINED}) group by 1"}
    test = singular("t", "select * from @m where amount > 1000")
    add = "insert into raw.customers values (1, 'Ana', false)"
    _, _, listed, lab = inquired(engine, models, [test], add, config={"handlers": {"sample": 0}})
    assert listed == [[1, 1]] and "Ana" not in str(lab.queries)


def test_rows_outside_the_window_are_said_to_be_there(engine):
    windows = {"source.shop.raw.orders": "id < 3"}
    _, (cause,), _, _ = inquired(engine, {"m": JOINED}, [LARGE], windows=windows)
    assert (cause.count, cause.stopped) == (0, "the rows at fault are outside this window")


@pytest.mark.parametrize(("excess", "count"), [("amount / 600", 1), ("0", 0)])
def test_only_the_rows_that_add_to_a_fail_calc_are_failures(engine, excess, count):
    sql = f"select id, floor({excess}) as excess from @m"
    test = singular("t", sql, fail_calc="sum(coalesce(excess, 0))")
    (failure,), causes, _, _ = inquired(engine, {"m": JOINED}, [test])
    assert (failure.count, blamed(causes).get("orders", [])) == (count, [6] * count)


def test_no_row_is_blamed_for_sql_that_is_invalid(engine):
    with Lab(engine, {"m": "select cast(status as int), no from @orders"}, []) as lab:
        (failure,), causes = lab.why(lab.build())
    assert (failure.stopped, causes) == (REFUSED, [])
