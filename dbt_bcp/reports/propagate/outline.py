"""The report of `propagate`, for people: what to do comes first, and the rest is counted."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import get_args

from dbt_bcp.propagation.results import Outcome, Status, UniqueKey
from dbt_bcp.reports.outline import (
    Bad,
    Code,
    Command,
    Doubtful,
    Faint,
    Good,
    Line,
    at_most,
    line,
    more,
)
from dbt_bcp.reports.propagate.findings import (
    Files,
    GeneratedTest,
    PropagationFindings,
    TableScan,
    began_at_a_source,
    is_raw,
)
from dbt_bcp.reports.text import counted, listed, size

# How much is listed without --verbose.
_NEW_TESTS, _TESTS_OF_A_TABLE, _ITEMS, _REASONS, _NAMES = 16, 3, 6, 2, 2
_LONGEST_ORIGIN = 50


def outline(
    findings: PropagationFindings, skippable: Collection[str], files: Files | None, verbose: bool
) -> list[list[Line]]:
    """`skippable` are the tests that need not run once the generated ones are written."""
    return _Outline(findings, verbose).sections(skippable, files)


class _Outline:
    def __init__(self, findings: PropagationFindings, verbose: bool) -> None:
        self._findings, self._verbose = findings, verbose
        self._tested = {test.unique_id: test.nodes for test in findings.tests}

    def sections(self, skippable: Collection[str], files: Files | None) -> list[list[Line]]:
        found = self._findings
        new = [test for test in found.generated if not test.is_repeat]
        repeats = [test for test in found.generated if test.is_repeat]
        opaque = (line(Code(self._label(o.unique_id)), f": {o.reason}") for o in found.opaque)
        return [
            [self._summary()],
            self._generated("New protection", new),
            self._saving(skippable),
            self._list(Bad("Contradictions"), map(self._with_reason, found.contradictions)),
            self._still_needed(),
            [
                *self._list("Still built after a failure", self._not_stopped()),
                *self._resting_on_the_last_run(),
                *self._unique_keys(),
                *self._repeats_and_costs(repeats),
                *self._list(Doubtful("Not understood"), opaque),
                *self._list(Doubtful("Doubts about this manifest"), map(line, found.doubts)),
            ],
            self._files(files),
        ]

    def _summary(self) -> Line:
        tests = self._findings.tests
        if not tests:
            return line("There are no tests to propagate.")
        counts = Counter(test.status for test in tests if not began_at_a_source(test))
        at_sources = len(tests) - counts.total()
        shares = [f"{counts[s]:,} {s}" for s in get_args(Status) if counts[s]]
        if at_sources:
            shares.append(f"{at_sources:,} at a source already")
        nothing = "" if self._findings.generated else " There is no test to generate."
        return line(f"{counted(len(tests), 'test')}: {', '.join(shares)}.{nothing}")

    def _saving(self, skippable: Collection[str]) -> list[Line]:
        tests, generated = len(self._findings.tests), len(self._findings.generated)
        if not skippable:
            return []
        when = " once the generated ones are written" if generated else ""
        left = tests - len(skippable) + generated
        words = (
            Good("Saving") if left < tests else "Tests to run",
            f": {len(skippable):,} of {counted(tests, 'test')} can be skipped{when}, ",
            f"so {left:,} would run. ",
            Command("dbt-bcp skip"),
            " says how, and for which runs.",
        )
        skipped = (test for test in self._findings.tests if test.unique_id in skippable)
        names = (line(Code(test.name)) for test in skipped)
        return [line(*words), *self._list("Can be skipped", names if self._verbose else ())]

    def _generated(self, title: str, tests: Sequence[GeneratedTest]) -> list[Line]:
        by_node = defaultdict(list)
        for test in tests:
            by_node[test.node].append(test)
        groups = sorted(by_node.values(), key=lambda g: (not is_raw(g[0].node), g[0].node))
        if is_abridged := not self._verbose and len(tests) > _NEW_TESTS:
            # The tables that protect most come first.
            groups.sort(key=lambda group: -len({o for test in group for o in test.origins}))
        lines, shown = [], 0
        for group in groups:
            if is_abridged:
                shortest = sorted(group, key=lambda test: len(test.rule))
                group = shortest[: min(_TESTS_OF_A_TABLE, _NEW_TESTS - shown)]
            if group:
                lines.append(self._table(group))
                shown += len(group)
        lines += [more(len(tests) - shown)] if shown < len(tests) else []
        return [line(f"{title}: {counted(len(tests), 'test')}", below=lines)] if tests else []

    def _table(self, tests: Sequence[GeneratedTest]) -> Line:
        """The heading says what a failure stops; a test that stops less says so itself."""
        usual = max(tests, key=lambda test: (len(test.skips), test.severity == "error"))
        name = Code(self._label(usual.node))
        if self._verbose:
            return line(name, below=map(self._details, tests))
        rows = (self._row(test, usual) for test in tests)
        return line(name, f": a failure {self._effect(usual)}", below=rows)

    def _effect(self, test: GeneratedTest) -> str:
        if test.severity == "warn":
            return "only warns"
        protected = {node for origin in test.origins for node in self._tested.get(origin, ())}
        skips = sorted(test.skips, key=lambda node: node not in protected)
        return f"stops {self._names(skips) or 'no model'}"

    def _row(self, test: GeneratedTest, usual: GeneratedTest) -> Line:
        first, *others = test.origins
        notes = f" +{len(others)}" if others else ""
        if test.strength in ("sufficient", "neither"):
            notes += " (strict)"
        elif test.severity != usual.severity:
            notes += " (warns)"
        elif test.skips != usual.skips:
            notes += f" (stops {len(test.skips) or 'none'})"
        origin, rule = self._label(first), self._findings.briefs.get(test.name, test.rule)
        # The names that dbt makes up can fill a line, and say less than the model's does.
        if len(origin) > _LONGEST_ORIGIN and (tested := self._tested.get(first)):
            what = "the key of" if first.startswith("unique_key.") else "a test on"
            origin = min(origin, f"{what} {self._label(tested[0])}", key=len)
        return line(Code(rule), aside=f"from {origin}{notes}")

    def _details(self, test: GeneratedTest) -> Line:
        details = [
            line(f"from {self._names(test.origins)} ({test.strength})"),
            line(f"a failure {self._effect(test)}"),
            line(Code(test.name), " in ", Code(test.path)),
        ]
        if test.looks_up:
            details.append(line(f"reads the stored rows of {self._names(test.looks_up)}"))
        if test.window:
            details.append(line("reads only the rows where ", Code(test.window)))
        for verb, tests in (("also catches", test.catches), ("relies on", test.assumes)):
            if tests:
                details.append(line(f"{verb} {self._names(tests)}"))
        return line(Code(test.rule), below=details)

    def _not_stopped(self) -> Iterator[Line]:
        for test in self._findings.generated:
            if test.severity == "error" and test.still_builds:
                both = {1: "", 2: "both "}.get(len(test.reads), "all of ")
                yield line(
                    f"{self._names(test.still_builds)} (not below {both}"
                    f"{self._names(test.reads, 3)})"
                )

    def _still_needed(self) -> list[Line]:
        """By reason code, the most frequent first."""
        tests = [
            test
            for test in self._findings.tests
            if test.status in ("kept", "partial", "unsupported") and not began_at_a_source(test)
        ]
        codes = Counter(test.code for test in tests).most_common()
        groups = (self._reason([t for t in tests if t.code == code]) for code, _ in codes)
        title = f"Still needed: {counted(len(tests), 'test')}"
        return [line(title, below=self._some(_ITEMS, groups))] if tests else []

    def _reason(self, tests: Sequence[Outcome]) -> Line:
        alike = defaultdict(list)
        for test in tests:
            alike[test.status, test.reason].append(test.unique_id)
        lines = (
            line(Code(self._names(ids, 1)), f" ({status}): {reason}")
            for (status, reason), ids in sorted(alike.items(), key=lambda item: -len(item[1]))
        )
        kind = str(tests[0].code).replace("_", " ")
        return line(f"{kind}: {counted(len(tests), 'test')}", below=self._some(_REASONS, lines))

    def _resting_on_the_last_run(self) -> list[Line]:
        resting = [test for test in self._findings.tests if test.rests_on]
        if self._verbose:
            return self._list("Resting on the last run", map(self._with_reason, resting))
        tests = self._names((test.unique_id for test in resting), 1)
        runs = self._names(dict.fromkeys(node for test in resting for node in test.rests_on))
        return [line(f"Resting on the last run of {runs}: {tests}")] if resting else []

    def _unique_keys(self) -> list[Line]:
        keys = self._findings.unique_keys
        if self._verbose:
            return self._list("Unique keys", map(self._key, keys))
        # Where a repeat only warns it may well be meant, so those keys come last.
        unsure = sorted((key for key in keys if key.open), key=_may_be_meant)
        late = sum("late" in (k.unique.status, k.not_null.status) for k in keys if not k.open)
        names = listed([f"{self._label(key.node)} ({_risk(key)})" for key in unsure], 1)
        if not unsure:
            return [line(f"Unique keys tested only after the run: {late:,}")] if late else []
        rest = f"; {late:,} tested only after the run" if late else ""
        return [line(f"Unique keys that nothing guarantees: {names}{rest}")]

    def _key(self, key: UniqueKey) -> Line:
        halves = (("unique", key.unique), ("not NULL", key.not_null))
        return line(
            Code(self._label(key.node)),
            f", {key.strategy} on ",
            Code(", ".join(key.key)),
            below=(line(f"{half} ({found.status}): {found.reason}") for half, found in halves),
        )

    def _repeats_and_costs(self, repeats: Sequence[GeneratedTest]) -> list[Line]:
        found = self._findings
        safe = [test for test in found.tests if test.status in ("proven", "covered")]
        safe = [test for test in safe if not test.rests_on]
        scans = f"Scans added: {sum(scan.tests for scan in found.scans):,}"
        if self._verbose:
            sources = (line(Code(test.name)) for test in found.tests if began_at_a_source(test))
            return [
                *self._list("At a source already", sources),
                *self._generated("Repeats of staging tests", repeats),
                *self._list("Proven or covered", map(self._with_reason, safe)),
                *self._list(scans, (line(self._scan(scan)) for scan in found.scans)),
            ]
        lines = []
        if repeats:
            where = self._names(dict.fromkeys(test.node for test in repeats))
            lines.append(f"Repeats of staging tests: {len(repeats):,}, on {where}")
        if found.scans:
            lines.append(f"{scans}, of {listed(list(map(self._scan, found.scans)), _NAMES)}")
        return [line(text) for text in lines]

    def _scan(self, scan: TableScan) -> str:
        sizes = [counted(scan.rows, "row")] if scan.rows is not None else []
        sizes += [size(scan.bytes)] if scan.bytes is not None else []
        sizes += [f"{scan.windowed} in a window"] if scan.windowed else []
        sizes += [f"{scan.batched} filtered to a batch"] if scan.batched else []
        sizes += [f"{scan.lookups} to see what is loaded"] if scan.lookups else []
        text = f"{self._label(scan.node)} x{scan.tests}"
        return f"{text} ({', '.join(sizes)})" if sizes else text

    def _files(self, files: Files | None) -> list[Line]:
        if files is None:
            hint = "This is a preview: --write updates the files, --diff shows how, -v lists all."
            return [line(Faint(hint))]
        if not files.changes:
            return [line("The generated tests are up to date.")]
        count = counted(len(files.changes), "file")
        if files.is_written:
            title = f"Changed {count}"
        else:
            title = f"Out of date, until --write changes {count}"
        if self._verbose:
            return self._list(title, (line(f"{c.change} ", Code(c.path)) for c in files.changes))
        return [line(f"{title}: {listed([change.path for change in files.changes], 3)}")]

    def _with_reason(self, test: Outcome) -> Line:
        return line(Code(test.name), f": {test.reason}")

    def _list(self, title: str, items: Iterable[Line]) -> list[Line]:
        lines = self._some(_ITEMS, dict.fromkeys(items))
        if not self._verbose and len(lines) == 1:
            return [line(title, ": ", *lines[0].parts)]
        return [line(title, below=lines)] if lines else []

    def _some(self, limit: int, lines: Iterable[Line]) -> list[Line]:
        return at_most(None if self._verbose else limit, lines)

    def _names(self, unique_ids: Iterable[str], limit: int = _NAMES) -> str:
        return listed(list(map(self._label, unique_ids)), None if self._verbose else limit)

    def _label(self, unique_id: str) -> str:
        return self._findings.labels.get(unique_id, unique_id)


def _may_be_meant(key: UniqueKey) -> bool:
    return key.open == ("unique",) and key.unique.severity == "warn"


def _risk(key: UniqueKey) -> str:
    if _may_be_meant(key):
        return "may repeat, as a delete+insert allows"
    is_repeat_a_fault = "unique" in key.open and key.unique.severity == "error"
    risks = ["repeat"] * is_repeat_a_fault + ["be NULL"] * ("not_null" in key.open)
    return f"may {' or '.join(risks)}"
