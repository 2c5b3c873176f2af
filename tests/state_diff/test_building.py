"""What is said of a head that may not build. `warehouses/test_forms.py` asks the engines."""

import pytest

from tests.state_diff.shop import CATALOG, OPEN, reviewed

NULLS = "select id, null as total from @payments"
UNION = f"select id, total from @orders union all «{NULLS}|select * from ({NULLS}) x»"
NVL = "select «coalesce|nvl»(total, 0) as v from @orders"
KEYED = "select o.id, o.total, count(*) as n from «@orders|{}» o group by o.id"


def broken(found):
    return {i.name: i.reason for i in found.simulation.impacts if i.effect == "breaks"}


def doubted(found):
    assert not found.equivalent and not found.fails("break")
    return {each.name: each.reason for each in found.unanalysed}


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (NVL, "postgres does not accept `nvl` with two arguments"),
        (UNION, "a literal without a cast in total does not take the type beside it"),
        (
            "select id, count(*) as n from @orders group by 1 having «count(*)|n» > 1",
            "postgres does not accept an alias in HAVING",
        ),
        (
            KEYED.format("(select * from @orders)"),
            "total is not grouped by, and no longer read from its key's table",
        ),
    ],
)
def test_what_the_warehouse_refuses_breaks_the_model(sql, reason):
    found = reviewed({"m": sql}, dialect="postgres")
    assert broken(found) == {"m": reason}
    assert found.fails("break") and not found.equivalent


@pytest.mark.parametrize("more", ["c.id", "c.*"])
def test_a_second_column_of_a_name_that_is_read_breaks_the_model(more):
    joined = f"select o.*«|, {more}» from @orders o join @customers c on c.id = o.customer_id"
    found = reviewed({"m": f"with j as ({joined}) select id, total from j"}, dialect="postgres")
    assert broken(found) == {
        "m": "it reads id from a CTE or a subquery with two columns of that name"
    }


@pytest.mark.parametrize("sources", [CATALOG, OPEN])
@pytest.mark.parametrize("table", ["@orders", "@stg"])
@pytest.mark.parametrize(
    "sql",
    [
        "with s as (select id, total«|, totl» from {}) select id, total from s",
        "with s as (select «*|id, total, totl» from {}) select id, total from s",
        "select id, total from {}«| order by totl»",
    ],
)
def test_a_column_that_no_result_needs_must_still_exist(sql, table, sources):
    edit = {"stg": "select * from @orders", "m": sql.format(table)}
    assert doubted(reviewed(edit, sources)) == {
        "m": "nothing shows that its inputs have a column totl"
    }
    edit["m"] = edit["m"].replace("totl", "total as again" if "with" in sql else "total")
    assert reviewed(edit, sources).is_refactor


def test_it_depends_on_the_dialect():
    assert reviewed({"m": NVL}, dialect="snowflake").is_refactor
    assert doubted(reviewed({"m": NVL}, dialect="mysql")) == {
        "m": "nothing shows that mysql accepts `nvl` with two arguments"
    }


def test_another_model_of_the_base_is_evidence():
    edit = {"m": NVL, "other": "select nvl(amount, 0) as v from @payments"}
    assert reviewed(edit, dialect="postgres").is_refactor


def test_a_doubt_in_an_extracted_model_is_its_readers_too():
    edit = {"u": "«|select id from (select id from @orders)»", "m": "select id from «@orders|@u»"}
    assert doubted(reviewed(edit, dialect="postgres")) == {
        "m": "in u, nothing shows that postgres accepts a subquery without an alias"
    }


def test_without_a_catalog_a_null_may_meet_text():
    assert "may not take" in doubted(reviewed({"m": UNION}, OPEN, dialect="postgres"))["m"]


def test_a_new_function_in_a_changed_model_raises_no_doubt():
    assert not reviewed({"m": "select «id|rare(id)» as v from @orders"}, CATALOG).unanalysed


@pytest.mark.parametrize(("dialect", "readers"), [("duckdb", {"r"}), ("postgres", set())])
def test_a_cast_that_loses_its_alias_breaks_those_that_name_it(dialect, readers):
    edit = {
        "m": "select cast(total as text)« as total|» from @orders",
        "mid": "select * from @m",
        "r": "select total from @mid",
    }
    assert broken(reviewed(edit, dialect=dialect)).keys() == readers


@pytest.mark.parametrize("call", ["random()", "gen_random_uuid()", "uuid_generate_v4()"])
def test_a_draw_that_is_inlined_may_be_drawn_twice(call):
    kept = f"select r as a, r as b from (select {call} as r from @orders) x"
    inlined = f"select {call} as a, {call} as b from @orders"
    reason = doubted(reviewed({"m": f"«{kept}|{inlined}»"}, dialect="postgres"))["m"]
    assert reason.endswith("may now be evaluated more or less often")
    assert reviewed({"m": kept.replace(") x", ") «x|y»")}, dialect="postgres").is_refactor


@pytest.mark.parametrize(
    ("condition", "form"),
    [
        ("«(s -> 'n')|s -> 'n'» is null", "a condition on `->` without brackets"),
        (
            "id > (select max(«p|o».id) from @payments p)",
            "an aggregate of the outer query in WHERE",
        ),
    ],
)
def test_a_slip_in_a_condition(condition, form):
    sql = f"select id from @orders o where {condition}"
    assert broken(reviewed({"m": sql}, OPEN)) == {"m": f"duckdb does not accept {form}"}
