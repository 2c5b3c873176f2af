"""The tests that an event removes, and the downstream tests that they may have covered."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.events import ChangeConstraint, DropColumn, DropConstraint
from dbt_bcp.project.project import Project


def removed_facts(
    project: Project, plan: EditPlan
) -> Iterator[tuple[int, frozenset[str], frozenset[str]]]:
    """For each such event: its index, the tests that go, and the tests that may rely on them."""
    for change in plan.changes:
        if not isinstance(change.event, (DropColumn, DropConstraint, ChangeConstraint)):
            continue
        impacts = (impact for impact in plan.simulation.impacts if impact.event == change.index)
        tests = [
            (project.tests[i.unique_id], i.effect) for i in impacts if i.unique_id in project.tests
        ]
        gone = {test.unique_id for test, effect in tests if effect != "possible"}
        facts = frozenset(
            test.unique_id
            for test, _ in tests
            if test.unique_id in gone and test.severity == "error" and not test.is_generated
        )
        if isinstance(change.event, DropColumn):
            dependent = frozenset(test.unique_id for test, _ in tests) - gone
        else:  # a lost constraint can change what a join matches, so any test below may need it
            below = project.descendants(change.node.unique_id)
            dependent = frozenset(
                t for uid in below for t in project.dependents(uid) if t in project.tests
            )
        if facts and dependent:
            yield change.index, facts, dependent
