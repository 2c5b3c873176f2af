"""The report of `propagate`, for programs."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import json

from dbt_bcp.reports.propagation import FileChange, Findings


def as_json(findings: Findings, files: Sequence[FileChange] | None = None) -> str:
    report = {
        "version": 1,
        "tests": findings.tests,
        "generated": findings.generated,
        "contradictions": [test.unique_id for test in findings.contradictions],
        "redundant": [test.unique_id for test in findings.redundant],
        "scans": findings.scans,
        "opaque": findings.opaque,
        "doubts": findings.doubts,
        "files": files,
    }
    return json.format(json.encode(report)).decode()
