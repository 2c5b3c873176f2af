"""Loading a project: the first step of every job."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.project.loading import load_project
from dbt_bcp.project.project import Project
from dbt_bcp.stack import with_deep_stack

T = TypeVar("T")


class Analysis:
    """One compiled state of a dbt project. Threads may share it."""

    def __init__(self, project: Project, _graph: Graph | None = None) -> None:
        self._project = project
        self._graph = _graph or Graph(project)  # one that is given keeps what it has lowered
        self._lock = threading.RLock()

    @property
    def name(self) -> str:
        return self._project.name

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is wrong with the artifacts, such as a manifest that is older than the models."""
        return self._project.warnings

    def _run(self, work: Callable[[Graph], T]) -> T:
        """The graph is lowered on demand and by recursion, so all work on it comes through here."""

        def locked() -> T:
            with self._lock, quiet_sqlglot():
                return work(self._graph)

        return with_deep_stack(locked)


def load(
    project_dir: str | Path | None = None,
    *,
    target_path: str | Path | None = None,
    manifest: str | Path | None = None,
    catalog: str | Path | None = None,
    dialect: str | None = None,
    config: str | Path | None = None,
    partial: bool = False,
) -> Analysis:
    """Read what `dbt compile` left, and `dbt_bcp.yml`. Raises `BcpError` on bad input.

    `partial` takes a manifest with only some of the SQL, as `dbt test` leaves it. That is for
    `check` and `why`, which have dbt compile the rest.
    """
    return Analysis(
        load_project(project_dir, target_path, manifest, catalog, dialect, config, partial=partial)
    )
