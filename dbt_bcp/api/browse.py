"""Looking things up in a project: what it holds, a name, one resource."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.lineage.views import GraphLevel, model_view
from dbt_bcp.project.config.settings import CONFIG_NAME
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE

_BUSY = 6  # a model with more parents or children than this is a poor place to start from


class Summary(Struct, frozen=True, kw_only=True):
    """What a project is called, and how many resources of each kind it has."""

    name: str
    dialect: str
    folding: Literal["lower", "upper", "none"]  # what SQL does to a name without quotes
    counts: dict[str, int]  # by dbt's resource type
    has_catalog: bool
    has_files: bool  # false for a manifest with no project around it
    landmark: str | None  # a well-connected model, from which to explore a large project
    warnings: tuple[str, ...]


class Match(Struct, frozen=True, kw_only=True):
    """A resource or a column that `search` found."""

    id: str  # as in a graph view
    kind: str  # dbt's resource type, or `column`
    resource: str
    label: str  # the resource's
    column: str | None = None


class ColumnDetails(Struct, frozen=True, kw_only=True):
    """One column of a resource, with its type if that is known."""

    id: str
    name: str
    type: str | None


class Details(Struct, frozen=True, kw_only=True):
    """One resource, with its columns and its compiled SQL."""

    unique_id: str
    kind: str
    label: str
    package: str
    path: str
    tags: tuple[str, ...]
    materialized: str | None = None
    relation: str | None = None
    columns: tuple[ColumnDetails, ...] = ()
    is_open: bool = False  # it may have columns that nothing names
    opaque: str | None = None  # why its SQL is not understood
    sql: str | None = None  # compiled


class _Table(Struct, frozen=True):
    """What only a node's SQL tells."""

    columns: tuple[ColumnDetails, ...] = ()
    is_open: bool = False
    opaque: str | None = None


class Directory:
    """Resources and columns by name. It never changes, so threads read it without taking turns."""

    def __init__(self, project: Project, tables: Mapping[str, _Table]) -> None:
        self._project, self._tables = project, tables
        self._by_name = [
            (".".join(filter(None, (match.label, match.column))).casefold(), match)
            for match in self._everything()
        ]

    def search(self, text: str) -> list[Match]:
        """What has all the words of `text` in its name. Whole names and short ones come first."""
        wanted, found = text.casefold().strip(), self._by_name
        for word in wanted.split():
            found = [entry for entry in found if word in entry[0]]

        def closeness(name: str, match: Match) -> tuple[object, ...]:
            is_whole, is_source = f".{name}".endswith(f".{wanted}"), match.resource[:6] == "source"
            return name != wanted, match.column is not None, not is_whole, not is_source, len(name)

        return [match for _, match in sorted(found, key=lambda entry: closeness(*entry))]

    def details(self, unique_id: str) -> Details | None:
        found = self._project.by_id.get(unique_id)
        if found is None:
            return None
        if not isinstance(found, Node):
            return Details(
                unique_id=unique_id,
                kind=unique_id.partition(".")[0],
                label=found.name,
                package=found.package,
                path=found.path,
                tags=found.tags,
            )
        return Details(
            unique_id=unique_id,
            kind=found.resource_type,
            label=found.label,
            package=found.package,
            path=found.path,
            tags=found.tags,
            materialized=found.materialized,
            relation=found.relation_name,
            sql=found.compiled_code,
            **structs.asdict(self._tables.get(unique_id, _Table())),
        )

    def _everything(self) -> Iterator[Match]:
        project = self._project
        shown = {*project.nodes, *project.exposures, *project.semantic_models, *project.metrics}
        for node in model_view(project, shown).nodes:
            uid, label = node.id, node.label
            yield Match(id=uid, kind=node.kind, resource=uid, label=label)
            for each in self._tables.get(uid, _Table()).columns:
                yield Match(id=each.id, kind="column", resource=uid, label=label, column=each.name)


def directory_without_columns(analysis: Analysis) -> Directory:
    """From the manifest alone."""
    return Directory(analysis._project, {})


def directory(analysis: Analysis) -> Directory:
    """This reads all the project's SQL."""

    def work(graph: Graph) -> dict[str, _Table]:
        columns = lineage(graph).columns_and_fields
        return {uid: _table(graph.relation(uid), names) for uid, names in columns.items()}

    return Directory(analysis._project, analysis._run(work))


def _table(relation: Relation, names: Iterable[str]) -> _Table:
    def column(name: str) -> ColumnDetails:
        kind = type_of(known[0]) if (known := relation.schema.known(name)) else None
        place = f"{relation.id}::{name}"
        return ColumnDetails(id=place, name=name, type=kind.name.lower() if kind else None)

    columns = tuple(column(name) for name in names if name != ANY)
    return _Table(columns, relation.schema.is_open, relation.opaque)


def is_table(analysis: Analysis, unique_id: str) -> bool:
    return unique_id in analysis._project.nodes


def summary(analysis: Analysis) -> Summary:
    project, folded = analysis._project, analysis._graph.dialect.normalize("aA")
    kinds = (r.unique_id.partition(".")[0] for r in project.resources())

    def appeal(uid: str) -> tuple[int, int]:
        above, below = len(project.parents(uid)), len(project.children(uid))
        return (above * below, above) if max(above, below) <= _BUSY else (0, 0)

    return Summary(
        name=project.name,
        dialect=project.dialect,
        folding="lower" if folded == "aa" else "upper" if folded == "AA" else "none",
        counts=dict(Counter(kinds)),
        has_catalog=project.catalog_path is not None,
        has_files=project.root is not None,
        landmark=max(sorted(project.nodes), key=appeal, default=None),
        warnings=project.warnings,
    )


def input_files(analysis: Analysis) -> tuple[Path, ...]:
    """The files that would give another analysis if they changed, or came to exist."""
    project = analysis._project
    paths = [project.manifest_path, project.catalog_path, project.config_path]
    if project.target_path:
        paths.append(project.target_path / "catalog.json")
    if project.root:
        config = project.root / CONFIG_NAME
        paths += [project.root / PROJECT_FILE, config, config.with_suffix(".yaml")]
    return tuple(sorted({path for path in paths if path}))


def unique_id_of(analysis: Analysis, label: str) -> str:
    return analysis._project.find_node(label).unique_id


def upstream_of(analysis: Analysis, unique_ids: Iterable[str]) -> frozenset[str]:
    return analysis._project.ancestors(*unique_ids)


def analysis_for(analysis: Analysis, level: GraphLevel, around: str | None = None) -> Analysis:
    """Whom to ask for a view of the graph, so that one of dbt's own graph waits for no other work.

    Such a view lowers no SQL. An analysis that is asked for no others shares only the project.
    """
    project = analysis._project
    is_resource = around is None or around in project.by_id or project.has_node(around)
    return _never_lowered(analysis) if level == "model" and is_resource else analysis


@cached_on_argument
def _never_lowered(analysis: Analysis) -> Analysis:
    return Analysis(analysis._project)
