"""How soon is one bad row among millions found: by `check`, by the generated tests, at the mart?

    python benchmarks/detection.py [--rows 10000000] [--repeat 3]

It fills a copy of the sample project's DuckDB sources, plants an order with a negative total, and
times each command with a warm parse cache. Start-up is the time before the first query: Python,
parsing and connecting. It then plants many bad rows, to show that memory does not follow them.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import duckdb

SAMPLE = Path(__file__).resolve().parent.parent / "sample_project"
ORIGIN = "order_total_is_not_negative"

# Each table's share of the rows, and its i-th row. All of them pass every test.
TABLES = {
    "customers": (
        0.05,
        "i, 'Customer ' || i, 'customer' || i || '@example.com', null, 'US', false, stamp",
    ),
    "orders": (
        0.30,
        "i, 10000 + hash(i) % {customers}, if(i % 20 = 0, 'cancelled', 'completed'),"
        " 20 + hash(i) % 20000 / 100, stamp, 'web', stamp",
    ),
    "order_items": (0.40, "i, 10000 + hash(i) % {orders}, 11 + i % 4, 1 + i % 3, null"),
    "payments": (0.24, "i, i, 'card', 'settled', 1000 + hash(i) % 1000, stamp"),
    "refunds": (0.01, "i, 10000 + hash(i) % {orders}, 5, 'late', stamp"),
}

# Runs the command line in this interpreter, and then tells its peak memory without dbt's.
CHECK = """
import resource, sys
from dbt_bcp.cli import main
status = main(["check", "--format", "json"])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


class Timing(NamedTuple):
    startup: float
    detected: float
    finished: float
    cpu: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory() as folder:
        plain, written = Path(folder, "plain"), Path(folder, "written")
        database = Path(folder, "shop.duckdb")
        os.environ["SHOP_DUCKDB_PATH"] = str(database)
        prepare(plain, written, database, arguments.rows)
        compare(plain, written, arguments.rows, arguments.repeat)
        few = time_check(plain)[1:]
        execute(database, "update raw_shop.orders set total = -total where id >= 10000")
        for failures, memory in (few, time_check(plain)[1:]):
            print(f"Peak memory of check with {failures:,} bad rows: {memory / 1e6:.0f} MB")


def isolate() -> None:
    """From the user's own DBT_TARGET and the like, which could lead to a real warehouse."""
    for name in [name for name in os.environ if name.startswith(("DBT_", "SHOP_"))]:
        del os.environ[name]
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(DO_NOT_TRACK="1", PYTHONUNBUFFERED="1")


def fill(plain: Path, database: Path, rows: int) -> None:
    """A copy of the sample project, with this many more clean rows in its sources."""
    shutil.copytree(SAMPLE, plain, ignore=shutil.ignore_patterns("target", "*.duckdb*", ".dbt_bcp"))
    run(plain, "dbt", "run-operation", "load_sources")
    sizes = {table: max(round(share * rows), 1) for table, (share, _) in TABLES.items()}
    for table, (_, row) in TABLES.items():
        execute(
            database,
            f"""insert into raw_shop.{table} select {row.format(**sizes)} from (
                select i, timestamp '2024-01-01' + to_seconds((hash(i) % 30000000)::int) as stamp
                from range(10000, 10000 + {sizes[table]}) t(i)
            )""",
        )


def prepare(plain: Path, written: Path, database: Path, rows: int) -> None:
    """Two projects on one warehouse: as it is, and with the generated tests."""
    fill(plain, database, rows)
    run(plain, "dbt", "build")  # the clean data passes
    run(plain, "dbt", "run-operation", "load_bad_row", "--args", "{name: negative_total}")
    run(plain, "dbt", "compile")
    shutil.copytree(plain, written)
    run(written, "dbt-bcp", "propagate", "--write")
    run(written, "dbt", "parse")


def compare(plain: Path, written: Path, rows: int, repeat: int) -> None:
    # In its own folder of artifacts, so that it leaves `check` a fully compiled manifest.
    shutil.copytree(plain / "target", plain / "built")
    commands = {
        "dbt-bcp check": lambda: time_check(plain)[0],
        "dbt test -s tag:dbt_bcp": lambda: time_dbt(written, "test", "-s", "tag:dbt_bcp"),
        "dbt build": lambda: time_dbt(plain, "build", "--target-path", "built"),
    }
    load = os.getloadavg()[0]
    rounds = [[command() for command in commands.values()] for _ in range(repeat)]
    medians = [
        Timing(*map(statistics.median, zip(*timings, strict=True)))
        for timings in zip(*rounds, strict=True)
    ]
    print(
        f"{rows:,} source rows, DuckDB {duckdb.__version__}, {os.cpu_count()} cores, "
        f"load {load:.1f} before and {os.getloadavg()[0]:.1f} after. Seconds, median of {repeat}.\n"
    )
    print("| Command | Start-up | Detected after start-up | Detected | Finished | CPU |")
    print("|---|---|---|---|---|---|")
    for name, t in zip(commands, medians, strict=True):
        figures = (t.startup, t.detected - t.startup, t.detected, t.finished, t.cpu)
        print(f"| `{name}` | {' | '.join(f'{figure:.1f}' for figure in figures)} |")
    check, _, build = medians
    after = (check.detected - check.startup) / (build.detected - build.startup)
    print(f"\ncheck / build: {check.detected / build.detected:.2f}; after start-up, {after:.2f}")


def time_check(project: Path) -> tuple[Timing, int, int]:
    """With the bad rows and its peak memory in bytes. It has detected the row once it says so."""
    began, cpu, command = time.monotonic(), children_cpu(), [sys.executable, "-c", CHECK]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            command, cwd=project, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            lines = [(time.monotonic() - began, line) for line in process.stderr or ()]
        seconds = time.monotonic() - began
        assert process.returncode == 1, lines
        output.seek(0)
        report = json.load(output)
    (found,) = [result for result in report["results"] if ORIGIN in result["tests"]]
    assert found["failures"] and not report["run"]["errors"], report
    detected = next(
        at for at, line in lines if line.startswith("violation: ") and found["rule"] in line
    )
    # Loading the project and deriving its rules are work that only `check` does, so they count.
    timing = Timing(report["dbt_startup_seconds"], detected, seconds, children_cpu() - cpu)
    unit = 1 if sys.platform == "darwin" else 1024
    return timing, found["failures"], int(lines[-1][1]) * unit


def time_dbt(project: Path, *words: str) -> Timing:
    """dbt has detected the row as soon as it logs the first failure."""
    began, cpu, seen = time.monotonic(), children_cpu(), {}
    command = ["dbt", *words, "--log-format", "json"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            event = json.loads(line)
            node = event["data"].get("node_info", {})
            seen.setdefault(node.get("node_status"), time.monotonic() - began)
    assert "fail" in seen and "error" not in seen, seen
    startup = min(seconds for status, seconds in seen.items() if status)
    return Timing(startup, seen["fail"], time.monotonic() - began, children_cpu() - cpu)


def run(project: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} exited {done.returncode}\n{done.stdout}{done.stderr}")


def execute(database: Path, sql: str) -> None:
    with duckdb.connect(str(database)) as connection:
        connection.execute(sql)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
