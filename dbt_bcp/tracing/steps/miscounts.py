"""How a total may come to hold a row twice, or not at all: a join fans out, or drops it.

Each `Miscount` says how its axiom would be without it, and which rows are to blame if that helps.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, Filter, Join, Projection, Window, ordered
from dbt_bcp.graph.terms import (
    NULL,
    TRUE,
    Call,
    Column,
    Term,
    all_of,
    any_of,
    call,
    conjuncts,
    is_not_null,
    is_null,
    number,
)
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.plan_sql import COUNT, presence
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.reading import columns_from
from dbt_bcp.tracing.steps.feeds import Feed
from dbt_bcp.tracing.steps.joins import join_key, side
from dbt_bcp.tracing.steps.missing import missing_match, other_side
from dbt_bcp.tracing.steps.moves import fits, repeats
from dbt_bcp.tracing.suspects import Fault, Suspects

_ONE, _ROW_NUMBER = number(1), Call("RowNumber", ())


class Miscount(NamedTuple):
    feed: Feed
    port: Axiom  # the input whose rows repeat, or are lost
    is_likely: bool  # rather than what such a join or filter is usually meant to do
    # The axiom without it. Of repeats that differ, the flag keeps the greatest and not the least.
    mended: Callable[[Axiom, bool], Axiom]
    causes: Callable[[], Iterable[Suspects]]
    is_loss: bool = False

    @property
    def place(self) -> object:
        """The same for whichever rows it was found."""
        return self.port, self.feed.models, self.is_loss


def fan_outs(feed: Feed, probe: Probe) -> Iterator[Miscount]:
    """Each side of a join that has several rows for one row of the other, which adds a value."""
    rows, axiom = feed.rows, feed.rows.axiom
    if not isinstance(axiom, Join) or axiom.is_lateral or axiom.kind in ("semi", "anti"):
        return
    for port in (port for port in axiom.inputs if feed.giving != [port]):
        found = side(rows, port, probe)
        if found and repeats(found, join_key(rows, port, probe), probe):
            is_likely = len(feed.giving) == 1 or port is _looked_up(rows, probe)
            mended = partial(_once, feed, port, probe)
            yield Miscount(feed, port, is_likely, mended, partial(_copies, feed, found, probe))


def losses(feed: Feed, probe: Probe) -> Iterator[Miscount]:
    """Each input of an inner join or a model's filter that has rows which do not pass it."""
    match axiom := feed.rows.axiom:
        case Join(kind="inner", is_lateral=False):
            for port in feed.giving or axiom.inputs:
                yield from _unmatched(axiom, feed, port, probe)
        case Filter(input=Join(kind="cross")):  # it is that join's condition
            return
        case Filter() if not axiom.node.startswith("test."):
            yield from _filtered(axiom, feed, probe)


def _unmatched(axiom: Join, feed: Feed, port: Axiom, probe: Probe) -> Iterator[Miscount]:
    rows, other = feed.rows, other_side(axiom, port)
    outer = Join(axiom.id, "left", port, other, axiom.on)
    own = tuple(term for term in rows.where if fits(term, port, probe))
    padded = rows.at(outer, (*own, is_null(presence(outer, other)))).loosely(own != rows.where)
    if lacking := side(padded, port, probe):
        is_likely = len(feed.giving) == 1 or other is _looked_up(rows, probe)
        causes = partial(missing_match, outer, lacking, probe)
        yield Miscount(feed, port, is_likely, lambda *_: outer, causes, is_loss=True)


def _filtered(axiom: Filter, feed: Feed, probe: Probe) -> Iterator[Miscount]:
    effect = f"fails the filter {probe.words(axiom.predicate)} in {probe.label(axiom)}"
    fault = Fault("value", columns_from(axiom.input, [axiom.predicate]), effect, axiom)
    opposite, lenient = (
        dataclasses.replace(axiom, predicate=term) for term in (is_not_true(axiom.predicate), TRUE)
    )
    if probe.any(dropped := feed.rows.at(opposite).blamed(fault)):
        yield Miscount(feed, axiom.input, False, lambda *_: lenient, lambda: [dropped], True)


def _looked_up(rows: Suspects, probe: Probe) -> Axiom:
    """The side that is meant to have one row for each key, since it has fewer than the other."""

    def rows_for_a_key(port: Axiom) -> Fraction:
        groups, _, (size,) = probe.grouped(port, join_key(rows, port, probe), [COUNT])
        total, keys = probe.totals(groups, [measure("Sum", size), COUNT])
        return Fraction(int(total or 0), int(keys) or 1)

    return min(reversed(rows.axiom.inputs), key=rows_for_a_key)


def _once(feed: Feed, port: Axiom, probe: Probe, join: Axiom, keeps_greatest: bool) -> Axiom:
    """The join with one match in `port` for each row that adds to the total."""
    marked, row = _marked(feed, port, probe, join)
    order = [ordered(value, keeps_greatest, False) for value in columns_from(port, feed.values)]
    ranked = _window(marked, _ROW_NUMBER, row, order or [ordered(row[0], False, False)], probe)
    return Filter(
        probe.new_id(), ranked, any_of([is_null(row[0]), call("EQ", ranked.column, _ONE)])
    )


def _copies(feed: Feed, found: Suspects, probe: Probe) -> Iterator[Suspects]:
    """Of the rows `found` in one side, those that matched the same row as another."""
    rows, join, port = feed.rows, feed.rows.axiom, found.axiom
    assert isinstance(join, Join)
    marked, row = _marked(feed, port, probe, join)
    sized = _window(Filter(probe.new_id(), marked, is_not_null(row[0])), COUNT, row, (), probe)
    spanning = (term for term in rows.where if not fits(term, port, probe))
    columns = columns_from(port, [*conjuncts(join.on), *spanning, *feed.keys])
    if pin := probe.pin(Suspects(sized, (call("GT", sized.column, _ONE),)), columns):
        effect = f"so a join in {probe.label(join)} fans out"
        fault = Fault("repeat", join_key(rows, port, probe), effect, join)
        yield found.pinned(pin, columns).blamed(fault)


def _marked(feed: Feed, port: Axiom, probe: Probe, join: Axiom) -> tuple[Axiom, tuple[Term, ...]]:
    """The join, and what its rows share if they add the same row to the same total.

    The first of these is a number for the other side's row, and NULL where nothing is added.
    """
    assert isinstance(join, Join)
    other = _window(other_side(join, port), _ROW_NUMBER, (), [ordered(_ONE, False, False)], probe)
    left, right = (port, other) if port is join.left else (other, port)
    row = Column(probe.new_id(), "row")
    added = call("Case", all_of(feed.rows.where), other.column, NULL) if feed.rows.where else None
    numbered = dataclasses.replace(join, left=left, right=right)
    marked = Projection(row.owner, numbered, {row.name: added or other.column})
    return marked, (row, *columns_from(port, feed.keys))


def _window(
    plan: Axiom, function: Term, partition: Iterable[Term], order: Iterable[Term], probe: Probe
) -> Window:
    column = Column(probe.new_id(), "n")
    return Window(column.owner, plan, column, function, tuple(partition), tuple(order))
