"""The source columns and models whose change would hurt most."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.lineage.fragility import Score, rank
from dbt_bcp.lineage.unused import UnnamedColumn
from dbt_bcp.project.selection import select_nodes
from dbt_bcp.reports.metrics import Ranking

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
    ranking = analysis._run(
        lambda graph: rank(graph, select_nodes(graph.project, select, exclude), top)
    )
    return Ranking(**structs.asdict(ranking))
