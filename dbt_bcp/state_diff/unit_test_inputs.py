"""dbt refuses a unit test that gives no rows for one of its model's inputs."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import UnitTest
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


def _lacking(test: UnitTest, project: Project) -> list[str]:
    given = {fixture.node for fixture in test.given}
    return [parent for parent in project.parents(test.model or "") if parent not in given]


def _cause(difference: Difference, test: UnitTest, model: str) -> NodeChange:
    label = difference.head.project.label(model)
    own = NodeChange(unique_id=model, name=label, action="change", part="test", before=test.name)
    return next((change for change in difference.changes if change.unique_id == model), own)
