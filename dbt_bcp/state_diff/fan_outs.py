"""Edits that let a model's rows repeat: a join that can fan out, or a lost GROUP BY or dedupe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.grain import Causes, Grain, Grains, Part, tables_in, tables_of
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.inflation import Repeats, inflated_below, measures_of, named, outputs_from
from dbt_bcp.state_diff.loosening import Loosening
from dbt_bcp.state_diff.model_keys import Key, holds, keys_of
from dbt_bcp.state_diff.moved_joins import fanned_out_before
from dbt_bcp.state_diff.rewiring import rewired


class _Inflated(NamedTuple):
    """A sum or a count of the model's own."""

    column: Column
    term: Term
    causes: Causes


def fan_outs(
    before: Grains, after: Grains, words: GrainWords, absorbing: Collection[str]
) -> Iterator[tuple[Axiom, GrainChange]]:
    """One for each cause that reaches the model's rows, or a sum or a count of its own.

    The `absorbing` models below it are known to give the rows that they gave.
    """
    edit, (graph, node, relation, _) = _Edit(before, after), after.query
    at_output, key = edit.at_output()
    measures = [*edit.inflated_measures()]
    in_measures = {cause: sure for each in measures for cause, sure in each.causes.items()}
    for cause, is_sure in (in_measures | at_output).items():
        own = {each.column: each.term for each in measures if cause in each.causes}
        inflated = frozenset[str]().union(*outputs_from(relation, own).values())
        has_repeats = cause in at_output
        repeats = edit.repeats(inflated) if has_repeats else Repeats(inflated=inflated)
        below = inflated_below(graph, node.unique_id, repeats, absorbing)
        found = (*named(graph, relation, own), *below)
        yield cause, words.fan_out(cause, is_sure, has_repeats, key * has_repeats, found)


class _Edit:
    def __init__(self, before: Grains, after: Grains) -> None:
        self._before, self._after = before, after
        self._loosening = Loosening(before, after)
        # Where a table is no longer read, what was done to it may now be done upstream.
        self._has_its_inputs = before.tables <= after.tables

    def at_output(self) -> tuple[Causes, tuple[str, ...]]:
        """What lets the model's own rows repeat, and the key that they had."""
        before, after = self._before, self._after
        causes = self.causes(before.output, after.output)
        causes = causes or dict.fromkeys(rewired(before, after), False)
        if not (causes or before.output.keys):
            return {}, ()
        keys = [*keys_of(before)]
        kept = [key for key in keys if holds(key, after)]
        lost = [key for key in keys if key not in kept]
        if any(map(self._was_merged_by, kept)):
            causes = {cause: sure for cause, sure in causes.items() if _multiplies(cause)}
        elif not causes and self._has_its_inputs and (root := after.query.relation.root):
            lost = [key for key in lost if key.is_shown and all(map(self._is_same, key.columns))]
            merge = next((part.made_by for part in after.output.parts if part.within), root)
            causes = {merge: False} if any(map(self._was_merged_by, lost)) else {}
        return causes, lost[0].columns if lost else ()

    def _was_merged_by(self, key: Key) -> bool:
        """Whether these columns are among those by which the base grouped or deduplicated."""
        return all(self._before.value(name) in self._before.output.keys for name in key.columns)

    def _is_same(self, name: str) -> bool:
        return self._before.value(name) == self._after.value(name)

    def causes(self, base: Grain, head: Grain) -> Causes:
        """What lets `head` have several rows for one of `base`."""
        causes: Causes = {}
        gone = Counter(part.term for part in base.parts) - Counter(p.term for p in head.known)
        replaced = Counter(bool(part.within) for part in base.parts if part.term in gone)
        for part in head.finer_than(base):
            if part.brought_by is None and replaced[bool(part.within)] > 0:
                replaced[bool(part.within)] -= 1  # another table or key stands in its place
                if part.within and base.inner:
                    below = self.causes(base.inner[0], part.within)
                    causes |= dict.fromkeys(filter(_multiplies, below), False)
            else:
                causes |= self._of_part(part, base, head)
        new = {cause: sure for cause, sure in causes.items() if not self._was_there(cause)}
        return self._loosening.causes(base, head) | new

    def _was_there(self, cause: Axiom) -> bool:
        if isinstance(cause, Join):
            return fanned_out_before(cause, self._before.query, self._after.query)
        return not (self._has_its_inputs or isinstance(cause, axioms.Expand))

    def _of_part(self, part: Part, base: Grain, head: Grain) -> Causes:
        merges = [old.made_by for old in base.parts if old.within and old.within.known]
        if merges and not part.within and part.tables & tables_in(base.merged):
            return {merges[0]: True}
        if isinstance(part.brought_by, axioms.SetOperation):  # rows of another table are no repeats
            return {part.brought_by: False} if part.tables & tables_in(base.known) else {}
        if part.brought_by:
            return {part.brought_by: True}
        if part.within:
            below = self.causes(base, part.within) if not base.keys else {}
            return below or {part.made_by: True}
        first = (join for join in head.open_joins if part.made_by.id in join.left.owners)
        return dict.fromkeys([*first][:1], True)

    def inflated_measures(self) -> Iterator[_Inflated]:
        """Those that were there, by their SQL or their column, and whose rows can now repeat."""
        old: dict[Term | str, list[Grain]] = {}
        for names, axiom, _, _ in _named_measures(self._before):
            for name in names:
                old.setdefault(name, []).append(self._before.at(axiom.input))
        for names, axiom, column, term in _named_measures(self._after):
            rows = self._after.at(axiom.input)
            causes = [self.causes(base, rows) for name in names for base in old.get(name, ())]
            # A sum of the joined rows alone is meant to grow with them.
            read = tables_of(self._after.form.expression(term))
            meant = {j for j in rows.open_joins if read and read <= self._after.joined_tables(j)}
            if causes and all(each.keys() - meant for each in causes):
                yield _Inflated(
                    column, term, {c: s for c, s in causes[0].items() if c not in meant}
                )

    def repeats(self, inflated: frozenset[str]) -> Repeats:
        base, after = self._before.output, self._after
        relation, old_tables = after.query.relation, tables_in((*base.known, *base.merged))
        values = {field.name: after.value(field.name) for field in relation.schema.fields}
        varying = {name for name, term in values.items() if not after.output.decides(term, base)}
        shares = {name for name in varying if old_tables.isdisjoint(tables_of(values[name]))}
        for merge in {part.made_by for part in after.output.parts if part.within}:
            own = {column: term for axiom, column, term in measures_of(relation) if axiom is merge}
            shares.update(*outputs_from(relation, own).values())
        return Repeats(True, frozenset(varying), frozenset(shares) - inflated, inflated)


def _named_measures(
    grains: Grains,
) -> Iterator[tuple[list[Term | str], axioms.Unary, Column, Term]]:
    relation = grains.query.relation
    measures = [*measures_of(relation)]
    outputs = outputs_from(relation, {column: term for _, column, term in measures})
    for axiom, column, term in measures:
        yield [grains.form.expression(term), *outputs[column]], axiom, column, term


def _multiplies(cause: Axiom) -> bool:
    return isinstance(cause, (Join, axioms.SetOperation))
