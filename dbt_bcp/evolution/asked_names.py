"""The names that readers ask of a node, directly or through stars, where no schema lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import post_order


def is_numbered(name: str, stem: str) -> bool:
    """Whether a warehouse may give `name` to a further column called `stem`.

    >>> [is_numbered(name, "amount") for name in ("amount_1", "amount:2", "amount_1_1")]
    [True, True, True]
    >>> [is_numbered(name, "amount") for name in ("amount", "amount_usd", "amount_30d", "amount1")]
    [False, False, False, False]
    """
    first, *numbers = name.removeprefix(stem).replace(":", "_").split("_")
    return name.startswith(stem) and not first and bool(numbers) and all(map(str.isdigit, numbers))


class AskedNames:
    """`readers` are the resources below the events. They are searched once for each stem."""

    def __init__(self, graph: Graph, readers: Iterable[str]) -> None:
        self._graph, project = graph, graph.project
        found = (project.nodes.get(uid) or project.tests.get(uid) for uid in readers)
        self._readers = [reader for reader in found if reader]
        self._asked: dict[str, dict[str, list[str]]] = {}

    def of(self, uid: str, stem: str) -> list[str]:
        """Those that are `stem`, or `stem` with a number."""
        if stem not in self._asked:
            self._asked[stem] = {}
            for node, name in post_order(self._direct(stem), self._behind_stars):
                self._asked[stem].setdefault(node, []).append(name)
        return sorted(self._asked[stem].get(uid, ()))

    def _direct(self, stem: str) -> Iterator[tuple[str, str]]:
        def is_wanted(name: str) -> bool:
            return name == stem or is_numbered(name, stem)

        for reader in self._readers:
            tested = self._graph.dialect.normalize(getattr(reader, "column_name", None) or "")
            if is_wanted(tested):
                yield from self._of_parents(reader, tested)
            if stem.lower() not in (reader.compiled_code or "").lower():
                continue
            finder = InputFinder(self._graph.relation(reader.unique_id))
            for use in (use for use in finder.relation.uses if is_wanted(use.name)):
                if any(column.name == use.name for column in use.columns):
                    inputs = finder.terms(use.columns)
                    yield from ((i.node, i.column) for i in inputs if i.column == use.name)
                elif use.binding != "alias":  # no input lists it
                    yield from self._of_parents(reader, use.name)

    def _behind_stars(self, column: tuple[str, str]) -> list[tuple[str, str]]:
        uid, name = column
        relation = self._graph.relation(uid)
        if relation.schema.candidates(name):
            return [(i.node, name) for i in InputFinder(relation).output(name) if i.column == name]
        has_star = any(select.stars for select in relation.positions.selects)
        return self._of_parents(self._graph.project.nodes[uid], name) if has_star else []

    def _of_parents(self, reader: Node | DataTest, name: str) -> list[tuple[str, str]]:
        return [(uid, name) for uid in reader.depends_on if uid in self._graph.project.nodes]
