"""Trying schema changes, and rewriting the project for them."""

from __future__ import annotations

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.evolution.impact import Simulation
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.graph.graph import Graph


def simulate(
    analysis: Analysis, scenario: Scenario, *, apply: bool = False, happened: bool = False
) -> Simulation:
    """What the scenario's events reach, and the patch that its policies call for.

    `apply` writes the patch, unless there is a veto, an open decision or a conflict. With
    `happened`, the project is the state after the events: the nodes that they are on are taken as
    they stand, and only what still relies on the state before is reported.
    """

    def work(graph: Graph) -> Simulation:
        from dbt_bcp.evolution.simulation import run

        return run(graph, scenario, happened=happened).simulation

    return analysis._run(work)
