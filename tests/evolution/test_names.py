"""Each word of a model is accounted for, or a change to the column of that name is `possible`."""

import pytest

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.metrics import metrics
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import Message, ResolvedEvent, effect_on
from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "total"}
RENAMED = "alter table raw.orders rename amount to total"

STRAY = [
    ("postgres", "select date_part(amount, now()) as d from @orders"),
    ("duckdb", "select amount.some_macro(1) as d from @orders"),
]
ACCOUNTED = [
    ("duckdb", "select id as amount from @orders"),
    ("duckdb", "with amount as (select id from @orders) select amount.id from amount"),
    ("duckdb", "select amount.id from @orders amount"),
    ("duckdb", "select s.amount from (select id from @orders) s(amount)"),
    ("duckdb", "select [amount * 2 for amount in [1, 2]] as v from @orders"),
    ("duckdb", "select list_filter([1], amount -> amount > id) as v from @orders"),
    ("duckdb", "select {amount: id} as a, struct_pack(amount := id) as b from @orders"),
    ("duckdb", "select count(*) over amount as n from @orders window amount as (order by id)"),
    ("duckdb", "select 'amount' as a, id * 2 as b from @orders -- amount"),
    ("duckdb", "select k from (select id from @orders) unpivot (amount for k in (id))"),
    ("postgres", "select amount(id) as a, f(amount => id) as b, amount.f(id) as c from @orders"),
    ("duckdb", "select doc.* from (select {'k': id} as doc from @orders)"),
    ("snowflake", "select status:amount::int as a from @orders"),
    ("bigquery", "select o.status.amount as a, struct(id as amount) as b from @orders o"),
]


@pytest.mark.parametrize(
    "value", ["date_trunc(amount, now())", 'date_diff("amount", now(), now())']
)
def test_a_column_that_gives_a_date_part_is_read(value):
    assert (
        Trial({"m": f"select {value} as d from @orders"}, DROP, catalog=False).effects["m"]
        == "breaks"
    )


@pytest.mark.parametrize("event", [DROP, RENAME])
@pytest.mark.parametrize(("dialect", "sql"), STRAY)
def test_a_name_that_is_not_accounted_for_may_be_the_column(dialect, sql, event):
    trial = Trial({"m": sql, "below": "select d from @m"}, event, dialect=dialect, catalog=False)
    assert (trial.effects["m"], trial.effects["below"]) == ("possible", "possible")
    assert not trial.result.is_complete


@pytest.mark.parametrize(("dialect", "sql"), ACCOUNTED)
def test_a_binder_a_field_or_a_function_is_not_the_column(dialect, sql):
    trial = Trial({"m": sql}, RENAME, dialect=dialect, catalog=False)
    assert "m" not in trial.effects
    assert trial.sql("m") == sql


@pytest.mark.parametrize("column", ["day", "last", "zone", "date", "rows", "current"])
def test_a_keyword_is_not_the_column(column):
    sql = """select dateadd(day, 1, a)::date as b, a at time zone 'UTC' as c,
        sum(n) over (order by a nulls last rows current row) as d from @orders"""
    trial = Trial({"m": sql}, {"drop": f"raw.orders.{column}"}, dialect="redshift", catalog=False)
    assert "m" not in trial.effects


@pytest.mark.parametrize("catalog", [True, False])
@pytest.mark.parametrize(
    ("dialect", "value"),
    [
        ("snowflake", "hash(*)"),
        ("snowflake", "hash_agg(*)"),
        ("snowflake", "{* exclude status}"),
        ("snowflake", "$4"),
        ("spark", "to_json(struct(*))"),
        ("postgres", "o::text"),
        ("postgres", "(select row_to_json(o))"),
        ("bigquery", "o"),
    ],
)
def test_a_read_of_whole_rows_is_reached(dialect, value, catalog):
    sources = {"orders": {"AMOUNT" if dialect == "snowflake" else "amount": "int"}}
    options = {"sources": sources} if catalog else {"catalog": False}
    trial = Trial({"m": f"select {value} as v from @orders o"}, DROP, dialect=dialect, **options)
    assert trial.effects["m"] in ("changes", "possible")


@pytest.mark.parametrize("event", [DROP, RENAME])
@pytest.mark.parametrize(
    "models",
    [
        {
            "packed": "select r.* from (select array_agg(o)[offset(0)] r from @orders o)",
            "mart": "select amount from @packed",
        },
        {"packed": "select o as r from @orders o", "mart": "select r.amount as a from @packed"},
        {"mart": "select array_agg(o)[offset(0)].amount as a from @orders o"},
    ],
)
def test_a_field_of_a_whole_row_may_be_the_column(models, event):
    trial = Trial(models, event, dialect="bigquery")
    assert any(i.effect == "possible" and i.status == "manual" for i in trial.impacts("mart"))
    assert not trial.result.is_complete


def test_a_rename_edits_the_column_and_leaves_the_variable():
    sql = "select [amount * 2 for amount in [amount]] as v, lower(amount -> 'k') as w from @orders"
    trial = Trial({"m": sql}, RENAME)
    assert trial.sql("m") == sql.replace("[amount]", "[total]").replace("(amount", "(total")
    assert trial.result.is_complete


@pytest.mark.parametrize(
    "value", ["list_filter([15], total -> total > amount)", "[total + amount for total in [1]]"]
)
def test_a_rename_is_refused_if_a_variable_would_capture_the_column(value):
    trial = Trial({"m": f"select {value} as v from @orders"}, RENAME)
    assert "the name total is taken" in trial.result.conflicts[0]


MADE_UP = {"stg": "select sum(amount) from @orders", "m": 'select "sum(amount)" as n from @stg'}
MADE_UP_INSIDE = {"m": 'select s."sum(amount)" as n from (select sum(amount) from @orders) s'}


@pytest.mark.parametrize(
    ("models", "event"), [(MADE_UP, DROP), (MADE_UP_INSIDE, DROP), (MADE_UP_INSIDE, RENAME)]
)
def test_a_name_that_the_warehouse_makes_up_changes_with_the_column(models, event):
    trial = Trial(models, event)
    assert "possible" in {impact.effect for impact in trial.impacts("m")}
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    ("value", "is_null"),
    [
        ("amount + 1", True),
        ("sum(distinct amount)", True),
        ("coalesce(amount, amount * 2)", True),
        ("nullif(amount, 0)", True),
        ("nullif(id, amount)", False),
        ("id in (1, amount)", False),
        ("amount > 0 and id < 0", False),
        ("greatest(amount, id)", False),
        ("[amount]", False),
        ("hash(amount)", False),
        ("some_macro(amount)", False),
    ],
)
def test_only_what_is_known_to_pass_null_goes_silently_null(value, is_null):
    graph = Graph(make_project({"m": f"select {value} as v from @orders"}, {"orders": None}))
    source = graph.project.nodes["source.shop.raw.orders"]
    change = ResolvedEvent(index=0, event=None, node=source, column="amount")
    inbox = {source.unique_id: Message({"amount": effect_on(source, "null", "amount")})}
    flow = EffectFlow(graph.relation("model.shop.m"), graph.dialect, change, inbox)
    assert flow.output.columns["v"].kind == ("null" if is_null else "differs")


@pytest.mark.parametrize(("how", "binding"), [("table", "missing"), ("stamped", "column")])
def test_a_custom_materialization_may_add_columns(how, binding):
    models = {"stg": "select 1 as id", "m": "select is_live from @stg"}
    relation = Graph(make_project(models, materialized={"stg": how})).relation("model.shop.m")
    assert [use.binding for use in relation.uses] == [binding]


@pytest.mark.parametrize(("dialect", "sql"), STRAY[:-1])  # a catalog settles the last
def test_a_stray_name_is_not_called_unused(dialect, sql):
    project = make_project({"m": sql}, {"orders": TABLES["orders"]}, dialect=dialect)
    verdicts = {c.column: c.verdict for c in metrics(Analysis(project)).unnamed}
    assert (verdicts["amount"], verdicts["status"]) == ("possible", "unused")


def test_dropping_a_column_that_is_called_unused_breaks_nothing():
    columns = dict.fromkeys(("id", "key", "synced", "loaded", "grain", "doc", "spare"), "text")
    models = {
        "stg": "select * from @orders",
        "m": "select id, date_trunc(grain, now()) as d, lower(doc -> 'k') as k from @stg",
    }
    overrides = {
        "stg": {"config": {"primary_key": "key"}},
        "orders": {
            "config": {"loaded_at_query": "select max(synced) from t"},
            "loaded_at_field": "loaded",
        },
    }
    options = {"sources": {"orders": columns}, "overrides": overrides}
    found = metrics(Analysis(make_project(models, **options))).unnamed
    unused = {c.column for c in found if c.verdict == "unused"}
    trials = {c: Trial(models, {"drop": f"raw.orders.{c}"}, **options) for c in columns}
    harmless = {c for c, t in trials.items() if set(t.effects.values()) == {"changes"}}
    assert unused == harmless == {"spare"}


def test_a_name_that_falls_to_the_outer_query_reaches_the_readers():
    models = {
        "m": "select id from @customers where id in (select id from @orders)",
        "d": "select * from @m",
    }
    trial = Trial(models, {"rename": "raw.orders.id", "to": "order_id"})
    assert trial.effects.items() >= {"m": "changes", "d": "possible"}.items()
