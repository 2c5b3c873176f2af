"""Drift: the same code compiles to other SQL, because a var, the target or the warehouse differs.

It is left out of the report only if something in the code explains it, and no name stops binding.
"""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.relation_names import portable_sql
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.changes import ColumnListChange
from dbt_bcp.state_diff.code_edits import differ, tokens


def compiles_otherwise(old: Node, new: Node, base: Project, head: Project) -> bool:
    """Whether the compiled SQL differs in more than layout and the names of relations."""
    if old.compiled_code == new.compiled_code or not (old.compiled_code and new.compiled_code):
        return False
    return differ(portable_sql(old, base), portable_sql(new, head))


def is_only_drift(
    old: Node, new: Node, base: Graph, head: Graph, moves: ColumnListChange, above: Collection[str]
) -> bool:
    """`moves` are how its columns differ, and `above` the names that its parents changed."""
    uid = new.unique_id
    return (
        (_may_drift(old, base.project) or _may_drift(new, head.project))
        and not stops_binding(base.relation(old.unique_id), head.relation(uid), above)
        and not _is_named_below(head, uid, {*moves.dropped, *moves.renamed}.difference(above))
    )


def _may_drift(node: Node, project: Project) -> bool:
    """Whether its code reads a var, the run, the target or the warehouse."""
    origin = provenance(node, project)
    return bool(origin.spans or origin.variables or origin.introspects)


def stops_binding(before: Relation, after: Relation, inherited: Collection[str]) -> bool:
    """Whether the SQL has a new fault, other than by the `inherited` columns of its parents."""

    def unbound(relation: Relation) -> set[str]:
        uses = (use for use in relation.uses if use.binding in ("missing", "conflict"))
        return {*relation.faults, *(use.name for use in uses if use.name not in inherited)}

    return bool(unbound(after) - unbound(before))


def _is_named_below(head: Graph, uid: str, columns: Collection[str]) -> bool:
    """Whether the SQL or a test of a model or of its descendants has one of these names."""
    project, names = head.project, {column.casefold() for column in columns}
    if not names:
        return False
    below = project.descendants(uid) - {uid}
    readers: list[Node | DataTest] = [project.nodes[each] for each in below]
    dependents = {each for node in (uid, *below) for each in project.dependents(node)}
    readers += (project.tests[each] for each in dependents if each in project.tests)
    texts = (f"{r.compiled_code} {getattr(r, 'column_name', '')}".casefold() for r in readers)
    suspects = (text for text in texts if any(name in text for name in names))
    return any(word.strip('"') in names for text in suspects for word in tokens(text))
