"""Whether something guarantees a `unique_key`. It takes proofs alone, which cost less than traces.

The SQL and the tests upstream come first. A test on the node itself comes last, since it looks at
the table once the batch is in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Materialize
from dbt_bcp.graph.incremental.materializations import materializations
from dbt_bcp.graph.storage.strategies import Snapshot
from dbt_bcp.graph.storage.strategy_config import keyed_strategy
from dbt_bcp.project.project import Project
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.key_goals import in_each_batch, key_of, key_rules
from dbt_bcp.propagation.proofs import Proof
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import KeyVerdict, Outcome, UniqueKey
from dbt_bcp.propagation.steps.snapshots import is_open
from dbt_bcp.propagation.steps.step import Goal, guarded
from dbt_bcp.propagation.walks import Walks
from dbt_bcp.rules.origins import Origin, is_ignored
from dbt_bcp.rules.render.english import describe_term
from dbt_bcp.rules.rule import KeyRule, Rule

_LATE = "but only after the run"


def verdict(origin: Origin, walks: Walks, others: Mapping[str, Origin]) -> KeyVerdict:
    """For one half of a key. `others` has the project's tests and constraints by unique_id."""
    graph, (node,) = walks.pushdown.graph, origin.subjects
    project = graph.project
    found = KeyVerdict(name=origin.name, severity=origin.severity, status="open", reason="")
    if is_ignored(origin, project):
        return replace(found, status="ignored", reason="it has opted out")
    if isinstance(key := key_of(graph, node), Reason):
        return replace(found, reason=key.words)

    before: list[Proof] = []
    own: set[str] = set()
    for rule in key_rules(origin, key):
        goal = Goal(graph.relation(node), rule)
        step = walks.within_budget(partial(in_each_batch, node, [rule], walks.pushdown))
        if step and (proof := walks.proof_by(step, goal, on_batch=True)):
            before.append(proof)
        elif proof := next(filter(None, map(walks.tested, _on_the_table(goal, walks))), None):
            own |= proof.cites
        else:
            gap = step.gap if step else None
            return replace(found, reason=_why_open(origin, rule, gap, walks))

    cites = frozenset().union(*(proof.cites for proof in before))
    rests_on = frozenset().union(*(proof.rests_on for proof in before))
    found = replace(found, cites=(*sorted(cites | own),), rests_on=(*sorted(rests_on),))
    names = {uid: others[uid].name for uid in found.cites}
    if own:
        # The warehouse checks a constraint as it writes.
        is_late = any(others[uid].kind == "test" for uid in own)
        tests = reasons.abridged(names[uid] for uid in own)
        words = f"tested by {tests}, {_LATE}" if is_late else f"enforced by {tests}"
        found = replace(found, status="late" if is_late else "tested")
    else:
        whole = before[0] if len(before) == 1 else Proof(cites)
        words = reasons.proof(whole, project, names)
        found = replace(found, status="covered" if cites else "proven")
    reason = reasons.resting_on(Reason("cannot_fail", words), rests_on, project)
    return replace(found, reason=reason.words)


def unique_keys(
    verdicts: Mapping[str, KeyVerdict],
    outcomes: Mapping[str, Outcome],
    origins: Mapping[str, Origin],
    project: Project,
) -> Iterator[UniqueKey]:
    """Joins the two halves of each key. The mappings are by an origin's unique_id."""
    for (node,), group in groupby(map(origins.__getitem__, verdicts), lambda o: o.subjects):
        halves = {}
        for origin in group:
            found = verdicts[origin.unique_id]
            own = [uid for uid in found.cites if node in origins[uid].subjects]
            found = _given(found, outcomes.get(origin.unique_id), [*map(outcomes.get, own)])
            halves[str(origin.test.generic)] = found
        yield UniqueKey(
            node=node,
            strategy=str(keyed_strategy(project.nodes[node], project)),
            key=origin.columns,
            open=tuple(half for half, found in halves.items() if found.status == "open"),
            **halves,
        )


def _given(found: KeyVerdict, key: Outcome | None, own: Sequence[Outcome | None]) -> KeyVerdict:
    """Generated tests look before the run: the key's own, or those of the tests on its node."""
    if key and key.status == "moved" and found.status in ("open", "late"):
        return replace(
            found, status="moved", reason=key.reason, cites=key.cites, rests_on=key.rests_on
        )
    early = [test.name for test in own if test and test.status == "moved"]
    if found.status == "late" and len(early) == len(own):
        words = f"tested by {reasons.abridged(early)}, and before the run by generated tests"
        reason = found.reason.partition(_LATE)[2]
        return replace(found, status="tested", reason=words + reason)
    return found


def _on_the_table(goal: Goal, walks: Walks) -> Iterator[Goal]:
    """What a test on the node would say. A snapshot's table has a key once for each version."""
    yield goal
    run = materializations(walks.pushdown.graph).of(goal.place.id)
    if isinstance(run, Materialize) and isinstance(run.strategy, Snapshot):
        yield Goal(goal.place, guarded(goal.rule, [is_open(run.strategy)]))


def _why_open(origin: Origin, rule: Rule, gap: Reason | None, walks: Walks) -> str:
    if not isinstance(rule, KeyRule):
        part = describe_term(rule.violation[0].parts[0], walks.pushdown.graph.project)
        words = f"nothing is known to keep {part} from being NULL"
    elif origin.severity == "error":
        words = "nothing is known to keep it from repeating in a batch"
    else:
        words = "it may repeat in a batch, which is fine if a run should replace groups of rows"
    return f"{words} ({gap.words})" if gap else words
