"""Mentions of what goes away in SQL that no build runs: analyses, and macros that nothing calls.

dbt never checks these files, so their names are matched as words, and left to a person.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.events import DropTable
from dbt_bcp.evolution.messages import UNBOUND
from dbt_bcp.evolution.results import ManualEdit, Unanalysed
from dbt_bcp.evolution.rewriting.placement import in_code, word
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure


def unbuilt_mentions(
    project: Project, plan: EditPlan, workspace: Workspace
) -> Iterator[tuple[Unanalysed, ManualEdit]]:
    gone = [*_gone(project, plan)]
    for kind, file in _files(project, workspace) if gone else ():
        text, stem = workspace.text(file), PurePosixPath(file).stem
        for node, column in gone:
            table = _call_of(node, text) or (_name_of(node, text) if kind == "analysis" else None)
            if found := table and (_use_of(column, text) if column else table):
                uid, line = f"{kind}.{project.name}.{stem}", text.count("\n", 0, found.start()) + 1
                what = f"{node.label}.{column}" if column else node.label
                reason = f"this {kind} may read {what}, which will be gone"
                advice = f"adapt it, if it reads {what}"
                edit = ManualEdit(unique_id=uid, file=file, line=line, instruction=advice)
                yield Unanalysed(uid, stem, reason), edit


def _gone(project: Project, plan: EditPlan) -> Iterator[tuple[Node, str | None]]:
    """The dropped tables, and the columns that each node no longer has under their names."""
    yield from ((c.node, None) for c in plan.changes if isinstance(c.event, DropTable))
    for uid, sent in (each for by_node in plan.sent.values() for each in by_node.items()):
        columns = sent.with_fields(lambda path: path[-1]).having(*UNBOUND)
        yield from ((project.nodes[uid], column) for column in columns)


def _files(project: Project, workspace: Workspace) -> Iterator[tuple[str, str]]:
    yield from (("analysis", file) for file in workspace.names(project.analysis_paths, ".sql"))
    resources = (*project.nodes.values(), *project.tests.values())
    called = macro_closure(project.macros, {uid for each in resources for uid in each.macros})
    in_use = {macro.name for macro in called}
    for file in workspace.names(project.macro_paths, ".sql"):
        if in_use.isdisjoint(workspace.macros_in(file)):
            yield "macro", file


def _call_of(node: Node, text: str) -> re.Match[str] | None:
    return re.search(rf"""\b(?:ref|source)\s*\([^()]*['"]{re.escape(node.name)}['"]""", text)


def _name_of(node: Node, text: str) -> re.Match[str] | None:
    """A hard-coded name. In a macro, that is more often the DDL that makes the table."""
    name = re.escape(node.identifier)
    return re.search(rf"""(?i)\b(?:from|join)\s+(?:\S+\.)?["`]?{name}\b(?!\.)""", text)


def _use_of(column: str, text: str) -> re.Match[str] | None:
    """In the SQL, or as a string that Jinja may print."""
    in_jinja = re.search(rf"""(?i)\{{[{{%][^}}]*?['"]{re.escape(column)}['"]""", text)
    return next(iter(in_code(word(column), text)), in_jinja)
