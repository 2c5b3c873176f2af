"""What the changes to its parents' lists of columns mean for a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from dbt_bcp.graph.axioms import Projection, Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import Column
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.changes import (
    ColumnListChange,
    UpstreamChanges,
)


def inherited(relation: Relation, moves: Mapping[str, ColumnListChange]) -> ColumnListChange:
    """The changes to its parents' columns that a model's `select *` passes on."""
    if not any(moves.values()):
        return ColumnListChange()
    finder, schema = InputFinder(relation), relation.schema
    named = {use.name for use in relation.uses if use.item is not None}
    named.update(name for a in relation.axioms if isinstance(a, Projection) for name in a.mappings)
    named.update(name for star in schema.unknown_columns for name in star.hidden)
    starred = [field.term for field in schema.fields if field.name not in named]
    starred += [Column(star.owner, ANY) for star in schema.unknown_columns]
    found = ColumnListChange()
    for parent in sorted({source.node for source in finder.terms(starred)} & moves.keys()):
        theirs = moves[parent]
        # A union takes its names from its first branch, whatever a later one calls them.
        kept = {name for name in theirs.renamed if schema.known(name)} - {
            *theirs.renamed.values(),
            *theirs.added,
        }
        found += ColumnListChange(
            tuple(name for name in theirs.dropped if name not in named),
            tuple(name for name in theirs.added if name not in named),
            {
                name: to
                for name, to in theirs.renamed.items()
                if not {name, to} & named and name not in kept
            },
            theirs.is_reordered,
        )
    return found


def without_added(base: Graph, old: Node, upstream: UpstreamChanges) -> Graph:
    """The base, in which no parent of a model is taken to have a column that it gains later."""

    def alter(relation: Relation) -> Relation:
        moves = upstream.moves.get(upstream.successor(relation.id))
        if not (moves and moves.added and relation.schema.is_open):
            return relation
        return replace(relation, schema=relation.schema.without(moves.added))

    is_needed = any(moves.added for moves in upstream.moves.values())
    return AlteredGraph(base, alter, {old.unique_id}) if is_needed else base
