"""Changes to files on disk, all or nothing.

A journal names the files first. Each new content is then put beside its file, so that all that
needs room on the disk is done before the first rename. A file that is replaced stays beside it
too, until the end. If the process is killed, the next write finds the journal and undoes the rest.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dbt_bcp.edits.files import FileEdit, inside, read
from dbt_bcp.errors import BcpError
from dbt_bcp.signals import signals_deferred

JOURNAL = ".dbt-bcp-journal"


class _Entry(Struct, frozen=True):
    """What the journal keeps of an edit."""

    path: str  # from the root, with links followed
    before: str | None  # checksums; None where there is no file
    after: str | None
    new_folders: int  # how many of its parents do not exist yet


def apply_edits(edits: Iterable[FileEdit], root: Path) -> None:
    """Make all the edits or, if one cannot be made, none."""
    root = root.resolve()
    with _locked(root), signals_deferred():
        _recover(root)
        if targets := _targets(edits, root):
            _write(targets, root)


def recover(root: Path) -> None:
    """Undo a write that was killed half way. Call it before reading files in order to edit them."""
    if (root / JOURNAL).exists():
        apply_edits((), root)


def _targets(edits: Iterable[FileEdit], root: Path) -> dict[Path, FileEdit]:
    targets: dict[Path, FileEdit] = {}
    for edit in edits:
        if edit.before == edit.after:
            continue
        target = inside(root, edit.path)
        if target in targets:
            raise BcpError(
                f"{edit.path} and {targets[target].path} are one file, so nothing was written. "
                "Remove the link between them"
            )
        _expect_unchanged(target, edit)
        if edit.before is not None and not os.access(target, os.W_OK):
            raise BcpError(f"{edit.path} is read-only, so nothing was written. Make it writable")
        targets[target] = edit
    return targets


def _write(targets: dict[Path, FileEdit], root: Path) -> None:
    entries = [
        _Entry(
            target.relative_to(root).as_posix(),
            _checksum(edit.before),
            _checksum(edit.after),
            sum(not parent.exists() for parent in target.parents),
        )
        for target, edit in targets.items()
    ]
    target = root / JOURNAL
    try:
        try:
            _create(target, msgspec.json.encode(entries))
            for target, edit in targets.items():
                _stage(target, edit, root)
            for target, edit in targets.items():
                _put(target, edit)
            for target, edit in targets.items():  # an editor may have had the old file open
                _expect_unchanged(_old(target), edit)
        except BaseException:
            _undo(entries, root)  # if this fails too, the journal stays for the next run
            _tidy(entries, root)
            raise
    except OSError as error:
        left = (
            "the next run undoes the rest" if (root / JOURNAL).exists() else "no file was changed"
        )
        raise BcpError(
            f"{target}: cannot write it ({error.strerror}), so {left}. "
            "Check its access and the free space, then run again"
        ) from error
    with suppress(OSError):  # the edits are made, and the next run tidies up
        _tidy(entries, root)


def _stage(target: Path, edit: FileEdit, root: Path) -> None:
    if edit.after is None:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    _create(_new(target), edit.after)
    if edit.before is not None or edit.moved_from:
        original = root / (edit.moved_from or target)
        shutil.copymode(original, _new(target))
        with suppress(OSError, AttributeError):  # only root may, as in a container
            os.chown(_new(target), original.stat().st_uid, original.stat().st_gid)


def _put(target: Path, edit: FileEdit) -> None:
    """The old file itself is kept, not a copy, so that a save at the last moment is kept too."""
    _expect_unchanged(target, edit)
    if edit.after is None:
        target.replace(_old(target))
    elif edit.before is None:
        if not _link(_new(target), target):  # unlike a rename, a link overwrites nothing
            _expect_unchanged(target, edit)
            _new(target).replace(target)
    else:
        if not _link(target, _old(target)):
            shutil.copy2(target, _old(target))
        _new(target).replace(target)


def _recover(root: Path) -> None:
    if (journal := read(root / JOURNAL)) is None:
        return
    try:
        entries = msgspec.json.decode(journal, type=list[_Entry])
    except msgspec.DecodeError:
        entries = []  # it was cut short, so nothing else had been written
    now = {entry: _checksum(read(inside(root, entry.path))) for entry in entries}
    done = [entry.path for entry in entries if now[entry] == entry.after]
    touched = [entry.path for entry in entries if now[entry] not in (entry.before, entry.after)]
    is_half_done = 0 < len(done) < len(entries)
    try:
        if is_half_done and not touched:  # or someone may have built on the half that was done
            _undo(entries, root)
        _tidy(entries, root)
    except OSError as error:
        raise BcpError(
            f"{error.filename}: cannot undo an interrupted write ({error.strerror}). "
            "Check its access, then run again"
        ) from error
    if is_half_done and touched:
        raise BcpError(
            f"An earlier write was interrupted after it had edited {', '.join(done)}. It is not "
            f"undone, as {touched[0]} changed since. Check those files, then run `dbt compile`"
        )


def _undo(entries: list[_Entry], root: Path) -> None:
    """A file that someone has saved since it was replaced stays as they saved it."""
    for entry in reversed(entries):
        target = inside(root, entry.path)
        if _checksum(read(target)) != entry.after:
            continue
        if entry.before is None:
            target.unlink()
        elif _old(target).exists():
            _old(target).replace(target)


def _tidy(entries: list[_Entry], root: Path) -> None:
    """Folders that the edits emptied go too, as with `git apply`."""
    targets = {entry: inside(root, entry.path) for entry in entries}
    for target in targets.values():
        for spare in (_new(target), _old(target)):
            with suppress(FileNotFoundError, NotADirectoryError):
                spare.unlink()
    for entry, target in targets.items():
        folders = [folder for folder in target.parents if root in folder.parents]
        for folder in folders if entry.after is None else folders[: entry.new_folders]:
            with suppress(OSError):
                folder.rmdir()
    (root / JOURNAL).unlink(missing_ok=True)


def _new(target: Path) -> Path:
    return target.with_name(f".dbt-bcp-{_checksum(os.fsencode(target.name))}.new")


def _old(target: Path) -> Path:
    return _new(target).with_suffix(".old")


def _checksum(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()[:32]


def _expect_unchanged(path: Path, edit: FileEdit) -> None:
    if read(path) != edit.before:
        raise BcpError(f"{edit.path} changed after it was read. Nothing was written; run again")


def _create(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _link(existing: Path, name: Path) -> bool:
    """False if the name is taken, or the file system has no hard links."""
    try:
        os.link(existing, name)
    except OSError:
        return False
    return True


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Waits for another writer, whose journal would look like that of a killed one."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network file systems have no locks
                folder = os.open(root, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield
