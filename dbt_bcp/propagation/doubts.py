"""What makes the results of a pass less than trustworthy, each in a sentence for the user."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.looked_up import NOTHING, looked_up
from dbt_bcp.project.nodes import CatalogEntry
from dbt_bcp.project.project import Project
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.results import OriginResult, Outcome, QuerySummary


def summary_of(graph: Graph, unique_id: str) -> QuerySummary:
    found, lists = graph.relation(unique_id), _lists_columns(unique_id, graph.project)
    return QuerySummary(found.name, found.opaque, found.placeholders, found.variables, lists)


def _lists_columns(unique_id: str, project: Project) -> bool:
    node = project.nodes.get(unique_id)
    printed = looked_up(node, project) if node else NOTHING
    return printed.is_any and not printed.decides_rows


def with_vars(graph: Graph, crossed: Iterable[str]) -> tuple[QuerySummary, ...]:
    return tuple(summary_of(graph, uid) for uid in crossed if graph.relation(uid).variables)


def doubts(
    project: Project, models: Mapping[str, QuerySummary], results: Sequence[OriginResult]
) -> Iterator[str]:
    yield from _of_the_compile(models.values(), {query for r in results for query in r.with_vars})
    yield from _with_todays_columns(project, models, (result.outcome for result in results))
    yield from _ceilings_without_size(project, {rule.node for r in results for rule in r.rules})


def _of_the_compile(
    models: Iterable[QuerySummary], crossed: Collection[QuerySummary]
) -> Iterator[str]:
    if filled := [model for model in models if model.placeholders]:
        count = sum(len(model.placeholders) for model in filled)
        columns = "1 column" if count == 1 else f"{count} columns"
        yield (
            f"Macros that look at the warehouse filled {columns} with NULL "
            f"in {reasons.abridged(model.name for model in filled)}. No rule passes through "
            "those. If the columns exist, compile against a schema that has them."
        )
    if crossed:
        names = reasons.abridged(name for model in crossed for name in model.variables)
        through = reasons.abridged(model.name for model in crossed)
        yield (
            f"Results that pass through {through} hold for "
            f"this compile's value of the var {names}. Run propagate again when that changes."
        )


def _with_todays_columns(
    project: Project, models: Mapping[str, QuerySummary], found: Iterable[Outcome]
) -> Iterator[str]:
    tested = {uid for o in found if o.status not in ("kept", "unsupported") for uid in o.nodes}
    passed = (
        project.label(uid)
        for uid in tested.union(project.ancestors(*tested))
        if (models[uid].lists_columns if uid in models else _lists_columns(uid, project))
    )
    if through := reasons.abridged(passed):
        yield (
            f"Results that pass through {through} hold while the tables that macros look up there "
            "keep their columns. When those change, build, compile and run propagate again."
        )


def _ceilings_without_size(project: Project, tested: Iterable[str]) -> Iterator[str]:
    def lacks_size(uid: str) -> bool:
        settings, entry = project.settings(uid), project.nodes[uid].catalog or CatalogEntry(())
        sizes = (settings.max_rows, entry.rows), (settings.max_bytes, entry.bytes)
        known = [size is not None for most, size in sizes if most is not None]
        return bool(known) and not any(known)

    if unsized := reasons.abridged(project.label(uid) for uid in tested if lacks_size(uid)):
        yield f"No catalog gives the size of {unsized}, so no size ceiling applies."
