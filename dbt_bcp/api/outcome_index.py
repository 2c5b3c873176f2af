"""The project's tests as a list to browse: grouped, and found by more than their names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from msgspec import Struct, structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.propagate import PropagationResult
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.propagation.results import Outcome
from dbt_bcp.reports.propagate.findings import GeneratedTest, began_at_a_source
from dbt_bcp.rules.origins import key_origins, origins

# In the order of their interest.
Group = Literal[
    "contradiction", "moved", "partial", "covered", "proven", "kept", "at source", "unsupported"
]


class Mention(Struct, frozen=True):
    """Something by which a test can be found."""

    kind: Literal["name", "table", "column", "generated test", "reason", "rule", "definition"]
    text: str


class ListedTest(Outcome, frozen=True, kw_only=True):
    """A test's outcome, as the page lists it."""

    group: Group  # its status, unless it is `kept` only because it is at a source already
    matches: tuple[Mention, ...] = ()  # where a search found the words that its name lacks


class OutcomeIndex:
    """Each outcome of a propagation, by group and then by name."""

    def __init__(self, analysis: Analysis, result: PropagationResult) -> None:
        project = analysis._project
        stated = {o.unique_id: o.test for o in (*origins(project), *key_origins(project))}
        generated = {test.name: test for test in result.generated}
        self.tests = sorted(
            map(_listed, result.tests), key=lambda t: (get_args(Group).index(t.group), t.name)
        )
        self._mentions = [
            [
                (mention.text.casefold(), mention)
                for mention in _mentions(test, stated.get(test.unique_id), generated)
            ]
            for test in self.tests
        ]

    def search(self, text: str) -> list[ListedTest]:
        """The tests that have all the words. Those that have them in their names come first."""
        words, found = text.casefold().split(), []
        for test, mentions in zip(self.tests, self._mentions, strict=True):
            firsts = [next((m for folded, m in mentions if word in folded), None) for word in words]
            if None not in firsts:
                matches = dict.fromkeys(m for m in firsts if m and m.kind != "name")
                found.append(structs.replace(test, matches=tuple(matches)))
        return sorted(found, key=lambda test: bool(test.matches))


def _listed(test: Outcome) -> ListedTest:
    group: Group = "at source" if began_at_a_source(test) else test.status
    return ListedTest(**structs.asdict(test), group=group)


def _mentions(
    outcome: Outcome, test: DataTest | None, generated: Mapping[str, GeneratedTest]
) -> Iterator[Mention]:
    yield Mention("name", outcome.name)
    yield from (Mention("table", node) for node in outcome.nodes)
    if test and test.column_name:
        yield Mention("column", test.column_name)
    yield from (Mention("generated test", name) for name in outcome.caught_by)
    yield Mention("reason", outcome.reason)
    yield from (Mention("reason", f"{stop.operation}: {stop.reason}") for stop in outcome.stops)
    yield from (Mention("rule", generated[name].rule) for name in outcome.caught_by)
    yield from (Mention("definition", text.strip()) for text in (_definition(test) if test else ()))


def _definition(test: DataTest) -> list[str]:
    """Where a test names its other columns: in its arguments, or in the lines of its SQL."""
    if not test.generic:
        return test.raw_code.splitlines()
    stated = {**test.arguments, "where": test.where}
    return [f"{key}: {value}" for key, value in stated.items() if value is not None]
