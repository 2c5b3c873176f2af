"""Edits that only another target or run would show, and differences that only the target makes."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.projects import generic, with_disabled
from tests.state_diff.test_compare import CATALOG, changes, state

PROD = "target.name == 'prod'"
PROD_ONLY = f"{{{{ config(enabled={PROD}) }}}}"
SQL = "select id from @a"


def effects(base, head):
    found = review(Graph(base), Graph(head))
    assert all(found.report(format) for format in ("text", "markdown", "json"))
    return {impact.name: impact.effect for impact in found.simulation.impacts}


def configured(code="", **fields):
    return state((code + SQL, SQL), overrides={"m": fields})


@pytest.mark.parametrize(
    ("adapter", "materialized", "expected"),
    [
        ("duckdb", "view", {"m": "breaks"}),
        ("bigquery", "table", {"m": "breaks"}),
        ("bigquery", "view", {}),
        ("spark", "table", {}),
        ("trino", "table", {"m": "possible"}),
    ],
)
def test_a_trailing_semicolon(adapter, materialized, expected):
    options = {"dialect": adapter, "materialized": {"m": materialized}}
    assert effects(state(SQL, **options), state(f"{SQL};\n", **options)) == expected


def reading(name, condition, **models):
    raw = f"{SQL} {{% if {condition} %}}where id in (select id from @{name}){{% endif %}}"
    parents = {"m": {"depends_on": ("source.shop.raw.a",)}}
    models["m"] = raw, f"{SQL} "
    return state(models, materialized={"m": "incremental"}, overrides=parents)


@pytest.mark.parametrize("condition", [PROD, "is_incremental()"])
def test_another_reference_in_a_skipped_branch(condition):
    assert changes(reading("a", condition), reading("b", condition)) == ["change jinja m"]
    renamed = changes(reading("old", condition, old=SQL), reading("new", condition, new=SQL))
    assert renamed == ["rename model new: old > new"]


def test_a_dropped_model_that_another_target_still_reads():
    base = reading("old", PROD, old=SQL)
    code = base.nodes["model.shop.m"].raw_code
    head = state((code, f"{SQL} "), materialized={"m": "incremental"})
    assert effects(base, head) == {"m": "possible"}


@pytest.mark.parametrize(
    ("before", "after", "reaches_rows"),
    [(False, True, True), (True, None, True), (False, None, False)],
)
def test_full_refresh(before, after, reaches_rows):
    base, head = (
        configured(materialized="incremental", config={"full_refresh": value})
        for value in (before, after)
    )
    (change,) = review(Graph(base), Graph(head)).changes
    assert (change.part, change.event is not None) == ("config", reaches_rows)


def test_a_model_that_only_another_target_has():
    def prod(sql):
        return state((PROD_ONLY + sql, sql), CATALOG, generic("unique", "m", "id"))

    def dev(sql):
        return with_disabled(prod(sql), "m", "unique_m_id")

    assert changes(dev(SQL), dev(SQL)) == changes(prod(SQL), dev(SQL)) == []
    assert changes(dev(SQL), prod(SQL)) == []
    for base in (dev(SQL), prod(SQL)):
        found = review(Graph(base), Graph(dev("select nope from @a")))
        assert [item.name for item in found.unanalysed] == ["m"]
    assert changes(state(SQL), with_disabled(state(PROD_ONLY + SQL), "m")) == ["drop model m"]


def test_a_setting_that_the_target_chooses():
    def chosen(in_prod, kind="table", more=""):
        code = f"{{{{ config(materialized='{in_prod}' if {PROD} else 'table') }}}}"
        return configured(code + more, materialized=kind)

    assert changes(chosen("incremental", "incremental"), chosen("incremental")) == []
    assert changes(chosen("incremental"), chosen("incremental", more="{% set x = 1 %}")) == []
    assert changes(chosen("view"), chosen("table")) == []
    (change,) = changes(chosen("view"), chosen("incremental"))
    assert change.startswith("change config m (guess)")


def in_schema(value, written=None, **fields):
    return configured(
        config={"schema": value}, unrendered_config={"schema": written or value}, **fields
    )


def test_a_schema_that_changes_only_in_yaml():
    by_target = f"{{{{ 'marts' if {PROD} else 'dev' }}}}"
    assert changes(in_schema("a"), in_schema("b")) == ["change location m: schema: a > schema: b"]
    assert changes(in_schema("marts", by_target), in_schema("dev", by_target)) == []
    edited = in_schema("dev", by_target.replace("marts", "core"))
    assert len(changes(in_schema("dev", by_target), edited)) == 1
    assert changes(in_schema("marts"), in_schema("dev", yaml_templates={"schema": by_target})) == []
    (unread,) = changes(in_schema("marts"), in_schema("dev", yaml_path="models/unread.yml"))
    assert unread.startswith("change location m (guess)")
