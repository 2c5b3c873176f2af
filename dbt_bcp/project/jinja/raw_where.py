"""A test's `where` as it was written. The manifest has it only rendered, so the YAML is read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE


class _RawWhere(NamedTuple):
    where: str
    names: frozenset[str]  # every `name` on the way down to it


def with_raw_wheres(project: Project) -> dict[str, DataTest]:
    """The project's tests, with `raw_where` set on those whose `where` holds Jinja."""
    read = cache(_read)
    tests = dict(project.tests)
    for test in project.tests.values():
        if not test.where or test.is_generated:
            continue
        places = ((test.package, test.path), (project.name, PROJECT_FILE))
        paths = filter(None, (readable_path(project, *place) for place in places))
        written = [entry for path in paths for entry in read(path)]
        subject = project.nodes.get(test.subject or "")
        names = {test.name, test.column_name or "", subject.name if subject else ""}
        fitting = [
            entry
            for entry in written
            if entry.where == test.where
            or ("{" in entry.where and SourceMap(entry.where, test.where).matched)
        ]
        if fitting:
            best = max(fitting, key=lambda w: (len(w.names & names), w.where == test.where))
            if best.where != test.where:
                tests[test.unique_id] = structs.replace(test, raw_where=best.where)
    return tests


def _read(path: Path) -> list[_RawWhere]:
    try:
        content = path.read_bytes()
        if b"{{" in content or b"{%" in content:
            return list(_wheres(read_yaml(path, unique_keys=False), frozenset(), set()))
    except (OSError, BcpError, RecursionError):
        pass  # it changed after the compile, and dbt will say what is wrong with it
    return []


def _wheres(data: object, names: frozenset[str], seen: set[int]) -> Iterator[_RawWhere]:
    if not isinstance(data, (dict, list)) or id(data) in seen:
        return
    seen.add(id(data))
    if isinstance(name := mapping(data).get("name"), str):
        names |= {name}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if key in ("where", "+where") and isinstance(value, str):
            yield _RawWhere(value, names)
        else:
            yield from _wheres(value, names, seen)
