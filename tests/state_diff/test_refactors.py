"""Edits that leave the results as they are, and their near misses. DuckDB confirms each."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DeclaredColumn
from tests.projects import make_project
from tests.state_diff.shop import CATALOG, OPEN, built, reviewed, states

READER = {"reader": "select * from @m"}
TOTALS = "select order_id, sum(amount) as paid from @payments group by 1"
PAID = "select o.id, coalesce(t.paid, 0) as paid from @orders o left join {} t on t.order_id = o.id"
STAGED = "select id, customer_id, total from @orders"
NUMBERED = "select *, row_number() over (partition by order_id order by id) as n from @payments"


def is_reported(edit, sources=CATALOG, **more):
    found = reviewed({**edit, **READER}, sources, **more)
    return any(impact.name == "reader" for impact in found.simulation.impacts)


def assert_same(edit, sources=CATALOG):
    before, after = built(edit, "m")
    assert before == after
    assert not is_reported(edit, sources)
    assert "m" in reviewed(edit, sources).equivalent


def assert_differs(edit):
    before, after = built(edit, "m")
    assert before != after
    assert is_reported(edit) and is_reported(edit, OPEN)


@pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
@pytest.mark.parametrize(
    "sql",
    [
        "select «case when name is null then nick else name end|coalesce(name, nick)» v"
        " from @customers",
        "select «coalesce(total, 0)|case when total is not null then total else 0 end» v"
        " from @orders",
        "select «nullif(total, 10)|case when total = 10 then null else total end» v from @orders",
        "select sum(«coalesce(total, 0)|if(total is null, 0, total)») as v from @orders",
        "select id from @orders where «total between 1 and 9|not (total < 1 or total > 9)»",
        "select id from @orders where «total is not null and |»total > 0",
        "select id from @payments where «method = 'card' or method = 'x'|method in ('x', 'card')»",
        "select «is_live = false|not is_live» as v from @orders",
        "select id from @orders where «coalesce(is_live, false)|is_live»",
        "select «id from @orders union all select order_id from @payments"
        "|order_id as id from @payments union all select id from @orders»",
        "select «id, 'a' k from @orders union select id, 'b' from @orders where total > 0"
        "|id, 'b' k from @orders where total > 0 union select id, 'a' from @orders»",
        "select method, count(*) n from @payments «group by 1 having method = 'card'"
        "|where method = 'card' group by 1»",
        "select * from (select distinct method from @payments «|where method = 'card'») t"
        " «where method = 'card'|»",
        f"select id, n from ({NUMBERED} «|where order_id > 1») t «where order_id > 1|»",
        "select * from (select id from @orders «|where id > 1» union all"
        " select id from @payments «|where id > 1») t «where id > 1|»",
        "select o.id, p.amount from @orders o left join"
        " (select * from @payments «|where amount > 4») p on p.order_id = o.id «and p.amount > 4|»",
    ],
)
def test_another_way_to_say_it_is_equivalent(sql, sources):
    assert_same({"m": sql}, sources)


@pytest.mark.parametrize(
    "sql",
    [
        "select id from @orders where is_live« = true|»",
        "select «(id + total) + customer_id|customer_id + (total + id)» as v from @orders",
        "select «score + id|id + score» as v from @customers",
        "select id from @orders where total «> 9|>= 10»",
    ],
)
def test_some_are_equivalent_only_for_the_types_in_the_catalog(sql):
    assert_same({"m": sql})
    assert is_reported({"m": sql}, OPEN)


@pytest.mark.parametrize(
    "sql",
    [
        "select «coalesce(total, 0)|coalesce(total, 0.0)» as v from @orders",
        "select «total|total * 1.0» as v from @orders",
        "select «total - total|0» as v from @orders",
        "select «(score + 1) + 1|score + (1 + 1)» as v from @customers",
        "select «is_live|coalesce(is_live, false)» as v from @orders",
        "select «total > 0|case when total > 0 then true else false end» as v from @orders",
        "select «coalesce(id, total)|coalesce(total, id)» as v from @orders",
        "select id from @orders where «not is_live|is_live is not true»",
        "select id from @orders where «total = total|true»",
        "select id a, total b from @orders union all select «total, id|id, total» from @orders",
        "select id, «total|id» b from @orders union all select total, «id|total» from @orders",
        "select «id from @orders except select order_id from @payments"
        "|order_id id from @payments except select id from @orders»",
        f"select id, n from ({NUMBERED} «|where id > 1») t «where id > 1|»",
        "select * from (select order_id, max(id) id from @payments «|where id < 3» group by 1) t"
        " «where id < 3|»",
        "select * from (select method, count(*) n from @payments «|where method is null»"
        " group by rollup (method)) t «where method is null|»",
        "select * from (select id from @orders «|where id > 1» union all"
        " select id from @payments) t «where id > 1|»",
        "select o.id, p.amount from (select * from @orders «|where id > 1») o left join @payments p"
        " on p.order_id = o.id «and o.id > 1|»",
        "select * from (select id from @orders «|where id > 1» order by id limit 2) t"
        " «where id > 1|»",
    ],
)
def test_a_near_miss_is_a_change(sql):
    assert_differs({"m": sql})


def test_a_rewrite_that_lets_a_cast_meet_other_rows_is_not_equivalent():
    cast = "cast(method as int) > 0"
    sql = f"select id from @payments where «case when id > 9 then {cast} end|id > 9 and {cast}»"
    assert reviewed({"m": sql}).changes


EXTRACTED = {"totals": f"«|{TOTALS}»", "m": PAID.format(f"«({TOTALS})|@totals»")}
ACROSS = {
    "a CTE extracted": EXTRACTED,
    "a model inlined": {"totals": f"«{TOTALS}|»", "m": PAID.format(f"«@totals|({TOTALS})»")},
    "a model reused": {"totals": TOTALS, "m": PAID.format(f"«({TOTALS})|@totals»")},
    "a model split": {
        "live": "«|select * from @orders where is_live»",
        "large": "«|select id, total * 2 as v from @live where total > 0»",
        "m": "select «id, total * 2 as v from @orders where is_live and total > 0|* from @large»",
    },
    "two models renamed": {
        "s": f"«{STAGED}|»",
        "t": "«select id from @s|»",
        "stg": f"«|{STAGED}»",
        "int": "«|select id from @stg»",
        "m": "select id from «@t|@int» join @payments using (id)",
    },
    "a filter pushed upstream": {
        "s": f"{STAGED} «|where total > 0»",
        "mid": "select id, total as amount from @s",
        "m": "select id from @mid «where amount > 0|»",
    },
    "a filter pushed below a grouping": {
        "s": "select method, count(*) as n from @payments «|where method = 'card'» group by 1",
        "m": "select n from @s «where method = 'card'|»",
    },
    "an expression moved upstream": {
        "s": "select id, total«|, coalesce(total, 0) * 2 as v» from @orders",
        "m": "select id, «coalesce(total, 0) * 2 as |»v from @s",
    },
}


@pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
@pytest.mark.parametrize("title", ACROSS)
def test_logic_that_moves_between_models_is_equivalent(title, sources):
    assert_same(ACROSS[title], sources)


def test_the_verdict_on_a_refactor_is_one_line():
    found = reviewed({**EXTRACTED, **READER})
    assert found.report().splitlines()[0] == (
        "No change in any result: 1 edited model is equivalent."
    )
    assert found.report("markdown").startswith("✅")
    assert not any(map(found.fails, ("break", "grain", "prompt")))


def test_an_edit_beside_an_extraction_is_the_only_change():
    edit = {**EXTRACTED, "m": EXTRACTED["m"].replace("paid, 0", "paid, «0|1»")}
    found = reviewed(edit)
    assert [(c.name, c.column) for c in found.changes] == [("totals", None), ("m", "paid")]


def test_a_slip_in_the_extracted_model_is_a_change():
    assert_differs({**EXTRACTED, "totals": f"«|{TOTALS.replace('sum', 'max')}»"})


def test_a_filter_pushed_upstream_still_reaches_the_other_readers():
    edit = {**ACROSS["a filter pushed upstream"], "other": "select id from @s", **READER}
    assert {impact.name for impact in reviewed(edit).simulation.impacts} == {"mid", "other"}


def test_a_reader_that_had_the_filter_already_is_not_affected():
    edit = {"s": f"{STAGED} «|where total > 0»", "m": "select id from @s where total > 0"}
    assert not is_reported(edit)
    assert is_reported({**edit, "m": "select id from @s where total > -9"})


def test_a_change_still_arrives_by_way_of_a_model_that_keeps_history():
    edit = {
        "s": f"{STAGED} «|where total > 0»",
        "kept": "select id from @s",
        "m": "select s.id from @s s left join @kept k on k.id = s.id + 1 «where s.total > 0|»",
    }
    assert is_reported(edit, materialized={"kept": "incremental"})


@pytest.mark.parametrize(
    "how",
    [
        {"materialized": "incremental"},
        {"config": {"post-hook": [{"sql": "delete from {{ this }} where paid > 0"}]}},
        {"contract_enforced": True, "columns": (DeclaredColumn("paid", "decimal(3, 0)"),)},
    ],
)
def test_a_table_that_is_more_than_its_select_is_no_cte(how):
    before, after = states({**EXTRACTED, **READER})
    head = make_project(after, CATALOG, overrides={"totals": how})
    found = review(Graph(make_project(before, CATALOG)), Graph(head))
    assert "reader" in {impact.name for impact in found.simulation.impacts}


def test_columns_that_change_places_above_a_star_of_unknown_columns_get_other_values():
    edit = {
        "m": "select «id, total|total, id», 1 as n, null as s from @orders"
        " union all select * from @payments",
        "reader": "select id from @m",
    }
    before, after = built(edit, "reader")
    assert before != after
    assert [impact.name for impact in reviewed(edit, OPEN).simulation.impacts] == ["reader"]
