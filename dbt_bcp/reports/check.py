"""The report of `check`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct, to_builtins

from dbt_bcp.check_results import CheckRun, RuleResult, SampleRow
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered
from dbt_bcp.reports.text import counted, listed

_ROWS_SHOWN = 5
_NAMES_SHOWN = 5
_WIDEST_VALUE = 60


class CheckFindings(Struct, frozen=True, kw_only=True):
    run: CheckRun
    verdicts: tuple[RuleResult, ...]
    rows: Mapping[str, tuple[SampleRow, ...]]  # the masked samples, by rule
    unchecked: tuple[str, ...] = ()  # tests that can fail although every rule passes
    dbt_starts: int = 0
    dbt_startup_seconds: float = 0
    store_error: str | None = None


def check_report(findings: CheckFindings, format: Format, verbose: bool) -> str:
    if format == "json":
        return _as_json(findings)
    return rendered(_sections(findings, verbose), format)


def tally(run: CheckRun) -> str:
    counts = (
        (run.failed, "failed"),
        (run.errors, "could not run"),
        (run.skipped, "skipped"),
        (run.passed, "passed"),
    )
    return ", ".join(f"{count:,} {words}" for count, words in counts if count)


def amount(verdict: RuleResult) -> str:
    return counted(verdict.failures or 0, "repeated value" if verdict.is_key else "row")


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _as_json(findings: CheckFindings) -> str:
    report = {
        "version": 1,
        "run": findings.run,
        "results": [
            {**to_builtins(verdict), "rows": findings.rows.get(verdict.name, ())}
            for verdict in findings.verdicts
        ],
        "unchecked": findings.unchecked,
        "dbt_starts": findings.dbt_starts,
        "dbt_startup_seconds": findings.dbt_startup_seconds,
        "store_error": findings.store_error,
    }
    return json.dumps(to_builtins(report), indent=2)


def _sections(findings: CheckFindings, verbose: bool) -> Iterator[list[Line]]:
    run, verdicts = findings.run, findings.verdicts
    if not verdicts:
        yield [line("No rule was derived, so nothing was checked. `dbt-bcp propagate` says why.")]
        return
    yield [line(f"{counted(len(verdicts), 'rule')} on ", Code(run.target), f": {tally(run)}.")]
    failed = [verdict for verdict in verdicts if verdict.status == "fail"]
    for verdict in sorted(failed, key=lambda verdict: "abort" not in verdict.handlers):
        yield [_violation(verdict, run, findings.rows.get(verdict.name, ()), verbose)]
    for status, title in (("error", "Could not run"), ("skipped", "Skipped")):
        if reasons := list(_by_reason([v for v in verdicts if v.status == status])):
            yield [line(title, below=reasons)]
    if verbose and run.passed:
        yield [line("Passed", below=(line(*_subject(v)) for v in verdicts if v.status == "pass"))]
    yield list(_footer(findings, verbose))


def _subject(verdict: RuleResult) -> tuple[str, ...]:
    return Code(verdict.label), ": ", Code(verdict.rule)


def _violation(
    verdict: RuleResult, run: CheckRun, rows: Sequence[SampleRow], verbose: bool
) -> Line:
    most = None if verbose else _NAMES_SHOWN
    shown = rows if verbose else rows[:_ROWS_SHOWN]
    since = verdict.failing_since
    age = f", failing since {moment(since)}" if since and since != run.started_at else ""
    window = (" where ", Code(verdict.row_window)) if verdict.row_window else ()
    details = [line(amount(verdict), *window, age, below=(line(Code(_row(r))) for r in shown))]
    if verdict.tests:
        place = f", on {listed(verdict.models, most)}" if verdict.models else ""
        details.append(line(f"threatens {listed(verdict.tests, most)}{place}"))
    if verdict.exposures:
        noun = "exposure" if len(verdict.exposures) == 1 else "exposures"
        details.append(line(f"reaches the {noun} {listed(verdict.exposures, most)}"))
    if verdict.quarantine:
        details.append(line("copied to ", Code(verdict.quarantine)))
    details += map(line, verdict.handler_errors)
    details.append(line(Code(verdict.name), f": {', '.join(verdict.handlers) or 'no handlers'}"))
    return line(
        "FAIL " if "abort" in verdict.handlers else "WARN ", *_subject(verdict), below=details
    )


def _row(row: SampleRow) -> str:
    def shown(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value)
        text = text if len(text) <= _WIDEST_VALUE else f"{text[: _WIDEST_VALUE - 3]}..."
        is_clear = text not in ("", "null") and text == text.strip() and "," not in text
        return repr(text) if isinstance(value, str) and not is_clear else text

    return ", ".join(f"{column}={shown(value)}" for column, value in row.items())


def _by_reason(verdicts: Sequence[RuleResult]) -> Iterator[Line]:
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.message or ""].append(line(*_subject(verdict)))
    return (line(reason, below=rules) for reason, rules in groups.items())


def _footer(findings: CheckFindings, verbose: bool) -> Iterator[Line]:
    run = findings.run
    if findings.unchecked:
        yield line(
            f"The rules do not stand in for {counted(len(findings.unchecked), 'test')} of the "
            "project, which only `dbt test` runs.",
            below=(line(Code(name)) for name in findings.unchecked if verbose),
        )
    if findings.store_error:
        yield line(f"The store was not written: {findings.store_error}")
    name = "The check" if run.run_id is None else f"Run {run.run_id}"
    startup = f", {findings.dbt_startup_seconds:.1f} s of it to start dbt"
    yield line(
        f"{name} began at {moment(run.started_at)} and took {run.seconds:.1f} s",
        startup if findings.dbt_starts else "",
        ".",
    )
