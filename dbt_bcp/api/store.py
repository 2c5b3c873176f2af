"""Finding a project's store."""

from __future__ import annotations

from pathlib import Path

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.project.environment import dbt_variable
from dbt_bcp.project.project_file import enclosing_root, read_project_file
from dbt_bcp.store.store import Store

DEFAULT_PATH = Path(".dbt_bcp", "store.duckdb")


def open_store(
    project: Analysis | str | Path | None = None, path: str | Path | None = None
) -> Store:
    """The store at `path`, or that of a project, which need not be compiled.

    A manifest with no project around it has its store in the current folder.
    """
    if path:
        return Store(path)
    root = project._project.root if isinstance(project, Analysis) else _root(project)
    return Store((root or Path.cwd()) / DEFAULT_PATH)


def _root(project_dir: str | Path | None) -> Path:
    folder = project_dir or dbt_variable("PROJECT_DIR") or enclosing_root(Path.cwd())
    if folder is None:
        raise BcpError(
            f"There is no dbt_project.yml in {Path.cwd()} or above it. "
            "Run this in a dbt project, or pass --project-dir or --store."
        )
    return read_project_file(Path(folder)).root
