"""Derived rules as dbt tests, to show or to write."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import Any

from dbt_bcp.edits.generated_tests.forms import RenderedTest, path_for, tests_key, yaml_data
from dbt_bcp.edits.generated_tests.placement import column_entry
from dbt_bcp.edits.generated_tests.singular import singular_text
from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.yaml.style import Style
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Propagation
from dbt_bcp.rules.render.dbt_test import as_dbt_test
from dbt_bcp.rules.render.english import describe
from dbt_bcp.rules.render.naming import name_for
from dbt_bcp.rules.render.sql import dialect_of

__all__ = ["RenderedTest", "generated_tests", "plan_writes", "yaml_of"]


def generated_tests(project: Project, propagation: Propagation) -> tuple[RenderedTest, ...]:
    """One test for each derived rule, by node and then by name. It reads no file."""
    known = {unique_id: test.name for unique_id, test in project.tests.items()}
    known |= {outcome.unique_id: outcome.name for outcome in propagation.outcomes}

    def names(unique_ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({known.get(unique_id, unique_id) for unique_id in unique_ids}))

    taken = {test.name for test in project.tests.values() if not test.is_generated}
    tests = []
    # Of two rules that want one name, the same one always gets it.
    for derived in sorted(propagation.rules, key=lambda d: (d.severity, d.origins, repr(d.rule))):
        node = project.nodes[derived.node]
        name = next(n for i in count() if (n := name_for(node, derived.rule, i)) not in taken)
        taken.add(name)
        tests.append(
            RenderedTest(
                name=name,
                node=node,
                derived=derived,
                words=describe(derived.rule, project),
                generic=as_dbt_test(node, derived.rule, project, derived.window),
                stamp=Stamp(derived.severity, names(derived.origins), names(derived.catches)),
                path=path_for(node, name, project),
            )
        )
    return tuple(sorted(tests, key=lambda test: (test.node.unique_id, test.name)))


def yaml_of(test: RenderedTest, project: Project) -> str:
    """The test as it would stand under its table; for a singular test, the text of its file."""
    if test.is_singular:
        return singular_text(test)
    data: dict[str, Any] = {tests_key(project): [yaml_data(test, project)]}
    if test.column is not None:
        data = {"columns": [{**column_entry(test.column, dialect_of(project)), **data}]}
    style = Style()
    return style.text(style.lines(data))
