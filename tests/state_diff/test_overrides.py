"""Edits that no model's SQL shows: to the macros that dbt calls of itself, and to settings."""

import pytest

from dbt_bcp import format_review
from dbt_bcp.api.impact import review
from dbt_bcp.project.resources import Macro
from tests.state_diff.test_unedited_sql import effects, macros, state

HISTORY = {"m": "incremental"}
DBTS_OWN = {
    f"macro.dbt.{name}": Macro(unique_id=f"macro.dbt.{name}", name=name, package="dbt")
    for name in ("get_merge_sql", "dateadd")
}


@pytest.mark.parametrize(("moved", "effect"), [("m", "changes"), ("ms", "possible")])
def test_a_new_way_to_name_schemas_leaves_history_behind(moved, effect):
    elsewhere = {name: {"schema": "marts", "relation_name": f"marts.{name}"} for name in moved}
    naming = macros(generate_schema_name="{{ f | trim }}")
    base = state(materialized=HISTORY)
    head = state(materialized=HISTORY, overrides=elsewhere, macros=naming)
    assert effects(base, head) == {"m": effect}
    assert effects(base, state(materialized=HISTORY, overrides=elsewhere)) == {}  # by the target


@pytest.mark.parametrize("name", ["generate_alias_name", "duckdb__get_merge_sql"])
def test_an_override_is_not_analysed_if_a_macro_that_it_calls_is_edited(name):
    base, head = (
        state(macros=DBTS_OWN | macros(**{name: "{{ helper() }}", "helper": body})) for body in "ab"
    )
    found = review(base, head)
    assert [each.name for each in found.unanalysed] == [name]
    assert name in format_review(found, "markdown") and "✅" not in format_review(found, "markdown")


@pytest.mark.parametrize("name", ["dateadd", "unused"])
def test_other_macros_count_by_the_sql_that_they_give(name):
    calls = {"m": {"macros": ("macro.shop.dateadd",)}}
    states = (state(macros=DBTS_OWN | macros(**{name: body}), overrides=calls) for body in "ab")
    assert not review(*states).unanalysed


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"config": {"indexes": [{"columns": "x"}]}}, {"m": "breaks"}),
        ({"config": {"indexes": [{"column": ["x"]}]}}, {"m": "breaks"}),
        ({"config": {"indexes": {"columns": ["x"]}}}, {"m": "breaks"}),
        ({"config": {"indexes": [{"columns": ["x"], "type": "b-tree"}]}}, {"m": "possible"}),
        ({"config": {"indexes": [{"columns": ["x"], "type": "HASH"}]}}, {}),
        ({"config": {"alias": "m" * 64}, "identifier": "m" * 64}, {"m": "breaks"}),
        ({"config": {"alias": "m" * 63}, "identifier": "m" * 63}, {}),
    ],
)
def test_what_the_postgres_adapter_refuses(fields, expected):
    options = {"dialect": "postgres", "materialized": {"m": "table"}}
    head = state(overrides={"m": fields}, **options)
    assert effects(state(**options), head) == expected
    assert effects(head, head) == {}
