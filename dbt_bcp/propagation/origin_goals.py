"""What each origin states, as goals at the edges of the nodes that it tests."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.optional_filters import why_it_varies
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.propagation.budget import OverBudgetError
from dbt_bcp.propagation.key_goals import in_each_batch, key_of, key_rules
from dbt_bcp.propagation.proofs import TestedRules
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.steps.step import Branch, Goal, Step
from dbt_bcp.propagation.twins import built_by, same_table
from dbt_bcp.rules.known_tests import checks_schema, read_by_name
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import RowRule, Rule


class OriginGoal(NamedTuple):
    """One origin read as rules, or else why it is `unsupported`."""

    step: Step = Step()  # its branches are at the edges of dbt nodes, or a key's in its batches
    whole: Goal | None = None  # the rule before it was split or simplified, if it is one rule
    unsupported: Reason | None = None
    is_compiled: bool = False  # read from the test's compiled SQL


def _unsupported(code: ReasonCode, words: str) -> OriginGoal:
    return OriginGoal(unsupported=Reason(code, words))


_NO_ROWS = _unsupported("not_about_rows", "it checks the schema or the metadata, not rows")


class OriginGoals:
    """Reads each origin once, and says which rules the tests on a node enforce."""

    def __init__(self, pushdown: Pushdown, origins: tuple[Origin, ...]) -> None:
        self._pushdown, self._graph = pushdown, pushdown.graph
        self._goals: dict[str, OriginGoal] = {}
        self._stated: dict[str, TestedRules] = {}
        self._on = origins_by_node(origins)

    def of(self, origin: Origin) -> OriginGoal:
        if origin.unique_id not in self._goals:
            try:
                with self._pushdown.budget.attempt():
                    stated = self._read(origin)
            except OverBudgetError:
                stated = _unsupported("too_complex", "its SQL has too many paths")
            if origin.kind == "rule" and stated.unsupported:
                raise BcpError(
                    f"dbt_bcp.yml: correct the rule {origin.name!r}: {stated.unsupported.words}."
                )
            self._goals[origin.unique_id] = stated
        return self._goals[origin.unique_id]

    def facts_at(self, node: str) -> TestedRules:
        if node not in self._stated:
            stated = self.rules_on_table(node)
            self._stated[node] = [(o.unique_id, rule) for o, rule in stated if o.gives_facts]
        return self._stated[node]

    def rules_on_table(self, node: str) -> list[tuple[Origin, Rule]]:
        """Those of each node that is the same table, unless dbt may change it after them."""
        project = self._graph.project
        twins = same_table(node, project)
        written = stored_tables(project).written_by_others
        if node in built_by(project) or not written.keys().isdisjoint(twins):
            return []
        own_first = sorted(twins, key=lambda twin: twin != node)
        return [stated for twin in own_first for stated in self.rules_at(twin)]

    def rules_at(self, node: str) -> list[tuple[Origin, Rule]]:
        """The rules that a node's rows satisfy if its tests pass."""
        return [
            (origin, branch.goal.rule)
            for origin in self._on.get(node, ())
            if not (origin.test.has_threshold or origin.varies)
            for branch in self.of(origin).step.branches
            if branch.role == "necessary" and branch.goal.place.id == node
        ]

    def _read(self, origin: Origin) -> OriginGoal:
        if not origin.subjects:
            return _unsupported("not_about_rows", "it tests no source, seed, model or snapshot")
        if origin.kind == "unique_key":
            return self._from_key(origin)
        if checks_schema(origin.test):
            return _NO_ROWS
        rule = read_by_name(origin.test, self._graph)
        if rule is not None:
            return self._from_rule(Goal(self._graph.relation(origin.subjects[0]), rule))
        if origin.kind != "test":
            words = "it is not a SQL condition on one row, without a subquery"
            return _unsupported("unsupported_sql", words)
        query = self._graph.relation(origin.unique_id)
        if query.root is None or query.opaque:
            return _unsupported("unsupported_sql", query.opaque or "it has no query")
        if varies := why_it_varies(origin.test, self._graph.project):
            return _unsupported("varies_by_run", varies)
        if not any(isinstance(a, Scan) and a.relation.is_node for a in query.axioms):
            return _NO_ROWS
        step = self._from_query(Branch(Goal(query.root, RowRule(()))), {})
        is_one_rule = step.is_exact and len(step.branches) == 1
        return OriginGoal(step, step.branches[0].goal if is_one_rule else None, is_compiled=True)

    def _from_key(self, origin: Origin) -> OriginGoal:
        (node,) = origin.subjects
        if isinstance(key := key_of(self._graph, node), Reason):
            return OriginGoal(unsupported=key)
        return OriginGoal(in_each_batch(node, key_rules(origin, key), self._pushdown))

    def _from_rule(self, goal: Goal) -> OriginGoal:
        unknowns = [term.unknown for term in goal.rule.terms if term.unknown]
        if missing := [unknown.text for unknown in unknowns if unknown.kind == "missing"]:
            name = self._graph.relation(goal.place.id).name
            return _unsupported("unresolved_column", f"{name} has no column {missing[0]}")
        return OriginGoal(self._pushdown.normalised(goal), None if unknowns else goal)

    def _from_query(self, branch: Branch, known: dict[Branch, Step]) -> Step:
        """A test's query is lowered like a model; any row of it is a violation."""
        if isinstance(branch.goal.place, Relation):
            return Step((branch,))
        if branch not in known:
            first = next(self._pushdown.steps(branch.goal))
            inputs = (found.weakened(branch.role, branch.loss) for found in first.branches)
            steps = [self._from_query(found, known) for found in inputs]
            # Past a term that was dropped, the obstacle is that term and not what lies behind it.
            gap = first.gap and (branch.loss or first.gap)
            gap = gap or next((step.gap for step in steps if step.gap), None)
            branches = dict.fromkeys(found for step in steps for found in step.branches)
            known[branch] = Step(tuple(branches), gap)
        return known[branch]


def origins_by_node(origins: tuple[Origin, ...]) -> dict[str, list[Origin]]:
    found: dict[str, list[Origin]] = {}
    for origin in origins:
        for subject in origin.subjects:
            found.setdefault(subject, []).append(origin)
    return found
