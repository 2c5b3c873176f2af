"""Scenarios as they come in requests: as JSON, or as the file that `simulate` takes."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import Depends
from msgspec import Meta, Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.results import Choice
from dbt_bcp.evolution.scenario import Migration, Scenario, parse_scenario
from dbt_bcp.project.config.policies import Policy, PolicyConfig
from dbt_bcp.project.files import parse_yaml
from dbt_bcp.service.context import Data

_MOST_EVENTS = 500
_EVENT = Meta(examples=[{"drop": "shop.orders.total"}, {"rename": "shop.orders.id", "to": "key"}])


class ScenarioData(Struct, kw_only=True, forbid_unknown_fields=True):
    """A scenario file, as JSON."""

    events: list[Annotated[dict[str, Any], _EVENT]]
    version: Literal[1] = 1
    name: str | None = None
    policy: Policy | None = None
    policies: PolicyConfig | None = None
    answers: dict[str, Choice] | None = None
    migration: Migration | None = None


def _given(data: Data) -> Scenario:
    scenario = parse_scenario(data, "The scenario")
    if len(scenario.events) > _MOST_EVENTS:
        raise BcpError(f"The scenario has over {_MOST_EVENTS} events. Use `dbt-bcp simulate`.")
    return scenario


GivenScenario = Annotated[Scenario, Depends(_given)]


def read_scenario(content: bytes, name: str) -> Scenario:
    return parse_scenario(parse_yaml(content, name), name)
