"""What propagation is asked for, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from dbt_bcp.project.nodes import Severity
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.rules.render.forms import RuleForms
from dbt_bcp.rules.rule import Rule, Strength
from dbt_bcp.rules.schema_rules import SchemaRule

Status = Literal["moved", "partial", "kept", "proven", "covered", "contradiction", "unsupported"]
End = Literal["tested", "stopped", "proven", "covered"]
StopAt = Literal["sources", "staging"]
Progress = Callable[[int, int], None]  # how many tests or rules are done, of how many


class Options(Struct, frozen=True, kw_only=True):
    """Which tests to propagate, and how: the flags that `docs/reference/propagate.md` describes."""

    selected: frozenset[str] | None = None  # unique_ids of the origins; None for all
    stop_at: StopAt = "sources"
    severity: Severity = "error"  # the highest that a generated test gets
    only_new: bool = False
    strict: bool = False
    unique_keys: bool = False


class DerivedRule(Struct, frozen=True, kw_only=True):
    """A rule at its earliest point, minimised. Each becomes one generated test."""

    node: str  # unique_id of the source, seed, model or snapshot that it tests
    rule: Rule | SchemaRule
    severity: Severity
    strength: Strength  # the weakest, over its origins
    origins: tuple[str, ...]  # unique_ids of the tests that it came from
    catches: tuple[str, ...] = ()  # tests whose own rule was omitted because this one implies it
    assumes: tuple[str, ...] = ()  # existing tests that let a guard be dropped
    is_repeat: bool = False  # it only repeats a test on a staging model
    window: str | None = None  # the `where` that the config sets for this source, as Jinja SQL
    is_shared: bool = False  # its origins' rules differ, so its failure may be that of only one


class Stop(Struct, frozen=True, kw_only=True):
    """Where a rule could go no further."""

    node: str
    operation: str  # "aggregate", "left join", "incremental model"
    reason: str  # a phrase that completes "stops in <node>: "
    code: ReasonCode | None = None  # the kind of `reason`, for programs


def stop_of(node: str, operation: str, reason: Reason) -> Stop:
    return Stop(node=node, operation=operation, reason=reason.words, code=reason.code)


class Outcome(Struct, frozen=True, kw_only=True):
    """What became of one test, model constraint, configured rule or half of a `unique_key`."""

    unique_id: str
    name: str
    nodes: tuple[str, ...]  # those that it tests
    severity: Severity
    status: Status
    reason: str
    cites: tuple[str, ...]  # the existing tests that the status rests on
    stops: tuple[Stop, ...]
    caught_by: tuple[str, ...]  # names of generated tests; `api/findings.py` fills them in
    is_sufficient: bool  # it passes whenever those and the cited tests do
    is_redundant: bool  # running it adds no protection, at its severity
    code: ReasonCode | None = None  # the kind of `reason`, for programs
    # The incremental models and snapshots whose stored rows it takes to have passed.
    rests_on: tuple[str, ...] = ()


class KeyVerdict(Struct, frozen=True, kw_only=True):
    """What guarantees that a `unique_key` is unique in each batch, or else that it is not NULL."""

    name: str  # of its origin
    severity: Severity
    status: Literal["proven", "covered", "moved", "tested", "late", "open", "ignored"]
    reason: str
    cites: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()


class UniqueKey(Struct, frozen=True, kw_only=True):
    """The `unique_key` of a merge, a delete+insert or a snapshot."""

    node: str
    strategy: str
    key: tuple[str, ...]  # as written
    open: tuple[str, ...]  # `unique`, `not_null`: the halves that nothing guarantees
    unique: KeyVerdict
    not_null: KeyVerdict


class QuerySummary(Struct, frozen=True):
    """What there is to doubt in the SQL of a model or a test."""

    name: str
    opaque: str | None
    placeholders: tuple[str, ...]
    variables: tuple[str, ...]
    lists_columns: bool = False  # a macro printed some from the warehouse, and rules pass them


class OriginResult(Struct, frozen=True):
    """One origin's outcome and rules, before the rules of all origins are minimised."""

    outcome: Outcome
    rules: tuple[DerivedRule, ...] = ()
    with_vars: tuple[QuerySummary, ...] = ()  # of the SQL that the status rests on
    clash_at: str | None = None  # the node on which it conflicts with other tests


class RuleDerivation(Struct, frozen=True, kw_only=True):
    """One rule on the way upstream, and what it became next."""

    node: str  # the dbt node that it is at, or inside
    operation: str | None  # the axiom that it is about to cross; None at the node's edge
    rule: Rule
    strength: Strength  # relative to the origin
    end: End | None = None
    note: str = ""
    upstream: tuple[RuleDerivation, ...] = ()


class Propagation(Struct, frozen=True, kw_only=True):
    """The result of a whole pass: each origin's outcome, and the rules to test."""

    outcomes: tuple[Outcome, ...]
    rules: tuple[DerivedRule, ...]
    forms: Mapping[DerivedRule, RuleForms]
    opaque: tuple[tuple[str, str], ...]  # (unique_id, reason)
    doubts: tuple[str, ...] = ()  # what makes this manifest less than trustworthy
    clashes: Mapping[str, str] = {}  # for each of the `conflicting_tests`, the node where it is so
    unique_keys: tuple[UniqueKey, ...] = ()
