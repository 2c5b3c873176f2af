"""A simulation as the API gives it: totals, each resource at its worst, and lists in pages."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.browse import unique_id_of, upstream_of
from dbt_bcp.evolution import results
from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import EFFECTS, STATUSES, Impact
from dbt_bcp.project.config.policies import EventKind, Policy
from dbt_bcp.reports.impact import words
from dbt_bcp.reports.simulate import Simulation
from dbt_bcp.service.impact_listing import shown_effect
from dbt_bcp.service.replies import PageRequest
from dbt_bcp.store.records import Page


class Raised(Struct, frozen=True, kw_only=True):
    """An event, and the kind of policy that answers it."""

    words: str
    key: str  # the keys of its decisions are `KEY@UNIQUE_ID`
    kind: EventKind
    unique_id: str
    is_unmentioned: bool


class Reached(Struct, frozen=True, kw_only=True):
    """A resource, by the worst that happens to it."""

    unique_id: str
    effect: results.Effect
    status: results.ImpactStatus
    policy: Policy
    is_silent: bool


class Result(Struct, frozen=True, kw_only=True):
    """A simulation, in pages.

    `limit` and `offset` apply to each paged list. `reached` leaves out the tests. `skipped` has the
    exposures that go stale, and the unreached nodes between them and the break.
    """

    verdict: results.SimulationVerdict
    summary: str  # the command's headline
    mood: words.Mood
    events: tuple[Raised, ...]
    counts: dict[str, dict[str, int]]  # of resources, by their worst effect and their type
    lesser_counts: dict[str, dict[str, int]]  # without those that break, or go NULL or empty
    reached: tuple[Reached, ...]
    skipped: tuple[str, ...]
    impacts: Page[Impact]
    vetoes: Page[Impact]
    decisions: Page[results.Decision]
    manual: Page[results.ManualEdit]
    unanalysed: Page[results.Unanalysed]
    lost_cover: Page[results.LostCover]
    stale: Page[results.Stale]
    downstream: int
    conflicts: tuple[str, ...]
    notes: tuple[str, ...]
    unread_tables: tuple[str, ...]
    files: tuple[str, ...]
    can_apply: bool
    complete: bool  # the patch is all that the events call for


def result_of(
    analysis: Analysis, simulation: Simulation, listed: Sequence[Impact], window: PageRequest
) -> Result:
    """`listed` are the impacts to page through. The totals are of all of them."""
    places = defaultdict(list)
    for place in simulation.impacts:
        places[place.unique_id].append(place)
    typed = [(own[0].resource_type, _worst(own)) for own in places.values()]
    lesser = (each for each in typed if not (each[1].is_silent or each[1].effect == "breaks"))

    def raised(index: int, event: Event) -> Raised:
        return Raised(
            words=str(event),
            key=f"{event.tag}:{event.target}",
            kind=event.kind,
            unique_id=unique_id_of(analysis, event.node),
            is_unmentioned=index in simulation.unmentioned,
        )

    review = words.of_simulation(simulation)
    return Result(
        verdict=simulation.verdict,
        summary=words.sentence(review),
        mood=words.verdict(review)[0],
        events=tuple(raised(index, event) for index, event in enumerate(simulation.events)),
        counts=_counts(typed),
        lesser_counts=_counts(lesser),
        reached=tuple(worst for kind, worst in typed if kind not in ("test", "unit_test")),
        skipped=_skipped(analysis, simulation),
        impacts=window.of(listed),
        vetoes=window.of(simulation.vetoes),
        decisions=window.of(simulation.decisions),
        manual=window.of(simulation.manual),
        unanalysed=window.of(simulation.unanalysed),
        lost_cover=window.of(simulation.lost_cover),
        stale=window.of(simulation.stale),
        downstream=len(simulation.downstream),
        conflicts=simulation.conflicts,
        notes=tuple(note for note in review.notes if note not in simulation.conflicts),
        unread_tables=simulation.unread_tables,
        files=simulation.files,
        can_apply=simulation.can_apply,
        complete=simulation.is_complete,
    )


def _worst(places: Sequence[Impact]) -> Reached:
    gravest = min(places, key=lambda place: STATUSES.index(place.status))
    return Reached(
        unique_id=gravest.unique_id,
        effect=min((place.effect for place in places), key=EFFECTS.index),
        status=gravest.status,
        policy=gravest.policy,
        is_silent=any(shown_effect(place) == "silent" for place in places),
    )


def _counts(typed: Iterable[tuple[str, Reached]]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, worst in typed:
        counts[worst.effect][kind] += 1
    return {effect: dict(counts[effect]) for effect in EFFECTS if effect in counts}


def _skipped(analysis: Analysis, simulation: Simulation) -> tuple[str, ...]:
    exposures = [each.unique_id for each in simulation.stale if each.resource_type == "exposure"]
    between = upstream_of(analysis, exposures).intersection(simulation.downstream)
    return (*exposures, *sorted(between))
