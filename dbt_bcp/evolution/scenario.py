"""A scenario: events, the policies to try them under, and the answers given so far.

version: 1
events:
  - drop: shop.orders.amount
  - {rename: shop.orders.status, to: state}
  - {drop_constraint: shop.orders, constraint: unique, columns: [id]}
policy: propagate
policies:
  models: {fct_orders: {on_drop: block}}
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import EVENTS, ColumnEvent, Event
from dbt_bcp.evolution.results import Choice
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.policies import Policy, PolicyConfig
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.suggestions import did_you_mean

VERSION = 1

_COLUMN = re.compile(r'(.+?)\.("[^"]+"|`[^`]+`|[^."`]+)')


class Migration(Struct, frozen=True, kw_only=True):
    """The text of an application's migration, whose events come before the scenario's own."""

    sql: str
    dialect: str | None = None  # by default, that of `migrations` in the config
    schema_before: str | None = None  # a dump

    def __post_init__(self) -> None:
        if not self.sql.strip():
            raise ValueError("it has no SQL.")


class Scenario(Struct, frozen=True, kw_only=True):
    """Events that happen together, with the policies and answers to simulate them under."""

    events: tuple[Event, ...] = ()
    name: str | None = None
    policy: Policy | None = None  # where nothing else states one, as `--policy`
    policies: PolicyConfig = PolicyConfig()  # each wins over the project's at the same level
    answers: Mapping[str, Choice] = {}  # by `Decision.key`
    migration: Migration | None = None


def load_scenario(path: str | Path) -> Scenario:
    """The scenario in a YAML file."""
    return parse_scenario(read_yaml(Path(path)), path)


def parse_scenario(data: object, origin: object = "the scenario") -> Scenario:
    """The scenario that plain YAML or JSON data describes."""
    if isinstance(data, dict) and data.get("migration"):
        data = {"events": [], **data}
    if not isinstance(data, dict) or not isinstance(data.get("events"), list):
        raise BcpError(
            f"{origin}: expected a list under `events`, such as `- drop: shop.orders.id`."
        )
    if data.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise BcpError(
            f"{origin}: version {data['version']!r} is not known. This dbt-bcp reads version "
            f"{VERSION}; upgrade it, or correct the file."
        )
    rest = {key: value for key, value in data.items() if key not in ("version", "events")}
    events = (
        parse_event(entry, Phrase(f"{origin}: events[{index}]", page=f"Change {index + 1}"))
        for index, entry in enumerate(data["events"])
    )
    return msgspec.structs.replace(typed(Scenario, rest, origin), events=tuple(events))


def parse_event(entry: object, origin: object) -> Event:
    """One item of `events`.

    >>> str(parse_event({"rename": "shop.orders.status", "to": "state"}, "here"))
    'rename shop.orders.status to state'
    """
    fields = dict(entry) if isinstance(entry, dict) else {}
    tags = [key for key in fields if key in EVENTS]
    if len(tags) != 1:
        hint = "" if tags else did_you_mean(str(next(iter(fields), entry)), EVENTS)
        raise BcpError(f"{origin}: give exactly one of {', '.join(EVENTS)}.{hint}")
    kind, target = EVENTS[tags[0]], fields.pop(tags[0])
    fields["node"] = target
    if issubclass(kind, ColumnEvent):
        match = _COLUMN.fullmatch(target.strip()) if isinstance(target, str) else None
        if match is None:
            raise BcpError(
                f"{origin}: {target!r} names no column. Write SOURCE.TABLE.COLUMN or MODEL.COLUMN."
            )
        fields["node"], fields["column"] = match.groups()
    return typed(kind, fields, origin)


def event_data(event: Event) -> dict[str, Any]:
    """The inverse of `parse_event`."""
    fields = msgspec.json.decode(msgspec.json.encode(event))
    extra = {k: v for k, v in fields.items() if v and k not in ("event", "node", "column")}
    return {event.tag: event.target, **extra}


def scenario_data(scenario: Scenario) -> dict[str, Any]:
    """The inverse of `parse_scenario`."""
    data = {
        "version": VERSION,
        "name": scenario.name,
        "events": [event_data(event) for event in scenario.events],
        "migration": _stated(msgspec.to_builtins(scenario.migration)),
        "policy": scenario.policy,
        "policies": _stated(msgspec.to_builtins(scenario.policies)),
        "answers": dict(scenario.answers),
    }
    return {key: value for key, value in data.items() if value or key == "events"}


def dump_scenario(scenario: Scenario) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        """Writes SQL of several lines as a block."""

        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
            return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    return yaml.dump(scenario_data(scenario), Dumper=Dumper, sort_keys=False, allow_unicode=True)


def _stated(data: Any) -> Any:
    """The data without its empty values, at any depth."""
    if not isinstance(data, dict):
        return data
    return {key: kept for key, value in data.items() if (kept := _stated(value))}
