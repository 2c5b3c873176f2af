"""Patches that git takes, and writes that are all or nothing."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.patches import unified_diff
from dbt_bcp.edits.transaction import apply_edits
from dbt_bcp.errors import BcpError
from tests.written_rules import files_under

EDITS = [
    FileEdit(Path("crlf.yml"), b"\xef\xbb\xbfa: 1\r\nb: 2\r\n", b"\xef\xbb\xbfa: 3\r\nb: 2\r\n"),
    FileEdit(Path("a dir/é.yml"), b"a: 1", b"a: 1\nb: '\x0c\xe2\x80\xa8'"),
    FileEdit(Path("old/gone.sql"), b"-- select 1\n", None),
    FileEdit(Path("new/deep/made.sql"), None, b"select 1\n"),
    FileEdit(Path("empty.yml"), None, b""),
]
BEFORE = {edit.path.as_posix(): edit.before for edit in EDITS if edit.before is not None}
AFTER = {edit.path.as_posix(): edit.after for edit in EDITS if edit.after is not None}


@pytest.fixture
def root(tmp_path):
    for name, content in BEFORE.items():
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "project"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("folder", [".", "dbt", "data/my dbt", "a", "new", "old"])
def test_git_applies_the_diff_in_the_folder_of_the_project(root, folder):
    top = root.with_name("repository")
    root = shutil.copytree(root, top / folder)
    subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    patch = unified_diff(EDITS, root).encode()
    command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=patch, cwd=root, check=True)
    assert files_under(root) == AFTER


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_patch_applies_the_diff(root):
    patch = unified_diff(EDITS, root).encode()
    subprocess.run(["patch", "-p1", "--binary"], input=patch, cwd=root, check=True)
    assert files_under(root) == AFTER


def test_apply_keeps_modes_and_links(root):
    (root / "crlf.yml").chmod(0o640)
    (root / "link.yml").symlink_to("crlf.yml")
    apply_edits([FileEdit(Path("link.yml"), EDITS[0].before, EDITS[0].after), *EDITS[1:]], root)
    assert files_under(root) == {**AFTER, "link.yml": AFTER["crlf.yml"]}
    assert (root / "link.yml").is_symlink() and not (root / "old").exists()
    assert (root / "crlf.yml").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("fails_at", range(3))
@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")])
def test_a_failed_write_changes_nothing(root, monkeypatch, owner, step, fails_at):
    real, calls = getattr(owner, step), iter(range(99))

    def failing(*args):
        if next(calls) == fails_at:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*args)

    monkeypatch.setattr(owner, step, failing)
    with pytest.raises(BcpError, match="No space left"):
        apply_edits(EDITS, root)
    assert files_under(root) == BEFORE and not (root / "new").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (FileEdit(Path("../outside.yml"), None, b"x"), "outside the project"),
        (FileEdit(Path("door/outside.yml"), None, b"x"), "outside the project"),
        (FileEdit(Path("mine.yml"), b"as it was read", b"x"), "changed after it was read"),
        (FileEdit(Path("mine.yml"), None, b"x"), "changed after it was read"),
        (FileEdit(Path("mine.yml/below.yml"), None, b"x"), "cannot write"),
    ],
)
def test_refusals_change_nothing(root, edit, message):
    (root.parent / "elsewhere").mkdir()
    (root / "door").symlink_to(root.parent / "elsewhere")
    (root / "mine.yml").write_bytes(b"mine")
    before = files_under(root.parent)
    with pytest.raises(BcpError, match=message):
        apply_edits([*EDITS, edit], root)
    assert files_under(root.parent) == before
