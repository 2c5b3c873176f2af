"""The project's macros that dbt calls of itself, in place of its own, so that no SQL shows them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, macro_closure
from dbt_bcp.state_diff.changes import NodeChange, NodeChanges, action_of
from dbt_bcp.state_diff.code_edits import CodeEdits

_NAMING = ("generate_database_name", "generate_schema_name", "generate_alias_name")


def edited_overrides(base: Project, head: Project, edits: CodeEdits) -> Iterator[NodeChange]:
    """Those that are added, removed or edited, or that call such a macro."""
    found = {**_overrides(base), **_overrides(head)} if edits.macros else {}
    for uid, macro in sorted(found.items()):
        if uid in edits.macros or edits.names_edited_macro(macro.code):
            action = action_of(*(uid if uid in each.macros else None for each in (base, head)))
            yield NodeChange(
                unique_id=uid, name=macro.name, action=action, part="macro", evidence="file"
            )


def doubt_about(override: NodeChange) -> Unanalysed:
    what = "where each target's tables go" if _names_tables(override) else "what dbt does with it"
    return Unanalysed(override.unique_id, override.name, what)


def compare_generated_names(
    overrides: list[NodeChange], old: Mapping[str, Node], changes: Mapping[str, NodeChanges]
) -> None:
    """Records the tables that an edited `generate_schema_name` or the like may have moved.

    If every table has another name, the two states may also be of two targets.
    """
    if not any(map(_names_tables, overrides)):
        return
    nodes = ((uid, was, changes[uid].node) for uid, was in old.items() if not was.source_name)
    names = {uid: (a.relation_name, b.relation_name) for uid, a, b in nodes}
    tables = {uid: pair for uid, pair in names.items() if all(pair)}
    is_guess = all(was != now for was, now in tables.values())
    for uid, (was, now) in tables.items():
        if was != now:
            changes[uid].add("change", "location", before=was, after=now, is_guess=is_guess)


def _names_tables(override: NodeChange) -> bool:
    return override.name.rpartition("__")[2] in _NAMING


def _overrides(project: Project) -> dict[str, Macro]:
    """Without those that a model or a test calls, as it may `dateadd`: its SQL is compared."""
    macros = project.macros.values()
    builtin = {*_NAMING, *(m.name for m in macros if project.is_dbts_own(m.package))}
    callers = (*project.nodes.values(), *project.tests.values())
    called = macro_closure(project.macros, {uid for each in callers for uid in each.macros})
    own = {m.unique_id: m for m in macros if m.package == project.name}
    own = {uid: m for uid, m in own.items() if m.name.rpartition("__")[2] in builtin}
    return {uid: own[uid] for uid in own.keys() - {macro.unique_id for macro in called}}
