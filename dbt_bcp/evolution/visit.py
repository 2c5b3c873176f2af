"""Handle the events that arrive at one model, snapshot or test: find, decide, rewrite."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

from msgspec import structs

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.asked_names import AskedNames
from dbt_bcp.evolution.collector import ImpactCollector
from dbt_bcp.evolution.compared_names import left_in_jinja, renamed_exceptions
from dbt_bcp.evolution.contracts_and_configs import definition_findings, foreign_keys
from dbt_bcp.evolution.decisions import PolicyResolver, Reaction
from dbt_bcp.evolution.event_resolution import as_announced
from dbt_bcp.evolution.event_times import EVENT_TIME, period_findings
from dbt_bcp.evolution.findings import Finding, FindingSearch, result_may_differ, split_column
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.listed_columns import (
    emptied_lists,
    moved_columns,
    relisted_rows,
    unplaced_adds,
)
from dbt_bcp.evolution.listings import listings
from dbt_bcp.evolution.messages import (
    UNBOUND,
    ColumnEffect,
    Message,
    ResolvedEvent,
    effect_on,
    schema_after,
)
from dbt_bcp.evolution.name_clashes import clashes_of_a_rename, clashes_of_an_add
from dbt_bcp.evolution.namesakes import namesake_reads
from dbt_bcp.evolution.other_targets import unrenamed_stand_ins
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.made_up_names import names_shown
from dbt_bcp.evolution.rewriting.placement import Template, word
from dbt_bcp.evolution.rewriting.rewrite import rewrite
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.evolution.stored_rows import other_stored_rows, with_rows_of
from dbt_bcp.evolution.stray_uses import stray_findings
from dbt_bcp.evolution.type_checks import type_doubts, with_type_check
from dbt_bcp.evolution.uncompiled_uses import (
    generated_uses,
    hidden_findings,
    introspected,
    left_to_a_macro,
    unseen_findings,
)
from dbt_bcp.evolution.unread_parents import unread_parents
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.graph.looked_up import looked_up
from dbt_bcp.graph.schema import is_unnamed
from dbt_bcp.graph.stray_names import StrayNames
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import DataTest, Node

Inboxes = Mapping[ResolvedEvent, Mapping[str, Message]]

_BY_NAME = ("ambiguous_column", "different_column", "join_key_lost", "uneven_branches")
_CAPTURED = (("changes", "different_column"), ("changes", "shifted_positions"))


@dataclass(frozen=True)
class SimulationContext:
    """What all visits of one simulation share."""

    graph: Graph  # as the project is
    with_event_columns: Graph  # with every column that an event is about
    asked_names: AskedNames
    resolver: PolicyResolver
    collector: ImpactCollector
    happened: bool


@dataclass(frozen=True)
class _Response:
    """What one event does to the resource, once its policies are applied."""

    flow: EffectFlow
    findings: list[Finding]
    reaction: Reaction
    output: Message


class Visit:
    """One resource, with the messages of each event that reaches it, by their senders."""

    def __init__(
        self, context: SimulationContext, resource: Node | DataTest, inboxes: Inboxes
    ) -> None:
        self._context, self._resource, self._inboxes = context, resource, inboxes
        self._project, self._dialect = context.graph.project, context.graph.dialect
        self._graph = as_announced(context.graph, context.with_event_columns, resource, inboxes)
        self._relation = self._graph.relation(resource.unique_id)
        self._template = Template.of(resource, self._project)
        self._strays = StrayNames(self._relation, resource.compiled_code or "", self._dialect)
        self._keeps_made_up_names: set[ResolvedEvent] = set()
        self._introspects = provenance(resource, self._project).introspects
        self._generated = (
            generated_uses(self._relation, self._template, inboxes) if self._introspects else {}
        )
        self._looked_up = looked_up(resource, self._project)
        self._lookups = column_lookups(resource, self._project)
        self._lists = (
            listings(self._relation, self._template, self._lookups) if self._introspects else []
        )

    def run(self, own: Sequence[ResolvedEvent] = ()) -> tuple[dict[ResolvedEvent, Message], bool]:
        """The messages to send on, and whether the SQL could be edited. `own` are events on it."""
        collector, resource = self._context.collector, self._resource
        items = {(use.query, use.item): how for use, how in self._generated.items()}
        flows = [
            EffectFlow(
                self._relation, self._dialect, c, inbox, items, by_type=self._looked_up.by_type
            )
            for c, inbox in self._inboxes.items()
        ]
        responses = [self._respond(flow, flows) for flow in flows]
        is_edited = self._rewrite(responses, own)
        edits = [edit for r in responses for finding in r.findings for edit in finding.edits]
        edits += collector.code.get(resource.unique_id, ())
        responses = [self._with_stored_rows(self._with_names_left(r, edits)) for r in responses]
        for response in responses:
            change, findings = response.flow.change, response.findings
            collector.record(change, resource, findings, response.reaction, not is_edited)
            if self._is_mentioned(response):
                collector.mentioned.add(change)
        is_doubted = any(f.effect == "possible" for r in responses for f in r.findings)
        if is_doubted and (why := self._relation.opaque):
            collector.not_analysed(resource, why, asks=not self._context.happened)
        return {r.flow.change: self._without_kept_names(r) for r in responses}, is_edited

    def _with_names_left(self, response: _Response, edits: Sequence[Splice]) -> _Response:
        """With the names in Jinja that the edits leave. Nobody knows what such a name decides."""
        resource, flow, lookups = self._resource, response.flow, self._lookups
        if isinstance(resource, DataTest) and resource.is_generated:
            return response
        if getattr(resource, "generic", None) and any(f.needs_edit for f in response.findings):
            in_macros = [each for each in lookups.compared if each.macro]  # its YAML is edited
            lookups = structs.replace(lookups, compared=in_macros)
        if not (left := [*dict.fromkeys(left_in_jinja(lookups, flow, edits))]):
            return response
        return self._with_doubted_rows(response, left)

    def _with_stored_rows(self, response: _Response) -> _Response:
        resource, change = self._resource, response.flow.change
        if isinstance(resource, DataTest) or response.reaction.action == "veto":
            return response
        found = other_stored_rows(resource, change, response.output, self._project)
        return self._with_doubted_rows(response, found) if found else response

    def _with_doubted_rows(self, response: _Response, found: list[Finding]) -> _Response:
        """With findings that ask for no decision, but may give the readers other rows."""
        flow, reaction = response.flow, response.reaction
        added = self._context.resolver.follower(flow.change, self._resource, None, found).policies
        return _Response(
            flow,
            [*response.findings, *found],
            reaction._replace(policies=[*reaction.policies, *added]),
            with_rows_of(found, response.output),
        )

    def _is_mentioned(self, response: _Response) -> bool:
        """Whether the event's column is named or matched by name, and not just carried along."""
        flow, change, context = response.flow, response.flow.change, self._context
        uses = (*self._relation.uses, *self._relation.positions.fields)
        if any(use.name.lower() == (change.column or "").lower() and flow.use(use) for use in uses):
            return True
        if change.is_attested or not context.graph.relation(change.node.unique_id).schema.is_open:
            return False
        if any(f.code in _BY_NAME or f.clause == EVENT_TIME for f in response.findings):
            return True
        if flow.absorbs != "all":
            return False
        name, unabsorbed = change.column or "", flow.absorbing("none")  # no reader hears of it
        is_asked = name in context.asked_names.of(self._relation.id, name)
        return (is_asked and name in unabsorbed.output.columns) or bool(self._namesakes(unabsorbed))

    def _without_kept_names(self, response: _Response) -> Message:
        """To its readers, `sum(total) as "sum(amount)"` is the column that it was."""
        output, arriving = response.output, response.flow.names
        is_kept = response.flow.change in self._keeps_made_up_names
        if not is_kept or any(map(is_unnamed, arriving)):
            return output
        kept = set(filter(is_unnamed, output.having("renamed")))
        columns = {name: cause for name, cause in output.columns.items() if name not in kept}
        return Message(columns, output.rows, output.others)

    def _respond(self, flow: EffectFlow, flows: Sequence[EffectFlow]) -> _Response:
        resource, change, resolver = self._resource, flow.change, self._context.resolver
        strays = list(stray_findings(flow, self._strays))
        if not self._context.happened:
            strays += clashes_of_a_rename(flow, lambda: self._unedited)
        hidden = list(hidden_findings(resource, flow, self._project))
        hidden += unrenamed_stand_ins(resource, flow, self._project)
        unread = list(unread_parents(resource, flow, self._project))
        unread += period_findings(resource, flow, self._project)
        findings = [*self._in_sql(flow, flows), *strays, *hidden, *(found for found, _ in unread)]
        split = flow.split
        still_runs = not any(finding.effect == "breaks" for finding in findings)
        findings += [split_column(split, change)] if split and still_runs else []
        namesakes = self._namesakes(flow)
        findings += namesakes
        if self._introspects and still_runs:
            findings += left_to_a_macro(resource, flow, self._generated)
        unplaced = [*unplaced_adds(resource, self._lists, flow)]
        if self._looked_up.decides_rows and not any(f.code == "rows_change" for f in unplaced):
            unplaced += relisted_rows(self._lists, flow)
        findings += [*unplaced, *emptied_lists(self._lists, flow, flows)]
        findings += moved_columns(self._lists, flow, self._context.graph)
        if isinstance(resource, DataTest):
            findings = _of_a_test(resource, findings)
            findings = _with_types_of_a_test(resource, findings, flow, flows)
            subject = self._project.nodes.get(resource.subject or "")
            reaction = resolver.follower(change, resource, subject, findings)
            return _Response(_absorbing(flow) if split else flow, findings, reaction, Message())
        output = reduce(Message.joined, (passed for _, passed in unread), flow.output)
        output = reduce(lambda sent, passed: passed.joined(sent), namesakes.values(), output)
        deciding = [*strays, *(found for found in hidden if found.column and not found.needs_edit)]
        if change.event.kind in ("add", "rename") and all(f.effect != "breaks" for f in findings):
            deciding += (f for f in findings if (f.effect, f.code) in _CAPTURED)
        deciding += (f for f in unplaced if f.code not in ("contract_mismatch", "stale_table"))
        if deciding:  # nobody knows what the name decides
            output = output.joined(Message(rows=deciding[0].cause.become("differs").doubted()))
        if self._introspects and (passed := introspected(flow, self._template, self._lists)):
            output = output.joined(passed)
            findings.append(self._taken_by_a_macro(passed.effects[0], change))
        findings += renamed_exceptions(self._lookups, flow)
        findings += foreign_keys(resource, change, flow.inbox)
        declared = self._declared(resource, change, output)
        if any(finding.effect == "breaks" for finding in findings):  # an error comes first
            declared = [structs.replace(finding, is_silent=False) for finding in declared]
        reaction = resolver.reader(change, resource, [*findings, *declared])
        if change.event.kind == "rename_table":  # decided once, at the renamed table
            keeps_name = change in self._context.collector.keeps_name
            reaction = reaction._replace(action="absorb" if keeps_name else "propagate")
        elif reaction.action == "absorb" or split:
            # Until the patch is applied, a split column gives the readers other values.
            unpatched = Message(output.having("differs"), output.rows)
            passed = unpatched if split and still_runs else Message()
            doubts = type_doubts(findings, flow, flows)
            doubts += _retyped_in_a_contract(declared)
            if doubts:  # the cast back settles them
                findings += (structs.replace(doubt, instruction=None) for doubt in doubts)
                policies = resolver.reader(change, resource, findings).policies
                reaction = reaction._replace(policies=policies)
            return self._absorb(_Response(flow, findings, reaction, passed), namesakes.keys())
        checked = [*with_type_check(findings, flow, flows), *declared]
        if len(checked) > len(reaction.policies):  # a doubt decides nothing, but has a policy
            reaction = reaction._replace(
                policies=resolver.reader(change, resource, checked).policies
            )
        return _Response(flow, checked, reaction, output)

    def _declared(self, node: Node, change: ResolvedEvent, output: Message) -> list[Finding]:
        return [*definition_findings(node, change, output, self._context.graph)]

    def _taken_by_a_macro(self, cause: ColumnEffect, change: ResolvedEvent) -> Finding:
        reason = f"a macro may take {cause.path[-1]} from the warehouse when it is compiled"
        is_checked = self._lists and cause.kind == "added"  # by `unplaced_adds`
        is_named = change.column and word(change.column).search(self._template.raw)
        advice = f"check the macro's arguments for {change.column}"
        found = Finding(cause, "possible", "not_analysed", reason)
        return structs.replace(found, instruction=advice) if is_named and not is_checked else found

    def _absorb(self, response: _Response, namesakes: Set[Finding]) -> _Response:
        """The response of a node that hides the change from its readers."""
        flow, reaction = _absorbing(response.flow), response.reaction
        moot = namesakes - self._namesakes(flow).keys()
        pairs = zip(response.findings, reaction.policies, strict=False)
        kept = [(finding, policy) for finding, policy in pairs if finding not in moot]
        return _Response(
            flow,
            [self._absorbed(finding, flow.change) for finding, _ in kept],
            reaction._replace(policies=[policy for _, policy in kept]),
            flow.output.joined(response.output).joined(flow.unabsorbable()),
        )

    def _namesakes(self, flow: EffectFlow) -> dict[Finding, Message]:
        context = self._context
        return dict(namesake_reads(flow, context.asked_names, self._dialect, context.happened))

    def _in_sql(self, flow: EffectFlow, flows: Sequence[EffectFlow]) -> list[Finding]:
        if flow.change.event.kind.endswith("_table") and (direct := [*self._table_findings(flow)]):
            return direct
        found = FindingSearch(flow, flows, self._generated, lambda: self._unedited, self._dialect)
        findings = [*map(self._if_stored, clashes_of_an_add(flow, self._before_events)), *found]
        if not isinstance(self._resource, DataTest) or not self._resource.generic:
            findings += unseen_findings(self._resource, flow, self._template)
        return _with_manual_check(
            [self._if_filled_with_null(finding) for finding in findings], flow
        )

    def _if_stored(self, finding: Finding) -> Finding:
        """Most warehouses let a subquery repeat a name, and no table."""
        own = self._resource
        is_stored = (
            own.stores_failures if isinstance(own, DataTest) else own.materialized != "ephemeral"
        )
        if is_stored or finding.code != "duplicate_column" or finding.needs_edit:
            return finding
        return structs.replace(finding, effect="possible", instruction=None)

    def _if_filled_with_null(self, finding: Finding) -> Finding:
        """A macro that prints NULL for a missing column has a list, which a person must edit."""
        use = next((use for use in self._generated if use.start == finding.start), None)
        if use is None or not finding.is_silent:
            return finding
        reason = f"{finding.reason}: a macro puts NULL in the place of {use.name}"
        advice = f"adapt the list of columns from which the macro takes {use.name}"
        return structs.replace(finding, reason=reason, instruction=advice, needs_edit=True)

    def _absorbed(self, finding: Finding, change: ResolvedEvent) -> Finding:
        """The finding in a node that hides the change from its readers, as by `new as old`."""
        advice = None
        if (finding.cause.kind == "retyped" or finding.cause.reshapes) and self._lacks_old_type(
            change
        ):
            advice = f"cast {finding.cause.path[-1]} back to the type that it has today"
        elif self._generated and finding.cause.kind == "renamed":
            advice = f"keep the name {change.column}, which a macro takes from the table"
        elif self._lists and finding.cause.kind == "added" and not finding.cause.is_certain:
            advice = finding.instruction or f"leave {change.column} out of the macro's list"
        elif (
            finding.effect == "possible"
            or (finding.needs_edit and finding.start < 0)
            or (change.within and finding.code == "missing_column")
            or (self._generated and finding.code == "uneven_branches")
        ):
            advice = finding.instruction
        is_edited = finding.needs_edit or finding.cause.kind != "differs"
        return structs.replace(finding, needs_edit=is_edited, instruction=advice)

    def _lacks_old_type(self, change: ResolvedEvent) -> bool:
        """Whether the type to cast back to is unknown, as for `amount * 2` of a retyped amount."""
        arriving = (e for sent in self._inboxes[change].values() for e in sent.columns.values())
        is_computed = any(effect.kind == "retyped" and not effect.is_copy for effect in arriving)
        is_unknown = change.old_type is None or is_computed or bool(change.within)
        return change.event.kind == "retype" and is_unknown

    def _table_findings(self, flow: EffectFlow) -> Iterator[Finding]:
        change, resource = flow.change, self._resource
        uid, name = change.node.unique_id, change.node.label
        if uid not in flow.inbox:
            return
        starts = [table.start for table in self._relation.positions.tables if table.relation == uid]
        if not starts and uid not in resource.depends_on:
            return
        is_drop = isinstance(change.event, ev.DropTable)
        is_silent = is_drop and self._introspects and self._template.looks_for_tables()
        reason = f"{name} is {'dropped' if is_drop else f'renamed to {change.spelling}'}"
        yield Finding(
            effect_on(change.node, "dropped"),
            "changes" if is_silent else "breaks",
            "missing_table",
            f"{reason}, and it goes silently empty" if is_silent else reason,
            clause="from",
            start=next(iter(starts), -1),
            is_silent=is_silent,
            needs_edit=True,
            instruction=f"remove it, or let it do without {name}" if is_drop else None,
        )

    def _before_events(self) -> Relation | None:
        """The node as it is today, when even an open input lacks a column that is to be added."""
        context, uid = self._context, self._resource.unique_id

        def alter(relation: Relation) -> Relation:
            sent = (inbox[relation.id] for inbox in self._inboxes.values() if relation.id in inbox)
            added = {name for message in sent for name in message.certainly("added")}
            unknown = {name for name in added if not relation.schema.known(name)}
            return (
                replace(relation, schema=relation.schema.without(unknown)) if unknown else relation
            )

        return None if context.happened else AlteredGraph(context.graph, alter, {uid}).relation(uid)

    def _rewrite(self, responses: Sequence[_Response], own: Sequence[ResolvedEvent]) -> bool:
        """Collect the edits of the SQL. False if some were needed and none could be made."""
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
        draft = Draft(self._relation, self._template, self._dialect, flows, self._generated)
        shown = partial(names_shown, self._context.graph, resource.unique_id)
        is_by_hand = any(
            f.instruction and not f.in_yaml and f.clause != "history"
            for r in responses
            for f in r.findings
        )
        result = rewrite(draft, own, self._lowered, self._before_events, shown, is_by_hand)
        collector.conflicts += [f"In {resource.label}, {problem}." for problem in result.conflicts]
        for obstacle in result.obstacles:
            collector.obstacle(resource, obstacle)
        if result.splices:
            collector.code.setdefault(resource.unique_id, []).extend(result.splices)
            if draft.made_up and not result.obstacles:
                self._keeps_made_up_names.update(flow.change for flow in flows)
        return not result.obstacles or bool(result.splices)

    @cached_property
    def _unedited(self) -> Relation:
        return self._lowered(None)

    def _lowered(self, sql: str | None) -> Relation:
        """The node over its inputs as the events leave them."""
        uid = self._resource.unique_id

        def alter(relation: Relation) -> Relation:
            sent = [(c, i[relation.id]) for c, i in self._inboxes.items() if relation.id in i]
            if not sent:
                return relation
            return replace(relation, schema=schema_after(relation.schema, sent))

        edited = {} if sql is None else {uid: sql}
        return AlteredGraph(self._graph, alter, {uid}, edited).relation(uid)


def _with_manual_check(findings: list[Finding], flow: EffectFlow) -> list[Finding]:
    """Ask for a check by hand where a dropped or renamed column enters code not understood."""
    messages = (sent.with_fields() for sent in flow.inbox.values())
    gone = [cause for sent in messages for cause in sent.certainly(*UNBOUND).values()]
    doubts = (f for f in findings if f.effect == "possible" and not flow.is_inherited(f.cause))
    doubt = next(doubts, None)
    if not gone or doubt is None or any(finding.instruction for finding in findings):
        return findings
    advice = f"check what it makes of {gone[0].path[-1]}"
    return [structs.replace(f, instruction=advice) if f is doubt else f for f in findings]


def _retyped_in_a_contract(declared: Sequence[Finding]) -> list[Finding]:
    """The contract fails until the cast back is made. That edit is in the SQL, not in the YAML."""
    found = (f for f in declared if (f.code, f.cause.kind) == ("contract_mismatch", "retyped"))
    return [structs.replace(finding, in_yaml=False) for finding in found]


def _absorbing(flow: EffectFlow) -> EffectFlow:
    """Aliases keep an old name where they can; a star is spelled out only if they cannot."""
    if flow.change.event.kind == "rename":
        by_aliases = flow.absorbing("items")
        if not by_aliases.output.with_fields().certainly("renamed") and not by_aliases.split:
            return by_aliases
    return flow.absorbing("all")


def _of_a_test(test: DataTest, findings: list[Finding]) -> list[Finding]:
    """A generic test gets one finding, as nobody wrote its SQL. Other data is only `possible`."""
    broken = [finding for finding in findings if finding.needs_edit]
    broken = broken or [finding for finding in findings if finding.instruction and not test.generic]
    if not broken:
        return [result_may_differ(finding.cause) for finding in findings[:1]]
    if test.generic:
        first = min(broken, key=lambda finding: finding.effect != "breaks")
        column = first.cause.path[-1].column
        return [
            structs.replace(first, clause=None, column=column, changes_rows=False, in_yaml=True)
        ]
    return broken if test.is_generated else [_with_advice_to_remove(f) for f in broken]


def _with_types_of_a_test(
    test: DataTest, findings: list[Finding], flow: EffectFlow, flows: Sequence[EffectFlow]
) -> list[Finding]:
    if not test.generic:
        return with_type_check(findings, flow, flows)
    doubts = () if test.is_generated else type_doubts(findings, flow, flows)
    return [structs.replace(f, clause=None, start=-1, in_yaml=True) for f in doubts] or findings


def _with_advice_to_remove(finding: Finding) -> Finding:
    if finding.cause.kind != "dropped" or finding.clause == "from" or finding.instruction:
        return finding
    advice = f"remove this test, or state it without {finding.cause.path[-1]}"
    return structs.replace(finding, instruction=advice)
