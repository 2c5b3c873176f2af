"""A simulation as the API gives it: totals, each resource at its worst, and lists in pages."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.browse import unique_id_of, upstream_of
from dbt_bcp.evolution import results
from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import EFFECTS, STATUSES, Impact
from dbt_bcp.project.config.policies import EventKind, Policy
from dbt_bcp.reports.impact import words
from dbt_bcp.reports.simulate import Simulation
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
    counts: dict[str, dict[str, int]]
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
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    reached = []
    for own in places.values():
        worst = _worst(own)
        counts[worst.effect][own[0].resource_type] += 1
        if own[0].resource_type not in ("test", "unit_test"):
            reached.append(worst)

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
        counts={effect: dict(counts[effect]) for effect in EFFECTS if effect in counts},
        reached=tuple(reached),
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
        notes=simulation.notes,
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
        is_silent=any(place.is_silent for place in places),
    )


def _skipped(analysis: Analysis, simulation: Simulation) -> tuple[str, ...]:
    exposures = [each.unique_id for each in simulation.stale if each.resource_type == "exposure"]
    between = upstream_of(analysis, exposures).intersection(simulation.downstream)
    return (*exposures, *sorted(between))
