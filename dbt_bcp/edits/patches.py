"""Changes to files as a patch."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from dbt_bcp.edits.files import FileEdit, inside


def unified_diff(edits: Iterable[FileEdit], root: Path) -> str:
    """A patch for `git apply` or `patch -p1` in `root`. Print it without translating line ends.

    It has the form of `diff -u`, whose paths git takes from the current folder. Those under a
    `diff --git` line it takes from the top of the repository, and it silently skips the rest.
    """
    root = root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    subfolder = "" if top == root else f"{root.relative_to(top).as_posix()}/"
    plain: list[str] = []
    for_git: list[str] = []
    for edit in edits:
        if edit.before == edit.after:
            continue
        path = inside(root, edit.path).relative_to(root).as_posix()
        # `diff -u` cannot say that an empty file comes or goes, and git would take `models/a.sql`
        # to start at the top if the project's own folder is `models`.
        if not (edit.before or edit.after) or (subfolder and path.startswith(subfolder)):
            for_git += _diff(edit, subfolder + path, "--git")
        else:
            plain += _diff(edit, path, "-u")
    return "".join(plain + for_git)


def _diff(edit: FileEdit, path: str, form: str) -> Iterator[str]:
    old, new = _git_name(f"a/{path}"), _git_name(f"b/{path}")
    yield f"diff {form} {old} {new}\n"
    if form == "--git" and None in (edit.before, edit.after):
        yield f"{'new' if edit.before is None else 'deleted'} file mode 100644\n"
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
