"""Which rows `insert_overwrite` replaces, by adapter."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from dbt_bcp.graph.storage.config_terms import ConfigTerms, UnaccountedError
from dbt_bcp.graph.storage.strategies import Append, InsertOverwrite
from dbt_bcp.graph.terms import Term


def insert_overwrite(adapter: str, terms: ConfigTerms) -> InsertOverwrite | Append:
    config = terms.config
    if adapter == "snowflake":
        return InsertOverwrite(())
    if adapter in ("spark", "databricks"):
        # Databricks may replace the whole table instead, and then these rows are gone as well.
        keys = (
            ("partition_by", "liquid_clustered_by")
            if adapter == "databricks"
            else ("partition_by",)
        )
        return _by(lambda: tuple(term for key in keys for term in terms.columns(key)))
    if adapter == "athena":
        is_partitioned = config.get("partitioned_by")
        return _by(lambda: terms.columns("partitioned_by")) if is_partitioned else Append()
    if not config.get("partition_by"):
        raise UnaccountedError("it overwrites partitions, and has no `partition_by`")
    if adapter == "clickhouse":
        return _by(lambda: terms.select_list("partition_by"))
    if not config.get("partitions"):
        return _by(lambda: (_bigquery_partition(terms),))
    if partition_option(terms, "copy_partitions"):
        raise UnaccountedError("with `copy_partitions` it stores only the rows of its `partitions`")
    return InsertOverwrite(None)


def partition_option(terms: ConfigTerms, name: str) -> object:
    """An entry of BigQuery's `partition_by`."""
    stated = terms.config.get("partition_by")
    return stated.get(name) if isinstance(stated, Mapping) else None


def _by(partition: Callable[[], tuple[Term, ...]]) -> InsertOverwrite:
    """The batch is stored whole, whether or not its partitions are understood."""
    try:
        return InsertOverwrite(partition())
    except UnaccountedError:
        return InsertOverwrite(None)


def _bigquery_partition(terms: ConfigTerms) -> Term:
    """Of an integer range, some releases replace the whole range and others just equal values."""
    key, field = "partition_by", partition_option(terms, "field")
    data_type = str(partition_option(terms, "data_type") or "date").lower()
    granularity = str(partition_option(terms, "granularity") or "day").lower()
    if not isinstance(field, str):
        raise terms.not_understood(key)
    column = terms.column(key, field)
    if data_type == "int64" or (data_type, granularity) == ("date", "day"):
        return terms.term(key, column)
    return terms.term(key, terms.tree(key, f"{data_type}_trunc({field}, {granularity})"))
