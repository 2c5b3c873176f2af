"""All that is found in one edited model's SQL, in the reading of it that explains the edit best."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.evolution.events import ChangeRows
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.drift import stops_binding
from dbt_bcp.state_diff.letter_case import recased_labels
from dbt_bcp.state_diff.models import ModelComparison
from dbt_bcp.state_diff.source_columns import StatedRenames
from dbt_bcp.state_diff.unfolding import Query


class Edit(NamedTuple):
    """How the two states of one model differ."""

    comparison: ModelComparison
    changes: list[NodeChange]
    moves: ColumnListChange
    assumes: list[str]  # the tests that show its rows to be the same

    def says_no_more_than(self, other: Edit) -> bool:
        return _subjects(self) <= _subjects(other)

    @property
    def doubt(self) -> str | None:
        """Why the changes may not be all."""
        if reason := self.comparison.after.relation.opaque:
            return reason
        if reason := self.comparison.before.relation.opaque:
            return f"in the base, {reason}"
        if any(change.part == "star" and not change.event for change in self.changes):
            return "without a catalog, not every column behind its star is known"
        return None


def examine(
    before: Query, after: Query, upstream: UpstreamChanges, stated: StatedRenames, hides: bool
) -> Edit:
    """`hides` says that Jinja was edited whose SQL this compile does not show."""
    changes = NodeChanges(after.node, after.graph.dialect)
    comparison = ModelComparison(before, after, changes, upstream)
    moves, assumes = comparison.run(stated), comparison.assumes
    if hides and not any(isinstance(change.event, ChangeRows) for change in changes.found):
        changes.rows("jinja")
        assumes = []
    if not changes.found:
        _record_risk(comparison, changes, upstream)
    for was, now in recased_labels(before.node, after.node, after.graph):
        changes.rows("case", was, now, is_guess=True)
    return Edit(comparison, changes.found, moves, assumes)


def _record_risk(
    comparison: ModelComparison, changes: NodeChanges, upstream: UpstreamChanges
) -> None:
    """An edit that leaves the result as it is may still keep the model from building."""
    relations = comparison.before.relation, comparison.after.relation
    if stops_binding(*relations, upstream.names) or comparison.computes_more():
        changes.add("change", "unused")
    elif names := comparison.unqualified():
        changes.add("drop", "qualifier", before=", ".join(names))
    elif comparison.computes_earlier():
        changes.add("change", "evaluation")


def _subjects(edit: Edit) -> set[tuple[type, str | None]]:
    return {(type(change.event), change.column) for change in edit.changes if change.event}
