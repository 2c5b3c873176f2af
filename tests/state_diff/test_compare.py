"""Two states become changes: each kind of change, and each kind of non-change."""

from dataclasses import dataclass

import pytest
from msgspec import structs

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import RenameColumn
from dbt_bcp.graph.axioms import Filter
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import TRUE
from dbt_bcp.project.nodes import Constraint, DeclaredColumn
from dbt_bcp.project.resources import Macro
from dbt_bcp.state_diff.axiom_fields import other_fields
from dbt_bcp.state_diff.canonical_terms import CanonicalTerms
from dbt_bcp.state_diff.compare import compare
from tests.projects import generic, make_project, singular

CATALOG = {"a": {"id": "int", "x": "int", "y": "int"}, "b": {"id": "int", "z": "int"}}
OPEN = dict.fromkeys(CATALOG)
both = pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
INCREMENTAL = {"m": "incremental"}


def state(models=None, sources=CATALOG, *tests, **more):
    models = {"m": models} if isinstance(models, (str, tuple)) else models
    return make_project(models, sources, tests, **more)


def difference(base, head, *renames):
    return compare(Graph(base), Graph(head), renames)


def changes(base, head, *renames):
    return [
        " ".join(filter(None, (c.action, c.part, c.name, c.column, "(guess)" * c.is_guess)))
        + (f": {c.before or ''} > {c.after or ''}".rstrip() if c.before or c.after else "")
        for c in difference(base, head, *renames).changes
    ]


JOIN = "from @a a join @b b on a.id = b.id"
WINDOW = "select id, sum(x) over (order by id {}) as s, max(y) over () as t from @a"


@both
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "select x, y from @a where y > 0",
            "SELECT\n  X, -- why\n  /* y */ y\nFROM @a WHERE (y>0)",
        ),
        ("select x, y from @a", "select y, t.x as x from @a as t"),
        (
            "with c as (select x from @a) select x from c",
            "with d as (select x from @a) select * from d",
        ),
        ("select x + 1 as v from @a", "select w + 1 as v from (select x as w from @a) s"),
        (
            "select x from @a",
            "with unused as (select 1 as one from @b where z > 0) select x from @a",
        ),
        (
            "select x from @a where x > 0 and y in (1, 2)",
            "with c as (select * from @a where y in (2, 1)) select x from c where 0 < x",
        ),
        (f"select x, z {JOIN}", "select p.x, q.z from @b q inner join @a p on q.id = p.id"),
        (f"select a.x {JOIN}", "select a.x from @a a, @b b where a.id = b.id"),
        (f"select a.x {JOIN}", "select a.x from @a a join @b b using (id)"),
        (
            "select x, y, count(*) as n from @a group by 1, 2",
            "select x, y, count(*) n from @a group by y, x",
        ),
        (
            "select x::int as v from @a where x != 1",
            "select cast(x as integer) as v from @a where x <> 1",
        ),
        ("select x from @a", "select x from @a order by y"),
        ("select count(*) as n from @a", "select count(1) as n from @a"),
        ("select x from @a where y > 0", "select x from @a where 1 = 1 and y > 0"),
        (
            f"select a.x {JOIN} join ext.c c on c.id = a.id",
            "select a.x from @a a join ext.c c on c.id = a.id join @b b on a.id = b.id",
        ),
        (
            "select random() as r, my_udf(x) as u from @a",
            "select MY_UDF(x) u, RANDOM() r from @a t",
        ),
        (
            "select x from @a a where exists (select 1 from @b b where b.id = a.id)",
            "select x from @a p where exists (select 1 from @b q where p.id = q.id)",
        ),
        (
            "select x from @a union all select z from @b",
            "select t.x from @a t union all select z as x from @b",
        ),
        (WINDOW.format("rows 1 preceding"), WINDOW.format("ROWS 1 PRECEDING") + " t"),
        (
            "select x from @a order by y desc limit 5",
            "select x from @a t order by t.y DESC LIMIT 5",
        ),
        ("select x from @a connect by y", "SELECT x -- why\nFROM @a CONNECT BY y"),
    ],
)
def test_another_way_to_write_the_same_is_no_change(before, after, sources):
    assert changes(state(before, sources), state(after, sources)) == []


@both
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("select x, y from @a", "select x from @a", "drop column m y"),
        ("select x from @a", "select x, y from @a", "add column m y"),
        ("select x, y from @a", "select x, y as w from @a", "rename column m y:  > w"),
        ("select x, y from @a", "select x, id from @a", "drop column m y; add column m id"),
        ("select x, y from @a", "select x, y::text as y from @a", "retype column m y:  > text"),
        ("select x, y from @a", "select x, y + 1 as y from @a", "change column m y: y > y + 1"),
        ("select *, 1 as v from @a", "select * from @a", "drop column m v"),
        ("select * from @a", "select * exclude (y) from @a", "drop column m y"),
        ("select * from @a", "select * replace (0 as y) from @a", "change column m y: y > 0"),
        (
            "with c as (select id, sum(x) as s, min(y) as t from @a group by id) select * from c",
            "with c as (select id, avg(x) as s, min(y) as t from @a group by id) select * from c",
            "change column m s: SUM(x) > AVG(x)",
        ),
        (f"select a.id {JOIN}", f"select b.id {JOIN}", "change column m id: raw.a.id > raw.b.id"),
        (
            "select p.x from @a p join @a q on p.id = q.y",
            "select q.x from @a p join @a q on p.id = q.y",
            "change column m x",
        ),
        (
            "select coalesce(b.z, 0) as z from @a a left join @b b on a.id = b.id",
            "select b.z from @a a left join (select id, coalesce(z, 0) z from @b) b on a.id = b.id",
            "change column m z",
        ),
        (
            "select x, (select max(z) from @b where id > 0) as v from @a",
            "select x, (select max(z) from @b where id > 1) as v from @a",
            "change column m v",
        ),
        (
            WINDOW.format("rows 1 preceding"),
            WINDOW.format("rows 2 preceding"),
            "change column m s: SUM(x) OVER (ORDER BY id rows between 1 preceding and current row)"
            " > SUM(x) OVER (ORDER BY id rows between 2 preceding and current row)",
        ),
        ("select x from @a", "select x from @a where y > 0", "add where m:  > y > 0"),
        (
            "select sum(x) as s from @a where x > 0 and y = 1",
            "select sum(x) as s from @a where x > 0 and y = 2",
            "change where m: y = 1 > y = 2",
        ),
        (
            "select x from @a where id in (select id from @b where z = 1)",
            "select x from @a where id in (select id from @b where z = 2)",
            "change where m: z = 1 > z = 2",
        ),
        (
            "select a.x from @a a",
            "select a.x from @a a left join @b b on a.id = b.id",
            "add join m:  > left join on raw.a.id = raw.b.id",
        ),
        (
            "select a.x from @a a left join @b b on a.id = b.id and b.z = 1",
            "select a.x from @a a left join @b b on a.id = b.id where b.z = 1",
            "change join m: left join on raw.a.id = raw.b.id AND raw.b.z = 1"
            " > left join on raw.a.id = raw.b.id; add where m:  > z = 1",
        ),
        (
            "select x from @a group by x",
            "select x from @a group by x, y",
            "change group by m: x > x, y",
        ),
        ("select distinct x from @a", "select x from @a", "drop distinct m: x >"),
        (
            "select x from @a qualify row_number() over (partition by x order by y) = 1",
            "select x from @a",
            "drop qualify m: ROW_NUMBER() OVER (PARTITION BY x ORDER BY y) = 1 >",
        ),
        (
            "select x from @a limit 1",
            "select x from @a limit 2",
            "change limit m: LIMIT 1 > LIMIT 2",
        ),
        (
            "select distinct on (x) x, y from @a order by x, y",
            "select distinct on (x) x, y from @a order by x, y desc",
            "change qualify m: ROW_NUMBER() OVER (PARTITION BY x ORDER BY x, y) = 1"
            " > ROW_NUMBER() OVER (PARTITION BY x ORDER BY x, y DESC) = 1",
        ),
        (
            "select x from @a union all select z from @b",
            "select x from @a union select z from @b",
            "change set operation m: union all > union; add distinct m:  > (x, z)",
        ),
        (
            "select x from (select x from @a order by y limit 2) t order by x desc limit 1",
            "select x from (select x from @a order by y desc limit 2) t order by x limit 1",
            "change order by m: y > y DESC; change order by m: x DESC > x",
        ),
        ("select 1 as v from @a", "select 1 as v from @b", "change from m: raw.a > raw.b"),
        ("select x from @a connect by y", "select x from @a connect by id", "change rows m"),
    ],
)
def test_an_edit_is_found_where_it_is_and_nowhere_else(before, after, expected, sources):
    assert "; ".join(changes(state(before, sources), state(after, sources))) == expected


@both
@pytest.mark.parametrize(
    ("sql", "before", "after"),
    [
        ("select count({}) as n from @a", "*", "x"),
        ("select count({}) as n from @a", "1", "null"),
        ("select count({}) as n from @a", "1", "distinct 1"),
        ("select x from @a where 1 = {}", "1", "0"),
        ("select {}.f(x) as v from @a", "old", "udfs"),
        ("select columns('{}') from @a", "x", "y"),
        ("select array(select z from @b order by {}) as v from @a", "z", "id"),
        ("select {}.* from @a p join @a q on p.id = q.y", "p", "q"),
        ("select x from @a p where exists (select 1 from @a q where {})", "q.x > p.x", "p.x > q.x"),
        ("select (select count(*) from @a q where q.id = {}.id) as n from @a p", "p", "q"),
        ("select x from @a where cast(y as text) collate {} = 'a'", "nocase", "noaccent"),
        ("select x, y from @a group by rollup({})", "x, y", "y, x"),
        ("select x from @a order by y limit 2 {}", "", "offset 1"),
        ("select string_agg(x) as v from (select x from @a order by {}) t", "y", "id"),
        (
            "select {}.one from @a a left join (select 1 one from @a) p on x = 1"
            " left join (select 1 one from @b) q on x = 2",
            "p",
            "q",
        ),
        ("select q.x from @a p, lateral (select x from @a r where {}) q", "r.x = p.y", "p.x = r.y"),
        ("select {}.n from (values (1), (2)) p(n), (values (1), (2)) q(n)", "p", "q"),
        (
            "with recursive r(n, k) as (select 1, 1 union all select n + 1, k + {} from r"
            " where k < 9) select n from r",
            "1",
            "2",
        ),
        (
            "select sum(x) over (order by id {0[0]}) as s, sum(x) over (order by id {0[1]}) as t"
            " from @a",
            ("rows current row", ""),
            ("", "rows current row"),
        ),
        ("select p.x from @a p where p.{} from @a q)", "x in (select q.y", "y in (select q.x"),
    ],
)
def test_a_subtle_edit_is_not_missed(sql, before, after, sources):
    found = difference(*(state(sql.format(each), sources) for each in (before, after)))
    assert any(change.event for change in found.changes)


def test_a_field_that_an_axiom_gains_is_compared():
    @dataclass(frozen=True, eq=False)
    class Capped(Filter):
        cap: int = 0

    terms = CanonicalTerms()
    one, same, other = (
        other_fields(Capped(f"m#{n}", None, TRUE, cap), terms, terms.one)
        for n, cap in enumerate((1, 1, 2))
    )
    assert one == same != other


def test_laws_that_hold_for_some_types_need_the_types():
    typed = {"a": {"x": "int", "y": "int", "s": "text", "t": "text", "f": "boolean"}}

    def found(before, after, sources=typed):
        return changes(*(state(f"select {each} from @a", sources) for each in (before, after)))

    assert found("x + y as v", "y + x as v") == found("f = true as v", "f as v") == []
    assert found("s + t as v", "t + s as v")
    assert found("x = true as v", "x as v")
    assert found("x + y as v", "y + x as v", OPEN)


def test_a_name_without_its_qualifier_may_be_ambiguous():
    def pair(sources):
        return (state(f"select {name} {JOIN}", sources) for name in ("a.x", "x"))

    assert changes(*pair(CATALOG)) == []
    assert changes(*pair(OPEN)) == ["drop qualifier m: x >"]


def test_a_list_in_place_of_a_star_drops_what_it_leaves_out():
    def pair(sources):
        reader = {"n": "select x, y from @m"}
        return (
            state({"m": sql, **reader}, sources)
            for sql in ("select * from @a", "select id, x from @a")
        )

    assert changes(*pair(CATALOG)) == ["drop column m y"]
    assert changes(*pair(OPEN)) == ["drop star m: raw.a.* >", "drop column m y"]
    assert "not every column" in difference(*pair(OPEN)).unanalysed[0].reason


@both
def test_what_a_model_inherits_or_repairs_is_not_its_change(sources):
    base = {
        "s": "select id, x, y from @a",
        "star": "select * from @s",
        "edited": "select * from @star",
        "repaired": "select x from @star where x > 0",
        "broken": "select x, y from @star where y > 0",
    }
    head = {
        **base,
        "s": "select id, x as w from @a",
        "edited": "select *, 1 as one from @star",
        "repaired": "select w as x from @star where w > 0",
        "broken": "select x, y from @star t where y > 0",
    }
    assert changes(state(base, sources), state(head, sources)) == [
        *("drop column s y", "rename column s x:  > w", "add column edited one")
    ]


def test_another_order_of_columns_matters_to_a_union_of_stars():
    def models(columns, reader):
        return state({"s": f"select {columns} from @a", "t": "select * from @s", "u": reader})

    named, starred = (f"select {c} from @t union all select id, z from @b" for c in ("x, y", "*"))
    assert changes(models("x, y", named), models("y, x", named)) == []
    found = difference(models("x, y", starred), models("y, x", starred)).changes
    assert [(change.name, change.column) for change in found] == [("u", "x"), ("u", "y")]


def test_a_value_that_lands_behind_an_open_star_is_a_change_to_the_rows():
    pair = (state(f"select * from @a union all select 1, {n}, 3", OPEN) for n in (1, 2))
    assert [change.part for change in difference(*pair).changes] == ["set operation"]


def test_a_name_that_may_be_an_alias_is_not_taken_for_it():
    sql = "with c as (select x as y from @a where y is null) select y from c"
    found = difference(state(sql, OPEN), state(f"{sql} where y is null", OPEN))
    assert [change.part for change in found.changes] == ["where"]


def test_ctes_that_each_read_the_last_twice_are_compared_at_once():
    steps = [
        f"c{n + 1} as (select p.id, p.x + q.x as x from c{n} p join c{n} q on p.id = q.id)"
        for n in range(40)
    ]
    sql = f"with c0 as (select id, x from @a), {', '.join(steps)} select * from c40"
    assert changes(state(sql), state(sql.replace("c0", "first_"))) == []
    assert changes(state(sql), state(sql.replace("id, x from", "id, y as x from"))) == [
        "change column m x"
    ]


def catalog(**columns):
    return state("select 1 as one", {"a": columns})


def yaml(entry=None, sql="select 1 as one", *tests, **columns):
    declared = tuple(DeclaredColumn(name, kind) for name, kind in columns.items())
    return state(sql, {"a": entry}, *tests, overrides={"a": {"columns": declared}})


@pytest.mark.parametrize("source", [catalog, yaml])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"x": "INTEGER", "ID": "int4", "note": "text"}, []),
        ({"id": "int", "note": "text"}, ["drop column raw.a x"]),
        ({"id": "int", "x": "int", "note": "text", "w": "int"}, ["add column raw.a w"]),
        ({"id": "text", "x": "int", "note": "text"}, ["retype column raw.a id: int > text"]),
        ({"id": "int", "w": "int", "note": "text"}, ["rename column raw.a x (guess):  > w"]),
        (
            {"notes": "text", "id": "int", "x": "int"},
            ["rename column raw.a note (guess):  > notes"],
        ),
        ({"id": "int", "w": "date", "note": "text"}, ["drop column raw.a x", "add column raw.a w"]),
        ({"id": "int", "note": "text", "w": "int"}, ["drop column raw.a x", "add column raw.a w"]),
    ],
)
def test_source_columns(source, after, expected):
    assert changes(source(id="int", x="int", note="text"), source(**after)) == expected


def test_a_rename_can_be_stated_or_denied():
    base, head = catalog(id="int", x="int"), catalog(id="int", w="int")
    assert changes(base, head, RenameColumn("raw.a", "X", "w")) == ["rename column raw.a x:  > w"]
    assert changes(base, head, RenameColumn("raw.a", "x", "")) == [
        "drop column raw.a x",
        "add column raw.a w",
    ]
    with pytest.raises(BcpError, match=r"no column 'idd' in the base.*Did you mean 'id'"):
        changes(base, head, RenameColumn("raw.a", "idd", "w"))
    models = state("select x from @a"), state("select x + 0 as w from @a")
    assert changes(*models, RenameColumn("m", "x", "w"))[0] == "rename column m x:  > w"


def test_yaml_that_only_documents_is_no_change():
    entry, sql = {"id": "int", "x": "int"}, "select x from @a"
    assert changes(yaml(None, sql, id=None), yaml(None, sql, id=None, x="int")) == []
    ours = generic("not_null", "a", "x", tags=("dbt_bcp",), meta={"dbt_bcp_origins": []})
    assert changes(yaml(None, sql, ours, id=None, x=None), yaml(None, sql, id=None)) == []
    found = difference(yaml(entry, sql, id=None, x=None), yaml(entry, sql, id=None))
    assert found.changes == ()
    assert "no longer lists x" in found.notes[0]


def test_a_catalog_on_one_side_only_is_lent_to_the_other():
    base, head = "select * from @a", "select * from @a t"
    assert changes(state(base), state(head, OPEN)) == changes(state(base, OPEN), state(head)) == []
    assert changes(state(base), state("select id, x from @a", OPEN)) == ["drop column m y"]


def test_a_seeds_header_and_rows(tmp_path):
    def seed(checksum):
        more = {"seeds": {"s": None}, "overrides": {"s": {"checksum": checksum}}, "root": tmp_path}
        return state("select code, label from @s", {}, **more)

    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds/s.csv").write_bytes(b"\xef\xbb\xbfCode,label,other\r\n")
    assert changes(seed("1"), seed("2")) == ["change rows s"]
    (tmp_path / "seeds/s.csv").write_text("code,other\n")
    assert changes(seed("1"), seed("2")) == ["drop column s label"]


def test_a_seed_too_large_for_a_checksum_is_named():
    large = state({}, {}, seeds={"s": None}, overrides={"s": {"checksum": "seeds/s.csv"}})
    assert "the rows of s changed" in difference(large, large).notes[0]


def test_tables():
    base = state({"s": "select x from @a", "m": "select x from @s", "old": "select z from @b"})
    head = state({"t": "select x from @a", "m": "select x from @t", "new": "select y from @a"})
    assert changes(base, head) == ["rename model t: s > t", "add model new", "drop model old"]
    moved = state("select x from @a", overrides={"a": {"identifier": "a2"}})
    assert changes(state("select x from @a"), moved) == [
        "rename source raw.a: a > a2",
        "change location raw.a (guess): identifier: a > identifier: a2",
    ]
    renamed = state("select x from @c", {"c": CATALOG["a"], "b": CATALOG["b"]})
    assert changes(state("select x from @a"), renamed) == [
        "rename source raw.c (guess): raw.a > raw.c",
        "change location raw.c (guess): identifier: a > identifier: c",
    ]


def test_a_table_that_the_catalog_lost_is_dropped_unless_it_lost_most(tmp_path):
    def head(sources):
        return state({}, sources, catalog_path=tmp_path)

    assert changes(state({}), head({**CATALOG, "b": None})) == ["drop source raw.b (guess)"]
    assert changes(state({}), head(OPEN)) == []


def test_tests_and_contracts():
    sql = "select id, x from @a"
    unique, other = generic("unique", "m", "id", name="u"), singular("s", "select * from @m")
    base = state(sql, CATALOG, unique, other)
    assert changes(base, state(sql)) == ["drop test m: u >", "drop test s: s >"]
    assert changes(state(sql), state(sql, CATALOG, unique)) == ["add test m:  > u"]
    weaker = structs.replace(unique, severity="warn")
    assert changes(base, state(sql, CATALOG, weaker, other)) == [
        "change test m: u > severity: warn"
    ]
    renamed = state("select id as k, x from @a", CATALOG, generic("unique", "m", "k"), other)
    assert changes(base, renamed) == ["rename column m id:  > k"]
    contract = {"contract_enforced": True, "constraints": (Constraint("not_null", ("id",), True),)}
    assert changes(state(sql, overrides={"m": contract}), state(sql)) == [
        *("drop contract m", "drop constraint m: not_null(id) >")
    ]


def test_keeping_history_is_a_change_and_becoming_a_table_is_not():
    base = state("select x from @a")
    assert changes(base, state("select x from @a", materialized={"m": "table"})) == []
    assert changes(base, state("select x from @a", materialized={"m": "incremental"})) == [
        "change config m: materialized: view > materialized: incremental"
    ]


def elsewhere(project):
    """The same project, compiled for another database and schema."""

    def moved(text):
        return text and text.replace("main.", "ci.pr_7.").replace("raw.", "ci.landing.")

    nodes = {
        uid: structs.replace(
            node,
            database="ci",
            schema="landing" if node.source_name else "pr_7",
            relation_name=moved(node.relation_name),
            compiled_code=moved(node.compiled_code),
        )
        for uid, node in project.nodes.items()
    }
    return structs.replace(project, nodes=nodes)


def test_another_target_is_neither_change_nor_drift():
    models = {"e": "select x from @a", "m": "select x from @e", "n": "select x from @m"}
    more = {"materialized": {"e": "ephemeral"}}
    head = elsewhere(state({**models, "n": "select t.x from @m t"}, **more))
    found = difference(state(models, **more), head)
    assert (found.changes, found.drift) == ((), ())


def test_other_sql_from_the_same_code_is_drift_unless_a_macro_was_edited():
    def compiled(value, more):
        code = "{% macro n() %}{{ target.threads }}" + more + "{% endmacro %}"
        macros = {
            "macro.shop.n": Macro(unique_id="macro.shop.n", name="n", package="shop", code=code)
        }
        sql = "select {{ n() }} as v from @a", f"select {value} as v from @a"
        return state(sql, macros=macros, overrides={"m": {"macros": tuple(macros)}})

    found = difference(compiled(1, ""), compiled(2, "{# a comment #}"))
    assert (found.changes, found.drift) == ((), ("model.shop.m",))
    assert changes(compiled(1, ""), compiled("1 + 1", " + 1"))


@pytest.mark.parametrize(
    ("condition", "branch"),
    [
        ("is_incremental()", "where x > (select max(x) from main.m)"),
        ("target.name == 'dev'", "limit 10"),
    ],
)
def test_a_branch_that_one_compile_took_counts_only_if_it_was_edited(condition, branch):
    def compiled(alias, text, is_taken):
        start = f"select x from @a {alias} "
        code = f"{start}{{% if {condition} %}}{text}{{% endif %}}", start + text * is_taken
        return state(code, materialized=INCREMENTAL)

    base = compiled("", branch, is_taken=True)
    assert changes(base, compiled("t", branch, is_taken=False)) == []
    assert changes(base, compiled("", f"{branch} + 1", is_taken=False)) == ["change jinja m"]


@pytest.mark.parametrize(
    ("body", "place", "is_hidden"),
    [
        ("x + {}", "column", False),
        ("x + {}", "branch", True),
        ("x {{% if is_incremental() %}} + {} {{% endif %}}", "column", True),
    ],
)
def test_a_macro_in_an_incremental_model_is_taken_as_compiled_if_it_can_be(body, place, is_hidden):
    def compiled(number):
        code = f"{{% macro n() %}}{body.format(number)}{{% endmacro %}}"
        macro = Macro(unique_id="macro.shop.n", name="n", package="shop", code=code)
        column, branch = ("{{ n() }}", "y") if place == "column" else ("x", "{{ n() }}")
        raw = f"select {column} as v from @a {{% if is_incremental() %}}where {branch}{{% endif %}}"
        sql = f"select {'x ' if is_hidden else body.format(number)} as v from @a "
        calls = {"m": {"macros": (macro.unique_id,)}}
        return state(
            (raw, sql), macros={macro.unique_id: macro}, overrides=calls, materialized=INCREMENTAL
        )

    parts = [change.part for change in difference(compiled(1), compiled(2)).changes]
    assert parts == ["jinja" if is_hidden else "column"]


def test_a_literal_counts_where_the_template_cannot_be_lined_up():
    def compiled(value):
        raw = (
            f"select x from @a where y > {value} {{% if is_incremental() %}}and x > 0{{% endif %}}"
        )
        return state((raw, f"select x from @a where (y > {value}) -- not what it renders"))

    assert changes(compiled(1), compiled(2))


def test_a_python_model_is_compared_as_python():
    def python(code):
        return state(code, overrides={"m": {"language": "python"}})

    assert changes(python("x = 'a'"), python('x = "a"  # why')) == []
    assert changes(python("x = 'a'"), python("x = 'b'")) == ["change rows m"]


@pytest.mark.parametrize(
    ("dialect", "sql", "before", "after"),
    [
        ("postgres", "select $$a -- {}$$ as v\nfrom @a", "b", "c"),
        ("bigquery", "select # it's\n'a{}b' as v from @a", " ", "  "),
        ("snowflake", "select 'it\\'s{}so' as v from @a", " ", "  "),
        ("snowflake", "select x from @a // why{}where y > 0", " ", "\n"),
    ],
)
def test_a_dialects_own_strings_and_comments_hide_no_edit(dialect, sql, before, after):
    assert changes(*(state(sql.format(each), dialect=dialect) for each in (before, after)))


def test_the_case_of_a_string_in_an_uncompiled_branch_counts():
    raw = "select x from @a {% if is_incremental() %} where y = 'a' {% endif %}"
    base, head = (
        state((r, "select x from @a "), materialized=INCREMENTAL)
        for r in (raw, raw.replace("'a'", "'A'"))
    )
    assert changes(base, head) == ["change jinja m"]


@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        ("Memory", []),
        ("SummingMergeTree", ["change config m: engine: mergetree > engine: summingmergetree"]),
    ],
)
def test_an_engine_that_merges_rows_changes_them(engine, expected):
    base, head = (
        state(
            "select x from @a", overrides={"m": {"materialized": "table", "config": {"engine": e}}}
        )
        for e in ("MergeTree", engine)
    )
    assert changes(base, head) == expected
