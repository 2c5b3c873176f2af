"""Pushes a goal down through one axiom, and puts the rules that result into normal form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count, islice
from typing import Any

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join, Relation, Scan, Values
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.documents import casts_untyped, documents_in
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import (
    FALSE,
    ROW,
    TRUE,
    Column,
    Subquery,
    Term,
    Unknown,
    UnknownKind,
    all_of,
    any_of,
    call,
    columns_in_order,
    conjuncts,
    exists,
    rewrite,
    subqueries,
    substitute,
)
from dbt_bcp.propagation.budget import Budget, Memo, Work
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.sites import TestSites
from dbt_bcp.propagation.steps import (
    constants,
    expansions,
    groups,
    joins,
    rowwise,
    sets,
    tables,
    windows,
)
from dbt_bcp.propagation.steps.join_keys import join_key
from dbt_bcp.propagation.steps.materialize import materialize
from dbt_bcp.propagation.steps.step import (
    LARGEST_UNSIMPLIFIED,
    Branch,
    Goal,
    Step,
    StepContext,
    without,
)
from dbt_bcp.rules.evaluation_order import needs_protection
from dbt_bcp.rules.failing_constants import has_failing_constant
from dbt_bcp.rules.inversion import invertibles
from dbt_bcp.rules.logic import true
from dbt_bcp.rules.render.correlation import is_decorrelatable
from dbt_bcp.rules.render.elements import can_test_elements
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify, split

# Copying a model's whole query into a test is not propagation. Sizes count a term's nodes.
_MOST_SUBQUERIES, _LARGEST_GUARD, _LARGEST_TERM = 3, 150, 1500
_MOST_INNER_SUBQUERIES, _LARGEST_SUBQUERY = 3, 70

_TOO_LARGE = Reason("too_complex", "its guard would repeat too much of the model")
_EXPRESSION_TOO_LARGE = Reason("too_complex", "its expression is too large")
_FAILING_CONSTANT = Reason("unsupported_sql", "its test would compute a constant that may fail")
_NO_LOOKUP = "its guard needs a match that no test can look up: "
_OUTER = "?"  # owns the outer columns of a subquery, so that equal subqueries are solved once

_SITES = count()  # keeps unknown matches apart

_UNKNOWN: dict[UnknownKind, tuple[ReasonCode, str]] = {
    "volatile": ("varies_by_run", "it depends on {}, which differs from run to run"),
    "environment": ("varies_by_run", "it depends on {}, which differs between runs or targets"),
    "function": (
        "undeclared_function",
        "it depends on {}; declare that under `functions` in dbt_bcp.yml",
    ),
    "placeholder": (
        "unresolved_column",
        "{} is a NULL placeholder: a macro did not find that column at compile time",
    ),
    "looked_up": ("varies_by_run", "a macro makes {} from what the warehouse holds at compile"),
    "ambiguous": ("unresolved_column", "without a catalog it is not clear which input gives {}"),
    "missing": ("unresolved_column", "no input has a column {}"),
    "subquery": ("subquery", "it depends on {}"),
    "unmatchable": ("subquery", "{}"),
    "window": ("window_function", "it depends on {}"),
}


def _join(axiom: Join, rule: Rule, context: StepContext) -> Iterator[Step]:
    if axiom.kind in ("semi", "anti"):
        return joins.filtering_join(axiom, rule, context)
    if isinstance(rule, KeyRule):
        return join_key(axiom, rule, context)
    return joins.join_row(axiom, rule, context)


_STEPS: dict[type[Axiom], Callable[[Any, Rule, StepContext], Iterator[Step]]] = {
    axioms.Scan: rowwise.mapping,
    axioms.Values: constants.values,
    axioms.Projection: rowwise.mapping,
    axioms.Spread: rowwise.mapping,
    axioms.Filter: rowwise.filter_,
    axioms.Sort: rowwise.sort,
    axioms.Expand: expansions.expand,
    axioms.Opaque: rowwise.opaque,
    axioms.Join: _join,
    axioms.Distinct: sets.distinct,
    axioms.SetOperation: sets.set_operation,
    axioms.Aggregate: groups.aggregate,
    axioms.Window: windows.window,
    axioms.Materialize: materialize,
}


class Pushdown:
    """Gives each goal's steps, and works them out once, however many tests lead to the goal."""

    def __init__(self, graph: Graph, sites: TestSites, budget: Budget) -> None:
        self.graph, self.sites, self.dialect = graph, sites, graph.dialect
        self.functions = invertibles(graph.project.config.functions, graph.dialect)
        self.budget = budget
        self._documents = documents_in(graph)
        self._steps = Memo(self.budget, self._step, self._work_of_step)
        self._later_steps: dict[tuple[Goal, int], Iterator[Step]] = {}
        self._witnesses = Memo(self.budget, self._witness)
        self._subqueries = Memo(self.budget, self._exists)

    def drop_unfinished_steps(self) -> None:
        self._later_steps.clear()

    @property
    def step_count(self) -> int:
        return len(self._steps)

    def steps(self, goal: Goal) -> Iterator[Step]:
        """Alternatives, best first. Later ones are worked out only if they are asked for."""
        for index in count():
            if (step := self._steps.get((goal, index))) is None:
                return
            yield step

    def _step(self, key: tuple[Goal, int]) -> Step | None:
        goal, index = key
        # An attempt that went over budget in the middle of a step has spent the iterator.
        rest = self._later_steps.pop(key, None) or islice(self._raw_steps(goal), index, None)
        if (step := next(rest, None)) is None:
            return None
        step = self._normal(step, goal)
        self._later_steps[goal, index + 1] = rest
        return step

    def _work_of_step(self, key: tuple[Goal, int]) -> Work:
        (place, rule), index = key
        return Work() if index else Work(sum([t.size for t in rule.terms]), (type(self), place))

    def normalised(self, goal: Goal) -> Step:
        """The step from a goal to its own normal form, at the same place."""
        return self._normal(Step((Branch(goal),)), goal)

    def branches(self, branch: Branch, earlier: Rule) -> list[Branch]:
        """A branch in normal form: none if it cannot be violated, several for a disjunction.

        `earlier` is the rule that it was made from.
        """
        branch = _no_larger_than(LARGEST_UNSIMPLIFIED, branch)
        rule = branch.goal.rule
        if True in [term.has_subquery for term in rule.terms]:
            rule = rule.map(self._restated)
        simplified = simplify(rule, self.dialect)
        if simplified is None:
            return []
        rules = split(simplified, self.dialect)
        fails = partial(has_failing_constant, earlier=earlier.terms, dialect=self.dialect)
        return [_bounded(branch.with_rule(rule), fails) for rule in rules]

    def exists(self, axiom: Axiom, terms: Iterable[Term], at_least: int = 1) -> Term:
        return self._subqueries.get((axiom, tuple(terms), at_least))

    def raw_relation(self, node: str) -> Relation | None:
        found = self.graph.project.nodes.get(node)
        return self.graph.relation(node) if found and found.is_raw else None

    def _exists(self, key: tuple[Axiom, tuple[Term, ...], int]) -> Term:
        axiom, stated, at_least = key
        terms = [*map(self._restated, stated)]
        outer = [column for column in columns_in_order(*terms) if not axiom.reads(column)]
        names = {c: Column(_OUTER, str(index), c.type) for index, c in enumerate(outer)}
        tied: tuple[Term, ...] = ()
        free: tuple[Term, ...] = ()
        for term in terms:  # a cast that comes after the join is not made on rows without a partner
            if not term.columns.isdisjoint(outer) or (
                tied and needs_protection(term, self.dialect)
            ):
                tied += (substitute(term, names.get),)
            else:
                free += (term,)
        rule = RowRule(tied, free) if at_least == 1 else KeyRule((), free + tied)
        branches = self.branches(Branch(Goal(axiom, rule)), rule)
        found = self._witness_of(branches)
        if found is None:
            text = _NO_LOOKUP + self._obstacle(branches).removeprefix(_NO_LOOKUP)  # if nested
            site = str(next(_SITES))
            return Unknown("unmatchable", text, site, (*outer,), never_null=True)
        originals: dict[Column, Term] = {name: column for column, name in names.items()}
        return substitute(found, originals.get)

    def _raw_steps(self, goal: Goal) -> Iterator[Step]:
        place, rule = goal
        if isinstance(place, Join) and place.on.has_subquery:
            place = replace(place, on=self._restated(place.on))
        if isinstance(place, Axiom):
            return _STEPS[type(place)](place, rule, self)
        if place.root is None:
            return iter(())
        crosses = self.sites.crosses_history(place.id)
        return iter([tables.table(place, rule, self.graph, crosses)])

    def _normal(self, step: Step, goal: Goal) -> Step:
        start, rule = goal
        node = start.node if isinstance(start, Axiom) else start.id

        def normal(branches: Iterable[Branch]) -> tuple[Branch, ...]:
            found: list[Branch] = []
            for branch in branches:
                found += self.branches(self._with_casts_marked(branch, node), rule)
            return tuple(dict.fromkeys(found))

        if step.premises:
            step = step._replace(premises=normal(step.premises))
        return Step(normal(step.branches), *step[1:])

    def _with_casts_marked(self, branch: Branch, node: str) -> Branch:
        rule = branch.goal.rule
        if not any(map(casts_untyped, rule.terms)):
            return branch
        return branch.with_rule(rule.map(partial(self._documents.with_casts_marked, node=node)))

    def _restated(self, term: Term) -> Term:
        """Replace each subquery over the model's own axioms by an EXISTS over dbt nodes."""

        def replacement(part: Term) -> Term | None:
            if isinstance(part, Subquery):
                return self.exists(part.plan, conjuncts(part.predicate))
            return None if part.has_subquery else part

        return rewrite(term, replacement)

    def _witness_of(self, branches: Iterable[Branch]) -> Term | None:
        whole: Term = FALSE
        for branch in branches:
            witness = self._witnesses.get(branch.goal) if branch.role == "necessary" else None
            if witness is None:
                return None
            whole = any_of([whole, witness])
            if whole.exists_count > _MOST_INNER_SUBQUERIES:
                return None  # without following the rest of a wide union
        return whole if self._is_small(whole) else None

    def _witness(self, goal: Goal) -> Term | None:
        """A predicate that is TRUE exactly when the goal is violated, as far upstream as can be."""
        is_constant = isinstance(goal.place, Values) and isinstance(goal.rule, RowRule)
        upstream = None if is_constant else self._upstream_witness(goal)
        return upstream or self._witness_here(goal)

    def _upstream_witness(self, goal: Goal) -> Term | None:
        node = self.graph.project.nodes.get(goal.place.id)
        if node and node.keeps_history:
            return None  # its rows are not its batch's
        exact = (step for step in self.steps(goal) if step.is_exact)
        return next(filter(None, (self._witness_of(step.branches) for step in exact)), None)

    def _witness_here(self, goal: Goal) -> Term | None:
        place, rule = goal
        if isinstance(rule, KeyRule) and (rule.key or isinstance(place, Values)):
            return None
        if isinstance(place, Values):
            rows = constants.on_each_row(place, rule, self.dialect)
            found = true(any_of(all_of(row.terms) for row in rows), self.dialect)
            is_lost = found.unknown or has_failing_constant(found, rule.terms, self.dialect)
            return None if is_lost else _two_valued(found)
        at_least = 1 + isinstance(rule, KeyRule)
        if isinstance(place, Relation) and not self.sites.why_not_readable(place.id):
            return exists(place.id, all_of(rule.terms), ROW, at_least)
        if isinstance(place, Scan) and place.relation.kind == "stored":
            return exists(place.relation.id, all_of(rule.terms), place.id, at_least)
        return None

    def _obstacle(self, branches: Iterable[Branch]) -> str:
        """Why a match cannot be said in terms of dbt nodes."""
        whole: Term = FALSE
        for branch in branches:
            if whole.exists_count > _MOST_INNER_SUBQUERIES:
                break
            if branch.role != "necessary":
                return branch.loss.words if branch.loss else ""
            if isinstance(branch.goal.place, Relation):
                return (self.sites.why_not_readable(branch.goal.place.id) or _TOO_LARGE).words
            if (witness := self._witnesses.get(branch.goal)) is None:
                step = next(self.steps(branch.goal))
                return step.gap.words if step.gap else self._obstacle(step.branches)
            whole = any_of([whole, witness])
        return _TOO_LARGE.words

    def _is_small(self, witness: Term) -> bool:
        is_nested = witness.exists_count > 1
        if witness.size > (_LARGEST_SUBQUERY if is_nested else _LARGEST_GUARD):
            return False
        return _can_run(witness, self.dialect)


@lru_cache(maxsize=1 << 12)
def _can_run(witness: Term, dialect: Dialect) -> bool:
    is_plain = witness.exists_count <= 1 or dialect.deep_correlation
    can_join = is_plain or all(map(is_decorrelatable, subqueries(witness)))
    return can_join and can_test_elements([witness], dialect)


def _two_valued(term: Term) -> Term:
    """EXISTS is never NULL, and may be negated."""
    return call("NullSafeEQ", term, TRUE)


def _bounded(branch: Branch, fails: Callable[[Term], bool]) -> Branch:
    """Drop the terms that no test can hold, such as `random()`, and a guard too large to read."""
    terms = branch.goal.rule.terms
    if lost := [term.unknown for term in terms if term.unknown]:
        branch = without(branch, lambda term: term.unknown is not None, _why_lost(lost[-1]))
    if any(map(fails, terms)):
        branch = without(branch, fails, _FAILING_CONSTANT)
    if sum([term.size for term in terms]) <= _LARGEST_SUBQUERY // 2:
        return branch
    guard = all_of(branch.goal.rule.guard)
    if guard.size > _LARGEST_GUARD or guard.exists_count > _MOST_SUBQUERIES:
        large = {term for term in conjuncts(guard) if term.size > 3}
        branch = without(branch, large.__contains__, _TOO_LARGE)
    return _no_larger_than(_LARGEST_TERM, branch)


def _no_larger_than(size: int, branch: Branch) -> Branch:
    for term in branch.goal.rule.terms:
        if term.size > size:
            return without(branch, lambda term: term.size > size, _EXPRESSION_TOO_LARGE)
    return branch


class UnguardedPushdown(Pushdown):
    """For proofs alone: a row rule keeps only the guards on its own columns, as few rules do.

    Dropping a guard is always sufficient. It makes a rule the same along many paths, and small.
    """

    def __init__(self, full: Pushdown) -> None:
        super().__init__(full.graph, full.sites, full.budget)
        self._full = full

    def exists(self, axiom: Axiom, terms: Iterable[Term], at_least: int = 1) -> Term:
        return self._full.exists(axiom, terms, at_least)

    def branches(self, branch: Branch, earlier: Rule) -> list[Branch]:
        rule = branch.goal.rule
        if isinstance(rule, RowRule) and rule.guard and rule.violation:
            own = all_of(rule.violation)
            guard = (t for t in rule.guard if t.exists_count <= own.exists_count * 2)
            guard = (t for t in guard if not t.columns.isdisjoint(own.columns))
            branch = branch.with_rule(RowRule(rule.violation, tuple(guard)))
        return super().branches(branch, earlier)


def _why_lost(unknown: Unknown) -> Reason:
    code, words = _UNKNOWN.get(unknown.kind, ("unsupported_sql", "it depends on {}"))
    return Reason(code, words.format(unknown.text))
