"""The SQL of two states of a model on every run and target, and with any vars."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.varying_config import varying_config
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure

STAND_IN = "__jinja_"  # starts the name that stands for a value which only dbt can work out


class BranchPair(Struct, frozen=True):
    """The two states' SQL where their conditions go the same way."""

    before: str
    after: str
    is_sure: bool  # some run or target gets just this SQL
    is_exact: bool  # no part of it was copied from the compile, where it may have other forms


def paired_branches(
    old: Node, new: Node, base: Project, head: Project
) -> Sequence[BranchPair] | None:
    """Empty if the compiled SQL shows all there is, and None if its branches cannot be told.

    A model without a condition has one pair if Jinja prints values into it. Lowering makes one
    unknown of `'{{ env_var('A') }}'` and `'{{ env_var('B') }} 23:59'`, but a pair tells them apart.
    """
    states = (old, base), (new, head)
    if not all(node.compiled_code and node.language == "sql" for node, _ in states):
        return ()
    has_blocks = any(_has_blocks(node, project) for node, project in states)
    if not has_blocks and not any("var" in _own_tags(node, project) for node, project in states):
        return ()

    # Imported here, since it loads Jinja.
    from dbt_bcp.project.jinja.rendering.every_branch import every_branch
    from dbt_bcp.project.jinja.rendering.pieces import NotRenderedError

    try:
        pairs = every_branch(_at_its_fullest(old, base), _at_its_fullest(new, head), base, head)
    except (NotRenderedError, RecursionError):
        return None if has_blocks else ()
    has_values = any(provenance(node, project).spans for node, project in states)
    return pairs if pairs[1:] or has_values else ()


def is_shaped_by_a_var(node: Node, project: Project) -> bool:
    """Whether a var decides more than a value in it. A library's own switches are left out."""
    return any(name in _own_tags(node, project) for name in provenance(node, project).variables)


def _has_blocks(node: Node, project: Project) -> bool:
    return (
        any(span.kind == "environment" for span in provenance(node, project).spans)
        or is_shaped_by_a_var(node, project)
        or _at_its_fullest(node, project) is not node
    )


def _at_its_fullest(node: Node, project: Project) -> Node:
    """A table that is incremental on another target has that branch too."""
    kinds = varying_config(node, project).get("materialized")
    is_elsewhere = kinds and "incremental" in str(kinds.values) and not node.keeps_history
    return replace(node, materialized="incremental") if is_elsewhere else node


def _own_tags(node: Node, project: Project) -> str:
    called, own = macro_closure(project.macros, node.macros), (node.package, project.name)
    return tags_text(" ".join((node.raw_code, *(m.code for m in called if m.package in own))))
