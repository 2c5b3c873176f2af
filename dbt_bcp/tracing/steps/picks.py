"""Aggregates whose result is one row's value, such as `max` and `arg_max`."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.graph.aggregates import Measure
from dbt_bcp.graph.axioms import Aggregate
from dbt_bcp.graph.terms import Call, Column, Term
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.suspects import Fault, Suspects

_BEST_RANK = {"ArgMax": "Max", "ArgMin": "Min"}
_SIDES = {"LT": ("Max", "Min"), "LTE": ("Max", "Min"), "GT": ("Min", "Max"), "GTE": ("Min", "Max")}


def goes_by_order(pick: Measure) -> bool:
    """Whether the values of the rows that lose have no bearing on its result."""
    return pick.op in (*_BEST_RANK, "First", "Last")


def falls_short(pick: Measure, column: Term, fault: Fault) -> bool:
    """Whether a maximum is too low, or a minimum too high. Then one good row would do for all."""
    return any(
        pick.op == op and column in operand.columns
        for term in fault.terms
        if isinstance(term, Call)
        for op, operand in zip(_SIDES.get(term.op, ()), term.args, strict=False)
    )


def winners(
    rows: Suspects, members: Suspects, column: Term, value: Term, pick: Measure, probe: Probe
) -> Iterator[Suspects]:
    """The members whose `value` became their group's `column`."""
    axiom = rows.axiom
    assert isinstance(axiom, Aggregate)
    keys = list(axiom.keys.values())
    if not (pin := probe.pin(rows, [*(Column(axiom.id, name) for name in axiom.keys), column])):
        return
    members = members.among(*pin.on([*keys, value]))
    members = replace(members, is_sampled=members.is_sampled or pin.is_sampled)
    if pick.by and pick.op in _BEST_RANK:
        groups, own, best = probe.grouped(
            members.plan, keys, [measure(_BEST_RANK[pick.op], pick.by)]
        )
        if ranks := probe.pin(Suspects(groups), [*own, *best]):
            members = members.among(*ranks.on([*keys, pick.by]))
    yield members.loosely(goes_by_order(pick) and probe.count(members) > pin.total)
