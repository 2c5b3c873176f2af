"""SQL that only some targets get. Each case is compiled both with it and without."""

import jinja2
import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.resources import Macro
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project

MACROS = {
    "only_in": "{% macro only_in(t) %}"
    "{% if t.name == 'prod' %}where id > 1{% endif %}{% endmacro %}",
    "more": "{% macro more(name) %}"
    "{% if name == 'prod' %}union all select 1, 1{% endif %}{% endmacro %}",
    "recent": "{% macro recent() %}where id > 1{% endmacro %}",
    "upper": "{% macro upper(target) %}upper({{ target }}){% endmacro %}",
}
SOURCES = {"a": {"id": "int", "b_id": "int"}, "b": {"id": "int", "n": "int"}}
KNOWN = [
    generic("unique", "a", "id"),
    generic("not_null", "a", "b_id"),
    generic("not_null", "b", "n"),
    generic("relationships", "a", "b_id", to="@b", field="id"),
]


def result(sql, test, column, **options):
    """The test's status and its rules, which must be the same for both targets."""
    raw = sql.replace("<<", "{% if target.name == 'prod' %} ").replace(">>", " {% endif %}")
    macros = {
        f"macro.shop.{name}": Macro(
            unique_id=f"macro.shop.{name}", name=name, package="shop", code=code
        )
        for name, code in MACROS.items()
        if f"{name}(" in raw
    }
    template = jinja2.Template("".join(MACROS.values()) + raw)
    found = []
    for target in ("dev", "prod"):
        compiled = template.render(target={"name": target}, is_incremental=bool)
        project = make_project(
            {"m": (raw, compiled)},
            SOURCES,
            [*KNOWN, generic(test, "m", column, name="it")],
            macros=macros,
            overrides={"m": {"macros": (*macros,), **options}},
        )
        propagation = propagate(Graph(project), Options(selected=frozenset(["test.shop.it"])))
        (outcome,) = propagation.outcomes
        found.append((outcome.status, [rule.rule for rule in propagation.rules]))
    assert found[0] == found[1]
    return found[0][0]


@pytest.mark.parametrize(
    "sql",
    [
        "select * from @a <<where id > 1 or id < 0>>",
        "select * from @a where id > 0 <<and id < 9>>",
        "select * from @a where <<id < 9 and>> id > 0",
        "select * from @a <<where id > 0>> <<limit 9>>",
        "select * from @a <<{{ recent() }}>>",
        "select * from @a {{ only_in(target) }}",
        "select * from @a {{ 'limit 9' if target.name == 'prod' }}",
        "with c as (select * from @a <<where id > 1>>) select * from c",
        "select id, <<1{% else %}2>> as n from @a",
        "with y as (select * from @b <<where n > 1>>) "
        "select id from @a where id not in (select n from y)",
    ],
)
def test_a_proof_passes_a_filter_or_a_value(sql):
    assert result(sql, "unique", "id") == "covered"


@pytest.mark.parametrize(
    ("sql", "test", "column"),
    [
        ("select * from @a <<union all select * from @b>>", "unique", "id"),
        ("select * from @a <<where id > 0 union all select * from @b>>", "unique", "id"),
        ("select * from @a {{ more(target.name) }}", "unique", "id"),
        ("select * from @a {{ 'union all select 1, 1' if target.name == 'prod' }}", "unique", "id"),
        ("select x.id from @a x <<left join @b y on true>>", "unique", "id"),
        ("select x.id from @a x <<, @b y>>", "unique", "id"),
        ("select id from @b where id is not null <<or n = 1>>", "not_null", "id"),
        (
            "select id from @b where id is not null <<or n = 1{% else %}and n = 2>>",
            "not_null",
            "id",
        ),
        (
            "select case <<when id > 5 then null>> when id < 0 then 0 else n end as n from @b",
            "not_null",
            "n",
        ),
        ("select case when true <<and id > 5>> then n end as n from @b", "not_null", "n"),
        ("select * <<replace (null as n)>> from @b", "not_null", "n"),
        ("select y.n from @a x left join @b y on x.b_id = y.id <<and y.n > 1>>", "not_null", "n"),
        (
            "with y as (select * from @b <<where n > 1>>) "
            "select y.n from @a x left join y on x.b_id = y.id",
            "not_null",
            "n",
        ),
        ("select * from @b {{ only_in(target) }}", "not_null", "id"),
        ("select y.id from @b y, (select * from @a <<where id > 1>>) x", "not_null", "id"),
    ],
)
def test_nothing_passes_sql_that_may_do_more(sql, test, column):
    assert result(sql, test, column) == "kept"


@pytest.mark.parametrize(
    ("optional", "status"), [("and n > 1", "covered"), ("union all select 1, null", "kept")]
)
def test_the_same_holds_in_an_incremental_model(optional, status):
    newer = "{% if is_incremental() %}and id > 1{% endif %}"
    sql = f"select * from @b where true {newer} <<{optional}>>"
    assert result(sql, "not_null", "n", materialized="incremental") == status


def test_a_parameter_that_is_called_target_is_not_the_target():
    assert result("select {{ upper('id::text') }} as s from @b", "not_null", "s") == "moved"


KINDS = "{% for kind in (['a', 'b'] if target.name == 'prod' else ['a']) %}"


@pytest.mark.parametrize(
    "body",
    [
        "select distinct id from @a {% if not loop.last %} union all {% endif %}",
        "(select id from @a group by 1) {{ 'union all' if not loop.last }}",
    ],
)
def test_one_round_of_a_loop_may_be_a_union_on_another_target(body):
    assert result(f"{KINDS} {body} {{% endfor %}}", "unique", "id") == "kept"


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ("{{ 1 if target.name == 'dev' else 'null' }}", "kept"),
        ("'{{ target.name }}'", "proven"),
        ("'{{ target.name }}-{{ target.name }}'", "proven"),
    ],
)
def test_only_a_quoted_value_of_the_target_is_never_null(value, status):
    assert result(f"select {value} as x from @a", "not_null", "x") == status
