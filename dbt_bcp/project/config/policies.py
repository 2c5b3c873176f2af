"""The `policies` section of `dbt_bcp.yml`: what each part of a project wants done on an event."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from dbt_bcp.project.suggestions import did_you_mean

EventKind = Literal[
    "add", "drop", "rename", "retype", "drop_table", "rename_table", "constraint", "condition"
]
Policy = Literal["propagate", "block", "prompt"]

EVENT_KINDS: tuple[EventKind, ...] = get_args(EventKind)
POLICIES: tuple[Policy, ...] = get_args(Policy)
CLAUSES = ("select", "where", "join", "group_by", "having", "qualify", "order_by", "window")


class Reactions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A policy for each kind of event. None leaves an event to the next nearest entry."""

    on_add: Policy | None = None
    on_drop: Policy | None = None
    on_rename: Policy | None = None
    on_retype: Policy | None = None
    on_drop_table: Policy | None = None  # by default, `on_drop`
    on_rename_table: Policy | None = None  # by default, `on_rename`
    on_constraint: Policy | None = None
    on_condition: Policy | None = None

    def on(self, kind: EventKind) -> Policy | None:
        policy: Policy | None = getattr(self, f"on_{kind}")
        return policy or getattr(self, f"on_{kind.removesuffix('_table')}")


class NodePolicies(Reactions, frozen=True, kw_only=True, omit_defaults=True):
    """The policies of one source or model, and of its columns and clauses."""

    columns: Mapping[str, Reactions] = {}
    clauses: Mapping[str, Reactions] = {}

    def __post_init__(self) -> None:
        for clause in self.clauses:
            if clause not in CLAUSES:
                hint = did_you_mean(clause, CLAUSES) or f" The clauses are {', '.join(CLAUSES)}."
                raise ValueError(f"unknown clause {clause!r}.{hint}")


class PolicyConfig(Reactions, frozen=True, kw_only=True, omit_defaults=True):
    """The whole section. The `on_...` keys at its top apply to the whole project."""

    folders: Mapping[str, Reactions] = {}  # relative to the project, such as `models/marts`
    sources: Mapping[str, NodePolicies] = {}  # by `source` or `source.table`
    models: Mapping[str, NodePolicies] = {}  # seeds and snapshots too; by `name` or `name.v2`
    exposures: Mapping[str, Reactions] = {}
