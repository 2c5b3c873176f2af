"""Columns that a new or edited setting names, such as an index's, and that its model lacks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.hazards import Hazard

_KEYWORDS = ("all", "auto", "even", "none")
_OF_COLUMNS = ("columns", "field")  # the keys of an index or a partitioning that hold them


def missing_in_config(old: Node | None, new: Node, head: Graph) -> Iterator[tuple[str, Hazard]]:
    """Each with its key. Whether a warehouse heeds that key is not known, so none is certain."""
    before = old.config if old else {}
    for key in COLUMN_CONFIGS if new.materialized not in ("view", "ephemeral", "seed") else ():
        for name in sorted({*_names(new.config.get(key))} - {*_names(before.get(key))}):
            schema = head.relation(new.unique_id).schema
            known = {field.name.casefold() for field in schema.fields}
            if not (schema.unknown_columns or schema.unnamed_columns or name.casefold() in known):
                reason = f"its `{key}` names {name}, which it does not select"
                yield key, Hazard(new, "missing_column", reason, clause=key)


def _names(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _names([value.get(key) for key in _OF_COLUMNS])
    elif isinstance(value, (list, tuple)):
        yield from (name for item in value for name in _names(item))
    elif isinstance(value, str) and value.isidentifier() and value.lower() not in _KEYWORDS:
        yield value
