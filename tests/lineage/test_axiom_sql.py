"""Each axiom shows the model's own SQL."""

import re

import pytest

from dbt_bcp.api.analysis import Analysis, load
from dbt_bcp.api.graph import format_graph, graph_view
from tests.projects import make_project

SOURCES = {"a": None, "b": None}


def view_of(sql, dialect="duckdb"):
    project = make_project({"m": sql}, SOURCES, dialect=dialect)
    return graph_view(Analysis(project), "axiom", select=["m"])


def operations(view):
    """With each table by its last name."""
    own = (node for node in view.nodes if node.kind == node.label and node.kind != "scan")
    table = re.compile(r"""(?:["`]?\w+["`]?\.)+["`]?([ab])\b["`]?""")
    return [f"{n.kind}: " + table.sub(r"\1", " ".join((n.detail or "").split())) for n in own]


CASES = {
    "conditions keep their tables and their spelling": (
        "select l.id, r.x::int + 1 as y from @a l left join @b r on l.id = r.id where r.x != 0",
        "left join: left join b r on l.id = r.id",
        "filter: where r.x != 0",
        "project: select l.id, r.x::int + 1 as y",
    ),
    "no internal names": (
        "select id, sum(x) as s from @a where x > 0 group by 1 having count(*) > 1 "
        "order by s limit 5",
        "filter: where x > 0",
        "aggregate: group by 1",
        "filter: having count(*) > 1",
        "project: select id, sum(x) as s",
        "limit: order by s limit 5",
    ),
    "union and union all": (
        "(select * from @a union all select * from @a) union select * from @a limit 3",
        "union all: union all",
        "union: union",
        "distinct: union",
        "limit: limit 3",
    ),
    "each window has its own text": (
        "select sum(x) filter (where y) over w / max(x) over () as r from @a "
        "window w as (order by id) qualify row_number() over (partition by id) = 1",
        "window: row_number() over (partition by id)",
        "window: max(x) over ()",
        "window: sum(x) filter (where y) over w",
        "filter: qualify row_number() over (partition by id) = 1",
        "project: select sum(x) filter (where y) over w / max(x) over () as r",
    ),
    "a subquery has its own axioms": (
        "select * from @a l join (select * from @b where x > 1) r using (id) "
        "where exists (select * from @b i where i.x is distinct from l.x)",
        "filter: where x > 1",
        "inner join: join (…) r using (id)",
        "filter: where i.x is distinct from l.x",
        "filter: where exists (select * from b i where i.x is distinct from l.x)",
    ),
    "joins in brackets, and after a comma": (
        "select * from @a p join (@b q join @a r on q.id = r.id) on p.id = q.id, @b s",
        "inner join: join a r on q.id = r.id",
        "inner join: join (b q join a r on q.id = r.id) on p.id = q.id",
        "cross join: from a p join (b q join a r on q.id = r.id) on p.id = q.id, b s",
    ),
    "an unnest among joins": (
        "select * from @a l join unnest(l.xs) u(v) on v > 0 full join @b r on r.x = v where v < 9",
        "unnest: join unnest(l.xs) u(v) on v > 0",
        "filter: join unnest(l.xs) u(v) on v > 0",
        "full join: full join b r on r.x = v",
        "filter: where v < 9",
    ),
    "keywords as names, comments, and clauses that name nothing": (
        "select t.offset, -- where from?\n count(*) as n from @a t /* x */ group by all",
        "aggregate: group by all",
        "project: select t.offset, count(*) as n",
    ),
    "values and distinct": (
        "select distinct n from (values (1), (2)) v(n)",
        "values: from (values (1), (2)) v(n)",
        "project: select distinct n",
        "distinct: select distinct n",
    ),
}


@pytest.mark.parametrize("title", CASES)
def test_the_text_of_each_axiom(title):
    sql, *expected = CASES[title]
    assert operations(view_of(sql)) == expected


def test_a_right_join_keeps_its_sides():
    view = view_of("select * from @a l right join @b r on l.id = r.id")
    (join,) = (node for node in view.nodes if node.kind == "right join")
    details = {node.id: node.detail for node in view.nodes}
    sides = {edge.port: details[edge.source] for edge in view.edges if edge.target == join.id}
    assert sides == {0: "raw.a", 1: "raw.b"}


def test_an_incremental_model_shows_the_branch_that_was_compiled():
    on = "{% if is_incremental() %} join @b r on l.id = r.id {% endif %}"
    raw = f"select * from @a l {on}"
    options = {"materialized": {"m": "incremental"}}

    def shown(compiled):
        project = make_project({"m": (raw, compiled)}, SOURCES, **options)
        return operations(graph_view(Analysis(project), "axiom", select=["m"]))

    incremental = shown("select * from @a l  join @b r on l.id = r.id ")
    assert "inner join: join b r on l.id = r.id" in incremental
    assert shown("select * from @a l ") == [
        "not compiled: is_incremental may add SQL that this compile lacks"
    ]


def test_a_model_that_reads_its_own_table_makes_no_circle():
    view = view_of("select * from @a where x > (select max(x) from @m)")
    assert "{{ this }}" in [node.label for node in view.nodes]
    assert "model.shop.m" not in [edge.source for edge in view.edges]


def test_a_long_select_list_is_cut_only_in_a_picture():
    view = view_of(f"select {', '.join(f'column_{n}' for n in range(100))} from @a")
    assert "column_99" in format_graph(view, "json")
    assert "column_99" not in format_graph(view, "dot")


def test_every_text_of_the_sample_is_in_its_compiled_sql(built_sample):
    analysis = load(built_sample.root)
    nodes = [n for n in graph_view(analysis, "axiom").nodes if n.kind == n.label and n.detail]
    quoted = [node for node in nodes if node.kind not in ("scan", "opaque", "not compiled")]
    assert len(quoted) > 20
    for node in quoted:
        sql = re.sub(r"--.*", "", analysis._project.nodes[node.resource].compiled_code)
        assert all("".join(p.split()) in "".join(sql.split()) for p in node.detail.split("…"))
