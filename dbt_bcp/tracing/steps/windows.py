"""Windows. A row is its own input's, and its window's value is that of the rows in its frame.

A row is in the frame of a suspect exactly if the suspect is in its frame with the order reversed.
So one more window, over a flag on the suspects, finds them for any frame, and for `lag` and `lead`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.aggregates import measure_of, sees_own_row
from dbt_bcp.graph.axioms import Projection, Window, ordered
from dbt_bcp.graph.terms import NULL, Call, Column, Term, all_of, call, is_null, number, walk
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.reading import columns_from
from dbt_bcp.tracing.steps.groups import (
    Measures,
    contribution,
    counts_repeats,
    picked_value,
    violation_alone,
)
from dbt_bcp.tracing.steps.moves import picked, repeats, share
from dbt_bcp.tracing.suspects import Fault, Suspects


def window(axiom: Window, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    fault, found = rows.fault, measure_of(axiom.function)
    is_blamed = axiom.column in fault.columns
    is_rank = found is not None and found.over_rows.gives == "rank"
    measures: Measures = {axiom.column: axiom.function}
    is_explained = False
    if is_blamed or (fault.is_lineage and not is_rank):
        if not (pin := probe.pin(rows, axiom.partition)):
            return
        partitions = rows.at(axiom.input, ()).pinned(pin, axiom.partition)
        if counts_repeats(fault, measures):
            yield partitions.blamed(Fault("repeat", axiom.partition))
            return
        if framed := _framed(axiom, rows, partitions, probe):
            framed = _blamed(axiom, rows, partitions, framed, probe) if is_blamed else framed
            if is_explained := probe.any(framed):
                yield framed
    is_read = any(map(axiom.defines, rows.where))
    if is_explained and fault.columns == (axiom.column,):
        if not (unexplained := _seeing_nothing(axiom, rows, probe)):
            return
        rows, is_read = unexplained, True
    own = picked(rows, axiom.input, probe, axiom.keys) if is_read else rows.at(axiom.input)
    if own and is_blamed:
        others = columns_from(axiom.input, fault.terms) or columns_from(axiom.input, axiom.keys)
        yield own.blamed(
            replace(
                contribution(fault, measures, axiom, probe),
                terms=others,
                weight=None,
                is_counted=False,
            )
        )
    elif own:
        yield own.blamed(share(fault, axiom.input, probe, axiom))


def _framed(axiom: Window, rows: Suspects, partitions: Suspects, probe: Probe) -> Suspects | None:
    """The rows that the function sees for the suspects."""
    function, found = axiom.function, measure_of(axiom.function)
    is_shift = any(isinstance(part, Call) and part.op in ("Lag", "Lead") for part in walk(function))
    sees_all = (
        found is not None and not found.over_rows.is_framed and found.over_rows.gives == "other"
    )
    if sees_all or not (axiom.order or axiom.frame or is_shift):
        return partitions
    keys = (*axiom.partition, *(key.parts[0] for key in axiom.order))
    counts_rows = is_shift or (isinstance(axiom.frame, Call) and axiom.frame.flag("kind") == "ROWS")
    if (is_shift and not (found and found.is_plain)) or (
        counts_rows and repeats(partitions, keys, probe)
    ):
        return partitions.loosely()  # among ties, the next run may count otherwise
    flag, seen = Column(probe.new_id(), "flag"), Column(probe.new_id(), "seen")
    is_suspect = call("Case", all_of(rows.where), number(1), NULL)
    inside = dataclasses.replace(axiom, input=partitions.plan)
    flagged = Projection(flag.owner, inside, {flag.name: is_suspect})
    function = _shifted(function, flag) if is_shift else measure("Max", flag)
    mirror = Window(
        seen.owner,
        flagged,
        seen,
        function,
        axiom.partition,
        tuple(map(_reversed, axiom.order)),
        axiom.frame,
    )
    pin = probe.pin(Suspects(mirror, (call("EQ", seen, number(1)),)), keys)
    return partitions.pinned(pin, keys) if pin else None


def _seeing_nothing(axiom: Window, rows: Suspects, probe: Probe) -> Suspects | None:
    """The suspects for which the function sees no row, such as the first one under `lag`."""
    found, seen = measure_of(axiom.function), Column(probe.new_id(), "seen")
    if found and found.is_plain and found.op in ("Lag", "Lead"):
        function = _shifted(axiom.function, number(1))
    elif not sees_own_row(axiom):
        function = measure("Max", number(1))
    else:
        return None
    beside = dataclasses.replace(axiom, id=seen.owner, input=axiom, column=seen, function=function)
    return rows.at(beside).among(is_null(seen))


def _blamed(
    axiom: Window, rows: Suspects, partitions: Suspects, framed: Suspects, probe: Probe
) -> Suspects:
    """Of the rows in the frames, those that are wrong by themselves, or else all."""
    fault, measures = rows.fault, dict[Term, Term]({axiom.column: axiom.function})
    is_own = fault.columns == (axiom.column,)
    alone = violation_alone(rows, fault, measures, probe) if is_own else None
    if value := picked_value(measures):
        pin = probe.pin(rows, [*axiom.partition, axiom.column])
        if pin and not pin.is_sampled:
            framed = framed.among(*pin.on([*axiom.partition, value]))
        if alone:
            return framed.among(*alone.terms).blamed(alone)
    elif alone:
        others = partitions.among(is_not_true(all_of(alone.terms)))
        rest = dataclasses.replace(axiom, input=others.plan)
        offenders = framed.among(*alone.terms)
        with suppress(QueryError):  # one row alone may divide by zero
            if not probe.any(Suspects(rest, fault.terms)) and probe.any(offenders):
                return offenders.blamed(alone)
    found = contribution(fault, measures, axiom, probe)
    return framed.blamed(replace(found, terms=columns_from(axiom.input, [axiom.function])))


def _reversed(key: Term) -> Term:
    assert isinstance(key, Call)
    return ordered(key.args[0], not key.flag("desc"), not key.flag("nulls_first"))


def _shifted(function: Term, flag: Term) -> Term:
    """The same `lag` or `lead`, of the flag and with no default."""
    assert isinstance(function, Call)
    given = dict(
        zip((key for key, slot, _ in function.form if slot == "one"), function.args, strict=True)
    )
    args = {"this": flag, **{key: term for key, term in given.items() if key == "offset"}}
    return Call(function.op, tuple(args.values()), tuple((key, "one", 1) for key in args))
