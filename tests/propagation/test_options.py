"""Severities, minimising, constraints, the config's rules, and what limits where a test may go."""

from pathlib import Path
from typing import get_args

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import CatalogEntry, Constraint
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.reason_codes import ReasonCode
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from dbt_bcp.stack import with_deep_stack
from tests.projects import generic, make_project

SOURCES = {"orders": None, "people": None}
PAID = {"stg": "select * from @orders", "mart": "select * from @stg where status = 'paid'"}
NOT_NULL = generic("not_null", "mart", "amount", name="origin")


def run(models, tests=(NOT_NULL,), options=None, sources=SOURCES, **settings):
    project = make_project(models, sources, tests, **settings)
    result = with_deep_stack(lambda: propagate(Graph(project), Options(**options or {})))
    rules = [
        f"{project.nodes[r.node].name}: {describe(r.rule, project)} ({r.severity})"
        for r in result.rules
    ]
    return {outcome.name: outcome.status for outcome in result.outcomes}, sorted(rules), result


def test_equivalent_rules_merge_at_the_highest_severity():
    models = {"a": "select * from @orders where n >= 5", "b": "select * from @orders where 5 <= n"}
    tests = [generic("not_null", "a", "id", severity="warn"), generic("not_null", "b", "id")]
    _, rules, result = run(models, tests)
    assert rules == ["orders: id is not null where n >= 5 (error)"]
    assert len(result.rules[0].origins) == 2


@pytest.mark.parametrize(("severity", "count"), [("error", 1), ("warn", 2)])
def test_an_implied_rule_is_omitted_only_for_one_as_severe(severity, count):
    wide = generic("not_null", "all", "amount", name="wide", severity=severity)
    statuses, rules, result = run(PAID | {"all": "select * from @orders"}, [NOT_NULL, wide])
    assert set(statuses.values()) == {"moved"}
    assert len(rules) == count
    if count == 1:
        assert (result.rules[0].origins, result.rules[0].catches) == (
            ("test.shop.wide",),
            ("test.shop.origin",),
        )


def test_strict_drops_guards_and_warns():
    statuses, rules, result = run(PAID, options={"strict": True})
    assert (statuses, rules) == ({"origin": "partial"}, ["orders: amount is not null (warn)"])
    assert result.outcomes[0].is_sufficient


def test_a_lowered_severity_leaves_the_origin_needed():
    _, rules, result = run(PAID, options={"severity": "warn"})
    assert rules == ["orders: amount is not null where status = 'paid' (warn)"]
    assert not result.outcomes[0].is_redundant


@pytest.mark.parametrize(
    "settings",
    [{"options": {"stop_at": "staging"}}, {"config": {"sources": {"raw": {"ignore": True}}}}],
)
def test_a_source_that_takes_no_test_leaves_it_to_staging(settings):
    assert run(PAID, **settings)[1] == ["stg: amount is not null where status = 'paid' (error)"]


@pytest.mark.parametrize(("how", "status"), [("view", "kept"), ("table", "moved")])
def test_a_view_of_a_huge_table_is_no_cheaper(how, status):
    statuses, _, _ = run(
        PAID,
        config={"sources": {"raw": {"max_rows": 10}}},
        overrides={"orders": {"catalog": CatalogEntry((), rows=11)}},
        materialized={"stg": how},
    )
    assert statuses == {"origin": status}


def test_a_window_makes_a_test_partial_and_is_never_searched_for_matches():
    config = {"sources": {"raw.people": {"where": "day > 1"}}}
    join = "select p.amount from @people p left join @orders o on o.id = p.id"
    statuses, _, result = run({"mart": join}, config=config)
    assert (statuses, result.rules[0].window) == ({"origin": "partial"}, "day > 1")
    join = "select o.amount from @orders o join @people p on o.id = p.id"
    assert run({"mart": join}, config=config)[:2] == ({"origin": "kept"}, [])


@pytest.mark.parametrize(
    ("how", "config"),
    [
        ("incremental", {"incremental_strategy": "a_custom_one"}),
        ("snapshot", {"strategy": "a_custom_one", "unique_key": "id"}),
        ("a_custom_one", {}),
    ],
)
def test_nothing_crosses_an_unknown_way_to_keep_history(how, config):
    models = {"stg": "select * from @orders where amount > 0", "mart": "select * from @stg"}
    statuses, rules, _ = run(
        models, materialized={"stg": how}, overrides={"stg": {"config": config}}
    )
    assert (statuses, rules) == ({"origin": "partial"}, ["stg: amount is not null (error)"])


def test_an_opt_in_crosses_history_with_a_warning():
    config = {"models": {"mart": {"cross_history": True}}}
    statuses, rules, _ = run(PAID, materialized={"mart": "a_custom_one"}, config=config)
    assert statuses == {"origin": "partial"}
    assert rules == ["orders: amount is not null where status = 'paid' (warn)"]


@pytest.mark.parametrize("block", ["", " and id > (select max(id) from main.mart) "])
def test_an_opt_in_crosses_the_incremental_filter_however_it_was_compiled(block):
    sql = "select * from @orders where status = 'paid' "
    raw = sql + "{% if is_incremental() %} and id > (select max(id) from {{ this }}) {% endif %}"
    models, how = {"mart": (raw, sql + block)}, {"mart": "incremental"}
    config = {"models": {"mart": {"cross_history": True}}}
    statuses, rules, _ = run(models, materialized=how, config=config)
    batch = "(id > (select max(id) from mart), if the run of mart is incremental)"
    assert statuses == {"origin": "partial"}
    assert rules == [
        "orders: amount is not null where status = 'paid' (warn)",
        f"orders: amount is not null where status = 'paid' and {batch} (error)",
    ]


@pytest.mark.parametrize(("enforced", "status"), [(True, "covered"), (False, "moved")])
def test_only_an_enforced_constraint_is_a_fact(enforced, status):
    constraints = (Constraint("primary_key", ("amount",), enforced),)
    statuses, rules, _ = run(PAID, overrides={"stg": {"constraints": constraints}})
    assert statuses["origin"] == status
    assert f"orders: amount is unique ({'error' if enforced else 'warn'})" in rules


def test_a_target_rule_that_cannot_move_is_tested_where_it_stands():
    models = {"mart": "select id, sum(n) as total from @orders group by 1"}
    config = {
        "rules": [
            {"name": "ids", "model": "mart", "holds": "id > 0"},
            {"name": "totals", "model": "mart", "holds": "total > 0"},
        ]
    }
    statuses, rules, _ = run(models, (), config=config)
    assert statuses == {"ids": "moved", "totals": "kept"}
    assert rules == ["mart: total > 0 (error)", "orders: id > 0 (error)"]


@pytest.mark.parametrize(
    ("declared", "rules"),
    [
        (None, []),
        ({}, ["orders: to_usd(n) >= 10 (error)"]),
        ({"definition": "x / 7"}, ["orders: n >= 70 (error)"]),
        ({"inverse": "x * 7", "direction": "increasing"}, ["orders: n >= 70 (error)"]),
    ],
)
def test_a_function_must_be_declared(declared, rules):
    functions = {} if declared is None else {"to_usd": {"parameters": ["x"], **declared}}
    test = generic("dbt_utils.accepted_range", "mart", "usd", min_value=10)
    models = {"mart": "select to_usd(n) as usd from @orders"}
    assert run(models, [test], config={"functions": functions})[1] == rules


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("select * from @orders where random() < 0.5", "varies_by_run"),
        ("select * from @orders where day = current_date", "varies_by_run"),
        ("select * from @orders where day < cast('today' as date)", "varies_by_run"),
        ("select amount, mystery(n) as parts from @orders", "undeclared_function"),
        ("select amount from @orders o join @people p on o.id = p.id", "unresolved_column"),
        ("select * from @orders using sample 5", "limit"),
        ("select * from (select * from @orders where false limit 0)", "unsupported_sql"),
        ("select * from somewhere.outside", "external_table"),
        ("select null as amount union all select 1", "constant_rows"),
        ("select o.amount from @orders o join somewhere.outside x on o.id = x.id", "subquery"),
    ],
)
def test_what_stops_a_rule(sql, code):
    statuses, rules, result = run({"mart": sql})
    assert (statuses, rules) == ({"origin": "kept"}, [])
    assert result.outcomes[0].code == result.outcomes[0].stops[0].code == code


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, "tested_upstream"),
        ({"options": {"strict": True}}, "stricter_rules"),
        ({"options": {"only_new": True}}, "only_new"),
        ({"materialized": {"mart": "a_custom_one"}}, "keeps_history"),
        ({"config": {"models": {"mart": {"ignore": True}}}}, "opted_out"),
        ({"config": {"sources": {"raw": {"where": "day > 1"}}}}, "row_window"),
        ({"tests": [generic("not_null", "orders", "id")]}, "at_source"),
    ],
)
def test_the_code_of_a_status(settings, code):
    settings = {"materialized": {"stg": "view", "mart": "view"}} | settings
    assert run(PAID, **settings)[2].outcomes[0].code == code


def test_the_manual_lists_every_code():
    manual = (Path(__file__).parents[2] / "docs/reference/propagate.md").read_text()
    section = manual.partition("### Reason codes")[2].partition("\n## ")[0]
    cells = (row.split("|")[1] for row in section.splitlines() if row.startswith("| `"))
    assert {code.strip("` ") for cell in cells for code in cell.split(",")} == {
        *get_args(ReasonCode)
    }


@pytest.mark.parametrize(
    ("dialect", "value", "status"),
    [
        ("duckdb", "concat(a, b)", "proven"),
        ("snowflake", "concat(a, b)", "moved"),
        ("postgres", "greatest(a, 0)", "proven"),
        ("bigquery", "greatest(a, 0)", "moved"),
    ],
)
def test_dialects_differ_on_null(dialect, value, status):
    models = {"mart": f"select {value} as amount from @orders"}
    assert run(models, dialect=dialect)[0] == {"origin": status}


@pytest.mark.parametrize(("dialect", "status"), [("postgres", "covered"), ("spark", "moved")])
def test_a_cast_may_fail_quietly(dialect, status):
    tests = [NOT_NULL, generic("not_null", "orders", "n")]
    models = {"mart": "select cast(n as int) as amount from @orders"}
    assert run(models, tests, dialect=dialect)[0]["origin"] == status


def test_a_deep_chain_and_a_long_union():
    chain = {f"m{n}": f"select amount from @m{n - 1}" for n in range(1, 1000)}
    union = " union all ".join(["select amount from @m999"] * 500)
    statuses, rules, _ = run({"m0": "select * from @orders", **chain, "mart": union})
    assert (statuses, rules) == ({"origin": "moved"}, ["orders: amount is not null (error)"])


@pytest.mark.parametrize(("given", "status"), [((), "moved"), (("amount",), "covered")])
def test_stacked_diamonds(given, status):
    models = {"m0": "select id, amount from @orders"}
    for n in range(1, 31):
        side = f"select * from @m{n - 1} where id"
        models[f"m{n}"] = f"{side} <> {n} union all {side} > {-n}"
    tests = [NOT_NULL, *(generic("not_null", "orders", column) for column in given)]
    assert run(models | {"mart": "select * from @m30"}, tests)[0]["origin"] == status


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sources": {"raw": {"where": "a >"}}}, "window of raw.orders is not a SQL condition"),
        ({"rules": [{"name": "r", "model": "mart", "holds": "a >"}]}, "'r': it is not a SQL"),
        ({"rules": [{"name": "r", "model": "mart", "holds": "b > 1"}]}, "mart has no column b"),
    ],
)
def test_bad_sql_in_the_config(config, message):
    with pytest.raises(BcpError, match=message):
        run({"mart": "select amount from @orders"}, config=config)


def test_a_ceiling_without_a_size_is_a_doubt():
    _, _, result = run(PAID, config={"sources": {"raw": {"max_rows": 10}}})
    assert result.doubts == (
        "No catalog gives the size of raw.orders, so no size ceiling applies.",
    )


def test_a_var_that_a_test_freezes_is_a_doubt():
    sql = "select * from @mart where status not in ('a', 'b')"
    test = generic("accepted_values", "mart", "status", values="{{ var('states') }}", sql=sql)
    _, rules, result = run({"mart": "select * from @orders"}, [test])
    assert rules == ["orders: status in ('a', 'b') (error)"]
    assert "the var states" in result.doubts[0]
