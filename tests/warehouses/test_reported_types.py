"""Each type is reported under the name that is claimed for it."""

from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.schema_tests.reported_types import reported_type

SPELLINGS = """
    int, integer, int2, int4, int8, int1, smallint, tinyint, bigint, hugeint, long, short, signed,
    uinteger, real, float, float4, float8, float(10), float(40), double, double precision, decimal,
    numeric, dec, numeric(9), decimal(9,2), bool, boolean, logical, text, string, varchar, name,
    varchar(5), character varying(5), char, char(5), bpchar, nvarchar, date, time, time(3), timetz,
    timestamp, timestamp(3), timestamp_ms, timestamp_ns, datetime, timestamptz, timestamptz(3),
    timestamp with time zone, timestamp without time zone, time with time zone, interval, json,
    jsonb, uuid, bytea, blob, int[], text[], money, bit"""


def test_every_name_holds(engine):
    project, claims = Project(adapter=engine.dialect, dialect=engine.dialect), {}
    for spelling in " ".join(SPELLINGS.split()).split(", "):
        if name := reported_type(parse_type(spelling, engine.dialect), project):
            try:
                engine.rows(f"create table reported as select cast(null as {spelling}) as c")
            except engine.error:
                continue
            listed = (
                "select data_type from information_schema.columns where table_name = 'reported'"
            )
            claims[spelling] = name, engine.rows(listed)[0][0].upper()
            engine.rows("drop table reported")
    assert {spelling: pair for spelling, pair in claims.items() if len(set(pair)) > 1} == {}
    assert len(claims) > 25 or engine.dialect not in ("duckdb", "postgres")
