"""A unit test puts a CTE in the place of each input, so it needs rows for each, and no table."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.evolution.results import Impact
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.parsing import parse
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import UnitTest, macro_closure
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference


def missing_givens(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """Of the inputs that the branch adds to a model, or takes from its test."""
    base, head = difference.base.project, difference.head.project
    for uid, test in head.unit_tests.items():
        old = base.unit_tests.get(uid)
        known = _lacking(old, base) if old else []
        for parent in _lacking(test, head):
            if test.model is None or difference.predecessors.get(parent, parent) in known:
                continue
            reason = f"it has no `given` for {head.label(parent)}"
            found = impact_on(test, "missing_table", reason, head)
            axioms = difference.head.relation(test.model).axioms
            is_read = any(isinstance(a, Scan) and a.relation.id == parent for a in axioms)
            is_sure = is_read and all(fixture.node for fixture in test.given)
            found = replace(found, clause="given", effect="breaks" if is_sure else "possible")
            yield _cause(difference, test, test.model), found


def needed_tables(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """The unit tests whose model has come to need an input's table."""
    base, head = difference.base, difference.head
    for uid, test in head.project.unit_tests.items():
        old = base.project.unit_tests.get(uid)
        reasons = [*_needs(test, head)]
        known = [*_needs(old, base)] if old and reasons else []
        for reason in reasons[len(known) :]:
            found = impact_on(test, "missing_table", reason, head.project)
            model = test.model or ""
            is_edited = model in difference.compared
            cause = difference.edit_of(model) if is_edited else _cause(difference, test, model)
            yield cause, replace(found, effect="possible")


def _needs(test: UnitTest, graph: Graph) -> Iterator[str]:
    project = graph.project
    if (model := project.nodes.get(test.model or "")) is None:
        return
    overridden = {name.rpartition(".")[2] for name in test.overrides} - {"is_incremental"}
    called = {macro.name for macro in macro_closure(project.macros, model.macros)}
    if overridden.isdisjoint(called) and provenance(model, project).introspects:
        yield f"{model.label} looks up a table, and the test overrides no macro of it"
    for name in _own_names_as_qualifiers(model, graph):
        yield f"{model.label} qualifies a column with {name}, but its fixture has another name"


def _own_names_as_qualifiers(model: Node, graph: Graph) -> list[str]:
    """The `stg` of `select stg.id from {{ ref('stg') }}`."""
    dialect, sql = graph.dialect, model.compiled_code or ""
    parents = (graph.project.nodes[uid] for uid in graph.project.parents(model.unique_id))
    names = {dialect.normalize(parent.identifier) for parent in parents}
    if not any(re.search(rf'(?i){re.escape(name)}["`\]]?\s*(?:\.|/\*|--)', sql) for name in names):
        return []  # which spares the lowering of each model that has a unit test
    relation = graph.relation(model.unique_id)
    names &= {use.qualifier for use in relation.uses}
    if relation.opaque or not names:
        return []
    trees = parse(sql, dialect)
    tables = (table for tree in trees for table in tree.find_all(exp.Table))
    return sorted(
        {
            name
            for table in tables
            if table.db and not table.alias and (name := dialect.normalize(table.name)) in names
            if any(dialect.normalize(c.table) == name for c in _columns_beside(table))
        }
    )


def _columns_beside(table: exp.Table) -> Iterator[exp.Column]:
    select = table.parent_select
    return (c for c in (select.find_all(exp.Column) if select else ()) if c.parent_select is select)


def _lacking(test: UnitTest, project: Project) -> list[str]:
    given = {fixture.node for fixture in test.given}
    return [parent for parent in project.parents(test.model or "") if parent not in given]


def _cause(difference: Difference, test: UnitTest, model: str) -> NodeChange:
    label = difference.head.project.label(model)
    own = NodeChange(unique_id=model, name=label, action="change", part="test", before=test.name)
    return next((change for change in difference.changes if change.unique_id == model), own)
