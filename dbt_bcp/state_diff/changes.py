"""The results of comparing two states, and the collector of one node's changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.events import (
    AddColumn,
    ChangeRows,
    DropColumn,
    Event,
    RenameColumn,
    RenameTable,
    RetypeColumn,
)
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import Node

ChangeAction = Literal["add", "drop", "rename", "retype", "change"]
Evidence = Literal["sql", "catalog", "yaml", "file", "stated"]
GrainKind = Literal["fan_out", "possible", "row_loss"]


class NodeChange(Struct, frozen=True, kw_only=True):
    """An edit to one node, such as a dropped column. What it causes downstream is an `Impact`."""

    unique_id: str
    name: str
    action: ChangeAction
    # column, star, test, contract, constraint, config, jinja, rows, a resource type or a clause
    part: str
    column: str | None = None
    before: str | None = None  # a name, a type or SQL
    after: str | None = None
    evidence: Evidence = "sql"
    is_guess: bool = False
    event: Event | None = None  # None where no other node can notice it

    @property
    def is_label(self) -> bool:
        """Whether it only renames a table or edits a test, and so leaves all data as it is."""
        return self.part == "test" or isinstance(self.event, RenameTable)

    @property
    def is_doubtful(self) -> bool:
        """Whether all that follows from it is only `possible`. A guessed rename is not."""
        return self.is_guess and self.evidence == "sql"


class Guarantee(Struct, frozen=True, kw_only=True):
    """A test that could not fail before a change and now can, or that now cannot pass."""

    unique_id: str
    name: str
    file: str | None
    was: str | None  # None for a new test
    was_because: str | None
    status: str
    reason: str
    causes: tuple[str, ...]  # labels of the changed nodes that it depends on


class Inflated(Struct, frozen=True):
    """A sum, a count or an average into which a repeated row enters more than once."""

    unique_id: str
    name: str  # of its model
    column: str | None  # None if it is in no column of the model
    sql: str


class GrainChange(Struct, frozen=True, kw_only=True):
    """An edit after which a model's rows can repeat, or be lost for want of a match."""

    unique_id: str
    name: str
    kind: GrainKind
    clause: str
    sql: str | None  # of a join
    file: str | None
    line: int | None
    reason: str
    remedies: tuple[str, ...]
    has_repeats: bool = False  # they reach its rows, and not only a sum inside it
    key: tuple[str, ...] = ()  # the columns by which it was unique
    inflated: tuple[Inflated, ...] = ()  # in it and downstream


class ColumnListChange(Struct, frozen=True):
    """How a node's list of columns differs, by normalized name."""

    dropped: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    renamed: Mapping[str, str] = {}
    is_reordered: bool = False  # which only a union of stars can notice

    @property
    def names(self) -> set[str]:
        """Every name that it mentions, old or new."""
        return {*self.dropped, *self.added, *self.renamed, *self.renamed.values()}

    def __bool__(self) -> bool:
        return bool(self.dropped or self.added or self.renamed or self.is_reordered)

    def __add__(self, other: ColumnListChange) -> ColumnListChange:
        dropped, added = self.dropped + other.dropped, self.added + other.added
        renamed = {**self.renamed, **other.renamed}
        return ColumnListChange(dropped, added, renamed, self.is_reordered or other.is_reordered)


class UpstreamChanges(NamedTuple):
    """What became of the nodes that a model or a test reads."""

    successor: Callable[[str], str]  # a base node's unique_id in the head
    moves: Mapping[str, ColumnListChange]  # by unique_id in the head

    @property
    def names(self) -> set[str]:
        """Every column that they gained, lost or renamed."""
        return {name for theirs in self.moves.values() for name in theirs.names}


def reordered(before: Collection[str], after: Collection[str], renamed: Mapping[str, str]) -> bool:
    """Whether the columns that both lists have stand in another order."""
    old = [renamed.get(name, name) for name in before]
    shared = set(old).intersection(after)
    return [name for name in old if name in shared] != [name for name in after if name in shared]


def action_of(before: str | None, after: str | None) -> ChangeAction:
    return "change" if bool(before) == bool(after) else "add" if after else "drop"


class NodeChanges:
    """Collects the changes to one node."""

    def __init__(self, node: Node, dialect: Dialect) -> None:
        self.node, self.found, self.dialect = node, list[NodeChange](), dialect

    @property
    def has_other_rows(self) -> bool:
        return any(isinstance(change.event, ChangeRows) for change in self.found)

    def add(
        self,
        action: ChangeAction,
        part: str,
        event: Event | None = None,
        *,
        column: str | None = None,
        before: str | None = None,
        after: str | None = None,
        evidence: Evidence = "sql",
        is_guess: bool = False,
    ) -> None:
        change = NodeChange(
            unique_id=self.node.unique_id,
            name=self.node.label,
            action=action,
            part=part,
            column=column and self.spelled(column),
            before=before,
            after=after,
            evidence=evidence,
            is_guess=is_guess,
            event=event,
        )
        self.found.append(change)

    def spelled(self, column: str) -> str:
        """A normalized name as an event has it: in double quotes if it needs quotes."""
        identifier = self.dialect.identifier(column)
        return f'"{identifier.name}"' if identifier.quoted else identifier.name

    def moved(self, moves: ColumnListChange, evidence: Evidence, is_guess: bool = False) -> None:
        """Records each dropped, renamed and added column."""
        uid, spelled = self.node.unique_id, self.spelled
        add = partial(self.add, part="column", evidence=evidence)
        for name in moves.dropped:
            add("drop", event=DropColumn(uid, spelled(name)), column=name)
        for name, to in moves.renamed.items():
            event = RenameColumn(uid, spelled(name), spelled(to))
            add("rename", event=event, column=name, after=event.to, is_guess=is_guess)
        for name in moves.added:
            add("add", event=AddColumn(uid, spelled(name)), column=name)

    def retyped(
        self,
        name: str,
        before: str | None,
        after: str,
        evidence: Evidence,
        inferred: str | None = None,
    ) -> None:
        """`inferred` is the old type, where nothing spelled it out."""
        event = RetypeColumn(self.node.unique_id, self.spelled(name), after, before or inferred)
        self.add(
            "retype", "column", event, column=name, before=before, after=after, evidence=evidence
        )

    def maybe_retyped(self, name: str, after: str | None) -> None:
        """Records a retype in doubt: the old type or the new one is not known."""
        event = RetypeColumn(self.node.unique_id, self.spelled(name), after or "another type")
        self.add("retype", "column", event, column=name, after=after, is_guess=True)

    def field(
        self,
        action: ChangeAction,
        event: Event,
        name: str,
        before: str | None,
        after: str | None,
        evidence: Evidence,
    ) -> None:
        """Records a change to a field, whose `name` is spelled already: `geo.lat`."""
        self.add(action, "column", event, before=before, after=after, evidence=evidence)
        self.found[-1] = replace(self.found[-1], column=name)

    def rows(
        self,
        part: str,
        before: str | None = None,
        after: str | None = None,
        evidence: Evidence = "sql",
        is_guess: bool = False,
    ) -> None:
        """Records a change to `part`, such as `where`, that can give the node other rows."""
        event = ChangeRows(self.node.unique_id, None if part == "rows" else part)
        add = partial(self.add, evidence=evidence, is_guess=is_guess)
        add(action_of(before, after), part, event, before=before, after=after)
