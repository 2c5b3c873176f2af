"""What a model's readers need to know of it, kept so that a later run need not lower it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Literal

from dbt_bcp.graph.documents import documents_in
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.cache.results import packed, unpacked

Kind = Literal["schema", "documents"]
KINDS: tuple[Kind, ...] = ("schema", "documents")
Notes = dict[tuple[Kind, str], bytes]
"""By unique_id. They stay packed, as a run reads few of them."""


class Notebook:
    """Gives a graph the notes of earlier runs, and takes new ones from it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._documents = graph, documents_in(graph)
        self._models_seen = self._documents_seen = 0

    def lend(self, notes: Notes) -> None:
        for (kind, uid), note in notes.items():
            known = self._graph.known_schemas if kind == "schema" else self._documents.lent
            known[uid] = partial(_opened, note)

    def new_notes(self, old: Notes) -> Notes:
        """Since the last call. None in a cycle, whose lowering depends on where it begins."""
        new = () if self._graph.has_cut_a_cycle else self._new_values()
        data = {key: packed(value) for key, value in new if key not in old}
        return {key: zlib.compress(each, 1) for key, each in data.items() if each}

    def _new_values(self) -> Iterator[tuple[tuple[Kind, str], object]]:
        models, found = self._graph.lowered_models, self._documents.found
        yield from ((("schema", each.id), each.schema) for each in models[self._models_seen :])
        for uid in islice(reversed(found), len(found) - self._documents_seen):
            if (node := self._graph.project.nodes.get(uid)) and not node.is_raw:
                yield ("documents", uid), found[uid]
        self._models_seen, self._documents_seen = len(models), len(found)


def _opened(note: bytes) -> Any:
    return unpacked(zlib.decompress(note))
