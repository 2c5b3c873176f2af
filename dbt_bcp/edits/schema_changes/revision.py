"""The YAML edits that a simulation calls for, gathered from many places and then made at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from dbt_bcp.edits.schema_changes.sql_names import names_in, paths_to, with_new_names
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.edit import Append, Remove, Rename, Replace, YamlEdit
from dbt_bcp.edits.yaml.properties import TEST_KEYS, entry_of
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.contracts_and_configs import SETTINGS
from dbt_bcp.evolution.messages import EffectKind, ResolvedEvent
from dbt_bcp.evolution.results import ManualEdit
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Resource

R = TypeVar("R", bound=Resource)

# The keys of tests and configs that hold data or labels rather than SQL.
_NOT_SQL = (
    *("name", "test_name", "description", "meta", "tags", "severity", "error_if", "warn_if"),
    *("values", "value_set", "regex", "regex_list", "like_pattern", "like_pattern_list"),
    *("to", "compare_model", "datepart", "date_part", "column_type", "column_type_list"),
    *("alias", "schema", "database", "store_failures_as", "ignore_row_if", "gaps", *SETTINGS),
)


class ColumnChanges(NamedTuple):
    """The events that certainly reach one node's columns, by normalized column name."""

    renamed: Mapping[str, ResolvedEvent]
    dropped: Mapping[str, ResolvedEvent]
    retyped: Mapping[str, ResolvedEvent]
    added: Mapping[str, ResolvedEvent]

    def new_label(self, old: str) -> str | None:
        """The new name of a YAML key or CSV header, matched in any case. None if dropped."""
        if old.casefold() in map(str.casefold, self.dropped):
            return None
        changes = (c for name, c in self.renamed.items() if name.casefold() == old.casefold())
        return next((change.new_label for change in changes), old)

    def new_path(self, old: str, dialect: Dialect) -> str | None:
        """The new name of an entry such as `geo.lat`. None if it goes, or its struct does."""
        parts = old.split(".")
        for index, key in enumerate(paths_to(parts, dialect)):
            change = self.dropped.get(key) or self.renamed.get(key)
            if change and (change.within or not index):  # and is no column with a dot in its name
                if key in self.dropped:
                    return None
                parts[index] = change.spelling
        return ".".join(parts)

    def keys(self, path: KeyPath, row: Mapping[Any, Any]) -> Iterator[YamlEdit]:
        """The edits of a mapping whose keys are columns."""
        for key in row:
            if (new := self.new_label(str(key))) != str(key):
                yield Remove((*path, key)) if new is None else Rename((*path, key), new)


class Revision:
    """Gathers the YAML edits of one simulation, so that each file is edited once, by `finish`."""

    def __init__(
        self, project: Project, dialect: Dialect, plan: EditPlan, workspace: Workspace
    ) -> None:
        self.project, self.dialect, self.workspace, self.plan = project, dialect, workspace, plan
        self.manual: list[ManualEdit] = []
        self.lines: dict[tuple[str, str | None], int] = {}  # by unique_id, and column or key
        self.edited: set[str] = set()  # unique_ids, and the names of fixture files
        self._edits: dict[str, dict[KeyPath, tuple[YamlEdit, str]]] = {}

    def columns(self, unique_id: str | None) -> ColumnChanges:
        def of_kind(kind: EffectKind) -> dict[str, ResolvedEvent]:
            return {
                name: change
                for change, sent in self.plan.sent.items()
                if unique_id and unique_id in sent
                for name, cause in sent[unique_id].with_fields().certainly(kind).items()
                if kind != "retyped" or cause.is_copy
            }

        return ColumnChanges(
            of_kind("renamed"), of_kind("dropped"), of_kind("retyped"), of_kind("added")
        )

    def file_of(self, resource: Resource) -> YamlFile | None:
        """The user's YAML file for a resource. For a package's source, that of its override."""
        path, package = resource.path or None, resource.package or None
        if isinstance(resource, Node):
            path, package = resource.yaml_path, resource.yaml_package
        try:
            if self.project.is_installed(package):
                return self._override_of(resource)
            return self.workspace.yaml(self.workspace.name(path)) if path else None
        except BcpError as error:
            self.add_manual(resource.unique_id, path, str(error))
            return None

    def _override_of(self, resource: Resource) -> YamlFile | None:
        subject = resource.subject if isinstance(resource, DataTest) else resource.unique_id
        node = self.project.nodes.get(subject or "")
        if node is None or not node.source_name:
            return None
        files = map(self.workspace.yaml, self._with_overrides)
        return next((file for file in files if entry_of(file, node)), None)

    @cached_property
    def _with_overrides(self) -> list[str]:
        names = self.workspace.names(self.workspace.folders, ".yml", ".yaml")
        return [name for name in names if self.workspace.mentions(name, "overrides")]

    def gathered(self, file: YamlFile, path: KeyPath) -> YamlEdit | None:
        found = self._edits.get(file.name, {}).get(path)
        return found[0] if found else None

    def revise(
        self,
        resource: R,
        work: Callable[[Revision, R, YamlFile], Iterator[YamlEdit]],
        file: YamlFile | None = None,
    ) -> None:
        """Gathers the edits of `work` to a file, by default the resource's own."""
        if (file := file or self.file_of(resource)) is None:
            return
        uid, path = resource.unique_id, file.name
        for edit in work(self, resource, file):
            self.edited.add(uid)
            find = file.own if isinstance(edit, (Append, Replace)) else file.child
            if find(edit.path) is None:
                self.add_manual(
                    uid, path, "adapt its entry, which a YAML anchor shares with others"
                )
            else:
                self._edits.setdefault(file.name, {}).setdefault(edit.path, (edit, uid))

    def finish(self) -> None:
        for name, gathered in self._edits.items():
            edits = {path: edit for path, (edit, _) in gathered.items()}
            try:
                self.workspace.edit(name, _outermost(self.workspace.yaml(name), edits))
            except BcpError as error:
                for uid in sorted({uid for _, uid in gathered.values()}):
                    self.add_manual(uid, name, str(error).removeprefix(f"{name}: "))

    def add_manual(self, uid: str, file: str | None, instruction: str) -> None:
        """Leaves an edit to a person."""
        line = self.lines.get((uid, None))
        self.manual.append(ManualEdit(unique_id=uid, file=file, line=line, instruction=instruction))

    def note_line(self, uid: str, key: str | None, file: YamlFile, path: KeyPath) -> None:
        """Keeps the line of `path` for the report, or that of the alias that stands for it."""
        if line := file.line_of(path):
            self.lines.setdefault((uid, key), line)

    def names_any(self, value: Any, columns: Mapping[str, ResolvedEvent]) -> bool:
        """Whether the SQL in some YAML data names one of these columns."""
        texts = (text for _, text in sql_in((), value))
        return any(name in columns for text in texts for name, _, _ in names_in(text, self.dialect))

    def renamed(self, path: KeyPath, value: Any, columns: ColumnChanges) -> Iterator[Replace]:
        """The edits that give the SQL in some YAML data the new column names."""
        for place, text in sql_in(path, value) if columns.renamed else ():
            if (new := with_new_names(text, columns.renamed, self.dialect)) != text:
                yield Replace(place, new)


def sql_in(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, str]]:
    """The texts in some data that are SQL."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _NOT_SQL:
                yield from sql_in((*path, key), item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from sql_in((*path, index), item)


def _outermost(file: YamlFile, edits: dict[KeyPath, YamlEdit]) -> list[YamlEdit]:
    """Omits edits inside a removal. A list of tests or columns goes with its last item."""
    removed = {path for path, edit in edits.items() if isinstance(edit, Remove)}
    for parent in {path[:-1] for path in removed if path[-2] in (*TEST_KEYS, "columns")}:
        is_emptied = all((*parent, index) in removed for index in range(len(file.get(parent))))
        if is_emptied and parent not in edits:
            edits[parent] = Remove(parent)
            removed.add(parent)
    return [
        e for path, e in edits.items() if not any(path[:n] in removed for n in range(len(path)))
    ]
