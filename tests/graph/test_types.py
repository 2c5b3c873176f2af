import pytest

from dbt_bcp.graph.types import cannot_fail, fits, is_injective, keeps_value, parse_type


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("int", "bigint", "is_injective keeps_value cannot_fail fits"),
        ("bigint", "int", "is_injective"),
        ("hugeint", "bigint", "is_injective"),
        ("ubigint", "bigint", "is_injective"),
        ("uinteger", "bigint", "is_injective cannot_fail fits"),
        ("int", "ubigint", "is_injective"),
        ("double", "text", "cannot_fail fits"),
        ("int", "text", "is_injective cannot_fail fits"),
        ("text", "int", ""),
        ("decimal(9, 2)", "decimal(12, 4)", "keeps_value fits"),
        ("decimal(9, 2)", "decimal(9, 4)", ""),
        ("date", "timestamp", "is_injective cannot_fail fits"),
        ("timestamp", "date", "cannot_fail"),
    ],
)
def test_what_a_cast_does_to_the_values(source, target, expected):
    types = parse_type(source, "duckdb"), parse_type(target, "duckdb")
    answers = {
        "is_injective": is_injective(*types),
        "keeps_value": keeps_value(*types, is_computed=False),
        "cannot_fail": cannot_fail(*types),
        "fits": fits(*types),
    }
    assert [question for question, yes in answers.items() if yes] == expected.split()
