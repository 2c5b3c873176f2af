"""What is claimed of a text's length holds on the engine."""

import pytest

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Column, number
from dbt_bcp.rules.lengths import compared_length

TEXTS = (
    "",
    " ",
    "a",
    "abc  ",
    "  abcdefgh",
    "ßßßßßß",
    "e\u0301e\u0301e\u0301",
    "🙂🙂🙂🙂🙂",
    "12345",
)
EVERYWHERE = (
    *("substring(s, 1, 3)", "substring(s, 0, 3)", "substring(s, -2, 3)", "substr(s, n, 3)"),
    *("substring(s from 2 for 3)", "left(s, 3)", "right(s, 3)", "md5(s)", "'5.4'", "''", "'it''s'"),
    *("trim(left(s, 3))", "ltrim(' a')", "rtrim(right(s, 3))", "cast(left(s, 3) as text)"),
    *("cast('abc' as varchar)", "cast('abc' as char)", "cast('abcdef' as varchar(2))"),
    *("coalesce(left(s, 2), 'none')", "case when n > 0 then 'yes' when n < 0 then 'no' end"),
)
SIZED = ("cast(s as varchar(3))", "cast(s as char(3))", "cast(n * 1000 as varchar(3))")
UNBOUNDED = (
    *("s", "substring(s, 2)", "substring(s, 1, n)", "left(s, -1)", "right(s, n)", "'a '"),
    *("upper(left(s, 3))", "coalesce(s, 'none')", "left(s, 1) || s", "cast(s as text)"),
)


def claims(sql, dialect):
    """The comparisons of it with a number that are said to be decided."""

    def column(node):
        return Column(ROW, node.name) if node.key == "column" else None

    term = to_term(parse_condition(sql, dialect), column)
    asked = [(op, n) for op in ("EQ", "NEQ", "LT", "GT") for n in (*range(8), 31, 32, 33, 1000)]
    answers = {(op, n): compared_length(op, term, number(n), dialect) for op, n in asked}
    return {question: answer for question, answer in answers.items() if answer is not None}


@pytest.mark.parametrize("measure", ["length", "char_length"])
def test_every_bound_holds(engine, measure):
    dialect = dialect_named(engine.dialect)
    bounded = {"duckdb": EVERYWHERE, "postgres": EVERYWHERE + SIZED}.get(engine.dialect, ())
    rows = ", ".join(f"('{text}', {n})" for text in TEXTS for n in (-9, -1, 0, 1, 4))
    for text in (*EVERYWHERE, *SIZED, *UNBOUNDED):
        claimed = claims(f"{measure}({text})", dialect)
        assert bool(claimed) == (text in bounded), text
        query = f"select distinct {measure}({text}) from (values {rows}) t(s, n)"
        for length in {n for (n,) in engine.rows(query)} - {None} if claimed else ():
            for (op, n), answer in claimed.items():
                truth = {"EQ": length == n, "NEQ": length != n, "LT": length < n, "GT": length > n}
                assert truth[op] == answer, (text, op, n)
