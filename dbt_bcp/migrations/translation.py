"""From the application's database, once its migrations are played, to events on dbt's sources."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.event_resolution import resolve
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.migrations.column_events import column_events
from dbt_bcp.migrations.constraint_events import constraint_events, index_events
from dbt_bcp.migrations.database import Database, Name
from dbt_bcp.migrations.matching import Matcher
from dbt_bcp.migrations.names import folded, snake_case
from dbt_bcp.migrations.net_changes import TableChange, net_changes
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL, Outcome, doubt
from dbt_bcp.migrations.playing import Played
from dbt_bcp.migrations.reaches import reach_doubts
from dbt_bcp.migrations.source_use import SourceUse
from dbt_bcp.migrations.value_events import enum_events
from dbt_bcp.migrations.vendors import Vendor
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.config.settings import CONFIG_NAME
from dbt_bcp.project.nodes import Node

# Where migration tools keep their own records.
_BOOKKEEPING = (
    *("alembic_version", "django_migrations", "schema_migrations", "ar_internal_metadata"),
    *("_prisma_migrations", "flyway_schema_history", "goose_db_version", "sqlite_sequence"),
    *("databasechangelog", "databasechangeloglock"),
)
_WHOLE_HISTORY = (
    "these migrations create its table, so of their changes to it only drops are seen; "
    "pass just the new ones"
)


class Translation(NamedTuple):
    events: tuple[ev.Event, ...]  # all of which can be simulated
    unanalysed: tuple[Unanalysed, ...]
    notes: tuple[str, ...]
    unread_tables: tuple[str, ...]


def translate(played: Played, vendor: Vendor, graph: Graph) -> Translation:
    """Raises `BcpError` where a table matches several sources, or the other way round."""
    database, matcher = played.database, Matcher(graph.project, played.database)
    found: list[Outcome] = [Unanalysed(s.place, s.place, s.fault or "") for s in played.unknown]
    unread = []
    for change in net_changes(database):
        nodes = matcher.sources_of(change.name, is_new=change.fate in ("created", "passing"))
        for node in nodes:
            own = [*_table_events(change, SourceUse(graph, node, change.name.name), vendor)]
            found += _guessed(own, change, node) if matcher.is_guess(node, change.name) else own
            if change.fate == "created" and not database.is_complete:
                found.append(doubt(node, _WHOLE_HISTORY))
        if nodes or change.fate == "passing" or change.name.name in _BOOKKEEPING:
            continue
        doubts = [*_unmatched(change, database, matcher, graph)]
        found += doubts
        unread += [] if doubts else [str(change.name)]
    found += _of_unknown_tables(database, matcher, graph)
    found += _of_unnamed_tables(database, matcher, graph)
    outcomes = [*_possible([*dict.fromkeys(found)], graph)]
    return Translation(
        events=tuple(each for each in outcomes if isinstance(each, ev.Event)),
        unanalysed=tuple(each for each in outcomes if isinstance(each, Unanalysed)),
        notes=tuple(each for each in outcomes if isinstance(each, str)),
        unread_tables=tuple(unread),
    )


def _table_events(change: TableChange, source: SourceUse, vendor: Vendor) -> Iterator[Outcome]:
    table, node = change.table, source.node
    if change.fate in ("dropped", "passing"):
        yield ev.DropTable(node.label)
        return
    if table.name != change.name:
        moves = [*_moved(change.name, table.name, source)]
        yield from moves
        if any(isinstance(each, ev.DropTable) for each in moves):
            return
    yield from column_events(table, source, vendor)
    yield from (doubt(node, reason) for reason in table.doubts)
    if table.was is None:
        return
    yield from constraint_events(table, source)
    if table.has_other_rows or table.query != table.was.query:
        yield ev.ChangeRows(node.label)
    if table.is_complete and not table.was.is_complete:
        reason = "its table is made anew, and its old types and constraints are not known"
        yield doubt(node, f"{reason}; {DUMP_WOULD_TELL}")
    elif change.fate == "replaced" and not table.is_complete:
        yield doubt(node, f"another table takes its place; {DUMP_WOULD_TELL} its columns")


def _guessed(outcomes: list[Outcome], change: TableChange, node: Node) -> list[Outcome]:
    """`audit.orders` is the source `orders` only if there is no other, which a dump shows."""
    if outcomes and change.table.was and change.table.was.is_complete:
        return [*outcomes, f"{node.label} is taken to be loaded from {change.name}."]
    what = [getattr(each, "reason", str(each)) for each in outcomes if not isinstance(each, str)]
    reason = f"only if it is loaded from {change.name}: {', '.join(what)}"
    dump = Phrase("pass --schema-before", page="paste the schema before it")
    advice = f"say so under migrations.tables in {CONFIG_NAME}, or {dump}"
    return [doubt(node, f"{reason}. To settle that, {advice}")] if what else []


def _moved(old: Name, new: Name, source: SourceUse) -> Iterator[Outcome]:
    """A loader's prefix stays on the new name."""
    node, project = source.node, source.graph.project
    is_respelled = node.identifier != old.name
    if old.schema == new.schema and is_respelled and snake_case(old.name) == snake_case(new.name):
        return
    prefix = node.identifier.lower().removesuffix(snake_case(old.name))
    to = snake_case(new.name) if is_respelled else new.name
    to = to if prefix == node.identifier.lower() else prefix + to
    is_taken = project.has_node(f"{node.source_name}.{to}")
    if old.schema == new.schema and to.isidentifier() and not is_taken:
        yield ev.RenameTable(node.label, to)
    else:
        yield ev.DropTable(node.label)
        yield f"The table {old} becomes {new}, which for {node.label} counts as a drop."


def _unmatched(
    change: TableChange, database: Database, matcher: Matcher, graph: Graph
) -> Iterator[Outcome]:
    """A table that is no source may be one under its new name, or be spelled out in a model."""
    if change.fate == "created":
        return
    if change.fate == "altered" and change.table.name not in (change.name, *database.gone):
        for node in matcher.sources_of(change.table.name, is_new=True):
            yield doubt(node, f"it has the name that {change.name} gets; is it migrated already?")
    for model in graph.project.nodes.values():
        if _spells_out(model, change.name.name.lower(), graph):
            yield doubt(model, f"it reads a table {change.name.name} without source()")


def _spells_out(model: Node, table: str, graph: Graph) -> bool:
    if table not in (model.compiled_code or "").lower():
        return False
    scans = (a.relation for a in graph.relation(model.unique_id).axioms if isinstance(a, Scan))
    return any(r.kind == "external" and r.name.lower().split(".")[-1] == table for r in scans)


def _of_unknown_tables(database: Database, matcher: Matcher, graph: Graph) -> Iterator[Outcome]:
    """An enum type or an index may belong to any source."""
    if not (database.enum_changes or database.dropped_indexes):
        return
    sources = [SourceUse(graph, node, matcher.table_of(node)) for node in matcher.sources]
    yield from enum_events(database, sources)
    by_name = {folded(name.name): name for name in database.tables}
    tables = [
        (database.table(by_name.get(folded(each.table), Name(None, each.table))), each)
        for each in sources
    ]
    for dropped in database.dropped_indexes:
        yield from index_events(dropped, tables)


def _of_unnamed_tables(database: Database, matcher: Matcher, graph: Graph) -> Iterator[Outcome]:
    reaches = [each for each in database.reaches if each.name.name not in _BOOKKEEPING]
    if not reaches:
        return
    sources = [SourceUse(graph, node, matcher.table_of(node)) for node in matcher.sources]
    gone = [change.name for change in net_changes(database) if change.fate == "dropped"]
    for reach in reaches:
        names = gone if reach.kind == "function" else [*gone, reach.name]
        told = {node.unique_id for name in names for node in matcher.sources_of(name)}
        yield from reach_doubts(reach, [s for s in sources if s.node.unique_id not in told])


def _possible(outcomes: Sequence[Outcome], graph: Graph) -> Iterator[Outcome]:
    """An event that the project contradicts, as a stale catalog may, is a doubt and no error."""
    yield from (each for each in outcomes if not isinstance(each, ev.Event))
    events = [each for each in outcomes if isinstance(each, ev.Event)]
    drops = {e.target: e for e in events if isinstance(e, (ev.DropTable, ev.DropColumn))}
    renames = [event for event in events if isinstance(event, ev.RenameColumn)]
    accepted: list[ev.Event] = []
    for event in events:
        if (drops.get(event.node) or drops.get(event.target) or event) is not event:
            continue  # the drop says all
        rivals = [each for each in accepted if each.target == event.target]
        if isinstance(event, ev.RenameColumn):  # one may take the name that another leaves
            rivals += [each for each in renames if each.node == event.node]
        try:
            _check((*rivals, event), graph)
            accepted.append(event)
        except BcpError as error:
            yield doubt(graph.project.find_node(event.node), f"cannot {event}: {error}")
    yield from accepted


def _check(events: tuple[ev.Event, ...], graph: Graph) -> None:
    changes = resolve(graph, events, happened=False)
    if any(change.node.catalog and not change.is_attested for change in changes):
        run(graph, Scenario(events=events))  # only a model's SQL can vouch for the column
