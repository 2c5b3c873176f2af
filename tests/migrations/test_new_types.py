"""A reader of a retyped column breaks or is in doubt, unless the type is known to work there."""

import pytest

from dbt_bcp import Scenario
from dbt_bcp.api.migrations import simulate_translation
from tests.migrations.application import analysis, translated

SOURCES = {"a": {"n": "int", "s": "text", "b": "boolean"}, "z": {"n": "int"}}
JOIN = "select 1 as v from @a a join @z z on z.n = a.n"
ENUM = "create type k as enum ('x', 'y'); alter table a alter s type k using s::k"


def to(column, kind, table="a"):
    return f"alter table {table} alter {column} type {kind};"


def outcome(migration, sql, **options):
    sql = sql if sql.startswith("select") else f"select {sql} as v from @a"
    project = analysis(models={"m": sql}, sources=SOURCES, tests=[], **options)
    simulation = simulate_translation(project, translated(migration, project), Scenario())
    if simulation.verdict == "breaks":
        return "breaks"
    return "doubt" if "m" in {each.name for each in simulation.unanalysed} else "runs"


@pytest.mark.parametrize(
    ("migration", "sql", "expected"),
    [
        (to("n", "uuid"), JOIN, "breaks"),
        (to("n", "uuid") + to("n", "uuid", "z"), JOIN, "runs"),
        (to("n", "text") + to("n", "text", "z"), JOIN, "runs"),
        (to("n", "uuid") + to("n", "text", "z"), JOIN, "doubt"),
        (to("n", "uuid"), "select x.s from @a x join @a y on x.n = y.n", "runs"),
        (to("n", "uuid"), "n + 1", "doubt"),
        (to("n", "uuid"), "count(n)", "runs"),
        (to("n", "bigint"), JOIN, "runs"),
        (to("n", "bigint"), "left(s, n)", "doubt"),
        (to("n", "numeric"), "lag(s, n) over ()", "doubt"),
        (to("s", "json"), "count(distinct s)", "doubt"),
        (to("s", "jsonb"), "lower(s)", "breaks"),
        (to("s", "jsonb"), "my_function(s)", "doubt"),
        (to("s", "json"), "select s from @a order by s", "doubt"),
        (to("s", "json"), "select distinct s from @a", "doubt"),
        (to("b", "int"), "case when b then 1 else 0 end", "doubt"),
        (to("b", "int"), "select n from @a where b", "doubt"),
        (ENUM, "lower(s)", "doubt"),
        (ENUM, "s = 'other'", "doubt"),
        (ENUM, "select s, lower(s::text) as t from @a where s in ('x', 'y')", "runs"),
    ],
)
def test_on_postgres(migration, sql, expected):
    assert outcome(migration, sql) == expected


def test_without_a_catalog_the_other_key_is_not_known():
    assert outcome(to("n", "uuid"), JOIN, catalog=False) == "doubt"


def test_other_warehouses_get_an_enum_as_text():
    assert outcome(ENUM, "lower(s)", dialect="bigquery") == "runs"
