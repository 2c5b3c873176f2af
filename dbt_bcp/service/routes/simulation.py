"""Trying schema changes. Nothing here writes a file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from fastapi import APIRouter, Response
from msgspec import Struct

from dbt_bcp.api.browse import unique_id_of
from dbt_bcp.api.simulate import simulate
from dbt_bcp.evolution import results
from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import EFFECTS, STATUSES, Impact
from dbt_bcp.project.config.policies import EventKind, Policy
from dbt_bcp.service.context import Current
from dbt_bcp.service.openapi import returns, takes
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.service.scenario_files import GivenScenario, ScenarioData
from dbt_bcp.store.records import Page

router = APIRouter(tags=["simulation"])

_DIFF = "text/x-diff"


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

    `limit` and `offset` apply to each paged list. `reached` leaves out the tests.
    """

    verdict: results.SimulationVerdict
    events: tuple[Raised, ...]
    counts: dict[str, dict[str, int]]
    reached: tuple[Reached, ...]
    impacts: Page[Impact]
    vetoes: Page[Impact]
    decisions: Page[results.Decision]
    manual: Page[results.ManualEdit]
    unanalysed: Page[results.Unanalysed]
    lost_cover: Page[results.LostCover]
    downstream: int
    conflicts: tuple[str, ...]
    notes: tuple[str, ...]
    files: tuple[str, ...]
    can_apply: bool


@router.post("/simulation", responses=returns(Result), openapi_extra=takes(ScenarioData))
def run_simulation(
    current: Current, scenario: GivenScenario, window: Paging, node: str | None = None
) -> Response:
    """As `dbt-bcp simulate`. `node` narrows `impacts` to one unique_id."""
    simulation = simulate(current.analysis, scenario)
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
            unique_id=unique_id_of(current.analysis, event.node),
            is_unmentioned=index in simulation.unmentioned,
        )

    result = Result(
        verdict=simulation.verdict,
        events=tuple(raised(index, event) for index, event in enumerate(simulation.events)),
        counts={effect: dict(counts[effect]) for effect in EFFECTS if effect in counts},
        reached=tuple(reached),
        impacts=window.of(simulation.impacts if node is None else places.get(node, ())),
        vetoes=window.of(simulation.vetoes),
        decisions=window.of(simulation.decisions),
        manual=window.of(simulation.manual),
        unanalysed=window.of(simulation.unanalysed),
        lost_cover=window.of(simulation.lost_cover),
        downstream=len(simulation.downstream),
        conflicts=simulation.conflicts,
        notes=simulation.notes,
        files=simulation.files,
        can_apply=simulation.can_apply,
    )
    return reply(result)


@router.post("/simulation/patch", responses=returns(str, _DIFF), openapi_extra=takes(ScenarioData))
def get_patch(current: Current, scenario: GivenScenario) -> Response:
    """The scenario's rewrites, for `git apply` in the project's folder."""
    patch = simulate(current.analysis, scenario).patch
    return Response(patch.encode("utf-8", "surrogateescape"), media_type=_DIFF)


def _worst(places: Sequence[Impact]) -> Reached:
    gravest = min(places, key=lambda place: STATUSES.index(place.status))
    return Reached(
        unique_id=gravest.unique_id,
        effect=min((place.effect for place in places), key=EFFECTS.index),
        status=gravest.status,
        policy=gravest.policy,
        is_silent=any(place.is_silent for place in places),
    )
