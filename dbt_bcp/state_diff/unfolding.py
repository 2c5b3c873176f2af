"""A model with some of its ancestors read as CTEs, so that logic may move between models.

    base   orders: with totals as (select ...) select ... from totals
    head   totals: select ...          orders: select ... from {{ ref('totals') }}

With `totals` unfolded, both states of `orders` have one normal form.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from msgspec import structs

from dbt_bcp.graph.axioms import Axiom, Relation
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.jinja.paired_branches import is_shaped_by_a_var
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import Node

_MOST_UNFOLDED = 12
_A = TypeVar("_A", bound=Axiom)


class Query(NamedTuple):
    """One state of a model. Its `relation` has the axioms of the `unfolded` models too."""

    graph: Graph
    node: Node
    relation: Relation
    unfolded: tuple[Node, ...] = ()

    def with_sql(self, sql: str) -> Query:
        """The same model as another run or target compiles it."""
        uid, through = self.node.unique_id, [node.unique_id for node in self.unfolded]
        graph = AlteredGraph(self.graph, lambda relation: relation, {uid}, {uid: sql})
        return query_of(graph, structs.replace(self.node, compiled_code=sql), through, {uid: sql})

    def as_built(self, axiom: _A) -> _A:
        """The same axiom over its inputs' tables, whose tests an unfolded model would hide."""
        if not self.unfolded:
            return axiom
        twins = (each for each in self.graph.relation(axiom.node).axioms if each.id == axiom.id)
        return next((each for each in twins if isinstance(each, type(axiom))), axiom)

    @property
    def inputs(self) -> set[str]:
        """The nodes that it reads, other than those unfolded."""
        nodes = (self.node, *self.unfolded)
        read = {parent for node in nodes for parent in self.graph.project.parents(node.unique_id)}
        read.update(relation.id for relation in self.relation.scanned if relation.is_node)
        return read - {node.unique_id for node in nodes}


def query_of(
    graph: Graph, node: Node, through: Collection[str] = (), sql: Mapping[str, str] | None = None
) -> Query:
    """`through` are the ancestors to unfold, and `sql` is what `graph` has for compiled SQL."""
    if not through:
        return Query(graph, node, graph.relation(node.unique_id))

    def as_cte(relation: Relation) -> Relation:
        return replace(relation, kind="cte") if relation.id in through else relation

    altered = AlteredGraph(graph, as_cte, {node.unique_id, *through}, sql)
    upstream_first = sorted(through, key=lambda uid: (len(graph.project.ancestors(uid)), uid))
    parts = [*map(altered.relation, upstream_first), altered.relation(node.unique_id)]
    selects = [select for part in parts for select in part.positions.selects]
    relation = replace(
        parts[-1],
        axioms=tuple(axiom for part in parts for axiom in part.axioms),
        uses=tuple(use for part in parts for use in part.uses),
        faults=tuple(fault for part in parts for fault in part.faults),
        positions=structs.replace(parts[-1].positions, selects=selects),
    )
    return Query(graph, node, relation, tuple(graph.project.nodes[uid] for uid in upstream_first))


def is_its_sql(node: Node, graph: Graph) -> bool:
    """Whether the compiled SQL is understood, and all that any run makes a model's rows with."""
    if node.is_raw or node.keeps_history:
        return False
    origin = provenance(node, graph.project)
    if origin.introspects or any(span.kind == "environment" for span in origin.spans):
        return False
    if is_shaped_by_a_var(node, graph.project):
        return False
    is_altered = stored_tables(graph.project).alteration(node)
    return not (is_altered or graph.relation(node.unique_id).opaque)


def unfolded_pair(
    before: Query,
    after: Query,
    successors: Mapping[str, str],
    differs: Callable[[str], bool],
    may_unfold: Callable[[str], bool],
) -> tuple[Query, Query] | None:
    """Both states over the inputs that they share and that do not differ, as far as can be.

    The two functions take a node's unique_id in the head. None if there is nothing to unfold.
    """
    queries, through = (before, after), (set[str](), set[str]())

    def inputs(side: int) -> set[str]:
        above = (queries[side].graph.project.parents(uid) for uid in through[side])
        return queries[side].inputs.union(*above) - through[side] - {queries[side].node.unique_id}

    def named(uids: Collection[str]) -> set[str]:
        return {successors.get(uid, uid) for uid in uids}

    def wanted(side: int) -> set[str]:
        graph, theirs = queries[side].graph, named(inputs(1 - side))

        def is_wanted(uid: str) -> bool:
            name, node = successors.get(uid, uid), graph.project.nodes[uid]
            is_reused = name not in theirs and theirs & named(graph.project.ancestors(uid))
            if not (differs(name) or is_reused) or node.contract_enforced:  # its types may round
                return False
            return may_unfold(name) and is_its_sql(node, graph)

        return set(filter(is_wanted, inputs(side)))

    while any(more := (wanted(0), wanted(1))):
        for own, added in zip(through, more, strict=True):
            own.update(added)
        if max(map(len, through)) > _MOST_UNFOLDED:
            return None
    if not any(through):
        return None
    old, new = (query_of(q.graph, q.node, own) for q, own in zip(queries, through, strict=True))
    return old, new
