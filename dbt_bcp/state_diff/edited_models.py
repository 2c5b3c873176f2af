"""All that is found in one edited model's SQL, in the reading of it that explains the edit best."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.evolution.binding_faults import new_faults
from dbt_bcp.evolution.events import ChangeRows
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.drift import stops_binding
from dbt_bcp.state_diff.jinja_edits import Uncompiled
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
    before: Query,
    after: Query,
    upstream: UpstreamChanges,
    stated: StatedRenames,
    uncompiled: Uncompiled,
) -> Edit:
    """The edit as this compile shows it, and whatever more it does in another branch."""
    changes = NodeChanges(after.node, after.graph.dialect)
    edit = _examine_one(before, after, upstream, stated)
    if any(isinstance(change.event, ChangeRows) and not change.is_guess for change in edit.changes):
        return edit
    if uncompiled.is_edited or uncompiled.pairs is None:
        changes.rows("jinja", is_guess=not uncompiled.is_edited)
        return _with_other_rows(edit, changes)
    for pair in sorted(uncompiled.pairs, key=lambda pair: not pair.is_sure):
        queries = before.with_sql(pair.before), after.with_sql(pair.after)
        other = _examine_one(*queries, upstream, stated)
        if not other.says_no_more_than(edit):
            is_sure = pair.is_sure and not other.doubt
            changes.rows("jinja", is_guess=not is_sure or all(c.is_guess for c in other.changes))
            return _with_other_rows(edit, changes)
        edit = edit._replace(
            changes=edit.changes or other.changes,
            moves=edit.moves + ColumnListChange(is_reordered=other.moves.is_reordered),
            assumes=sorted({*edit.assumes, *other.assumes}),
        )
    return edit


def _with_other_rows(edit: Edit, changes: NodeChanges) -> Edit:
    return edit._replace(changes=[*edit.changes, *changes.found], assumes=[])


def _examine_one(
    before: Query, after: Query, upstream: UpstreamChanges, stated: StatedRenames
) -> Edit:
    changes = NodeChanges(after.node, after.graph.dialect)
    comparison = ModelComparison(before, after, changes, upstream)
    moves = comparison.run(stated)
    if not changes.found:
        _record_risk(comparison, changes, upstream)
    for was, now in recased_labels(before.node, after.node, after.graph):
        changes.rows("case", was, now, is_guess=True)
    return Edit(comparison, changes.found, moves, comparison.assumes)


def _record_risk(
    comparison: ModelComparison, changes: NodeChanges, upstream: UpstreamChanges
) -> None:
    """An edit that leaves the result as it is may still keep the model from building."""
    relations = comparison.before.relation, comparison.after.relation
    is_refused = new_faults(*relations, comparison.after.graph.dialect)
    if is_refused or stops_binding(*relations, upstream.names) or comparison.computes_more():
        changes.add("change", "unused")
    elif names := comparison.unqualified():
        changes.add("drop", "qualifier", before=", ".join(names))
    elif comparison.computes_earlier():
        changes.add("change", "evaluation")


def _subjects(edit: Edit) -> set[tuple[type, str | None]]:
    return {(type(change.event), change.column) for change in edit.changes if change.event}
