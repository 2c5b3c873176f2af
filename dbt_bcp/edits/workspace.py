"""A project's files with changes that are not yet on disk."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dbt_bcp.edits.files import FileEdit, read
from dbt_bcp.edits.yaml.edit import YamlEdit, edited
from dbt_bcp.edits.yaml.tree import YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import NAME_THE_PROJECT
from dbt_bcp.project.merge_conflicts import sides_of
from dbt_bcp.project.paths import safe_path
from dbt_bcp.project.project import Project

_OWN_MARKS = ("ritten by dbt-bcp", "dbt_bcp_origins")
_DEFINITION = re.compile(r"\{%[-+]?\s*(?:macro|test|materialization)\s+(\w+)")


def macros_defined(jinja: str) -> list[str]:
    """The names of its macros and generic tests."""
    return _DEFINITION.findall(jinja)


class NameTakenError(BcpError):
    """An edit needs a name that something of the user's has."""


class Workspace:
    """Reads files on demand, and keeps changes in memory until `edits` hands them over.

    A file's `name` is its real path relative to the root, so two links to it are one file.
    Nothing here can lose a user's text: a file is created only under a free name, changed only
    from what it holds, and replaced or deleted only if it is marked as the tool's own.
    """

    def __init__(self, project: Project) -> None:
        if project.root is None:
            raise BcpError(
                f"No dbt project was found around {project.manifest_path}, so there are no files "
                f"to compare or write. {NAME_THE_PROJECT}"
            )
        self._project, self._root = project, project.root.resolve()
        self._before: dict[str, bytes | None] = {}
        self._after: dict[str, bytes | None] = {}
        self._parsed: dict[str, YamlFile] = {}
        self._moved_from: dict[str, Path] = {}
        self._created: dict[str, str] = {}  # by casefolded name
        self._listings: dict[Path, dict[str, str]] = {}
        self._trees: dict[Path, list[Path]] = {}
        self._real_names: dict[str, str] = {}
        self.node_folders = (*project.model_paths, *project.seed_paths, *project.snapshot_paths)
        others = (*project.test_paths, *project.macro_paths, *project.analysis_paths)
        self.folders = (*self.node_folders, *others)
        self.described_in = {
            node.yaml_path
            for node in project.nodes.values()
            if node.yaml_path and not project.is_installed(node.yaml_package)
        }

    def name(self, relative: str) -> str:
        if relative not in self._real_names:
            path = safe_path(self._project, relative)
            self._real_names[relative] = path.relative_to(self._root).as_posix()
        return self._real_names[relative]

    def names(self, folders: Iterable[str], *suffixes: str) -> list[str]:
        """The files under these folders that may be edited."""
        target = self._project.target_path or self._root / "target"
        tops = [(self._root / folder).resolve() for folder in folders]
        inside = [top for top in tops if top.is_relative_to(self._root)]
        created = [self._root / name for name in self._created.values()]
        return self.editable(
            os.path.relpath(path, self._root)
            for top in inside
            for path in (*self._files_under(top), *created)
            if path.name.endswith(suffixes) and top in path.parents and target not in path.parents
        )

    def _files_under(self, top: Path) -> list[Path]:
        """As on disk. Links to folders are followed, once and within the project."""
        if top not in self._trees:
            seen, self._trees[top] = set(), []
            for folder, folders, names in os.walk(top, followlinks=True):
                real = Path(folder).resolve()
                if real in seen or self._root not in (real, *real.parents):
                    folders.clear()
                    continue
                seen.add(real)
                self._trees[top] += (Path(folder, n) for n in names if not n.startswith("."))
        return self._trees[top]

    def editable(self, paths: Iterable[str]) -> list[str]:
        """Those that are files, within the project and in no installed package."""
        names = set()
        for path in set(paths):
            with suppress(BcpError):
                names.add(self.name(path))
        return sorted(filter(self._exists, names))

    def _exists(self, name: str) -> bool:
        return (
            self._after[name] is not None if name in self._after else (self._root / name).is_file()
        )

    def content(self, name: str) -> bytes | None:
        if name not in self._after:
            self._before[name] = self._after[name] = read(self._root / name)
        return self._after[name]

    def mentions(self, name: str, word: str) -> bool:
        return word.encode() in (self.content(name) or b"")

    def text(self, name: str) -> str:
        """With LF for CRLF, and no BOM."""
        return (self.content(name) or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def macros_in(self, name: str) -> list[str]:
        return macros_defined(self.text(name))

    def create(self, name: str, content: bytes) -> None:
        """Refuses a name that is taken, also in another case: on macOS that is the same file."""
        path = self._root / name
        if path.parent not in self._listings:
            siblings = path.parent.glob("*")
            self._listings[path.parent] = {p.name.casefold(): p.name for p in siblings}
        twin = PurePosixPath(name).with_name(
            self._listings[path.parent].get(path.name.casefold(), path.name)
        )
        for other in (name, str(twin), self._created.get(name.casefold(), name)):
            if self.content(other) is not None:
                raise NameTakenError(
                    f"{other} exists, and dbt-bcp does not recognise it as its own. Rename it"
                )
        self._set(name, content)
        self._created[name.casefold()] = name

    def move(self, old: str, new: str) -> None:
        content = self._existing(old)
        self._set(old, None)
        try:
            self.create(new, content)
        except BcpError:
            self._set(old, content)
            raise
        self._moved_from[new] = self._moved_from.get(old, Path(old))

    def rewrite(self, name: str, change: Callable[[str], str]) -> bool:
        """`change` gets the exact text, with its BOM and line ends. False if it changes nothing."""
        old = self._existing(name)
        new = change(old.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if new != old:
            self._set(name, new)
        return new != old

    def regenerate(self, name: str, text: str) -> None:
        """The file keeps its BOM and its line ends, which git may have chosen."""
        old = self._own(name)
        if text.rstrip() != self.text(name).rstrip():
            bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
            self._set(name, bom + (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode())

    def delete(self, name: str) -> None:
        self._own(name)
        self._set(name, None)

    def settle(self, name: str, content: bytes | None) -> None:
        """Ends a merge conflict. The caller has seen that only the tool's lines are in it."""
        assert sides_of(self._existing(name))
        self._set(name, content)

    def yaml(self, name: str) -> YamlFile:
        if name not in self._parsed:
            self._parsed[name] = YamlFile.parse(self.content(name) or b"", name)
        return self._parsed[name]

    def edit(self, name: str, changes: Iterable[YamlEdit]) -> None:
        self._existing(name)
        file = edited(self.yaml(name), changes)
        self._set(name, file.content)
        self._parsed[name] = file

    def edits(self) -> tuple[FileEdit, ...]:
        return tuple(
            FileEdit(Path(name), self._before[name], after, self._moved_from.get(name))
            for name, after in sorted(self._after.items())
            if after != self._before[name]
        )

    def _existing(self, name: str) -> bytes:
        if (content := self.content(name)) is None:
            raise BcpError(f"{name} is gone. Run `dbt compile`, then this again.")
        return content

    def _own(self, name: str) -> bytes:
        content = self._existing(name)
        if not any(self.mentions(name, mark) for mark in _OWN_MARKS):
            raise BcpError(f"{name} was not written by dbt-bcp, so it is left. Edit it by hand")
        return content

    def _set(self, name: str, content: bytes | None) -> None:
        self._after[name] = content
        self._parsed.pop(name, None)
