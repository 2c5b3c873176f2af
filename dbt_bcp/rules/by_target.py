"""What a test's config leaves open, where it depends on the target."""

from __future__ import annotations

from dbt_bcp.project.jinja.varying_config import cause_of_any
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.other_targets import enabled_by
from dbt_bcp.project.project import Project

_THRESHOLDS = ("error_if", "warn_if", "fail_calc", "limit")


def why_it_varies(test: DataTest, project: Project) -> str | None:
    """Why another target may not run the test, or may pass it on rows that fail it here."""
    # A `where` that was found as it is written has its Jinja marked, like any other SQL.
    where = ["where"] if test.generic and not test.raw_where else []
    for key in (*_THRESHOLDS, *where):
        if cause := cause_of_any(test, project, key):
            return f"its `{key}` depends on {cause}, which differs between targets"
    if cause := enabled_by(test, project):
        return f"whether dbt runs it depends on {cause}, which differs between targets"
    return None


def has_varying_severity(test: DataTest, project: Project) -> bool:
    return cause_of_any(test, project, "severity") is not None
