"""The sums and counts downstream that repeated rows inflate."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from dbt_bcp.graph import axioms
from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.axioms import Axiom, Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.display import phrase
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import Call, Column, Term, walk
from dbt_bcp.project.project import post_order
from dbt_bcp.state_diff.changes import Inflated
from dbt_bcp.state_diff.merged_rows import merged_rows


class Repeats(NamedTuple):
    """What became of a model's rows. Each field but the first names some of its columns."""

    has_repeats: bool = False
    varying: frozenset[str] = frozenset()  # they tell the repeats of one row apart
    shares: frozenset[str] = frozenset()  # each repeat has its own part, so their sum is right
    inflated: frozenset[str] = frozenset()


def inflated_below(
    graph: Graph, uid: str, repeats: Repeats, absorbing: Collection[str]
) -> Iterator[Inflated]:
    """The measures of a model's descendants, upstream first, until the repeats are merged again."""
    project, reached = graph.project, {uid: repeats}
    below = project.descendants(uid) - {uid}
    for reader in post_order(
        sorted(below), lambda n: [p for p in project.parents(n) if p in below]
    ):
        if reader in absorbing or reached.keys().isdisjoint(project.parents(reader)):
            continue
        flow = _Flow(graph.relation(reader), reached)
        measures = dict(flow.inflated_measures())
        yield from named(graph, flow.relation, measures)
        if any(found := flow.output(measures)):
            reached[reader] = found


def measures_of(relation: Relation) -> Iterator[tuple[axioms.Unary, Column, Term]]:
    """Each sum, count and average that a repeated row enters twice, with its axiom and column."""
    for axiom in relation.axioms:
        if isinstance(axiom, axioms.Aggregate):
            found = {Column(axiom.id, name): term for name, term in axiom.measures.items()}
        elif isinstance(axiom, axioms.Window):
            found = {Column(axiom.id, axiom.column.name): axiom.function}
        else:
            continue
        yield from ((axiom, column, term) for column, term in found.items() if _counts(term))


def outputs_from(relation: Relation, columns: Mapping[Column, object]) -> dict[Column, list[str]]:
    """For each of these columns of its axioms, the relation's own that are computed from it."""
    by_id = {axiom.id: axiom for axiom in relation.axioms}

    @cache
    def sources(column: Column) -> frozenset[Column]:
        owner, untyped = by_id.get(column.owner), Column(column.owner, column.name)
        terms: list[Term | None] = [owner.definition(column)] if owner else []
        if isinstance(owner, axioms.SetOperation):
            terms = [owner.column(port, column) for port in range(len(owner.branches))]
        elif isinstance(owner, axioms.Aggregate):
            terms.append(owner.measures.get(column.name))
        read = (sources(each) for term in filter(None, terms) for each in term.columns)
        return frozenset({untyped} & columns.keys()).union(*read)

    found: dict[Column, list[str]] = {column: [] for column in columns}
    for field in relation.schema.fields:
        for column in frozenset[Column]().union(*map(sources, field.term.columns)):
            found[column].append(field.name)
    return found


def named(graph: Graph, relation: Relation, measures: Mapping[Column, Term]) -> list[Inflated]:
    """By the columns that they end up in, or else by their SQL alone."""
    outputs, found = outputs_from(relation, measures), dict[str, Inflated]()
    for column, term in measures.items():
        sql = phrase(term, graph.dialect)
        name = next(iter(outputs[column]), None)
        found.setdefault(name or sql, Inflated(relation.id, relation.name, name, sql))
    return [*found.values()]


def _counts(function: Term) -> bool:
    measure = measure_of(function)
    is_distinct = any(isinstance(part, Call) and part.op == "Distinct" for part in walk(function))
    return bool(measure and measure.op in ("Sum", "Count", "CountIf", "Avg") and not is_distinct)


class _Flow:
    """Follows the repeats of its parents through one model."""

    def __init__(self, relation: Relation, parents: Mapping[str, Repeats]) -> None:
        self.relation, self._parents, self._finder = relation, parents, InputFinder(relation)
        self._by_id = {axiom.id: axiom for axiom in relation.axioms}
        self._repeats = cache(self._has_repeats)

    def inflated_measures(self) -> Iterator[tuple[Column, Term]]:
        for axiom, column, term in measures_of(self.relation):
            is_repeated = self._repeats(axiom.input) and not self._reads(term, lambda r: r.shares)
            if is_repeated or self._reads(term, lambda r: r.inflated):
                yield column, term

    def output(self, measures: Mapping[Column, Term]) -> Repeats:
        def reading(pick: Callable[[Repeats], frozenset[str]]) -> frozenset[str]:
            schema = self.relation.schema
            passed = {name for parent in self._parents.values() for name in pick(parent)}
            names = {field.name for field in schema.fields} | (passed if schema.is_open else set())
            return frozenset(name for name in names if self._reads(schema.column(name), pick))

        own = outputs_from(self.relation, measures).values()
        inflated = reading(lambda r: r.inflated).union(*own)
        if not (self.relation.root and self._repeats(self.relation.root)):
            return Repeats(inflated=inflated)
        return Repeats(True, reading(lambda r: r.varying), reading(lambda r: r.shares), inflated)

    def _reads(self, term: Term, pick: Callable[[Repeats], frozenset[str]]) -> bool:
        inputs = (i for i in self._finder.term(term) if i.node in self._parents and i.is_value)
        names = ((i.column, pick(self._parents[i.node])) for i in inputs)
        return any(name in picked or (name == ANY and picked) for name, picked in names)

    def _has_repeats(self, axiom: Axiom) -> bool:
        if merged := merged_rows(axiom, self._by_id):
            keys_vary = any(self._reads(key, lambda r: r.varying) for key in merged.keys)
            return keys_vary and self._repeats(merged.rows)
        match axiom:
            case axioms.Scan(relation=Relation(is_inline=True, root=Axiom() as root)):
                return self._repeats(root)
            case axioms.Scan():
                return self._parents.get(axiom.relation.id, Repeats()).has_repeats
            case axioms.Join(kind="semi" | "anti") | axioms.SetOperation(kind="except"):
                return self._repeats(axiom.inputs[0])
        return any(map(self._repeats, axiom.inputs))
