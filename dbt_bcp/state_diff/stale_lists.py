"""A macro lists the columns that a table has today, and the branch may give it others.

stg     select id, amount from orders       amount is new, and not yet built
int     select {{ star(stg) }} from stg     so this compiles to `select id`
mart    select amount from int              and this seems to break
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.looked_up import looked_up
from dbt_bcp.graph.lowering.invalid_sql import OF_WIDTH
from dbt_bcp.graph.schema import ANY


def unless_stale(impacts: Iterable[Impact], head: Graph) -> list[Impact]:
    """A break that rests on such a list is only `possible`."""
    project = head.project

    @cache
    def may_have_others(uid: str) -> bool:
        node = project.nodes[uid]
        if looked_up(node, project).may_gain_columns:
            return True
        has_star = any(use.name == ANY for use in head.relation(uid).uses)
        return has_star and any(map(may_have_others, project.parents(uid)))

    def checked(impact: Impact) -> Impact:
        uid = impact.unique_id
        reader = project.nodes.get(uid) or project.tests.get(uid)
        is_of_columns = impact.code in ("missing_column", "contract_mismatch")
        is_of_width = impact.reason in OF_WIDTH
        if not (reader and impact.effect == "breaks" and (is_of_columns or is_of_width)):
            return impact
        if looked_up(reader, project).is_any or any(map(may_have_others, project.parents(uid))):
            reason = f"{impact.reason}, unless a macro finds other columns when the branch is built"
            return replace(impact, effect="possible", reason=reason)
        return impact

    return [*map(checked, impacts)]
