"""The default size ceiling: no new test reads all of a table that the catalog shows to be huge.

A ceiling that the user sets for a table is in `sites.py`, and holds for every test. This one gives
way to a test that is written already, so a table that grows does not lose its tests.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from dbt_bcp.graph.terms import Term, Watermark, nodes_searched, walk
from dbt_bcp.project.nodes import CatalogEntry, DataTest
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.origins import key_origins, origins
from dbt_bcp.rules.render.jinja import reference
from dbt_bcp.rules.render.runs import runs_named
from dbt_bcp.rules.rule import Rule


class HugeTables:
    """Knows which nodes are huge, or are views of one, and whose tests read them already."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.why_huge = cache(self._size_over_ceiling)
        self._scanned: dict[str, set[str]] = {}  # by the name of each origin of a written test
        for test in project.tests.values():
            for name in test.stands_for if test.is_generated else ():
                huge = filter(self.why_huge, self._read_whole(test))
                self._scanned.setdefault(name, set()).update(huge)
        everyone = (*origins(project), *key_origins(project)) if self._scanned else ()
        gone = self._scanned.keys() - {origin.name for origin in everyone}
        self._orphaned = frozenset(node for name in gone for node in self._scanned[name])

    def scanned_for(self, origin_name: str) -> frozenset[str]:
        """The huge nodes that the origin's written tests read whole.

        One that has none may be the new name of an origin that is gone, as after a model's rename.
        """
        return frozenset(self._scanned.get(origin_name, self._orphaned))

    def why_not_scanned(self, node: str, rule: Rule, allowed: frozenset[str]) -> Reason | None:
        is_windowed = self._project.settings(node).where or any(map(_picks_a_batch, rule.guard))
        scanned = (
            nodes_searched(*rule.terms) if is_windowed else (node, *nodes_searched(*rule.terms))
        )
        return next(filter(None, (self.why_huge(n) for n in scanned if n not in allowed)), None)

    def _size_over_ceiling(self, unique_id: str) -> Reason | None:
        project = self._project
        node, own = project.nodes[unique_id], project.settings(unique_id)
        if own.max_rows is not None or own.max_bytes is not None:
            return None
        if node.materialized in ("view", "ephemeral"):
            return next(filter(None, map(self.why_huge, project.parents(unique_id))), None)
        size, most = node.catalog or CatalogEntry(()), project.config.propagate
        if (size.bytes or 0) > most.max_bytes:
            return _over(node.label, f"{(size.bytes or 0) / 1e9:,.1f} GB", "max_bytes")
        if (size.rows or 0) > most.max_rows:
            return _over(node.label, f"{size.rows:,} rows", "max_rows")
        return None

    def _read_whole(self, test: DataTest) -> Iterator[str]:
        project, first_table = self._project, test.raw_code.partition("from {{ ")[2]
        is_of_a_batch = runs_named(" ".join([test.raw_code, *map(str, test.arguments.values())]))
        for uid in project.parents(test.unique_id):
            in_singular = first_table.startswith(reference(project.nodes[uid], project.name))
            if not (is_of_a_batch and (uid == test.subject or in_singular)):
                yield uid


def _over(table: str, size: str, key: str) -> Reason:
    words = f"{table} has {size}; to test it, give it a `where` or a higher `{key}` in dbt_bcp.yml"
    return Reason("size_ceiling", words)


def _picks_a_batch(term: Term) -> bool:
    """Whether it compares a column with an incremental model's watermark."""
    return bool(term.columns) and any(isinstance(part, Watermark) for part in walk(term))
