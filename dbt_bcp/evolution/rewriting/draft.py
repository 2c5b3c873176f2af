"""The edits that all of a scenario's events call for in one node's compiled SQL."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from dbt_bcp.evolution.field_effects import is_editable
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect, EffectKind, ResolvedEvent
from dbt_bcp.evolution.rewriting.lists import Listing, Lists
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice, outermost, spliced
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import is_unnamed
from dbt_bcp.graph.sql_positions import Item, Select, Star
from dbt_bcp.graph.terms import Column, Term, unknowns
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.cuts import Range


class Draft:
    """The edits of one node's compiled SQL so far, and what is left for a person.

    `generated` are the uses that a macro will adapt by itself at the next compile.
    """

    def __init__(
        self,
        relation: Relation,
        template: Template,
        dialect: Dialect,
        flows: Sequence[EffectFlow],
        generated: Collection[Use] = (),
    ) -> None:
        self.relation, self.template, self.dialect, self.flows = relation, template, dialect, flows
        self.sql, self.generated = template.compiled, generated
        self.uses = [use for use in relation.uses if use.start >= 0 and use not in generated]
        self.uses += (use for use in relation.positions.fields if is_editable(use, dialect))
        self.selects = {select.id: select for select in relation.positions.selects}
        self.obstacles: list[Obstacle] = []
        self.removed: list[Item] = []
        self.kept: list[Item] = []  # they lose their value, but keep their place
        self.stars: dict[int, tuple[Select, Star]] = {}  # those to spell out, by their places
        self.own: dict[Term, ResolvedEvent] = {}  # the node's own events on a star's columns
        self.made_up: set[str] = set()  # the aliases that keep a name that the warehouse made up
        self._splices: list[Splice] = []
        self._removals: dict[Listing, set[int]] = {}

    @cached_property
    def lists(self) -> Lists:
        return Lists(self.sql, self.dialect)

    def splices(self) -> list[Splice]:
        cuts = (cut for each, gone in self._removals.items() for cut in each.cuts(gone, self.sql))
        return outermost([*self._splices, *(Splice(*cut, "") for cut in chain(*cuts))])

    def flow_with(self, kind: EffectKind, term: Term) -> EffectFlow | None:
        """The flow of the event that certainly has this kind of effect on a term."""
        return next((flow for flow in self.flows if _is_certainly(kind, flow.term(term))), None)

    def flow_of(self, kind: EffectKind, use: Use) -> EffectFlow | None:
        """The same as `flow_with`, for the column that a name means."""
        return next((flow for flow in self.flows if _is_certainly(kind, flow.use(use))), None)

    def reads_rows(self, use: Use) -> bool:
        """Whether it reads columns without their names, other than as a select list's star."""
        if use.binding != "star" or (use.clause == "join" and use.start < 0):  # NATURAL
            return False
        stars = self.selects[use.query].stars if use.query in self.selects else ()
        return use.clause != "select" or all(star.start != use.start for star in stars)

    def replace(self, start: int, end: int, text: str, stands_alone: bool = False) -> None:
        self._splices.append(Splice(start, end, text, stands_alone))

    def rearrange(self, start: int, end: int, text: str) -> None:
        """Replace a range with text that repeats parts of it."""
        self._splices.append(Splice(start, end, text, repeats=True))

    def give_up(self, start: int, instruction: str) -> None:
        """Leave an edit to a person."""
        self.obstacles.append(Obstacle(start, instruction))

    def remove(self, listing: Listing, index: int) -> None:
        self._removals.setdefault(listing, set()).add(index)

    def keep_item(self, listing: Listing, item: Item) -> None:
        self._removals.get(listing, set()).discard(item.index)
        self.removed = [other for other in self.removed if other is not item]
        self.kept.append(item)

    def emptied(self) -> list[int]:
        """Where the select lists start that would have nothing left."""
        return [
            listing.elements[0][0]
            for listing, gone in self._removals.items()
            if len(gone) == len(listing.elements) and not listing.keywords
        ]

    def cuts_at_seams(self) -> Iterator[Obstacle]:
        """The removals that suit this compile, but may leave another a comma or an AND too many."""
        cuts = [splice for splice in self.splices() if not splice.text]
        for listing, gone in self._removals.items():
            for together in listing.cuts(gone, self.sql):
                start, end = together[0][0], together[-1][1]
                if listing.keywords and len(gone) == len(listing.elements):
                    end = self.lists.past_next(end)  # Jinja may go on with the clause
                if self.template.has_seam((start, end), cuts):
                    element = next(each for each in together if each in listing.elements)
                    text = " ".join(self.sql[slice(*element)].split())[:80]
                    yield Obstacle(element[0], f"remove {text}, minding the Jinja beside it")

    def remove_item(self, select: Select, item: Item) -> None:
        listing = self.select_list(select)
        if listing is None or item.is_modifier:
            self.give_up(item.start, f"remove {item.name} from the select list")
        else:
            self.removed.append(item)
            self.remove(listing, item.index)

    def select_list(self, select: Select) -> Listing | None:
        if select.is_restated:
            return None
        items = (item for item in select.items if not is_bare_subquery(item))
        uses = (use for use in self.relation.uses if use.query == select.id)
        entries: Iterable[Item | Star | Use] = chain(items, select.stars, uses)
        anchor = next((entry.start for entry in entries if entry.start >= 0), None)
        clauses = self.lists.clauses(anchor) if anchor is not None else []
        return clauses[0] if clauses and len(clauses[0].elements) == select.width else None

    def extent(self, select: Select, index: int) -> Range | None:
        listing = self.select_list(select)
        return listing.elements[index] if listing else None

    def name_item(self, select: Select, item: Item, name: str) -> None:
        """Give an alias to an item that has none."""
        extent = self.extent(select, item.index)
        if extent is None or item.is_modifier:
            self.give_up(item.start, f"name this column {name}")
        else:
            self.replace(extent[1], extent[1], f" {self.keyword('as', extent[0])} {name}")

    def keyword(self, word: str, near: int) -> str:
        """A keyword, in the letter case of the last SELECT before an offset."""
        found = self.sql.lower().rfind("select", 0, near)
        return word.upper() if self.sql[found : found + 6].isupper() else word

    def spelled(self, name: str) -> str:
        return self.dialect.identifier(name).sql(self.dialect.sqlglot)

    def written(self, use: Use) -> str:
        return self.sql[use.start : use.end] if use.start >= 0 else self.spelled(use.name)

    def new_name(self, use: Use) -> str:
        old, flow = self.written(use), self.flow_of("renamed", use)
        return self.respelled(old, flow.change) if flow else old

    def edited(self, start: int, end: int) -> str:
        """A range of the SQL, with the edits drafted within it."""
        inside = (s for s in self._splices if start <= s.start and s.end <= end)
        return spliced(self.sql[:end], inside)[start:]

    def respelled(self, old: str, change: ResolvedEvent) -> str:
        """The new name, in the quotes or the capitals in which the old one is written."""
        new = change.spelling
        if not new.isidentifier():
            return new
        if old[0] in '"`[':
            is_kept = self.dialect.normalize(new, quoted=True) == change.new_name
            return f"{old[0]}{new if is_kept else change.new_name}{old[-1]}"
        is_same = self.dialect.normalize(new.upper()) == change.new_name
        return new.upper() if old.isupper() and new.islower() and is_same else new

    def alias_of(self, select: Select, term: Term) -> str | None:
        """The name of the input that a column comes from."""
        if not isinstance(term, Column):
            return None
        for alias, schema in select.tables.items():
            owners = {unknown.owner for unknown in schema.unknown_columns}
            is_listed = any(field.term == term for field in schema.fields)
            if term.name == alias and not is_listed and self._is_expanded(term):
                return None  # the `x` of `f(xs) as x` is the function's value, and not its column
            if term.owner in owners or is_listed:
                return self._qualifier(select, alias)
        return None

    def _is_expanded(self, column: Column) -> bool:
        return column.owner in self.relation.positions.expansions

    def _qualifier(self, select: Select, alias: str) -> str | None:
        """What `ref()` prints may differ at the next compile, so such a table gets an alias."""
        items = self.select_list(select)
        if items is None:
            return None
        places = self.lists.tables_named(items.elements[0][0], alias)
        qualifiers = [
            self.lists.within(self.lists.qualified(use.start), use.start)[0]
            for use in self.uses
            if use.qualifier == alias
        ]
        written = (*places, *((token.start, token.end + 1) for token in qualifiers))
        if any(self.template.is_verbatim(*place) for place in written):
            return self.spelled(alias)
        called = (
            self.template.table_called(*places[0]) if len(written) == len(places) == 1 else None
        )
        name = called and self.dialect.normalize(called)
        if not name or (name != alias and name in select.tables):
            return None
        spelled = self.spelled(name)
        self.replace(places[0][1], places[0][1], f" {spelled}")
        return spelled


def is_bare_subquery(item: Item) -> bool:
    """Whether it has a subquery and no name, so that its place may be in another select list."""
    has_subquery = item.term.has_subquery or bool(unknowns(item.term, "subquery"))
    return has_subquery and is_unnamed(item.name)


def _is_certainly(kind: EffectKind, effect: ColumnEffect | None) -> bool:
    return effect is not None and effect.is_certain and effect.kind == kind


def cast_back(value: str, flow: EffectFlow) -> str:
    """SQL that casts a retyped value to its old type."""
    change = flow.change
    spelled = change.old_type_spelling or (change.old_type.name if change.old_type else "")
    return f"cast({value} as {spelled.lower() if spelled.isupper() else spelled})"
