"""The report of `why`. It goes by cause, since many red tests tend to share a few."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec import to_builtins

from dbt_bcp.check_results import SampleRow
from dbt_bcp.reports.check import row_in_words
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered, titled
from dbt_bcp.reports.text import counted, listed, location
from dbt_bcp.why_results import Cause, Failure, Trace

_ROWS_SHOWN = 5
_FAILURES_SHOWN = 5
_LONGEST_QUERY = 400


def why_report(trace: Trace, store_error: str | None, format: Format, verbose: bool) -> str:
    if format == "json":
        return json_report({**to_builtins(trace), "store_error": store_error})
    return rendered(_sections(trace, store_error, verbose), format)


def _sections(trace: Trace, store_error: str | None, verbose: bool) -> Iterator[list[Line]]:
    if not trace.failures:
        yield [line("Nothing failed in dbt's last command.")]
        return
    failing = {each.unique_id: each for each in trace.failures if each.count != 0}
    tally = f"{counted(len(failing), 'failure')}, {counted(len(trace.causes), 'cause')}"
    yield [line(tally, *((" on ", Code(trace.target)) if trace.target else ()), ".")]
    for cause in trace.causes:
        yield [_cause(cause, failing, verbose)]
    stopped = (each for each in failing.values() if each.stopped)
    yield titled(
        "Not traced in full", (line(*_failure(f), below=[line(f.stopped or "")]) for f in stopped)
    )
    passing = [each.name for each in trace.failures if each.count == 0]
    if passing:
        yield [line(f"No row now: {listed(passing, None if verbose else _FAILURES_SHOWN)}.")]
    if store_error:
        yield [line(f"The store was not written: {store_error}")]


def _cause(cause: Cause, failures: Mapping[str, Failure], verbose: bool) -> Line:
    amount = counted(cause.count, "row")
    window = (" where ", Code(cause.row_window)) if cause.row_window else ()
    details = [line(amount, *window, below=_rows(cause.rows, None if verbose else _ROWS_SHOWN))]
    if cause.is_superset:
        details.append(line("a superset: some of these rows may not be at fault"))
    if cause.is_sampled:
        details.append(line("found from a sample of the failing rows: there may be more"))
    if cause.stopped:
        details.append(line(f"not followed further: {cause.stopped}"))
    if cause.path:
        details.append(line(f"through {listed(cause.path)}"))
    if cause.file:
        details.append(line("see also the SQL in ", Code(location(cause.file, cause.line))))
    if cause.owners:
        details.append(line(f"owned by {listed(cause.owners)}"))
    explained = [failures[unique_id] for unique_id in cause.explains]
    shown = explained if verbose else explained[:_FAILURES_SHOWN]
    lines = [
        line(*_failure(f), below=_rows(f.rows, _ROWS_SHOWN if verbose else len(explained) == 1))
        for f in shown
    ]
    if more := len(explained) - len(shown):
        lines.append(line(f"and {more:,} more"))
    details.append(line(f"explains {counted(len(explained), 'failure')}", below=lines))
    if verbose or len(cause.query) <= _LONGEST_QUERY:
        details.append(Line((Code(cause.query),), is_verbatim=True))
    else:
        details.append(line("--verbose shows the query that lists these rows"))
    return line(Code(cause.label), f": {cause.reason}", below=details)


def _failure(failure: Failure) -> tuple[str, ...]:
    if failure.count is None:
        return Code(failure.name), f": {failure.raised}" if failure.raised else ""
    return Code(failure.name), f": {counted(failure.count, 'row')}"


def _rows(rows: Sequence[SampleRow], most: int | None) -> Iterator[Line]:
    return (line(Code(row_in_words(row))) for row in rows[:most])
