"""A new order of a table's columns, where a macro lists them and something goes by position.

    select {{ dbt_utils.star(ref('a')) }} from {{ ref('a') }} union all select id, x from b

Both states are compiled against the same stored table, so their SQL does not show it.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.listings import Listing, Reach, listings
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.evolution.rewriting.placement import Template
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.state_diff.changes import NodeChange, NodeChanges
from dbt_bcp.state_diff.compare import Difference


def reordered_listings(difference: Difference) -> Iterator[NodeChange]:
    """A change, in doubt, to the rows of each model that will then line up other columns."""
    head, project = difference.head, difference.head.project
    shown = {uid for uid, moves in difference.moves.items() if moves.is_reordered}
    unseen: set[str] = set()  # those that get another order from a macro
    for uid in readers_in(project).in_order(sorted(shown)):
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
        yield from changes.found
