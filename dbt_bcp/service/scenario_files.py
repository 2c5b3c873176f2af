"""Scenarios as they come in requests: as JSON, or as the file that `simulate` takes."""

from __future__ import annotations

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import yaml
from fastapi import Depends
from msgspec import Meta, Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.results import Choice
from dbt_bcp.evolution.scenario import Scenario, load_scenario, parse_scenario
from dbt_bcp.project.config.policies import Policy, PolicyConfig
from dbt_bcp.service.context import Data

_MOST_EVENTS, _MOST_VALUES, _DEEPEST = 500, 100_000, 20
_EVENT = Meta(examples=[{"drop": "shop.orders.total"}, {"rename": "shop.orders.id", "to": "key"}])


class ScenarioData(Struct, kw_only=True, forbid_unknown_fields=True):
    """A scenario file, as JSON."""

    events: list[Annotated[dict[str, Any], _EVENT]]
    version: Literal[1] = 1
    name: str | None = None
    policy: Policy | None = None
    policies: PolicyConfig | None = None
    answers: dict[str, Choice] | None = None


def _given(data: Data) -> Scenario:
    scenario = parse_scenario(data, "The scenario")
    if len(scenario.events) > _MOST_EVENTS:
        raise BcpError(f"The scenario has over {_MOST_EVENTS} events. Use `dbt-bcp simulate`.")
    return scenario


GivenScenario = Annotated[Scenario, Depends(_given)]


def read_scenario(content: bytes, name: str) -> Scenario:
    """It goes through a file, so that it is read exactly as `simulate` would read it."""
    if _is_huge(content):
        raise BcpError(f"{name} is nested or repeated far more than a scenario is. Check the file.")
    with TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yml")
        path.write_bytes(content)
        try:
            return load_scenario(path)
        except BcpError as error:
            raise BcpError(str(error).replace(str(path), name)) from None


def _is_huge(content: bytes) -> bool:
    """A few lines of aliases can stand for gigabytes, and deep nesting overflows the C parser."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    try:
        for event in yaml.parse(_text(content), getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.AliasEvent):
                total += sizes.get(event.anchor, 1)
            elif isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1 + len(event.value) // 100
                total += sizes[event.anchor]
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
                sizes[event.anchor] = _MOST_VALUES  # for an alias within itself
                total += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = total - start
            if total > _MOST_VALUES or len(opened) > _DEEPEST:
                return True
    except (yaml.YAMLError, ValueError):
        pass  # reading it will say what is wrong
    return False


def _text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content))
