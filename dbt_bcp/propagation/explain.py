"""One origin's way upstream, with the steps that change nothing left out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Aggregate, Axiom, Project, Scan, Unary, Window
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import ROW, Column, Term, substitute
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.earliest import Trace
from dbt_bcp.propagation.placing import Way, node_of, placement
from dbt_bcp.propagation.propagator import Judge
from dbt_bcp.propagation.pushdown import TooManyPathsError
from dbt_bcp.propagation.results import Derivation, End, Options, Status
from dbt_bcp.propagation.steps.step import through
from dbt_bcp.rules.rule import Rule

_ENDS: dict[Status, End] = {"proven": "proven", "covered": "covered"}


def explain(graph: Graph, options: Options, unique_id: str) -> tuple[Derivation, ...]:
    """One derivation for each rule that the origin states; none if it states none."""
    judge = Judge(graph, options)
    origin = next(origin for origin in judge.origins if origin.unique_id == unique_id)
    outcome, statement = judge.verdict(origin).outcome, judge.statements.of(origin)
    if statement.unsupported:
        return ()
    is_traced = outcome.status != "contradiction" and (outcome.status != "kept" or outcome.stops)
    with suppress(TooManyPathsError):
        if is_traced and (root := judge.trace(origin)).upstream:
            return tuple(_Explainer(judge).upstream(root, Way()))
    goals = [branch.goal for branch in statement.step.branches]
    end = _ENDS.get(outcome.status, "stopped")
    return tuple(
        Derivation(
            node=p.id, operation=None, rule=r, strength="exact", end=end, note=outcome.reason
        )
        for p, r in goals or filter(None, [statement.whole])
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
        operation = None
        if isinstance(place, Axiom):
            operation, rule = place.operation, self._spelled_out(place, rule)
        here = Derivation(
            node=node_of(place), operation=operation, rule=rule, strength=way.strength
        )
        if (trace, way) in self._seen:  # the other side of a diamond
            yield replace(here, note="as above")
            return
        self._seen.add((trace, way))
        yield replace(self._ended(here, trace, way), upstream=tuple(self.upstream(trace, way)))

    def _spelled_out(self, place: Axiom, rule: Rule) -> Rule:
        """Aggregates and windows have no names of their own, so they are shown as computed."""
        for axiom in reversed(self._judge.graph.relation(place.node).axioms):
            if isinstance(axiom, Aggregate):
                rule = _with_definitions(rule, axiom.id, {**axiom.keys, **axiom.measures})
            elif isinstance(axiom, Window):
                rule = _with_definitions(rule, axiom.id, {axiom.column.name: axiom.function})
        return rule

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


def _with_definitions(rule: Rule, owner: str, definitions: Mapping[str, Term]) -> Rule:
    return through(rule, owner, lambda column: definitions[column.name])


def _is_quiet(trace: Trace) -> bool:
    """Whether an axiom only passes the rule on, under the same names."""

    def spelling(found: Trace) -> Rule:
        return found.goal.rule.map(lambda term: substitute(term, lambda c: Column(ROW, c.name)))

    if isinstance(trace.goal.place, (Scan, Project)):
        return True
    is_single = len(trace.upstream) == 1 and isinstance(trace.goal.place, Unary)
    return is_single and spelling(trace) == spelling(trace.upstream[0][1])
