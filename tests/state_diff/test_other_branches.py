"""Edits around a block that only another run, target or var compiles."""

import jinja2
import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.evolution.results import worst
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.resources import Macro
from tests.projects import make_project
from tests.state_diff.shop import CATALOG, OPEN, states

NEWER = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
RUNNING = "select id, sum(total) over (order by id) as s from o"
MACROS = {
    "live": "(t) %}{% if target.name == 'prod' %} where {{ t }}.is_live {% endif %}",
    "early": "() %}{% if target.name == 'prod' %}{{ return('where o.is_live') }}{% endif %}",
}
CODE = {name: f"{{% macro {name}{rest}{{% endmacro %}}" for name, rest in MACROS.items()}


def on(condition, sql):
    return f"{{% if {condition} %}} {sql} {{% endif %}}"


def later(sql):
    return on("is_incremental()", sql)


def prod(sql):
    return on("target.name == 'prod'", sql)


def project(models, sources, is_built):
    names = {
        "is_incremental": lambda: is_built,
        "this": "main.m",
        "target": {"name": "dev"},
        "var": lambda _, default: default,
        "env_var": lambda _, default: default,
        "run_started_at": "2030-01-01",
    }
    macros = {
        f"macro.shop.{n}": Macro(unique_id=f"macro.shop.{n}", name=n, package="shop", code=code)
        for n, code in CODE.items()
    }
    code = {
        name: (raw, jinja2.Template("".join(CODE.values()) + raw).render(**names))
        for name, raw in models.items()
    }
    called = tuple(uid for uid, macro in macros.items() if f"{macro.name}(" in models["m"])
    return make_project(
        code,
        sources,
        materialized={"m": "incremental"},
        macros=macros,
        overrides={"m": {"macros": called}},
    )


def reviewed(edit, sources=CATALOG, is_built=False):
    edit = {"m": edit} if isinstance(edit, str) else edit
    models = states({**edit, "top": "select count(*) as n from @m"})
    return review(*(Graph(project(each, sources, is_built)) for each in models))


def effect(found, name):
    impacts = [impact for impact in found.simulation.impacts if impact.name == name]
    return worst(impacts) if impacts else None


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        f"with o as (select * from @orders «|{NEWER}») select * from ({RUNNING}) f «{NEWER}|»",
        "with c as (select id from @payments where amount > «0|9») select id from @orders"
        + later("where id in (select id from c)"),
        "select id from @orders where «(|»total = 1 or total = 2«)|»" + later("and is_live"),
        {
            "new": f"«|with o as (select * from @orders) {RUNNING}»",
            "m": f"«with o as (select * from @orders {NEWER}) {RUNNING}|"
            f"select * from @new {NEWER}»",
        },
    ],
)
def test_an_incremental_run_gives_other_rows(edit, is_built):
    found = reviewed(edit, is_built=is_built)
    assert (found.equivalent, effect(found, "top")) == ((), "changes")


def test_a_union_that_only_prod_has_goes_by_position():
    union = prod("union all select id, amount from @payments")
    found = reviewed(f"select «id, total|total, id» from @orders {union}")
    assert [(change.part, change.is_guess) for change in found.changes] == [("jinja", False)]
    above = {"p": "select «id, total|total, id» from @orders", "m": f"select * from @p {union}"}
    assert [(change.name, change.part) for change in reviewed(above).changes] == [("m", "jinja")]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("select «o|x».id from @orders «o|x»" + later("where o.total > 0"), "breaks"),
        ("select «o|x».id from @orders «o|x»" + prod("where o.is_live"), "breaks"),
        ("select «o|x».id from @orders «o|x» {{ live('o') }}", "breaks"),
        (
            "with o as (select «*|id» from @orders) select id from o" + later("where total"),
            "breaks",
        ),
        (
            "with «o|x» as (select * from @orders) select id from «o|x»"
            + later("where id in (select customer_id from o)"),
            "breaks",
        ),
        ("select id«|, total» from @orders" + prod("union select id from @payments"), "breaks"),
        ("select «o|x».id from @orders «o|x»" + on("var('a', 0)", "where o.is_live"), "possible"),
    ],
)
@pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
def test_a_name_in_another_branch_no_longer_binds(edit, expected, sources):
    assert effect(reviewed(edit, sources), "m") == expected


@pytest.mark.parametrize(
    "edit",
    [
        "select id from @orders" + on("var('live', false)", "where «not |»is_live"),
        "select id from @orders" + later(on("var('live', false)", "where «not |»is_live")),
        "select «o|x».id{% for c in var('more', []) %}, o.{{ c }}{% endfor %} from @orders «o|x»",
        "select «o|x».id from @orders «o|x» {{ early() }}",
        "select «o|x».id from @orders «o|x» where true"
        + "".join(on(f"var('v{n}', 0)", f"and id <> {n}") for n in range(6)),
    ],
)
def test_what_is_not_shown_for_every_branch_is_in_doubt(edit):
    found = reviewed(edit)
    assert [(change.part, change.is_doubtful) for change in found.changes] == [("jinja", True)]
    assert effect(found, "top") == "possible"


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        f"with «o|x» as (select * from @orders) select id from «o|x» {NEWER}",
        "select «o|x».id from @orders «o|x»" + later("where «o|x».total > {{ var('n', 3) }}"),
        "select «o|x».id from @orders «o|x»" + later("where total > '{{ run_started_at }}'"),
        "select «id, total|total, id» from @orders o {{ live('o') }}",
        "select «o|x».id from @orders «o|x»" + on("var('live', false)", "where «o|x».is_live"),
        "select «o|x».id{% for n in var('sizes', [1]) %}, id > {{ n }} and is_live as b{% endfor %}"
        f" from @orders «o|x» {NEWER}",
        "«select|SELECT -- all\n» o.id from @orders o {{ early() }}",
        {
            "new": "«|select id, total * 2 as t from @orders»",
            "m": "«with o as (select id, total * 2 as t from @orders) |»"
            f"select * from «o|@new» {NEWER}",
        },
    ],
)
def test_a_refactor_of_every_branch_is_quiet(edit, is_built):
    found = reviewed(edit, is_built=is_built)
    assert [change for change in found.changes if change.name == "m"] == []


def test_a_table_that_is_incremental_on_another_target():
    config = "{{ config(materialized='incremental' if target.name == 'prod' else 'table') }}"
    sql = "select {0}.id from @orders {0} ".format
    models = ({"m": (config + sql(t) + later("where o.is_live"), sql(t))} for t in "ox")
    projects = (make_project(each, CATALOG, materialized={"m": "table"}) for each in models)
    assert effect(review(*map(Graph, projects)), "m") == "breaks"


@pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
def test_a_new_column_is_no_more_than_that(sources):
    found = reviewed(f"select id«|, total» from @orders {NEWER}", sources)
    assert [(change.action, change.part) for change in found.changes] == [("add", "column")]


LOW, HIGH = "{{ env_var('LOW', '1') }}", "{{ env_var('HIGH', '9') }}"
WINDOW = f"id >= {LOW} and id < {HIGH}"


@pytest.mark.parametrize(
    "sql",
    [
        f"select id from @orders where {WINDOW} and total «=|<>» 10",
        f"select id from @orders where id <> {LOW} «or|and» id <> {HIGH}",
        f"select {LOW} as «a|b», {HIGH} as «b|a» from @orders",
        f"select «|'»{LOW}«|'» as a from @orders",
        "select '{{ run_started_at }}«| 23:59:59»' as a from @orders",
        "select '{{ var('y', 2030) }}-{{ var('m', 10) }}-«01|15»' as a from @orders",
        f"select id from @orders order by total«| desc» limit {HIGH}",
    ],
)
def test_a_value_from_the_run_hides_no_edit_beside_it(sql):
    found = reviewed({"m": sql})
    assert found.changes and not found.equivalent


@pytest.mark.parametrize(
    "sql",
    [
        f"select id from @orders where {WINDOW} and «total = 10|10 = total»",
        f"with «a|b» as (select * from @orders) select id from «a|b» order by id limit {HIGH}",
        "select «|o.»id, '{{ run_started_at }} 23:59:59' as a from @orders«| o»",
    ],
)
def test_a_refactor_beside_a_value_from_the_run(sql):
    assert reviewed({"m": sql}).is_refactor
