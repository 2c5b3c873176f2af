"""Whether a rule can be written as SQL that its warehouse runs, and that means the same."""

from __future__ import annotations

from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.render.correlation import can_run
from dbt_bcp.rules.render.elements import can_test_elements
from dbt_bcp.rules.render.partitions import read_unfiltered
from dbt_bcp.rules.render.read_back import misprinted
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import Rule


def why_not_writable(
    unique_id: str, rule: Rule, project: Project, window: str | None
) -> Reason | None:
    if not can_run(rule, dialect_of(project)):
        return Reason("subquery", "this warehouse cannot run the subquery that its guard needs")
    if not can_test_elements(rule.terms, dialect_of(project)):
        return Reason("table_function", "this warehouse cannot search the array as its guard needs")
    if table := read_unfiltered(project.nodes[unique_id], rule, project, window):
        words = f"{table.label} requires a partition filter, which the test would not have"
        return Reason("partition_filter", words)
    if sql := misprinted(rule.terms, dialect_of(project)):
        return Reason("unsupported_sql", f"SQL of the form {sql} would not mean what the rule does")
    return None
