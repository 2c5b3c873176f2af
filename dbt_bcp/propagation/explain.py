"""One origin's derivation: its rule at each axiom upstream, but for those that change nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Aggregate, Axiom, Projection, Scan, Unary, Window
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.materializations import materializations
from dbt_bcp.graph.terms import ROW, Column, Term, all_of, any_of, substitute
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.earliest import Trace
from dbt_bcp.propagation.key_goals import key_of, key_rules
from dbt_bcp.propagation.placing import PathStrength, node_of, placement
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import End, Options, RuleDerivation, Status
from dbt_bcp.propagation.steps.step import through
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import RowRule, Rule

_ENDS: dict[Status, End] = {"proven": "proven", "covered": "covered"}


def explain(graph: Graph, options: Options, unique_id: str) -> tuple[RuleDerivation, ...]:
    """One derivation for each rule that the origin states; none if it states none."""
    propagator = Propagator(graph, options)
    origin = propagator.by_id[unique_id]
    outcome, stated = propagator.result(origin).outcome, propagator.origin_goals.of(origin)
    if stated.unsupported:
        return ()
    is_traced = outcome.status != "contradiction" and (outcome.status != "kept" or outcome.stops)
    root = propagator.trace(origin) if is_traced else None
    steps = tuple(_Explainer(propagator).upstream(root, PathStrength())) if root else ()
    end = _ENDS.get(outcome.status, "stopped")
    if origin.kind == "unique_key":
        head = _at_the_batch(graph, origin)
        return (
            replace(head, upstream=steps) if steps else replace(head, end=end, note=outcome.reason),
        )
    if steps:
        return steps
    goals = [branch.goal for branch in stated.step.branches]
    return tuple(
        RuleDerivation(
            node=p.id, operation=None, rule=r, strength="exact", end=end, note=outcome.reason
        )
        for p, r in goals or filter(None, [stated.whole])
    )


def _at_the_batch(graph: Graph, origin: Origin) -> RuleDerivation:
    (node,) = origin.subjects
    key = key_of(graph, node)
    assert not isinstance(key, Reason)  # or it would be unsupported
    rule, *others = key_rules(origin, key)
    if others:
        rule = RowRule((any_of(all_of(part.terms) for part in (rule, *others)),))
    return RuleDerivation(node=node, operation="batch", rule=rule, strength="exact")


class _Explainer:
    def __init__(self, propagator: Propagator) -> None:
        self._propagator = propagator
        self._seen: set[tuple[Trace, PathStrength]] = set()

    def upstream(self, trace: Trace, path: PathStrength) -> Iterator[RuleDerivation]:
        for branch, child in trace.upstream:
            yield from self._derivations(child, path.along(trace, branch))

    def _derivations(self, trace: Trace, path: PathStrength) -> Iterator[RuleDerivation]:
        place, rule = trace.goal
        if not trace.stops and not trace.proof and _changes_nothing(trace):
            yield from self.upstream(trace, path)
            return
        operation = None
        if isinstance(place, Axiom):
            operation, rule = place.operation, self._spelled_out(place, rule)
        here = RuleDerivation(
            node=node_of(place), operation=operation, rule=rule, strength=path.strength
        )
        if (trace, path) in self._seen:  # the other side of a diamond
            yield replace(here, note="as above")
            return
        self._seen.add((trace, path))
        yield replace(self._ended(here, trace, path), upstream=tuple(self.upstream(trace, path)))

    def _spelled_out(self, place: Axiom, rule: Rule) -> Rule:
        """Aggregates and windows have no names of their own, so they are shown as computed."""
        for axiom in reversed(materializations(self._propagator.graph).axioms(place.node)):
            if isinstance(axiom, Aggregate):
                rule = _with_definitions(rule, axiom.id, {**axiom.keys, **axiom.measures})
            elif isinstance(axiom, Window):
                rule = _with_definitions(rule, axiom.id, {axiom.column.name: axiom.function})
        return rule

    def _ended(self, here: RuleDerivation, trace: Trace, path: PathStrength) -> RuleDerivation:
        propagator, notes = self._propagator, [stop.words for stop in trace.stops]
        if trace.proof:
            note = reasons.proof(trace.proof, propagator.project, propagator.names)
            reason = reasons.resting_on(
                Reason("cannot_fail", note), trace.rests_on, propagator.project
            )
            note = reason.words
            return replace(here, end="covered" if trace.proof.cites else "proven", note=note)
        if trace.assumes:
            tests = reasons.abridged(propagator.names[test] for test in trace.assumes)
            notes.append(f"its guard needs no match, given {tests}")
        if trace.induction and trace.is_complete:
            notes.append("its stored rows are taken to pass, as they did after the last run")
        here = replace(here, note="; ".join(notes))
        if trace.is_tested:
            placed = placement(trace, path, propagator.pushdown)
            return replace(here, rule=placed.rule, strength=placed.path.strength, end="tested")
        return replace(here, end="stopped") if trace.stops else here


def _with_definitions(rule: Rule, owner: str, definitions: Mapping[str, Term]) -> Rule:
    return through(rule, owner, lambda column: definitions[column.name])


def _changes_nothing(trace: Trace) -> bool:
    """Whether an axiom only passes the rule on, under the same names."""

    def spelling(found: Trace) -> Rule:
        return found.goal.rule.map(lambda term: substitute(term, lambda c: Column(ROW, c.name)))

    if isinstance(trace.goal.place, (Scan, Projection)):
        return True
    is_single = len(trace.upstream) == 1 and isinstance(trace.goal.place, Unary)
    return is_single and spelling(trace) == spelling(trace.upstream[0][1])
