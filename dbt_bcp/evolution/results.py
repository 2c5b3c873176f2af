"""The result of a simulation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

from dbt_bcp.evolution.events import Event
from dbt_bcp.project.config.policies import EventKind, Policy

Effect = Literal[
    "breaks",  # its SQL, contract or definition no longer binds
    "changes",  # it runs, but its columns, values or rows differ
    "possible",
]
ImpactCode = Literal[  # docs/reference/schema-changes.md explains each
    "event_target", "missing_column", "missing_table", "not_in_catalog", "ambiguous_column",
    "different_column", "duplicate_column", "ungrouped_column", "join_key_lost", "uneven_branches",
    "shifted_positions", "type_mismatch", "invalid_sql", "contract_mismatch", "constraint_lost",
    "stale_table", "column_changes", "rows_change", "test_may_differ", "affected_input",
    "not_analysed",
]  # fmt: skip
ImpactStatus = Literal[
    "vetoed",
    "undecided",  # it waits for an answer
    "manual",  # someone must edit it
    "rewritten",  # the patch adapts it
    "absorbed",  # the patch adapts it, and its readers notice nothing
    "accepted",  # it takes the change as it is
]
SimulationVerdict = Literal[
    "vetoed",
    "silent",  # a model would still build, but go NULL or empty
    "breaks",
    "changes",
    "possible",
    "unmentioned",  # nothing names the column, and no catalog says whether it exists
    "safe",
]
Choice = Literal["propagate", "block"]
PolicyLevel = Literal[
    "answer", "column", "clause", "model", "source", "contract", "folder", "project", "option",
    "default",
]  # fmt: skip

EFFECTS: tuple[Effect, ...] = get_args(Effect)  # the worst first
STATUSES: tuple[ImpactStatus, ...] = get_args(ImpactStatus)  # the most urgent first
# An impact with one of these codes is about an error, rather than about other data.
FAILURES: tuple[ImpactCode, ...] = (
    "missing_column", "missing_table", "ambiguous_column", "duplicate_column", "ungrouped_column",
    "uneven_branches", "type_mismatch", "invalid_sql",
)  # fmt: skip


class PathStep(Struct, frozen=True):
    """One node, or one of its columns, on the path from an event to an impact."""

    unique_id: str
    name: str
    column: str | None = None  # None for the node's rows

    def __str__(self) -> str:
        return f"{self.name}.{self.column}" if self.column else self.name


class Impact(Struct, frozen=True, kw_only=True):
    """One place that one event reaches. The effect is what happens if the place is not edited."""

    event: int  # an index into `SimulationFindings.events`
    unique_id: str
    name: str
    resource_type: str  # dbt's: model, test, unit_test, exposure, semantic_model, ...
    effect: Effect
    reason: str  # for people
    code: ImpactCode | None = None  # the reason, for programs; set in every result
    is_silent: bool = False  # it still builds, but goes NULL or empty
    column: str | None = None  # of this node
    clause: str | None = None  # of its SQL, or a part of its definition such as `contract`
    file: str | None = None  # relative to the project, or to `package`
    line: int | None = None
    package: str | None = None  # set for an installed package, which is never edited
    path: tuple[PathStep, ...] = ()  # from the event to this node
    policy: Policy = "prompt"
    policy_level: PolicyLevel = "default"
    policy_origin: str = "the default"  # where it was set
    status: ImpactStatus = "accepted"
    owners: tuple[str, ...] = ()
    decision: str | None = None  # the key of the open decision here, or upstream of here


class Decision(Struct, frozen=True, kw_only=True):
    """A question for a person. `Scenario.answers` takes a `Choice` under its key."""

    key: str  # the same in every run
    event: int
    kind: EventKind
    unique_id: str
    name: str
    question: str
    if_propagated: str
    if_blocked: str
    changes_rows: bool = False  # asked under `propagate` too
    owners: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()  # the unique_ids that the event reaches if it is propagated


class ManualEdit(Struct, frozen=True, kw_only=True):
    """An edit that the patch lacks, and that a person must make."""

    unique_id: str
    file: str | None
    line: int | None = None
    instruction: str


class Unanalysed(Struct, frozen=True):
    """A resource whose code is not understood, so that its impacts are only `possible`."""

    unique_id: str
    name: str
    reason: str


class Stale(Struct, frozen=True):
    """An exposure, or a model with an owner, that dbt no longer refreshes after a break."""

    unique_id: str
    name: str
    resource_type: str
    owners: tuple[str, ...]
    behind: str  # the label of what breaks


class LostCover(Struct, frozen=True, kw_only=True):
    """A test that could not fail thanks to an upstream test or constraint that an event removes."""

    event: int
    unique_id: str
    name: str
    fact: str  # the name of the upstream test or constraint


class SimulationFindings(Struct, frozen=True, kw_only=True):
    """What some events would do to a project, and the patch that adapts the project to them."""

    events: tuple[Event, ...]  # with nodes by their labels
    impacts: tuple[Impact, ...] = ()  # by event, then upstream first
    decisions: tuple[Decision, ...] = ()  # the open ones, upstream first
    manual: tuple[ManualEdit, ...] = ()
    conflicts: tuple[str, ...] = ()  # why no patch can be made: a name is taken, a file changed
    unanalysed: tuple[Unanalysed, ...] = ()
    lost_cover: tuple[LostCover, ...] = ()
    downstream: tuple[str, ...] = ()  # unique_ids of the nodes below a broken one, not reached
    stale: tuple[Stale, ...] = ()
    unmentioned: tuple[int, ...] = ()  # the events on a column that nothing shows to exist
    notes: tuple[str, ...] = ()
    unread_tables: tuple[str, ...] = ()  # those that a migration changes, and that are no source
    patch: str = ""  # for `git apply` in the project; it takes open decisions as propagated
    files: tuple[str, ...] = ()  # those that the patch changes
    applied: bool = False

    @property
    def vetoes(self) -> tuple[Impact, ...]:
        return tuple(impact for impact in self.impacts if impact.status == "vetoed")

    @property
    def may_break(self) -> tuple[Impact, ...]:
        """The doubts that may be errors: by their code, or as a person must look into them."""
        doubts = (impact for impact in self.impacts if impact.effect == "possible")
        asked = {edit.unique_id for edit in self.manual}
        return tuple(
            impact
            for impact in doubts
            if impact.code in FAILURES
            or (impact.unique_id in asked and impact.status != "accepted")
        )

    @property
    def verdict(self) -> SimulationVerdict:
        if self.vetoes:
            return "vetoed"
        if any(impact.is_silent and impact.effect != "possible" for impact in self.impacts):
            return "silent"
        effect = worst(self.impacts)
        if self.unmentioned and effect != "breaks" and len(self.unmentioned) == len(self.events):
            return "unmentioned"
        if effect or self.unmentioned:
            return effect or "unmentioned"
        return "possible" if self.unanalysed else "safe"

    @property
    def can_apply(self) -> bool:
        """Whether the patch may be written: there is no veto, open decision or conflict."""
        return not (self.vetoes or self.decisions or self.conflicts)

    @property
    def is_complete(self) -> bool:
        """Whether the patch is known to be all that the events call for."""
        return self.can_apply and not (self.manual or self.unanalysed)

    @property
    def has_findings(self) -> bool:
        """Whether something is vetoed, or is broken as the files now stand."""
        if self.applied and self.is_complete:
            return self.verdict == "silent"
        return bool(self.conflicts) or self.verdict in ("vetoed", "silent", "breaks")


def worst(impacts: Iterable[Impact]) -> Effect | None:
    return min((impact.effect for impact in impacts), key=EFFECTS.index, default=None)
