"""One model, snapshot or test, and all the events that arrive at it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.collector import ImpactCollector
from dbt_bcp.evolution.contracts_and_configs import definition_findings, foreign_keys
from dbt_bcp.evolution.decisions import Action, PolicyResolver, Reaction, label
from dbt_bcp.evolution.findings import Finding, FindingSearch, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent, schema_after
from dbt_bcp.evolution.results import PathStep, Unanalysed
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.placement import Template, word
from dbt_bcp.evolution.rewriting.rewrite import captured, rewrite
from dbt_bcp.evolution.uncompiled_uses import generated_uses, introspected, unseen_findings
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import DataTest, Node

Inboxes = Mapping[ResolvedEvent, Mapping[str, Message]]


@dataclass(frozen=True)
class SimulationContext:
    """What all visits of one simulation share."""

    graph: Graph  # as the project is
    with_event_columns: Graph  # with every column that an event is about
    resolver: PolicyResolver
    collector: ImpactCollector
    happened: bool


@dataclass(frozen=True)
class _Response:
    flow: EffectFlow
    findings: list[Finding]
    reaction: Reaction
    output: Message


class Visit:
    def __init__(
        self, context: SimulationContext, resource: Node | DataTest, inboxes: Inboxes
    ) -> None:
        self._context, self._resource, self._inboxes = context, resource, inboxes
        self._project, self._dialect = context.graph.project, context.graph.dialect
        self._relation = context.with_event_columns.relation(resource.unique_id)
        self._template = Template.of(resource, self._project)
        self._introspects = provenance(resource, self._project).introspects
        self._generated = (
            generated_uses(self._relation, self._template, inboxes) if self._introspects else {}
        )

    def run(self, own: Sequence[ResolvedEvent] = ()) -> tuple[dict[ResolvedEvent, Message], bool]:
        """What it sends on, and whether its SQL could be edited. `own` are the events on it."""
        collector, resource = self._context.collector, self._resource
        items = {(use.query, use.item): how for use, how in self._generated.items()}
        flows = [EffectFlow(self._relation, c, inbox, items) for c, inbox in self._inboxes.items()]
        responses = [self._respond(flow, flows) for flow in flows]
        is_edited = self._rewrite(responses, own)
        for response in responses:
            change, findings = response.flow.change, response.findings
            collector.record(change, resource, findings, response.reaction, not is_edited)
            if any(u.name == change.column and response.flow.use(u) for u in self._relation.uses):
                collector.mentioned.add(change)
        if self._relation.opaque and any(
            f.effect == "possible" for r in responses for f in r.findings
        ):
            collector.unanalysed.append(
                Unanalysed(resource.unique_id, label(resource), self._relation.opaque)
            )
        return {response.flow.change: response.output for response in responses}, is_edited

    def _respond(self, flow: EffectFlow, flows: Sequence[EffectFlow]) -> _Response:
        resource, change, resolver = self._resource, flow.change, self._context.resolver
        findings = self._in_sql(flow, flows)
        if isinstance(resource, DataTest):
            findings = _of_a_test(resource, findings)
            subject = self._project.nodes.get(resource.subject or "")
            return _Response(
                flow, findings, resolver.follower(change, resource, subject, findings), Message()
            )
        output = flow.output
        if self._introspects and (passed := introspected(flow, self._template)):
            output, cause = output.joined(passed), passed.effects[0]
            reason = f"a macro may take {cause.path[-1]} from the warehouse when it is compiled"
            advice = f"check the macro's arguments for {change.column}"
            is_named = change.column and word(change.column).search(self._template.raw)
            findings.append(
                Finding(
                    cause=cause,
                    effect="possible",
                    reason=reason,
                    instruction=advice if is_named else None,
                )
            )
        findings += foreign_keys(resource, change, flow.inbox)
        declared = [*definition_findings(resource, change, output, self._project, self._dialect)]
        if any(finding.effect == "breaks" for finding in findings):  # it fails aloud first
            declared = [structs.replace(finding, is_silent=False) for finding in declared]
        reaction = resolver.reader(change, resource, [*findings, *declared])
        if change.event.kind == "rename_table":  # the table itself was asked
            action: Action = (
                "absorb" if change in self._context.collector.keeps_name else "propagate"
            )
            reaction = Reaction(action, reaction.policies_applied, resource)
        elif reaction.action == "absorb" or flow.splits_a_column:
            flow = _absorbing(flow)
            output, declared = flow.output, []
            reaction = reaction._replace(
                policies_applied=reaction.policies_applied[: len(findings)]
            )
            findings = [self._absorbed(finding, change) for finding in findings]
        return _Response(flow, [*findings, *declared], reaction, output)

    def _in_sql(self, flow: EffectFlow, flows: Sequence[EffectFlow]) -> list[Finding]:
        if flow.change.event.kind.endswith("_table") and (direct := [*self._table(flow)]):
            return direct
        found = FindingSearch(flow, flows, self._generated, lambda: self._unedited, self._dialect)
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

    def _absorbed(self, finding: Finding, change: ResolvedEvent) -> Finding:
        advice = None
        if finding.cause.kind == "retyped" and self._lacks_old_type(change):
            advice = f"cast {finding.cause.path[-1]} back to the type that it has today"
        elif self._generated and finding.cause.kind == "renamed":
            advice = f"keep the name {change.column}, which a macro takes from the table"
        elif finding.effect == "possible" or (finding.needs_edit and finding.start < 0):
            advice = finding.instruction
        is_edited = finding.cause.kind != "differs"
        return structs.replace(finding, needs_edit=is_edited, instruction=advice)

    def _lacks_old_type(self, change: ResolvedEvent) -> bool:
        arriving = (m for sent in self._inboxes[change].values() for m in sent.columns.values())
        return change.event.kind == "retype" and (
            change.old_type is None or any(m.kind == "retyped" and not m.is_copy for m in arriving)
        )

    def _table(self, flow: EffectFlow) -> Iterator[Finding]:
        change, resource = flow.change, self._resource
        uid, name = change.node.unique_id, change.node.label
        if uid not in flow.inbox:
            return
        starts = [table.start for table in self._relation.positions.tables if table.relation == uid]
        if not starts and uid not in resource.depends_on:
            return
        cause, is_drop = (
            ColumnEffect("dropped", (PathStep(uid, name),)),
            isinstance(change.event, ev.DropTable),
        )
        is_silent = is_drop and self._introspects and self._template.looks_for_tables()
        reason = f"{name} is {'dropped' if is_drop else f'renamed to {change.spelling}'}"
        yield Finding(
            cause=cause,
            effect="changes" if is_silent else "breaks",
            reason=f"{reason}, and it goes silently empty" if is_silent else reason,
            clause="from",
            start=next(iter(starts), -1),
            is_silent=is_silent,
            needs_edit=True,
            instruction=f"remove it, or let it do without {name}" if is_drop else None,
        )

    def _captures(self, flow: EffectFlow) -> Iterator[Finding]:
        """Names that an added column takes for itself, or makes ambiguous."""
        if not isinstance(flow.change.event, ev.AddColumn):
            return
        for use, cause, _ in captured(flow, self._today):
            is_conflict = use.binding == "conflict"
            outcome = "becomes ambiguous" if is_conflict else "comes to mean the added column"
            yield Finding(
                cause=cause,
                effect="breaks" if is_conflict else "changes",
                reason=f"{use.name} {outcome}",
                column=use.item or use.name,
                clause=use.clause,
                start=use.start,
                needs_edit=True,
            )
        for name, cause in flow.output.certainly("added").items():
            if self._relation.schema.known(name)[1:]:
                what = describe_change(cause, flow.change)
                reason = f"{name} {what}, and it has a column of that name"
                advice = f"leave one of the two columns named {name} out of the select list"
                yield Finding(
                    cause=cause,
                    effect="breaks",
                    reason=reason,
                    column=name,
                    clause="select",
                    instruction=advice,
                )

    def _today(self) -> Relation | None:
        context = self._context
        return None if context.happened else context.graph.relation(self._resource.unique_id)

    def _rewrite(self, responses: Sequence[_Response], own: Sequence[ResolvedEvent]) -> bool:
        resource, collector = self._resource, self._context.collector
        flows = [r.flow for r in responses if r.reaction.action != "veto"]
        flows = [flow for flow in flows if not self._lacks_old_type(flow.change)]
        is_test = isinstance(resource, DataTest)
        if isinstance(resource, DataTest) and resource.generic:
            return True  # its YAML is edited
        if is_test and any(f.cause.kind == "dropped" for r in responses for f in r.findings):
            flows = [flow for flow in flows if flow.change.event.kind != "drop"]
        if self._project.is_installed(resource.package) or not (flows or own):
            return not own
        draft = Draft(
            self._relation, resource.compiled_code or "", self._dialect, flows, self._generated
        )
        result = rewrite(draft, own, self._template, self._lowered, self._today)
        collector.conflicts += [f"In {label(resource)}, {problem}." for problem in result.conflicts]
        for obstacle in result.obstacles:
            collector.obstacle(resource, obstacle)
        if result.splices:
            collector.code.setdefault(resource.unique_id, []).extend(result.splices)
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
        return AlteredGraph(self._context.with_event_columns, alter, {uid}, edited).relation(uid)


def _with_a_check(findings: list[Finding], flow: EffectFlow) -> list[Finding]:
    """Where a name goes into what is not understood, no patch can claim to be complete."""
    gone = [cause for sent in flow.inbox.values() for cause in sent.certainly(*UNBOUND).values()]
    doubt = next((finding for finding in findings if finding.effect == "possible"), None)
    if not gone or doubt is None or any(finding.instruction for finding in findings):
        return findings
    advice = f"check what it makes of {gone[0].path[-1]}"
    return [structs.replace(f, instruction=advice) if f is doubt else f for f in findings]


def _absorbing(flow: EffectFlow) -> EffectFlow:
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
            Finding(cause=f.cause, effect="possible", reason=reason.format(f.cause.path[-1].name))
            for f in findings[:1]
        ]
    if test.generic:
        first = min(broken, key=lambda finding: finding.effect != "breaks")
        column = first.cause.path[-1].column
        return [
            structs.replace(first, clause=None, column=column, changes_rows=False, in_yaml=True)
        ]
    advice = None if test.is_generated else "remove this test, or state it without {}"
    return [
        structs.replace(
            f, instruction=f.instruction or (advice and advice.format(f.cause.path[-1]))
        )
        if f.cause.kind == "dropped" and f.clause != "from"
        else f
        for f in broken
    ]
