"""Drift: the same code compiles to other SQL, because a var, the target or the warehouse differs.

It is left out of the report only if something in the code explains it, no edit outside the code
does, and no name stops binding.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.relation_names import portable_sql, template_code
from dbt_bcp.project.jinja.variables import reads_templated_var
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure
from dbt_bcp.state_diff.changes import ColumnListChange
from dbt_bcp.state_diff.code_edits import differ, tokens

_OWN_NAME = re.compile(r"\b(?:this|model)\.(?:name|identifier|table|alias)\b")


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
        and not _reads_an_edit(old, new, head.project)
        and not prints_a_new_name(old, new, head.project)
        and not _dispatches_otherwise(old, new, base.project, head.project)
        and not stops_binding(base.relation(old.unique_id), head.relation(uid), above)
        and not _is_named_below(head, uid, {*moves.dropped, *moves.renamed}.difference(above))
    )


def changed_vars(old: Node, new: Node, base: Project, head: Project) -> set[str]:
    """The vars that explain a model's drift, as far as that can be told from the target's part."""
    was, now = provenance(old, base), provenance(new, head)
    printed = (
        {(s.label, (node.compiled_code or "")[s.start : s.end]) for s in origin.spans if s.jinja}
        for node, origin in ((old, was), (new, now))
    )
    names = {name for name, _ in set.symmetric_difference(*printed)}
    by_target = any(span.kind == "environment" for span in (*was.spans, *now.spans))
    if not (names or by_target or was.introspects or now.introspects):
        names = {*was.variables, *now.variables}
    return {name for name in names if not reads_templated_var(f"var('{name}')", head)}


def prints_a_new_name(old: Node, new: Node, project: Project) -> bool:
    """Whether it has its own name as a value, and an edit gave it another."""
    if (old.name, old.config.get("alias")) == (new.name, new.config.get("alias")):
        return False
    sql = new.compiled_code or ""
    is_in_a_string = f"{new.name}'" in sql or f"{new.identifier}'" in sql
    return is_in_a_string and bool(_OWN_NAME.search(template_code(new, project)))


def _may_drift(node: Node, project: Project) -> bool:
    """Whether its code reads a var, the run, the target or the warehouse."""
    origin = provenance(node, project)
    return bool(origin.spans or origin.variables or origin.introspects)


def _reads_an_edit(old: Node, new: Node, project: Project) -> bool:
    """Whether its Jinja may read what a YAML file says otherwise, as `config.get('meta')` does."""
    code = template_code(new, project)
    fields = (field for field in ("meta", "tags", "columns") if re.search(rf"\b{field}\b", code))
    keys = re.findall(r"""\bconfig\.(?:get|require)\(\s*['"](\w+)""", code)
    return any(getattr(old, field) != getattr(new, field) for field in fields) or any(
        old.config.get(key) != new.config.get(key) for key in keys
    )


def _dispatches_otherwise(old: Node, new: Node, base: Project, head: Project) -> bool:
    """Whether a call reaches another package's macro, as it may under a new `dispatch`."""

    def packages(node: Node, project: Project) -> dict[str, str]:
        called = macro_closure(project.macros, node.macros)
        return {m.name.rpartition("__")[2]: m.package for m in called if "__" in m.name}

    was, now = packages(old, base), packages(new, head)
    return any(was[name] != now[name] for name in was.keys() & now.keys())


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
