"""How the columns of a source or seed changed, by its catalog, its YAML and its CSV file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import structs

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import CatalogEntry, DataTest, Node
from dbt_bcp.state_diff import fields
from dbt_bcp.state_diff.changes import ColumnListChange, Evidence, NodeChanges, reordered
from dbt_bcp.state_diff.seeds import inferred_types, seed_header

ColumnTypes = Mapping[str, str | None]  # types, by normalized name and in order
StatedRenames = Mapping[str, str | None]  # new names; None for a column that is not renamed

_MIN_NAME_SIMILARITY = 0.7


class SourceColumns(NamedTuple):
    """The result of comparing one source or seed."""

    moves: ColumnListChange
    catalogs: tuple[CatalogEntry | None, CatalogEntry | None]  # for the base, and for the head
    note: str | None


def compare_source_columns(
    base: Graph, head: Graph, old: Node, changes: NodeChanges, stated: StatedRenames
) -> SourceColumns:
    new, dialect = changes.node, head.dialect.name
    lists = _column_lists(base, head, old, new)
    moves, types = ColumnListChange(), dict[str, str]()
    for evidence, before, after in lists:
        settled = moves.names
        dropped = [name for name in before if name not in after and name not in settled]
        added = [name for name in after if name not in before and name not in settled]
        said = {name: to for name, to in stated.items() if to and not settled & {name, to}}
        free = [name for name in added if name not in said.values()]
        guessed = _guessed_renames(
            [n for n in dropped if n not in stated], free, before, after, dialect
        )
        renamed = {**said, **guessed}
        dropped = [name for name in dropped if name not in renamed]
        added = [name for name in added if name not in renamed.values()]
        if evidence == "yaml":
            # Where a catalog or SQL knows better, only the documentation changed.
            dropped = [name for name in dropped if name not in _catalogued(head, new) and after]
            added = [name for name in added if not _was_known(base, old, name)]
        changes.moved(ColumnListChange(renamed=said), "stated")
        changes.moved(ColumnListChange(renamed=guessed), evidence, is_guess=True)
        changes.moved(ColumnListChange(tuple(dropped), tuple(added)), evidence)
        is_reordered = evidence == "catalog" and reordered(before, after, renamed)
        moves += ColumnListChange(tuple(dropped), tuple(added), renamed, is_reordered)
        for name, was in before.items():
            now = after.get(renamed.get(name, name))
            if was and now and name not in types and not is_same_type(was, now, dialect):
                found = fields.by_types(was, now, dialect) if name not in renamed else []
                if not fields.record(changes, name, found, evidence):
                    changes.retyped(name, was, now, evidence)
                types[name] = now
    for column, change in fields.by_entries(old, new):
        name = head.dialect.normalize(column)
        if name not in types and name not in _catalogued(head, new):  # which knows better
            fields.record(changes, name, [change], "yaml")
    _, listed, still = lists[-1]
    gone = {*moves.dropped, *moves.renamed}
    unlisted = [changes.spelled(name) for name in listed if name not in still and name not in gone]
    note = f"The YAML of {new.label} no longer lists {', '.join(unlisted)}. That is no drop."
    catalogs = _shared_catalogs(head, old.catalog, new.catalog, moves, types)
    return SourceColumns(moves, catalogs, note if unlisted else None)


def is_same_type(one: str, other: str, dialect: str) -> bool:
    if "".join(one.lower().split()) == "".join(other.lower().split()):
        return True
    kind = parse_type(one, dialect)  # which leaves out the parts of a map, for one
    return (
        kind is not None
        and kind.family not in ("other", "variant")
        and kind == parse_type(other, dialect)
    )


def _became_text(old: Node, new: Node, head: Graph) -> Iterator[str]:
    """A seed's columns of numbers or dates that now hold a word, in lower case."""
    inferred, declared = inferred_types(new, head.project) or {}, new.config.get("column_types")
    texts = {
        name.casefold()
        for name in inferred.keys() - {*(declared or ())}
        if inferred[name] == "text"
    }
    for name, stored in old.catalog.columns if old.catalog else ():
        kind = parse_type(stored, head.dialect.name)
        if name.casefold() in texts and kind and (kind.is_number or kind.is_time):
            yield name.casefold()


def _column_lists(
    base: Graph, head: Graph, old: Node, new: Node
) -> list[tuple[Evidence, ColumnTypes, ColumnTypes]]:
    """Each kind of evidence, with the columns that it shows before and after. YAML is last."""
    found: list[tuple[Evidence, ColumnTypes, ColumnTypes]] = []
    header = seed_header(new, head.project) if old.checksum != new.checksum else None
    if header is not None:
        known = _catalogued(base, old) or dict.fromkeys(lineage(base).columns[old.unique_id])
        folded = {name.casefold(): name for name in known}
        names = [folded.get(name.casefold()) or head.dialect.normalize(name) for name in header]
        texts = dict.fromkeys(_became_text(old, new, head), "text")
        # Without a catalog, a column that nothing named may be as old as the seed.
        listed = (name for name in names if old.catalog or name in known)
        found.append(("file", known, {name: texts.get(name.casefold()) for name in listed}))
    elif old.catalog and new.catalog:
        found.append(("catalog", _catalogued(base, old), _catalogued(head, new)))
    before, after = _declared(base, old), _declared(head, new)
    if before.keys() - after.keys():  # `propagate --write` lists a column just to test it
        ours = _only_for_generated_tests(base, old)
        before = {n: kind for n, kind in before.items() if n in after or kind or n not in ours}
    return [*found, ("yaml", before, after)]


def _was_known(graph: Graph, node: Node, name: str) -> bool:
    """Lineage lowers the whole project, so it is asked only about a name that some SQL has."""
    if name in _catalogued(graph, node):
        return True
    project, word = graph.project, name.casefold()
    readers: list[Node | DataTest] = [*project.nodes.values(), *project.tests.values()]
    is_named = any(word in (reader.compiled_code or "").casefold() for reader in readers)
    return is_named and name in lineage(graph).columns[node.unique_id]


def _catalogued(graph: Graph, node: Node) -> ColumnTypes:
    columns = node.catalog.columns if node.catalog else ()
    return {graph.dialect.normalize(name, quoted=True): kind or None for name, kind in columns}


def _declared(graph: Graph, node: Node) -> ColumnTypes:
    def normalized(name: str, is_quoted: bool) -> str:
        bare = unquoted(name)
        return graph.dialect.normalize(bare, is_quoted or bare != name)

    return {normalized(c.name, c.quote): c.data_type for c in node.columns if not c.is_field}


def _only_for_generated_tests(graph: Graph, node: Node) -> set[str]:
    project, tested = graph.project, {True: set[str](), False: set[str]()}
    for uid in project.dependents(node.unique_id):
        if (test := project.tests.get(uid)) and test.column_name:
            tested[test.is_generated].add(graph.dialect.normalize(unquoted(test.column_name)))
    return tested[True] - tested[False]


def _guessed_renames(
    dropped: list[str], added: list[str], before: ColumnTypes, after: ColumnTypes, dialect: str
) -> dict[str, str]:
    """A dropped and an added column of one type, in the same position or with similar names."""

    def neighbour(name: str, columns: ColumnTypes, others: ColumnTypes) -> tuple[str | None, int]:
        earlier = list(columns)[: list(columns).index(name)][::-1]
        return next(
            ((n, gap) for gap, n in enumerate(earlier) if n in others), (None, len(earlier))
        )

    def likeness(name: str, to: str) -> float:
        was, now = before[name], after[to]
        ratio = SequenceMatcher(None, name.casefold(), to.casefold()).ratio()
        if was and now and not is_same_type(was, now, dialect):
            return 0
        in_place = len(dropped) == len(added) and places[name] == places[to]
        return ratio + in_place if in_place or ratio >= _MIN_NAME_SIMILARITY else 0

    places = {name: neighbour(name, before, after) for name in dropped}
    places |= {name: neighbour(name, after, before) for name in added}
    pairs = sorted((-likeness(name, to), name, to) for name in dropped for to in added)
    guessed: dict[str, str] = {}
    for score, name, to in pairs:
        if score and name not in guessed and to not in guessed.values():
            guessed[name] = to
    return {name: guessed[name] for name in dropped if name in guessed}


def _shared_catalogs(
    graph: Graph,
    old: CatalogEntry | None,
    new: CatalogEntry | None,
    moves: ColumnListChange,
    types: Mapping[str, str],
) -> tuple[CatalogEntry | None, CatalogEntry | None]:
    """A catalog entry for each state. One that lacks it gets the other's, adjusted by `moves`.

    Otherwise every column that only the catalog tells of would look added or dropped.
    """

    def moved(
        entry: CatalogEntry, how: ColumnListChange, retyped: Mapping[str, str]
    ) -> CatalogEntry:
        columns = {graph.dialect.normalize(name, True): kind for name, kind in entry.columns}
        kept = {
            how.renamed.get(name, name): retyped.get(name, kind)
            for name, kind in columns.items()
            if name not in how.dropped
        }
        kept |= {name: "" for name in how.added if name not in kept}
        return structs.replace(entry, columns=tuple(kept.items())) if how or retyped else entry

    backwards = ColumnListChange(
        moves.added, moves.dropped, {to: name for name, to in moves.renamed.items()}
    )
    latest = new or old
    if latest is None:
        return None, None
    return old or moved(latest, backwards, {}), moved(latest, moves, types)
