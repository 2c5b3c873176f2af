"""Checks that Jinja only prints a name that it has in a string, and decides nothing by it.

    {% for c in ['id', 'paid_at'] %} {{ c }}{% if c.endswith('_at') %}::date{% endif %}

With `paid_on` in that list, the cast would go.
"""

from __future__ import annotations

import re

from msgspec.structs import replace

from dbt_bcp.project.jinja.rendering.pieces import Choice, NotRenderedError, Pieces
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project


def prints_alike(
    resource: Node | DataTest, edited: str, old: str, new: str, project: Project
) -> bool:
    """Whether the `edited` template prints what today's does, but for `new` in place of `old`."""
    from dbt_bcp.project.jinja.rendering.dbt_context import DbtContext  # Jinja is slow to load

    node = resource if isinstance(resource, Node) else _as_model(resource)
    either = "|".join(map(re.escape, sorted((old, new), key=len, reverse=True)))

    def printed(code: str, is_incremental: bool) -> str:
        context = DbtContext(replace(node, raw_code=code), project, is_incremental=is_incremental)
        return re.sub(rf"(?i)(?<![\w$])(?:{either})(?![\w$])", "\0", _text(context.render()))

    runs = {False, node.materialized == "incremental"}
    try:
        return all(printed(node.raw_code, run) == printed(edited, run) for run in runs)
    except NotRenderedError:
        return False


def _text(pieces: Pieces) -> str:
    """A condition that only dbt can decide must stay the same. Other unknown pieces are blanks."""
    return "".join(
        f"<{piece.condition.key} {' | '.join(map(_text, piece.arms))}>"
        if isinstance(piece, Choice)
        else piece
        if isinstance(piece, str)
        else "?"
        for piece in pieces
    )


def _as_model(test: DataTest) -> Node:
    return Node(
        unique_id=test.unique_id,
        resource_type="model",
        name=test.name,
        package=test.package,
        depends_on=test.depends_on,
        raw_code=test.raw_code,
        macros=test.macros,
    )
