"""A unit test runs one model alone, so it can fail on an edit that changes no table.

Its `given` stands for what the inputs do, and its `overrides` for macros and vars.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.results import Impact, ImpactCode
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import UnitTest
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.code_edits import written_code
from dbt_bcp.state_diff.compare import Difference

_Doubt = tuple[ImpactCode, str, str]  # with its clause and its reason


def outdated_fixtures(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    base, head = difference.base.project, difference.head.project
    for test in head.unit_tests.values():
        uid = test.model or ""
        old = base.nodes.get(difference.predecessors.get(uid, uid))
        if old is None or uid not in difference.edited:
            continue
        new = head.nodes[uid]
        doubts = *_of_inputs(difference, test, old, new), *_of_overrides(difference, test, old, new)
        for code, clause, reason in doubts:
            found = impact_on(test, code, reason, head)
            yield difference.edit_of(uid), replace(found, effect="possible", clause=clause)


def _of_inputs(difference: Difference, test: UnitTest, old: Node, new: Node) -> Iterator[_Doubt]:
    if new.unique_id in difference.leaning:
        reason = f"it mocks the inputs of {new.label}, which now does other work on them"
        yield "test_may_differ", "given", reason
    project = difference.head.project
    was, now = difference.base.relation(old.unique_id), difference.head.relation(new.unique_id)
    scanned = {table.id for table in now.scanned}
    for uid in sorted(scanned.intersection(old.depends_on).difference(new.depends_on)):
        reason = f"it cannot mock {project.label(uid)}, whose name is now hard-coded"
        yield "test_may_differ", "given", reason
    for fixture in test.given:  # dbt fills other fixtures up with NULLs
        if fixture.node and fixture.sql:
            earlier = _named(was, difference.predecessors.get(fixture.node, fixture.node))
            for name in sorted(_named(now, fixture.node) - earlier):
                if not mentions(fixture.sql, name):
                    reason = f"its SQL fixture lacks {name}, which {new.label} now reads"
                    yield "missing_column", "given", reason


def _named(relation: Relation, parent: str) -> set[str]:
    """The columns of one input that a model spells out."""
    columns = (c for use in relation.uses if use.binding != "star" for c in use.columns)
    return {each.column for each in InputFinder(relation).terms(columns) if each.node == parent}


def _of_overrides(difference: Difference, test: UnitTest, old: Node, new: Node) -> Iterator[_Doubt]:
    for key in test.overrides:
        name = key.rpartition(".")[2]
        if name == "is_incremental":
            continue  # both of its branches are compared
        if _uses(name, old, difference.base.project) != _uses(name, new, difference.head.project):
            reason = f"it overrides {key}, which {new.label} no longer uses as it did"
            yield "test_may_differ", "overrides", reason


def _uses(name: str, node: Node, project: Project) -> int:
    """How often its code calls a macro of that name, or has it as a string, as in `var('n')`."""
    word = re.escape(name)
    return len(re.findall(rf"""\b{word}\s*\(|['"]{word}['"]""", written_code(node, project)))
