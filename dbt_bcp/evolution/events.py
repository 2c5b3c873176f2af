"""What can happen to a source, seed, model or snapshot.

`node` is a label or a unique_id. The events of one scenario happen together, so each names its
column as it is called today. A column's name is written as in SQL, in quotes if case matters.
"""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from dbt_bcp.project.config.policies import EventKind

ConstraintType = Literal[
    "not_null", "unique", "primary_key", "foreign_key", "accepted_values", "check"
]


class Event(Struct, frozen=True, tag_field="event"):
    """A change to one node, which is to be simulated."""

    node: str

    kind: ClassVar[EventKind]  # which policy answers it
    wording: ClassVar[str]

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def target(self) -> str:
        return self.node

    def __str__(self) -> str:
        return self.wording.format(self)


class ColumnEvent(Event, frozen=True):
    """An event on one column."""

    column: str

    @property
    def target(self) -> str:
        return f"{self.node}.{self.column}"


class AddColumn(ColumnEvent, frozen=True, tag="add"):
    """The node gains a column."""

    type: str | None = None

    kind = "add"
    wording = "add {0.target}"


class DropColumn(ColumnEvent, frozen=True, tag="drop"):
    """The node loses a column."""

    kind = "drop"
    wording = "drop {0.target}"


class RenameColumn(ColumnEvent, frozen=True, tag="rename"):
    """A column gets another name."""

    to: str

    kind = "rename"
    wording = "rename {0.target} to {0.to}"


class RetypeColumn(ColumnEvent, frozen=True, tag="retype"):
    """A column gets another type."""

    to: str
    was: str | None = None  # by default, what the catalog or the YAML says

    kind = "retype"
    wording = "retype {0.target} to {0.to}"


class ChangeValues(ColumnEvent, frozen=True, tag="change_values"):
    """The column is computed in another way."""

    kind = "condition"
    wording = "change the values of {0.target}"


class AddValues(ColumnEvent, frozen=True, tag="add_values"):
    """The column may hold further values, as when an enum grows."""

    values: tuple[str, ...]

    kind = "constraint"
    wording = "allow {0.listed} in {0.target}"

    @property
    def listed(self) -> str:
        return ", ".join(map(repr, self.values))


class DropTable(Event, frozen=True, tag="drop_table"):
    """The whole node goes."""

    kind = "drop_table"
    wording = "drop the table {0.node}"


class RenameTable(Event, frozen=True, tag="rename_table"):
    """The node's table gets another name."""

    to: str

    kind = "rename_table"
    wording = "rename the table {0.node} to {0.to}"


class ChangeRows(Event, frozen=True, tag="change_rows"):
    """A join, a grouping or anything else that decides which rows there are."""

    clause: str | None = None

    kind = "condition"
    wording = "change the rows of {0.node}"


class ConditionEvent(Event, frozen=True):
    """A filter of a model, or of whatever loads a source."""

    condition: str

    kind = "condition"


class AddCondition(ConditionEvent, frozen=True, tag="add_condition"):
    """The node gains a filter."""

    wording = "add the condition {0.condition} to {0.node}"


class DropCondition(ConditionEvent, frozen=True, tag="drop_condition"):
    """The node loses a filter."""

    wording = "drop the condition {0.condition} from {0.node}"


class ChangeCondition(ConditionEvent, frozen=True, tag="change_condition"):
    """One filter takes the place of another."""

    to: str

    wording = "change the condition {0.condition} of {0.node} to {0.to}"


class ConstraintEvent(Event, frozen=True):
    """Something that holds of the rows, whether a constraint or a test states it."""

    constraint: ConstraintType
    columns: tuple[str, ...]

    kind = "constraint"

    @property
    def stated(self) -> str:
        return f"{self.constraint}({', '.join(self.columns)})"


class AddConstraint(ConstraintEvent, frozen=True, tag="add_constraint"):
    """A constraint starts to hold."""

    expression: str | None = None

    wording = "add {0.stated} to {0.node}"


class DropConstraint(ConstraintEvent, frozen=True, tag="drop_constraint"):
    """A constraint stops holding."""

    wording = "drop {0.stated} from {0.node}"


class ChangeConstraint(ConstraintEvent, frozen=True, tag="change_constraint"):
    """One constraint takes the place of another."""

    to: str | None = None  # what holds instead

    wording = "change {0.stated} of {0.node}"


EVENTS: dict[str, type[Event]] = {
    str(event.__struct_config__.tag): event
    for event in (
        *(AddColumn, DropColumn, RenameColumn, RetypeColumn, ChangeValues, AddValues),
        *(DropTable, RenameTable, ChangeRows),
        *(AddCondition, DropCondition, ChangeCondition),
        *(AddConstraint, DropConstraint, ChangeConstraint),
    )
}
