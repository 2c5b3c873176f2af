"""The origins whose generated tests stay, since this compile hides an incremental filter.

Another compile may have shown it. Removing that one's tests would make the files depend on the
target.
"""

from __future__ import annotations

from collections.abc import Iterable

from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reasons import abridged
from dbt_bcp.propagation.results import Outcome, Stop


def left_alone(outcomes: Iterable[Outcome]) -> frozenset[str]:
    """Their names, as stamps have them."""
    return frozenset(outcome.name for outcome in outcomes if _hiding(outcome))


def doubts_of(outcomes: Iterable[Outcome], project: Project) -> tuple[str, ...]:
    """One for all models, with a stop's own words, at best one that says what to compile."""
    if not (stops := [stop for outcome in outcomes for stop in _hiding(outcome)]):
        return ()
    models = abridged(project.label(stop.node) for stop in stops)
    stop = min(stops, key=lambda stop: ("; compile " not in stop.reason, stop.node, stop.reason))
    return (
        f"This compile does not show both kinds of run of {models}, so the tests that stop there "
        f"keep what was generated for them. In {project.label(stop.node)}, {stop.reason}.",
    )


def _hiding(outcome: Outcome) -> list[Stop]:
    return [stop for stop in outcome.stops if stop.code == "other_branch"]
