"""Turns a manifest's paths into files, and refuses any that lead outside the project."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import NAME_THE_PROJECT
from dbt_bcp.project.project import Project


def safe_path(project: Project, relative: str) -> Path:
    """The resolved file that an edit of `relative` may write. It need not exist.

    Refuses a path that leaves the project, through a symlink too, or enters installed packages.
    Check `project.is_installed(package)` first: a package's paths are relative to that package.
    """
    if project.root is None:
        raise BcpError(
            f"{relative} cannot be edited: no dbt project was found around "
            f"{project.manifest_path}. {NAME_THE_PROJECT}"
        )
    path = _within(project.root, relative)
    if path is None:
        raise BcpError(
            f"{relative!r} leads outside the project {project.root}, so it is not edited. "
            "Move the file into the project, and run `dbt compile`."
        )
    if path.is_relative_to((project.root / project.packages_path).resolve()):
        raise BcpError(f"{relative} belongs to an installed package, so it is not edited.")
    return path


def readable_path(project: Project, package: str, relative: str) -> Path | None:
    """Where a file of any package is, if it is inside the project."""
    if project.root is None or not relative:
        return None
    if project.is_installed(package):
        relative = f"{project.packages_path}/{package}/{relative}"
    return _within(project.root, relative)


def _within(root: Path, relative: str) -> Path | None:
    if PureWindowsPath(relative).drive:
        return None
    try:
        root = root.resolve()
        path = (root / relative.replace("\\", "/")).resolve()
    except (OSError, ValueError, RuntimeError):  # a NUL, or a loop of symlinks
        return None
    return path if root in path.parents else None
