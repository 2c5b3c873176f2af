"""What `explain` found, as plain data and as a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import Struct

from dbt_bcp.propagation.results import End, Outcome
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered
from dbt_bcp.reports.propagate.findings import GeneratedTest
from dbt_bcp.reports.text import listed
from dbt_bcp.rules.rule import Strength

_STRENGTHS = {
    "exact": "exact: the test fails if and only if such a rule does",
    "necessary": "necessary: if the rule fails, so does the test",
    "sufficient": "sufficient: if all such rules pass, so does the test",
    "neither": "neither: only a hint",
}


class DerivationStep(Struct, frozen=True, kw_only=True):
    """One rule on its way upstream, and what it became next."""

    node: str  # the dbt node that it is at, or inside
    operation: str | None  # what it is about to cross; None at the node's edge
    rule: str  # in words, without the guard
    guard: str | None  # which rows count
    strength: Strength  # relative to the test
    end: End | None
    note: str
    example: dict[str, str] | None  # SQL values by column: a row that breaks a tested rule
    is_key: bool  # it takes two such rows to break it
    reads: tuple[str, ...]  # the nodes that the rule searches
    provided: str | None = None  # what those must hold for the example to break it, in words
    upstream: tuple[DerivationStep, ...]


class Derivation(Struct, frozen=True, kw_only=True):
    """One test, its rules' steps upstream, and the tests generated from them."""

    test: Outcome
    steps: tuple[DerivationStep, ...]  # one for each rule that the test states
    generated: tuple[GeneratedTest, ...]


class Explanation(Struct, frozen=True, kw_only=True):
    """What `explain` returns: a derivation for each test that its target means."""

    derivations: tuple[Derivation, ...]
    labels: dict[str, str]  # the everyday name of each node and test, by unique_id

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        """What the command prints."""
        if format == "json":
            return json_report({"derivations": self.derivations})
        outline = _DerivationOutline(self.labels, verbose)
        sections = [outline.derivation(derivation) for derivation in self.derivations]
        legend = [line(text) for name, text in _STRENGTHS.items() if name in outline.strengths]
        return rendered([*sections, legend], format)


class _DerivationOutline:
    def __init__(self, labels: Mapping[str, str], verbose: bool) -> None:
        self._labels, self._verbose = labels, verbose
        self.strengths: set[str] = set()

    def derivation(self, derivation: Derivation) -> list[Line]:
        test = derivation.test
        lines = [line(test.reason)] if test.reason else []
        lines += (item for step in derivation.steps for item in self._chain(step, None))
        for made in derivation.generated:
            effect = f"stops {self._names(made.skips)}" if made.skips else "stops no model"
            lines.append(line("generates ", Code(made.name), f" ({made.severity}), which {effect}"))
        return [line(Code(test.name), f" ({test.severity}): {test.status}", below=lines)]

    def _chain(self, step: DerivationStep, previous: DerivationStep | None) -> Iterator[Line]:
        """A rule that goes one way stays at one depth; only a fork indents."""
        while len(step.upstream) == 1 and not step.end:
            if self._verbose or not step.operation or _says(step) != _says(previous):
                yield self._step(step, [])
            previous, step = step, step.upstream[0]
        forks = []
        for branch in step.upstream:
            first, *rest = self._chain(branch, None)
            forks.append(Line(first.parts, (*first.below, *rest)))
        yield self._step(step, forks)

    def _step(self, step: DerivationStep, forks: list[Line]) -> Line:
        self.strengths.add(step.strength)
        details = [line("guard: ", Code(step.guard))] if step.guard else []
        end = f"{step.end} here" if step.end in ("tested", "stopped") else step.end
        if end or step.note:
            details.append(line(": ".join(filter(None, (end, step.note)))))
        if step.example:
            values = ", ".join(f"{column} = {value}" for column, value in step.example.items())
            rows = "two rows" if step.is_key else "a row"
            provided = (", if ", Code(step.provided)) if step.provided else ()
            details.append(line(f"broken by {rows} with ", Code(values), *provided))
        return line(
            Code(self._labels.get(step.node, step.node)),
            f", {step.operation}: " if step.operation else ": ",
            Code(step.rule),
            f" [{step.strength}]",
            below=[*details, *forks],
        )

    def _names(self, unique_ids: tuple[str, ...]) -> str:
        return listed([self._labels[i] for i in unique_ids], None if self._verbose else 3)


def _says(step: DerivationStep | None) -> object:
    return step and (step.node, step.rule, step.guard, step.strength, step.note)
