"""What a branch breaks in resources whose SQL compares as equal."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import Constraint, DeclaredColumn
from dbt_bcp.project.resources import Fixture, UnitTest
from tests.evolution.listing import listing, looking_up, union_of
from tests.projects import generic, make_project, singular
from tests.state_diff.test_unedited_sql import CATALOG, effects, macros, state

STAR = "{{ dbt_utils.star(ref('s')) }}"


def with_star(items, sql, reader="select 1 as one", jinja=STAR, printed="id, x"):
    models = {"s": f"select {items} from @a", "m": listing(sql, jinja, printed), "n": reader}
    return Graph(make_project(models, CATALOG, **looking_up(models)))


@pytest.mark.parametrize(
    ("sql", "reader", "changed"),
    [
        ("select $ from @s union all select id, x from @b", "select 1 as one", ["m"]),
        ("select $ from @s order by 1 limit 1", "select 1 as one", ["m"]),
        ("select hash($) as h from @s", "select 1 as one", ["m"]),
        ("select $ from @s", "select * from @m union all select id, x from @b", ["n"]),
        ("select $ from @s", "select id, x from @m union all select id, x from @b", []),
        ("select $ from @s union all by name select id, x from @b", "select 1 as one", []),
    ],
)
def test_a_new_order_above_a_macros_list(sql, reader, changed):
    base, head = (with_star(items, sql, reader) for items in ("id, x", "x, id"))
    assert [change.name for change in review(base, head).changes] == changed


@pytest.mark.parametrize(
    "reader",
    [
        "select note from @m",
        "with m as (select * from @m) select note from m",
        "select * from @m union all select id, x, 'a' from @b",
    ],
)
def test_a_macros_list_may_yet_get_the_column_that_a_reader_needs(reader):
    base, head = (
        with_star("id, x", "select $ from @s"),
        with_star("id, x, note", "select $ from @s", reader),
    )
    assert effects(base, head)["n"] == "possible"


def test_a_list_that_a_macro_has_no_part_in_is_final():
    sql = "select $ from @s"
    assert effects(with_star("id, x", sql), with_star("id, x", sql, "select note from @s")) == {
        "n": "breaks"
    }


@pytest.mark.parametrize(("columns", "expected"), [("", {"m": "possible"}), ("(id, x)", {})])
def test_a_new_order_under_a_hook_that_inserts(columns, expected):
    hook = {"sql": f"insert into {{{{ this }}}} {columns} values (-1, 0)"}
    base, head = (
        state(
            {"s": f"select {items} from @a", "m": "select * from @s"},
            materialized={"m": "table"},
            overrides={"m": {"config": {"post-hook": [hook]}}},
        )
        for items in ("id, x", "x, id")
    )
    assert effects(base, head) == expected


def test_a_new_alias_is_a_new_value_where_a_reader_prints_the_name():
    def printing(alias):
        fields = {"identifier": alias, "relation_name": f"main.{alias}", "config": {"alias": alias}}
        reader = (
            "select '{{ ref(\"us\") }}' as origin from @us",
            f"select 'main.{alias}' as origin from main.{alias}",
        )
        models = {"us": "select id from @a", "m": reader, "n": "select origin from @m"}
        return state(models, overrides={"us": fields})

    assert effects(printing("us"), printing("america")) == {"n": "possible"}


@pytest.mark.parametrize(("condition", "effect"), [("id < 1", None), ("is_deleted", "breaks")])
def test_an_edit_to_a_generic_tests_macro(condition, effect):
    def tested(condition):
        sql = f"select * from @m where {condition}"
        test = generic("positive", "m", "id", sql=sql, macros=("macro.shop.test_positive",))
        return state({"m": "select id from @a"}, tests=[test], macros=macros(test_positive=sql))

    base, head = tested("id <= 0"), tested(condition)
    assert [change.before for change in review(base, head).changes] == ["positive_m_id"]
    assert effects(base, head).get("positive_m_id") == effect


@pytest.mark.parametrize(
    ("how", "label", "changed"),
    [("view", "'Cost'", ["s"]), ("snapshot", "1", ["s"]), ("view", "1", [])],
)
def test_letter_case_that_a_macro_prints_or_a_snapshot_stores(how, label, changed):
    def cased(alias):
        models = {
            "s": f"select x as {alias} from @a",
            "m": listing("select $ from @s", STAR, f"{label} as k, cost"),
        }
        return Graph(make_project(models, CATALOG, materialized={"m": how}, **looking_up(models)))

    assert [change.name for change in review(cased("Cost"), cased("cost")).changes] == changed


@pytest.mark.parametrize(
    ("dialect", "declared", "kind", "effect"),
    [
        ("postgres", "text", "varchar(50)", None),
        ("postgres", "numeric(10, 2)", "numeric(12, 2)", None),
        ("postgres", "int", "smallint", None),
        ("postgres", "int", "bigint", "breaks"),
        ("duckdb", "numeric(10, 2)", "numeric(12, 2)", "breaks"),
        ("duckdb", "int", "smallint", "breaks"),
        ("snowflake", "int", "number(10, 0)", None),
    ],
)
def test_the_types_that_a_contract_tells_apart(dialect, declared, kind, effect):
    base, head = (contracted(f"cast(x as {each})", declared, dialect) for each in (declared, kind))
    assert effects(base, head).get("m") == effect
    assert review(base, head).fails("break") == bool(effect)


def test_a_count_that_loses_its_cast_under_a_contract():
    base, head = (contracted(item, "int", "duckdb") for item in ("count(*)::int", "count(*)"))
    assert effects(base, head) == {"m": "possible"}


def contracted(item, declared, dialect):
    fields = {"contract_enforced": True, "columns": (DeclaredColumn("n", declared),)}
    return state({"m": f"select {item} as n from @a"}, overrides={"m": fields}, dialect=dialect)


def test_a_materialized_view_keeps_its_old_columns():
    base, head = (
        state({"m": f"select {items} from @a"}, materialized={"m": "materialized_view"})
        for items in ("id", "id, x")
    )
    (edit,) = review(base, head).simulation.manual
    assert "--full-refresh" in edit.instruction


@pytest.mark.parametrize(("column", "effect"), [("x", "breaks"), ("id", None)])
def test_a_watermark_on_a_column_that_the_table_lacks(column, effect):
    def loading(items, column):
        full = f"select {items} from @a"
        later = f"where {column} > (select max({column}) from {{{{ this }}}})"
        sql = f"{full}{{% if is_incremental() %}} {later}{{% endif %}}", full
        config = {"m": {"config": {"on_schema_change": "append_new_columns"}}}
        return state({"m": sql}, materialized={"m": "incremental"}, overrides=config)

    assert effects(loading("id", "id"), loading("id, x", column)).get("m") == effect


@pytest.mark.parametrize(("items", "effect"), [("*", "possible"), ("id, x", None)])
def test_a_new_order_under_a_test_that_compares_by_position(items, effect):
    test = singular("same", f"select {items} from @m except select {items} from @n")
    base, head = (
        state({"m": f"select {order} from @a", "n": "select id, x from @a"}, tests=[test])
        for order in ("id, x", "x, id")
    )
    assert effects(base, head).get("same") == effect


@pytest.mark.parametrize(("column", "effect"), [("order_id", "possible"), ("ID", None)])
def test_a_new_index_on_a_missing_column(column, effect):
    base, head = (
        state(
            {"m": "select id from @a"},
            materialized={"m": "table"},
            overrides={"m": {"config": config}},
        )
        for config in ({}, {"indexes": [{"columns": [column], "type": "hash"}]})
    )
    assert effects(base, head).get("m") == effect


@pytest.mark.parametrize(("column", "effect"), [("x", "breaks"), ("id", None)])
def test_a_new_models_watermark_on_a_column_that_it_does_not_select(column, effect):
    later = f"where {column} > (select max({column}) from {{{{ this }}}})"
    sql = f"select id from @a{{% if is_incremental() %}} {later}{{% endif %}}", "select id from @a"
    head = state({"m": sql}, materialized={"m": "incremental"})
    assert effects(state({}), head).get("m") == effect


@pytest.mark.parametrize(
    ("test", "effect"),
    [
        (singular("t", "select id from @m where id < 0"), None),
        (singular("t", "select id from @m;"), "breaks"),
        (singular("t", "select id from @m a join @m b on a.id = b.id"), "breaks"),
        (singular("t", "select id, count(*) from @m having count(*) > 1"), "breaks"),
        (generic("not_null", "m", "id", name="t", sql="select id from @m where x > 0"), "breaks"),
    ],
)
def test_a_new_test_that_cannot_run(test, effect):
    models = {"m": "select id from @a"}
    assert effects(state(models), state(models, tests=[test])).get("t") == effect


@pytest.mark.parametrize(("stores", "effect"), [(False, "possible"), (True, "breaks")])
def test_only_a_stored_query_needs_distinct_names(stores, effect):
    test = singular("t", "select * from @m join @n using (id)", stores_failures=stores)
    base, head = (
        state({"m": f"select {items} from @a", "n": "select id, x from @a"}, tests=[test])
        for items in ("id", "id, x")
    )
    assert effects(base, head)["t"] == effect


@pytest.mark.parametrize(
    ("check", "effect"),
    [("id > 0", None), ("cost > 0", "breaks"), ("id > 0 and cost > 0", "breaks")],
)
def test_a_new_check_on_a_missing_column(check, effect):
    def checked(*constraints):
        fields = {
            "contract_enforced": True,
            "columns": (DeclaredColumn("id", "int"),),
            "constraints": constraints,
        }
        return state(
            {"m": "select id from @a"}, overrides={"m": fields}, materialized={"m": "table"}
        )

    added = Constraint(type="check", columns=(), expression=check, enforced=True)
    assert effects(checked(), checked(added)).get("m") == effect


def test_a_seeds_number_that_becomes_text(tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds/codes.csv").write_text("id,zip\n1,K1A\n")
    seeds = {"codes": {"id": "integer", "zip": "integer"}}
    base, head = (
        state({}, seeds=seeds, overrides={"codes": {"checksum": checksum}}, root=tmp_path)
        for checksum in "ab"
    )
    assert ("retype", "zip") in [(c.action, c.column) for c in review(base, head).changes]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("bigquery", "select tags from (select [1] as tags), unnest(tags) as tags"),
        (
            "trino",
            "select id from (select l.*, id from (select id, x from @a) l join @b using (id))",
        ),
        ("trino", "select if(id = 4, 0x) as bytes from (select id from @a)"),
    ],
)
def test_a_new_model_whose_names_bind_on_its_own_warehouse(dialect, sql):
    assert effects(state({}, dialect=dialect), state({"m": sql}, dialect=dialect)) == {}


@pytest.mark.parametrize(("scale", "expected"), [(2, {"n": "possible"}), (4, {})])
def test_a_contract_that_comes_or_goes_may_round(scale, expected):
    models = {
        "m": "select cast(x as numeric(12, 4)) as x from @a",
        "n": "select sum(x) as s from @m",
    }
    columns = (DeclaredColumn("x", f"numeric(12, {scale})"),)
    without, enforced = (
        state(
            models,
            dialect="postgres",
            materialized={"m": "table"},
            overrides={"m": {"contract_enforced": flag, "columns": columns}},
        )
        for flag in (False, True)
    )
    assert effects(without, enforced) == effects(enforced, without) == expected


@pytest.mark.parametrize("was", [None, "table"])
@pytest.mark.parametrize(("name", "effect"), [("x", "breaks"), ("y", "breaks"), ("s.x", None)])
def test_the_filter_of_a_model_that_has_had_no_incremental_run(was, name, effect):
    full = "select s.x from @s s join @t t on t.id = s.id"
    later = f"where {name} > (select max(x) from {{{{ this }}}})"
    inputs = {"s": "select id, x from @a", "t": "select id, x from @b"}
    sql = f"{full}{{% if is_incremental() %}} {later}{{% endif %}}", full
    head = state({**inputs, "m": sql}, materialized={"m": "incremental"})
    base = state({**inputs, "m": full} if was else inputs, materialized={"m": was})
    assert effects(base, head).get("m") == effect


@pytest.mark.parametrize(
    ("declared", "effect"), [("int", "possible"), ("text", "possible"), ("bigint", None)]
)
def test_a_new_contract_of_another_type(declared, effect):
    base = state({"m": "select count(*) as n from @a"})
    assert effects(base, contracted("count(*)", declared, "duckdb")).get("m") == effect


def test_a_unique_index_is_a_constraint():
    base, head = (
        state(
            {"m": "select id from @a"},
            materialized={"m": "table"},
            overrides={"m": {"config": config}},
        )
        for config in ({"indexes": [{"columns": ["id"], "unique": u}]} for u in (False, True))
    )
    assert [(c.action, c.part) for c in review(base, head).changes] == [("add", "constraint")]


def test_a_tables_name_in_the_place_of_its_ref():
    base, head = (
        state({"s": "select id from @a", "m": f"select id from {table}"})
        for table in ("@s", "main.s")
    )
    assert effects(base, head) == {"m": "possible"}


def test_a_seed_that_is_read_with_another_delimiter():
    base, head = (
        state(
            {"m": "select id from @codes"},
            seeds={"codes": None},
            overrides={"codes": {"config": config}},
        )
        for config in ({}, {"delimiter": ";"})
    )
    assert effects(base, head) == {"m": "possible"}


def test_a_macro_lists_an_added_column_beside_its_namesake():
    sql = "select $, 'EU' as note from @s"
    assert effects(with_star("id, x", sql), with_star("id, x, note", sql))["m"] == "breaks"


@pytest.mark.parametrize(("excepted", "effect"), [("x", "changes"), ("y", None)])
def test_a_renamed_column_slips_past_an_exception(excepted, effect):
    base, head = (
        with_star(
            items, "select $ from @s", jinja=f"{STAR[:-4]}, except=['{name}']) }}}}", printed="id"
        )
        for items, name in (("id, x", "x"), ("id, x as y", excepted))
    )
    assert effects(base, head).get("m") == effect


def aliased(alias, reader, how="view"):
    fields = {"identifier": alias, "relation_name": f"main.{alias}", "config": {"alias": alias}}
    models = {"s": "select id from @a", "m": (reader, reader.replace("@s", f"main.{alias}"))}
    return state(models, overrides={"s": fields}, materialized={"s": how})


@pytest.mark.parametrize(
    ("reader", "effect"),
    [
        ("select s.id from @s", "breaks"),
        ("with s as (select s.* from @s) select s.id from s", "breaks"),
        ("with s as (select * from @s) select s.id from s", None),
        ("select s.id from @s as s", None),
    ],
)
def test_a_new_alias_under_a_qualifier(reader, effect):
    assert effects(aliased("s", reader), aliased("t", reader)).get("m") == effect


def test_a_new_alias_leaves_the_history_behind():
    base, head = (aliased(alias, "select id from @s", "incremental") for alias in "st")
    assert effects(base, head) == {"s": "changes"}


@pytest.mark.parametrize(("declared", "effect"), [("s", "possible"), ("t", None)])
def test_a_new_alias_leaves_a_source_on_the_old_table_behind(declared, effect):
    def built(alias, declared):
        def named(name):
            return {"identifier": name, "relation_name": f"main.{name}", "config": {"alias": name}}

        overrides = {"s": named(alias), "b": named(declared)}
        return state({"s": "select id from @a"}, overrides=overrides)

    assert effects(built("s", "s"), built("t", declared)).get("raw.b") == effect


@pytest.mark.parametrize(
    ("was", "now", "actions"),
    [(1, 1, []), (1, 2, ["change"]), (None, 1, ["add"]), (1, None, ["drop"])],
)
def test_an_edit_to_a_unit_test_alone_is_a_change(was, now, actions):
    def expecting(value):
        test = UnitTest(
            unique_id="unit_test.shop.m.u",
            name="u",
            package="shop",
            model="model.shop.m",
            given=(Fixture(node="source.shop.raw.a"),),
            expect=Fixture(node="model.shop.m", rows=[{"id": value}]),
        )
        return state({"m": "select id from @a"}, unit_tests={test.unique_id: test} if value else {})

    changes = review(expecting(was), expecting(now)).changes
    assert [(change.action, change.part) for change in changes] == [(a, "test") for a in actions]


@pytest.mark.parametrize(("given", "effect"), [("a", "breaks"), ("ab", None)])
def test_a_new_input_needs_a_given(given, effect):
    def tested(sql, tables):
        fixtures = tuple(Fixture(node=f"source.shop.raw.{table}") for table in tables)
        test = UnitTest(
            unique_id="unit_test.shop.u",
            name="u",
            package="shop",
            model="model.shop.m",
            given=fixtures,
        )
        return state({"m": sql}, unit_tests={test.unique_id: test})

    head = tested("select a.id from @a a join @b b using (id)", given)
    assert effects(tested("select id from @a", "a"), head).get("u") == effect


@pytest.mark.parametrize(
    ("dialect", "above", "own", "stated", "effect"),
    [
        ("duckdb", "x", "x as X", "x", "breaks"),
        ("duckdb", "x as X", "x", "x", "breaks"),
        ("duckdb", "x", "x", "X", "breaks"),
        ("duckdb", "x", "X", "x", None),
        ("duckdb", "x", "x as X", "X", None),
        ("bigquery", "x", "X", "x", "possible"),
        ("postgres", "x", "x as X", "x", None),
    ],
)
def test_a_contract_minds_the_case_of_a_name(dialect, above, own, stated, effect):
    def contracted(above, own, stated):
        fields = {"contract_enforced": True, "columns": (DeclaredColumn(stated, "int"),)}
        models = {"s": f"select {above} from @a", "m": f"select {own} from @s"}
        return state(models, overrides={"m": fields}, dialect=dialect)

    assert effects(contracted("x", "x", "x"), contracted(above, own, stated)).get("m") == effect


@pytest.mark.parametrize(("order", "changed"), [(("x", "id"), ["m", "n"]), (("id", "x"), ["m"])])
def test_a_contract_gives_a_table_the_order_of_its_yaml(order, changed):
    models = {"m": "select id, x from @a", "n": "select * from @m union all select id, x from @b"}
    columns = tuple(DeclaredColumn(name, "int") for name in order)
    base, head = (
        state(
            models,
            materialized={"m": "table"},
            overrides={"m": {"contract_enforced": is_enforced, "columns": columns}},
        )
        for is_enforced in (False, True)
    )
    assert sorted({change.name for change in review(base, head).changes}) == changed


def test_a_new_type_above_a_macros_union():
    def typed(item):
        models = {"s": f"select {item} as id from @a", "m": union_of(["s"], ["id"])}
        models["n"] = "select max(id) as last from @m"
        return Graph(make_project(models, CATALOG, **looking_up(models)))

    assert "n" in effects(typed("id"), typed("cast(id as text)"))


@pytest.mark.parametrize(
    ("cast", "reader", "is_doubted"),
    [
        ("flag::int as flag, n", "case when flag then 1 end", True),
        ("flag, n::numeric(10, 2) as n", "day + n", True),
        ("flag, n::numeric(10, 2) as n", "n * 2", False),
    ],
)
def test_a_reader_that_may_not_take_a_new_type(cast, reader, is_doubted):
    catalog = {"a": {"day": "date", "flag": "boolean", "n": "integer"}}
    base, head = (
        state(
            {"s": f"select day, {items} from @a", "m": f"select {reader} as x from @s"},
            catalog,
            dialect="postgres",
        )
        for items in ("flag, n", cast)
    )
    found = {(impact.effect, impact.code) for impact in review(base, head).simulation.impacts}
    assert (("possible", "type_mismatch") in found) == is_doubted
