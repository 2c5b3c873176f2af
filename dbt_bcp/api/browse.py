"""Looking things up in a project: what it holds, a name, one resource."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.lineage import views
from dbt_bcp.project.config.settings import CONFIG_NAME
from dbt_bcp.project.nodes import Node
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


def search(analysis: Analysis, text: str) -> list[Match]:
    """What has all the words of `text` in its name. Whole names and short ones come first."""
    wanted = text.casefold().strip()
    words = wanted.split()

    def work(graph: Graph) -> list[Match]:
        found = [entry for entry in _by_name(graph) if all(word in entry[0] for word in words)]
        return [match for _, match in sorted(found, key=lambda entry: closeness(*entry))]

    def closeness(name: str, match: Match) -> tuple[object, ...]:
        is_whole = f".{name}".endswith(f".{wanted}")
        is_column = match.column is not None
        return name != wanted, is_column, not is_whole, match.resource[:6] != "source", len(name)

    return analysis._run(work)


@cached_on_argument
def _by_name(graph: Graph) -> list[tuple[str, Match]]:
    return [(".".join(filter(None, (m.label, m.column))).casefold(), m) for m in _everything(graph)]


def _everything(graph: Graph) -> Iterator[Match]:
    project = graph.project
    shown = {*project.nodes, *project.exposures, *project.semantic_models, *project.metrics}
    for node in views.model_view(project, shown).nodes:
        yield Match(id=node.id, kind=node.kind, resource=node.id, label=node.label)
        for name in lineage(graph).columns_and_fields.get(node.id, ()):
            place = f"{node.id}::{name}"
            yield Match(id=place, kind="column", resource=node.id, label=node.label, column=name)


def details(analysis: Analysis, unique_id: str) -> Details | None:
    def work(graph: Graph) -> Details | None:
        found = next((r for r in graph.project.resources() if r.unique_id == unique_id), None)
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
        relation = graph.relation(unique_id)
        parts = views.column_view(graph, views.places_of(graph, [unique_id])).nodes
        return Details(
            unique_id=unique_id,
            kind=found.resource_type,
            label=found.label,
            package=found.package,
            path=found.path,
            tags=found.tags,
            materialized=found.materialized,
            relation=found.relation_name,
            columns=tuple(
                ColumnDetails(id=part.id, name=part.label, type=part.detail)
                for part in parts
                if part.kind == "column" and part.label != "*"
            ),
            is_open=relation.schema.is_open,
            opaque=relation.opaque,
            sql=found.compiled_code,
        )

    return analysis._run(work)
