"""Does `why` take less time than the build that failed, and does its memory follow the tables?

    python benchmarks/why.py [--rows 1000 10000000]

For each size it fills a copy of the sample project's DuckDB sources, and plants one payment that
makes a day's cash negative. The way back leads through two sums and the joins of `fct_orders`.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from detection import children_cpu, execute, fill, isolate

PLANTED = "insert into raw_shop.payments values (77, 10001, 'card', 'settled', -99000000, now())"

# Runs the command line in this interpreter, and then tells its peak memory, and dbt's.
WHY = """
import resource, sys
from dbt_bcp.cli import main
main(["why"])
for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN):
    print(resource.getrusage(whose).ru_maxrss, file=sys.stderr)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000_000])
    sizes = parser.parse_args().rows
    isolate()
    lines = [measured(rows) for rows in sizes]
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Seconds, and CPU seconds.\n")
    print("| Source rows | `dbt build` | `why` | Peak memory of `why` | and of its dbt |")
    print("|---|---|---|---|---|")
    print(*lines, sep="\n")


def measured(rows: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        project, database = Path(folder, "shop"), Path(folder, "shop.duckdb")
        os.environ["SHOP_DUCKDB_PATH"] = str(database)
        # A program starts with its parent's peak memory, so this process must stay small.
        with ProcessPoolExecutor(1) as loader:
            loader.submit(fill, project, database, rows).result()
            loader.submit(execute, database, PLANTED).result()
        built, build_time = timed(project, "dbt", "build")
        assert "FAIL 1 daily_cash_is_not_negative" in built.stdout, built.stdout
        traced, why_time = timed(project, sys.executable, "-c", WHY)
    print(traced.stdout)
    assert "1 failure, 1 cause" in traced.stdout and "  1 row\n    id=77," in traced.stdout, traced
    unit = 1 if sys.platform == "darwin" else 1024
    own, dbts = (f"{int(peak) * unit / 1e6:.0f} MB" for peak in traced.stderr.split()[-2:])
    return f"| {rows:,} | {build_time} | {why_time} | {own} | {dbts} |"


def timed(project: Path, *command: str) -> tuple[subprocess.CompletedProcess[str], str]:
    began, cpu = time.monotonic(), children_cpu()
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    return done, f"{time.monotonic() - began:.1f} ({children_cpu() - cpu:.1f})"


if __name__ == "__main__":
    main()
