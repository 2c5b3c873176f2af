"""What `is_incremental()` means to a resource."""

from __future__ import annotations

import re

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.nodes import CodeResource, DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, macro_closure

NEVER_INCREMENTAL = ("table", "view", "ephemeral", "snapshot")

_ASKS = re.compile(r"\b(?:is_incremental|should_full_refresh|FULL_REFRESH)\b")


def may_ask_for_the_run(node: Node, project: Project) -> bool:
    """Whether a model's SQL may differ between a full run and an incremental one."""
    if is_never_incremental(node, project):
        return False
    if _ASKS.search(node.raw_code) or _ASKS.search(str(project.vars)):
        return True
    asking = _asking_macros(project)
    return any(macro.unique_id in asking for macro in macro_closure(project.macros, node.macros))


def is_never_incremental(resource: CodeResource, project: Project) -> bool:
    """Whether `is_incremental()` is false in every run of a resource."""
    is_never = isinstance(resource, DataTest) or (
        isinstance(resource, Node) and resource.materialized in NEVER_INCREMENTAL
    )
    return is_never and disagreeing_macro(resource.package, project) is None


def disagreeing_macro(package: str, project: Project) -> Macro | None:
    """The `is_incremental` that replaces dbt's in a package, unless shown to mean the same."""
    known = _disagreeing(project)
    if package not in known:
        own = (project.macros.get(f"macro.{p}.is_incremental") for p in (package, project.name))
        if macro := next(filter(None, own), None):
            # Imported here, since it loads Jinja.
            from dbt_bcp.project.jinja.rendering.own_macro import agrees_with_dbt

            macro = None if agrees_with_dbt(macro, package, project) else macro
        known[package] = macro
    return known[package]


@cached_on_argument
def _disagreeing(project: Project) -> dict[str, Macro | None]:
    return {}


@cached_on_argument
def _asking_macros(project: Project) -> frozenset[str]:
    return frozenset(uid for uid, macro in project.macros.items() if _ASKS.search(macro.code))
