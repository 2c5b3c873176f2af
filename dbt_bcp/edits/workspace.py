"""A project's files with changes that are not yet on disk."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dbt_bcp.edits.files import FileEdit, read
from dbt_bcp.edits.yaml.edit import YamlEdit, edited
from dbt_bcp.edits.yaml.tree import YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.paths import safe_path
from dbt_bcp.project.project import Project


class Workspace:
    """Reads files on demand, and keeps changes in memory until `edits` hands them over.

    A file's `name` is its real path relative to the root, so two links to it are one file.
    """

    def __init__(self, project: Project) -> None:
        if project.root is None:
            raise BcpError(
                f"No dbt project was found around {project.manifest_path}, so there are no files "
                "to compare or write. Pass --project-dir"
            )
        self._project, self._root = project, project.root.resolve()
        self._before: dict[str, bytes | None] = {}
        self._after: dict[str, bytes | None] = {}
        self._parsed: dict[str, YamlFile] = {}

    def name(self, relative: str) -> str:
        return safe_path(self._project, relative).relative_to(self._root).as_posix()

    def names(self, folders: Iterable[str], *suffixes: str) -> list[str]:
        """The files under these folders that may be edited."""
        target = self._project.target_path or self._root / "target"
        return self.editable(
            os.path.relpath(path, self._root)
            for folder in folders
            if (top := (self._root / folder).resolve()).is_relative_to(self._root)
            for suffix in suffixes
            for path in top.rglob(f"[!.]*{suffix}")
            if not path.is_relative_to(target)
        )

    def editable(self, paths: Iterable[str]) -> list[str]:
        """Those that are files, within the project and in no installed package."""
        names = set()
        for path in set(paths):
            with suppress(BcpError):
                names.add(self.name(path))
        return sorted(name for name in names if (self._root / name).is_file())

    def content(self, name: str) -> bytes | None:
        if name not in self._after:
            self._before[name] = self._after[name] = read(self._root / name)
        return self._after[name]

    def mentions(self, name: str, word: str) -> bool:
        return word.encode() in (self.content(name) or b"")

    def text(self, name: str) -> str:
        """With LF for CRLF, and no BOM."""
        return (self.content(name) or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def write(self, name: str, text: str) -> None:
        """A file that exists keeps its BOM and its line ends, which git may have chosen."""
        old = self.content(name)
        if old is None or text.rstrip() != self.text(name).rstrip():
            bom = codecs.BOM_UTF8 if (old or b"").startswith(codecs.BOM_UTF8) else b""
            is_crlf = b"\r\n" in (old or b"")
            self.overwrite(name, bom + (text.replace("\n", "\r\n") if is_crlf else text).encode())

    def delete(self, name: str) -> None:
        self.overwrite(name, None)

    def yaml(self, name: str) -> YamlFile:
        if name not in self._parsed:
            self._parsed[name] = YamlFile.parse(self.content(name) or b"", name)
        return self._parsed[name]

    def edit(self, name: str, changes: Iterable[YamlEdit]) -> None:
        file = edited(self.yaml(name), changes)
        self.overwrite(name, file.content)
        self._parsed[name] = file

    def edits(self) -> tuple[FileEdit, ...]:
        return tuple(
            FileEdit(Path(name), self._before[name], after)
            for name, after in sorted(self._after.items())
            if after != self._before[name]
        )

    def overwrite(self, name: str, content: bytes | None) -> None:
        """Sets the exact bytes. None deletes the file."""
        self.content(name)
        self._after[name] = content
        self._parsed.pop(name, None)
