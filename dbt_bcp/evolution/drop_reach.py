"""What a drop reaches: the simulation itself, less the work that cannot change who is reached.

That is the patch, and the findings in a model behind a break. dbt skips such a model, so it counts
whatever its SQL says. Its message still travels, and decides which tests and exposures count.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from dbt_bcp.evolution.events import DropColumn, DropTable
from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import Message, ResolvedEvent
from dbt_bcp.evolution.policies import Policies
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.evolution.results import Impact
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.evolution.stale import fails_in_a_build
from dbt_bcp.evolution.visit import Inboxes, SimulationContext, Visit
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project, reach


class DropReach(Struct, frozen=True, kw_only=True):
    """Sets of unique_ids, of every kind of resource but the dropped table itself."""

    reached: frozenset[str] = frozenset()  # with an impact, or behind a break
    direct: frozenset[str] = frozenset()  # those that read the table
    possible: frozenset[str] = frozenset()  # those that are not certain to be reached
    unblocked: frozenset[str] = frozenset()  # those that it gets to if each veto stops it
    blockers: frozenset[str] = frozenset()  # the nodes at which it is then stopped


def drop_reach(graph: Graph, policies: Policies, event: DropColumn | DropTable) -> DropReach:
    """`event` names its node by unique_id. Raises `BcpError` where `simulate` would."""
    project, readers = graph.project, readers_in(graph.project)
    table = frozenset((event.node, *readers.twins(event.node)))
    visitor = _Visitor(project, policies, table)
    simulation = run(graph, Scenario(events=(event,)), visit=visitor).simulation
    impacts = [impact for impact in simulation.impacts if impact.unique_id not in table]
    reached = frozenset((*(i.unique_id for i in impacts), *simulation.downstream)) - table
    broken = {i.unique_id for i in simulation.impacts if fails_in_a_build(i)}
    certain = project.descendants(*broken).union(
        impact.unique_id for impact in impacts if impact.effect != "possible"
    )
    vetoing = {i.unique_id for i in impacts if i.status == "vetoed"}.intersection(project.nodes)
    onward = reached - vetoing
    passed = table | reach(table, lambda uid: onward.intersection(readers(uid)))
    blockers = frozenset(vetoing.intersection(r for uid in passed for r in readers(uid)))
    return DropReach(
        reached=reached,
        direct=frozenset(i.unique_id for i in impacts if _comes_from(i, table)),
        possible=reached - certain,
        unblocked=(passed - table) | blockers if blockers else reached,
        blockers=blockers,
    )


def _comes_from(impact: Impact, table: frozenset[str]) -> bool:
    return all(step.unique_id in table for step in impact.path[:-1])


class _Visitor:
    """Chooses the least visit that tells all that is wanted of a resource."""

    def __init__(self, project: Project, policies: Policies, table: frozenset[str]) -> None:
        self._project, self._policies, self._table = project, policies, table
        self._skipped: set[str] = set()
        self._impacts_read = 0

    def __call__(
        self, context: SimulationContext, resource: Node | DataTest, inboxes: Inboxes
    ) -> Visit:
        if column_lookups(resource, self._project).compared:  # its message depends on its edits
            return Visit(context, resource, inboxes)
        self._note_breaks(context.collector.impacts)
        uid = resource.unique_id
        is_settled = uid in self._skipped and all(
            self._table.isdisjoint(inbox) and not self._may_block(change, uid)
            for change, inbox in inboxes.items()
        )
        return (_Relay if is_settled else _Unedited)(context, resource, inboxes)

    def _note_breaks(self, impacts: Sequence[Impact]) -> None:
        for impact in impacts[self._impacts_read :]:
            if fails_in_a_build(impact) and impact.unique_id not in self._skipped:
                self._skipped |= reach([impact.unique_id], self._children_not_skipped)
        self._impacts_read = len(impacts)

    def _children_not_skipped(self, uid: str) -> set[str]:
        return set(self._project.children(uid)) - self._skipped

    def _may_block(self, change: ResolvedEvent, uid: str) -> bool:
        source = change.node.unique_id, change.stored_column
        return self._policies.may_block(change.event.kind, uid, source)


class _Unedited(Visit):
    """Finds and decides, but rewrites nothing."""

    def _rewrite(self, responses: Sequence[object], own: Sequence[ResolvedEvent]) -> bool:
        return True


class _Relay(_Unedited):
    """Passes the message on, without the findings that have no part in it."""

    def _in_sql(self, flow: EffectFlow, flows: Sequence[EffectFlow]) -> list[Finding]:
        return []

    def _declared(self, node: Node, change: ResolvedEvent, output: Message) -> list[Finding]:
        return []
