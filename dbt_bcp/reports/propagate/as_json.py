"""The report of `propagate`, for programs."""

from __future__ import annotations

from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.propagate.findings import Files, PropagationFindings


def as_json(findings: PropagationFindings, files: Files | None) -> str:
    report = {
        "tests": findings.tests,
        "generated": findings.generated,
        "contradictions": [test.unique_id for test in findings.contradictions],
        "redundant": [test.unique_id for test in findings.redundant],
        "unique_keys": findings.unique_keys,
        "scans": findings.scans,
        "opaque": findings.opaque,
        "doubts": findings.doubts,
        "files": files and files.changes,
        "written": bool(files and files.is_written),
    }
    return json_report(report)
