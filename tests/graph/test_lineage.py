"""Which columns are known, and what reads them."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from tests.projects import generic, make_project, singular

CATALOG = {"a": {"id": "int", "x": "int", "y": "int"}, "b": {"id": "int", "z": "int"}}
OPEN = dict.fromkeys(CATALOG)


def short(place):
    return ".".join(filter(None, (place.node.rpartition(".")[2], place.column)))


def links(models, sources=CATALOG, **more):
    return {
        f"{short(link.source)} {link.kind}{'' if link.is_certain else '?'} {short(link.target)}"
        for link in lineage(Graph(make_project(models, sources, **more))).links
        if link.kind not in ("select", "position", "member")
    }


@pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select x + 1 as v from @a where y > 0", "a.x value m.v, a.y where m"),
        ("with c as (select * from @a) select x as v from (select * from c) s", "a.x value m.v"),
        (
            "select b.z from @a a join @b b on a.id = b.id",
            "b.z value m.z, a.id join m, b.id join m",
        ),
        (
            "select sum(x) as v from @a group by id having max(y) > 1",
            "a.x value m.v, a.id group by m, a.y having m",
        ),
        (
            "select sum(x) over (partition by id) as v from @a",
            "a.x value m.v, a.id window m.v",
        ),
        (
            "select x from @a qualify row_number() over (partition by id order by y) = 1",
            "a.x value m.x, a.id qualify m, a.y qualify m",
        ),
        ("select x from @a order by y limit 1", "a.x value m.x, a.y order by m"),
        ("select distinct x from @a", "a.x value m.x, a.x distinct m"),
        ("select x from @a union all select z from @b", "a.x value m.x, b.z value m.x"),
        (
            "select x from @a except all select z from @b",
            "a.x value m.x, a.x set operation m, b.z set operation m",
        ),
        (
            "select x from @a where id in (select z from @b)",
            "a.x value m.x, a.id where m, b.z where m",
        ),
        ("select count(*) as n from @a", ""),
    ],
)
def test_values_and_uses_are_told_apart(sql, expected, sources):
    assert links({"m": sql}, sources) == set(filter(None, expected.split(", ")))


def test_a_name_is_known_back_to_the_source_and_behind_every_other_star():
    models = {"s": "select * from @a", "m": "select x from @s", "n": "select * from @a"}
    assert links(models, OPEN) == {"a.x value s.x", "s.x value m.x", "a.x value n.x"}


def test_an_excluded_column_does_not_pass():
    assert links({"m": "select * exclude (x) from @a"}, OPEN) == set()


def test_a_name_over_two_open_inputs_is_possible_in_both_until_one_is_known_to_have_it():
    models = {"m": "select x from @a cross join @b"}
    assert links(models, OPEN) == {"a.x value? m.x", "b.x value? m.x"}
    known = links(models, OPEN, tests=[generic("not_null", "a", "x", name="t")])
    assert known == {"a.x value? m.x", "a.x test t"}


def test_anything_may_pass_through_an_opaque_model():
    models = {"py": "@a", "m": "select v from @py"}
    found = links(models, overrides={"py": {"language": "python"}})
    assert found == {"a.* opaque? py", "a.* value? py.v", "py.v value m.v"}


def test_tests_read_what_they_name_and_not_their_stars():
    tests = [
        generic("not_null", "a", "x", name="g", where="y > 0", sql="select * from @a where y > 0"),
        singular("s", "select * from @b where z < 0"),
    ]
    assert links({}, tests=tests) == {"a.x test g", "a.y test g", "b.z test s"}


def test_an_ephemeral_model_is_a_step_of_its_own():
    models = {"e": "select x from @a", "m": "select x from @e"}
    assert links(models, materialized={"e": "ephemeral"}) == {"a.x value e.x", "e.x value m.x"}


@pytest.mark.parametrize(("sources", "star"), [(CATALOG, ["id", "x", "y"]), (OPEN, ["x", "y"])])
def test_columns_come_in_select_order_whoever_reads_them_first(sources, star):
    models = {
        "early": "select q, y, x, p from @s",
        "s": "select 1 as p, *, 2 as q from @a",
    }
    columns = lineage(Graph(make_project(models, sources))).columns
    by_name = {uid.rpartition(".")[2]: names for uid, names in columns.items()}
    assert by_name["early"] == ["q", "y", "x", "p"]
    assert by_name["s"] == ["p", *star, "q"]
    assert by_name["a"] == star


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select g.lat as v from @a where g.LON > 0", "a.g.lat value m.v, a.g.lon where m"),
        ("select s.p as v from (select {'p': x, 'q': y} as s from @a)", "a.x value m.v"),
        ("select lat as v from (select g.* from @a)", "a.g.lat value m.v"),
        ("select g[1].lat as v from @a", "a.g.lat value m.v"),
        ("select doc -> 'a' ->> 'b' as v from @a", "a.doc.a.b value m.v"),
        ("select json_value(doc, '$.a[0].b') as v from @a", "a.doc.a.b value m.v"),
        ("select doc ->> '$.a[*].b' as v from @a", "a.doc value m.v"),
        (
            "select e.sku as v from @a, unnest(lines) u(e)",
            "a.lines.sku value m.v, a.lines expand m, a.lines.sku expand m",
        ),
        ("select any_value(g).lat as v from @a", "a.g.lat value m.v"),
        (
            "select g::text as v from @a where g.lat > 0",
            "a.g value m.v, a.g.lat value m.v, a.g.lat where m",
        ),
    ],
)
def test_a_field_is_a_column(sql, expected):
    assert links({"m": sql}, OPEN) == set(expected.split(", "))


def test_a_field_is_followed_through_other_models():
    models = {
        "s": "select {'p': x, 'q': g} as t from @a",
        "c": "select * from @s",
        "m": "select t.q.lat from @c",
    }
    found = links(models, OPEN)
    assert {link for link in found if link.endswith(("m.lat", "t.q.lat"))} == {
        "a.g.lat value s.t.q.lat",
        "s.t.q.lat value c.t.q.lat",
        "c.t.q.lat value m.lat",
    }
