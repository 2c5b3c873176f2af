"""The columns by which a model was unique, whether or not a test says so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.evolution.event_resolution import normalized
from dbt_bcp.rules.origins import key_origins, origins
from dbt_bcp.state_diff.grain import Grains
from dbt_bcp.state_diff.to_one_joins import unique_by

_MOST_TRIED = 12  # of its first columns, where keys stand
_UNIQUE = ("unique", "unique_combination_of_columns", "expect_compound_columns_to_be_unique")


class Key(NamedTuple):
    columns: tuple[str, ...]
    is_by_sql: bool = False  # it is what the model groups or deduplicates by


def keys_of(grains: Grains) -> Iterator[Key]:
    """Those that its SQL makes, that its tests state, and that tests upstream give it."""
    graph, node, relation, _ = grains.query
    fields = relation.schema.fields
    names = {grains.form.expression(field.term): field.name for field in reversed(fields)}
    parts = [names.get(part.term) if part.within else None for part in grains.output.parts]
    if parts and all(parts) and holds(key := Key(tuple(filter(None, parts)), True), grains):
        yield key
    for origin in (*origins(graph.project), *key_origins(graph.project)):
        is_key = origin.test.generic in _UNIQUE and not origin.test.where
        if is_key and origin.columns and origin.subjects == (node.unique_id,):
            yield Key(tuple(normalized(name, graph.dialect) for name in origin.columns))
    single = (Key((field.name,)) for field in fields[:_MOST_TRIED])
    yield from (key for key in single if holds(key, grains))


def holds(key: Key, grains: Grains) -> bool:
    """Whether that is shown, without the model's own tests."""
    graph, _, relation, _ = grains.query
    terms = [relation.schema.column(name) for name in key.columns]
    is_there = relation.root and not any(term.unknown for term in terms)
    return bool(is_there and relation.root and unique_by(graph, relation.root, terms))
