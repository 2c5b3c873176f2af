"""The report of `check`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct, to_builtins

from dbt_bcp.check_results import CheckRun, RuleResult, SampleRow
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Bad, Code, Doubtful, Format, Line, line, rendered
from dbt_bcp.reports.text import counted, listed

_ROWS_SHOWN = 5
_NAMES_SHOWN = 5
_WIDEST_VALUE = 60


class CheckFindings(Struct, frozen=True, kw_only=True):
    """What one run of `check` found."""

    run: CheckRun
    verdicts: tuple[RuleResult, ...]
    rows: Mapping[str, tuple[SampleRow, ...]]  # the masked samples, by rule
    unchecked: tuple[str, ...] = ()  # tests that can fail although every rule passes
    batches: tuple[str, ...] = ()  # the models whose rules read only their next batch
    dbt_starts: int = 0
    dbt_startup_seconds: float = 0
    store_error: str | None = None


def check_report(findings: CheckFindings, format: Format, verbose: bool) -> str:
    if format == "json":
        return _as_json(findings)
    return rendered(_sections(findings, verbose), format)


def tally(run: CheckRun) -> str:
    """Such as `1 failed, 12 passed`."""
    counts = (
        (run.failed, "failed"),
        (run.errors, "could not run"),
        (run.skipped, "skipped"),
        (run.passed, "passed"),
    )
    return ", ".join(f"{count:,} {words}" for count, words in counts if count)


def amount(result: RuleResult) -> str:
    """How much violates a rule: `3 rows`, or `2 repeated values`."""
    return counted(result.failures or 0, "repeated value" if result.is_key else "row")


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _as_json(findings: CheckFindings) -> str:
    report = {
        "run": findings.run,
        "results": [
            {**to_builtins(result), "rows": findings.rows.get(result.name, ())}
            for result in findings.verdicts
        ],
        "unchecked": findings.unchecked,
        "dbt_starts": findings.dbt_starts,
        "dbt_startup_seconds": findings.dbt_startup_seconds,
        "store_error": findings.store_error,
    }
    return json_report(report)


def _sections(findings: CheckFindings, verbose: bool) -> Iterator[list[Line]]:
    run, results = findings.run, findings.verdicts
    if not results:
        yield [line("No rule was derived, so nothing was checked. `dbt-bcp propagate` says why.")]
        return
    yield [line(f"{counted(len(results), 'rule')} on ", Code(run.target), f": {tally(run)}.")]
    failed = [result for result in results if result.status == "fail"]
    for result in sorted(failed, key=lambda result: "abort" not in result.handlers):
        yield [_violation(result, run, findings.rows.get(result.name, ()), verbose)]
    for status, title in (("error", "Could not run"), ("skipped", "Skipped")):
        if reasons := list(_by_reason([v for v in results if v.status == status])):
            yield [line(title, below=reasons)]
    if verbose and run.passed:
        yield [line("Passed", below=(line(*_subject(v)) for v in results if v.status == "pass"))]
    yield list(_footer(findings, verbose))


def _subject(result: RuleResult) -> tuple[str, ...]:
    return Code(result.label), ": ", Code(result.rule)


def _violation(result: RuleResult, run: CheckRun, rows: Sequence[SampleRow], verbose: bool) -> Line:
    most = None if verbose else _NAMES_SHOWN
    shown = rows if verbose else rows[:_ROWS_SHOWN]
    since = result.failing_since
    age = f", failing since {moment(since)}" if since and since != run.started_at else ""
    window = (" where ", Code(result.row_window)) if result.row_window else ()
    details = [
        line(amount(result), *window, age, below=(line(Code(row_in_words(r))) for r in shown))
    ]
    if result.message:
        details.append(line(result.message))
    if result.tests:
        place = f", on {listed(result.models, most)}" if result.models else ""
        details.append(line(f"threatens {listed(result.tests, most)}{place}"))
    if result.exposures:
        noun = "exposure" if len(result.exposures) == 1 else "exposures"
        details.append(line(f"reaches the {noun} {listed(result.exposures, most)}"))
    if result.quarantine:
        details.append(line("copied to ", Code(result.quarantine)))
    details += map(line, result.handler_errors)
    details.append(line(Code(result.name), f": {', '.join(result.handlers) or 'no handlers'}"))
    verdict = Bad("FAIL ") if "abort" in result.handlers else Doubtful("WARN ")
    return line(verdict, *_subject(result), below=details)


def row_in_words(row: SampleRow) -> str:
    def shown(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value)
        text = text if len(text) <= _WIDEST_VALUE else f"{text[: _WIDEST_VALUE - 3]}..."
        is_clear = text not in ("", "null") and text == text.strip() and "," not in text
        return repr(text) if isinstance(value, str) and not is_clear else text

    return ", ".join(f"{column}={shown(value)}" for column, value in row.items())


def _by_reason(results: Sequence[RuleResult]) -> Iterator[Line]:
    groups = defaultdict(list)
    for result in results:
        groups[result.message or ""].append(line(*_subject(result)))
    return (line(reason, below=rules) for reason, rules in groups.items())


def _footer(findings: CheckFindings, verbose: bool) -> Iterator[Line]:
    run = findings.run
    if findings.batches:
        models = listed(findings.batches, None if verbose else _NAMES_SHOWN)
        yield line(
            f"Rules for {models} read only the next batch. Before a full refresh, check with "
            "`--full-refresh`."
        )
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
