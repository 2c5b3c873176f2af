"""The source columns and models whose change would hurt most."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.lineage.fragility import (
    Score,
    distinct_columns,
    rank,
    ranking,
    source_columns,
    whole_models,
)
from dbt_bcp.lineage.unused import UnnamedColumn, unnamed_columns
from dbt_bcp.project.selection import select_nodes
from dbt_bcp.reports.metrics import Ranking
from dbt_bcp.store.records import Page

__all__ = ["Ranking", "Score", "UnnamedColumn", "metrics"]


def metrics(
    analysis: Analysis,
    *,
    select: Sequence[str] = (),
    exclude: Sequence[str] = (),
    top: int | None = 20,
) -> Ranking:
    """The `top` of each ranking, or all with None, and every source column that no model names."""
    if top is not None and top < 1:
        raise BcpError(f"Cannot list the top {top}. Give 1 or more.")
    found = analysis._run(
        lambda graph: rank(graph, select_nodes(graph.project, select, exclude), top)
    )
    return Ranking(**structs.asdict(found))


def ranking_page(
    analysis: Analysis, of: Literal["columns", "models"], offset: int, limit: int
) -> Page[Score]:
    """A part of one ranking. Only as much is simulated as that part needs."""

    def work(graph: Graph) -> Page[Score]:
        places = (distinct_columns if of == "columns" else whole_models)(graph, graph.project.nodes)
        is_empty = not limit or offset >= len(places)
        scores = () if is_empty else ranking(graph, places, offset, offset + limit)
        return Page(scores, len(places), offset)

    return analysis._run(work)


def unnamed(analysis: Analysis) -> tuple[UnnamedColumn, ...]:
    """Those of `metrics`, without its rankings."""
    return analysis._run(
        lambda graph: unnamed_columns(graph, source_columns(graph, graph.project.nodes))
    )
