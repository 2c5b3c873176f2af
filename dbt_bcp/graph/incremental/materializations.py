"""Each node that keeps history, as a `Materialize` over its batches."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

from msgspec import structs
from sqlglot import exp

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Axiom, Batch, Materialize, Relation
from dbt_bcp.graph.coercion import as_written, is_converted
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental import microbatch
from dbt_bcp.graph.incremental.merging import merged
from dbt_bcp.graph.incremental.watermarks import is_this, mark_watermarks, prints_this
from dbt_bcp.graph.lowering.context import LoweringContext, NotUnderstoodError
from dbt_bcp.graph.optional_filters import with_optional_filters
from dbt_bcp.graph.storage.contracts import contract_casts
from dbt_bcp.graph.storage.strategies import InsertOverwrite, Microbatch, Snapshot
from dbt_bcp.graph.storage.strategy_config import strategy_of
from dbt_bcp.graph.terms import stored
from dbt_bcp.project.jinja.branches import Branches, BranchSql
from dbt_bcp.project.jinja.provenance import Provenance
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Node


class Unaccounted(NamedTuple):
    """Why what a run does to a table is not known."""

    code: Literal["keeps_history", "other_branch", "unsupported_sql"]
    words: str


class _Parsed(NamedTuple):
    tree: exp.Expr
    context: LoweringContext


@cached_on_argument
def materializations(graph: Graph) -> Materializations:
    return Materializations(graph)


class Materializations:
    """Lowers a node's branches when a rule first reaches its table."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._project = graph, graph.project
        self._runs: dict[str, Materialize | Unaccounted] = {}

    def of(self, unique_id: str) -> Materialize | Unaccounted:
        if unique_id not in self._runs:
            self._runs[unique_id] = self._materialize(self._project.nodes[unique_id])
        return self._runs[unique_id]

    def axioms(self, unique_id: str) -> list[Axiom]:
        """Those of all the node's queries that are lowered so far, each query's inputs first."""
        run = self._runs.get(unique_id)
        batches = run.batches if isinstance(run, Materialize) else ()
        queries = self._graph.relation(unique_id), *(batch.query for batch in batches)
        return [axiom for query in queries for axiom in query.axioms]

    def _materialize(self, node: Node) -> Materialize | Unaccounted:
        uid, graph = node.unique_id, self._graph
        strategy = strategy_of(node, self._project, lambda tree: graph.expression(tree, uid, uid))
        if isinstance(strategy, str):
            return Unaccounted("keeps_history", f"it keeps rows from earlier runs, and {strategy}")
        if not node.compiled_code or node.language != "sql":
            return Unaccounted("unsupported_sql", graph.relation(uid).opaque or "it has no SQL")
        found = with_optional_filters(node, self._project)
        if isinstance(found, str):
            return Unaccounted("other_branch", found)
        if full_refresh_of(node, self._project) and not isinstance(
            strategy, (Microbatch, Snapshot)
        ):
            strategy = InsertOverwrite(partition=())
        try:
            batches = self._batches(node, found)
        except NotUnderstoodError as error:
            return Unaccounted("unsupported_sql", str(error))
        casts = contract_casts(node, graph.dialect)
        axiom = Materialize(f"{uid}#run", strategy, batches, casts, found.lacks_a_part)
        if not isinstance(strategy, Microbatch):
            return replace(axiom, reloads_all=found.full == found.incremental)
        period = microbatch.period(node, strategy, batches[0].query, self._project)
        if period and found.full == found.incremental:  # or else a period changes the next's SQL
            return replace(axiom, period=period)
        return replace(axiom, batches=self._batches(node, found, by_period=True))

    def _batches(self, node: Node, found: Branches, by_period: bool = False) -> tuple[Batch, ...]:
        def lowered(label: str, tree: exp.Expr, *parts: _Parsed) -> Relation:
            context = self._context(node, label, [part.context for part in parts])
            context = microbatch.with_inputs_cut(context, self._project) if by_period else context
            return self._graph.lowered(node, context, tree)

        if any(map(prints_this, found.full.provenance.spans)):
            raise NotUnderstoodError("it reads its own table on a full run too")
        incremental = self._parsed(node, found.incremental)
        if found.full == found.incremental:
            return (Batch(lowered("batch ", incremental.tree, incremental)),)
        full = self._parsed(node, _moved(found.full, len(found.incremental.sql)))
        if both := merged(incremental.tree, full.tree, node.unique_id):
            return (Batch(lowered("batch ", both, incremental, full)),)
        later = lowered("incremental ", incremental.tree, incremental)
        first = lowered("full ", full.tree, full)
        return (
            Batch(later, is_incremental=True, retyped=_retyped(later, first)),
            Batch(first, is_incremental=False),
        )

    def _parsed(self, node: Node, branch: BranchSql) -> _Parsed:
        context = self._graph.context(node.unique_id, branch.sql, branch.provenance)
        tree = self._graph.parsed(node, context)
        own = self._graph.relation(node.unique_id).schema
        mark_watermarks(tree, context, own, self._project.config.max_build_hours)
        return _Parsed(tree, context)

    def _context(self, node: Node, label: str, parts: list[LoweringContext]) -> LoweringContext:
        """For a tree that is made of these branches, whose texts do not overlap."""
        sql = ""
        for part in parts:
            sql += part.sql[len(sql) :]
        origin = Provenance(
            tuple(span for part in parts for span in part.provenance.spans),
            any(part.provenance.introspects for part in parts),
            tuple(name for part in parts for name in part.provenance.variables),
        )
        context = self._graph.context(node.unique_id, sql, origin)
        schema = self._graph.relation(node.unique_id).schema
        this = Relation(stored(node.unique_id), "stored", node.label, schema)

        def find_table(table: exp.Table) -> Relation:
            return this if is_this(table) else context.find_table(table)

        overlooked = [span for part in parts for span in part.overlooked]
        return replace(context, label=label, find_table=find_table, overlooked=overlooked)


def _retyped(later: Relation, first: Relation) -> frozenset[str]:
    """The table has the types of its full run: where that gave `0 as rate`, 0.25 is stored as 0."""
    values, firsts = (
        {field.name: as_written(query.root, field.term) for field in query.schema.fields}
        if query.root
        else {}
        for query in (later, first)
    )
    return frozenset(n for n in values if n in firsts and is_converted(values[n], firsts[n]))


def _moved(branch: BranchSql, offset: int) -> BranchSql:
    """With blanks in front, so that a place in it is no place in the other branch."""
    spans = (
        structs.replace(span, start=span.start + offset, end=span.end + offset)
        for span in branch.provenance.spans
    )
    return BranchSql(" " * offset + branch.sql, structs.replace(branch.provenance, spans=(*spans,)))
