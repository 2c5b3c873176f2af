"""The exact edits, for each cell of the policy table."""

import pytest

from tests.evolution.trial import Trial, render

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "total"}
NARROW = {"retype": "raw.orders.amount", "to": "smallint"}
AGREED = {"answers": {"drop:raw.orders.amount@model.shop.m": "propagate"}}


def rewritten(sql, *events, **options):
    model = sql if isinstance(sql, tuple) or "{" not in sql else (sql, render(sql))
    return Trial({"m": model}, *events, scenario=AGREED, **options)


@pytest.mark.parametrize(
    ("event", "policy", "before", "after"),
    [
        (
            RENAME,
            "propagate",
            """select "amount", AMOUNT + 1 as n, 'amount' as s from @orders -- amount""",
            """select "total", TOTAL + 1 as n, 'amount' as s from @orders -- amount""",
        ),
        (
            RENAME,
            "block",
            "SELECT o.amount FROM @orders o ORDER BY amount",
            "SELECT o.total AS amount FROM @orders o ORDER BY total",
        ),
        (
            RENAME,
            "block",
            "select\n  *\nfrom @orders",
            "select\n  id,\n  customer_id,\n  status,\n  total as amount\nfrom @orders",
        ),
        (
            RENAME,
            "propagate",
            "select amount from @orders o join @legacy l using (id, amount)",
            "select o.total from @orders o join @legacy l on (o.id = l.id and o.total = l.amount)",
        ),
        (
            RENAME,
            "propagate",
            "select {% for c in ['id', 'amount'] %}{{ c }} + {% endfor %}1 as n from @orders",
            "select {% for c in ['id', 'total'] %}{{ c }} + {% endfor %}1 as n from @orders",
        ),
        (
            {**RENAME, "to": "order"},
            "propagate",
            "select amount from @orders",
            'select "order" from @orders',
        ),
        (
            NARROW,
            "block",
            "select o.amount, amount n from @orders o",
            "select cast(o.amount as integer) as amount, cast(amount as integer) n from @orders o",
        ),
        (
            DROP,
            "propagate",
            "select\n  id,\n  amount * 2 as twice,\n  status\nfrom @orders\norder by 2, 3",
            "select\n  id,\n  status\nfrom @orders\norder by 2",
        ),
        (
            DROP,
            "propagate",
            "select id\r\n  , amount\r\n  , status\r\nfrom @orders",
            "select id\r\n  , status\r\nfrom @orders",
        ),
        (
            DROP,
            "propagate",
            "select id, -- key\n  amount\nfrom @orders",
            "select id -- key\nfrom @orders",
        ),
        (
            DROP,
            "propagate",
            "select id from @orders where amount between 1 and 2 and id > 0",
            "select id from @orders where id > 0",
        ),
        (DROP, "propagate", "select * exclude (amount) from @orders", "select * from @orders"),
        (
            DROP,
            "propagate",
            "select id, amount from @orders union all select id, amount from @legacy",
            "select id from @orders union all select id from @legacy",
        ),
        (
            DROP,
            "propagate",
            "select id, amount from @legacy union all select id, amount from @orders",
            "select id, amount from @legacy union all select id, null as amount from @orders",
        ),
        (
            {"add": "raw.orders.name"},
            "propagate",
            "select name from @orders o, @customers c",
            "select c.name from @orders o, @customers c",
        ),
        (
            {"rename_table": "raw.orders", "to": "sales"},
            "propagate",
            "select orders.id from raw.orders",
            "select sales.id from raw.sales",
        ),
        (
            {"rename": "m.n", "to": "k"},
            "propagate",
            "with c as (select id as n from @orders) select * from c",
            "with c as (select id as k from @orders) select * from c",
        ),
        (
            {"retype": "m.id", "to": "text"},
            "propagate",
            "select id from @orders",
            "select cast(id as text) as id from @orders",
        ),
        (
            {"drop": "m.status"},
            "propagate",
            "select * from @orders",
            "select id, customer_id, amount from @orders",
        ),
        (
            {"change_condition": "m", "condition": "id>1", "to": "id > 2"},
            "propagate",
            "select id from @orders where id > 1",
            "select id from @orders where id > 2",
        ),
        (
            {"add_condition": "m", "condition": "id > 1"},
            "propagate",
            "select id from @orders order by 1",
            "select id from @orders where id > 1 order by 1",
        ),
    ],
)
def test_edit(event, policy, before, after):
    trial = rewritten(before, event, policy=policy)
    assert (trial.sql("m"), trial.result.is_complete) == (after, True)


@pytest.mark.parametrize(
    ("sql", "catalog"),
    [
        ("select id from @orders natural join @legacy", False),
        ("select hash(columns(*)) from @orders", False),
        ("select hash(columns(*)) from @orders", True),
    ],
)
def test_a_read_that_names_no_column_is_left_to_a_person(sql, catalog):
    assert not rewritten(sql, RENAME, catalog=catalog).result.is_complete


def test_the_aggregate_of_a_pivot_is_renamed():
    sql = "pivot @orders on status using sum(amount) group by id"
    assert rewritten(sql, RENAME).sql("m") == sql.replace("amount", "total")


def test_events_happen_together():
    swap = [{**RENAME, "to": "id"}, {"rename": "raw.orders.id", "to": "amount"}]
    trial = rewritten(
        "select id, status, amount - id as n from @orders", *swap, {"drop": "raw.orders.status"}
    )
    assert (trial.sql("m"), trial.result.is_complete) == (
        "select amount, id - amount as n from @orders",
        True,
    )


def test_a_macros_argument_is_edited():
    model = (
        "select {{ trunc('day', 'amount') }} as d from @orders",
        "select round(amount, 'day') as d from @orders",
    )
    assert (
        rewritten(model, RENAME).sql("m") == "select {{ trunc('day', 'total') }} as d from @orders"
    )


@pytest.mark.parametrize(
    ("raw", "compiled"),
    [
        ("select\n{{ both('amount') }} from @orders", "select\namount as amount_usd from @orders"),
        ("select\n{{ 'amo' ~ 'unt' }} from @orders", "select\namount from @orders"),
        (
            "select id from @orders\n{% if is_incremental() %}where amount > 0{% endif %}",
            "select id from @orders\n",
        ),
    ],
)
def test_what_is_uncertain_is_left_to_a_person(raw, compiled):
    trial = rewritten((raw, compiled), RENAME)
    assert trial.sql("m") == raw
    assert [(edit.file, edit.line) for edit in trial.result.manual] == [("models/m.sql", 2)]


@pytest.mark.parametrize("catalog", [True, False])
def test_a_name_that_is_taken_downstream_is_a_conflict(catalog):
    trial = rewritten("select amount, id as total from @orders", RENAME, catalog=catalog)
    assert trial.result.conflicts
    assert not trial.result.can_apply


def test_a_cast_back_that_loses_data_is_a_veto():
    trial = rewritten("select amount from @orders", {**NARROW, "to": "bigint"}, policy="block")
    assert trial.result.verdict == "vetoed"


def test_a_cast_back_needs_the_old_type():
    trial = rewritten("select amount from @orders", NARROW, policy="block", catalog=False)
    assert (trial.plan.code, len(trial.result.manual)) == ({}, 1)


@pytest.mark.parametrize(
    ("dialect", "to", "written"),
    [
        ("duckdb", "Net Total", '"Net Total"'),
        ("postgres", '"Total"', '"Total"'),
        ("postgres", "Total", "Total"),
        ("snowflake", '"total"', '"total"'),
    ],
)
def test_a_new_name_is_written_as_the_dialect_needs(dialect, to, written):
    event = {**RENAME, "to": to}
    trial = rewritten("select amount from @orders", event, dialect=dialect, catalog=False)
    assert trial.sql("m") == f"select {written} from @orders"


def test_a_package_is_never_edited():
    trial = rewritten("select amount from @orders", RENAME, overrides={"m": {"package": "theirs"}})
    assert (trial.plan.code, trial.impacts("m")[0].status) == ({}, "manual")
