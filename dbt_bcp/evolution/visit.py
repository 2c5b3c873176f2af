"""One model, snapshot or test, and all the events that arrive at it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.collector import Ledger
from dbt_bcp.evolution.contracts_and_configs import definition_findings, foreign_keys
from dbt_bcp.evolution.decisions import Action, Judge, Judgement, label
from dbt_bcp.evolution.findings import Finding, Findings, became
from dbt_bcp.evolution.flow import Flow
from dbt_bcp.evolution.messages import UNBOUND, Change, Mark, Message, schema_after
from dbt_bcp.evolution.results import Step, Unanalysed
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.placement import Template, word
from dbt_bcp.evolution.rewriting.rewrite import captured, rewrite
from dbt_bcp.evolution.uncompiled_uses import generated_uses, introspected, unseen_findings
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import DataTest, Node

Inboxes = Mapping[Change, Mapping[str, Message]]


@dataclass(frozen=True)
class Setting:
    """What all visits of one simulation share."""

    graph: Graph  # as the project is
    wide: Graph  # with every column that an event is about
    judge: Judge
    ledger: Ledger
    happened: bool


@dataclass(frozen=True)
class _Reaction:
    flow: Flow
    findings: list[Finding]
    judgement: Judgement
    output: Message


class Visit:
    def __init__(self, setting: Setting, resource: Node | DataTest, inboxes: Inboxes) -> None:
        self._setting, self._resource, self._inboxes = setting, resource, inboxes
        self._project, self._dialect = setting.graph.project, setting.graph.dialect
        self._relation = setting.wide.relation(resource.unique_id)
        self._template = Template.of(resource, self._project)
        self._introspects = provenance(resource, self._project).introspects
        self._generated = (
            generated_uses(self._relation, self._template, inboxes) if self._introspects else {}
        )

    def run(self, own: Sequence[Change] = ()) -> tuple[dict[Change, Message], bool]:
        """What it sends on, and whether its SQL could be edited. `own` are the events on it."""
        ledger, resource = self._setting.ledger, self._resource
        items = {(use.query, use.item): how for use, how in self._generated.items()}
        flows = [Flow(self._relation, c, inbox, items) for c, inbox in self._inboxes.items()]
        reactions = [self._react(flow, flows) for flow in flows]
        is_edited = self._rewrite(reactions, own)
        for reaction in reactions:
            change, findings = reaction.flow.change, reaction.findings
            ledger.record(change, resource, findings, reaction.judgement, not is_edited)
            if any(u.name == change.column and reaction.flow.use(u) for u in self._relation.uses):
                ledger.mentioned.add(change)
        if self._relation.opaque and any(
            f.effect == "possible" for r in reactions for f in r.findings
        ):
            ledger.unanalysed.append(
                Unanalysed(resource.unique_id, label(resource), self._relation.opaque)
            )
        return {reaction.flow.change: reaction.output for reaction in reactions}, is_edited

    def _react(self, flow: Flow, flows: Sequence[Flow]) -> _Reaction:
        resource, change, judge = self._resource, flow.change, self._setting.judge
        findings = self._in_sql(flow, flows)
        if isinstance(resource, DataTest):
            findings = _of_a_test(resource, findings)
            subject = self._project.nodes.get(resource.subject or "")
            return _Reaction(
                flow, findings, judge.follower(change, resource, subject, findings), Message()
            )
        output = flow.output
        if self._introspects and (passed := introspected(flow, self._template)):
            output, mark = output.joined(passed), passed.marks[0]
            reason = f"a macro may take {mark.path[-1]} from the warehouse when it is compiled"
            advice = f"check the macro's arguments for {change.column}"
            is_named = change.column and word(change.column).search(self._template.raw)
            findings.append(
                Finding(
                    mark=mark,
                    effect="possible",
                    reason=reason,
                    instruction=advice if is_named else None,
                )
            )
        findings += foreign_keys(resource, change, flow.inbox)
        declared = [*definition_findings(resource, change, output, self._project, self._dialect)]
        if any(finding.effect == "breaks" for finding in findings):  # it fails aloud first
            declared = [structs.replace(finding, is_silent=False) for finding in declared]
        judgement = judge.reader(change, resource, [*findings, *declared])
        if change.event.kind == "rename_table":  # the table itself was asked
            action: Action = "absorb" if change in self._setting.ledger.keeps_name else "propagate"
            judgement = Judgement(action, judgement.rulings, resource)
        elif judgement.action == "absorb" or flow.splits_a_column:
            flow = _absorbing(flow)
            output, declared = flow.output, []
            judgement = judgement._replace(rulings=judgement.rulings[: len(findings)])
            findings = [self._absorbed(finding, change) for finding in findings]
        return _Reaction(flow, [*findings, *declared], judgement, output)

    def _in_sql(self, flow: Flow, flows: Sequence[Flow]) -> list[Finding]:
        if flow.change.event.kind.endswith("_table") and (direct := [*self._table(flow)]):
            return direct
        found = Findings(flow, flows, self._generated, lambda: self._unedited, self._dialect.name)
        findings = [*self._captures(flow), *found]
        if not isinstance(self._resource, DataTest) or not self._resource.generic:
            findings += unseen_findings(self._resource, flow, self._template)
        return _with_a_check([self._filled(finding) for finding in findings], flow)

    def _filled(self, finding: Finding) -> Finding:
        """The macro that fills in a NULL must learn the new name from a person."""
        use = next((use for use in self._generated if use.start == finding.start), None)
        if use is None or not finding.is_silent:
            return finding
        reason = f"{finding.reason}: a macro puts NULL in the place of {use.name}"
        advice = f"adapt the list of columns from which the macro takes {use.name}"
        return structs.replace(finding, reason=reason, instruction=advice, needs_edit=True)

    def _absorbed(self, finding: Finding, change: Change) -> Finding:
        advice = None
        if finding.mark.fate == "retyped" and self._lacks_old_type(change):
            advice = f"cast {finding.mark.path[-1]} back to the type that it has today"
        elif self._generated and finding.mark.fate == "renamed":
            advice = f"keep the name {change.column}, which a macro takes from the table"
        elif finding.effect == "possible" or (finding.needs_edit and finding.start < 0):
            advice = finding.instruction
        is_edited = finding.mark.fate != "differs"
        return structs.replace(finding, needs_edit=is_edited, instruction=advice)

    def _lacks_old_type(self, change: Change) -> bool:
        arriving = (m for sent in self._inboxes[change].values() for m in sent.columns.values())
        return change.event.kind == "retype" and (
            change.old_type is None or any(m.fate == "retyped" and not m.is_copy for m in arriving)
        )

    def _table(self, flow: Flow) -> Iterator[Finding]:
        change, resource = flow.change, self._resource
        uid, name = change.node.unique_id, change.node.label
        if uid not in flow.inbox:
            return
        starts = [table.start for table in self._relation.layout.tables if table.relation == uid]
        if not starts and uid not in resource.depends_on:
            return
        mark, is_drop = Mark("dropped", (Step(uid, name),)), isinstance(change.event, ev.DropTable)
        is_silent = is_drop and self._introspects and self._template.looks_for_tables()
        reason = f"{name} is {'dropped' if is_drop else f'renamed to {change.spelling}'}"
        yield Finding(
            mark=mark,
            effect="changes" if is_silent else "breaks",
            reason=f"{reason}, and it goes silently empty" if is_silent else reason,
            clause="from",
            start=next(iter(starts), -1),
            is_silent=is_silent,
            needs_edit=True,
            instruction=f"remove it, or let it do without {name}" if is_drop else None,
        )

    def _captures(self, flow: Flow) -> Iterator[Finding]:
        """Names that an added column takes for itself, or makes ambiguous."""
        if not isinstance(flow.change.event, ev.AddColumn):
            return
        for use, mark, _ in captured(flow, self._today):
            is_conflict = use.binding == "conflict"
            outcome = "becomes ambiguous" if is_conflict else "comes to mean the added column"
            yield Finding(
                mark=mark,
                effect="breaks" if is_conflict else "changes",
                reason=f"{use.name} {outcome}",
                column=use.item or use.name,
                clause=use.clause,
                start=use.start,
                needs_edit=True,
            )
        for name, mark in flow.output.certainly("added").items():
            if self._relation.schema.known(name)[1:]:
                reason = f"{name} {became(mark, flow.change)}, and it has a column of that name"
                advice = f"leave one of the two columns named {name} out of the select list"
                yield Finding(
                    mark=mark,
                    effect="breaks",
                    reason=reason,
                    column=name,
                    clause="select",
                    instruction=advice,
                )

    def _today(self) -> Relation | None:
        setting = self._setting
        return None if setting.happened else setting.graph.relation(self._resource.unique_id)

    def _rewrite(self, reactions: Sequence[_Reaction], own: Sequence[Change]) -> bool:
        resource, ledger = self._resource, self._setting.ledger
        flows = [r.flow for r in reactions if r.judgement.action != "veto"]
        flows = [flow for flow in flows if not self._lacks_old_type(flow.change)]
        is_test = isinstance(resource, DataTest)
        if isinstance(resource, DataTest) and resource.generic:
            return True  # its YAML is edited
        if is_test and any(f.mark.fate == "dropped" for r in reactions for f in r.findings):
            flows = [flow for flow in flows if flow.change.event.kind != "drop"]
        if self._project.is_installed(resource.package) or not (flows or own):
            return not own
        draft = Draft(
            self._relation, resource.compiled_code or "", self._dialect, flows, self._generated
        )
        result = rewrite(draft, own, self._template, self._lowered, self._today)
        ledger.conflicts += [f"In {label(resource)}, {problem}." for problem in result.conflicts]
        for obstacle in result.obstacles:
            ledger.obstacle(resource, obstacle)
        if result.splices:
            ledger.code.setdefault(resource.unique_id, []).extend(result.splices)
        return not result.obstacles or bool(result.splices)

    @cached_property
    def _unedited(self) -> Relation:
        return self._lowered(None)

    def _lowered(self, sql: str | None) -> Relation:
        """The node over its inputs as the events leave them."""
        uid = self._resource.unique_id

        def alter(relation: Relation) -> Relation:
            sent = [(c, i[relation.id]) for c, i in self._inboxes.items() if relation.id in i]
            return (
                replace(relation, schema=schema_after(relation.schema, sent)) if sent else relation
            )

        edited = {} if sql is None else {uid: sql}
        return AlteredGraph(self._setting.wide, alter, {uid}, edited).relation(uid)


def _with_a_check(findings: list[Finding], flow: Flow) -> list[Finding]:
    """Where a name goes into what is not understood, no patch can claim to be complete."""
    gone = [mark for sent in flow.inbox.values() for mark in sent.certainly(*UNBOUND).values()]
    doubt = next((finding for finding in findings if finding.effect == "possible"), None)
    if not gone or doubt is None or any(finding.instruction for finding in findings):
        return findings
    advice = f"check what it makes of {gone[0].path[-1]}"
    return [structs.replace(f, instruction=advice) if f is doubt else f for f in findings]


def _absorbing(flow: Flow) -> Flow:
    """Aliases keep an old name where they can; a star is spelled out only if they cannot."""
    if flow.change.event.kind == "rename":
        by_aliases = flow.absorbing("items")
        if not by_aliases.output.certainly("renamed") and not by_aliases.splits_a_column:
            return by_aliases
    return flow.absorbing("all")


def _of_a_test(test: DataTest, findings: list[Finding]) -> list[Finding]:
    """One finding for a generic test, whose SQL nobody wrote. Other data only may fail a test."""
    broken = [finding for finding in findings if finding.needs_edit]
    if not broken:
        reason = "its result may differ: what it reads of {} changes"
        return [
            Finding(mark=f.mark, effect="possible", reason=reason.format(f.mark.path[-1].name))
            for f in findings[:1]
        ]
    if test.generic:
        first = min(broken, key=lambda finding: finding.effect != "breaks")
        column = first.mark.path[-1].column
        return [
            structs.replace(first, clause=None, column=column, changes_rows=False, in_yaml=True)
        ]
    advice = None if test.is_generated else "remove this test, or state it without {}"
    return [
        structs.replace(f, instruction=f.instruction or (advice and advice.format(f.mark.path[-1])))
        if f.mark.fate == "dropped" and f.clause != "from"
        else f
        for f in broken
    ]
