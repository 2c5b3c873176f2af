"""Ask for a check by hand where nothing shows that some SQL takes a column's new type."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding, retyped_arguments
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect, strongest
from dbt_bcp.evolution.numbers import Numbers
from dbt_bcp.evolution.retyping import accepts, compares, only_widens, stays_alike, takes
from dbt_bcp.evolution.widening import is_same_to_calls, meets_another_array, takes_wider
from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Expand,
    Opaque,
    SetOperation,
    Sort,
    Values,
    Window,
    compared_schemas,
    row_terms,
)
from dbt_bcp.graph.column_inputs import clause_of, terms_of
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import NULL, Call, Term, Unknown, is_unplaced, walk
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import INT, fits, type_tree

_STAND_INS = ("coercion", "ambiguous", "aggregate", "window")  # they compute nothing
_TAKE_ANY_WIDTH = (*_STAND_INS, "subquery", "looked_up", "row", "expansion")
_SIGNS = {
    "Add": "+",
    "Sub": "-",
    "Mul": "*",
    "Div": "/",
    "Mod": "%",
    "DPipe": "||",
    "EQ": "=",
    "NEQ": "<>",
    "LT": "<",
    "LTE": "<=",
    "GT": ">",
    "GTE": ">=",
}


def with_type_check(
    findings: list[Finding], flow: EffectFlow, siblings: Sequence[EffectFlow]
) -> list[Finding]:
    """The findings, with an instruction on one of them if the SQL may fail on the new type.

    `siblings` are the flows of all events in the node.
    """
    change, cause = flow.change, _arriving(flow)
    if doubts := type_doubts(findings, flow, siblings) or [*_uncomparable_additions(flow)][:1]:
        return [*findings, *doubts]
    is_told = change.has_happened or any(f.instruction for f in findings)
    if not (cause and cause.is_certain) or is_told or only_widens(change.old_type, change.new_type):
        return findings
    doubts = [f for f in findings if f.effect == "possible" and f.code != "test_may_differ"]
    doubt = next((f for f in doubts if not flow.is_inherited(f.cause)), None)
    return [replace(f, instruction=_advice(cause)) if f is doubt else f for f in findings]


def type_doubts(
    findings: Sequence[Finding], flow: EffectFlow, siblings: Sequence[EffectFlow]
) -> list[Finding]:
    """The first place that is not known to take the type, unless the findings tell of a failure."""
    cause = _arriving(flow)
    is_failing = any(f.effect == "breaks" or f.code == "type_mismatch" for f in findings)
    if cause is None or (is_failing and any(f.instruction for f in findings)):
        return []
    for axiom, term, what in _TypeCheck(flow, siblings).doubts():
        columns = term.columns if term else ()
        uses = (u for u in flow.relation.uses if any(c in columns for c in u.columns))
        clause = "select" if isinstance(axiom, Aggregate) else clause_of(axiom)
        retyped = [use for use in uses if _is_retyped(flow.use(use))]
        use = min(retyped, key=lambda use: use.clause != clause, default=None)
        reason = f"{what} may not take the new type of {cause.path[-1]}"
        advice = None if flow.change.has_happened else _advice(cause)  # a branch needs no patch
        found = Finding(cause, "possible", "type_mismatch", reason, instruction=advice)
        return [replace(found, clause=use.clause, start=use.start) if use else found]
    return []


def _uncomparable_additions(flow: EffectFlow) -> Iterator[Finding]:
    """`select distinct *` fails once its star has a column that does not compare."""
    new = flow.change.new_type
    for axiom in flow.relation.axioms if new and not compares(new, in_order=False) else ():
        whole = (e for schema in compared_schemas(axiom) for e in flow.affected(schema).values())
        for cause in (effect for effect in whole if effect.kind == "added"):
            reason = f"its {clause_of(axiom)} may not be able to compare {cause.path[-1]}"
            advice = f"check that its {clause_of(axiom)} takes the type of {cause.path[-1]}"
            yield Finding(cause, "possible", "type_mismatch", reason, instruction=advice)


def _arriving(flow: EffectFlow) -> ColumnEffect | None:
    retyped = (sent.with_fields().having("retyped") for sent in flow.inbox.values())
    return strongest(effect for each in retyped for effect in each.values())


def _advice(cause: ColumnEffect) -> str:
    return f"check that its SQL takes the new type of {cause.path[-1]}"


class _TypeCheck:
    """Looks at each use of the new type in one node, even if nothing reads its result."""

    def __init__(self, flow: EffectFlow, siblings: Sequence[EffectFlow]) -> None:
        self._flow, self._siblings = flow, siblings
        self._old, self._new = flow.change.old_type, flow.change.new_type
        self._widens = only_widens(self._old, self._new)
        # As both keys of a join may be.
        self._alike = [each for each in siblings if each.change.new_type == self._new]
        self._numbers = Numbers(flow.relation)

    def doubts(self) -> Iterator[tuple[Axiom, Term | None, str]]:
        """Each place that is not known to take it, with the words for what stands there."""
        for axiom in self._flow.relation.axioms:
            parts = (part for term in _evaluated(axiom) for part in walk(term))
            for call in (part for part in parts if isinstance(part, (Call, Unknown))):
                if retyped_arguments(call, [self._flow]) and (what := self._doubt(call)):
                    yield axiom, call, what
            if isinstance(axiom, Opaque) and self._enters(axiom):
                yield axiom, None, "SQL that is not analysed"
            elif not self._widens and (self._decides(axiom) or self._is_in_some_branches(axiom)):
                yield axiom, None, f"its {clause_of(axiom)}"

    def _doubt(self, term: Call | Unknown) -> str | None:
        old, new = self._old, self._new
        if old and new and meets_another_array(term, old, new, self._flow.dialect):
            return "an operator on arrays"
        if self._widens and old and new and is_same_to_calls(old, new, self._flow.dialect):
            return None
        if isinstance(term, Unknown):
            is_taken = term.kind in (_TAKE_ANY_WIDTH if self._widens else _STAND_INS)
            return None if is_taken else term.text
        retyped = retyped_arguments(term, self._alike)
        if (other := self._shifted(term, retyped)) is not None:
            hint = "" if type_of(other) else ", if its other side is a date,"
            return f"{_words(term)}{hint}"
        return None if self._runs(term, retyped) else _words(term)

    def _shifted(self, call: Call, retyped: Collection[Term]) -> Term | None:
        """What may be the date of `a_date + n`, which takes an integer and not even a bigint."""
        old, new = self._old, self._new
        may_count_days = old is None or old.family == "integer"
        if call.op not in ("Add", "Sub") or not may_count_days or not (new and new.is_number):
            return None
        if (new.family == "integer" and fits(new, INT)) or (old and not fits(old, INT)):
            return None
        others = call.args if call.op == "Add" else call.args[:1]
        return next((a for a in others if a not in retyped and a not in self._numbers), None)

    def _runs(self, call: Call, retyped: Collection[Term]) -> bool:
        flow, old, new = self._flow, self._old, self._new
        if self._widens and new:
            is_stored = all(e.is_copy for e in map(flow.term, retyped) if e)
            return takes_wider(call, retyped, new, is_stored, flow.dialect)
        if operator_of(call).keeps_type:
            return takes(call, retyped, old, new)
        others = [each for each in self._siblings if not stays_alike(each.change.new_type, new)]
        if set(retyped_arguments(call, others)).difference(retyped):
            return False
        tree = type_tree(flow.change.spelling, flow.dialect.name)
        labels = [each.name for each in tree.expressions] if tree and tree.is_type("enum") else []
        return accepts(call, retyped, old, new, labels)

    def _enters(self, axiom: Opaque) -> bool:
        """Even a wider type may fail there: a recursion must keep the types that it starts with."""
        cause = self._flow.own_rows(axiom)
        return cause is not None and not self._flow.is_inherited(cause)

    def _decides(self, axiom: Axiom) -> bool:
        """Whether it is a key of a type that may not compare, or is a condition or unnested."""
        flow, new = self._flow, self._new
        keys = row_terms(axiom)
        if isinstance(axiom, Window):
            if _has_a_distance(axiom) and not stays_alike(self._old, new):
                return any(retyped_arguments(key, [flow]) for key in axiom.order)
            keys = axiom.keys
        whole = [e for schema in compared_schemas(axiom) for e in flow.affected(schema).values()]
        if not any(map(_is_retyped, (*map(flow.term, keys), *whole))):
            return False
        if whole or isinstance(axiom, (Aggregate, Sort, Window)):
            return not compares(new, in_order=isinstance(axiom, (Sort, Window)))
        return isinstance(axiom, Expand) or new is None or new.family != "boolean"

    def _is_in_some_branches(self, axiom: Axiom) -> bool:
        """Whether a column of a union, or of VALUES, comes to mix it with the old type."""
        if not isinstance(axiom, (SetOperation, Values)) or stays_alike(self._old, self._new):
            return False
        flow, rows = self._flow, axiom.rows if isinstance(axiom, Values) else axiom.mappings
        for name in rows[0]:
            given = (row[name] for row in rows if row[name] != NULL and not is_unplaced(row[name]))
            if len({_is_retyped(flow.term(term)) for term in given}) > 1:
                return True
        schemas = axiom.schemas if isinstance(axiom, SetOperation) else ()
        return len({sum(map(_is_retyped, flow.affected(each).values())) for each in schemas}) > 1


def _evaluated(axiom: Axiom) -> Sequence[Term]:
    if isinstance(axiom, Values):
        return [term for row in axiom.rows for term in row.values()]
    return terms_of(axiom)


def _has_a_distance(window: Window) -> bool:
    """Whether it has a frame such as `range 7 preceding`, which computes with its sort key."""
    frame = window.frame
    return (
        isinstance(frame, Call) and str(frame.flag("kind")).lower() == "range" and bool(frame.args)
    )


def _words(call: Call) -> str:
    if call.type:
        return f"the cast to {call.type.name.lower()}"
    if call.op in _SIGNS:
        return f"the operator {_SIGNS[call.op]}"
    return str(call.flag("this") or call.op).lower() if call.op == "Anonymous" else call.op.lower()


def _is_retyped(effect: ColumnEffect | None) -> bool:
    return effect is not None and effect.kind == "retyped"
