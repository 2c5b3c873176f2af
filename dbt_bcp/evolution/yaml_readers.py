"""What an event may do to a foreign key or a test whose YAML spells out a table's name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.events import DropTable, RenameTable
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.messages import UNBOUND, Message, ResolvedEvent, effect_on
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.yaml_sql import YamlSql, spelling_out


def yaml_readers(
    project: Project, change: ResolvedEvent, sent: Mapping[str, Message], keeps_name: bool
) -> Iterator[tuple[Node | DataTest, Finding]]:
    """`keeps_name` says that a renamed model gets its old name as an alias."""
    event, origin = change.event, change.node
    is_moved = isinstance(event, RenameTable) and not (change.has_happened or keeps_name)
    if is_moved or isinstance(event, DropTable):
        for piece in spelling_out(origin.identifier, project):
            reason = f"its {piece.clause} names the table {origin.identifier}"
            advice = f"adapt its {piece.clause} to `{event}`"
            cause = effect_on(origin, "dropped")
            found = Finding(cause, "possible", "missing_table", reason, instruction=advice)
            yield piece.resource, found
    for uid, message in sent.items():
        for piece in spelling_out(project.nodes[uid].identifier, project):
            if uid not in piece.resource.depends_on or isinstance(piece.resource, Node):
                yield from ((piece.resource, each) for each in _of_columns(piece, message, change))


def _of_columns(piece: YamlSql, sent: Message, change: ResolvedEvent) -> Iterator[Finding]:
    for name, cause in sent.having(*UNBOUND).items():
        if mentions(piece.text, name):
            what = describe_change(cause, change)
            reason = f"its {piece.clause} may read {cause.path[-1]}, which {what}"
            advice = f"check whether {name} in its {piece.clause} is {cause.path[-1]}"
            yield Finding(cause, "possible", "missing_column", reason, name, instruction=advice)
