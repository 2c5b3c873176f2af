"""Jinja that looks up a table's columns: the names it compares, and the lists it prints."""

import pytest

from dbt_bcp.project.resources import Fixture, UnitTest
from tests.evolution.listing import COLUMNS, LISTED, listing, looking_up, star
from tests.evolution.trial import Trial

RENAME = {"rename": "raw.orders.amount", "to": "total"}
DROP = {"drop": "raw.orders.amount"}
ADD = {"add": "raw.orders.region"}
NAMES = f"{{% set names = {COLUMNS} | map(attribute='name') | list %}}"
BUT_AMOUNT = star(", except=['amount']"), "id, customer_id, status"


def tried(models, event, macro="", **more):
    return Trial(models, event, **looking_up(models, macro, **more))


@pytest.mark.parametrize(("policy", "item"), [("propagate", "total"), ("block", "total as amount")])
def test_the_exceptions_of_a_star_follow_a_rename(policy, item):
    trial = tried(
        {"m": listing("select $, amount from @orders", *BUT_AMOUNT)}, RENAME, policy=policy
    )
    assert trial.result.is_complete
    assert trial.sql("m") == f"""select {star(", except=['total']")}, {item} from @orders"""


@pytest.mark.parametrize("event", [RENAME, DROP])
def test_the_exceptions_for_another_table_stay(event):
    call = star(", except=['amount'], relation_alias='l'", "legacy")
    sql = "select $, o.amount as a from @legacy l, @orders o"
    trial = tried({"m": listing(sql, call, "l.id, l.customer_id, l.status")}, event)
    assert trial.result.is_complete
    assert call in trial.code["m"]


@pytest.mark.parametrize(
    ("jinja", "printed", "events"),
    [
        (
            NAMES + "{% if 'amount' in names %}1{% else %}0{% endif %} as a",
            "1 as a",
            [RENAME, DROP],
        ),
        (NAMES + "{{ 1 if 'AMOUNT' in names | map('upper') else 0 }} as a", "1 as a", [RENAME]),
        (NAMES + "{{ 1 if 'total' in names else 0 }} as a", "0 as a", [RENAME]),
        (NAMES + "{{ 1 if var('money') in names else 0 }} as a", "1 as a", [RENAME, DROP]),
        (NAMES + "{{ names | select('in', config.get('meta').pii) | list | length }}", "1", [DROP]),
        (NAMES + "{% for n in names if n.endswith('nt') %}1{% endfor %} as a", "1 as a", [RENAME]),
        ("{% set hidden = ['amount'] %}" + star(", except=hidden"), BUT_AMOUNT[1], [RENAME]),
        (star(", except=['total']"), LISTED, [RENAME]),
        ("{{ 1 if 'amount' in run_query('describe t').rows[0] else 0 }} as a", "1 as a", [RENAME]),
        ("{{ own() }}", BUT_AMOUNT[1], [RENAME]),
    ],
)
def test_a_name_that_jinja_compares_is_left_to_a_person(jinja, printed, events):
    models = {"m": listing("select $ from @orders", jinja, printed), "n": "select 1 as b from @m"}
    more = {"vars": {"money": "amount"}, "fields": {"meta": {"pii": ["amount"]}}}
    for event in events:
        trial = tried(models, event, BUT_AMOUNT[0], **more)
        assert any("must change" in edit.instruction for edit in trial.result.manual)
        assert trial.effects["n"] == "possible"


def test_strings_that_meet_no_column_names_are_passed_over():
    jinja = NAMES + "{{ names | length }} as n, {{ 'name' }} as label"
    models = {
        "m": listing("select $ from @orders, (select 1 as name)", jinja, "4 as n, 1 as label")
    }
    models["m"] = tuple(f"{sql} where exists (from @customers)" for sql in models["m"])
    assert tried(models, {"rename": "raw.customers.name", "to": "title"}).result.is_complete


@pytest.mark.parametrize(
    ("sql", "reader", "code"),
    [
        ("select $, 'EU' as region from @orders", None, "duplicate_column"),
        ("with a as (from @orders) select $, 'EU' as region from a", None, "duplicate_column"),
        (
            "with a as (select $ from @orders) select *, 1 as region from a",
            None,
            "duplicate_column",
        ),
        ("select $ from @orders union all select * from @legacy", None, "uneven_branches"),
        ("select $, count(*) as n from @orders group by 1, 2, 3, 4", None, "ungrouped_column"),
        ("select $, 1 as n from @orders order by 5 limit 1", None, "shifted_positions"),
        ("select $ from @legacy where exists (from @orders)", None, "missing_column"),
        ("select $ from @orders", "select *, 'EU' as region from @m", "duplicate_column"),
        (
            "select $ from @orders",
            "select region from @m, (select 1 as region)",
            "different_column",
        ),
        ("select $ from @orders", "select * from @m", None),
        ("select $ from @orders", "select id, 'EU' as region from @m", None),
        ("select $ from @orders union all select $ from @orders", None, None),
    ],
)
def test_a_macro_will_list_an_added_column(sql, reader, code):
    trial = tried({"m": listing(sql), "n": reader or "select 1 as one"}, ADD)
    codes = [impact.code for impact in trial.result.impacts if impact.status == "manual"]
    assert codes[:1] == ([code] if code else [])


@pytest.mark.parametrize(
    "sql", ["select distinct $ from @orders", "select hash($) as h from @orders"]
)
def test_an_added_column_may_decide_the_rows(sql):
    assert (
        tried({"m": listing(sql), "n": "select 1 as one from @m"}, ADD).effects["n"] == "possible"
    )


def test_a_star_that_leaves_the_added_column_out_is_safe():
    sql = listing("select $, 'EU' as region from @orders", star(", except=['region']"))
    assert tried({"m": sql}, ADD).result.verdict == "safe"


def test_a_blocked_add_is_not_kept_out_of_a_macros_list():
    sql = listing("select $, count(*) over () as n from (select distinct * from @orders)")
    assert not tried({"m": sql}, ADD, policy="block").result.is_complete


@pytest.mark.parametrize(("last", "is_complete"), [("*", False), ("id", True)])
@pytest.mark.parametrize(
    "fields",
    [
        {"contract_enforced": True},
        {"materialized": "incremental", "config": {"on_schema_change": "fail"}},
    ],
)
def test_a_table_that_refuses_what_a_macro_adds(fields, last, is_complete):
    sql = listing(f"with a as (select $ from @orders) select {last} from a")
    scenario = {"policies": {"models": {"m": {"on_add": "propagate"}}}}
    trial = tried({"m": sql}, ADD, fields=fields, scenario=scenario)
    assert trial.result.is_complete == is_complete


@pytest.mark.parametrize(("printed", "is_complete"), [("amount", False), ("id, amount", True)])
def test_a_drop_must_leave_a_macro_something_to_list(printed, is_complete):
    sql = listing("select $ from @orders", star(", except=['customer_id', 'status']"), printed)
    assert tried({"m": sql}, DROP).result.is_complete == is_complete


def unit_test(**fields):
    test = UnitTest(
        unique_id="unit_test.shop.u", name="u", package="shop", model="model.shop.m", **fields
    )
    return {test.unique_id: test}


@pytest.mark.parametrize(
    ("given", "expect", "is_complete"),
    [("dict", "sql", False), ("dict", "dict", True), ("sql", "sql", True)],
)
def test_a_sql_fixture_does_not_gain_a_column(given, expect, is_complete):
    tests = unit_test(
        given=(Fixture(node="source.shop.raw.orders", format=given),),
        expect=Fixture(node="model.shop.m", format=expect),
    )
    trial = Trial({"m": "select * from @orders"}, ADD, unit_tests=tests)
    assert trial.result.is_complete == is_complete


@pytest.mark.parametrize("event", [RENAME, DROP])
def test_a_name_in_an_unknown_override_is_left_to_a_person(event):
    tests = unit_test(overrides={"shop.money": "amount / 100"})
    trial = Trial({"m": "select id from @orders"}, event, unit_tests=tests)
    assert [edit.unique_id for edit in trial.result.manual] == [*tests]


@pytest.mark.parametrize(("node", "effect"), [("m", "possible"), ("raw.orders", None)])
def test_only_the_models_own_values_reach_its_unit_test(node, effect):
    tests = unit_test(expect=Fixture(node="model.shop.m", columns=("id",)))
    trial = Trial(
        {"m": "select id from @orders"}, {"change_values": f"{node}.id"}, unit_tests=tests
    )
    assert trial.effects.get("u") == effect
