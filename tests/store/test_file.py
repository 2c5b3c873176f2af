"""The store's file: its versions, damage, crashes, and sharing it."""

import gzip
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import duckdb
import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.store.schema import MIGRATIONS
from dbt_bcp.store.store import Store
from tests.store.samples import ANALYSIS, add_run, day

HERE = Path(__file__).parent


@pytest.fixture
def version_1(tmp_path):
    """A store that the first release wrote. The file is never regenerated."""
    path = tmp_path / "store.duckdb"
    path.write_bytes(gzip.decompress((HERE / "version_1.duckdb.gz").read_bytes()))
    return path


def python(code, path):
    prelude = (
        "import sys\n"
        "from dbt_bcp.store.store import Store\n"
        "from tests.store.samples import add_run\n"
        "store = Store(sys.argv[1])\n"
    )
    command = [sys.executable, "-c", prelude + dedent(code), path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=HERE.parent.parent, **pipes)


def query(path, sql, read_only=True):
    with duckdb.connect(str(path), read_only=read_only) as connection:
        return connection.execute(sql).fetchall()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_version_1_is_read_and_added_to(version_1):
    store = Store(version_1)
    assert [run.outcome for run in store.runs().items] == ["aborted", "passed"]
    assert (store.analysis(1), store.exceptions().total) == (ANALYSIS, 2)
    assert store.scenario("drop total").document == "drop: [shop.orders.total]\n"
    run, (verdict,) = add_run(store, 3, a="fail")
    assert (run.run_id, run.analysis_id, verdict.failing_since) == (3, 1, day(2))


def test_a_new_store_has_the_tables_of_a_migrated_one_and_all_are_documented(version_1, tmp_path):
    columns = """
        select table_name, column_name, data_type, is_nullable from information_schema.columns
        order by table_name, ordinal_position
    """
    new = tmp_path / "new.duckdb"
    for path in (version_1, new):
        Store(path).save_scenario("x", "")
    assert query(new, columns) == query(version_1, columns)
    manual = (HERE.parent.parent / "docs/reference/store.md").read_text("utf-8")
    names = {name for table, column, *_ in query(new, columns) for name in (table, column)}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_any_duckdb_since_1_0_can_open_it(tmp_path):
    store = Store(tmp_path / "store.duckdb")
    add_run(store, 1, a="fail")
    assert int.from_bytes(store.path.read_bytes()[12:20], "little") == 64


def test_an_older_store_is_migrated_whole_or_not_at_all(version_1, monkeypatch):
    addition = "alter table runs add column note varchar default 'old'"
    monkeypatch.setattr("dbt_bcp.store.store.MIGRATIONS", (*MIGRATIONS, addition, "select broken"))
    with pytest.raises(BcpError):
        Store(version_1).runs()
    assert query(version_1, "from dbt_bcp_format") == [(1,)]
    assert query(version_1, "from duckdb_columns() where column_name = 'note'") == []

    monkeypatch.setattr("dbt_bcp.store.store.MIGRATIONS", (*MIGRATIONS, addition))
    assert Store(version_1).runs().total == 2
    assert query(version_1, "from dbt_bcp_format") == [(len(MIGRATIONS) + 1,)]
    assert query(version_1, "select distinct note from runs") == [("old",)]


def _scrambled(path):
    """Its headers are whole, so it opens."""
    data = bytearray(path.read_bytes())
    for block in range(3 * 4096, len(data), 256 * 1024):
        data[block + 100] ^= 0xFF
    path.write_bytes(data)


def _foreign(path):
    path.unlink()
    query(path, "create table orders as select 1", read_only=False)


SPOILERS = {
    "format version 99": lambda p: query(p, "update dbt_bcp_format set version = 99", False),
    "not a dbt-bcp store": _foreign,
    "damaged.*not a valid": lambda path: path.write_bytes(b"id,total\n1,2\n" * 1000),
    "damaged.*valid DuckDB": lambda path: path.write_bytes(b""),
    "damaged": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    "damaged.*checksum": _scrambled,
}


@pytest.mark.parametrize("complaint", SPOILERS)
def test_a_bad_file_is_refused_and_left_untouched(version_1, complaint):
    SPOILERS[complaint](version_1)
    before, store = contents(version_1.parent), Store(version_1)
    for use in (store.verify, store.runs, lambda: add_run(store, 3, a="pass")):
        with pytest.raises(BcpError, match=f"store.duckdb.*{complaint}"):
            use()
    assert contents(version_1.parent) == before


def test_damage_to_any_one_block_never_lets_a_write_through_unnoticed(version_1):
    whole, refused = version_1.read_bytes(), 0
    for block in range(3 * 4096, len(whole), 256 * 1024):
        damaged = bytearray(whole)
        damaged[block + 100] ^= 0xFF
        version_1.write_bytes(damaged)
        store = Store(version_1)
        try:
            store.save_scenario("x", "")
        except BcpError:
            refused += 1
            assert contents(version_1.parent) == {version_1.name: damaged}
        else:  # the block was free
            assert (len(store.exceptions().items), store.analysis(1)) == (2, ANALYSIS)
    assert refused


@pytest.mark.parametrize("damage", ["drop table exceptions", "alter table results drop quarantine"])
def test_a_store_that_lacks_a_table_or_a_column_is_refused_before_a_run(version_1, damage):
    query(version_1, damage, read_only=False)
    with pytest.raises(BcpError, match=r"damaged.*has no column"):
        Store(version_1).verify()


def test_a_users_own_column_is_kept_and_a_value_that_makes_no_sense_is_named(version_1):
    query(version_1, "alter table runs add column note text default 'new'", read_only=False)
    add_run(Store(version_1), 3, a="fail")
    assert query(version_1, "select note from runs where run_id = 3") == [("new",)]
    query(version_1, "update results set status = 'seen'", read_only=False)
    with pytest.raises(BcpError, match=r"damaged.*'seen'"):
        Store(version_1).verdicts(3)


@pytest.mark.parametrize("name", ["why?/store.duckdb", "\udcff.duckdb"])
def test_a_path_that_duckdb_cannot_take_is_refused(tmp_path, name):
    with pytest.raises(BcpError, match="cannot take in a path"):
        Store(tmp_path / name).verify()


def test_a_folder_is_no_store(tmp_path):
    with pytest.raises(BcpError, match="cannot be used"):
        Store(tmp_path).runs()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(("moment", "runs"), [("before", 2), ("after", 3)])
def test_a_process_killed_around_its_commit_leaves_a_whole_run_or_none(version_1, moment, runs):
    code = f"""
        import os, signal
        from dbt_bcp.store import store as module
        insert = module.insert

        def insert_and_die(connection, table, *args, **shared):
            insert(connection, table, *args, **shared)
            if table == "exceptions":
                if {moment!r} == "after":
                    connection.commit()  # it is in the log, and not yet in the file
                os.kill(os.getpid(), signal.SIGKILL)

        module.insert = insert_and_die
        add_run(store, 3, rows=500, a="fail")
    """
    with python(code, version_1) as process:
        assert process.wait() == -signal.SIGKILL
    store = Store(version_1)
    assert (store.runs().total, store.exceptions().total) == (runs, 2 + 500 * (runs - 2))
    assert store.verdicts(3).total == runs - 2
    add_run(store, 4, a="pass")
    assert len({run.run_id for run in store.runs().items}) == runs + 1


def test_eight_processes_make_and_write_one_store_while_threads_read_it(tmp_path):
    store, done = Store(tmp_path / "new" / "store.duckdb"), threading.Event()
    code = """
        print("ready", flush=True)
        name = sys.stdin.read()
        for number in (1, 2):
            add_run(store, number, target=name, rows=3, a="fail", b="pass")
    """

    def read():
        while not done.is_set():
            assert store.exceptions(limit=0).total % 3 == 0

    writers = [python(code, store.path) for _ in range(8)]
    assert [writer.stdout.readline().strip() for writer in writers] == [b"ready"] * 8
    with ThreadPoolExecutor(max_workers=11) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            list(pool.map(lambda w: w.communicate(str(w.pid).encode()), writers, timeout=300))
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [None] * 3
    assert [writer.returncode for writer in writers] == [0] * 8
    runs = store.runs().items
    assert sorted((run.target, run.started_at) for run in runs) == sorted(
        (str(writer.pid), day(number)) for writer in writers for number in (1, 2)
    )
    assert (len({run.run_id for run in runs}), store.exceptions().total) == (16, 48)
    assert query(store.path, "select count(*) from analyses") == [(1,)]


def test_a_file_that_stays_locked_is_named(version_1):
    code = """
        import duckdb
        held = duckdb.connect(sys.argv[1])
        print("holding", flush=True)
        sys.stdin.read()
    """
    with python(code, version_1) as holder:
        holder.stdout.readline()
        with pytest.raises(BcpError, match=r"store.duckdb has been in use for 0.2 seconds"):
            Store(version_1, timeout=0.2).runs()
    assert Store(version_1).runs().total == 2
