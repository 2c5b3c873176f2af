"""The report of `propagate --remove`."""

from __future__ import annotations

from msgspec import Struct, structs

from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered, titled
from dbt_bcp.reports.propagate.findings import FileChange
from dbt_bcp.reports.text import counted, listed


class RemovalFindings(Struct, frozen=True):
    """It is also the shape of the JSON report."""

    files: tuple[FileChange, ...]
    left: tuple[str, ...]  # files that still bear the tool's marks, since the user built on them
    written: bool = False


def report(findings: RemovalFindings, format: Format, verbose: bool) -> str:
    if format == "json":
        return json_report(structs.asdict(findings))
    title = "Left, since you have added to them, use their macros or changed a test's marks"
    left = titled(title, (line(Code(name)) for name in findings.left))
    return rendered([_changes(findings, verbose), left], format)


def _changes(findings: RemovalFindings, verbose: bool) -> list[Line]:
    if not (files := findings.files):
        return [line("There is nothing to remove.")]
    count = counted(len(files), "file")
    title = f"Took dbt-bcp out of {count}" if findings.written else f"--remove would change {count}"
    if verbose:
        return titled(title, (line(f"{file.change} ", Code(file.path)) for file in files))
    return [line(f"{title}: {listed([file.path for file in files], 3)}")]
