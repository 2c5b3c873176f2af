"""Which sources are loaded from which of the application's tables."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.migrations.database import TEMPORARY, Database, Name
from dbt_bcp.migrations.names import folded
from dbt_bcp.project.config.settings import CONFIG_NAME
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.suggestions import did_you_mean


class Matcher:
    """`sources` are those that may come from this application."""

    def __init__(self, project: Project, database: Database) -> None:
        self._project, self._config = project, project.config.migrations
        self._default = database.default_schema or ""
        before = (table.was for table in (*database.tables.values(), *database.gone.values()))
        self._tables = {was.name for was in before if was and was.name.schema != TEMPORARY}
        self._all = {
            node.label.lower(): node for node in project.nodes.values() if node.source_name
        }
        wanted = {name.lower() for name in self._config.sources}
        self._check("sources", wanted, {label.partition(".")[0] for label in self._all})
        labels = (label for each in self._config.tables.values() for label in each)
        self._check("tables", {label.lower() for label in labels if "*" not in label}, self._all)
        self.sources = [
            node
            for label, node in self._all.items()
            if not wanted or label.partition(".")[0] in wanted
        ]

    def sources_of(self, table: Name, is_new: bool = False) -> list[Node]:
        """Raises `BcpError` where that is ambiguous."""
        if (stated := self._stated(table)) is not None:
            return stated
        found = self._candidates(table)
        if is_new and table.schema:  # `audit.orders` is not what the source `orders` reads today
            found = [node for node in found if self._in_schema(node, table)]
        if len(found) > 1:
            raise self._ambiguous(f"The table {table} may be the source", [n.label for n in found])
        for node in found:
            rivals = [
                other
                for other in self._tables | {table}
                if folded(other.name) == folded(table.name) and self._stated(other) is None
                if node in self._candidates(other)
            ]
            if len(rivals) > 1 and not is_new:
                raise self._ambiguous(f"The source {node.label} may be the table", rivals)
        return found

    def is_guess(self, node: Node, table: Name) -> bool:
        """Whether the table is in a schema of its own, to which nothing ties the source."""
        is_called_so = folded(node.source_name or "") == folded(table.schema or "")
        is_tied = is_called_so or self._in_schema(node, table) or self._stated(table) is not None
        return bool(table.schema) and not is_tied

    def table_of(self, node: Node) -> str:
        """The likely name of a source's table, for when no statement gives it."""
        for key, labels in self._config.tables.items():
            for start, star, end in (label.lower().partition("*") for label in labels):
                label = node.label.lower()
                if label.startswith(start) and label.endswith(end) and (star or label == start):
                    stem = label.removeprefix(start).removesuffix(end)
                    return key.rpartition(".")[2].replace("*", stem)
        return node.identifier

    def _stated(self, table: Name) -> list[Node] | None:
        spellings = (f"{table.schema or self._default}.{table.name}".lower(), table.name.lower())
        entries = {key.lower(): labels for key, labels in self._config.tables.items()}
        for spelling in spellings:
            if spelling in entries:
                return [self._all[label.lower()] for label in entries[spelling] if "*" not in label]
        return [*self._by_pattern(spellings[::-1])] or None

    def _by_pattern(self, spellings: tuple[str, ...]) -> Iterator[Node]:
        for key, labels in self._config.tables.items():
            start, star, end = key.lower().partition("*")
            fitting = (s for s in spellings if star and s.startswith(start) and s.endswith(end))
            if spelling := next(fitting, None):
                stem = spelling.removeprefix(start).removesuffix(end)
                wanted = {folded(label.replace("*", stem)) for label in labels}
                for node in self._all.values():
                    if wanted & {folded(f"{node.source_name}{name}") for name in _names(node)}:
                        yield node

    def _candidates(self, table: Name) -> list[Node]:
        """The best matches: in a schema of the same name, and by identifier rather than by name."""
        name = folded(table.name)
        spellings = {name, folded(table.schema or self._default) + name}  # or `public_orders`
        found = [
            node
            for node in self.sources
            if spellings & set(map(folded, _names(node))) and not self._is_taken(node, table)
        ]
        found = [node for node in found if self._in_schema(node, table)] or found
        exact = [node for node in found if folded(node.identifier) in spellings]
        homes = {node.source_name for node in exact}
        found = [node for node in found if node in exact or node.source_name not in homes]
        twins = readers_in(self._project).twins  # the same table: an event on one reaches all
        repeats = {uid for node in found for uid in twins(node.unique_id) if uid > node.unique_id}
        return [node for node in found if node.unique_id not in repeats]

    def _in_schema(self, node: Node, table: Name) -> bool:
        schema = folded(table.schema or self._default)
        prefixed = folded(node.identifier) == schema + folded(table.name)
        suffixed = (node.schema or "").lower().endswith(f"_{table.schema or self._default}")
        return bool(schema) and (prefixed or suffixed or folded(node.schema or "") == schema)

    def _is_taken(self, node: Node, table: Name) -> bool:
        """Whether it is plainly in another of the application's schemas."""
        namesakes = {t for t in self._tables if folded(t.name) == folded(table.name)}
        others = {*namesakes, Name("", table.name)} - {table}
        return not self._in_schema(node, table) and any(self._in_schema(node, t) for t in others)

    def _check(self, key: str, names: Collection[str], known: Collection[str]) -> None:
        for name in sorted(set(names).difference(known)):
            hint = did_you_mean(name, known) or " Correct or remove it."
            origin = self._project.config_path or CONFIG_NAME
            raise BcpError(f"{origin}: migrations.{key}: the project has no source {name!r}.{hint}")

    def _ambiguous(self, opening: str, candidates: Collection[object]) -> BcpError:
        return BcpError(
            f"{opening} {' or '.join(sorted(map(str, candidates)))}. In {CONFIG_NAME}, list the "
            "application's sources under migrations.sources, or map it under migrations.tables."
        )


def _names(node: Node) -> tuple[str, str]:
    return node.identifier, node.name
