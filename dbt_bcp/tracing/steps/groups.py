"""GROUP BY and DISTINCT. All of a group is blamed only where no rows of it are wrong by themselves.

sum(amount) < 0         is the fault of the rows with amount < 0, if it is well without them
sum(amount) < 1000      likewise: an amount of 50 is below that floor too, but does no harm
count(*) > 1            is a repeat of the group's key
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.axioms import Aggregate, Axiom, Distinct
from dbt_bcp.graph.terms import (
    NULL,
    TRUE,
    Call,
    Column,
    Term,
    all_of,
    call,
    is_not_null,
    is_null,
    number,
    replace_terms,
    walk,
)
from dbt_bcp.tracing.pins import Pin, is_not_true
from dbt_bcp.tracing.plan_sql import COUNT
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.reading import columns_of, defined_by
from dbt_bcp.tracing.risks import DIVISIONS
from dbt_bcp.tracing.steps.moves import made_of
from dbt_bcp.tracing.steps.picks import falls_short, goes_by_order, winners
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError

Measures = Mapping[Term, Term]  # each blamed column, and the aggregate call that it stands for
ZERO, ONE = number(0), number(1)
ADDING = ("Sum", "Avg", "Count", "CountIf")  # each row changes their result


def aggregate(axiom: Aggregate, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    keys = [Column(axiom.id, name) for name in axiom.keys]
    if axiom.grouping_sets:
        yield from _by_grouping_set(axiom, rows, probe)
        return
    values = list(axiom.keys.values())
    members = rows.rewritten(axiom.input, partial(defined_by, axiom))
    if any(map(axiom.defines, members.where)):
        if not (pin := probe.pin(rows, keys)):
            return
        kept = (term for term in members.where if not axiom.defines(term))
        members, rows = members.at(axiom.input, kept).pinned(pin, values), rows.among(*pin.on(keys))
    fault = members.fault
    measures: Measures = {c: axiom.measures[c.name] for c in fault.columns if axiom.defines(c)}
    if fault.kind == "repeat" and not measures:
        differing = _differing(rows, keys, probe)
        yield members.blamed(
            _disagreement(axiom, [defined_by(axiom, k) for k in differing], fault, probe)
        )
    elif not measures:
        yield members.blamed(replace(fault, weight=None, is_counted=False))
    elif counts_repeats(fault, measures):
        yield members.blamed(Fault("repeat", tuple(values)))
    else:
        yield from _by_measure(axiom, rows, members, measures, probe)


def _by_measure(
    axiom: Aggregate, rows: Suspects, members: Suspects, measures: Measures, probe: Probe
) -> Iterator[Suspects]:
    keys, values = [Column(axiom.id, name) for name in axiom.keys], list(axiom.keys.values())
    if not keys and not probe.any(members) and probe.any(rows):
        raise StuckError(f"no row goes into {probe.words(*measures.values())}")
    alone, still = violation_alone(rows, members.fault, measures, probe), None
    whole = contribution(members.fault, measures, axiom, probe)
    column, function = next(iter(measures.items()))
    if (value := picked_value(measures)) and (pick := measure_of(function)):
        alone = None if falls_short(pick, column, members.fault) else alone
        if not alone or goes_by_order(pick):
            yield from winners(rows, members.blamed(alone or whole), column, value, pick, probe)
            return
    if alone:
        try:
            still = _failing_without(alone, axiom, rows, members, measures, probe)
        except QueryError:  # in `sum(a) / sum(b)`, one row's b may be 0
            alone = None
    if alone:
        offenders = members.among(*alone.terms).blamed(alone)
        if still is None:
            yield offenders
            return
        if (
            keys
            and not still.is_sampled
            and probe.any(offenders := offenders.among(still.off(values)))
        ):
            yield offenders
        members = members.pinned(still, values)
    yield members.blamed(whole)


def _failing_without(
    alone: Fault,
    axiom: Aggregate,
    rows: Suspects,
    members: Suspects,
    measures: Measures,
    probe: Probe,
) -> Pin | None:
    """The keys of the groups that fail even without the rows that are wrong by themselves."""
    keys, size = [Column(axiom.id, name) for name in axiom.keys], Column(axiom.id, "size")
    others = members.among(is_not_true(all_of(alone.terms)))
    rest = dataclasses.replace(
        axiom, input=others.plan, measures={**axiom.measures, size.name: COUNT}
    )
    left, wrong = Suspects(rest, (call("GT", size, ZERO),)), all_of(rows.fault.terms)
    if not _fails_at_zero(rows, measures, probe):
        return probe.pin(left.among(wrong), keys)
    passing = probe.pin(left.among(is_not_true(wrong)), keys)  # an emptied group is not among them
    return probe.pin(rows.among(passing.off(keys)) if passing else rows, keys)


def _fails_at_zero(rows: Suspects, measures: Measures, probe: Probe) -> bool:
    """Whether totals of 0 would fail too, as under a floor. Then a small value is no fault."""
    found = [measure_of(function) for function in measures.values()]
    if not all(each and each.op in ("Sum", "Count", "CountIf") for each in found):
        return False
    parts = (part for term in rows.fault.terms for part in walk(term))
    divisors = (part.args[-1] for part in parts if isinstance(part, Call) and part.op in DIVISIONS)
    if not measures.keys().isdisjoint(columns_of(*divisors)):
        return False
    zeros = dict.fromkeys(measures, ZERO)
    with suppress(QueryError):  # a sum of intervals has no such zero
        return probe.any(rows.among(*(replace_terms(term, zeros) for term in rows.fault.terms)))
    return False


def counts_repeats(fault: Fault, measures: Measures) -> bool:
    """Whether the violation is that there is more than one row."""
    if fault.kind != "violation" or len(measures) != 1:
        return False
    ((column, function),) = measures.items()
    found = measure_of(function)
    if not found or found.op not in ("Count", "RowNumber") or not found.is_plain:
        return False
    tests = call("GT", column, ONE), call("GTE", column, number(2)), call("NEQ", column, ONE)
    return found.condition == TRUE and any(test in fault.terms for test in tests)


def violation_alone(rows: Suspects, fault: Fault, measures: Measures, probe: Probe) -> Fault | None:
    """The violation of a row that would make it if it were the only one of its group.

    Under a floor nearly any row would, so there it is that of a row that takes from the sum.
    """
    values = {column: value for column, function in measures.items() if (value := _value(function))}
    if fault.kind != "violation" or len(values) < len(measures):
        return None
    if not columns_of(*values.values()):  # to `count(*)` all rows are alike
        return None
    terms = tuple(replace_terms(term, values) for term in fault.terms)
    if _fails_at_zero(rows, measures, probe):
        if len(measures) > 1 or not _weight(measures):
            return None
        terms = (call("LT", *values.values(), ZERO),)
    return replace(fault, terms=terms, weight=_weight(measures))


def picked_value(measures: Measures) -> Term | None:
    """What one aggregate, such as `max`, picks its result from."""
    found = measure_of(*measures.values()) if len(measures) == 1 else None
    return _value(*measures.values()) if found and found.over_rows.gives == "pick" else None


def contribution(fault: Fault, measures: Measures, axiom: Axiom, probe: Probe) -> Fault:
    spelled = replace(fault, terms=tuple(replace_terms(term, measures) for term in fault.terms))
    found = made_of(spelled, spelled.columns, probe, axiom)
    return replace(found, weight=_weight(measures), is_counted=bool(measures) and not found.columns)


def _value(function: Term) -> Term | None:
    """What it gives for one row."""
    found = measure_of(function)
    if found and found.is_plain and found.op in ("Count", "CountIf"):
        counted = found.condition
        if found.value and columns_of(found.value):
            is_counted = is_not_null(found.value) if found.op == "Count" else found.value
            counted = all_of([counted, is_counted])
        return ONE if counted == TRUE else call("Case", counted, ONE, ZERO)
    if not found or not found.over_rows.follows_values or not found.value:
        return None
    return (
        found.value if found.condition == TRUE else call("Case", found.condition, found.value, NULL)
    )


def _weight(measures: Measures) -> Term | None:
    sums = (
        found
        for found in map(measure_of, measures.values())
        if found and found.op in ("Sum", "Avg")
    )
    return next((found.value for found in sums), None)


def _by_grouping_set(axiom: Aggregate, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """A row of a ROLLUP is one of a plain GROUP BY, by the keys that it does not leave out."""
    flags = {
        f"without {name}": Call("Grouping", (term,), _MANY) for name, term in axiom.keys.items()
    }
    flagged = dataclasses.replace(axiom, measures={**axiom.measures, **flags})
    columns = [Column(axiom.id, name) for name in flags]
    for left_out in probe.distinct(rows.at(flagged), columns):
        keys = {
            name: term
            for (name, term), out in zip(axiom.keys.items(), left_out, strict=True)
            if not out
        }
        chosen = (
            call("EQ", column, number(int(out)))
            for column, out in zip(columns, left_out, strict=True)
        )
        kept = [Column(axiom.id, name) for name in keys]
        if pin := probe.pin(rows.at(flagged).among(*chosen), kept):
            members = rows.at(axiom.input, ()).pinned(pin, keys.values())
            defined = {**axiom.keys, **axiom.measures}
            measures: Measures = {
                c: defined[c.name] for c in rows.fault.columns if axiom.defines(c)
            }
            yield members.blamed(contribution(rows.fault, measures, axiom, probe))


_MANY = (("expressions", "many", 1),)


def distinct(axiom: Distinct, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    if rows.fault.kind == "repeat":
        differing = _differing(rows, axiom.schema.terms, probe)
        rows = rows.blamed(_disagreement(axiom, differing, rows.fault, probe))
    yield rows.at(axiom.input).blamed(replace(rows.fault, is_counted=False))


def _differing(rows: Suspects, columns: Sequence[Term], probe: Probe) -> list[Term]:
    """The columns on which rows with the same key disagree, and so are not merged."""
    sizes = [
        call(
            "Add",
            measure("Count", Call("Distinct", (column,), _MANY)),
            measure("Max", call("Case", is_null(column), ONE, ZERO)),
        )
        for column in columns
    ]
    groups, _, counted = probe.grouped(rows.plan, rows.fault.terms, sizes)
    most = probe.totals(groups, [measure("Max", size) for size in counted])
    return [column for column, size in zip(columns, most, strict=True) if size and size > 1]


def _disagreement(axiom: Axiom, columns: Sequence[Term], fault: Fault, probe: Probe) -> Fault:
    effect = f"differs between rows with one {probe.words(*fault.terms)} in {probe.label(axiom)}"
    return Fault("value", tuple(columns), effect, axiom)
