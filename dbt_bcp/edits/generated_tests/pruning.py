"""Removing tests together with whatever was only added to hold them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from dbt_bcp.edits.generated_tests.written import written_in
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.edit import Remove, Replace, edited
from dbt_bcp.edits.yaml.properties import TEST_KEYS, inherits_tests
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError

ADDED = "added by dbt-bcp"
"""The comment on an entry that the tool added, and may therefore remove."""


OWN_YAML = "_dbt_bcp.yml"
"""Earlier releases gave a model that no file described an entry in such a file."""

_EMPTY_OWN_YAML = """\
# Written by dbt-bcp for what no other file describes. dbt allows a model only one entry,
# so add your own descriptions and tests here, or move the whole entry to another file.
version: 2
"""


def remove_tests(files: Workspace, name: str, tests: Collection[KeyPath]) -> None:
    """A file that was made for them goes too."""
    files.edit(name, removals(files.yaml(name), tests))
    if tests and files.text(name).rstrip() == _EMPTY_OWN_YAML.rstrip():
        files.delete(name)


def without_tests(file: YamlFile) -> bytes:
    """The file as it is without any generated test."""
    return edited(file, removals(file, (test.path for test in written_in(file)))).content


def removals(file: YamlFile, tests: Iterable[KeyPath]) -> list[Remove | Replace]:
    """Removes the tests, the lists that they leave empty, and entries marked `ADDED`."""
    removed, emptied = set(tests), []
    for depth in range(max(map(len, removed), default=0), 2, -1):
        steps: dict[KeyPath, set[str | int]] = defaultdict(set)
        for path in removed:
            if len(path) == depth:
                steps[path[:-1]].add(path[-1])
        for parent, gone in steps.items():
            if _goes_too(file, parent, gone):
                removed -= {(*parent, step) for step in gone}
                if isinstance(parent[-1], str) and _is_commented(file, parent):
                    emptied.append(Replace(parent, None))
                else:
                    removed.add(parent)
    return [*emptied, *(Remove(path, keeps_comments=True) for path in sorted(removed, key=str))]


def _is_commented(file: YamlFile, key: KeyPath) -> bool:
    """Then the key is the user's, as in `tests:  # to do`."""
    node = file.own(key)
    return bool(node and not node.style and file.key_comment(key))


def _goes_too(file: YamlFile, path: KeyPath, gone: set[str | int]) -> bool:
    """Whether the list or mapping at `path` has no purpose once `gone` is removed from it."""
    data = file.get(path)
    if isinstance(data, dict):
        is_added = file.comment(path) == ADDED or PurePosixPath(file.name).name == OWN_YAML
        return is_added and data.keys() - gone <= {"name", "quote"}
    if len(gone) < len(data):
        return False
    parent, node = file.own(path[:-1]), file.own(path)
    hides_inherited = path[-1] in TEST_KEYS and inherits_tests(file, path[:-1])
    if parent is None or node is None or hides_inherited:
        return False
    if node.style and not parent.style:  # the tool would have written a block here
        return False
    merges = any(child.key and child.key.value == "<<" for child in parent.children)
    return not (merges and _is_merged_in(file, path))


def _is_merged_in(file: YamlFile, path: KeyPath) -> bool:
    """Whether a merge key would supply this key if the mapping lacked it."""
    try:
        edited(file, [Remove(path)])
    except BcpError:
        return True
    return False
