"""Keeping what was tried: scenarios in the store or in a file, and policies in the config."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from msgspec import Struct, structs

from dbt_bcp.api.policies import PolicyEdit, configured_policies, set_policies
from dbt_bcp.evolution.scenario import dump_scenario, scenario_data
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.policies import PolicyConfig
from dbt_bcp.service.context import Content, Current, Data, Served, found
from dbt_bcp.service.openapi import returns, takes
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.service.scenario_files import GivenScenario, ScenarioData, read_scenario
from dbt_bcp.store.records import Page
from dbt_bcp.store.store import Store

router = APIRouter(tags=["scenarios"])

_YAML = "application/yaml"

ScenarioName = Annotated[str, Path(min_length=1, max_length=200)]


class Saved(Struct, frozen=True):
    """A scenario's entry in the list of saved ones."""

    name: str
    saved_at: datetime


@router.get("/scenarios", responses=returns(Page[Saved]))
def list_scenarios(service: Served, window: Paging) -> Response:
    """The saved scenarios, by name."""
    page = service.read(Store.scenarios, limit=window.limit, offset=window.offset)
    return reply(
        Page(tuple(Saved(s.name, s.saved_at) for s in page.items), page.total, page.offset)
    )


@router.get("/scenarios/{name:path}", responses=returns(ScenarioData))
def get_scenario(service: Served, name: ScenarioName) -> Response:
    saved = found(service.read(Store.scenario, name), f"scenario {name!r}")
    return reply(scenario_data(read_scenario(saved.document.encode(), name)))


@router.put("/scenarios/{name:path}", responses=returns(Saved), openapi_extra=takes(ScenarioData))
def save_scenario(
    service: Served, name: ScenarioName, scenario: GivenScenario, replace: bool = True
) -> Response:
    """Replaces one of the same name. With `replace=false`, that is refused with 409."""
    document = dump_scenario(structs.replace(scenario, name=name))
    with service.saving() as store:
        if not replace and store.scenario(name):
            raise HTTPException(409, f"One named {name} is saved already.")
        saved = store.save_scenario(name, document)
    return reply(Saved(saved.name, saved.saved_at))


@router.delete("/scenarios/{name:path}", responses=returns(Saved))
def delete_scenario(service: Served, name: ScenarioName) -> Response:
    with service.saving() as store:
        saved = found(store.scenario(name), f"scenario {name!r}")
        store.delete_scenario(name)
    return reply(Saved(saved.name, saved.saved_at))


@router.post(
    "/scenario-file/export",
    responses=returns(ScenarioData, _YAML),
    openapi_extra=takes(ScenarioData),
)
def export_scenario(scenario: GivenScenario) -> Response:
    """The file that `dbt-bcp simulate` takes."""
    return Response(dump_scenario(scenario), media_type=_YAML)


@router.post(
    "/scenario-file/import",
    responses=returns(ScenarioData),
    openapi_extra=takes(ScenarioData, _YAML),
)
def import_scenario(content: Content) -> Response:
    """Reads such a file, and saves nothing."""
    return reply(scenario_data(read_scenario(content, "The file")))


@router.get("/policies", responses=returns(PolicyConfig))
def get_policies(current: Current) -> Response:
    """The `policies` of `dbt_bcp.yml`."""
    return reply(configured_policies(current.analysis))


@router.post("/policies/preview", responses=returns(PolicyEdit), openapi_extra=takes(PolicyConfig))
def preview_policies(current: Current, data: Data) -> Response:
    """What saving these policies would change."""
    return reply(set_policies(current.analysis, typed(PolicyConfig, data, "The policies")))


@router.patch("/policies", responses=returns(PolicyEdit), openapi_extra=takes(PolicyConfig))
def save_policies(service: Served, current: Current, data: Data) -> Response:
    """Sets these policies in `dbt_bcp.yml`. The others stay, as do comments and layout."""
    policies = typed(PolicyConfig, data, "The policies")
    with service.config_lock:
        edit = set_policies(current.analysis, policies, write=True)
    service.project.current(wait=True)
    return reply(edit)
