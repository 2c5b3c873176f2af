"""What travels from a node to its readers: how its columns and rows are affected by one event."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import PathStep
from dbt_bcp.graph.fields import Path
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.graph.types import SqlType
from dbt_bcp.project.nodes import Node

EffectKind = Literal[
    "dropped",  # it is gone, or is computed from what is gone
    "renamed",
    "added",
    "null",  # it is silently NULL; of rows, there are silently none
    "retyped",
    "differs",  # other values, or other rows
]
_WORST_FIRST = get_args(EffectKind)
UNBOUND: tuple[EffectKind, ...] = ("dropped", "renamed")  # the old name no longer binds
RESHAPED: tuple[EffectKind, ...] = (*UNBOUND, "added", "retyped")  # the schema changes


class ResolvedEvent(Struct, frozen=True, kw_only=True, eq=False):
    """An event, with its node found and its names and types parsed. Variables call it `change`."""

    index: int
    event: Event
    node: Node
    column: str | None = None  # normalized, as is `new_name`
    within: Path = ()  # if `column` is a field: the column that has it, and the fields between
    new_name: str | None = None
    spelling: str = ""  # the new name or the new type, as SQL
    old_type: SqlType | None = None
    new_type: SqlType | None = None
    old_type_spelling: str | None = None
    is_attested: bool = True  # the catalog, the YAML or the node's SQL shows the column
    has_happened: bool = False  # the graph is the state after it

    @property
    def path(self) -> Path:
        return (*self.within, self.column) if self.column else ()

    @property
    def stored_column(self) -> str | None:
        """The node's column that the event is on, or in."""
        return next(iter(self.path), None)

    @property
    def new_label(self) -> str:
        """The new name as YAML or CSV has it: without quotes."""
        return self.spelling if self.spelling.isidentifier() else self.spelling[1:-1]


class ColumnEffect(Struct, frozen=True):
    """What one event does to a column, or to a node's rows.

    It is the `cause` of each finding at a place that reads the column.
    """

    kind: EffectKind
    path: tuple[PathStep, ...]  # from the event to the node that sent it
    is_certain: bool = True
    is_copy: bool = True  # the event's own column, under whatever name
    # Of a struct that `differs` only in these, by lower-case name. Their paths are the struct's.
    fields: tuple[tuple[str, ColumnEffect], ...] = ()

    def inherited_by(self, field: ColumnEffect) -> ColumnEffect:
        """One of its `fields`, with its own path and doubt."""
        return replace(field, path=self.path, is_certain=self.is_certain and field.is_certain)

    def leaves(self) -> Iterator[tuple[Path, ColumnEffect]]:
        """The innermost fields that are affected."""
        for name, field in self.fields:
            inner = self.inherited_by(field)
            below = inner.leaves() if inner.fields else [((), inner)]
            yield from (((name, *path), leaf) for path, leaf in below)

    @property
    def reshapes(self) -> bool:
        """Whether it is a struct whose fields get other names or types."""
        return any(leaf.kind in RESHAPED for _, leaf in self.leaves())

    @property
    def only_renames(self) -> bool:
        """Whether the values stay as they are, and so compare as they did."""
        kinds = {leaf.kind for _, leaf in self.leaves()} or {self.kind}
        return kinds == {"renamed"}

    def become(self, kind: EffectKind) -> ColumnEffect:
        return replace(self, kind=kind, fields=())

    def doubted(self) -> ColumnEffect:
        return replace(self, is_certain=False)

    def computed(self) -> ColumnEffect:
        return replace(self, is_copy=False, fields=())

    def through(self, step: PathStep) -> ColumnEffect:
        return replace(self, path=(*self.path, step))


def effect_on(node: Node, kind: EffectKind, column: str | None = None) -> ColumnEffect:
    """An effect at the start of its path: on the node that the event is on."""
    return ColumnEffect(kind, (PathStep(node.unique_id, node.label, column),))


def strongest(effects: Iterable[ColumnEffect | None]) -> ColumnEffect | None:
    """The certain before the doubtful, then the worst kind, then the shortest path."""
    found = [*filter(None, effects)]
    best = min(found, key=_weakness, default=None)
    if best and best.fields and any(other.fields != best.fields for other in found):
        return replace(best, fields=())
    return best


def _weakness(effect: ColumnEffect) -> tuple[bool, int, int]:
    return not effect.is_certain, _WORST_FIRST.index(effect.kind), len(effect.path)


class Message(Struct, frozen=True):
    """All that one event does to one node's output, which the node sends to its readers."""

    columns: Mapping[str, ColumnEffect] = {}  # by the names before the event
    rows: ColumnEffect | None = None
    others: ColumnEffect | None = None  # any unlisted column, behind SQL that is not understood

    def __bool__(self) -> bool:
        return bool(self.columns or self.rows or self.others)

    @property
    def effects(self) -> list[ColumnEffect]:
        return [*self.columns.values(), *filter(None, (self.rows, self.others))]

    def through(self, node: Node) -> Message:
        """The message with the node added to the path of each effect."""

        def onward(effect: ColumnEffect, column: str | None = None) -> ColumnEffect:
            return effect.through(PathStep(node.unique_id, node.label, column))

        rows = self.rows
        if rows and rows.kind != "null":
            rows = rows.become("differs")
        columns = {name: onward(effect, name) for name, effect in self.columns.items()}
        return Message(columns, rows and onward(rows), self.others and onward(self.others))

    def joined(self, other: Message) -> Message:
        rows, others = strongest([self.rows, other.rows]), strongest([self.others, other.others])
        return Message({**other.columns, **self.columns}, rows, others)

    def with_fields(self, name_of: Callable[[Path], str] = ".".join) -> Message:
        """With each reshaped field as a column, `geo.lat`, for where only names can be matched.

        A mention of the struct is then in doubt, as it may be for another field.
        """
        structs = {name: effect for name, effect in self.columns.items() if effect.reshapes}
        fields = {
            name_of((name, *path)): leaf
            for name, effect in structs.items()
            for path, leaf in effect.leaves()
            if leaf.kind in RESHAPED
        }
        doubted = {name: effect.doubted() for name, effect in structs.items()}
        return replace(self, columns={**self.columns, **doubted, **fields}) if structs else self

    def certainly(self, *kinds: EffectKind) -> dict[str, ColumnEffect]:
        return {name: effect for name, effect in self.having(*kinds).items() if effect.is_certain}

    def having(self, *kinds: EffectKind) -> dict[str, ColumnEffect]:
        return {name: effect for name, effect in self.columns.items() if effect.kind in kinds}


def schema_after(schema: Schema, sent: Iterable[tuple[ResolvedEvent, Message]]) -> Schema:
    """A schema without the dropped columns, and with the renamed ones under their new names."""
    sent = list(sent)
    names = {
        name: change.new_name if effect.kind == "renamed" else None
        for change, message in sent
        for name, effect in message.certainly(*UNBOUND).items()
    }
    gone = frozenset(name for name in names if name not in names.values())
    unlisted = [new for old, new in names.items() if new and not schema.known(old)]
    entries: list[Field | UnknownColumns] = []
    for entry in schema.entries:
        if isinstance(entry, UnknownColumns):
            hints = frozenset(filter(None, (names.get(hint, hint) for hint in entry.hints)))
            hidden = frozenset(filter(None, (names.get(name) for name in entry.hidden)))
            entries.append(replace(entry, hidden=entry.hidden | hidden | gone, hints=hints))
            # No catalog lists these, yet the event shows that they are there.
            entries += (Field(new, Column(entry.owner, new), True) for new in unlisted)
            unlisted = []
        elif name := names.get(entry.name, entry.name):
            entries.append(replace(entry, name=name, term=_reshaped(entry, sent)))
    return Schema(tuple(entries))


def _reshaped(field: Field, sent: Iterable[tuple[ResolvedEvent, Message]]) -> Term:
    term = field.term
    for change, message in sent:
        if (effect := message.columns.get(field.name)) and isinstance(term, Column):
            term = replace(term, type=_type_after(term.type, effect, change))
    return term


def _type_after(
    kind: SqlType | None, effect: ColumnEffect, change: ResolvedEvent
) -> SqlType | None:
    """A struct's type without the dropped fields, and with the new names of renamed ones."""
    if kind is None or not effect.fields:
        return kind
    if kind.element:
        return replace(kind, element=_type_after(kind.element, effect, change))
    fields, affected = [], dict(effect.fields)
    for name, own in kind.fields:
        if (inner := affected.get(name.lower())) is None:
            fields.append((name, own))
        elif inner.kind != "dropped":
            new_name = change.new_name if inner.kind == "renamed" else None
            fields.append((new_name or name, _type_after(own, inner, change)))
    return replace(kind, fields=tuple(fields))
