"""Tests of a length, where the SQL bounds it."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import make_project, singular


@pytest.mark.parametrize(
    ("dialect", "value", "violation", "status"),
    [
        ("duckdb", "substring(s, 3, 8)", "length(v) > 8", "proven"),
        ("duckdb", "substring(s, 3, 8)", "length(v) >= 8", "moved"),
        ("duckdb", "left(s, 8)", "not (len(v) between 0 and 8)", "proven"),
        ("duckdb", "left(s, 8)", "length(v) <> 8", "moved"),
        ("duckdb", "left(s, 8)", "strlen(v) > 8", "kept"),
        ("duckdb", "'v1'", "not ((length(v) = 2) = true)", "proven"),
        ("duckdb", "'v1'", "length(v) < 3", "contradiction"),
        ("duckdb", "md5(s)", "length(v) <> 32", "proven"),
        ("duckdb", "cast(s as varchar(8))", "length(v) > 8", "moved"),
        ("postgres", "cast(s as varchar(8))", "8 < length(v)", "proven"),
        ("snowflake", "s::varchar(8)", "len(v) > 8", "proven"),
        ("redshift", "right(s, 8)", "len(v) > 8", "proven"),
        ("redshift", "left(s, 8)", "octet_length(v) > 8", "kept"),
        ("bigquery", "substr(s, 1, 8)", "length(v) > 8", "proven"),
        ("bigquery", "substr(s, 1, 8)", "byte_length(v) > 8", "moved"),
        ("bigquery", "md5(s)", "length(v) <> 32", "moved"),
        ("mysql", "left(s, 8)", "length(v) > 8", "moved"),  # it counts bytes
    ],
)
def test_status(dialect, value, violation, status):
    project = make_project(
        {"m": f"select {value} as v from @t"},
        {"t": None},
        [singular("fits", f"select * from @m where {violation}")],
        dialect=dialect,
    )
    (outcome,) = propagate(Graph(project), Options()).outcomes
    assert outcome.status == status
