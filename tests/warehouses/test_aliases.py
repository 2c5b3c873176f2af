"""A name in a ClickHouse SELECT means what ClickHouse takes it for."""

import pytest

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.syntax import to_sql
from tests.graph.test_lowering import lowered

ROW = "(select 1 as a, 10 as b, 100 as c, [5] as xs) t"


@pytest.mark.clickhouse
@pytest.mark.parametrize("columns", [None, dict.fromkeys(("a", "b", "c", "xs"), "Int32")])
@pytest.mark.parametrize(
    "items",
    [
        "a as x, a + 1 as a",
        "x + 1 as y, a + 1 as x",
        "a + 1 as x, b + 1 as a, c + 1 as b",
        "c + 1 as b, a + 1 as x, a + b as a",
        "t.a as x, a as y, b as a",
        "t.a, a + 1 as y, b as a",
        "(a + 1 as b) * b as x, b as y",
        "(a + 1 as y) * a as a",
        "arrayMap(a -> a + 1, xs) as x, b as a",
        "arrayMap(b -> a + b, xs) as x, t.b as a",
    ],
)
def test_an_alias_hides_a_column_except_in_its_own_expression(clickhouse_engine, items, columns):
    relation = lowered(f"select {items} from @t t", {"t": columns}, "clickhouse")
    terms = (item.term for item in relation.positions.selects[-1].items)
    written_out = ", ".join(to_sql(term, dialect_named("clickhouse")) for term in terms)
    run = clickhouse_engine.rows
    assert run(f"select {written_out} from {ROW}") == run(f"select {items} from {ROW}")
