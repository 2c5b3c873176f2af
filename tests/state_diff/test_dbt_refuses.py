"""Edits that give the same rows, and that dbt or the warehouse refuses for another reason."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.project.nodes import Constraint, DeclaredColumn
from dbt_bcp.project.resources import Fixture, UnitTest
from tests.evolution.listing import listing, looking_up
from tests.state_diff.test_unedited_sql import effects, state

FULL = "select id from @a"
HINT = "-- depends_on: @stg\n"


@pytest.mark.parametrize(
    ("condition", "effect"),
    [
        ("is_incremental()", "breaks"),
        ("is_incremental() and var('x', false)", "possible"),
        ("is_incremental() and 'a' == 'b'", "possible"),
        ("target.name == 'prod'", None),
    ],
)
def test_a_ref_in_a_skipped_branch_loses_its_hint(condition, effect):
    raw = f"{FULL} {{% if {condition} %}} where id in (select id from @stg) {{% endif %}}"

    def loading(hint, *parents):
        models = {"stg": FULL, "m": (hint + raw, f"{hint}{FULL} ")}
        fields = {"m": {"depends_on": ("source.shop.raw.a", *parents)}}
        return state(models, materialized={"m": "incremental"}, overrides=fields)

    assert effects(loading(HINT, "model.shop.stg"), loading("")).get("m") == effect
    assert effects(loading(""), loading("")) == {}


def unit_tested(sql, overrides=None, items="id", **options):
    test = UnitTest(
        unique_id="unit_test.shop.m.u",
        name="u",
        package="shop",
        model="model.shop.m",
        given=(Fixture(node="model.shop.stg"),),
        overrides=overrides or {},
    )
    models = {"stg": f"select {items} from @a", "m": sql}
    return state(models, **looking_up(models, unit_tests={test.unique_id: test}, **options))


@pytest.mark.parametrize(
    ("sql", "effect"),
    [
        ("select stg.id from @stg", "possible"),
        ("select stg.id from @stg as stg", None),
        ("with stg as (select * from @stg) select stg.id from stg", None),
    ],
)
def test_a_fixture_has_another_name_than_its_table(sql, effect):
    assert effects(unit_tested("select s.id from @stg s"), unit_tested(sql)).get("u") == effect


@pytest.mark.parametrize("overrides", [{}, {"dbt_utils.star": "id"}])
def test_a_fixture_has_no_columns_to_look_up(overrides):
    starred = listing("select $ from @stg", "{{ dbt_utils.star(ref('stg')) }}", "id")
    found = review(unit_tested("select id from @stg"), unit_tested(starred, overrides))
    reasons = [impact.reason for impact in found.simulation.impacts]
    assert any("looks up a table" in reason for reason in reasons) == (not overrides)


@pytest.mark.parametrize(
    ("dialect", "added", "effect"),
    [
        ("postgres", "array[x]", "possible"),
        ("postgres", "string_to_array(x::text, ',')", "possible"),
        ("postgres", "array_agg(x) over ()", "possible"),
        ("postgres", "x", None),
        ("duckdb", "[x]", None),
    ],
)
def test_postgres_cannot_mock_an_array(dialect, added, effect):
    states = (
        unit_tested("select id from @stg", items=items, dialect=dialect)
        for items in ("id", f"id, {added} as more")
    )
    assert effects(*states).get("u") == effect


def test_postgres_rounds_no_float_to_places():
    def dividing(by):
        models = {"s": f"select x / {by} as x from @a", "m": "select round(x, 2) as x from @s"}
        return state(models, dialect="postgres")

    impacts = review(dividing("100.0"), dividing("100::float")).simulation.impacts
    assert "type_mismatch" in {impact.code for impact in impacts if impact.name == "m"}


def test_postgres_has_no_insert_overwrite():
    def loading(strategy):
        fields = {"m": {"config": {"incremental_strategy": strategy}}}
        return state(dialect="postgres", materialized={"m": "incremental"}, overrides=fields)

    assert effects(loading("append"), loading("insert_overwrite"))["m"] == "breaks"


BY_REF = Constraint("foreign_key", ("id",), True, to="model.shop.m", to_columns=("id",))
BY_NAME = Constraint("foreign_key", ("id",), True, expression="{{ target.schema }}.m (id)")


@pytest.mark.parametrize("foreign_key", [BY_REF, BY_NAME])
@pytest.mark.parametrize(
    ("keys", "effect"),
    [
        ([], "breaks"),
        ([("primary_key", ("id", "x"))], "breaks"),
        ([("primary_key", ("x",)), ("unique", ("id",))], None),
    ],
)
def test_a_foreign_key_needs_a_key(foreign_key, keys, effect):
    def keyed(keys):
        columns = tuple(DeclaredColumn(name, "integer") for name in ("id", "x"))
        own = {"m": tuple(Constraint(*key, True) for key in keys), "child": (foreign_key,)}
        fields = {
            name: {"contract_enforced": True, "constraints": stated, "columns": columns}
            for name, stated in own.items()
        }
        models = dict.fromkeys(own, "select id, x from @a")
        return state(models, materialized=dict.fromkeys(own, "table"), overrides=fields)

    assert effects(keyed([("primary_key", ("id",))]), keyed(keys)).get("child") == effect
