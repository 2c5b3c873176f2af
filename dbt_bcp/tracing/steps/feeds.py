"""The way up from a sum or a count, for as long as each row there still adds to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.graph.aggregates import Measure, measure_of
from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Filter,
    Join,
    Projection,
    Scan,
    SetOperation,
    Sort,
    Window,
)
from dbt_bcp.graph.terms import Call, Column, Term, unknowns
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import (
    columns_from,
    columns_of,
    defined_by,
    in_branch,
    outer_columns,
    reads_only,
)
from dbt_bcp.tracing.steps.groups import ADDING
from dbt_bcp.tracing.steps.joins import side
from dbt_bcp.tracing.steps.moves import fits, moved
from dbt_bcp.tracing.steps.stored import computed
from dbt_bcp.tracing.suspects import Suspects
from dbt_bcp.tracing.warehouse import StuckError

_MOST_FEEDS = 500  # where models fork and rejoin, the ways multiply


class Feed(NamedTuple):
    """Some rows on that way. Until it reaches the `total`, they are rows that hold it."""

    rows: Suspects
    values: tuple[Term, ...]  # what they add or hold; for a count, nothing
    keys: tuple[Term, ...] = ()  # rows that differ in these add to different totals
    total: Axiom | None = None
    models: tuple[Scan, ...] = ()  # whose SQL the way has entered

    def rewritten(self, axiom: Axiom, rewrite: Callable[[Term], Term]) -> Feed:
        values, keys = tuple(map(rewrite, self.values)), tuple(map(rewrite, self.keys))
        return self._replace(rows=self.rows.rewritten(axiom, rewrite), values=values, keys=keys)

    @property
    def giving(self) -> list[Axiom]:
        """The inputs that its values come from, rather than the conditions that choose them."""
        ports = self.rows.axiom.inputs
        amounts = [amount for value in self.values for amount in _amounts(value)]
        return [port for port in ports if columns_from(port, amounts)]


def feeds(rows: Suspects, probe: Probe, is_pinned: Callable[[Feed], bool]) -> list[Feed]:
    """All that feeds the totals that the rows are blamed for.

    Where a feed `is_pinned`, the warehouse says which rows of an input went into it. Elsewhere
    nothing is asked, and an input keeps only the conditions that it can answer.
    """
    found = islice(_walk(Feed(rows, rows.fault.terms), probe, is_pinned), _MOST_FEEDS)
    return [feed for feed in found if feed.total]


def leads_to_a_join(feed: Feed, probe: Probe) -> bool:
    """Whether one lies further up. If not, no row there repeats, and no query need ask."""
    above = islice(_walk(feed, probe, lambda _: False), 1, _MOST_FEEDS)
    return any(isinstance(each.rows.axiom, Join) for each in above)


def _walk(feed: Feed, probe: Probe, is_pinned: Callable[[Feed], bool]) -> Iterator[Feed]:
    yield feed
    for below in _inputs(feed, is_pinned(feed), probe):
        if below.total or below.values:
            yield from _walk(below, probe, is_pinned)


def _inputs(feed: Feed, is_pinned: bool, probe: Probe) -> Iterator[Feed]:
    rows, axiom = feed.rows, feed.rows.axiom
    if subqueries := [part for value in feed.values for part in unknowns(value, "subquery")]:
        for part in subqueries:
            if part.plan and not feed.total and not outer_columns(part.plan):
                yield feed._replace(rows=rows.at(part.plan, ()), values=part.args)
        feed = feed._replace(values=columns_from(axiom, feed.values))
        if not feed.values:
            return

    into = partial(_into, is_pinned=is_pinned, probe=probe)
    match axiom:
        case Scan() if axiom.relation.is_inline and axiom.relation.root:
            yield feed.rewritten(axiom.relation.root, partial(defined_by, axiom))
        case Scan() if axiom.relation.root:
            yield from _model(axiom, feed, probe)
        case Projection():
            below = feed.rewritten(axiom.input, partial(defined_by, axiom))
            yield from into(axiom.input, below)
        case Filter():
            below = feed._replace(rows=rows.at(axiom.input, (axiom.predicate, *rows.where)))
            yield from into(axiom.input, below)
        case Window() if axiom.column in columns_of(*feed.values) and not feed.total:
            yield from _partitions(axiom, feed, is_pinned, probe)
        case Sort(is_limited=False) | Window():
            if not any(map(axiom.defines, (*rows.where, *feed.values, *feed.keys))):
                yield feed._replace(rows=rows.at(axiom.input))
        case SetOperation(kind="union"):
            for index, branch in enumerate(axiom.branches):
                yield feed.rewritten(branch, partial(in_branch, axiom, index))
        case Aggregate(grouping_sets=()):
            yield from _members(axiom, feed, is_pinned, probe)
        case Join(kind="inner" | "left" | "full" | "cross", is_lateral=False):
            if len(giving := feed.giving) > 1 and feed.total:  # each picks the other's value
                feed = feed._replace(values=(*feed.values, axiom.on))
            for port in giving or axiom.inputs:
                yield from into(port, feed)


def _into(port: Axiom, feed: Feed, is_pinned: bool, probe: Probe) -> Iterator[Feed]:
    rows = feed.rows
    if is_pinned:
        found = moved(rows, port, probe) if rows.axiom is port else side(rows, port, probe)
    else:
        kept = tuple(term for term in rows.where if fits(term, port, probe))
        found = rows.at(port, kept).loosely(kept != rows.where)
    if found:
        values, keys = (_within(port, terms) for terms in (feed.values, feed.keys))
        yield feed._replace(rows=found, values=values, keys=keys)


def _model(scan: Scan, feed: Feed, probe: Probe) -> Iterator[Feed]:
    with suppress(StuckError):
        query, rows = computed(scan, probe), feed.rows
        root, terms = query.relation.root, (*rows.where, *feed.values, *feed.keys)
        if root and all(reads_only(root, defined_by(query, term)) for term in terms):
            rows = replace(rows, axiom=query, path=(*rows.path, scan.relation.id))
            yield feed._replace(rows=rows, models=(*feed.models, scan))


def _members(axiom: Aggregate, feed: Feed, is_pinned: bool, probe: Probe) -> Iterator[Feed]:
    read = (c.name for c in columns_of(*feed.values) if axiom.defines(c))
    if not (totals := _totals(axiom.measures[name] for name in read if name in axiom.measures)):
        return
    members = feed.rows.rewritten(axiom.input, partial(defined_by, axiom))
    members = members.at(axiom.input, (term for term in members.where if not axiom.defines(term)))
    if is_pinned and axiom.keys:
        if not (pin := probe.pin(feed.rows, [Column(axiom.id, name) for name in axiom.keys])):
            return
        members = members.pinned(pin, axiom.keys.values())
    yield _adding(members, totals, axiom.keys.values(), feed.total or axiom, feed)


def _partitions(axiom: Window, feed: Feed, is_pinned: bool, probe: Probe) -> Iterator[Feed]:
    if not (totals := _totals([axiom.function])):
        return
    members = feed.rows.at(axiom.input, ())
    if is_pinned and axiom.partition:
        if not (pin := probe.pin(feed.rows, axiom.partition)):
            return
        members = members.pinned(pin, axiom.partition)
    # A frame may hold only some of its partition.
    yield _adding(members.loosely(bool(axiom.order)), totals, axiom.partition, axiom, feed)


def _totals(functions: Iterable[Term]) -> list[Measure]:
    return [
        each for each in map(measure_of, functions) if each and each.is_plain and each.op in ADDING
    ]


def _adding(
    members: Suspects, totals: list[Measure], keys: Iterable[Term], total: Axiom, above: Feed
) -> Feed:
    values = tuple(each.value for each in totals if each.value and each.op != "CountIf")
    conditions = (each.value if each.op == "CountIf" else each.condition for each in totals)
    return Feed(members, values, (*keys, *filter(None, conditions)), total, above.models)


def _within(port: Axiom, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """Each term that the input can compute, and its share of the others."""
    whole = [term for term in terms if reads_only(port, term)]
    return (*whole, *columns_from(port, (term for term in terms if term not in whole)))


def _amounts(term: Term) -> Iterator[Term]:
    if isinstance(term, Column):
        yield term
    is_case = isinstance(term, Call) and term.op == "Case"
    for part in (*term.parts[1::2], term.parts[-1]) if is_case else term.parts:
        yield from _amounts(part)
