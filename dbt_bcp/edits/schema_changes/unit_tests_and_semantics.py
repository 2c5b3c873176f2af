"""Unit tests' fixtures and semantic models, when the columns that they name change."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.schema_changes.seeds import edited_csv
from dbt_bcp.edits.schema_changes.sql_names import names_in, with_new_names
from dbt_bcp.edits.schema_changes.versions import uneven_changes
from dbt_bcp.edits.yaml.edit import Remove, Replace, YamlEdit, assignments
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.evolution.unit_tests import STAR, starred_table
from dbt_bcp.project.resources import Fixture, Resource, SemanticModel, UnitTest

_NAMES = re.compile(r'\s*[\w."`]+\s*(?:,\s*[\w."`]+\s*)*')


def resource_edits(revision: Revision, resource: Resource, file: YamlFile) -> Iterator[YamlEdit]:
    section = f"{resource.unique_id.partition('.')[0]}s"
    for path, entry in (e for n in range(len(file.documents)) for e in file.entries((n, section))):
        if entry.get("name") != resource.name:
            continue
        revision.note_line(resource.unique_id, None, file, path)
        if isinstance(resource, UnitTest) and _suits_only_some_versions(revision, resource):
            advice = "split this test by version, as they no longer have the same columns"
            revision.add_manual(resource.unique_id, file.name, advice)
        elif isinstance(resource, UnitTest):
            places = [*(place for place, _ in file.entries((*path, "given"))), (*path, "expect")]
            for place, fixture in zip(places, (*resource.given, resource.expect), strict=False):
                if fixture:
                    yield from _fixture(revision, resource.unique_id, file, place, fixture)
            yield from _star(revision, resource, file, (*path, "overrides", "macros", STAR))
        elif isinstance(resource, SemanticModel):
            yield from _semantic(revision, resource, file, path)


def _suits_only_some_versions(revision: Revision, test: UnitTest) -> bool:
    """dbt makes one test for each version out of one entry, and so out of one `expect`."""
    tests = revision.project.unit_tests.values()
    twins = (other for other in tests if (other.name, other.path) == (test.name, test.path))
    stated = test.expect.columns if test.expect else ()
    return _suits_only_some(revision, stated, (twin.model for twin in twins))


def _suits_only_some(
    revision: Revision, columns: Collection[str], nodes: Iterable[str | None]
) -> bool:
    """Whether rows that stand for all these nodes need unlike edits. No `columns` may be any."""
    uneven = uneven_changes(revision, nodes)
    return revision.names_any([*columns], uneven) if columns else bool(uneven)


def _fixture(
    revision: Revision, uid: str, file: YamlFile, path: KeyPath, fixture: Fixture
) -> Iterator[YamlEdit]:
    columns, workspace = revision.columns(fixture.node), revision.workspace

    def is_emptied(names: Collection[object]) -> bool:
        """dbt refuses rows without columns, and only a person knows which to state instead."""
        if is_lost := bool(names) and all(columns.new_label(str(n)) is None for n in names):
            listed = ", ".join(map(str, names))
            revision.add_manual(uid, file.name, f"replace the rows that state only {listed}")
        return is_lost

    def edited(text: str) -> str:
        if fixture.format == "csv":
            header = text.strip().partition("\n")[0].split(",")
            if is_emptied([cell.strip().strip('"') for cell in header]):
                return text
            return edited_csv(text, columns.new_label)
        for name, _, _ in names_in(text, revision.dialect, aliases=True):
            if name in columns.dropped:
                revision.add_manual(uid, file.name, f"remove {name} from its SQL fixture")
        return with_new_names(text, columns.renamed, revision.dialect, aliases=True)

    rows = file.get((*path, "rows"))
    if isinstance(rows, str) and (new := edited(rows)) != rows:
        yield Replace((*path, "rows"), new)
    for place, row in file.entries((*path, "rows")):
        yield from () if is_emptied(row) else columns.keys(place, row)
    folders = [f"{folder}/fixtures" for folder in revision.project.test_paths]
    is_due = fixture.file and (columns.renamed or columns.dropped)
    if is_due and _serves_other_columns(revision, fixture):
        advice = f"give it its own copy of the fixture {fixture.file}, which is needed as it is too"
        revision.add_manual(uid, file.name, advice)
        return
    for name in workspace.names(folders, f".{fixture.format}") if is_due else ():
        if name.rpartition("/")[2] == f"{fixture.file}.{fixture.format}":
            if name not in revision.edited:  # several tests may share it
                workspace.rewrite(name, edited)
            revision.edited.update((uid, name))


def _serves_other_columns(revision: Revision, fixture: Fixture) -> bool:
    """Whether its file also stands for a table whose columns change in another way, or not."""
    tests = revision.project.unit_tests.values()
    fixtures = (each for test in tests for each in (*test.given, test.expect) if each)
    sharing = (each.node for each in fixtures if each.file == fixture.file)
    return _suits_only_some(revision, fixture.columns, sharing)


def _star(revision: Revision, test: UnitTest, file: YamlFile, path: KeyPath) -> Iterator[YamlEdit]:
    """The list of columns that stands in for `dbt_utils.star`."""
    columns = revision.columns(starred_table(test, revision.project))
    if not revision.names_any(test.overrides.get(STAR), {**columns.renamed, **columns.dropped}):
        return
    text = file.get(path)
    items = text.split(",") if isinstance(text, str) and _NAMES.fullmatch(text) else []
    if kept := [item for item in items if not revision.names_any(item, columns.dropped)]:
        yield Replace(
            path, with_new_names(",".join(kept).strip(), columns.renamed, revision.dialect)
        )
    else:
        revision.add_manual(test.unique_id, file.name, f"adapt its override of {STAR}")


def _semantic(
    revision: Revision, semantic: SemanticModel, file: YamlFile, entry: KeyPath
) -> Iterator[YamlEdit]:
    """An element keeps its name, so that the metrics on it need no edit."""
    uid, columns = semantic.unique_id, revision.columns(semantic.model)
    for section in ("entities", "dimensions", "measures"):
        for path, element in file.entries((*entry, section)):
            name = element.get("name")
            sql = str(element.get("expr", name))
            revision.note_line(uid, name, file, path)
            if not revision.names_any(sql, columns.dropped):
                if (new := with_new_names(sql, columns.renamed, revision.dialect)) != sql:
                    yield from assignments(file, path, {"expr": new})
            elif name == semantic.time_dimension or element.get("type") == "primary":
                revision.add_manual(uid, file.name, f"replace {name}, which it cannot do without")
            else:
                yield Remove(path)
