"""Loading one project again and again, as dbt's commands rewrite its manifest."""

from __future__ import annotations

import time
from collections.abc import Callable

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.project.kept_sql import with_kept_sql
from dbt_bcp.project.loading import with_compile_checked_again
from dbt_bcp.project.parse_cache import invocation
from dbt_bcp.project.project import Project


class Reloader:
    """Calls `load`, and fills in the SQL that its last analysis had and that still holds."""

    def __init__(self, load: Callable[[], Analysis]) -> None:
        self._load = load
        self._project: Project | None = None
        self._invocation: object | None = None

    def __call__(self) -> Analysis:
        read_at, analysis = time.time(), self._load()
        loaded, invoked = analysis._project, invocation(analysis._project, read_at)
        if self._project and loaded.uncompiled:
            is_alike = invoked is not None and invoked == self._invocation
            project = with_kept_sql(loaded, self._project, is_alike)
            _refuse_mostly_lost(project, self._project)
            analysis = Analysis(with_compile_checked_again(project, loaded))
        self._project, self._invocation = analysis._project, invoked
        return analysis


def _refuse_mostly_lost(project: Project, earlier: Project) -> None:
    """As after a run of one model on another target. The last analysis is then of more use."""
    had = [u for u, node in earlier.nodes.items() if node.compiled_code and u in project.nodes]
    lost = sum(project.nodes[unique_id].compiled_code is None for unique_id in had)
    if 2 * lost > len(had):
        raise BcpError(
            f"{project.manifest_path} has no compiled SQL for {lost} models whose SQL may have "
            "changed since then, as with another target, other vars or an edited macro. "
            "Run `dbt compile` without --select."
        )
