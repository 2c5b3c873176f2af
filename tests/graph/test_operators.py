from sqlglot import exp

from dbt_bcp.graph import operators
from dbt_bcp.graph.operators import OPERATORS, Operator, operator_of
from dbt_bcp.graph.terms import NULL, call


def test_every_row_names_a_sqlglot_class():
    assert {name for name in OPERATORS if not hasattr(exp, name)} == {"IsNull"}


def test_no_operator_has_two_rows():
    assert sorted(" ".join(operators._ROWS).split()) == sorted(OPERATORS)


def test_nothing_is_claimed_without_a_row():
    nothing = Operator(None, None, False, None)
    assert operator_of(call("Soundex", NULL)) == operator_of(NULL) == nothing
