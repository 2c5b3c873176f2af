"""Rules that read ephemeral models, for which `ref()` gives only the name of a CTE.

A plain model renders the same in any node, so its source goes into the job. Any other has to be
compiled by dbt as itself, which happens only after the inline query has been rendered.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from jinja2 import Environment, TemplateError, meta
from msgspec import Struct, structs

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.sql import relation_sql

_PLAIN_NAMES = frozenset(("ref", "source", "var", "env_var", "target", "config"))


class Ephemeral(Struct, frozen=True, kw_only=True):
    """An ephemeral model, as a CTE that a job puts in front of its queries."""

    table: str  # renders as the name of the CTE
    sql: str | None  # None until dbt has compiled it
    path: str  # where dbt writes it then, in the target folder


def ephemerals_of(project: Project, read: Iterable[str]) -> tuple[Ephemeral, ...]:
    """The CTEs that a query on these nodes needs, each after those that it reads."""

    def with_ancestors(unique_ids: Iterable[str]) -> Iterator[Node]:
        for node in map(project.nodes.__getitem__, unique_ids):
            if node.materialized == "ephemeral" and node.unique_id not in seen:
                seen.add(node.unique_id)
                yield from with_ancestors(project.parents(node.unique_id))
                yield node

    seen: set[str] = set()
    return tuple(
        Ephemeral(
            table=relation_sql(node, project),
            sql=_source(node, project),
            path=f"compiled/{node.package}/{node.path}",
        )
        for node in with_ancestors(sorted(read))
    )


def compiled(model: Ephemeral, target: Path) -> Ephemeral:
    """The model with its SQL, read from the target folder if dbt has written it there."""
    file = target / model.path
    if model.sql is not None or not file.exists():
        return model
    return structs.replace(model, sql=file.read_text("utf-8"))


def _source(node: Node, project: Project) -> str | None:
    """The model's Jinja, if it would render the same inside another node."""
    try:
        names = meta.find_undeclared_variables(Environment().parse(node.raw_code))
    except TemplateError:  # one of dbt's own tags or filters
        return None
    if (
        project.is_installed(node.package)
        or not names <= _PLAIN_NAMES
        or "config." in node.raw_code
    ):
        return None
    # Its `config()` must not configure the query: this one takes any arguments and gives "".
    return f'{{% with config = "".format %}}{node.raw_code}\n{{% endwith %}}'
