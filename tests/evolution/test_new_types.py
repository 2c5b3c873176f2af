"""A retyped column: `complete` only if the model builds, and no reader's change goes untold."""

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.reports.impact.words import of_simulation, sentence
from dbt_bcp.reports.simulate import with_report
from tests.evolution.trial import Trial
from tests.projects import generic


def retyped(sql, to, **options):
    models = {"m": sql, "reader": "select * from @m"}
    trial = Trial(models, {"retype": "raw.orders.amount", "to": to, "was": "integer"}, **options)
    return trial, trial.build(f"alter table raw.orders alter amount type {to}", rewritten=True)


@pytest.mark.parametrize("catalog", [True, False])
@pytest.mark.parametrize(
    ("value", "to"),
    [
        ("case when id > 1 then amount else 0 end", "text"),
        ("coalesce(amount, id)", "text"),
        ("coalesce(max(amount), 0)", "text"),
        ("max(amount) - min(amount)", "text"),
        ("-amount", "text"),
        ("id / nullif(amount, 0)", "text"),
        ("amount * 2", "boolean"),
        ("avg(amount)", "boolean"),
        ("date '2024-01-01' + amount", "double"),
        ("date '2024-01-01' + amount", "bigint"),
    ],
)
def test_what_does_not_build_is_not_complete(value, to, catalog):
    trial, built = retyped(f"select {value} as v from @orders", to, catalog=catalog)
    assert built["m"] is None
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    ("value", "to"),
    [
        ("amount", "text"),
        ("max(amount)", "text"),
        ("lag(amount, 2) over (order by id)", "text"),
        ("case when id > 1 then amount end", "text"),
        ("coalesce(amount, id) * 2 + id", "smallint"),
        ("sum(case when id > 1 then amount else 0 end)", "decimal(6, 2)"),
        ("(amount + id) * 2", "bigint"),
    ],
)
def test_what_is_known_to_take_the_type_is_complete(value, to):
    trial, built = retyped(f"select {value} as v from @orders", to, catalog=False)
    assert built["reader"]
    assert trial.result.is_complete


@pytest.mark.parametrize(("to", "is_complete"), [("date", False), ("smallint", True)])
def test_one_branch_of_a_union_gets_the_type(to, is_complete):
    sql = "select amount from @orders union all select amount from @legacy"
    trial = Trial({"m": sql}, {"retype": "raw.orders.amount", "to": to})
    assert trial.result.is_complete == is_complete


def test_two_columns_of_a_union_get_the_type_in_one_branch_each():
    sql = "select amount, id from @orders union all select id, amount from @orders"
    assert Trial({"m": sql}, {"retype": "raw.orders.amount", "to": "date"}).result.may_break


def test_block_does_not_claim_a_cast_that_it_did_not_make():
    sql = "select amount from @orders o join @customers c on c.id = o.customer_id"
    trial, _ = retyped(sql, "smallint", catalog=False, policy="block")
    assert "cast" not in trial.sql("m")
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    ("was", "to", "effect"),
    [
        ("timestamp", "date", "possible"),
        ("text", "integer", "possible"),
        ("decimal(9, 2)", "decimal(7, 1)", "possible"),
        ("decimal(9, 2)", "decimal(7, 2)", None),
        ("bigint", "integer", None),
    ],
)
def test_a_cast_back_does_not_bring_back_what_the_type_lost(was, to, effect):
    models = {
        "m": "select id, x from @t",
        "reads": "select x from @m",
        "other": "select id from @m",
    }
    sources = {"t": {"id": "integer", "x": was}}
    trial = Trial(models, {"retype": "raw.t.x", "to": to}, policy="block", sources=sources)
    assert trial.result.is_complete
    assert (trial.effects.get("reads"), trial.effects.get("other")) == (effect, None)


def test_a_model_that_blocks_a_column_still_passes_on_other_rows():
    models = {"a": "select distinct * from @orders", "b": "select * from @a", "c": "from @b"}
    scenario = {"policies": {"models": {"b": {"on_add": "block"}}}}
    trial = Trial(models, {"add": "raw.orders.note"}, scenario=scenario)
    assert {impact.code for impact in trial.impacts("c")} == {"rows_change"}


def headline(trial):
    return sentence(of_simulation(with_report(trial.result)))


@pytest.mark.parametrize(("policy", "is_complete"), [("propagate", False), ("block", True)])
def test_a_possible_failure_is_in_the_headline(policy, is_complete):
    event = {"retype": "raw.orders.amount", "to": "smallint"}
    trial = Trial({"m": "select amount, chr(amount) as c from @orders"}, event, policy=policy)
    assert trial.result.is_complete == is_complete
    assert is_complete or headline(trial) == "1 model may break."
    assert "Nothing breaks" not in headline(trial)


def test_a_type_of_the_users_own_is_simulated_as_unknown():
    models = {"passes": "select status from @orders", "m": "select lower(status) as s from @passes"}
    trial = Trial(models, {"retype": "raw.orders.status", "to": "app.state"}, dialect="postgres")
    assert {impact.name for impact in trial.result.may_break} == {"m"}
    assert "app.state is no built-in type" in trial.result.notes[0]
    with pytest.raises(BcpError, match="not a type"):
        Trial(models, {"retype": "raw.orders.status", "to": "state"}, dialect="bigquery")


def test_a_column_that_may_be_the_retyped_one_is_checked_downstream():
    models = {
        "joined": "select amount from @orders o join @customers c on c.id = o.customer_id",
        "m": "select current_date + amount as due from @joined",
    }
    event = {"retype": "raw.orders.amount", "to": "bigint", "was": "integer"}
    assert [i.name for i in Trial(models, event, catalog=False).result.may_break] == ["m"]


def test_a_generic_test_may_not_take_the_type():
    test = generic("at_least", "orders", "amount", sql="select 1 from @orders where -amount > 0")
    trial = Trial({}, {"retype": "raw.orders.amount", "to": "text"}, tests=[test])
    assert trial.result.may_break
    assert not trial.result.is_complete


def test_a_skipped_branch_may_not_take_a_bigint():
    sql = "select id from @orders"
    raw = sql + "{% if var('recent', false) %} where current_date - amount > day{% endif %}"
    trial = Trial({"m": (raw, sql)}, {"retype": "raw.orders.amount", "to": "bigint"})
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    "sql", ["select distinct * from @orders", "select * from @orders union select * from @orders"]
)
@pytest.mark.parametrize(("kind", "is_doubted"), [("json", True), ("jsonb", False), ("int", False)])
def test_an_added_column_may_not_compare(sql, kind, is_doubted):
    trial = Trial({"m": sql}, {"add": "raw.orders.payload", "type": kind}, dialect="postgres")
    assert bool(trial.result.manual) == is_doubted


@pytest.mark.parametrize(("value", "is_doubted"), [("sum(amount)", True), ("amount", False)])
def test_a_computed_column_need_not_take_the_new_type(value, is_doubted):
    """PostgreSQL sums a bigint to a numeric."""
    fields = {"m": {"contract_enforced": True, "columns": (DeclaredColumn("v", "bigint"),)}}
    event = {"retype": "raw.orders.amount", "to": "bigint"}
    trial = Trial(
        {"m": f"select {value} as v from @orders"}, event, dialect="postgres", overrides=fields
    )
    assert ("contract_mismatch" in {impact.code for impact in trial.impacts("m")}) == is_doubted


@pytest.mark.parametrize(("value", "effect"), [("amount", "breaks"), ("sum(amount)", "possible")])
def test_a_contract_is_at_risk_until_a_person_casts_the_column_back(value, effect):
    fields = {"m": {"contract_enforced": True, "columns": (DeclaredColumn("v", "bigint"),)}}
    event = {"retype": "raw.orders.amount", "to": "text" if effect == "breaks" else "bigint"}
    trial = Trial(
        {"m": f"select {value} as v from @orders"}, event, catalog=False, overrides=fields
    )
    (found,) = (impact for impact in trial.impacts("m") if impact.clause == "contract")
    assert (found.effect, found.status) == (effect, "manual")
