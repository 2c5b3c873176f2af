"""When a test of an incremental model may be skipped, though old rows are part of its proof.

The proof is by induction. Its step, that no run lets a bad row in, is shown anew from the SQL and
the tests that run. Its base, that the table holds no bad row, takes a run in which the test passed.
Later runs leave the test out, so a tag records that pass, with a digest of the test and the model.
The tag counts until either changes, or a run is seen to load a batch that nothing tested.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.jinja.relation_names import portable_sql
from dbt_bcp.project.nodes import PASS_TAG, DataTest, Node
from dbt_bcp.project.run_results import RunResults, tests_with_thresholds
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.reasons import abridged
from dbt_bcp.propagation.results import Options, Outcome
from dbt_bcp.rules.known_tests import read_by_name
from dbt_bcp.skipping.results import Catcher, MustRun


class Induction:
    def __init__(self, graph: Graph, run: RunResults, tags: Mapping[str, Collection[str]]) -> None:
        self._graph, self._project, self._run, self._tags = graph, graph.project, run, tags

    @cached_property
    def _propagator(self) -> Propagator:
        return Propagator(self._graph, Options())

    @cached_property
    def _had_thresholds(self) -> set[str]:
        return tests_with_thresholds(self._run)

    def tag(self, test: DataTest) -> str:
        """The same on every target. It changes with a var or a macro that shapes the rule."""
        project = self._project
        models = [project.nodes[uid] for uid in project.parents(test.unique_id)]
        sql = None if read_by_name(test, self._graph) else portable_sql(test, project)
        parts = [test.unique_id, test.where, sql]
        parts += [part for m in models for part in (m.raw_code, str(m.config.get("unique_key")))]
        digest = hashlib.sha256("\0".join(map(_words, parts)).encode(errors="replace"))
        return PASS_TAG + digest.hexdigest()[:8]

    def objection(self, outcome: Outcome, relies_on: Sequence[Catcher]) -> MustRun | None:
        """Why the stored rows that the outcome rests on are not known to be clean, if so."""
        uid, project = outcome.unique_id, self._project
        test, label = project.tests[uid], abridged(map(project.label, outcome.rests_on))
        is_on_it = len(outcome.rests_on) == 1 and project.parents(uid) == outcome.rests_on
        if not is_on_it or not self._propagator.is_inductive(uid):
            words = f"its proof asks more of the old rows of {label} than a pass of it shows"
            return MustRun("keeps_history", words)
        model = project.nodes[outcome.rests_on[0]]
        if self._has_just_passed(test, model):
            return None
        if (status := self._run.status(uid)) in ("fail", "warn", "error"):
            return MustRun("needs_a_pass", f"its last run ended in `{status}`")
        if self.tag(test) not in self._tags.get(uid, ()):
            words = f"it has not been seen to pass in a build of {label}, as the two are now"
            return MustRun("needs_a_pass", words)
        if untested := self._left_out(model, relies_on):
            words = f"the last run built {label} without a pass of {abridged(untested)}"
            return MustRun("needs_a_pass", words)
        return None

    def _has_just_passed(self, test: DataTest, model: Node) -> bool:
        """The SQL must be this compile's, which also names the same target's tables."""
        run = self._run
        if (run.status(test.unique_id), run.status(model.unique_id)) != ("pass", "success"):
            return False
        if test.unique_id in self._had_thresholds:
            return False
        tested, built = (_words(run.results[r.unique_id].compiled_code) for r in (test, model))
        forms = [model.compiled_code]
        if not isinstance(both := branches(model, self._project), str):
            forms += [both.full.sql, both.incremental.sql]
        return bool(tested) and tested == _words(test.compiled_code) and built in map(_words, forms)

    def _left_out(self, model: Node, relies_on: Sequence[Catcher]) -> list[str]:
        """The tests without which the run loaded rows. No run can leave out a constraint."""
        if self._run.status(model.unique_id) in (None, "skipped"):
            return []
        tests = (c for c in relies_on if not c.unique_id or c.unique_id in self._project.tests)
        return [test.name for test in tests if self._run.status(test.unique_id or "") != "pass"]


def _words(code: str | None) -> str:
    return " ".join((code or "").lstrip("\ufeff").split())
