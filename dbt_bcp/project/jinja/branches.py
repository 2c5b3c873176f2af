"""The SQL of a model on a full run and on an incremental one, whichever of them was compiled."""

from __future__ import annotations

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.incremental_macro import disagreeing_macro, may_ask_for_the_run
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.spans import Provenance
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


class BranchSql(Struct, frozen=True):
    """A model's SQL for one value of `is_incremental()`.

    Each `{{ this }}` is the model's `relation_name`, under an environment span labelled `this`,
    unless it is in a block that the environment chooses, which is one span as a whole. A parent is
    spelt as its `relation_name`, and an ephemeral one is named but not defined.
    """

    sql: str
    provenance: Provenance


class Branches(Struct, frozen=True):
    full: BranchSql
    incremental: BranchSql
    # Whether a part is marked as unknown that a compile of the other branch would have shown.
    lacks_a_part: bool = False


def branches(node: Node, project: Project) -> Branches | str:
    """A model's two branches, or a phrase that says why they cannot be told."""
    known = _known(project)
    key = node.unique_id, node.raw_code, node.compiled_code
    if key not in known:
        known[key] = _branches(node, project)
    return known[key]


@cached_on_argument
def _known(project: Project) -> dict[tuple[str, str, str | None], Branches | str]:
    return {}


def _branches(node: Node, project: Project) -> Branches | str:
    if not node.compiled_code or node.language != "sql" or not may_ask_for_the_run(node, project):
        return _as_compiled(node, project)
    if macro := disagreeing_macro(node.package, project):
        return f"its Jinja uses {macro.package}'s own is_incremental(), which may differ from dbt's"

    # Imported here, since it loads Jinja.
    from dbt_bcp.project.jinja.rendering.both_runs import both_runs
    from dbt_bcp.project.jinja.rendering.pieces import NotRenderedError

    try:
        runs = both_runs(node, project)
    except NotRenderedError as error:
        return str(error)
    except RecursionError:
        return "its Jinja is nested too deeply to follow"
    if runs is None:
        return _as_compiled(node, project)
    full, incremental = (BranchSql(run.sql, run.provenance) for run in runs)
    lacks_a_part = any(run.lacks_a_part for run in runs)
    return Branches(full, full if incremental == full else incremental, lacks_a_part)


def _as_compiled(node: Node, project: Project) -> Branches:
    only = BranchSql(node.compiled_code or "", provenance(node, project))
    return Branches(only, only)
