"""Models whose rows could repeat before an edit, and may repeat more after it.

Without its filter, more orders reach an untested join, and one of them may be the first to match
twice. The edit is not to blame for that join, so this is a note and no finding.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dbt_bcp.evolution.events import ChangeRows
from dbt_bcp.graph.axioms import Aggregate, Expand, SetOperation
from dbt_bcp.state_diff.changes import GrainChange, NodeChange
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.grain import Grains, is_ranked

_NARROWING = ("where", "having", "qualify", "limit", "order by", "distinct", "join")


def may_repeat_more(
    difference: Difference, found: Collection[GrainChange], broken: Collection[str]
) -> Iterator[str]:
    """Their labels. Those on or below a model with a finding are left out."""
    project = difference.head.project
    told = {change.unique_id for change in found if change.has_repeats}
    left_out = project.descendants(*told).union(told, broken)
    for uid, comparison in difference.compared.items():
        queries = comparison.before, comparison.after
        own = [c for c in difference.changes if c.unique_id == uid]
        edits = [change for change in own if isinstance(change.event, ChangeRows)]
        if edits and uid not in left_out and not any(q.relation.opaque for q in queries):
            before, after = map(Grains, queries, comparison.forms)
            if _may_repeat_more(before, after, edits):
                yield project.label(uid)


def _may_repeat_more(before: Grains, after: Grains, edits: Collection[NodeChange]) -> bool:
    keys = {*after.output.keys}
    is_merged = len(keys) == len(after.output.parts) and not any(map(is_ranked, keys))
    if is_merged and keys <= {*before.output.keys}:
        return False
    only_narrows = all(edit.action == "add" and edit.part in _NARROWING for edit in edits)
    return _multipliers(after) > (_multipliers(before) if only_narrows else 0)


def _multipliers(grains: Grains) -> int:
    """How many of its steps may give one row several times."""
    joins = {join for grain in (grains.output, *grains.output.inner) for join in grain.open_joins}
    return len(joins) + sum(
        isinstance(axiom, (Expand, SetOperation))
        or (isinstance(axiom, Aggregate) and bool(axiom.grouping_sets))
        for axiom in grains.axioms.values()
    )
