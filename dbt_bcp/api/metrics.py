"""The source columns and models whose change would hurt most."""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.lineage.fragility import Ranking, Score, rank
from dbt_bcp.lineage.unused import UnnamedColumn
from dbt_bcp.project.selection import select_nodes
from dbt_bcp.reports.metrics import format_ranking

__all__ = ["Ranking", "Score", "UnnamedColumn", "format_ranking", "metrics"]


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
    return analysis._run(
        lambda graph: rank(graph, select_nodes(graph.project, select, exclude), top)
    )
