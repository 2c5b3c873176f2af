"""The edits of a branch after which rows can repeat, or be lost."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.fan_outs import fan_outs
from dbt_bcp.state_diff.grain import Grains
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.row_losses import row_losses


def grain_changes(difference: Difference, broken: Collection[str]) -> Iterator[GrainChange]:
    """Upstream first. A model that is `broken`, or not understood, has no grain to speak of."""
    for uid, comparison in difference.compared.items():
        queries = comparison.before, comparison.after
        is_understood = not any(query.relation.opaque for query in queries)
        if comparison.rows_differ and is_understood and uid not in broken:
            before, after = map(Grains, queries, comparison.forms)
            words = GrainWords(comparison, before, after)
            yield from fan_outs(before, after, words)
            yield from row_losses(before, after, words)
