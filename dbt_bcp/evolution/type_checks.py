"""Ask for a check by hand where nothing shows that some SQL takes a column's new type."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.terms import Call, walk


def with_type_check(findings: list[Finding], flow: EffectFlow) -> list[Finding]:
    """The findings, with an instruction on one of them if the SQL may fail on the new type."""
    change = flow.change
    messages = (sent.with_fields() for sent in flow.inbox.values())
    arriving = [effect for sent in messages for effect in sent.certainly("retyped").values()]
    is_moot = change.has_happened or only_widens(change.old_type, change.new_type)
    if is_moot or not arriving or any(f.instruction for f in findings):
        return findings
    doubts = [f for f in findings if f.effect == "possible" and f.code != "test_may_differ"]
    if not (doubts or _computes_with_it(flow)):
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
    """Whether a call takes the column and gives something unknown, even if nothing reads that."""
    terms = (term for axiom in flow.relation.axioms for term in terms_of(axiom))
    for call in (part for term in terms for part in walk(term) if isinstance(part, Call)):
        result, operands = flow.term(call), map(flow.term, call.args)
        if result and not result.is_certain and any(e and e.kind == "retyped" for e in operands):
            return True
    return False
