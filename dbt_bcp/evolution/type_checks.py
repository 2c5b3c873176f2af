"""Ask for a check by hand where nothing shows that some SQL takes a column's new type."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import starmap

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect
from dbt_bcp.evolution.retyping import only_widens, shifts_a_date, stays_alike, takes
from dbt_bcp.graph.axioms import SetOperation
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Term, walk


def with_type_check(findings: list[Finding], flow: EffectFlow) -> list[Finding]:
    """The findings, with an instruction on one of them if the SQL may fail on the new type."""
    change = flow.change
    messages = (sent.with_fields() for sent in flow.inbox.values())
    arriving = [effect for sent in messages for effect in sent.certainly("retyped").values()]
    if change.has_happened or not arriving or any(f.instruction for f in findings):
        return findings
    doubts = [f for f in findings if f.effect == "possible" and f.code != "test_may_differ"]
    doubts = [f for f in doubts if not flow.is_inherited(f.cause)]
    if only_widens(change.old_type, change.new_type):
        doubts, may_fail = [], any(starmap(shifts_a_date, _calls_on_it(flow)))
    else:
        may_fail = bool(doubts) or _computes_with_it(flow)
    if not may_fail:
        return findings
    advice = f"check that its SQL takes the new type of {arriving[0].path[-1]}"
    if not doubts:
        reason = f"an expression may not take the new type of {arriving[0].path[-1]}"
        return [
            *findings,
            Finding(arriving[0], "possible", "type_mismatch", reason, instruction=advice),
        ]
    return [replace(f, instruction=advice) if f is doubts[0] else f for f in findings]


def _computes_with_it(flow: EffectFlow) -> bool:
    """Whether a call or a union is not known to take the type, even if nothing reads its result."""
    old, new = flow.change.old_type, flow.change.new_type
    for call, retyped in _calls_on_it(flow):
        result = flow.term(call)
        if result and not result.is_certain:
            return True
        if operator_of(call).keeps_type and not takes(call, retyped, old, new):
            return True
    return not stays_alike(old, new) and _is_in_some_branches(flow)


def _calls_on_it(flow: EffectFlow) -> Iterator[tuple[Call, list[Term]]]:
    """Each call with its retyped arguments, if it has any."""
    terms = (term for axiom in flow.relation.axioms for term in terms_of(axiom))
    for call in (part for term in terms for part in walk(term) if isinstance(part, Call)):
        if retyped := [arg for arg in call.args if _is_retyped(flow.term(arg))]:
            yield call, retyped


def _is_in_some_branches(flow: EffectFlow) -> bool:
    for axiom in (a for a in flow.relation.axioms if isinstance(a, SetOperation)):
        counts = {sum(map(_is_retyped, flow.affected(each).values())) for each in axiom.schemas}
        if len(counts) > 1:
            return True
    return False


def _is_retyped(effect: ColumnEffect | None) -> bool:
    return effect is not None and effect.kind == "retyped"
