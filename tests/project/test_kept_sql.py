"""After a run of one model, the others keep their SQL unless it may have changed."""

import pytest
from msgspec.structs import replace

from dbt_bcp.project.kept_sql import with_kept_sql
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Macro
from tests.projects import generic, make_project

MODELS = {
    "base": "select * from @orders",
    "inline": "select * from @base",
    "pasted": "select * from @inline",
    "plain": "select * from @base",
    "money": "select {{ dollars('x') }} from @orders",
    "dated": "select {{ var('start') }} from @orders",
    "starred": "select {{ star(@base) }} from @base",
    "described": "select {{ model.columns | join(', ') }} from @orders",
    "ran": "select 1 as id",
}
MACROS = {
    "dollars": "{{ adapter.dispatch('cents')(x) }}",
    "default__cents": "x / 100",
    "star": "{{ adapter.get_columns_in_relation(x) }}",
    "unused": "1",
}


def project(models=None, macros=None, **fields):
    made = {
        f"macro.shop.{name}": Macro(
            unique_id=f"macro.shop.{name}", name=name, package="shop", code=code
        )
        for name, code in {**MACROS, **(macros or {})}.items()
    }
    fields.setdefault("materialized", {"inline": "ephemeral"})
    fields.setdefault("tests", [known([1])])
    return make_project({**MODELS, **(models or {})}, {"orders": None}, macros=made, **fields)


def known(values, **options):
    sql = f"select * from @plain -- {values}"
    return generic(
        "accepted_values", "plain", "id", name="known", values=values, sql=sql, **options
    )


def after_a_run(whole, name):
    def stripped(resources):
        return {
            uid: each if each.name == name else replace(each, compiled_code=None, injected_ctes=())
            for uid, each in resources.items()
        }

    return replace(whole, nodes=stripped(whole.nodes), tests=stripped(whole.tests))


def lost(now, *, ran="ran", is_alike=True, earlier=None):
    """The names of what has no SQL. All else has what a whole compile would give."""
    kept = with_kept_sql(after_a_run(now, ran), earlier or project(), is_alike)
    for each in (*kept.nodes.values(), *kept.tests.values()):
        assert each.compiled_code is None or each == now.by_id[each.unique_id]
    return {each.name for each in kept.uncompiled}


COLUMNS = {"columns": (DeclaredColumn("id"),)}
CHANGES = {
    "nothing": ({}, ""),
    "the model that ran": ({"models": {"ran": "select 2 as id"}}, ""),
    "another model": ({"models": {"plain": "select id from @base"}}, "plain"),
    "a model whose columns are asked for": ({"models": {"base": "select 1"}}, "base starred"),
    "an ephemeral model": ({"models": {"inline": "select id from @base"}}, "inline pasted"),
    "no longer ephemeral": ({"materialized": {}}, "inline pasted"),
    "an alias": ({"overrides": {"plain": {"identifier": "other"}}}, "plain known"),
    "a config": ({"overrides": {"money": {"config": {"rate": 2}}}}, "money"),
    "a macro behind a dispatch": ({"macros": {"default__cents": "x / 10"}}, "money"),
    "a new variant of it": ({"macros": {"duckdb__cents": "x / 10"}}, "money"),
    "a macro that nothing calls": ({"macros": {"unused": "2"}}, ""),
    "a var": ({"vars": {"start": 2}}, "dated"),
    "columns in YAML": ({"overrides": {"plain": COLUMNS, "described": COLUMNS}}, "described"),
    "a test's arguments": ({"tests": [known([2])]}, "known"),
    "a test's tags": ({"tests": [known([1], tags=("dbt_bcp_skip",))]}, ""),
}


@pytest.mark.parametrize(("change", "names"), CHANGES.values(), ids=CHANGES)
def test_what_a_change_reaches_loses_its_sql(change, names):
    assert lost(project(**change)) == set(names.split())


def test_the_order_of_parents_is_no_change():
    models = {"plain": "select * from @base, @orders"}
    parents = project(models).nodes["model.shop.plain"].depends_on
    now = project(models, overrides={"plain": {"depends_on": parents[::-1]}})
    assert lost(now, earlier=project(models)) == set()


def test_other_flags_reach_what_reads_a_var():
    assert lost(project(), is_alike=False) == {"dated"}


def test_a_rebuilt_table_reaches_what_asks_the_warehouse():
    assert lost(project(), ran="base") == {"starred"}


def test_the_environment_may_always_have_changed():
    same = project({"plain": "select {{ env_var('X') }} from @base"})
    assert lost(same, earlier=same) == {"plain"}


def test_nothing_is_kept_from_another_version_of_dbt():
    assert lost(project(dbt_version=(1, 12, 0))) == {*MODELS, "known"} - {"ran"}
