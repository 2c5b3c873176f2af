"""The simplifier, the evaluator and the solver agree on NULL, for each call and each dialect."""

from itertools import product

import pytest
from sqlglot.errors import SqlglotError

from dbt_bcp.graph import dialects
from dbt_bcp.graph.behaviours import rows
from dbt_bcp.graph.signatures import PLACE
from dbt_bcp.graph.terms import (
    FALSE,
    TRUE,
    Call,
    columns_in_order,
    is_not_null,
    is_null,
    replace_terms,
)
from dbt_bcp.rules import logic
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.solver.evaluation import OPEN, evaluate
from tests.rules.oracle import term

CONSTANTS = {"constant": "2", "nonzero": "2", "positive": "2", "unit": "day"}
COLUMNS = {"text": "s", "int": "i", "exact": "i", "number": "n", "moment": "t"}


def calls(dialect):
    """A call for each row of the table, whether or not this dialect has an entry there."""
    for row in rows():
        numbers = iter(range(10))

        def argument(found, numbers=numbers):
            return CONSTANTS.get(found[1]) or f"{COLUMNS.get(found[1], 'a')}{next(numbers)}"

        try:
            yield term(PLACE.sub(argument, row.call.replace(", ...", "")), dialect.sqlglot)
        except SqlglotError:
            continue


def cases(dialect):
    """Each call, with each choice of the columns that are NULL."""
    for call in calls(dialect):
        columns = columns_in_order(call)
        for nulls in product((True, False), repeat=len(columns)):
            yield call, dict(zip(columns, nulls, strict=True))


def simplified(call, nulls, dialect):
    """Whether the simplifier finds the call NULL; None if it cannot tell."""
    known = {is_null(column): TRUE if null else FALSE for column, null in nulls.items()}
    answer = logic.true(replace_terms(logic.null(call, dialect), known), dialect)
    return {TRUE: True, FALSE: False}.get(answer)


@pytest.mark.parametrize("name", sorted(dialects._DIALECTS))
def test_the_evaluator_agrees_with_the_simplifier(name):
    dialect, compared = dialects.dialect_named(name), 0
    for call, nulls in cases(dialect):
        row = {c: None if null else "a" if c.name[0] == "s" else 3 for c, null in nulls.items()}
        value, expected = evaluate(call, row, dialect), simplified(call, nulls, dialect)
        if value is not OPEN and expected is not None:
            compared += 1
            assert (value is None) == expected, (call, row)
    assert compared > 100


@pytest.mark.parametrize("name", ["postgres", "snowflake", "teradata"])
def test_the_solver_proves_a_value_just_where_the_simplifier_does(name):
    dialect = dialects.dialect_named(name)
    for call, nulls in cases(dialect):
        if isinstance(call, Call) and call.op in (
            "Greatest",
            "Least",
            "Concat",
            "ConcatWs",
            "Substring",
            "Upper",
            "DPipe",
        ):
            given = [(is_null if null else is_not_null)(column) for column, null in nulls.items()]
            is_proven = refute([is_null(call), *given], [], dialect) is not None
            assert is_proven == (simplified(call, nulls, dialect) is False), (call, nulls)
