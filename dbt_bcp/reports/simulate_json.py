"""The report of `simulate`, for programs."""

from __future__ import annotations

import json

from msgspec import to_builtins

from dbt_bcp.evolution.results import Simulation
from dbt_bcp.evolution.scenario import event_data
from dbt_bcp.reports.simulate import headline


def simulation_json(simulation: Simulation) -> str:
    report = {
        "version": 1,
        "verdict": simulation.verdict,
        "summary": headline(simulation),
        **to_builtins(simulation),
        "events": [event_data(event) for event in simulation.events],
        "complete": simulation.is_complete,
    }
    return json.dumps(report, indent=2)
