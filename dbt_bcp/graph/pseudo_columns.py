"""Columns that a table has, but that `select *` leaves out, such as BigQuery's `_table_suffix`."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import lru_cache

_SPARK = "_metadata _change_type _commit_* _file _pos _partition _spec_id"
_POSTGRES = "ctid cmin cmax xmin xmax tableoid"
_PATTERNS = {
    "bigquery": "_table_suffix _partition* _file_name _change_*",
    "clickhouse": """_part _part_* _partition* _path _file _size _time _etag _table _database
        _block_* _shard_num _sample_factor _row_exists _disk_name _topic _key _offset _timestamp*
        _headers*""",
    "databricks": _SPARK,
    "duckdb": "rowid filename file_row_number file_index",
    "hive": "input__file__name block__offset__inside__file row__id",
    "mysql": "_rowid my_row_id _tidb_rowid",
    "oracle": "rowid ora_rowscn",
    "postgres": _POSTGRES,
    "redshift": f"{_POSTGRES} oid insertxid deletexid",
    "snowflake": "metadata$*",
    "spark": _SPARK,
    "sqlite": "rowid oid _rowid_",
}
_ANYWHERE = "$*"  # "$path" on Athena, Trino and Redshift Spectrum


@lru_cache(maxsize=4096)
def is_pseudo_column(name: str, dialect: str) -> bool:
    """Whether it may be one. An ordinary column can have such a name too.

    >>> is_pseudo_column("_PARTITIONTIME", "bigquery"), is_pseudo_column("_loaded_at", "bigquery")
    (True, False)
    """
    patterns = [_ANYWHERE, *_PATTERNS.get(dialect, "").split()]
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)
