"""One row for each change and each node that it affects, the worst first."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.evolution.results import EFFECTS, Impact
from dbt_bcp.reports.impact.grain import Words
from dbt_bcp.reports.impact.words import Review, change_words, event_words

_KINDS = ("model", "snapshot", "exposure")


class ImpactRow(NamedTuple):
    """A row of the comment's table: some changes, and their impacts on one node."""

    causes: tuple[Words, ...]
    impacts: tuple[Impact, ...]  # the worst first; the tests that still run share one row


def event_causes(review: Review) -> list[tuple[Words, ...]]:
    """For each simulated event, the changes behind it, or else the event itself."""
    return [
        tuple(dict.fromkeys(change_words(review.changes[i]) for i in review.causes[index]))
        if review.causes
        else (event_words(event),)
        for index, event in enumerate(review.simulation.events)
    ]


def rows(review: Review) -> list[ImpactRow]:
    simulation, causes = review.simulation, event_causes(review)
    groups: dict[tuple[int, str], list[Impact]] = {}
    for impact in sorted(simulation.impacts, key=severity):
        subject = "" if is_running_test(impact) else impact.unique_id
        groups.setdefault((impact.event, subject), []).append(impact)
    found = [ImpactRow(causes[event], tuple(impacts)) for (event, _), impacts in groups.items()]
    with_impacts = {event for event, _ in groups}
    if not review.changes:
        return found + [
            ImpactRow(words, ()) for index, words in enumerate(causes) if index not in with_impacts
        ]
    shown = {index for event in with_impacts for index in review.causes[event]}
    quiet = (change_words(change) for i, change in enumerate(review.changes) if i not in shown)
    return found + [ImpactRow((words,), ()) for words in dict.fromkeys(quiet)]


def is_running_test(impact: Impact) -> bool:
    """Whether the impact is on a test that still runs, on data that may differ."""
    return (impact.resource_type, impact.effect, impact.status) == ("test", "possible", "accepted")


def severity(impact: Impact) -> tuple[int, ...]:
    """A sort key that puts the worst impact first."""
    is_silent = impact.is_silent and impact.effect != "possible"
    kind = _KINDS.index(impact.resource_type) if impact.resource_type in _KINDS else len(_KINDS)
    is_veto = impact.status == "vetoed"
    return (
        is_running_test(impact),
        not is_veto,
        not is_silent,
        EFFECTS.index(impact.effect),
        impact.event,
        kind,
    )


def effect(impact: Impact) -> str:
    if impact.is_silent:
        return "may go NULL or empty" if impact.effect == "possible" else "silently NULL or empty"
    return impact.effect
