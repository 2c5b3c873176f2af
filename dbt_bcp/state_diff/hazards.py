"""What may fail, outside any model's SELECT, once a node is stored in another way or place."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.evolution.results import ImpactCode
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.resources import Resource
from dbt_bcp.state_diff.hook_statements import Statement


class Hazard(NamedTuple):
    """Why one resource may fail, or act otherwise."""

    resource: Resource
    code: ImpactCode
    reason: str
    is_certain: bool = False
    clause: str | None = None


def in_hook(
    owner: Node | None,
    changed: Node,
    statement: Statement,
    code: ImpactCode,
    problem: str,
    is_certain: bool = False,
) -> Hazard:
    """An on-run hook is no resource, so its hazard is that of the `changed` node."""
    whose = f"its {statement.key}" if owner else f"an {statement.key} hook"
    return Hazard(owner or changed, code, f"{whose} {problem}", is_certain, statement.key)
