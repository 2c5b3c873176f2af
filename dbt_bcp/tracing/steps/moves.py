"""What the steps share: moving suspects to an input, and blaming what they are made of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.terms import Column, Term, call, number
from dbt_bcp.tracing.pins import Pin
from dbt_bcp.tracing.plan_sql import COUNT
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_from, is_movable, reads_only
from dbt_bcp.tracing.suspects import Fault, Suspects


def moved(
    rows: Suspects, target: Axiom, probe: Probe, by: Iterable[Term] | None = None
) -> Suspects | None:
    """The rows of an input that went into these; None if there are none.

    A condition that the input can answer goes as it is. For the others, and for the terms `by`
    which the axiom itself tells rows apart, the warehouse gives the values of the input's columns.
    """
    kept = [term for term in rows.where if fits(term, target, probe)]
    if by is None and len(kept) == len(rows.where):
        return rows.at(target)
    columns = columns_from(target, [*(by or ()), *(t for t in rows.where if t not in kept)])
    pin = probe.pin(rows, columns)
    return rows.at(target, kept).pinned(pin, columns) if pin else None


def picked(rows: Suspects, target: Axiom, probe: Probe, by: Iterable[Term]) -> Suspects | None:
    """As `moved`, where the axiom keeps rows by their order. A tie brings in rows that it left."""
    found = moved(rows, target, probe, by)
    return found and found.loosely(probe.count(found) > probe.count(rows))


def fits(term: Term, target: Axiom, probe: Probe) -> bool:
    return reads_only(target, term) and is_movable(term, probe.dialect)


def share(fault: Fault, target: Axiom, probe: Probe, at: Axiom) -> Fault:
    """The part of a fault that lies with one input of the axiom `at`."""
    own = tuple(term for term in fault.terms if columns_from(target, [term]))
    weight = fault.weight if fault.weight and fits(fault.weight, target, probe) else None
    is_whole = all(fits(term, target, probe) for term in own)
    if is_whole and (fault.kind != "repeat" or all(t in own or not t.columns for t in fault.terms)):
        return replace(fault, terms=own, weight=weight)
    return replace(made_of(fault, columns_from(target, own), probe, at), weight=weight)


def made_of(fault: Fault, values: Iterable[Term], probe: Probe, at: Axiom) -> Fault:
    """Blame some values, none of which is wrong in itself, for what the axiom makes of them."""
    effect, values = fault.effect, tuple(values)
    made = [term for term in fault.terms if term.columns and not isinstance(term, Column)]
    if fault.kind == "violation":
        effect = f"goes into {probe.words(*fault.terms, joiner=' and ')} in {probe.label(at)}"
    elif fault.kind == "repeat":
        effect = f"goes into a repeated {probe.words(*fault.terms)} in {probe.label(at)}"
    elif values and made and effect and not effect.startswith("goes into"):
        # What is said of `sum(amount)` is not true of any one amount.
        effect = f"goes into {probe.words(*made)}, which {effect}"
    return Fault("value", values, effect, fault.logic)


def repeats(rows: Suspects, key: Sequence[Term], probe: Probe) -> Pin | None:
    """The values of the key that several of the rows have. NULL is a value like any other."""
    groups, keys, (size,) = probe.grouped(rows.plan, key, [COUNT])
    return probe.pin(Suspects(groups, (call("GT", size, number(1)),)), keys)


def repeated(rows: Suspects, key: Sequence[Term], probe: Probe) -> Suspects | None:
    pin = repeats(rows, key, probe)
    return rows.pinned(pin, key) if pin else None


def repeated_or_not(rows: Suspects, alone: Fault, probe: Probe) -> Iterator[Suspects]:
    """An input's rows stay a repeat if they are one there too. The others are to blame `alone`."""
    key = rows.fault.terms
    if pin := repeats(rows, key, probe):
        yield rows.pinned(pin, key)
        rows = rows.among(pin.off(key))
    if not (pin and pin.is_sampled) and probe.any(rows):
        yield rows.blamed(alone)
