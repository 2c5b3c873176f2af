"""The tags in `dbt_project.yml` that mark tests as skipped, with no edit to the tests' own files.

    data_tests:  # added by dbt-bcp
      shop:
        marts:
          not_null_orders_id: {+tags: [dbt_bcp_skip]}

The comment marks the outermost key that was added, so that taking the tags out restores every byte.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dbt_bcp.edits.files import read
from dbt_bcp.edits.generated_tests.pruning import ADDED
from dbt_bcp.edits.generated_tests.yaml_form import tests_key
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.edit import Append, Remove, Replace, YamlEdit, edited
from dbt_bcp.edits.yaml.properties import TEST_KEYS
from dbt_bcp.edits.yaml.style import Commented, OneLine
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import mapping, texts
from dbt_bcp.project.nodes import PASS_TAG, SKIP_TAG, DataTest
from dbt_bcp.project.parse_cache import ParsedFile, parsed_files
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE, configs_in

Fqn = tuple[str, ...]
_TAG_KEYS = ("+tags", "tags")
_AS_COMPILED = "dbt_bcp_compiled_project.yml"  # beside the manifest


def project_yaml(files: Workspace) -> YamlFile:
    return files.yaml(files.name(PROJECT_FILE))


def configs_at(file: YamlFile, fqn: Fqn) -> Iterator[tuple[str, Any]]:
    """The name and value of each config on the way down to a test."""
    for depth in range(len(fqn) + 1):
        yield from configs_in(mapping(file.get((0, _section(file), *fqn[:depth]))))


def current_tags(project: Project, file: YamlFile) -> dict[str, frozenset[str]]:
    """The skip tags that each test will have when dbt next parses the project."""

    def of(test: DataTest) -> Iterator[str]:
        configs = configs_at(file, test.fqn)
        yield from (tag for name, value in configs if name == "tags" for tag in texts(value))
        yield from test.tags if tagged_in(test, project) else ()

    return {uid: frozenset(filter(_is_own, of(test))) for uid, test in project.tests.items()}


def tagged_in(test: DataTest, project: Project) -> str | None:
    """The test's own file or its package's, if it has the tag there, out of `set_tags`' reach."""
    names = [test.path, PROJECT_FILE] if project.is_installed(test.package) else [test.path]
    for name in names if SKIP_TAG in test.tags else ():
        path = readable_path(project, test.package, name)
        if path and SKIP_TAG.encode() in (read(path) or b""):
            return f"{test.package}'s {name}" if project.is_installed(test.package) else name
    return None


def tagged_paths(file: YamlFile) -> set[Fqn]:
    return {_fqn(path) for path, _ in _own_tags(file)}


def remove_tags(files: Workspace) -> None:
    """Leaves `dbt_project.yml` as it was before any test was tagged, byte for byte."""
    files.edit(files.name(PROJECT_FILE), _removals(project_yaml(files), {}))


def set_tags(files: Workspace, project: Project, wanted: Mapping[Fqn, Sequence[str]]) -> None:
    """Entries that are right already stay where they are."""
    name, bare = files.name(PROJECT_FILE), untagged(project_yaml(files))
    files.edit(name, _additions(project_yaml(files), wanted, tests_key(project)))
    files.edit(name, _removals(project_yaml(files), wanted))
    if untagged(project_yaml(files)) != bare:
        raise BcpError(
            f"{PROJECT_FILE}: the tags could not be taken out again without a trace, so none was "
            f"written. Remove the empty entries, such as `{{}}`, `[]` and `null`, from "
            f"`{_section(project_yaml(files))}`"
        )


def keep_compiled_copy(project: Project, files: Workspace) -> None:
    """Before tagging: dbt's hash of the file cannot show that only the tags differ."""
    content, parsed = files.content(PROJECT_FILE) or b"", parsed_files(project).get(PROJECT_FILE)
    if project.manifest_path and parsed and parsed.matches(content):
        with suppress(OSError):
            project.manifest_path.with_name(_AS_COMPILED).write_bytes(content)


def is_as_compiled(project: Project, files: Workspace, parsed: ParsedFile) -> bool:
    """Whether `dbt_project.yml` is what dbt last read, apart from the skip tags."""
    if parsed.matches(files.content(PROJECT_FILE) or b""):
        return True
    assert project.manifest_path is not None  # or nothing would be known of the last parse
    with suppress(OSError, BcpError):
        copy = YamlFile.parse(project.manifest_path.with_name(_AS_COMPILED).read_bytes(), "")
        return parsed.matches(copy.content) and untagged(copy) == untagged(project_yaml(files))
    return False


def untagged(file: YamlFile) -> bytes:
    return edited(file, _removals(file, {})).content


def _section(file: YamlFile, default: str = TEST_KEYS[0]) -> str:
    return next((key for key in TEST_KEYS if key in mapping(file.get((0,)))), default)


def _is_own(tag: object) -> bool:
    return tag == SKIP_TAG or str(tag).startswith(PASS_TAG)


def _own_tags(file: YamlFile, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each of them, with the path of its list item, or of its pair if it stands alone."""
    path = path or (0, _section(file))
    for key, value in mapping(file.get(path)).items():
        if key in _TAG_KEYS and isinstance(value, list):
            yield from (((*path, key, i), tag) for i, tag in enumerate(value) if _is_own(tag))
        elif key in _TAG_KEYS and _is_own(value):
            yield (*path, key), value
        elif isinstance(key, str) and not key.startswith("+"):
            yield from _own_tags(file, (*path, key))


def _fqn(tag: KeyPath) -> Fqn:
    return tuple(map(str, tag[2 : -2 if isinstance(tag[-1], int) else -1]))


def _additions(file: YamlFile, wanted: Mapping[Fqn, Sequence[str]], key: str) -> list[YamlEdit]:
    edits: list[YamlEdit] = []
    trees: dict[KeyPath, dict[str, Any]] = {}  # the new keys under each that exists
    for fqn, tags in sorted(wanted.items()):
        path: KeyPath = (0, _section(file, key), *fqn)
        depth = next(
            (n for n in range(1, len(path)) if path[n] not in mapping(file.get(path[:n]))), None
        )
        if depth is None:
            edits += _into_entry(file, path, tags)
            continue
        tree = trees.setdefault(path[:depth], {})
        for step in path[depth:-1]:
            tree = tree.setdefault(str(step), {})
        tree[fqn[-1]] = OneLine({"+tags": [*tags]})
    for parent, tree in trees.items():
        is_marked = _is_added(file, parent)
        keys = {
            key: value if is_marked or isinstance(value, OneLine) else Commented(value, ADDED)
            for key, value in tree.items()
        }
        edits.append(Append(parent, keys))
    return edits


def _into_entry(file: YamlFile, entry: KeyPath, tags: Sequence[str]) -> Iterator[YamlEdit]:
    """Of `tags` and `+tags` at one level, dbt reads only the last."""
    key = next((k for k in reversed(mapping(file.get(entry))) if k in _TAG_KEYS), None)
    if key is None:
        yield Append(entry, {"+tags": [*tags]})
    elif missing := [tag for tag in tags if tag not in texts(file.get((*entry, key)))]:
        yield Append((*entry, key), missing)


def _removals(file: YamlFile, wanted: Mapping[Fqn, Collection[str]]) -> list[YamlEdit]:
    """The other tags go, with the keys that were added to hold them."""
    gone = {path for path, tag in _own_tags(file) if tag not in wanted.get(_fqn(path), ())}
    emptied: list[YamlEdit] = []
    for depth in range(max(map(len, gone), default=0), 2, -1):
        for parent in {path[:-1] for path in gone if len(path) == depth}:
            data, node = file.get(parent), file.own(parent)
            children = {
                (*parent, step) for step in (data if isinstance(data, dict) else range(len(data)))
            }
            if node is None or not children <= gone:
                continue
            if _is_added(file, parent):
                gone = gone - children | {parent}
            elif not node.style:  # the user's key had nothing under it
                gone -= children
                emptied.append(Replace(parent, None))
    return [*emptied, *(Remove(path, keeps_comments=True) for path in sorted(gone, key=str))]


def _is_added(file: YamlFile, path: KeyPath) -> bool:
    """Whether a key is the tool's. Flow style has no room for the comment, so there all are."""
    if len(path) < 2:
        return False
    data, node, parent = file.get(path), file.own(path), file.own(path[:-1])
    is_entry = bool(node and node.style) and isinstance(data, dict) and [*data] == ["+tags"]
    if isinstance(data, list) or is_entry or (parent and parent.style):
        return True
    return any(file.key_comment(path[:depth]) == ADDED for depth in range(2, len(path) + 1))
