"""Turns derived rules into named dbt tests. `writes.py` puts them into the project."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, count

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest, singular_path
from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Propagation
from dbt_bcp.rules.render.naming import name_for
from dbt_bcp.rules.render.sql import dialect_of


def generated_tests(
    project: Project, propagation: Propagation, own_files: bool | None = None
) -> tuple[RenderedTest, ...]:
    """One test for each derived rule, by node and then by name. It reads no file."""
    own_files = project.config.propagate.own_files if own_files is None else own_files
    known = {unique_id: test.name for unique_id, test in project.tests.items()}
    known |= {outcome.unique_id: outcome.name for outcome in propagation.outcomes}

    def names(unique_ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({known.get(unique_id, unique_id) for unique_id in unique_ids}))

    taken = {test.name for test in project.tests.values() if not test.is_generated}
    tests = []
    # Of two rules that want one name, the same one always gets it.
    for derived in sorted(propagation.rules, key=lambda d: (d.severity, d.origins, repr(d.rule))):
        node, forms = project.nodes[derived.node], propagation.forms[derived]
        others = (name_for(node, derived.rule, i, dialect_of(project)) for i in count(1))
        name = next(name for name in chain([forms.name], others) if name not in taken)
        taken.add(name)
        is_installed = project.is_installed(node.yaml_package or node.package)
        needs_own_file = own_files or is_installed or not forms.test.is_usable
        # No entry is made for a node that has none: dbt would refuse the user's as a second one.
        yaml_path = None if needs_own_file else node.yaml_path
        tests.append(
            RenderedTest(
                name=name,
                node=node,
                derived=derived,
                words=forms.words,
                generic=forms.test,
                stamp=Stamp(derived.severity, names(derived.origins), names(derived.catches)),
                path=yaml_path or singular_path(name, project),
                needs_own_file=needs_own_file,
            )
        )
    return tuple(sorted(tests, key=lambda test: (test.node.unique_id, test.name)))
