"""What travels from a node to its readers: how its columns and rows are affected by one event."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import Step
from dbt_bcp.graph.schema import Field, Rest, Schema
from dbt_bcp.graph.types import SqlType
from dbt_bcp.project.nodes import Node

Fate = Literal[
    "dropped",  # it is gone, or is computed from what is gone
    "renamed",
    "added",
    "null",  # it is silently NULL; of rows, there are silently none
    "retyped",
    "differs",  # other values, or other rows
]
_FATES: tuple[Fate, ...] = ("dropped", "renamed", "added", "null", "retyped", "differs")
UNBOUND: tuple[Fate, ...] = ("dropped", "renamed")  # the old name no longer binds
RESHAPED: tuple[Fate, ...] = ("dropped", "renamed", "added", "retyped")  # the schema is another


class Change(Struct, frozen=True, kw_only=True, eq=False):
    """An event, with its names resolved."""

    index: int
    event: Event
    node: Node
    column: str | None = None  # normalized, as is `new_name`
    new_name: str | None = None
    spelling: str = ""  # the new name or the new type, as SQL
    old_type: SqlType | None = None
    new_type: SqlType | None = None
    old_type_spelling: str | None = None
    is_attested: bool = True  # the catalog, the YAML or the node's SQL shows the column

    @property
    def new_label(self) -> str:
        """The new name as YAML or CSV has it: without quotes."""
        return self.spelling if self.spelling.isidentifier() else self.spelling[1:-1]


class Mark(Struct, frozen=True):
    fate: Fate
    path: tuple[Step, ...]  # from the event to the node that sent it
    is_certain: bool = True
    is_copy: bool = True  # the event's own column, under whatever name

    def become(self, fate: Fate) -> Mark:
        return replace(self, fate=fate)

    def doubted(self) -> Mark:
        return replace(self, is_certain=False)

    def computed(self) -> Mark:
        return replace(self, is_copy=False)

    def through(self, step: Step) -> Mark:
        return replace(self, path=(*self.path, step))


def strongest(marks: Iterable[Mark | None]) -> Mark | None:
    return min(filter(None, marks), key=_weakness, default=None)


def _weakness(mark: Mark) -> tuple[bool, int, int]:
    return not mark.is_certain, _FATES.index(mark.fate), len(mark.path)


class Message(Struct, frozen=True):
    columns: Mapping[str, Mark] = {}  # by the names before the event
    rows: Mark | None = None
    others: Mark | None = None  # any column that nobody lists, behind what is not understood

    def __bool__(self) -> bool:
        return bool(self.columns or self.rows or self.others)

    @property
    def marks(self) -> list[Mark]:
        return [*self.columns.values(), *filter(None, (self.rows, self.others))]

    def through(self, node: Node) -> Message:
        """As a node sends it on."""

        def onward(mark: Mark, column: str | None = None) -> Mark:
            return mark.through(Step(node.unique_id, node.label, column))

        rows = self.rows and (
            self.rows if self.rows.fate == "null" else self.rows.become("differs")
        )
        columns = {name: onward(mark, name) for name, mark in self.columns.items()}
        return Message(columns, rows and onward(rows), self.others and onward(self.others))

    def joined(self, other: Message) -> Message:
        rows, others = strongest([self.rows, other.rows]), strongest([self.others, other.others])
        return Message({**other.columns, **self.columns}, rows, others)

    def certainly(self, *fates: Fate) -> dict[str, Mark]:
        return {name: mark for name, mark in self.having(*fates).items() if mark.is_certain}

    def having(self, *fates: Fate) -> dict[str, Mark]:
        return {name: mark for name, mark in self.columns.items() if mark.fate in fates}


def schema_after(schema: Schema, sent: Iterable[tuple[Change, Message]]) -> Schema:
    """A schema without the dropped columns, and with the renamed ones under their new names."""
    names = {
        name: change.new_name if mark.fate == "renamed" else None
        for change, message in sent
        for name, mark in message.certainly(*UNBOUND).items()
    }
    gone = frozenset(name for name in names if name not in names.values())
    entries: list[Field | Rest] = []
    for entry in schema.entries:
        if isinstance(entry, Rest):
            hints = frozenset(filter(None, (names.get(hint, hint) for hint in entry.hints)))
            hidden = frozenset(filter(None, (names.get(name) for name in entry.hidden)))
            entries.append(replace(entry, hidden=entry.hidden | hidden | gone, hints=hints))
        elif name := names.get(entry.name, entry.name):
            entries.append(replace(entry, name=name))
    return Schema(tuple(entries))
