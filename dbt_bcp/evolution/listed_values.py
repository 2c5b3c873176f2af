"""What a column's new values do to an `accepted_values` test of it."""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.evolution.events import AddValues
from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.messages import ColumnEffect
from dbt_bcp.project.nodes import DataTest


def listed(test: DataTest) -> set[str]:
    """Nothing, if the test's list is Jinja."""
    stated = test.arguments.get("values")
    return {str(each).strip("'") for each in stated} if isinstance(stated, (list, tuple)) else set()


def unlisted(test: DataTest, values: Sequence[str]) -> list[str]:
    return [value for value in values if value not in listed(test)]


def refusals(test: DataTest, event: AddValues, cause: ColumnEffect) -> list[Finding]:
    """Downstream it is only `possible`, since a filter may keep the new values out."""
    if not (values := ", ".join(map(repr, unlisted(test, event.values)))):
        return []
    is_sure = len(cause.path) == 1 and bool(listed(test))
    return [
        Finding(
            cause,
            "changes" if is_sure else "possible",
            "constraint_lost",
            f"it does not list {values}",
            instruction=f"add {values} to the values of {test.name}",
        )
    ]
