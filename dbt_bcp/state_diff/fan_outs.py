"""Edits that let a model's rows repeat: a join that can fan out, or a lost GROUP BY or dedupe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Column, Term, conjuncts, walk
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.grain import Grain, Grains, Part, tables_in, tables_of
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.inflation import Repeats, inflated_below, measures_of, named, outputs_from
from dbt_bcp.state_diff.model_keys import Key, holds, keys_of

# What lets rows repeat, and whether it surely can. It is the base's axiom, if that is what went.
Causes = dict[Axiom, bool]


def fan_outs(before: Grains, after: Grains, words: GrainWords) -> Iterator[GrainChange]:
    """One for each cause that reaches the model's rows, or a sum or a count of its own."""
    edit, (graph, node, relation, _) = _Edit(before, after), after.query
    at_output = edit.causes(before.output, after.output)
    keys = [*keys_of(before)] if at_output or before.output.keys else []
    if any(holds(key, after) for key in keys):
        at_output = {}
    elif not at_output and keys and keys[0].is_by_sql and relation.root:
        at_output = {edit.last_merge or relation.root: False}
    measures = edit.inflated_measures()
    for cause, is_sure in {
        **{c: s for m in measures for c, s in m[2].items()},
        **at_output,
    }.items():
        own = [(column, term) for column, term, causes in measures if cause in causes]
        inflated = frozenset[str]().union(*outputs_from(relation, dict(own)).values())
        repeats = edit.repeats(inflated) if cause in at_output else Repeats(inflated=inflated)
        key: Key | None = keys[0] if keys and cause in at_output else None
        yield words.fan_out(
            cause,
            is_sure,
            repeats.has_repeats,
            key.columns if key else (),
            (*named(graph, relation, own), *inflated_below(graph, node.unique_id, repeats)),
        )


class _Edit:
    def __init__(self, before: Grains, after: Grains) -> None:
        self._before, self._after = before, after

    @property
    def last_merge(self) -> Axiom | None:
        return next((part.made_by for part in self._after.output.parts if part.within), None)

    def causes(self, base: Grain, head: Grain) -> Causes:
        """What lets `head` have several rows for one of `base`."""
        new = head.finer_than(base)
        looked_up = tables_in(part for part, _ in base.lookups)
        causes: Causes = {
            join: self._joined_tables(join) <= looked_up  # it was shown to be to-one
            for join in head.open_joins
            if self._is_loosened(join)
        }
        gone = Counter(part.term for part in base.parts) - Counter(p.term for p in head.known)
        replaced = Counter(bool(part.within) for part in base.parts if part.term in gone)
        for part in new:
            if part.brought_by is None and replaced[bool(part.within)] > 0:
                replaced[bool(part.within)] -= 1  # another table or key stands in its place
            else:
                causes |= self._of_part(part, base, head)
        return causes

    def _of_part(self, part: Part, base: Grain, head: Grain) -> Causes:
        if isinstance(part.brought_by, axioms.SetOperation):  # rows of another table are no repeats
            is_old = not part.tables.isdisjoint(tables_in(base.known))
            if not base.keys:
                return {part.brought_by: False} if is_old else {}
        merges = [old.made_by for old in base.parts if old.within and old.within.known]
        if merges and not part.within and part.tables & self._merged_tables(base):
            return {merges[0]: True}
        if part.brought_by and not isinstance(part.brought_by, axioms.SetOperation):
            return {part.brought_by: True}
        if part.within:
            below = self.causes(base, part.within) if not base.keys else {}
            return below or {part.made_by: True}
        first = next((join for join in head.open_joins if join.left.reads(_row(part))), None)
        return {first or part.brought_by or part.made_by: bool(first)}

    def _merged_tables(self, grain: Grain) -> set[str]:
        inner = (part.within for part in grain.parts if part.within)
        return set().union(*(tables_in(g.known) | self._merged_tables(g) for g in set(inner)))

    def _is_loosened(self, join: Join) -> bool:
        """Whether a join that was there now fixes less of the rows that it looks for."""
        right = self._joined_tables(join)
        is_old = right <= self._tables_before
        return is_old and any(tables_of(term) & right for term in self._lost_pins)

    def _joined_tables(self, join: Join) -> set[str]:
        return tables_in(self._after.at(join.right).parts)

    @cached_property
    def _tables_before(self) -> set[str]:
        scans = (a for a in self._before.query.relation.axioms if isinstance(a, axioms.Scan))
        return tables_in(part for scan in scans for part in self._before.at(scan).known)

    @cached_property
    def _lost_pins(self) -> Counter[Term]:
        before, after = (Counter(_pins(grains)) for grains in (self._before, self._after))
        return Counter({pin: n for pin, n in (before - after).items() if not _is_measured(pin)})

    def inflated_measures(self) -> list[tuple[Column, Term, Causes]]:
        """Its own sums and counts that were there, and whose rows can now repeat."""
        before, after, found = self._before, self._after, []
        old: dict[Term, list[Grain]] = {}
        for axiom, _, term in measures_of(before.query.relation):
            old.setdefault(before.form.expression(term), []).append(before.at(axiom.input))
        for axiom, column, term in measures_of(after.query.relation):
            bases = old.get(after.form.expression(term), ())
            causes = [self.causes(base, after.at(axiom.input)) for base in bases]
            if causes and all(causes):
                found.append((column, term, causes[0]))
        return found

    def repeats(self, inflated: frozenset[str]) -> Repeats:
        before, after = self._before, self._after
        was, base = before.query.relation.schema, before.output
        fields = after.query.relation.schema.fields
        values = {field.name: after.form.expression(field.term) for field in fields}
        varying = {name for name, term in values.items() if not after.output.decides(term, base)}

        def is_share(name: str) -> bool:
            is_old = was.known(name) and before.form.expression(was.column(name)) == values[name]
            return not is_old or _is_measured(values[name])

        shares = frozenset(filter(is_share, varying)) - inflated
        return Repeats(True, frozenset(varying), shares, inflated)


def _row(part: Part) -> Term:
    return Column(part.made_by.id, "*")


def _is_measured(term: Term) -> bool:
    return term.size < 1000 and any(operator_of(part).over_rows for part in walk(term))


def _pins(grains: Grains) -> Iterator[Term]:
    """The values that its conditions fix, and the other conditions that read two tables."""
    for axiom in grains.query.relation.axioms:
        if isinstance(axiom, (axioms.Filter, Join)):
            written = axiom.on if isinstance(axiom, Join) else axiom.predicate
            for term in conjuncts(written):
                yield from map(grains.form.expression, _pinned(term, axiom))


def _pinned(condition: Term, axiom: Axiom) -> Sequence[Term]:
    match condition:
        case Call("EQ" | "NullSafeEQ" | "IsNull", operands):
            return [operand for operand in operands if operand.columns]
        case Column() | Call("Not", (Column(),)):
            return [*condition.columns]
    is_link = isinstance(axiom, Join) and not any(
        side.only_own(condition) for side in (Side(*axiom.inputs), Side(*axiom.inputs).swapped())
    )
    return [condition] if is_link else []
