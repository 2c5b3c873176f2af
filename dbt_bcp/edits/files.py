"""A change to one file. `patches.py` prints such changes, and `transaction.py` makes them."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from dbt_bcp.errors import BcpError


class FileEdit(Struct, frozen=True):
    """One file's whole content, before and after."""

    path: Path  # relative to the project's root, or absolute
    before: bytes | None  # None if the file does not exist
    after: bytes | None  # None deletes it
    moved_from: Path | None = None  # the file whose mode a new one takes


def inside(root: Path, path: Path | str) -> Path:
    """Where a path leads, links followed, provided that this is within the project."""
    try:
        target = (root / path).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise BcpError(f"{path}: cannot follow this path ({error}). Run dbt compile") from error
    if not target.is_relative_to(root.resolve()):
        raise BcpError(
            f"{path} leads outside the project {root}, so nothing was written. Move the file into "
            "the project, or run dbt compile if the manifest came from elsewhere"
        )
    return target


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BcpError(f"{path}: cannot read it ({error.strerror}). Check its access") from error
