"""What becomes of each test, and the rules that are derived from them."""

from __future__ import annotations

from collections import Counter

from fastapi import APIRouter, Response
from msgspec import Struct

from dbt_bcp.api.explain import explain
from dbt_bcp.api.outcome_index import Group, ListedTest, OutcomeIndex
from dbt_bcp.api.propagate import Preview, previews, propagate
from dbt_bcp.propagation.results import Status, UniqueKey
from dbt_bcp.reports.explain import DerivationStep
from dbt_bcp.reports.propagate.findings import GeneratedTest, OpaqueModel
from dbt_bcp.service.context import Current, found
from dbt_bcp.service.live import Snapshot
from dbt_bcp.service.openapi import returns
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import Page

router = APIRouter(tags=["rules"])


class Totals(Struct, frozen=True, kw_only=True):
    """How many tests have each status, and how many tests would be generated."""

    statuses: dict[str, int]
    groups: dict[str, int]  # the same, with the tests that are `at source` apart from `kept`
    generated: int
    redundant: int
    opaque: int
    doubts: tuple[str, ...]


class TestDetails(Struct, frozen=True, kw_only=True):
    """One test's way back to the sources. `labels` has the names of the unique_ids in it."""

    test: ListedTest
    steps: tuple[DerivationStep, ...]
    generated: tuple[Preview, ...]
    labels: dict[str, str]


def _index(current: Snapshot) -> OutcomeIndex:
    return OutcomeIndex(current.analysis, current.once(propagate))


@router.get("/propagation", responses=returns(Totals))
def get_totals(current: Current) -> Response:
    """The totals of `dbt-bcp propagate`, with the options in `dbt_bcp.yml`."""
    result = current.once(propagate)
    tests = current.once_from(_index).tests
    totals = Totals(
        statuses=dict(Counter(test.status for test in tests)),
        groups=dict(Counter(test.group for test in tests)),
        generated=len(result.generated),
        redundant=len(result.redundant),
        opaque=len(result.opaque),
        doubts=result.doubts,
    )
    return reply(totals)


@router.get("/tests", responses=returns(Page[ListedTest]))
def list_tests(
    current: Current,
    window: Paging,
    q: str = "",
    status: Status | None = None,
    group: Group | None = None,
    node: str | None = None,
    redundant: bool = False,
) -> Response:
    """The project's own tests. `q` has words of a name, table, column, reason or generated test."""
    tests = [
        test
        for test in current.once_from(_index).search(q)
        if status in (None, test.status)
        and group in (None, test.group)
        and node in (None, *test.nodes)
        and (test.is_redundant or not redundant)
    ]
    return reply(window.of(tests))


@router.get("/tests/{unique_id:path}", responses=returns(TestDetails))
def get_test(current: Current, unique_id: str) -> Response:
    """A test's derivation, and the text of the tests that would be written for it."""
    result, tests = current.once(propagate), current.once_from(_index).tests
    test = found(next((t for t in tests if t.unique_id == unique_id), None), "such test")
    explanation = current.once_for(explain, unique_id)
    steps = tuple(step for derivation in explanation.derivations for step in derivation.steps)
    generated = previews(result, test.caught_by)
    named, pending = {*test.nodes, *test.cites, *(stop.node for stop in test.stops)}, list(steps)
    named.update(test.rests_on)
    while pending:
        named.add((step := pending.pop()).node)
        pending += step.upstream
    for preview in generated:
        named.update((preview.test.node, *preview.test.skips, *preview.test.still_builds))
    labels = {name: explanation.labels.get(name, name) for name in sorted(named)}
    return reply(TestDetails(test=test, steps=steps, generated=generated, labels=labels))


@router.get("/rules", responses=returns(Page[GeneratedTest]))
def list_rules(current: Current, window: Paging, node: str | None = None) -> Response:
    """The derived rules, each as the test that `propagate --write` would add."""
    rules = current.once(propagate).generated
    return reply(window.of([rule for rule in rules if node in (None, rule.node)]))


@router.get("/unique-keys", responses=returns(Page[UniqueKey]))
def list_unique_keys(current: Current, window: Paging) -> Response:
    """Each `unique_key` of a merge, a delete+insert or a snapshot, and what guarantees it."""
    return reply(window.of(current.once(propagate).unique_keys))


@router.get("/opaque", responses=returns(Page[OpaqueModel]))
def list_opaque(current: Current, window: Paging) -> Response:
    """The nodes whose SQL is not understood, and why."""
    return reply(window.of(current.once(propagate).opaque))
