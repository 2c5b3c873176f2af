"""Which keys of a model's config may differ between targets at no cost to what is said of it."""

from __future__ import annotations

from msgspec import structs

from dbt_bcp.graph.storage.adapters import adapter_of
from dbt_bcp.graph.storage.configs import altering_configs, is_inert, predicates_key
from dbt_bcp.project.jinja.expressions import string
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.relation_names import template_code
from dbt_bcp.project.jinja.varying_config import varying_config
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


def varying_storage(node: Node, project: Project) -> str | None:
    """Why another target may build its table in a way that this compile does not show."""
    for key, varying in sorted(varying_config(node, project).items()):
        if not (may_vary(key, node, project) or _only_narrows_a_merge(key, node, project)):
            return f"its config `{key}` depends on {varying.cause}, which differs between targets"
    return None


def may_vary(key: str, node: Node, project: Project) -> bool:
    """Whether its table holds the same rows under each value that a key may have."""
    if key == "materialized":
        as_table = structs.replace(node, materialized="table")
        is_plain = not (node.contract_enforced or altering_configs(as_table))
        varying = varying_config(node, project).get(key)
        kinds = map(string, varying.values) if varying else [node.materialized]
        return is_plain and {*kinds} <= {"view", "table"}
    if key == "meta":
        return "meta" not in tags_text(template_code(node, project))
    return key in project.config.harmless.configs or is_inert(key, node)


def _only_narrows_a_merge(key: str, node: Node, project: Project) -> bool:
    """What is said of a merge with predicates holds for any, if they stand in brackets."""
    adapter = adapter_of(project)
    if adapter is None or key != predicates_key(node) or not node.config.get(key):
        return False
    return adapter.brackets_merge_predicates and node.config.get("incremental_strategy") == "merge"
