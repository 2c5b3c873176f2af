"""What a simulation has found so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.decisions import Judgement, decision, decision_key, label, owners
from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.messages import Change, Mark, Message
from dbt_bcp.evolution.policies import Holder, Ruling
from dbt_bcp.evolution.results import (
    Decision,
    Impact,
    ManualEdit,
    Simulation,
    Status,
    Step,
    Unanalysed,
)
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

_REGENERATE = "Generated tests are affected: afterwards, compile and run `propagate --write`."


class Plan(Struct, frozen=True, kw_only=True):
    """A simulation whose lines count from the start of `raw_code`, and what is to be edited."""

    simulation: Simulation
    changes: Sequence[Change]
    sent: Mapping[Change, Mapping[str, Message]]  # by the node that sent it
    code: Mapping[str, Sequence[Splice]]  # edits of `raw_code`, by unique_id
    new_names: Mapping[str, Sequence[Splice]]  # in the compiled SQL of generic tests
    keeps_name: frozenset[Change]  # the renamed tables that dbt is to know by their old names
    happened: bool


class Ledger:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.sent: dict[Change, dict[str, Message]] = {}
        self.code: dict[str, list[Splice]] = {}
        self.new_names: dict[str, list[Splice]] = {}
        self.keeps_name: set[Change] = set()
        self.mentioned: set[Change] = set()
        self.failing: dict[str, dict[Change, Mark]] = {}  # the nodes whose SQL no longer binds
        self.conflicts: list[str] = []
        self.unanalysed: list[Unanalysed] = []
        self.impacts: list[Impact] = []
        self.manual: list[ManualEdit] = []
        self._obstacles: set[tuple[str, int | None]] = set()  # the lines that have one
        self._decisions: dict[str, Decision] = {}

    def record(
        self,
        change: Change,
        holder: Holder,
        findings: Sequence[Finding],
        judgement: Judgement,
        is_unedited: bool = False,
    ) -> None:
        """`is_unedited` says that the edits which the findings call for could not be made."""
        key = decision_key(change, judgement.asked.unique_id) if judgement.action == "ask" else None
        if key:
            self._decisions.setdefault(key, decision(change, judgement.asked, findings))
        is_installed = self._project.is_installed(holder.package)
        for finding, ruling in zip(findings, judgement.rulings, strict=True):
            file, line = self._place(holder, finding)
            instruction = finding.instruction
            if not instruction and finding.needs_edit and (is_unedited or is_installed):
                instruction = f"adapt it: {finding.reason}"
            if instruction and is_installed and finding.needs_edit:
                instruction += f" (it is in the installed package {holder.package})"
            status = _status(finding, ruling, judgement, is_manual=bool(instruction))
            is_listed = not finding.instruction and (holder.unique_id, line) in self._obstacles
            if instruction and judgement.action != "veto" and not is_listed:
                uid = holder.unique_id
                self.manual.append(
                    ManualEdit(unique_id=uid, file=file, line=line, instruction=instruction)
                )
            path, last = finding.mark.path, Step(holder.unique_id, label(holder), finding.column)
            self.impacts.append(
                Impact(
                    event=change.index,
                    unique_id=holder.unique_id,
                    name=label(holder),
                    resource_type=holder.unique_id.partition(".")[0],
                    effect=finding.effect,
                    reason=finding.reason,
                    is_silent=finding.is_silent,
                    column=finding.column,
                    clause=finding.clause,
                    file=file,
                    line=line,
                    package=holder.package if is_installed else None,
                    path=path if path[-1].unique_id == holder.unique_id else (*path, last),
                    policy=ruling.policy,
                    policy_level=ruling.level,
                    policy_origin=ruling.origin,
                    status=status,
                    owners=owners(holder) or owners(judgement.asked),
                    decision=key,
                )
            )
            if finding.effect == "breaks" and finding.start >= 0 and judgement.action != "absorb":
                mark = finding.mark.through(last)
                self.failing.setdefault(holder.unique_id, {}).setdefault(change, mark)
            if finding.edits and not is_installed:
                self.code.setdefault(holder.unique_id, []).extend(finding.edits)

    def obstacle(self, resource: Node | DataTest, obstacle: Obstacle) -> None:
        line = Template.of(resource, self._project).line(obstacle.start)
        uid, instruction = resource.unique_id, obstacle.instruction
        self._obstacles.add((uid, line))
        self.manual.append(
            ManualEdit(unique_id=uid, file=resource.path, line=line, instruction=instruction)
        )

    def plan(self, changes: Sequence[Change], happened: bool) -> Plan:
        impacts = [self._behind(impact) for impact in dict.fromkeys(self.impacts)]
        behind: dict[str, dict[str, None]] = {key: {} for key in self._decisions}
        for impact in impacts:
            for key in self._open_on_the_way(impact):
                behind[key][impact.unique_id] = None
        reached = {impact.unique_id for impact in impacts}
        broken = [impact.unique_id for impact in impacts if impact.effect == "breaks"]
        tests = self._project.tests
        vetoed = {impact.event for impact in impacts if impact.status == "vetoed"}
        unmentioned = [c for c in changes if not c.is_attested and c not in self.mentioned]
        simulation = Simulation(
            events=tuple(change.event for change in changes),
            impacts=tuple(sorted(impacts, key=lambda impact: impact.event)),
            decisions=tuple(
                replace(each, behind=tuple(uid for uid in behind[key] if uid != each.unique_id))
                for key, each in self._decisions.items()
                if each.event not in vetoed
            ),
            manual=tuple(dict.fromkeys(self.manual)),
            conflicts=tuple(dict.fromkeys(self.conflicts)),
            unanalysed=tuple(dict.fromkeys(self.unanalysed)),
            downstream=tuple(sorted(self._project.descendants(*broken) - reached)),
            notes=(_REGENERATE,) * any(uid in tests and tests[uid].is_generated for uid in broken),
            unmentioned=() if happened else tuple(change.index for change in unmentioned),
        )
        return Plan(
            simulation=simulation,
            changes=changes,
            sent=self.sent,
            code=self.code,
            new_names=self.new_names,
            keeps_name=frozenset(self.keeps_name),
            happened=happened,
        )

    def _open_on_the_way(self, impact: Impact) -> list[str]:
        on_the_way = {step.unique_id for step in impact.path}
        return [
            key
            for key, each in self._decisions.items()
            if each.event == impact.event and each.unique_id in on_the_way
        ]

    def _behind(self, impact: Impact) -> Impact:
        keys = [] if impact.decision else self._open_on_the_way(impact)
        return replace(impact, decision=keys[-1]) if keys else impact

    def _place(self, holder: Holder, finding: Finding) -> tuple[str | None, int | None]:
        if not isinstance(holder, (Node, DataTest)):
            return holder.path or None, None
        if isinstance(holder, Node) and (finding.in_yaml or holder.resource_type == "source"):
            return holder.yaml_path or holder.path or None, None
        line = finding.line or Template.of(holder, self._project).line(finding.start)
        return holder.path or None, line


def _status(finding: Finding, ruling: Ruling, judgement: Judgement, is_manual: bool) -> Status:
    if judgement.action == "veto" and ruling.policy == "block":
        return "vetoed"
    if judgement.action == "ask":
        return "undecided"
    if is_manual:
        return "manual"
    if judgement.action == "absorb" and finding.mark.fate != "differs":
        return "absorbed"
    return "rewritten" if finding.needs_edit else "accepted"
