"""A patch that is called complete gives the columns and rows that the policy promises."""

import pytest

from dbt_bcp.project.nodes import CatalogEntry
from tests.evolution.trial import Trial

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "total"}
ADD = {"add": "raw.orders.total"}
RENAMED = "alter table raw.orders rename amount to total"
ADDED = "alter table raw.orders add total integer default 3"
either_policy = pytest.mark.parametrize("policy", ["propagate", "block"])
any_catalog = pytest.mark.parametrize("catalog", [True, False])


@any_catalog
@pytest.mark.parametrize(
    ("event", "sql"),
    [
        (ADD, "select columns(*) from @orders"),
        (ADD, "select id, max(columns('tot.*|status')) from @orders group by id"),
        (ADD, "select hash(*columns(*)) as h from @orders"),
        (ADD, "select o::text as t from (select * from @orders) o"),
        (ADD, "select amount, to_json(o) as j from @orders o"),
        (ADD, "select column_name from (describe select * from @orders)"),
        (ADD, "select id from @orders natural join (select 1 as id, 7 as total)"),
        (ADD, "select * from @orders union all by name select 1 as id, 7 as total"),
        (ADD, "unpivot @orders on columns(* exclude (status)) into name k value v"),
        (ADD, "select 1 as a from (select 5 as total) where exists (from @orders where total > 4)"),
        (RENAME, "select amount as a, columns('am.*|id') from @orders"),
        (RENAME, "unpivot @orders on columns('amount|id') into name k value v"),
        (RENAME, "select amount + 1 from @orders"),
        (RENAME, "select amount::text from @orders"),
        (RENAME, "select * from (select id, max(amount) from @orders group by id)"),
        (RENAME, "pivot @orders on status in ('paid') using sum(amount), max(id) group by id"),
        (RENAME, "select id, id * 2 as total from @orders where total > 4"),
        (RENAME, "select id, amount * 2 as total from @orders where total > 30"),
        (RENAME, "select total::text as t from @orders, (select 1 as one) total"),
    ],
)
def test_a_blocked_change_leaves_the_output_or_is_not_complete(event, sql, catalog):
    trial = Trial({"m": sql}, event, policy="block", catalog=catalog)
    before = trial.build()
    after = trial.build(ADDED if event is ADD else RENAMED, rewritten=True)
    assert before["m"] is not None
    assert after == before or not trial.result.is_complete


@any_catalog
@pytest.mark.parametrize(
    ("event", "sql"),
    [
        (RENAME, "select amount from @orders union all by name select 5 as total"),
        (RENAME, "select amount_1 from (select o.amount, l.amount from @orders o, @legacy l)"),
        (DROP, "select amount_1 from (select o.amount, l.amount from @orders o, @legacy l)"),
        (RENAME, "select total from @orders, (select 1 as total)"),
        (RENAME, "select *, id as total from @orders"),
        (RENAME, "with a as (select *, amount * 2 as total from @orders) select total from a"),
        (RENAME, "select total from (select amount, amount * 2 as total from @orders)"),
        (ADD, "select 1 as a where (1, 1, 'paid', 10) in (select * from @orders)"),
        (DROP, "select 1 as a where (1, 1, 'paid', 10) in (select * from @orders)"),
        (DROP, "select #4 as a from @orders"),
        (DROP, "select struct_extract(o, 'amount') as a from @orders o"),
    ],
)
def test_what_cannot_be_propagated_is_not_complete(event, sql, catalog):
    assert not Trial({"m": sql}, event, catalog=catalog).result.is_complete


@pytest.mark.parametrize(
    "models",
    [
        {"m": "select * from @orders join @legacy using (id)", "n": "select amount_1 from @m"},
        {"n": "select amount_1 from (select * from @orders join @legacy using (id))"},
    ],
)
def test_a_drop_that_renumbers_a_column_behind_a_star_is_not_complete(models):
    trial = Trial(models, DROP)
    after = trial.build("alter table raw.orders drop amount", rewritten=True)
    assert (after["n"], trial.result.is_complete) == (None, False)


@any_catalog
@pytest.mark.parametrize(
    "sql",
    [
        "with a as (select *, customer_id * 2 as total from @orders) select id, total from a",
        "select id, customer_id * 2 as total from @orders where total > 5",
    ],
)
def test_a_name_that_comes_to_mean_the_renamed_column_is_reported(sql, catalog):
    trial = Trial({"m": sql, "below": "select * from @m"}, RENAME, catalog=catalog)
    assert trial.build(RENAMED)["below"] != trial.build()["below"]
    assert trial.effects == {"m": "possible", "below": "possible"}


@pytest.mark.parametrize("event", [{"drop": "m.n"}, {"rename": "m.n", "to": "k"}])
@pytest.mark.parametrize(
    "sql",
    [
        "select id, 1 as n from @orders union all by name select id, 2 as n from @legacy",
        "with c as (select id, 1 as n from @orders) select *, id + 1 as next from c",
        "with c as (select id, 1 as n from @orders) select c.* from c, c d",
        "with c(id, n) as (select id, amount as x from @orders) select * from c",
    ],
)
def test_an_event_on_a_model_changes_its_one_column_or_is_not_complete(sql, event):
    trial = Trial({"m": sql}, event)
    names = [event.get("to") if name == "n" else name for name in trial.build()["m"][0]]
    if trial.result.is_complete:
        assert trial.build(rewritten=True)["m"][0] == [*filter(None, names)]


@either_policy
@pytest.mark.parametrize(
    ("item", "name"), [("SUM( amount )", "sum(amount)"), ("amount+1", "(amount + 1)")]
)
def test_a_made_up_name_that_a_reader_asks_for_is_kept(item, name, policy):
    models = {"stg": f"select {item} from @orders", "m": f'select "{name}" as n from @stg'}
    trial = Trial(models, RENAME, policy=policy, catalog=False)
    assert trial.sql("stg") == f'select {item.replace("amount", "total")} as "{name}" from @orders'
    assert trial.build(RENAMED, rewritten=True) == trial.build()
    assert trial.result.is_complete


@pytest.mark.parametrize(
    ("join", "is_complete"),
    [
        ("@legacy l join @orders o on l.amount = o.amount", False),
        ("@legacy l join @orders o on l.id = o.id where l.amount > 0", False),
        ("@customers c join @orders o on c.id = o.customer_id", True),
        ("@customers c join @orders o on c.id = o.customer_id where o.amount > 0", True),
    ],
)
def test_a_star_over_a_join_that_shows_the_name_on_both_sides(join, is_complete):
    models = {"stg": f"select * from {join}", "m": "select amount as n from @stg"}
    trial = Trial(models, RENAME, catalog=False)
    assert trial.result.is_complete == is_complete
    assert not is_complete or trial.build(RENAMED, rewritten=True)["m"] == trial.build()["m"]


@pytest.mark.parametrize(
    ("dialect", "call"),
    [("bigquery", "struct"), ("databricks", "struct"), ("postgres", "xmlforest")],
)
def test_a_field_keeps_the_name_that_it_took_from_the_column(dialect, call):
    trial = Trial({"m": f"select {call}(o.amount) as r from @orders o"}, RENAME, dialect=dialect)
    assert trial.sql("m") == f"select {call}(o.total as amount) as r from @orders o"


def test_a_made_up_name_that_the_catalog_has_is_kept():
    listed = {"m": {"catalog": CatalogEntry((("max(amount)", "integer"),))}}
    trial = Trial({"m": "select max(amount) from @orders"}, RENAME, overrides=listed)
    assert trial.result.is_complete
    assert trial.build(RENAMED, rewritten=True) == trial.build()


@pytest.mark.parametrize(
    ("dialect", "sql", "lines"),
    [
        ("duckdb", "select id,\n  max(amount)\nfrom @orders group by id", [2]),
        ("postgres", "select id,\n  max(amount)\nfrom @orders group by id", []),
        ("duckdb", "select id from @legacy where id < (select max(amount) from @orders)", []),
        ("duckdb", "select 1 as n union all select max(amount) from @orders", []),
    ],
)
def test_only_a_made_up_name_that_changes_and_shows_needs_a_person(dialect, sql, lines):
    trial = Trial({"m": sql}, RENAME, dialect=dialect)
    assert [edit.line for edit in trial.result.manual] == lines


@pytest.mark.parametrize("how", ["ephemeral", "view"])
def test_a_table_gets_an_alias_in_place_of_the_name_that_the_compile_gave_it(how):
    models = {
        "stg": "select id, amount from @orders",
        "m": "select status from @stg join @legacy using (amount)",
    }
    trial = Trial(models, RENAME, materialized={"stg": how})
    assert trial.result.is_complete
    assert trial.sql("m") == (
        "select status from @stg stg join @legacy legacy on (stg.total = legacy.amount)"
    )


def test_an_alias_that_jinja_prints_is_not_copied():
    sql = "select l.id from @orders {} join @legacy l using (amount)"
    trial = Trial({"m": (sql.format("{{ short() }}"), sql.format("o"))}, RENAME)
    assert (trial.plan.code, trial.result.is_complete) == ({}, False)


def test_a_name_below_a_loop_over_the_tables_columns_is_edited():
    loop = "{% for c in adapter.get_columns_in_relation(t) %}{{ c.name }}, {% endfor %}"
    sql = "with c as (select {}1 as one from @orders) select amount as paid from c"
    raw, compiled = sql.format(loop), sql.format("id, amount, ")
    trial = Trial({"m": (raw, compiled)}, RENAME)
    assert trial.sql("m") == raw.replace("amount", "total")


@pytest.mark.parametrize("catalog", [True, False])
def test_two_drops_that_misalign_a_union_of_stars_are_mended_by_hand(catalog):
    models = {"m": "select * from @orders union all select * from @legacy"}
    first = {"drop": "raw.orders.amount"}
    apart = Trial(models, first, {"drop": "raw.legacy.customer_id"}, catalog=catalog)
    assert "shifted_positions" in {impact.code for impact in apart.impacts("m")}
    assert apart.result.manual
    alike = Trial(models, first, {"drop": "raw.legacy.amount"}, catalog=catalog)
    assert "shifted_positions" not in {impact.code for impact in alike.impacts("m")}


@pytest.mark.parametrize(
    "counted",
    [
        "select distinct customer_id, amount from @orders",
        "select customer_id, amount from @orders group by 1, 2",
        "select customer_id, amount from @orders union select 1, 2",
    ],
)
@pytest.mark.parametrize(
    "reader", ["select count(*) as n from d", "select (select count(*) from d) as n"]
)
def test_a_drop_that_changes_the_rows_under_a_total_is_a_decision(counted, reader):
    trial = Trial({"m": f"with d as ({counted}) {reader}"}, {"drop": "raw.orders.amount"})
    assert [decision.changes_rows for decision in trial.result.decisions] == [True]


@pytest.mark.parametrize(
    ("sql", "is_complete"),
    [
        ("select extract(year from at_time) as y from @events", False),
        ("with e as (select *, year(at_time) as y from @events) select id from e", False),
        ("select id, at_time from @events", True),
    ],
)
def test_a_type_that_an_expression_may_refuse_is_checked_by_hand(sql, is_complete):
    sources = {"events": {"id": "integer", "at_time": "timestamp"}}
    event = {"retype": "raw.events.at_time", "to": "varchar"}
    assert Trial({"m": sql}, event, sources=sources).result.is_complete == is_complete


@pytest.mark.parametrize(
    "options",
    [
        {"overrides": {"m": {"resource_type": "snapshot"}}},
        {
            "materialized": {"m": "incremental"},
            "overrides": {
                "m": {
                    "config": {
                        "materialized": "incremental",
                        "on_schema_change": "append_new_columns",
                    }
                }
            },
        },
    ],
)
def test_a_table_with_history_keeps_its_old_type(options):
    event = {"retype": "raw.orders.amount", "to": "double"}
    trial = Trial({"m": "select id, amount from @orders"}, event, **options)
    assert "stale_table" in {impact.code for impact in trial.impacts("m")}
    assert not trial.result.is_complete
