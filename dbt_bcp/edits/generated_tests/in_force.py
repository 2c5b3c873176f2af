"""Whether dbt would run each generated test as it was derived, so that others may rely on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.folder_config import weakening
from dbt_bcp.edits.generated_tests.macros import rewritten_macros
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest, in_own_file
from dbt_bcp.edits.generated_tests.singular import query_of
from dbt_bcp.edits.generated_tests.written import singular_files, written_in
from dbt_bcp.edits.generated_tests.yaml_form import meaning
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.tree import YamlFile
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.project.staleness import is_newer
from dbt_bcp.rules.by_target import has_varying_severity, why_it_varies

_WRITE = "is missing or out of date; run `dbt-bcp propagate --write`"
_CHANGED = "is not in the manifest as it was written: a config may disable or weaken it"


def where_written(project: Project, tests: Iterable[RenderedTest]) -> tuple[RenderedTest, ...]:
    """A test counts in either layout, so one that has a file of its own is held to that."""
    stems = {PurePosixPath(name).stem for name in singular_files(Workspace(project), project)}
    return tuple(in_own_file(test, project) if test.name in stems else test for test in tests)


def faults(
    project: Project, tests: Sequence[RenderedTest], pending: Iterable[FileEdit] | None
) -> dict[str, str]:
    """By name, what is wrong with each test that is not in force.

    `pending` is what `propagate --write` would still change, or None to go by the manifest alone.
    """
    parsed = {test.name: test for test in project.tests.values() if test.is_generated}
    unparsed = [test for test in tests if not _is_as_derived(parsed.get(test.name), test, project)]
    if pending is None:
        return {test.name: _WRITE for test in unparsed}
    found = {t.name: fault for t in unparsed if (fault := _since_the_compile(t, project))}
    return found | dict.fromkeys(_edited(tests, pending, project), _WRITE)


def weakened(project: Project, tests: Iterable[RenderedTest]) -> dict[str, str]:
    """The tests that the project's config may weaken once written, each with the reason."""
    parsed = {test.name: test for test in project.tests.values() if test.is_generated}
    unparsed = (test for test in tests if not _is_as_derived(parsed.get(test.name), test, project))
    return {test.name: why for test in unparsed if (why := _why_weakened(test, project))}


def _is_as_derived(parsed: DataTest | None, test: RenderedTest, project: Project) -> bool:
    if parsed is None or parsed.has_threshold or parsed.overridden:
        return False
    if why_it_varies(parsed, project) or has_varying_severity(parsed, project):
        return False
    if parsed.severity != "error" and test.stamp.severity == "error":
        return False
    if parsed.generic is None:
        queries = (" ".join(sql.split()) for sql in (test.sql, query_of(test, project)))
        return " ".join(parsed.raw_code.split()).endswith(tuple(queries))
    form = test.generic
    is_rendered = parsed.where and form.where and "{" in form.where  # the name has its digest
    return (
        (parsed.subject, parsed.generic) == (test.node.unique_id, form.kind)
        and unquoted(parsed.column_name or "").casefold() == (form.column or "").casefold()
        and dict(parsed.arguments) == dict(form.arguments)
        and bool(is_rendered or parsed.where == form.where)
    )


def _since_the_compile(test: RenderedTest, project: Project) -> str | None:
    """A test that dbt has not parsed yet counts, unless the project's config might weaken it."""
    if not is_newer(project, test.path):
        return _CHANGED
    return _why_weakened(test, project)


def _why_weakened(test: RenderedTest, project: Project) -> str | None:
    if key := weakening(test, project):
        return f"may be changed by `{key}` in {PROJECT_FILE}; run `dbt compile` to see"
    return None


def _edited(tests: Sequence[RenderedTest], edits: Iterable[FileEdit], project: Project) -> set[str]:
    """The names of the tests that these edits would add or alter."""
    names, found = {test.name for test in tests}, set[str]()
    for edit in edits:
        if edit.path.suffix != ".sql":
            before, after = (
                dict(_entries(YamlFile.parse(content or b"", edit.path.as_posix()), project))
                for content in (edit.before, edit.after)
            )
            found.update(name for name, entry in after.items() if before.get(name) != entry)
        elif edit.after and edit.path.stem in names:
            found.add(edit.path.stem)
        elif edit.after:
            macros = rewritten_macros(edit)
            found.update(test.name for test in tests if _calls(test, macros, project))
    return found


def _calls(test: RenderedTest, macros: Iterable[str], project: Project) -> bool:
    return any(map(f"{test.kind} {query_of(test, project)}".__contains__, macros))


def _entries(file: YamlFile, project: Project) -> Iterator[tuple[str, Any]]:
    """Each generated test: what it stands under, and what it says, but not where it came from."""
    for test in written_in(file):
        owners = [file.get((*test.path[:depth], "name")) for depth in range(1, len(test.path))]
        said = meaning(file.get(test.path), project)
        del said[test.kind]["config"]["meta"]
        yield test.name, (owners, said)
