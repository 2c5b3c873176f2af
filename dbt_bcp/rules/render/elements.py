"""How each warehouse asks whether an array has such an element, and where it can."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import element_tests, variable_of
from dbt_bcp.graph.lowering.arrays import ROW_FUNCTIONS
from dbt_bcp.graph.terms import TRUE, Bound, Call, Term, subqueries, walk
from dbt_bcp.rules.evaluation_order import can_raise


def element_test_sql(test: Call, dialect: Dialect, sql: Callable[[Term], str]) -> str:
    """`sql` prints the array and the predicate."""
    (array, predicate), name = test.args, variable_of(test)
    where = "" if predicate == TRUE else f" where {sql(predicate)}"
    match dialect.element_test:
        case "comprehension" if _has_subquery(test):  # which a lambda must not hold
            return f"exists(select 1 from unnest({sql(array)}) as bcp_{name}({name}){where})"
        case "comprehension" if predicate == TRUE:
            return f"(coalesce(len({sql(array)}), 0) > 0)"
        case "comprehension":
            return f"(coalesce(len([1 for {name} in {sql(array)} if {sql(predicate)}]), 0) > 0)"
        case "filter":
            found = f"filter({sql(array)}, {name} -> {sql(predicate)})"
            return f"(coalesce(array_size({found}), 0) > 0)"
        case "any_match" | "exists" as function:
            return f"coalesce({function}({sql(array)}, {name} -> {sql(predicate)}), false)"
    rows = sql(array) if _gives_rows(array, dialect) else f"unnest({sql(array)})"
    return f"exists(select 1 from {rows} as {name}{where})"


def can_test_elements(terms: Iterable[Term], dialect: Dialect) -> bool:
    terms = tuple(terms)
    for test in element_tests(*terms):
        if _has_subquery(test):
            # No CASE keeps DuckDB's subqueries from a row.
            is_safe = dialect.element_test == "subquery" or not can_raise(test, dialect)
            if not (dialect.deep_correlation and is_safe):
                return False
        if dialect.element_test == "filter" and reads_row_inside([test]):
            return False
    nested = list(element_tests(*subqueries(*terms)))
    if dialect.element_test == "comprehension" and any(map(_is_correlated_lambda, nested)):
        return False  # DuckDB binds that only from 2.0 on
    return dialect.deep_correlation or not nested


def reads_row_inside(terms: Iterable[Term]) -> bool:
    """Whether a column stands beside an element, whose fields may hide a bare name."""
    return any(test.args[1].columns for test in element_tests(*terms))


def _is_correlated_lambda(test: Call) -> bool:
    """Whether it reads the outer row of its subquery, and its predicate reads any row."""

    def reads_row(term: Term, from_depth: int) -> bool:
        bound = (part for part in walk(term) if isinstance(part, Bound))
        return bool(term.columns) or any(part.depth >= from_depth for part in bound)

    return not _has_subquery(test) and reads_row(test, 1) and reads_row(test.args[1], 0)


def _has_subquery(test: Term) -> bool:
    return bool(test.exists_count) or test.reads_a_run


def _gives_rows(array: Term, dialect: Dialect) -> bool:
    if not isinstance(array, Call) or dialect.functions_of != "postgres":
        return False
    return array.op == "GenerateSeries" or array.flag("this") in ROW_FUNCTIONS
