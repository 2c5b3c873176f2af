"""The project's files that came after dbt's last parse."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatch

from dbt_bcp.edits.workspace import Workspace


def unparsed(
    files: Workspace, parsed: Collection[str], folders: Iterable[str], *suffixes: str
) -> Iterator[str]:
    """The files that dbt has not read, and that `.dbtignore` does not seem to hide from it."""
    known = set(files.editable(name for name in parsed if name.endswith(suffixes)))
    ignored = [line.strip().strip("/") for line in files.text(".dbtignore").splitlines()]
    globs = [f"*/{line.replace('**/', '*')}/*" for line in ignored if line]
    for name in files.names(folders, *suffixes):
        if name not in known and not any(fnmatch(f"/{name}/", glob) for glob in globs):
            yield name
