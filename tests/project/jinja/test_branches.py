"""Jinja itself compiles each model here, with values that `branches` is not told."""

import re
from types import SimpleNamespace

import pytest
from jinja2 import Environment

from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.resources import Macro
from tests.projects import PACKAGE, make_project

THIS = make_project({"m": "select 1"}).find_node("m").relation_name
TABLE = make_project({}, {"t": None}).find_node("raw.t").relation_name
FROM = "select * from @t"
NEWER = "n > (select max(n) from {{ this }})"
OWN_MACRO = """{% macro is_incremental() %}
    {% if var('force', false) %}{{ return(true) }}{% endif %}
    {% set table = adapter.get_relation(this.database, this.schema, this.table) %}
    {{ return(table is not none and table.type == 'table' and not should_full_refresh()
              and model.config.materialized == 'incremental') }}
{% endmacro %}"""


def incremental(sql):
    return f"{{% if is_incremental() %}} {sql} {{% endif %}}"


def compile_sql(raw, is_incremental, macros=(), given=None):
    context = {
        "is_incremental": lambda: is_incremental,
        "should_full_refresh": lambda: False,
        "this": THIS,
        "target": {"name": "dev"},
        "var": lambda name, default=None: (given or {}).get(name, default),
        "env_var": lambda name, default="e": default,
        "run_query": lambda sql: [[41]],
        "adapter": {"get_columns_in_relation": lambda _: [SimpleNamespace(name=c) for c in "ab"]},
        "load_relation": lambda _: "table" if is_incremental else None,
    }
    jinja = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    return jinja.from_string("".join(macros) + raw).render(context)


def found(raw, is_incremental=False, *, macros=(), given=None, compiled=None, **fields):
    """`given` are the vars as dbt saw them, and `vars` as dbt_project.yml has them."""
    sql = compiled or compile_sql(raw, is_incremental, macros, given or fields.get("vars"))
    named = {re.search(r"macro (\w+)", code)[1]: code for code in macros}
    known = {
        (uid := f"macro.{PACKAGE}.{name}"): Macro(unique_id=uid, name=name, package=PACKAGE, code=c)
        for name, c in named.items()
    }
    project = make_project(
        {"e": "select 1 as n", "m": (raw, sql)},
        {"t": None},
        materialized={"m": "incremental", "e": "ephemeral"},
        overrides={"m": {"macros": tuple(known)}},
        macros=known,
        **fields,
    )
    return branches(project.find_node("m"), project)


def words(sql):
    return " ".join(sql.replace(TABLE, "@t").split())


def summary(branch):
    spans = [
        (words(branch.sql[s.start : s.end]), s.jinja or s.label) for s in branch.provenance.spans
    ]
    return words(branch.sql), spans


def both(raw, **options):
    """The branches, which must not depend on which of them was compiled."""
    first, second = (found(raw, value, **options) for value in (False, True))
    assert not isinstance(first, str), first
    assert not isinstance(second, str), second
    for name, value in (("full", False), ("incremental", True)):
        assert summary(getattr(first, name)) == summary(getattr(second, name))
        given = options.get("given") or options.get("vars")
        expected = compile_sql(raw, value, options.get("macros", ()), given)
        assert words(getattr(first, name).sql) == words(expected)
    assert not first.lacks_a_part
    return first


@pytest.mark.parametrize(
    "raw",
    [
        f"{FROM} {incremental('where n > 1')}",
        "select {% if not is_incremental() %} a {% elif 1 > 2 %} b {% else %} c {% endif %}",
        "{% set on = is_incremental() %}select {{ 'a' if on else 'b' }} from @t",
        "{% set xs = ['a'] %}{% do xs.append('b') if is_incremental() %}"
        "select {{ xs | join(', ') }}",
        "select {% for k, v in {'a': 1, 'b': 2}.items() if v > 1 or is_incremental() %}"
        "{{ v * 2 }} as {{ k | upper }}{{ ',' if not loop.last }}{% endfor %}",
        "{% set ns = namespace(n=0) %}{% for i in range(9) %}"
        "{% if i == 3 and is_incremental() %}{% break %}"
        "{% elif i is odd %}{% continue %}{% endif %}"
        "{% set ns.n = ns.n + i %}{% endfor %}select {{ ns.n }}",
        "{% set a = 1 %}{% for i in [2] %}{% set a = i %}{% endfor %}select {{ a }}, {{ missing }}"
        + incremental("{% with a = 5 %}{{ -a }}{% endwith %}"),
        "{% macro wrap(a, b='x') %}{{ a ~ b }}({{ caller() }}){% endmacro %}"
        "select {% call wrap('ma') %}{{ is_incremental() | int }}{% endcall %}",
        "{% set f | trim %} {{ 'n > %d' % 3 }} {% endset %}"
        "select {% filter upper %}a{% endfilter %}"
        + incremental("where {{ f }} and {{ '{}_{}'.format('a', 'b,c'.split(',')[1:][0]) }}"),
        "select {{ [{'a': 'x'}, {'a': 'y'}] | map(attribute='a') | reject('eq', 'x') | first }}\r\n"
        "{%- if is_incremental() and not should_full_refresh() and 1 < 2 < 3 -%} , b {% endif %}",
    ],
)
def test_jinja_that_is_known_leaves_no_span(raw):
    result = both(raw)
    assert result.full.sql != result.incremental.sql
    assert result.full.provenance.spans == result.incremental.provenance.spans == ()


def test_a_model_that_does_not_ask_is_as_compiled():
    project = make_project(
        {"m": ("select '{{ target.name }}'", "select 'dev'")}, materialized={"m": "incremental"}
    )
    node = project.find_node("m")
    result = branches(node, project)
    assert result.full is result.incremental
    assert (result.full.sql, result.full.provenance) == ("select 'dev'", provenance(node, project))


def test_a_call_that_is_never_reached_leaves_no_span():
    result = both(FROM + "{% if var('on', false) and is_incremental() %} where n {% endif %}")
    assert result.full is result.incremental
    assert (result.full.provenance.spans, result.full.provenance.variables) == ((), ("on",))


def test_this_and_vars_keep_their_spans_through_macros():
    macro = (
        "{% macro newer(table, days) %}n > (select max(n) from {{ table }}) - {{ days }}"
        " and at > now() - interval '{{ var('amount') }}' {{ var('unit', 'day') }}{% endmacro %}"
    )
    raw = FROM + incremental("where {{ newer(this, var('days', 2)) | trim }}")
    result = both(
        raw, macros=[macro], given={"amount": 3}, vars={"amount": "{{ env_var('A', '3') }}"}
    )
    assert summary(result.incremental)[1] == [
        (THIS, "this"),
        ("2", "{{ var('days', 2) }}"),
        ("3", "{{ var('amount') }}"),
        ("day", "{{ var('unit', 'day') }}"),
    ]
    assert result.incremental.provenance.variables == ()


def test_this_is_not_merged_with_its_neighbour():
    raw = "select * from {{ env_var('A', 'x,') }} " + incremental("{{ this }},") + " @t"
    assert summary(both(raw).incremental)[1] == [("x,", "env_var"), (THIS, "this")]


def test_a_var_has_the_text_that_was_compiled():
    raw = FROM + " where n > {{ var('low', 3) }}" + incremental("and m > {{ var('low', 3) }}")
    assert [text for text, _ in summary(both(raw, given={"low": 30}).incremental)[1]] == [
        "30",
        "30",
    ]


def test_a_var_with_no_value_has_a_stand_in():
    result = found(FROM + incremental("where n > {{ var('low') }}"))
    assert summary(result.incremental) == (f"{FROM} where n > 1", [("1", "{{ var('low') }}")])


@pytest.mark.parametrize(
    ("setting", "spans", "frozen"),
    [(3, [], ("low",)), ("{{ env_var('LOW') }}", [("6", "var('low')")], ("low",))],
)
def test_a_var_that_is_worked_on_is_frozen_or_the_environments(setting, spans, frozen):
    raw = FROM + " where n > {{ var('low') | int * 2 }}" + incremental("and m")
    result = both(raw, given={"low": 3}, vars={"low": setting}).incremental
    assert (summary(result)[1], result.provenance.variables) == (spans, frozen)


def test_a_switch_that_was_set_elsewhere_is_read_from_the_compiled_code():
    raw = "select a {% if var('wide', false) %}, b {% endif %} from @t" + incremental("where n")
    result = both(raw, given={"wide": True}).incremental
    assert (result.provenance.spans, result.provenance.variables) == ((), ("wide",))


def test_columns_from_the_warehouse_are_trusted():
    columns = "{% for c in adapter.get_columns_in_relation('x') %}{{ c.name }}, {% endfor %}"
    result = both(f"select {columns} {incremental('z,')} 1 from @t").incremental
    assert (result.provenance.spans, result.provenance.introspects) == ((), True)


@pytest.mark.parametrize(
    ("shared", "spans"),
    [
        ("and s = '{{ target.name }}'", [("dev", "target.name")]),
        ("and n > {{ run_query('select 41')[0][0] }}", [("41", "run_query")]),
        (
            "{% if target.name == 'dev' %} and n < 9 {% endif %}",
            [("", "target.name"), ("and n < 9", "target.name")],
        ),
        ("{% if target.name == 'prod' %} and n < 9 {% endif %}", [("", "target.name")]),
        (
            "{% if target.name == 'dev' %} {% set n = 1 %} {% else %}{% set n = 2 %}{% endif %}"
            "and n > {{ n }}",
            [("1", "target.name")],
        ),
    ],
)
def test_the_environment_is_marked_in_both_branches(shared, spans):
    result = both(f"{FROM} where a {shared} {incremental('and b')}")
    assert summary(result.full)[1] == summary(result.incremental)[1] == spans


def test_a_condition_is_decided_alike_in_both_branches():
    raw = (
        f"{FROM} where {{% if is_incremental() %}} {NEWER}"
        "{% if target.name != 'prod' %} and recent {% endif %}"
        "{% elif target.name == 'prod' %} 1 = 1 {% else %} recent {% endif %}"
    )
    assert summary(both(raw).incremental)[1] == [
        (THIS, "this"),
        ("", "target.name"),
        ("and recent", "target.name"),
    ]


def test_a_hand_written_look_for_the_table_is_unknown():
    raw = (
        f"{FROM} where a {{% if load_relation(this) %}} and b {{% endif %}} {incremental('and c')}"
    )
    assert summary(found(raw).incremental) == (f"{FROM} where a and c", [("", "this.name")])


@pytest.mark.parametrize(
    ("block", "printed"),
    [
        ("and n > {{ run_query('select 1')[0][0] }}", "and n > bcp_unknown"),
        ("and s = 'x{{ env_var('S') }}'", "and s = 'xbcp_unknown'"),
        ("and n > f(1, {{ env_var('S') }})", "and n > f(1, bcp_unknown)"),
        ("{% if target.name == 'dev' %} and (n or m) {% endif %}", "and bcp_unknown"),
    ],
)
def test_a_value_or_a_condition_that_was_not_compiled_has_a_stand_in(block, printed):
    raw = f"{FROM} where a {incremental(block)}"
    result = found(raw)
    sql, spans = summary(result.incremental)
    assert (sql, [text for text, _ in spans]) == (f"{FROM} where a {printed}", ["bcp_unknown"])
    assert result.lacks_a_part
    assert not found(raw, is_incremental=True).lacks_a_part


@pytest.mark.parametrize(
    "block",
    [
        "{{ env_var('MORE') }}",
        "and {{ env_var('CONDITION') }}",
        "and {{ var('condition') }}",
        "{% if target.name == 'dev' %} or n {% endif %}",
        "{% if target.name == 'dev' %} and {{ env_var('CONDITION') }} {% endif %}",
        "{% if target.name == 'dev' %} and n union all select 1 {% endif %}",
        "and n = {% for c in run_query('x') %} 1 or m {% endfor %}",
        "union all select * from {{ env_var('TABLE') }}",
    ],
)
def test_more_than_that_needs_the_other_compile(block):
    assert "in which its table exists" in found(f"{FROM} where a {incremental(block)}")
    on_a_full_run = f"{FROM} where a {{% if not is_incremental() %}} {block} {{% endif %}}"
    assert "--full-refresh" in found(on_a_full_run, is_incremental=True)


@pytest.mark.parametrize(
    "steps",
    [
        "{% set xs = run_query('x')[0] %}{% do xs.append(1) if is_incremental() %}",
        "{% set xs = [] %}{% for r in run_query('x') %}"
        "{% do xs.append(is_incremental()) %}{% endfor %}",
        "{% set xs = [] %}{% for r in run_query('x') if r or is_incremental() %}"
        "{% do xs.append(r) %}{% endfor %}",
        "{% set xs %}{% for r in run_query('x') %}{{ is_incremental() }}{% break %}{% endfor %}"
        "{% endset %}",
        "{% set xs = [] %}{% set ys = [] %}{% for r in run_query('x') %}"
        "{% if ys and is_incremental() %}{% do xs.append(1) %}{% endif %}"
        "{% do ys.append(1) %}{% endfor %}",
        "{% set xs = run_query('x' ~ is_incremental()) %}",
    ],
)
def test_an_unknown_that_depends_on_the_run_is_not_copied_to_the_other_branch(steps):
    result = found(steps + FROM + " where n > {{ xs | length }}" + incremental("and m"))
    assert summary(result.incremental)[0] == f"{FROM} where n > bcp_unknown and m"


def test_no_compile_is_advised_where_each_hides_something():
    loop = "{% for c in adapter.get_columns_in_relation('x') %}, {{ c.name }}{{ is_incremental() }}"
    raw = f"select 1 {loop}{{% endfor %}} from @t {incremental('where n')}"
    assert "no one compile shows" in found(raw)


def test_sql_that_the_jinja_does_not_give_is_refused():
    raw = f"{FROM} where {{{{ var('a') }}}} {incremental(f'and {NEWER}')}"
    for compiled in ("select 2", f"{FROM} where a and m > (select max(m) from {THIS})"):
        assert "could not be followed" in found(raw, compiled=compiled)


def test_a_block_between_two_unknowns_has_no_certain_place():
    raw = "select {{ env_var('A', 'a, b') }}, " + incremental("x,") + " {{ env_var('B', 'c') }}"
    assert "several ways" in found(raw)


def test_a_parent_is_spelt_as_usual_and_an_ephemeral_one_is_not_defined():
    raw = "select * from @t, @e" + incremental("where n")
    result = found(raw, compiled="select * from prod.raw.t, @e")
    assert summary(result.incremental) == ("select * from @t, __dbt__cte__e where n", [])


def test_a_sampled_parent_stays_sampled():
    sampled = "select * from (select * from @t where at > '2024') _dbt_et_filter_subq_t"
    result = found(FROM + incremental("where n"), compiled=sampled)
    spans = [("at > '2024'", "the rows that ref() selects")]
    assert summary(result.incremental) == (f"{sampled} where n", spans)


@pytest.mark.parametrize(
    ("macro", "variables", "is_followed"),
    [
        (OWN_MACRO, {}, True),
        (OWN_MACRO, {"force": True}, False),
        (OWN_MACRO.replace("and not should_full_refresh()", ""), {}, False),
        (OWN_MACRO.replace("var('force', false)", "target.name == 'ci'"), {}, False),
    ],
)
def test_a_projects_own_macro_must_mean_what_dbts_does(macro, variables, is_followed):
    result = found(FROM + incremental("where n"), macros=[macro], compiled=FROM, vars=variables)
    if is_followed:
        assert summary(result.incremental) == (f"{FROM} where n", [])
    else:
        assert "own is_incremental()" in result


@pytest.mark.parametrize(
    "block",
    [
        "{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{{ 'x' * 10 ** 12 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{% set s = namespace(t='xx') %}{% for i in range(99) %}"
        "{% set s.t = s.t ~ s.t %}{% endfor %}",
        "{% set xs = [] %}{% do xs.append(xs) %}{{ xs }}",
        "{{ exceptions.raise_compiler_error('no') }}",
        "{% include 'other.sql' %}",
        "{{ var() }}",
        "{% if %}",
    ],
)
def test_jinja_that_cannot_be_run_gives_a_reason(block):
    assert found(FROM + incremental(block), compiled=FROM).startswith("its ")
