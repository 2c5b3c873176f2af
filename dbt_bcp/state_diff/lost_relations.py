"""What needs a model's relation where it was, and cannot follow it into a CTE or another place."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.calls import calls
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.jinja.expressions import string
from dbt_bcp.project.jinja.parser import Tag, walk
from dbt_bcp.project.jinja.prefilters import INTROSPECTING_NAMES
from dbt_bcp.project.jinja.taint import is_of_own_table
from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import SemanticModel, UnitTest
from dbt_bcp.project.yaml_sql import spelling_out
from dbt_bcp.propagation.twins import built_by, same_table
from dbt_bcp.state_diff.code_edits import written_code
from dbt_bcp.state_diff.hazards import Hazard, in_hook
from dbt_bcp.state_diff.hook_statements import HookStatements

_QUERIES = re.compile(r"\b(?:run_query|statement)\s*\(|\)\s*\.(?:database|schema|identifier)\b")
_DECIDE = ("if", "elif", "for")
_LOOKS_UP = re.compile(rf"\b(?:{INTROSPECTING_NAMES})\b")


def hazards_of_a_cte(new: Node, project: Project, hooks: HookStatements) -> Iterator[Hazard]:
    """dbt puts an ephemeral model into the SELECT of a reader, and nowhere else."""
    gone = f"{new.label}, which is now ephemeral"
    for owner, statement in hooks.naming(new):
        if statement.refers_to(new):
            problem, is_sure = f"refers to {gone}", statement.is_certain
            yield in_hook(owner, new, statement, "missing_table", problem, is_sure)
    for reader in map(project.by_id.__getitem__, project.dependents(new.unique_id)):
        if isinstance(reader, SemanticModel):
            yield Hazard(reader, "missing_table", f"it queries {gone}")
        elif isinstance(reader, Node) and reader.language != "sql":
            yield Hazard(reader, "missing_table", f"a Python model cannot read {gone}", True)
        elif isinstance(reader, CodeResource) and _may_look_up(reader, new, project):
            yield Hazard(reader, "missing_table", f"its Jinja may ask the warehouse for {gone}")
    for test in project.unit_tests.values():
        if _takes_types_from(test, new):  # it runs only while the old table is left over
            reason = f"its `given` needs `format: sql` for {gone}"
            yield Hazard(test, "missing_table", reason, clause="given")


def _takes_types_from(test: UnitTest, node: Node) -> bool:
    return any(each.node == node.unique_id and each.format != "sql" for each in test.given)


def _may_look_up(reader: CodeResource, node: Node, project: Project) -> bool:
    code, lookups = written_code(reader, project), column_lookups(reader, project)
    if _QUERIES.search(code):
        return True
    if lookups.stars and not lookups.has_others:
        return any(star.parent == node.unique_id for star in lookups.stars.values())
    return bool(_LOOKS_UP.search(code))


def hazards_of_a_move(
    old: Node, new: Node, base: Graph, head: Graph, hooks: HookStatements
) -> Iterator[Hazard]:
    """The old relation stays behind, so whatever spells out its name reads stale rows, or none."""
    left = f"the table {old.identifier}, which dbt no longer builds there"
    for owner, statement in hooks.naming(old):
        if statement.spells_out(old):
            yield in_hook(owner, new, statement, "missing_table", f"may name {left}")
    if old.identifier.lower() != new.identifier.lower():
        for piece in spelling_out(old.identifier, head.project):
            yield Hazard(piece.resource, "missing_table", f"its {piece.clause} may name {left}")
    nodes, name = head.project.nodes, old.identifier.lower()
    followed = _declaring(new, head.project)
    for uid in _declaring(old, base.project):
        if uid in nodes and uid not in followed:
            yield Hazard(nodes[uid], "missing_table", f"it is {left}")
    for uid, node in nodes.items():
        if node is new or uid not in base.project.nodes:
            continue
        if name in node.raw_code.lower() and _reads_by_name(node, old, base, head):
            yield Hazard(node, "missing_table", f"it names {left}", clause="from")


def lost_references(old: Node, new: Node, base: Graph, head: Graph) -> Iterator[Hazard]:
    """A table's name in the place of its `ref()` reads the same rows, but not in every build."""
    for uid in sorted(_spelled_out(new, head) - _spelled_out(old, base)):
        reason = f"it names the table of {head.project.label(uid)} without a ref()"
        reason += ", so dbt may build it too early, and every target reads the same table"
        yield Hazard(new, "missing_table", reason, clause="from")


def unrecorded_references(
    old: Node | None, new: Node, base: Project, head: Project
) -> Iterator[Hazard]:
    """dbt parses a model as a full run, and then refuses a `ref()` that it did not see."""
    if old and (old.raw_code, old.depends_on) == (new.raw_code, new.depends_on):
        return
    known = _only_in_later_runs(old, base) if old else {}
    for uid, is_certain in _only_in_later_runs(new, head).items():
        if uid not in known:
            reason = f"only its incremental runs refer to {head.label(uid)}"
            reason += ", and dbt refuses that without a `-- depends_on:` hint"
            yield Hazard(new, "missing_table", reason, is_certain)


def _only_in_later_runs(node: Node, project: Project) -> dict[str, bool]:
    """Each such parent, and whether every incremental run asks for it."""
    found: dict[str, bool] = {}
    for call in calls(node, project, "ref") if node.materialized == "incremental" else ():
        if not (call.arguments and any(is_of_own_table(each.label) for each in call.control)):
            continue
        arguments = ", ".join(map("".join, call.arguments))
        uid = resolve_reference(f"ref({arguments})", project.nodes.values())
        if uid and uid not in (node.unique_id, *node.depends_on) and string(call.arguments[0]):
            tags = (part for part in walk(call.parts) if isinstance(part, Tag))
            conditions = {"".join(tag.tokens) for tag in tags if tag.keyword in _DECIDE}
            is_plain = conditions == {"is_incremental()"} and arguments in node.raw_code
            found[uid] = found.get(uid, False) or is_plain
    return found


def _spelled_out(reader: Node, graph: Graph) -> set[str]:
    scanned = graph.relation(reader.unique_id).scanned
    built = {table.id for table in scanned if table.is_node and table.kind != "source"}
    return built.difference(reader.depends_on, reader.injected_ctes)


def _declaring(node: Node, project: Project) -> list[str]:
    """The sources that name the table of a model or a seed."""
    built = (uid for uid, builder in built_by(project).items() if builder == node.unique_id)
    return [uid for uid in (*same_table(node.unique_id, project), *built) if uid != node.unique_id]


def _reads_by_name(reader: Node, old: Node, base: Graph, head: Graph) -> bool:
    was, now = (graph.relation(reader.unique_id).scanned for graph in (base, head))
    unknown = (each.name.lower().rpartition(".")[2] for each in now if each.kind == "external")
    return any(each.id == old.unique_id for each in was) and old.identifier.lower() in unknown
