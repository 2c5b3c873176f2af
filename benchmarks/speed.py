"""Times whole processes side by side with dbt-colibri, a tool that only draws lineage.

    python benchmarks/speed.py --colibri PATH [FOLDER ...] [--rows cold,impact] [--models 0]

Each FOLDER holds the manifest.json and catalog.json of a real project, and its dbt_project.yml if
that has vars. A time is the best of the runs, on two cores, with bytecode compiled. Only the row
`changed` starts with a cache, which is that of the project before the edit. A figure in bold misses
its target.
"""

import argparse
import compileall
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from changes import Changes
from generate import realistic
from generated import extremes
from processes import HAS_PSS, measured

COMMANDS = {
    "cold": "`propagate --no-cache`",
    "changed": "`propagate` after one model changed",
    "simulate": "`simulate --drop` of a typical column",
    "impact": "`impact` for one changed model",
}
ROWS = [*COMMANDS, "scaling", "extremes"]
EXTREMES = {
    "A chain 1,000 models deep": extremes.chain,
    "30 stacked diamonds": extremes.diamonds,
    "2,000 columns, each tested": extremes.wide,
    "A union of 500 branches": extremes.union,
}
ARTIFACTS = ["--manifest", "target/manifest.json", "--catalog", "target/catalog.json"]
LARGE = 500  # models
MOST_TIMES, MOST_GIGABYTES = 11, 2  # for ten times the models


def product(folder, *words, memory=False):
    command = [sys.executable, "-m", "dbt_bcp", *words, *ARTIFACTS]
    return measured(command, folder, statuses=(0, 1), memory=memory)


def target(row, models, is_generated):
    """The share of colibri's time that a row may take, if there is a limit."""
    if row != "cold":
        return 0.15 if len(models) >= LARGE else None
    if is_generated or len(models) < LARGE:
        return 0.7
    # colibri reads one branch of an incremental model, and proves nothing about its runs.
    incremental = sum(model["config"]["materialized"] == "incremental" for model in models)
    return 2.0 if incremental > len(models) / 2 else 1.0


def compare(name, artifacts, options, is_generated=False):
    manifest, catalog = (
        json.loads((artifacts / f"{kind}.json").read_bytes()) for kind in ("manifest", "catalog")
    )
    models = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"]
    changes, runs = Changes(manifest, catalog), options.runs or (3 if len(models) < LARGE else 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "base").mkdir()
        for file in ("manifest.json", "catalog.json"):
            shutil.copyfile(artifacts / file, folder / "base" / file)
        if (artifacts / "dbt_project.yml").exists():
            shutil.copyfile(artifacts / "dbt_project.yml", folder / "dbt_project.yml")

        def start_from(state, is_edited=False):
            shutil.rmtree(folder / "target", ignore_errors=True)
            shutil.copytree(folder / state, folder / "target")
            if is_edited:
                (folder / "target/manifest.json").write_text(json.dumps(changes.edited_manifest()))

        def once(row):
            if row == "changed" and not (folder / "cached").exists():
                start_from("base")
                product(folder, "propagate")
                (folder / "target").rename(folder / "cached")
            start_from("cached" if row == "changed" else "base", row in ("changed", "impact"))
            match row:
                case "colibri":
                    words = ["generate", "--disable-telemetry", *ARTIFACTS]
                    return measured([options.colibri, *words], folder)
                case "cold":
                    return product(folder, "propagate", "--no-cache")
                case "changed":
                    return product(folder, "propagate")
                case "simulate":
                    return product(folder, "simulate", "--drop", changes.column())
                case "impact":
                    return product(folder, "impact", "--state", "base")

        peer = min(once("colibri") for _ in range(runs))
        unread = len(models_that_colibri_gave_up(folder))
        label = f"colibri, which fails on {unread:,} of them" if unread else "colibri"
        show(f"{name}, {len(models):,} models", label, *times(peer), "", "")
        for row in (row for row in COMMANDS if row in options.rows):
            cost = min(once(row) for _ in range(runs))
            share, most = cost.seconds / peer.seconds, target(row, models, is_generated)
            show("", COMMANDS[row], *times(cost), marked(share, most), most or "")


def models_that_colibri_gave_up(folder):
    """It exits with 0 even so. A catalog with empty types makes it fail, and fast, on all."""
    errors = folder / "dist/colibri-parsing-errors.json"
    return {e["node_id"] for e in json.loads(errors.read_bytes())} if errors.exists() else set()


def scaling(scratch, options):
    heading("Generated models", "`propagate --no-cache`", "CPU", "Times", "Peak GB", "Target")
    first = None
    for models in (options.scale_from, 10 * options.scale_from):
        folder = realistic(models).write(scratch / f"scaling_{models}/target").parent
        runs = range(options.runs or 1)
        cost = min(product(folder, "propagate", "--no-cache", memory=True) for _ in runs)
        ratio = marked(cost.seconds / first.seconds, MOST_TIMES) if first else ""
        goal = f"{MOST_TIMES} times, {MOST_GIGABYTES} GB" if first else ""
        size, first = marked(cost.peak_bytes / 1e9, MOST_GIGABYTES), first or cost
        show(f"{models:,}", *times(cost), ratio, size, goal)
    print(f"\nMemory is the {'proportional' if HAS_PSS else 'resident'} set size of all processes.")


def extreme_shapes(scratch):
    heading("Generated project", COMMANDS["cold"], "`simulate --drop`")
    for name, make in EXTREMES.items():
        folder = make().write(scratch / make.__name__ / "target").parent
        commands = (["propagate", "--no-cache"], ["simulate", "--drop", "raw.start.id"])
        show(name, *(f"{product(folder, *words).seconds:.1f} s" for words in commands))


def times(cost):
    return f"{cost.seconds:.2f} s", f"{cost.cpu_seconds:.2f} s"


def marked(figure, most):
    return f"**{figure:.2f}**" if most and figure > most else f"{figure:.2f}"


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER")
    add("--colibri", type=lambda path: Path(path).absolute(), help="its program")
    add("--rows", type=lambda text: text.split(","), default=ROWS, help=",".join(ROWS))
    add("--models", type=int, default=2000, help="of the generated project; 0 leaves it out")
    add("--scale-from", type=int, default=1000, help="models, against ten times as many")
    add("--runs", type=int, help=f"default: 3, or 1 from {LARGE} models")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}; choose from {', '.join(ROWS)}")
    if COMMANDS.keys() & options.rows and not options.colibri:
        parser.error("these rows need --colibri")
    return options


def main():
    options = parsed_options()
    if hasattr(os, "sched_setaffinity"):  # children inherit it
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    compileall.compile_dir(Path(__file__).parents[1] / "dbt_bcp", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        if COMMANDS.keys() & options.rows:
            heading("Project", "Command", "Wall time", "CPU", "Share of colibri's", "Target")
            for folder in options.folders:
                compare(folder.absolute().name, folder, options)
            if options.models:
                folder = realistic(options.models).write(Path(scratch, "generated"))
                compare("generated", folder, options, is_generated=True)
        if "scaling" in options.rows:
            scaling(Path(scratch), options)
        if "extremes" in options.rows:
            extreme_shapes(Path(scratch))


if __name__ == "__main__":
    main()
