"""What one test costs, from the last run and the catalog."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.run_results import RunResults


class Cost(NamedTuple):
    seconds: float | None
    bytes: int | None


def cost_of(test: str, project: Project, run: RunResults) -> Cost:
    """Where the run gives no bytes, they are those of the tables that the test reads whole."""
    result = run.results.get(test)
    if result is None or result.status not in ("pass", "warn", "fail"):
        return Cost(None, _size_under(test, project))
    read = _size_under(test, project) if result.bytes is None else result.bytes
    return Cost(result.seconds, read)


def _size_under(test: str, project: Project) -> int | None:
    def is_stored(uid: str) -> bool:
        return uid != test and project.nodes[uid].materialized not in ("view", "ephemeral")

    read = reach([test], lambda uid: () if is_stored(uid) else project.parents(uid))
    entries = (project.nodes[uid].catalog for uid in read if is_stored(uid))
    sizes = [entry.bytes for entry in entries if entry and entry.bytes is not None]
    return sum(sizes) if sizes else None
