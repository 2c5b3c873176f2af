"""The strategy that a config gives on each adapter."""

import duckdb
import pytest
from msgspec import structs

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.storage.configs import CHANGES_STRATEGY
from dbt_bcp.graph.storage.strategies import (
    Append,
    DeleteInsert,
    InsertOverwrite,
    Merge,
    Microbatch,
    Snapshot,
)
from dbt_bcp.graph.storage.strategy_config import strategy_of
from dbt_bcp.graph.terms import Term
from dbt_bcp.project.resources import Macro
from tests.projects import PACKAGE, make_project

DIALECTS = {"sqlserver": "tsql"}
MICROBATCH = {"event_time": "ts", "batch_size": "day", "begin": "2024-01-01T00:00:00"}
META = {
    "scd_id": "dbt_scd_id",
    "updated": "dbt_updated_at",
    "valid_from": "dbt_valid_from",
    "valid_to": "dbt_valid_to",
}


def macro(name, package=PACKAGE, code="", calls=()):
    uid = f"macro.{package}.{name}"
    return {uid: Macro(unique_id=uid, name=name, package=package, code=code, macros=calls)}


def read(adapter, settings, kind="incremental", **fields):
    """The strategy, and a function that lowers the SQL in an expected one."""
    project = make_project(
        {"m": "select id, a, b, ts from raw.t"},
        {"t": None},
        dialect=DIALECTS.get(adapter, adapter),
        materialized={"m": kind},
        overrides={"m": {"config": settings}},
        **fields,
    )
    project = structs.replace(project, adapter=adapter)
    graph, node = Graph(project), project.find_node("m")

    def lower(tree):
        return graph.expression(tree, node.unique_id, node.unique_id)

    def lowered(value, is_sql=False):
        if isinstance(value, tuple):
            return tuple(lowered(each, is_sql=True) for each in value)
        if isinstance(value, str) and is_sql:
            return lower(parse_condition(value, graph.dialect))
        if hasattr(value, "__struct_fields__") and not isinstance(value, Term):
            terms = ("event_time", "updated_at", "valid_to_current")
            parts = {k: lowered(v, k in terms) for k, v in structs.asdict(value).items()}
            return type(value)(**parts)
        return value

    return strategy_of(node, project, lower), lowered


def check(adapter, settings, expected, kind="incremental", **fields):
    """A string is part of the reason."""
    found, lowered = read(adapter, settings, kind, **fields)
    if isinstance(expected, str):
        assert isinstance(found, str)
        assert expected in found
    else:
        assert found == lowered(expected)


@pytest.mark.parametrize(
    ("adapter", "keyed", "unkeyed"),
    [
        ("duckdb", DeleteInsert(("id",)), Append()),
        ("postgres", DeleteInsert(("id",)), Append()),
        ("redshift", DeleteInsert(("id",)), Append()),
        ("snowflake", Merge(("id",)), Append()),
        ("bigquery", Merge(("id",)), Append()),
        ("spark", Append(), Append()),
        ("databricks", Merge(("id",), may_match_null=True), Append()),
        ("trino", Append(), Append()),
        ("athena", Append(), Append()),
        ("clickhouse", DeleteInsert(("id",), may_match_null=True), Append()),
        ("sqlserver", Merge(("id",)), Append()),
        ("fabric", Merge(("id",)), Append()),
        ("mysql", "the mysql adapter", "the mysql adapter"),
    ],
)
def test_defaults(adapter, keyed, unkeyed):
    check(adapter, {"unique_key": "id"}, keyed)
    check(adapter, {"unique_key": None, "incremental_strategy": None}, unkeyed)


def test_the_default_of_an_older_adapter_is_read_from_its_macro():
    code = "{% do return(get_incremental_delete_insert_sql(arg_dict)) %}"
    macros = macro("fabric__get_incremental_default_sql", "dbt_fabric", code)
    check("sqlserver", {"unique_key": "id"}, DeleteInsert(("id",)), macros=macros)


BAD_KEY = "`unique_key` is not understood"


@pytest.mark.parametrize(
    ("adapter", "strategy", "key", "expected"),
    [
        ("postgres", "append", "id", Append()),
        ("postgres", "merge", [], Append()),
        ("postgres", "merge", ["a", "b"], Merge(("a", "b"))),
        ("postgres", "merge", '"id"', Merge(("id",))),
        ("postgres", "merge", "id::text", Merge(("id::text",))),
        ("postgres", "merge", "a, b", BAD_KEY),
        ("postgres", "merge", "a || b", BAD_KEY),
        ("postgres", "merge", "lower(a)", BAD_KEY),
        ("postgres", "merge", "a is null", BAD_KEY),
        ("postgres", "merge", "missing", BAD_KEY),
        ("postgres", "merge", {"a": "b"}, BAD_KEY),
        ("postgres", "delete+insert", "a, b", DeleteInsert(("a", "b"))),
        ("postgres", "delete+insert", ["a || b", "id"], DeleteInsert(("a || b", "id"))),
        ("postgres", "delete+insert", "coalesce(a, b)", DeleteInsert(("coalesce(a, b)",))),
        ("postgres", "delete+insert", "my_hash(a)", BAD_KEY),
        ("postgres", "delete+insert", "a b c", BAD_KEY),
        ("duckdb", "delete+insert", "a || b", DeleteInsert(("a || b",))),
        ("duckdb", "delete+insert", ["a || b"], BAD_KEY),
        ("duckdb", "delete+insert", ["a", "b"], DeleteInsert(("a", "b"))),
        ("duckdb", "delete+insert", "a, b", DeleteInsert(("a", "b"), may_match_null=True)),
        ("duckdb", "merge", "id", Merge(("id",), picks_one=True)),
        ("clickhouse", "legacy", "id", DeleteInsert(("id",), may_match_null=True)),
        ("postgres", "insert_overwrite", "id", "`insert_overwrite` is not known"),
        ("databricks", "replace_where", "id", "`replace_where` is not known"),
        ("snowflake", "foo", "id", "its incremental strategy `foo` is not known"),
    ],
)
def test_keys(adapter, strategy, key, expected):
    check(adapter, {"incremental_strategy": strategy, "unique_key": key}, expected)


def test_duckdb_picks_one_of_two_matches_and_equates_nulls_in_a_tuple():
    with duckdb.connect() as db:
        db.sql("create table t as select 1 as k, null::int as v")
        assert db.sql("select (k, v) in (select (k, v) from t) from t").fetchall() == [(True,)]
        if duckdb.__version__ >= "1.4":  # the first with MERGE
            batch = "(values (1, 1), (1, 2)) s(k, v)"
            db.sql(f"merge into t using {batch} on t.k = s.k when matched then update set v = s.v")
            assert db.sql("from t").fetchall() in ([(1, 1)], [(1, 2)])


@pytest.mark.parametrize(
    ("adapter", "settings", "expected"),
    [
        ("postgres", {"merge_update_columns": ["A", '"b"']}, {"updates": frozenset("ab")}),
        ("snowflake", {"merge_update_columns": ["a"]}, {"updates": frozenset("A")}),
        ("trino", {"merge_exclude_columns": ["A"]}, {"keeps": frozenset("a")}),
        ("snowflake", {"merge_exclude_columns": ["a"]}, {"keeps": frozenset("A")}),
        ("postgres", {"merge_exclude_columns": ['"a"']}, "not understood"),
        ("postgres", {"merge_exclude_columns": "ab"}, "not understood"),
        ("postgres", {"merge_update_columns": ["a = 1, b"]}, "not understood"),
        ("postgres", {"merge_update_columns": ["a"], "merge_exclude_columns": ["b"]}, "both"),
        ("postgres", {"incremental_predicates": ["a or b"]}, {"is_narrowed": True}),
        ("postgres", {"predicates": ["a > 1"]}, {"is_narrowed": True}),
        ("postgres", {"incremental_predicates": []}, {}),
        ("spark", {"incremental_predicates": ["(a or b)"]}, {"is_narrowed": True}),
        ("spark", {"incremental_predicates": ["a or b"]}, "reaches rows of other keys"),
        ("spark", {"skip_matched_step": "false"}, {}),
    ],
)
def test_merges(adapter, settings, expected):
    expected = expected if isinstance(expected, str) else Merge(("id",), **expected)
    check(adapter, {"incremental_strategy": "merge", "unique_key": "id", **settings}, expected)


def test_a_column_is_excluded_from_a_merge_in_any_case():
    merge, _ = read("snowflake", {"unique_key": "id", "merge_exclude_columns": ["loadedat"]})
    assert [merge.sets(name) for name in ("LOADEDAT", "LoadedAt", "ID")] == [False, False, True]


@pytest.mark.parametrize(
    ("adapter", "predicate", "expected"),
    [
        ("postgres", "a > 1", DeleteInsert(("id",), is_narrowed=True)),
        ("postgres", "a or b", "reaches rows of other keys"),
        ("databricks", "a > 1", "filter the rows that a run stores"),
    ],
)
def test_predicates_of_a_delete(adapter, predicate, expected):
    settings = {"incremental_strategy": "delete+insert", "unique_key": "id"}
    check(adapter, {**settings, "incremental_predicates": [predicate]}, expected)


@pytest.mark.parametrize("key", CHANGES_STRATEGY)
def test_a_setting_that_changes_what_is_stored_is_a_reason_unless_declared_harmless(key):
    settings = {"unique_key": "id", key: "a > 1"}
    check("snowflake", settings, f"its config `{key}`")
    check("snowflake", settings, Merge(("id",)), config={"harmless": {"configs": [key]}})


def by(**options):
    return {"partition_by": {"field": "ts", **options}}


@pytest.mark.parametrize(
    ("adapter", "settings", "expected"),
    [
        ("snowflake", {"unique_key": "id"}, ()),
        ("spark", {}, ()),
        ("spark", {"partition_by": "a"}, ("a",)),
        ("spark", {"partition_by": ["a", "b"]}, ("a", "b")),
        ("spark", {"partition_by": ["days(ts)"]}, None),
        ("databricks", {"liquid_clustered_by": ["a"]}, ("a",)),
        ("athena", {"partitioned_by": ["a"]}, ("a",)),
        ("clickhouse", {"partition_by": "a, b"}, ("a", "b")),
        ("clickhouse", {}, "no `partition_by`"),
        ("bigquery", by(), ("ts",)),
        ("bigquery", by(copy_partitions=True), ("ts",)),
        ("bigquery", by(granularity="month"), ("date_trunc(ts, month)",)),
        ("bigquery", by(data_type="TIMESTAMP"), ("timestamp_trunc(ts, day)",)),
        ("bigquery", by(data_type="int64", range={"start": 0, "end": 9, "interval": 3}), ("ts",)),
        ("bigquery", {**by(), "partitions": ["current_date"]}, None),
        ("bigquery", {**by(copy_partitions=True), "partitions": ["current_date"]}, "only the rows"),
        ("bigquery", by(time_ingestion_partitioning=True), "ingestion time"),
    ],
)
def test_overwrites(adapter, settings, expected):
    expected = expected if isinstance(expected, str) else InsertOverwrite(expected)
    check(adapter, {"incremental_strategy": "insert_overwrite", **settings}, expected)


@pytest.mark.parametrize(
    ("adapter", "settings", "writes"),
    [
        *((a, {"unique_key": "id"}, None) for a in ("snowflake", "redshift", "trino", "sqlserver")),
        ("duckdb", {}, None),
        ("databricks", {}, None),
        ("fabric", {}, None),
        ("fabric", {"unique_key": "id"}, Merge(("id",))),
        ("postgres", {"unique_key": "id"}, Merge(("id",))),
        ("bigquery", by(granularity="day"), InsertOverwrite(("ts",))),
        ("spark", {"partition_by": ["a"]}, InsertOverwrite(("a",))),
        ("athena", {"partitioned_by": ["a"]}, InsertOverwrite(("a",))),
        ("athena", {"table_type": "iceberg", "unique_key": "id"}, Merge(("id",), picks_one=True)),
        ("clickhouse", {}, Append()),
        ("clickhouse", {"unique_key": "id"}, DeleteInsert(("id",), True, may_match_null=True)),
        ("snowflake", {"incremental_predicates": ["a > 1"]}, "keep a period from being replaced"),
        ("snowflake", {"batch_size": "week"}, "`batch_size`"),
        ("snowflake", {"begin": None}, "`begin`"),
        ("snowflake", {"event_time": None}, "`event_time`"),
    ],
)
def test_microbatches(adapter, settings, writes):
    expected = Microbatch("ts", "day", 1, MICROBATCH["begin"], writes, adapter == "duckdb")
    settings = {"incremental_strategy": "microbatch", **MICROBATCH, **settings}
    check(adapter, settings, writes if isinstance(writes, str) else expected)


CHECK = {"strategy": "check", "updated_at": None}


@pytest.mark.parametrize(
    ("adapter", "settings", "expected"),
    [
        ("duckdb", {}, {}),
        ("athena", {"snapshot_meta_column_names": {"dbt_valid_to": None}}, {}),
        ("duckdb", {"unique_key": ["a", "lower(b)"]}, {"key": ("a", "lower(b)")}),
        ("duckdb", {"unique_key": "a || b"}, {"key": ("a || b",)}),
        ("duckdb", {"updated_at": "ts::timestamp"}, {"updated_at": "ts::timestamp"}),
        ("duckdb", {**CHECK, "check_cols": "all"}, CHECK),
        ("duckdb", {**CHECK, "check_cols": ["a", "b"]}, {**CHECK, "check_cols": ("a", "b")}),
        ("duckdb", {"strategy": "check", "check_cols": "all"}, {"strategy": "check"}),
        ("duckdb", {**CHECK, "check_cols": "all", "updated_at": "current_timestamp"}, CHECK),
        ("duckdb", {"invalidate_hard_deletes": True}, {"hard_deletes": "invalidate"}),
        ("duckdb", {"hard_deletes": "invalidate"}, {"hard_deletes": "invalidate"}),
        (
            "duckdb",
            {"hard_deletes": "new_record", "snapshot_meta_column_names": {"dbt_valid_to": "Till"}},
            {"hard_deletes": "new_record", "valid_to": "till", "is_deleted": "dbt_is_deleted"},
        ),
        (
            "duckdb",
            {"dbt_valid_to_current": "date '9999-12-31'"},
            {"valid_to_current": "date '9999-12-31'"},
        ),
        ("duckdb", {"dbt_valid_to_current": "null"}, {}),
        ("duckdb", {"dbt_valid_to_current": "current_date"}, "`dbt_valid_to_current`"),
        ("duckdb", {"unique_key": "a, b"}, BAD_KEY),
        ("duckdb", {"unique_key": None}, "no `unique_key`"),
        ("duckdb", {"updated_at": "coalesce(ts, a)"}, "`updated_at`"),
        ("duckdb", {**CHECK, "check_cols": "a"}, "`check_cols`"),
        ("duckdb", {**CHECK, "check_cols": ["lower(a)"]}, "`check_cols`"),
        ("duckdb", {"hard_deletes": "purge"}, "`hard_deletes`"),
        ("duckdb", {"strategy": "mine"}, "its snapshot strategy `mine` is not known"),
        ("athena", {"hard_deletes": "new_record"}, "`hard_deletes`"),
        ("clickhouse", {}, "on clickhouse is not known"),
    ],
)
def test_snapshots(adapter, settings, expected):
    plain = {"strategy": "timestamp", "updated_at": "ts"}
    if not isinstance(expected, str):
        expected = Snapshot(**{"key": ("id",), **plain, **META, **expected})
    check(adapter, {"unique_key": "id", **plain, **settings}, expected, "snapshot")


def test_a_flag_makes_a_single_key_match_null(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("flags: {enable_truthy_nulls_equals_macro: true}")
    check("snowflake", {"unique_key": "id"}, Merge(("id",), may_match_null=True), root=tmp_path)
    check("snowflake", {"unique_key": ["id"]}, Merge(("id",)), root=tmp_path)


@pytest.mark.parametrize(
    ("name", "stops"),
    [
        ("get_merge_sql", True),
        ("snowflake__get_merge_sql", True),
        ("default__get_merge_update_columns", True),
        ("get_incremental_default_sql", True),
        ("materialization_incremental_snowflake", True),
        ("bigquery__get_merge_sql", False),
        ("get_delete_insert_merge_sql", False),
        ("get_incremental_foo_sql", False),
        ("snapshot_merge_sql", False),
    ],
)
def test_a_replaced_macro_stops_the_strategies_that_run_it(name, stops):
    settings, merge = {"unique_key": "id"}, Merge(("id",))
    check("snowflake", settings, f"macro {name} " if stops else merge, macros=macro(name))
    check("snowflake", settings, merge, macros=macro(name), config={"harmless": {"calls": [name]}})


def test_a_macro_of_a_package_counts_only_where_dbt_dispatches_to_it():
    theirs = macro("snowflake__get_merge_sql", "utils")
    check("snowflake", {"unique_key": "id"}, Merge(("id",)), macros=theirs)
    macros = theirs | macro("get_merge_sql", "dbt", calls=tuple(theirs))
    check("snowflake", {"unique_key": "id"}, "snowflake__get_merge_sql", macros=macros)


@pytest.mark.parametrize("name", ["snapshot_check_strategy", "duckdb__snapshot_merge_sql"])
def test_a_replaced_macro_stops_a_snapshot(name):
    settings = {"unique_key": "id", "strategy": "check", "check_cols": "all"}
    check("duckdb", settings, name, "snapshot", macros=macro(name))


def test_a_custom_materialization_has_no_strategy():
    check("duckdb", {}, "its materialization `vault` is not known", "vault")
