"""What a run of `propagate` found, as plain data. It is also the shape of the JSON report."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dbt_bcp.project.nodes import Severity
from dbt_bcp.propagation.results import Outcome, UniqueKey
from dbt_bcp.rules.rule import Strength


class GeneratedTest(Struct, frozen=True, kw_only=True):
    """A rule at its earliest point, as a dbt test. Other tests and nodes go by unique_id."""

    name: str
    node: str
    rule: str  # in words
    kind: str  # the name of a generic test, or `singular`
    column: str | None
    severity: Severity
    strength: Strength
    origins: tuple[str, ...]
    catches: tuple[str, ...]  # tests whose own rule is left out because this one implies it
    assumes: tuple[str, ...]  # existing tests that let a guard be dropped
    is_repeat: bool  # it only repeats a test on a staging model
    window: str | None
    reads: tuple[str, ...]
    skips: tuple[str, ...]  # what `dbt build` does not build when it fails
    still_builds: tuple[str, ...]  # the models of its origins that it does not stop
    path: str
    sql: str  # the query that finds its failures, as Jinja
    batch_of: tuple[str, ...] = ()  # it checks only the rows that their next run will load
    looks_up: tuple[str, ...] = ()  # it reads their stored rows, without depending on them


class TableScan(Struct, frozen=True, kw_only=True):
    """How many generated tests read a table, and its size if the catalog has it."""

    node: str
    tests: int
    windowed: int  # how many of them read only the configured window
    rows: int | None
    bytes: int | None
    batched: int = 0  # how many of them check only the rows of a next batch
    lookups: int = 0  # how many read it as the stored table, to tell which rows those are


class OpaqueModel(Struct, frozen=True, kw_only=True):
    """A model whose SQL is not understood, so that no rule crosses it."""

    unique_id: str
    reason: str


class FileChange(Struct, frozen=True, kw_only=True):
    """One file that `write` changes."""

    path: str  # relative to the project
    change: Literal["create", "update", "delete"]


class Files(Struct, frozen=True):
    """How the project's files differ from the generated tests, or did until they were written."""

    changes: tuple[FileChange, ...]
    is_written: bool


class PropagationFindings(Struct, frozen=True, kw_only=True):
    """All that the report of `propagate` says, apart from the files."""

    tests: tuple[Outcome, ...]
    generated: tuple[GeneratedTest, ...]
    unique_keys: tuple[UniqueKey, ...] = ()
    scans: tuple[TableScan, ...]
    opaque: tuple[OpaqueModel, ...]
    doubts: tuple[str, ...]
    labels: dict[str, str]  # the everyday name of each node and test, by unique_id
    briefs: dict[str, str] = {}  # each generated test's rule for one line, by its name

    @property
    def contradictions(self) -> tuple[Outcome, ...]:
        return tuple(test for test in self.tests if test.status == "contradiction")

    @property
    def redundant(self) -> tuple[Outcome, ...]:
        return tuple(test for test in self.tests if test.is_redundant)


def is_raw(unique_id: str) -> bool:
    return unique_id.startswith(("source.", "seed."))


def began_at_a_source(test: Outcome) -> bool:
    """Its status is `kept`, but people are not told so: it had nowhere to move."""
    return test.status == "kept" and bool(test.nodes) and all(map(is_raw, test.nodes))
