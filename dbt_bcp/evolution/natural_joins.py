"""The columns that may be keys of a natural join, where a side's columns are unknown."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, strongest
from dbt_bcp.graph.axioms import Join
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import Column, unknowns


def possible_keys(flow: EffectFlow) -> Iterator[tuple[str, ColumnEffect]]:
    """Each column that comes, goes or is renamed, and whose name another joined table may have."""
    joins = (axiom for axiom in flow.relation.axioms if isinstance(axiom, Join))
    for row in (row for join in joins for row in unknowns(join.on, "row")):
        if row.text != "NATURAL JOIN":
            continue
        listed = sorted(column.name for column in row.columns if column.name != ANY)
        for name in dict.fromkeys([*flow.names, *listed]):
            tables = sorted({column.owner for column in row.columns if column.name in (name, ANY)})
            causes = (flow.column(Column(table, name)) for table in tables)
            cause = strongest(c for c in causes if c and c.kind in (*UNBOUND, "added"))
            if cause and len(tables) > 1:
                yield name, cause
