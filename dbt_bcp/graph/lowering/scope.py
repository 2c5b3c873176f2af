"""Name resolution: which column a name means, when some inputs' columns are unknown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.hoisting import HoistedAliases
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import Column, Term, unknowns
from dbt_bcp.graph.uses import Binding, Clause


class Resolution(NamedTuple):
    """What a name means: one term, or the candidates."""

    binding: Binding
    terms: tuple[Term, ...]
    is_sort_key: bool = False
    is_contested: bool = False


@dataclass
class Scope:
    """What one SELECT can see. It grows as the FROM clause is lowered."""

    query: str
    outer: Scope | None = None
    tables: dict[str, Schema] = field(default_factory=dict)
    star: Schema = field(default_factory=Schema)  # every input column, USING's merged
    output: Schema = field(default_factory=Schema)  # the select list, once it is lowered
    keys_of: dict[str, list[str]] = field(default_factory=dict)  # what USING takes from `t.*`
    elements: dict[str, Term] = field(default_factory=dict)  # aliases of unnests that hide a column
    # Names that have bound to an open input where no alias could have been meant.
    attested: set[str] = field(default_factory=set)
    qualified: set[Term] = field(default_factory=set)  # columns named with their table
    # A subquery in FROM sees its neighbours by qualified names only, unless it is LATERAL.
    is_qualified_only: bool = False
    # A subquery that is correlated, but qualifies no outer column, must name one without.
    may_hide_outer_names: bool = False
    was_read: bool = False
    hoisted: HoistedAliases | None = None

    def enclosing(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def table(self, alias: str) -> Schema | None:
        for scope in self.enclosing():
            if alias in scope.tables:
                scope.was_read = True
                return scope.tables[alias]
        return None

    def hoists(self, name: str) -> bool:
        return self.hoisted is not None and name in self.hoisted.definitions

    def resolve(
        self,
        name: str,
        clause: Clause,
        aliases: Mapping[str, Term],
        is_item: bool,
        dialect: Dialect,
    ) -> Resolution:
        """Resolve an unqualified name. `is_item` says that it is a whole item of its clause."""
        alias = (
            self.hoisted.value(name) if self.hoisted and self.hoists(name) else aliases.get(name)
        )
        if alias is not None and (found := self._alias(name, alias, clause, is_item, dialect)):
            return found
        outer = [scope for scope in self.enclosing() if not scope.is_qualified_only][1:]
        for depth, scope in enumerate([self, *outer]):
            if known := scope.star.known(name):
                scope.was_read = True
                known = (scope.elements[name],) if scope.elements.get(name) in known else known
                return Resolution("column" if len(known) == 1 else "conflict", known)
            if possible := scope.star.possible(name):
                scope.was_read = True
                # Had two inputs the name, the warehouse would reject the query.
                possible = tuple(c for c in possible if c in scope.qualified) or possible
                if clause != "select":
                    possible += scope._rivals(name, outer[depth:])
                if len(possible) == 1:
                    scope.attested.add(name)
                return _among(possible)
        found = unlisted(self.star, name)
        return (self._neighbour(name, found) if dialect.subqueries_are_lateral else None) or found

    def output_first(self, name: str, found: Resolution) -> Resolution:
        """In `select o.* from o join c on ... order by id`, the id of o wins, if it has one."""
        if known := self.output.known(name):
            is_settled = found.binding == "conflict" and len(known) == 1
            return Resolution("column", known) if is_settled else found
        possible = self.output.possible(name)
        if attested := tuple(column for column in possible if column in self.qualified):
            return _among(attested)
        if set(possible) <= set(found.terms):
            return found
        return _among(tuple(dict.fromkeys((*possible, *found.terms))))

    def _neighbour(self, name: str, otherwise: Resolution) -> Resolution | None:
        """The `tags` of `from t, (select unnest(tags))`."""
        for scope in (scope for scope in self.enclosing() if scope.is_qualified_only):
            guessed = scope.star.candidates(name) if otherwise.binding == "missing" else ()
            if candidates := scope.star.known(name) or guessed:
                scope.was_read = True
                return _among(candidates)
        return None

    def _rivals(self, name: str, outer: list[Scope]) -> tuple[Term, ...]:
        """The outer columns that a name may mean, if this scope's open inputs lack it."""
        if name in self.attested or self.star.is_hinted(name):
            return ()
        likely = [s for s in outer if self.may_hide_outer_names or s.surely_has(name)]
        return tuple(t for s in likely for t in s.star.known(name) or s.star.possible(name))

    def surely_has(self, name: str) -> bool:
        return bool(self.star.known(name)) or name in self.attested or self.star.is_hinted(name)

    def _alias(
        self, name: str, alias: Term, clause: Clause, is_item: bool, dialect: Dialect
    ) -> Resolution | None:
        """The alias, if it wins over an input column of that name."""
        inputs = self.star.known(name) or self.star.possible(name)
        shadows = clause in dialect.aliases_shadow or (clause == "order by" and is_item)
        is_contested = not shadows and len(self.star.known(name)) > 1
        if is_contested and dialect.binds_inputs_first:
            return None
        if alias in inputs:
            return Resolution("column", (alias,), is_contested=is_contested)
        if not inputs or shadows or (clause == "having" and unknowns(alias, "aggregate")):
            return Resolution("alias", (alias,))
        if self.surely_has(name):
            return None
        # An open input may have the name too. The alias is assumed not to collide, except in
        # the two cases where a collision is the likelier reading.
        is_rename = isinstance(alias, Column)
        if clause == "select" and is_item:
            return None if is_rename else Resolution("ambiguous", (alias, *inputs))
        if clause == "where" and is_rename:
            return Resolution("ambiguous", (alias, *inputs))
        return Resolution("alias", (alias,))


def unlisted(schema: Schema, name: str) -> Resolution:
    """The resolution of a name that is not among the schema's known ones."""
    if candidates := schema.candidates(name):
        return _among(candidates)
    return Resolution("ambiguous" if schema.unnamed_columns else "missing", schema.unnamed_columns)


def _among(candidates: tuple[Term, ...]) -> Resolution:
    """The resolution of a name that only these columns may have."""
    return Resolution("column" if len(candidates) == 1 else "ambiguous", candidates)
