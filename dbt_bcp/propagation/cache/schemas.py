"""The columns of the models that earlier runs lowered, so that this one can defer them."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from functools import partial

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.schema import Schema
from dbt_bcp.propagation.cache.results import packed, unpacked

PackedSchemas = dict[str, bytes]
"""By unique_id. A run unpacks few of them."""


def schemas_of(relations: Iterable[Relation]) -> PackedSchemas:
    found = {relation.id: packed(relation.schema) for relation in relations}
    return {uid: zlib.compress(data, 1) for uid, data in found.items() if data}


def lend(schemas: Mapping[str, bytes], graph: Graph) -> None:
    graph.known_schemas |= {uid: partial(_schema, data) for uid, data in schemas.items()}


def _schema(data: bytes) -> Schema | None:
    found: Schema | None = unpacked(zlib.decompress(data))
    return found
