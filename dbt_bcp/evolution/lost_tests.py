"""The tests whose guarantees an event takes away, and the tests that may have rested on them."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.events import ChangeConstraint, DropColumn, DropConstraint
from dbt_bcp.project.project import Project


def removed_facts(
    project: Project, plan: EditPlan
) -> Iterator[tuple[int, frozenset[str], frozenset[str]]]:
    """For each such event: its index, the tests that go, and those on models that it reaches."""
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
            resting = frozenset(test.unique_id for test, _ in tests) - gone
        else:  # a match that is lost shows in no column
            below = project.descendants(change.node.unique_id)
            resting = frozenset(
                t for uid in below for t in project.dependents(uid) if t in project.tests
            )
        if facts and resting:
            yield change.index, facts, resting
