"""Writes the manifest and catalog of a made-up project, as `dbt docs generate` would.

    python benchmarks/generate.py FOLDER --models 2000

Half of its models are shaped after the warehouse of cal-itp/data-infra, and half after `dex` in
duneanalytics/spellbook. `shape.py` measures how alike they are.
"""

import argparse
import random
from pathlib import Path

from generated.artifacts import Project
from generated.sector import Sector
from generated.warehouse import Warehouse

PART = 1000  # a larger project has more parts of this size, so that its shape stays the same


def realistic(models, seed=1):
    rng, project = random.Random(seed), Project()
    for start in range(0, models, PART):
        size, warehouse = min(PART, models - start), Warehouse(project, rng)
        warehouse.grow(size - size // 2)
        Sector(warehouse, f"sector_{start // PART}").grow(size // 2)
    return project


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    realistic(arguments.models, arguments.seed).write(arguments.folder)
