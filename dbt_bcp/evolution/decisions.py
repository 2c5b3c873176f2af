"""From the places that an event reaches in a node, and their policies, to what the node does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.messages import RESHAPED, Change
from dbt_bcp.evolution.policies import Holder, Policies, Ruling
from dbt_bcp.evolution.results import Choice, Decision
from dbt_bcp.evolution.retyping import fits
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import Exposure

Action = Literal["propagate", "absorb", "veto", "ask"]

_ANSWERED = "an answer"
_OUTCOMES = {
    "add": ("its stars carry the column on", "its stars are spelled out without it"),
    "drop": ("the column goes, with all that is computed from it", "the change is vetoed"),
    "rename": ("the new name goes on downstream", "it keeps the old name for its readers"),
    "retype": ("the new type goes on downstream", "it casts back, or vetoes if that loses data"),
    "rename_table": ("dbt's name for it changes too", "dbt keeps its name for it"),
}


class Judgement(NamedTuple):
    action: Action
    rulings: Sequence[Ruling]  # one for each finding
    asked: Holder  # whose decision it is


def decision_key(change: Change, unique_id: str) -> str:
    return f"{change.event.tag}:{change.event.target}@{unique_id}"


def label(holder: Holder) -> str:
    return holder.label if isinstance(holder, Node) else holder.name


def owners(holder: Holder) -> tuple[str, ...]:
    if isinstance(holder, Exposure):
        return tuple(filter(None, (holder.owner.name, *holder.owner.emails)))
    stated = holder.meta.get("owner") or holder.meta.get("owners")
    stated = stated or (holder.config.get("group") if isinstance(holder, Node) else None)
    if isinstance(stated, Mapping):
        stated = [stated.get("name"), stated.get("email")]
    return tuple(str(each) for each in (stated if isinstance(stated, list) else [stated]) if each)


class Judge:
    def __init__(self, policies: Policies, answers: Mapping[str, Choice]) -> None:
        self._policies, self._answers = policies, answers

    def reader(self, change: Change, node: Node, findings: Sequence[Finding]) -> Judgement:
        """A model or a snapshot that the event arrives at."""
        rulings = self._rulings(change, node, findings)
        is_answered = decision_key(change, node.unique_id) in self._answers
        pairs = list(zip(findings, rulings, strict=True))
        if blocked := [finding for finding, ruling in pairs if ruling.policy == "block"]:
            action = _blocking(change, blocked)
            if action == "ask" and is_answered:
                action = "veto"
        else:
            action = "propagate"
        if action == "propagate" and not is_answered and any(_asks(*pair) for pair in pairs):
            action = "ask"
        return Judgement(action, rulings, node)

    def origin(self, change: Change, node: Node, findings: Sequence[Finding]) -> Judgement:
        """The node that the event is on objects only by a policy of its own."""
        rulings = self._rulings(change, node, findings)
        if change.event.kind == "rename_table":
            actions: dict[str, Action] = {"block": "absorb", "prompt": "ask"}
            return Judgement(actions.get(rulings[0].policy, "propagate"), rulings, node)
        # What a source says of the rest is for its readers to carry out.
        can_veto = not node.is_raw or change.event.kind not in ("add", "rename", "retype")
        is_vetoed = can_veto and any(r.policy == "block" and r.is_own for r in rulings)
        return Judgement("veto" if is_vetoed else "propagate", rulings, node)

    def follower(
        self, change: Change, holder: Holder, subject: Node | None, findings: Sequence[Finding]
    ) -> Judgement:
        """A test or a resource, which goes with the node that it is on unless it has a policy."""
        rulings, asked = self._rulings(change, holder, findings), holder
        is_own = any(ruling.is_own or ruling.level == "answer" for ruling in rulings)
        if subject is not None and not is_own:
            rulings, asked = self._rulings(change, subject, findings), subject
        is_lost = change.event.kind in ("drop", "drop_table", "constraint") and any(
            f.effect == "breaks" or f.instruction for f in findings
        )
        can_adapt = change.event.kind.startswith("rename") and not isinstance(holder, Exposure)
        if (is_own and not can_adapt) or (is_lost and not isinstance(holder, Exposure)):
            policies = {ruling.policy for ruling in rulings}
            is_moot = isinstance(holder, DataTest) and holder.is_generated
            if "block" in policies and not is_moot:
                return Judgement("veto", rulings, asked)
            if "prompt" in policies and not is_moot:
                return Judgement("ask", rulings, asked)
        return Judgement("propagate", rulings, asked)

    def blocks(self, change: Change, node: Node) -> bool:
        ruling = self._policies.prevailing(change.event.kind, node.unique_id)
        return ruling.policy == "block" and (ruling.is_own or ruling.level == "folder")

    def _rulings(self, change: Change, holder: Holder, findings: Sequence[Finding]) -> list[Ruling]:
        if answer := self._answers.get(decision_key(change, holder.unique_id)):
            return [Ruling(answer, "answer", _ANSWERED)] * len(findings)
        return [
            self._policies.prevailing(
                change.event.kind,
                holder.unique_id,
                [name for name in (finding.column, finding.mark.path[-1].column) if name],
                finding.clause,
                source=(change.node.unique_id, change.column),
                alters_contract=any(other.clause == "contract" for other in findings),
            )
            for finding in findings
        ]


def _blocking(change: Change, blocked: Sequence[Finding]) -> Action:
    kind = change.event.kind
    certain = [f for f in blocked if f.effect != "possible" or kind == "constraint"]
    if kind not in ("add", "rename", "retype"):
        return "veto" if certain else "ask"
    if any(finding.is_silent and finding.clause != "history" for finding in certain):
        return "veto"
    if kind == "retype" and change.old_type and not fits(change.new_type, change.old_type):
        return "veto" if any(f.mark.is_certain or len(f.mark.path) == 1 for f in blocked) else "ask"
    return "absorb" if certain or kind == "retype" else "propagate"


def _asks(finding: Finding, ruling: Ruling) -> bool:
    """Where only values or rows differ there is nothing to edit, so only a stated `prompt` asks."""
    if finding.changes_rows and finding.effect != "possible":
        return True
    is_reshaped = finding.effect != "possible" and finding.mark.fate in (*RESHAPED, "null")
    is_stated = ruling.is_own or ruling.level == "folder"
    return ruling.policy == "prompt" and (is_reshaped or finding.effect == "breaks" or is_stated)


def decision(change: Change, holder: Holder, findings: Sequence[Finding]) -> Decision:
    kind, name = change.event.kind, label(holder)
    propagated, blocked = _OUTCOMES.get(kind, ("it accepts the change", "the change is vetoed"))
    clauses = dict.fromkeys(f.clause for f in findings if f.changes_rows and f.clause)
    is_asked_for_rows = bool(clauses) and isinstance(holder, Node) and not holder.is_raw
    if is_asked_for_rows:
        propagated = f"the column goes from its {' and '.join(clauses)}, so its rows change"
    return Decision(
        key=decision_key(change, holder.unique_id),
        event=change.index,
        kind=kind,
        unique_id=holder.unique_id,
        name=name,
        question=f"Should {name} go along with `{change.event}`?",
        if_propagated=propagated,
        if_blocked=blocked,
        changes_rows=is_asked_for_rows,
        owners=owners(holder),
    )
