"""How an edit changed one model's columns and rows, apart from what changed upstream."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from hashlib import sha256
from itertools import zip_longest

from dbt_bcp.evolution.events import ChangeValues
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.graph.axioms import Join, Opaque, Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.display import phrase
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.graph.schema import ANY, Field, Schema
from dbt_bcp.graph.terms import Call, Column, Term, Unknown, all_of, columns_in_order, walk
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType
from dbt_bcp.project.jinja.relation_names import portable_sql, template_code
from dbt_bcp.state_diff import fields
from dbt_bcp.state_diff.changes import (
    ColumnListChange,
    NodeChanges,
    UpstreamChanges,
    action_of,
    reordered,
)
from dbt_bcp.state_diff.code_edits import python_ast, sql_words
from dbt_bcp.state_diff.equivalents import Equivalents
from dbt_bcp.state_diff.normal_form import Facet, Names, NormalForm
from dbt_bcp.state_diff.parents import inherited
from dbt_bcp.state_diff.source_columns import StatedRenames
from dbt_bcp.state_diff.to_one_joins import lookup_proof
from dbt_bcp.state_diff.unfolding import Query

_LARGEST = 10_000  # parts of a term to walk: with its CTEs written out, it may have billions


class ModelComparison:
    """Compares the normal forms of one model in the two states, and records in `changes`."""

    def __init__(
        self, before: Query, after: Query, changes: NodeChanges, upstream: UpstreamChanges
    ) -> None:
        self.before, self.after = before, after
        self._base, self._head, self._new = before.graph, after.graph, after.node
        self._changes, self._upstream = changes, upstream
        self._equivalents = Equivalents(self._head.dialect)
        self._terms = self._equivalents.terms
        self._was, self._now = before.relation, after.relation
        self._before, self._after = self._normal_form(before), self._normal_form(after)
        self.forms = self._before, self._after  # in which every join counts among the rows
        self.rows_differ = self._before.rows != self._after.rows
        self.assumes: list[str] = []  # the tests that show its rows to be the same

    def run(self, stated: StatedRenames) -> ColumnListChange:
        """Records the changes, and returns how its columns moved, by inheritance too."""
        is_rejoined = self.rows_differ and self._differs_in_lookups()
        rows_differ = self._before.rows != self._after.rows or (
            self._before.stars() == self._after.stars()
            and self._before.unnamed() != self._after.unnamed()
        )
        schemas = self._was.schema, self._now.schema
        is_opaque = isinstance(self._was.root, Opaque) or isinstance(self._now.root, Opaque)
        moves = inherited(self._now, self._upstream.moves)
        if not is_opaque or not any(schema.is_open for schema in schemas):
            moves += self._compare_columns(moves, stated, rows_differ)
        else:
            said = ColumnListChange(renamed={name: to for name, to in stated.items() if to})
            self._changes.moved(said, "stated")
            moves += said
        if rows_differ:
            self._record_rows(is_opaque)
        elif is_rejoined:
            self._record_lookups()
        if not rows_differ and (functions := self._before.undeclared ^ self._after.undeclared):
            forms = self._before, self._after  # such a function may give no row, or several
            was, now = (", ".join(sorted(functions & f.undeclared)) or None for f in forms)
            self._changes.rows("function", was, now, is_guess=True)
        if not rows_differ and self._before.has_swapped_stars(self._after):
            was, now = self._stars(self._before), self._stars(self._after)
            self._changes.rows("star", was, now, is_guess=True)
        before, after = map(_positions, schemas)
        return moves + ColumnListChange(is_reordered=reordered(before, after, moves.renamed))

    def computes_more(self) -> bool:
        """Whether the head has a new expression, which may fail even if nothing reads it."""
        return not self._after.items(self._new.unique_id) <= self._before.computed()

    def computes_earlier(self) -> bool:
        """Whether a cast or the like now meets rows that a filter or a join kept from it."""
        before, after = self._before.risks(), self._after.risks()
        return any(
            all(not guard <= now for guard in before[term])
            for term in after.keys() & before.keys()
            for now in after[term]
        )

    def unqualified(self) -> list[str]:
        """The names that lost their table's name, where several inputs may have them."""
        before, after = map(_contested, (self._was, self._now))
        return sorted((after - before).keys() & {u.name for u in self._was.uses if u.qualifier})

    def _differs_in_lookups(self) -> bool:
        """Whether the rows differ only by left joins that cannot fan out.

        If so, both normal forms are replaced by ones in which those joins only add columns.
        """
        forms, cites = [], []
        for query in (self.before, self.after):
            joins = (axiom for axiom in query.relation.axioms if isinstance(axiom, Join))
            proofs = {j: p for j in joins if (p := lookup_proof(query.graph, j)) is not None}
            forms.append(self._normal_form(query, proofs))
            cites.append({name for names in proofs.values() for name in names})
        before, after = forms
        if before.rows != after.rows or before.unnamed() != after.unnamed():
            return False
        self._before, self._after, self.assumes = before, after, sorted(cites[0] | cites[1])
        return True

    def _record_lookups(self) -> None:
        before, after = (
            Counter(self.words(f) for f in self._facets(form).elements() if f.clause == "lookup")
            for form in (self._before, self._after)
        )
        for was, now in zip_longest(before - after, after - before):
            self._changes.add(action_of(was, now), "lookup", before=was, after=now)

    def _normal_form(self, query: Query, lookups: Collection[Join] = ()) -> NormalForm:
        (graph, node, relation, unfolded), moves = query, self._upstream.moves
        is_head = query is self.after

        def column(parent: str, name: str) -> str:
            renamed = moves[parent].renamed if parent in moves else {}
            is_new = is_head and name in renamed.values()  # two names may be swapped
            return name if is_new else renamed.get(name, name)

        missing = {
            name: Column(parent, column(parent, name))
            for parent, theirs in moves.items()
            for name in (*theirs.dropped, *theirs.renamed)
        }

        def is_written(schema: str) -> bool:
            return any(schema in template_code(n, graph.project).lower() for n in (node, *unfolded))

        successor, known = self._upstream.successor, self._known_inputs
        names = Names(successor, column, missing, known, is_written, is_head)
        sql = (portable_sql(node, graph.project) or node.raw_code) if relation.opaque else ""
        text = (
            sql_words(sql, graph.dialect) if node.language == "sql" else python_ast(node.raw_code)
        )
        digest = sha256(ascii(text).encode()).hexdigest()
        return NormalForm(relation, self._equivalents, names, digest, lookups)

    @cached_property
    def _known_inputs(self) -> frozenset[tuple[str, str]]:
        """The (unique_id, column) pairs that the model certainly reads, in either state.

        That an outer table has a column does not say what a subquery means by the bare name.
        """
        found, shadowed, successor = set(), set(), self._upstream.successor
        for relation in (self._was, self._now):
            named = (c for use in relation.uses if use.binding == "column" for c in use.columns)
            inputs, outer = map(InputFinder(relation).terms, (named, _outer_candidates(relation)))
            found |= {(successor(i.node), i.column) for i in inputs if i.is_certain}
            shadowed |= {(successor(i.node), i.column) for i in outer}
        return frozenset(found - shadowed)

    def _compare_columns(
        self, passed: ColumnListChange, stated: StatedRenames, rows_differ: bool
    ) -> ColumnListChange:
        was, now, plain = self._was.schema, self._now.schema, self._terms.plain
        names = [field.name for schema in (was, now) for field in schema.fields]
        stars = (*was.unknown_columns, *now.unknown_columns)
        names += sorted({name for star in stars for name in star.hidden})
        if self._before.stars() != self._after.stars():
            self._record_star()
            names += lineage(self._base).columns[self.before.node.unique_id]
        reused = {*passed.dropped, *passed.renamed} & {*passed.added, *passed.renamed.values()}
        settled = {n for n in passed.names if n in reused or not (was.known(n) and now.known(n))}
        said = {name: to for name, to in stated.items() if to}
        names = [name for name in dict.fromkeys(names) if name not in settled]
        before = {name: self._before.column(name) for name in names if _has(was, name, now)}
        after = {name: self._after.column(name) for name in names if _has(now, name, was)}
        dropped = [name for name in before if name not in after and name not in said]
        added = [name for name in after if name not in before and name not in said.values()]
        renamed: dict[str, str] = {}
        for name in (name for name in dropped if name not in stated):
            same = (to for to in added if _is_same(plain(before[name]), plain(after[to])))
            if to := next((to for to in same if to not in renamed.values()), None):
                renamed[name] = to
        moves = ColumnListChange(
            tuple(name for name in dropped if name not in renamed),
            tuple(name for name in added if name not in renamed.values()),
            renamed,
        )
        self._changes.moved(ColumnListChange(renamed=said), "stated")
        self._changes.moved(moves, "sql")
        counts = [Counter(field.name for field in schema.fields) for schema in (was, now)]
        for name in counts[1] - counts[0]:
            if name in before and name in counts[0]:  # a second column of that name
                self._changes.add("add", "column", column=name)
        moves += ColumnListChange(renamed=said)
        for name, old in before.items():
            new = after.get(to := moves.renamed.get(name, name))
            # Where the rows differ, so may every aggregate: that is not said again for each.
            if new and not (
                _is_same(plain(old), plain(new)) and (rows_differ or _is_same(old, new))
            ):
                self._record_edit(name, to, old, new)
        for name, to in passed.renamed.items():  # in a union, it may meet other columns
            if was.known(name) and now.known(to):
                old, new = plain(self._before.column(name)), plain(self._after.column(to))
                if not _is_same(old, new):
                    self._record_value(name, to, old, new)
        return moves

    def _stars(self, form: NormalForm) -> str | None:
        owners = (column.owner for column in columns_in_order(*form.stars_in_order()))
        return ", ".join(f"{self.label(owner)}.*" for owner in dict.fromkeys(owners)) or None

    def _record_star(self) -> None:
        before, after = self._stars(self._before), self._stars(self._after)
        if before and after:
            self._changes.rows("star", before, after)
        else:
            self._changes.add(action_of(before, after), "star", before=before, after=after)

    def _record_edit(self, name: str, to: str, old: Term, new: Term) -> None:
        """By field, where the column is a struct and keeps its name."""
        changes, plain = self._changes, self._terms.plain
        if name == to and fields.record(changes, to, [*fields.by_expressions(old, new)], "sql"):
            return
        self._record_value(name, to, plain(old), plain(new))
        was, now = type_of(self._was.schema.column(name)), type_of(self._now.schema.column(to))
        fields.record(changes, to, fields.lost(was, now), "sql")

    def _record_value(self, name: str, to: str, old: Term, new: Term) -> None:
        changes, is_guess = self._changes, False
        (old_operand, old_type), (new_operand, new_type) = _uncast(old), _uncast(new)
        if new_type and new_type != old_type and _is_same(old_operand, new_operand):
            inferred = type_of(self._was.schema.column(name))
            was, known = (_type_name(kind) if kind else None for kind in (old_type, inferred))
            changes.retyped(name, was, _type_name(new_type), "sql", known)
            if not (is_guess := bool(old_type and _may_restore_digits(old_type, new_type))):
                return
        before, after = self._phrases([old], [new])
        event = ChangeValues(self._new.unique_id, changes.spelled(to))
        add = partial(changes.add, is_guess=is_guess)
        add("change", "column", event, column=to, before=before, after=after)
        if not is_guess:
            self._record_type(name, to, old, new)

    def _record_type(self, name: str, to: str, old: Term, new: Term) -> None:
        """Other values may be of another kind, which a reader's expression does not take."""
        was, now = type_of(self._was.schema.column(name)), type_of(self._now.schema.column(to))
        if was and now and was.family != now.family and not (was.is_number and now.is_number):
            self._changes.retyped(to, _type_name(was), _type_name(now), "sql")
        elif _casts(old) != _casts(new) and (
            not (was and now) or was.family != now.family == "float" or self._feeds_a_contract()
        ):
            self._changes.maybe_retyped(to, _type_name(now) if now else None)

    def _feeds_a_contract(self) -> bool:
        """Only a contract tells exact numbers apart, whereas `round` may refuse a float."""
        project, uid = self._head.project, self._new.unique_id
        return any(
            project.nodes[each].contract_enforced for each in (uid, *project.descendants(uid))
        )

    def _facets(self, form: NormalForm) -> Counter[Facet]:
        plain = self._terms.plain
        facets = (Facet(f.clause, f.words, tuple(map(plain, f.terms))) for f in form.facets)
        return Counter(facet for facet in facets if facet.clause != "opaque")

    def _record_rows(self, is_opaque: bool) -> None:
        before, after = self._facets(self._before), self._facets(self._after)
        lost, gained = ([], []) if is_opaque else (list(before - after), list(after - before))
        clauses = dict.fromkeys(facet.clause for facet in (*lost, *gained))
        if "join" in clauses or "set operation" in clauses:
            clauses.pop("from", None)
        for clause in clauses:
            sides = ([f for f in facets if f.clause == clause] for facets in (lost, gained))
            for was, now in zip_longest(*(map(self.words, side) for side in sides)):
                self._changes.rows(clause, was, now)
        if not clauses:
            self._changes.rows("rows")

    def words(self, facet: Facet) -> str:
        if facet.clause == "from" and not facet.terms:
            return self.label(facet.words)
        if facet.clause in ("join", "lookup") and facet.terms:
            return f"{facet.words} on {self.phrase(all_of(facet.terms), is_qualified=True)}"
        words = " ".join(filter(None, (facet.words, ", ".join(map(self.phrase, facet.terms)))))
        return words or facet.clause

    def _phrases(self, old: Iterable[Term], new: Iterable[Term]) -> tuple[str | None, str | None]:
        """With tables' names only where they are what differs, and nothing if it does not show."""
        for is_qualified in (False, True):
            before, after = (
                ", ".join(self.phrase(t, is_qualified) for t in ts) for ts in (old, new)
            )
            if before != after:
                return before, after
        return None, None

    def phrase(self, term: Term, is_qualified: bool = False) -> str:
        return phrase(term, self._head.dialect, self.label if is_qualified else None)

    def label(self, uid: str) -> str:
        node = self._head.project.nodes.get(uid) or self._base.project.nodes.get(uid)
        return node.label if node else uid.removeprefix("external.")


def _has(schema: Schema, name: str, other: Schema) -> bool:
    """Whether a model gives out this column.

    A star over unknown columns may give any name. But if the other state has
    `select *, a + b as total` over the same table, that star is taken to lack `total`.
    """
    if schema.known(name) or not schema.possible(name):
        return bool(schema.known(name))
    tables = {star.table for star in schema.unknown_columns}
    twins = [
        star for star in other.unknown_columns if star.table in tables and not star.is_fallback
    ]
    return not (other.known(name) and any(name not in star.hidden for star in twins))


def _outer_candidates(relation: Relation) -> Iterator[Column]:
    """The outer columns that a subquery's names mean, unless its own tables have them."""
    tables = {select.id: select.tables.values() for select in relation.positions.selects}
    for use in relation.uses:
        if use.binding == "ambiguous" and use.query in tables:
            own = {term for table in tables[use.query] for term in table.candidates(use.name)}
            yield from (c for c in use.columns if c.name == use.name and c not in own)


def _contested(relation: Relation) -> Counter[str]:
    """The bare names that several tables of their select may have, other than those of a USING."""
    tables = {select.id: select.tables.values() for select in relation.positions.selects}
    places = Counter((use.query, use.start) for use in relation.uses)
    merged = {use.name for use in relation.uses if places[use.query, use.start] > 1}
    return Counter(
        use.name
        for use in relation.uses
        if not use.qualifier and use.binding in ("column", "ambiguous") and use.name not in merged
        if sum(_has(table, use.name, Schema()) for table in tables.get(use.query, ())) > 1
    )


def _positions(schema: Schema) -> list[str]:
    return [entry.name if isinstance(entry, Field) else ANY for entry in schema.positions]


def _may_restore_digits(old: SqlType, new: SqlType) -> bool:
    """Whether a cast to the wider type may keep what the narrower one rounded or cut off."""
    has_same_scale = old.family == "decimal" and old.parameters[1:] == new.parameters[1:]
    return only_widens(old, new) and old.family != "integer" and not has_same_scale


def _is_same(old: Term, new: Term) -> bool:
    def candidates(term: Term) -> tuple[Term, ...]:
        return term.args if isinstance(term, Unknown) and term.kind == "ambiguous" else ()

    return old == new or new in candidates(old) or old in candidates(new)


def _uncast(term: Term) -> tuple[Term, SqlType | None]:
    is_cast = isinstance(term, Call) and term.op == "Cast" and term.type is not None
    return (term.args[0], term.type) if isinstance(term, Call) and is_cast else (term, None)


def _casts(term: Term) -> set[str]:
    parts = walk(term) if term.size <= _LARGEST else ()
    return {_type_name(kind) for _, kind in map(_uncast, parts) if kind}


def _type_name(kind: SqlType) -> str:
    sizes = f"({', '.join(map(str, kind.parameters))})" if kind.parameters else ""
    return f"{kind.name.lower()}{sizes}"
