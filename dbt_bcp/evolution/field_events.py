"""Events on a field, such as `drop shop.stops.geo.lat`: finding the field, and checking it."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType
from dbt_bcp.project.project import Project
from dbt_bcp.project.suggestions import did_you_mean


def with_longer_column(event: ev.Event, project: Project) -> ev.Event:
    """`shop.stops.geo.lat` is first read as the column `lat` of a table `shop.stops.geo`."""
    shorter = event
    while isinstance(shorter, ev.ColumnEvent):
        if project.has_node(shorter.node):
            return shorter
        node, _, column = shorter.node.rpartition(".")
        if not node:
            break
        shorter = replace(shorter, node=node, column=f"{column}.{shorter.column}")
    return event


def holder_type(graph: Graph, change: ResolvedEvent) -> SqlType | None:
    """The type of what has the event's field. Of an array, it is that of its elements."""
    column, *fields = change.within
    kind = type_of(graph.relation(change.node.unique_id).schema.column(column))
    for name in fields:
        kind = kind and kind.innermost.field(name)
    return kind and kind.innermost


def listed_fields(graph: Graph, change: ResolvedEvent) -> list[str]:
    """The fields beside the event's, by the catalog or the SQL or, failing those, the YAML."""
    if (kind := holder_type(graph, change)) and kind.fields:
        return [*kind.field_names]
    prefix = ".".join((*change.within, "")).lower()
    entries = (column.name.lower() for column in change.node.columns)
    rests = (entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix))
    return [rest.partition(".")[0] for rest in rests]


def check_field(graph: Graph, change: ResolvedEvent, others: list[ResolvedEvent]) -> None:
    """`others` are the other events on the same node."""
    event, holder = change.event, f"{change.node.label}.{'.'.join(change.within).lower()}"
    kind = holder_type(graph, change)
    if kind and kind.family not in ("other", "variant"):
        raise BcpError(f"{event}: {holder} is of type {kind.name.lower()}, which has no fields.")
    beside = [other for other in others if other.within == change.within]
    leaving = {c.path[-1].lower() for c in beside if c.event.kind in ("drop", "rename")}
    taken = set(listed_fields(graph, change)) - leaving
    taken.update(other.new_name.lower() for other in beside if other.new_name)
    arriving = change.column if event.kind == "add" else change.new_name
    if arriving and arriving.lower() in taken:
        raise BcpError(f"{holder} has a field {arriving!r} already. Choose another name.")
    for other in others:
        if other.event.kind == "drop" and change.within[: len(other.path)] == other.path:
            raise BcpError(f"Cannot both {event} and {other.event}. Remove one.")


def unknown_field(graph: Graph, change: ResolvedEvent) -> BcpError | None:
    """For a field that no SQL names. None where it may be there all the same, as in JSON."""
    kind, name = holder_type(graph, change), change.column or ""
    if kind is None or not kind.fields:
        return None
    hint = did_you_mean(name, kind.field_names) or f" Its fields are {', '.join(kind.field_names)}."
    holder = ".".join(change.within).lower()
    return BcpError(f"{change.node.label}.{holder} has no field {name!r}.{hint}")
