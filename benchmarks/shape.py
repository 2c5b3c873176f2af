"""Measures the shape of projects, to compare the generated one with real ones.

    python benchmarks/shape.py FOLDER ...

Each FOLDER holds a manifest.json and a catalog.json. SQL is counted by its words, not parsed.
"""

import json
import re
import sys
from functools import cache
from pathlib import Path
from statistics import mean

KEYWORDS = ("join", "union", "group", "over", "case")


def spread(values):
    ordered = sorted(values)
    cuts = (ordered[len(ordered) * percent // 100] for percent in (50, 90, 99))
    return f"{mean(ordered):,.1f} ({', '.join(f'{cut:,}' for cut in cuts)})"


def shape(folder):
    nodes = json.loads((folder / "manifest.json").read_bytes())["nodes"]
    tables = json.loads((folder / "catalog.json").read_bytes())["nodes"]
    models = {uid: node for uid, node in nodes.items() if node["resource_type"] == "model"}
    tests = [node for node in nodes.values() if node["resource_type"] == "test"]
    sql = [re.sub("--.*", "", node.get("compiled_code") or "") for node in models.values()]
    words = [re.findall(r"\w+", text.lower()) for text in sql]

    def parents(uid):
        return [parent for parent in nodes[uid]["depends_on"]["nodes"] if parent in models]

    @cache
    def depth(uid):
        return 1 + max(map(depth, parents(uid)), default=0)

    @cache
    def ancestors(uid):
        return frozenset(parents(uid)).union(*map(ancestors, parents(uid)))

    def share(holds):
        return f"{mean(map(holds, models.values())):.0%}"

    return {
        "models": f"{len(models):,}",
        "tests per model": f"{len(tests) / len(models):.1f}",
        "incremental": share(lambda n: n["config"]["materialized"] == "incremental"),
        "doubled by Jinja": share(
            lambda n: len(n.get("compiled_code", "")) > 2 * len(n["raw_code"])
        ),
        "words": spread(map(len, words)),
        "columns": spread(len(tables[uid]["columns"]) for uid in models if uid in tables),
        "parents": spread(len(node["depends_on"]["nodes"]) for node in models.values()),
        "depth": spread(map(depth, models)),
        "models upstream": spread(len(ancestors(uid)) for uid in models),
        "models upstream of a test": spread(len(ancestors(test["unique_id"])) for test in tests),
        **{f"`{word}`": spread(own.count(word) for own in words) for word in KEYWORDS},
    }


if __name__ == "__main__":
    folders = [Path(name) for name in sys.argv[1:]] or sys.exit(__doc__)
    shapes = [shape(folder) for folder in folders]
    print(f"| Mean (percentiles 50, 90, 99) | {' | '.join(folder.name for folder in folders)} |")
    print("|---" * (len(folders) + 1) + "|")
    for measure in shapes[0]:
        print(f"| {measure} | {' | '.join(each[measure] for each in shapes)} |")
