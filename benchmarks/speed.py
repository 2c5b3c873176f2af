"""Times whole processes side by side with dbt-colibri, a tool that only draws lineage.

    python benchmarks/speed.py --colibri PATH [FOLDER ...]

Each FOLDER holds the manifest.json and catalog.json of a real project. A time is the best wall time
of several runs, with bytecode compiled.
"""

import argparse
import compileall
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import generate

ARTIFACTS = ["--manifest", "target/manifest.json", "--catalog", "target/catalog.json"]
PRODUCT = [sys.executable, "-m", "dbt_bcp"]
PROPAGATE = [*PRODUCT, "propagate", *ARTIFACTS]
ENVIRONMENT = {**os.environ, "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}


def measured(command, folder):
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{' '.join(map(str, command))} failed in {folder}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def own_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def best(command, folder, runs, before=lambda run: None):
    times = []
    for run in range(runs):
        before(run)
        times.append(measured(command, folder)[0])
    return min(times)


def median_by_reach(manifest, candidates):
    """The typical one: half the others have fewer descendants."""

    def reach(uid):
        found, frontier = set(), {uid}
        while frontier:
            frontier = {c for u in frontier for c in manifest["child_map"].get(u, ())} - found
            found |= frontier
        return len(found), uid

    return sorted(candidates, key=reach)[len(candidates) // 2]


def compare(name, folder, colibri, runs):
    path = folder / "target/manifest.json"
    manifest = json.loads(path.read_text())
    catalog = json.loads((folder / "target/catalog.json").read_text())
    models = [uid for uid, node in manifest["nodes"].items() if node["resource_type"] == "model"]
    changed = manifest["nodes"][median_by_reach(manifest, models)]
    source = median_by_reach(manifest, [*catalog["sources"].keys() & manifest["sources"].keys()])
    column = ".".join([*source.split(".")[2:], next(iter(catalog["sources"][source]["columns"]))])

    def change_a_model(run):
        changed["compiled_code"] += f"\n-- edit {run}"
        path.write_text(json.dumps(manifest))

    peer = best([colibri, "generate", "--disable-telemetry", *ARTIFACTS], folder, runs)
    cold = best([*PROPAGATE, "--no-cache"], folder, runs)
    simulate = best([*PRODUCT, "simulate", "--drop", column, *ARTIFACTS], folder, runs)
    measured(PROPAGATE, folder)
    warm = best(PROPAGATE, folder, runs, change_a_model)
    cells = [f"{seconds:.2f} s ({seconds / peer:.2f})" for seconds in (cold, warm, simulate)]
    print(f"| {name} | {len(models):,} | {peer:.2f} s | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--colibri", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(__file__).parents[1] / "dbt_bcp", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:

        def written(name, project):
            return project.write(Path(scratch, name, "target")).parent

        print("| Project | Models | colibri | propagate | one model changed | simulate |")
        print("|---|---|---|---|---|---|")
        for source in arguments.folders:
            target = Path(scratch, source.name, "target")
            target.mkdir(parents=True)
            for name in ("manifest.json", "catalog.json"):
                shutil.copyfile(source / name, target / name)
            compare(source.name, target.parent, arguments.colibri, arguments.runs)
        compare("generated", written("2000", generate.realistic(2000)), arguments.colibri, 1)

        print("\n| Project | propagate | Memory | simulate |\n|---|---|---|---|")
        for name, make, column in [
            ("1,000 models", lambda: generate.realistic(1000), "table_0"),
            ("10,000 models", lambda: generate.realistic(10_000), "table_0"),
            ("a chain 1,000 models deep", generate.chain, "start"),
            ("30 stacked diamonds", generate.diamonds, "start"),
            ("2,000 columns, each tested", generate.wide, "start"),
            ("a union of 500 branches", generate.union, "start"),
        ]:
            folder = written(name, make())
            seconds, memory = measured([*PROPAGATE, "--no-cache"], folder)
            drop = [*PRODUCT, "simulate", "--drop", f"raw.{column}.id", *ARTIFACTS]
            simulate = measured(drop, folder)[0]
            # A child's peak starts at this process's size, so a small one cannot be told.
            size = f"{memory:,.0f} MB" if memory > own_megabytes() * 1.05 else "less"
            print(f"| {name} | {seconds:.1f} s | {size} | {simulate:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
