"""On ClickHouse an alias hides a column wherever it is read."""

import pytest

from dbt_bcp.graph.axioms import Join
from tests.graph.test_lowering import OPEN, at, lowered, traced


@pytest.mark.parametrize(
    ("sql", "outcome"),
    [
        ("select a as x, b as a from @t", at("t: b")),
        ("select a as x, b as a, c as b from @t", at("t: c")),
        ("select t.a as x, b as a from @t", at("t: a")),
        ("select x, 1 as y from @t", at("t: x")),
    ],
)
def test_a_rule_follows_an_alias_that_is_read_ahead_of_its_item(sql, outcome):
    assert traced(sql, dialect="clickhouse") == outcome


def test_a_join_on_an_alias_is_a_join_on_its_expression():
    def condition(key):
        relation = lowered(
            f"select t.a + 1 as j from @t join @u on {key} = u.k", OPEN, "clickhouse"
        )
        return next(axiom.on for axiom in relation.axioms if isinstance(axiom, Join))

    assert condition("j") == condition("t.a + 1")


@pytest.mark.parametrize(
    ("sql", "uses"),
    [
        ("select a as x, a + 1 as a from @t", "a:alias:x a:column:a"),
        ("select a + 1 as j from @t join @u on j = 1", "a:column:j j:alias:None"),
        ("select a + 1 as a from @t order by -a", "a:column:a a:alias:None"),
        ("select (a + 1 as j) * 2 as x, a + 1 as j from @t", "a:column:x a:column:j"),
    ],
)
def test_each_name_is_one_use(sql, uses):
    sources = {"t": {"a": "Int32"}, "u": {"k": "Int32"}}
    found = sorted(lowered(sql, sources, "clickhouse").uses, key=lambda use: use.start)
    assert [f"{use.name}:{use.binding}:{use.item}" for use in found] == uses.split()
