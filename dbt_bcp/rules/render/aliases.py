"""Names for the tables of a generated test.

In a subquery on a table that has a column `o`, `o.id` may be read as a field of that column, and
not as the outer row's `id`. So an alias is no name that a column is known to have.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.terms import Bound, Column, Term, nodes_searched, subqueries, walk
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.evaluation_order import rule_in_order
from dbt_bcp.rules.rule import Rule


class Aliases:
    """The aliases that the SQL of some terms can use."""

    def __init__(self, terms: Sequence[Term], project: Project) -> None:
        searched = (project.nodes[node] for node in nodes_searched(*terms))
        self._columns = column_names(terms).union(*map(_listed_columns, searched))
        # Two levels down, DuckDB mistakes a column of any type, and none need be listed.
        is_nested = any(found.predicate.exists_count for found in subqueries(*terms))
        self._prefix = "bcp_" if is_nested else ""

    def fresh(self, node: Node, taken: Collection[str] = ()) -> str:
        """The initial of the last word of its name: `o` for `stg_orders`, then `o2`."""
        words: list[str] = re.findall(r"[a-z]+", node.name.lower()) or ["t"]
        stem = alias = self._prefix + words[-1][0]
        number = 1
        while alias in taken or alias in self._columns:
            number += 1
            alias = f"{stem}{number}"
        return alias


def alias_for(node: Node, rule: Rule, project: Project) -> str:
    """A short name for the tested row. A guard against errors may put one subquery in another."""
    condition, key = rule_in_order(rule, dialect_named(project.dialect))
    return Aliases([condition, *key], project).fresh(node)


def column_names(terms: Iterable[Term]) -> set[str]:
    parts = (part for term in terms for part in walk(term))
    return {part.name.lower() for part in parts if isinstance(part, (Column, Bound))}


def _listed_columns(node: Node) -> set[str]:
    in_catalog = (name for name, _ in node.catalog.columns) if node.catalog else ()
    return {name.lower() for name in (*in_catalog, *(column.name for column in node.columns))}
