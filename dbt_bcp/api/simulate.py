"""Trying schema changes, and rewriting the project for them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.patches import unified_diff
from dbt_bcp.edits.schema_changes.apply import edit_files
from dbt_bcp.edits.transaction import apply_edits, recover
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.collector import EditPlan
from dbt_bcp.evolution.lost_tests import removed_facts
from dbt_bcp.evolution.results import Choice, Decision, LostCover
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.graph import Graph
from dbt_bcp.phrases import NAME_THE_PROJECT
from dbt_bcp.project.config.policies import NodePolicies, PolicyConfig, Reactions
from dbt_bcp.project.parse_cache import force_full_parse
from dbt_bcp.reports.simulate import Simulation, with_report


def simulate(
    analysis: Analysis, scenario: Scenario, *, apply: bool = False, happened: bool = False
) -> Simulation:
    """What the scenario's events reach, and the patch that its policies call for.

    `apply` writes the patch, unless there is a veto, an open decision or a conflict. With
    `happened`, the project is the state after the events: the changed nodes are left as they
    are, and only what still relies on the state before is reported.
    """
    if scenario.migration:
        from dbt_bcp.api.migrations import simulate_own_migration  # which imports this module

        if happened:
            raise BcpError("A migration can be simulated only on the state before it.")
        return simulate_own_migration(analysis, scenario, apply=apply)
    return simulate_beside(analysis, scenario, {}, apply=apply, happened=happened)


def simulate_beside(
    analysis: Analysis,
    scenario: Scenario,
    absorbed: Mapping[str, Collection[str]],
    *,
    apply: bool = False,
    happened: bool = False,
) -> Simulation:
    """As `simulate`, but each model in `absorbed` takes no notice of those nodes' events."""
    project = analysis._project

    def work(graph: Graph) -> tuple[Simulation, tuple[FileEdit, ...]]:
        plan = run(graph, scenario, happened=happened, absorbed=absorbed)
        edited, edits = edit_files(project, graph.dialect, plan)
        simulation = with_report(edited)
        if not happened:
            simulation = replace(simulation, lost_cover=tuple(_lost_cover(graph, plan)))
        return simulation, edits

    if apply and project.root:
        recover(project.root)
    simulation, edits = analysis._run(work)
    if project.root is None:
        if apply:
            raise BcpError(
                f"No dbt project was found around {project.manifest_path}, so there are no "
                f"files to edit. {NAME_THE_PROJECT}"
            )
        return simulation
    patch, is_applied = unified_diff(edits, project.root), apply and simulation.can_apply
    if is_applied and edits:  # in the caller's thread, where a signal can be made to wait
        force_full_parse(project)
        apply_edits(edits, project.root)
    files = tuple(edit.path.as_posix() for edit in edits)
    return replace(simulation, patch=patch, files=files, applied=is_applied)


def as_policy(analysis: Analysis, decision: Decision, choice: Choice) -> PolicyConfig | None:
    """The policy that would give this answer from now on, where a config can state one."""
    project, stated = analysis._project, {f"on_{decision.kind}": choice}
    if decision.changes_rows and choice == "propagate":
        return None  # this is asked under `propagate` too
    if decision.unique_id in project.exposures:
        return PolicyConfig(exposures={decision.name: Reactions(**stated)})
    if (node := project.nodes.get(decision.unique_id)) is None:
        return None
    entry = {node.label: NodePolicies(**stated)}  # type: ignore[arg-type]
    return PolicyConfig(sources=entry) if node.source_name else PolicyConfig(models=entry)


def _lost_cover(graph: Graph, plan: EditPlan) -> Iterator[LostCover]:
    """The `covered` tests that rely on a test or constraint that an event removes."""
    project = graph.project
    for event, facts, tests in removed_facts(project, plan):
        from dbt_bcp.propagation.propagate import outcomes  # slow to import, and seldom needed

        for outcome in outcomes(graph, tests):
            for fact in facts.intersection(outcome.cites) if outcome.status == "covered" else ():
                name = project.tests[fact].name
                yield LostCover(
                    event=event, unique_id=outcome.unique_id, name=outcome.name, fact=name
                )
