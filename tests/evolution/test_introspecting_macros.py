"""A macro that lists a table's columns follows a rename only in the names that it lists."""

import pytest

from dbt_bcp.project.resources import Macro
from tests.evolution.test_simulation import RENAME, Trial
from tests.projects import generic

LISTS = "{% for c in adapter.get_columns_in_relation(t) %}{{ c.name }}{% endfor %}"


def with_macro(body, models, event=RENAME, **more):
    code = "{% macro listed(t, by=none) %}" + body + "{% endmacro %}"
    macro = Macro(unique_id="macro.shop.listed", name="listed", package="shop", code=code)
    overrides = {"m": {"macros": (macro.unique_id,)}}
    return Trial(models, event, macros={macro.unique_id: macro}, overrides=overrides, **more)


@pytest.mark.parametrize(
    ("arguments", "body", "effect"),
    [
        ("", LISTS, "changes"),
        (", 'amount'", LISTS + " order by {{ by }}", "breaks"),
        ("", LISTS + " where amount > 6", "breaks"),
    ],
)
def test_a_name_that_the_macro_is_told_does_not_follow(arguments, body, effect):
    code = "select {{ listed('t'" + arguments + ") }} from @orders", "select amount from @orders"
    trial = with_macro(body, {"m": code})
    assert trial.effects["m"] == effect


@pytest.mark.parametrize("policy", ["propagate", "block"])
def test_a_rename_in_one_table_of_a_macros_union_is_left_to_a_person(policy):
    sql = "select amount as amount from @orders union all select amount from @legacy"
    raw = "select {{ listed('t') }} from @orders union all select {{ listed('t') }} from @legacy"
    body = LISTS + "{{ by if by else 'null' }}"
    assert not with_macro(body, {"m": (raw, sql)}, policy=policy).result.is_complete


@pytest.mark.parametrize("event", [RENAME, {"add": "raw.orders.note"}])
def test_a_test_that_compares_two_tables_column_by_column(event):
    test = generic(
        "equality",
        "m",
        sql="select amount from @m except select amount from @legacy",
        compare_model="@legacy",
        raw_code="{{ listed(model) }}",
        macros=("macro.shop.listed",),
    )
    trial = with_macro(LISTS, {"m": "select * from @orders"}, event, tests=[test])
    assert not trial.result.is_complete
