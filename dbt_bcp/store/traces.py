"""Reading back what `why` found."""

from __future__ import annotations

from collections import defaultdict

from duckdb import DuckDBPyConnection as Connection
from msgspec.structs import replace

from dbt_bcp.store.records import StoredCause, StoredFailure
from dbt_bcp.store.rows import select

# A `why` of one test says nothing of the others, so each has its own latest trace.
_FAILURES = """
    select failures.*, target, started_at as traced_at
    from failures join traces using (trace_id)
    where project = $1
    qualify trace_id = max(trace_id) over (partition by target, unique_id)
        and count is distinct from 0
"""
_CAUSES = f"from causes where trace_id in (select trace_id from ({_FAILURES})) order by rowid"


def failures(connection: Connection, project: str) -> tuple[StoredFailure, ...]:
    causes = defaultdict(list)
    for cause in select(connection, StoredCause, _CAUSES, project):
        for unique_id in cause.explains:
            causes[cause.trace_id, unique_id].append(cause)
    found = select(connection, StoredFailure, f"{_FAILURES} order by trace_id desc, name", project)
    return tuple(replace(f, causes=tuple(causes[f.trace_id, f.unique_id])) for f in found)
