"""Turns a simulation's plan into edits of the project's SQL, YAML and seed files."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from dbt_bcp.edits.files import FileEdit, read
from dbt_bcp.edits.schema_changes.column_properties import node_edits
from dbt_bcp.edits.schema_changes.column_tests import locate_test, remove_test, rename_in_test
from dbt_bcp.edits.schema_changes.leftovers import leftovers
from dbt_bcp.edits.schema_changes.project_configs import column_types_edits
from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.schema_changes.seeds import edit_seeds
from dbt_bcp.edits.schema_changes.stale_yaml import changed_yaml, new_files
from dbt_bcp.edits.schema_changes.table_names import rename_table
from dbt_bcp.edits.schema_changes.unbuilt_code import unbuilt_mentions
from dbt_bcp.edits.schema_changes.unit_tests_and_semantics import resource_edits
from dbt_bcp.edits.schema_changes.versions import version_edits
from dbt_bcp.edits.workspace import NameTakenError, Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.batch_tests import reads_a_batch
from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.events import RenameTable
from dbt_bcp.evolution.results import Impact, ManualEdit, SimulationFindings
from dbt_bcp.evolution.rewriting.splices import Splice, spliced
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.project.staleness import changed_files


def edit_files(
    project: Project, dialect: Dialect, plan: EditPlan
) -> tuple[SimulationFindings, tuple[FileEdit, ...]]:
    """The edits, and the simulation with its files' line numbers and the edits left to a person."""
    simulation = plan.simulation
    if project.root is None:
        return simulation, ()
    workspace, conflicts = Workspace(project), []
    for uid, splices in plan.code.items():
        try:
            _edit_code(workspace, project.nodes.get(uid) or project.tests[uid], splices)
        except BcpError as error:
            conflicts.append(str(error))
    revision = Revision(project, dialect, plan, workspace)
    _edit_yaml(revision, plan)
    manual, unmentioned = revision.manual, set(simulation.unmentioned)
    if not plan.happened:
        senders = dict.fromkeys(uid for sent in plan.sent.values() for uid in sent)
        in_seeds = edit_seeds(revision, senders)
        for change in plan.changes:
            if (change.node.unique_id, (change.column or "").casefold()) in in_seeds:
                unmentioned.discard(change.index)
            if isinstance(change.event, RenameTable):
                try:
                    manual += rename_table(project, change, change in plan.keeps_name, workspace)
                except NameTakenError as error:
                    conflicts.append(str(error))
    unbuilt = [] if plan.happened else [*unbuilt_mentions(project, plan, workspace)]
    manual += (edit for _, edit in unbuilt)
    edits = workspace.edits()
    if edits and not conflicts:
        changed = (*changed_files(project), *changed_yaml(project), *new_files(project))
        conflicts += map(_stale, dict.fromkeys(changed))
    lines, unedited = _Lines(revision), {edit.unique_id for edit in manual}

    def located(impact: Impact) -> Impact:
        is_left = impact.unique_id in unedited and impact.status in ("rewritten", "absorbed")
        line = lines.of(impact, impact.clause, impact.column)
        return replace(impact, line=line, status="manual" if is_left else impact.status)

    placed = (replace(edit, line=lines.of(edit)) for edit in simulation.manual)
    simulation = replace(
        simulation,
        impacts=tuple(map(located, simulation.impacts)),
        manual=tuple(dict.fromkeys([*placed, *manual])),
        unanalysed=(*simulation.unanalysed, *{u.unique_id: u for u, _ in unbuilt}.values()),
        unmentioned=tuple(sorted(unmentioned)),
        conflicts=(*simulation.conflicts, *conflicts),
    )
    return simulation, () if simulation.vetoes or simulation.conflicts else edits


def _edit_yaml(revision: Revision, plan: EditPlan) -> None:
    project, impacts = revision.project, plan.simulation.impacts
    broken = [
        impact
        for impact in impacts
        if impact.effect == "breaks" and impact.status != "manual" and not impact.package
        if impact.clause not in ("from", "history")
    ]
    keyed = (impact.unique_id for impact in broken if impact.clause == "foreign key")
    reached = dict.fromkeys(uid for sent in plan.sent.values() for uid in sent)
    senders = [uid for uid in reached if any(revision.columns(uid))]
    for uid in dict.fromkeys((*senders, *keyed)):
        node = project.nodes[uid]
        revision.revise(node, node_edits)
        if node.resource_type == "seed" and node.config.get("column_types"):
            revision.revise(node, column_types_edits, revision.workspace.yaml(PROJECT_FILE))
    causes = {(impact.unique_id, plan.changes[impact.event].event.kind) for impact in broken}
    resources = {**project.unit_tests, **project.semantic_models, **project.metrics}
    for uid in dict.fromkeys(impact.unique_id for impact in impacts):
        test = project.tests.get(uid)
        is_renamed = (uid, "rename") in causes
        goes = (uid, "drop") in causes or bool(test and is_renamed and reads_a_batch(test))
        if test and test.generic:
            work = rename_in_test if is_renamed else locate_test
            revision.revise(test, remove_test if goes else work)
        elif test and test.is_generated and goes:
            try:
                revision.workspace.delete(revision.workspace.name(test.path))
            except BcpError as error:
                revision.add_manual(uid, test.path, str(error))
        elif resource := resources.get(uid) or project.exposures.get(uid):
            revision.revise(resource, resource_edits)
    versioned = {project.nodes[uid].name for uid in senders if project.nodes[uid].version}
    for node in project.nodes.values() if versioned else ():
        if node.version and node.name in versioned:
            revision.revise(node, version_edits)
    listed = {edit.unique_id for edit in plan.simulation.manual}
    listed.update({edit.unique_id for edit in revision.manual} - project.nodes.keys())
    for impact in broken:  # what the SQL does not repair must have led to an edit here
        uid = impact.unique_id
        is_config = impact.clause in COLUMN_CONFIGS and not impact.line
        if is_config and (uid, impact.clause) not in revision.lines and uid not in listed:
            revision.add_manual(uid, impact.file, f"adapt its {impact.clause}: {impact.reason}")
        elif _is_yaml(impact.file) and uid not in revision.edited and uid not in listed:
            revision.add_manual(uid, impact.file, f"adapt {impact.name}: {impact.reason}")
    revision.finish()
    for uid in senders:
        revision.manual += list(leftovers(revision, project.nodes[uid]))


def _is_yaml(file: str | None) -> bool:
    return (file or "").endswith((".yml", ".yaml"))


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
    workspace.rewrite(name, lambda text: text.replace(raw, edited))


class _Lines:
    """Finds the line of an impact in its file, from its line in `raw_code`.

    `raw_code` lacks the file's leading blank lines, and a snapshot's is one block of a file.
    """

    def __init__(self, revision: Revision) -> None:
        self._project, self._in_yaml = revision.project, revision.lines
        self._offsets: dict[str, int] = {}

    def of(self, place: Impact | ManualEdit, *keys: str | None) -> int | None:
        unique_id, line = place.unique_id, place.line
        if _is_yaml(place.file):
            return next(
                filter(None, (self._in_yaml.get((unique_id, k)) for k in (*keys, None))), None
            )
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
