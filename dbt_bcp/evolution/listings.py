"""The selects into which a macro lists a table's columns, and where such a list goes on to.

    select {{ dbt_utils.star(ref('a')) }} from {{ ref('a') }}

Its SQL names each of today's columns, but it behaves like a star: the next compile will print
whatever the table has by then, in the table's order.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from dbt_bcp.evolution.rewriting.placement import Generation, Template
from dbt_bcp.graph.axioms import Axiom, Relation, Scan, SetOperation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.column_lookups import ColumnLookups, StarCall


class Listing(NamedTuple):
    """The names that one tag of a template took from the warehouse."""

    uses: Sequence[Use]
    how: Generation
    parents: frozenset[str]  # those whose columns it may list
    star: StarCall | None

    @property
    def combines(self) -> bool:
        """Whether several of its columns make one value, as in a hash."""
        reads = {(use.query, use.item, use.name) for use in self.uses if use.item}
        return len(reads) > len({(select, item) for select, item, _ in reads})

    def has(self, name: str) -> bool:
        return any(use.name == name for use in self.uses)

    def takes(self, parent: str, name: str) -> bool:
        return parent in self.parents and not (self.star and self.star.leaves_out(name))

    def selects_of(self, parent: str, relation: Relation) -> set[str]:
        """Those that get the parent's columns. A macro's union gives them to every branch."""
        if self.star or self.how == "unions":
            return {use.query for use in self.uses}
        finder = InputFinder(relation)
        return {u.query for u in self.uses if parent in {i.node for i in finder.terms(u.columns)}}


def listings(relation: Relation, template: Template, lookups: ColumnLookups) -> list[Listing]:
    by_tag: dict[tuple[int, Generation], list[Use]] = {}
    for use in (use for use in relation.uses if use.start >= 0 and use.binding != "star"):
        how = template.introspection(use.start, use.end)
        if how and how != "fills" and not any(each.names(use.name) for each in lookups.compared):
            by_tag.setdefault((template.tag_at(use.start, use.end), how), []).append(use)
    found = []
    for (tag, how), uses in by_tag.items():
        read = InputFinder(relation).terms(column for use in uses for column in use.columns)
        star = lookups.stars.get(tag)
        parents = [star.parent] if star else [each.node for each in read]
        found.append(Listing(uses, how, frozenset(parents), star))
    return found


class Reach:
    """Where a change to a list of columns goes in one node's SQL, though no schema shows it.

    It starts in some `selects`, and in the tables of some `parents`. Stars carry it on.
    """

    def __init__(
        self, relation: Relation, selects: Iterable[str], parents: Collection[str]
    ) -> None:
        self._relation, self._parents, self._ids = relation, parents, set(selects)
        self._scans = {axiom.id: axiom for axiom in relation.axioms if isinstance(axiom, Scan)}
        every = relation.positions.selects
        self._by_root = {select.root: select.id for select in every}
        while more := {
            select.id
            for select in every
            if select.id not in self._ids and any(self.is_in(s.schema) for s in select.stars)
        }:
            self._ids |= more
        self.selects = [select for select in every if select.id in self._ids]

    @property
    def is_put_out(self) -> bool:
        return self._comes_from(self._relation.root)

    def is_in(self, schema: Schema) -> bool:
        """Whether one of the tables that a schema has its columns from is reached."""
        owners = {column.owner for term in schema.every_column() for column in term.columns}
        tables = (self._scans[owner].relation for owner in owners & self._scans.keys())
        return any(t.id in self._parents if t.is_node else self._comes_from(t.root) for t in tables)

    def counting_clauses(self) -> Iterator[str]:
        """The clauses that go by the positions of the columns that it reaches."""
        for axiom in self._relation.axioms:
            is_positional = isinstance(axiom, SetOperation) and not axiom.by_name
            if is_positional and len({*map(self._comes_from, axiom.inputs)}) > 1:
                yield "set operation"
        lists, positions = [_names(each.schema) for each in self.selects], self._relation.positions
        yield from (each.clause for each in positions.ordinals if _names(each.schema) in lists)
        yield from ("from" for each in positions.column_lists if _names(each.schema) in lists)

    def _comes_from(self, axiom: Axiom | None) -> bool:
        if axiom is None:
            return False
        if axiom.id in self._by_root:
            return self._by_root[axiom.id] in self._ids
        return any(map(self._comes_from, axiom.inputs))


def _names(schema: Schema) -> list[str]:
    return [field.name for field in schema.fields]
