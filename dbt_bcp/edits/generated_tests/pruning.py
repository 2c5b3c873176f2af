"""Removing tests together with whatever was only added to hold them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from dbt_bcp.edits.yaml.edit import Remove, edited
from dbt_bcp.edits.yaml.properties import TEST_KEYS, inherits_tests
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError

ADDED = "added by dbt-bcp"
"""The comment on an entry that the tool added, and may therefore remove."""


def removals(file: YamlFile, tests: Iterable[KeyPath]) -> list[Remove]:
    """Removes the tests, the lists that they leave empty, and entries marked `ADDED`."""
    removed = set(tests)
    for depth in range(max(map(len, removed), default=0), 2, -1):
        steps: dict[KeyPath, set[str | int]] = defaultdict(set)
        for path in removed:
            if len(path) == depth:
                steps[path[:-1]].add(path[-1])
        for parent, gone in steps.items():
            if _goes_too(file, parent, gone):
                removed -= {(*parent, step) for step in gone}
                removed.add(parent)
    return [Remove(path) for path in sorted(removed, key=str)]


def _goes_too(file: YamlFile, path: KeyPath, gone: set[str | int]) -> bool:
    """Whether the list or mapping at `path` has no purpose once `gone` is removed from it."""
    data = file.get(path)
    if isinstance(data, dict):
        return data.keys() - gone <= {"name", "quote"} and file.comment(path) == ADDED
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
