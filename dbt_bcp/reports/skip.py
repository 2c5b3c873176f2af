"""The report of `skip`: the saving, the tests behind it, and the tags that must go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from dbt_bcp.project.nodes import SKIP_TAG
from dbt_bcp.propagation.results import Status
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import (
    Bad,
    Code,
    Command,
    Format,
    Good,
    Line,
    at_most,
    line,
    rendered,
    titled,
)
from dbt_bcp.reports.text import counted, listed, size
from dbt_bcp.skipping.results import RunCode

_SHOWN = 10


class SkippableTest(Struct, frozen=True, kw_only=True):
    """A test that need not run, and what it costs."""

    unique_id: str
    name: str
    status: Status
    reason: str
    relies_on: tuple[str, ...]  # names of the tests that run and would fail in its place
    rests_on: tuple[str, ...]  # the incremental models that no untested batch may enter
    is_tagged: bool
    seconds: float | None
    bytes: int | None  # that it read, or else the size of the tables under it


class NeededTest(Struct, frozen=True, kw_only=True):
    """A test that must run, though it is tagged or its status suggests otherwise."""

    unique_id: str
    name: str
    code: RunCode
    reason: str
    file: str | None = None  # where its tag is, if `skip --write` cannot take that out


class Saving(Struct, frozen=True, kw_only=True):
    """What a whole `dbt build` saves."""

    queries: int
    of_queries: int  # all the tests, with the generated ones
    generated: int  # how many of those are generated
    seconds: float | None  # of the skippable tests that the run timed
    of_seconds: float | None  # of all that it timed
    timed: int  # how many skippable tests that is
    bytes: int | None
    sized: int  # how many skippable tests have `bytes`


class SkipFindings(Struct, frozen=True, kw_only=True):
    saving: Saving
    tests: tuple[SkippableTest, ...]  # the dearest first
    restore: tuple[NeededTest, ...]  # tagged, yet they can fail unseen
    held_back: tuple[NeededTest, ...]
    unused_tags: tuple[str, ...]  # paths in `dbt_project.yml` that match no test
    selection: str
    doubts: tuple[str, ...]


def report(findings: SkipFindings, format: Format, is_written: bool, verbose: bool) -> str:
    if format == "json":
        return json_report({**structs.asdict(findings), "written": is_written})
    limit = None if verbose else _SHOWN
    sections = (
        list(_saving(findings.saving)),
        titled(Bad("Restore, since they can fail unseen"), map(_needed, findings.restore)),
        titled("Can be skipped", at_most(limit, map(_skippable, findings.tests))),
        titled("Must still run", _held_back(findings.held_back, limit)),
        titled("Which runs this holds for", _conditions(findings.tests)),
        titled("Doubts", map(line, findings.doubts)),
        list(_next_steps(findings, is_written)),
    )
    return rendered(sections, format)


class SkipSummary(Struct, frozen=True, kw_only=True):
    """The report without its lists of tests. In its sentences, `backticks` mark code."""

    saving: Saving
    held_back: int
    restore: int
    summary: tuple[str, ...]
    conditions: tuple[str, ...]  # which runs it holds for
    next_steps: tuple[str, ...]
    doubts: tuple[str, ...]


def summary(findings: SkipFindings) -> SkipSummary:
    def sentences(lines: Iterator[Line]) -> tuple[str, ...]:
        return tuple(
            "".join(f"`{part}`" if isinstance(part, Code) else part for part in each.parts)
            for each in lines
        )

    return SkipSummary(
        saving=findings.saving,
        held_back=len(findings.held_back),
        restore=len(findings.restore),
        summary=sentences(_saving(findings.saving)),
        conditions=sentences(_conditions(findings.tests)),
        next_steps=sentences(_next_steps(findings, is_written=False)),
        doubts=findings.doubts,
    )


def _saving(saving: Saving) -> Iterator[Line]:
    if not saving.queries:
        yield line(f"None of the {counted(saving.of_queries, 'test')} can be skipped.")
        return

    def share(count: int) -> str:
        return "" if count == saving.queries else f" in {count:,} of them"

    saved = [f"{saving.queries:,} {'query' if saving.queries == 1 else 'queries'}"]
    if saving.seconds is not None and saving.of_seconds is not None:
        times = f"{saving.seconds:,.1f} s of {saving.of_seconds:,.1f} s of test time"
        saved.append(times + share(saving.timed))
    if saving.bytes is not None:
        saved.append(f"up to {size(saving.bytes)} read{share(saving.sized)}")
    yield line(
        Good(f"{saving.queries:,} of {counted(saving.of_queries, 'test')} can be skipped. "),
        f"Each build saves {listed(saved)}.",
    )
    if saving.generated:
        left = saving.of_queries - saving.queries
        yield line(
            f"That leaves {left:,}, of which {saving.generated:,} are generated. ",
            f"With neither those nor the tags, {saving.of_queries - saving.generated:,} would run.",
        )
    if saving.seconds is None:
        yield line("The seconds are known only right after a ", Code("dbt build"), " of all tests.")


def _skippable(test: SkippableTest) -> Line:
    costs = [] if test.seconds is None else [f"{test.seconds:,.2f} s"]
    costs += [] if test.bytes is None else [size(test.bytes)]
    cost = f" ({', '.join(costs)})" if costs else ""
    is_said = all(name in test.reason for name in test.relies_on)
    instead = "" if is_said else f"; relies on {listed(test.relies_on, 3)}"
    return line(Code(test.name), f"{cost}: {test.status}, {test.reason}{instead}")


def _held_back(tests: Sequence[NeededTest], limit: int | None) -> list[Line]:
    """Before the first `propagate --write`, most have the same reason."""
    waiting = [test for test in tests if limit and test.code == "not_written"]
    if len(waiting) < 2:
        return at_most(limit, map(_needed, tests))
    others = [_needed(test) for test in tests if test.code != "not_written"]
    summary = f"{len(waiting):,} tests wait for generated ones. For "
    return [line(summary, Code(waiting[0].name), f", {waiting[0].reason}"), *at_most(limit, others)]


def _needed(test: NeededTest) -> Line:
    by_hand = f". Take its tag out of {test.file} by hand" if test.file else ""
    return line(Code(test.name), f": {test.reason}{by_hand}")


def _conditions(tests: Sequence[SkippableTest]) -> Iterator[Line]:
    relying = [test for test in tests if test.relies_on]
    if len(relying) < len(tests):
        yield line(f"Any run, for {counted(len(tests) - len(relying), 'test')} that cannot fail.")
    if relying:
        upstream = {name for test in relying for name in test.relies_on}
        yield line(
            f"For {counted(len(relying), 'test')}, only a ",
            Code("dbt build"),
            f" that also runs the {counted(len(upstream), 'test')} relied on, as one of ",
            Code("+model"),
            " does. A job that selects only marts does not run those, so it should skip nothing.",
        )
    if resting := [test for test in relying if test.rests_on]:
        yield line(
            f"For {len(resting):,} of those, only while every run of the incremental models is ",
            "such a build: no later test sees a bad row that another run let in.",
        )


def _next_steps(findings: SkipFindings, is_written: bool) -> Iterator[Line]:
    todo = []
    if new := sum(not test.is_tagged for test in findings.tests):
        todo.append(f"tag {counted(new, 'test')}")
    if stale := sum(not test.file for test in findings.restore):
        todo.append(f"restore {counted(stale, 'test')}")
    if unused := len(findings.unused_tags):
        todo.append(f"remove {counted(unused, 'tag')} that no test has, of which dbt warns")
    if todo:
        yield line("Run ", Command("dbt-bcp skip --write"), f" to {listed(todo)}.")
    elif is_written or findings.tests:
        state = "were written to" if is_written else "are up to date in"
        use = (
            (" Run ", Command(f"dbt build --exclude tag:{SKIP_TAG}"), ".") if findings.tests else ()
        )
        yield line(f"The tags {state} dbt_project.yml.", *use)
