"""The report of `impact` and of `simulate`, for programs."""

from __future__ import annotations

from msgspec import to_builtins

from dbt_bcp.evolution.scenario import event_data
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.impact.words import Review, sentence, verdict

_OF_THE_SIMULATION = ("impacts", "decisions", "manual", "patch", "stale")
_OF_THE_REVIEW = (
    *("grain", "possible_repeats", "equivalent"),
    *("lost_contracts", "lost_guarantees", "contradictions"),
    *("stale_tests", "restore", "drift", "unanalysed", "notes"),
)


def review_json(review: Review) -> str:
    simulation = review.simulation
    changes = [
        {**to_builtins(change), "event": change.event and event_data(change.event)}
        for change in review.changes
    ]
    events = [
        {**event_data(event), "changes": causes}
        for event, causes in zip(simulation.events, review.causes, strict=True)
    ]
    report = {
        "verdict": review.verdict,
        "summary": "".join(verdict(review)[1]),
        "changes": changes,
        "events": events,
        **{key: getattr(simulation, key) for key in _OF_THE_SIMULATION},
        **{key: getattr(review, key) for key in _OF_THE_REVIEW},
    }
    return json_report(report)


def simulation_json(review: Review) -> str:
    simulation = review.simulation
    report = {
        "verdict": review.verdict,
        "summary": sentence(review),
        **to_builtins(simulation),
        "events": [event_data(event) for event in simulation.events],
        "complete": simulation.is_complete,
    }
    return json_report(report)
