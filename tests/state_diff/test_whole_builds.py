"""What `dbt build` runs besides a model's SELECT: unit tests, hooks and the materialization."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.nodes import Constraint
from dbt_bcp.project.resources import Fixture, UnitTest
from tests.state_diff.shop import OPEN, reviewed, states
from tests.state_diff.test_unedited_sql import CHAIN, effects, state

S, M = "model.shop.s", "model.shop.m"
INDEX = "create index on {{ this }} (id)"
DELETE = "delete from {{ this }} where x is null"


def unit_test(overrides=(), **fixture):
    test = UnitTest(
        unique_id="unit_test.shop.u",
        name="u",
        package="shop",
        depends_on=(M,),
        model=M,
        given=(Fixture(node=S, **fixture),),
        overrides=dict.fromkeys(overrides, 5),
    )
    return {test.unique_id: test}


@pytest.mark.parametrize(
    ("s", "m", "effect"),
    [
        ("select id, x«|, x * 2 as y» from @a", "select «x * 2 as |»y from @s", "possible"),
        ("select id, x from @a«| where x > 1»", "select id from @s« where x > 1|»", "possible"),
        ("select id, x from @a", "select id from «@s|(select * from @s) t»", None),
        ("select id, x from @a«| t»", "select id from @s", None),
    ],
)
def test_a_unit_test_does_not_see_work_that_moves_into_an_input(s, m, effect):
    base, head = (state(each, unit_tests=unit_test()) for each in states({"s": s, "m": m}))
    assert effects(base, head) == ({"u": effect} if effect else {})


def test_the_verdict_does_not_say_that_nothing_breaks():
    edit = {"s": "select id, x from @a«| where x > 1»", "m": "select id from @s« where x > 1|»"}
    found = review(*(state(each, unit_tests=unit_test()) for each in states(edit)))
    assert found.report().startswith("1 unit test may break.")


@pytest.mark.parametrize(("sql", "effect"), [("1 as id", "possible"), ("1 as id, 2 as x", None)])
def test_a_sql_fixture_needs_each_column_that_is_now_named(sql, effect):
    tests = unit_test(format="sql", sql=f"select {sql}")
    edit = {**CHAIN, "m": "select «*|id, x» from @s"}
    assert effects(*(state(each, unit_tests=tests) for each in states(edit))).get("u") == effect


@pytest.mark.parametrize(("item", "effect"), [("100", "possible"), ("({{ rate() }})", None)])
def test_an_overridden_macro_is_inlined(item, effect):
    base, head = (
        state(
            {**CHAIN, "m": (f"select {each} as r from @s", "select 100 as r from @s")},
            unit_tests=unit_test(["rate"]),
        )
        for each in ("{{ rate() }}", item)
    )
    assert effects(base, head).get("u") == effect


def stored(kinds, models=CHAIN, s=None, m=None, **more):
    overrides = {"s": s or {}, "m": m or {}}
    return [
        state(models, materialized={"s": k}, overrides=overrides, **more) for k in kinds.split()
    ]


def hooked(sql):
    return {"config": {"post-hook": [sql]}}


@pytest.mark.parametrize(
    ("kinds", "hook", "dialect", "effect"),
    [
        ("table view", INDEX, "postgres", "breaks"),
        ("table view", "alter table {{ this }} add primary key (id)", "postgres", "breaks"),
        ("table view", DELETE, "duckdb", "breaks"),
        ("table view", DELETE, "postgres", "possible"),  # it deletes from the view's input
        ("table view", "call tidy()", "postgres", "possible"),
        ("table view", "{% if var('v') %}" + INDEX + "{% endif %}", "postgres", "possible"),
        ("view table", "comment on view {{ this }} is 'x'", "postgres", "possible"),
        ("table view", "grant select on {{ this }} to bi", "postgres", None),
        ("table view", "insert into audit.log select count(*) from {{ this }}", "postgres", None),
        ("table ephemeral", "grant select on {{ this }} to bi", "postgres", None),
        (
            "table view",
            "{% if model.config.materialized == 'table' %}" + INDEX + "{% endif %}",
            "postgres",
            None,
        ),
    ],
)
def test_a_hook_meets_another_kind_of_relation(kinds, hook, dialect, effect):
    assert effects(*stored(kinds, s=hooked(hook), dialect=dialect)).get("s") == effect


@pytest.mark.parametrize("kinds", ["table view", "view table"])
def test_a_plain_change_of_kind_is_no_change(kinds):
    found = review(*stored(kinds, unit_tests=unit_test()))
    assert not found.changes and found.verdict == "safe"


KEY = Constraint("foreign_key", ("x",), enforced=True, to=S)
KEYED = {"materialized": "table", "contract_enforced": True, "constraints": (KEY,)}
READS = hooked("delete from {{ this }} where x in (select id from {{ ref('s') }})")
LISTS = "select {{ adapter.get_columns_in_relation(ref('s'))[1].name }} from @s", CHAIN["m"]
ON_RUN_END = (Hook("on-run-end", "create index on main.s (id)"),)


@pytest.mark.parametrize(
    ("kinds", "options", "expected"),
    [
        ("table view", {"s": {"config": {"indexes": [{"columns": ["id"]}]}}}, {"s": "possible"}),
        ("table view", {"s": {"config": {"grants": {"insert": ["etl"]}}}}, {"s": "possible"}),
        ("table view", {"s": {"contract_enforced": True}}, {"s": "possible"}),
        ("table view", {"m": KEYED}, {"m": "breaks"}),
        ("table view", {"m": READS}, {}),
        ("table view", {"run_hooks": ON_RUN_END}, {"s": "possible"}),
        ("view ephemeral", {}, {}),
        ("view ephemeral", {"unit_tests": unit_test()}, {"u": "possible"}),
        ("view ephemeral", {"unit_tests": unit_test(format="sql", sql="select 1 as x")}, {}),
        ("view ephemeral", {"m": READS}, {"m": "breaks"}),
        ("view ephemeral", {"m": {"language": "python"}}, {"m": "breaks"}),
        ("view ephemeral", {"models": {**CHAIN, "m": LISTS}}, {"m": "possible"}),
        ("view ephemeral", {"models": {**CHAIN, "m": "select x from main.s"}}, {"m": "possible"}),
        ("view ephemeral", {"run_hooks": ON_RUN_END}, {"s": "possible"}),
        ("table ephemeral", {"s": hooked(DELETE)}, {"m": "possible"}),
    ],
)
def test_what_else_needs_a_table_or_a_relation(kinds, options, expected):
    assert effects(*stored(kinds, **options)) == expected


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        ({"config": {"access": "public"}}, {"config": {"access": "protected"}}, "possible"),
        ({"config": {"access": "protected"}}, {"config": {"access": "public"}}, None),
        ({}, {"relation_name": 'main."m"'}, "possible"),
    ],
)
def test_access_and_quoting(before, after, effect):
    base, head = (state(overrides={"m": each}, dialect="snowflake") for each in (before, after))
    assert effects(base, head).get("m") == effect


def test_another_schema_leaves_the_history_behind():
    def placed(schema):
        config = {"schema": schema}
        fields = {"config": config, "unrendered_config": config, "relation_name": f"{schema}.m"}
        return state(materialized={"m": "incremental"}, overrides={"m": fields})

    assert effects(placed("old"), placed("new")) == {"m": "changes"}


@pytest.mark.parametrize(
    "sql",
    [
        "select id from @orders where total« <> 0|»",
        "select * from (select a from @orders«| where a > '2024-01-03 10:00'» union all select b"
        " from @orders«| where b > '2024-01-03 10:00'») u« where a > '2024-01-03 10:00'|»",
    ],
)
def test_without_a_catalog_no_type_is_taken_for_granted(sql):
    assert not reviewed({"m": sql}, OPEN, dialect="postgres").equivalent


@pytest.mark.parametrize(("value", "effect"), [("uuid()", "possible"), ("current_date", None)])
def test_a_view_draws_again_for_each_reader(value, effect):
    models = {**CHAIN, "s": f"select id, {value} as x from @a"}
    assert effects(*stored("table view", models)).get("s") == effect
