"""Changes to files, as a patch or on disk, all or nothing."""

from __future__ import annotations

import difflib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

from dbt_bcp.errors import BcpError


class FileEdit(Struct, frozen=True):
    """One file's whole content, before and after."""

    path: Path  # relative to the project's root, or absolute
    before: bytes | None  # None if the file does not exist
    after: bytes | None  # None deletes it


def _inside(root: Path, path: Path | str) -> Path:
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


def unified_diff(edits: Iterable[FileEdit], root: Path) -> str:
    """A patch for `git apply` in `root`. Print it without translating line ends."""
    return "".join(
        line for edit in edits if edit.before != edit.after for line in _diff(edit, root)
    )


def _diff(edit: FileEdit, root: Path) -> Iterator[str]:
    path = _inside(root, edit.path).relative_to(root.resolve()).as_posix()
    old, new = _git_name(f"a/{path}"), _git_name(f"b/{path}")
    yield f"diff --git {old} {new}\n"
    if edit.before is None:
        yield "new file mode 100644\n"
    elif edit.after is None:
        yield "deleted file mode 100644\n"
    tab = "\t" if " " in path else ""  # git ends a name that has a space with a tab
    old = "/dev/null" if edit.before is None else old + tab
    new = "/dev/null" if edit.after is None else new + tab
    for line in difflib.unified_diff(_lines(edit.before), _lines(edit.after), old, new):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _git_name(name: str) -> str:
    special = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
    escaped = "".join(special.get(letter, letter) for letter in name)
    return name if escaped == name else f'"{escaped}"'


def _lines(content: bytes | None) -> list[str]:
    """For git only LF ends a line."""
    *lines, last = (content or b"").decode(errors="surrogateescape").split("\n")
    return [f"{line}\n" for line in lines] + ([last] if last else [])


def apply_edits(edits: Iterable[FileEdit], root: Path) -> None:
    """Make all the edits or, if one cannot be made, none."""
    targets = _targets(edits, root)
    target = root
    try:
        with ExitStack() as tidy, ExitStack() as undo:
            # All that needs room on the disk comes first; after it there are only renames.
            staged = {}
            for target, edit in targets.items():
                staged[target] = _stage(target, edit, tidy, undo)
            for target, (new, backup) in staged.items():
                _put(target, new)
                undo.callback(_put, target, backup)
            undo.pop_all()
    except OSError as error:
        raise BcpError(
            f"{target}: cannot write it ({error.strerror}), so no file was changed. "
            "Check its access and the free space, then run again"
        ) from error
    for target, edit in targets.items():
        if edit.after is None:
            _remove_empty_folders(target.parent, root.resolve())


def _targets(edits: Iterable[FileEdit], root: Path) -> dict[Path, FileEdit]:
    targets: dict[Path, FileEdit] = {}
    for edit in edits:
        if edit.before == edit.after:
            continue
        target = _inside(root, edit.path)
        if target in targets:
            raise BcpError(
                f"{edit.path} and {targets[target].path} are one file, so nothing was written. "
                "Remove the link between them"
            )
        if read(target) != edit.before:
            raise BcpError(f"{edit.path} changed after it was read. Nothing was written; run again")
        if edit.before is not None and not os.access(target, os.W_OK):
            raise BcpError(f"{edit.path} is read-only, so nothing was written. Make it writable")
        targets[target] = edit
    return targets


def _stage(
    target: Path, edit: FileEdit, tidy: ExitStack, undo: ExitStack
) -> tuple[Path | None, Path | None]:
    """The new content and the old, each in a file beside the target."""
    for folder in reversed([parent for parent in target.parents if not parent.exists()]):
        folder.mkdir()
        undo.callback(shutil.rmtree, folder, ignore_errors=True)

    def beside(content: bytes | None) -> Path | None:
        if content is None:
            return None
        path = target.with_name(f".dbt-bcp-{uuid.uuid4().hex}.tmp")
        tidy.callback(path.unlink, missing_ok=True)
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if edit.before is not None:
            _copy_access(target, path)
        return path

    return beside(edit.after), beside(edit.before)


def _copy_access(source: Path, copy: Path) -> None:
    shutil.copymode(source, copy)
    with suppress(OSError, AttributeError):  # only root may, as in a container over a bind mount
        os.chown(copy, source.stat().st_uid, source.stat().st_gid)


def _put(target: Path, staged: Path | None) -> None:
    """Moves a staged file onto the target. None deletes the target."""
    if staged is None:
        target.unlink()
    else:
        staged.replace(target)


def _remove_empty_folders(folder: Path, root: Path) -> None:
    """As `git apply` does."""
    with suppress(OSError):
        while folder != root:
            folder.rmdir()
            folder = folder.parent
