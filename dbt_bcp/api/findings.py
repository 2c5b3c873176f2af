"""Turns a propagation into the data of its report: what each generated test scans and skips."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from dbt_bcp.edits.generated_tests.folder_config import weakening
from dbt_bcp.edits.generated_tests.left_alone import doubts_of
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.graph.terms import nodes_searched
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.propagation.reasons import abridged
from dbt_bcp.propagation.results import Outcome, Propagation
from dbt_bcp.reports.propagate.findings import (
    GeneratedTest,
    OpaqueModel,
    PropagationFindings,
    TableScan,
)
from dbt_bcp.rules.next_batch import batches_read, tables_looked_up
from dbt_bcp.rules.schema_rules import SchemaRule


def findings_of(
    project: Project, propagation: Propagation, tests: Sequence[RenderedTest]
) -> PropagationFindings:
    generated = tuple(_generated(project, propagation, tests))
    caught_by: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for test in generated:
        for origin in dict.fromkeys((*test.origins, *test.catches)):
            caught_by[origin] += (test.name,)
    labels = {unique_id: node.label for unique_id, node in project.nodes.items()}
    labels |= {unique_id: test.name for unique_id, test in project.tests.items()}
    labels |= {outcome.unique_id: outcome.name for outcome in propagation.outcomes}
    reading_rows = {test.name for test in tests if not isinstance(test.derived.rule, SchemaRule)}
    weak = {test.name: key for test in tests if (key := weakening(test, project))}
    outcomes = (replace(o, caught_by=caught_by[o.unique_id]) for o in propagation.outcomes)
    return PropagationFindings(
        tests=tuple(_under_folder_config(outcome, weak) for outcome in outcomes),
        generated=generated,
        unique_keys=propagation.unique_keys,
        scans=_scans(project, [test for test in generated if test.name in reading_rows]),
        opaque=tuple(OpaqueModel(unique_id=node, reason=why) for node, why in propagation.opaque),
        doubts=(*propagation.doubts, *doubts_of(propagation.outcomes, project), *_doubts(weak)),
        labels=labels,
        briefs={test.name: propagation.forms[test.derived].brief for test in tests},
    )


def _under_folder_config(outcome: Outcome, weak: Mapping[str, str]) -> Outcome:
    """`weak` has the key that weakens each generated test. A test is not moved to such a one."""
    name = next((name for name in outcome.caught_by if name in weak), None)
    if name is None or outcome.status != "moved":
        return outcome
    reason = f"`{weak[name]}` in {PROJECT_FILE} may keep {name} from catching all its failures"
    unsure = replace(outcome, is_sufficient=False, is_redundant=False)
    return replace(unsure, status="partial", code="opted_out", reason=reason)


def _doubts(weak: Mapping[str, str]) -> Iterator[str]:
    if weak:
        keys = abridged(f"`{key}`" for key in weak.values())
        yield (
            f"{PROJECT_FILE} sets {keys} for {abridged(weak)}, which may then miss bad rows. "
            "Keep the tests that they come from."
        )


def _generated(
    project: Project, propagation: Propagation, tests: Sequence[RenderedTest]
) -> Iterator[GeneratedTest]:
    subjects = {outcome.unique_id: outcome.nodes for outcome in propagation.outcomes}
    descendants = cache(project.descendants)

    def is_built(unique_id: str) -> bool:
        node = project.nodes[unique_id]
        return not node.is_raw and node.materialized != "ephemeral"

    for test in tests:
        derived, rule = test.derived, test.derived.rule
        reads = tuple(dict.fromkeys([derived.node, *nodes_searched(*rule.terms)]))
        # dbt holds back only what descends from all of a test's parents, and nothing for a warning.
        below = frozenset.intersection(*map(descendants, reads))
        skips = frozenset(filter(is_built, below if derived.severity == "error" else ()))
        protected = {n for o in (*derived.origins, *derived.catches) for n in subjects.get(o, ())}
        yield GeneratedTest(
            name=test.name,
            node=derived.node,
            rule=test.words,
            kind=test.kind,
            column=test.column,
            severity=derived.severity,
            strength=derived.strength,
            origins=derived.origins,
            catches=derived.catches,
            assumes=derived.assumes,
            is_repeat=derived.is_repeat,
            window=derived.window,
            reads=reads,
            batch_of=() if isinstance(rule, SchemaRule) else batches_read(rule),
            looks_up=tables_looked_up(*rule.terms),
            skips=tuple(sorted(skips)),
            still_builds=tuple(sorted(filter(is_built, protected - skips))),
            path=test.path,
            sql=test.sql,
        )


def _scans(project: Project, generated: Sequence[GeneratedTest]) -> tuple[TableScan, ...]:
    """The most costly first."""
    counts = Counter(node for test in generated for node in {*test.reads, *test.looks_up})
    batched = Counter(test.node for test in generated if test.batch_of)
    lookups = Counter(node for test in generated for node in test.looks_up)
    windowed = Counter(test.node for test in generated if test.window)
    scans = []
    for node, count in counts.items():
        entry = project.nodes[node].catalog
        rows, size = (entry.rows, entry.bytes) if entry else (None, None)
        scans.append(
            TableScan(
                node=node,
                tests=count,
                windowed=windowed[node],
                batched=batched[node],
                lookups=lookups[node],
                rows=rows,
                bytes=size,
            )
        )

    def cost(scan: TableScan) -> tuple[int, int, int, str]:
        tests = scan.tests
        return -tests * (scan.bytes or 0), -tests * (scan.rows or 0), -tests, scan.node

    return tuple(sorted(scans, key=cost))
