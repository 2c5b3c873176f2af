"""A stored total, minimum or maximum that its model's SQL, run now, gives with another value.

Some row came or changed since the build. If the difference is the value of one row, that row is the
newcomer, and is left out. Otherwise nothing tells which of today's rows are in the stored total.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial

from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.axioms import Aggregate, Filter, Join, Projection, Scan, Sort
from dbt_bcp.graph.terms import TRUE, Call, Column, Term, all_of, call, number
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.pins import Pin
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.reading import defined_by
from dbt_bcp.tracing.steps.groups import ADDING
from dbt_bcp.tracing.suspects import Suspects

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg", "Coalesce", "Round", "Cast")
_ROUNDING = number("0.000001")  # floats add up differently from run to run


def drifted(
    held: Suspects, made: Suspects, key: Sequence[Term], probe: Probe
) -> tuple[Suspects | None, Suspects]:
    """The stored rows that nothing accounts for, if any, and the rows to follow for `made`."""
    for total in made.fault.columns:
        made_of = {*_aggregates(defined_by(made.axiom, total), probe.graph)}
        terms = (*key, total)
        if not made_of or not made_of <= {*ADDING, "Min", "Max"}:
            continue
        if made_of.intersection(ADDING):
            # The grand totals come first: they need no join, however many rows there are.
            differ = _differences(held, (total,), made, (total,), probe)
            if not differ or not (differences := _differences(held, terms, made, terms, probe)):
                continue
            for earlier, below in _without_newcomers(made, terms, differences, probe):
                if not _differences(held, terms, earlier, below, probe):
                    return None, earlier
        if (now := probe.queried(made, terms)) and probe.any(stale := held.among(now.off(terms))):
            return stale, made.loosely()
    return None, made


def _differences(
    held: Suspects, stored: Sequence[Term], made: Suspects, fresh: Sequence[Term], probe: Probe
) -> Pin | None:
    """The keys whose totals differ, each with what it has gained. The total is the last term."""
    then, keys, (old,) = probe.grouped(held.plan, stored[:-1], [measure("Sum", stored[-1])])
    now, same, (new,) = probe.grouped(made.plan, fresh[:-1], [measure("Sum", fresh[-1])])
    on = all_of(call("NullSafeEQ", *pair) for pair in zip(keys, same, strict=True))
    gain = call("Sub", call("Coalesce", new, number(0)), call("Coalesce", old, number(0)))
    noise = call("Mul", measure("Abs", call("Coalesce", old, number(0))), _ROUNDING)
    pairs = Join(probe.new_id(), "left", then, now, on)
    return probe.pin(Suspects(pairs, (call("GT", measure("Abs", gain), noise),)), [*keys, gain])


def _without_newcomers(
    rows: Suspects, terms: Sequence[Term], differences: Pin, probe: Probe
) -> Iterator[tuple[Suspects, Sequence[Term]]]:
    """The groups, and the terms there, if the total is a plain sum at the end of the model."""
    axiom = rows.axiom
    define = partial(defined_by, axiom)
    if isinstance(axiom, Aggregate):
        *key, total = map(define, terms)
        measures: dict[Term, Term] = {
            c: axiom.measures[c.name] for c in total.columns if axiom.defines(c)
        }
        found = measure_of(measures[total]) if total in measures else None
        if found and found.value and (found.op, found.condition) == ("Sum", TRUE):
            earlier = Filter(axiom.id, axiom.input, differences.off([*key, found.value]))
            yield rows.at(dataclasses.replace(axiom, input=earlier)), terms
        return
    if isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
        below = rows.rewritten(axiom.relation.root, define)
    elif isinstance(axiom, Projection) or (isinstance(axiom, Sort) and not axiom.is_limited):
        below = rows.rewritten(axiom.input, define)
    elif isinstance(axiom, Filter):
        below = rows.at(axiom.input, (axiom.predicate, *rows.where))
    else:
        return
    yield from _without_newcomers(below, [*map(define, terms)], differences, probe)


def _aggregates(term: Term, graph: LiveGraph) -> Iterator[str | None]:
    """The functions, such as `Sum`, whose results in this run it holds or is reckoned from."""
    if isinstance(term, Call) and term.op in _ARITHMETIC and (not term.type or term.type.is_number):
        for part in term.parts:
            yield from _aggregates(part, graph)
    elif isinstance(term, Column):
        match axiom := graph.owner(term):
            case Aggregate() if term.name in axiom.measures:
                found = measure_of(axiom.measures[term.name])
                yield found.op if found else None
            case Scan() if graph.runs_sql(axiom):
                yield from _aggregates(axiom.column(term), graph)
            case Projection():
                yield from _aggregates(axiom.mappings[term.name], graph)
