"""Reads from a trace which rules are tested where, how strong each is, and where rules stop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, Relation
from dbt_bcp.propagation.earliest import Trace
from dbt_bcp.propagation.guard_pruning import unguarded
from dbt_bcp.propagation.next_run import (
    ON_THE_CLOCK,
    reads_the_clock,
    whenever_built,
    with_stored_tables_guarded,
)
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import Stop, stop_of
from dbt_bcp.propagation.steps.step import Branch, with_guard
from dbt_bcp.propagation.writable import why_not_writable
from dbt_bcp.rules.readable import polish
from dbt_bcp.rules.rule import Rule, Strength

MOST_ALTERNATIVES = 4
_IN_A_WINDOW = Reason("row_window", "it is tested in a window")


class PathStrength(NamedTuple):
    """What is true of all the steps from the origin to a goal."""

    is_necessary: bool = True
    is_sufficient: bool = True
    assumes: frozenset[str] = frozenset()

    @property
    def strength(self) -> Strength:
        if self.is_necessary:
            return "exact" if self.is_sufficient else "necessary"
        return "sufficient" if self.is_sufficient else "neither"

    def along(self, trace: Trace, branch: Branch) -> PathStrength:
        return PathStrength(
            self.is_necessary and branch.role == "necessary",
            self.is_sufficient and trace.is_sufficient,
            self.assumes | trace.assumes,
        )


class Placement(NamedTuple):
    """A rule to test at a dbt node, and its strength compared with its origin."""

    node: str
    rule: Rule
    path: PathStrength
    left_out: Reason | None = None  # why it reads only some of the rows that could break the rule


@lru_cache(maxsize=2)  # several questions are asked of one origin's trace in a row
def visits(root: Trace) -> tuple[tuple[Trace, PathStrength], ...]:
    """Each trace, once for each `PathStrength` with which it is reached, downstream first."""
    stack = [(root, PathStrength())]
    seen: dict[tuple[Trace, PathStrength], None] = {}
    while stack:
        if (visit := stack.pop()) not in seen:
            seen[visit] = None
            trace, path = visit
            stack += [(child, path.along(trace, branch)) for branch, child in trace.upstream[::-1]]
    return tuple(seen)


def is_multiplied(root: Trace) -> bool:
    """Whether one node would get many tests that differ only in their guards."""
    tested = {trace.goal for trace, _ in visits(root) if trace.is_tested}
    alike = Counter((place, with_guard(rule, ())) for place, rule in tested)
    return any(count > MOST_ALTERNATIVES for count in alike.values())


def placement(trace: Trace, path: PathStrength, pushdown: Pushdown) -> Placement:
    place, rule = trace.goal
    if pushdown.sites.options.strict and (bare := unguarded(rule, pushdown.dialect)) != rule:
        rule, path = bare, path._replace(is_necessary=False)
    window, project = pushdown.sites.window(place.id), pushdown.graph.project
    left_out = _IN_A_WINDOW if window else ON_THE_CLOCK if reads_the_clock(rule) else None
    path = PathStrength(
        path.is_necessary, path.is_sufficient and not left_out, path.assumes | trace.assumes
    )
    timely = whenever_built(rule)
    assert not isinstance(timely, Reason)
    forms = timely, polish(timely, pushdown.dialect, pushdown.functions)
    rule, polished = map(with_stored_tables_guarded, forms)
    is_spoilt = polished != rule and why_not_writable(place.id, polished, project, window)
    return Placement(place.id, rule if is_spoilt else polished, path, left_out)


def stops(trace: Trace, pushdown: Pushdown) -> Iterator[Stop]:
    place = trace.goal.place
    return (stop_of(node_of(place), _operation_of(place, pushdown), why) for why in trace.stops)


def node_of(place: Axiom | Relation) -> str:
    return place.node if isinstance(place, Axiom) else place.id


def _operation_of(place: Axiom | Relation, pushdown: Pushdown) -> str:
    if isinstance(place, Axiom):
        return place.operation
    node = pushdown.graph.project.nodes.get(place.id)
    if node is not None and node.resource_type == "model" and node.keeps_history:
        return f"{node.materialized} model"
    return place.kind
