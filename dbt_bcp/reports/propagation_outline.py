"""The report of `propagate`, for people: what matters most comes first, and the rest is counted."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from dbt_bcp.propagation.results import Status
from dbt_bcp.reports.outline import Code, Line, line
from dbt_bcp.reports.propagation import Files, Findings, GeneratedTest, Outcome, Scan
from dbt_bcp.reports.text import counted, listed, size

# How much is listed without --verbose.
_NEW_TESTS, _TESTS_OF_A_TABLE, _ITEMS, _NAMES = 24, 8, 6, 2


def outline(findings: Findings, files: Files | None, verbose: bool) -> list[list[Line]]:
    return _Outline(findings, verbose).sections(files)


class _Outline:
    def __init__(self, findings: Findings, verbose: bool) -> None:
        self._findings, self._verbose = findings, verbose

    def sections(self, files: Files | None) -> list[list[Line]]:
        found = self._findings
        new = [test for test in found.generated if not test.is_repeat]
        repeats = [test for test in found.generated if test.is_repeat]
        return [
            [self._summary()],
            self._list("Contradictions", map(self._with_reason, found.contradictions)),
            self._list("Doubts about this manifest", map(line, found.doubts)),
            self._generated("New protection", new),
            self._list("Still needed where they are", self._stayed()),
            self._list(
                "Not understood",
                (line(Code(self._label(o.unique_id)), f": {o.reason}") for o in found.opaque),
            ),
            *self._rest(repeats),
            self._files(files),
        ]

    def _summary(self) -> Line:
        tests = self._findings.tests
        if not tests:
            return line("There are no tests to propagate.")
        counts = Counter(test.status for test in tests)
        shares = ", ".join(f"{counts[s]:,} {s}" for s in get_args(Status) if counts[s])
        return line(f"{counted(len(tests), 'test')}: {shares}.")

    def _generated(self, title: str, tests: Sequence[GeneratedTest]) -> list[Line]:
        by_node = defaultdict(list)
        for test in tests:
            by_node[test.node].append(test)
        groups = sorted(by_node.values(), key=lambda g: self._label(g[0].node))
        if not self._verbose and len(tests) > _NEW_TESTS:  # those that protect most come first
            groups.sort(key=lambda group: -len({o for test in group for o in test.origins}))
        lines, shown = [], 0
        for group in groups:
            if not self._verbose:
                group = group[: min(_TESTS_OF_A_TABLE, _NEW_TESTS - shown)]
            if group:
                lines.append(self._table(group))
                shown += len(group)
        lines += _more(len(tests) - shown)
        return [line(f"{title}: {counted(len(tests), 'test')}", below=lines)] if tests else []

    def _table(self, tests: Sequence[GeneratedTest]) -> Line:
        """The heading says what a failure stops; a test that stops less says so itself."""
        usual = max(tests, key=lambda test: (len(test.skips), test.severity == "error"))
        return line(
            Code(self._label(usual.node)),
            f" ({self._effect(usual)})",
            below=(self._test(test, usual) for test in tests),
        )

    def _effect(self, test: GeneratedTest) -> str:
        if test.severity == "warn":
            return "warns, and stops nothing"
        if not test.skips:
            return "fails, but stops no model"
        return f"stops {self._names(test.skips, 3)}"

    def _test(self, test: GeneratedTest, usual: GeneratedTest) -> Line:
        notes = []
        if (test.severity, test.skips) != (usual.severity, usual.skips):
            notes.append(self._effect(test))
        if test.still_builds and test.severity == "error":
            notes.append(f"does not stop {self._names(test.still_builds)}")
        if test.strength in ("sufficient", "neither"):
            notes.append("may flag harmless rows")
        details = []
        if self._verbose:
            details.append(line(Code(test.name), f", {test.strength}, in ", Code(test.path)))
            if test.window:
                details.append(line("reads only rows where ", Code(test.window)))
            if test.catches:
                details.append(line(f"also catches {self._names(test.catches)}"))
            if test.assumes:
                details.append(line(f"relies on {self._names(test.assumes)}"))
        return line(
            Code(test.rule),
            f", for {self._names(test.origins, 1)}",
            f" ({'; '.join(notes)})" if notes else "",
            below=details,
        )

    def _stayed(self) -> Iterator[Line]:
        for status in ("unsupported", "kept", "partial"):
            alike = defaultdict(list)
            for test in self._findings.tests:
                if test.status == status:
                    alike[test.reason].append(test.unique_id)
            for reason, ids in sorted(alike.items(), key=lambda item: -len(item[1])):
                yield line(f"{self._names(ids, 1)} ({status}): {reason}")

    def _rest(self, repeats: Sequence[GeneratedTest]) -> list[list[Line]]:
        found = self._findings
        safe = [test for test in found.tests if test.status in ("proven", "covered")]
        redundant = [test.unique_id for test in found.redundant]
        scans = f"Scans added: {sum(scan.tests for scan in found.scans):,}"
        if self._verbose:
            return [
                self._generated("Repeats of tests on staging views", repeats),
                self._list("Cannot fail", map(self._with_reason, safe)),
                self._list("Redundant", (line(Code(self._label(i))) for i in redundant)),
                self._list(scans, (line(self._scan(scan)) for scan in found.scans)),
            ]
        lines = []
        if repeats:
            where = self._names(dict.fromkeys(test.node for test in repeats))
            lines.append(f"Repeats of staging tests: {len(repeats):,}, on {where}")
        if safe:
            lines.append(f"Cannot fail: {self._names(test.unique_id for test in safe)}")
        if redundant:
            lines.append(f"Redundant: {self._names(redundant)}")
        if found.scans:
            lines.append(f"{scans}, of {listed(list(map(self._scan, found.scans)), _NAMES)}")
        return [[line(text) for text in lines]]

    def _scan(self, scan: Scan) -> str:
        sizes = [counted(scan.rows, "row")] if scan.rows is not None else []
        sizes += [size(scan.bytes)] if scan.bytes is not None else []
        sizes += [f"{scan.windowed} in a window"] if scan.windowed else []
        return f"{self._label(scan.node)} x{scan.tests}" + (
            f" ({', '.join(sizes)})" if sizes else ""
        )

    def _files(self, files: Files | None) -> list[Line]:
        if files is None:
            return [
                line(
                    "This is a preview: --write updates the files, --diff shows how, -v lists all."
                )
            ]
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
        lines = list(items)
        if not self._verbose and len(lines) > _ITEMS + 1:
            lines[_ITEMS:] = _more(len(lines) - _ITEMS)
        return [line(title, below=lines)] if lines else []

    def _names(self, unique_ids: Iterable[str], limit: int = _NAMES) -> str:
        return listed(list(map(self._label, unique_ids)), None if self._verbose else limit)

    def _label(self, unique_id: str) -> str:
        return self._findings.labels.get(unique_id, unique_id)


def _more(count: int) -> list[Line]:
    return [line(f"and {count:,} more, which --verbose lists")] if count else []
