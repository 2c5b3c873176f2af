"""Edits that leave each model's normal form as it was, and yet are changes."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.resources import Macro
from tests.state_diff.test_compare import OPEN, both, changes, state

CALLERS = {
    "m": "select to_usd(x) as v from @a",
    "n": "select main.twice(x) as v from @a",
    "other": "select x as to_usd from @a",
}
UDFS = """
    create or replace macro {{ target.schema }}.to_usd(x) as x / %d;
    create function twice(x) as 2 * to_usd(x)
"""
IN_DOUBT = [
    "change definition m (guess): to_usd > to_usd",
    "change definition n (guess): twice > twice",
]


def with_macro(code, **more):
    macro = Macro(unique_id="macro.shop.udfs", name="udfs", package="shop", path="", code=code)
    return state(CALLERS, macros={macro.unique_id: macro}, **more)


def test_a_function_that_a_macro_creates():
    assert changes(with_macro(UDFS % 100), with_macro(UDFS % 10)) == IN_DOUBT
    assert changes(with_macro(UDFS % 100), with_macro((UDFS % 100).upper())) == []


def test_a_function_that_dbt_creates():
    base, head = (state(CALLERS, functions=(("to_usd", code),)) for code in ("x / 100", "x / 10"))
    assert changes(base, head) == IN_DOUBT[:1]


def test_a_hook_of_the_run_is_listed_and_its_callers_are_possible():
    hooks = (Hook("on-run-start", "{{ udfs() }}"),)
    base, head = (with_macro(UDFS % by, run_hooks=hooks) for by in (100, 10))
    found = review(Graph(base), Graph(head))
    assert [item.name for item in found.unanalysed] == ["on-run-start"]
    for format in ("text", "markdown", "json"):
        assert "on-run-start" in found.report(format)


def test_a_source_that_reads_another_file():
    base, head = (
        state("select x from @a", overrides={"a": {"location": {"external_location": path}}})
        for path in ("2024.csv", "2025.csv")
    )
    (impact,) = [i for i in review(Graph(base), Graph(head)).simulation.impacts if i.name == "m"]
    assert impact.effect == "possible"


@pytest.mark.parametrize(("schema", "count"), [("raw", 0), ("raw_v2", 1)])
def test_a_schema_that_only_one_manifest_has_unrendered(schema, count):
    stated = {"a": {"schema": schema, "location": {"schema": schema}}}
    base, head = state("select x from @a"), state("select x from @a", overrides=stated)
    assert len(changes(base, head)) == count


FILTERED = "with c as (select * from @a where y <> 0) select x % y as v from c"
COMPUTED = "with c as (select y, x % y as v from @a) select v from c where y <> 0"


@both
def test_a_call_that_may_raise_moves_before_its_filter(sources):
    filtered, computed = state(FILTERED, sources), state(COMPUTED, sources)
    assert changes(filtered, computed) == ["change evaluation m"]
    assert changes(computed, filtered) == []
    assert changes(*(state(sql.replace("%", "+"), sources) for sql in (FILTERED, COMPUTED))) == []


def test_stars_over_unknown_columns_change_places():
    base = state("select * from @a a join @b b on a.x = b.id", OPEN)
    head = state("select * from @b b join @a a on a.x = b.id", OPEN)
    assert changes(base, head) == ["change star m (guess): raw.a.*, raw.b.* > raw.b.*, raw.a.*"]


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        ("select * from @m unpivot (v for k in (total))", ["change case m (guess): Total > total"]),
        ("select total from @m", []),
    ],
)
def test_the_case_of_a_name_that_becomes_a_value(reader, expected):
    base, head = (
        state({"m": f"select id, x as {name} from @a", "r": reader}) for name in ("Total", "total")
    )
    assert changes(base, head) == expected


@both
def test_a_filter_moves_across_an_asof_join(sources):
    join = "select a.x, b.z from @a a asof join {} b on a.id >= b.id"
    base = state(join.format("@b") + " where b.z > 0", sources)
    assert changes(base, state(join.format("(select * from @b where z > 0)"), sources))
    assert not changes(base, state(join.format("(select * from @b)") + " where b.z > 0", sources))
