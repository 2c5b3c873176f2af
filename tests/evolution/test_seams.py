"""An edit of one compile's SQL must suit the Jinja's other branches too."""

import duckdb
import jinja2
import pytest

from dbt_bcp.evolution.rewriting.splices import spliced
from tests.evolution.trial import Trial
from tests.projects import plain_macros

DROP = {"drop": "raw.orders.amount"}
IF, END = "{% if target.name == 'prod' %}", "{% endif %}"
MACROS = plain_macros({"optional": f"{IF} status, {END}"})
EXTRA = {"dev": [], "ci": ["status"], "prod": ["status", "customer_id"]}


def rendered(raw, target):
    names = {"target": {"name": target}, "var": lambda *_: EXTRA[target]}
    code = "".join(macro.code for macro in MACROS.values()) + raw
    return jinja2.Template(code).render(**names, source=lambda _, table: table)


def edited(raw, target, event):
    """The Jinja after the patch that a compile for this target gives; None if it is by hand."""
    called = {"m": {"macros": tuple(MACROS) if "optional" in raw else ()}}
    tried = Trial({"m": (raw, rendered(raw, target))}, event, macros=MACROS, overrides=called)
    node, cuts = tried.project.nodes["model.shop.m"], tried.plan.code.get("model.shop.m")
    assert bool(cuts) != bool(tried.result.manual)
    return cuts and spliced(node.raw_code, cuts)


def columns(sql):
    orders = "with orders as (select 1 id, 2 customer_id, 'paid' status, 4 amount) "
    return duckdb.sql(orders + sql.replace("@", "")).columns


@pytest.mark.parametrize(
    ("sql", "target"),
    [
        (f"select id, {IF} status, {END} amount from @orders", "dev"),
        (f"select id, {IF} status, {END} amount from @orders", "prod"),
        (f"select amount\n{IF}\n, status\n{{% else %}}\n, 1 as status\n{END}\nfrom @orders", "dev"),
        ("select id, {% for c in var('more') %}{{ c }}, {% endfor %} amount from @orders", "dev"),
        ("select id, {% for c in var('more') %}{{ c }}, {% endfor %} amount from @orders", "ci"),
        ("select id, {{ optional() }} amount from @orders", "dev"),
        (f"select id from @orders where amount > 0 {IF} and id > 0 {END}", "dev"),
        (f"select id from @orders where amount > 0 {IF} and id > 0 {END}", "prod"),
        (f"select id from @orders order by amount {IF}, id {END}", "dev"),
    ],
)
def test_a_separator_beyond_a_branch_is_left_to_a_person(sql, target):
    assert not edited(sql, target, DROP)


@pytest.mark.parametrize("target", ["dev", "prod"])
@pytest.mark.parametrize(
    "sql",
    [
        f"select amount, {IF} status, {END} id from @orders",
        f"select {IF} status, {END} id, amount from @orders",
        f"select id\n, amount {IF}, status {END}, customer_id from @orders",
        f"select id, {{# the total #}} amount from @orders {IF} where id > 0 {END}",
        f"select id from @orders where amount > 0 and id > 0 {IF} and id < 9 {END}",
        "select {{ optional() }} id, amount from @orders",
    ],
)
def test_an_edit_beside_a_branch_suits_every_target(sql, target):
    after = edited(sql, target, DROP)
    for other in EXTRA:
        kept = [name for name in columns(rendered(sql, other)) if name != "amount"]
        assert columns(rendered(after, other)) == kept


@pytest.mark.parametrize("target", ["dev", "ci"])
def test_a_condition_is_not_added_where_the_where_is_optional(target):
    event = {"add_condition": "m", "condition": "id > 1"}
    by_var = "{% if var('more') %}"
    assert not edited(f"select id from @orders {by_var} where id > 0 {END}", target, event)
    assert edited(f"select id {by_var}, status {END} from @orders where id > 0", target, event)
