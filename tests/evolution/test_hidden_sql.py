"""Reads of a column that the compiled SQL does not show."""

import jinja2
import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint
from dbt_bcp.lineage.unused import unnamed_columns
from dbt_bcp.project.resources import Macro
from tests.evolution.trial import Trial

DROP = {"drop": "raw.orders.amount"}
RENAME = {"rename": "raw.orders.amount", "to": "cents"}
RETYPE = {"retype": "raw.orders.amount", "to": "text"}
MACROS = {
    "newer": "(c) %}{% if is_incremental() %} where {{ c }} > 0 {% endif %}",
    "paid": "() %}{% if is_incremental() %} where amount > 0 {% endif %}",
    "by_var": "() %}{% if is_incremental() %} where {{ var('mark') }} > 0 {% endif %}",
    "prune": "() %}delete from {{ this }} where amount < 0",
    "audit": "() %}insert into meta.log (amount) values ('{{ this }}')",
}
CODE = {name: f"{{% macro {name}{rest}{{% endmacro %}}" for name, rest in MACROS.items()}


def trial(raw, event, config=None):
    """`m` as a first run compiles it, and a view that reads it."""
    names = {
        "is_incremental": lambda: False,
        "var": lambda _, default=None: default,
        "run_query": lambda _: [[3]],
        "get_column_values": lambda *_: ["a"],
    }
    compiled = jinja2.Template("".join(CODE.values()) + raw).render(**names)
    macros = [
        Macro(unique_id=f"macro.shop.{n}", name=n, package="shop", path="m.sql", code=code)
        for n, code in CODE.items()
    ]
    called = tuple(macro.unique_id for macro in macros if f"{macro.name}(" in raw)
    return Trial(
        {"m": (raw, compiled), "top": "select id from @m"},
        event,
        macros={macro.unique_id: macro for macro in macros},
        overrides={"m": {"macros": called, "config": config or {}}},
        vars={"mark": "amount"},
    )


def usage(tried):
    place = LineagePoint("source.shop.raw.orders", "amount")
    return [column.verdict for column in unnamed_columns(Graph(tried.project), [place])]


@pytest.mark.parametrize("event", [DROP, RENAME, RETYPE])
@pytest.mark.parametrize(
    "raw",
    [
        "select id from @orders {% if is_incremental() %} where amount > 0 {% endif %}",
        "select id from @orders {{ newer('amount') }}",
        "select id from @orders {{ paid() }}",
        "select id from @orders {{ by_var() }}",
        "select id from @orders {{ 'where amount > 0' if is_incremental() }}",
        "{% set c = 'amount' %}select id from @orders {% if var('a') %}where {{ c }}{% endif %}",
        "{% set v = get_column_values(t, 'amount') %}select id from @orders",
        "{% set q %}select amount from @orders{% endset %}"
        "select id from @orders where id > {{ run_query(q)[0][0] }}",
        "select id{% if var('wide') %}, o.*{% endif %} from @orders o",
        "select id from @legacy {% if var('a') %}except select amount from raw.orders{% endif %}",
    ],
)
def test_it_may_read_the_column(raw, event):
    tried = trial(raw, event)
    assert tried.effects["m"] == "possible"
    assert usage(tried) == ["possible"]


@pytest.mark.parametrize(
    "raw",
    [
        "select id from @orders {{ newer('id') }}",
        "select id from @orders {% if var('a') %} where status = 'paid' {% endif %}",
        "select id from @orders {% if var('a') %} union select count(*) * 2 {% endif %}",
        "select id from @orders {% if var('a') %} except select * from {{ this }} {% endif %}",
    ],
)
def test_it_does_not_read_the_column(raw):
    tried = trial(raw, DROP)
    assert (tried.result.verdict, usage(tried)) == ("safe", ["unused"])


def test_a_skipped_branch_needs_a_check_where_a_certain_change_outranks_a_doubtful_drop():
    raw = "select id from @a join @b using (id) {% if var('x') %}where v > 0{% endif %}"
    models = {
        "a": "select o.id, amount as v from @orders o, @customers c",
        "b": "select 1 as id, count(*) as v from @orders where amount > 0",
        "m": (raw, raw.partition("{%")[0]),
    }
    tried = Trial(models, DROP, catalog=False)
    [sent] = tried.plan.sent.values()
    arriving = [sent[f"model.shop.{name}"].columns["v"] for name in "ab"]
    assert [(e.kind, e.is_certain) for e in arriving] == [("dropped", False), ("differs", True)]
    assert [edit.instruction for edit in tried.result.manual if edit.file == "models/m.sql"] == [
        "check whether v here is the column of `drop raw.orders.amount`"
    ]


def test_a_rename_is_not_complete_while_a_macro_has_the_old_name():
    tried = trial("select id, amount from @orders {{ newer('amount') }}", RENAME)
    assert not tried.result.is_complete
    assert trial("select id, amount from @orders {{ newer('id') }}", RENAME).result.is_complete


@pytest.mark.parametrize(
    ("sql", "hook", "is_read"),
    [
        ("select * from @orders", "{{ prune() }}", True),
        ("select * from @orders", "{{ audit() }}", False),
        ("select id from @legacy", "insert into log select amount from raw.orders", True),
    ],
)
def test_a_hook_reads_the_tables_that_it_names(sql, hook, is_read):
    tried = trial(sql, RENAME, {"post-hook": [{"sql": hook}]})
    assert tried.result.is_complete != is_read
    assert usage(tried) == ["possible" if is_read else "unused"]


def test_a_config_that_is_not_known_may_name_a_column():
    assert usage(trial("select * from @orders", DROP, {"zorder": "amount"})) == ["possible"]
    assert usage(trial("select * from @orders", DROP, {"tags": ["amount"]})) == ["unused"]


@pytest.mark.parametrize(
    ("sql", "effect"),
    [
        ("select amount from prod.stg", "possible"),
        ("select amount from stg", "possible"),
        ("select amount from orders", "possible"),
        ("select amount from crm.orders", None),
        ("with stg as (select 1 as amount) select amount from stg", None),
    ],
)
def test_a_hard_coded_table_may_be_its_namesake(sql, effect):
    assert Trial({"stg": "select * from @orders", "m": sql}, DROP).effects.get("m") == effect


@pytest.mark.parametrize("event", [DROP, RETYPE])
@pytest.mark.parametrize(
    "raw",
    [
        "with r as (select id, amount as paid from @orders) select id from r {{ newer('paid') }}",
        "with r as (select id, amount * 2 as paid from @orders), s as (select id, paid as p from r)"
        " select id from s {% if var('a') %} where p > 0 {% endif %}",
        "select id from (select id, amount from @orders) t(id, paid) {{ newer('paid') }}",
    ],
)
def test_it_may_read_the_column_by_an_alias(raw, event):
    tried = trial(raw, event)
    assert "not_analysed" in [impact.code for impact in tried.impacts("m")]
    assert not tried.result.is_complete


def test_an_alias_outlasts_a_rename():
    raw = "with r as (select id, amount as paid from @orders) select id from r {{ newer('paid') }}"
    assert trial(raw, RENAME).result.is_complete
