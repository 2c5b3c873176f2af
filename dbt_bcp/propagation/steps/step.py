"""Goals, branches and steps, and the helpers that every kind of step is built with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple, Protocol

from dbt_bcp.graph.axioms import Axiom, Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Column, Term, substitute
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.inversion import Invertible
from dbt_bcp.rules.rule import KeyRule, Rule

Role = Literal[
    "necessary",  # a violation of the branch is a violation downstream
    "advised",  # not so, but the user asked for it as a warning
    "sufficient",  # not so; --strict writes it
    "proof",  # not so, and nobody would want it as a test: it only serves proofs
]
_WEAKER: tuple[Role, ...] = ("necessary", "advised", "sufficient", "proof")

# Operators and operands. A chain of CTEs can triple an expression at each link.
LARGEST_UNSIMPLIFIED = 20_000


class Goal(NamedTuple):
    """A rule at a place: an axiom's output, or a dbt node's edge, which is its table or view."""

    place: Axiom | Relation
    rule: Rule


class Branch(NamedTuple):
    """A goal on an input, and how strong it is compared with the goal that it came from."""

    goal: Goal
    role: Role = "necessary"
    loss: Reason | None = None  # why it is not necessary

    def with_rule(self, rule: Rule) -> Branch:
        return Branch(Goal(self.goal.place, rule), self.role, self.loss)

    def weakened(self, role: Role, loss: Reason | None = None) -> Branch:
        if _WEAKER.index(role) <= _WEAKER.index(self.role):
            return self
        return Branch(self.goal, role, loss)


class Step(NamedTuple):
    """What a goal asks of its inputs. With no branches it is a proof, unless it has a gap."""

    branches: tuple[Branch, ...] = ()
    gap: Reason | None = None  # why a violation downstream may violate no branch
    note: str = ""  # why it is a proof, if no branch is left
    rests_on: str | None = None  # the node whose stored rows must pass for it to be sufficient
    assumes_more: bool = False  # they may have to pass a stricter rule than the goal's
    # Its branches are necessary only if these are proven. Each has the loss for when it is not.
    premises: tuple[Branch, ...] = ()

    @property
    def is_sufficient(self) -> bool:
        return self.gap is None

    @property
    def is_exact(self) -> bool:
        is_necessary = all(branch.role == "necessary" for branch in self.branches)
        return is_necessary and self.is_sufficient and self.rests_on is None and not self.premises


class StepContext(Protocol):
    """What a step may ask of its surroundings."""

    dialect: Dialect
    functions: Mapping[str, Invertible]

    def exists(self, axiom: Axiom, terms: Iterable[Term], at_least: int = 1) -> Term:
        """Whether `axiom` has such rows, said in terms of dbt nodes; else an `Unknown`."""

    def raw_relation(self, node: str) -> Relation | None:
        """The relation of a source or a seed; None for any other node."""


def exact(axiom: Axiom, rule: Rule) -> Step:
    return Step((Branch(Goal(axiom, rule)),))


def sufficient(axiom: Axiom, rule: Rule, loss: Reason, role: Role = "sufficient") -> Step:
    return Step((Branch(Goal(axiom, rule), role, loss),))


def proof(note: str) -> Step:
    return Step(note=note)


def dead_end(gap: Reason) -> Step:
    return Step(gap=gap)


def guarded(rule: Rule, terms: Iterable[Term]) -> Rule:
    """Upstream conditions go first, as the pipeline evaluates them first."""
    return with_guard(rule, (*terms, *rule.guard))


def with_guard(rule: Rule, guard: Iterable[Term]) -> Rule:
    return type(rule)(core_of(rule), tuple(guard))


def core_of(rule: Rule) -> tuple[Term, ...]:
    """The terms of a rule apart from its guard."""
    return rule.key if isinstance(rule, KeyRule) else rule.violation


def inlined(axiom: Axiom, term: Term) -> Term:
    """The term over the axiom's input: after `select a + 1 as b`, `b > 0` is `a + 1 > 0`."""
    return substitute(term, lambda c: axiom.definition(c) if c.owner == axiom.id else None)


def through(rule: Rule, owner: str, value_of: Callable[[Column], Term]) -> Rule:
    """Substitute what an axiom computes for the columns that it defines."""

    def own_value(column: Column) -> Term | None:
        return value_of(column) if column.owner == owner else None

    return rule.map(lambda term: substitute(term, own_value) if owner in term.owners else term)


def without(branch: Branch, is_lost: Callable[[Term], bool], loss: Reason) -> Branch:
    """Drop the terms that cannot go on. That asks more of the input, so it stays sufficient."""
    rule = branch.goal.rule
    core = core_of(rule)
    kept = tuple(term for term in core if not is_lost(term))
    guard = tuple(term for term in rule.guard if not is_lost(term))
    if len(kept) + len(guard) == len(rule.terms):
        return branch
    weaker = branch.with_rule(type(rule)(kept, guard))
    return weaker.weakened("sufficient" if len(kept) == len(core) else "proof", loss)
