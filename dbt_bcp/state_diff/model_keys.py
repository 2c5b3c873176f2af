"""The columns by which a model was unique, whether or not a test says so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.evolution.event_resolution import normalized
from dbt_bcp.graph.terms import is_not_null
from dbt_bcp.rules.origins import key_origins, origins
from dbt_bcp.rules.rule import KeyRule
from dbt_bcp.state_diff.grain import Grains
from dbt_bcp.state_diff.to_one_joins import prove

_MOST_TRIED = 12  # of its first columns, where keys stand
_UNIQUE = ("unique", "unique_combination_of_columns", "expect_compound_columns_to_be_unique")


class Key(NamedTuple):
    columns: tuple[str, ...]
    is_shown: bool = True  # by its SQL or the tests upstream, rather than by a test of its own
    counts_nulls: bool = False  # as GROUP BY does, where `unique` ignores them


def keys_of(grains: Grains) -> Iterator[Key]:
    """Those that its SQL makes, that its tests state, and that tests upstream give it."""
    graph, node, relation, _ = grains.query
    fields = relation.schema.fields
    names = {grains.value(field.name): field.name for field in reversed(fields)}
    parts = [names.get(part.term) if part.within else None for part in grains.output.parts]
    if parts and all(parts) and holds(key := Key(tuple(filter(None, parts)), True, True), grains):
        yield key
    for origin in (*origins(graph.project), *key_origins(graph.project)):
        is_key = origin.test.generic in _UNIQUE and not origin.test.where
        if is_key and origin.columns and origin.subjects == (node.unique_id,):
            yield Key(tuple(normalized(name, graph.dialect) for name in origin.columns), False)
    read = (field for field in fields[:_MOST_TRIED] if grains.value(field.name).columns)
    single = (Key((field.name,)) for field in read)
    yield from (key for key in single if holds(key, grains))


def holds(key: Key, grains: Grains) -> bool:
    """Whether that is shown, without the model's own tests."""
    graph = grains.query.graph
    relation = graph.relation(grains.query.node.unique_id)
    terms = [relation.schema.column(name) for name in key.columns]
    if relation.root is None or any(term.unknown for term in terms):
        return False
    guard = () if key.counts_nulls else map(is_not_null, terms)
    return prove(graph, relation.root, KeyRule(tuple(terms), tuple(guard))) is not None
