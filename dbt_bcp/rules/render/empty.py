"""What a generated test must allow for under `dbt build --empty`.

There `ref()` and `source()` print a subquery, which has no pseudo-columns and may have an alias:

    (select * from db.raw.orders where false limit 0) _dbt_limit_subq_orders

`--sample` and a microbatch do the like to the inputs of models and snapshots, but not of tests.
"""

from __future__ import annotations

import re

from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.project.project import Project

_ADAPTERS_WITHOUT_ALIAS = ("bigquery", "duckdb", "redshift", "snowflake", "trino")

# The tags before, between and after what runs with the flag and without. While dbt parses, it must
# see the second, which has the dependencies.
IF_EMPTY = "{% if execute and flags.EMPTY %}", "{% else %}", "{% endif %}"


def may_have_alias(project: Project) -> bool:
    """Whether dbt may give the subquery an alias, so that ours cannot follow it."""
    return project.adapter not in _ADAPTERS_WITHOUT_ALIAS


def may_name_pseudo_column(window: str | None, project: Project) -> bool:
    """A window may hold Jinja, so any of its words counts."""
    words = re.findall(r"[\w$]+", window or "")
    return any(is_pseudo_column(word, project.dialect) for word in words)


def unless_empty(jinja: str, instead: str) -> str:
    opening, middle, end = IF_EMPTY
    return f"{opening}{instead}{middle}{jinja}{end}"
