"""SQL that a macro printed from the warehouse may be other SQL in the next build."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.evolution.listing import COLUMNS, listing, looking_up, star, union_of
from tests.evolution.trial import TABLES
from tests.projects import generic, make_project

KEY = generic(
    "dbt_utils.unique_combination_of_columns",
    "m",
    combination_of_columns=["id", "customer_id", "status", "amount"],
)
IF_FOUND = "{% if adapter.get_relation('d', 'raw', 'more') %}"


def result(models, test, own=""):
    project = make_project(models, TABLES, [test], **looking_up(models, own))
    return propagate(Graph(project), Options())


def status(model, test, own="", **others):
    return result({**others, "m": model}, test, own).outcomes[0].status


def test_a_listed_column_moves_and_the_assumption_is_named():
    found = result({"m": listing("select $ from @orders")}, generic("unique", "m", "id"))
    assert [rule.node for rule in found.rules] == ["source.shop.raw.orders"]
    assert "keep their columns" in found.doubts[0]


@pytest.mark.parametrize(
    "sql",
    [
        "select distinct $ from @orders",
        "select $ from @orders group by all",
        "select $ from @orders group by $",
        "select $ from @orders union select $ from @orders",
        "with a as (select $ from @orders) select distinct * from a",
        "select $ from @orders qualify row_number() over (partition by $) = 1",
    ],
)
def test_a_list_is_no_key(sql):
    assert status(listing(sql), KEY) == "kept"


def test_a_list_is_no_key_behind_another_models_star():
    listed = listing("select $ from @orders")
    assert status("select distinct * from @listed", KEY, listed=listed) == "kept"


@pytest.mark.parametrize(
    ("jinja", "printed"),
    [
        (f"concat({star()})", "concat(id, status)"),
        (f"id {{% for c in {COLUMNS} if c.is_float() %}} + {{{{ c.name }}}} {{% endfor %}}", "id "),
        (f"{{% if 'key' in {COLUMNS} %}}key{{% else %}}id{{% endif %}}", "id"),
        ("{{ own('orders') }}", "id + amount"),
    ],
)
def test_only_the_item_that_is_computed_from_a_list_stops_a_rule(jinja, printed):
    model = listing("select $ as k, customer_id from @orders", jinja, printed)
    assert status(model, generic("unique", "m", "k"), star()) == "kept"
    assert status(model, generic("unique", "m", "customer_id"), star()) == "moved"


@pytest.mark.parametrize(
    ("jinja", "printed"),
    [
        (IF_FOUND + "union all select id from raw.more{% endif %}", ""),
        (IF_FOUND + "where amount > 0{% endif %}", "where amount > 0"),
        (f"{{% if '_deleted' in {COLUMNS} %}}where not _deleted{{% endif %}}", ""),
        (f"{{% set w = 'where a' if 'a' in {COLUMNS} else '' %}}{{{{ w }}}}", ""),
        ("{{ own('orders') }}", ""),
    ],
)
def test_a_clause_that_the_warehouse_decides_stops_every_rule(jinja, printed):
    model = listing("select id from @orders $", jinja, printed)
    assert status(model, generic("not_null", "m", "id"), IF_FOUND + "limit 1{% endif %}") == "kept"


def test_an_unknown_macros_query_stops_every_rule():
    model = "{{ own('orders') }}", "select id from @orders union all select amount from @orders"
    assert status(model, generic("not_null", "m", "id"), star()) == "kept"


@pytest.mark.parametrize(
    ("first", "test", "nodes"),
    [
        ("id", "unique", {"orders", "legacy"}),
        ("'us-' || id", "unique", set()),
        ("'us-' || id", "not_null", {"orders", "legacy"}),
    ],
)
def test_no_rule_has_the_cast_of_a_macros_union(first, test, nodes):
    models = {"a": f"select {first} as id from @orders", "m": union_of(["a", "legacy"], ["id"])}
    rules = result(models, generic(test, "m", "id")).rules
    assert {rule.node.rpartition(".")[2] for rule in rules} == nodes
    assert "Cast" not in repr(rules)


@pytest.mark.parametrize(("keyword", "expected"), [("", "moved"), ("distinct", "kept")])
def test_a_list_inside_a_macro_that_is_a_plain_template(keyword, expected):
    own, printed = listing(f"select {keyword} $ from raw.orders")
    model = "{{ own('orders') }}", printed.replace("raw.", "@")
    assert status(model, KEY, own) == expected


@pytest.mark.parametrize(
    ("items", "expected"), [("status, $", "proven"), ("$, status", "kept")], ids=["before", "in"]
)
def test_an_ordinal_before_a_list_keeps_its_meaning(items, expected):
    sums = f"{{% for c in {COLUMNS} %}}sum({{{{ c.name }}}}) as {{{{ c.name }}}}{{% endfor %}}"
    model = listing(f"select {items} from @orders group by 1", sums, "sum(id) as id")
    assert status(model, generic("unique", "m", "status")) == expected


def test_a_clause_that_the_warehouse_decides_in_an_incremental_branch():
    jinja = "{% if is_incremental() %}where id > 0 " + IF_FOUND + "and false{% endif %}{% endif %}"
    models = {"m": listing("select id from @orders $", jinja, "where id > 0 ")}
    tests = [generic("not_null", "m", "id")]
    project = make_project(models, TABLES, tests, materialized={"m": "incremental"})
    assert not propagate(Graph(project), Options()).rules
