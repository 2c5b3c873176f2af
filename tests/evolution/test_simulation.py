"""What an event reaches, with what effect, and under which policy."""

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.scenario import dump_scenario, load_scenario, parse_scenario
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Macro
from tests.evolution.trial import Trial
from tests.projects import generic, singular

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "total"}
CHAIN = {"stg": "select id, amount from @orders", "mart": "select id, amount from @stg"}
EMP = {
    "emp": {"emp_no": "integer", "name": "text"},
    "works": {"emp_no": "integer", "hours": "integer"},
}
ACT9 = """select emp.emp_no as emp_no, sum(works.hours) as t_hours
from @emp, @works
where emp.emp_no = works.emp_no
group by emp.emp_no"""


@pytest.mark.parametrize(
    ("policy", "status", "sql", "reached"),
    [
        ("propagate", "accepted", "select * from @emp", {"act4", "t1"}),
        ("block", "absorbed", "select emp_no, name from @emp", {"act4"}),
        ("prompt", "undecided", "select * from @emp", {"act4", "t1"}),
    ],
)
def test_the_papers_emp_gains_phone(policy, status, sql, reached):
    models = {"act4": "select * from @emp", "t1": "select * from @act4"}
    trial = Trial(models, {"add": "raw.emp.phone"}, sources=EMP, policy=policy)
    assert [(i.effect, i.status) for i in trial.impacts("act4")] == [("changes", status)]
    assert (trial.sql("act4"), set(trial.effects)) == (sql, reached)
    assert [d.behind for d in trial.result.decisions[:1]] == [("model.shop.t1",)] * (
        policy == "prompt"
    )


def test_the_papers_act9():
    def tried(event):
        return Trial({"act9": ACT9}, event, sources=EMP)

    key = tried({"drop": "raw.emp.emp_no"})
    places = [(impact.clause, impact.line) for impact in key.impacts("act9")]
    assert places == [("select", 1), ("where", 3), ("group by", 4)]
    assert [decision.changes_rows for decision in key.result.decisions] == [True]
    hours = tried({"drop": "raw.works.hours"})
    assert hours.result.is_complete
    assert hours.sql("act9") == ACT9.replace(", sum(works.hours) as t_hours", "")
    assert tried({"drop": "raw.emp.name"}).result.verdict == "safe"
    assert tried({"add": "raw.emp.phone"}).result.verdict == "safe"


def test_eight_ways_to_use_a_column_and_nothing_else():
    models = {
        "stg": "select * from @orders",
        "staging_where": "select id from @orders where amount > 0",
        "mart_where": "select id from @stg where amount > 0",
        "joined": "select c.name from @stg o join @customers c on o.amount = c.id",
        "grouped": "select count(*) as n from @stg group by amount",
        "ranked": "select id from @stg qualify rank() over (order by amount) = 1",
        "sibling": "select id from @stg",
    }
    tests = [
        generic("not_null", "stg", "amount"),
        generic("not_null", "stg", "id"),
        singular("negative", "select id from @stg where amount < 0"),
    ]
    broken = [
        "staging_where",
        "mart_where",
        "joined",
        "grouped",
        "ranked",
        "not_null_stg_amount",
        "negative",
    ]
    assert Trial(models, DROP, tests=tests).effects == {
        "stg": "changes",
        **dict.fromkeys(broken, "breaks"),
    }


@pytest.mark.parametrize(
    ("sql", "event", "effect"),
    [
        (
            "select id from @legacy l where exists (select 1 from @orders o where amount > 0)",
            DROP,
            "changes",
        ),
        ("select o.id from @orders o join @legacy l using (amount)", DROP, "breaks"),
        (
            "select * from @orders union all select * from @legacy",
            {"add": "raw.legacy.x"},
            "breaks",
        ),
        ("select name from @orders, @customers", {"add": "raw.orders.name"}, "breaks"),
        ("select id from raw.orders where amount > 0", DROP, "breaks"),
        ("select amount from @orders where ) nonsense", DROP, "breaks"),
        ("select id from @orders where ) nonsense", DROP, "possible"),
        (
            "select sum(amount) as n from @orders",
            {"retype": "raw.orders.amount", "to": "text"},
            "breaks",
        ),
        ("select amount from @orders", {"retype": "raw.orders.amount", "to": "bigint"}, "changes"),
        (
            "select id from @orders where amount > 0",
            {"retype": "raw.orders.amount", "to": "bigint"},
            None,
        ),
        ("select id from @orders", {"drop_table": "raw.orders"}, "breaks"),
        (
            "select id from @orders",
            {"add_condition": "raw.orders", "condition": "id > 0"},
            "changes",
        ),
        (
            "with c as (select amount from @orders) select 1 as one",
            {"change_values": "raw.orders.amount"},
            None,
        ),
    ],
)
def test_effect(sql, event, effect):
    assert Trial({"m": sql}, event).effects.get("m") == effect


@pytest.mark.parametrize(
    ("item", "to", "effect"),
    [
        ("md5(cast(price as text))", "decimal(12, 4)", "possible"),
        ("'$' || price", "decimal(12, 4)", "possible"),
        ("md5(cast(price as text))", "decimal(12, 2)", None),
        ("price > 1", "decimal(12, 4)", None),
        ("cast(price as double)", "decimal(12, 4)", None),
    ],
)
def test_a_wider_scale_changes_only_the_text(item, to, effect):
    trial = Trial(
        {"m": f"select {item} as v from @sales"},
        {"retype": "raw.sales.price", "to": to},
        sources={"sales": {"price": "decimal(8, 2)"}},
    )
    assert trial.effects.get("m") == effect


@pytest.mark.parametrize(
    ("item", "was", "to", "effect"),
    [
        ("hash(x)", "int", "bigint", "possible"),
        ("typeof(x)", "int", "bigint", "possible"),
        ("hex(x)", "int", "bigint", "possible"),
        ("cast(x as bit)", "int", "bigint", "possible"),
        ("our_function(x)", "int", "bigint", "changes"),
        ("md5(cast(x as text))", "int", "bigint", None),
        ("sqrt(x)", "int", "bigint", None),
        ("hash(x)", "varchar(5)", "varchar(9)", None),
    ],
)
def test_a_wider_type_has_other_bytes(item, was, to, effect):
    trial = Trial(
        {"m": f"select {item} as v from @t"},
        {"retype": "raw.t.x", "to": to},
        sources={"t": {"x": was}},
    )
    assert trial.effects.get("m") == effect


def test_a_name_over_two_open_inputs_is_only_possible():
    trial = Trial({"m": "select amount from @orders, @customers"}, RENAME, catalog=False)
    assert (trial.effects, trial.result.is_complete) == ({"m": "possible"}, False)


def test_a_column_that_nothing_mentions_is_not_called_safe():
    trial = Trial({"m": "select * from @orders"}, {"drop": "raw.orders.nowhere"}, catalog=False)
    assert (trial.result.verdict, trial.effects) == ("unmentioned", {"m": "changes"})


def test_a_filled_column_is_the_worst_case():
    code = "{% macro fill(t) %}{{ adapter.get_columns_in_relation(t) }} null as a{% endmacro %}"
    macro = Macro(unique_id="macro.shop.fill", name="fill", package="shop", code=code)
    models = {
        "stg": ("select {{ fill('orders') }} from @orders", "select id, amount from @orders"),
        "mart": "select id from @stg where amount > 0",
    }
    options = {
        "macros": {macro.unique_id: macro},
        "overrides": {"stg": {"macros": (macro.unique_id,)}},
    }
    trial = Trial(models, DROP, **options)
    assert trial.result.verdict == "silent"
    assert [i.name for i in trial.result.impacts if i.is_silent] == ["stg", "mart"]
    assert set(trial.effects.values()) == {"changes"}


@pytest.mark.parametrize(
    ("event", "effects"),
    [
        (RENAME, {"stg": "changes", "mart": "breaks"}),
        (DROP, {"stg": "changes", "mart": "breaks"}),
        ({"add": "raw.orders.phone"}, {"stg": "possible", "mart": "possible"}),
    ],
)
def test_a_macro_that_lists_a_tables_columns_acts_as_a_star(event, effects):
    code = "{% macro star(t) %}{{ adapter.get_columns_in_relation(t) }}{% endmacro %}"
    macro = Macro(unique_id="macro.shop.star", name="star", package="shop", code=code)
    models = {
        "stg": ("select {{ star('orders') }} from @orders", "select amount as amount from @orders"),
        "mart": "select *, amount + 1 as next from @stg",
    }
    macros, overrides = {macro.unique_id: macro}, {"stg": {"macros": (macro.unique_id,)}}
    assert Trial(models, event, macros=macros, overrides=overrides).effects == effects


@pytest.mark.parametrize(
    ("setting", "verdict"),
    [("ignore", "breaks"), ("append_new_columns", "silent"), ("sync_all_columns", "changes")],
)
def test_an_incremental_model_keeps_its_old_columns(setting, verdict):
    overrides = {"m": {"config": {"on_schema_change": setting}}}
    trial = Trial(
        {"m": "select * from @orders"}, DROP, materialized={"m": "incremental"}, overrides=overrides
    )
    assert trial.result.verdict == verdict


@pytest.mark.parametrize("nearest", range(7))
def test_the_nearest_policy_wins(nearest):
    levels = ["column", "clause", "model", "source", "folder", "project", "option"]

    def stated(level):
        rank = levels.index(level)
        return {} if rank < nearest else {"on_rename": "block" if rank == nearest else "propagate"}

    model = {"columns": {"amount": stated("column")}, "clauses": {"select": stated("clause")}}
    policies = {
        "models": {"stg": {**model, **stated("model")}},
        "sources": {"raw": stated("source")},
        "folders": {"models": stated("folder")},
        **stated("project"),
    }
    trial = Trial(
        CHAIN, RENAME, config={"policies": policies}, policy=stated("option")["on_rename"]
    )
    (impact,) = trial.result.impacts
    assert (impact.policy, impact.policy_level, impact.status) == (
        "block",
        levels[nearest],
        "absorbed",
    )


def test_a_contract_vetoes_unless_its_model_says_otherwise():
    contract = {
        "contract_enforced": True,
        "columns": (DeclaredColumn("id"), DeclaredColumn("amount")),
    }
    vetoes = Trial(CHAIN, DROP, overrides={"mart": contract}).result.vetoes
    assert {(veto.name, veto.policy_level) for veto in vetoes} == {("mart", "contract")}
    willing = {**contract, "meta": {"dbt_bcp_on_drop": "propagate"}}
    assert Trial(CHAIN, DROP, overrides={"mart": willing}).result.can_apply


def test_an_answer_settles_a_decision():
    first = Trial(CHAIN, RENAME, policy=None).result.decisions[0]
    trial = Trial(CHAIN, RENAME, policy=None, scenario={"answers": {first.key: "block"}})
    assert (trial.result.is_complete, trial.sql("stg")) == (
        True,
        "select id, total as amount from @orders",
    )


def test_after_the_event_only_what_is_still_broken_is_reported():
    models = {"repaired": "select total from @orders", "left": "select amount from @orders"}
    trial = Trial(models, RENAME, sources={"orders": {"total": "integer"}}, happened=True)
    assert (trial.effects, trial.sql("left")) == ({"left": "breaks"}, "select total from @orders")


@pytest.mark.parametrize(
    ("event", "options", "message"),
    [
        ({"drop": "raw.orders.amuont"}, {}, "Did you mean 'amount'"),
        ({"drop": "raw.ordres.amount"}, {}, "Did you mean 'raw.orders'"),
        ({"rename": "raw.orders.amount", "to": "STATUS"}, {}, "taken"),
        ({"dorp": "raw.orders.amount"}, {}, "Did you mean 'drop'"),
        (DROP, {"overrides": {"stg": {"meta": {"dbt_bcp_on_dorp": "block"}}}}, "'dbt_bcp_on_drop'"),
        (
            DROP,
            {"overrides": {"stg": {"meta": {"dbt_bcp_on_drop": "blok"}}}},
            "Did you mean 'block'",
        ),
        (DROP, {"config": {"policies": {"models": {"matr": {}}}}}, "Did you mean 'mart'"),
        (
            DROP,
            {"config": {"policies": {"models": {"mart": {"columns": {"amont": {}}}}}}},
            "'amount'",
        ),
    ],
)
def test_bad_input(event, options, message):
    with pytest.raises(BcpError, match=message):
        Trial(CHAIN, event, **options)


def test_a_scenario_survives_its_file(tmp_path):
    events = [RENAME, {"drop_constraint": "raw.orders", "constraint": "unique", "columns": ["id"]}]
    scenario = parse_scenario({"events": events, "policies": {"on_drop": "block"}})
    (tmp_path / "s.yml").write_text(dump_scenario(scenario))
    assert load_scenario(tmp_path / "s.yml") == scenario


def test_a_scenario_may_quote_its_version():
    tried = Trial(
        {"m": "select id from @orders"}, {"drop": "raw.orders.id"}, scenario={"version": "1"}
    )
    assert tried.effects == {"m": "breaks"}


def test_a_column_that_a_macro_may_add_to_one_branch_of_a_union_is_left_to_check():
    code = "{% macro star(t) %}{{ adapter.get_columns_in_relation(t) }}{% endmacro %}"
    macro = Macro(unique_id="macro.shop.star", name="star", package="shop", code=code)
    models = {
        "stg": ("select {{ star('orders') }} from @orders", "select amount as amount from @orders"),
        "mart": "select * from @stg union all select 0",
    }
    macros, overrides = {macro.unique_id: macro}, {"stg": {"macros": (macro.unique_id,)}}
    trial = Trial(models, {"add": "raw.orders.phone"}, macros=macros, overrides=overrides)
    assert (trial.effects["mart"], trial.result.is_complete) == ("possible", False)
