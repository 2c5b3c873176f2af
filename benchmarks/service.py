"""How fast does `dbt-bcp serve` answer a simulation, and does it hold while `check` writes?

    python benchmarks/service.py [--models 2000] [--simulations 300] [--clients 20] [--checks 5]

It serves a generated project, with its models' files, so that each answer includes the patch. No
simulation is asked twice. Then clients read, simulate and save scenarios without a pause, while the
real `dbt-bcp check` runs on the sample project and records its runs in the server's store.
Simulations are heavy: they take turns at the graph. The other requests are light.
"""

from __future__ import annotations

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import yaml
from generate import realistic
from generated.artifacts import PACKAGE
from generated.warehouse import DOMAIN

SAMPLE = Path(__file__).resolve().parent.parent / "sample_project"
BIN = Path(sys.executable).parent
ENVIRONMENT = {
    **{key: value for key, value in os.environ.items() if not key.startswith("DBT_")},
    "PATH": os.pathsep.join([str(BIN), *os.get_exec_path()]),
    "DO_NOT_TRACK": "1",
}
SEARCH = "search?q=amount"
READS = ["project", "runs", "history", "exceptions", "scenarios", SEARCH]


class Answer(NamedTuple):
    kind: str
    outcome: str  # its status, or the error that came in its place
    seconds: float


def write_project(root: Path, models: int) -> list[dict]:
    """Returns scenarios in a random order: four changes for each source column."""
    project = realistic(models, 1)
    files = {"dbt_project.yml": f"name: {PACKAGE}\n"}
    files |= {m["original_file_path"]: m["macro_sql"] for m in project.macros.values()}
    described: dict[str, dict] = {}
    for node in project.nodes.values():
        if node["resource_type"] == "model":
            files[node["path"]] = node["raw_code"]
        elif "test_metadata" not in node:
            node["path"] = node["original_file_path"] = f"tests/{node['name']}.sql"
            files[node["path"]] = node["raw_code"]
        else:
            model, test = project.nodes[node["attached_node"]], node["test_metadata"]
            path = node["original_file_path"] = f"models/{model['name']}.yml"
            model["patch_path"] = f"{PACKAGE}://{path}"
            arguments = {key: value for key, value in test["kwargs"].items() if key != "model"}
            kind = ".".join(filter(None, (test["namespace"], test["name"])))
            entry = described.setdefault(path, {"name": model["name"], "data_tests": []})
            entry["data_tests"].append({kind: {"arguments": arguments}})
    files |= {path: yaml.safe_dump({"models": [entry]}) for path, entry in described.items()}
    sources = list(project.sources.values())
    for start in range(0, len(sources), DOMAIN):
        path, tables = f"models/sources_{start}.yml", sources[start : start + DOMAIN]
        for table in tables:
            table["path"] = table["original_file_path"] = path
        names = [{"name": table["name"]} for table in tables]
        files[path] = yaml.safe_dump({"sources": [{"name": "raw", "tables": names}]})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    project.write(root / "target")

    events = []
    for entry in project.catalog["sources"].values():
        for column in entry["columns"]:
            target = f"raw.{entry['metadata']['name']}.{column}"
            events += [{"drop": target}, {"rename": target, "to": "renamed"}]
            events += [{"retype": target, "to": "double"}, {"add": f"{target}_added"}]
    chance = random.Random(1)
    chance.shuffle(events)
    policies = ["propagate", "block", "prompt"]
    return [{"events": [event], "policy": chance.choice(policies)} for event in events]


@contextmanager
def server(root: Path, store: Path) -> Iterator[str]:
    command = [BIN / "dbt-bcp", "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, cwd=root, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().decode().split()[-1]
        finally:
            process.terminate()


def connect(address: str) -> httpx.Client:
    return httpx.Client(base_url=f"{address}api/", timeout=900, trust_env=False)


def spread(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    figures = {"median": cuts[49], "p95": cuts[94], "slowest": max(seconds)}
    return ", ".join(f"{name} {1000 * value:,.0f} ms" for name, value in figures.items())


def simulations(address: str, scenarios: list[dict]) -> None:
    """From a cold start: the first ones also pay for reading the SQL that they reach."""
    seconds, impacts, files = [], [], []
    with connect(address) as client:
        for scenario in scenarios:
            began = time.perf_counter()
            result = client.post("simulation", json=scenario).raise_for_status().json()
            seconds.append(time.perf_counter() - began)
            impacts.append(result["impacts"]["total"])
            files.append(len(result["files"]))
    print(f"{len(seconds)} simulations: {spread(seconds)}")
    for name, counts in (("impacts", impacts), ("files in the patch", files)):
        print(f"  {name}: mean {statistics.mean(counts):.0f}, most {max(counts)}")


def crowd(address: str, scenarios: list[dict], clients: int, meanwhile: Callable[[], None]) -> bool:
    """Whether every request was answered."""
    done = threading.Event()

    def browse(number: int) -> list[Answer]:
        chance, log = random.Random(number), []
        with connect(address) as client:
            while not done.is_set():
                scenario = chance.choice(scenarios)
                requests = [("light, reading", "GET", path, None) for path in READS]
                requests += [
                    ("heavy, simulating", "POST", "simulation", scenario),
                    ("light, saving", "PUT", f"scenarios/{number}", scenario),
                ]
                kind, method, path, body = chance.choice(requests)
                began = time.perf_counter()
                try:
                    outcome = str(client.request(method, path, json=body).status_code)
                except httpx.TransportError as error:
                    outcome = type(error).__name__
                log.append(Answer(kind, outcome, time.perf_counter() - began))
        return log

    with ThreadPoolExecutor(clients) as pool:
        logs = pool.map(browse, range(clients))
        try:
            meanwhile()
        finally:
            done.set()
        answers = [answer for log in logs for answer in log]
    errors = Counter(answer.outcome for answer in answers if answer.outcome != "200")
    print(f"{clients} clients: {len(answers):,} requests, errors: {dict(errors) or 0}")
    print(f"  all: {spread([answer.seconds for answer in answers])}")
    for kind in sorted({answer.kind for answer in answers}):
        seconds = [answer.seconds for answer in answers if answer.kind == kind]
        print(f"  {len(seconds):,} {kind}: {spread(seconds)}")
    return not errors


def checker(sample: Path, store: Path, checks: int) -> Callable[[], None]:
    """Builds the sample project with a bad row, and gives what checks it so many times."""
    shutil.copytree(SAMPLE, sample, ignore=shutil.ignore_patterns("target", "*.duckdb"))
    bad_row = ["run-operation", "load_bad_row", "--args", "{name: [negative_total]}"]
    for words in (["run-operation", "load_sources"], bad_row, ["run"], ["compile"]):
        subprocess.run([BIN / "dbt", "-q", *words], cwd=sample, env=ENVIRONMENT, check=True)
    command = [BIN / "dbt-bcp", "check", "-q", "--project-dir", sample, "--store", store]

    def check() -> None:
        for _ in range(checks):
            subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL)

    return check


def timed(address: str, path: str) -> tuple[dict, float]:
    with connect(address) as client:
        began = time.perf_counter()
        return client.get(path).raise_for_status().json(), time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("models", 2000), ("simulations", 300), ("clients", 20), ("checks", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--seconds", type=float, default=10, help="of clients, with --checks 0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root, sample, store = (Path(folder, name) for name in ("large", "sample", "store.duckdb"))
        scenarios, checks = write_project(root, arguments.models), arguments.checks
        began = time.perf_counter()
        with server(root, store) as address:
            print(f"{arguments.models:,} models, served after {time.perf_counter() - began:.1f} s")
            simulations(address, scenarios[: arguments.simulations])
            print(f"The first search, which reads all SQL: {timed(address, SEARCH)[1]:.1f} s")
            pause = partial(time.sleep, arguments.seconds)
            meanwhile = checker(sample, store, checks) if checks else pause
            is_answered = crowd(address, scenarios, arguments.clients, meanwhile)
            stored = timed(address, "runs")[0]["total"]
            print(f"  {stored} of {checks} checks were recorded meanwhile")
            return int(not is_answered or stored != checks)


if __name__ == "__main__":
    sys.exit(main())
