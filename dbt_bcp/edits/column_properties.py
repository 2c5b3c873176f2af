"""Columns that change, in YAML: their entries, tests, configs, fixtures and semantic models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dbt_bcp.edits.properties import TEST_KEYS, entry_of
from dbt_bcp.edits.seeds import edited_csv, renaming
from dbt_bcp.edits.sql_names import names_in, with_new_names
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml_edit import Append, Remove, Rename, Replace
from dbt_bcp.edits.yaml_edit import Change as Edit
from dbt_bcp.edits.yaml_tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.changes import normalized
from dbt_bcp.evolution.definitions import COLUMN_CONFIGS, SETTINGS
from dbt_bcp.evolution.impact import Impact, ManualEdit
from dbt_bcp.evolution.ledger import Plan
from dbt_bcp.evolution.messages import Change, Fate
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Fixture, Resource, SemanticModel, UnitTest

Columns = Mapping[str, Change]

# A test's keys that hold data or labels rather than SQL.
_NOT_SQL = (
    *("name", "test_name", "description", "meta", "tags", "severity", "error_if", "warn_if"),
    *("values", "value_set", "regex", "regex_list", "like_pattern", "like_pattern_list"),
    *("to", "compare_model", "datepart", "date_part", "column_type", "column_type_list"),
    *("alias", "schema", "database", "store_failures_as", "ignore_row_if", "gaps", *SETTINGS),
)
_OF_THE_OTHER = (
    "field",
    "to_condition",
    "compare_expression",
    "compare_row_condition",
    "compare_group_by",
)
_IN_SQL = ("from", "history", None)


class Properties:
    """Edits each node's YAML for the columns that it sends on, and then all that is broken."""

    def __init__(
        self, project: Project, dialect: Dialect, plan: Plan, workspace: Workspace
    ) -> None:
        self._project, self._dialect, self._plan = project, dialect, plan
        self._workspace = workspace
        self._edits: dict[str, dict[KeyPath, Edit]] = {}
        self._lines: dict[tuple[str, str | None], int] = {}
        self._manual: list[ManualEdit] = []
        self._owners: dict[str, set[str]] = {}

    def edit(self) -> list[ManualEdit]:
        """Returns what is left for a person."""
        project = self._project
        for uid in dict.fromkeys(uid for sent in self._plan.sent.values() for uid in sent):
            self._guarded(uid, project.nodes[uid].yaml_path, self._node)
        impacts: dict[str, list[Impact]] = {}
        for impact in self._plan.simulation.impacts:
            impacts.setdefault(impact.unique_id, []).append(impact)
        for uid, found in impacts.items():
            broken = [i for i in found if i.effect == "breaks" and i.clause != "from"]
            broken = [i for i in broken if i.status != "manual" and not i.package]
            if uid in project.tests:
                self._guarded(
                    uid, found[0].file, lambda uid, name: self._test(uid, name, bool(broken))
                )
            elif uid not in project.nodes:
                self._guarded(uid, found[0].file, self._resource)
            elif any(impact.clause == "foreign key" for impact in broken):
                self._guarded(uid, project.nodes[uid].yaml_path, self._node)
            for impact in broken:
                self._confirm(impact)
        for name, edits in self._edits.items():
            self._write(name, edits)
        return self._manual

    def line(self, impact: Impact) -> int | None:
        if impact.line or not (impact.file or "").endswith((".yml", ".yaml")):
            return None
        keys = (impact.clause, impact.column, None)
        return next(filter(None, (self._lines.get((impact.unique_id, key)) for key in keys)), None)

    def first_line(self, manual: ManualEdit) -> int | None:
        is_yaml = (manual.file or "").endswith((".yml", ".yaml"))
        return self._lines.get((manual.unique_id, None)) if is_yaml else None

    def _confirm(self, impact: Impact) -> None:
        """A break that is not in SQL must have led to an edit here."""
        uid, is_yaml = impact.unique_id, (impact.file or "").endswith((".yml", ".yaml"))
        is_config = uid in self._project.nodes and impact.clause in COLUMN_CONFIGS
        is_edited = any(uid in owners for owners in self._owners.values())
        if is_config and not impact.line:
            is_edited = (uid, impact.clause) in self._lines
        elif not is_yaml or impact.clause == "history" or impact.resource_type == "exposure":
            return
        if not is_edited:
            what = f"its {impact.clause}" if is_config else "it"
            self._leave(uid, impact.file, f"adapt {what}: {impact.reason}")

    def _leave(self, uid: str, file: str | None, instruction: str) -> None:
        line = self._lines.get((uid, None))
        self._manual.append(
            ManualEdit(unique_id=uid, file=file, line=line, instruction=instruction)
        )

    def _guarded(
        self, uid: str, path: str | None, work: Callable[[str, str], Iterator[Edit]]
    ) -> None:
        holder = self._holder(uid)
        package = holder.yaml_package if isinstance(holder, Node) else holder.package
        if not path or self._project.is_installed(package):
            return
        try:
            name = self._workspace.name(path)
            for edit in work(uid, name):
                self._edits.setdefault(name, {})[edit.path] = edit
                self._owners.setdefault(name, set()).add(uid)
        except BcpError as error:
            self._leave(uid, path, str(error))

    def _write(self, name: str, edits: Mapping[KeyPath, Edit]) -> None:
        removed = {path for path, edit in edits.items() if isinstance(edit, Remove)}
        file = self._workspace.yaml(name)
        for parent in {path[:-1] for path in removed if path[-2] in (*TEST_KEYS, "columns")}:
            is_emptied = all((*parent, i) in removed for i in range(len(file.get(parent))))
            if is_emptied and parent not in edits:
                edits, removed = {**edits, parent: Remove(parent)}, {*removed, parent}
        kept = [e for p, e in edits.items() if not any(p[:n] in removed for n in range(len(p)))]
        try:
            self._workspace.edit(name, kept)
        except BcpError as error:
            for uid in sorted(self._owners[name]):
                self._leave(uid, name, str(error))

    def _holder(self, uid: str) -> Node | DataTest | Resource:
        project = self._project
        tables = (project.nodes, project.tests, project.unit_tests, project.semantic_models)
        return next(t[uid] for t in (*tables, project.metrics, project.exposures) if uid in t)

    def _columns(self, uid: str | None, fate: Fate) -> dict[str, Change]:
        """A node's columns that certainly have a fate."""
        return {
            name: change
            for change, sent in self._plan.sent.items()
            if uid in sent
            for name, mark in sent[uid].certainly(fate).items()
            if fate != "retyped" or mark.is_copy
        }

    def _note(self, uid: str, key: str | None, file: YamlFile, path: KeyPath) -> None:
        while path[1:] and file.child(path) is None:
            path = path[:-1]
        if child := file.child(path):
            self._lines.setdefault((uid, key), file.text.count("\n", 0, child.start) + 1)

    def _names(self, value: Any) -> set[str]:
        texts = (text for _, text in _strings((), value))
        return {name for text in texts for name, _, _ in names_in(text, self._dialect)}

    def _renamed(self, path: KeyPath, value: Any, renames: Columns) -> Iterator[Replace]:
        for place, text in _strings(path, value) if renames else ():
            if (new := with_new_names(text, renames, self._dialect)) != text:
                yield Replace(place, new)

    def _node(self, uid: str, name: str) -> Iterator[Edit]:
        node = self._project.nodes[uid]
        renames, drops = self._columns(uid, "renamed"), self._columns(uid, "dropped")
        retypes, adds = self._columns(uid, "retyped"), self._columns(uid, "added")
        if not (renames or drops or retypes or adds or node.constraints):
            return
        file = self._workspace.yaml(name)
        if (entry := entry_of(file, node)) is None:
            return
        self._note(uid, None, file, entry)
        listed = set()
        for holder in self._entries(node, entry):
            for path, column in file.entries((*holder, "columns")):
                stated, is_quoted = str(column.get("name")), column.get("quote") is True
                key = (
                    self._dialect.normalize(stated, True)
                    if is_quoted
                    else normalized(stated, self._dialect)
                )
                listed.add(key)
                self._note(uid, key, file, path)
                if key in drops:
                    yield Remove(path)
                elif change := renames.get(key):
                    yield from _column_name(path, change, is_quoted)
                if key in retypes and "data_type" in column:
                    yield Replace((*path, "data_type"), retypes[key].spelling)
                yield from self._constraints(file, path, node, renames, drops)
            yield from self._constraints(file, holder, node, renames, drops)
            yield from self._configs(uid, file, holder, renames, drops)
        added = [
            {"name": self._dialect.identifier(key).name, "data_type": change.spelling}
            for key, change in adds.items()
            if node.contract_enforced and change.spelling and key not in listed
        ]
        if added and file.get((*entry, "columns")):
            yield Append((*entry, "columns"), added)

    def _entries(self, node: Node, entry: KeyPath) -> list[KeyPath]:
        """A version shares its model's columns, which change only if every version's do."""
        if not node.version:
            return [entry]
        versions = [n.unique_id for n in self._project.nodes.values() if n.name == node.name]
        fates: tuple[Fate, ...] = ("renamed", "dropped", "retyped")
        kinds = {tuple(tuple(self._columns(v, fate)) for fate in fates) for v in versions}
        return [entry, entry[:-2]] if len(kinds) == 1 else [entry]

    def _constraints(
        self, file: YamlFile, holder: KeyPath, node: Node, renames: Columns, drops: Columns
    ) -> Iterator[Edit]:
        for path, constraint in file.entries((*holder, "constraints")):
            own = {key: constraint.get(key) for key in ("columns", "expression")}
            target = constraint.get("to_columns")
            parent = next((c.to for c in node.constraints if list(c.to_columns) == target), None)
            if constraint.get("type") == "foreign_key":
                own.pop("expression")
            is_lost = self._names(own) & drops.keys()
            if is_lost or self._names(target) & self._columns(parent, "dropped").keys():
                yield Remove(path)
            else:
                yield from self._renamed(path, own, renames)
                yield from self._renamed(
                    (*path, "to_columns"), target, self._columns(parent, "renamed")
                )

    def _configs(
        self, uid: str, file: YamlFile, entry: KeyPath, renames: Columns, drops: Columns
    ) -> Iterator[Edit]:
        for holder in (entry, (*entry, "config")):
            for key in COLUMN_CONFIGS:
                for edit in self._renamed((*holder, key), file.get((*holder, key)), renames):
                    self._note(uid, key, file, edit.path)
                    yield edit
            types = file.get((*holder, "column_types"))
            if isinstance(types, dict):
                yield from self._keys((*holder, "column_types"), types, renames, drops)

    def _keys(
        self, path: KeyPath, row: dict[Any, Any], renames: Columns, drops: Columns
    ) -> Iterator[Edit]:
        names = _folded(renames, drops)
        for key in row:
            new = names.get(str(key).casefold(), key)
            if new != key:
                yield Remove((*path, key)) if new is None else Rename((*path, key), new)

    def _test(self, uid: str, name: str, is_broken: bool) -> Iterator[Edit]:
        test = self._project.tests[uid]
        parents = [parent for parent in test.depends_on if parent != test.subject]
        if not test.generic:
            is_lost = any(
                i.unique_id == uid
                and i.effect == "breaks"
                and self._plan.changes[i.event].event.kind == "drop"
                for i in self._plan.simulation.impacts
            )
            if test.is_generated and is_lost:
                self._workspace.delete(name)
            return
        node, file = self._project.nodes.get(test.subject or ""), self._workspace.yaml(name)
        entry = entry_of(file, node) if node else None
        if node is None or entry is None:
            return
        other = parents[0] if parents else node.unique_id
        for path, body in self._written(file, entry, node, test):
            self._note(uid, None, file, path)
            if not is_broken:
                return
            own = [
                test.column_name,
                {k: v for k, v in _flat(body).items() if k not in _OF_THE_OTHER},
            ]
            theirs = {k: v for k, v in _flat(body).items() if k in _OF_THE_OTHER}
            if self._names(own) & self._columns(node.unique_id, "dropped").keys() or (
                self._names(theirs) & self._columns(other, "dropped").keys()
            ):
                yield Remove(path)
                continue
            inner = (
                path
                if "test_name" in (file.get(path) or ())
                else (*path, next(iter(file.get(path))))
            )
            for place, text in _strings(inner, body):
                side = other if any(key in _OF_THE_OTHER for key in place) else node.unique_id
                yield from self._renamed(place, text, self._columns(side, "renamed"))
            is_renamed = (
                self._names(test.column_name) & self._columns(node.unique_id, "renamed").keys()
            )
            if is_renamed and path[-4] == "columns":  # it goes with its column's entry
                self._owners.setdefault(name, set()).add(uid)
                yield from self._renamed(
                    (*path[:-2], "name"),
                    file.get((*path[:-2], "name")),
                    {}
                    if (*path[:-2], "name") in self._edits.get(name, ())
                    else self._columns(node.unique_id, "renamed"),
                )

    def _written(
        self, file: YamlFile, entry: KeyPath, node: Node, test: DataTest
    ) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
        """Where a generic test stands, and its keys."""
        for top in (entry, entry[:-2]) if node.version else (entry,):
            holders = [
                (top, None),
                *((p, c.get("name")) for p, c in file.entries((*top, "columns"))),
            ]
            for holder, column in holders:
                for key in TEST_KEYS:
                    for index, item in enumerate(file.get((*holder, key)) or ()):
                        if (body := _if_it_is(test, item, column)) is not None:
                            yield (*holder, key, index), body

    def _resource(self, uid: str, name: str) -> Iterator[Edit]:
        resource, file = self._holder(uid), self._workspace.yaml(name)
        section = f"{uid.partition('.')[0]}s"
        entries = (e for d in range(len(file.documents)) for e in file.entries((d, section)))
        for path, entry in entries:
            if entry.get("name") != resource.name:
                continue
            self._note(uid, None, file, path)
            if isinstance(resource, UnitTest):
                for (place, _), fixture in zip(
                    file.entries((*path, "given")), resource.given, strict=False
                ):
                    yield from self._fixture(uid, file, place, fixture)
                if resource.expect:
                    yield from self._fixture(uid, file, (*path, "expect"), resource.expect)
            elif isinstance(resource, SemanticModel):
                yield from self._semantic(resource, file, path)

    def _fixture(self, uid: str, file: YamlFile, path: KeyPath, fixture: Fixture) -> Iterator[Edit]:
        renames, drops = (
            self._columns(fixture.node, "renamed"),
            self._columns(fixture.node, "dropped"),
        )
        if not (renames or drops):
            return

        def edited(text: str) -> str:
            if fixture.format == "csv":
                return edited_csv(text, renaming(_folded(renames, drops)))
            if {name for name, _, _ in names_in(text, self._dialect, aliases=True)} & drops.keys():
                self._leave(uid, file.name, f"remove {', '.join(drops)} from its SQL fixture")
            return with_new_names(text, renames, self._dialect, aliases=True)

        rows = file.get((*path, "rows"))
        if isinstance(rows, str) and (new := edited(rows)) != rows:
            yield Replace((*path, "rows"), new)
        for place, row in file.entries((*path, "rows")):
            yield from self._keys(place, row, renames, drops)
        folders = [f"{folder}/fixtures" for folder in self._project.test_paths]
        for name in self._workspace.names(folders, f".{fixture.format}") if fixture.file else ():
            if name.rpartition("/")[2] == f"{fixture.file}.{fixture.format}":
                self._owners.setdefault(file.name, set()).add(uid)
                if name not in self._owners:  # several tests may share it
                    self._owners[name] = set()
                    text = (self._workspace.content(name) or b"").decode(errors="surrogateescape")
                    self._workspace.overwrite(name, edited(text).encode(errors="surrogateescape"))

    def _semantic(self, semantic: SemanticModel, file: YamlFile, entry: KeyPath) -> Iterator[Edit]:
        """An element keeps its name, so that the metrics on it need no edit."""
        renames, drops = (
            self._columns(semantic.model, "renamed"),
            self._columns(semantic.model, "dropped"),
        )
        for section in ("entities", "dimensions", "measures"):
            for path, element in file.entries((*entry, section)):
                self._note(semantic.unique_id, element.get("name"), file, path)
                sql = str(element.get("expr", element.get("name")))
                if self._names(sql) & drops.keys():
                    is_needed = (
                        element.get("name") == semantic.time_dimension
                        or element.get("type") == "primary"
                    )
                    if is_needed:
                        self._leave(
                            semantic.unique_id,
                            file.name,
                            f"replace {element.get('name')}, which it needs",
                        )
                    else:
                        yield Remove(path)
                elif (new := with_new_names(sql, renames, self._dialect)) != sql:
                    yield (
                        Replace((*path, "expr"), new)
                        if "expr" in element
                        else Append(path, {"expr": new})
                    )


def _column_name(path: KeyPath, change: Change, is_quoted: bool) -> Iterator[Edit]:
    is_plain = change.spelling.isidentifier()
    yield Replace(
        (*path, "name"), change.spelling if is_plain and not is_quoted else change.new_name
    )
    if not is_plain and not is_quoted:
        yield Append(path, {"quote": True})


def _folded(renames: Columns, drops: Columns) -> dict[str, str | None]:
    new = {
        n.casefold(): c.spelling if c.spelling.isidentifier() else c.new_name
        for n, c in renames.items()
    }
    return {**new, **dict.fromkeys(map(str.casefold, drops))}


def _strings(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, str]]:
    """The texts in some data that are SQL."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _NOT_SQL:
                yield from _strings((*path, key), item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings((*path, index), item)


def _flat(body: Mapping[str, Any]) -> dict[str, Any]:
    nested = [body[key] for key in ("arguments", "config") if isinstance(body.get(key), dict)]
    own = {key: value for key, value in body.items() if key not in ("arguments", "config")}
    return {key: value for part in (own, *nested) for key, value in part.items()}


def _if_it_is(test: DataTest, item: Any, column: Any) -> dict[str, Any] | None:
    """The keys of an item of `data_tests`, if it is this test."""
    if isinstance(item, dict) and item:
        kind, body = (item["test_name"], item) if "test_name" in item else next(iter(item.items()))
    else:
        kind, body = item, {}
    body = body if isinstance(body, dict) else {}
    keys = _flat(body)
    stated = str(keys.get("column_name") or column or "").strip('"`')
    is_it = (
        str(kind).rpartition(".")[2] == test.generic
        and stated == (test.column_name or "").strip('"`')
        and keys.get("name", test.name) == test.name
        and all(keys.get(key, value) == value for key, value in test.arguments.items())
        and ("where" not in keys or "{" in str(keys["where"]) or keys["where"] == test.where)
    )
    return body if is_it else None
