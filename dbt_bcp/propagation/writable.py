"""Whether a rule can be written: as SQL that runs and means the same, and that people will read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import element_tests
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.evaluation_order import rule_in_order
from dbt_bcp.rules.inversion import Invertible
from dbt_bcp.rules.readable import polish
from dbt_bcp.rules.render.correlation import can_run
from dbt_bcp.rules.render.elements import can_test_elements
from dbt_bcp.rules.render.english import describe
from dbt_bcp.rules.render.partitions import read_unfiltered
from dbt_bcp.rules.render.read_back import misprinted
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import Rule


def length_of(rule: Rule, project: Project) -> int:
    return _lengths(project)(rule)


@cached_on_argument
def _lengths(project: Project) -> Callable[[Rule], int]:
    """Each attempt of each test that reaches a rule asks again."""
    return lru_cache(maxsize=1 << 12)(lambda rule: len(describe(rule, project)))


def why_too_long(
    rule: Rule, project: Project, functions: Mapping[str, Invertible]
) -> Reason | None:
    most = project.config.propagate.max_length
    if length_of(rule, project) <= most:
        return None
    if length_of(polish(rule, dialect_of(project), functions), project) <= most:
        return None
    words = f"its rule would be over {most} characters; raise `max_length` in dbt_bcp.yml for that"
    return Reason("too_long", words)


def why_not_writable(
    unique_id: str, rule: Rule, project: Project, window: str | None
) -> Reason | None:
    if not can_run(rule, dialect_of(project)):
        return Reason("subquery", "this warehouse cannot run the subquery that its guard needs")
    if not _can_search_arrays(rule, dialect_of(project)):
        return Reason("table_function", "this warehouse cannot search the array as its guard needs")
    if table := read_unfiltered(project.nodes[unique_id], rule, project, window):
        words = f"{table.label} requires a partition filter, which the test would not have"
        return Reason("partition_filter", words)
    if sql := misprinted(rule.terms, dialect_of(project)):
        return Reason("unsupported_sql", f"SQL of the form {sql} would not mean what the rule does")
    return None


def _can_search_arrays(rule: Rule, dialect: Dialect) -> bool:
    """As it is written too, where a guard against errors may be repeated inside a subquery."""
    if not any(element_tests(*rule.terms)):
        return True
    condition, key = rule_in_order(rule, dialect)
    return can_test_elements(rule.terms, dialect) and can_test_elements((condition, *key), dialect)
