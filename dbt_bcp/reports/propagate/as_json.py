"""The report of `propagate`, for programs."""

from __future__ import annotations

import json

from msgspec import to_builtins

from dbt_bcp.reports.propagate.findings import Files, PropagationFindings


def as_json(findings: PropagationFindings, files: Files | None) -> str:
    report = {
        "version": 1,
        "tests": findings.tests,
        "generated": findings.generated,
        "contradictions": [test.unique_id for test in findings.contradictions],
        "redundant": [test.unique_id for test in findings.redundant],
        "scans": findings.scans,
        "opaque": findings.opaque,
        "doubts": findings.doubts,
        "files": files and files.changes,
        "written": bool(files and files.is_written),
    }
    return json.dumps(to_builtins(report), indent=2)
