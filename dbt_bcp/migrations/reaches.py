"""What a CASCADE or a DELETE may do to sources that no statement names, where no dump tells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.migrations.database import Reach
from dbt_bcp.migrations.names import is_named_after, is_named_as_a_view
from dbt_bcp.migrations.outcomes import DUMP_WOULD_TELL
from dbt_bcp.migrations.source_use import SourceUse

_COMMON = 3  # so many tables with a column of one name share it by chance, as with `created_at`


def reach_doubts(reach: Reach, others: Sequence[SourceUse]) -> Iterator[Unanalysed]:
    """`others` are the sources of the other tables."""
    suspects = sorted(_suspects(reach, others), key=lambda each: not _is_likely(each, reach))
    if not suspects:
        return
    what = ".".join(filter(None, (str(reach.name), reach.column)))
    effect = f"CASCADE also drops the views on {what}"
    if reach.kind == "rows":
        effect = f"the rows that it deletes from {what} also leave its views and child tables"
    who = suspects[0].node.label + " or another source" * (len(suspects) > 1)
    yield Unanalysed(reach.place, reach.place, f"{effect}, and {who} may be one; {DUMP_WOULD_TELL}")


def _suspects(reach: Reach, sources: Sequence[SourceUse]) -> Sequence[SourceUse]:
    """Django drops every column with CASCADE, so there a source must look like a view."""
    if reach.kind in ("table", "rows"):
        return sources
    having = [each for each in sources if reach.column and each.column(reach.column)]
    return [
        each
        for each in sources
        if is_named_as_a_view(each.table)
        or (each in having and len(having) < _COMMON)
        or (reach.column and _is_likely(each, reach) and each.may_have(reach.column))
    ]


def _is_likely(source: SourceUse, reach: Reach) -> bool:
    names = (source.table, *(source.columns if reach.kind == "rows" else ()))
    return any(is_named_after(name, reach.name.name) for name in names)
