"""Edits that let a model's rows repeat: a join that can fan out, or a lost GROUP BY or dedupe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.grain import Causes, Grain, Grains, Part, is_measured, tables_in, tables_of
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.inflation import Repeats, inflated_below, measures_of, named, outputs_from
from dbt_bcp.state_diff.loosening import Loosening
from dbt_bcp.state_diff.model_keys import holds, keys_of


def fan_outs(before: Grains, after: Grains, words: GrainWords) -> Iterator[GrainChange]:
    """One for each cause that reaches the model's rows, or a sum or a count of its own."""
    edit, (graph, node, relation, _) = _Edit(before, after), after.query
    at_output, key = edit.at_output()
    measures = edit.inflated_measures()
    in_measures = {cause: sure for _, _, causes in measures for cause, sure in causes.items()}
    for cause, is_sure in (in_measures | at_output).items():
        own = [(column, term) for column, term, causes in measures if cause in causes]
        inflated = frozenset[str]().union(*outputs_from(relation, dict(own)).values())
        repeats = edit.repeats(inflated) if cause in at_output else Repeats(inflated=inflated)
        yield words.fan_out(
            cause,
            is_sure,
            repeats.has_repeats,
            key if repeats.has_repeats else (),
            (*named(graph, relation, own), *inflated_below(graph, node.unique_id, repeats)),
        )


class _Edit:
    def __init__(self, before: Grains, after: Grains) -> None:
        self._before, self._after = before, after
        self._loosening = Loosening(before, after)

    def at_output(self) -> tuple[Causes, tuple[str, ...]]:
        """What lets the model's own rows repeat, and the key that they had."""
        before, after = self._before, self._after
        keys = [*keys_of(before)]
        width = max(len(after.query.relation.schema.fields), 2)  # a DISTINCT of all says little
        if any(len(key.columns) < width and holds(key, after) for key in keys):
            return {}, ()
        causes = self.causes(before.output, after.output)
        shown = (key for key in keys if key.is_shown and all(map(self._is_same, key.columns)))
        is_regrouped = not causes and before.output.keys
        if is_regrouped and (lost := next(shown, None)) and (root := after.query.relation.root):
            merge = next((part.made_by for part in after.output.parts if part.within), root)
            return {merge: False}, lost.columns
        return causes, keys[0].columns if keys else ()

    def _is_same(self, name: str) -> bool:
        """Whether a column has the same expression in both states."""
        states = self._before, self._after
        was, now = (g.form.expression(g.query.relation.schema.column(name)) for g in states)
        return was == now

    def causes(self, base: Grain, head: Grain) -> Causes:
        """What lets `head` have several rows for one of `base`."""
        new = head.finer_than(base)
        causes = self._loosening.causes(base, head)
        gone = Counter(part.term for part in base.parts) - Counter(p.term for p in head.known)
        replaced = Counter(bool(part.within) for part in base.parts if part.term in gone)
        for part in new:
            if part.brought_by is None and replaced[bool(part.within)] > 0:
                replaced[bool(part.within)] -= 1  # another table or key stands in its place
                if part.within and base.inner:
                    below = self.causes(base.inner[0], part.within)
                    causes |= dict.fromkeys(filter(_multiplies, below), False)
            else:
                causes |= self._of_part(part, base, head)
        return causes

    def _of_part(self, part: Part, base: Grain, head: Grain) -> Causes:
        if isinstance(part.brought_by, axioms.SetOperation):  # rows of another table are no repeats
            is_old = not part.tables.isdisjoint(tables_in(base.known))
            if not base.keys:
                return {part.brought_by: False} if is_old else {}
        merges = [old.made_by for old in base.parts if old.within and old.within.known]
        if merges and not part.within and part.tables & tables_in(base.merged):
            return {merges[0]: True}
        if part.brought_by and not isinstance(part.brought_by, axioms.SetOperation):
            return {part.brought_by: True}
        if part.within:
            below = self.causes(base, part.within) if not base.keys else {}
            return below or {part.made_by: True}
        first = next((join for join in head.open_joins if join.left.reads(_row(part))), None)
        return {first or part.brought_by or part.made_by: bool(first)}

    def inflated_measures(self) -> list[tuple[Column, Term, Causes]]:
        """Its own sums and counts that were there, and whose rows can now repeat."""
        before, after, found = self._before, self._after, []
        old: dict[Term, list[Grain]] = {}
        for axiom, _, term in measures_of(before.query.relation):
            old.setdefault(before.form.expression(term), []).append(before.at(axiom.input))
        for axiom, column, term in measures_of(after.query.relation):
            bases = old.get(after.form.expression(term), ())
            causes = [self.causes(base, after.at(axiom.input)) for base in bases]
            # A sum of the joined rows themselves is meant to grow with them.
            read = tables_of(after.form.expression(term))
            meant = {j for j in after.at(axiom.input).open_joins if read & after.joined_tables(j)}
            if causes and all(each.keys() - meant for each in causes):
                found.append((column, term, {c: s for c, s in causes[0].items() if c not in meant}))
        return found

    def repeats(self, inflated: frozenset[str]) -> Repeats:
        base, after = self._before.output, self._after
        fields = after.query.relation.schema.fields
        values = {field.name: after.form.expression(field.term) for field in fields}
        varying = {name for name, term in values.items() if not after.output.decides(term, base)}
        shares = {name for name in varying if not self._is_same(name) or is_measured(values[name])}
        return Repeats(True, frozenset(varying), frozenset(shares) - inflated, inflated)


def _multiplies(cause: Axiom) -> bool:
    return isinstance(cause, (axioms.Join, axioms.SetOperation))


def _row(part: Part) -> Term:
    return Column(part.made_by.id, "*")
