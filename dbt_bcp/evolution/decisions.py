"""Decide what a resource does about an event, from its findings and their policies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.messages import RESHAPED, ResolvedEvent
from dbt_bcp.evolution.policies import AppliedPolicy, Policies
from dbt_bcp.evolution.results import Choice, Decision
from dbt_bcp.graph.types import fits
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import Exposure, Resource

# To absorb an event is to hide it from the readers: `new as old`, a cast back, a star spelled out.
Action = Literal["propagate", "absorb", "veto", "ask"]

_OUTCOMES = {
    "add": ("its stars carry the column on", "its stars are spelled out without it"),
    "drop": ("the column goes, with all that is computed from it", "the change is vetoed"),
    "rename": ("the new name goes on downstream", "it keeps the old name for its readers"),
    "retype": ("the new type goes on downstream", "it casts back, or vetoes if that loses data"),
    "rename_table": ("dbt's name for it changes too", "dbt keeps its name for it"),
}


class Reaction(NamedTuple):
    """What one resource does about one event."""

    action: Action
    policies: Sequence[AppliedPolicy]  # one for each finding
    asked: Resource  # whose policies decided: the resource, or the node that it is on


def decision_key(change: ResolvedEvent, unique_id: str) -> str:
    return f"{change.event.tag}:{change.event.target}@{unique_id}"


def owners(resource: Resource) -> tuple[str, ...]:
    if isinstance(resource, Exposure):
        return tuple(filter(None, (resource.owner.name, *resource.owner.emails)))
    stated = resource.meta.get("owner") or resource.meta.get("owners")
    stated = stated or (resource.config.get("group") if isinstance(resource, Node) else None)
    if isinstance(stated, Mapping):
        stated = [stated.get("name"), stated.get("email")]
    return tuple(str(each) for each in (stated if isinstance(stated, list) else [stated]) if each)


class PolicyResolver:
    """Gives the `Reaction` of each kind of resource. An answer wins over every policy."""

    def __init__(self, policies: Policies, answers: Mapping[str, Choice]) -> None:
        self._policies, self._answers = policies, answers

    def reader(self, change: ResolvedEvent, node: Node, findings: Sequence[Finding]) -> Reaction:
        """A model or a snapshot that the event arrives at."""
        policies = self._applied(change, node, findings)
        is_answered = decision_key(change, node.unique_id) in self._answers
        pairs = list(zip(findings, policies, strict=True))
        blocked = [finding for finding, applied in pairs if applied.policy == "block"]
        action = _blocking(change, blocked) if blocked else "propagate"
        if action == "ask" and is_answered:
            action = "veto"
        if action == "propagate" and not is_answered and any(_asks(*pair) for pair in pairs):
            action = "ask"
        return Reaction(action, policies, node)

    def origin(self, change: ResolvedEvent, node: Node, findings: Sequence[Finding]) -> Reaction:
        """The node that the event is on, which vetoes only by a policy of its own."""
        policies = self._applied(change, node, findings)
        if change.event.kind == "rename_table":
            actions: dict[str, Action] = {"block": "absorb", "prompt": "ask"}
            return Reaction(actions.get(policies[0].policy, "propagate"), policies, node)
        # `block` on a source's add, rename or retype tells its readers to absorb the change.
        can_veto = not node.is_raw or change.event.kind not in ("add", "rename", "retype")
        is_vetoed = can_veto and any(each.policy == "block" and each.is_own for each in policies)
        return Reaction("veto" if is_vetoed else "propagate", policies, node)

    def follower(
        self,
        change: ResolvedEvent,
        resource: Resource,
        subject: Node | None,
        findings: Sequence[Finding],
    ) -> Reaction:
        """A test or other resource. Without a policy of its own, it follows that of `subject`."""
        policies, asked = self._applied(change, resource, findings), resource
        is_own = any(applied.is_own or applied.level == "answer" for applied in policies)
        if subject is not None and not is_own:
            policies, asked = self._applied(change, subject, findings), subject
        is_lost = change.event.kind in ("drop", "drop_table", "constraint") and any(
            f.effect == "breaks" or f.instruction for f in findings
        )
        can_adapt = change.event.kind.startswith("rename") and not isinstance(resource, Exposure)
        if (is_own and not can_adapt) or (is_lost and not isinstance(resource, Exposure)):
            stated = {applied.policy for applied in policies}
            is_moot = isinstance(resource, DataTest) and resource.is_generated
            if "block" in stated and not is_moot:
                return Reaction("veto", policies, asked)
            if "prompt" in stated and not is_moot:
                return Reaction("ask", policies, asked)
        return Reaction("propagate", policies, asked)

    def blocks(self, change: ResolvedEvent, node: Node) -> bool:
        """Whether a node, or its folder, states `block` for the event."""
        applied = self._policies.prevailing(change.event.kind, node.unique_id)
        return applied.policy == "block" and (applied.is_own or applied.level == "folder")

    def _applied(
        self, change: ResolvedEvent, resource: Resource, findings: Sequence[Finding]
    ) -> list[AppliedPolicy]:
        if answer := self._answers.get(decision_key(change, resource.unique_id)):
            return [AppliedPolicy(answer, "answer", "an answer")] * len(findings)
        return [
            self._policies.prevailing(
                change.event.kind,
                resource.unique_id,
                [name for name in (finding.column, finding.cause.path[-1].column) if name],
                finding.clause,
                source=(change.node.unique_id, change.stored_column),
                alters_contract=any(other.clause == "contract" for other in findings),
            )
            for finding in findings
        ]


def _blocking(change: ResolvedEvent, blocked: Sequence[Finding]) -> Action:
    """What `block` comes to: absorb the event where that is possible, or else veto it."""
    kind = change.event.kind
    certain = [f for f in blocked if f.effect != "possible" or kind == "constraint"]
    if kind not in ("add", "rename", "retype"):
        return "veto" if certain else "ask"
    if any(finding.is_silent and finding.clause != "history" for finding in certain):
        return "veto"
    if kind == "retype" and change.old_type and not fits(change.new_type, change.old_type):
        is_certain = any(f.cause.is_certain or len(f.cause.path) == 1 for f in blocked)
        return "veto" if is_certain else "ask"
    return "absorb" if certain or kind == "retype" else "propagate"


def _asks(finding: Finding, applied: AppliedPolicy) -> bool:
    """Where only values or rows differ there is nothing to edit, so only a stated `prompt` asks."""
    if finding.changes_rows and (finding.effect != "possible" or finding.code == "join_key_lost"):
        return True
    is_reshaped = finding.effect != "possible" and finding.cause.kind in (*RESHAPED, "null")
    is_stated = applied.is_own or applied.level == "folder"
    return applied.policy == "prompt" and (is_reshaped or finding.effect == "breaks" or is_stated)


def decision(change: ResolvedEvent, resource: Resource, findings: Sequence[Finding]) -> Decision:
    """The question to put to a person, where the reaction is to ask."""
    kind, name = change.event.kind, resource.label
    propagated, blocked = _OUTCOMES.get(kind, ("it accepts the change", "the change is vetoed"))
    clauses = dict.fromkeys(f.clause for f in findings if f.changes_rows and f.clause)
    is_asked_for_rows = bool(clauses) and isinstance(resource, Node) and not resource.is_raw
    if is_asked_for_rows:
        propagated = f"the column goes from its {' and '.join(clauses)}, so its rows change"
    return Decision(
        key=decision_key(change, resource.unique_id),
        event=change.index,
        kind=kind,
        unique_id=resource.unique_id,
        name=name,
        question=f"Should {name} go along with `{change.event}`?",
        if_propagated=propagated,
        if_blocked=blocked,
        changes_rows=is_asked_for_rows,
        owners=owners(resource),
    )
