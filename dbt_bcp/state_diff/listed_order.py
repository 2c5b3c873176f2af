"""A new order of a table's columns, where a hook or a test goes by position, or a macro's list.

    select {{ dbt_utils.star(ref('a')) }} from {{ ref('a') }} union all select id, x from b

Both states are compiled against the same stored table, so their SQL does not show it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.hook_uses import positional_inserts
from dbt_bcp.evolution.listings import Listing, Reach, listings
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.evolution.results import Impact
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange, NodeChanges
from dbt_bcp.state_diff.compare import Difference

_ORDER = "column order"


def reordered_listings(difference: Difference) -> Iterator[NodeChange]:
    """A change, in doubt, to the rows of each model that will then line up other columns."""
    head, project = difference.head, difference.head.project
    shown = {uid for uid, moves in difference.moves.items() if moves.is_reordered}
    unseen: set[str] = set()  # those that get another order from a macro
    for uid in readers_in(project).in_order(sorted(shown)) if shown else ():
        if (node := project.nodes.get(uid)) is None or node.is_raw:
            continue
        lists, relation = list[Listing](), head.relation(uid)
        if provenance(node, project).introspects:
            lists = listings(relation, Template.of(node, project), column_lookups(node, project))
        taken = [(each, parent) for each in lists for parent in each.parents & (shown | unseen)]
        selects = (select for each, parent in taken for select in each.selects_of(parent, relation))
        reach, changes = Reach(relation, selects, unseen), NodeChanges(node, head.dialect)
        if clauses := [*reach.counting_clauses()]:
            changes.rows("set operation" if "set operation" in clauses else "rows", is_guess=True)
        elif any(each.combines for each, _ in taken):
            changes.rows("rows", is_guess=True)
        if reach.is_put_out:
            unseen.add(uid)
        if (uid in shown or uid in unseen) and any(positional_inserts(node, project)):
            changes.rows(_ORDER, is_guess=True)
        yield from changes.found


def reordered_tests(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """Such as `select * from new except select * from old`."""
    head, project = difference.head, difference.head.project
    for uid in (uid for uid, moves in difference.moves.items() if moves.is_reordered):
        change = NodeChange(unique_id=uid, name=project.label(uid), action="change", part=_ORDER)
        for test in filter(None, map(project.tests.get, project.dependents(uid))):
            is_read = test.compiled_code and not test.is_generated
            if is_read and any(Reach(head.relation(test.unique_id), (), {uid}).counting_clauses()):
                reason = f"it takes the columns of {change.name} by position"
                found = impact_on(test, "shifted_positions", reason, project)
                yield change, replace(found, effect="possible")


def shifted_inserts(
    changes: Iterable[NodeChange], project: Project
) -> Iterator[tuple[NodeChange, Impact]]:
    for change in (change for change in changes if change.part == _ORDER):
        node = project.nodes[change.unique_id]
        for hook in positional_inserts(node, project):
            reason = f"an insert in the {hook.key} goes by position"
            found = impact_on(node, "shifted_positions", reason, project)
            yield change, replace(found, effect="possible", clause=hook.key)
