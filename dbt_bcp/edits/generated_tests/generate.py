"""Turns derived rules into named dbt tests. `writes.py` puts them into the project."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest, path_for, singular_path
from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Propagation
from dbt_bcp.rules.render.dbt_test import as_dbt_test
from dbt_bcp.rules.render.english import describe
from dbt_bcp.rules.render.naming import name_for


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
        generic = as_dbt_test(node, derived.rule, project, derived.window)
        path = path_for(node, name, project) if generic.is_usable else singular_path(name, project)
        tests.append(
            RenderedTest(
                name=name,
                node=node,
                derived=derived,
                words=describe(derived.rule, project),
                generic=generic,
                stamp=Stamp(derived.severity, names(derived.origins), names(derived.catches)),
                path=path,
            )
        )
    return tuple(sorted(tests, key=lambda test: (test.node.unique_id, test.name)))
