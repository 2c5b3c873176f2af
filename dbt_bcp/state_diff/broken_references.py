"""Find the references that the branch breaks, and that no simulated event shows.

They are columns that do not resolve, and hard-coded names of dropped or renamed tables. dbt itself
refuses a `ref()` to nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.binding_faults import new_faults, unbound
from dbt_bcp.evolution.decisions import owners
from dbt_bcp.evolution.event_resolution import normalized
from dbt_bcp.evolution.events import AddColumn, ChangeRows, DropTable, RenameColumn, RenameTable
from dbt_bcp.evolution.policies import Policies
from dbt_bcp.evolution.results import Impact, ImpactCode, ManualEdit, PathStep, SimulationFindings
from dbt_bcp.evolution.rewriting.verification import repeated_columns
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lowering.invalid_sql import DOUBTFUL
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.config.settings import Config
from dbt_bcp.project.jinja.branches import Branches, branches
from dbt_bcp.project.jinja.paired_branches import STAND_IN
from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.other_targets import referring_elsewhere
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Resource
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.missing_columns import (
    faults_of_contract,
    faults_of_test,
    other_types,
    unstored_reads,
)
from dbt_bcp.state_diff.stale_lists import unless_stale
from dbt_bcp.state_diff.unfolding import query_of

Causes = tuple[tuple[int, ...], ...]  # for each event, indexes into `Difference.changes`
_LATER = "on an incremental run, "
_CLASHES = ("ambiguous_column", "duplicate_column", "ungrouped_column")


def with_dangling(
    difference: Difference,
    simulation: SimulationFindings,
    causes: Causes,
    more: Iterable[tuple[int, Impact]] = (),
) -> tuple[SimulationFindings, Causes]:
    """The simulation with an impact for each such reference, and an event for its cause."""
    events, impacts = list(simulation.events), list(simulation.impacts)
    explained = {impact.unique_id for impact in impacts if impact.effect == "breaks"}
    certain = {change.unique_id for change in difference.changes if not change.is_doubtful}
    for index, found in (*_dangling(difference), *more):
        is_certain = difference.changes[index].unique_id in certain
        impact = found if is_certain else replace(found, effect="possible")
        if impact.unique_id not in explained:
            if (index,) not in causes:
                change = difference.changes[index]
                events.append(replace(change.event or ChangeRows(""), node=change.name))
                causes += ((index,),)
            impacts.append(replace(impact, event=causes.index((index,))))
    manual = (
        ManualEdit(
            unique_id=i.unique_id, file=i.file, line=i.line, instruction=f"adapt it: {i.reason}"
        )
        for i in impacts[len(simulation.impacts) :]
        if i.effect == "breaks"
    )
    simulation = replace(simulation, manual=(*simulation.manual, *manual))
    return replace(simulation, events=tuple(events), impacts=tuple(impacts)), causes


def _dangling(difference: Difference) -> Iterator[tuple[int, Impact]]:
    base, head = difference.base, difference.head
    unchecked, tests = set(difference.edited), dict[str, list[DataTest]]()
    told: set[Impact] = set()
    for test in head.project.tests.values():
        tests.setdefault(test.name, []).append(test)
    for index, change in enumerate(difference.changes):
        uid, event = change.unique_id, change.event
        old = base.project.nodes.get(difference.predecessors.get(uid, uid))
        found: list[Impact] = []
        if old and isinstance(event, (DropTable, RenameTable)) and change.evidence != "catalog":
            found += _table(base, head, old, head.project.nodes.get(uid))
        if old and change.part == "location":
            found += _outside_readers(head.project, old, head.project.nodes[uid])
        if change.part in ("contract", "constraint", "model") and uid in head.project.nodes:
            impacts = _contract(difference, old, head.project.nodes[uid])
            found += (impact for impact in impacts if impact not in told)
            told.update(found)
        if change.part == "test" and change.action != "drop":
            for test in tests.get(change.before or change.after or "", ()):
                earlier = base.project.tests.get(test.unique_id)
                if not (earlier and any(faults_of_test(base, earlier))):
                    found += (impact_on(test, *f, head.project) for f in faults_of_test(head, test))
        if isinstance(event, (AddColumn, RenameColumn)):
            name = event.to if isinstance(event, RenameColumn) else event.column
            clashes = _clashes(difference, uid, normalized(name, head.dialect))
            found += (impact for impact in clashes if impact not in told)
            told.update(found)
        if uid in unchecked:
            unchecked.remove(uid)
            before = base.relation(old.unique_id) if old else None
            found += _unbound(base, head, head.project.nodes[uid], before)
            found += _unstored(base, head, old, head.project.nodes[uid])
            if not (old and old.keeps_history):
                found += _unbound_on_later_runs(head, head.project.nodes[uid], [*found])
            if old:
                found += _unbound_elsewhere(difference, old, head.project.nodes[uid], [*found])
        yield from ((index, impact) for impact in unless_stale(found, head))


def _contract(difference: Difference, old: Node | None, node: Node) -> Iterator[Impact]:
    head = difference.head
    known = set(faults_of_contract(difference.base, old)) if old else set()
    for fault in faults_of_contract(head, node):
        if fault not in known:
            yield impact_on(node, "contract_mismatch", fault, head.project)
    if not (old and old.contract_enforced):  # or else a new type is simulated
        for doubt in other_types(head, node):
            found = impact_on(node, "contract_mismatch", doubt, head.project)
            yield replace(found, effect="possible")


def _unbound(base: Graph, head: Graph, node: Node, before: Relation | None) -> Iterator[Impact]:
    now, project = head.relation(node.unique_id), head.project
    if before is not None and before.opaque:
        return  # what was wrong before cannot be told from what is new
    known = {reason for _, _, reason in _unresolved(base, before)} if before else set()
    for use, code, reason in _unresolved(head, now):
        if reason not in known:
            known.add(reason)
            yield _at(
                use, impact_on(node, code, reason, project), code != "not_in_catalog", project
            )
    yield from _refused(head, node, before)
    for name in _lost_table_names(before, now, node.compiled_code or "") if before else ():
        reason = f"it still names {name}, which is no longer a CTE or a table's alias"
        yield impact_on(node, "missing_table", reason, project)
    for name in sorted(repeated_columns(now) - (repeated_columns(before) if before else set())):
        found = impact_on(node, "duplicate_column", f"it has two columns {name}", project)
        yield replace(found, effect="possible")
    for fault in now.faults:
        if before is None or fault not in before.faults:
            found = impact_on(node, "invalid_sql", fault, project)
            yield replace(found, effect="possible") if fault in DOUBTFUL else found


def _unstored(base: Graph, head: Graph, old: Node | None, new: Node) -> Iterator[Impact]:
    """A build from scratch does not show these. Those of a dropped column are simulated."""
    known = {*unstored_reads(base, old), *_columns(base, old)} if old else set()
    for name in sorted({*unstored_reads(head, new)} - known):
        reason = (
            f"an incremental run looks for {name} in its own table, but it does not select that"
        )
        yield impact_on(new, "missing_column", reason, head.project)


def _columns(graph: Graph, node: Node) -> list[str]:
    return [field.name for field in graph.relation(node.unique_id).schema.fields]


def _unbound_on_later_runs(head: Graph, node: Node, told: Iterable[Impact]) -> Iterator[Impact]:
    """A model's first build is a full one, so its second is the first to fail."""
    runs = branches(node, head.project) if node.materialized == "incremental" else None
    if not isinstance(runs, Branches) or runs.lacks_a_part or runs.incremental == runs.full:
        return
    reasons = {impact.reason for impact in told}
    later = query_of(head, node).with_sql(runs.incremental.sql)
    for impact in _unbound(later.graph, later.graph, later.node, head.relation(node.unique_id)):
        if impact.reason not in reasons:
            yield replace(impact, reason=_LATER + impact.reason)


def _unbound_elsewhere(
    difference: Difference, old: Node, new: Node, told: Iterable[Impact]
) -> Iterator[Impact]:
    """What no longer binds in a branch that this compile skipped."""
    reasons = {impact.reason.removeprefix(_LATER) for impact in told}
    queries = query_of(difference.base, old), query_of(difference.head, new)
    for pair in sorted(difference.branches.get(new.unique_id, ()), key=lambda p: not p.is_sure):
        was, now = queries[0].with_sql(pair.before), queries[1].with_sql(pair.after)
        for impact in _unbound(was.graph, now.graph, now.node, was.relation):
            if impact.reason not in reasons and STAND_IN not in impact.reason.lower():
                reasons.add(impact.reason)
                effect = impact.effect if pair.is_sure else "possible"
                reason = f"in a branch that this compile skipped, {impact.reason}"
                yield replace(impact, effect=effect, reason=reason)


def _lost_table_names(before: Relation, now: Relation, sql: str) -> list[str]:
    """Lowering takes a lost CTE for a hard-coded table, and the `o` of `o.id` for a struct."""
    had, has = before.scanned, now.scanned
    ctes = {table.name for table in had if table.is_inline}
    ctes -= {table.name for table in had if not table.is_inline}
    aliases = {use.qualifier for use in before.uses} - {use.name for use in before.uses}
    aliases -= {name for select in now.positions.selects for name in select.tables}
    aliases -= {field.name for table in has for field in table.schema.fields}
    lost = {table.name for table in has if table.kind == "external"} & ctes
    dotted = (use for use in now.uses if use.start >= 0 and sql[use.end : use.end + 1] == ".")
    return sorted(lost | {use.name for use in dotted if use.name in aliases})


def _refused(head: Graph, node: Node, before: Relation | None) -> Iterator[Impact]:
    for fault in new_faults(before, head.relation(node.unique_id), head.dialect):
        found = impact_on(node, fault.code, fault.problem, head.project)
        yield _at(fault.use, found, fault.is_certain, head.project)


def _clashes(difference: Difference, uid: str, name: str) -> Iterator[Impact]:
    """What a name that a node gains breaks in the unedited models that it reaches."""
    base, head, moves = difference.base, difference.head, difference.moves
    for reader in sorted(head.project.descendants(uid) - difference.edited):
        node = head.project.nodes.get(reader)
        if node is None or reader not in base.project.nodes or reader in difference.drift:
            continue
        if any(name in moves[parent].names for parent in node.depends_on if parent in moves):
            found = _unbound(base, head, node, base.relation(reader))
            yield from (impact for impact in found if impact.code in _CLASHES and impact.clause)


def _at(use: Use, impact: Impact, is_certain: bool, project: Project) -> Impact:
    node = project.nodes[impact.unique_id]
    place = align(node, project).locate(use.start, use.end).place if use.start >= 0 else None
    return replace(
        impact,
        effect="breaks" if is_certain else "possible",
        column=use.name,
        clause=use.clause,
        line=place.line + _lines_above(node, project) if place else None,
    )


def _lines_above(node: Node, project: Project) -> int:
    """How many lines of a node's file come before its `raw_code`."""
    path = readable_path(project, node.package, node.path)
    lines = (
        path.read_bytes().decode(errors="replace").splitlines() if path and path.is_file() else []
    )
    first = node.raw_code.splitlines()[0].strip()
    return next((number for number, line in enumerate(lines) if first in line), 0)


def _unresolved(graph: Graph, relation: Relation) -> Iterator[tuple[Use, ImpactCode, str]]:
    """The names that match no column or several, or that the catalog does not list."""
    finder = InputFinder(relation)
    for use in relation.uses:
        if fault := unbound(use):
            yield use, fault.code, fault.problem
        elif use.binding in ("column", "ambiguous"):
            inputs = (i for i in finder.terms(use.columns) if i.column == use.name)
            schemas = [graph.relation(found.node).schema for found in inputs]
            if schemas and not any(
                s.is_open or s.known(use.name) or s.is_hinted(use.name) for s in schemas
            ):
                yield use, "not_in_catalog", f"the catalog has no column {use.name}"


def _table(base: Graph, head: Graph, old: Node, new: Node | None) -> Iterator[Impact]:
    """The impacts of a dropped or renamed table: its own veto, and hard-coded readers."""
    project, name, start = head.project, old.identifier.lower(), PathStep(old.unique_id, old.label)
    # The head lacks the node's `meta`, so ask the base. The head's config cannot name the node.
    policies = Policies(replace(base.project, config=Config()))
    applied = policies.prevailing("rename_table" if new else "drop_table", old.unique_id)
    if applied.policy == "block":
        own = impact_on(new or old, "event_target", "its own policy forbids this", project)
        stated = {"policy_level": applied.level, "policy_origin": applied.origin}
        yield replace(own, effect="changes", status="vetoed", policy="block", **stated)
    if new is None or new.label != old.label:
        yield from _readers_elsewhere(project, old)
    if new and new.identifier.lower() == name:
        return
    for uid, node in project.nodes.items():
        if uid in base.project.nodes and name in (node.compiled_code or "").lower():
            was_read = any(read.id == old.unique_id for read in base.relation(uid).scanned)
            unknown = (
                read.name.lower() for read in head.relation(uid).scanned if read.kind == "external"
            )
            if was_read and any(table.rpartition(".")[2] == name for table in unknown):
                reason = f"it names the table {old.identifier}, which dbt no longer knows"
                found = impact_on(node, "missing_table", reason, project)
                yield replace(found, clause="from", path=(start,))
    yield from _outside_readers(project, old, new) if new else ()


def _readers_elsewhere(project: Project, old: Node) -> Iterator[Impact]:
    """dbt refuses a `ref()` to nothing only on a target that runs it."""
    for resource in referring_elsewhere(old, project):
        reason = f"on another target it may read {old.label}, which dbt no longer knows"
        found = impact_on(resource, "missing_table", reason, project)
        yield replace(found, effect="possible", path=(PathStep(old.unique_id, old.label),))


def _outside_readers(project: Project, old: Node, new: Node) -> Iterator[Impact]:
    start = PathStep(old.unique_id, old.label)
    for uid in project.dependents(new.unique_id):
        if exposure := project.exposures.get(uid):
            reason = f"it may still read the table {old.identifier}"
            found = impact_on(exposure, "missing_table", reason, project)
            yield replace(found, effect="possible", path=(start,))


def impact_on(resource: Resource, code: ImpactCode, reason: str, project: Project) -> Impact:
    """A break that a person must repair."""
    return Impact(
        event=0,
        unique_id=resource.unique_id,
        name=resource.label,
        resource_type=resource.unique_id.partition(".")[0],
        effect="breaks",
        reason=reason,
        code=code,
        file=resource.path,
        package=resource.package if project.is_installed(resource.package) else None,
        status="manual",
        owners=owners(resource),
    )
