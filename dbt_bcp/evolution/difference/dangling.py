"""SQL that no longer binds, though no event says so: a misspelt column, or a table that is gone."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from dbt_bcp.evolution.difference.compare import Difference
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.template import align


class Dangling(Struct, frozen=True):
    change: int  # an index into `Difference.changes`
    node: Node
    reason: str
    column: str | None = None
    clause: str | None = None
    line: int | None = None  # in `raw_code`


def dangling(difference: Difference) -> Iterator[Dangling]:
    base, head = difference.base, difference.head
    seen: set[str] = set()
    for index, change in enumerate(difference.changes):
        uid = change.unique_id
        if change.part in ("source", "seed", "model", "snapshot") and change.action != "add":
            old = base.project.nodes[difference.predecessors.get(uid, uid)]
            yield from _named_outright(base, head, old, index)
        if uid in head.project.nodes and uid not in seen and change.evidence in ("sql", "file"):
            seen.add(uid)
            earlier = difference.predecessors.get(uid, uid)
            before = base.relation(earlier) if earlier in base.project.nodes else None
            yield from _unbound(head, head.project.nodes[uid], before, index)


def _unbound(head: Graph, node: Node, before: Relation | None, change: int) -> Iterator[Dangling]:
    now = head.relation(node.unique_id)
    if before is not None and before.opaque:
        return  # what was wrong before cannot be told from what is new
    known = {(use.name, use.binding) for use in before.uses} if before else set()
    for use in now.uses:
        if use.binding in _REASONS and (use.name, use.binding) not in known:
            known.add((use.name, use.binding))
            place = align(node, head.project).locate(use.start, use.end).place
            reason = _REASONS[use.binding].format(use.name)
            yield Dangling(
                change, node, reason, use.name, use.clause, place.line if place else None
            )
    for fault in now.faults:
        if before is None or fault not in before.faults:
            yield Dangling(change, node, fault)


_REASONS = {"missing": "no input has a column {}", "conflict": "several inputs have a column {}"}


def _named_outright(base: Graph, head: Graph, old: Node, change: int) -> Iterator[Dangling]:
    """dbt itself refuses a `ref()` to nothing, but not a table's name written out."""
    name = old.identifier.lower()
    for uid, node in head.project.nodes.items():
        if uid in base.project.nodes and name in (node.compiled_code or "").lower():
            was_read = any(read.id == old.unique_id for read in _scanned(base, uid))
            unknown = (read.name.lower() for read in _scanned(head, uid) if read.kind == "external")
            if was_read and any(table.rpartition(".")[2] == name for table in unknown):
                reason = f"it names the table {old.identifier}, which dbt no longer knows"
                yield Dangling(change, node, reason, clause="from")


def _scanned(graph: Graph, uid: str) -> list[Relation]:
    return [axiom.relation for axiom in graph.relation(uid).axioms if isinstance(axiom, Scan)]
