"""Check events against the project, and resolve the nodes, columns and types that they name."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace as replace_relation
from itertools import filterfalse

from msgspec.structs import replace

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.field_effects import holding
from dbt_bcp.evolution.field_events import (
    check_field,
    holder_type,
    listed_fields,
    with_longer_column,
)
from dbt_bcp.evolution.messages import EffectKind, Message, ResolvedEvent, effect_on
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns, is_unnamed
from dbt_bcp.graph.terms import Call, Column, Unknown
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType, parse_type
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.suggestions import did_you_mean

_EFFECT_KINDS: dict[type[ev.Event], EffectKind] = {
    ev.AddColumn: "added",
    ev.DropColumn: "dropped",
    ev.RenameColumn: "renamed",
    ev.RetypeColumn: "retyped",
    ev.ChangeValues: "differs",
    ev.AddValues: "differs",
}
_BUILD_ARRAYS = ("Array", "ArrayAgg", "StringToArray")
_NAME = re.compile(r'"[^"]+"|`[^`]+`|\[[^\]]+\]|[^.]+')
_ANY_FIELDS = Schema((UnknownColumns("", ""),))


def resolve(graph: Graph, events: Sequence[ev.Event], happened: bool) -> list[ResolvedEvent]:
    """Raises `BcpError` for an event that names nothing, or that cannot happen with another."""
    changes: list[ResolvedEvent] = []
    for event in events:
        event = with_longer_column(event, graph.project)
        node = _node_of(graph, event)
        event = replace(event, node=node.label)
        if not any(known.event == event and known.node is node for known in changes):
            unresolved = ResolvedEvent(
                index=len(changes), event=event, node=node, has_happened=happened
            )
            changes.append(_resolved(graph, unresolved))
    if happened:  # the graph has the new types, so only the event knows an old one
        changes = [c if getattr(c.event, "was", "") else replace(c, old_type=None) for c in changes]
    else:
        changes = [_by_old_name(graph, change, changes) for change in changes]
        for change in changes:
            _check(graph, change, [other for other in changes if other.node is change.node])
    return changes


def normalized(name: str, dialect: Dialect) -> str:
    """A name as people write it, in quotes or not."""
    name = name.strip()
    is_quoted = len(name) > 2 and name[0] + name[-1] in ('""', "``", "[]")
    return dialect.normalize(name[1:-1] if is_quoted else name, is_quoted)


def first_message(change: ResolvedEvent, dialect: Dialect) -> Message:
    """What an event does to the output of the node that it is on."""
    event, node = change.event, change.node
    if change.path:
        column, *fields = change.path
        effect = effect_on(node, _EFFECT_KINDS[type(event)], ".".join(change.path))
        effect = effect.doubted() if isinstance(event, ev.AddValues) else effect
        for name in reversed(fields):
            effect = holding({name: effect}) or effect
        return Message({column: effect})
    if isinstance(event, (ev.DropConstraint, ev.ChangeConstraint)):
        names = [normalized(column, dialect) for column in event.columns]
        return Message({name: effect_on(node, "differs", name).doubted() for name in names})
    if isinstance(event, (ev.RenameTable, ev.AddConstraint)):
        return Message()
    return Message(rows=effect_on(node, "differs"))


def with_event_columns(
    graph: Graph, changes: list[ResolvedEvent], below: Collection[str], happened: bool
) -> Graph:
    """The graph in which every column that an event is about exists, so that it can be followed."""
    kinds = ("added", "dropped", "renamed") if happened else ("added",)
    extra: dict[str, list[ResolvedEvent]] = {}
    hints: dict[str, set[str]] = {}
    for change in (change for change in changes if not change.within):
        if _EFFECT_KINDS.get(type(change.event)) in kinds:
            extra.setdefault(change.node.unique_id, []).append(change)
        elif change.column and not change.is_attested and _has_rival(graph, change.column, below):
            hints.setdefault(change.node.unique_id, set()).add(change.column)

    def widen(relation: Relation) -> Relation:
        schema = relation.schema
        if (names := hints.get(relation.id)) and schema.is_open:
            schema = Schema(tuple(_hinting(entry, names) for entry in schema.entries))
        for change in extra.get(relation.id, ()):
            if change.column and not schema.known(change.column):
                column = Column(relation.id, change.column, change.new_type)
                schema = Schema((*schema.entries, Field(change.column, column, schema.is_open)))
        return relation if schema is relation.schema else replace_relation(relation, schema=schema)

    return AlteredGraph(graph, widen, below) if extra or hints else graph


def as_announced(
    graph: Graph,
    widened: Graph,
    reader: Node | DataTest,
    inboxes: Mapping[ResolvedEvent, Mapping[str, Message]],
) -> Graph:
    """`widened`, without the added columns that a parent keeps from this reader."""
    if widened is graph or any(change.has_happened for change in inboxes):
        return widened
    schemas: dict[str, Schema] = {}
    for uid in (uid for uid in reader.depends_on if uid in graph.project.nodes):
        sent = [inbox[uid] for inbox in inboxes.values() if uid in inbox]
        announced = {name for message in sent for name in message.having("added")}
        was, now = graph.relation(uid).schema, widened.relation(uid).schema
        if not announced and len(now.fields) > len(was.fields):
            schemas[uid] = was
        elif announced and (
            kept := {f.name for f in now.fields if not was.known(f.name)} - announced
        ):
            schemas[uid] = now.without(set(filterfalse(is_unnamed, kept)))

    def narrow(relation: Relation) -> Relation:
        schema = schemas.get(relation.id)
        return relation if schema is None else replace_relation(relation, schema=schema)

    return AlteredGraph(widened, narrow, {reader.unique_id}) if schemas else widened


def _has_rival(graph: Graph, column: str, below: Collection[str]) -> bool:
    """Whether a reader takes the name for an alias or another table's column, lacking a catalog."""
    project = graph.project
    readers: list[Node | DataTest] = [project.nodes[uid] for uid in below if uid in project.nodes]
    readers += [project.tests[uid] for uid in below if uid in project.tests]
    return any(
        use.name == column and use.binding in ("alias", "ambiguous")
        for reader in readers
        if reader.raw_code and column.lower() in (reader.compiled_code or "").lower()
        for use in graph.relation(reader.unique_id).uses
    )


def _hinting(entry: Field | UnknownColumns, names: Collection[str]) -> Field | UnknownColumns:
    if isinstance(entry, Field):
        return entry
    return replace(entry, hints=entry.hints.union(names))


def unknown_column(graph: Graph, change: ResolvedEvent, name: str) -> BcpError:
    known = _listed(graph.relation(change.node.unique_id).schema)
    spelled = [graph.dialect.identifier(each).sql(graph.dialect.sqlglot) for each in known]
    hint = did_you_mean(name, spelled) or f" Its columns are {', '.join(spelled[:20])}."
    return BcpError(f"{change.node.label} has no column {name!r}.{hint}")


def misspelling(graph: Graph, change: ResolvedEvent) -> str | None:
    """A "did you mean" note, for a column that is not listed in a table with unknown columns."""
    listed = _listed(graph.relation(change.node.unique_id).schema)
    listed = listed_fields(graph, change) if change.within else listed
    hint = did_you_mean(change.column or "", listed)
    return f"{change.node.label} lists no column {change.column!r}.{hint}" if hint else None


def unknown_types(changes: Sequence[ResolvedEvent]) -> list[str]:
    """A note on each new type that is taken for one of the user's, as it may be a slip."""
    retypes = (c for c in changes if isinstance(c.event, ev.RetypeColumn) and not c.has_happened)
    return [
        f"{name} is no built-in type. It is taken for one of your own, of which nothing is known."
        for name in dict.fromkeys(c.spelling for c in retypes if c.new_type is None)
    ]


def _may_be_own_type(text: str, dialect: Dialect) -> bool:
    """Whether it may name an enum, a domain or an extension's type."""
    parts = _NAME.findall(text.strip().removesuffix("[]"))
    is_name = bool(parts) and all(part.isidentifier() or part[0] == '"' for part in parts)
    return is_name and dialect.has_create_type


def _listed(schema: Schema) -> list[str]:
    hints = sorted(hint for each in schema.unknown_columns for hint in each.hints - each.hidden)
    return list(dict.fromkeys([*(field.name for field in schema.fields), *hints]))


def _selected_type(relation: Relation, name: str) -> SqlType | None:
    """Of an array that the model builds, only that it is one is known."""
    items = (item.term for s in relation.positions.selects for item in s.items if item.name == name)
    calls = (c for term in items for c in (term.parts if isinstance(term, Unknown) else (term,)))
    if any(isinstance(call, Call) and call.op in _BUILD_ARRAYS for call in calls):
        return SqlType("other", "ARRAY")
    return next(map(type_of, relation.schema.known(name)), None)


def _node_of(graph: Graph, event: ev.Event) -> Node:
    try:
        return graph.project.find_node(event.node)
    except BcpError:
        if any(node.label == event.target for node in graph.project.nodes.values()):
            otherwise = Phrase(", or use --drop-table or --rename-table", page="")
            raise BcpError(
                f"{event}: {event.target} is a table. Write {event.target}.COLUMN{otherwise}."
            ) from None
        raise


def _resolved(graph: Graph, change: ResolvedEvent) -> ResolvedEvent:
    event, dialect = change.event, graph.dialect
    if isinstance(event, ev.RenameTable):
        if not event.to.isidentifier():
            raise BcpError(f"{event}: write the new name alone, in letters, digits and _.")
        return replace(change, spelling=event.to)
    if not isinstance(event, ev.ColumnEvent):
        return change
    schema = graph.relation(change.node.unique_id).schema
    listed, column = _listed(schema), normalized(event.column, dialect)
    if column not in listed and event.column in listed:  # a shell eats the quotes
        column = event.column
    change = replace(change, column=column, is_attested=column in listed)
    *within, field = _NAME.findall(event.column.strip()) or [""]
    if within and not schema.known(column):
        *within, column = (normalized(name, dialect) for name in (*within, field))
        change = replace(change, column=column, within=tuple(within))
        change = replace(change, is_attested=column.lower() in listed_fields(graph, change))
    if isinstance(event, ev.RenameColumn):
        if not (new_name := normalized(event.to, dialect)).strip('"`[] '):
            advice = Phrase(f"Write {event.target}=NEW.", page="Give one.")
            raise BcpError(f"rename {event.target}: the new name is empty. {advice}")
        identifier, typed = dialect.identifier(new_name), unquoted(event.to.strip(), brackets=True)
        if dialect.normalize(typed, identifier.quoted) == new_name:  # keep its capitals
            identifier.set("this", typed)
        spelling = identifier.sql(dialect.sqlglot)
        return replace(change, new_name=new_name, spelling=spelling)
    if isinstance(event, ev.AddColumn):
        new_type = parse_type(event.type, dialect.name) if event.type else None
        if change.has_happened and not (new_type or change.within):
            new_type = _selected_type(graph.relation(change.node.unique_id), column)
        return replace(change, spelling=event.type or "", new_type=new_type, is_attested=True)
    if isinstance(event, ev.RetypeColumn):
        was = event.was or stored_type(change.node, ".".join(change.path), dialect)
        known = [term.type for term in schema.known(column) if isinstance(term, Column)]
        if change.within:
            known = [holder.field(column)] if (holder := holder_type(graph, change)) else []
        return replace(
            change,
            spelling=event.to,
            new_type=parse_type(event.to, dialect.name),
            old_type=parse_type(was, dialect.name) if was else next(iter(known), None),
            old_type_spelling=was,
        )
    return change


def stored_type(node: Node, column: str, dialect: Dialect) -> str | None:
    """By the catalog, or else by the YAML."""
    stored = [(name, True, kind) for name, kind in (node.catalog.columns if node.catalog else ())]
    stored += [(c.name, c.quote, c.data_type) for c in node.columns if c.data_type]
    return next(
        (t for name, quoted, t in stored if dialect.normalize(name, quoted) == column), None
    )


def _by_old_name(
    graph: Graph, change: ResolvedEvent, changes: list[ResolvedEvent]
) -> ResolvedEvent:
    """A column may be retyped under the name that the same scenario gives it."""
    if isinstance(change.event, ev.RetypeColumn) and not change.is_attested:
        for other in changes:
            if other.node is change.node and (*other.within, other.new_name) == change.path:
                assert isinstance(other.event, ev.ColumnEvent)
                event = replace(change.event, column=other.event.column)
                return _resolved(graph, replace(change, event=event))
    return change


def _check(graph: Graph, change: ResolvedEvent, siblings: list[ResolvedEvent]) -> None:
    event, label = change.event, change.node.label
    if isinstance(event, ev.RenameTable):
        taken = (
            node
            for node in graph.project.nodes.values()
            if node.source_name == change.node.source_name and node.name.lower() == event.to.lower()
        )
        if other := next(taken, None):
            raise BcpError(f"{event}: {other.label} exists already. Choose another name.")
    if not isinstance(event, (ev.ColumnEvent, ev.ConstraintEvent)):
        return
    schema = graph.relation(change.node.unique_id).schema
    if isinstance(event, ev.ConstraintEvent):
        for name in event.columns:
            if not schema.is_open and normalized(name, graph.dialect) not in _listed(schema):
                raise unknown_column(graph, change, name)
        return
    assert change.column is not None
    if change.within:
        if not schema.candidates(change.within[0]):
            raise unknown_column(graph, change, change.within[0])
        check_field(graph, change, [other for other in siblings if other is not change])
    siblings = [other for other in siblings if other.within == change.within]
    schema = _ANY_FIELDS if change.within else schema
    leaving = [c for c in siblings if isinstance(c.event, (ev.DropColumn, ev.RenameColumn))]
    others = [c for c in siblings if c is not change]
    if isinstance(event, ev.AddColumn):
        is_declared = change.node.is_raw and schema.is_open and schema.is_hinted(change.column)
        is_taken = is_declared or schema.known(change.column)
        if is_taken or change.column in (c.new_name for c in others):
            raise BcpError(f"{label} has a column {event.column!r} already. Choose another name.")
        return
    if not schema.candidates(change.column):
        raise unknown_column(graph, change, event.column)
    is_refused = change.new_type is None and not _may_be_own_type(change.spelling, graph.dialect)
    if isinstance(event, ev.RetypeColumn) and is_refused:
        raise BcpError(f"{event}: {event.to!r} is not a type of {graph.dialect.name}. Correct it.")
    for rival in others:
        kinds = {event.kind, rival.event.kind}
        if rival.column == change.column and (len(kinds) == 1 or "drop" in kinds):
            raise BcpError(f"Cannot both {event} and {rival.event}. Remove one.")
    if change.new_name is not None:
        staying = set(_listed(schema)) - {c.column for c in leaving}
        if change.new_name in {*staying, change.column, *(c.new_name for c in others)}:
            raise BcpError(f"Cannot {event}: that name is taken. Choose another.")
