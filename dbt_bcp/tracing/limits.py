"""What the project's settings let `why` read and show: ceilings, masks and samples."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from dbt_bcp.checks.handlers import Handlers, handlers_for
from dbt_bcp.checks.stored_models import tables_and_views
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.schema import ANY
from dbt_bcp.project.project import Project
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.plan_sql import select_sql
from dbt_bcp.tracing.warehouse import StuckError, Warehouse

_WORD = re.compile(r"\w+")
_DISCREET = Handlers(names=(), sample=0, mask=(), is_discreet=True)


def masking_models(project: Project, asked: Collection[str]) -> set[str]:
    """The models whose masks may hide a column that `asked` reads, and all that they are made of.

    They need not be upstream of it: a mart's mask on `email` holds for its source's `mail` too.
    """
    read = {*asked, *project.ancestors(*asked)}
    related = sorted(project.nodes.keys() & {*read, *project.descendants(*read)})
    nodes = [project.nodes[unique_id] for unique_id in related]
    # One question settles it for the many projects that have no mask.
    if not nodes or not handlers_for(project, nodes[0], "error", related).is_discreet:
        return set()
    masking = [n.unique_id for n in nodes if handlers_for(project, n, "error").mask]
    return {
        uid for uid in (*masking, *project.ancestors(*masking)) if not project.nodes[uid].is_raw
    }


class Limits:
    """For the tests and models that are `asked` about, and the nodes above them, by unique_id."""

    def __init__(self, graph: LiveGraph, warehouse: Warehouse, asked: Collection[str]) -> None:
        self._graph, self._project, self._warehouse = graph, graph.project, warehouse
        self._asked = asked
        self._handlers = cache(self._handlers_of)
        self._excess = cache(self._excess_of)
        self._inputs = cache(lambda unique_id: InputFinder(graph.relation(unique_id)))
        self._written = cache(self._written_for)
        self.sample = cache(self._sample)
        self.is_masked = cache(self._is_masked)

    def allow(self, read: Iterable[str]) -> None:
        """Raises `StuckError` if a query on these nodes would read a table above its ceiling."""
        for unique_id in tables_and_views(self._project, self._project.nodes.keys() & set(read)):
            if excess := self._excess(unique_id):
                raise StuckError(f"{self._project.label(unique_id)} is larger than its {excess}")

    def _sample(self, unique_id: str) -> int:
        """How many rows to show. None leaves the warehouse that was made from a `sample: 0`."""
        above = self._project.ancestors(unique_id)
        if not all(handlers.sample for node in above for handlers in self._handlers(node)):
            return 0
        return min((handlers.sample for handlers in self._handlers(unique_id)), default=0)

    def is_secret(self, unique_id: str, column: str) -> bool:
        """Whether its values must stay out of the text of queries."""
        is_node = unique_id in self._project.nodes
        return is_node and (not self.sample(unique_id) or self.is_masked(unique_id, column))

    def discreet(self, message: str, read: Iterable[str]) -> str:
        """A warehouse's error, without what it may quote of the secret rows that were `read`."""
        nodes = sorted(self._project.nodes.keys() & set(read))
        return _DISCREET.discreet(message) if any(map(self._has_secrets, nodes)) else message

    def may_be_a_value(self, unique_id: str, column: str) -> bool:
        """Whether a column's name may come from the data, as a pivot's do: nobody wrote it."""
        words = {*_WORD.findall(column.casefold())}
        return not words or not words <= self._written(unique_id)

    def _has_secrets(self, unique_id: str) -> bool:
        if not self.is_secret(unique_id, ANY):
            return False
        schema = self._graph.relation(unique_id).schema
        return schema.is_open or any(self.is_secret(unique_id, f.name) for f in schema.fields)

    def _written_for(self, unique_id: str) -> set[str]:
        """The words of its masks, of the files upstream and of its sources' columns."""
        texts = [mask for handlers in self._handlers(unique_id) for mask in handlers.mask]
        for uid in (unique_id, *self._project.ancestors(unique_id)):
            node, relation = self._project.nodes.get(uid), self._graph.relation(uid)
            if node is None:  # a test, whose names are a macro's
                texts += (i.name for select in relation.positions.selects for i in select.items)
            elif node.is_raw:
                texts += (field.name for field in relation.schema.fields)
            else:
                texts += (node.raw_code or "", *(column.name for column in node.columns))
        return {*_WORD.findall(" ".join(texts).casefold())}

    def _is_masked(self, unique_id: str, column: str) -> bool:
        """A mask follows a column under any name: `unique` calls an email `unique_field`."""
        handlers = [each for each in self._handlers(unique_id) if each.mask]
        origins, name = self._masked_origins, self._graph.dialect.normalize(column, quoted=True)
        has_masks = handlers or origins.keys() & {unique_id, *self._project.ancestors(unique_id)}
        if not has_masks or not column:
            return False
        if column == ANY or any(each.hides(column) for each in handlers):
            return True
        if origins.get(unique_id, set()) & {name, ANY}:
            return True
        node = self._project.nodes.get(unique_id)
        if node and node.is_raw:
            return False
        relation = self._graph.relation(unique_id)
        if not relation.schema.candidates(name):  # the warehouse made the name up
            return True
        inputs = self._inputs(unique_id).output(name)
        return any(self.is_masked(found.node, found.column) for found in inputs)

    @cached_property
    def _masked_origins(self) -> dict[str, set[str]]:
        """By node, the columns that a masked one is made from: a mart's `email` was once `mail`."""
        models = masking_models(self._project, self._asked)
        masked = [
            (uid, field.name)
            for uid in models
            for handlers in self._handlers(uid)
            if handlers.mask
            for field in self._graph.relation(uid).schema.fields
            if handlers.hides(field.name)
        ]
        origins: dict[str, set[str]] = {}
        while masked:
            unique_id, name = masked.pop()
            for found in self._inputs(unique_id).output(name) if unique_id in models else ():
                if found.is_value and found.column not in origins.setdefault(found.node, set()):
                    origins[found.node].add(found.column)
                    masked.append((found.node, found.column))
        return origins

    def _handlers_of(self, unique_id: str) -> tuple[Handlers, ...]:
        """A node's own, or those of the nodes that a test reads."""
        project = self._project
        nodes = [unique_id] if unique_id in project.nodes else project.parents(unique_id)
        return tuple(handlers_for(project, project.nodes[node], "error") for node in nodes)

    def _excess_of(self, unique_id: str) -> str | None:
        node, settings = self._project.nodes[unique_id], self._project.settings(unique_id)
        rows, size = (node.catalog.rows, node.catalog.bytes) if node.catalog else (None, None)
        if settings.max_bytes is not None and size is not None and size > settings.max_bytes:
            return "max_bytes"
        if settings.max_rows is None or not node.relation_name:
            return None
        most = int(settings.max_rows)
        if rows is None:
            first = select_sql(self._graph.dialect, "1 as one", node.relation_name, limit=most + 1)
            _, ((rows,),) = self._warehouse(f"select count(*) as n from ({first}) bounded")
        return f"max_rows of {most:,}" if rows > most else None
