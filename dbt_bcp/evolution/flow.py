"""How one event's messages pass through one node's axioms, to its columns and its rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal

from dbt_bcp.evolution.field_effects import at, holding, is_lenient, shared, taken_whole
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent, strongest
from dbt_bcp.evolution.retyping import keeps_result, loses_values, only_widens
from dbt_bcp.evolution.rewriting.placement import Generation
from dbt_bcp.evolution.widening import gets_wider, scales_an_interval
from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Elements,
    Expand,
    Filter,
    Join,
    Opaque,
    Projection,
    Relation,
    Scan,
    SetOperation,
    Sort,
    Spread,
    Values,
    Window,
    compared_schemas,
    row_terms,
)
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import Read, members, passed_on, read_of
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.schema import ANY, Schema, is_unnamed
from dbt_bcp.graph.sql_positions import Select
from dbt_bcp.graph.terms import (
    NULL,
    Call,
    Column,
    Subquery,
    Term,
    Unknown,
    conjuncts,
    is_unplaced,
    walk,
)
from dbt_bcp.graph.types import fits
from dbt_bcp.graph.uses import Use
from dbt_bcp.rules.nulls import passes_null, skips_nulls

Absorption = Literal[
    "none",
    "items",  # an item of a select list keeps its old name
    "all",  # the first select that reads the column puts it out as it was, behind a star too
]

# IN and NULLIF by their truth tables, and what wraps an aggregate or its argument.
_NULL_WITH_THE_FIRST = ("In", "Nullif", "Distinct", "Order", "Filter", "IgnoreNulls")
_UNLISTED = "\0"  # a name that only an open schema has


class EffectFlow:
    """What one event does to each column, term and set of rows in one node's SQL.

    `inbox` has the message of each parent. `generated` has the select items, by select and name,
    that a macro prints for a table's column. `absorbs` says which edits to take as made.
    `by_type` names the items that a macro will print anew for a new type.
    """

    def __init__(
        self,
        relation: Relation,
        dialect: Dialect,
        change: ResolvedEvent,
        inbox: Mapping[str, Message],
        generated: Mapping[tuple[str, str | None], Generation] | None = None,
        absorbs: Absorption = "none",
        by_type: frozenset[str] = frozenset(),
    ) -> None:
        self._by_type = by_type
        self.relation, self.change, self.inbox, self.absorbs = relation, change, inbox, absorbs
        self.dialect, self._generated = dialect, generated or {}
        self.axioms = {axiom.id: axiom for axiom in relation.axioms}
        self._selects = {select.project: select for select in relation.positions.selects}
        self.names = list(dict.fromkeys(name for sent in inbox.values() for name in sent.columns))
        # `geo.*` makes a column of a field, or of a struct on the way to it.
        self.names += (name for name in change.path[1:] if name not in self.names)
        self._columns: dict[tuple[str, str], ColumnEffect | None] = {}
        self._terms: dict[Term, ColumnEffect | None] = {}
        self._rows: dict[str, ColumnEffect | None] = {}
        self._is_harmless = only_widens(change.old_type, change.new_type)
        # The rename that gives a union by name both the old name and the new, once it is read.
        self.split: ColumnEffect | None = None

    def absorbing(self, absorbs: Absorption) -> EffectFlow:
        return self._with(self.inbox, absorbs)

    def _with(self, inbox: Mapping[str, Message], absorbs: Absorption) -> EffectFlow:
        return EffectFlow(
            self.relation, self.dialect, self.change, inbox, self._generated, absorbs, self._by_type
        )

    def is_inherited(self, cause: ColumnEffect) -> bool:
        """Whether it only says that an input has other rows, which no SQL here can fail on."""
        sent = self.inbox.get(cause.path[-1].unique_id, _NOTHING)
        return not sent.others and cause.path[-1].column is None and cause.kind == "differs"

    def unabsorbable(self) -> Message:
        """What no edit hides from the readers: other values or rows, and what a new type loses."""
        if self.absorbs != "all":
            return Message()
        is_lossy = loses_values(self.change.old_type, self.change.new_type)
        inbox = {}
        for uid, sent in self.inbox.items():
            cut = sent.having("retyped") if is_lossy else {}
            lost = {name: effect.become("differs").doubted() for name, effect in cut.items()}
            inbox[uid] = Message({**sent.having("differs"), **lost}, sent.rows, sent.others)
        return self._with(inbox, "none").output

    @cached_property
    def output(self) -> Message:
        """The message that the node sends to its children."""
        schema, root = self.relation.schema, self.relation.root
        if self.absorbs == "all" or root is None:
            return Message()
        others = strongest(map(self.column, schema.unlisted(_UNLISTED, stale=True)))
        return Message({**self._unplaced(), **self.affected(schema)}, self.rows(root), others)

    def _unplaced(self) -> dict[str, ColumnEffect]:
        """A column that a macro may add upstream is in no schema, and any star may carry it."""
        has_star = any(select.stars for select in self.relation.positions.selects)
        added = (item for sent in self.inbox.values() for item in sent.having("added").items())
        return {name: effect for name, effect in added if has_star and not effect.is_certain}

    def affected(self, schema: Schema) -> dict[str, ColumnEffect]:
        """The affected columns of a schema, those that no catalog lists included."""
        names = dict.fromkeys([*(field.name for field in schema.fields), *self.names])
        effects = ((name, strongest(map(self.term, schema.candidates(name)))) for name in names)
        return {name: effect for name, effect in effects if effect}

    def use(self, use: Use) -> ColumnEffect | None:
        """What has become of the column that a name means."""
        if use.read and (read := read_of(use.read)):
            whole = self.term(read.whole)
            return at(read.path, whole, self.change) if whole and self._has_parts(whole) else None
        effect = strongest(map(self.column, use.columns))
        if effect is None or use.binding == "star":
            return None
        is_its_name = use.name == self.change.column or is_unnamed(use.columns[0].name)
        if effect.kind == "renamed" and (use.binding == "alias" or not is_its_name):
            return None
        is_guess = use.binding == "ambiguous" or (use.binding == "opaque" and len(use.columns) > 1)
        return effect.doubted() if is_guess else effect

    def column(self, column: Column) -> ColumnEffect | None:
        key = column.owner, column.name
        if key not in self._columns:
            self._columns[key] = self._column(column)
        return self._columns[key]

    def term(self, term: Term) -> ColumnEffect | None:
        if isinstance(term, Column):
            return self.column(term)
        if term not in self._terms:  # a call may ask about its arguments twice, at every depth
            self._terms[term] = self._term(term)
        return self._terms[term]

    def _term(self, term: Term) -> ColumnEffect | None:
        if isinstance(term, Unknown):
            return self._unknown(term)
        if isinstance(term, Subquery):
            return _as_values(strongest([self.rows(term.plan), self._decides([term.predicate])]))
        if isinstance(term, Call) and term.op == "Coalesce":  # as the key of FULL JOIN ... USING
            sides = [self.term(side) for side in term.args]
            if all(side and side.kind == "renamed" for side in sides):
                return strongest(sides)
        effect = self._computed(term.parts)
        if effect is None or not isinstance(term, Call):
            return effect
        if (read := read_of(term)) and (whole := self.term(read.whole)) and self._has_parts(whole):
            return self._read(term, read, whole)
        if term.op == "IsNull" and not self.dialect.tests_fields_for_null:
            whole = self.term(term.args[0])
            return None if whole and whole.fields else self._called(term, effect)
        return self._struct(term, effect) or self._called(term, effect)

    def _has_parts(self, effect: ColumnEffect) -> bool:
        """Whether it may be an effect on only some of a value's fields."""
        return bool(effect.fields) or (effect.kind == "differs" and bool(self.change.within))

    def _read(self, term: Term, read: Read, whole: ColumnEffect) -> ColumnEffect | None:
        effect = at(read.path, whole, self.change)
        if effect is None or not is_lenient(term, self.dialect):
            return effect
        if effect.kind in UNBOUND:
            return effect.become("null")
        if effect.kind == "added":
            return effect.become("differs")
        return _guessed(effect) if effect.kind == "retyped" else effect

    def _struct(self, call: Call, effect: ColumnEffect) -> ColumnEffect | None:
        """The effect on a struct that the call builds or passes on, field by field."""
        if (fields := members(call)) and effect.kind != "dropped":
            effects = {name: _as_a_field(self.term(value)) for name, value in fields.items()}
            return holding({name: each for name, each in effects.items() if each})
        results = passed_on(call)
        if self._computed(arg for arg in call.args if arg not in results):
            return None
        return shared([self.term(result) for result in results if result != NULL])

    def rows(self, axiom: Axiom) -> ColumnEffect | None:
        """How its rows change, by this operation or one below it; `null` if none are left."""
        if axiom.id not in self._rows:
            inherited = strongest(map(self.rows, axiom.inputs))
            if isinstance(axiom, Aggregate) and not axiom.keys:
                inherited = None  # one row, whatever comes in
            elif inherited and not _needs_all_inputs(axiom):
                inherited = inherited.become("differs")
            self._rows[axiom.id] = strongest([self.own_rows(axiom), inherited])
        return self._rows[axiom.id]

    def own_rows(self, axiom: Axiom) -> ColumnEffect | None:
        """How this very operation changes the rows; `dropped` if it reads a dropped column."""
        match axiom:
            case Scan() if axiom.relation.is_node:
                return self.inbox.get(axiom.relation.id, _NOTHING).rows
            case Scan() if axiom.relation.root is not None:
                return _as_rows(self.rows(axiom.relation.root))
            case Aggregate() if (
                not axiom.keys
            ):  # without its last aggregate, a query gives many rows
                effects = [self.term(measure) for measure in axiom.measures.values()]
                is_bare = all(effect and effect.kind == "dropped" for effect in effects)
                return strongest(effects) if is_bare else None
            case Sort() if axiom.is_limited:
                return strongest([self._decides(row_terms(axiom)), self._shifted(axiom)])
            case Sort():
                return None
            case Expand() if self._within_elements(axiom):
                return None
            case Expand() if axiom.name == "pivot":  # it groups by an added column too
                added = (e for e in map(self.term, axiom.arguments) if e and e.kind == "added")
                return strongest([self._decides(row_terms(axiom)), _as_values(strongest(added))])
            case Expand() if axiom.name == "unpivot" and any(map(_has_pattern, axiom.arguments)):
                arriving = (effect for sent in self.inbox.values() for effect in sent.effects)
                cause = strongest(arriving)  # any column may give rows, and its name a value
                guess = cause and cause.become("differs").doubted()
                return strongest([self._decides(row_terms(axiom)), guess])
            case Opaque() if not axiom.is_deliberate:
                return self._unseen(axiom)
        if schemas := compared_schemas(axiom):
            return self._compares(schemas)
        is_inner = isinstance(axiom, Join) and axiom.kind in ("inner", "semi")
        return self._decides(row_terms(axiom), can_empty=is_inner or isinstance(axiom, Filter))

    def branches(self, axiom: SetOperation, name: str) -> list[ColumnEffect | None]:
        """What each branch gives for one column."""
        effects = []
        for port, schema in enumerate(axiom.schemas):
            term = axiom.column(port, Column(axiom.id, name))
            if is_unplaced(term):
                by_name = strongest(map(self.term, schema.candidates(name)))
                if axiom.by_name:
                    effects.append(by_name)
                else:  # the order behind its star is unknown
                    effects.append(_guessed(by_name or self._on_any_column(schema)))
            else:
                effects.append(self.term(term))
        return effects

    def _column(self, column: Column) -> ColumnEffect | None:
        axiom, name = self.axioms.get(column.owner), column.name
        if name == ANY:
            columns = (Column(column.owner, each) for each in (*self.names, _UNLISTED))
            return strongest(map(self.column, columns))
        if isinstance(axiom, Scan) and axiom.relation.is_node:
            message = self.inbox.get(axiom.relation.id, _NOTHING)
            is_listed = bool(axiom.relation.schema.known(name))
            return message.columns.get(name) or (None if is_listed else message.others)
        if self.absorbs == "all":
            return None
        definition = axiom.definition(column) if axiom else None
        match axiom:
            case Scan() if definition:
                return self._named(name, definition)
            case Projection() if definition:
                return self._item(self._selects.get(axiom.id), name, definition)
            case Aggregate() if definition:
                return self.term(definition)
            case Aggregate() if name in axiom.measures:
                rows = None if axiom.keys else _as_values(self.rows(axiom.input))
                return strongest([self.term(axiom.measures[name]), rows])
            case Window():
                keys = self._decides(axiom.keys)
                value = shared([self.term(axiom.function)]) or self._computed([axiom.function])
                return strongest([value, keys])
            case SetOperation():
                return self._combined(axiom, name)
            case Spread() if definition and shared([self.term(axiom.arguments[0])]):
                return self.term(definition)
            case Expand():
                return self._expanded(axiom, name)
            case Values():
                return self._computed(row[name] for row in axiom.rows if name in row)
            case Opaque():
                scans = (Column(port.id, name) for port in axiom.ports)
                effect = strongest(map(self.column, scans))
                return effect.doubted() if effect else self._unseen(axiom)
        return None

    def _within_elements(self, axiom: Expand) -> ColumnEffect | None:
        """The effect on an unnested array, if it is only on fields of its elements."""
        made = axiom.makes
        return shared([self.term(made.array)]) if isinstance(made, Elements) else None

    def _expanded(self, axiom: Expand, name: str) -> ColumnEffect | None:
        if (array := self._within_elements(axiom)) and (part := axiom.part(name)):
            return at(part.path, array, self.change)
        if array and isinstance(axiom.makes, Elements) and name == axiom.makes.index:
            return None
        effect = self._computed(axiom.sources(name))
        if axiom.name.endswith("pivot"):
            return _as_values(effect)
        if effect and effect.kind == "differs" and name == self.change.column:
            # What is unpacked may be a whole row, as in `latest.*`, and have the column as a field.
            sent = strongest(message.columns.get(name) for message in self.inbox.values())
            return (sent or effect).doubted()
        if effect and effect.kind == "differs" and axiom.name == "star":
            return effect.doubted()  # the struct differs, but perhaps not in this field
        return effect

    def _named(self, name: str, term: Term) -> ColumnEffect | None:
        """A rename reaches the column `name` only if that is the column's old name."""
        effect = self.term(term)
        return effect if name == self.change.column or is_unnamed(name) else _unless_renamed(effect)

    def _item(self, select: Select | None, key: str, term: Term) -> ColumnEffect | None:
        name = key.partition(":")[0]
        item = next((i for i in select.items if i.name == name), None) if select else None
        if select is None or item is None:  # a star's column, behind GROUP BY
            return self._named(name, term)
        if name.lower() in self._by_type and not isinstance(term, Column):
            read = strongest(map(self.column, term.columns))
            if read and read.kind == "retyped":  # today's cast says nothing of the next compile's
                return read if self._is_harmless else read.doubted()
        if generation := self._generated.get((select.id, name)):
            read = strongest(map(self.column, term.columns))
            if read is None or read.kind not in UNBOUND:
                return self.term(term)
            if generation != "follows":
                return read.become("null")
            is_derived = read.kind == "renamed" and name != self.change.column
            return read.become("dropped").doubted() if is_derived else read
        effect = self.term(term)
        if effect and effect.kind == "added" and not self.change.has_happened:
            return None  # the item is there today; `name_clashes` tells what its name comes to mean
        if item.is_aliased or (self.absorbs == "items" and not item.is_modifier):
            return _unless_renamed(effect)
        if is_unnamed(name) and not effect:  # `sum(amount)` may be the column's name too
            inside = self._uses_in.get((select.id, name), ())
            spelled = strongest(e for e in map(self.use, inside) if e and e.kind == "renamed")
            return spelled and spelled.doubted()
        naming = (self.use(use) for use in self._uses_at.get(item.start, ()))
        renamed = strongest(found for found in naming if found and found.kind == "renamed")
        return renamed or _unless_renamed(effect)

    @cached_property
    def _uses_at(self) -> dict[int, list[Use]]:
        uses: dict[int, list[Use]] = {}
        for use in (*self.relation.uses, *self.relation.positions.fields):
            if use.name == self.change.column:
                uses.setdefault(use.start, []).append(use)
        return uses

    @cached_property
    def _uses_in(self) -> dict[tuple[str, str | None], list[Use]]:
        """The uses of the event's column, by select and item."""
        uses: dict[tuple[str, str | None], list[Use]] = {}
        for use in (use for same_place in self._uses_at.values() for use in same_place):
            uses.setdefault((use.query, use.item), []).append(use)
        return uses

    def _combined(self, axiom: SetOperation, name: str) -> ColumnEffect | None:
        effects = self.branches(axiom, name)
        if (alike := shared(effects)) and axiom.names_fields_alike(name):
            return alike
        effects = [effect and taken_whole(effect) for effect in effects]
        if axiom.by_name:
            return self._matched_by_name(name, zip(axiom.schemas, effects, strict=True))
        first, others = effects[0], effects[1:] if axiom.kind == "union" else []
        if first and first.kind == "null" and not all(e and e.kind == "null" for e in others):
            first = first.become("differs")
        later = (e if e and e.kind == "retyped" else _as_values(e) for e in others)
        return first if first and first.kind in UNBOUND else strongest([first, *later])

    def _matched_by_name(
        self, name: str, branches: Iterable[tuple[Schema, ColumnEffect | None]]
    ) -> ColumnEffect | None:
        """A column of UNION BY NAME comes, goes or is renamed only if all that have it agree."""
        giving = [(s, e) for s, e in branches if e or s.known(name) or s.possible(name)]
        effects = [effect for _, effect in giving]
        effect = strongest(effects)
        if effect is None or all(e and e.kind == effect.kind for e in effects):
            return effect
        self.split = self.split or strongest(e for e in effects if e and e.kind == "renamed")
        keeping = (schema for schema, e in giving if not e or e.kind != effect.kind)
        is_kept = any(schema.known(name) or schema.is_hinted(name) for schema in keeping)
        if effect.kind == "dropped" and not is_kept:
            return effect.doubted()
        return effect if effect.kind == "added" and not is_kept else effect.become("differs")

    def _unknown(self, term: Unknown) -> ColumnEffect | None:
        if term.kind == "placeholder":
            sent = strongest(message.columns.get(term.text) for message in self.inbox.values())
            return sent and sent.become("null" if sent.kind in UNBOUND else "differs").doubted()
        if term.kind == "ambiguous" and term.args:
            effect = strongest(map(self.term, term.args))
            return effect and effect.doubted()
        if term.kind == "ambiguous":  # a position behind a star whose columns are unknown
            return _guessed(strongest(self._in_any_position(term)))
        if term.kind in ("row", "columns"):
            effect = strongest(map(self.term, term.args))
            if effect and (effect.kind == "renamed" or term.kind == "columns"):
                return effect.become("differs").doubted()
            return effect and effect.become("differs")
        is_staged = term.kind in ("aggregate", "window") and not self._computed(term.args[1:])
        if is_staged and (struct := shared([self.term(term.args[0])])):
            return struct
        rows = _as_values(self.rows(term.plan)) if term.plan else None
        effect = self._computed(term.args)
        if effect and effect.kind == "null" and term.kind != "coercion":
            effect = effect.become("differs")
        return strongest([effect, rows])

    def _in_any_position(self, term: Unknown) -> Iterable[ColumnEffect | None]:
        """A name of `as t(a, b)` is some column of `t`. Any other may be any column."""
        lists = () if term.site in self.axioms else self.relation.positions.column_lists
        schemas = [each.schema for each in lists if any(n[0] == term.text for n in each.names)]
        if len(schemas) == 1 and not any(map(is_unplaced, schemas[0].terms)):
            return [self._on_any_column(schemas[0])]
        return (effect for sent in self.inbox.values() for effect in sent.columns.values())

    def _computed(self, terms: Iterable[Term]) -> ColumnEffect | None:
        """The effect on a value computed from these terms. A rename or an addition has none."""
        effects = map(self.term, terms)
        return strongest(
            taken_whole(e) if e.fields else e
            for e in effects
            if e and e.kind not in ("renamed", "added")
        )

    def _called(self, call: Call, effect: ColumnEffect) -> ColumnEffect | None:
        if effect.kind == "null" and not self._stays_null(call):
            return effect.become("differs")
        if effect.kind == "retyped" and self._is_harmless and scales_an_interval(call):
            return strongest(e for e in map(self.term, call.args) if e and e.kind == "differs")
        if effect.kind != "retyped" or operator_of(call).keeps_type:
            return effect.computed()
        if self._is_harmless and gets_wider(call, [a for a in call.args if self.term(a)]):
            return effect.computed()
        is_cast_back = call.type is not None and fits(self.change.old_type, self.change.new_type)
        if (
            keeps_result(call, self.change.old_type, self.change.new_type)
            or call.op == "IsNull"
            or (is_cast_back and call.type == self.change.old_type)
        ):
            others = (e for e in map(self.term, call.args) if e and e.kind == "differs")
            return strongest(others)
        return _guessed(effect)

    def _stays_null(self, call: Call) -> bool:
        """Whether a call is known to give NULL, now that some of its arguments are NULL."""
        measure = measure_of(call)
        are_null = [
            effect is not None and effect.kind == "null" for effect in map(self.term, call.args)
        ]
        follows_value = measure and measure.over_rows.follows_values and measure.default is None
        if follows_value or call.op in _NULL_WITH_THE_FIRST:
            return are_null[0]
        return all(are_null) if skips_nulls(call, self.dialect) else passes_null(call, self.dialect)

    def _decides(self, terms: Iterable[Term], can_empty: bool = False) -> ColumnEffect | None:
        """The effect on the rows that these terms pick. With `can_empty`, NULL leaves no rows."""
        parts = (part for term in terms for part in conjuncts(term))
        effect = self._computed(p for p in parts if (e := self.term(p)) and not e.only_renames)
        if effect and effect.kind == "retyped":
            return None if self._is_harmless else _guessed(effect)
        if effect and effect.kind == "null" and not can_empty:
            return effect.become("differs")
        return effect

    def _shifted(self, sort: Sort) -> ColumnEffect | None:
        """An ordinal means another column once one before it comes or goes behind a star."""
        effects = (
            self.term(field.term)
            for ordinal in self.relation.positions.ordinals
            if ordinal.clause == "order by"
            for fields in [ordinal.schema.leading[: ordinal.position]]
            if fields and fields[-1].term in sort.keys
            for field in fields
            if not field.is_item
        )
        return _as_values(strongest(e for e in effects if e and e.kind in ("added", "dropped")))

    def _compares(self, schemas: Iterable[Schema]) -> ColumnEffect | None:
        """The effect on an operation that compares whole rows, such as DISTINCT."""
        effects: list[ColumnEffect | None] = []
        for effect in self._effects_in(schemas):
            if effect.kind == "retyped":
                effects.append(None if self._is_harmless else _guessed(effect))
            elif not effect.only_renames:
                effects.append(effect if effect.kind == "dropped" else effect.become("differs"))
        return strongest(effects)

    def _effects_in(self, schemas: Iterable[Schema]) -> Iterator[ColumnEffect]:
        for schema in schemas:
            yield from self.affected(schema).values()
            yield from filter(None, map(self.column, schema.unlisted(_UNLISTED, stale=True)))

    def _on_any_column(self, schema: Schema) -> ColumnEffect | None:
        return strongest(
            effect for effect in self._effects_in([schema]) if effect.kind != "renamed"
        )

    def _unseen(self, axiom: Opaque) -> ColumnEffect | None:
        """SQL that is not understood may differ if anything that it scans or names does."""
        effects = [*map(self.term, axiom.outer)]
        for port in axiom.ports:
            effects.append(self.rows(port))
            if isinstance(port, Scan):
                effects += self._effects_in([port.relation.schema.owned_by(port.id)])
                effects += self.inbox.get(port.relation.id, _NOTHING).effects
            elif isinstance(port, SetOperation):  # a recursion, whose names are understood
                effects += map(self._on_any_column, port.schemas)
        effect = strongest(effects)
        return effect and effect.become("differs").doubted()


_NOTHING = Message()


def _has_pattern(term: Term) -> bool:
    """Whether it picks columns without naming them."""
    return any(isinstance(part, Call) and part.op in ("Columns", "Star") for part in walk(term))


def _unless_renamed(effect: ColumnEffect | None) -> ColumnEffect | None:
    return None if effect and effect.kind == "renamed" else effect


def _as_values(effect: ColumnEffect | None) -> ColumnEffect | None:
    """Whatever happened, the values differ; but a rename changes no value."""
    return effect.become("differs") if effect and effect.kind != "renamed" else None


def _as_a_field(effect: ColumnEffect | None) -> ColumnEffect | None:
    """A field keeps its own name. Nothing follows a new type into it."""
    if effect is None or effect.kind in ("renamed", "added"):
        return None
    return _guessed(effect) if effect.kind == "retyped" else effect


def _as_rows(effect: ColumnEffect | None) -> ColumnEffect | None:
    """To the reader of a CTE, its rows are either gone or different."""
    return effect if effect is None or effect.kind == "null" else effect.become("differs")


def _guessed(effect: ColumnEffect | None) -> ColumnEffect | None:
    """The values may differ."""
    effect = _as_values(effect)
    return effect and effect.doubted()


def _needs_all_inputs(axiom: Axiom) -> bool:
    """Whether it has no rows once an input has none."""
    if isinstance(axiom, Join):
        return axiom.kind in ("inner", "cross", "semi")
    return not isinstance(axiom, (SetOperation, Opaque))
