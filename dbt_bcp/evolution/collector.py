"""Collect what a simulation finds, and turn it into the result and the edits to make."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.decisions import Reaction, decision, decision_key, owners
from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.messages import ColumnEffect, Message, ResolvedEvent
from dbt_bcp.evolution.policies import AppliedPolicy
from dbt_bcp.evolution.results import (
    FAILURES,
    Decision,
    Impact,
    ImpactStatus,
    ManualEdit,
    PathStep,
    SimulationFindings,
    Unanalysed,
)
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice
from dbt_bcp.evolution.stale import with_stale
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Resource

_REGENERATE = (
    "Generated tests are affected: afterwards, compile and run `dbt-bcp propagate --write`."
)


class EditPlan(Struct, frozen=True, kw_only=True):
    """A simulation and the edits that it calls for. Lines count from the start of `raw_code`."""

    simulation: SimulationFindings
    changes: Sequence[ResolvedEvent]
    sent: Mapping[ResolvedEvent, Mapping[str, Message]]  # by the node that sent it
    code: Mapping[str, Sequence[Splice]]  # edits of `raw_code`, by unique_id
    new_names: Mapping[str, Sequence[Splice]]  # in the compiled SQL of generic tests
    keeps_name: frozenset[ResolvedEvent]  # the renamed tables that keep their names in dbt
    happened: bool


class ImpactCollector:
    """The impacts, decisions and edits found so far. `plan` gives the finished result."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.sent: dict[ResolvedEvent, dict[str, Message]] = {}
        self.code: dict[str, list[Splice]] = {}
        self.new_names: dict[str, list[Splice]] = {}
        self.keeps_name: set[ResolvedEvent] = set()
        self.mentioned: set[ResolvedEvent] = set()  # those whose column some SQL or YAML names
        self.failing: dict[str, dict[ResolvedEvent, ColumnEffect]] = {}  # nodes with broken SQL
        self.conflicts: list[str] = []
        self.unanalysed: list[Unanalysed] = []
        self.impacts: list[Impact] = []
        self.manual: list[ManualEdit] = []
        self._obstacles: set[tuple[str, int | None]] = set()  # the lines that have one
        self._decisions: dict[str, Decision] = {}

    def record(
        self,
        change: ResolvedEvent,
        resource: Resource,
        findings: Sequence[Finding],
        reaction: Reaction,
        is_unedited: bool = False,
    ) -> None:
        """Add an impact for each finding. `is_unedited`: the edits that they need were not made."""
        key = decision_key(change, reaction.asked.unique_id) if reaction.action == "ask" else None
        if key:
            self._decisions.setdefault(key, decision(change, reaction.asked, findings))
        uid = resource.unique_id
        is_installed = self._project.is_installed(resource.package)
        for finding, applied in zip(findings, reaction.policies, strict=True):
            file, line = self._place(resource, finding)
            instruction = finding.instruction
            if not instruction and finding.needs_edit and (is_unedited or is_installed):
                instruction = f"adapt it: {finding.reason}"
            if not instruction and applied.policy == "block" and reaction.action == "propagate":
                instruction = self._unshielded(change, resource, finding)
            if not instruction and _is_open_doubt(change, finding, reaction):
                instruction = f"check that it still runs: {finding.reason}"
            if instruction and is_installed and finding.needs_edit:
                instruction += f" (it is in the installed package {resource.package})"
            status = _status(finding, applied, reaction, is_manual=bool(instruction))
            is_listed = not finding.instruction and (uid, line) in self._obstacles
            if instruction and reaction.action != "veto" and not is_listed:
                edit = ManualEdit(unique_id=uid, file=file, line=line, instruction=instruction)
                self.manual.append(edit)
            path = finding.cause.path
            last = PathStep(uid, resource.label, finding.column)
            self.impacts.append(
                Impact(
                    event=change.index,
                    unique_id=uid,
                    name=resource.label,
                    resource_type=uid.partition(".")[0],
                    effect=finding.effect,
                    reason=finding.reason,
                    code=finding.code,
                    is_silent=finding.is_silent,
                    column=finding.column,
                    clause=finding.clause,
                    file=file,
                    line=line,
                    package=resource.package if is_installed else None,
                    path=path if path[-1].unique_id == uid else (*path, last),
                    policy=applied.policy,
                    policy_level=applied.level,
                    policy_origin=applied.origin,
                    status=status,
                    owners=owners(resource) or owners(reaction.asked),
                    decision=key,
                )
            )
            if finding.effect == "breaks" and finding.start >= 0 and reaction.action != "absorb":
                cause = finding.cause.through(last)
                self.failing.setdefault(uid, {}).setdefault(change, cause)
            if finding.edits and not is_installed:
                self.code.setdefault(uid, []).extend(finding.edits)

    def _unshielded(
        self, change: ResolvedEvent, resource: Resource, finding: Finding
    ) -> str | None:
        """`block` promises the same output, which a `possible` effect of a new name belies."""
        step = finding.cause.path[-1]
        sent = self.sent.get(change, {}).get(step.unique_id, Message())
        is_doubt = finding.effect == "possible" and isinstance(resource, Node)
        if is_doubt and step.unique_id != resource.unique_id and sent.certainly("added", "renamed"):
            return f"check that its output stays the same after `{change.event}`"
        return None

    def not_analysed(self, resource: Node | DataTest, reason: str, asks: bool) -> None:
        """With `asks`, a person is to check it, as nothing shows that it still runs."""
        uid = resource.unique_id
        self.unanalysed.append(Unanalysed(uid, resource.label, reason))
        is_vetoed = any(i.unique_id == uid and i.status == "vetoed" for i in self.impacts)
        if asks and not is_vetoed and all(edit.unique_id != uid for edit in self.manual):
            advice = f"check that it still runs: {reason}"
            self.manual.append(ManualEdit(unique_id=uid, file=resource.path, instruction=advice))

    def obstacle(self, resource: Node | DataTest, obstacle: Obstacle) -> None:
        line = Template.of(resource, self._project).line(obstacle.start)
        uid, instruction = resource.unique_id, obstacle.instruction
        self._obstacles.add((uid, line))
        self.manual.append(
            ManualEdit(unique_id=uid, file=resource.path, line=line, instruction=instruction)
        )

    def plan(self, changes: Sequence[ResolvedEvent], happened: bool) -> EditPlan:
        impacts: list[Impact] = []
        behind: dict[str, dict[str, None]] = {key: {} for key in self._decisions}
        for impact, keys in self._with_decisions_on_path(dict.fromkeys(self.impacts)):
            is_behind_one = keys and not impact.decision
            impacts.append(replace(impact, decision=keys[-1]) if is_behind_one else impact)
            for key in keys:
                behind[key][impact.unique_id] = None
        broken = [impact.unique_id for impact in impacts if impact.effect == "breaks"]
        tests = self._project.tests
        vetoed = {impact.event for impact in impacts if impact.status == "vetoed"}
        unmentioned = [c for c in changes if not c.is_attested and c not in self.mentioned]
        must_regenerate = any(uid in tests and tests[uid].is_generated for uid in broken)
        simulation = SimulationFindings(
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
            notes=(*[_REGENERATE] * must_regenerate, *_reloads(changes)),
            unmentioned=() if happened else tuple(change.index for change in unmentioned),
        )
        return EditPlan(
            simulation=with_stale(self._project, simulation),
            changes=changes,
            sent=self.sent,
            code=self.code,
            new_names=self.new_names,
            keeps_name=frozenset(self.keeps_name),
            happened=happened,
        )

    def _with_decisions_on_path(
        self, impacts: Iterable[Impact]
    ) -> Iterator[tuple[Impact, list[str]]]:
        """Each impact with the keys of those decisions, in the order in which they came up."""
        at: dict[tuple[int, str], list[tuple[int, str]]] = {}
        for order, (key, each) in enumerate(self._decisions.items()):
            at.setdefault((each.event, each.unique_id), []).append((order, key))
        for impact in impacts:
            met = {d for step in impact.path for d in at.get((impact.event, step.unique_id), ())}
            yield impact, [key for _, key in sorted(met)]

    def _place(self, resource: Resource, finding: Finding) -> tuple[str | None, int | None]:
        if not isinstance(resource, (Node, DataTest)):
            return resource.path or None, None
        if isinstance(resource, Node) and (finding.in_yaml or resource.resource_type == "source"):
            return resource.yaml_path or resource.path or None, None
        line = finding.line or Template.of(resource, self._project).line(finding.start)
        return resource.path or None, line


def _reloads(changes: Sequence[ResolvedEvent]) -> list[str]:
    """`dbt seed` loads into the table that is there, and fails if that has other columns."""
    reshaping = (c for c in changes if c.event.kind in ("add", "drop", "rename", "retype"))
    seeds = dict.fromkeys(c.node.name for c in reshaping if c.node.resource_type == "seed")
    command = f"dbt seed --full-refresh --select {' '.join(seeds)}"
    return [f"A seed's table keeps its old columns: afterwards, run `{command}`."] if seeds else []


def _is_open_doubt(change: ResolvedEvent, finding: Finding, reaction: Reaction) -> bool:
    """Whether the resource may fail, and no edit sees to that."""
    may_fail = finding.effect == "possible" and finding.code in FAILURES
    is_mended = finding.needs_edit or reaction.action == "absorb"
    return may_fail and not (is_mended or change.has_happened)


def _status(
    finding: Finding, applied: AppliedPolicy, reaction: Reaction, is_manual: bool
) -> ImpactStatus:
    if reaction.action == "veto" and applied.policy == "block":
        return "vetoed"
    if reaction.action == "ask":
        return "undecided"
    if is_manual:
        return "manual"
    if reaction.action == "absorb" and finding.cause.kind != "differs":
        return "absorbed"
    return "rewritten" if finding.needs_edit else "accepted"
