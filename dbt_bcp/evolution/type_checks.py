"""Ask for a check by hand where nothing shows that some SQL takes a column's new type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding, retyped_arguments
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect
from dbt_bcp.evolution.retyping import (
    accepts,
    compares,
    needs_an_integer,
    only_widens,
    stays_alike,
    takes,
)
from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Expand,
    SetOperation,
    Sort,
    Window,
    compared_schemas,
    row_terms,
)
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Term, Unknown, walk
from dbt_bcp.graph.types import type_tree

_STAND_INS = ("coercion", "ambiguous", "aggregate", "window")  # they compute nothing


def with_type_check(
    findings: list[Finding], flow: EffectFlow, siblings: Sequence[EffectFlow]
) -> list[Finding]:
    """The findings, with an instruction on one of them if the SQL may fail on the new type.

    `siblings` are the flows of all events in the node.
    """
    change = flow.change
    messages = (sent.with_fields() for sent in flow.inbox.values())
    arriving = [effect for sent in messages for effect in sent.certainly("retyped").values()]
    is_told = any(f.instruction for f in findings)
    if change.has_happened or not arriving or (is_told and _has_a_break(findings)):
        return findings
    what = f"the new type of {arriving[0].path[-1]}"
    advice = f"check that its SQL takes {what}"
    if _may_fail(flow, siblings):
        reason = f"an expression may not take {what}"
        found = Finding(arriving[0], "possible", "type_mismatch", reason, instruction=advice)
        return [*findings, found]
    if is_told or only_widens(change.old_type, change.new_type):
        return findings
    doubts = [f for f in findings if f.effect == "possible" and f.code != "test_may_differ"]
    doubt = next((f for f in doubts if not flow.is_inherited(f.cause)), None)
    return [replace(f, instruction=advice) if f is doubt else f for f in findings]


def _has_a_break(findings: Sequence[Finding]) -> bool:
    return any(f.effect == "breaks" or f.code == "type_mismatch" for f in findings)


def _may_fail(flow: EffectFlow, siblings: Sequence[EffectFlow]) -> bool:
    """Whether anything is not known to take the type, even if nothing reads its result."""
    old, new = flow.change.old_type, flow.change.new_type
    if only_widens(old, new):
        is_integer = new is not None and new.family == "integer"
        return is_integer and any(
            needs_an_integer(call, retyped_arguments(call, [flow]), flow.dialect)
            for call in _terms_on_it(flow)
        )
    alike = [each for each in siblings if each.change.new_type == new]  # as both keys of a join
    return (
        not all(_runs(term, flow, alike, siblings) for term in _terms_on_it(flow))
        or any(_decides_by_it(axiom, flow) for axiom in flow.relation.axioms)
        or (not stays_alike(old, new) and _is_in_some_branches(flow))
    )


def _runs(
    term: Term, flow: EffectFlow, alike: Sequence[EffectFlow], siblings: Sequence[EffectFlow]
) -> bool:
    if not isinstance(term, Call):
        return isinstance(term, Unknown) and term.kind in _STAND_INS
    old, new = flow.change.old_type, flow.change.new_type
    retyped = retyped_arguments(term, alike)
    if operator_of(term).keeps_type:
        return takes(term, retyped, old, new)
    others = [each for each in siblings if not stays_alike(each.change.new_type, new)]
    if set(retyped_arguments(term, others)).difference(retyped):
        return False
    tree = type_tree(flow.change.spelling, flow.dialect.name)
    labels = [each.name for each in tree.expressions] if tree and tree.is_type("enum") else []
    return accepts(term, retyped, old, new, labels)


def _decides_by_it(axiom: Axiom, flow: EffectFlow) -> bool:
    """Whether it is a key of a type that may not compare, or is itself a condition or unnested."""
    new = flow.change.new_type
    keys = axiom.keys if isinstance(axiom, Window) else row_terms(axiom)
    whole = [e for schema in compared_schemas(axiom) for e in flow.affected(schema).values()]
    if not any(map(_is_retyped, (*map(flow.term, keys), *whole))):
        return False
    if whole or isinstance(axiom, (Aggregate, Sort, Window)):
        return not compares(new, in_order=isinstance(axiom, (Sort, Window)))
    return isinstance(axiom, Expand) or new is None or new.family != "boolean"


def _terms_on_it(flow: EffectFlow) -> Iterator[Term]:
    """Each call that has a retyped argument, whether it is understood or not."""
    terms = (term for axiom in flow.relation.axioms for term in terms_of(axiom))
    calls = (part for term in terms for part in walk(term) if isinstance(part, (Call, Unknown)))
    return (call for call in calls if retyped_arguments(call, [flow]))


def _is_in_some_branches(flow: EffectFlow) -> bool:
    for axiom in (a for a in flow.relation.axioms if isinstance(a, SetOperation)):
        counts = {sum(map(_is_retyped, flow.affected(each).values())) for each in axiom.schemas}
        if len(counts) > 1:
            return True
    return False


def _is_retyped(effect: ColumnEffect | None) -> bool:
    return effect is not None and effect.kind == "retyped"
