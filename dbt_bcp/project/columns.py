"""Column names outside the SQL: how YAML spells them, and which of a node's configs hold them."""

from __future__ import annotations

COLUMN_CONFIGS = (
    *("unique_key", "check_cols", "updated_at", "event_time", "partition_by", "partitioned_by"),
    *("cluster_by", "clustered_by", "liquid_clustered_by", "order_by", "sort", "dist", "indexes"),
    *("merge_update_columns", "merge_exclude_columns", "incremental_predicates"),
    *("primary_key", "loaded_at_field", "loaded_at_query", "freshness"),
)


def is_path(name: str, is_quoted: bool) -> bool:
    """Whether an entry under `columns` is that of a field, such as `geo.lat`."""
    return not is_quoted and "." in name and all(map(str.isidentifier, name.split(".")))


def unquoted(name: str, *, brackets: bool = False) -> str:
    """A name without the double quotes or backticks around it.

    Square brackets quote a name in T-SQL, but end a subscript elsewhere, so they go on request.

    >>> unquoted('"Order ID"'), unquoted("tags[0]"), unquoted("[Order ID]", brackets=True)
    ('Order ID', 'tags[0]', 'Order ID')
    """
    return name.strip('"`[]' if brackets else '"`')
