"""A simulation's plan as edits of the project's files."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from dbt_bcp.edits.column_properties import Properties
from dbt_bcp.edits.files import FileEdit, read
from dbt_bcp.edits.seeds import edit_seeds
from dbt_bcp.edits.table_names import rename_table
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import RenameTable
from dbt_bcp.evolution.impact import Impact, ManualEdit, Simulation
from dbt_bcp.evolution.ledger import Plan
from dbt_bcp.evolution.rewriting.splices import Splice, spliced
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.freshness import changed_files
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project


def edit_files(
    project: Project, dialect: Dialect, plan: Plan
) -> tuple[Simulation, tuple[FileEdit, ...]]:
    """The edits, and the simulation with its files' own lines and with what could not be edited."""
    simulation = plan.simulation
    if project.root is None:
        return simulation, ()
    workspace, conflicts = Workspace(project), []
    manual: list[ManualEdit] = []
    for uid, splices in plan.code.items():
        resource = project.nodes.get(uid) or project.tests[uid]
        try:
            _edit_code(workspace, resource, splices)
        except BcpError as error:
            conflicts.append(str(error))
    properties = Properties(project, dialect, plan, workspace)
    manual += properties.edit()
    manual += edit_seeds(project, plan, workspace)
    for change in plan.changes:
        if isinstance(change.event, RenameTable):
            manual += rename_table(
                project, change, change in plan.keeps_name, plan.happened, workspace
            )
    edits = workspace.edits()
    if edits and not conflicts:
        conflicts += [_stale(path) for path in changed_files(project)]
    offsets = _LineOffsets(project)
    unedited = {edit.unique_id for edit in manual}

    def located(impact: Impact) -> Impact:
        line = properties.line(impact) or offsets.line(impact.unique_id, impact.line)
        is_left = impact.unique_id in unedited and impact.status in ("rewritten", "absorbed")
        return replace(impact, line=line, status="manual" if is_left else impact.status)

    placed = (
        replace(m, line=offsets.line(m.unique_id, m.line) or properties.first_line(m))
        for m in simulation.manual
    )
    simulation = replace(
        simulation,
        impacts=tuple(map(located, simulation.impacts)),
        manual=tuple(dict.fromkeys([*placed, *manual])),
        conflicts=(*simulation.conflicts, *conflicts),
    )
    return simulation, () if simulation.vetoes or simulation.conflicts else edits


def _stale(path: str) -> str:
    return f"{path} changed since the compile. Run `dbt compile`, then this again."


def _edit_code(workspace: Workspace, resource: Node | DataTest, splices: Sequence[Splice]) -> None:
    name = workspace.name(resource.path)
    text = (workspace.content(name) or b"").decode(errors="surrogateescape")
    raw = resource.raw_code
    edited = spliced(raw, splices)
    if raw not in text:  # git may have given the file other line ends since
        ending = "\r\n" if "\r\n" in text else "\n"
        raw, edited = (t.replace("\r\n", "\n").replace("\n", ending) for t in (raw, edited))
    if text.count(raw) != 1:
        raise BcpError(_stale(name))
    workspace.overwrite(name, text.replace(raw, edited).encode(errors="surrogateescape"))


class _LineOffsets:
    """`raw_code` lacks its file's leading blank lines, and a snapshot's is one block of a file."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._offsets: dict[str, int] = {}

    def line(self, unique_id: str, line: int | None) -> int | None:
        resource = self._project.nodes.get(unique_id) or self._project.tests.get(unique_id)
        if line is None or resource is None:
            return line
        if unique_id not in self._offsets:
            path = readable_path(self._project, resource.package, resource.path)
            content = read(path) if path and path.is_file() else None
            text = (content or b"").decode(errors="replace").replace("\r\n", "\n")
            start = text.find(resource.raw_code.replace("\r\n", "\n"))
            self._offsets[unique_id] = text.count("\n", 0, max(start, 0))
        return line + self._offsets[unique_id]
