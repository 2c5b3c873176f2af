"""One origin's way upstream, with the steps that change nothing left out."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Axiom, Relation, Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import ROW, Column, substitute
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.judging import Judge
from dbt_bcp.propagation.placing import Way, node_of, placement
from dbt_bcp.propagation.projection import TooManyPathsError
from dbt_bcp.propagation.results import Derivation, Options
from dbt_bcp.propagation.tracing import Trace
from dbt_bcp.rules.rule import Rule


def explain(graph: Graph, options: Options, unique_id: str) -> tuple[Derivation, ...]:
    """One derivation for each rule that the origin states; none if it states none."""
    judge = Judge(graph, options)
    origin = next(origin for origin in judge.origins if origin.unique_id == unique_id)
    outcome, statement = judge.verdict(origin).outcome, judge.statements.of(origin)
    if statement.unsupported:
        return ()
    goals = [branch.goal for branch in statement.step.branches] or [
        *filter(None, [statement.whole])
    ]
    is_traced = outcome.status != "contradiction" and (outcome.status != "kept" or outcome.stops)
    try:
        root = judge.trace(origin) if is_traced else None
    except TooManyPathsError:
        root = None
    if root is not None and root.upstream:
        return tuple(_Explainer(judge).upstream(root, Way()))
    end = (
        "proven"
        if outcome.status == "proven"
        else "covered"
        if outcome.is_sufficient
        else "stopped"
    )
    return tuple(
        Derivation(
            node=g.place.id,
            operation=None,
            rule=g.rule,
            strength="exact",
            end=end,
            note=outcome.reason,
        )
        for g in goals
    )


class _Explainer:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._seen: set[tuple[Trace, Way]] = set()

    def upstream(self, trace: Trace, way: Way) -> Iterator[Derivation]:
        for branch, child in trace.upstream:
            yield from self._derivations(child, way.along(trace, branch))

    def _derivations(self, trace: Trace, way: Way) -> Iterator[Derivation]:
        place, rule = trace.goal
        if isinstance(place, Axiom) and not trace.stops and not trace.proof and _is_quiet(trace):
            yield from self.upstream(trace, way)
            return
        operation = None if isinstance(place, Relation) else place.operation
        here = Derivation(
            node=node_of(place), operation=operation, rule=rule, strength=way.strength
        )
        if (trace, way) in self._seen:  # the other side of a diamond
            yield replace(here, note="as above")
            return
        self._seen.add((trace, way))
        yield replace(self._ended(here, trace, way), upstream=tuple(self.upstream(trace, way)))

    def _ended(self, here: Derivation, trace: Trace, way: Way) -> Derivation:
        judge, notes = self._judge, [*trace.stops]
        if trace.proof:
            note = reasons.proof(trace.proof, judge.project, judge.names)
            return replace(here, end="covered" if trace.proof.cites else "proven", note=note)
        if trace.assumes:
            tests = reasons.listed(judge.names[test] for test in trace.assumes)
            notes.append(f"its guard needs no match, given {tests}")
        here = replace(here, note="; ".join(notes))
        if trace.is_tested:
            placed = placement(trace, way, judge.projection, judge.options.strict)
            return replace(here, rule=placed.rule, strength=placed.way.strength, end="tested")
        return replace(here, end="stopped") if trace.stops else here


def _is_quiet(trace: Trace) -> bool:
    """Whether an axiom only passes the rule on, under the same names."""

    def spelling(found: Trace) -> Rule:
        return found.goal.rule.map(lambda term: substitute(term, lambda c: Column(ROW, c.name)))

    if isinstance(trace.goal.place, Scan):
        return True
    is_single = len(trace.upstream) == 1 and len(getattr(trace.goal.place, "inputs", ())) == 1
    return is_single and spelling(trace) == spelling(trace.upstream[0][1])
