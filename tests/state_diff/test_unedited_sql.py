"""What changes a model although its own SQL was not edited: parents, macros, vars and config."""

import pytest

from dbt_bcp import format_review
from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.impact import review
from dbt_bcp.api.simulate import simulate
from dbt_bcp.evolution.events import AddColumn
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Macro
from tests.projects import make_project

CATALOG = {"a": {"id": "int", "x": "int", "note": "text"}, "b": {"id": "int", "x": "int"}}
CHAIN = {"s": "select id, x from @a", "m": "select x from @s"}


def state(models=CHAIN, sources=CATALOG, **more):
    return Graph(make_project(models, sources, **more))


def effects(base, head):
    worst = sorted(review(base, head).simulation.impacts, key=lambda i: i.effect, reverse=True)
    return {impact.name: impact.effect for impact in worst}


def macros(**bodies):
    found = (
        Macro(
            unique_id=f"macro.shop.{name}",
            name=name,
            package="shop",
            code=f"{{% macro {name}(f) %}}{body}{{% endmacro %}}",
        )
        for name, body in bodies.items()
    )
    return {macro.unique_id: macro for macro in found}


@pytest.mark.parametrize(
    ("item", "reader", "effect"),
    [
        ("x", "select id as v from @s natural join @b", "changes"),
        ("x", "select id * 2 as x, x + 1 as v from @s", "changes"),
        ("x", "select id % 2 as x, count(*) as v from @s where x = 1 group by 1", "changes"),
        ("x", "select (select max(id) from @s where id < x) as v from @b", "changes"),
        ("x", "select x as v from @s s, @b b", "breaks"),
        ("unnest([1, 2]) as w", "select id as v from @s", "changes"),
        ("words_of(note) as w", "select id as v from @s", "possible"),
        ("x", "select b.x as v from @s s join @b b using (id)", None),
        ("upper(note) as w", "select id as v from @s", None),
    ],
)
def test_an_added_column_reaches_the_readers_that_it_changes(item, reader, effect):
    base, head = (
        state({"s": f"select {items} from @a", "m": reader, "n": "select v from @m"})
        for items in ("id", f"id, {item}")
    )
    found = effects(base, head)
    assert found.get("m") == effect
    assert effect == "breaks" or found.get("n") == effect
    assert "m" not in {change.name for change in review(base, head).changes}


def test_an_open_input_is_taken_to_lack_the_column_that_it_gains():
    reader, sources = (
        {"m": "select (select max(id) from @s where id < x) as v from @b"},
        {"a": None},
    )
    base, head = (
        state({"s": f"select {items} from @a", **reader}, {**CATALOG, **sources})
        for items in ("*", "*, 1 as x")
    )
    assert effects(base, head) == {"m": "possible"}
    what_if = simulate(Analysis(base.project, base), Scenario(events=(AddColumn("s", "x"),)))
    assert [impact.code for impact in what_if.impacts if impact.name == "m"] == ["different_column"]


def test_a_value_of_another_kind_breaks_what_does_not_take_it():
    base, head = (
        state({"s": f"select {value} as x from @a", "m": "select x + 1 as v from @s"})
        for value in ("x", "upper(note)")
    )
    assert effects(base, head) == {"m": "breaks"}


def test_another_order_of_a_sources_columns_changes_what_goes_by_position():
    models = {"m": "select p from @b t(p, q)", "n": "select x from @b"}
    found = review(state(models), state(models, {**CATALOG, "b": {"x": "int", "id": "int"}}))
    assert [(change.name, change.column) for change in found.changes] == [("m", "p")]


def by_var(columns, reader="select x from @s"):
    raw = "select {{ var('columns') }} from @t"
    return state(
        {"t": "select id, x from @a", "s": (raw, f"select {columns} from @t"), "m": reader}
    )


def test_drift_hides_no_name_that_stops_binding():
    assert effects(by_var("id, x"), by_var("id")) == {"m": "breaks"}
    assert effects(by_var("x"), by_var("x, nothing"))["s"] == "breaks"
    found = review(by_var("id, x"), by_var("x"))
    assert (found.changes, found.drift) == ((), ("s",))
    assert "results may differ with the new value of the var columns" in format_review(found)


@pytest.mark.parametrize(
    ("jinja", "words"),
    [
        ("var('rate')", "the var `rate`"),
        ("var('scaled')", "apart from drift in 1 node"),
        ("1 if target.name == 'prod' else 2", "apart from drift in 1 node"),
    ],
)
def test_drift_is_green_only_if_the_environment_explains_it(jinja, words):
    raw, known = f"select x * {{{{ {jinja} }}}} as x from @a", {"scaled": "{{ env_var('N') }}"}
    states = (state({"m": (raw, f"select x * {n} as x from @a")}, vars=known) for n in "12")
    comment = format_review(review(*states), "markdown")
    assert words in comment and ("✅" in comment) == ("drift" in words)


def test_a_model_that_selects_its_own_name_gets_another():
    def aliased(alias):
        own = "select '{{ this.name }}' as kind from @a", f"select '{alias}' as kind from @a"
        named = {"config": {"alias": alias}, "identifier": alias, "relation_name": f"main.{alias}"}
        return state({"s": own, "m": "select * from @s where kind = 'old'"}, overrides={"s": named})

    assert effects(aliased("old"), aliased("new"))["m"] == "possible"


def test_an_edited_meta_or_dispatch_is_no_drift_beside_a_var():
    raw = "select {{ masked(config.get('meta')) }} as x from @a where id > {{ var('least') }}"
    shims = {
        (uid := f"macro.{package}.default__masked"): Macro(
            unique_id=uid, name="default__masked", package=package
        )
        for package in ("utils", "shim")
    }

    def compiled(item, **fields):
        models = {**CHAIN, "s": (raw, f"select {item} as x from @a where id > 1")}
        fields = {"macros": ("macro.utils.default__masked",), **fields}
        return state(models, macros=shims, overrides={"s": fields})

    assert effects(compiled("x"), compiled("-x")) == {}
    for edit in ({"meta": {"pii": True}}, {"macros": ("macro.shim.default__masked",)}):
        assert effects(compiled("x"), compiled("-x", **edit)) == {"m": "changes"}


@pytest.mark.parametrize(("written", "drift"), [("var('s')", ("raw.a",)), ("target.name", ())])
def test_a_source_that_a_var_moves_is_drift(written, drift):
    location = {"schema": f"{{{{ {written} }}}}"}
    states = (state(overrides={"a": {"location": location, "schema": name}}) for name in "xy")
    found = review(*states)
    assert (found.changes, found.drift) == ((), drift)


def test_other_sql_that_nothing_explains_is_no_drift():
    def compiled(number):
        return state(
            {**CHAIN, "s": ("select {{ n }} as x from @a", f"select {number} as x from @a")}
        )

    assert effects(compiled(1), compiled(2)) == {"m": "changes"}


def test_a_macro_that_is_handed_on_counts_as_called():
    def compiled(value):
        raw = "select {{ twice(rate) }} as x from @a where id > {{ var('least') }}"
        models = {**CHAIN, "s": (raw, f"select 2 * {value} as x from @a where id > 1")}
        called = {"s": {"macros": ("macro.shop.twice",)}}
        return state(models, macros=macros(twice="2 * {{ f() }}", rate=value), overrides=called)

    assert effects(compiled("id"), compiled("x")) == {"m": "changes"}


@pytest.mark.parametrize(
    ("how", "before", "after", "effect"),
    [
        ("table", {}, {"made_up": 1}, "possible"),
        ("table", {"engine": "MergeTree()"}, {"engine": "ReplacingMergeTree()"}, "changes"),
        ("table", {"ttl": "1"}, {"ttl": "2"}, "changes"),
        ("view", {"row_access_policy": "p"}, {}, "changes"),
        ("table", {}, {"post-hook": "delete from {{ this }}"}, "possible"),
        ("incremental", {}, {"merge_update_columns": ["x"]}, "changes"),
        ("incremental", {"predicates": "k = 'a'"}, {"predicates": "k = 'A'"}, "changes"),
        ("incremental", {"unique_key": "ID"}, {"unique_key": ["id"]}, None),
        ("incremental", {}, {"lookback": 1, "partition_by": "x"}, None),
        ("table", {"made_up": 1}, {"made_up": 1, "tags": ["t"], "sort": "x", "new": None}, None),
        ("table", {"engine": "MergeTree()"}, {"engine": "Log"}, None),
        ("table", {}, {"post-hook": "grant select on {{ this }} to analysts"}, None),
    ],
)
def test_a_setting_is_a_change_unless_it_is_known_to_leave_the_rows(how, before, after, effect):
    states = (
        state(materialized={"s": how}, overrides={"s": {"config": c}}) for c in (before, after)
    )
    assert effects(*states).get("m") == effect


def test_a_change_in_doubt_does_not_veto():
    blocking = {"policies": {"on_condition": "block"}}

    def found(config):
        changed = {"s": {"materialized": "table", "config": config}}
        return review(state(config=blocking), state(config=blocking, overrides=changed))

    assert found({"ttl": "1"}).fails("veto")
    assert found({"made_up": 1}).simulation.verdict == "possible"


def test_the_code_that_builds_or_writes_to_a_table_may_change_it():
    def built(body):
        own = macros(materialization_mine_default=body)
        return state(materialized={"s": "mine"}, macros=own)

    def hooked(body):
        hook = {"s": {"config": {"post-hook": "{{ tidy() }}"}}}
        return state(macros=macros(tidy=f"delete from {{{{ this }}}} {body}"), overrides=hook)

    purge = (Hook("on-run-end", "delete from main.s"),)
    assert effects(built("a"), built("b")) == {"m": "possible"}
    assert effects(hooked("where x = 1"), hooked("where x = 2")) == {"m": "possible"}
    assert effects(state(), state(run_hooks=purge)) == {"m": "possible"}


def test_a_seeds_column_types_retype_it():
    def seed(kind):
        types = {"z": {"config": {"column_types": {"code": kind}}}}
        return state({"m": "select code from @z"}, seeds={"z": None}, overrides=types)

    assert effects(seed("text"), seed("int")) == {"m": "changes"}
    assert not review(seed("int"), seed("integer")).changes


@pytest.mark.parametrize(
    ("dialect", "before", "after", "effect"),
    [
        ("bigquery", "STRUCT<x INT64, y INT64>", "STRUCT<y INT64>", "breaks"),
        ("bigquery", "STRUCT<x INT64, y INT64>", "STRUCT<X INT64>", None),
        ("bigquery", "STRUCT<x INT64, y INT64>", "STRUCT<y INT64, x INT64>", "possible"),
        ("duckdb", "STRUCT(x INTEGER)", "STRUCT(w INTEGER)", "breaks"),
        ("duckdb", "STRUCT(x INTEGER)", "STRUCT(x INTEGER, w INTEGER)", None),
        ("databricks", "struct<x:int>", "struct<x:string>", "changes"),
        ("databricks", "array<struct<x:int,y:int>>", "array<struct<y:int>>", "breaks"),
    ],
)
def test_other_fields_of_a_struct_reach_those_that_read_one(dialect, before, after, effect):
    models = {"m": "select a.g.x as x from @a a", "n": "select id from @a"}
    states = (state(models, {"a": {"id": "int", "g": t}}, dialect=dialect) for t in (before, after))
    assert effects(*states) == ({"m": effect} if effect else {})


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("{'p': id, 'q': x + 1}", {"q": "changes", "whole": "changes"}),
        ("{'q': x}", {"p": "breaks", "whole": "changes"}),
        ("case when x > 0 then {'q': x} end", {"p": "breaks", "q": "changes", "whole": "changes"}),
    ],
)
def test_an_edit_of_one_field_reaches_only_its_readers(after, expected):
    readers = {"p": "select g.p from @s", "q": "select g.q from @s", "whole": "select g from @s"}
    states = (
        state({"s": f"select {each} as g from @a", **readers})
        for each in ("{'p': id, 'q': x}", after)
    )
    assert effects(*states) == expected


@pytest.mark.parametrize(
    ("catalog", "expected"), [(None, {"m": "breaks"}), ({"g": "struct(x int, y int)"}, {})]
)
def test_a_field_that_leaves_the_yaml_is_dropped_unless_the_catalog_has_it(catalog, expected):
    def listing(*names):
        columns = {"a": {"columns": tuple(map(DeclaredColumn, names))}}
        models = {"m": "select g.x from @a", "n": "select g.y from @a"}
        return state(models, {"a": catalog}, overrides=columns)

    assert effects(listing("g.x", "g.y"), listing("g.y")) == expected


@pytest.mark.parametrize(
    ("before", "after", "is_affected"),
    [
        ("x::decimal(9, 1)", "x::decimal(12, 4)", True),
        ("x::decimal(9, 1)", "x::decimal(12, 1)", False),
        ("x::int", "x::bigint", False),
        ("x", "x::int", True),
    ],
)
def test_a_cast_is_harmless_only_if_it_rounds_as_before(before, after, is_affected):
    reader = {"m": "select id from @s where x > 1"}
    states = (
        state({"s": f"select id, {each} as x from @a", **reader}, {"a": None})
        for each in (before, after)
    )
    assert bool(effects(*states)) == is_affected


def test_a_deleted_model_takes_its_contract_with_it():
    contract = {"m": {"contract_enforced": True, "columns": (DeclaredColumn("x", "int"),)}}
    found = review(state(overrides=contract), state({"s": CHAIN["s"]}))
    assert [change.part for change in found.changes] == ["model", "contract"]


def test_a_name_must_bind_also_where_the_result_does_not_use_it():
    sql = "with c as (select x{} from @s) select x from c"
    base, head = (state({**CHAIN, "m": sql.format(more)}) for more in ("", ", nothing"))
    assert effects(base, head) == {"m": "breaks"}


def test_a_namesake_in_a_cte_reaches_the_readers_below():
    reader = "with j as (select s.*, b.x from @s s join @b b using (id)) select x from j"
    base, head = (
        state({"s": f"select {items} from @a", "m": reader, "n": "select sum(x) as v from @m"})
        for items in ("id", "id, 1 as x")
    )
    assert effects(base, head) == {"m": "changes", "n": "changes"}


@pytest.mark.parametrize(
    ("edited", "read"), [("second", "x"), ("second", "y"), ("first", "y"), ("first", "*")]
)
def test_a_column_that_is_renamed_and_moved_shifts_a_union_of_stars(edited, read):
    models = {
        "first": "select id, x, x + 1 as y from @a",
        "second": "select id, x, x + 1 as y from @b",
        "u": "select * from @first union all select * from @second",
        "n": f"select {read} from @u",
    }
    moved = models[edited].replace("x, x + 1 as y", "x + 1 as y, x as z")
    assert effects(state(models), state({**models, edited: moved}))["n"] == "changes"


@pytest.mark.parametrize(
    "reader",
    [
        "select x from @s s, @b b",
        "select 1 as v from @b b join @s s on true join @b again using (x)",
        "select id % 2 as x, count(*) as v from @s group by x",
    ],
)
@pytest.mark.parametrize("items", ["id, note, 1 as x", "id, note as x"])
def test_a_new_name_breaks_an_unedited_reader(items, reader):
    base, head = (state({"s": f"select {i} from @a", "m": reader}) for i in ("id, note", items))
    assert effects(base, head)["m"] == "breaks"
