"""Rules that read a model as the last build left it, while `check` asks about the next build.

The repair of a bad row, or of the model's SQL, reaches the model only through that build. A rule
that stopped the build would thus go on failing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project, reach

# A table or a column that is not there, in each warehouse's words.
_MISSING = re.compile(
    r"(?i)does(n't| not) (exist|have a column)|not[ _]found|cannot be (found|resolved)|unresolved_"
    r"|unrecognized name|invalid (identifier|object name|column name)"
    r"|unknown[ _](table|database|column|identifier|expression)"
)


class StoredModels(NamedTuple):
    """The labels of the models that a rule reads, also through views and ephemeral models."""

    tables: tuple[str, ...]  # their rows are the last build's
    views: tuple[str, ...]  # their SQL is the last build's

    def may_be_unbuilt(self, error: str) -> bool:
        """Whether the warehouse's error is what a model that is not yet built would give."""
        return bool(self.tables or self.views) and _MISSING.search(error) is not None


def stored_models(project: Project, read: Iterable[Node]) -> StoredModels:
    under = tables_and_views(project, (node.unique_id for node in read if not node.is_raw))
    models = [node for node in map(project.nodes.__getitem__, under) if not node.is_raw]
    return StoredModels(
        tables=tuple(model.label for model in models if is_stored(project, model.unique_id)),
        views=tuple(model.label for model in models if model.materialized == "view"),
    )


def is_stored(project: Project, unique_id: str) -> bool:
    return project.nodes[unique_id].materialized not in ("view", "ephemeral")


def tables_and_views(project: Project, read: Iterable[str]) -> list[str]:
    """The nodes, and all that a query on them reads through views and ephemeral models."""

    def under(unique_id: str) -> tuple[str, ...]:
        return () if is_stored(project, unique_id) else project.parents(unique_id)

    starts = set(read)
    return sorted(starts | reach(starts, under))
