"""The names that an incremental run may look for in `{{ this }}`, as a watermark does."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.watermarks import prints_this
from dbt_bcp.graph.lowering.context import place_of
from dbt_bcp.graph.parsing import parse
from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.nodes import Node


def stored_reads(node: Node, graph: Graph) -> set[str]:
    """The `x` of each `select max(x) from {{ this }}`. Outside a max, it may be an outer column."""
    if isinstance(found := branches(node, graph.project), str):
        return set()
    spans = [*filter(prints_this, found.incremental.provenance.spans)]
    try:
        trees = parse(found.incremental.sql, graph.dialect) if spans else []
    except SqlglotError:
        return set()

    def reads_this(select: exp.Select) -> bool:
        tables = [place_of(table.this)[0] for table in select.find_all(exp.Table) if table.this]
        return len(tables) == 1 and any(span.start <= tables[0] < span.end for span in spans)

    selects = (select for tree in trees for select in tree.find_all(exp.Select))
    items = (item for select in filter(reads_this, selects) for item in select.expressions)
    extremes = (call for item in items for call in item.find_all(exp.Max, exp.Min))
    columns = (call.this for call in extremes if isinstance(call.this, exp.Column))
    return {graph.dialect.name_of(column.this) for column in columns if not column.table}
