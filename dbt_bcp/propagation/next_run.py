"""A rule about a model's next run, as a test that is right before that run.

The clock moves between the test and the run. So `loaded_at >= now() - interval '3 days'` is tested
with the latest time at which the model may be built: a row that passes then passes all along.
"""

from __future__ import annotations

from dbt_bcp.graph.monotony import signs
from dbt_bcp.graph.terms import (
    FALSE,
    TRUE,
    Exists,
    IfIncremental,
    Term,
    Watermark,
    nodes_searched,
    run_of,
    runs_read,
    walk,
)
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.rule import KeyRule, Rule

ON_THE_CLOCK = Reason(
    "varies_by_run", "its window moves with the clock, so a test leaves out the rows at its edge"
)
_UNTIMELY = Reason("varies_by_run", "it reads the clock in a way that a test cannot anticipate")


class _UntimelyError(Exception):
    pass


def reads_the_clock(rule: Rule) -> bool:
    return any(_moves(part) for term in rule.terms if term.reads_a_run for part in walk(term))


def whenever_built(rule: Rule) -> Rule | Reason:
    """A rule that is violated only if this one is, at any time at which the run may come."""
    if not reads_the_clock(rule):
        return rule
    if isinstance(rule, KeyRule) and reads_the_clock(KeyRule(rule.key)):
        return _UNTIMELY
    try:
        return rule.map(lambda term: _at_least_likely(term, 1))
    except _UntimelyError:
        return _UNTIMELY


def _moves(term: Term) -> bool:
    return isinstance(term, Watermark) and term.least != term.greatest


def _at_least_likely(term: Term, sign: int | None) -> Term:
    """With each watermark at the end of its range that makes the rule hardest to violate."""
    if isinstance(term, Watermark) and _moves(term):
        if sign is None:
            raise _UntimelyError
        text = term.greatest if sign < 0 else term.least
        return Watermark(term.node, text, text)
    if not term.reads_a_run:
        return term
    combined = (0 if sign == 0 else sign and own and sign * own for own in signs(term))
    return term.with_parts(tuple(map(_at_least_likely, term.parts, combined)))


def with_stored_tables_guarded(rule: Rule) -> Rule:
    """Where a rule is for incremental runs alone, Jinja must leave out what reads `{{ this }}`."""
    for node in runs_read(*rule.terms):
        incremental = IfIncremental(node, TRUE, FALSE)
        if bare := [term for term in rule.terms if _reads_unguarded(term, node)]:
            guarded = {term: IfIncremental(node, term, FALSE) for term in bare} | {
                incremental: TRUE
            }
            rule = rule.map(lambda term, guarded=guarded: guarded.get(term, term))  # type: ignore[misc]
    return rule


def _reads_unguarded(term: Term, node: str) -> bool:
    if isinstance(term, IfIncremental) and term.node == node:
        return False
    if run_of(term) == node:
        return isinstance(term, Exists) or (isinstance(term, Watermark) and term.reads_this)
    return term.reads_a_run and any(_reads_unguarded(part, node) for part in term.parts)


def why_not_before(rule: Rule, project: Project) -> Reason | None:
    """Why dbt would not run a test of the rule ahead of the runs that it speaks of, if so."""
    models = [uid for uid in nodes_searched(*rule.terms) if not project.nodes[uid].is_raw]
    for run in runs_read(*rule.terms) if models else ():
        if late := [uid for uid in models if uid not in project.ancestors(run) or uid == run]:
            words = f"a test of the next run of {project.label(run)} would have to wait for"
            return Reason("runs_too_late", f"{words} {project.label(late[0])}")
    return None
