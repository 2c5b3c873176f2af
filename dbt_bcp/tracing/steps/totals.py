"""A wrong sum or count, whose rows may all be right: a join repeated some, or lost some.

That is the cause if the warehouse says so: the rows fail when the models on the way are run as they
are, and pass when they are run without the repeats, or with the lost rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Aggregate, Axiom, Join, Window
from dbt_bcp.graph.terms import Call, Column, Term, all_of, call, conjuncts, walk
from dbt_bcp.tracing.pins import Pin, is_not_true
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_of
from dbt_bcp.tracing.steps.feeds import feeds, leads_to_a_join
from dbt_bcp.tracing.steps.groups import Measures, counts_repeats
from dbt_bcp.tracing.steps.miscounts import Miscount, fan_outs, losses
from dbt_bcp.tracing.steps.missing import equalities
from dbt_bcp.tracing.steps.stored import computed
from dbt_bcp.tracing.supposing import Supposing
from dbt_bcp.tracing.suspects import Suspects
from dbt_bcp.tracing.warehouse import StuckError

_DIFFERENCES = ("NEQ", "NullSafeEQ", "NullSafeNEQ", "Abs")


def is_judged_here(rows: Suspects) -> bool:
    """Whether the violation goes no further as a whole, so that it must be tried at this axiom."""
    fault = rows.fault
    match axiom := rows.axiom:
        case Aggregate():
            own = (c for c in fault.columns if axiom.defines(c) and c.name in axiom.measures)
            blamed: Measures = {column: axiom.measures[column.name] for column in own}
            return not counts_repeats(fault, blamed)
        case Window():
            is_blamed = axiom.column in fault.columns
            return is_blamed and not counts_repeats(fault, {axiom.column: axiom.function})
        case Join():
            return any(all(port.reads(term) for port in axiom.inputs) for term in fault.terms)
    return False


def miscounted(rows: Suspects, probe: Probe) -> tuple[list[Suspects], Suspects | None]:
    """The causes of the rows whose totals are miscounted, and the rest of the rows, if any."""
    if rows.fault.kind != "violation":
        return [], rows
    outline = feeds(rows, probe, lambda _: False)
    is_comparison = len({feed.total for feed in outline}) > 1
    parts = (part for term in rows.fault.terms for part in walk(term))
    # Only totals that come out equal show that a join or a filter was not meant to do what it does.
    must_agree = is_comparison and any(isinstance(p, Call) and p.op in _DIFFERENCES for p in parts)
    causes: list[Suspects] = []
    if must_agree or any(isinstance(feed.rows.axiom, Join) for feed in outline):
        with suppress(QueryError, StuckError):  # then the totals' own rows are followed
            for found, rest in _explained(rows, must_agree, probe):
                causes += found
                if not probe.any(rows := rest):
                    return causes, None
    return causes, rows.loosely(is_comparison)


def _explained(
    rows: Suspects, must_agree: bool, probe: Probe
) -> Iterator[tuple[list[Suspects], Suspects]]:
    """The causes of some of the rows, each time with the rows that are still left."""
    key, joined_on = _identity(rows, probe)
    if not (failing := probe.pin(rows, key)):
        return
    rows, scope = rows.pinned(failing, key), rows.at(rows.axiom, (*joined_on, *failing.on(key)))
    for trial in _trials(_miscounts(rows, must_agree, probe)):
        if not (passing := _passing(rows, scope, key, trial, probe)):
            continue
        if passing.total < failing.total:  # its rows in the other groups do no harm
            places = {each.place for each in trial}
            own = _miscounts(rows.among(*passing.on(key)), must_agree, probe)
            trial = [each for each in own if each.place in places]
        if causes := [cause for each in trial for cause in each.causes()]:
            rows = rows.among(passing.off(key))
            yield causes, rows


def _identity(rows: Suspects, probe: Probe) -> tuple[Sequence[Term], list[Term]]:
    """What a row is known by when its totals change, and the equalities that join it."""
    axiom = rows.axiom
    if isinstance(axiom, Aggregate):
        return [Column(axiom.id, name) for name in axiom.keys], []
    if isinstance(axiom, Window):
        return axiom.partition, []
    if isinstance(axiom, Join):
        key = equalities((*conjuncts(axiom.on), *rows.where), axiom.left, axiom.right, probe)
        in_where = equalities(rows.where, axiom.left, axiom.right, probe)
        return columns_of(*(t for pair in key for t in pair)), [call("EQ", *p) for p in in_where]
    return columns_of(*rows.fault.terms), []


def _miscounts(rows: Suspects, must_agree: bool, probe: Probe) -> list[Miscount]:
    """The losses come first, since a join is opened to them before it is rid of its repeats."""
    # A pin would leave out the lost rows, so none is taken above the totals.
    lossy = feeds(rows, probe, lambda feed: not feed.total) if must_agree else []
    joined = feeds(rows, probe, lambda feed: leads_to_a_join(feed, probe))
    found = [
        *(each for feed in lossy for each in losses(feed, probe)),
        *(each for feed in joined for each in fan_outs(feed, probe)),
    ]
    return [each for each in found if each.is_likely or must_agree]


def _trials(miscounts: list[Miscount]) -> Iterator[list[Miscount]]:
    likely = [each for each in miscounts if each.is_likely]
    yield from ([each] for each in likely)
    if len(likely) > 1:
        yield likely
    yield from ([each] for each in miscounts if not each.is_likely)


def _passing(
    rows: Suspects, scope: Suspects, key: Sequence[Term], trial: list[Miscount], probe: Probe
) -> Pin | None:
    """The keys of the rows that fail with these miscounts, and pass without them."""
    wrong = all_of(rows.fault.terms)

    def supposed(instead: Mapping[Axiom, Axiom], condition: Term) -> Pin | None:
        plan = Supposing(probe.new_id(), scope.among(condition).plan, instead)
        return probe.pin(Suspects(plan), key)

    run: dict[Axiom, Axiom] = {
        scan: computed(scan, probe) for each in trial for scan in each.feed.models
    }
    for keeps_greatest in (False, True):  # it must not matter which of the repeats is the true one
        mended = run | _mended(trial, keeps_greatest)
        if not (passing := supposed(mended, is_not_true(wrong))):
            return None
        rows = rows.among(*passing.on(key))
        if failing := supposed(mended, wrong):
            rows = rows.among(failing.off(key))
    as_run = supposed(run, wrong)
    return as_run and probe.pin(rows.among(*as_run.on(key)), key)


def _mended(trial: list[Miscount], keeps_greatest: bool) -> dict[Axiom, Axiom]:
    instead: dict[Axiom, Axiom] = {}
    for each in trial:
        axiom = each.feed.rows.axiom
        if isinstance(so_far := instead.get(axiom, axiom), type(axiom)):
            instead[axiom] = each.mended(so_far, keeps_greatest)
    return instead
