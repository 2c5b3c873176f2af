"""Run a simulation: send each event's messages from its node to all readers, upstream first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import product

from msgspec import structs

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.asked_names import AskedNames
from dbt_bcp.evolution.batch_tests import lost_column, reads_a_batch
from dbt_bcp.evolution.collector import EditPlan, ImpactCollector
from dbt_bcp.evolution.contracts_and_configs import definition_findings, mentions
from dbt_bcp.evolution.decisions import PolicyResolver, Reaction
from dbt_bcp.evolution.dependents import dependent_findings, states_the_constraint
from dbt_bcp.evolution.event_resolution import (
    first_message,
    misspelling,
    resolve,
    unknown_column,
    unknown_types,
    with_event_columns,
)
from dbt_bcp.evolution.field_events import unknown_field
from dbt_bcp.evolution.findings import Finding, describe_change, result_may_differ, yaml_finding
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.listed_values import refusals
from dbt_bcp.evolution.messages import UNBOUND, Message, ResolvedEvent, effect_on, strongest
from dbt_bcp.evolution.other_targets import uncompiled_readers
from dbt_bcp.evolution.own_columns import effect_on_rows
from dbt_bcp.evolution.policies import DEFAULT_POLICY, Policies
from dbt_bcp.evolution.readers import Readers, readers_in
from dbt_bcp.evolution.rewriting.adaptation import new_names
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.stored_rows import other_stored_rows, with_rows_of
from dbt_bcp.evolution.visit import Inboxes, SimulationContext, Visit
from dbt_bcp.evolution.yaml_readers import yaml_readers
from dbt_bcp.graph.graph import Graph
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import Resource
from dbt_bcp.rules.render.schema_test import SCHEMA_TEST

_ON_ONE_COLUMN = ("not_null", "unique", "accepted_values")

Visitor = Callable[[SimulationContext, Node | DataTest, Inboxes], Visit]


def run(
    graph: Graph,
    scenario: Scenario,
    *,
    happened: bool = False,
    absorbed: Mapping[str, Collection[str]] | None = None,
    visit: Visitor = Visit,
) -> EditPlan:
    """Simulate a scenario. With `happened`, the graph is the state after its events, not before.

    `absorbed` gives, by model, the nodes whose events are known to leave its output as it was.
    """
    project = graph.project
    policies = Policies(project, scenario.policies, scenario.policy)
    policies.check_columns(graph)
    changes = resolve(graph, scenario.events, happened)
    readers, collector = readers_in(project), ImpactCollector(project)
    order = readers.in_order(change.node.unique_id for change in changes)
    widened = with_event_columns(graph, changes, frozenset(order), happened)
    resolver = PolicyResolver(policies, scenario.answers)
    asked_names = AskedNames(widened, order)
    context = SimulationContext(graph, widened, asked_names, resolver, collector, happened)
    walk = _Walk(context, readers, visit)
    for uid in order:
        if node := project.nodes.get(uid):
            walk.discard(uid, (absorbed or {}).get(uid, ()))
            walk.node(node, [change for change in changes if change.node is node])
            walk.inlined(node)
    batch_tests = [uid for uid, test in project.tests.items() if reads_a_batch(test)]
    for uid in dict.fromkeys((*order, *batch_tests)):
        if uid in project.tests:
            walk.test(project.tests[uid])
    for change in changes:
        walk.dependents(change)
        walk.without_edges(change)
        if not (happened or change.is_attested or change in collector.mentioned):
            _refuse_if_unlisted(graph, change)
    asked = (project.nodes, project.tests, project.exposures, project.unit_tests)
    known = {uid for each in (*asked, project.semantic_models, project.metrics) for uid in each}
    if unknown := [key for key in scenario.answers if key.rpartition("@")[2] not in known]:
        advice = Phrase("Copy its key from a report.", page="Remove it under Questions.")
        raise BcpError(f"The answer {unknown[0]!r} is to no decision. {advice}")
    plan = collector.plan(changes, happened)
    hints = filter(None, (misspelling(graph, changes[i]) for i in plan.simulation.unmentioned))
    notes = (*plan.simulation.notes, *hints, *unknown_types(changes))
    return structs.replace(plan, simulation=structs.replace(plan.simulation, notes=notes))


def _refuse_if_unlisted(graph: Graph, change: ResolvedEvent) -> None:
    assert isinstance(change.event, ev.ColumnEvent)
    schema = graph.relation(change.node.unique_id).schema
    if change.within and schema.known(change.within[0]):
        if error := unknown_field(graph, change):
            raise error
    elif not schema.is_open:
        raise unknown_column(graph, change, next(iter(change.within), change.event.column))


class _Walk:
    """Visits each resource once, and holds the messages that wait for it until then."""

    def __init__(self, context: SimulationContext, readers: Readers, visit: Visitor) -> None:
        self._context, self._readers, self._visit = context, readers, visit
        self._graph, self._collector = context.graph, context.collector
        self._project = context.graph.project
        self._inboxes: dict[str, dict[ResolvedEvent, dict[str, Message]]] = {}

    def discard(self, reader: str, origins: Collection[str]) -> None:
        """Drop what these nodes' events say of a reader's data. A lost promise still arrives."""
        inboxes = self._inboxes.get(reader, {})
        for change in [*inboxes]:
            if change.node.unique_id in origins and change.event.kind != "constraint":
                del inboxes[change]

    def node(self, node: Node, own: Sequence[ResolvedEvent]) -> None:
        """Handle the messages that arrived at a node, then the events that are on it (`own`)."""
        inboxes, is_edited = self._inboxes.pop(node.unique_id, {}), True
        to_make = [] if self._context.happened or node.is_raw else own
        outputs: Mapping[ResolvedEvent, Message] = {}
        if node.is_raw:  # it is the same table as the node that sent these
            outputs = {change: next(iter(inbox.values())) for change, inbox in inboxes.items()}
            for change, message in outputs.items():
                self._definitions(change, node, message)
        elif inboxes or to_make:
            outputs, is_edited = self._visit(self._context, node, inboxes).run(to_make)
        for change, message in outputs.items():
            if message:
                self._send(change, node, message.through(node))
        for change in own:
            self._send(change, node, self._originate(change, is_edited))

    def inlined(self, node: Node) -> None:
        """An ephemeral model is never built, so it is its readers that fail in its place."""
        if node.materialized == "ephemeral":
            return
        failing = self._collector.failing
        causes = {
            c: cause for uid in node.injected_ctes for c, cause in failing.get(uid, {}).items()
        }
        for change, cause in causes.items():
            if change not in failing.get(node.unique_id, {}):
                reason = f"it inlines {cause.path[-1].name}, which breaks"
                found = [Finding(cause, "breaks", "affected_input", reason, clause="from")]
                reaction = self._context.resolver.reader(change, node, found)
                self._collector.record(change, node, found, reaction._replace(action="propagate"))

    def test(self, test: DataTest) -> None:
        inboxes, arrived = {}, self._inboxes.pop(test.unique_id, {})
        if reads_a_batch(test):
            broken = self._broken_in_a_batch(test)
            arrived = {change: inbox for change, inbox in arrived.items() if change not in broken}
        renames = {change: inbox for change, inbox in arrived.items() if change.new_name}
        if renames and test.generic and test.compiled_code and not _reads_one_column(test):
            relation = self._context.with_event_columns.relation(test.unique_id)
            dialect = self._graph.dialect
            flows = [EffectFlow(relation, dialect, c, inbox) for c, inbox in renames.items()]
            draft = Draft(relation, Template.of(test, self._project), dialect, flows)
            self._collector.new_names[test.unique_id] = new_names(draft)
        for change, inbox in arrived.items():
            if found := [*_in_thresholds(test, change, inbox)]:
                self._record_follower(change, test, test.subject, found)
            findings = self._without_sql(test, change, inbox)
            if findings is None:
                inboxes[change] = inbox
            elif findings:
                self._record_follower(change, test, test.subject, findings)
        if inboxes:
            self._visit(self._context, test, inboxes).run()

    def _broken_in_a_batch(self, test: DataTest) -> set[ResolvedEvent]:
        """Records the events that take a column from it, on any kind of run, and returns them."""
        broken = set()
        for change, sent in self._collector.sent.items():
            if found := lost_column(test, change, sent, self._context.with_event_columns):
                self._record_follower(change, test, test.subject, [found])
                broken.add(change)
        return broken

    def dependents(self, change: ResolvedEvent) -> None:
        sent = self._collector.sent.get(change, {})
        for resource, findings in dependent_findings(self._project, change, sent):
            if findings:
                last = findings[0].cause.path[-1].unique_id
                subject = last if findings[0].in_yaml else None
                self._record_follower(change, resource, subject, findings)

    def without_edges(self, change: ResolvedEvent) -> None:
        """The readers that this compile's graph does not show."""
        sent = self._collector.sent.get(change, {})
        in_yaml = yaml_readers(self._project, change, sent, change in self._collector.keeps_name)
        for resource, finding in (*uncompiled_readers(self._project, change, sent), *in_yaml):
            reaction = Reaction("propagate", [DEFAULT_POLICY], resource)
            self._collector.record(change, resource, [finding], reaction)
            self._collector.mentioned.add(change)

    def _record_follower(
        self, change: ResolvedEvent, resource: Resource, uid: str | None, found: list[Finding]
    ) -> None:
        """`uid` is the node that the test or resource is on."""
        subject = self._project.nodes.get(uid or "")
        reaction = self._context.resolver.follower(change, resource, subject, found)
        self._collector.record(change, resource, found, reaction)
        if found[0].needs_edit:
            self._collector.mentioned.add(change)

    def _send(self, change: ResolvedEvent, node: Node, message: Message) -> None:
        uid = node.unique_id
        self._collector.sent.setdefault(change, {})[uid] = message
        for reader in (*self._readers(uid), *self._readers.twins(uid)):
            self._inboxes.setdefault(reader, {}).setdefault(change, {})[uid] = message

    def _originate(self, change: ResolvedEvent, is_edited: bool) -> Message:
        """Record the findings on the event's own node, and return the message that it sends."""
        node, graph = change.node, self._graph
        message = first_message(change, graph.dialect)
        cause = strongest(message.effects) or effect_on(node, "renamed")
        if not node.is_raw:
            rows = effect_on_rows(graph.relation(node.unique_id), change)
            message = message.joined(Message(rows=rows))
        stored = other_stored_rows(node, change, message, self._project)
        message = with_rows_of(stored, message)
        is_made_here = node.resource_type != "source" and not self._context.happened
        is_made_here &= change.event.kind != "constraint"
        needs_person = isinstance(change.event, ev.DropTable) or (
            node.is_raw
            and (change.within or change.event.kind not in ("drop", "rename", "rename_table"))
        )
        itself = Finding(
            cause,
            "changes",
            "event_target",
            "the event is on it",
            column=".".join(change.path) or None,
            needs_edit=is_made_here,
            instruction=str(change.event) if is_made_here and needs_person else None,
        )
        findings = [itself, *stored, *definition_findings(node, change, message, self._graph)]
        reaction = self._context.resolver.origin(change, node, findings)
        if isinstance(change.event, ev.RenameTable) and self._keeps_name(change, reaction.action):
            self._collector.keeps_name.add(change)
            reaction = reaction._replace(action="absorb")
        if not is_made_here and reaction.action not in ("veto", "ask"):
            findings = findings[1:]
            reaction = reaction._replace(policies=reaction.policies[1:])
        self._collector.record(change, node, findings, reaction, not is_edited)
        if any(finding.in_yaml for finding in findings):
            self._collector.mentioned.add(change)
        return message

    def _keeps_name(self, change: ResolvedEvent, action: str) -> bool:
        """Whether a renamed table keeps its name in dbt. One reader that objects is enough."""
        node, project = change.node, self._project
        readers = [project.nodes[uid] for uid in project.children(node.unique_id)]
        return (
            action == "absorb"
            or node.identifier.lower() != node.name.lower()
            or any(project.is_installed(reader.package) for reader in readers)
            or any(self._context.resolver.blocks(change, reader) for reader in readers)
        )

    def _definitions(self, change: ResolvedEvent, node: Node, message: Message) -> None:
        if found := [*definition_findings(node, change, message, self._graph)]:
            reaction = self._context.resolver.origin(change, node, found)
            self._collector.record(change, node, found, reaction)

    def _without_sql(
        self, test: DataTest, change: ResolvedEvent, inbox: Mapping[str, Message]
    ) -> list[Finding] | None:
        """A generic test's findings where its arguments tell them; None where its SQL must."""
        if not test.generic:
            return None
        own = inbox.get(test.subject or "", Message())
        if change.node.unique_id in inbox and isinstance(change.event, ev.RenameTable):
            return []
        if states_the_constraint(test, change, self._graph.dialect) and own:
            advice = f"remove or relax it, as {change.node.label} no longer promises it"
            reason, lost = "it states what no longer holds", own.effects[0]
            return [Finding(lost, "changes", "constraint_lost", reason, instruction=advice)]
        if change.node.unique_id in inbox and isinstance(change.event, ev.DropTable):
            return None
        is_plain, own = _reads_one_column(test), own.with_fields()
        for column in map(self._graph.dialect.normalize, _columns_named_by(test)):
            if (cause := own.columns.get(column)) and cause.kind in UNBOUND:
                return [yaml_finding(cause, f"{column} {describe_change(cause, change)}", column)]
        is_listing = test.generic == "accepted_values" and not test.overridden
        if isinstance(change.event, ev.AddValues) and is_listing and cause and cause.is_copy:
            return refusals(test, change.event, cause)
        if not is_plain and test.compiled_code:
            return None
        if not is_plain:
            stated = [test.column_name, test.where, test.arguments]
            for name, found in (i for m in inbox.values() for i in m.with_fields().columns.items()):
                if found.kind in UNBOUND and mentions(stated, name):
                    advice = f"check its use of {name}, or run `dbt compile` and this again"
                    cause = found.doubted()
                    finding = yaml_finding(cause, f"{name} {describe_change(cause, change)}", name)
                    return [structs.replace(finding, needs_edit=True, instruction=advice)]
        cause = strongest([cause, *(m.rows or m.others for m in inbox.values())])
        return [result_may_differ(cause)] if cause and cause.kind != "added" else []


def _in_thresholds(
    test: DataTest, change: ResolvedEvent, inbox: Mapping[str, Message]
) -> Iterator[Finding]:
    """dbt puts these around the compiled SQL, where they can read its columns."""
    stated = {"fail_calc": test.fail_calc}
    stated |= {key: test.unrendered_config.get(key) for key in ("error_if", "warn_if")}
    messages = inbox.values() if test.has_threshold else ()
    gone = [each for sent in messages for each in sent.with_fields().having(*UNBOUND).items()]
    for (name, cause), (key, text) in product(gone, stated.items()):
        if text and mentions(text, name):
            reason = f"{name} {describe_change(cause, change)}"
            finding = yaml_finding(cause.doubted(), reason, name)
            advice = f"check the use of {name} in its `{key}`"
            yield structs.replace(finding, needs_edit=True, instruction=advice)


def _columns_named_by(test: DataTest) -> list[str]:
    """The column that it stands on, or those that a generated test of the schema names."""
    if test.generic != SCHEMA_TEST or test.arguments.get("demand") == "lacks":
        return [test.column_name or ""]
    return [*test.arguments.get("columns", ()), *test.arguments.get("ignoring", ())]


def _reads_one_column(test: DataTest) -> bool:
    """Whether it is a built-in test, such as `not_null`, of one column and with no `where`."""
    is_built_in = test.generic in _ON_ONE_COLUMN and not (test.overridden or test.where)
    return is_built_in and (test.column_name or "").isidentifier()
