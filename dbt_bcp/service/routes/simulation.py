"""Trying schema changes. Nothing here writes a file."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from fastapi import APIRouter, Response
from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.simulate import simulate
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.reports.simulate import Simulation
from dbt_bcp.service.context import Current, Served
from dbt_bcp.service.impact_listing import Listing
from dbt_bcp.service.openapi import returns, takes
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.service.scenario_files import GivenScenario, ScenarioData
from dbt_bcp.service.simulation_result import Result, result_of

router = APIRouter(tags=["simulation"])

_DIFF = "text/x-diff"
_BEHIND = "The project's newest files cannot be read, and may hold further changes."

_last: WeakKeyDictionary[Analysis, tuple[Scenario, Simulation]] = WeakKeyDictionary()


@router.post("/simulation", responses=returns(Result), openapi_extra=takes(ScenarioData))
def run_simulation(
    service: Served,
    current: Current,
    scenario: GivenScenario,
    window: Paging,
    listing: Listing,
    reuse: bool = False,
) -> Response:
    """As `dbt-bcp simulate`.

    `impacts` can be narrowed to one `node`, `effect` or `resource_type`, and to those that have all
    the words of `q`. What goes NULL or empty has the effect `silent` there, and not `changes`.
    They come by event and upstream first, or else the `worst` first.
    `reuse` takes the last simulation, if it was of this scenario, without a new look at the files.
    """
    analysis = current.analysis
    last = _last.get(analysis)
    if reuse and last and last[0] == scenario:
        simulation = last[1]
    else:
        simulation = _simulated(analysis, scenario, service.project.problem)
        _last[analysis] = scenario, simulation
    return reply(result_of(analysis, simulation, listing.of(simulation.impacts), window))


@router.post("/simulation/patch", responses=returns(str, _DIFF), openapi_extra=takes(ScenarioData))
def get_patch(service: Served, scenario: GivenScenario) -> Response:
    """The scenario's rewrites, for `git apply` in the project's folder. A conflict is refused."""
    current = service.project.current(wait=True)
    simulation = _simulated(current.analysis, scenario, service.project.problem)
    if simulation.conflicts:
        raise BcpError(simulation.conflicts[0])
    return Response(simulation.patch.encode("utf-8", "surrogateescape"), media_type=_DIFF)


def _simulated(analysis: Analysis, scenario: Scenario, problem: str | None) -> Simulation:
    """With a `problem` the analysis is an older one: good for a look, but not for a patch."""
    simulation = simulate(analysis, scenario)
    if problem and simulation.files:
        return replace(simulation, conflicts=(_BEHIND,), patch="", files=())
    return simulation
