"""The `dbt_bcp_...` keys in dbt's `meta`: which there are, and how each kind is read.

The three kinds treat an unknown key differently. Settings warn of one that is nearly a setting,
handlers refuse one that is nearly theirs, and policies refuse any.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from msgspec.structs import asdict, replace

from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.handlers import Handling, is_callable
from dbt_bcp.project.config.policies import CLAUSES, NodePolicies, Reactions
from dbt_bcp.project.config.settings import CONFIG_NAME, Overrides
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import Resource
from dbt_bcp.project.suggestions import did_you_mean

PREFIX = "dbt_bcp_"

# The keys, after the prefix.
_SETTINGS = Overrides.__struct_fields__
_EVENTS = Reactions.__struct_fields__
_POLICIES = (*_EVENTS, *(f"{event}_in_{clause}" for event in _EVENTS for clause in CLAUSES))
_HANDLING = {"handlers": "on_violation", "sample": "sample", "mask": "mask"}  # and their fields
_ALL_KEYS = [PREFIX + key for key in (*_SETTINGS, *_POLICIES, *_HANDLING)]


def settings_in_meta(resource: Resource) -> Overrides | None:
    # Jinja in dbt_project.yml renders a boolean as text.
    booleans = {"true": True, "false": False}
    stated = {
        name: value if name == "where" else booleans.get(str(value).lower(), value)
        for name in _SETTINGS
        if (value := resource.meta.get(PREFIX + name)) is not None
    }
    return typed(Overrides, stated, _origin(resource, resource.name), PREFIX) if stated else None


def check_settings_in_meta(resource: Resource) -> Iterator[str]:
    """Raises `BcpError` for a wrong value, and yields a warning for each misspelt key."""
    settings_in_meta(resource)
    for key in _unprefixed(resource.meta):
        if key not in _SETTINGS and (close := get_close_matches(key, _SETTINGS, n=1, cutoff=0.8)):
            yield (
                f"The meta key {PREFIX + key!r} of {resource.name} has no effect. "
                f"Did you mean {PREFIX + close[0]!r}?"
            )


def handling_in_meta(node: Node) -> Handling:
    """A column with `dbt_bcp_mask` in its own meta is added to the node's masks."""
    origin = _origin(node, node.label)
    stated = {field: node.meta.get(PREFIX + key) for key, field in _HANDLING.items()}
    handling = typed(Handling, stated, origin)
    for meta in (node.meta, *(column.meta for column in node.columns)):
        for key in _unprefixed(meta):
            if key not in _HANDLING and get_close_matches(key, _HANDLING, cutoff=0.7):
                hint = did_you_mean(PREFIX + key, [PREFIX + known for known in _HANDLING])
                raise BcpError(f"{origin}: unknown key {PREFIX + key!r}.{hint}")
    # An installed package writes `meta` too, and must not be able to run Python.
    for handler in filter(is_callable, handling.on_violation or ()):
        raise BcpError(f"{origin}: only {CONFIG_NAME} can name a callable. Move {handler!r} there.")
    columns = (column.name for column in node.columns if column.meta.get(f"{PREFIX}mask"))
    return replace(handling, mask=(*handling.mask, *columns))


def policies_in_meta(resource: Resource) -> NodePolicies | None:
    """Those of the resource (`on_drop`), of its clauses (`on_drop_in_where`) and of its columns."""
    if isinstance(resource, DataTest) and resource.is_generated:
        return None
    columns = [c for c in resource.columns if c.meta] if isinstance(resource, Node) else []
    origin = _origin(resource, resource.name)
    own = _policy_keys(resource.meta, origin)
    by_column = {
        column.name: typed(Reactions, keys, f"{origin}.{column.name}", PREFIX)
        for column in columns
        if (keys := _policy_keys(column.meta, f"{origin}.{column.name}"))
    }
    if not own and not by_column:
        return None
    by_clause: dict[str, dict[str, Any]] = {}
    for key, value in own.items():
        event, _, clause = key.partition("_in_")
        by_clause.setdefault(clause, {})[event] = value
    clauses = {c: typed(Reactions, keys, origin, PREFIX) for c, keys in by_clause.items()}
    whole = clauses.pop("", Reactions())
    return NodePolicies(**asdict(whole), columns=by_column, clauses=clauses)


def _policy_keys(meta: Mapping[str, Any], origin: str) -> dict[str, Any]:
    stated = _unprefixed(meta)
    for key in (PREFIX + key for key in stated):
        if key not in _ALL_KEYS:
            raise BcpError(f"{origin}: unknown key {key!r}.{did_you_mean(key, _ALL_KEYS)}")
    return {key: value for key, value in stated.items() if key in _POLICIES}


def _unprefixed(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The entries whose keys have the prefix, without it."""
    return {k.removeprefix(PREFIX): value for k, value in meta.items() if str(k).startswith(PREFIX)}


def _origin(resource: Resource, name: str) -> str:
    return f"{getattr(resource, 'yaml_path', None) or resource.path}, in the meta of {name}"
