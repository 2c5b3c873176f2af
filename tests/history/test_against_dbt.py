"""The strategies of this folder leave the same rows as dbt does, after each of several runs.

Neither adapter has `insert_overwrite`, so that one is not compared.
"""

import json
from collections import Counter
from dataclasses import replace
from datetime import datetime, time, timedelta, timezone

import duckdb
import pytest

from tests.dbt_runner import write_project
from tests.history.histories import Row, Run
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.history.warehouse import Warehouse
from tests.propagation.claims import fresh_sources, load
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

# A microbatch goes by the real clock.
TODAY = datetime.combine(datetime.now(timezone.utc).date(), time())
NEW_ROWS = """
    select * from @t1
    {% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}
"""

MERGE = {"incremental_strategy": "merge", "unique_key": "a"}
DELETE = {"incremental_strategy": "delete+insert", "unique_key": "a"}
INCREMENTAL = {
    "by_default": {"unique_key": "a", "full_refresh": False},
    "appends": {"incremental_strategy": "append", "unique_key": "a"},
    "merges": MERGE,
    "merges_without_key": {"incremental_strategy": "merge"},
    "merges_some": MERGE | {"unique_key": ["a", "s"], "merge_update_columns": ["b", "v"]},
    "merges_the_rest": MERGE | {"merge_exclude_columns": ["b"]},
    "merges_narrowly": MERGE | {"incremental_predicates": ["DBT_INTERNAL_DEST.b > 1"]},
    "deletes_by_list": DELETE | {"unique_key": ["a", "s"]},
    "deletes_by_text": DELETE | {"unique_key": "a, s"},
    "deletes_by_expression": DELETE | {"unique_key": "coalesce(a, 0) % 5"},
    "deletes_narrowly": DELETE | {"incremental_predicates": ["b > 1 or s = 'y'"]},
}

TIMESTAMP = {"strategy": "timestamp", "unique_key": "a", "updated_at": "m"}
CHECK = {"strategy": "check", "unique_key": "a", "check_cols": ["b"]}
FAR_END = {"dbt_valid_to_current": "cast('9999-12-31' as timestamp)"}
RENAMED = {"dbt_valid_to": "ends", "dbt_scd_id": "scd", "dbt_is_deleted": "is_gone"}
SNAPSHOTS = {
    "by_time": TIMESTAMP,
    "by_time_closing": TIMESTAMP | FAR_END | {"hard_deletes": "invalidate"},
    "by_time_marking": TIMESTAMP | {"hard_deletes": "new_record", "unique_key": ["a", "s"]},
    "by_list": CHECK | {"updated_at": "m", "unique_key": "coalesce(a, 0)"},
    "by_all_closing": CHECK | {"check_cols": "all", "hard_deletes": "invalidate"},
    "by_list_marking": CHECK
    | FAR_END
    | {"hard_deletes": "new_record", "snapshot_meta_column_names": RENAMED},
}

# The rows of t1 at each run, with m in hours since midnight. The last run is a full refresh.
FIRST = [(1, 1, "x", -70, 1), (2, 2, "x", -40, 2), (3, 3, None, -20, 3), (4, 1, "y", -9, 4)]
ROWS = [
    [
        *FIRST,
        (None, 1, "x", -8, 5),
        (5, 2, "x", None, 6),
        (6, 2, "x", -7, 7),
        (6, 3, "y", -7, 7),
        (10, 1, "x", -7, 7),
        (11, 1, "x", -7, 7),
    ],
    [
        (1, 2, "x", -6, 8),  # updated, into another period
        (2, None, "x", -40, 2),  # updated, with no sign of it
        (3, 1, None, -5, 9),  # updated, with NULL in a compound key
        (None, 2, "x", -5, 10),
        (5, 3, "x", -5, 11),
        (6, 1, "x", -4, 12),  # stored twice
        (7, 1, "x", -30, 0),  # late
        (8, 1, "x", 1, 13),  # new, and twice
        (8, 2, "x", 1, 13),
        (10, 2, "x", None, 13),  # updated, at no time
    ],
    [
        (1, 3, "x", 2, 14),  # stored, and twice
        (1, 3, "x", 2, 14),
        (2, 2, "y", -41, 15),  # updated, with an earlier time
        (4, 1, "y", -9, 4),  # back as it was
        (None, 2, "x", -5, 10),
        (9, 1, "x", 50, 16),  # in the future
        (11, 1, "x", None, 16),  # back, at no time
    ],
    [*FIRST[:3], (8, 2, "x", 3, 17)],
]


def pipeline_for(dialect):
    microbatch = {
        "materialized": "incremental",
        "incremental_strategy": "microbatch",
        "event_time": "m",
        "batch_size": "day",
        "begin": f"{TODAY - timedelta(days=2):%Y-%m-%d}",
        **({"unique_key": "a"} if dialect == "postgres" else {}),
    }
    models = {
        name: configured(NEW_ROWS, {"materialized": "incremental", **config})
        for name, config in INCREMENTAL.items()
    }
    models |= {name: configured("select * from @t1", config) for name, config in SNAPSHOTS.items()}
    models["in_periods"] = configured("select * from @t1", microbatch)
    models["in_periods_unfiltered"] = configured("select * from @t2", microbatch | {"lookback": 0})
    return HistoryPipeline(models, dialect=dialect, source_configs={"t1": {"event_time": "m"}})


def history():
    for index, listed in enumerate(ROWS):
        rows = [Row(a, b, s, m and TODAY + timedelta(hours=m), v) for a, b, s, m, v in listed]
        now = TODAY + timedelta(hours=5 + index)
        yield Run({"t1": rows, "t2": rows[:4]}, now, now, is_full_refresh=listed is ROWS[-1])


def dbt_project(root, pipeline, output, source_schema):
    """Its models are in the schema `built`, and its snapshots take the time from `NOW`."""
    tables = [{"name": name, "config": pipeline.config(name)} for name in ("t1", "t2")]
    target = {"schema": "built", "threads": 1, **output}
    files = {
        "profiles.yml": json.dumps({"p": {"target": "t", "outputs": {"t": target}}}),
        "models/sources.yml": json.dumps(
            {"sources": [{"name": "raw", "schema": source_schema, "tables": tables}]}
        ),
        "macros/clock.sql": """
            {% macro snapshot_get_time() %} timestamp '{{ env_var("NOW") }}' {% endmacro %}
        """,
    }
    for node in pipeline.project().nodes.values():
        if node.resource_type == "snapshot":
            files[node.path] = f"{{% snapshot {node.name} %}}{node.raw_code}{{% endsnapshot %}}"
        elif node.resource_type == "model":
            files[node.path] = node.raw_code
    return write_project(root, files)


def compare(pipeline, runs, engine, project, rows_of_dbt):
    """Returns the models that failed to build in some run, as they must on both sides."""
    warehouse, failed = Warehouse(pipeline, engine), set()
    rows_of_dbt(fresh_sources(pipeline))
    for index, run in enumerate(runs):
        rows_of_dbt(load(run.rows))
        flags = ["--full-refresh"] * run.is_full_refresh
        done = project.dbt("build", *flags, check=False, env={"NOW": str(run.built_at)})
        assert len(done.results) == len(pipeline.models), done.output
        by_real_clock = replace(run, built_at=started_at(project))
        for name, model in pipeline.nodes.items():
            warehouse.start(by_real_clock if "batch_size" in model.config else run)
            try:
                warehouse.build(name)
                assert name in done.names("success"), done.output
            except engine.error:
                assert name not in done.names("success")
                failed.add(name)
            ours = Counter(engine.rows(f"select * from {name}"))
            assert ours == Counter(rows_of_dbt(f"select * from built.{name}")), (name, index)
    return failed


def started_at(project):
    metadata = json.loads((project.target / "run_results.json").read_bytes())["metadata"]
    return datetime.fromisoformat(metadata["invocation_started_at"][:19])


def test_on_duckdb(tmp_path):
    pipeline = pipeline_for("duckdb")
    project = dbt_project(tmp_path, pipeline, {"type": "duckdb", "path": "w.duckdb"}, "main")
    duckdb.connect(tmp_path / "w.duckdb").close()
    with duckdb_engine() as engine:
        assert not compare(pipeline, history(), engine, project, project.sql)


@pytest.mark.postgres
def test_on_postgres(tmp_path):
    pipeline = pipeline_for("postgres")
    with postgres_server() as port, postgres_engine(port) as engine:
        login = {"host": "127.0.0.1", "port": port, "user": "postgres", "password": ""}
        output = {"type": "postgres", "dbname": "postgres", **login}
        project = dbt_project(tmp_path, pipeline, output, "public")
        failed = compare(pipeline, history(), engine, project, engine.rows)
    # It refuses to update one row from two.
    assert "merges" in failed
    assert all("merges" in name or "periods" in name for name in failed)
